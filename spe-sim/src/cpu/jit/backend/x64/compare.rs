//! Code for compares of vectors.
//!
//! AVX-512 can compare only into a mask register, and the way from there to a vector makes four cycles of one.
//! So compares keep to the AVX2 instructions and their sixteen registers wherever they can.

use iced_x86::Code::{self, *};
use iced_x86::Register::K1;
use spe_isa::Quad;

use super::Emitter;
use super::asm::Arg::{self, Reg};
use super::asm::Forms;
use super::forms::{self, LOAD};
use super::regalloc::{LOW_VECTORS, members, xmm};
use super::vector::OperandOrder;
use crate::cpu::jit::ir::permute::host_bytes;
use crate::cpu::jit::ir::{Condition, Lanes, Op, Type, Value};

/// Whether the operation is faster if its operands and its result are in [`LOW_VECTORS`].
pub(super) fn prefers_low_registers(op: Op) -> bool {
    match op {
        Op::Lanes(op) => op.comparison().is_some(),
        Op::Single { kind, .. } | Op::HostSingle(kind) => kind.is_compare(),
        _ => matches!(op, Op::ExitIfAnyBit(_) | Op::SignBits),
    }
}

impl Emitter<'_> {
    pub(super) fn compare_lanes(&mut self, value: Value, op: Lanes, a: Value, b: Value) {
        let Some((condition, bits)) = op.comparison() else { unreachable!("{op:?} is no compare") };
        let constant = self.func.as_vector(b);
        if condition != Condition::GtUnsigned {
            let order = if op.commutes() { OperandOrder::Commutative } else { OperandOrder::Fixed };
            let ([a, b], result) = (self.pair(a, b, order), self.result(value));
            return self.compare(forms::lanes(op), bits, &[result, a, b]);
        }
        // With their top bits flipped, unsigned numbers compare as signed ones.
        let top = (u32::MAX / (u32::MAX >> (32 - bits))) << (bits - 1);
        let (xor, tops, a) = (forms::lanes(Lanes::Xor), self.asm.splat(top), self.in_reg(a));
        let flipped = match constant {
            Some(quad) => {
                self.asm.constant(host_bytes(Quad::from_words(quad.words().map(|word| word ^ top))))
            }
            None => {
                let (b, flipped) = (self.in_reg(b), self.temporary());
                self.asm.vector(xor, &[flipped, b, tops]);
                flipped
            }
        };
        let result = self.result(value);
        self.asm.vector(xor, &[result, a, tops]);
        self.compare(forms::lanes(op), bits, &[result, result, flipped]);
    }

    /// A compare of elements of `bits`. `args` are the result, the two operands, and any immediate.
    pub(super) fn compare(&mut self, Forms(vex, evex): Forms, bits: u32, args: &[Arg]) {
        if self.compare_in_low_registers(vex, args).is_some() {
            return;
        }
        self.asm.emit(evex, &[&[Reg(K1)], &args[1..]].concat());
        let spread = match bits {
            8 => EVEX_Vpmovm2b_xmm_kr,
            16 => EVEX_Vpmovm2w_xmm_kr,
            _ => EVEX_Vpmovm2d_xmm_kr,
        };
        self.asm.emit(spread, &[args[0], Reg(K1)]);
    }

    /// Emits the AVX2 form, with copies of what is in high registers. `None`, with nothing emitted, if there
    /// are no free registers for them.
    fn compare_in_low_registers(&mut self, code: Code, args: &[Arg]) -> Option<()> {
        if !args.iter().any(|arg| arg.is_high()) {
            self.asm.emit(code, args);
            return Some(());
        }
        // The register of an operand that dies here is free already.
        let free = members(self.free(Type::Vector) & LOW_VECTORS).map(xmm).filter(|reg| !args.contains(reg));
        let own = Some(args[0]).filter(|result| !result.is_high() && !args[1..].contains(result));
        let (mut spare, mut low) = (own.into_iter().chain(free), args.to_vec());
        for operand in low[1..].iter_mut().filter(|operand| operand.is_high()) {
            *operand = spare.next()?;
        }
        if args[0].is_high() {
            let copy = low.iter().zip(args).find(|(low, given)| low != given).map(|(&low, _)| low);
            low[0] = copy.or_else(|| spare.next())?;
        }
        for (&to, &from) in low.iter().zip(args).skip(1).filter(|(to, from)| to != from) {
            self.asm.vector(LOAD, &[to, from]);
        }
        self.asm.emit(code, &low);
        if low[0] != args[0] {
            self.asm.vector(LOAD, &[args[0], low[0]]);
        }
        Some(())
    }
}
