//! The checker's view of local store, kept in the SPE's probes: what transfers use, what is code, and what has
//! been written.
//!
//! | A quadword that | Is marked for |
//! |---|---|
//! | An unfinished get writes | Loads, stores and fetches |
//! | An unfinished put or list reads | Stores |
//! | Is code | Stores, and for fetches from a change until the next `sync` |
//! | Is not code | Fetches |

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use spe_isa::{LS_SIZE, LsAddr};
use spe_sim::Image;
use spe_sim::internal::{AccessKind, Probes};

use super::spans::{Spans, local};

/// The latest change to a quadword of code.
struct Patch {
    /// A bit for each word that has changed since the last `sync`; bit 0 is the first word's.
    words: u8,
    store: LsAddr,
}

pub(super) struct Shadow {
    probes: Arc<Probes>,
    /// The program's executable sections, in whole quadwords.
    program_code: Spans,
    /// Those, and whatever else has run since it was last replaced.
    code: Spans,
    /// Covers `code`, so that most transfers need no search.
    code_bounds: Range<u32>,
    /// By the quadword's address.
    patches: BTreeMap<u32, Patch>,
    /// Memory counts as uninitialised only below this address.
    pub(super) history_end: u32,
}

impl Deref for Shadow {
    type Target = Probes;

    #[inline(always)]
    fn deref(&self) -> &Probes {
        &self.probes
    }
}

/// The whole quadwords that `range` overlaps.
fn rounded(range: &Range<u32>) -> Range<u64> {
    u64::from(range.start & !15)..u64::from(range.end).next_multiple_of(16).min(LS_SIZE.into())
}

fn quad_at(address: LsAddr) -> Range<u32> {
    address.0 & !15..(address.0 & !15) + 16
}

impl Shadow {
    pub(super) fn new(probes: Arc<Probes>) -> Shadow {
        let (program_code, code, patches) = Default::default();
        Shadow { probes, program_code, code, code_bounds: 0..0, patches, history_end: LS_SIZE }
    }

    /// Resets the marks for a new program. Initialised memory stays so, since a program may use what the host
    /// or an earlier program left.
    pub(super) fn load(&mut self, image: &Image) {
        *self = Shadow::new(self.probes.clone());
        self.writes().synchronise();
        for segment in image.segments() {
            self.mark_initialised(segment.address..segment.address.saturating_add(segment.size));
        }
        let sections = image.sections().iter().filter(|section| section.executable);
        let mut code: Vec<_> = sections.filter_map(|code| Some((code.address?, code.size))).collect();
        if code.is_empty() {
            let segments = image.segments().iter().filter(|segment| segment.executable);
            code.extend(segments.map(|code| (code.address, code.file_size)));
        }
        for (start, size) in code.into_iter().filter(|&(_, size)| size != 0) {
            self.program_code.insert(rounded(&(start..start.saturating_add(size))));
        }
        self.code = self.program_code.clone();
        self.code_bounds = local(&self.code.bounds());
        self.set_fetch_marks(0..LS_SIZE);
        self.clear_transfers(0..LS_SIZE);
    }

    #[inline(always)]
    fn may_hold_code(&self, range: &Range<u32>) -> bool {
        range.start < self.code_bounds.end && self.code_bounds.start < range.end
    }

    /// Marks the destination of a get.
    #[inline]
    pub(super) fn mark_get(&self, range: Range<u32>) {
        self.set_marks(AccessKind::Load, range.clone());
        self.set_marks(AccessKind::Store, range.clone());
        if self.may_hold_code(&range) {
            self.set_fetch_marks(range);
        }
    }

    /// Marks the source of a put, or the elements of a list.
    #[inline]
    pub(super) fn mark_put(&self, range: Range<u32>) {
        self.set_marks(AccessKind::Store, range);
    }

    /// Undoes [`Self::mark_get`] and [`Self::mark_put`] for every quadword that `range` overlaps.
    #[inline]
    pub(super) fn clear_transfers(&self, range: Range<u32>) {
        self.clear_marks(AccessKind::Load, range.clone());
        self.clear_marks(AccessKind::Store, range.clone());
        if self.may_hold_code(&range) {
            let whole = rounded(&range);
            for code in self.code.within(whole.clone()) {
                self.set_marks(AccessKind::Store, local(&code));
                self.clear_fetch_marks(local(&code));
            }
            self.patches.range(local(&whole)).for_each(|(&quad, _)| self.set_fetch_marks(quad..quad + 16));
        }
    }

    /// Records that a get begins to write `range`, which replaces any stores there, and any code that is not the
    /// program's own.
    #[inline]
    pub(super) fn begin_get(&mut self, range: Range<u32>) {
        self.mark_initialised(range.clone());
        if self.may_hold_code(&range) {
            let whole = rounded(&range);
            self.patches.retain(|&quad, _| !whole.contains(&quad.into()));
            self.forget_code(whole);
        }
    }

    /// Takes what is not the program's own code in `whole` out of `code`.
    fn forget_code(&mut self, whole: Range<u64>) {
        if self.code.iter().eq(self.program_code.iter()) {
            return;
        }
        let mut kept = self.program_code.clone();
        self.code
            .within(0..whole.start)
            .chain(self.code.within(whole.end..u64::MAX))
            .for_each(|span| kept.insert(span));
        self.set_fetch_marks(local(&whole));
        self.code_bounds = local(&kept.bounds());
        self.code = kept;
    }

    pub(super) fn is_code(&self, address: LsAddr) -> bool {
        self.code.within(rounded(&quad_at(address))).next().is_some()
    }

    /// Records that the quadword at `pc`, which no get is writing, has run. Later fetches need no check.
    pub(super) fn add_code(&mut self, pc: LsAddr) {
        self.code.insert(rounded(&quad_at(pc)));
        self.code_bounds = local(&self.code.bounds());
        self.set_marks(AccessKind::Store, quad_at(pc));
        self.clear_fetch_marks(quad_at(pc));
    }

    #[inline]
    pub(super) fn mark_initialised(&self, range: Range<u32>) {
        self.writes().mark_written(range);
    }

    /// The longest uninitialised part of `range`.
    #[inline]
    pub(super) fn longest_uninitialised(&self, range: Range<u32>) -> Option<Range<u32>> {
        let end = range.end.min(self.history_end);
        if self.writes().is_all_written(range.start..end) {
            return None;
        }
        let (mut longest, mut start) = (0..0, range.start);
        for quad in (range.start & !15..end).step_by(16) {
            let next = end.min(quad + 16);
            if self.writes().is_written(LsAddr(quad)) {
                start = next;
            } else if (start..next).len() >= longest.len() {
                longest = start..next;
            }
        }
        Some(longest)
    }

    /// If the instruction at `pc` has been modified since the last `sync`, returns the address of the store.
    /// Each modification is returned once.
    pub(super) fn fetch(&mut self, pc: LsAddr) -> Option<LsAddr> {
        if !self.is_code(pc) {
            let store = self.writes().unsynchronised_store(pc)?;
            self.mark_initialised(quad_at(pc));
            return Some(store);
        }
        let bit = 1 << (pc.0 / 4 % 4);
        let patch = self.patches.get_mut(&(pc.0 & !15)).filter(|patch| patch.words & bit != 0)?;
        patch.words &= !bit;
        Some(patch.store)
    }

    /// Records that the instruction at `store` changes these words of a quadword of code. The others stay
    /// valid, since a variable may share a quadword with instructions.
    pub(super) fn patch(&mut self, quad: LsAddr, store: LsAddr, words: u8) {
        let patch = self.patches.entry(quad.0).or_insert(Patch { words, store });
        *patch = Patch { words: patch.words | words, store };
        self.set_fetch_marks(quad_at(quad));
    }

    /// Models `sync`: the SPU discards the instructions that it has prefetched. `is_in_use` says whether an
    /// unfinished transfer uses a quadword.
    pub(super) fn synchronise(&mut self, is_in_use: impl Fn(LsAddr) -> bool) {
        self.writes().synchronise();
        for quad in std::mem::take(&mut self.patches).into_keys().map(LsAddr) {
            // Memory that held code once may be data from now on, so it is code again only when it runs again.
            self.forget_code(rounded(&quad_at(quad)));
            if !is_in_use(quad) {
                self.clear_transfers(quad_at(quad));
            }
        }
    }
}
