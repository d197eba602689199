//! Decides whether a breakpoint or watchpoint stops one thread, in the present or in a replay.

use std::collections::BTreeMap;

use super::access::MemoryAccess;
use super::plan::{Plan, StopInfo};
use super::points::Points;
use super::puts::Put;
use super::state::{CheckedBreakpoints, Focus};
use super::{Access, Cause, Point, PointId, Reason, SpeState, ThreadId, Watch, WatchHit, WatchKind};
use crate::dwarf::{Address, Target};

/// Whether reaching a point adds to its hit count. It does not while history is searched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HitCounting {
    Count,
    Skip,
}

pub(super) struct PointChecker {
    thread: ThreadId,
    /// An index into [`Points::programs`].
    program: usize,
    /// The [`Points::generation`] from which `addresses` and `watches` were computed.
    generation: Option<u64>,
    addresses: Vec<u32>,
    /// Those on local store, and those on main storage.
    pub(super) watches: Vec<Watch>,
    pub(super) main_watches: Vec<Watch>,
    /// The puts to those that have not been checked yet.
    pub(super) puts: Vec<Put>,
    /// The watched bytes when they were last checked.
    values: BTreeMap<PointId, Vec<u8>>,
    /// Accesses to watched bytes that have not been checked yet.
    pub(super) accesses: Vec<MemoryAccess>,
    /// The access that the next instruction will make to watched bytes, and the instruction count before it.
    pending_access: Option<(u64, MemoryAccess)>,
}

fn watched_bytes(state: &SpeState, watch: &Watch) -> Vec<u8> {
    let mut bytes = vec![0; watch.len as usize];
    state.read_ls(watch.address.number() as u32, &mut bytes);
    bytes
}

impl PointChecker {
    pub(super) fn new(thread: ThreadId, program: usize) -> PointChecker {
        let (addresses, watches, values, accesses) = Default::default();
        PointChecker {
            thread,
            program,
            generation: None,
            addresses,
            watches,
            main_watches: Vec::new(),
            puts: Vec::new(),
            values,
            accesses,
            pending_access: None,
        }
    }

    pub(super) fn program(&self) -> usize {
        self.program
    }

    /// Forgets the watched bytes, so that changes up to now hit no watchpoint.
    pub(super) fn forget_watched_values(&mut self) {
        (self.generation, self.pending_access) = (None, None);
        self.values.clear();
        self.accesses.clear();
        self.puts.clear();
    }

    /// Catches up with changes to the points. Returns whether there were any.
    pub(super) fn update(&mut self, points: &Points, state: &SpeState) -> bool {
        if self.generation.replace(points.generation) == Some(points.generation) {
            return false;
        }
        let mut known = std::mem::take(&mut self.values);
        (self.addresses, self.watches, self.main_watches) = Default::default();
        for point in points.table.values().filter(|point| point.applies_to(self.thread)) {
            self.addresses.extend(point.places_in(self.program).map(|at| at.place.address));
            self.addresses
                .extend(point.scope.iter().flat_map(|scope| scope.exit.breakpoints(&state.program)));
            if let Some(watch @ Watch { address: Address::Main(_), .. }) = point.watch() {
                self.main_watches.push(watch.clone());
            } else if let Some(watch) = point.watch() {
                self.watches.push(watch.clone());
                self.values
                    .insert(point.id, known.remove(&point.id).unwrap_or_else(|| watched_bytes(state, watch)));
            }
        }
        true
    }

    /// The addresses at which the SPE must return to the agent.
    pub(super) fn breakpoints(&self, plan: Option<&Plan>) -> Vec<u32> {
        self.addresses.iter().copied().chain(plan.into_iter().flat_map(Plan::breakpoints)).collect()
    }

    /// The instruction count by which the SPE must return to the agent.
    pub(super) fn next_deadline(&mut self, plan: Option<&Plan>, state: &SpeState) -> u64 {
        let next = state.instruction_at(state.pc()).filter(|_| !self.watches.is_empty());
        let access = next.and_then(|next| MemoryAccess::of(next, state.pc(), &state.processor.registers));
        let access = access.filter(|access| self.watches.iter().any(|watch| access.triggers(watch)));
        self.pending_access = access.map(|access| (state.instructions(), access));
        if access.is_some() || plan.is_some_and(Plan::is_single_stepping) {
            state.instructions() + 1
        } else {
            u64::MAX
        }
    }

    /// Decides whether a thread that is going forward stops here. It checks watchpoints, then breakpoints
    /// that are not yet `checked`, and then the plan.
    pub(super) fn check_stop(
        &mut self,
        points: &mut Points,
        checked: &mut Option<CheckedBreakpoints>,
        plan: Option<&mut Plan>,
        state: &SpeState,
    ) -> Option<StopInfo> {
        let watched = self.watch_hits(points, state, HitCounting::Count);
        // A breakpoint at the same instruction is reported by the next call.
        if let Some(stop_info) = watched.or_else(|| self.ended_scopes(points, state)) {
            return Some(stop_info);
        }
        let moment = state.moment();
        let rank = checked.filter(|checked| checked.moment == moment).map(|checked| checked.rank);
        let hit = self.breakpoint_hits(points, state, rank, HitCounting::Count);
        *checked = Some(CheckedBreakpoints {
            moment,
            rank: hit.as_ref().map_or(CheckedBreakpoints::ALL, |hit| state.rank(&hit.focus)),
        });
        hit.or_else(|| plan?.advance(state))
    }

    pub(super) fn watch_hits(
        &mut self,
        points: &mut Points,
        state: &SpeState,
        counting: HitCounting,
    ) -> Option<StopInfo> {
        let done = self
            .pending_access
            .take_if(|(before, _)| *before < state.instructions())
            .map(|(_, access)| access);
        let accesses: Vec<MemoryAccess> = done.into_iter().chain(self.accesses.drain(..)).collect();
        let mut hits = Vec::new();
        for (id, value) in &mut self.values {
            let Some(watch) = points.table.get(id).and_then(Point::watch) else { continue };
            let old = std::mem::replace(value, watched_bytes(state, watch));
            let changed = old != *value && watch.kind != WatchKind::Read;
            let mut own = accesses.iter().filter(|access| access.triggers(watch));
            let (access, cause) = if changed {
                // A host's write through a pointer causes no event, so a change with no known write came from
                // outside.
                let write = own.rfind(|access| access.kind == Access::Write);
                (Access::Write, write.map_or(Cause::Outside, |access| access.cause(state)))
            } else if let Some(access) = own.next().filter(|_| watch.kind != WatchKind::Write) {
                (access.kind, access.cause(state))
            } else {
                continue;
            };
            if let Some((point, error)) = hit(points, *id, state, counting) {
                hits.push(WatchHit { point, access, old, new: value.clone(), cause, error });
            }
        }
        for put in self.puts.drain(..) {
            let points_hit = put_hits(points, &put, state, counting);
            hits.extend(
                points_hit.into_iter().filter_map(|point| put.hit(point, [].iter(), state, &state.program)),
            );
        }
        (!hits.is_empty()).then(|| Reason::Watchpoint(hits).into())
    }

    /// Whether [`Self::check_stop`] has a point to consider here.
    pub(super) fn may_stop(&self, checked: Option<CheckedBreakpoints>, state: &SpeState) -> bool {
        let is_checked = checked.is_some_and(|it| it.moment == state.moment());
        !is_checked && self.addresses.contains(&state.pc())
            || self.pending_access.is_some()
            || !self.accesses.is_empty()
            || !self.puts.is_empty()
            || self
                .values
                .values()
                .zip(&self.watches)
                .any(|(value, watch)| *value != watched_bytes(state, watch))
    }

    fn ended_scopes(&mut self, points: &mut Points, state: &SpeState) -> Option<StopInfo> {
        let own = points.table.values_mut().filter(|point| point.applies_to(self.thread));
        for exit in own.filter_map(|point| Some(&mut point.scope.as_mut()?.exit)) {
            if exit.follow_jump(state) {
                self.addresses.push(exit.place.address);
            }
        }
        let has_ended = |point: &&Point| {
            point.applies_to(self.thread) && point.scope.is_some_and(|scope| scope.exit.is_reached(state))
        };
        let ended: Vec<_> = points.table.values().filter(has_ended).map(|point| point.id).collect();
        ended.iter().for_each(|&id| drop(points.remove(id)));
        (!ended.is_empty()).then(|| Reason::WatchOutOfScope(ended).into())
    }

    /// Finds the breakpoints that stop the thread here. Several lines may begin at one instruction: this
    /// takes the first that stops and whose [rank](SpeState::rank) is above `checked`.
    pub(super) fn breakpoint_hits(
        &self,
        points: &mut Points,
        state: &SpeState,
        checked: Option<usize>,
        counting: HitCounting,
    ) -> Option<StopInfo> {
        if !self.addresses.contains(&state.pc()) {
            return None;
        }
        let candidates = points.table.values().filter(|point| point.applies_to(self.thread));
        let here = candidates.filter_map(|point| {
            let focus = Focus::on(point.places_in(self.program).find(|at| state.is_at(at.place))?);
            Some((state.rank(&focus), point.id, focus))
        });
        let mut here: Vec<_> = here.filter(|&(rank, ..)| Some(rank) > checked).collect();
        here.sort_by_key(|&(rank, ..)| rank);
        here.chunk_by(|a, b| a.0 == b.0).find_map(|same_line| {
            let (mut stopping, mut error, mut shown) = (Vec::new(), None, None);
            for (_, id, focus) in same_line {
                let focused = SpeState { focus: focus.clone(), ..state.clone() };
                if let Some((point, failure)) = hit(points, *id, &focused, counting) {
                    stopping.push(point);
                    (error, shown) = (error.or(failure), shown.or(Some(focused.focus)));
                }
            }
            Some(StopInfo { focus: shown?, reason: Reason::Breakpoint { points: stopping, error } })
        })
    }
}

/// The watchpoints that `put` stops at, each with any error from its condition.
pub(super) fn put_hits(
    points: &mut Points,
    put: &Put,
    state: &SpeState,
    counting: HitCounting,
) -> Vec<(Point, Option<String>)> {
    let triggered: Vec<_> = points.triggered_by(put).collect();
    triggered.into_iter().filter_map(|id| hit(points, id, state, counting)).collect()
}

/// Applies a point's condition and ignore count. If it stops the program, returns the point and any error
/// from its condition.
fn hit(
    points: &mut Points,
    id: PointId,
    state: &SpeState,
    counting: HitCounting,
) -> Option<(Point, Option<String>)> {
    let point = points.table.get_mut(&id)?;
    let error = match point.condition_holds(state, &points.variables) {
        Ok(false) => return None,
        result => result.err(),
    };
    if counting == HitCounting::Skip {
        return Some((point.clone(), error));
    }
    point.hits += 1;
    if point.options.ignore != 0 && error.is_none() {
        point.options.ignore -= 1;
        return None;
    }
    Some((if point.options.temporary { points.remove(id)? } else { point.clone() }, error))
}
