//! What the user types: watched expressions, and the expressions and commands of the debug console.

use std::io::{self, Write};

use super::protocol::requests::{Completions, Evaluate, EvaluateContext};
use super::protocol::responses::{Body, CompletionItem, ValueDetails};
use super::variables::{Detail, Variable};
use super::{Failure, Result, Session, refuse};
use crate::console;

/// Marks a command whose name is also a variable's.
const COMMAND_PREFIX: &str = "-exec ";
const MAX_COMMAND_OUTPUT: usize = 4 << 20;

/// A command's output. Writing fails once it is too long, which ends a command that would print for ever.
#[derive(Default)]
struct Transcript(Vec<u8>);

impl Write for Transcript {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() > MAX_COMMAND_OUTPUT {
            return Err(io::Error::other("it is over 4 MiB"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Session {
    /// Carries out commands of `spe debug`, and returns what they printed.
    pub(super) fn run_command(&mut self, lines: &str) -> Result<String> {
        let (before, mut transcript) = (self.thread_positions(), Transcript::default());
        let outcome = lines.lines().try_for_each(|line| self.console.execute(line, &mut transcript));
        let text = String::from_utf8_lossy(&transcript.0).into_owned();
        if let Err(console::Error::Quit(_)) = outcome {
            self.terminate();
            return Ok(text);
        }
        self.report_command(&before);
        outcome.map_err(|error| Failure(format!("{text}{error}")))?;
        Ok(text)
    }

    pub(super) fn evaluate(&mut self, arguments: Evaluate) -> Result {
        self.focus_on_frame(arguments.frame_id)?;
        let text = arguments.expression.trim();
        let parsed = self.console.evaluate(|context| context.parse(text));
        let command = text.strip_prefix(COMMAND_PREFIX).unwrap_or(text);
        if arguments.context == EvaluateContext::Repl
            && self.console.is_command(command)
            && (parsed.is_err() || command != text)
        {
            let result = self.run_command(command)?.trim_end().into();
            return Ok(Body::Evaluate { result, details: ValueDetails::default() });
        }
        let expression = parsed?;
        if arguments.context == EvaluateContext::Hover && expression.has_effects() {
            return refuse("Pointing at an assignment or a call does not carry it out.");
        }
        let value = self.console.evaluate(|context| context.evaluate(&expression))?;
        let detail = match arguments.context {
            EvaluateContext::Repl | EvaluateContext::Clipboard => Detail::Full,
            EvaluateContext::Hover | EvaluateContext::Watch => Detail::Summary,
        };
        let variable = Variable { name: String::new(), value, expression: Some(text.into()) };
        let (result, details) = self.describe(&variable, arguments.format, detail)?;
        Ok(Body::Evaluate { result, details })
    }

    /// The protocol counts columns in UTF-16.
    pub(super) fn completions(&mut self, arguments: Completions) -> Result {
        self.focus_on_frame(arguments.frame_id)?;
        let column = arguments.column.saturating_sub(self.first_column as usize);
        let typed: Vec<u16> = arguments.text.encode_utf16().take(column).collect();
        let typed = String::from_utf16_lossy(&typed);
        let of_expression = self.console.evaluate(|context| Ok(context.complete(&typed)))?;
        let mut targets = Vec::new();
        for (start, names) in [of_expression, self.console.complete(&typed)] {
            let length = typed.get(start..).unwrap_or_default().encode_utf16().count();
            targets.extend(names.into_iter().map(|label| CompletionItem { label, length }));
        }
        targets.sort();
        targets.dedup();
        Ok(Body::Completions { targets })
    }
}
