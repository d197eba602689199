//! A separate last iteration for loops of several blocks.
//!
//! The loop's test runs once more in front of its body, and chooses between two copies of it. The copy
//! that goes round again has no way out, so it need not compute what only the registers would keep.

use spe_isa::{Class, Instruction};

use super::discover::{Flow, GuestBlock, Question, Target};
use super::float::is_float;
use super::loops::Graph;
use super::needs::{self, RegSet};
use crate::cpu::jit::config::Config;

/// The most instructions in a loop that is compiled twice for this.
const LONGEST: usize = 128;

/// Goes backward through `block`, adding to `test` the instructions on which the `wanted` registers
/// depend. Gives the registers on which those depend in turn.
pub(super) fn trace_back(
    block: &GuestBlock,
    mut wanted: RegSet,
    test: &mut Vec<(u32, Instruction)>,
) -> RegSet {
    for (n, &instruction) in block.code.iter().enumerate().rev() {
        if needs::writes(instruction) & wanted != 0 {
            wanted = wanted & !needs::writes(instruction) | needs::reads(instruction);
            test.insert(0, (block.start + 4 * n as u32, instruction));
        }
    }
    wanted
}

/// An innermost loop that is left only by the branch at its end.
struct SimpleLoop {
    /// The header is the first, and the block with that branch the last.
    members: Vec<usize>,
    exit: Target,
    test: Vec<(u32, Instruction)>,
}

pub(super) fn split_loops(graph: Graph, config: Config) -> Graph {
    let mut members = vec![Vec::new(); graph.blocks.len()];
    for (id, header) in graph.header.iter().enumerate() {
        header.iter().for_each(|&header| members[header].push(id));
    }
    let loops: Vec<SimpleLoop> =
        members.into_iter().filter_map(|members| simple_loop(&graph, members, config)).collect();
    if loops.is_empty() {
        return graph;
    }
    let mut blocks = graph.blocks;
    loops.into_iter().for_each(|found| split(&mut blocks, found));
    Graph::new(blocks)
}

fn simple_loop(graph: &Graph, members: Vec<usize>, config: Config) -> Option<SimpleLoop> {
    let &[header, ref middle @ .., latch] = &members[..] else { return None };
    let blocks = &graph.blocks;
    let Flow::Branch { taken, next: exit } = blocks[latch].flow else { return None };
    let goes_forward_inside = |&id: &usize| {
        let mut flow = blocks[id].flow;
        matches!(flow, Flow::Jump(_) | Flow::Branch { .. })
            && flow
                .targets_mut()
                .all(|to| matches!(to, Target::Block(to) if *to > id && members.contains(to)))
    };
    let code = || members.iter().flat_map(|&id| &blocks[id].code).copied();
    let is_simple = taken == Target::Block(header)
        && !matches!(exit, Target::Block(to) if graph.header[to] == Some(header))
        && code().count() <= LONGEST
        && members[..members.len() - 1].iter().all(goes_forward_inside)
        && !code().any(|instruction| needs::may_stop(instruction, config) || is_float(instruction.op()));
    if !is_simple {
        return None;
    }
    let (&branch, mut test) = (blocks[latch].code.last()?, Vec::new());
    let wanted = trace_back(&blocks[latch], needs::reads(branch), &mut test);
    trace_back(&blocks[header], wanted, &mut test);
    let is_certain = middle.iter().flat_map(|&id| &blocks[id].code).all(|&i| needs::writes(i) & wanted == 0);
    let only_computes = test.iter().all(|(_, instruction)| {
        !matches!(instruction.op().spec().class, Class::LoadStore | Class::Branch | Class::Channel)
    });
    test.push((blocks[latch].addresses().end - 4, branch));
    (is_certain && only_computes).then_some(SimpleLoop { members, exit, test })
}

/// The question takes the header's number, so that every edge into the loop leads to it.
fn split(blocks: &mut Vec<GuestBlock>, SimpleLoop { members, exit, test }: SimpleLoop) {
    let header = members[0];
    let [again, last] = [Target::Block(header), exit].map(|after| {
        let first = blocks.len();
        for &id in &members {
            let mut copy = blocks[id].clone();
            for target in copy.flow.targets_mut() {
                if let Some(place) = members.iter().position(|&member| Target::Block(member) == *target) {
                    *target = Target::Block(first + place);
                }
            }
            blocks.push(copy);
        }
        blocks[first + members.len() - 1].flow = Flow::Jump(after);
        Target::Block(first)
    });
    blocks[header] = GuestBlock::asking(blocks[header].start, Question::Repeats(test), again, last);
}
