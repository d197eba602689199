//! Instruction combining: replaces groups of operations by single host instructions.
//!
//! It comes after the passes that search for the plain forms. What it makes needless is left as dead code.

use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::permute::{byte_map, from_host_bytes};
use crate::cpu::jit::ir::{Function, Inst, Lanes, Op, Row, Shift, Table, Value};

/// How many of a block's latest row offsets are searched for one to share. Each that is shared stays in a
/// register until then.
const SHARED_OFFSETS: usize = 4;

pub(super) fn run(func: &mut Function, isa: HostIsa) {
    let defining_blocks = func.defining_blocks();
    for id in 0..func.blocks.len() {
        let insts = std::mem::take(&mut func.blocks[id].insts);
        let (mut result, mut offsets) = (Vec::with_capacity(insts.len()), Vec::new());
        for value in insts {
            let Inst { op, args: [a, b, c] } = func[value];
            // A row from another block may be a loop's invariant, which is better kept in a register.
            let local_row = |row: Value| match func[row] {
                Inst { op: Op::Row(at), args: [offset, ..] } if defining_blocks[row.index()] == id => {
                    Some((at, offset))
                }
                _ => None,
            };
            let combined = match op {
                Op::Lookup(table) => Some(split_lookup(func, table, a, &mut offsets, &mut result)),
                Op::Lanes(Lanes::ShuffleBytes) => {
                    local_row(b).map(|(row, offset)| Inst::new(Op::ShuffleByRow(row), &[offset, a]))
                }
                Op::BlendBytes => {
                    local_row(c).map(|(row, offset)| Inst::new(Op::BlendByRow(row), &[offset, a, b]))
                }
                Op::Lanes(Lanes::Or) if isa == HostIsa::Avx512 => {
                    funnel_shift(func, a, b).or_else(|| funnel_shift(func, b, a))
                }
                Op::Shift(Shift::Sar16, 8) => extended_mask(func, a),
                _ => None,
            };
            if let Some(combined) = combined {
                func[value] = combined;
            }
            result.push(value);
        }
        func.blocks[id].insts = result;
    }
}

/// Splits off the computation of a row's offset, so that lookups at constant distances from one word share it.
/// A new offset is added to `offsets` and to `insts`.
fn split_lookup(
    func: &mut Function,
    table: Table,
    index: Value,
    offsets: &mut Vec<Value>,
    insts: &mut Vec<Value>,
) -> Inst {
    let (index, first) = if table.rows() == 16 { func.split_constant(index) } else { (index, 0) };
    let wanted = Inst::new(Op::RowOffset(table.rows() as u8), &[index]);
    let shared = offsets.iter().rev().take(SHARED_OFFSETS).copied().find(|&offset| func[offset] == wanted);
    let offset = shared.unwrap_or_else(|| {
        let offset = func.make(wanted);
        offsets.push(offset);
        insts.push(offset);
        offset
    });
    Inst::new(Op::Row(Row { table, first: first as u8 % 16 }), &[offset])
}

/// The `or` of two opposite shifts that add up to a doubleword, as the shifts of a quadword by bits have.
fn funnel_shift(func: &Function, right: Value, left: Value) -> Option<Inst> {
    let Inst { op: Op::Shift(Shift::Shr64, count), args: [low, ..] } = func[right] else { return None };
    let [high, ..] = func.match_op(left, Op::Shift(Shift::Shl64, 64 - count))?;
    Some(Inst::new(Op::FunnelShift(count), &[low, high]))
}

/// `xsbh` of a compare of bytes, which follows nearly every compare of a `char`, only copies bytes.
fn extended_mask(func: &mut Function, on_top: Value) -> Option<Inst> {
    let [mask, ..] = func.match_op(on_top, Op::Shift(Shift::Shl16, 8))?;
    matches!(func[mask].op, Op::Lanes(op) if op.comparison().is_some()).then(|| {
        let map = func.vector(from_host_bytes(byte_map(|byte| byte & !1)));
        Inst::new(Op::Permute, &[mask, mask, map])
    })
}
