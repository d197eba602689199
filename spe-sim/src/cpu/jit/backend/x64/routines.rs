//! The routines that all compiled code shares: entering and leaving it, and its slow paths.
//!
//! Between units, EAX is the guest address, XMM0 to XMM4 are the [`PASSED_REGS`] registers, all other guest
//! registers are in the register file, and the MXCSR is set for single precision. A guest call is a
//! host call, so that returns are predicted. The code after a call checks that EAX is its own guest address.

use std::mem::offset_of;

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::{self, *};

use super::asm::Arg::{self, Imm8, Imm32, Reg, Signed32};
use super::asm::{Alignment, Asm, ChunkId, Tail};
use super::forms::{LOAD, STORE};
use super::frame::{
    self, EXACT_FLOATS, FRAME, FUEL, LS, PROBES, Routines, SLICE, SLOW_FLOATS, SPU, field, home,
};
use super::regalloc::xmm;
use super::wide::{self, ymm};
use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::{Float, PASSED_REGS};
use crate::cpu::spu::Spu;

/// What `enter` returns when control reached an address that has no code, or the fuel ran out between units.
pub(super) const NO_SIDE_EXIT: u64 = u64::MAX;
/// What the fast helper returns when it has done nothing.
pub(super) const NOT_FAST: i64 = -2;
/// The most bytes of host stack that nested guest calls use. Beyond that, compiled code exits, which unwinds
/// it.
const STACK_DEPTH: i32 = 16 << 10;
const PRESERVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];

/// Returns the routines' code, the offset of `enter`, and a function from the code's address to their
/// addresses.
pub(super) fn assemble(isa: HostIsa) -> (Vec<u8>, usize, impl Fn(usize) -> Routines) {
    let mut asm = Asm::new();
    let mut routine = |write: &dyn Fn(&mut Asm)| {
        let chunk = asm.add_chunk(0, Alignment::Loop);
        asm.switch_to(chunk);
        write(&mut asm);
        chunk
    };
    let finish = routine(&finish);
    let leave = routine(&|asm| leave(asm, finish));
    let enter = routine(&|asm| enter(asm, leave));
    let goto = routine(&|asm| {
        find_entry(asm, leave);
        asm.emit(Jmp_rm64, &[Reg(RCX)]);
    });
    let side_exit = routine(&|asm| {
        let registers = if isa == HostIsa::Avx512 { 32 } else { 16 };
        for n in 0..registers {
            asm.vector(wide::STORE, &[field!(vectors, 32 * usize::from(n)), ymm(xmm(n))]);
        }
        asm.end_with(Tail::Jump(finish.into()));
    });
    let [refuel, call_helper, load_wrapping] =
        [refuel, call_helper, load_wrapping].map(|write: fn(&mut Asm)| routine(&write));
    let [call_fast_helper, call_sync_helper] = [field!(fast_helper), field!(sync_helper)]
        .map(|helper| routine(&|asm| call_fast_helper(asm, helper, call_helper)));
    let activate = routine(&|asm| activate(asm, leave));
    let transfer = routine(&super::transfer::transfer);
    let exact_float = EXACT_FLOATS.map(|kind| routine(&|asm| exact_float(asm, kind, isa)));
    let mut linked = asm.link();
    (std::mem::take(&mut linked.bytes), linked.offset(enter), move |base| {
        let at = |chunk: ChunkId| base + linked.offset(chunk);
        Routines {
            goto: at(goto),
            leave: at(leave),
            side_exit: at(side_exit),
            refuel: at(refuel),
            call_helper: at(call_helper),
            call_fast_helper: at(call_fast_helper),
            call_sync_helper: at(call_sync_helper),
            activate: at(activate),
            load_wrapping: at(load_wrapping),
            transfer: at(transfer),
            exact_float: exact_float.map(at),
        }
    })
}

fn pc() -> Arg {
    Arg::at(SPU, offset_of!(Spu, pc))
}

/// `extern "sysv64" fn(frame, spu, local_store) -> u64`, which returns the number of a side exit.
fn enter(asm: &mut Asm, leave: ChunkId) {
    PRESERVED.iter().for_each(|&reg| asm.emit(Push_r64, &[Reg(reg)]));
    for (to, from) in
        [(FRAME, Reg(RDI)), (SPU, Reg(RSI)), (LS, Reg(RDX)), (FUEL, field!(fuel)), (PROBES, field!(probes))]
    {
        asm.emit(Mov_r64_rm64, &[Reg(to), from]);
    }
    asm.emit(Mov_rm64_r64, &[field!(stack_base), Reg(RSP)]);
    asm.emit(Lea_r64_m, &[Reg(RAX), Arg::Mem(RSP, None, 1, -STACK_DEPTH)]);
    asm.emit(Mov_rm64_r64, &[field!(stack_limit), Reg(RAX)]);
    asm.emit(VEX_Vstmxcsr_m32, &[field!(host_mxcsr)]);
    asm.emit(VEX_Vldmxcsr_m32, &[field!(single_mxcsr)]);
    (0..).zip(PASSED_REGS).for_each(|(n, reg)| asm.vector(LOAD, &[xmm(n), home(reg, 0)]));
    asm.emit(Mov_r32_rm32, &[Reg(EAX), pc()]);
    // A guest return that has no matching host call arrives here, and is dispatched like a jump.
    let again = asm.here();
    find_entry(asm, leave);
    asm.emit(Call_rm64, &[Reg(RCX)]);
    asm.end_with(Tail::Jump(again));
}

/// Loads RCX with the code for the address in EAX, or jumps to `leave` if there is none.
fn find_entry(asm: &mut Asm, leave: ChunkId) {
    asm.emit(Mov_r64_rm64, &[Reg(RCX), frame::entry_for_rax()]);
    asm.emit(Test_rm64_r64, &[Reg(RCX), Reg(RCX)]);
    asm.branch(Some(ConditionCode::e), leave.into());
}

/// Exits between units: stores the passed registers, and the guest address in EAX.
fn leave(asm: &mut Asm, finish: ChunkId) {
    (0..).zip(PASSED_REGS).for_each(|(n, reg)| asm.vector(STORE, &[home(reg, 0), xmm(n)]));
    asm.emit(Mov_rm32_r32, &[pc(), Reg(EAX)]);
    asm.emit(Mov_r64_imm64, &[Reg(RAX), Arg::Imm64(NO_SIDE_EXIT)]);
    asm.end_with(Tail::Jump(finish.into()));
}

/// Stands in the entry table for suspended code. Continues in a unit that matches local store, or else exits.
fn activate(asm: &mut Asm, leave: ChunkId) {
    (0..).zip(PASSED_REGS).for_each(|(n, reg)| asm.vector(STORE, &[home(reg, 0), xmm(n)]));
    asm.emit(Mov_rm32_r32, &[pc(), Reg(EAX)]);
    asm.emit(Mov_r64_rm64, &[Reg(RBX), Reg(RSP)]);
    asm.emit(And_rm64_imm32, &[Reg(RSP), Signed32(-16)]);
    asm.emit(Mov_r64_rm64, &[Reg(RDI), field!(context)]);
    asm.emit(VEX_Vzeroupper, &[]);
    asm.emit(Call_rm64, &[field!(activate_helper)]);
    asm.emit(Mov_r64_rm64, &[Reg(RSP), Reg(RBX)]);
    asm.emit(Mov_r64_rm64, &[Reg(RCX), Reg(RAX)]);
    (0..).zip(PASSED_REGS).for_each(|(n, reg)| asm.vector(LOAD, &[xmm(n), home(reg, 0)]));
    asm.emit(Mov_r32_rm32, &[Reg(EAX), pc()]);
    asm.emit(Test_rm64_r64, &[Reg(RCX), Reg(RCX)]);
    asm.branch(Some(ConditionCode::e), leave.into());
    asm.emit(Jmp_rm64, &[Reg(RCX)]);
}

/// Drops the guest's calls from the host stack, restores the host's state, and returns from `enter`.
fn finish(asm: &mut Asm) {
    asm.emit(Mov_rm64_r64, &[field!(fuel), Reg(FUEL)]);
    asm.emit(Mov_r64_rm64, &[Reg(RSP), field!(stack_base)]);
    asm.emit(VEX_Vzeroupper, &[]);
    asm.emit(VEX_Vldmxcsr_m32, &[field!(host_mxcsr)]);
    PRESERVED.iter().rev().for_each(|&reg| asm.emit(Pop_r64, &[Reg(reg)]));
    asm.emit(Retnq, &[]);
}

/// Takes the next slice of fuel and sets the zero flag, or clears it if the code must exit. Preserves all
/// registers.
fn refuel(asm: &mut Asm) {
    let refuse = asm.add_chunk(0, Alignment::None);
    asm.emit(Push_r64, &[Reg(RAX)]);
    for flag in [field!(exit_request), field!(code_written)] {
        asm.emit(Mov_r64_rm64, &[Reg(RAX), flag]);
        asm.emit(Cmp_rm8_imm8, &[Arg::at(RAX, 0), Imm8(0)]);
        asm.branch(Some(ConditionCode::ne), refuse.into());
    }
    asm.emit(Cmp_rm32_imm32, &[field!(slow_floats), Imm32(SLOW_FLOATS)]);
    asm.branch(Some(ConditionCode::a), refuse.into());
    asm.emit(Mov_rm32_imm32, &[field!(slow_floats), Imm32(0)]);
    asm.emit(Cmp_rm64_imm32, &[field!(reserve), Signed32(SLICE as i32)]);
    asm.branch(Some(ConditionCode::l), refuse.into());
    asm.emit(Sub_rm64_imm32, &[field!(reserve), Signed32(SLICE as i32)]);
    asm.emit(Add_rm64_imm32, &[Reg(FUEL), Signed32(SLICE as i32)]);
    asm.emit(Xor_r32_rm32, &[Reg(EAX), Reg(EAX)]);
    asm.end_with(Tail::Jump(refuse.into()));
    asm.switch_to(refuse);
    asm.emit(Pop_r64, &[Reg(RAX)]);
    asm.emit(Retnq, &[]);
}

/// Calls the frame's helper with its context and ESI, EDX, ECX and R8D. Clobbers every allocatable register.
fn call_helper(asm: &mut Asm) {
    asm.emit(Mov_rm64_r64, &[field!(stack_top), Reg(RSP)]);
    asm.emit(Mov_rm64_r64, &[field!(fuel), Reg(FUEL)]);
    asm.emit(Mov_r64_rm64, &[Reg(RBX), Reg(RSP)]);
    asm.emit(And_rm64_imm32, &[Reg(RSP), Signed32(-16)]);
    asm.emit(Mov_r64_rm64, &[Reg(RDI), field!(context)]);
    asm.emit(VEX_Vzeroupper, &[]);
    asm.emit(VEX_Vldmxcsr_m32, &[field!(host_mxcsr)]);
    asm.emit(Call_rm64, &[field!(helper)]);
    asm.emit(VEX_Vldmxcsr_m32, &[field!(single_mxcsr)]);
    asm.emit(Mov_r64_rm64, &[Reg(RSP), Reg(RBX)]);
    asm.emit(Retnq, &[]);
}

/// Like `call_helper`, but first tries `helper`, which needs no change of the MXCSR.
fn call_fast_helper(asm: &mut Asm, helper: Arg, call_helper: ChunkId) {
    const ARGUMENTS: [Register; 4] = [RSI, RDX, RCX, R8];
    asm.emit(Mov_rm64_r64, &[field!(stack_top), Reg(RSP)]);
    asm.emit(Mov_rm64_r64, &[field!(fuel), Reg(FUEL)]);
    ARGUMENTS.iter().for_each(|&reg| asm.emit(Push_r64, &[Reg(reg)]));
    asm.emit(Mov_r64_rm64, &[Reg(RBX), Reg(RSP)]);
    asm.emit(And_rm64_imm32, &[Reg(RSP), Signed32(-16)]);
    asm.emit(Mov_r64_rm64, &[Reg(RDI), field!(context)]);
    asm.emit(VEX_Vzeroupper, &[]);
    asm.emit(Call_rm64, &[helper]);
    asm.emit(Mov_r64_rm64, &[Reg(RSP), Reg(RBX)]);
    ARGUMENTS.iter().rev().for_each(|&reg| asm.emit(Pop_r64, &[Reg(reg)]));
    asm.emit(Cmp_rm64_imm32, &[Reg(RAX), Signed32(NOT_FAST as i32)]);
    asm.branch(Some(ConditionCode::e), call_helper.into());
    asm.emit(Retnq, &[]);
}

/// Replaces the address in EAX by the four bytes there, wrapping within their quadword.
fn load_wrapping(asm: &mut Asm) {
    asm.emit(Push_r64, &[Reg(RCX)]);
    asm.emit(Push_r64, &[Reg(RDX)]);
    asm.emit(Mov_r32_rm32, &[Reg(ECX), Reg(EAX)]);
    asm.emit(And_rm32_imm32, &[Reg(ECX), Imm32(!15)]);
    asm.emit(Add_r64_rm64, &[Reg(RCX), Reg(LS)]);
    for _ in 0..4 {
        asm.emit(And_rm32_imm32, &[Reg(EAX), Imm32(15)]);
        asm.emit(Shl_rm32_imm8, &[Reg(EDX), Imm8(8)]);
        asm.emit(Mov_r8_rm8, &[Reg(DL), Arg::Mem(RCX, RAX, 1, 0)]);
        asm.emit(Inc_rm32, &[Reg(EAX)]);
    }
    asm.emit(Mov_r32_rm32, &[Reg(EAX), Reg(EDX)]);
    asm.emit(Pop_r64, &[Reg(RDX)]);
    asm.emit(Pop_r64, &[Reg(RCX)]);
    asm.emit(Retnq, &[]);
}

/// One single-precision operation over the SPU's whole range, on the frame's operands. Preserves all
/// registers.
fn exact_float(asm: &mut Asm, kind: Float, isa: HostIsa) {
    let regs @ [a, b, result] = [0, 1, 2].map(xmm);
    asm.emit(Inc_rm32, &[field!(slow_floats)]);
    for (n, reg) in regs.into_iter().enumerate() {
        asm.vector(wide::STORE, &[field!(vectors, 32 * n), ymm(reg)]);
        asm.widen(reg, field!(operands, 16 * n));
    }
    if kind.multiplies() {
        asm.unscale(a, a);
    }
    if kind.is_compare() {
        asm.wide_compare(kind, [result, a, b], a, isa);
    } else {
        let extremes = asm.extremes();
        asm.wide_arithmetic(kind, [result, a, b]);
        asm.round_to_single(result, extremes, isa);
        asm.narrow(result, result, a);
    }
    asm.vector(STORE, &[field!(operands), result]);
    regs.into_iter()
        .enumerate()
        .for_each(|(n, reg)| asm.vector(wide::LOAD, &[ymm(reg), field!(vectors, 32 * n)]));
    asm.emit(Retnq, &[]);
}
