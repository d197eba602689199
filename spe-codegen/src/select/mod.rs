//! Chooses instructions.
//!
//! `integers` and `floats` give the sequences for what no one instruction does. The passes then improve the code,
//! mostly by what they can prove about single bits: an address whose low bits are known needs no rotation, and a
//! lane that nothing reads needs no computing.

mod accesses;
mod combine;
mod constants;
mod control_flow;
mod demanded;
mod floats;
mod forwarding;
mod hoist;
mod if_conversion;
mod integers;
mod known_bits;
mod lower;
mod permute;
mod residues;

pub(crate) use self::control_flow::{remove_dead_code, simplify, split_edges};
pub(crate) use self::lower::fits_quadword_offset;
use crate::ir::Symbols;
use crate::machine::Function;

pub(crate) fn select(function: &mut Function, symbols: &Symbols) {
    let improve = |function: &mut Function| {
        combine::combine(function, symbols);
        simplify(function);
        demanded::narrow(function, symbols);
        remove_dead_code(function);
    };
    improve(function);
    accesses::expand(function, symbols);
    combine::combine(function, symbols);
    forwarding::forward(function);
    improve(function);
    if_conversion::convert(function);
    improve(function);
    hoist::hoist(function);
    combine::combine(function, symbols);
    lower::lower(function);
    remove_dead_code(function);
    split_edges(function);
    constants::materialise(function);
}
