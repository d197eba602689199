//! Dispatches each instruction to its checks, and follows calls and returns.
//!
//! Normally a filter passes only loads, stores, calls, returns and changes of the stack pointer. The checker
//! sees every instruction only while code may have been modified, or while it is tracking a loaded value.

use std::ops::ControlFlow;

use spe_isa::Op::{
    self, A, Ai, Bi, Bihnz, Bihz, Binz, Bisl, Bisled, Biz, Brasl, Brsl, Lqa, Lqd, Lqr, Lqx, Ori, Sf, Stqa,
    Stqd, Stqr, Stqx, Sync,
};
use spe_isa::{Instruction, LS_SIZE, LsAddr};
use spe_sim::View;
use spe_sim::internal::InstructionFilter;

use super::Checker;
use super::spans::local;

/// The operations that the filter always passes.
const ALWAYS: [Op; 18] =
    [Lqd, Lqx, Lqa, Lqr, Stqd, Stqx, Stqa, Stqr, Brsl, Brasl, Bisl, Bisled, Bi, Biz, Binz, Bihz, Bihnz, Sync];
/// The operations that it passes when they write register 1.
const ON_STACK_POINTER: [Op; 4] = [Ai, A, Sf, Ori];

pub(super) fn filter() -> InstructionFilter {
    let filter = InstructionFilter::new(&ALWAYS, &ON_STACK_POINTER);
    filter.set_passes_all(true);
    filter
}

/// Whether it is a `brsl` to the next instruction, by which position-independent code reads its own address.
pub(super) fn reads_own_address(instruction: Instruction) -> bool {
    instruction.op() == Brsl && instruction.i16() == 1
}

impl Checker {
    /// Has every instruction checked, until the code is known to be unmodified and no load is being tracked.
    pub(super) fn check_every_instruction(&mut self) {
        self.checks_every_instruction = true;
        self.filter.set_passes_all(true);
    }

    #[inline(always)]
    pub(super) fn check_instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        if self.checks_every_instruction {
            self.check_fetch_and_tracked_loads(spe, instruction);
        }
        // Loads and stores are by far the most frequent, so the other cases are kept out of line.
        match instruction.op() {
            Lqd | Lqx | Lqa | Lqr => self.check_load(spe, instruction),
            Stqd | Stqx | Stqa | Stqr => self.check_store(spe, instruction),
            _ => self.check_control_flow(spe, instruction),
        }
        self.take_stop_request()
    }

    #[cold]
    fn check_fetch_and_tracked_loads(&mut self, spe: &View<'_>, instruction: Instruction) {
        self.check_fetch(spe);
        self.track_loads(spe, instruction);
        if !self.loads.is_tracking() && self.shadow.is_clean_code(LsAddr(spe.pc())) {
            self.checks_every_instruction = false;
            self.filter.set_passes_all(false);
        }
    }

    #[inline(never)]
    fn check_control_flow(&mut self, spe: &View<'_>, instruction: Instruction) {
        let (op, registers) = (instruction.op(), spe.registers());
        let stack_pointer = LsAddr(registers[1].preferred());
        let target = LsAddr(registers[instruction.ra()].preferred() & (LS_SIZE - 4));
        match op {
            Ai | A | Sf | Ori if instruction.rt() == 1 => return self.check_stack_pointer(spe, instruction),
            Sync => return self.synchronise(),
            Brsl if reads_own_address(instruction) => return,
            Brsl | Brasl | Bisl => {
                self.loads.leave_function();
                self.calls.call((), LsAddr(spe.pc() + 4), stack_pointer);
            }
            Bi | Biz | Binz | Bihz | Bihnz => {
                let tested = registers[instruction.rt()].preferred();
                let is_zero = if matches!(op, Bihz | Bihnz) { tested as u16 == 0 } else { tested == 0 };
                if op == Bi || is_zero == matches!(op, Biz | Bihz) {
                    // A return to no recent caller is a `longjmp`. It also ends the call that was made from
                    // the frame of the `setjmp`, which has the same stack pointer: hence the 1 added below.
                    let is_longjmp = instruction.ra() == 0 && self.calls.frames_popped_by(target).is_none();
                    self.calls.branch(target, LsAddr(stack_pointer.0.saturating_add(is_longjmp.into())));
                }
            }
            Bisled => {}
            _ => return,
        }
        if !matches!(op, Brsl | Brasl) && !self.shadow.is_clean_code(target) {
            self.check_every_instruction();
        }
    }

    /// Models `sync`: the SPU discards the instructions that it has prefetched.
    pub(super) fn synchronise(&mut self) {
        let gets = self.queue.transfers.iter().filter(|transfer| transfer.origin.is_get());
        self.shadow.synchronise(gets.flat_map(|get| get.footprint.data.iter().map(local)));
    }
}
