//! Recognises the instructions that stand in for what the SPU lacks: loads and stores of scalars, and 32-bit multiplies.

use spe_isa::{Class, Instruction, Op};

use super::FunctionReport;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Idiom {
    ScalarAccess,
    Multiply32,
}

/// What is known of each instruction of a function.
#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    /// The idiom of which it is a part, unless a vector would need it too.
    pub(super) idiom: Option<Idiom>,
    /// The index of the instruction whose result it is likeliest to wait for.
    pub(super) producer: Option<usize>,
}

/// Takes the code in order of address, which is how a compiler lays these sequences out.
pub(super) fn roles(function: &FunctionReport<'_>) -> Vec<Role> {
    let (code, cpu) = (&function.code, function.program.cpu);
    let (mut roles, mut writers) = (vec![Role::default(); code.len()], [None::<(usize, Instruction)>; 128]);
    let mut is_first_sum = vec![false; code.len()];
    for (index, instruction) in
        code.iter().enumerate().filter_map(|(index, at)| Some((index, at.instruction?)))
    {
        let writer = |register: usize, is_wanted: &dyn Fn(usize, Op) -> bool| {
            writers[register].filter(|&(index, it)| is_wanted(index, it.op())).map(|(index, _)| index)
        };
        let is_load = |_, op: Op| op.spec().class == Class::LoadStore;
        let is_insertion = |_, op| {
            matches!(op, Op::Cbd | Op::Cbx | Op::Chd | Op::Chx | Op::Cwd | Op::Cwx | Op::Cdd | Op::Cdx)
        };
        // The sum of three partial products takes two additions.
        let is_product = |_, op| matches!(op, Op::Mpyh | Op::Mpyu);
        let is_partial_product = |index: usize, op| op == Op::Mpyh || is_first_sum[index];
        let (idiom, helpers) = match instruction.op() {
            Op::Rotqby | Op::Rotqbyi => {
                (writer(instruction.ra(), &is_load).map(|_| Idiom::ScalarAccess), [None; 2])
            }
            Op::Shufb => {
                match [writer(instruction.rb(), &is_load), writer(instruction.rc(), &is_insertion)] {
                    helpers @ [Some(_), Some(_)] => (Some(Idiom::ScalarAccess), helpers),
                    _ => (None, [None; 2]),
                }
            }
            Op::Mpyh => (Some(Idiom::Multiply32), [None; 2]),
            Op::A => (
                instruction.reads().find_map(|it| writer(it, &is_partial_product)).map(|_| Idiom::Multiply32),
                [None; 2],
            ),
            _ => (None, [None; 2]),
        };
        let ready = |&(index, it): &(usize, Instruction)| index + it.op().spec().class.latency(cpu) as usize;
        let producer = instruction
            .reads()
            .filter_map(|register| writers[register])
            .max_by_key(ready)
            .map(|(index, _)| index);
        is_first_sum[index] = instruction.op() == Op::A
            && idiom.is_some()
            && instruction.reads().all(|it| writer(it, &is_product).is_some());
        roles[index] = Role { idiom, producer };
        helpers.into_iter().flatten().for_each(|helper| roles[helper].idiom = idiom);
        if let Some(written) = instruction.writes() {
            writers[written] = Some((index, instruction));
        }
    }
    roles
}
