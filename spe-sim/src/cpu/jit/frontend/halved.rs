//! Holds the singles of a loop that keeps overflowing at half their value.
//!
//! The SPU's range is one binade larger than the host's. Halved, its largest number is the host's largest, at
//! which the host's truncating arithmetic saturates just as the SPU's does. The price is the lowest binade, so
//! guards must rule out underflow.
//!
//! A number is *coarse* if it is a multiple of 2^-61, as zero is and every single from 2^-38 up. Sums of coarse
//! numbers are coarse. Every factor is made sure to be, so every result is a multiple of 2^-123, and is normal
//! or zero.

use rustc_hash::{FxHashMap, FxHashSet};
use spe_isa::{Class, Op as Spu};

use super::float::FloatMode;
use super::reg_set::{RegSet, bit, members};
use super::{Translator, effects};
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::{BlockId, Float, Lanes, Op, Value};
use crate::cpu::jit::speculation::Speculation;

const SIGN: u32 = 0x8000_0000;
const EXPONENT: u32 = 0x7F80_0000;
const ONE_BINADE: u32 = 1 << 23;
const ONE_HALF: u32 = 126 << 23;
/// The bits of 2^-37, from which a single is coarse whether it has been halved yet or not.
const LEAST_COARSE: u32 = (127 - 37) << 23;

/// What is known about halved values.
#[derive(Default)]
pub(super) struct Halving {
    /// The guest header of the current loop, if it computes with them.
    pub(super) header: Option<usize>,
    /// The halved form of each result.
    results: FxHashMap<Value, Value>,
    /// The halved form of each other single, and the block that computed and checked it.
    inputs: FxHashMap<(Value, BlockId), Value>,
    coarse: FxHashSet<Value>,
    /// Values that are coarse only in the block that checked them.
    checked: FxHashSet<(Value, BlockId)>,
    /// The least magnitude that awaits a guard, less one, so that zero counts as the largest.
    least: Option<Value>,
}

impl Halving {
    /// The halved form of `value`, if it was computed from that.
    pub(super) fn source_of(&self, value: Value) -> Option<Value> {
        self.results.get(&value).copied()
    }
}

impl Translator<'_> {
    fn no_underflow(&self, header: usize) -> Speculation {
        Speculation::NoUnderflow { pc: self.graph.blocks[header].start }
    }

    /// Halves singles in guest block `id` in place of widening them, unless that has failed for its loop.
    pub(super) fn choose_halving(&mut self, id: usize) {
        self.halving.header = self.graph.header[id].filter(|&header| {
            self.float_mode == FloatMode::Wide
                && self.request.config.runs(Pass::HalvedFloats)
                && !self.graph.loops[header].calls
                && self.request.blocklist.allows(self.no_underflow(header))
        });
    }

    /// Halves the invariants of the loop at guest block `id` in its preheader, and returns the registers that
    /// it should carry halved. The guard follows in [`Self::halved_args`].
    pub(super) fn prepare_halved_loop(&mut self, id: usize, invariant: RegSet, carried: RegSet) -> RegSet {
        let blocks = self.graph.blocks.iter().zip(&self.graph.header);
        let code = blocks.filter(|&(_, &header)| header == Some(id)).flat_map(|(block, _)| &block.code);
        let singles = code
            .filter(|i| i.op().spec().class == Class::Single || matches!(i.op(), Spu::Fceq | Spu::Fcgt))
            .fold(0, |set, &instruction| set | effects::reads(instruction));
        for reg in members(invariant & singles) {
            self.halve(self.state.regs[reg]);
        }
        carried & singles & self.convertible()
    }

    /// The coarse, halved values of `regs`, for an edge into the loop at guest block `header`.
    pub(super) fn halved_args(&mut self, regs: RegSet, header: usize) -> Vec<Value> {
        let mut args = Vec::new();
        for reg in members(regs) {
            let value = self.get(reg);
            args.push(self.halve(value));
            self.require_coarse(args[args.len() - 1]);
        }
        let pc = std::mem::replace(&mut self.pc, self.graph.blocks[header].start);
        self.guard_coarse(header);
        self.pc = pc;
        args
    }

    /// The singles for a loop's parameter that [`Self::halved_args`] supplies.
    pub(super) fn halved_param(&mut self, param: Value) -> Value {
        self.halving.coarse.insert(param);
        self.restore(param)
    }

    /// The result of a single-precision operation, if the current block computes with halved values.
    pub(super) fn halved_single(&mut self, kind: Float, args: [Value; 3]) -> Option<Value> {
        let header = self.halving.header?;
        let [a, b, c] = args.map(|arg| if arg == Value::NONE { arg } else { self.halve(arg) });
        if kind.multiplies() {
            self.require_coarse(a);
            self.require_coarse(b);
        }
        self.guard_coarse(header);
        let (one_half, op) = (self.ir.splat(ONE_HALF), Op::HostSingle(kind));
        let result = if kind.is_compare() {
            return Some(self.ir.pure(op, &[a, b]));
        } else if !kind.multiplies() {
            let sum = self.ir.pure(op, &[a, b]);
            if self.is_coarse(a) && self.is_coarse(b) {
                self.halving.coarse.insert(sum);
            }
            sum
        } else if a == b {
            // Doubling a factor may saturate it, but then so does its square, whatever is added.
            let whole = self.ir.pure(Op::HostSingle(Float::Add), &[a, a]);
            self.ir.pure(op, &[whole, a, c])
        } else {
            let addend =
                if c == Value::NONE { c } else { self.ir.pure(Op::HostSingle(Float::Mul), &[c, one_half]) };
            let quarter = self.ir.pure(op, &[a, b, addend]);
            self.ir.pure(Op::HostSingle(Float::Add), &[quarter, quarter])
        };
        Some(self.restore(result))
    }

    /// The halved form of `value`. It is right only after [`Self::guard_coarse`].
    fn halve(&mut self, value: Value) -> Value {
        let (value, blocks) = (self.ir.func.strip(Op::PositiveZero, value), &self.ir.func.blocks);
        let preheader = blocks[self.ir.block].header.and_then(|header| blocks[header].preheader);
        let mut places = [self.ir.block].into_iter().chain(preheader);
        let input = places.find_map(|block| self.halving.inputs.get(&(value, block)).copied());
        if let Some(known) = self.halving.source_of(value).or(input) {
            return known;
        }
        let exponent = self.ir.lanes_imm(Lanes::And, value, EXPONENT);
        self.include_magnitude(exponent);
        let half = self.add_to_exponent(value, exponent, ONE_BINADE.wrapping_neg());
        self.halving.inputs.insert((value, self.ir.block), half);
        self.halving.coarse.insert(half);
        half
    }

    /// The singles whose halves are in `half`.
    fn restore(&mut self, half: Value) -> Value {
        let exponent = self.ir.lanes_imm(Lanes::And, half, EXPONENT);
        let whole = self.add_to_exponent(half, exponent, ONE_BINADE);
        self.halving.results.insert(whole, half);
        whole
    }

    /// Adds `step` to the singles whose `exponent` field is not zero, and clears the others.
    fn add_to_exponent(&mut self, singles: Value, exponent: Value, step: u32) -> Value {
        let is_normal = match self.ir.func.as_splat(exponent) {
            Some(field) => self.ir.splat(if field == 0 { 0 } else { u32::MAX }),
            None => self.ir.lanes_imm(Lanes::Gt32, exponent, 0),
        };
        let stepped = self.ir.lanes_imm(Lanes::Add32, singles, step);
        self.ir.lanes(Lanes::And, stepped, is_normal)
    }

    fn is_coarse(&self, half: Value) -> bool {
        self.halving.coarse.contains(&half) || self.halving.checked.contains(&(half, self.ir.block))
    }

    fn require_coarse(&mut self, half: Value) {
        if !self.is_coarse(half) {
            self.halving.checked.insert((half, self.ir.block));
            self.include_magnitude(half);
        }
    }

    fn include_magnitude(&mut self, singles: Value) {
        let lowered = self.ir.lanes_imm(Lanes::Add32, singles, u32::MAX);
        let own = self.ir.lanes_imm(Lanes::And, lowered, !SIGN);
        self.halving.least =
            Some(self.halving.least.map_or(own, |least| self.ir.lanes(Lanes::Min32, least, own)));
    }

    /// Exits at the current instruction unless all that awaits a guard is coarse.
    fn guard_coarse(&mut self, header: usize) {
        if let Some(least) = self.halving.least.take() {
            let args = [self.ir.lanes_imm(Lanes::Sub32, least, LEAST_COARSE - 1), self.ir.splat(SIGN)];
            let exit = self.side_exit(Some(self.no_underflow(header)));
            self.effect(Op::ExitIfAnyBit(exit), &args);
        }
    }

    /// Those of `regs` whose values a side exit can hold halved.
    pub(super) fn halved_among(&self, regs: RegSet) -> RegSet {
        let candidates = if self.halving.results.is_empty() { 0 } else { regs };
        members(candidates)
            .filter(|&reg| self.halving.source_of(self.state.regs[reg]).is_some())
            .fold(0, |set, reg| set | bit(reg))
    }
}
