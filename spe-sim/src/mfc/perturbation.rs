//! How much a seed may disturb a run.
//!
//! Delaying a command costs as much host time as thousands of instructions, and passing a turn to another thread
//! several times that. So a program earns disturbances by running instructions. One that communicates now and then
//! is disturbed throughout. One that does little else is disturbed at first, whenever it issues a command from a
//! new place, and then in bursts. Between the bursts it is *calm*: its transfers finish at once and end no turn.

use spe_isa::mfc::DmaCommand;

use crate::cpu::spu::Spu;
use crate::random::Random;

/// The instructions that pay for one command.
const COMMAND_COST: u64 = 1 << 14;
/// The instructions that pay for one turn.
const TURN_COST: u64 = 8 * COMMAND_COST;
/// How far the spending may run ahead of the instructions.
const ALLOWANCE: u64 = 2048 * COMMAND_COST;
/// What is granted for a command from a new place.
const NEW_SITE_GRANT: u64 = 128 * COMMAND_COST;
/// A calm lasts until up to 2 to this power commands have been paid for.
const BURST_BITS: u64 = 8;
/// A delay is below 2 to this power.
const DELAY_BITS: u64 = 14;
/// A turn has at most 2 to this power interactions.
const INTERACTION_BITS: u64 = 4;
/// Instructions that are a multiple of this many apart count as one place.
const SITES: usize = 4093;

pub(crate) struct Perturbation {
    random: Random,
    /// The instruction count by which all disturbances so far will have been paid for.
    paid_at: u64,
    /// The instruction count at which the calm ends.
    calm_until: u64,
    /// For each place, a bit for the magnitude of each size that it has issued. A function that issues all of a
    /// program's commands thus still counts as several.
    sizes_seen: Box<[u16; SITES]>,
    /// The interactions until the turn ends.
    interactions_left: u64,
    /// Whether the turn is to end after the current instruction.
    pub(crate) ends_turn: bool,
}

/// The index and the bit of `command` in [`Perturbation::sizes_seen`].
#[inline(always)]
fn site(command: &DmaCommand) -> (usize, u16) {
    (command.pc.0 as usize / 4 % SITES, 1 << (command.size.leading_zeros() % 16))
}

impl Perturbation {
    pub(crate) fn new(mut random: Random) -> Perturbation {
        Perturbation {
            interactions_left: random.log_uniform(INTERACTION_BITS),
            random,
            paid_at: 0,
            calm_until: 0,
            sizes_seen: Box::new([0; SITES]),
            ends_turn: false,
        }
    }

    /// Whether `command`, which is about to be issued, is to be left alone.
    #[inline(always)]
    pub(crate) fn spares(&self, spu: &Spu, command: &DmaCommand) -> bool {
        let (index, bit) = site(command);
        spu.retired < self.calm_until && self.sizes_seen[index] & bit != 0
    }

    /// Pays for disturbing `command`, and draws its delay.
    pub(super) fn disturb(&mut self, spu: &Spu, command: &DmaCommand) -> u64 {
        let (index, bit) = site(command);
        if self.sizes_seen[index] & bit == 0 {
            self.sizes_seen[index] |= bit;
            self.paid_at = self.paid_at.min(spu.retired + ALLOWANCE - NEW_SITE_GRANT);
            self.calm_until = 0;
        }
        self.spend(spu, COMMAND_COST);
        self.random.log_uniform(DELAY_BITS)
    }

    /// Records something that another SPE or the host could notice, and says whether the turn ends there.
    #[inline]
    pub(crate) fn note_interaction(&mut self, spu: &Spu) -> bool {
        if spu.retired >= self.calm_until && !self.ends_turn {
            self.ends_turn = self.interactions_left == 0;
            if self.ends_turn {
                self.interactions_left = self.random.log_uniform(INTERACTION_BITS);
                self.spend(spu, TURN_COST);
            } else {
                self.interactions_left -= 1;
            }
        }
        self.ends_turn
    }

    fn spend(&mut self, spu: &Spu, cost: u64) {
        self.paid_at = self.paid_at.max(spu.retired) + cost;
        if self.paid_at > spu.retired + ALLOWANCE {
            let burst = 1 + self.random.log_uniform(BURST_BITS);
            self.calm_until = self.paid_at - ALLOWANCE + burst * COMMAND_COST;
        }
    }
}
