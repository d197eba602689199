//! A shadow call stack. It follows calls and returns as they run, so it needs no unwind information.

use spe_isa::LsAddr;

/// No more frames fit in local store.
const MAX_FRAMES: usize = 8192;
/// How many frames a return may pop. A call to the overlay manager jumps on instead of returning, which
/// leaves a frame for the callee's return to skip.
const MAX_FRAMES_PER_RETURN: usize = 4;

struct Frame {
    /// The caller's node in the call tree.
    caller: u32,
    return_address: LsAddr,
    stack_pointer: LsAddr,
}

/// The calls in progress.
#[derive(Default)]
pub(super) struct CallStack(Vec<Frame>);

impl CallStack {
    #[inline]
    pub(super) fn call(&mut self, caller: u32, return_address: LsAddr, stack_pointer: LsAddr) {
        if self.0.len() < MAX_FRAMES {
            self.0.push(Frame { caller, return_address, stack_pointer });
        }
    }

    /// Follows an indirect branch, and returns whether it popped any frame.
    #[inline]
    pub(super) fn branch(&mut self, to: LsAddr, stack_pointer: LsAddr) -> bool {
        let depth = self.depth();
        // `longjmp` and exceptions leave frames without returning from them.
        while self.0.pop_if(|frame| frame.stack_pointer < stack_pointer).is_some() {}
        let mut innermost = self.0.iter().rev().take(MAX_FRAMES_PER_RETURN);
        if let Some(skipped) = innermost.position(|frame| frame.return_address == to) {
            self.0.truncate(self.depth() - 1 - skipped);
        }
        self.depth() != depth
    }

    /// The node of the running function's caller.
    #[inline]
    pub(super) fn caller(&self) -> Option<u32> {
        self.0.last().map(|frame| frame.caller)
    }

    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.0.len()
    }
}
