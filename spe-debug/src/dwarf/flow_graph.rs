//! A function's control-flow graph, and its natural loops.

use spe_isa::internal::branch_target;
use spe_isa::{Instruction, Op};

use super::code::is_call;
use super::{Place, Program};

/// The nodes are the indices of instructions, and node 0 is the entry.
pub(super) struct FlowGraph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

/// Which nodes can be reached from `starts`, those included, without entering one for which `is_blocked`
/// holds.
fn reach(edges: &[Vec<usize>], starts: &[usize], is_blocked: impl Fn(usize) -> bool) -> Vec<bool> {
    let (mut reached, mut pending) = (vec![false; edges.len()], starts.to_vec());
    while let Some(index) = pending.pop() {
        if !is_blocked(index) && !std::mem::replace(&mut reached[index], true) {
            pending.extend(&edges[index]);
        }
    }
    reached
}

fn falls_through(instruction: Instruction) -> bool {
    !matches!(instruction.op(), Op::Br | Op::Bra | Op::Bi | Op::Iret)
}

impl FlowGraph {
    pub(super) fn new(code: &[(u32, Instruction)]) -> FlowGraph {
        let index_of = |address| code.binary_search_by_key(&address, |it| it.0).ok();
        let (mut successors, mut predecessors) = (Vec::new(), vec![Vec::new(); code.len()]);
        for (index, &(address, instruction)) in code.iter().enumerate() {
            let next = index_of(address + 4).filter(|_| falls_through(instruction));
            let target = branch_target(instruction, address).filter(|_| !is_call(instruction, address));
            let mut all = Vec::from_iter(next.into_iter().chain(target.and_then(index_of)));
            // A switch may jump to any instruction that the previous one does not fall through to.
            if instruction.op() == Op::Bi && instruction.ra() != 0 {
                all.extend((1..code.len()).filter(|&case| !falls_through(code[case - 1].1)));
            }
            all.iter().for_each(|&successor| predecessors[successor].push(index));
            successors.push(all);
        }
        FlowGraph { successors, predecessors }
    }

    /// The body of each natural loop that contains the instruction `within`, as a flag for each instruction.
    pub(super) fn loops_around(&self, within: usize) -> Vec<Vec<bool>> {
        let ahead = reach(&self.successors, &self.successors[within], |_| false);
        let behind = reach(&self.predecessors, &[within], |_| false);
        let may_be_header = |&index: &usize| {
            ahead[index] && behind[index] && (index == 0 || self.predecessors[index].len() > 1)
        };
        let loop_of = |header: usize| {
            let bypasses = reach(&self.successors, &[0], |index| index == header);
            let latches =
                Vec::from_iter(self.predecessors[header].iter().copied().filter(|&it| !bypasses[it]));
            let mut body = reach(&self.predecessors, &latches, |index| index == header);
            body[header] = !latches.is_empty();
            body[within].then_some(body)
        };
        (0..ahead.len()).filter(may_be_header).filter_map(loop_of).collect()
    }

    /// Which instructions outside the loop `body` may run after it.
    pub(super) fn after(&self, body: &[bool]) -> Vec<bool> {
        let inside = self.successors.iter().zip(body).filter(|it| *it.1);
        reach(&self.successors, &Vec::from_iter(inside.flat_map(|it| it.0).copied()), |index| body[index])
    }

    /// Which instructions lead to `goal` without passing through the loop `body`.
    pub(super) fn before(&self, goal: usize, body: &[bool]) -> Vec<bool> {
        reach(&self.predecessors, &[goal], |index| body[index])
    }
}

impl Program {
    /// Whether the instruction at `place` has several predecessors.
    pub(super) fn is_join(&self, place: Place) -> bool {
        let code = self.listing(place).unwrap_or_default();
        let index = code.binary_search_by_key(&place.address, |it| it.0);
        index.is_ok_and(|index| FlowGraph::new(&code).predecessors[index].len() > 1)
    }
}
