//! When an SPE's turn ends, under a seed or an observer's clock.
//!
//! Passing a turn switches host threads, which takes as long as tens of thousands of instructions. But the order of
//! two SPEs matters only where one can affect the other. So turns end at transfers and mail: under a seed where its
//! [`Perturbation`](crate::mfc::perturbation::Perturbation) says, and under a clock at the first that comes after
//! [`CYCLES_PER_TURN`].
//!
//! That leaves an SPE which computes, or which polls its local store. A limit on instructions ends its turn. The
//! limit grows for as long as no DMA reaches its local store.

use std::sync::atomic::Ordering::Relaxed;

use super::channels::Channels;
use super::environment::Readiness;
use super::shared::Shared;
use crate::cpu::spu::Spu;
use crate::random::Random;

/// The length of a turn under a clock, and what passes for a waiting SPE while the others take one.
pub(super) const CYCLES_PER_TURN: u64 = 2000;
/// Each further group of this many SPEs lengthens that turn by as much again. They share one bus, so each gets
/// that much less done in a cycle.
const SPES_PER_CHIP: usize = 8;

/// The shortest and longest limit under a clock.
const TIMED_LIMITS: (u64, u64) = (512, 1 << 19);
/// Between those, it is this fraction of the instructions since DMA last reached local store.
const TIMED_FRACTION: u64 = 32;
/// Under a seed the limit is drawn from below a bound, which starts at this.
const FIRST_BOUND: u64 = 1 << 9;
/// The bound doubles whenever the limit is reached, up to this.
pub(super) const LARGEST_BOUND: u64 = 1 << 21;
/// The largest bound just after DMA has reached local store.
const BOUND_AFTER_ACCESS: u64 = 1 << 15;

pub(super) struct Turn {
    /// Present under a seed.
    random: Option<Random>,
    bound: u64,
    /// The instruction count at which the turn ends.
    limit: u64,
    /// Under a clock, the time after which it is due to end.
    due: u64,
    /// The instruction count at which DMA was last found to have reached local store.
    accessed_at: u64,
    /// Whether it ends because the program spins.
    is_spinning: bool,
}

impl Turn {
    pub(super) fn new(shared: &Shared) -> Turn {
        let random = shared.environment.options.seed.map(|seed| Random::new(seed, !u64::from(shared.id)));
        Turn { random, bound: FIRST_BOUND, limit: 0, due: 0, accessed_at: 0, is_spinning: false }
    }

    /// Starts afresh for a new program.
    pub(super) fn reset(&mut self, spu: &Spu) {
        (self.bound, self.accessed_at) = (FIRST_BOUND, spu.retired);
    }
}

impl Channels {
    /// Sets the limit of the turn that begins now.
    pub(super) fn begin_turn(&mut self, spu: &Spu) {
        let turn = &mut self.turn;
        if self.context.shared.is_accessed_by_dma.swap(false, Relaxed) {
            (turn.accessed_at, turn.bound) = (spu.retired, turn.bound.min(BOUND_AFTER_ACCESS));
        }
        let length = match &mut turn.random {
            _ if self.context.has_clock() => (spu.retired.saturating_sub(turn.accessed_at) / TIMED_FRACTION)
                .clamp(TIMED_LIMITS.0, TIMED_LIMITS.1),
            Some(random) => 1 + random.below(turn.bound),
            None => u64::MAX,
        };
        turn.limit = spu.retired.saturating_add(length);
    }

    /// The instruction count at which the turn ends, or `None` if it is over.
    #[inline]
    pub(super) fn turn_limit(&mut self, spu: &Spu) -> Option<u64> {
        let is_cut_short =
            self.mfc.perturbation.as_mut().is_some_and(|it| it.ends_turn) || self.turn.is_spinning;
        if self.context.has_clock() {
            // An interrupt can come at any instruction, and under a debugger turns change hands only here.
            if spu.interrupts_enabled || self.context.is_supervised {
                self.turn.limit = self.turn.limit.min(spu.retired + TIMED_LIMITS.0);
            }
        } else if is_cut_short {
            // A watchpoint can interrupt a wait. The wait finishes first, so that this changes no schedule.
            return (self.blocked_at == Some(spu.retired)).then_some(spu.retired + 1);
        }
        (spu.retired < self.turn.limit).then_some(self.turn.limit)
    }

    /// Lets the seed or the clocks choose who runs next, and begins a new turn.
    pub(super) fn end_turn(&mut self, spu: &Spu) {
        if self.context.has_clock() {
            self.pass_turn_if_due(spu);
        } else {
            if spu.retired >= self.turn.limit {
                self.turn.bound = LARGEST_BOUND.min(2 * self.turn.bound);
            }
            let is_spinning = std::mem::take(&mut self.turn.is_spinning);
            self.mfc.perturbation.iter_mut().for_each(|it| it.ends_turn = false);
            if self.turn.random.is_some() {
                self.context
                    .pass_turn(spu, if is_spinning { Readiness::Spinning } else { Readiness::Working });
            }
        }
        self.begin_turn(spu);
    }

    /// Precedes a channel instruction whose result depends on other SPEs, or which they could notice.
    #[inline]
    pub(super) fn keep_pace(&mut self, spu: &Spu) {
        if self.context.has_clock() && !self.context.is_supervised {
            self.pass_turn_if_due(spu);
        }
    }

    fn pass_turn_if_due(&mut self, spu: &Spu) {
        let now = self.context.now(spu);
        if now >= self.turn.due {
            let chips = 1 + self.context.pass_turn(spu, Readiness::Working).count / SPES_PER_CHIP;
            self.turn.due = now + CYCLES_PER_TURN * chips as u64;
        }
    }

    /// Follows mail or a library call, after which a seed may end the turn.
    pub(super) fn note_interaction(&mut self, spu: &Spu) {
        self.mfc.note_interaction(spu, &self.context);
    }

    /// The program has polled many times and got nowhere, so under a seed its turn ends.
    #[cold]
    pub(super) fn note_spin(&mut self) {
        self.mfc.spin.has_spun = false;
        self.context.shared.environment.held_puts.note_spin(self.context.shared.id);
        if self.turn.random.is_some() && !self.context.has_clock() {
            self.turn.is_spinning = true;
            self.context.shared.request_exit();
        }
    }
}
