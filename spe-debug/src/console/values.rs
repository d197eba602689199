//! `print` and its relatives, and the expressions that are displayed at every stop.

use std::io::Write;

use super::letters::Letters;
use super::{Console, Error, Result, fail, first_word, numbers};
use crate::dwarf::{AccessError, Place};
use crate::expr::{self, Expression, Format, Style, Value};

const SPECIAL_REGISTERS: [&str; 8] = ["id", "pc", "sp", "fpscr", "srr0", "lslr", "decr", "decr_status"];

struct Display {
    number: u32,
    enabled: bool,
    letters: Letters,
    text: String,
    /// The function whose variables it uses.
    function: Option<String>,
}

#[derive(Default)]
pub(super) struct Displays {
    all: Vec<Display>,
    made: u32,
}

/// How `print` shows a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Print,
    /// Says nothing of a void value.
    Call,
    /// Without a number in the history, or an end of line.
    Output,
}

impl Console {
    pub(super) fn print(&mut self, arguments: &str, manner: Manner, out: &mut dyn Write) -> Result {
        let mut format = self.settings.format;
        let mut arguments = arguments;
        if let Some((options, rest)) =
            arguments.split_once("-- ").filter(|_| arguments.starts_with("-pretty"))
        {
            (format.pretty, arguments) = (first_word(options).1.trim() != "off", rest.trim_start());
        }
        let (letters, expression) = Letters::parse(arguments)?;
        if letters.count.is_some_and(|count| count != 1) {
            fail!("Item count other than 1 is meaningless in \"print\" command.");
        } else if letters.size.is_some() {
            fail!("Size letters are meaningless in \"print\" command.");
        } else if letters.format == Some('i') {
            fail!("Format letter \"i\" is meaningless in \"print\" command.");
        }
        let value = self.value_of(if expression.is_empty() { "$" } else { expression })?;
        let text = self.shown(&value, Format { letter: letters.format, ..format })?;
        match manner {
            Manner::Output => write!(out, "{text}")?,
            Manner::Call if value.is_void() => {}
            _ => writeln!(out, "${} = {text}", self.record(value))?,
        }
        Ok(())
    }

    /// Adds to the value history.
    pub(super) fn record(&mut self, value: Value) -> usize {
        self.history_length = crate::lock(&self.variables).record(value);
        self.history_length
    }

    pub(super) fn show_values(&mut self, out: &mut dyn Write) -> Result {
        for number in self.history_length.saturating_sub(9).max(1)..=self.history_length {
            let value = self.value_of(&format!("${number}"))?;
            writeln!(out, "${number} = {}", self.shown(&value, self.settings.format)?)?;
        }
        Ok(())
    }

    pub(super) fn print_type(&mut self, text: &str, in_full: bool, out: &mut dyn Write) -> Result {
        let text = if text.is_empty() { "$" } else { text };
        let name =
            self.with_context(|context| if in_full { context.ptype(text) } else { context.whatis(text) })?;
        Ok(writeln!(out, "type = {name}")?)
    }

    pub(super) fn display(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        if arguments.is_empty() {
            return self.show_displays(out);
        }
        let (letters, text) = Letters::parse(arguments)?;
        let text = super::required(text, "expression to compute")?.to_string();
        let uses_frame = self.with_context(|context| context.parse(&text))?.uses_frame();
        let function = self.frame().ok().filter(|_| uses_frame).and_then(|frame| frame.function);
        self.displays.made += 1;
        self.displays.all.push(Display {
            number: self.displays.made,
            enabled: true,
            letters,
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
        let (number, letters, text) = (display.number, display.letters, display.text.clone());
        let shown =
            if letters.size.is_some() || letters.count.is_some() || matches!(letters.format, Some('i' | 's'))
            {
                let is_short = letters.count.is_none() && letters.format != Some('i');
                write!(out, "{number}: x{letters}{text}{}", if is_short { "  " } else { "\n" })?;
                self.examine(letters, &text, out)
            } else {
                write!(out, "{number}: {letters}{text} = ")?;
                let format = Format { letter: letters.format, ..self.settings.format };
                self.value_of(&text).and_then(|value| Ok(writeln!(out, "{}", self.shown(&value, format)?)?))
            };
        match shown {
            Err(Error::Failed(message)) => Ok(writeln!(out, "<error: {message}>")?),
            other => other,
        }
    }

    /// Enables, disables or, given `None`, removes the displays that `list` names, or else all.
    pub(super) fn change_displays(&mut self, list: &str, enabled: Option<bool>) -> Result {
        let known: Vec<_> = self.displays.all.iter().map(|display| display.number).collect();
        let chosen = numbers(self, list, &known, "display")?;
        self.displays.all.retain_mut(|display| {
            let is_chosen = chosen.contains(&display.number);
            display.enabled = enabled.filter(|_| is_chosen).unwrap_or(display.enabled);
            !is_chosen || enabled.is_some()
        });
        Ok(())
    }

    pub(super) fn info_display(&mut self, _: &str, out: &mut dyn Write) -> Result {
        if self.displays.all.is_empty() {
            return Ok(writeln!(out, "There are no auto-display expressions now.")?);
        }
        writeln!(out, "Auto-display expressions now in effect:\nNum Enb Expression")?;
        for display @ Display { number, enabled, letters, text, .. } in &self.displays.all {
            let remark =
                if self.is_in_scope(display) { "" } else { " (cannot be evaluated in the current context)" };
            writeln!(out, "{number}:   {}  {letters}{text}{remark}", if *enabled { 'y' } else { 'n' })?;
        }
        Ok(())
    }

    /// The 128 registers take a line each, unless `in_full` or asked for by name.
    pub(super) fn info_registers(&mut self, names: &str, in_full: bool, out: &mut dyn Write) -> Result {
        if self.frame().is_err() {
            fail!("The program has no registers now.");
        }
        let general = (0..128).map(|number| format!("r{number}"));
        let (names, lanes): (Vec<_>, _) = match names {
            "" => (
                general.chain(SPECIAL_REGISTERS.map(String::from)).collect(),
                if in_full { "" } else { ".v4_int32" },
            ),
            _ => (
                names.split_whitespace().map(|name| name.trim_start_matches('$').to_lowercase()).collect(),
                "",
            ),
        };
        for name in names {
            let name = if name.parse::<u8>().is_ok() { format!("r{name}") } else { name };
            let is_general = name.strip_prefix('r').is_some_and(|number| number.parse::<u8>().is_ok());
            let text = format!("${name}{}", if is_general { lanes } else { "" });
            let value = match self.with_context(|context| Ok(context.value_of(&text)))? {
                Err(expr::Error::Access(error @ AccessError::UnknownRegister(_))) => {
                    writeln!(out, "{name:<14} <unavailable> {error}")?;
                    continue;
                }
                value => value?,
            };
            if value.is_void() {
                fail!("Invalid register `{name}'");
            }
            let format =
                |letter| Format { letter, pretty: false, repeats: usize::MAX, ..self.settings.format };
            let (natural, hex, padded) = (format(None), format(Some('x')), format(Some('z')));
            let text = if name.contains('.') {
                self.shown(&value, natural)?
            } else if value.size() == 16 {
                self.shown(&value, if lanes.is_empty() { hex } else { padded })?
            } else {
                let natural = Format { style: Style::Variable, ..natural };
                format!("{:<19} {}", self.shown(&value, hex)?, self.shown(&value, natural)?)
            };
            writeln!(out, "{name:<14} {text}")?;
        }
        Ok(())
    }
}
