//! Call stacks in the folded form that flame-graph tools read.

use std::collections::BTreeMap;
use std::fmt::{Result, Write};
use std::iter::successors;

use super::{printable, program_label};
use crate::profile::Profile;

pub(super) fn write(out: &mut String, profile: &Profile) -> Result {
    let mut stacks = BTreeMap::<String, u64>::new();
    for (index, program) in profile.programs.iter().enumerate() {
        let names: Vec<_> =
            program.functions.iter().map(|function| printable(&function.name).replace(';', ":")).collect();
        let (nodes, label) = (&program.tree.nodes, program_label(profile, index));
        for leaf in nodes.iter().filter(|node| node.cycles != 0) {
            let chain = successors(Some(leaf), |node| node.parent.map(|parent| &nodes[parent as usize]));
            let mut frames: Vec<_> = chain.map(|node| names[node.function as usize].as_str()).collect();
            frames.extend(leaf.is_truncated.then_some("[truncated]").into_iter().chain(label.as_deref()));
            frames.reverse();
            *stacks.entry(frames.join(";")).or_default() += leaf.cycles;
        }
    }
    stacks.iter().try_for_each(|(stack, cycles)| writeln!(out, "{stack} {cycles}"))
}
