//! Lets large local variables whose lifetimes are apart share their place in the frame (stack colouring).

use rustc_hash::FxHashMap;

use super::Program;
use super::api::{self, Ref, llvm, opcode};
use super::constants::small_integer;
use super::function::{instructions, successors};

/// Smaller variables keep places of their own, since sharing restricts the order of accesses.
const MIN_SIZE: u32 = 256;

/// A set of the variables that may share, by their index.
type Set = u128;

/// The size and alignment of a place, and the first `alloca` that has it.
#[derive(Clone, Copy)]
pub(super) struct SharedPlace {
    pub first: Ref,
    pub size: u32,
    pub alignment: u32,
}

/// If an instruction begins or ends a lifetime: whether it begins it, and the `alloca`.
fn marker(instruction: Ref) -> Option<(bool, Ref)> {
    let is_call = llvm!(GetInstructionOpcode(instruction)) == opcode::CALL;
    let name = api::name(is_call.then(|| llvm!(GetCalledValue(instruction)))?);
    let begins = name.strip_prefix("llvm.lifetime.")?.starts_with("start");
    Some((begins, llvm!(GetOperand(instruction, 0))))
}

/// The place of each `alloca` that shares one. `blocks` begin with the entry.
pub(super) fn shared_places(program: &Program, blocks: &[Ref]) -> FxHashMap<Ref, SharedPlace> {
    let is_large = |&it: &Ref| {
        llvm!(GetInstructionOpcode(it)) == opcode::ALLOCA
            && small_integer(llvm!(GetOperand(it, 0))) == Some(1)
            && program.size_of(llvm!(GetAllocatedType(it))) >= MIN_SIZE
    };
    let variables: Vec<_> = instructions(blocks[0]).filter(is_large).take(Set::BITS as usize).collect();
    if variables.len() < 2 {
        return FxHashMap::default();
    }
    let (conflicts, begun) = conflicts(blocks, &variables);

    // A variable whose lifetime never begins is live throughout.
    let mut groups: Vec<Set> = Vec::new();
    for index in (0..variables.len()).filter(|index| begun >> index & 1 != 0) {
        match groups.iter_mut().find(|group| **group & conflicts[index] == 0) {
            Some(group) => *group |= 1 << index,
            None => groups.push(1 << index),
        }
    }
    let mut places = FxHashMap::default();
    for group in groups.into_iter().filter(|group| group.count_ones() > 1) {
        let members =
            variables.iter().zip(0..).filter(|(_, index)| group >> index & 1 != 0).map(|(&it, _)| it);
        let (size, alignment) = members.clone().fold((0, 1), |(size, alignment), it| {
            (program.size_of(llvm!(GetAllocatedType(it))).max(size), llvm!(GetAlignment(it)).max(alignment))
        });
        let first = variables[group.trailing_zeros() as usize];
        places.extend(members.map(|member| (member, SharedPlace { first, size, alignment })));
    }
    places
}

/// For each variable, those that may be live together with it. Also gives those whose lifetimes ever begin.
fn conflicts(blocks: &[Ref], variables: &[Ref]) -> (Vec<Set>, Set) {
    let (mut conflicts, mut begun) = (vec![0; variables.len()], 0);
    let mut live_in: FxHashMap<Ref, Set> = FxHashMap::from_iter([(blocks[0], 0)]);
    let mut pending = vec![blocks[0]];
    while let Some(block) = pending.pop() {
        let mut live = live_in[&block];
        for (begins, variable) in instructions(block).filter_map(marker) {
            let Some(index) = variables.iter().position(|&it| it == variable) else { continue };
            live = if begins { live | 1 << index } else { live & !(1 << index) };
            if begins {
                begun |= 1 << index;
                conflicts[index] |= live;
                conflicts.iter_mut().zip(0..).for_each(|(set, other)| *set |= (live >> other & 1) << index);
            }
        }
        for next in successors(block) {
            let known = live_in.get(&next).copied();
            if known.is_none_or(|known| live & !known != 0) {
                live_in.insert(next, live | known.unwrap_or(0));
                pending.push(next);
            }
        }
    }
    (conflicts, begun)
}
