//! Reads a program's code ahead of a command, to tell what the program does with the result.

use rustc_hash::FxHashSet;
use spe_abi::stop::StopCode;
use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_TAG_MASK, MFC_RD_TAG_STAT, SPU_RD_DEC, SPU_RD_MACH_STAT,
};
use spe_isa::internal::{branch_target, is_call, is_move};
use spe_isa::{Class, Instruction, LsAddr, Op};
use spe_sim::View;

use super::backtrace::Place;
use super::transfer::Origin;

/// The most instructions that one question reads.
const MAX_STEPS: usize = 2048;
/// A bit for each of the registers that carry the first eight arguments.
const ARGUMENTS: u128 = 0xFF << 3;
const RESULT: u128 = 1 << 3;

/// Where an instruction sends the SPU.
enum Flow {
    Next,
    Jump(u32),
    /// To this address or to the next instruction.
    Branch(u32),
    /// To this address, if it is known.
    Call(Option<u32>),
    Return,
    Unknown,
}

fn flow(instruction: Instruction, pc: u32) -> Flow {
    match (instruction.op(), branch_target(instruction, pc)) {
        (_, target) if is_call(instruction) => Flow::Call(target),
        (Op::Brsl | Op::Sync | Op::Dsync, _) => Flow::Next,
        (Op::Br | Op::Bra, Some(target)) => Flow::Jump(target),
        (_, Some(target)) => Flow::Branch(target),
        (Op::Bi, _) if instruction.ra() == 0 => Flow::Return,
        (op, _) if op.spec().class == Class::Branch => Flow::Unknown,
        _ => Flow::Next,
    }
}

fn is_exit(instruction: Instruction) -> bool {
    instruction.op() == Op::Stop && matches!(StopCode::decode(instruction.stop_code()), StopCode::Exit(_))
}

/// The return addresses of `place`, innermost last.
fn callers(place: &Place) -> Vec<u32> {
    place.return_addresses().iter().rev().map(|address| address.0).collect()
}

/// Whether the code leads from `first` to `second` with no condition and no wait for a message. `second` then
/// follows whatever `first` fetched, so `first` was no poll.
pub(super) fn leads_straight_to(spe: &View<'_>, first: &Origin, second: &Origin) -> bool {
    let (mut pc, mut callers) = (first.command.pc.0 + 4, callers(&first.place));
    let mut commands = second.command.id.saturating_sub(first.command.id);
    for _ in 0..MAX_STEPS {
        let Some(instruction) = Instruction::decode(spe.word(pc), spe.cpu()) else { break };
        match (instruction.op(), instruction.ra() as u8) {
            (Op::Wrch, MFC_CMD) if commands <= 1 => return LsAddr(pc) == second.command.pc,
            (Op::Wrch, MFC_CMD) => commands -= 1,
            (
                Op::Rdch,
                MFC_RD_TAG_STAT | MFC_RD_TAG_MASK | MFC_RD_ATOMIC_STAT | SPU_RD_DEC | SPU_RD_MACH_STAT,
            ) => {}
            (Op::Rdch, _) => break,
            _ => {}
        }
        pc = match flow(instruction, pc) {
            Flow::Next => pc + 4,
            Flow::Jump(to) => to,
            Flow::Call(Some(to)) => {
                callers.push(pc + 4);
                to
            }
            Flow::Return if let Some(to) = callers.pop() => to,
            _ => break,
        };
    }
    false
}

/// Whether no path from the `rdch` at `pc` uses the value that it reads. If in doubt, one does.
pub(super) fn result_is_unused(spe: &View<'_>, pc: LsAddr, place: &Place) -> bool {
    let Some(read) = Instruction::decode(spe.word(pc.0), spe.cpu()).filter(|read| read.op() == Op::Rdch)
    else {
        return false;
    };
    // A path is an address, a bit for each register that holds the value, and the callers.
    let mut paths = vec![(pc.0 + 4, 1u128 << read.rt(), callers(place))];
    let mut seen = FxHashSet::default();
    while let Some((pc, mut holders, mut callers)) = paths.pop() {
        if holders == 0 || !seen.insert((pc, holders, callers.clone())) {
            continue;
        }
        let Some(instruction) = Instruction::decode(spe.word(pc), spe.cpu()) else { return false };
        let is_read = instruction.reads().any(|register| holders >> register & 1 != 0);
        if (is_read && !is_move(instruction)) || seen.len() > MAX_STEPS {
            return false;
        }
        if let Some(register) = instruction.writes() {
            holders = holders & !(1 << register) | u128::from(is_read) << register;
        }
        let is_in_main =
            || spe.image().and_then(|image| image.function_at(pc, None)).is_some_and(|f| f.name == "main");
        let next = match flow(instruction, pc) {
            Flow::Next => pc + 4,
            Flow::Jump(to) => to,
            Flow::Branch(to) => {
                paths.push((to, holders, callers.clone()));
                pc + 4
            }
            Flow::Call(_) if holders & ARGUMENTS == 0 => pc + 4,
            Flow::Call(Some(to)) => {
                callers.push(pc + 4);
                to
            }
            Flow::Return if holders & RESULT == 0 && is_in_main() => continue,
            Flow::Return if let Some(to) = callers.pop() => to,
            // An exit passes its status in the instruction.
            Flow::Unknown if is_exit(instruction) => continue,
            _ if holders == 0 => continue,
            _ => return false,
        };
        paths.push((next, holders, callers));
    }
    true
}
