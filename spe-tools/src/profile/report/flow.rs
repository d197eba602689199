//! Finds the loops among the instructions of a program that ran. In assembly code, one may span several labels.

use rustc_hash::FxHashMap;
use spe_isa::internal::branch_target;
use spe_isa::{Class, Instruction, Op};

use super::Located;

/// A natural loop. Instructions are indices of the code, which is in order of address.
pub(super) struct NaturalLoop {
    /// Its instructions outside any inner loop, in an order in which a pass can run them. The first is its header.
    pub(super) own: Vec<usize>,
    pub(super) has_inner_loops: bool,
}

/// Where each instruction can go next. Calls count as returning.
fn successors(code: &[&Located<'_>]) -> Vec<Vec<usize>> {
    let places: FxHashMap<_, _> =
        code.iter().enumerate().map(|(index, at)| ((at.slot.overlay, at.slot.address), index)).collect();
    let branch = |index: usize| {
        code[index].instruction.filter(|it| it.op().spec().class == Class::Branch && it.writes().is_none())
    };
    let direct = |index: usize| {
        let (address, branch) = (code[index].slot.address, branch(index));
        let falls_through =
            !matches!(branch.map(Instruction::op), Some(Op::Br | Op::Bra | Op::Bi | Op::Iret));
        let targets =
            [falls_through.then_some(address + 4), branch.and_then(|it| branch_target(it, address))];
        targets
            .into_iter()
            .flatten()
            .filter_map(|to| places.get(&(code[index].slot.overlay, to)).copied())
            .collect::<Vec<_>>()
    };
    let mut all: Vec<_> = (0..code.len()).map(direct).collect();
    // An instruction that ran, but that no direct edge reaches, is taken for a target of a jump table.
    let mut is_led_to = vec![false; code.len()];
    all.iter().flatten().for_each(|&to| is_led_to[to] = true);
    let mut cases: Vec<_> = (1..code.len()).filter(|&index| !is_led_to[index]).collect();
    let is_table_jump = |&index: &usize| branch(index).is_some_and(|it| it.op() == Op::Bi && it.ra() != 0);
    for index in (0..code.len()).rev().filter(is_table_jump) {
        all[index] = cases.split_off(cases.partition_point(|&case| case <= index));
        all[index].retain(|&case| code[case].slot.function == code[index].slot.function);
    }
    all
}

/// The instructions in depth-first postorder, and the place in that order at which each one's descendants begin.
fn postorder(successors: &[Vec<usize>]) -> (Vec<usize>, Vec<Option<usize>>) {
    let (mut order, mut firsts) = (Vec::new(), vec![None; successors.len()]);
    for root in 0..successors.len() {
        let mut path = Vec::from_iter(firsts[root].is_none().then(|| (root, successors[root].iter())));
        firsts[root].get_or_insert(order.len());
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|&&next| firsts[next].is_none()) {
                Some(&next) => {
                    firsts[next] = Some(order.len());
                    path.push((next, successors[next].iter()));
                }
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    (order, firsts)
}

/// Inner loops come first.
pub(super) fn natural_loops(code: &[&Located<'_>]) -> Vec<NaturalLoop> {
    let successors = successors(code);
    let (order, firsts) = postorder(&successors);
    let (mut places, mut predecessors) = (vec![0; order.len()], vec![Vec::new(); order.len()]);
    for (place, &node) in order.iter().enumerate() {
        places[node] = place;
        successors[node].iter().for_each(|&next| predecessors[next].push(node));
    }
    // For each instruction, the header of the innermost loop found so far that holds it. For a header, that of the enclosing loop.
    let (mut owners, mut is_header, mut found) =
        (vec![None; order.len()], vec![false; order.len()], Vec::new());
    for &header in &order {
        let is_below =
            |node: &usize| Some(places[*node]) >= firsts[header] && places[*node] <= places[header];
        let mut pending: Vec<_> = predecessors[header].iter().copied().filter(is_below).collect();
        is_header[header] = !pending.is_empty();
        let mut natural_loop = NaturalLoop { own: vec![header], has_inner_loops: false };
        while let Some(mut node) = pending.pop() {
            while let Some(outer) = owners[node] {
                node = outer;
            }
            if node != header {
                owners[node] = Some(header);
                natural_loop.has_inner_loops |= is_header[node];
                natural_loop.own.extend((!is_header[node]).then_some(node));
                pending.extend(predecessors[node].iter().copied().filter(is_below));
            }
        }
        natural_loop.own.sort_by_key(|&node| std::cmp::Reverse(places[node]));
        found.extend(is_header[header].then_some(natural_loop));
    }
    found
}
