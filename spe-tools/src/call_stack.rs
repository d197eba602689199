//! A shadow call stack. It follows calls and returns as they run, so it needs no unwind information.

use spe_isa::LsAddr;

/// No more frames fit in local store.
const MAX_FRAMES: usize = 8192;
/// How many frames a return may pop. A call to the overlay manager jumps on instead of returning, which
/// leaves a frame for the callee's return to skip.
const MAX_FRAMES_PER_RETURN: usize = 4;

struct Frame<T> {
    caller: T,
    return_address: LsAddr,
    stack_pointer: LsAddr,
}

/// The calls in progress. `T` is what its user wants to remember of each caller.
#[derive(Default)]
pub(crate) struct CallStack<T = ()>(Vec<Frame<T>>);

impl<T> CallStack<T> {
    pub(crate) fn call(&mut self, caller: T, return_address: LsAddr, stack_pointer: LsAddr) {
        if self.0.len() < MAX_FRAMES {
            self.0.push(Frame { caller, return_address, stack_pointer });
        }
    }

    /// Follows an indirect branch, and returns whether it popped any frame.
    pub(crate) fn branch(&mut self, to: LsAddr, stack_pointer: LsAddr) -> bool {
        let depth = self.depth();
        // `longjmp` and exceptions leave frames without returning from them.
        while self.0.pop_if(|frame| frame.stack_pointer < stack_pointer).is_some() {}
        if let Some(popped) = self.frames_popped_by(to) {
            self.0.truncate(self.depth() - popped);
        }
        self.depth() != depth
    }

    /// How many frames a branch to `to` would pop, if it is a return.
    pub(crate) fn frames_popped_by(&self, to: LsAddr) -> Option<usize> {
        Some(1 + self.return_addresses().take(MAX_FRAMES_PER_RETURN).position(|address| address == to)?)
    }

    /// The return addresses, innermost first.
    pub(crate) fn return_addresses(&self) -> impl Iterator<Item = LsAddr> {
        self.0.iter().rev().map(|frame| frame.return_address)
    }

    /// The caller of the running function.
    pub(crate) fn caller(&self) -> Option<&T> {
        self.0.last().map(|frame| &frame.caller)
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.len()
    }
}
