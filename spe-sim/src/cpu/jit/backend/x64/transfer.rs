//! The routine that runs a small get or put under the [`TransferLeases`](crate::cpu::inline_channels::TransferLeases).
//!
//! It does what `memory/coherence/fast.rs` does, except take a lock. A call to that would clobber every vector
//! register, and saving those costs more than the transfer.

use std::mem::offset_of;

use iced_x86::Code::{self, *};
use iced_x86::ConditionCode::{self, a, b, e, ne};
use iced_x86::Register::{self, AL, AX, EAX, ECX, EDI, EDX, ESI, R8, R8D, R8L, R8W, RAX, RCX, RDI, RDX, RSI};
use spe_isa::LS_SIZE;
use spe_isa::mfc::{Direction, Opcode, Tag};

use super::asm::Arg::{self, Imm8, Imm32, Imm64, Reg};
use super::asm::{Alignment, Asm, ChunkId, Tail};
use super::channels::state;
use super::frame::{LS, SPU, field};
use super::regalloc::xmm;
use super::wide::{self, ymm};
use crate::cpu::inline_channels::{InlineChannels, LARGEST_INLINE_TRANSFER};
use crate::cpu::spu::Spu;
use crate::memory::coherence::layout;
use crate::memory::map::{WindowLease, generation_address};

const SCRATCH: [Register; 5] = [RCX, RDX, RSI, RDI, R8];

/// The places in `Spu::mfc_parameters`.
const LSA: usize = 0;
const EAH: usize = 1;
const EAL: usize = 2;
const SIZE: usize = 3;
const TAG: usize = 4;

fn parameter(index: usize) -> Arg {
    Arg::at(SPU, offset_of!(Spu, mfc_parameters) + 4 * index)
}

fn jump_if(asm: &mut Asm, code: Code, args: [Arg; 2], condition: ConditionCode, to: ChunkId) {
    asm.emit(code, &args);
    asm.branch(Some(condition), to.into());
}

/// Runs the command whose word is in EAX, and sets the zero flag. If it clears that instead, the bus must run the
/// command, of which part of a get may have moved. Preserves all other registers.
///
/// ECX is the size, RSI the source, RDI the destination, and RDX the granule's stripe.
pub(super) fn transfer(asm: &mut Asm) {
    let [put, copy] = [(); 2].map(|()| asm.add_chunk(0, Alignment::None));
    let [get, small, refuse] = [(); 3].map(|()| asm.add_chunk(1, Alignment::None));
    SCRATCH.iter().for_each(|&reg| asm.emit(Push_r64, &[Reg(reg)]));
    asm.emit(Mov_r32_rm32, &[Reg(ECX), parameter(SIZE)]);
    asm.emit(Lea_r32_m, &[Reg(EDX), Arg::Mem(RCX, Register::None, 1, -1)]);
    jump_if(asm, Cmp_rm32_imm32, [Reg(EDX), Imm32(LARGEST_INLINE_TRANSFER - 1)], a, refuse);
    jump_if(asm, Cmp_rm32_imm32, [parameter(TAG), Imm32(Tag::COUNT as u32 - 1)], a, refuse);
    // Each opcode is followed by its forms with a barrier and with a fence.
    asm.emit(Movzx_r32_rm16, &[Reg(EAX), Reg(AX)]);
    asm.emit(Sub_rm32_imm32, &[Reg(EAX), Imm32(Opcode::PUT.0.into())]);
    jump_if(asm, Cmp_rm32_imm32, [Reg(EAX), Imm32(2)], a, get);
    asm.end_with(Tail::Jump(put.into()));

    asm.switch_to(put);
    locate(asm, Direction::Put, refuse);
    jump_if(asm, Cmp_rm64_r64, [Arg::at(RDX, layout::KEEPER), Reg(RAX)], ne, refuse);
    asm.emit(Mov_r32_rm32, &[Reg(EAX), Arg::at(RDX, layout::SEQUENCE)]);
    asm.end_with(Tail::Jump(copy.into()));

    asm.switch_to(get);
    asm.emit(Sub_rm32_imm32, &[Reg(EAX), Imm32((Opcode::GET.0 - Opcode::PUT.0).into())]);
    jump_if(asm, Cmp_rm32_imm32, [Reg(EAX), Imm32(2)], a, refuse);
    locate(asm, Direction::Get, refuse);
    asm.emit(Cmp_rm64_r64, &[Arg::at(RDX, layout::KEEPER), Reg(RAX)]);
    asm.emit(Mov_r32_rm32, &[Reg(EAX), Arg::at(RDX, layout::SEQUENCE)]);
    asm.branch(Some(e), copy.into());
    jump_if(asm, Test_AL_imm8, [Reg(AL), Imm8(layout::WRITING as u8)], ne, refuse);
    asm.end_with(Tail::Jump(copy.into()));

    asm.switch_to(copy);
    asm.emit(Mov_r32_rm32, &[Reg(R8D), Reg(ECX)]);
    asm.emit(Or_r32_rm32, &[Reg(R8D), Reg(ESI)]);
    asm.emit(Or_r32_rm32, &[Reg(R8D), Reg(EDI)]);
    jump_if(asm, Test_rm8_imm8, [Reg(R8L), Imm8(15)], ne, small);
    copy_quadwords(asm);
    // Made after the chunks of the copy, so that the last of those runs into it.
    let finish = asm.add_chunk(0, Alignment::None);
    asm.end_with(Tail::Jump(finish.into()));

    asm.switch_to(small);
    copy_small(asm, finish, refuse);

    asm.switch_to(finish);
    // EAX is the sequence number from before the copy. If the lock is kept, that cannot have changed.
    asm.emit(Xor_r32_rm32, &[Reg(EAX), Arg::at(RDX, layout::SEQUENCE)]);
    jump_if(asm, Test_EAX_imm32, [Reg(EAX), Imm32(!layout::LOCKED)], ne, refuse);
    asm.emit(Inc_rm64, &[state!(transfers.commands)]);
    asm.emit(Add_rm64_r64, &[state!(transfers.bytes), Reg(RCX)]);
    asm.emit(Mov_r32_rm32, &[Reg(EAX), parameter(EAL)]);
    asm.emit(Mov_rm32_r32, &[state!(transfers.last_address), Reg(EAX)]);
    asm.emit(Xor_r32_rm32, &[Reg(EAX), Reg(EAX)]);
    asm.emit(Mov_rm32_r32, &[parameter(EAH), Reg(EAX)]);
    leave(asm);

    asm.switch_to(refuse);
    asm.emit(Or_rm32_imm32, &[Reg(EAX), Imm32(1)]);
    leave(asm);
}

fn leave(asm: &mut Asm) {
    SCRATCH.iter().rev().for_each(|&reg| asm.emit(Pop_r64, &[Reg(reg)]));
    asm.emit(Retnq, &[]);
}

/// Finds the source, the destination and the stripe, and loads RAX with the keeper's name.
fn locate(asm: &mut Asm, direction: Direction, refuse: ChunkId) {
    let (lease, local, remote) = match direction {
        Direction::Get => (offset_of!(Spu, inline.transfers.get), RDI, RSI),
        Direction::Put => (offset_of!(Spu, inline.transfers.put), RSI, RDI),
    };
    let part = |offset: usize| Arg::at(SPU, lease + offset);
    let [local32, remote32] = [local, remote].map(|reg| Reg(reg.full_register32()));

    asm.emit(Mov_r32_rm32, &[remote32, parameter(EAL)]);
    if direction == Direction::Get {
        jump_if(asm, Cmp_r32_rm32, [remote32, state!(transfers.last_address)], e, refuse);
    }
    asm.emit(Mov_r32_rm32, &[Reg(EAX), parameter(EAH)]);
    asm.emit(Shl_rm64_imm8, &[Reg(RAX), Imm8(32)]);
    asm.emit(Or_r64_rm64, &[Reg(remote), Reg(RAX)]);
    jump_if(asm, Sub_r64_rm64, [Reg(remote), part(offset_of!(WindowLease, start))], b, refuse);
    asm.emit(Mov_r64_rm64, &[Reg(RAX), Reg(remote)]);
    jump_if(asm, Add_r64_rm64, [Reg(RAX), Reg(RCX)], b, refuse);
    jump_if(asm, Cmp_r64_rm64, [Reg(RAX), part(offset_of!(WindowLease, len))], a, refuse);
    asm.emit(Mov_r64_imm64, &[Reg(RAX), Imm64(generation_address() as u64)]);
    asm.emit(Mov_r32_rm32, &[Reg(EAX), Arg::at(RAX, 0)]);
    jump_if(asm, Cmp_r32_rm32, [Reg(EAX), part(offset_of!(WindowLease, generation))], ne, refuse);
    asm.emit(Add_r64_rm64, &[Reg(remote), part(offset_of!(WindowLease, host))]);

    asm.emit(Mov_r32_rm32, &[local32, parameter(LSA)]);
    asm.emit(Lea_r64_m, &[Reg(RAX), Arg::Mem(local, RCX, 1, 0)]);
    jump_if(asm, Cmp_rm64_imm32, [Reg(RAX), Arg::Signed32(LS_SIZE as i32)], a, refuse);
    if direction == Direction::Get {
        jump_if(asm, Cmp_r32_rm32, [local32, field!(code_end)], b, refuse);
    }
    asm.emit(Add_r64_rm64, &[Reg(local), Reg(LS)]);

    // The first and the last byte must lie in one granule.
    asm.emit(Lea_r64_m, &[Reg(RDX), Arg::Mem(remote, RCX, 1, -1)]);
    asm.emit(Xor_r64_rm64, &[Reg(RDX), Reg(remote)]);
    jump_if(asm, Shr_rm64_imm8, [Reg(RDX), Imm8(layout::GRANULE_SHIFT)], ne, refuse);
    asm.emit(VEX_Rorx_r64_rm64_imm8, &[Reg(RDX), Reg(remote), Imm8(layout::GRANULE_SHIFT)]);
    asm.emit(Imul_r32_rm32_imm32, &[Reg(EDX), Reg(EDX), Imm32(layout::HASH_FACTOR)]);
    asm.emit(Shr_rm32_imm8, &[Reg(EDX), Imm8(layout::HASH_SHIFT)]);
    asm.emit(Shl_rm32_imm8, &[Reg(EDX), Imm8(layout::STRIPE_SHIFT)]);
    asm.emit(Mov_r64_imm64, &[Reg(RAX), Imm64(layout::stripes_address() as u64)]);
    asm.emit(Add_r64_rm64, &[Reg(RDX), Reg(RAX)]);
    asm.emit(Mov_r64_rm64, &[Reg(RAX), state!(transfers.keeper)]);
}

/// Copies by quadwords, to which the host can forward the SPU's latest stores.
fn copy_quadwords(asm: &mut Asm) {
    let [by_one, by_four, done] = [(); 3].map(|()| asm.add_chunk(0, Alignment::None));
    asm.vector(wide::STORE, &[field!(vectors), ymm(xmm(0))]);
    asm.emit(Xor_r32_rm32, &[Reg(R8D), Reg(R8D)]);
    jump_if(asm, Test_rm32_imm32, [Reg(ECX), Imm32(63)], e, by_four);
    asm.end_with(Tail::Jump(by_one.into()));
    for (chunk, bytes) in [(by_one, 16), (by_four, 64)] {
        asm.switch_to(chunk);
        for offset in (0..bytes).step_by(16) {
            asm.emit(VEX_Vmovdqa_xmm_xmmm128, &[xmm(0), Arg::Mem(RSI, R8, 1, offset)]);
            asm.emit(VEX_Vmovdqa_xmmm128_xmm, &[Arg::Mem(RDI, R8, 1, offset), xmm(0)]);
        }
        asm.emit(Add_rm32_imm32, &[Reg(R8D), Imm32(bytes as u32)]);
        jump_if(asm, Cmp_r32_rm32, [Reg(R8D), Reg(ECX)], b, chunk);
        asm.end_with(Tail::Jump(done.into()));
    }
    asm.switch_to(done);
    asm.vector(wide::LOAD, &[ymm(xmm(0)), field!(vectors)]);
}

/// Copies 1, 2, 4 or 8 bytes, which must be aligned and have the same place in both quadwords.
fn copy_small(asm: &mut Asm, finish: ChunkId, refuse: ChunkId) {
    asm.emit(Mov_r32_rm32, &[Reg(R8D), Reg(ESI)]);
    asm.emit(Xor_r32_rm32, &[Reg(R8D), Reg(EDI)]);
    jump_if(asm, Test_rm8_imm8, [Reg(R8L), Imm8(15)], ne, refuse);
    for (size, load, store, reg) in [
        (4, Mov_r32_rm32, Mov_rm32_r32, R8D),
        (8, Mov_r64_rm64, Mov_rm64_r64, R8),
        (2, Mov_r16_rm16, Mov_rm16_r16, R8W),
        (1, Mov_r8_rm8, Mov_rm8_r8, R8L),
    ] {
        let other_size = asm.add_chunk(0, Alignment::None);
        jump_if(asm, Cmp_rm32_imm32, [Reg(ECX), Imm32(size)], ne, other_size);
        jump_if(asm, Test_rm32_imm32, [Reg(ESI), Imm32(size - 1)], ne, refuse);
        asm.emit(load, &[Reg(reg), Arg::at(RSI, 0)]);
        asm.emit(store, &[Arg::at(RDI, 0), Reg(reg)]);
        asm.end_with(Tail::Jump(finish.into()));
        asm.switch_to(other_size);
    }
    asm.end_with(Tail::Jump(refuse.into()));
}
