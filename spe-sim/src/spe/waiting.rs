//! What an SPE's thread does while its SPU has nothing to do.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_MS_SYNC_REQ,
    SPU_RD_EVENT_STAT,
};
use spe_isa::{CYCLES_PER_TICK, TIME_BASE, event};

use super::channels::Channels;
use super::idle_loop;
use super::shared::Activity;
use super::turn::CYCLES_PER_TURN;
use crate::cpu::spu::Spu;
use crate::observe::deadlock::{Awaited, Deadlock, Waiter};
use crate::observe::event::Event;
use crate::sync::{SPIN, is_host_busy, poll_between_yields, spin, yield_core};

/// How often a line is compared when stores to it cannot be seen.
const RESERVATION_POLL: Duration = Duration::from_micros(200);
/// How often such a loop runs when every store that it could wait for should wake it. The first write to its local
/// store from outside does not. A time-out before the host's next timer tick would make each sleep dearer.
const LINE_POLL: Duration = Duration::from_millis(10);
/// How late an SPE may notice mail that it waits for while its own DMA is under way.
const CYCLES_PER_STEP: u64 = 200;

/// Whether a wait for `channel` can be ended by something other than the SPE's own MFC.
fn awaits_others(channel: u8) -> bool {
    !matches!(channel, MFC_CMD | MFC_RD_TAG_STAT | MFC_RD_LIST_STALL_STAT | MFC_WR_MS_SYNC_REQ)
}

/// How an SPU waits for a channel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WaitKind {
    /// In `rdch` or `wrch`.
    Blocked,
    /// In a loop around `rchcnt`.
    Polling,
    /// In a loop around `getllar`, which may also load from local store.
    PollingLine,
}

impl Channels {
    /// Waits until `channel` is ready, an interrupt is due or the SPE must stop. The engine then tries the
    /// instruction again.
    ///
    /// The MFC has no thread of its own, so this runs its queued commands, which is how a tag wait ends. It sleeps
    /// only when none can run.
    pub(super) fn block(&mut self, spu: &Spu, channel: u8) -> Result<(), Deadlock> {
        self.blocked_at = Some(spu.retired);
        if channel == MFC_CMD && self.hold_put(spu) {
            return Ok(());
        }
        self.context.emit(spu, || Event::Blocked { channel });
        let result = loop {
            // Read before the test, so that any change after the test ends the sleep.
            let seen = self.context.shared.version.load(Ordering::SeqCst);
            if self.available(spu, channel) != 0 || self.must_leave_wait(spu) {
                break Ok(());
            }
            if let Some(due) =
                self.mfc.next_due().filter(|_| self.context.has_clock() && awaits_others(channel))
            {
                self.context.shared.set_activity(Activity::Blocked { channel });
                self.context.step_towards(spu, seen, due, CYCLES_PER_STEP);
                self.run_due_commands(spu);
                continue;
            }
            let awaited_tags = if channel == MFC_RD_TAG_STAT { self.mfc.tag_mask } else { 0 };
            if !self.mfc.run_next_while_idle(spu, &mut self.context, awaited_tags) {
                self.context.shared.set_activity(Activity::Blocked { channel });
                if let Err(deadlock) = self.sleep(spu, seen, channel, WaitKind::Blocked) {
                    break Err(deadlock);
                }
            }
        };
        self.context.shared.set_activity(Activity::Running);
        self.mfc.plan_check(spu, &mut self.context);
        self.context.emit(spu, || Event::Unblocked);
        result
    }

    /// Under an observer's clock, waits for the SPE's own MFC without leaving the engine, as [`Self::block`] would.
    /// There nearly every tag wait blocks, and returning to the run loop for each would cost more than the rest.
    #[inline]
    pub(super) fn await_mfc(&mut self, spu: &Spu, channel: u8) {
        if !self.context.has_clock()
            || self.context.is_supervised
            || self.context.is_stopping()
            || spu.interrupts_enabled
            || self.mfc.next_due().is_none()
            || self.available(spu, channel) != 0
        {
            return;
        }
        self.context.emit(spu, || Event::Blocked { channel });
        while self.mfc.run_next_while_idle(spu, &mut self.context, 0) && self.available(spu, channel) == 0 {}
        self.context.emit(spu, || Event::Unblocked);
        self.mfc.plan_check(spu, &mut self.context);
    }

    /// Whether the program has polled so much that [`Self::sleep_if_idle`] is to be called. SPEs that take turns do
    /// not compete for cores, so they are in no hurry.
    #[inline]
    pub(super) fn is_idle_test_due(&self) -> bool {
        let is_due = self.count_test.is_due() || self.mfc.spin.line_test.is_due();
        self.count_test.is_overdue() || is_due && !self.context.takes_turns()
    }

    /// Follows a command that may have been a `getllar`.
    #[inline(always)]
    pub(super) fn note_line_polls(&self) {
        if self.mfc.spin.line_test.is_due() && !self.context.takes_turns() {
            self.context.shared.request_exit();
        }
    }

    pub(super) fn postpone_idle_test(&mut self) {
        self.count_test.failed();
        self.mfc.spin.line_test.failed();
    }

    /// If the SPU is in a loop that provably does nothing until a count or its reserved line changes, sleeps until
    /// one may have.
    pub(super) fn sleep_if_idle(&mut self, spu: &Spu) -> Result<(), Deadlock> {
        let seen = self.context.shared.version.load(Ordering::SeqCst);
        let idle = self.mfc.next_due().is_none() && !self.must_leave_wait(spu);
        let Some(polled) = idle.then(|| idle_loop::find(self, spu)).flatten() else {
            if self.count_test.is_overdue() {
                std::thread::yield_now();
            }
            self.postpone_idle_test();
            return Ok(());
        };
        self.count_test.passed();
        self.mfc.spin.line_test.passed();
        let awaited = |channel| if polled.awaits_events { SPU_RD_EVENT_STAT } else { channel };
        if self.follows_host_clock() {
            self.mfc.spin.reset();
        }
        match polled.channel.filter(|_| !polled.line) {
            Some(channel) => {
                self.context.emit(spu, || Event::Blocked { channel });
                let result = self.sleep(spu, seen, awaited(channel), WaitKind::Polling);
                self.context.emit(spu, || Event::Unblocked);
                result
            }
            None => self.sleep(spu, seen, awaited(MFC_RD_ATOMIC_STAT), WaitKind::PollingLine),
        }
    }

    fn must_leave_wait(&mut self, spu: &Spu) -> bool {
        self.context.is_stopping()
            || self.context.shared.stop_requested.load(Ordering::SeqCst)
            || self.interrupt_due(spu)
    }

    pub(super) fn interrupt_due(&mut self, spu: &Spu) -> bool {
        spu.interrupts_enabled && self.available(spu, SPU_RD_EVENT_STAT) != 0
    }

    /// The tick of the decrementer's next event, if that is enabled.
    pub(super) fn decrementer_deadline(&self) -> Option<u64> {
        self.decrementer.next_event.filter(|_| self.events.mask & event::DECREMENTER != 0)
    }

    /// Lets time pass until [`Shared::version`](super::shared::Shared::version) is no longer `seen` or an event may be due.
    fn sleep(&mut self, spu: &Spu, seen: u32, channel: u8, kind: WaitKind) -> Result<(), Deadlock> {
        self.reaction.note_wait(&self.context.shared, seen);
        let awaits_events = channel == SPU_RD_EVENT_STAT || spu.interrupts_enabled;
        let mut timeout = (awaits_events && self.must_poll_reservation()).then_some(RESERVATION_POLL);
        // Stores by a C host and writes to local store wake no one, so the loop itself has to look for them.
        let must_look = kind == WaitKind::PollingLine
            && (self.context.shared.environment.memory.has_untracked_writers()
                || self.context.shared.ls.sharing().is_shared());
        if kind == WaitKind::PollingLine {
            timeout = Some(if must_look { RESERVATION_POLL } else { LINE_POLL });
        }
        if let Some(tick) = self.decrementer_deadline().filter(|_| awaits_events) {
            if !self.follows_host_clock() {
                self.context.step_towards(spu, seen, tick * CYCLES_PER_TICK, CYCLES_PER_TURN);
                return Ok(());
            }
            let left = Duration::from_nanos(tick.saturating_sub(self.ticks(spu)) * 1_000_000_000 / TIME_BASE);
            timeout = Some(timeout.map_or(left, |poll| poll.min(left)));
        }
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let shared = &self.context.shared;
        if must_look && !is_host_busy() {
            yield_core();
            return Ok(());
        }
        let changed = || (shared.version.load(Ordering::Relaxed) != seen).then_some(());
        let has_changed = match kind {
            _ if self.context.takes_turns() => None,
            // Many SPEs may wait for one line, so the one that they wait for probably needs a core.
            WaitKind::PollingLine => poll_between_yields(SPIN, changed),
            _ => spin(changed),
        };
        if has_changed.is_some() {
            return Ok(());
        }
        let polling = kind != WaitKind::Blocked;
        let waiter = Waiter {
            spe: shared.id,
            site: self.context.site(spu.pc),
            awaited: self.awaited(channel),
            polling,
        };
        self.context.publish_time(spu);
        let woken = shared.environment.scheduler.sleep(shared, seen, deadline, waiter);
        self.context.catch_up_with_system(spu);
        woken
    }

    fn awaited(&self, channel: u8) -> Awaited {
        let stalled = self.mfc.queue.iter().filter(|entry| entry.stalled);
        let stalled_tags = stalled.fold(0, |tags, entry| tags | entry.command.tag.mask());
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
