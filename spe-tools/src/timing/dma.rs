//! When the commands of one MFC finish.

use std::sync::{Arc, Mutex};

use spe_isa::LsAddr;
use spe_isa::mfc::{DmaOrder, Tag};
use spe_sim::{Direction, DmaCommand, Ea, View};

use super::bus::{Bus, MEMORY_CYCLES};
use crate::dma_list::{ELEMENT_BYTES, ListCursor};
use crate::lock;

/// The cycles to issue a command, reach the bus and run the coherence protocol.
const COMMAND_LATENCY: u64 = 10 + 30 + 100;
/// The further cycles for data to cross.
const DATA_LATENCY: u64 = 140;
/// The cycles to fetch a list's first element. The others are fetched while data moves.
const LIST_LATENCY: u64 = 10;
const REQUEST_BYTES: u64 = 128;

pub(super) struct Mfc {
    spe: u32,
    bus: Arc<Mutex<Bus>>,
    /// For each tag, the cycle at which its commands so far finish.
    finish_times: [u64; Tag::COUNT],
    /// For each tag, the cycle from which barriers let a new command start.
    barrier_ends: [u64; Tag::COUNT],
    /// The id of each list that will stall, and where it then resumes.
    cursors: Vec<(u64, ListCursor)>,
    /// The id of each command under way, and the cycle at which it is to finish or stall.
    ends: Vec<(u64, u64)>,
    /// The cycle at which a command last did.
    last_end: u64,
}

/// How many bus requests a transfer takes. A request moves bytes that lie in one 128-byte line at both ends,
/// and costs the same however few they are. So if the two addresses have different offsets in their lines,
/// each line takes two.
fn requests(ls: LsAddr, ea: Ea, size: u32) -> u64 {
    let [near, far] = [ls.0.into(), ea.0].map(|address: u64| address % REQUEST_BYTES);
    let lines = |offset: u64| (offset + u64::from(size)).div_ceil(REQUEST_BYTES);
    if near == far { lines(far) } else { lines(near) + lines(far) - 1 }
}

/// The cycles of memory's time that a transfer takes beyond those of one whose ends are both aligned to lines.
pub(crate) fn misalignment_cycles(ls: LsAddr, ea: Ea, size: u32) -> u64 {
    (requests(ls, ea, size) - u64::from(size).div_ceil(REQUEST_BYTES)) * MEMORY_CYCLES
}

impl Mfc {
    pub(super) fn new(spe: u32, bus: Arc<Mutex<Bus>>) -> Mfc {
        Mfc {
            spe,
            bus,
            finish_times: [0; Tag::COUNT],
            barrier_ends: [0; Tag::COUNT],
            cursors: Vec::new(),
            ends: Vec::new(),
            last_end: 0,
        }
    }

    /// Forgets the queue, as loading a program does.
    pub(super) fn reset(&mut self) {
        (self.finish_times, self.barrier_ends) = ([0; Tag::COUNT], [0; Tag::COUNT]);
        self.cursors.clear();
        self.ends.clear();
    }

    /// The cycle at which an atomic command issued at `now` has its status. Only `getllar` waits for data.
    pub(super) fn atomic(command: &DmaCommand, now: u64) -> u64 {
        now + COMMAND_LATENCY
            + if command.opcode.direction() == Some(Direction::Get) { DATA_LATENCY } else { 0 }
    }

    /// Schedules a command that is queued at `now`. Returns the cycle at which it finishes, or at which a
    /// list reaches its next stall.
    pub(super) fn schedule(&mut self, spe: &View<'_>, command: &DmaCommand, now: u64) -> u64 {
        let tag = command.tag.index();
        let resumed = self.cursors.iter().position(|&(id, _)| id == command.id);
        let resumed = resumed.map(|index| self.cursors.swap_remove(index).1);
        let start = match command.opcode.order_on_chip() {
            _ if resumed.is_some() => now,
            DmaOrder::Fence => now.max(self.finish_times[tag]).max(self.barrier_ends[tag]),
            DmaOrder::TagBarrier => {
                self.barrier_ends[tag] = self.barrier_ends[tag].max(self.finish_times[tag]);
                now.max(self.barrier_ends[tag])
            }
            DmaOrder::QueueBarrier => {
                self.barrier_ends = [self.finish_times.into_iter().fold(now, u64::max); Tag::COUNT];
                self.barrier_ends[tag]
            }
            _ => now.max(self.barrier_ends[tag]),
        };
        let end = match command.opcode.direction() {
            None => start,
            Some(direction) if command.opcode.is_list() => {
                let first = resumed.unwrap_or(ListCursor::new(command));
                self.transfer_list(spe, command, first, direction, start + LIST_LATENCY) + DATA_LATENCY
            }
            Some(direction) => {
                self.transfer(spe, direction, command.ls, command.ea, command.size, start) + DATA_LATENCY
            }
        } + COMMAND_LATENCY;
        self.finish_times[tag] = self.finish_times[tag].max(end);
        self.ends.push((command.id, end));
        end
    }

    fn transfer(
        &self,
        spe: &View<'_>,
        direction: Direction,
        ls: LsAddr,
        ea: Ea,
        size: u32,
        start: u64,
    ) -> u64 {
        if size == 0 {
            return start;
        }
        let other = spe.spe_at(ea).map(|(other, ..)| other);
        lock(&self.bus).transfer(self.spe, other, direction, start, requests(ls, ea, size))
    }

    fn transfer_list(
        &mut self,
        spe: &View<'_>,
        list: &DmaCommand,
        mut cursor: ListCursor,
        direction: Direction,
        start: u64,
    ) -> u64 {
        let mut end = start;
        while cursor.bytes_left(list) >= ELEMENT_BYTES {
            let element = cursor.read(spe, list);
            end = self.transfer(spe, direction, element.ls, element.ea, element.size, end);
            if element.stalls && cursor.bytes_left(list) >= ELEMENT_BYTES {
                self.cursors.push((list.id, cursor));
                break;
            }
        }
        end
    }

    /// The cycle at which `command`, which has just finished or stalled, was to do so. One that a stalled list
    /// has held back is late, and goes straight after that list.
    pub(super) fn stopped_at(&mut self, command: &DmaCommand) -> u64 {
        if let Some(index) = self.ends.iter().position(|&(id, _)| id == command.id) {
            self.last_end = self.last_end.max(self.ends.swap_remove(index).1);
        }
        self.last_end
    }

    /// The cycle at which `command` has finished.
    pub(super) fn completed(&mut self, command: &DmaCommand) -> u64 {
        // A list's cursor is left over if the program removed the stall from the list.
        self.cursors.retain(|&(id, _)| id != command.id);
        self.stopped_at(command)
    }
}

impl Drop for Mfc {
    fn drop(&mut self) {
        lock(&self.bus).forget(self.spe);
    }
}
