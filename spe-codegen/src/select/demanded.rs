//! Finds which bits of each value matter, and stops computing the others. Of a scalar, most do not.

use spe_isa::{Class, Op};

use super::constants::cheapest;
use super::known_bits::{KnownBits, from_words, words};
use super::permute::{from_sources, sources};
use crate::ir::Symbols;
use crate::machine::{ANY, Cfg, Constant, Effect, Function, Inst, Kind, Value, splat};

const ALL: u128 = u128::MAX;
const PREFERRED: u128 = (u32::MAX as u128) << 96;

fn byte_range(start: u32, size: u32) -> u128 {
    !ALL.unbounded_shr(8 * size) >> (8 * start)
}

/// All of each lane of which any bit is demanded.
fn whole_lanes(width: u32, demanded: u128) -> u128 {
    let lanes = (0..16 / width).map(|lane| byte_range(lane * width, width));
    lanes.filter(|lane| lane & demanded != 0).sum()
}

/// In each word, the demanded bits and all below them, from which carries come.
fn with_lower_bits(demanded: u128) -> u128 {
    from_words(words(demanded).map(|word| u32::MAX.unbounded_shr(word.leading_zeros())))
}

/// The bits of an argument on which the `demanded` bits of an instruction's result, and its effects, depend.
fn needed(function: &Function, inst: &Inst, index: usize, demanded: u128) -> u128 {
    use Op::*;
    let other = || function.bits(inst.arguments[1 - index]);
    let op = match inst.kind {
        Kind::Copy(bytes) => return demanded & byte_range(0, bytes),
        Kind::Aligned(_) => return demanded,
        Kind::Multiply => return with_lower_bits(demanded),
        Kind::Store(transfer) if index == 0 => return byte_range(transfer.position, transfer.size),
        Kind::Load(_) | Kind::Store(_) => return PREFERRED,
        Kind::Permute(control) => {
            let bytes = control
                .into_iter()
                .zip(demanded.to_be_bytes())
                .filter(|&(choice, _)| usize::from(choice / 16) == index);
            return bytes
                .fold(0, |needed, (choice, bits)| needed | u128::from(bits) << (120 - 8 * (choice % 16)));
        }
        Kind::Fence | Kind::Describe(_) => return 0,
        Kind::Op(op, _) => op,
    };
    match (op, index) {
        (Stqd, 0) => ALL,
        _ if inst.effect() != Effect::None && op != Fscrwr || op == Brz => PREFERRED,
        (And, _) => demanded & other().unwrap_or(ALL),
        (Or, _) => demanded & !other().unwrap_or(0),
        (Xor | Andc | Orc | Nand | Nor | Eqv | Selb, _) => demanded,
        (A | Sf, _) => with_lower_bits(demanded),
        (Shl | Rotm, 0) if let Some(counts) = other() => {
            let (demanded, counts) = (words(demanded), words(counts));
            from_words(std::array::from_fn(|word| match op {
                Shl => demanded[word].unbounded_shr(counts[word] & 63),
                _ => demanded[word].unbounded_shl(counts[word].wrapping_neg() & 63),
            }))
        }
        (Shl | Rot | Rotm | Rotma, 1) => whole_lanes(4, demanded) & splat(4, 63),
        (Xshw | Mpy | Mpyu, _) => whole_lanes(4, demanded) & splat(4, 0xffff),
        (Xsbh, _) => whole_lanes(2, demanded) & splat(2, 0xff),
        (Shlqbi | Shlqby | Shlqbybi | Rotqbi | Rotqby | Rotqbybi | Rotqmbi | Rotqmby | Rotqmbybi, 1) => {
            0xff << 96
        }
        (Shlqbi | Shlqby | Shlqbybi, 0) => ALL.unbounded_shr(demanded.leading_zeros()),
        (Rotqmbi | Rotqmby | Rotqmbybi, 0) => ALL.unbounded_shl(demanded.trailing_zeros()),
        (Cbd | Chd | Cwd | Cdd | Fsm | Fsmh | Fsmb, _) => PREFERRED,
        (Xswd, _) => whole_lanes(8, demanded),
        (Frest | Frsqest, _) => whole_lanes(4, demanded),
        _ => match op.spec().class {
            Class::Fixed | Class::Shift | Class::Byte | Class::Single => whole_lanes(4, demanded),
            Class::Multiply if op != Fscrwr => whole_lanes(4, demanded),
            Class::Double => whole_lanes(8, demanded),
            _ => ALL,
        },
    }
}

fn analyse(function: &Function, cfg: &Cfg) -> Vec<u128> {
    let mut demanded = vec![0; function.value_count()];
    loop {
        let mut has_changed = false;
        for &id in cfg.order.iter().rev() {
            let block = &function.blocks[id];
            block.end.operands().iter().for_each(|value| demanded[value.index()] |= PREFERRED);
            for edge in block.end.edges() {
                for (parameter, argument) in
                    function.blocks[edge.target].parameters.iter().zip(&edge.arguments)
                {
                    demanded[argument.index()] |= demanded[parameter.index()];
                }
            }
            for inst in block.code.iter().rev() {
                let of_result =
                    inst.result.map_or(0, |it| if it.is_physical() { ALL } else { demanded[it.index()] });
                for (index, argument) in
                    inst.arguments.iter().enumerate().filter(|_| of_result != 0 || inst.is_required())
                {
                    demanded[argument.index()] |= needed(function, inst, index, of_result);
                }
            }
        }
        // Only an edge that goes back can have missed what its target demands.
        for &id in &cfg.order {
            for edge in function.blocks[id].end.edges() {
                let mut pairs = function.blocks[edge.target].parameters.iter().zip(&edge.arguments);
                has_changed |= pairs.any(|(parameter, argument)| {
                    demanded[parameter.index()] & !demanded[argument.index()] != 0
                });
            }
        }
        if !has_changed {
            return demanded;
        }
    }
}

/// An argument that has the same `demanded` bits as the instruction's result.
fn equal_argument(function: &Function, known: &KnownBits<'_>, inst: &Inst, demanded: u128) -> Option<Value> {
    let is_zero = |value, bits: u128| bits & !known.get(function, value).zeros == 0;
    let is_ones = |value, bits: u128| bits & !known.get(function, value).ones == 0;
    match (inst.kind.op()?, &inst.arguments[..]) {
        (Op::And, &[a, b]) if is_ones(b, demanded) => Some(a),
        (Op::Or | Op::Xor, &[a, b]) => {
            [(a, b), (b, a)].into_iter().find(|it| is_zero(it.1, demanded)).map(|it| it.0)
        }
        (Op::A, &[a, b]) => {
            [(a, b), (b, a)].into_iter().find(|it| is_zero(it.1, with_lower_bits(demanded))).map(|it| it.0)
        }
        (Op::Xshw, &[a]) if demanded & !splat(4, 0xffff) == 0 => Some(a),
        (Op::Xsbh, &[a]) if demanded & !splat(2, 0xff) == 0 => Some(a),
        _ => None,
    }
}

pub(super) fn narrow(function: &mut Function, symbols: &Symbols) {
    let cfg = Cfg::new(function);
    let (demanded, known) = (analyse(function, &cfg), KnownBits::new(function, &cfg, symbols));
    for &id in &cfg.order {
        let mut code = std::mem::take(&mut function.blocks[id].code);
        for inst in &mut code {
            if let (Kind::Describe(note), &[value]) = (inst.kind, &inst.arguments[..]) {
                let shown = byte_range(function.notes[note].start, function.notes[note].size);
                if function.constant(value).is_none() && shown & !demanded[value.index()] != 0 {
                    inst.arguments.clear();
                }
            }
            let Some(result) = inst.result.filter(|_| inst.is_movable()) else { continue };
            let (demanded, bits) = (demanded[result.index()], known.get(function, result));
            let replacement = match demanded & !(bits.zeros | bits.ones) {
                0 => Some(function.intern(Constant::Bits(cheapest(bits.ones, demanded)))),
                _ => equal_argument(function, &known, inst, demanded),
            };
            if let Some(value) = replacement {
                *inst = Inst::copy(result, value, inst.location);
            } else if let Kind::Permute(mut control) = inst.kind {
                control
                    .iter_mut()
                    .zip(demanded.to_be_bytes())
                    .filter(|it| it.1 == 0)
                    .for_each(|it| *it.0 = ANY);
                let (control, arguments) =
                    from_sources(sources(control, &inst.arguments)).expect("it has no more arguments");
                (inst.kind, inst.arguments) = (Kind::Permute(control), arguments);
            } else {
                for index in 0..inst.arguments.len() {
                    let Some(bits) = function.bits(inst.arguments[index]) else { continue };
                    // Bits that a constant clears or sets are not demanded of the other argument, so they must stay.
                    let cared = if matches!(inst.kind.op(), Some(Op::And | Op::Or)) {
                        demanded
                    } else {
                        needed(function, inst, index, demanded)
                    };
                    inst.arguments[index] = function.intern(Constant::Bits(cheapest(bits, cared)));
                }
            }
        }
        function.blocks[id].code = code;
    }
}
