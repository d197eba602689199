//! Keeps quadwords in registers within a block: a load takes what was last loaded or stored there, and a store that
//! is overwritten before anything reads it is dropped. So the stores of a struct's fields become one.

use spe_isa::Op;

use crate::machine::{Effect, Extent, Function, Inst, Kind, Memory, Value, locate_accesses};

/// The most quadwords that are remembered. Each may take a register.
const MAX_REMEMBERED: usize = 24;

struct Remembered {
    address: Value,
    value: Value,
    /// The index of the load or store.
    index: usize,
    is_unread_store: bool,
}

pub(super) fn forward(function: &mut Function) {
    let definitions = function.definitions();
    for block in 0..function.blocks.len() {
        let mut code = std::mem::take(&mut function.blocks[block].code);
        locate_accesses(function, &definitions, &mut code);
        forward_in_block(&mut code);
        function.blocks[block].code = code;
    }
}

fn memory(inst: &Inst) -> &Memory {
    inst.memory.as_ref().expect("an access says what it reaches")
}

/// Makes an access stand for others to its quadword too.
fn widen(inst: &mut Inst) {
    inst.memory
        .iter_mut()
        .filter(|memory| memory.extent != Extent::Whole)
        .for_each(|memory| memory.extent = Extent::Shared);
}

fn forward_in_block(code: &mut Vec<Inst>) {
    let mut remembered: Vec<Remembered> = Vec::new();
    let mut is_kept = vec![true; code.len()];
    for index in 0..code.len() {
        let inst = &code[index];
        let overlaps = |earlier: &Remembered| memory(&code[earlier.index]).may_share_quadword(memory(inst));
        match (inst.effect(), inst.kind.op(), &inst.arguments[..], inst.result) {
            (Effect::Read, Some(Op::Lqd), &[address], Some(value)) => {
                if let Some(earlier) = remembered.iter().find(|earlier| earlier.address == address) {
                    code[index] = Inst::new(Kind::COPY, Some(value), &[earlier.value], inst.location);
                    if code[earlier.index].effect() == Effect::Read {
                        widen(&mut code[earlier.index]);
                    }
                    continue;
                }
                remembered
                    .iter_mut()
                    .filter(|earlier| overlaps(earlier))
                    .for_each(|earlier| earlier.is_unread_store = false);
                remembered.push(Remembered { address, value, index, is_unread_store: false });
            }
            (Effect::Write, Some(Op::Stqd), &[value, address], _) => {
                let overwritten =
                    remembered.iter().find(|earlier| earlier.address == address && earlier.is_unread_store);
                let overwritten = overwritten.map(|earlier| earlier.index);
                remembered.retain(|earlier| !overlaps(earlier));
                remembered.push(Remembered { address, value, index, is_unread_store: true });
                if let Some(earlier) = overwritten {
                    is_kept[earlier] = false;
                    widen(&mut code[index]);
                }
            }
            (Effect::None, ..) => {}
            _ => remembered.clear(),
        }
        if remembered.len() > MAX_REMEMBERED {
            remembered.remove(0);
        }
    }
    let mut is_kept = is_kept.into_iter();
    code.retain(|_| is_kept.next() == Some(true));
}
