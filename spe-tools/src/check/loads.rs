//! Checks the SPU's loads against unfinished gets.
//!
//! The SPU loads only whole quadwords, and compilers load ahead of need. So some loads overlap a get
//! harmlessly: one for another scalar in the same quadword, or one that runs just past the end of the
//! previous buffer. The checker tracks such a load's register, and reports a race only if the program uses
//! the bytes that the get writes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use spe_isa::internal::{is_call, is_move};
use spe_isa::{Class, Instruction, LS_SIZE, LsAddr, Op};
use spe_sim::View;
use spe_sim::internal::{AccessKind, accessed_quad};

use super::Checker;
use super::access::WHOLE_QUAD;
use super::finding::{Finding, Kind, local_quad};
use super::transfer::{LINE, Origin};

/// For how many instructions a loaded value is tracked, and how many are decoded ahead to find its first use.
const TRACKING_LIMIT: u64 = 256;
const LOOKAHEAD: u32 = 64;
/// The registers that carry arguments and results.
const ARGUMENT_REGISTERS: RangeInclusive<usize> = 3..=74;
/// A callee preserves this register and those after it.
const FIRST_PRESERVED_REGISTER: usize = 80;
/// In a byte mask, the one byte that a scalar of any size in the preferred slot includes.
const PREFERRED_BYTE: u16 = 1 << 3;

#[derive(Clone)]
struct Load {
    pc: LsAddr,
    quad: LsAddr,
    get: Arc<Origin>,
    /// A mask of the quadword's bytes that the get writes.
    bytes: u16,
    register: usize,
    /// A mask of the register's bytes that come from the load. Only a shuffle makes it less than all.
    shuffled: u16,
    /// The instruction count at which tracking ends.
    until: u64,
}

#[derive(Default)]
pub(super) struct Loads {
    tracked: Vec<Load>,
}

impl Loads {
    #[inline(always)]
    pub(super) fn is_tracking(&self) -> bool {
        !self.tracked.is_empty()
    }
}

/// The first instruction after `pc` that reads `register`, if one does before any branch other than a call that
/// preserves it.
fn first_reader(spe: &View<'_>, pc: u32, register: usize) -> Option<(u32, Instruction)> {
    for pc in (1..=LOOKAHEAD).map(|count| (pc + 4 * count) % LS_SIZE) {
        let instruction = Instruction::decode(spe.word(pc), spe.cpu())?;
        if instruction.reads().any(|read| read == register) {
            return Some((pc, instruction));
        }
        let is_preserved = is_call(instruction) && register >= FIRST_PRESERVED_REGISTER;
        if instruction.writes() == Some(register)
            || instruction.op().spec().class == Class::Branch && !is_preserved
        {
            break;
        }
    }
    None
}

/// Whether the code around `load` suggests that it follows a load from the quadword at `before`: by a pointer
/// that moves on in a loop or in a row of loads, or by its address.
fn may_follow_load_from(spe: &View<'_>, load: Instruction, before: LsAddr) -> bool {
    let code = |distances: RangeInclusive<i32>| {
        distances.filter_map(|distance| {
            let pc = spe.pc().wrapping_add_signed(4 * distance);
            Some((distance, pc, Instruction::decode(spe.word(pc), spe.cpu())?))
        })
    };
    let has_pointer = |load: Instruction| matches!(load.op(), Op::Lqd | Op::Lqx);
    let is_earlier_load = |(_, pc, other): (i32, u32, Instruction)| match other.op() {
        Op::Lqa | Op::Lqr => accessed_quad(other, pc, spe.registers()) == before,
        _ => has_pointer(other) && has_pointer(load),
    };
    let closes_loop = |(distance, _, branch): (i32, u32, Instruction)| {
        matches!(branch.op(), Op::Br | Op::Brz | Op::Brnz | Op::Brhz | Op::Brhnz)
            && distance + branch.i16() <= 0
    };
    code(-(LOOKAHEAD as i32)..=-1).any(is_earlier_load)
        || has_pointer(load) && code(1..=TRACKING_LIMIT as i32).any(closes_loop)
}

/// Whether the load is only the first step of storing a scalar. The race is then reported at the store.
fn begins_scalar_store(spe: &View<'_>, mut register: usize) -> bool {
    let mut pc = spe.pc();
    for insertions in 0..=16 {
        let Some((at, reader)) = first_reader(spe, pc, register) else { break };
        match reader.op() {
            Op::Shufb if reader.rb() == register && reader.ra() != register => {
                (pc, register) = (at, reader.rt())
            }
            Op::Stqd | Op::Stqx | Op::Stqa | Op::Stqr => return insertions != 0 && reader.rt() == register,
            _ => break,
        }
    }
    false
}

/// Whether the loaded value is an argument or a result: a call or a return comes before any other use or
/// branch. Tracking it into the callee would miss the use, since `printf` only stores its arguments.
fn is_passed_or_returned(spe: &View<'_>, mut register: usize) -> bool {
    for pc in (1..=LOOKAHEAD).map(|count| (spe.pc() + 4 * count) % LS_SIZE) {
        let Some(next) = Instruction::decode(spe.word(pc), spe.cpu()) else { break };
        match next.op() {
            _ if is_move(next) && next.ra() == register => register = next.rt(),
            _ if next.reads().any(|read| read == register) || next.writes() == Some(register) => break,
            Op::Brsl | Op::Brasl | Op::Bisl => {
                return ARGUMENT_REGISTERS.contains(&register) && is_call(next);
            }
            Op::Bi => return next.ra() == 0 && register == *ARGUMENT_REGISTERS.start(),
            op if op.spec().class == Class::Branch => break,
            _ => {}
        }
    }
    false
}

/// A mask of the bytes of `register` for which `test` holds.
fn bytes_where(spe: &View<'_>, register: usize, test: impl Fn(u8) -> bool) -> u16 {
    spe.registers()[register]
        .bytes()
        .into_iter()
        .rev()
        .fold(0, |bits, byte| bits << 1 | u16::from(test(byte)))
}

/// If `reader` shuffles the loaded value for a `selb`, which may yet discard it, returns the result to track.
/// That is how `memcpy` ends, with bytes from beyond its source.
fn shuffled_for_select(spe: &View<'_>, reader: Instruction, load: &Load) -> Option<Load> {
    if reader.op() != Op::Shufb || reader.rc() == load.register || load.bytes != WHOLE_QUAD {
        return None;
    }
    first_reader(spe, spe.pc(), reader.rt()).filter(|(_, next)| next.op() == Op::Selb)?;
    let source = |control: u8| if control & 0x10 == 0 { reader.ra() } else { reader.rb() };
    let shuffled =
        bytes_where(spe, reader.rc(), |control| control < 0x80 && source(control) == load.register);
    Some(Load { register: reader.rt(), shuffled, ..load.clone() })
}

/// A mask of the loaded bytes that `reader` certainly uses.
fn bytes_used(spe: &View<'_>, reader: Instruction, load: &Load) -> u16 {
    let rotated = |count: u32| PREFERRED_BYTE.rotate_left(count);
    let only_moves = matches!(reader.op().spec().class, Class::Shuffle | Class::LoadStore) || is_move(reader);
    match reader.op() {
        Op::Rotqbyi if reader.i7() != 0 => rotated(reader.i7() as u32),
        Op::Rotqby if reader.ra() == load.register => rotated(spe.registers()[reader.rb()].preferred()),
        Op::Shufb if reader.rc() != load.register => {
            let source = |control: u8| if control & 0x10 == 0 { reader.ra() } else { reader.rb() };
            let controls = spe.registers()[reader.rc()].bytes().into_iter();
            let chosen = controls.filter(|&control| control < 0x80 && source(control) == load.register);
            let bytes = chosen.fold(0, |bytes, control| bytes | 1 << (control % 16));
            // A scalar store takes its value from the first doubleword of RA. Any other shuffle may select
            // bytes that it later discards.
            let stores_scalar = reader.rb() != load.register && bytes <= 0xFF;
            if stores_scalar || load.bytes == WHOLE_QUAD { bytes } else { 0 }
        }
        Op::Selb if reader.rc() != load.register && load.bytes == WHOLE_QUAD => {
            let is_selected = |mask: u8| {
                (reader.ra() == load.register && mask != 0xFF) || (reader.rb() == load.register && mask != 0)
            };
            bytes_where(spe, reader.rc(), is_selected) & load.shuffled
        }
        // These two forms cannot be register spills, so they store a variable that has its own quadword.
        Op::Stqa | Op::Stqr => PREFERRED_BYTE,
        _ if only_moves && load.bytes != WHOLE_QUAD => 0,
        _ => PREFERRED_BYTE,
    }
}

impl Checker {
    #[inline(always)]
    pub(super) fn check_load(&mut self, spe: &View<'_>, instruction: Instruction) {
        let quad = accessed_quad(instruction, spe.pc(), spe.registers());
        if self.shadow.is_marked(AccessKind::Load, quad) {
            self.check_racing_load(spe, quad, instruction);
        }
    }

    #[cold]
    fn check_racing_load(&mut self, spe: &View<'_>, quad: LsAddr, instruction: Instruction) {
        let Some((get, bytes)) = self.get_into(quad, WHOLE_QUAD) else { return };
        let register = instruction.rt();
        // Near the start of the get's buffer, the load may have run over from the buffer before.
        let start = get.command.ls.wrapped().0;
        let may_be_overrun = quad.0.wrapping_sub(start) < LINE
            && may_follow_load_from(spe, instruction, LsAddr(start.wrapping_sub(16) & !15))
            && !begins_scalar_store(spe, register);
        let load = Load {
            pc: LsAddr(spe.pc()),
            quad,
            get,
            bytes,
            register,
            shuffled: WHOLE_QUAD,
            until: spe.instructions() + TRACKING_LIMIT,
        };
        if (bytes != WHOLE_QUAD || may_be_overrun)
            && bytes & PREFERRED_BYTE != 0
            && is_passed_or_returned(spe, register)
        {
            self.report_load(spe, &load);
        } else if bytes != WHOLE_QUAD || may_be_overrun {
            self.loads.tracked.push(load);
        } else if !begins_scalar_store(spe, register) {
            self.report_load(spe, &load);
        }
    }

    pub(super) fn track_loads(&mut self, spe: &View<'_>, instruction: Instruction) {
        for load in std::mem::take(&mut self.loads.tracked) {
            let is_read = instruction.reads().any(|read| read == load.register);
            if is_read && bytes_used(spe, instruction, &load) & load.bytes != 0 {
                match shuffled_for_select(spe, instruction, &load) {
                    Some(result) => self.loads.tracked.push(result),
                    None => self.report_load(spe, &load),
                }
            } else if instruction.writes() != Some(load.register) && spe.instructions() < load.until {
                self.loads.tracked.push(load);
            }
        }
        // A callee may save or copy a register whose value is dead.
        if is_call(instruction) {
            for load in std::mem::take(&mut self.loads.tracked) {
                let is_kept = load.register >= FIRST_PRESERVED_REGISTER && load.bytes == WHOLE_QUAD;
                if is_kept && first_reader(spe, spe.pc(), load.register).is_some() {
                    self.report_load(spe, &load);
                }
            }
        }
    }

    fn report_load(&mut self, spe: &View<'_>, &Load { pc, quad, ref get, .. }: &Load) {
        self.report((Kind::Load, pc, Some(get.command.pc)), |checker| {
            let load = checker.place(spe, pc).with_action(format!("reads {}", local_quad(spe, quad)));
            checker.advise_wait(
                spe,
                Finding::new(Kind::Load, load).and(get.side(" may still be writing it")),
                get,
            )
        });
        self.count_racing_access(get);
    }
}
