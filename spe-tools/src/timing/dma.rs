//! When the commands of one MFC finish.

use std::sync::{Arc, Mutex};

use spe_isa::mfc::DmaOrder;
use spe_sim::{Direction, DmaCommand, Ea, View};

use super::bus::Bus;
use crate::lock;

/// The cycles to issue a command, reach the bus and run the coherence protocol.
const COMMAND_LATENCY: u64 = 10 + 30 + 100;
/// The further cycles for data to cross.
const DATA_LATENCY: u64 = 140;
/// The cycles to fetch a list's first element. The others are fetched while data moves.
const LIST_LATENCY: u64 = 10;
const REQUEST_BYTES: u64 = 128;

const STALL_AND_NOTIFY: u32 = 0x8000_0000;
const ELEMENT_SIZE: u32 = 0x7FFF;

pub(super) struct Mfc {
    spe: u32,
    bus: Arc<Mutex<Bus>>,
    /// When the commands so far finish, by tag.
    finished: [u64; 32],
    /// When barriers let later commands start, by tag.
    released: [u64; 32],
    /// The id of each list that is to stall, and where it then goes on.
    cursors: Vec<(u64, Cursor)>,
}

/// The next element of a list, and the local-store address of its data.
#[derive(Clone, Copy)]
struct Cursor {
    element: u32,
    ls: u32,
}

/// The bus requests of a transfer. One moves bytes that lie in a single 128-byte line on both sides, and costs
/// the same however few they are. So if the addresses differ within their lines, each line takes two.
fn requests(ls: u32, ea: Ea, size: u32) -> u64 {
    let [near, far] = [ls.into(), ea.0].map(|address: u64| address % REQUEST_BYTES);
    let lines = |offset: u64| (offset + u64::from(size)).div_ceil(REQUEST_BYTES);
    if near == far { lines(far) } else { lines(near) + lines(far) - 1 }
}

impl Mfc {
    pub(super) fn new(spe: u32, bus: Arc<Mutex<Bus>>) -> Mfc {
        Mfc { spe, bus, finished: [0; 32], released: [0; 32], cursors: Vec::new() }
    }

    /// Forgets the queue, as loading a program does.
    pub(super) fn reset(&mut self) {
        (self.finished, self.released) = ([0; 32], [0; 32]);
        self.cursors.clear();
    }

    /// When an atomic command issued at `now` has its status. Only `getllar` waits for data.
    pub(super) fn atomic(command: &DmaCommand, now: u64) -> u64 {
        now + COMMAND_LATENCY
            + if command.opcode.direction() == Some(Direction::Get) { DATA_LATENCY } else { 0 }
    }

    /// When a command that is queued at `now` finishes, or a list reaches its next stall.
    pub(super) fn schedule(&mut self, spe: &View<'_>, command: &DmaCommand, now: u64) -> u64 {
        let tag = command.tag.index();
        let resumed = self.cursors.iter().position(|&(id, _)| id == command.id);
        let resumed = resumed.map(|index| self.cursors.swap_remove(index).1);
        let start = match command.opcode.order_on_chip() {
            _ if resumed.is_some() => now,
            DmaOrder::Fence => now.max(self.finished[tag]).max(self.released[tag]),
            DmaOrder::TagBarrier => {
                self.released[tag] = self.released[tag].max(self.finished[tag]);
                now.max(self.released[tag])
            }
            DmaOrder::QueueBarrier => {
                self.released = [self.finished.into_iter().fold(now, u64::max); 32];
                self.released[tag]
            }
            _ => now.max(self.released[tag]),
        };
        let end = match command.opcode.direction() {
            None => start,
            Some(way) if command.opcode.is_list() => {
                let first = resumed.unwrap_or(Cursor { element: 0, ls: command.ls.0 });
                self.carry_list(spe, command, first, way, start + LIST_LATENCY) + DATA_LATENCY
            }
            Some(way) => self.carry(spe, way, command.ls.0, command.ea, command.size, start) + DATA_LATENCY,
        } + COMMAND_LATENCY;
        self.finished[tag] = self.finished[tag].max(end);
        end
    }

    fn carry(&self, spe: &View<'_>, way: Direction, ls: u32, ea: Ea, size: u32, start: u64) -> u64 {
        if size == 0 {
            return start;
        }
        let other = spe.spe_at(ea).map(|(other, _)| other);
        lock(&self.bus).carry(self.spe, other, way, start, requests(ls, ea, size))
    }

    fn carry_list(
        &mut self,
        spe: &View<'_>,
        list: &DmaCommand,
        first: Cursor,
        way: Direction,
        start: u64,
    ) -> u64 {
        let (count, mut end, mut ls) = (list.size / 8, start, first.ls & !15);
        for index in first.element..count {
            let address = (list.ea.0 as u32).wrapping_add(index * 8);
            let (head, low) = (spe.word(address), spe.word(address.wrapping_add(4)));
            let ea = Ea(list.ea.0 & !0xFFFF_FFFF | u64::from(low));
            let size = head & ELEMENT_SIZE;
            // Each element has quadwords of its own, in which a small one lies as it does in main storage.
            end = self.carry(spe, way, ls | low & 15, ea, size, end);
            ls = ls.wrapping_add(size.next_multiple_of(16));
            if head & STALL_AND_NOTIFY != 0 && index + 1 < count {
                self.cursors.push((list.id, Cursor { element: index + 1, ls }));
                break;
            }
        }
        end
    }

    /// A list may have been changed so that it never reached its stall.
    pub(super) fn completed(&mut self, command: &DmaCommand) {
        self.cursors.retain(|&(id, _)| id != command.id);
    }
}

impl Drop for Mfc {
    fn drop(&mut self) {
        lock(&self.bus).forget(self.spe);
    }
}
