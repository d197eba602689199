//! The `thread` commands. Each SPE is a thread.

use std::io::Write;

use super::{Console, Error, Result, fail, first_word, numbers, required};
use crate::engine::{ThreadId, ThreadInfo};

impl Console {
    fn chosen_threads(&mut self, list: &str) -> Result<Vec<ThreadInfo>> {
        let threads = self.debugger.threads();
        let known: Vec<_> = threads.iter().map(|thread| thread.id.0).collect();
        let chosen = numbers(self, list, &known, "thread")?.into_iter();
        Ok(chosen.filter_map(|id| threads.iter().copied().find(|thread| thread.id.0 == id)).collect())
    }

    /// Runs `action` with `thread` selected, and then selects the old frame again.
    fn with_thread<T>(
        &mut self,
        thread: ThreadId,
        action: impl FnOnce(&mut Console) -> Result<T>,
    ) -> Result<T> {
        let (previous, level) = (self.selection.thread, self.selection.level);
        self.select_thread(Some(thread));
        let result = action(self);
        self.select_thread(previous);
        self.select_level(level);
        result
    }

    /// Such as `2 (SPE 1)`.
    pub(super) fn thread_name(&self, id: ThreadId) -> String {
        let thread = self.debugger.threads().into_iter().find(|thread| thread.id == id);
        thread.map_or(id.to_string(), |thread| format!("{id} (SPE {})", thread.spe))
    }

    pub(super) fn info_threads(&mut self, list: &str, out: &mut dyn Write) -> Result {
        let threads = self.chosen_threads(list)?;
        let Some(width) = threads.iter().map(|thread| thread.to_string().len().max(17)).max() else {
            return Ok(writeln!(out, "No threads.")?);
        };
        writeln!(out, "  Id   {:width$} Frame", "Target Id")?;
        for thread in threads {
            let mark = if Some(thread.id) == self.selection.thread { '*' } else { ' ' };
            let frame = self.with_thread(thread.id, |console| console.describe_frame(&console.frame()?));
            let frame = frame.unwrap_or_else(|error| format!("<{error}>"));
            writeln!(out, "{mark} {:<4} {:width$} {frame}", thread.id.0, thread.to_string())?;
        }
        Ok(())
    }

    pub(super) fn thread_command(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let (word, rest) = first_word(arguments);
        if word.is_empty() {
            let Some(thread) = self.selection.thread else { fail!("No thread selected.") };
            return Ok(writeln!(out, "[Current thread is {}]", self.thread_name(thread))?);
        } else if "apply".starts_with(&word.to_ascii_lowercase()) {
            return self.apply(rest, out);
        }
        let id = self.known_thread(arguments)?;
        self.select_thread(Some(id));
        writeln!(out, "[Switching to thread {}]", self.thread_name(id))?;
        self.print_frame(out)
    }

    pub(super) fn known_thread(&mut self, number: &str) -> Result<ThreadId> {
        let id = ThreadId(self.count(required(number, "a thread's number")?, 0)?);
        if self.debugger.threads().iter().all(|thread| thread.id != id) {
            fail!("Unknown thread {id}.");
        }
        Ok(id)
    }

    fn apply(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let all = first_word(arguments).0.eq_ignore_ascii_case("all");
        let mut command = if all { first_word(arguments).1 } else { arguments };
        let (mut list, mut flags) = (String::new(), Vec::new());
        while command.starts_with(|letter: char| letter.is_ascii_digit() || letter == '$' || letter == '-') {
            let word;
            (word, command) = first_word(command);
            match word {
                "-q" | "-c" | "-s" | "-ascending" => flags.push(word),
                _ => list += &format!("{word} "),
            }
        }
        if command.is_empty() || all != list.is_empty() {
            fail!("Usage: thread apply all|NUMBERS COMMAND");
        }
        let mut threads = self.chosen_threads(&list)?;
        if all && !flags.contains(&"-ascending") {
            threads.reverse();
        }
        for ThreadInfo { id, .. } in threads {
            if !flags.contains(&"-q") {
                writeln!(out, "\nThread {}:", self.thread_name(id))?;
            }
            match self.with_thread(id, |console| console.run_line(command, out)) {
                Err(Error::Failed(_)) if flags.contains(&"-s") => {}
                Err(Error::Failed(message)) if flags.contains(&"-c") => writeln!(out, "{message}")?,
                result => result?,
            }
        }
        Ok(())
    }
}
