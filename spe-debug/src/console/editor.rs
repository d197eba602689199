//! The parts of the console that the DAP server uses directly.

use std::path::PathBuf;

use super::{Console, Result, table};
use crate::dwarf::SourceFile;
use crate::engine::{Debugger, Location, ThreadId};
use crate::expr::{self, Context};

impl Console {
    /// The engine. After moving the program through it, call [`Self::focus`].
    pub(crate) fn debugger(&mut self) -> &mut Debugger {
        &mut self.debugger
    }

    /// Rereads a thread's state, and selects one of its frames.
    pub(crate) fn focus(&mut self, thread: ThreadId, level: usize) {
        self.select_thread(Some(thread));
        self.select_level(level);
    }

    pub(crate) fn focused_thread(&self) -> Option<ThreadId> {
        self.selection.thread
    }

    pub(crate) fn focused_level(&self) -> usize {
        self.selection.level
    }

    /// Runs `action` in the selected frame.
    pub(crate) fn evaluate<T>(
        &mut self,
        action: impl FnOnce(&mut Context<'_>) -> std::result::Result<T, expr::Error>,
    ) -> Result<T> {
        self.with_context(action)
    }

    /// Parses a location as `break` does.
    pub(crate) fn parse_location(&mut self, text: &str) -> Result<Location> {
        self.location(text)
    }

    /// The path at which `list` would find the file.
    pub(crate) fn find_source(&mut self, file: &SourceFile) -> Option<PathBuf> {
        Some(self.sources.text(file, &self.settings.substitutions)?.path.clone())
    }

    /// Whether `line` begins with the name of a command, or belongs to a block of them.
    pub(crate) fn is_command(&self, line: &str) -> bool {
        let name = table::split_name(line).0;
        self.reader.is_waiting()
            || self.definitions.contains_key(&name.to_ascii_lowercase())
            || table::resolve(name).is_ok()
    }
}
