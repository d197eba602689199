//! Which of the user's files and lines each line of the assembled text came from.

use std::path::{Path, PathBuf};

use super::preprocess::Preprocessor;
use super::scan::Scanner;
use super::source::lines;

/// A file, as an index into a list of names, and a line in it.
pub(super) type Origin = (usize, u32);

pub(super) struct LineMap {
    /// As messages and debug data name them. The first is the source itself.
    pub files: Vec<String>,
    /// The paths of the files that the source included.
    pub headers: Vec<PathBuf>,
    /// Each line that follows a line marker, in order, and its origin.
    markers: Vec<(u32, Origin)>,
}

/// The line and the file name of a marker such as `# 12 "file.h" 1`.
fn marker(line: &[u8]) -> Option<(u32, String)> {
    let text = String::from_utf8_lossy(line.strip_prefix(b"# ")?);
    let mut text = Scanner::new(&text);
    Some((text.word().parse().ok()?, text.text().ok()?))
}

impl LineMap {
    /// The map of a file that is assembled as it is.
    pub(super) fn new(file_name: &str) -> LineMap {
        LineMap { files: vec![file_name.into()], headers: Vec::new(), markers: vec![(1, (0, 1))] }
    }

    /// Follows the line markers in what `preprocessor` made of the source.
    pub(super) fn read_markers(&mut self, output: &[u8], preprocessor: &Preprocessor) {
        let shown_folder = Path::new(&self.files[0]).parent().unwrap_or(Path::new("")).to_owned();
        let mut names = vec![String::from_utf8_lossy(preprocessor.source_name()).into_owned()];
        for (text, next_line) in lines(output).zip(2..) {
            // Names such as `<built-in>` are no files, and yield no text.
            let Some((line, name)) = marker(text) else { continue };
            let file = match names.iter().position(|known| *known == name) {
                Some(file) => file,
                None if name.starts_with('<') => 0,
                None => {
                    self.files.push(shown_folder.join(&name).to_string_lossy().into());
                    self.headers
                        .extend(Some(preprocessor.folder().join(&name)).filter(|path| path.is_file()));
                    names.push(name);
                    names.len() - 1
                }
            };
            self.markers.push((next_line, (file, line)));
        }
    }

    pub(super) fn origin(&self, line: u32) -> Origin {
        let index = self.markers.partition_point(|marker| marker.0 <= line).saturating_sub(1);
        let (start, (file, first)) = self.markers[index];
        (file, first.saturating_add(line.saturating_sub(start)))
    }

    /// `file:line`.
    pub(super) fn place(&self, line: u32) -> String {
        let (file, line) = self.origin(line);
        format!("{}:{line}", self.files[file])
    }
}
