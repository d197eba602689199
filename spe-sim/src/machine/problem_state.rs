//! The memory-mapped problem-state registers, and the proxy command queue behind some of them.

use std::sync::Arc;

use super::port::{INBOUND_DEPTH, Port};
use crate::channel::*;
use crate::mfc::command::{Kind, Queue};
use crate::mfc::transfer::Mover;
use crate::spu::PC_MASK;
use crate::{Activity, Buffer, Change, Direction, DmaCommand, DmaError, Ea, Opcode, Signal, SpeHandle, lock};

const PROXY_LSA: u32 = 0x3004;
const PROXY_EAH: u32 = 0x3008;
const PROXY_EAL: u32 = 0x300C;
const PROXY_SIZE_TAG: u32 = 0x3010;
/// `MFC_ClassID_CMD` when written, `MFC_CMDStatus` when read.
const PROXY_COMMAND: u32 = 0x3014;
const QUEUE_STATUS: u32 = 0x3104;
const QUERY_TYPE: u32 = 0x3204;
const QUERY_MASK: u32 = 0x321C;
const TAG_STATUS: u32 = 0x322C;
const OUT_MBOX: u32 = 0x4004;
const IN_MBOX: u32 = 0x400C;
const MBOX_STAT: u32 = 0x4014;
const RUN_CONTROL: u32 = 0x401C;
const STATUS: u32 = 0x4024;
const NEXT_PC: u32 = 0x4034;
const SIGNAL_1: u32 = 0x1400C;
const SIGNAL_2: u32 = 0x1C00C;

/// `MFC_QStatus` of an empty queue with its eight slots free.
const QUEUE_EMPTY: u32 = 0x8000_0008;
const BAD_SEQUENCE: u32 = 1;
/// The implemented bits of `MFC_ClassID_CMD`.
const CLASS_IDS: u32 = 0x0303_0000;
const OPCODE: u32 = 0xFF;
/// The query for any tag of the mask.
const ANY_TAG: u32 = 1;

/// Bits of `SPU_Status`.
const RUNNING: u32 = 0x1;
pub(crate) const WAITING: u32 = 0x8;

#[derive(Default)]
pub(crate) struct Registers {
    /// The last words written to the registers from `PROXY_LSA` to `PROXY_COMMAND`.
    parameters: [u32; 5],
    /// Which of them have been written since the last command was queued.
    written: [bool; 5],
    /// The condition of a query that has not been met, or 0.
    query_type: u32,
    query_mask: u32,
    /// Tags whose proxy commands have finished since the host last asked.
    pub(crate) finished_tags: u32,
    /// A command written through the registers that failed; it stops the SPU.
    pub(crate) failed: Option<(DmaCommand, DmaError)>,
    /// The last request to run (1) or to stop (0).
    pub(crate) run_control: u32,
    /// The status word and next PC of the last stop, which may be for a library call.
    pub(crate) status: u32,
    pub(crate) next_pc: u32,
    /// Whether `next_pc` was written, and so decides where the SPU resumes.
    pub(crate) next_pc_written: bool,
    /// The addresses at which the registers are mapped by default.
    pub(crate) window: Option<Buffer>,
}

/// Runs a proxy command on the calling thread. The queue is therefore always empty, which satisfies
/// every fence and barrier.
pub(crate) fn proxy_dma(port: &Arc<Port>, command: &DmaCommand) -> Result<(), DmaError> {
    let &DmaCommand { opcode, ls, ea, size, tag, .. } = command;
    let kind = command.validate(Queue::Proxy)?;
    if opcode.direction() == Some(Direction::Get) {
        port.expect_outside_write();
    }
    let mut mover = Mover::new(port);
    match opcode.direction() {
        Some(way) => mover.transfer(way, ls, ea, size)?,
        None if kind == Kind::Zero => mover.zero(ea, size)?,
        None => {}
    }
    if opcode.direction() == Some(Direction::Get) {
        port.note_outside_write(ls, size as usize);
    }
    lock(&port.registers).finished_tags |= 1 << tag;
    port.wake();
    port.tell_listener(Change::ProxyFinished);
    if matches!(kind, Kind::TransferAndStart(_)) {
        port.tell_listener(Change::StartRequested);
    }
    Ok(())
}

fn issue_written_command(port: &Arc<Port>) -> u32 {
    let mut registers = lock(&port.registers);
    let [ls, high, low, size_tag, word] = registers.parameters;
    let [true, has_high, true, true, true] = registers.written else {
        return word & CLASS_IDS | BAD_SEQUENCE;
    };
    registers.written = [false; 5];
    drop(registers);
    let ea = Ea(u64::from(if has_high { high } else { 0 }) << 32 | u64::from(low));
    let command = DmaCommand::new(Opcode((word & OPCODE) as u16), ls, ea, size_tag >> 16, size_tag & 0xFFFF);
    if let Err(error) = proxy_dma(port, &command) {
        fail_proxy_command(&SpeHandle(port.clone()), command, error);
    }
    word & CLASS_IDS
}

fn parameter_index(offset: u32) -> usize {
    (offset - PROXY_LSA) as usize / 4
}

/// Makes the SPE's current or next run end with the fault of a proxy command.
pub fn fail_proxy_command(spe: &SpeHandle, command: DmaCommand, error: DmaError) {
    lock(&spe.0.registers).failed = Some((command, error));
    spe.0.request_stop();
}

/// A load from the register at `offset`. Reserved ones, and `MFC_MSSync`, read as 0.
pub(crate) fn read(port: &Arc<Port>, offset: u32) -> u32 {
    let activity = port.activity();
    let stopped = matches!(activity, Activity::Stopped | Activity::InHostCall);
    match offset {
        PROXY_EAH | PROXY_EAL | PROXY_SIZE_TAG => lock(&port.registers).parameters[parameter_index(offset)],
        PROXY_COMMAND => issue_written_command(port),
        QUEUE_STATUS => QUEUE_EMPTY,
        QUERY_TYPE => lock(&port.registers).query_type,
        QUERY_MASK | TAG_STATUS => lock(&port.registers).query_mask,
        OUT_MBOX => port.collect(SPU_WR_OUT_MBOX).unwrap_or(0),
        MBOX_STAT => {
            (1 - port.count(SPU_WR_OUT_MBOX))
                | (INBOUND_DEPTH as u32 - port.count(SPU_RD_IN_MBOX)) << 8
                | (1 - port.count(SPU_WR_OUT_INTR_MBOX)) << 16
        }
        RUN_CONTROL => lock(&port.registers).run_control,
        STATUS if stopped => lock(&port.registers).status,
        STATUS if matches!(activity, Activity::Blocked { .. }) => RUNNING | WAITING,
        STATUS => RUNNING,
        NEXT_PC if stopped => lock(&port.registers).next_pc,
        SIGNAL_1 | SIGNAL_2 => lock(&port.mail).signals[usize::from(offset == SIGNAL_2)].peek().unwrap_or(0),
        _ => 0,
    }
}

/// A store to the register at `offset`. Reserved ones ignore it.
pub(crate) fn write(port: &Arc<Port>, offset: u32, value: u32) {
    let stopped = port.activity() == Activity::Stopped;
    match offset {
        PROXY_LSA | PROXY_EAH | PROXY_EAL | PROXY_SIZE_TAG | PROXY_COMMAND => {
            let (mut registers, index) = (lock(&port.registers), parameter_index(offset));
            (registers.parameters[index], registers.written[index]) = (value, true);
        }
        QUERY_TYPE | QUERY_MASK => {
            let registers = &mut *lock(&port.registers);
            *if offset == QUERY_TYPE { &mut registers.query_type } else { &mut registers.query_mask } = value;
            // Every tag is idle, so only a query for any of no tags is left waiting.
            let is_waiting = registers.query_type & 3 == ANY_TAG && registers.query_mask == 0;
            registers.query_type = if is_waiting { ANY_TAG } else { 0 };
        }
        IN_MBOX => _ = port.deliver(value, true),
        RUN_CONTROL if value & 2 == 0 => {
            lock(&port.registers).run_control = value & 1;
            match (value & 1, stopped) {
                (0, false) => port.request_stop(),
                (1, true) => port.tell_listener(Change::StartRequested),
                _ => {}
            }
        }
        NEXT_PC if stopped => {
            let mut registers = lock(&port.registers);
            (registers.next_pc, registers.next_pc_written) = (value & (PC_MASK | 1), true);
        }
        SIGNAL_1 => port.signal(Signal::One, value),
        SIGNAL_2 => port.signal(Signal::Two, value),
        _ => {}
    }
}
