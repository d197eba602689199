//! The frame and the fixed registers, which compiled code shares with the Rust around it.

use std::ffi::c_void;
use std::mem::offset_of;
use std::sync::atomic::AtomicBool;

use iced_x86::Register;
use spe_isa::{LS_SIZE, Quad};

use super::asm::Arg;
use crate::cpu::jit::frontend::MAX_PATH;
use crate::cpu::jit::ir::{Float, Table};
use crate::cpu::spu::Spu;
use crate::observe::probes::ProbeState;
use crate::observe::trace::TraceEntry;

/// Points to the [`Frame`].
pub(super) const FRAME: Register = Register::RBP;
/// Points to the [`Spu`].
pub(super) const SPU: Register = Register::R15;
/// Points to local store.
pub(super) const LS: Register = Register::R14;
/// Points to the probes' state, in code that has probes. Other code allocates it.
pub(super) const PROBES: Register = Register::R12;
/// The instructions left in the current slice of fuel.
pub(super) const FUEL: Register = Register::R13;

/// The instructions in one slice of fuel. The exit request is polled between slices.
pub(super) const SLICE: i64 = 16384;
/// Compiled code exits after a slice with more calls of the exact routines than this, so that it can be
/// deoptimised.
pub(super) const SLOW_FLOATS: u32 = 16;
pub(super) const NO_UNIT: u32 = u32::MAX;
/// The most fuel for one run of code that writes a trace.
pub(super) const TRACED_FUEL: usize = SLICE as usize;
/// The most values that a unit may spill.
pub(super) const SPILL_SLOTS: usize = 1 << 16;

/// The lookup tables in the frame. Each takes 32 rows, even if it uses fewer.
pub(super) const TABLES: [Table; 12] = {
    use Table::*;
    let (a, b) = (InsertControl, ElementMask);
    [Rotate, RotateLoaded, ShiftLeft, ShiftRight, a(1), a(2), a(4), a(8), b(1), b(2), b(4), b(8)]
};

/// The operations that have an exact routine.
pub(super) const EXACT_FLOATS: [Float; 8] = {
    use Float::*;
    [Add, Sub, Mul, MulAdd, MulSub, NegMulAdd, Eq, Gt]
};

/// The addresses of the routines of `routines.rs`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Routines {
    pub(super) goto: usize,
    pub(super) leave: usize,
    pub(super) side_exit: usize,
    pub(super) refuel: usize,
    pub(super) call_helper: usize,
    pub(super) call_fast_helper: usize,
    pub(super) call_sync_helper: usize,
    pub(super) activate: usize,
    pub(super) load_wrapping: usize,
    pub(super) transfer: usize,
    pub(super) exact_float: [usize; EXACT_FLOATS.len()],
}

/// One SPE's working memory. All zeros is a valid value.
#[repr(C)]
pub(super) struct Frame {
    pub(super) routines: Routines,
    /// [`FUEL`], while Rust runs.
    pub(super) fuel: i64,
    /// The fuel left for later slices; a multiple of [`SLICE`].
    pub(super) reserve: i64,
    /// The value of `Spu::retired` at which all the fuel is used up.
    pub(super) deadline: u64,
    /// [`FUEL`] at the last `Op::SaveFuel`.
    pub(super) saved_fuel: i64,
    /// The calls of the exact routines in this slice.
    pub(super) slow_floats: u32,
    /// The unit that made the last of those calls, or [`NO_UNIT`] if it was in a loop.
    pub(super) slow_unit: u32,
    /// A copy of the MXCSR, for testing its flags.
    pub(super) flags: u32,
    /// The address after the highest compiled instruction.
    pub(super) code_end: u32,
    pub(super) stack_base: usize,
    pub(super) stack_limit: usize,
    /// While a helper runs, the place on the stack of its return address in a unit. From there to `stack_base`
    /// are the return addresses of the guest's calls.
    pub(super) stack_top: *mut usize,
    pub(super) exit_request: *const AtomicBool,
    pub(super) code_written: *const AtomicBool,
    /// The first argument of the helpers.
    pub(super) context: *mut c_void,
    pub(super) helper: usize,
    pub(super) fast_helper: usize,
    pub(super) sync_helper: usize,
    pub(super) activate_helper: usize,
    pub(super) probes: *const ProbeState,
    /// The next free element of `trace`.
    pub(super) trace_end: *mut TraceEntry,
    pub(super) host_mxcsr: u32,
    pub(super) single_mxcsr: u32,
    pub(super) double_mxcsr: u32,
    /// Its value for each rounding mode of the FPSCR.
    pub(super) double_mxcsrs: [u32; 4],
    /// The operands of a routine; its result replaces the first.
    pub(super) operands: [Quad; 3],
    /// The vector registers at a side exit. Routines and moves use it as scratch space.
    pub(super) vectors: [[Quad; 2]; 32],
    /// Scratch space for the guest registers that a side exit restores.
    pub(super) gathered: [Quad; 128],
    pub(super) tables: [[[u8; 16]; 32]; TABLES.len()],
    /// Not zero for each quadword from which code was compiled.
    pub(super) code_map: [u8; LS_SIZE as usize / 16],
    /// See [`EntryTable`](super::entries::EntryTable).
    pub(super) entries: [usize; LS_SIZE as usize / 4],
    /// Each entry takes at least one instruction, and code overruns its fuel by at most [`MAX_PATH`].
    pub(super) trace: [TraceEntry; TRACED_FUEL + MAX_PATH + 1],
    pub(super) spills: [Quad; SPILL_SLOTS],
}

/// A field of the frame, as an operand.
macro_rules! field {
    ($($name:ident).+) => {
        $crate::cpu::jit::backend::x64::frame::field!($($name).+, 0)
    };
    ($($name:ident).+, $offset:expr) => {
        $crate::cpu::jit::backend::x64::asm::Arg::at(
            $crate::cpu::jit::backend::x64::frame::FRAME,
            std::mem::offset_of!($crate::cpu::jit::backend::x64::frame::Frame, $($name).+) + $offset,
        )
    };
}
pub(super) use field;

/// The element of the frame's array at `offset` that RAX, times `scale`, points to.
pub(super) fn indexed(offset: usize, scale: u8) -> Arg {
    Arg::Mem(FRAME, Register::RAX, scale, offset as i32)
}

/// The entry for the guest address in RAX.
pub(super) fn entry_for_rax() -> Arg {
    indexed(offset_of!(Frame, entries), 2)
}

/// The address of host byte `byte` of a guest register's home: its copy in the register file.
pub(super) fn home(reg: u8, byte: usize) -> Arg {
    Arg::at(SPU, offset_of!(Spu, regs) + 16 * usize::from(reg) + byte)
}
