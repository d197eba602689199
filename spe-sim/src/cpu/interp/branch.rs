//! Chapters 7 and 8: halts, branches and their hints.

use spe_isa::{Instruction, Op, Quad};

use super::{BlockEnd, Flow};
use crate::cpu::spu::{Exit, PC_MASK, Spu};

/// Carries out `i`, whose operation is `op`, if it halts, branches without a channel, or does nothing.
#[inline(always)]
pub(super) fn execute(op: Op, i: Instruction, pc: u32, spu: &mut Spu) -> Option<Flow> {
    let (a, b, t) =
        (spu.regs[i.ra()].preferred(), spu.regs[i.rb()].preferred(), spu.regs[i.rc()].preferred());
    let absolute = (i.i16() << 2) as u32;
    let relative = pc.wrapping_add(absolute);
    Some(match op {
        Op::Heq => halt_if(a == b),
        Op::Heqi => halt_if(a as i32 == i.i10()),
        Op::Hgt => halt_if(a as i32 > b as i32),
        Op::Hgti => halt_if(a as i32 > i.i10()),
        Op::Hlgt => halt_if(a > b),
        Op::Hlgti => halt_if(a > i.i10() as u32),

        Op::Br => Flow::Jump(relative),
        Op::Bra => Flow::Jump(absolute),
        Op::Brsl => link(i, pc, Flow::Jump(relative), spu),
        Op::Brasl => link(i, pc, Flow::Jump(absolute), spu),
        Op::Brnz => jump_if(t != 0, relative),
        Op::Brz => jump_if(t == 0, relative),
        Op::Brhnz => jump_if(t as u16 != 0, relative),
        Op::Brhz => jump_if(t as u16 == 0, relative),

        Op::Bi => indirect_if(true, i, a, spu),
        Op::Iret => indirect_if(true, i, spu.srr0, spu),
        Op::Bisl => link(i, pc, indirect_if(true, i, a, spu), spu),
        Op::Binz => indirect_if(t != 0, i, a, spu),
        Op::Biz => indirect_if(t == 0, i, a, spu),
        Op::Bihnz => indirect_if(t as u16 != 0, i, a, spu),
        Op::Bihz => indirect_if(t as u16 == 0, i, a, spu),

        // Cell defines no special-purpose register for `mtspr` to write.
        Op::Hbr | Op::Hbra | Op::Hbrr | Op::Nop | Op::Lnop | Op::Mtspr => Flow::Next,
        _ => return None,
    })
}

/// `bisled`, which links whether or not an event makes it branch.
pub(super) fn branch_on_event(i: Instruction, event: bool, spu: &mut Spu) -> Flow {
    link(i, spu.pc, indirect_if(event, i, spu.regs[i.ra()].preferred(), spu), spu)
}

#[inline(always)]
fn halt_if(condition: bool) -> Flow {
    if condition { Flow::EndBlock(BlockEnd::Exit(Exit::Halt)) } else { Flow::Next }
}

#[inline(always)]
fn jump_if(condition: bool, target: u32) -> Flow {
    if condition { Flow::Jump(target) } else { Flow::Next }
}

/// An indirect branch switches interrupts only when it is taken.
#[inline(always)]
fn indirect_if(condition: bool, i: Instruction, target: u32, spu: &mut Spu) -> Flow {
    match i.interrupt_switch() {
        Some(enable) if condition => {
            spu.interrupts_enabled = enable;
            if enable { Flow::JumpAndEnable(target) } else { Flow::Jump(target) }
        }
        _ => jump_if(condition, target),
    }
}

/// Writes the return address once `flow` is known, as RT may be the register that held the target.
#[inline(always)]
fn link(i: Instruction, pc: u32, flow: Flow, spu: &mut Spu) -> Flow {
    spu.regs[i.rt()] = Quad::from_preferred((pc + 4) & PC_MASK);
    flow
}
