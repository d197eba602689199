//! The editor's breakpoints. Each request gives all those of one file or kind, and replaces the last.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::memory::Reference;
use super::wire::Fields;
use super::{Failure, Result, Session, refuse};
use crate::debug::{Error, Location, Point, PointId, PointKind, PointOptions};
use crate::dwarf::{Address, Place};
use crate::expr::{Format, Style};

/// The most in one request.
const MAX_BREAKPOINTS: usize = 10_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Group {
    File(String),
    Functions,
    Instructions,
    Data,
}

struct Known {
    group: Group,
    /// As the editor described it.
    request: Json,
    /// What the editor was last told of it.
    told: Json,
}

#[derive(Default)]
pub(super) struct Breakpoints(BTreeMap<PointId, Known>);

impl Breakpoints {
    pub(super) fn request(&self, id: PointId) -> Option<&Json> {
        self.0.get(&id).map(|known| &known.request)
    }
}

fn options(request: &Json) -> Result<PointOptions> {
    let field = |name: &str| request[name].as_str().map(str::trim).filter(|text| !text.is_empty());
    let count = |text: &str| text.trim().parse::<u64>().ok();
    let ignore = match field("hitCondition") {
        None => Some(0),
        Some(text) => match text.strip_prefix('>').filter(|rest| !rest.starts_with('=')) {
            Some(rest) => count(rest),
            None => count(text.strip_prefix(">=").unwrap_or(text)).map(|first| first.saturating_sub(1)),
        },
    };
    let Some(ignore) = ignore else {
        return refuse("A hit count is the first hit to stop at: 5, >= 5 or > 4.");
    };
    Ok(PointOptions { condition: field("condition").map(String::from), ignore, ..PointOptions::default() })
}

impl Session {
    /// Those that have not changed keep their numbers and counts.
    pub(super) fn replace_points(
        &mut self,
        group: Group,
        arguments: &Json,
        add: impl Fn(&mut Session, &Json, PointOptions) -> Result<Point>,
    ) -> Result {
        let requests = arguments.list("breakpoints")?;
        if requests.len() > MAX_BREAKPOINTS {
            return refuse(format!("There are more than {MAX_BREAKPOINTS} breakpoints."));
        }
        let old = self.breakpoints.0.extract_if(.., |_, known| known.group == group);
        let mut old: Vec<_> = old.map(|(id, known)| (id, known.request)).collect();
        let points = self.debugger().points();
        let mut answers = Vec::new();
        for request in requests {
            let same = old.iter().position(|(_, own)| own == request).map(|index| old.swap_remove(index).0);
            let kept = points.iter().find(|point| Some(point.id) == same).cloned();
            answers.push(match kept.map_or_else(|| add(self, request, options(request)?), Ok) {
                Ok(point) => {
                    let told = self.describe_point(&point);
                    let known = Known { group: group.clone(), request: request.clone(), told: told.clone() };
                    self.breakpoints.0.insert(point.id, known);
                    told
                }
                Err(Failure(message)) => json!({"verified": false, "reason": "failed", "message": message}),
            });
        }
        // The engine deletes the watchpoints of a frame that is gone.
        old.into_iter().for_each(|(id, _)| drop(self.debugger().delete_point(id)));
        Ok(json!({"breakpoints": answers}))
    }

    /// A program that has the location may yet be run, or be rebuilt with it.
    fn add_breakpoint(&mut self, location: Location, options: PointOptions) -> Result<Point> {
        Ok(match self.debugger().add_breakpoint(location.clone(), options.clone()) {
            Err(Error::Place(_)) => self.debugger().add_pending_breakpoint(location, options)?,
            added => added?,
        })
    }

    pub(super) fn set_line_breakpoints(&mut self, arguments: &Json) -> Result {
        let path = arguments["source"].text("path").or_else(|_| arguments["source"].text("name"))?;
        let file = self.name_in_program(Path::new(path)).unwrap_or_else(|| path.into());
        self.replace_points(Group::File(path.into()), arguments, |session, request, options| {
            let line = request.number::<u32>("line")?.saturating_add(1 - session.first_line);
            session.add_breakpoint(Location::Line { file: file.clone(), line }, options)
        })
    }

    /// Where the program says that the file at `path` is, since it may have been compiled elsewhere.
    fn name_in_program(&mut self, path: &Path) -> Option<String> {
        let wanted = path.canonicalize().ok()?;
        let files: Vec<_> = self.debugger().programs().iter().flat_map(|it| it.source_files()).collect();
        let mut namesakes = files.iter().filter(|file| file.path().file_name() == path.file_name());
        let is_wanted = |path: std::path::PathBuf| path.canonicalize().is_ok_and(|path| path == wanted);
        let file = namesakes.find(|file| self.console.find_source(file).is_some_and(is_wanted))?;
        Some(file.path().display().to_string())
    }

    pub(super) fn set_function_breakpoints(&mut self, arguments: &Json) -> Result {
        self.replace_points(Group::Functions, arguments, |session, request, options| {
            let location = session.console.parse_location(request.text("name")?.trim())?;
            session.add_breakpoint(location, options)
        })
    }

    pub(super) fn set_instruction_breakpoints(&mut self, arguments: &Json) -> Result {
        self.replace_points(Group::Instructions, arguments, |session, request, options| {
            let Address::Local(address) = Reference::in_request(request, "instructionReference")?.address
            else {
                return refuse("The SPU runs only what is in its local store.");
            };
            session.add_breakpoint(Location::Address(Place { address, overlay: None }), options)
        })
    }

    fn describe_point(&mut self, point: &Point) -> Json {
        let mut json = json!({"id": point.id.0, "verified": true});
        let PointKind::Breakpoint { location, places } = &point.kind else { return json };
        let Some(first) = places.first() else {
            let reasons =
                self.debugger().programs().pop().and_then(|program| location.places_in(&program).err());
            let message =
                reasons.map_or("No SPE has loaded a program yet.".into(), |error| error.to_string());
            return json!({"id": point.id.0, "verified": false, "reason": "pending", "message": message});
        };
        json["instructionReference"] = format!("{:#x}", first.place.address).into();
        if let Some(line) = &first.line {
            (json["source"], json["line"]) = (self.source(&line.file), self.line_number(line).into());
        }
        json
    }

    pub(super) fn report_breakpoint_changes(&mut self) {
        let mut points: BTreeMap<_, _> = self.debugger().points().into_iter().map(|it| (it.id, it)).collect();
        for (id, mut known) in std::mem::take(&mut self.breakpoints.0) {
            let Some(point) = points.remove(&id) else {
                self.news.push(("breakpoint", json!({"reason": "removed", "breakpoint": known.told})));
                continue;
            };
            let now = self.describe_point(&point);
            if std::mem::replace(&mut known.told, now.clone()) != now {
                self.news.push(("breakpoint", json!({"reason": "changed", "breakpoint": now})));
            }
            self.breakpoints.0.insert(id, known);
        }
    }

    /// The body of the `stopped` event, and whether any of `points` does more than log.
    pub(super) fn breakpoints_hit(&mut self, points: &[Point], error: Option<String>) -> (Json, bool) {
        let (mut stopping, mut reason) = (Vec::new(), "breakpoint");
        for point in points {
            let known = self.breakpoints.0.get(&point.id);
            reason = match known.map(|known| &known.group) {
                Some(Group::Functions) => "function breakpoint",
                Some(Group::Instructions) => "instruction breakpoint",
                _ => reason,
            };
            let message = known.and_then(|known| known.request["logMessage"].as_str()).map(String::from);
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
        (json!({"reason": reason, "hitBreakpointIds": ids, "description": description}), !ids.is_empty())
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
