//! Gives each instruction its final form: immediate operands, addressing modes, and the cheapest way to permute.

use spe_isa::Op;

use super::constants::{cheapest, insertion};
use super::known_bits::words;
use crate::machine::{
    ANY, Constant, Control, Definitions, End, Function, Immediate, Inst, Kind, ONES, Value, Values, ZERO,
    splat,
};

pub(super) fn lower(function: &mut Function) {
    let definitions = function.definitions();
    for block in 0..function.blocks.len() {
        let mut code = std::mem::take(&mut function.blocks[block].code);
        for inst in &mut code {
            match inst.kind {
                Kind::Aligned(_) => inst.kind = Kind::COPY,
                Kind::Permute(control) => lower_permutation(function, inst, control),
                Kind::Op(Op::Lqd | Op::Stqd, _) => choose_addressing(function, &definitions, inst),
                _ => {}
            }
            if let Some((kind, arguments)) = with_immediate(function, &definitions, inst) {
                (inst.kind, inst.arguments) = (kind, arguments);
            }
        }
        function.blocks[block].code = code;
        test_directly(function, &definitions, block);
    }
}

/// A branch can test a word against zero itself.
fn test_directly(function: &mut Function, definitions: &Definitions, block: usize) {
    let End::Branch { condition, .. } = function.blocks[block].end else { return };
    let against_zero = |op| {
        definitions
            .arguments(condition, op)
            .filter(|&[_, b]| function.bits(b).is_some_and(|it| words(it)[0] == 0))
    };
    let (is_zero, is_above) = (against_zero(Op::Ceq), against_zero(Op::Clgt));
    if let End::Branch { condition, edges, probability } = &mut function.blocks[block].end
        && let Some([word, _]) = is_zero.or(is_above)
    {
        *condition = word;
        if is_zero.is_some() {
            edges.swap(0, 1);
            *probability = probability.map(|first| 1.0 - first);
        }
    }
}

fn choose_addressing(function: &mut Function, definitions: &Definitions, inst: &mut Inst) {
    let [offset_form, indexed, absolute] = match inst.kind.op() {
        Some(Op::Lqd) => [Op::Lqd, Op::Lqx, Op::Lqa],
        _ => [Op::Stqd, Op::Stqx, Op::Stqa],
    };
    let address = inst.arguments.pop().expect("an access has an address");
    let sum = definitions.arguments(address, Op::A);
    let offset = sum.and_then(|[_, offset]| function.bits(offset)).map(|bits| words(bits)[0] as i32);
    let (kind, registers) = match (function.constant(address), sum, offset) {
        (Some(Constant::Address(label, offset)), ..) => (Kind::linked(absolute, label, offset), vec![]),
        (_, Some([base, _]), Some(offset)) if fits_quadword_offset(offset) => {
            (Kind::with(offset_form, offset), vec![base])
        }
        (_, Some(sum), _) => (indexed.into(), sum.into()),
        _ => (offset_form.into(), vec![address]),
    };
    inst.kind = kind;
    inst.arguments.extend(registers);
}

pub(crate) fn fits_quadword_offset(offset: i32) -> bool {
    offset % 16 == 0 && (-0x2000..0x2000).contains(&offset)
}

fn lower_permutation(function: &mut Function, inst: &mut Inst, control: Control) {
    let matches = |pattern: &dyn Fn(u8) -> u8| {
        control.iter().zip(0..).all(|(&choice, index)| choice == ANY || choice == pattern(index))
    };
    let mask = |test: &dyn Fn(u8) -> bool| {
        u128::from_be_bytes(control.map(|choice| if test(choice) { 0xff } else { 0 }))
    };
    let cared = mask(&|choice| choice != ANY);
    let mut constant = |bits| function.intern(Constant::Bits(cheapest(bits, cared)));
    let is_in_place =
        |fill: u8| control.iter().zip(0..).all(|(&choice, index)| [index, fill, ANY].contains(&choice));
    let arguments = inst.arguments.clone();
    let (kind, arguments): (Kind, Vec<_>) = match arguments[..] {
        [] => (Kind::COPY, vec![constant(mask(&|choice| choice == ONES))]),
        [a] if is_in_place(ZERO) => (Op::And.into(), vec![a, constant(mask(&|choice| choice < ZERO))]),
        [a] if let Some(by) = (1..16).find(|by| matches(&|index| (index + by) % 16)) => {
            (Kind::with(Op::Rotqbyi, by.into()), vec![a])
        }
        [a] if let Some(by) =
            (1..16).find(|by| matches(&|index| if index + by < 16 { index + by } else { ZERO })) =>
        {
            (Kind::with(Op::Shlqbyi, by.into()), vec![a])
        }
        [a] if let Some(by) = (1..16).find(|&by| matches(&|index| index.checked_sub(by).unwrap_or(ZERO))) => {
            (Kind::with(Op::Rotqmbyi, -i32::from(by)), vec![a])
        }
        [a, b] if control.iter().zip(0..).all(|(&choice, index)| choice == ANY || choice & !16 == index) => {
            (Op::Selb.into(), vec![a, b, constant(mask(&|choice| choice & 16 != 0))])
        }
        [a, b] if let Some(control) = insertion(u128::from_be_bytes(control) ^ splat(1, 16), cared) => {
            (Op::Shufb.into(), vec![b, a, function.intern(Constant::Bits(control))])
        }
        [a, ..] => {
            let bits = u128::from_be_bytes(control);
            let control = insertion(bits, cared).unwrap_or_else(|| cheapest(bits, cared));
            (
                Op::Shufb.into(),
                vec![a, arguments[arguments.len() - 1], function.intern(Constant::Bits(control))],
            )
        }
    };
    (inst.kind, inst.arguments) = (kind, arguments.into());
}

/// The number that each lane of a constant has, if they all have the same.
fn uniform(function: &Function, value: Value, width: u32) -> Option<i32> {
    let bits = function.bits(value).filter(|&bits| bits == splat(width, bits))?;
    Some((bits as i32) << (32 - 8 * width) >> (32 - 8 * width))
}

/// The form of an instruction that takes a constant operand as an immediate, or needs fewer instructions for it.
fn with_immediate(function: &Function, definitions: &Definitions, inst: &Inst) -> Option<(Kind, Values)> {
    use Op::*;
    let (Kind::Op(op, Immediate::Number(_)), &[a, b]) = (inst.kind, &inst.arguments[..]) else { return None };
    let form = |op, immediate| Some((Kind::with(op, immediate), Values::from(&[a][..])));
    // A count's immediate has 7 bits, so only those that the instruction uses are kept.
    let count = |op, width, mask: i32| form(op, uniform(function, b, width)? & mask);
    let negative_count =
        |op, width, mask: i32| form(op, -(uniform(function, b, width)?.wrapping_neg() & mask));
    let first_word = || function.bits(b).map(|bits| words(bits)[0] as i32);
    let forms: &[(Op, u32)] = match op {
        Xor if function.bits(b) == Some(u128::MAX) => {
            let inverses = [(And, Nand), (Or, Nor), (Xor, Eqv)].into_iter();
            let inverse = inverses
                .filter_map(|(op, inverse)| Some((inverse, definitions.arguments::<2>(a, op)?)))
                .next();
            match inverse.filter(|(_, [_, second])| function.constant(*second).is_none()) {
                Some((inverse, arguments)) => return Some((inverse.into(), arguments[..].into())),
                None => &[(Xori, 4)],
            }
        }
        Sf | Sfh => {
            let minuend =
                uniform(function, b, if op == Sf { 4 } else { 2 }).filter(|it| (-512..512).contains(it))?;
            return form(if op == Sf { Sfi } else { Sfhi }, minuend);
        }
        Shl if uniform(function, b, 4) == Some(1) => return Some((A.into(), [a, a][..].into())),
        Shl => return count(Shli, 4, 63),
        Shlh => return count(Shlhi, 2, 31),
        Rot => return count(Roti, 4, 31),
        Roth => return count(Rothi, 2, 15),
        Rotm => return negative_count(Rotmi, 4, 63),
        Rotma => return negative_count(Rotmai, 4, 63),
        Rothm => return negative_count(Rothmi, 2, 31),
        Rotmah => return negative_count(Rotmahi, 2, 31),
        Shlqbi => return form(Shlqbii, first_word()? & 7),
        Rotqbi => return form(Rotqbii, first_word()? & 7),
        Rotqmbi => return form(Rotqmbii, -(first_word()?.wrapping_neg() & 7)),
        A => &[(Ai, 4)],
        Ah => &[(Ahi, 2)],
        And => &[(Andi, 4), (Andhi, 2), (Andbi, 1)],
        Or => &[(Ori, 4), (Orhi, 2), (Orbi, 1)],
        Xor => &[(Xori, 4), (Xorhi, 2), (Xorbi, 1)],
        Mpy => &[(Mpyi, 4)],
        Mpyu => &[(Mpyui, 4)],
        Ceq => &[(Ceqi, 4)],
        Ceqh => &[(Ceqhi, 2)],
        Ceqb => &[(Ceqbi, 1)],
        Cgt => &[(Cgti, 4)],
        Cgth => &[(Cgthi, 2)],
        Cgtb => &[(Cgtbi, 1)],
        Clgt => &[(Clgti, 4)],
        Clgth => &[(Clgthi, 2)],
        Clgtb => &[(Clgtbi, 1)],
        _ => &[],
    };
    forms
        .iter()
        .find_map(|&(op, width)| form(op, uniform(function, b, width).filter(|it| (-512..512).contains(it))?))
}
