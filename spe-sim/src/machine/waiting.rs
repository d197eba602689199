//! What an SPE's thread does while its SPU has nothing to do.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use spe_isa::{Instruction, Op};

use super::channels::Channels;
use super::events::{self, CYCLES_PER_TICK, TIME_BASE};
use super::scheduler::spin;
use crate::channel::*;
use crate::spu::{Bus, Spu};
use crate::{Activity, Awaited, Deadlock, Event, Waiter, interp};

/// How often a line is compared when stores to it cannot be seen.
const RESERVATION_POLL: Duration = Duration::from_micros(200);
/// The length of a turn under a clock, and what passes for a waiting SPE while the others take one.
pub(super) const CYCLES_PER_TURN: u64 = 2000;

impl Channels {
    /// Waits until `channel` is ready, an interrupt is due or the SPE must stop.
    pub(super) fn block(&mut self, spu: &Spu, channel: u8) -> Result<(), Deadlock> {
        self.hook.emit(spu, || Event::Blocked { channel });
        self.blocked_at = Some(spu.retired);
        let result = loop {
            let seen = self.hook.port.version.load(Ordering::SeqCst);
            if self.available(spu, channel) != 0 || self.must_leave_wait(spu) {
                break Ok(());
            }
            let awaited_tags = if channel == MFC_RD_TAG_STAT { self.mfc.tag_mask } else { 0 };
            if !self.mfc.hurry(spu, &mut self.hook, awaited_tags) {
                self.hook.port.set_activity(Activity::Blocked { channel });
                if let Err(deadlock) = self.rest(spu, seen, channel, false) {
                    break Err(deadlock);
                }
            }
        };
        self.hook.port.set_activity(Activity::Running);
        self.hook.emit(spu, || Event::Unblocked);
        result
    }

    /// Called when the program polls a great deal. If the loop provably does nothing until a count
    /// changes, sleeps until one may have.
    pub(super) fn rest_if_idle(&mut self, spu: &Spu) -> Result<(), Deadlock> {
        let seen = self.hook.port.version.load(Ordering::SeqCst);
        let idle = self.mfc.next_due().is_none() && !self.must_leave_wait(spu);
        let Some((channel, listens)) = idle.then(|| IdleProbe::run(self, spu)).flatten() else {
            std::thread::yield_now();
            return Ok(());
        };
        self.hook.emit(spu, || Event::Blocked { channel });
        let result = self.rest(spu, seen, if listens { SPU_RD_EVENT_STAT } else { channel }, true);
        self.hook.emit(spu, || Event::Unblocked);
        result
    }

    fn must_leave_wait(&mut self, spu: &Spu) -> bool {
        self.hook.is_stopping()
            || self.hook.port.stop_requested.load(Ordering::SeqCst)
            || self.interrupt_due(spu)
    }

    pub(super) fn interrupt_due(&mut self, spu: &Spu) -> bool {
        spu.interrupts_enabled && self.available(spu, SPU_RD_EVENT_STAT) != 0
    }

    /// The tick of the decrementer's next event, if that is enabled.
    pub(super) fn alarm(&self) -> Option<u64> {
        self.decrementer.next_event.filter(|_| self.events.mask & events::DECREMENTER != 0)
    }

    /// Lets time pass until the port's version is no longer `seen` or an event may be due.
    fn rest(&mut self, spu: &Spu, seen: u32, channel: u8, polling: bool) -> Result<(), Deadlock> {
        self.reaction.note_wait(&self.hook.port, seen);
        let listens = channel == SPU_RD_EVENT_STAT || spu.interrupts_enabled;
        let mut timeout = (listens && self.must_poll_reservation()).then_some(RESERVATION_POLL);
        if let Some(alarm) = self.alarm().filter(|_| listens) {
            if !self.follows_host_clock() {
                let others_ran = self.hook.pass_turn();
                let limit = if others_ran { self.hook.now(spu) + CYCLES_PER_TURN } else { u64::MAX };
                self.hook.idle_until(spu, limit.min(alarm * CYCLES_PER_TICK));
                self.hook.publish_progress(spu);
                return Ok(());
            }
            let left =
                Duration::from_nanos(alarm.saturating_sub(self.ticks(spu)) * 1_000_000_000 / TIME_BASE);
            timeout = Some(timeout.map_or(left, |poll| poll.min(left)));
        }
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let port = &self.hook.port;
        let changed = || (port.version.load(Ordering::Relaxed) != seen).then_some(());
        if !self.hook.takes_turns() && spin(changed).is_some() {
            return Ok(());
        }
        let waiter =
            Waiter { spe: port.id, site: self.hook.site(spu.pc), awaited: self.awaited(channel), polling };
        self.hook.publish_clock();
        let woken = port.system.scheduler.sleep(port, seen, deadline, waiter);
        self.hook.join_present(spu);
        woken
    }

    fn awaited(&self, channel: u8) -> Awaited {
        let stalled = self.mfc.queue.iter().filter(|entry| entry.stalled);
        let stalled_tags = stalled.fold(0, |tags, entry| tags | 1 << entry.command.tag);
        match channel {
            SPU_RD_EVENT_STAT => Awaited::Event { mask: self.events.mask },
            MFC_RD_TAG_STAT if self.mfc.tag_request.is_none() => Awaited::UnrequestedTagStatus,
            MFC_RD_TAG_STAT if stalled_tags == 0 => Awaited::AnyOfNoTags,
            MFC_RD_TAG_STAT | MFC_CMD | MFC_WR_MS_SYNC_REQ if stalled_tags != 0 => {
                Awaited::StalledList { tags: stalled_tags }
            }
            _ => Awaited::Channel { channel },
        }
    }
}

/// Runs a copy of the SPU for one round of its loop. If that touches no memory, uses channels only to
/// count, and ends in the state in which it began, it will repeat until a count changes.
struct IdleProbe<'a> {
    channels: &'a mut Channels,
    start: &'a Spu,
    /// The channel last counted, and whether the event channel was.
    polled: Option<(u8, bool)>,
    repeats: bool,
    no_attention: AtomicBool,
}

impl IdleProbe<'_> {
    const LONGEST_LOOP: u64 = 64;

    fn run(channels: &mut Channels, start: &Spu) -> Option<(u8, bool)> {
        let port = channels.hook.port.clone();
        let mut probe =
            IdleProbe { channels, start, polled: None, repeats: false, no_attention: false.into() };
        interp::run_observed(&mut start.clone(), &port.ls, &mut probe, start.retired + Self::LONGEST_LOOP);
        probe.polled.filter(|_| probe.repeats)
    }
}

impl Bus for IdleProbe<'_> {
    fn read(&mut self, _: &mut Spu, _: u8) -> Option<u32> {
        None
    }

    fn write(&mut self, _: &mut Spu, _: u8, _: u32) -> bool {
        false
    }

    fn count(&mut self, _: &mut Spu, channel: u8) -> u32 {
        let listens = channel == SPU_RD_EVENT_STAT || self.polled.is_some_and(|(_, listens)| listens);
        self.polled = Some((channel, listens));
        self.channels.available(self.start, channel)
    }

    fn attention(&self) -> &AtomicBool {
        &self.no_attention
    }

    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        use Op::*;
        self.repeats = spu.retired != self.start.retired
            && spu.pc == self.start.pc
            && *spu == Spu { retired: spu.retired, ..self.start.clone() };
        let touches_memory = matches!(instruction.op(), Lqd | Lqx | Lqa | Lqr | Stqd | Stqx | Stqa | Stqr);
        if self.repeats || touches_memory { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
