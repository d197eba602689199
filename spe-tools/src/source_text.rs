//! Reads a source file that debug data names. The path is untrusted: it may be a pipe, a huge file or binary.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The lines of the file. Control characters other than tabs become spaces, so that a line cannot send
/// terminal escapes.
pub fn read_source_lines(path: &Path) -> Option<Vec<String>> {
    // Opening a pipe could wait for ever.
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let shown = |line: &str| line.replace(|character: char| character.is_control() && character != '\t', " ");
    Some(text.trim_start_matches('\u{feff}').lines().map(shown).collect())
}
