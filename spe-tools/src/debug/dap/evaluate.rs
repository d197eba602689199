//! What the user types: watched expressions, and the expressions and commands of the debug console.

use std::io::{self, Write};

use serde_json::{Value as Json, json};

use super::variables::Variable;
use super::wire::Fields;
use super::{Failure, Result, Session, refuse};
use crate::debug::console;

/// Marks a command whose name is also a variable's.
const COMMAND_PREFIX: &str = "-exec ";
const MAX_COMMAND_OUTPUT: usize = 4 << 20;

/// Refuses to grow without end, which stops a command that would print for ever.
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
    /// Carries out commands of `spe debug`, and gives what they printed.
    pub(super) fn run_command(&mut self, lines: &str) -> Result<String> {
        let (before, mut transcript) = (self.whereabouts(), Transcript::default());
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

    pub(super) fn evaluate(&mut self, arguments: &Json) -> Result {
        self.focus_on_frame(arguments)?;
        let text = arguments.text("expression")?.trim();
        let parsed = self.console.evaluate(|context| context.parse(text));
        let command = text.strip_prefix(COMMAND_PREFIX).unwrap_or(text);
        if arguments["context"] == "repl"
            && self.console.is_command(command)
            && (parsed.is_err() || command != text)
        {
            return Ok(json!({"result": self.run_command(command)?.trim_end(), "variablesReference": 0}));
        }
        let expression = parsed?;
        if arguments["context"] == "hover" && expression.assigns() {
            return refuse("Pointing at an assignment does not carry it out.");
        }
        let value = self.console.evaluate(|context| context.evaluate(&expression))?;
        self.describe(
            &Variable { name: String::new(), value, expression: Some(text.into()) },
            "result",
            arguments,
        )
    }

    /// The protocol counts columns in UTF-16.
    pub(super) fn completions(&mut self, arguments: &Json) -> Result {
        self.focus_on_frame(arguments)?;
        let column = arguments.number::<usize>("column")?.saturating_sub(self.first_column as usize);
        let typed: Vec<u16> = arguments.text("text")?.encode_utf16().take(column).collect();
        let typed = String::from_utf16_lossy(&typed);
        let of_expression = self.console.evaluate(|context| Ok(context.complete(&typed)))?;
        let mut targets = Vec::new();
        for (start, names) in [of_expression, self.console.complete(&typed)] {
            let length = typed.get(start..).unwrap_or_default().encode_utf16().count();
            targets.extend(names.into_iter().map(|name| (name, length)));
        }
        targets.sort();
        targets.dedup();
        let targets: Vec<_> =
            targets.iter().map(|(label, length)| json!({"label": label, "length": length})).collect();
        Ok(json!({"targets": targets}))
    }
}
