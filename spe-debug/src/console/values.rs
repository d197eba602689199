//! `print`, `output`, `call`, `ptype` and `whatis`, and the value history.

use std::io::Write;

use super::format_spec::FormatSpec;
use super::{Console, Result, fail, first_word};
use crate::expr::{Format, Value};

/// How much of a type is printed: its name for `whatis`, or its definition for `ptype`.
#[derive(Clone, Copy)]
pub(super) enum TypeDetail {
    Name,
    Definition,
}

/// How `print` shows a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PrintKind {
    Print,
    /// Like `Print`, but prints nothing for a void value.
    Call,
    /// Prints no history number and no end of line.
    Output,
}

impl Console {
    pub(super) fn print(&mut self, arguments: &str, kind: PrintKind, out: &mut dyn Write) -> Result {
        let mut format = self.settings.format;
        let mut arguments = arguments;
        if let Some((options, rest)) =
            arguments.split_once("-- ").filter(|_| arguments.starts_with("-pretty"))
        {
            (format.pretty, arguments) = (first_word(options).1.trim() != "off", rest.trim_start());
        }
        let (spec, expression) = FormatSpec::parse(arguments)?;
        if spec.count.is_some_and(|count| count != 1) {
            fail!("Item count other than 1 is meaningless in \"print\" command.");
        } else if spec.size.is_some() {
            fail!("Size letters are meaningless in \"print\" command.");
        } else if spec.format == Some('i') {
            fail!("Format letter \"i\" is meaningless in \"print\" command.");
        }
        let value = self.value_of(if expression.is_empty() { "$" } else { expression })?;
        let text = self.show_value(&value, Format { letter: spec.format, ..format })?;
        match kind {
            PrintKind::Output => write!(out, "{text}")?,
            PrintKind::Call if value.is_void() => {}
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
            writeln!(out, "${number} = {}", self.show_value(&value, self.settings.format)?)?;
        }
        Ok(())
    }

    pub(super) fn print_type(&mut self, text: &str, detail: TypeDetail, out: &mut dyn Write) -> Result {
        let text = if text.is_empty() { "$" } else { text };
        let name = self.with_context(|context| match detail {
            TypeDetail::Name => context.whatis(text),
            TypeDetail::Definition => context.ptype(text),
        })?;
        Ok(writeln!(out, "type = {name}")?)
    }
}
