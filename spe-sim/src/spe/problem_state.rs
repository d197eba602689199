//! The memory-mapped problem-state registers, and the proxy command queue behind some of them.

use std::sync::Arc;

use spe_isa::channel::{SPU_RD_IN_MBOX, SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX};
use spe_isa::mfc::{CommandKind, Direction, DmaCommand, DmaError, Opcode, Queue, Tag};
use spe_isa::problem_state::status::{RUNNING, WAITING};
use spe_isa::problem_state::{
    IN_MBOX, MBOX_STAT, NEXT_PC, OUT_MBOX, PROXY_COMMAND, PROXY_EAH, PROXY_EAL, PROXY_LSA, PROXY_SIZE_TAG,
    QUERY_MASK, QUERY_TYPE, QUEUE_STATUS, RUN_CONTROL, SIGNAL_1, SIGNAL_2, STATUS, TAG_STATUS,
};
use spe_isa::{Ea, LsAddr};

use super::mailbox::{INBOUND_DEPTH, Signal, WhenFull};
use super::shared::{Activity, Change, Shared};
use crate::cpu::spu::PC_MASK;
use crate::memory::Buffer;
use crate::memory::map::MappedSpe;
use crate::sync::lock;

/// `MFC_QStatus` of an empty queue with its eight slots free.
const QUEUE_EMPTY: u32 = 0x8000_0008;
const BAD_SEQUENCE: u32 = 1;
/// The implemented bits of `MFC_ClassID_CMD`.
const CLASS_IDS: u32 = 0x0303_0000;
const OPCODE: u32 = 0xFF;
/// The query for any tag of the mask.
const ANY_TAG: u32 = 1;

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
pub(crate) fn proxy_dma(shared: &Arc<Shared>, command: &DmaCommand) -> Result<(), DmaError> {
    let &DmaCommand { opcode, ls, ea, size, tag, .. } = command;
    let kind = command.validate(Queue::Proxy)?;
    let write = (opcode.direction() == Some(Direction::Get)).then(|| shared.before_outside_write());
    let mut dmac = shared.new_dmac();
    match opcode.direction() {
        Some(direction) => dmac.transfer(direction, ls, ea, size)?,
        None if kind == CommandKind::Zero => dmac.zero(ea, size)?,
        None => {}
    }
    if let Some(_write) = write {
        shared.after_outside_write(ls, size as usize);
    }
    lock(&shared.registers).finished_tags |= tag.mask();
    shared.wake();
    shared.notify_listener(Change::ProxyFinished);
    if matches!(kind, CommandKind::TransferAndStart(_)) {
        shared.notify_listener(Change::StartRequested);
    }
    Ok(())
}

fn issue_written_command(shared: &Arc<Shared>) -> u32 {
    let mut registers = lock(&shared.registers);
    let [ls, high, low, size_tag, word] = registers.parameters;
    let [true, has_high, true, true, true] = registers.written else {
        return word & CLASS_IDS | BAD_SEQUENCE;
    };
    registers.written = [false; 5];
    drop(registers);
    let ea = Ea(u64::from(if has_high { high } else { 0 }) << 32 | u64::from(low));
    let command = DmaCommand::new(
        Opcode((word & OPCODE) as u16),
        LsAddr(ls),
        ea,
        size_tag >> 16,
        Tag(size_tag & 0xFFFF),
    );
    if let Err(error) = proxy_dma(shared, &command) {
        fail_proxy_command(shared, command, error);
    }
    word & CLASS_IDS
}

fn parameter_index(offset: u32) -> usize {
    (offset - PROXY_LSA) as usize / 4
}

/// Makes the SPE's current or next run end with the fault of a proxy command.
pub(super) fn fail_proxy_command(shared: &Shared, command: DmaCommand, error: DmaError) {
    lock(&shared.registers).failed = Some((command, error));
    shared.request_stop();
}

/// A load from the register at `offset`. Reserved ones, and `MFC_MSSync`, read as 0.
pub(crate) fn read(shared: &Arc<Shared>, offset: u32) -> u32 {
    let activity = shared.activity();
    let stopped = matches!(activity, Activity::Stopped | Activity::InHostCall);
    match offset {
        PROXY_EAH | PROXY_EAL | PROXY_SIZE_TAG => lock(&shared.registers).parameters[parameter_index(offset)],
        PROXY_COMMAND => issue_written_command(shared),
        QUEUE_STATUS => QUEUE_EMPTY,
        QUERY_TYPE => lock(&shared.registers).query_type,
        QUERY_MASK | TAG_STATUS => lock(&shared.registers).query_mask,
        OUT_MBOX => shared.host_read(SPU_WR_OUT_MBOX).unwrap_or(0),
        MBOX_STAT => {
            (1 - shared.count(SPU_WR_OUT_MBOX))
                | (INBOUND_DEPTH as u32 - shared.count(SPU_RD_IN_MBOX)) << 8
                | (1 - shared.count(SPU_WR_OUT_INTR_MBOX)) << 16
        }
        RUN_CONTROL => lock(&shared.registers).run_control,
        STATUS if stopped => lock(&shared.registers).status,
        STATUS if matches!(activity, Activity::Blocked { .. }) => RUNNING | WAITING,
        STATUS => RUNNING,
        NEXT_PC if stopped => lock(&shared.registers).next_pc,
        SIGNAL_1 | SIGNAL_2 => {
            lock(&shared.mailboxes.mail).signals[usize::from(offset == SIGNAL_2)].peek().unwrap_or(0)
        }
        _ => 0,
    }
}

/// A store to the register at `offset`. Reserved ones ignore it.
pub(crate) fn write(shared: &Arc<Shared>, offset: u32, value: u32) {
    let stopped = shared.activity() == Activity::Stopped;
    match offset {
        PROXY_LSA | PROXY_EAH | PROXY_EAL | PROXY_SIZE_TAG | PROXY_COMMAND => {
            let (mut registers, index) = (lock(&shared.registers), parameter_index(offset));
            (registers.parameters[index], registers.written[index]) = (value, true);
        }
        QUERY_TYPE | QUERY_MASK => {
            let registers = &mut *lock(&shared.registers);
            *if offset == QUERY_TYPE { &mut registers.query_type } else { &mut registers.query_mask } = value;
            // Every tag is idle, so only a query for any of no tags is left waiting.
            let is_waiting = registers.query_type & 3 == ANY_TAG && registers.query_mask == 0;
            registers.query_type = if is_waiting { ANY_TAG } else { 0 };
        }
        IN_MBOX => _ = shared.host_write(value, WhenFull::Overwrite),
        RUN_CONTROL if value & 2 == 0 => {
            lock(&shared.registers).run_control = value & 1;
            match (value & 1, stopped) {
                (0, false) => shared.request_stop(),
                (1, true) => shared.notify_listener(Change::StartRequested),
                _ => {}
            }
        }
        NEXT_PC if stopped => {
            let mut registers = lock(&shared.registers);
            (registers.next_pc, registers.next_pc_written) = (value & (PC_MASK | 1), true);
        }
        SIGNAL_1 => shared.signal(Signal::One, value),
        SIGNAL_2 => shared.signal(Signal::Two, value),
        _ => {}
    }
}
