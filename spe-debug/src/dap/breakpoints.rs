//! The editor's breakpoints. Each request gives all those of one file or kind, and replaces the last.

use std::collections::BTreeMap;
use std::path::Path;

use super::memory::Reference;
use super::protocol::events::{BreakpointReason, Event, StopCause, StopReason};
use super::protocol::requests::{
    self, DataBreakpoint, FunctionBreakpoint, InstructionBreakpoint, SetBreakpoints,
};
use super::protocol::responses::{Body, Breakpoint, UnverifiedReason};
use super::{Failure, Result, Session, refuse};
use crate::dwarf::{Address, Place};
use crate::engine::{Error, Location, Point, PointId, PointKind, PointOptions};
use crate::expr::{Format, Style};

/// The most breakpoints in one request.
const MAX_BREAKPOINTS: usize = 10_000;

/// The breakpoints that one request replaces.
#[derive(Clone, PartialEq)]
pub(super) enum Group {
    File(String),
    Functions,
    Instructions,
    Data,
}

/// Where the editor wants a breakpoint.
#[derive(PartialEq)]
pub(super) enum BreakTarget {
    Line { file: String, line: u32 },
    Function(FunctionBreakpoint),
    Instruction(InstructionBreakpoint),
    Data(DataBreakpoint),
}

type Requested = requests::Breakpoint<BreakTarget>;

struct EditorBreakpoint {
    group: Group,
    request: Requested,
    /// What the editor was last told of it.
    reported: Breakpoint,
}

#[derive(Default)]
pub(super) struct Breakpoints(BTreeMap<PointId, EditorBreakpoint>);

impl Breakpoints {
    pub(super) fn target(&self, id: PointId) -> Option<&BreakTarget> {
        self.0.get(&id).map(|known| &known.request.target)
    }
}

fn non_blank(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

fn options(request: &Requested) -> Result<PointOptions> {
    let count = |text: &str| text.trim().parse::<u64>().ok();
    let ignore = match non_blank(request.hit_condition.as_deref()) {
        None => Some(0),
        Some(text) => match text.strip_prefix('>').filter(|rest| !rest.starts_with('=')) {
            Some(rest) => count(rest),
            None => count(text.strip_prefix(">=").unwrap_or(text)).map(|first| first.saturating_sub(1)),
        },
    };
    let Some(ignore) = ignore else {
        return refuse("A hit count is the first hit to stop at: 5, >= 5 or > 4.");
    };
    Ok(PointOptions {
        condition: non_blank(request.condition.as_deref()).map(String::from),
        ignore,
        ..PointOptions::default()
    })
}

impl Session {
    /// Replaces the breakpoints of `group`. Those that have not changed keep their numbers and hit counts.
    pub(super) fn replace_points<T>(
        &mut self,
        group: Group,
        requests::Breakpoints { breakpoints: requests }: requests::Breakpoints<T>,
        target: impl Fn(T) -> BreakTarget,
    ) -> Result {
        if requests.len() > MAX_BREAKPOINTS {
            return refuse(format!("There are more than {MAX_BREAKPOINTS} breakpoints."));
        }
        let old = self.breakpoints.0.extract_if(.., |_, known| known.group == group);
        let mut old: Vec<_> = old.map(|(id, known)| (id, known.request)).collect();
        let points = self.debugger().points();
        let mut answers = Vec::new();
        for request in requests {
            let request = request.map(&target);
            let same = old.iter().position(|(_, own)| *own == request).map(|index| old.swap_remove(index).0);
            let kept = points.iter().find(|point| Some(point.id) == same).cloned();
            answers.push(match kept.map_or_else(|| self.add_point(&request), Ok) {
                Ok(point) => {
                    let reported = self.describe_point(&point);
                    let known =
                        EditorBreakpoint { group: group.clone(), request, reported: reported.clone() };
                    self.breakpoints.0.insert(point.id, known);
                    reported
                }
                Err(Failure(message)) => Breakpoint {
                    reason: Some(UnverifiedReason::Failed),
                    message: Some(message),
                    ..Breakpoint::default()
                },
            });
        }
        // Deleting fails for a watchpoint whose frame has returned, which the engine has deleted already.
        old.into_iter().for_each(|(id, _)| drop(self.debugger().delete_point(id)));
        Ok(Body::SetBreakpoints { breakpoints: answers })
    }

    fn add_point(&mut self, request: &Requested) -> Result<Point> {
        let options = options(request)?;
        let location = match &request.target {
            BreakTarget::Line { file, line } => Location::Line { file: file.clone(), line: *line },
            BreakTarget::Function(function) => self.console.parse_location(function.name.trim())?,
            BreakTarget::Instruction(at) => {
                match Reference::parse(&at.instruction_reference, at.offset)?.address {
                    Address::Local(address) => Location::Address(Place { address, overlay: None }),
                    Address::Main(_) => return refuse("The SPU runs only what is in its local store."),
                }
            }
            BreakTarget::Data(data) => return self.add_watchpoint(data, options),
        };
        // An unknown location is kept pending, since a later or rebuilt program may have it.
        Ok(match self.debugger().add_breakpoint(location.clone(), options.clone()) {
            Err(Error::Place(_)) => self.debugger().add_pending_breakpoint(location, options)?,
            added => added?,
        })
    }

    pub(super) fn set_line_breakpoints(
        &mut self,
        SetBreakpoints { source, breakpoints }: SetBreakpoints,
    ) -> Result {
        let Some(path) = source.path.or(source.name) else {
            return refuse("The source has neither a path nor a name.");
        };
        let file = self.name_in_program(Path::new(&path)).unwrap_or_else(|| path.clone());
        let offset = 1 - self.first_line;
        self.replace_points(Group::File(path), requests::Breakpoints { breakpoints }, |at| {
            BreakTarget::Line { file: file.clone(), line: at.line.saturating_add(offset) }
        })
    }

    /// Where the program says that the file at `path` is, since it may have been compiled elsewhere.
    fn name_in_program(&mut self, path: &Path) -> Option<String> {
        let wanted = path.canonicalize().ok()?;
        let files: Vec<_> = self.debugger().programs().iter().flat_map(|it| it.source_files()).collect();
        let mut same_name = files.iter().filter(|file| file.path().file_name() == path.file_name());
        let is_wanted = |path: std::path::PathBuf| path.canonicalize().is_ok_and(|path| path == wanted);
        let file = same_name.find(|file| self.console.find_source(file).is_some_and(is_wanted))?;
        Some(file.path().display().to_string())
    }

    fn describe_point(&mut self, point: &Point) -> Breakpoint {
        let verified = Breakpoint { id: Some(point.id.0), verified: true, ..Breakpoint::default() };
        let PointKind::Breakpoint { location, places } = &point.kind else { return verified };
        let Some(first) = places.first() else {
            let reasons =
                self.debugger().programs().pop().and_then(|program| location.places_in(&program).err());
            let message =
                reasons.map_or("No SPE has loaded a program yet.".into(), |error| error.to_string());
            return Breakpoint {
                verified: false,
                reason: Some(UnverifiedReason::Pending),
                message: Some(message),
                ..verified
            };
        };
        Breakpoint {
            instruction_reference: Some(format!("{:#x}", first.place.address)),
            source: first.line.as_ref().map(|line| self.source(&line.file)),
            line: first.line.as_ref().map(|line| self.line_number(line)),
            ..verified
        }
    }

    pub(super) fn report_breakpoint_changes(&mut self) {
        let mut points: BTreeMap<_, _> = self.debugger().points().into_iter().map(|it| (it.id, it)).collect();
        for (id, mut known) in std::mem::take(&mut self.breakpoints.0) {
            let Some(point) = points.remove(&id) else {
                self.pending_events.push(Event::Breakpoint {
                    reason: BreakpointReason::Removed,
                    breakpoint: known.reported,
                });
                continue;
            };
            let now = self.describe_point(&point);
            if std::mem::replace(&mut known.reported, now.clone()) != now {
                self.pending_events
                    .push(Event::Breakpoint { reason: BreakpointReason::Changed, breakpoint: now });
            }
            self.breakpoints.0.insert(id, known);
        }
    }

    /// Prints the messages of the log points among `points`. The result lists only the other breakpoints.
    pub(super) fn breakpoints_hit(&mut self, points: &[Point], error: Option<String>) -> StopCause {
        let (mut stopping, mut reason) = (Vec::new(), StopReason::Breakpoint);
        for point in points {
            let known = self.breakpoints.0.get(&point.id);
            reason = match known.map(|known| &known.group) {
                Some(Group::Functions) => StopReason::FunctionBreakpoint,
                Some(Group::Instructions) => StopReason::InstructionBreakpoint,
                _ => reason,
            };
            let message = known.and_then(|known| known.request.log_message.clone());
            match message.filter(|message| !message.is_empty() && error.is_none()) {
                Some(message) => {
                    self.console.select_point(point, points);
                    self.log(&message);
                }
                None => stopping.push(point),
            }
        }
        stopping.first().inspect(|point| self.console.select_point(point, points));
        let ids: Vec<_> = stopping.iter().map(|point| point.id.0).collect();
        let description = error.map(|error| format!("The breakpoint's condition failed: {error}"));
        description.iter().for_each(|description| self.say(&format!("{description}\n")));
        StopCause { description, hit_breakpoint_ids: Some(ids), ..reason.into() }
    }

    /// Writes `message` with the value of each `{expression}` in its place.
    fn log(&mut self, mut message: &str) {
        let mut text = String::new();
        while let Some((before, rest)) = message.split_once('{')
            && let Some((expression, after)) = rest.split_once('}')
        {
            let shown = self.console.evaluate(|context| {
                let value = context.value_of(expression)?;
                Ok(context.show(&value, Format { style: Style::Variable, ..Format::default() }))
            });
            text = text + before + &shown.unwrap_or_else(|error| format!("<error: {error}>"));
            message = after;
        }
        self.say(&format!("{text}{message}\n"));
    }
}
