//! Code for the operations that read a row of one of the frame's tables.

use std::mem::offset_of;

use iced_x86::Code::*;
use iced_x86::Register::{EAX, RAX};

use super::Emitter;
use super::asm::Arg::{self, Imm8, Imm32, Reg};
use super::forms::{self, LOAD};
use super::frame::{FRAME, Frame, TABLES};
use super::regalloc::general;
use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::{Inst, Lanes, Op, Row, Value};

/// The row that is as many bytes further on as `offset` holds.
fn address(Row { table, first }: Row, offset: iced_x86::Register) -> Arg {
    let number = TABLES.iter().position(|&other| other == table).unwrap_or_default();
    Arg::Mem(FRAME, offset, 1, (offset_of!(Frame, tables) + (number * 32 + usize::from(first)) * 16) as i32)
}

impl Emitter<'_> {
    pub(super) fn row(&mut self, value: Value) -> bool {
        let Inst { op, args: [a, b, c] } = self.func[value];
        match op {
            Op::Lookup(table) => {
                let index = self.in_reg(a);
                self.row_offset(Reg(EAX), index, table.rows());
                let result = self.result(value);
                self.asm.vector(LOAD, &[result, address(Row { table, first: 0 }, RAX)]);
            }
            Op::RowOffset(rows) => {
                let (index, result) = (self.in_reg(a), self.result(value));
                self.row_offset(result, index, rows.into());
            }
            Op::Row(row) => {
                let (row, result) = (self.row_at(row, a), self.result(value));
                self.asm.vector(LOAD, &[result, row]);
            }
            Op::ShuffleByRow(row) => {
                let args = [self.in_reg(b), self.row_at(row, a)];
                self.binary(forms::lanes(Lanes::ShuffleBytes), value, args, None);
            }
            Op::BlendByRow(row) if self.isa == HostIsa::Avx512 => {
                let (kept, other, table) = if self.can_overwrite(b) { (b, c, 0xD8) } else { (c, b, 0xE4) };
                let (other, mask) = (self.in_reg(other), self.row_at(row, a));
                let result = self.result_from(value, kept);
                self.asm
                    .emit(EVEX_Vpternlogd_xmm_k1z_xmm_xmmm128b32_imm8, &[result, other, mask, Imm8(table)]);
            }
            Op::BlendByRow(row) => {
                let (old, new, row) = (self.in_reg(b), self.in_reg(c), self.row_at(row, a));
                let (mask, result) = (self.temporary(), self.result(value));
                self.asm.vector(LOAD, &[mask, row]);
                self.asm.emit(VEX_Vpblendvb_xmm_xmm_xmmm128_xmm, &[result, old, new, mask]);
            }
            _ => return false,
        }
        true
    }

    fn row_offset(&mut self, to: Arg, index: Arg, rows: u32) {
        // A rotate is a shift that needs no copy.
        self.asm.emit(VEX_Rorx_r32_rm32_imm8, &[to, index, Imm8(32 - 4)]);
        self.asm.emit(And_rm32_imm32, &[to, Imm32((rows - 1) * 16)]);
    }

    fn row_at(&mut self, row: Row, offset: Value) -> Arg {
        address(row, general(self.load(offset), RAX))
    }
}
