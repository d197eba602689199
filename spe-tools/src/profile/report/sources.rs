//! Reads and caches the text of source lines.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use spe_sim::SourceLine;

use super::printable;
use crate::source_text::read_source_lines;

const MAX_LINE_CHARS: usize = 160;

#[derive(Default)]
pub(super) struct Sources(RefCell<HashMap<PathBuf, Vec<String>>>);

pub(super) fn path(line: &SourceLine) -> PathBuf {
    Path::new(&line.directory).join(&line.file)
}

impl Sources {
    /// The text of `line` without its indentation, or an empty string if the file cannot be read.
    pub(super) fn text(&self, line: &SourceLine) -> String {
        let mut files = self.0.borrow_mut();
        let lines = files.entry(path(line)).or_insert_with_key(|path| read(path).unwrap_or_default());
        lines.get((line.line as usize).wrapping_sub(1)).cloned().unwrap_or_default()
    }
}

fn read(path: &Path) -> Option<Vec<String>> {
    let shown = |line: &String| printable(&line.trim().chars().take(MAX_LINE_CHARS).collect::<String>());
    Some(read_source_lines(path)?.iter().map(shown).collect())
}
