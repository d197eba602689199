//! Finds and reads source files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::dwarf::SourceFile;
use spe_tools::internal::read_source_lines;

pub(super) struct Text {
    pub(super) path: PathBuf,
    pub(super) lines: Vec<String>,
}

#[derive(Default)]
pub(super) struct Sources {
    /// The folders of `directory`. They are searched in order, before the path that the compiler recorded.
    pub(super) folders: Vec<PathBuf>,
    /// The program's folder, which is searched after an absolute recorded path.
    pub(super) program_folder: Option<PathBuf>,
    read: HashMap<SourceFile, Option<Arc<Text>>>,
}

impl Sources {
    pub(super) fn forget(&mut self) {
        self.read.clear();
    }

    pub(super) fn text(
        &mut self,
        file: &SourceFile,
        substitutions: &[(PathBuf, PathBuf)],
    ) -> Option<Arc<Text>> {
        if !self.read.contains_key(file) {
            let read = |path: PathBuf| Some(Arc::new(Text { lines: read_source_lines(&path)?, path }));
            let text = self.candidates(file, substitutions).into_iter().find_map(read);
            self.read.insert(file.clone(), text);
        }
        self.read[file].clone()
    }

    fn candidates(&self, file: &SourceFile, substitutions: &[(PathBuf, PathBuf)]) -> Vec<PathBuf> {
        let (compiled, name) = (file.path(), Path::new(&file.name));
        let tails = [Some(name).filter(|name| name.is_relative()), name.file_name().map(Path::new)];
        let within = |folder: &Path| Vec::from_iter(tails.iter().flatten().map(|tail| folder.join(tail)));
        let renamed =
            substitutions.iter().filter_map(|(from, to)| Some(to.join(compiled.strip_prefix(from).ok()?)));
        let mut paths: Vec<_> =
            renamed.chain(self.folders.iter().flat_map(|folder| within(folder))).collect();
        // A reproducible build records a relative path, and then a file beside the program is more likely to
        // be right.
        paths.extend(compiled.is_absolute().then(|| compiled.clone()));
        paths.extend(self.program_folder.iter().flat_map(|folder| within(folder)));
        paths.push(compiled);
        paths.extend(within(Path::new("")));
        paths
    }
}
