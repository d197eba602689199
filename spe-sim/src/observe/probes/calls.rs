//! A shadow call stack. It follows calls and returns as they run, so it needs no unwind information.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use spe_isa::internal::is_call;
use spe_isa::{Instruction, LS_SIZE, LsAddr, Op, Quad};

/// The innermost frames that are kept. No more fit in local store.
pub(crate) const MAX_FRAMES: u32 = 8192;
/// How many frames a return may pop, since a callee may have returned through another register.
const MAX_FRAMES_PER_RETURN: usize = 4;
/// No branch goes to this address.
const NO_CALLER: u32 = 1;

#[repr(C)]
pub(crate) struct Frame {
    pub(crate) return_address: AtomicU32,
    pub(crate) stack_pointer: AtomicU32,
}

/// The calls in progress.
#[repr(C)]
pub struct CallStack {
    pub(crate) depth: AtomicU32,
    /// A ring, with the innermost frame at index `depth`.
    pub(crate) frames: [Frame; MAX_FRAMES as usize],
}

/// A branch through the link register, which is register 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    Call,
    /// It may be conditional.
    Return,
}

impl Linkage {
    #[inline(always)]
    pub(crate) fn of(instruction: Instruction) -> Option<Linkage> {
        match instruction.op() {
            _ if is_call(instruction) && instruction.rt() == 0 => Some(Linkage::Call),
            Op::Bi | Op::Biz | Op::Binz | Op::Bihz | Op::Bihnz if instruction.ra() == 0 => {
                Some(Linkage::Return)
            }
            _ => None,
        }
    }
}

impl CallStack {
    /// Forgets every call.
    pub fn clear(&self) {
        self.depth.store(0, Relaxed);
        self.frames[0].return_address.store(NO_CALLER, Relaxed);
    }

    /// How many calls are in progress.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
        // A ring that has wrapped can match more returns than there were calls.
        (self.depth.load(Relaxed) as i32).max(0) as u32
    }

    #[inline(always)]
    fn frame(&self, depth: u32) -> &Frame {
        &self.frames[(depth % MAX_FRAMES) as usize]
    }

    /// The return addresses, innermost first.
    #[inline]
    pub fn return_addresses(&self) -> impl ExactSizeIterator<Item = LsAddr> {
        let depth = self.depth();
        (0..depth.min(MAX_FRAMES)).map(move |up| LsAddr(self.frame(depth - up).return_address.load(Relaxed)))
    }

    #[inline(always)]
    pub(super) fn follow(&self, branch: Instruction, pc: u32, registers: &[Quad; 128]) {
        let (stack_pointer, depth) = (registers[1].preferred(), self.depth.load(Relaxed));
        match Linkage::of(branch) {
            Some(Linkage::Call) => {
                let frame = self.frame(depth.wrapping_add(1));
                frame.return_address.store(pc + 4, Relaxed);
                frame.stack_pointer.store(stack_pointer, Relaxed);
                self.depth.store(depth.wrapping_add(1), Relaxed);
            }
            Some(Linkage::Return) if is_taken(branch, registers[branch.rt()].preferred()) => {
                let target = registers[0].preferred() & (LS_SIZE - 4);
                match self.frame(depth).return_address.load(Relaxed) == target {
                    true => self.depth.store(depth.wrapping_sub(1), Relaxed),
                    false => self.unwind(LsAddr(target), stack_pointer),
                }
            }
            _ => {}
        }
    }

    /// Follows a return to somewhere other than the innermost caller.
    #[cold]
    fn unwind(&self, target: LsAddr, stack_pointer: u32) {
        let mut depth = self.depth();
        match self.return_addresses().take(MAX_FRAMES_PER_RETURN).position(|address| address == target) {
            Some(skipped) => depth -= skipped as u32 + 1,
            // A `longjmp` or an exception ends every call that was made from the frame it goes to, or below it.
            None => {
                let oldest = depth.saturating_sub(MAX_FRAMES);
                while depth > oldest && self.frame(depth).stack_pointer.load(Relaxed) <= stack_pointer {
                    depth -= 1;
                }
            }
        }
        self.depth.store(depth, Relaxed);
    }
}

#[inline(always)]
fn is_taken(branch: Instruction, tested: u32) -> bool {
    match branch.op() {
        Op::Biz => tested == 0,
        Op::Binz => tested != 0,
        Op::Bihz => tested as u16 == 0,
        Op::Bihnz => tested as u16 != 0,
        _ => true,
    }
}
