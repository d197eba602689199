//! Checks the SPU's loads against unfinished gets.
//!
//! The SPU can load only whole quadwords, and compilers load ahead. So a load that may be for a neighbour, or
//! that has just run off the end of another buffer, is a race only if the program uses the bytes in question.

use std::ops::RangeInclusive;
use std::sync::Arc;

use spe_isa::{Class, Instruction, LS_SIZE, Op};
use spe_sim::View;

use super::Checker;
use super::access::{WHOLE_QUAD, accessed_quad};
use super::finding::{Finding, Kind, local_range};
use super::instructions::finds_own_address;
use super::shadow::DMA_WRITES;
use super::transfer::{LINE, Origin};

const RECENT: usize = 32;
/// For how many instructions a loaded value is followed, and how many are searched for its store.
const FOLLOWED: u64 = 256;
const SEARCHED: u32 = 64;
/// The registers that carry arguments and results.
const PASSING: RangeInclusive<usize> = 3..=74;
/// A scalar of any size in the preferred slot includes this byte.
const PREFERRED_BYTE: u16 = 1 << 3;

struct Load {
    pc: u32,
    quad: u32,
    get: Arc<Origin>,
    /// Those that the get writes.
    bytes: u16,
    register: usize,
    /// The instruction count at which it is given up.
    until: u64,
}

#[derive(Default)]
pub(super) struct Loads {
    /// The latest quadwords, in a ring.
    recent: [u32; RECENT],
    count: usize,
    followed: Vec<Load>,
}

impl Loads {
    #[inline(always)]
    pub(super) fn is_following(&self) -> bool {
        !self.followed.is_empty()
    }

    /// Another function may save or copy a register whose value is dead.
    #[inline(always)]
    pub(super) fn leave_function(&mut self) {
        self.followed.clear();
    }
}

/// The first instruction after `pc` that reads `register`, if one does before any branch.
fn first_reader(spe: &View<'_>, pc: u32, register: usize) -> Option<(u32, Instruction)> {
    for pc in (1..=SEARCHED).map(|count| (pc + 4 * count) % LS_SIZE) {
        let instruction = Instruction::decode(spe.word(pc), spe.cpu())?;
        if instruction.reads().any(|read| read == register) {
            return Some((pc, instruction));
        }
        if instruction.writes() == Some(register) || instruction.op().spec().class == Class::Branch {
            break;
        }
    }
    None
}

/// Whether the load only begins a scalar store, which is then the one to blame.
fn is_for_insertion(spe: &View<'_>, mut register: usize) -> bool {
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

fn is_move(instruction: Instruction) -> bool {
    instruction.op() == Op::Ori && instruction.i10() == 0
}

/// Whether the load can only be for an argument or a result: a call or a return comes before any other use or
/// branch. Following the value further would not tell, since `printf` only stores its arguments.
fn is_passed_on(spe: &View<'_>, mut register: usize) -> bool {
    for pc in (1..=SEARCHED).map(|count| (spe.pc() + 4 * count) % LS_SIZE) {
        let Some(next) = Instruction::decode(spe.word(pc), spe.cpu()) else { break };
        match next.op() {
            _ if is_move(next) && next.ra() == register => register = next.rt(),
            _ if next.reads().any(|read| read == register) || next.writes() == Some(register) => break,
            Op::Brsl | Op::Brasl | Op::Bisl => {
                return PASSING.contains(&register) && !finds_own_address(next);
            }
            Op::Bi => return next.ra() == 0 && register == *PASSING.start(),
            op if op.spec().class == Class::Branch => break,
            _ => {}
        }
    }
    false
}

/// The bytes of the loaded quadword that `reader` is sure to want.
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
            // A scalar store takes its value from the first doubleword of RA. Other shuffles may take too much.
            let stores_scalar = reader.rb() != load.register && bytes <= 0xFF;
            if stores_scalar || load.bytes == WHOLE_QUAD { bytes } else { 0 }
        }
        // A variable with a quadword of its own is stored whole. These two forms cannot be a spill.
        Op::Stqa | Op::Stqr => PREFERRED_BYTE,
        _ if only_moves && load.bytes != WHOLE_QUAD => 0,
        _ => PREFERRED_BYTE,
    }
}

impl Checker {
    #[inline(always)]
    pub(super) fn check_load(&mut self, spe: &View<'_>, instruction: Instruction) {
        let quad = accessed_quad(spe, instruction);
        if self.shadow.has(quad, DMA_WRITES) {
            self.check_racing_load(spe, quad, instruction.rt());
        }
        self.loads.recent[self.loads.count % RECENT] = quad;
        self.loads.count = self.loads.count.wrapping_add(1);
    }

    #[cold]
    fn check_racing_load(&mut self, spe: &View<'_>, quad: u32, register: usize) {
        let Some((get, bytes)) = self.get_into(quad, WHOLE_QUAD) else { return };
        let start = get.command.ls.0 % LS_SIZE;
        let is_overrun =
            quad.wrapping_sub(start) < LINE && self.loads.recent.contains(&start.wrapping_sub(16));
        let load = Load { pc: spe.pc(), quad, get, bytes, register, until: spe.instructions() + FOLLOWED };
        if bytes != WHOLE_QUAD && bytes & PREFERRED_BYTE != 0 && is_passed_on(spe, register) {
            self.report_load(spe, &load);
        } else if bytes != WHOLE_QUAD || is_overrun {
            self.loads.followed.push(load);
            self.set_wary(true);
        } else if !is_for_insertion(spe, register) {
            self.report_load(spe, &load);
        }
    }

    pub(super) fn follow_loads(&mut self, spe: &View<'_>, instruction: Instruction) {
        for load in std::mem::take(&mut self.loads.followed) {
            let is_read = instruction.reads().any(|read| read == load.register);
            if is_read && bytes_used(spe, instruction, &load) & load.bytes != 0 {
                self.report_load(spe, &load);
            } else if instruction.writes() != Some(load.register) && spe.instructions() < load.until {
                self.loads.followed.push(load);
            }
        }
    }

    fn report_load(&mut self, spe: &View<'_>, &Load { pc, quad, ref get, .. }: &Load) {
        self.report((Kind::Load, pc, get.command.pc.0), |checker| {
            let load = checker.place(spe, pc).doing(format!("reads {}", local_range(spe, quad..quad + 16)));
            checker.advise_wait(
                spe,
                Finding::new(Kind::Load, load).and(get.side(" may still be writing it")),
                get,
            )
        });
    }
}
