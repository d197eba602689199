//! Peels the last iteration of a loop of several blocks.
//!
//! A copy of the loop's exit test runs before the body, and chooses between two copies of the body. The copy
//! that iterates again has no exit, so it can drop results that are live only after the loop.

use spe_isa::{Class, Instruction};

use super::block::{Flow, GuestBlock, SyntheticTest, Target};
use super::effects;
use super::float::is_float;
use super::loops::Graph;
use super::reg_set::RegSet;
use crate::cpu::jit::config::Config;

/// The most instructions in a loop that is peeled.
const MAX_PEELED: usize = 128;

/// Computes a backward slice: adds to `test` the instructions of `block` on which the `wanted` registers
/// depend. Returns the registers that the slice needs at the start of the block.
pub(super) fn backward_slice(
    block: &GuestBlock,
    mut wanted: RegSet,
    test: &mut Vec<(u32, Instruction)>,
) -> RegSet {
    for (n, &instruction) in block.code.iter().enumerate().rev() {
        if effects::writes(instruction) & wanted != 0 {
            wanted = wanted & !effects::writes(instruction) | effects::reads(instruction);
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

pub(super) fn peel_loops(graph: Graph, config: Config) -> Graph {
    let mut members = vec![Vec::new(); graph.blocks.len()];
    for (id, header) in graph.header.iter().enumerate() {
        if let Some(header) = *header {
            members[header].push(id);
        }
    }
    let loops: Vec<SimpleLoop> =
        members.into_iter().filter_map(|members| simple_loop(&graph, members, config)).collect();
    if loops.is_empty() {
        return graph;
    }
    let mut blocks = graph.blocks;
    loops.into_iter().for_each(|found| peel(&mut blocks, found));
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
        && code().count() <= MAX_PEELED
        && members[..members.len() - 1].iter().all(goes_forward_inside)
        && !code().any(|instruction| effects::may_stop(instruction, config) || is_float(instruction.op()));
    if !is_simple {
        return None;
    }
    let (&branch, mut test) = (blocks[latch].code.last()?, Vec::new());
    let wanted = backward_slice(&blocks[latch], effects::reads(branch), &mut test);
    backward_slice(&blocks[header], wanted, &mut test);
    let is_unconditional =
        middle.iter().flat_map(|&id| &blocks[id].code).all(|&i| effects::writes(i) & wanted == 0);
    let only_computes = test.iter().all(|(_, instruction)| {
        !matches!(instruction.op().spec().class, Class::LoadStore | Class::Branch | Class::Channel)
    });
    test.push((blocks[latch].addresses().end - 4, branch));
    (is_unconditional && only_computes).then_some(SimpleLoop { members, exit, test })
}

/// Duplicates the loop's body. The hoisted test replaces the header, so that every edge into the loop reaches
/// it.
fn peel(blocks: &mut Vec<GuestBlock>, SimpleLoop { members, exit, test }: SimpleLoop) {
    let header = members[0];
    let [again, last] = [Target::Block(header), exit].map(|after| {
        let first = blocks.len();
        for &id in &members {
            let mut copy = blocks[id].clone();
            for target in copy.flow.targets_mut() {
                if let Some(index) = members.iter().position(|&member| Target::Block(member) == *target) {
                    *target = Target::Block(first + index);
                }
            }
            blocks.push(copy);
        }
        blocks[first + members.len() - 1].flow = Flow::Jump(after);
        Target::Block(first)
    });
    blocks[header] =
        GuestBlock::with_test(blocks[header].start, SyntheticTest::LoopContinues(test), again, last);
}
