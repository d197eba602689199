//! `info breakpoints` and `info watchpoints`.

use std::io::Write;

use super::breakpoints::name_of;
use super::{Console, Result};
use crate::dwarf::BreakPlace;
use crate::engine::{Point, PointKind, PointOptions, WatchKind};

/// Which points are listed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PointFilter {
    All,
    Watchpoints,
}

impl Console {
    pub(super) fn info_breakpoints(
        &mut self,
        list: &str,
        filter: PointFilter,
        out: &mut dyn Write,
    ) -> Result {
        let only_watchpoints = filter == PointFilter::Watchpoints;
        let chosen = self.chosen_points(list)?;
        let mut points = self.debugger.points();
        points.retain(|point| chosen.contains(&point.id) && (!only_watchpoints || point.watch().is_some()));
        let kind = |point: &Point| match &point.kind {
            PointKind::Breakpoint { .. } if self.point_state.prints.contains_key(&point.id) => "dprintf",
            PointKind::Breakpoint { .. } => "breakpoint",
            PointKind::Watchpoint(watch) => match watch.kind {
                WatchKind::Write => "hw watchpoint",
                WatchKind::Read => "read watchpoint",
                WatchKind::Access => "acc watchpoint",
            },
        };
        let Some(width) = points.iter().map(|point| kind(point).len().max(14)).max() else {
            return Ok(writeln!(
                out,
                "No {}watchpoints.",
                if only_watchpoints { "" } else { "breakpoints or " }
            )?);
        };
        writeln!(out, "Num     {:width$} Disp Enb Address    What", "Type")?;
        for point in &points {
            let once = self.point_state.once.contains(&point.id);
            let disposition = if point.options.temporary {
                "del"
            } else if once {
                "dis"
            } else {
                "keep"
            };
            let enabled = if point.options.disabled { 'n' } else { 'y' };
            let what = match &point.kind {
                PointKind::Watchpoint(watch) => format!("{:10} {}", "", watch.expression),
                PointKind::Breakpoint { location, places } => match &places[..] {
                    [] => format!("<PENDING>  {}", name_of(location)),
                    [only] => self.describe_place(only),
                    _ => "<MULTIPLE>".into(),
                },
            };
            writeln!(out, "{:<7} {:width$} {disposition:<4} {enabled}   {what}", point.id.0, kind(point))?;
            self.print_details(point, out)?;
            for (place, index) in point.places().iter().zip(1..).filter(|_| point.places().len() > 1) {
                let number = format!("{}.{index}", point.id);
                writeln!(out, "{number:<7} {:width$}      {enabled}   {}", "", self.describe_place(place))?;
            }
        }
        Ok(())
    }

    fn describe_place(&self, found: &BreakPlace) -> String {
        let function = found.function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let name = found
            .line
            .as_ref()
            .map_or_else(|| self.label(found.place), |line| format!("{function} at {line}"));
        format!("{:#010x}{name}", found.place.address)
    }

    fn print_details(&self, point: &Point, out: &mut dyn Write) -> Result {
        let PointOptions { condition, thread, ignore, .. } = &point.options;
        let condition =
            self.computed_watch(point.id).map_or(condition, |computed_watch| &computed_watch.condition);
        condition.iter().try_for_each(|condition| writeln!(out, "\tstop only if {condition}"))?;
        thread.iter().try_for_each(|thread| writeln!(out, "\tstop only in thread {thread}"))?;
        if point.hits != 0 {
            writeln!(
                out,
                "\tbreakpoint already hit {} time{}",
                point.hits,
                if point.hits == 1 { "" } else { "s" }
            )?;
        }
        if *ignore != 0 {
            writeln!(out, "\tignore next {ignore} hits")?;
        }
        self.point_state
            .prints
            .get(&point.id)
            .iter()
            .try_for_each(|print| writeln!(out, "        printf {print}"))?;
        let commands = self.point_state.commands.get(&point.id).into_iter().flat_map(|lines| lines.iter());
        Ok(commands.into_iter().try_for_each(|line| writeln!(out, "        {line}"))?)
    }
}
