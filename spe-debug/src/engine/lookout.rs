//! Decides whether a breakpoint or watchpoint stops one thread, in the present or in a replay.

use std::collections::BTreeMap;

use spe_isa::{Instruction, LS_SIZE, Quad};
use spe_sim::{DmaCommand, Ea};

use super::plan::{Arrival, Plan};
use super::points::Points;
use super::state::{Focus, Passed};
use super::{Access, Cause, Point, PointId, Reason, SpeState, ThreadId, Watch, WatchHit, WatchKind};
use crate::dwarf::{Target, quadword_used};

/// One use of local store.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) access: Access,
    pub(super) ls: u32,
    pub(super) size: u32,
    pub(super) by: Toucher,
}

#[derive(Clone, Copy)]
pub(super) enum Toucher {
    Instruction(u32),
    Dma(DmaCommand, Ea),
    LibraryCall,
    Outside,
}

impl Touch {
    /// What `instruction` is about to do, if it is a load or a store.
    pub(super) fn of(instruction: Instruction, pc: u32, registers: &[Quad; 128]) -> Option<Touch> {
        let ls = quadword_used(instruction, pc, |number| registers[number])?;
        let access = if instruction.writes().is_some() { Access::Read } else { Access::Write };
        Some(Touch { access, ls, size: 16, by: Toucher::Instruction(pc) })
    }

    /// Either may wrap at the end of local store.
    pub(super) fn concerns(&self, watch: &Watch) -> bool {
        let starts_within = |start: u32, other: u32, len: u32| start.wrapping_sub(other) % LS_SIZE < len;
        watch.kind.covers(self.access)
            && (starts_within(self.ls, watch.address, watch.len)
                || starts_within(watch.address, self.ls, self.size))
    }

    fn cause(&self, state: &SpeState) -> Cause {
        match self.by {
            Toucher::Instruction(pc) => Cause::Instruction(state.site(pc)),
            Toucher::Dma(command, ea) => {
                Cause::Dma { command, site: state.site(command.pc.0), ls: self.ls, ea, size: self.size }
            }
            Toucher::LibraryCall => Cause::LibraryCall,
            Toucher::Outside => Cause::Outside,
        }
    }
}

/// Whether passing a point counts as a hit. Searching history does not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    Yes,
    No,
}

pub(super) struct Lookout {
    thread: ThreadId,
    /// An index into [`Points::programs`].
    program: usize,
    /// That of the points from which the rest was worked out.
    generation: Option<u64>,
    addresses: Vec<u32>,
    pub(super) watches: Vec<Watch>,
    /// The watched bytes as they last were.
    values: BTreeMap<PointId, Vec<u8>>,
    /// Uses of watched bytes that have not been judged.
    pub(super) touches: Vec<Touch>,
    /// What the next instruction will do to watched bytes, and the count before it.
    coming: Option<(u64, Touch)>,
}

fn watched_bytes(state: &SpeState, watch: &Watch) -> Vec<u8> {
    let mut bytes = vec![0; watch.len as usize];
    state.read_ls(watch.address, &mut bytes);
    bytes
}

impl Lookout {
    pub(super) fn new(thread: ThreadId, program: usize) -> Lookout {
        let (addresses, watches, values, touches) = Default::default();
        Lookout { thread, program, generation: None, addresses, watches, values, touches, coming: None }
    }

    pub(super) fn program(&self) -> usize {
        self.program
    }

    /// Takes watched bytes as they now are, whatever has changed them.
    pub(super) fn forget_values(&mut self) {
        (self.generation, self.coming) = (None, None);
        self.values.clear();
        self.touches.clear();
    }

    /// Catches up with changes to the points, and says whether there were any.
    pub(super) fn update(&mut self, points: &Points, state: &SpeState) -> bool {
        if self.generation.replace(points.generation) == Some(points.generation) {
            return false;
        }
        let mut known = std::mem::take(&mut self.values);
        (self.addresses, self.watches) = Default::default();
        for point in points.table.values().filter(|point| point.applies_to(self.thread)) {
            self.addresses.extend(point.places_in(self.program).map(|at| at.place.address));
            self.addresses
                .extend(point.scope.iter().flat_map(|scope| scope.exit.breakpoints(&state.program)));
            if let Some(watch) = point.watch() {
                self.watches.push(watch.clone());
                self.values
                    .insert(point.id, known.remove(&point.id).unwrap_or_else(|| watched_bytes(state, watch)));
            }
        }
        true
    }

    /// The addresses before which the SPE must come back.
    pub(super) fn breakpoints(&self, plan: Option<&Plan>) -> Vec<u32> {
        self.addresses.iter().copied().chain(plan.into_iter().flat_map(Plan::breakpoints)).collect()
    }

    /// The count by which it must come back.
    pub(super) fn appointment(&mut self, plan: Option<&Plan>, state: &SpeState) -> u64 {
        let next = state.instruction_at(state.pc()).filter(|_| !self.watches.is_empty());
        let touch = next.and_then(|next| Touch::of(next, state.pc(), &state.processor.registers));
        let touch = touch.filter(|touch| self.watches.iter().any(|watch| touch.concerns(watch)));
        self.coming = touch.map(|touch| (state.instructions(), touch));
        if touch.is_some() || plan.is_some_and(Plan::steps_singly) {
            state.instructions() + 1
        } else {
            u64::MAX
        }
    }

    /// Going forward: watchpoints, then breakpoints that have not been `passed`, then the plan.
    pub(super) fn judge(
        &mut self,
        points: &mut Points,
        passed: &mut Option<Passed>,
        plan: Option<&mut Plan>,
        state: &SpeState,
    ) -> Option<Arrival> {
        let watched = self.watch_hits(points, state, Counting::Yes);
        // A breakpoint at the same moment is reported next.
        if let Some(arrival) = watched.or_else(|| self.ended_scopes(points, state)) {
            return Some(arrival);
        }
        let moment = state.moment();
        let rank = passed.filter(|passed| passed.moment == moment).map(|passed| passed.rank);
        let hit = self.breakpoint_hits(points, state, rank, Counting::Yes);
        *passed =
            Some(Passed { moment, rank: hit.as_ref().map_or(Passed::ALL, |hit| state.rank(&hit.focus)) });
        hit.or_else(|| plan?.advance(state))
    }

    pub(super) fn watch_hits(
        &mut self,
        points: &mut Points,
        state: &SpeState,
        counting: Counting,
    ) -> Option<Arrival> {
        let done = self.coming.take_if(|(before, _)| *before < state.instructions()).map(|(_, touch)| touch);
        let touches: Vec<Touch> = done.into_iter().chain(self.touches.drain(..)).collect();
        let mut hits = Vec::new();
        for (id, value) in &mut self.values {
            let Some(watch) = points.table.get(id).and_then(Point::watch) else { continue };
            let old = std::mem::replace(value, watched_bytes(state, watch));
            let changed = old != *value && watch.kind != WatchKind::Read;
            let mut own = touches.iter().filter(|touch| touch.concerns(watch));
            let (access, cause) = if changed {
                // A host may write through a pointer, which leaves no trace.
                let write = own.rfind(|touch| touch.access == Access::Write);
                (Access::Write, write.map_or(Cause::Outside, |touch| touch.cause(state)))
            } else if let Some(touch) = own.next().filter(|_| watch.kind != WatchKind::Write) {
                (touch.access, touch.cause(state))
            } else {
                continue;
            };
            if let Some((point, error)) = hit(points, *id, state, counting) {
                hits.push(WatchHit { point, access, old, new: value.clone(), cause, error });
            }
        }
        (!hits.is_empty()).then(|| Reason::Watchpoint(hits).into())
    }

    fn ended_scopes(&mut self, points: &mut Points, state: &SpeState) -> Option<Arrival> {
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

    /// The breakpoints of the first line that stops here, of those whose rank is above `passed`.
    pub(super) fn breakpoint_hits(
        &self,
        points: &mut Points,
        state: &SpeState,
        passed: Option<usize>,
        counting: Counting,
    ) -> Option<Arrival> {
        if !self.addresses.contains(&state.pc()) {
            return None;
        }
        let candidates = points.table.values().filter(|point| point.applies_to(self.thread));
        let here = candidates.filter_map(|point| {
            let focus = Focus::on(point.places_in(self.program).find(|at| state.is_at(at.place))?);
            Some((state.rank(&focus), point.id, focus))
        });
        let mut here: Vec<_> = here.filter(|&(rank, ..)| Some(rank) > passed).collect();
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
            Some(Arrival { focus: shown?, reason: Reason::Breakpoint { points: stopping, error } })
        })
    }
}

/// Gives the point if it stops the program, with the reason why its condition could not be evaluated.
fn hit(
    points: &mut Points,
    id: PointId,
    state: &SpeState,
    counting: Counting,
) -> Option<(Point, Option<String>)> {
    let point = points.table.get_mut(&id)?;
    let error = match point.condition_holds(state, &points.variables) {
        Ok(false) => return None,
        verdict => verdict.err(),
    };
    if counting == Counting::No {
        return Some((point.clone(), error));
    }
    point.hits += 1;
    if point.options.ignore != 0 && error.is_none() {
        point.options.ignore -= 1;
        return None;
    }
    Some((if point.options.temporary { points.remove(id)? } else { point.clone() }, error))
}
