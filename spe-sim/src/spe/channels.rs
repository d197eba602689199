//! What each channel does: the [`Bus`] that both engines call. If a channel is not ready, the engine returns
//! `Exit::Blocked`, and [`Channels::block`] waits.
//!
//! As on Cell, reading a write channel gives 0 and writing a read channel does nothing.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use spe_isa::channel::{
    MFC_CMD, MFC_EAH, MFC_LSA, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_MASK, MFC_RD_TAG_STAT,
    MFC_TAG_ID, MFC_WR_LIST_STALL_ACK, MFC_WR_MS_SYNC_REQ, MFC_WR_TAG_MASK, MFC_WR_TAG_UPDATE, SPU_RD_DEC,
    SPU_RD_EVENT_MASK, SPU_RD_EVENT_STAT, SPU_RD_IN_MBOX, SPU_RD_MACH_STAT, SPU_RD_SIG_NOTIFY_1,
    SPU_RD_SIG_NOTIFY_2, SPU_RD_SRR0, SPU_WR_DEC, SPU_WR_EVENT_ACK, SPU_WR_EVENT_MASK, SPU_WR_OUT_INTR_MBOX,
    SPU_WR_OUT_MBOX, SPU_WR_SRR0,
};
use spe_isa::mfc::{Direction, DmaCommand, Opcode, Tag};
use spe_isa::{CYCLES_PER_TICK, Ea, Instruction, LsAddr, TIME_BASE, event};

use super::context::Context;
use super::events::{Decrementer, Events};
use super::fast_channels::{FastChannels, polls_since_last_count};
use super::overlap::Updates;
use super::reaction::Reaction;
use super::shared::Shared;
use super::turn::Turn;
use crate::cpu::spu::{Bus, FAST_WRITES, PC_MASK, Spu};
use crate::mfc::perturbation::Perturbation;
use crate::mfc::spin::IdleTest;
use crate::mfc::spurious::SpuriousFailures;
use crate::mfc::{Completion, Mfc};
use crate::observe::event::Event;
use crate::observe::instrumentation::Instrumentation;
use crate::observe::trace::BlockTrace;
use crate::random::Random;
use crate::sync::lock;

/// The events that the MFC's queue raises.
const QUEUE_EVENTS: u32 =
    event::TAG_STATUS | event::LIST_STALL | event::QUEUE_SPACE | event::MULTISOURCE_SYNC;

pub(crate) struct Channels {
    pub(super) context: Context,
    pub(super) mfc: Mfc,
    pub(super) events: Events,
    pub(super) decrementer: Decrementer,
    /// When the time base was 0, if it follows the host's clock.
    epoch: Instant,
    /// Counts the `rchcnt`s since the last other channel instruction.
    pub(super) count_test: IdleTest<64, 2048>,
    pub(super) fast: FastChannels,
    /// The instruction count at which the SPU last had to wait in a channel.
    pub(super) blocked_at: Option<u64>,
    pub(super) reaction: Reaction,
    pub(super) turn: Turn,
    pub(super) updates: Option<Box<Updates>>,
}

impl Channels {
    pub(super) fn new(shared: Arc<Shared>) -> Channels {
        Channels {
            mfc: new_mfc(&shared),
            turn: Turn::new(&shared),
            updates: Updates::new(&shared.environment.options),
            context: Context::new(shared),
            events: Events::default(),
            decrementer: Decrementer::default(),
            epoch: Instant::now(),
            count_test: IdleTest::default(),
            fast: FastChannels::default(),
            blocked_at: None,
            reaction: Reaction::default(),
        }
    }

    /// Forgets what an earlier program left behind, except mail and the events that announce it.
    pub(super) fn reset(&mut self, spu: &Spu) {
        let shared = &self.context.shared;
        let earlier = std::mem::replace(&mut self.mfc, new_mfc(shared));
        self.mfc.continue_totals(&earlier);
        drop(earlier);
        self.turn.reset(spu);
        self.updates = Updates::new(&shared.environment.options);
        (self.events, self.decrementer) = Default::default();
        shared.event_mask.store(0, Ordering::SeqCst);
        shared.raised.fetch_and(event::INBOUND_MAILBOX | event::SIGNAL_1 | event::SIGNAL_2, Ordering::SeqCst);
        self.context.take_stop();
    }

    pub(super) fn follows_host_clock(&self) -> bool {
        !self.context.takes_turns()
    }

    /// The time base.
    pub(super) fn ticks(&self, spu: &Spu) -> u64 {
        if self.follows_host_clock() {
            let elapsed = self.epoch.elapsed();
            elapsed.as_secs() * TIME_BASE + u64::from(elapsed.subsec_nanos()) * TIME_BASE / 1_000_000_000
        } else {
            self.context.now(spu) / CYCLES_PER_TICK
        }
    }

    /// Whether the SPU listens for the loss of a reservation that only polling can notice.
    pub(super) fn must_poll_reservation(&self) -> bool {
        self.events.mask & event::RESERVATION_LOST != 0
            && self.mfc.dmac.reservation().is_some()
            && self.context.shared.environment.memory.has_untracked_writers()
    }

    /// Gathers events from their sources. It precedes every use of [`Self::events`], so each event meets
    /// the mask that was in force when it happened.
    pub(super) fn collect_events(&mut self, spu: &Spu) {
        if self.must_poll_reservation() {
            self.mfc.dmac.check_reservation();
        }
        let mut raised = std::mem::take(&mut self.mfc.raised);
        if self.context.shared.raised.load(Ordering::SeqCst) != 0 {
            // A mailbox raises its event just before it publishes its count, both under this lock. Waiting
            // for the lock ensures that a program which has seen the event also finds the word.
            let _mail = lock(&self.context.shared.mailboxes.mail);
            raised |= self.context.shared.raised.swap(0, Ordering::SeqCst);
        }
        if self.decrementer.next_event.is_some() && self.decrementer.expired(self.ticks(spu)) {
            raised |= event::DECREMENTER;
        }
        self.events.raise(raised);
    }

    #[inline]
    pub(super) fn run_due_commands(&mut self, spu: &Spu) {
        self.mfc.run_due(spu, &mut self.context);
    }

    /// Follows every read or write that took effect, since it may have raised an interrupt.
    #[inline(always)]
    pub(super) fn after_access(&mut self, spu: &Spu) {
        self.count_test.restart();
        if self.mfc.spin.has_spun {
            self.note_spin();
        }
        if spu.interrupts_enabled && (self.events.ready || self.mfc.raised & self.events.mask != 0) {
            self.context.shared.request_exit();
        }
    }

    /// The count of `channel`.
    pub(super) fn available(&mut self, spu: &Spu, channel: u8) -> u32 {
        match channel {
            SPU_RD_EVENT_STAT => {
                self.collect_events(spu);
                self.events.ready.into()
            }
            SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 | SPU_RD_IN_MBOX | SPU_WR_OUT_MBOX
            | SPU_WR_OUT_INTR_MBOX => self.context.shared.count(channel),
            MFC_WR_MS_SYNC_REQ => self.mfc.sync_before.is_none().into(),
            MFC_CMD => self.mfc.free_slots(),
            MFC_RD_TAG_STAT => self.mfc.tag_status.is_some().into(),
            MFC_RD_LIST_STALL_STAT => (self.mfc.stalled_tags != 0).into(),
            MFC_RD_ATOMIC_STAT => self.mfc.atomic_status.is_some().into(),
            SPU_WR_EVENT_MASK | SPU_WR_EVENT_ACK | SPU_WR_DEC | SPU_RD_DEC => 1,
            SPU_RD_EVENT_MASK..=MFC_WR_LIST_STALL_ACK => 1,
            // These belong to the performance monitor.
            69..=71 => 1,
            _ => 0,
        }
    }

    /// The command that writing `word` to `MFC_Cmd` issues.
    #[inline(always)]
    pub(super) fn command(&self, spu: &Spu, word: u32) -> DmaCommand {
        let [ls, high, low, size, tag] = spu.mfc_parameters;
        let ea = Ea(u64::from(high) << 32 | u64::from(low));
        let mut command = DmaCommand::new(Opcode(word as u16), LsAddr(ls), ea, size, Tag(tag));
        (command.id, command.pc) = (self.mfc.issued, LsAddr(spu.pc));
        command
    }

    fn write_event_channel(&mut self, spu: &Spu, channel: u8, value: u32) {
        if channel == SPU_WR_EVENT_MASK {
            // Published first, so that an event is either collected here or requests an exit.
            self.context.shared.event_mask.store(value, Ordering::SeqCst);
        }
        self.collect_events(spu);
        match channel {
            SPU_WR_EVENT_MASK => {
                self.events.set_mask(value);
                self.mfc.is_awaited_by_event = value & QUEUE_EVENTS != 0;
                self.mfc.plan_check(spu, &mut self.context);
            }
            SPU_WR_EVENT_ACK => {
                if value & !self.events.mask & event::DECREMENTER != 0 {
                    self.decrementer.stop(self.ticks(spu));
                }
                return self.events.acknowledge(value);
            }
            _ => {
                if self.decrementer.write(self.ticks(spu), value) {
                    self.events.raise(event::DECREMENTER);
                }
            }
        }
        if spu.interrupts_enabled {
            // The engine must come back in time for the next interrupt.
            self.context.shared.request_exit();
        }
    }
}

fn new_mfc(shared: &Arc<Shared>) -> Mfc {
    let options = &shared.environment.options;
    let random =
        |stream: u64| Random::new(options.seed.unwrap_or(0), stream << 40 | (u64::from(shared.id) + 1));
    let is_perturbed = options.seed.is_some() || options.completion() == Completion::Random;
    let perturbation = is_perturbed.then(|| Perturbation::new(random(0)));
    let spurious_failures = options.stress_atomics.then(|| SpuriousFailures::new(random(1)));
    Mfc::new(shared.new_dmac(), options.completion(), perturbation, spurious_failures)
}

/// `MFC_EAH` is optional, so a command that does not write it gets 0. The other parameters keep their values.
#[inline(always)]
pub(super) fn clear_high_address(spu: &mut Spu) {
    spu.mfc_parameters[usize::from(MFC_EAH - MFC_LSA)] = 0;
}

impl Bus for Channels {
    #[inline(always)]
    fn try_fast(&mut self, spu: &mut Spu, channel: u8, written: u32) -> Option<u32> {
        if !self.mfc.queue.is_empty() || self.context.is_observed() {
            return None;
        }
        match (channel, Opcode(written as u16).plain_direction()) {
            (MFC_CMD, Some(Direction::Get)) => self.try_fast_get(spu, written),
            (MFC_CMD, Some(Direction::Put)) => self.try_fast_put(spu, written),
            (MFC_CMD, None) => self.try_fast_command(spu, written),
            _ => self.try_fast_access(spu, channel, written),
        }
    }

    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        if !self.context.is_observed() {
            // This is the interpreter's way into the fast case. Compiled code has tried it already.
            if !FAST_WRITES.contains(&channel)
                && let Some(value) = self.try_fast(spu, channel, 0)
            {
                return Some(value);
            }
            self.leave_fast_case(spu);
        }
        self.run_due_commands(spu);
        let value = match channel {
            SPU_RD_EVENT_STAT => {
                self.keep_pace(spu);
                self.collect_events(spu);
                self.events.read()?
            }
            SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 | SPU_RD_IN_MBOX => {
                self.keep_pace(spu);
                let word = self.context.shared.spu_read(channel)?;
                self.note_interaction(spu);
                word
            }
            SPU_RD_DEC => self.read_decrementer(spu),
            SPU_RD_EVENT_MASK => self.events.mask,
            MFC_RD_TAG_MASK => self.mfc.tag_mask,
            SPU_RD_MACH_STAT => spu.interrupts_enabled.into(),
            SPU_RD_SRR0 => spu.srr0,
            MFC_RD_TAG_STAT => {
                self.await_mfc(spu, channel);
                self.mfc.tag_status.take()?
            }
            MFC_RD_LIST_STALL_STAT => {
                Some(std::mem::take(&mut self.mfc.stalled_tags)).filter(|&tags| tags != 0)?
            }
            MFC_RD_ATOMIC_STAT => self.mfc.atomic_status.take()?,
            _ => 0,
        };
        self.context.emit(spu, || Event::ChannelRead { channel, value });
        self.after_access(spu);
        Some(value)
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        match channel {
            MFC_LSA..=MFC_TAG_ID => {
                spu.mfc_parameters[usize::from(channel - MFC_LSA)] = value;
                return true;
            }
            _ if self.context.is_observed() => {}
            _ if FAST_WRITES.contains(&channel) && self.try_fast(spu, channel, value).is_some() => {
                return true;
            }
            _ => self.leave_fast_case(spu),
        }
        self.run_due_commands(spu);
        let is_full = match channel {
            MFC_CMD => {
                self.await_mfc(spu, channel);
                self.keep_pace(spu);
                self.mfc.free_slots() == 0 || self.must_hold(spu, &self.command(spu, value))
            }
            MFC_WR_MS_SYNC_REQ | SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX => {
                self.keep_pace(spu);
                self.available(spu, channel) == 0
            }
            _ => false,
        };
        if is_full {
            return false;
        }
        // The MFC reports its own channel, along with the command.
        if channel != MFC_CMD {
            self.context.emit(spu, || Event::ChannelWritten { channel, value });
        }
        match channel {
            SPU_WR_EVENT_MASK | SPU_WR_EVENT_ACK | SPU_WR_DEC => {
                self.write_event_channel(spu, channel, value)
            }
            MFC_WR_MS_SYNC_REQ => self.mfc.request_sync(),
            SPU_WR_SRR0 => spu.srr0 = value & PC_MASK,
            MFC_CMD => {
                let command = self.command(spu, value);
                clear_high_address(spu);
                self.mfc.issue(spu, &mut self.context, value, &command);
                self.note_line_polls();
            }
            MFC_WR_TAG_MASK => self.set_tag_mask(spu, value),
            MFC_WR_TAG_UPDATE => self.mfc.request_tag_status(value),
            MFC_WR_LIST_STALL_ACK => {
                self.keep_pace(spu);
                self.mfc.acknowledge_stall(spu, &mut self.context, Tag(value));
            }
            SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX => {
                self.context.shared.spu_write(channel, value);
                self.note_interaction(spu);
            }
            _ => {}
        }
        self.after_access(spu);
        true
    }

    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        self.settle(spu);
        self.run_due_commands(spu);
        let polls = polls_since_last_count(spu, channel);
        self.count_test.add(polls);
        if self.is_idle_test_due() {
            self.context.shared.request_exit();
        }
        self.keep_pace(spu);
        let count = self.count_and_lease(spu, channel);
        if count == 0 {
            self.mfc.spin.record_possible_polls(spu, polls);
            self.reaction.note_poll(&self.context.shared, spu);
            if self.mfc.spin.has_spun {
                self.note_spin();
            }
        }
        self.context.emit(spu, || Event::ChannelCounted { channel, count });
        count
    }

    fn exit_request(&self) -> &AtomicBool {
        &self.context.shared.exit_request
    }

    fn instrumentation(&self) -> Instrumentation {
        self.context.instrumentation
    }

    fn observe_blocks(&mut self, spu: &Spu, trace: &BlockTrace<'_>) {
        self.context.observe_blocks(spu, trace);
    }

    fn has_observed(&self, spu: &Spu) -> bool {
        self.context.has_observed(spu)
    }

    #[inline]
    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        self.context.observe_instruction(spu, instruction)
    }
}
