//! Checks that the stack stays clear of the program and its heap.

use spe_isa::{Instruction, LS_SIZE, LsAddr, Op};
use spe_sim::{Image, View};

use super::Checker;
use super::finding::{Finding, Kind, name_at};

#[derive(Default)]
pub(super) struct Stack {
    /// The first address past the program's code and data.
    pub(super) program_end: u32,
}

impl Stack {
    pub(super) fn new(image: &Image) -> Stack {
        Stack { program_end: image.end() }
    }

    /// The end of the heap, if it is known. The start code and `sbrk` keep the free bytes below the stack
    /// pointer in the second word of register 1. Assembly code seldom does, so an implausible count is
    /// ignored.
    #[inline(always)]
    fn heap_end(&self, spe: &View<'_>) -> Option<u32> {
        let [pointer, room, ..] = spe.registers()[1].words();
        // The slack allows for the last segment's size being rounded up, while the start code's count is not.
        pointer.checked_sub(room).filter(|&end| room != 0 && end.saturating_add(128) >= self.program_end)
    }

    /// Whether `address` is in a frame of the stack.
    pub(super) fn holds(&self, spe: &View<'_>, address: LsAddr) -> bool {
        (self.program_end.max(1)..=address.0).contains(&spe.registers()[1].preferred())
    }

    #[inline(always)]
    fn limit(&self, spe: &View<'_>) -> u32 {
        self.heap_end(spe).unwrap_or(self.program_end)
    }
}

impl Checker {
    /// Checks an addition, a subtraction or a move that is about to write register 1.
    #[inline(always)]
    pub(super) fn check_stack_pointer(&mut self, spe: &View<'_>, instruction: Instruction) {
        let value = |register: usize| spe.registers()[register].preferred() as i32;
        let step = match (instruction.op(), instruction.ra(), instruction.rb()) {
            (Op::Ai, 1, _) => instruction.i10(),
            (Op::A, 1, other) | (Op::A, other, 1) => value(other),
            (Op::Sf, other, 1) => value(other).wrapping_neg(),
            _ => return self.check_alloca(spe, instruction),
        };
        if step < 0 {
            self.check_stack_growth(spe, step);
        }
    }

    /// Checks `alloca`, which computes the new stack pointer in another register. It is told from a switch of
    /// stacks by lowering the pointer and the count of free bytes by the same amount.
    #[cold]
    fn check_alloca(&mut self, spe: &View<'_>, instruction: Instruction) {
        let [pointer_step, room_step] = [0, 1].map(|word| {
            let value = |register: usize| spe.registers()[register].words()[word] as i32;
            let new = match instruction.op() {
                Op::Ai => value(instruction.ra()).wrapping_add(instruction.i10()),
                Op::A => value(instruction.ra()).wrapping_add(value(instruction.rb())),
                Op::Sf => value(instruction.rb()).wrapping_sub(value(instruction.ra())),
                _ => value(instruction.ra()) | instruction.i10(),
            };
            new.wrapping_sub(value(1))
        });
        if pointer_step < 0 && pointer_step == room_step && self.stack.heap_end(spe).is_some() {
            self.check_stack_growth(spe, pointer_step);
        }
    }

    /// Checks that the stack may extend to `offset`, which is negative, from the stack pointer.
    #[inline(always)]
    pub(super) fn check_stack_growth(&mut self, spe: &View<'_>, offset: i32) {
        let (pointer, limit) = (spe.registers()[1].preferred(), self.stack.limit(spe));
        let reached = i64::from(pointer) + i64::from(offset);
        // A stack pointer that was already below the limit belongs to a stack that the program set up in its
        // data.
        let is_too_low = reached < 0 || (pointer >= limit && reached < limit.into());
        // Assembly code may keep anything in register 1, so only a plausible stack pointer is reported.
        if is_too_low && pointer <= LS_SIZE && pointer != 0 && (pointer | offset as u32).is_multiple_of(16) {
            self.report_overflow(spe, pointer, limit, reached);
        }
    }

    #[cold]
    fn report_overflow(&mut self, spe: &View<'_>, pointer: u32, limit: u32, reached: i64) {
        self.stop_requested = true;
        self.report((Kind::StackOverflow, LsAddr(spe.pc()), None), |checker| {
            let victim = match u32::try_from(reached) {
                Err(_) => "wraps round local store".into(),
                Ok(address) if address >= checker.stack.program_end => format!("runs into the heap at {address:#x}"),
                Ok(address) => {
                    let sections = spe.image().map_or(&[][..], Image::sections).iter();
                    let mut code = sections.filter(|section| section.executable);
                    let is_code =
                        code.any(|code| code.address.is_some_and(|start| address.wrapping_sub(start) < code.size));
                    let what = if is_code { "code" } else { "data" };
                    format!("runs into {what} at {address:#x}{}", name_at(spe, LsAddr(address)))
                }
            };
            let (needed, left) = (i64::from(pointer) - reached, pointer.saturating_sub(limit));
            Finding::new(Kind::StackOverflow, checker.here(spe, format!("the stack {victim}")))
                .note(format!("it needs {needed} more bytes, and {left} are left above {limit:#x}"))
                .note(format!("the depth of calls is {}", checker.shadow.calls().depth()))
                .help("look for runaway recursion or a large local array, or make the code, data and heap smaller")
        });
    }
}
