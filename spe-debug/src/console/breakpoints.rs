//! The commands that set and change breakpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::Arc;

use super::displays::DisplayChange;
use super::watchpoints::Watched;
use super::{Console, Result, fail, first_word, numbers, printf, required, split_outside_brackets};
use crate::dwarf::BreakPlace;
use crate::engine::{Location, Point, PointId, PointKind, PointOptions, Watch, WatchKind};
use crate::expr::Value;
use crate::lock;

/// What becomes of a breakpoint when it is hit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Disposition {
    Keep,
    Delete,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Enablement {
    Enable,
    Disable,
}

/// The console's own state of breakpoints and watchpoints, beyond the engine's.
#[derive(Default)]
pub(super) struct PointState {
    latest: Option<PointId>,
    pub(super) commands: BTreeMap<PointId, Arc<[String]>>,
    /// The arguments of each `dprintf`.
    pub(super) prints: BTreeMap<PointId, String>,
    pub(super) watched: BTreeMap<PointId, Watched>,
    /// The points that `enable once` has enabled.
    pub(super) once: BTreeSet<PointId>,
    /// The points of the last stop.
    pub(super) hit: Vec<PointId>,
    /// The command lists of those points, until they have been run.
    pub(super) pending_commands: Vec<Arc<[String]>>,
    /// While those lists run, whether a command has resumed the program. Otherwise `None`.
    pub(super) resumed: Option<bool>,
}

impl PointState {
    pub(super) fn forget_stop(&mut self) {
        self.hit.clear();
        self.resumed = self.resumed.map(|_| true);
    }
}

/// Such as `Temporary breakpoint 2` or `Hardware watchpoint 3: total`.
pub(super) fn title(point: &Point) -> String {
    let id = point.id;
    match &point.kind {
        PointKind::Breakpoint { .. } if point.options.temporary => format!("Temporary breakpoint {id}"),
        PointKind::Breakpoint { .. } => format!("Breakpoint {id}"),
        PointKind::Watchpoint(Watch { kind, expression, .. }) => match kind {
            WatchKind::Write => format!("Hardware watchpoint {id}: {expression}"),
            WatchKind::Read => format!("Hardware read watchpoint {id}: {expression}"),
            WatchKind::Access => format!("Hardware access (read/write) watchpoint {id}: {expression}"),
        },
    }
}

pub(super) fn name_of(location: &Location) -> String {
    match location {
        Location::Address(place) => format!("*{:#x}", place.address),
        Location::Function(name) => name.clone(),
        Location::Line { file, line } => format!("{file}:{line}"),
    }
}

/// Splits `text` around the first `keyword` that stands alone.
fn split_at_keyword<'a>(text: &'a str, keyword: &str) -> (&'a str, Option<&'a str>) {
    let lower = text.to_ascii_lowercase();
    let stands_alone = |&at: &usize| {
        let after = text[at + keyword.len()..].chars().next();
        text[..at].chars().next_back().is_none_or(char::is_whitespace)
            && after.is_none_or(|letter| letter.is_whitespace() || letter == '(')
    };
    match lower.match_indices(keyword).map(|(at, _)| at).find(stands_alone) {
        Some(at) => (text[..at].trim(), Some(text[at + keyword.len()..].trim())),
        None => (text, None),
    }
}

/// If `text` starts with `keyword` or an abbreviation of it, returns the rest.
pub(super) fn take_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (word, rest) = first_word(text);
    (!word.is_empty() && keyword.starts_with(&word.to_ascii_lowercase())).then_some(rest)
}

impl Console {
    /// Takes `thread N` and `if CONDITION` from the end of `text`.
    pub(super) fn point_options<'a>(&mut self, text: &'a str) -> Result<(&'a str, PointOptions)> {
        let (mut subject, mut condition) = split_at_keyword(text, "if");
        let mut options = PointOptions::default();
        let last = condition
            .as_mut()
            .filter(|_| split_at_keyword(subject, "thread").1.is_none())
            .unwrap_or(&mut subject);
        if let (before, Some(number)) = split_at_keyword(last, "thread")
            && let Ok(number) = number.parse()
        {
            (*last, options.thread) = (before, Some(crate::engine::ThreadId(number)));
        }
        if let Some(thread) = options.thread.filter(|_| self.debugger.is_alive()) {
            self.known_thread(&thread.to_string())?;
        }
        options.condition =
            condition.map(|text| required(text, "a condition")).transpose()?.map(String::from);
        Ok((subject, options))
    }

    pub(super) fn note_latest(&mut self, point: &Point) {
        self.point_state.latest = Some(point.id);
        lock(&self.variables).set("bpnum", Value::int(point.id.0 as i32));
    }

    fn insert_breakpoint(&mut self, text: &str, options: PointOptions) -> Result<Point> {
        let location = self.location(text)?;
        // A host may load the program that has this location later.
        let point = match self.debugger.is_hosted() {
            true => self.debugger.add_pending_breakpoint(location, options)?,
            false => self.debugger.add_breakpoint(location, options)?,
        };
        self.note_latest(&point);
        Ok(point)
    }

    fn announce(&self, title: &str, point: &Point, out: &mut dyn Write) -> Result {
        let PointKind::Breakpoint { location, places } = &point.kind else { return Ok(()) };
        match &places[..] {
            [] => writeln!(out, "{title} ({}) pending.", name_of(location))?,
            [BreakPlace { place, line: Some(line), .. }] => {
                writeln!(
                    out,
                    "{title} at {:#x}: file {}, line {}.",
                    place.address, line.file.name, line.number
                )?;
            }
            [only] => writeln!(out, "{title} at {:#x}", only.place.address)?,
            [first, ..] => {
                writeln!(
                    out,
                    "{title} at {:#x}: {}. ({} locations)",
                    first.place.address,
                    name_of(location),
                    places.len()
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn add_breakpoint(
        &mut self,
        text: &str,
        disposition: Disposition,
        out: &mut dyn Write,
    ) -> Result {
        let temporary = disposition == Disposition::Delete;
        let (location, options) = self.point_options(text)?;
        let point = self.insert_breakpoint(location, PointOptions { temporary, ..options })?;
        self.announce(&title(&point), &point, out)
    }

    pub(super) fn dprintf(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let location = split_outside_brackets(text, |letter| letter == ',')[0];
        let arguments =
            required(text.get(location.len() + 1..).unwrap_or_default().trim(), "a format string")?;
        printf::Request::parse(arguments)?;
        let (location, options) = self.point_options(location.trim())?;
        let point = self.insert_breakpoint(location, options)?;
        self.point_state.prints.insert(point.id, arguments.into());
        self.announce(&format!("Dprintf {}", point.id), &point, out)
    }

    pub(super) fn chosen_points(&mut self, list: &str) -> Result<Vec<PointId>> {
        let known: Vec<_> = self.debugger.points().iter().map(|point| point.id.0).collect();
        Ok(numbers(self, list, &known, "breakpoint")?.into_iter().map(PointId).collect())
    }

    /// Parses the first word as the number of a point, and returns the remaining words too.
    fn first_point<'a>(&mut self, arguments: &'a str) -> Result<(PointId, &'a str)> {
        let (number, rest) = first_word(required(arguments, "a breakpoint's number")?);
        match self.chosen_points(number)?[..] {
            [id] => Ok((id, rest)),
            _ => fail!("\"{number}\" is not one breakpoint's number."),
        }
    }

    pub(super) fn condition(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let (id, text) = self.first_point(arguments)?;
        let condition = (!text.is_empty()).then(|| text.to_string());
        let test = self
            .computed_watch(id)
            .map(|computed_watch| computed_watch.test(condition.as_deref()))
            .or(condition.clone());
        self.debugger.change_point(id, |options| options.condition = test)?;
        if let Some(Watched::Computed(computed_watch)) = self.point_state.watched.get_mut(&id) {
            computed_watch.condition = condition;
        }
        if text.is_empty() { Ok(writeln!(out, "Breakpoint {id} now unconditional.")?) } else { Ok(()) }
    }

    pub(super) fn ignore(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let (id, count) = self.first_point(arguments)?;
        let count = self.count(required(count, "how many hits to ignore")?, 0)?;
        self.set_ignore_count(id, count, out)
    }

    pub(super) fn set_ignore_count(&mut self, id: PointId, count: u32, out: &mut dyn Write) -> Result {
        self.debugger.change_point(id, |options| options.ignore = count.into())?;
        match count {
            0 => writeln!(out, "Will stop next time breakpoint {id} is reached.")?,
            1 => writeln!(out, "Will ignore next crossing of breakpoint {id}.")?,
            _ => writeln!(out, "Will ignore next {count} crossings of breakpoint {id}.")?,
        }
        Ok(())
    }

    pub(super) fn set_commands(&mut self, list: &str, body: &[String], _: &mut dyn Write) -> Result {
        let list = match self.point_state.latest {
            _ if !list.is_empty() => list.into(),
            Some(latest) => latest.to_string(),
            None => fail!("No breakpoints specified."),
        };
        for id in self.chosen_points(&list)? {
            self.point_state.commands.insert(id, body.into());
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, list: &str, _: &mut dyn Write) -> Result {
        if let Some(list) = take_keyword(list, "display") {
            return self.change_displays(list, DisplayChange::Delete);
        }
        let chosen = self.chosen_points(take_keyword(list, "breakpoints").unwrap_or(list))?;
        Ok(BTreeSet::from_iter(chosen).into_iter().try_for_each(|id| self.debugger.delete_point(id))?)
    }

    pub(super) fn clear(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let places = self.places(text)?;
        let same = |own: &BreakPlace, other: &BreakPlace| {
            own.place == other.place || !text.starts_with('*') && own.line.is_some() && own.line == other.line
        };
        let mut deleted = Vec::new();
        for point in self.debugger.points() {
            if point.places().iter().any(|own| places.iter().any(|other| same(own, other))) {
                self.debugger.delete_point(point.id)?;
                deleted.push(point.id.to_string());
            }
        }
        match deleted.len() {
            0 => fail!("No breakpoint at {}.", if text.is_empty() { "this line" } else { text }),
            count => Ok(writeln!(
                out,
                "Deleted breakpoint{} {}",
                if count == 1 { "" } else { "s" },
                deleted.join(" ")
            )?),
        }
    }

    pub(super) fn set_enabled(&mut self, list: &str, enablement: Enablement) -> Result {
        let on = enablement == Enablement::Enable;
        if let Some(list) = take_keyword(list, "display") {
            return self
                .change_displays(list, if on { DisplayChange::Enable } else { DisplayChange::Disable });
        }
        let list = take_keyword(list, "breakpoints").unwrap_or(list);
        let [once, delete] = ["once", "delete"].map(|keyword| take_keyword(list, keyword).filter(|_| on));
        for id in self.chosen_points(once.or(delete).unwrap_or(list))? {
            self.debugger.change_point(id, |options| {
                options.disabled = !on;
                options.temporary |= delete.is_some();
            })?;
            self.point_state.once.remove(&id);
            self.point_state.once.extend(once.map(|_| id));
        }
        Ok(())
    }
}
