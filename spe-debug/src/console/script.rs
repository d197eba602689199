//! Scripts: lines gathered into statements, and the commands that hold other commands.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use super::table::{self, Action};
use super::{Console, Error, Result, fail, first_word};

const MAX_SCRIPT_BYTES: u64 = 16 << 20;

/// A command, with the lines up to its `end` if it has any.
pub(super) struct Statement {
    pub(super) head: String,
    pub(super) body: Vec<String>,
}

/// Joins continued lines and the lines of blocks.
#[derive(Default)]
pub(super) struct Reader {
    continued: String,
    open: Option<Statement>,
    depth: usize,
}

impl Reader {
    /// Adds a line, and returns the statement that it completes, if any.
    pub(super) fn feed(&mut self, line: &str) -> Option<Statement> {
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        if line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            self.continued.push_str(&line[..line.len() - 1]);
            return None;
        }
        let line = (std::mem::take(&mut self.continued) + line).trim().to_string();
        let Some(open) = &mut self.open else {
            let statement = Statement { head: line, body: Vec::new() };
            if nesting(&statement.head) <= 0 {
                return Some(statement);
            }
            (self.open, self.depth) = (Some(statement), 1);
            return None;
        };
        self.depth = self.depth.saturating_add_signed(nesting(&line));
        if self.depth == 0 {
            return self.open.take();
        }
        if !line.is_empty() && !line.starts_with('#') {
            open.body.push(line);
        }
        None
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.open.is_some() || !self.continued.is_empty()
    }

    /// Discards an incomplete statement, and fails if there was one.
    pub(super) fn finish(&mut self) -> Result {
        let Reader { continued, open, .. } = std::mem::take(self);
        match open {
            Some(statement) => fail!("\"{}\" has no \"end\".", statement.head),
            None if continued.is_empty() => Ok(()),
            None => fail!("The last line ends in a backslash."),
        }
    }
}

/// The change in nesting depth: 1 for a line that opens a block, and -1 for `end`.
fn nesting(line: &str) -> isize {
    match table::find(table::COMMANDS, table::split_name(line).0) {
        Some(command) if matches!(command.action, Action::Block(_)) => 1,
        _ if line.eq_ignore_ascii_case("end") => -1,
        _ => 0,
    }
}

fn read_script(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_SCRIPT_BYTES + 1).read_to_end(&mut bytes));
    if let Err(error) = read {
        fail!("Cannot read the script {}: {error}.", path.display());
    }
    if bytes.len() as u64 > MAX_SCRIPT_BYTES {
        fail!("The script {} is larger than 16 MiB.", path.display());
    }
    if bytes.contains(&0) {
        fail!("The script {} is binary or UTF-16; save it as UTF-8.", path.display());
    }
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

impl Console {
    /// Executes the commands in a file, up to the first that fails.
    pub(super) fn source(&mut self, path: &Path, out: &mut dyn Write) -> Result {
        let text = read_script(path)?;
        let mut reader = Reader::default();
        for (line, number) in text.lines().zip(1..) {
            let Some(statement) = reader.feed(line) else { continue };
            self.statement(&statement, out).map_err(|error| error.in_script(path, number))?;
        }
        reader.finish().map_err(|error| error.in_script(path, text.lines().count()))
    }

    pub(super) fn source_command(&mut self, file: &str, out: &mut dyn Write) -> Result {
        if file.is_empty() {
            fail!("Argument required (the file of commands to read).");
        }
        self.source(&super::file_name(file), out)
    }

    pub(super) fn run_lines(&mut self, lines: &[String], out: &mut dyn Write) -> Result {
        let mut reader = Reader::default();
        for statement in lines.iter().filter_map(|line| reader.feed(line)) {
            if self.point_state.resumed == Some(true) {
                break;
            }
            self.statement(&statement, out)?;
        }
        Ok(())
    }

    pub(super) fn if_block(&mut self, condition: &str, body: &[String], out: &mut dyn Write) -> Result {
        let mut depth = 0;
        let otherwise = body.iter().position(|line| {
            depth += nesting(line);
            depth == 0 && line.eq_ignore_ascii_case("else")
        });
        let (then, otherwise) = otherwise.map_or((body, &[][..]), |at| (&body[..at], &body[at + 1..]));
        let chosen = if self.holds(condition)? { then } else { otherwise };
        self.run_lines(chosen, out)
    }

    pub(super) fn while_block(&mut self, condition: &str, body: &[String], out: &mut dyn Write) -> Result {
        while self.point_state.resumed != Some(true) && self.holds(condition)? {
            self.check_interrupt()?;
            match self.run_lines(body, out) {
                Err(Error::LoopBreak) => break,
                Ok(()) | Err(Error::LoopContinue) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub(super) fn define(&mut self, name: &str, body: &[String], _: &mut dyn Write) -> Result {
        let name = name.to_ascii_lowercase();
        if name.is_empty() || table::split_name(&name).0 != name {
            fail!("A command's name is one word of letters, digits, \"-\" and \"_\".");
        }
        if table::COMMANDS.iter().any(|command| command.names().any(|known| known == name)) {
            fail!("The command \"{name}\" is built in.");
        }
        self.definitions.insert(name, Arc::from(body));
        Ok(())
    }

    /// Runs a command that `define` made.
    pub(super) fn call_definition(
        &mut self,
        body: &[String],
        arguments: &str,
        out: &mut dyn Write,
    ) -> Result {
        let arguments: Vec<_> = super::split_outside_brackets(arguments, char::is_whitespace);
        let arguments: Vec<_> = arguments.into_iter().filter(|word| !word.is_empty()).collect();
        let lines: Vec<_> = body.iter().map(|line| substitute(line, &arguments)).collect::<Result<_>>()?;
        self.run_lines(&lines, out)
    }

    pub(super) fn misplaced_keyword(&mut self, _: &str, _: &mut dyn Write) -> Result {
        fail!("This command cannot be used at the top level.")
    }
}

/// Replaces `$argc`, and each `$argN` for which there is an argument.
fn substitute(line: &str, arguments: &[&str]) -> Result<String> {
    let mut pieces = line.split("$arg");
    let mut result = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        match digits.parse().ok().and_then(|index: usize| arguments.get(index)) {
            Some(argument) => result.extend([argument, rest]),
            None if piece.starts_with('c') => result.extend([&arguments.len().to_string(), &piece[1..]]),
            None => result.extend(["$arg", piece]),
        }
        if result.len() > super::MAX_LINE_BYTES {
            fail!("With its arguments, a line of \"{}\" is longer than 64 KiB.", first_word(line).0);
        }
    }
    Ok(result)
}
