//! A cache of what each block of compiled code does to each state of the pipeline, as in Schnarr and Larus's
//! FastSim.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spe_isa::LS_SIZE;
use spe_sim::internal::TraceEntry;

use super::cycle_log::Issue;
use super::pipeline::State;

/// The cache is full with this many states or transitions, or with this many instructions in its transitions.
/// That is enough for a local store full of branchy code, and takes a few tens of megabytes.
const MAX_TRANSITIONS: usize = 1 << 16;
const MAX_ISSUES: usize = 1 << 19;
/// The bounds of [`Transitions::recent`]'s length, and how many times the number of transitions it aims at.
const RECENT_LENGTHS: Range<usize> = 1 << 7..1 << 15;
const RECENT_PER_TRANSITION: usize = 8;

/// The number of a [`State`] in the cache.
pub(super) type StateId = u32;

/// What a block's timing depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    from: StateId,
    block: u32,
    /// The target of the `hbr` that ends the block, or [`Self::NO_TARGET`].
    hint_target: u32,
}

impl Key {
    const NO_TARGET: u32 = u32::MAX;

    /// The key of a block that does not end in `hbr`.
    #[inline(always)]
    pub(super) fn plain(from: StateId, entry: &TraceEntry) -> Key {
        Key { from, block: entry.block, hint_target: Key::NO_TARGET }
    }

    /// The key of a block that does.
    #[inline(always)]
    pub(super) fn with_hint(from: StateId, entry: &TraceEntry) -> Key {
        Key { from, block: entry.block, hint_target: entry.value & (LS_SIZE - 4) }
    }

    /// Each lookup has to wait for the state that the last one found, so the state is added after the slow part.
    #[inline(always)]
    fn index(&self, length: usize) -> usize {
        let scrambled = (self.block ^ self.hint_target << 12).wrapping_mul(0x9E37_79B9) >> 16;
        (scrambled + self.from) as usize & (length - 1)
    }
}

/// One run of a block from one state.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Transition {
    key: Key,
    pub(super) to: StateId,
    pub(super) cycles: u32,
    pub(super) instructions: u32,
    /// Transitions are numbered from 0, in the order of their first runs.
    pub(super) number: u32,
}

impl Transition {
    /// Fills unused places. It starts from a state that never exists.
    const NONE: Transition = Transition {
        key: Key { from: StateId::MAX, block: 0, hint_target: 0 },
        to: 0,
        cycles: 0,
        instructions: 0,
        number: 0,
    };
}

pub(crate) struct Transitions {
    states: Vec<Arc<State>>,
    state_ids: FxHashMap<Arc<State>, StateId>,
    all: FxHashMap<Key, Transition>,
    /// A direct-mapped cache of `all`, whose lookups are several times as fast. Its length is a power of two.
    recent: Vec<Transition>,
    issues: Vec<Issue>,
    /// For each transition, its part of `issues`.
    issue_ranges: Vec<Range<usize>>,
}

impl Default for Transitions {
    fn default() -> Transitions {
        Transitions {
            states: Vec::new(),
            state_ids: FxHashMap::default(),
            all: FxHashMap::default(),
            recent: vec![Transition::NONE; RECENT_LENGTHS.start],
            issues: Vec::new(),
            issue_ranges: Vec::new(),
        }
    }
}

impl Transitions {
    /// How the instructions of the transition with this number issue.
    pub(crate) fn issues(&self, number: u32) -> &[Issue] {
        &self.issues[self.issue_ranges[number as usize].clone()]
    }

    /// How many transitions there are.
    pub(crate) fn count(&self) -> usize {
        self.issue_ranges.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.states.len().max(self.all.len()) >= MAX_TRANSITIONS || self.issues.len() >= MAX_ISSUES
    }

    pub(super) fn state(&self, id: StateId) -> &State {
        &self.states[id as usize]
    }

    pub(super) fn intern(&mut self, state: State) -> StateId {
        if let Some(&id) = self.state_ids.get(&state) {
            return id;
        }
        let (state, id) = (Arc::new(state), self.states.len() as StateId);
        self.states.push(state.clone());
        self.state_ids.insert(state, id);
        id
    }

    /// Finds a transition among the recent ones. The trace does not say whether a block ends in `hbr`, but a
    /// block is only ever stored under one kind of key, so both kinds can be tried.
    #[inline(always)]
    pub(super) fn find_recent(&self, from: StateId, entry: &TraceEntry) -> Option<&Transition> {
        let recent: &[Transition] = &self.recent;
        let key = Key::plain(from, entry);
        let transition = &recent[key.index(recent.len())];
        if transition.key == key {
            return Some(transition);
        }
        let key = Key::with_hint(from, entry);
        let transition = &recent[key.index(recent.len())];
        if transition.key == key { Some(transition) } else { None }
    }

    /// Finds any transition, and makes it a recent one.
    pub(super) fn find(&mut self, from: StateId, entry: &TraceEntry) -> Option<Transition> {
        let keys = [Key::plain(from, entry), Key::with_hint(from, entry)];
        let transition = *keys.iter().find_map(|key| self.all.get(key))?;
        self.make_recent(transition);
        Some(transition)
    }

    pub(super) fn insert(&mut self, key: Key, issues: &[Issue], to: State) -> Transition {
        let transition = Transition {
            key,
            to: self.intern(to),
            cycles: issues.iter().map(Issue::cycles).sum::<u64>() as u32,
            instructions: issues.len() as u32,
            number: self.issue_ranges.len() as u32,
        };
        self.issue_ranges.push(self.issues.len()..self.issues.len() + issues.len());
        self.issues.extend_from_slice(issues);
        self.all.insert(key, transition);
        if self.recent.len() < RECENT_LENGTHS.end.min(self.all.len() * RECENT_PER_TRANSITION) {
            self.recent = vec![Transition::NONE; 2 * self.recent.len()];
        }
        self.make_recent(transition);
        transition
    }

    fn make_recent(&mut self, transition: Transition) {
        let index = transition.key.index(self.recent.len());
        self.recent[index] = transition;
    }
}
