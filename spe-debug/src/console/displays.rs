//! `display`: expressions that are printed at every stop.

use std::io::Write;

use super::format_spec::FormatSpec;
use super::{Console, Error, Result, numbers};
use crate::dwarf::Place;
use crate::expr::{Expression, Format};

struct Display {
    number: u32,
    enabled: bool,
    spec: FormatSpec,
    text: String,
    /// The function whose variables it uses.
    function: Option<String>,
}

#[derive(Default)]
pub(super) struct Displays {
    all: Vec<Display>,
    last_number: u32,
}

#[derive(Clone, Copy)]
pub(super) enum DisplayChange {
    Enable,
    Disable,
    Delete,
}

impl Console {
    pub(super) fn display(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        if arguments.is_empty() {
            return self.show_displays(out);
        }
        let (spec, text) = FormatSpec::parse(arguments)?;
        let text = super::required(text, "expression to compute")?.to_string();
        let uses_frame = self.with_context(|context| context.parse(&text))?.uses_frame();
        let function = self.frame().ok().filter(|_| uses_frame).and_then(|frame| frame.function);
        self.displays.last_number += 1;
        self.displays.all.push(Display {
            number: self.displays.last_number,
            enabled: true,
            spec,
            text,
            function,
        });
        self.show_display(self.displays.all.len() - 1, out)
    }

    pub(super) fn show_displays(&mut self, out: &mut dyn Write) -> Result {
        (0..self.displays.all.len()).try_for_each(|index| self.show_display(index, out))
    }

    fn is_in_scope(&self, display: &Display) -> bool {
        let parses = |place: Place| {
            self.program().is_ok_and(|it| Expression::parse(&it, Some(place), &display.text).is_ok())
        };
        display.function.is_none()
            || self
                .frame()
                .is_ok_and(|frame| frame.function == display.function && parses(frame.call.place()))
    }

    fn show_display(&mut self, index: usize, out: &mut dyn Write) -> Result {
        let display = &self.displays.all[index];
        if !display.enabled || !self.is_in_scope(display) {
            return Ok(());
        }
        let (number, spec, text) = (display.number, display.spec, display.text.clone());
        let shown = if spec.size.is_some() || spec.count.is_some() || matches!(spec.format, Some('i' | 's')) {
            let is_short = spec.count.is_none() && spec.format != Some('i');
            write!(out, "{number}: x{spec}{text}{}", if is_short { "  " } else { "\n" })?;
            self.examine(spec, &text, out)
        } else {
            write!(out, "{number}: {spec}{text} = ")?;
            let format = Format { letter: spec.format, ..self.settings.format };
            self.value_of(&text).and_then(|value| Ok(writeln!(out, "{}", self.show_value(&value, format)?)?))
        };
        match shown {
            Err(Error::Failed(message)) => Ok(writeln!(out, "<error: {message}>")?),
            other => other,
        }
    }

    /// Changes the displays that `list` names, or all if it is empty.
    pub(super) fn change_displays(&mut self, list: &str, change: DisplayChange) -> Result {
        let known: Vec<_> = self.displays.all.iter().map(|display| display.number).collect();
        let chosen = numbers(self, list, &known, "display")?;
        let is_chosen = |display: &Display| chosen.contains(&display.number);
        let all = &mut self.displays.all;
        match change {
            DisplayChange::Enable => all.iter_mut().for_each(|it| it.enabled |= is_chosen(it)),
            DisplayChange::Disable => all.iter_mut().for_each(|it| it.enabled &= !is_chosen(it)),
            DisplayChange::Delete => all.retain(|it| !is_chosen(it)),
        }
        Ok(())
    }

    pub(super) fn info_display(&mut self, _: &str, out: &mut dyn Write) -> Result {
        if self.displays.all.is_empty() {
            return Ok(writeln!(out, "There are no auto-display expressions now.")?);
        }
        writeln!(out, "Auto-display expressions now in effect:\nNum Enb Expression")?;
        for display @ Display { number, enabled, spec, text, .. } in &self.displays.all {
            let remark =
                if self.is_in_scope(display) { "" } else { " (cannot be evaluated in the current context)" };
            writeln!(out, "{number}:   {}  {spec}{text}{remark}", if *enabled { 'y' } else { 'n' })?;
        }
        Ok(())
    }
}
