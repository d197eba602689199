//! Picks out the instructions that the checker has to look at, and follows calls.
//!
//! Usually those are loads, stores, calls, returns and changes of the stack pointer. The checker is *wary*,
//! and sees them all, only while a fetch could be wrong or a loaded value is being followed.

use std::ops::ControlFlow;

use spe_isa::Op::{self, *};
use spe_isa::{Instruction, LS_SIZE};
use spe_sim::View;
use spe_sim::internal::InstructionFilter;

use super::Checker;
use super::spans::local;

const ALWAYS: [Op; 18] =
    [Lqd, Lqx, Lqa, Lqr, Stqd, Stqx, Stqa, Stqr, Brsl, Brasl, Bisl, Bisled, Bi, Biz, Binz, Bihz, Bihnz, Sync];
const ON_STACK_POINTER: [Op; 4] = [Ai, A, Sf, Ori];

pub(super) fn interest() -> InstructionFilter {
    let interest = InstructionFilter::new(&ALWAYS, &ON_STACK_POINTER);
    interest.set_passes_all(true);
    interest
}

/// Position-independent code does that with a call of the next instruction.
pub(super) fn finds_own_address(instruction: Instruction) -> bool {
    instruction.op() == Brsl && instruction.i16() == 1
}

impl Checker {
    pub(super) fn set_wary(&mut self, is_wary: bool) {
        self.is_wary = is_wary;
        self.interest.set_passes_all(is_wary);
    }

    #[inline(always)]
    pub(super) fn examine(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        if self.is_wary {
            self.examine_warily(spe, instruction);
        }
        // Most are loads and stores, for which a test is quicker than a jump table.
        match instruction.op() {
            Lqd | Lqx | Lqa | Lqr => self.check_load(spe, instruction),
            Stqd | Stqx | Stqa | Stqr => self.check_store(spe, instruction),
            _ => self.examine_control(spe, instruction),
        }
        self.flow()
    }

    #[cold]
    fn examine_warily(&mut self, spe: &View<'_>, instruction: Instruction) {
        self.check_fetch(spe);
        self.follow_loads(spe, instruction);
        self.set_wary(self.loads.is_following() || !self.shadow.is_trusted(spe.pc()));
    }

    #[inline(never)]
    fn examine_control(&mut self, spe: &View<'_>, instruction: Instruction) {
        let (op, registers) = (instruction.op(), spe.registers());
        let stack_pointer = registers[1].preferred();
        let target = registers[instruction.ra()].preferred() & (LS_SIZE - 4);
        match op {
            Ai | A | Sf | Ori if instruction.rt() == 1 => return self.check_stack_pointer(spe, instruction),
            Sync => return self.synchronise(),
            Brsl if finds_own_address(instruction) => return,
            Brsl | Brasl | Bisl => {
                self.loads.leave_function();
                self.calls.call(0, spe.pc() + 4, stack_pointer);
            }
            Bi | Biz | Binz | Bihz | Bihnz => {
                let tested = registers[instruction.rt()].preferred();
                let is_zero = if matches!(op, Bihz | Bihnz) { tested as u16 == 0 } else { tested == 0 };
                if op == Bi || is_zero == matches!(op, Biz | Bihz) {
                    // `longjmp` also leaves the call that the function of its `setjmp` has made.
                    let is_long = instruction.ra() == 0
                        && !self.calls.return_addresses().take(4).any(|to| to == target);
                    self.calls.branch(target, stack_pointer.saturating_add(is_long.into()));
                }
            }
            Bisled => {}
            _ => return,
        }
        if !matches!(op, Brsl | Brasl) && !self.shadow.is_trusted(target) {
            self.set_wary(true);
        }
    }

    /// The SPU drops the instructions that it has fetched ahead.
    pub(super) fn synchronise(&mut self) {
        let gets = self.queue.transfers.iter().filter(|transfer| transfer.origin.is_get());
        self.shadow.synchronise(gets.flat_map(|get| get.footprint.data.iter().map(local)));
    }
}
