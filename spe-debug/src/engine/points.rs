//! Breakpoints and watchpoints, which are called points when either is meant.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use spe_isa::LS_SIZE;
use spe_sim::Image;

use super::condition::Parsed;
use super::plan::{Return, frame_at};
use super::puts::Put;
use super::{Access, Debugger, Error, ThreadId};
use crate::dwarf::{Address, BreakPlace, FrameId, Place, Program};
use crate::expr::Variables;

/// The number of a breakpoint or watchpoint, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PointId(pub(crate) u32);

impl fmt::Display for PointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where to stop. It is looked up in each program that an SPE runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// One instruction. With no overlay named, it is whichever code is at the address.
    Address(Place),
    /// After the prologue of each function of this name, and at each inlined copy. A label will do.
    Function(String),
    /// The start of a line, or of the next that has code. `file` may be any tail of the path.
    Line { file: String, line: u32 },
}

impl Location {
    pub(crate) fn places_in(&self, program: &Program) -> Result<Vec<BreakPlace>, Error> {
        Ok(match self {
            Location::Address(Place { address, .. }) if address % 4 != 0 || *address >= LS_SIZE => {
                return Err(Error::BadAddress(*address));
            }
            Location::Address(place) => vec![program.describe(*place)],
            Location::Function(name) => program.function_places(name)?,
            Location::Line { file, line } => program.line_places(file, *line)?,
        })
    }
}

/// Which accesses a watchpoint stops at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WatchKind {
    /// A write that changes them.
    Write,
    /// A load of their quadword, or a `put`.
    Read,
    /// Any read or write, even one that leaves the bytes the same.
    Access,
}

impl WatchKind {
    pub(super) fn covers(self, access: Access) -> bool {
        !matches!((self, access), (WatchKind::Write, Access::Read) | (WatchKind::Read, Access::Write))
    }
}

/// Bytes to watch. Of those in main storage, only puts are seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Watch {
    /// The expression that the user gave, for display only.
    pub(crate) expression: String,
    pub(crate) address: Address,
    pub(crate) len: u32,
    pub(crate) kind: WatchKind,
}

/// The options that breakpoints and watchpoints share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PointOptions {
    pub(crate) disabled: bool,
    /// It is deleted when it first stops the program.
    pub(crate) temporary: bool,
    /// A C expression. While that is false, the point neither stops nor counts a hit.
    pub(crate) condition: Option<String>,
    /// The only thread that it applies to.
    pub(crate) thread: Option<ThreadId>,
    /// How many more hits go by without a stop.
    pub(crate) ignore: u64,
}

/// A breakpoint or watchpoint.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub(crate) id: PointId,
    pub(crate) kind: PointKind,
    pub(crate) options: PointOptions,
    /// How often it has been hit since the program started, ignored hits included.
    pub(crate) hits: u64,
    /// For each of a breakpoint's places, the index of its program.
    programs: Vec<usize>,
    pub(super) scope: Option<Scope>,
    pub(super) parsed: Parsed,
}

/// The frame of a watched local variable.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scope {
    pub(super) frame: FrameId,
    /// The frame's PC when the watchpoint was set. Names in the condition are resolved there.
    pub(super) place: Place,
    pub(super) exit: Return,
}

/// The two kinds of [`Point`].
#[derive(Clone, Debug)]
pub(crate) enum PointKind {
    /// With no places, it is pending: no program so far has the location.
    Breakpoint {
        location: Location,
        places: Vec<BreakPlace>,
    },
    Watchpoint(Watch),
}

impl Point {
    pub(super) fn applies_to(&self, thread: ThreadId) -> bool {
        !self.options.disabled && self.options.thread.is_none_or(|only| only == thread)
    }

    /// A breakpoint's places in all programs.
    pub(crate) fn places(&self) -> &[BreakPlace] {
        match &self.kind {
            PointKind::Breakpoint { places, .. } => places,
            PointKind::Watchpoint(_) => &[],
        }
    }

    pub(crate) fn watch(&self) -> Option<&Watch> {
        match &self.kind {
            PointKind::Watchpoint(watch) => Some(watch),
            PointKind::Breakpoint { .. } => None,
        }
    }

    pub(super) fn places_in(&self, program: usize) -> impl Iterator<Item = &BreakPlace> {
        let places = self.places().iter().zip(&self.programs);
        places.filter(move |(_, own)| **own == program).map(|(place, _)| place)
    }

    fn look_up(&mut self, index: usize, program: &Program) -> Result<(), Error> {
        if let PointKind::Breakpoint { location, places } = &mut self.kind {
            places.extend(location.places_in(program)?);
            self.programs.resize(places.len(), index);
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Points {
    pub(super) table: BTreeMap<PointId, Point>,
    pub(super) programs: Vec<Program>,
    created: u32,
    /// Incremented at each change, so that threads know to read the table again.
    pub(super) generation: u64,
    pub(super) variables: Arc<Mutex<Variables>>,
}

impl Points {
    /// Returns the index of the program of `image`. A new program is added, and every breakpoint is looked up
    /// in it.
    pub(super) fn add_program(&mut self, image: &Image) -> usize {
        let is_same = |known: &[u8]| std::ptr::eq(known, image.bytes()) || known == image.bytes();
        self.programs.iter().position(|known| is_same(known.image().bytes())).unwrap_or_else(|| {
            let (index, program) = (self.programs.len(), Program::new(image.clone()));
            // A breakpoint whose location is not in this program stays as it was.
            self.table.values_mut().for_each(|point| drop(point.look_up(index, &program)));
            self.programs.push(program);
            self.generation += 1;
            index
        })
    }

    /// Makes `image` the only program, since the file may have been rebuilt. If it has changed, watchpoints
    /// are deleted, since their addresses no longer apply.
    pub(super) fn replace_programs(&mut self, image: &Image) {
        if !matches!(&self.programs[..], [only] if only.image().bytes() == image.bytes()) {
            self.programs.clear();
            self.table.retain(|_, point| point.watch().is_none());
            for point in self.table.values_mut() {
                point.programs.clear();
                point.parsed = Parsed::default();
                if let PointKind::Breakpoint { places, .. } = &mut point.kind {
                    places.clear();
                }
            }
            self.add_program(image);
        }
    }

    pub(super) fn triggered_by(&self, put: &Put) -> impl Iterator<Item = PointId> {
        let is_triggered =
            |point: &&Point| point.applies_to(put.thread) && point.watch().is_some_and(|it| put.triggers(it));
        self.table.values().filter(is_triggered).map(|point| point.id)
    }

    pub(super) fn clear_hits(&mut self) {
        self.table.values_mut().for_each(|point| point.hits = 0);
    }

    pub(super) fn forget_frames(&mut self) {
        self.table.retain(|_, point| point.scope.is_none());
        self.generation += 1;
    }

    pub(super) fn remove(&mut self, id: PointId) -> Option<Point> {
        self.generation += 1;
        self.table.remove(&id)
    }

    fn new_point(&self, kind: PointKind, options: PointOptions) -> Point {
        Point {
            id: PointId(self.created + 1),
            kind,
            options,
            hits: 0,
            programs: Vec::new(),
            scope: None,
            parsed: Parsed::default(),
        }
    }
}

impl Debugger {
    /// The programs that SPEs have run or are about to, oldest first. A launched debugger always has one.
    pub(crate) fn programs(&self) -> Vec<Program> {
        self.inferior.lock().points.programs.clone()
    }

    /// The value history and convenience variables. Conditions use them too, so they must not stay locked
    /// while a thread runs.
    pub(crate) fn variables(&self) -> Arc<Mutex<Variables>> {
        self.inferior.lock().points.variables.clone()
    }

    /// The breakpoints and watchpoints, in order.
    pub(crate) fn points(&self) -> Vec<Point> {
        self.inferior.lock().points.table.values().cloned().collect()
    }

    /// Sets a breakpoint, at any time. It fails if no program so far has the location.
    pub(crate) fn add_breakpoint(
        &mut self,
        location: Location,
        options: PointOptions,
    ) -> Result<Point, Error> {
        let (point, failure) = self.new_breakpoint(location, options);
        match failure {
            Some(error) if point.programs.is_empty() => Err(error),
            _ => self.insert(point),
        }
    }

    /// Like [`Self::add_breakpoint`], but an unknown location stays pending until a program has it.
    pub(crate) fn add_pending_breakpoint(
        &mut self,
        location: Location,
        options: PointOptions,
    ) -> Result<Point, Error> {
        let (point, _) = self.new_breakpoint(location, options);
        self.insert(point)
    }

    fn new_breakpoint(&self, location: Location, options: PointOptions) -> (Point, Option<Error>) {
        let points = &self.inferior.lock().points;
        let mut point = points.new_point(PointKind::Breakpoint { location, places: Vec::new() }, options);
        let programs = points.programs.iter().enumerate();
        let failure = programs.filter_map(|(index, program)| point.look_up(index, program).err()).last();
        (point, failure)
    }

    /// Sets a watchpoint, at any time. Each thread that it applies to has its own local store watched.
    ///
    /// For a local variable, give the thread and level of its `frame`. The watchpoint then applies to that
    /// thread alone, and ends with [`Reason::WatchOutOfScope`](super::Reason::WatchOutOfScope).
    pub(crate) fn add_watchpoint(
        &mut self,
        watch: Watch,
        frame: Option<(ThreadId, usize)>,
        options: PointOptions,
    ) -> Result<Point, Error> {
        self.check_not_core_file()?;
        let start = if let Address::Local(start) = watch.address { start } else { 0 };
        if watch.len == 0 || start.saturating_add(watch.len) > LS_SIZE {
            return Err(Error::BadRange);
        }
        let mut point = self.inferior.lock().points.new_point(PointKind::Watchpoint(watch), options);
        if let Some((thread, level)) = frame {
            let state = self.state(thread)?;
            let frame = frame_at(&state, level)?;
            point.options.thread = Some(thread);
            point.scope = Return::from_call(&state, frame.call.depth).map(|exit| Scope {
                frame: frame.id(),
                place: frame.call.place(),
                exit,
            });
        }
        self.insert(point)
    }

    fn insert(&mut self, point: Point) -> Result<Point, Error> {
        let mut shared = self.inferior.lock();
        point.check_condition(&shared.points.programs)?;
        shared.points.created = point.id.0;
        shared.skip_if_stopped_at(point.places());
        shared.points.table.insert(point.id, point.clone());
        shared.points.generation += 1;
        shared.notify_threads();
        Ok(point)
    }

    /// Changes the options of a point, at any time. If its new condition does not parse, nothing changes.
    pub(crate) fn change_point(
        &mut self,
        id: PointId,
        change: impl FnOnce(&mut PointOptions),
    ) -> Result<(), Error> {
        let mut shared = self.inferior.lock();
        let mut point = shared.points.table.get(&id).ok_or(Error::NoPoint(id))?.clone();
        change(&mut point.options);
        point.parsed = Parsed::default();
        point.check_condition(&shared.points.programs)?;
        shared.points.table.insert(id, point);
        shared.points.generation += 1;
        shared.notify_threads();
        Ok(())
    }

    /// Deletes a point, at any time.
    pub(crate) fn delete_point(&mut self, id: PointId) -> Result<(), Error> {
        let mut shared = self.inferior.lock();
        shared.points.remove(id).ok_or(Error::NoPoint(id))?;
        shared.notify_threads();
        Ok(())
    }
}
