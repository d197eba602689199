//! Makes SPEs overlap between a get and the put to the same place, so that an update which is not atomic is lost.
//!
//! The SPE is held just before the put. If another then comes to put to the same bytes, both have read the old
//! value, and both go on. An SPE on the chip can be late at any point, so a hold breaks no right program, but it
//! must not slow one either. So only the first such put from each instruction is held for long, and a hold ends as
//! soon as no other SPE can come. Where that is unknown, a limit ends it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use spe_isa::mfc::{CommandKind, Direction, DmaCommand};

use super::channels::Channels;
use super::environment::{Readiness, Scheduler};
use super::options::Options;
use super::turn::LARGEST_BOUND;
use crate::cpu::spu::Spu;
use crate::memory::LINE_SIZE;
use crate::random::Random;
use crate::sync::lock;

/// How many of the latest gets a put is compared with.
const RECENT_GETS: usize = 4;
/// One seed in this many holds no put, so that seeds also try the orders in which updates follow one another.
const ORDERLY_SEEDS: u64 = 8;
/// Under a seed, the most instructions that the others get during a hold, beyond one long turn.
const LONGEST_SEEDED_HOLD: u64 = 1 << 26;

/// The time that all holds of a system may lose by reaching their limits, beside a quarter of its age. One hold
/// may use half of what is left.
const ALLOWANCE: Duration = Duration::from_millis(400);
/// The limit while the host has made only one SPE.
const LONE_LIMIT: Duration = Duration::from_millis(20);
/// The limit for a put from an instruction that has been held before.
const REPEAT_LIMIT: Duration = Duration::from_millis(1);
/// The shortest and longest time between two looks at the other threads.
const LOOKS: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(2));
/// An SPE that has spun this often during a hold is taken to be waiting. The first time may count earlier polls.
const SPINS: u32 = 2;
/// A host that has polled in vain this often during a hold is taken to be waiting.
const HOST_POLLS: u32 = 16;

/// The instruction that issues a put, and the magnitude of its size.
type Site = (u32, u32);

/// A put to bytes that the SPE has just got.
#[derive(Clone)]
pub(super) struct Update {
    bytes: Range<u64>,
    site: Site,
    is_first_of_site: bool,
}

/// The state of the put that the SPU is issuing.
#[derive(Default)]
enum Hold {
    #[default]
    None,
    /// Its `wrch` blocks, so that the run loop holds it.
    Wanted(Update),
    /// It has been held, and goes ahead when the `wrch` is tried again.
    Over,
}

/// Recognises the updates of one program.
#[derive(Default)]
pub(super) struct Updates {
    /// A ring.
    gets: [Range<u64>; RECENT_GETS],
    next_get: usize,
    sites: FxHashSet<Site>,
    count: u64,
    hold: Hold,
}

impl Updates {
    /// Present if puts are to be held.
    pub(super) fn new(options: &Options) -> Option<Box<Updates>> {
        let is_orderly =
            options.seed.is_some_and(|seed| Random::new(seed, 1 << 32).below(ORDERLY_SEEDS) == 0);
        (options.stress_atomics && !is_orderly).then(Box::default)
    }

    #[inline]
    fn recognise(&mut self, command: &DmaCommand) -> Option<Update> {
        let line = command.ea.0 & !(LINE_SIZE as u64 - 1);
        let (direction, start, size) = match command.opcode.plain_direction() {
            Some(direction) => (direction, command.ea.0, command.size),
            None => match command.opcode.kind()? {
                CommandKind::GetLine => (Direction::Get, line, LINE_SIZE as u32),
                CommandKind::PutLine | CommandKind::PutLineQueued => (Direction::Put, line, LINE_SIZE as u32),
                CommandKind::PutLineConditional => {
                    self.gets.iter_mut().filter(|get| get.start == line).for_each(|get| *get = 0..0);
                    return None;
                }
                _ => return None,
            },
        };
        let bytes = start..start.saturating_add(size.into());
        if direction == Direction::Get {
            self.next_get = (self.next_get + 1) % RECENT_GETS;
            self.gets[self.next_get] = bytes;
            return None;
        }
        *self.gets.iter_mut().find(|get| intersect(get, &bytes))? = 0..0;
        self.count += 1;
        let site = (command.pc.0, size.leading_zeros());
        Some(Update { bytes, site, is_first_of_site: self.sites.insert(site) })
    }
}

#[inline]
fn intersect(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// The puts that are held in one system.
pub(crate) struct HeldPuts {
    state: Mutex<State>,
    released: Condvar,
    /// Whether `State::held` may have an entry, for a test with no lock.
    is_any_held: AtomicBool,
    host_polls: AtomicU32,
    /// How many SPEs the host has made.
    pub(super) spes: AtomicU32,
    created: Instant,
}

#[derive(Default)]
struct State {
    /// By SPE, with the count of instructions that it has run.
    held: BTreeMap<u32, (Update, u64)>,
    /// How often each SPE has spun since the latest hold began.
    spins: BTreeMap<u32, u32>,
    /// The sites at which several SPEs have been held together, each for bytes of its own.
    private_sites: FxHashSet<Site>,
    /// The time of the holds that reached their limits.
    lost: Duration,
}

impl HeldPuts {
    pub(super) fn new() -> HeldPuts {
        HeldPuts {
            state: Mutex::default(),
            released: Condvar::new(),
            is_any_held: false.into(),
            host_polls: 0.into(),
            spes: 0.into(),
            created: Instant::now(),
        }
    }

    pub(super) fn note_spin(&self, id: u32) {
        if self.is_any_held.load(Relaxed) {
            *lock(&self.state).spins.entry(id).or_default() += 1;
        }
    }

    /// The host has looked for an SPE's answer and found none.
    pub(super) fn note_host_poll(&self) {
        if self.is_any_held.load(Relaxed) {
            self.host_polls.fetch_add(1, Relaxed);
        }
    }

    /// Ends the holds that meet `test`, and says whether there were any.
    fn release(&self, state: &mut State, test: impl Fn(u32, &Update) -> bool) -> bool {
        let before = state.held.len();
        state.held.retain(|&id, (update, _)| !test(id, update));
        self.is_any_held.store(!state.held.is_empty(), SeqCst);
        let has_released = state.held.len() != before;
        if has_released {
            self.released.notify_all();
        }
        has_released
    }

    /// Ends the holds of the bytes that `update` is about to put, and says whether there were any.
    fn meet(&self, state: &mut State, update: &Update) -> bool {
        self.release(state, |_, held| intersect(&held.bytes, &update.bytes))
    }

    /// Holds SPE `id`, unless it meets another.
    fn begin(&self, id: u32, update: Update, instructions: u64) {
        let mut state = lock(&self.state);
        if !self.meet(&mut state, &update) {
            state.held.insert(id, (update, instructions));
            state.spins.clear();
            self.host_polls.store(0, Relaxed);
            self.is_any_held.store(true, SeqCst);
        }
    }

    /// Whether SPE `id` is still held. If no SPE can get any further, this releases the one that is furthest
    /// behind, since it may be on its way to where another is held.
    fn look(&self, id: u32, scheduler: &dyn Scheduler, hosts: Hosts) -> Option<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        if !state.held.contains_key(&id) {
            return None;
        }
        let spins = |id: u32| state.spins.get(&id).is_some_and(|&spins| spins >= SPINS);
        // Once two SPEs have come to wait, more that the host may start would only do the same.
        let may_start_more = hosts == Hosts::Awaited
            && state.held.len() == 1
            && !state.spins.keys().any(|&id| spins(id))
            && self.host_polls.load(Relaxed) < HOST_POLLS
            && !scheduler.is_host_waiting();
        if !may_start_more && !scheduler.is_any_runnable(&|id| !state.held.contains_key(&id) && !spins(id)) {
            let last = state.held.values().min_by_key(|(_, instructions)| *instructions)?.0.site;
            if state.held.values().filter(|(held, _)| held.site == last).count() > 1 {
                state.private_sites.insert(last);
            }
            self.release(&mut state, |_, held| held.site == last);
        }
        state.held.contains_key(&id).then_some(state)
    }

    fn limit(&self, state: &State) -> Duration {
        let left = (ALLOWANCE + self.created.elapsed() / 4).saturating_sub(state.lost) / 2;
        if self.spes.load(Relaxed) == 1 { left.min(LONE_LIMIT) } else { left }
    }
}

/// Whether a hold waits for SPEs that the host has yet to start or wake.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hosts {
    Awaited,
    /// A schedule that a seed replays cannot depend on them.
    Ignored,
}

impl Channels {
    /// Whether `command`, which the SPU is about to issue, must wait for [`Self::hold_put`] first.
    #[inline]
    pub(super) fn must_hold(&mut self, spu: &Spu, command: &DmaCommand) -> bool {
        let Some(updates) = self.updates.as_mut().filter(|_| !self.context.has_clock()) else { return false };
        match updates.hold {
            Hold::None if self.mfc.spares(spu, command) => return false,
            Hold::None => {}
            Hold::Wanted(_) => return true,
            Hold::Over => {
                updates.hold = Hold::None;
                return false;
            }
        }
        let Some(mut update) = updates.recognise(command) else { return false };
        let puts = &self.context.shared.environment.held_puts;
        // An SPE that comes late to work in place would otherwise wait until the others had finished theirs.
        update.is_first_of_site =
            update.is_first_of_site && !lock(&puts.state).private_sites.contains(&update.site);
        // A seed passes turns between later gets and puts by itself.
        let is_held =
            update.is_first_of_site || (updates.count.is_power_of_two() && !self.context.takes_turns());
        if is_held {
            updates.hold = Hold::Wanted(update);
        } else if puts.is_any_held.load(SeqCst) {
            puts.meet(&mut lock(&puts.state), &update);
        }
        is_held
    }

    /// Holds the put that made `wrch MFC_Cmd` block, and says whether there was one.
    pub(super) fn hold_put(&mut self, spu: &Spu) -> bool {
        let Some(updates) = &mut self.updates else { return false };
        let Hold::Wanted(update) = &updates.hold else { return false };
        let (update, shared) = (update.clone(), self.context.shared.clone());
        updates.hold = Hold::Over;
        let (puts, is_first) = (&shared.environment.held_puts, update.is_first_of_site);
        puts.begin(shared.id, update, spu.retired);
        if self.context.takes_turns() {
            self.hold_for_turns(spu, puts);
        } else {
            self.hold_thread(puts, (!is_first).then_some(REPEAT_LIMIT));
        }
        puts.release(&mut lock(&puts.state), |id, _| id == shared.id);
        true
    }

    fn hold_for_turns(&self, spu: &Spu, puts: &HeldPuts) {
        let shared = &self.context.shared;
        let scheduler = &*shared.environment.scheduler;
        // The others are likely to need about as many instructions to get here as this SPE did.
        let end = scheduler.latest() + LARGEST_BOUND + LONGEST_SEEDED_HOLD.min(spu.retired / 2);
        while puts.look(shared.id, scheduler, Hosts::Ignored).is_some()
            && scheduler.latest() < end
            && !shared.stop_requested.load(SeqCst)
        {
            self.context.pass_turn(spu, Readiness::Spinning);
        }
    }

    /// With no `fixed_limit`, the hold draws on the system's allowance.
    fn hold_thread(&self, puts: &HeldPuts, fixed_limit: Option<Duration>) {
        let shared = &self.context.shared;
        // The run loop, which comes next, does whatever an earlier request was for. A new request ends the hold: it
        // comes from a debugger, or from a host that waits for this SPE's reaction.
        shared.exit_request.swap(false, SeqCst);
        let (started, mut pause) = (Instant::now(), LOOKS.0);
        while !shared.exit_request.load(SeqCst)
            && !shared.stop_requested.load(SeqCst)
            && let Some(mut state) = puts.look(shared.id, &*shared.environment.scheduler, Hosts::Awaited)
        {
            let (held_for, limit) = (started.elapsed(), fixed_limit.unwrap_or_else(|| puts.limit(&state)));
            if held_for >= limit {
                state.lost += if fixed_limit.is_none() { limit } else { Duration::ZERO };
                return;
            }
            drop(puts.released.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner));
            pause = LOOKS.1.min(2 * pause);
        }
    }
}
