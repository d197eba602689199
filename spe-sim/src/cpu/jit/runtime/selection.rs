//! Chooses what to compile when an address is hot.
//!
//! The blocks of a function become hot at about the same time, and a unit from each would hold the rest of the
//! function again. So a hot address first nominates its function, or else the outermost loop around it that
//! repeats. It gets a unit of its own only if control stays away from the nominee, and that unit is kept
//! small: it ends where its loop does, or where it can rejoin a unit that holds the same code.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spe_isa::{Instruction, Op};

use super::budget::{Budget, Place};
use super::installed::Installed;
use super::profile::Profile;
use crate::cpu::jit::frontend::{Outline, Request};
use crate::cpu::jit::speculation::Blocklist;
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{PC_MASK, Spu};

/// A unit must become hot once more for each this many instructions by which it exceeds its first block, or for
/// each length of that block if it is longer.
const INSTRUCTIONS_PER_WAIT: usize = 200;

/// What is remembered between compilations at one address.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) blocklist: Blocklist,
    pub(crate) compilations: usize,
    /// How often it has been hot since the last compilation.
    times_hot: usize,
    /// The outline of all that can be reached. It is kept from when it is first needed until the next compilation.
    outline: Option<Outline>,
    /// Likewise, the addresses to leave out and the outline of what remains.
    plan: Option<(Vec<u32>, Outline)>,
    /// Whether it has been nominated, and not been reached since.
    is_nominated: bool,
    /// The address that this one nominated when it was last hot, and that one's `last_hot` at the time.
    nominee: Option<(u32, u64)>,
    /// The instructions that had been interpreted when it was last hot.
    last_hot: u64,
}

#[derive(Default)]
pub(crate) struct Selection {
    /// By entry address.
    pub(crate) history: FxHashMap<u32, History>,
    /// The addresses that have been called.
    functions: BTreeSet<u32>,
    /// The units that another thread is compiling: the entry and the outline of each.
    pending: Vec<(u32, Outline)>,
    pub(super) budget: Budget,
}

impl Selection {
    /// Called at the first visit to `spu.pc`.
    pub(super) fn note_first_visit(&mut self, spu: &Spu, ls: &LocalStore) {
        let call = spu.regs[0].preferred().wrapping_sub(4);
        let target = Instruction::decode(ls.fetch(call), spu.cpu).and_then(|branch| match branch.op() {
            Op::Brsl => Some(call.wrapping_add_signed(branch.i16() * 4)),
            Op::Brasl => Some((branch.i16() * 4) as u32),
            Op::Bisl => Some(spu.regs[branch.ra()].preferred()),
            _ => None,
        });
        if target.is_some_and(|target| target & PC_MASK == spu.pc) {
            self.functions.insert(spu.pc);
        }
    }

    /// Whether to compile the unit at `request.entry`, which is hot. If so, returns the addresses to leave out.
    pub(super) fn choose(
        &mut self,
        request: Request<'_>,
        profile: &mut Profile,
        installed: Option<&Installed>,
        place: Place,
    ) -> Option<Vec<u32>> {
        let (pc, now) = (request.entry, self.budget.interpreted);
        let history = self.history.entry(pc).or_default();
        let was_nominated = std::mem::take(&mut history.is_nominated);
        let since_last = now - std::mem::replace(&mut history.last_hot, now);
        history.times_hot += 1;
        if !self.budget.allows(0, place) || self.pending.iter().any(|(_, outline)| outline.covers(pc)) {
            return None;
        }
        let (nominee, is_new) = (history.nominee, history.compilations == 0);
        let is_stranded = nominee.is_some_and(|(root, then)| self.history[&root].last_hot == then);
        if is_new
            && !was_nominated
            && !is_stranded
            && let Some(root) = self.root(request, profile, installed)
        {
            let nominated = self.history.entry(root).or_default();
            nominated.is_nominated = true;
            self.history.entry(pc).or_default().nominee = Some((root, nominated.last_hot));
            profile.make_hot(root);
            return None;
        }
        let is_function = self.functions.contains(&pc);
        let history = self.history.entry(pc).or_default();
        let (left_out, outline) = history.plan.get_or_insert_with(|| {
            let whole = history.outline.take().unwrap_or_else(|| Outline::of(request));
            let mut left_out = Vec::new();
            if !is_function {
                left_out.extend(&whole.loop_exits);
                if let Some(installed) = installed.filter(|installed| installed.covers(pc)) {
                    left_out.extend(
                        whole.return_points.iter().filter(|&&at| at != pc && installed.has_entry(at)),
                    );
                }
            }
            let outline = if left_out.is_empty() {
                whole
            } else {
                Outline::of(Request { left_out: &left_out, ..request })
            };
            (left_out, outline)
        });
        let per_wait = outline.first_block().max(INSTRUCTIONS_PER_WAIT);
        let waits = (outline.instructions - outline.first_block()) / per_wait + 1;
        // A long loop that is nearly all that the program does would otherwise be interpreted for a long time.
        let dominates =
            !was_nominated && 2 * u64::from(profile.hot) * outline.first_block() as u64 >= since_last;
        // The delay grows with each recompilation, so that those never dominate.
        let is_due = history.times_hot >= waits * (history.compilations / 4 + 1);
        (is_due && (self.budget.allows(outline.instructions, place) || dominates)).then(|| left_out.clone())
    }

    /// The address from which a unit would best cover `request.entry`, if that is another.
    fn root(
        &mut self,
        request: Request<'_>,
        profile: &Profile,
        installed: Option<&Installed>,
    ) -> Option<u32> {
        let pc = request.entry;
        let &function = self.functions.range(..=pc).next_back().filter(|&&function| function != pc)?;
        let history = self.history.entry(function).or_default();
        history.outline.get_or_insert_with(|| Outline::of(Request { entry: function, ..request }));
        let outline = self.history.get(&function)?.outline.as_ref().filter(|outline| outline.covers(pc))?;
        let repeats = |start: u32| {
            profile.visits(start) > 1 || self.history.get(&start).is_some_and(|it| it.times_hot > 0)
        };
        let mut starts = std::iter::once(function).chain(outline.loops_around(pc));
        starts.find(|&start| start < pc && repeats(start) && !installed.is_some_and(|it| it.has_entry(start)))
    }

    /// Notes that the unit at `entry` is being compiled, and returns the speculations that it must not make.
    pub(super) fn begin_compilation(&mut self, entry: u32, place: Place) -> &Blocklist {
        let history = self.history.entry(entry).or_default();
        history.compilations += 1;
        (history.times_hot, history.outline) = (0, None);
        let plan = history.plan.take().filter(|_| place == Place::Background);
        self.pending.extend(plan.map(|(_, outline)| (entry, outline)));
        &history.blocklist
    }

    /// Notes that another thread has finished the unit at `entry`.
    pub(super) fn end_compilation(&mut self, entry: u32) {
        self.pending.retain(|&(pending, _)| pending != entry);
    }
}
