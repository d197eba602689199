//! Scheduler locking: keeps the other threads in place while GDB steps one past a breakpoint that it has
//! removed.
//!
//! Under a seed, a suspended thread would keep its turn for ever. So each parked thread runs a branch to
//! itself.

use spe_isa::LS_SIZE;

use crate::dwarf::Target;
use crate::engine::{Debugger, Error, ThreadId};

/// `br .`
const SPIN: u32 = 0x3200_0000;
/// `stop 0x21nn`, without its `nn`.
const LIBRARY_CALL: u32 = 0x2100;

#[derive(Default)]
pub(super) struct Parked {
    /// The instructions that have been replaced: thread, address and word.
    replaced: Vec<(ThreadId, u32, u32)>,
    /// The thread that runs, if any other is parked.
    running: Option<ThreadId>,
}

impl Parked {
    pub(super) fn waits_for(&self, thread: ThreadId) -> bool {
        self.running == Some(thread)
    }

    pub(super) fn park_all_but(&mut self, debugger: &mut Debugger, running: ThreadId) -> Result<(), Error> {
        debugger.state(running)?;
        for thread in debugger.threads().into_iter().filter(|thread| thread.id != running) {
            let state = debugger.state(thread.id)?;
            // A library call resumes after its operand.
            let is_in_call = state.word(state.pc().wrapping_sub(4) % LS_SIZE) & !0xFF == LIBRARY_CALL;
            let address = (state.pc() + if is_in_call { 4 } else { 0 }) % LS_SIZE;
            let word = state.word(address);
            debugger.write_memory(thread.id, address, &SPIN.to_be_bytes())?;
            self.replaced.push((thread.id, address, word));
        }
        if !self.replaced.is_empty() {
            self.running = Some(running);
            restrict_points(debugger, self.running);
        }
        Ok(())
    }

    pub(super) fn release(&mut self, debugger: &mut Debugger) {
        if self.running.take().is_some() {
            restrict_points(debugger, None);
        }
        for (thread, address, word) in self.replaced.drain(..) {
            // It fails only if the program is gone.
            let _ = debugger.write_memory(thread, address, &word.to_be_bytes());
        }
    }
}

fn restrict_points(debugger: &mut Debugger, thread: Option<ThreadId>) {
    for point in debugger.points() {
        // A point with no condition can always be changed.
        let _ = debugger.change_point(point.id, |options| options.thread = thread);
    }
}
