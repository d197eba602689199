//! What the tests with and without the compiler share.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use tempfile::TempDir;

/// A new folder with these files in it.
pub(crate) fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

pub(crate) fn images(verb: &str, root: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spe-images"));
    command.arg(verb).arg(root.as_ref());
    command
}

#[track_caller]
pub(crate) fn assert_fails_with(command: &mut Command, phrases: &[&str]) {
    let said = String::from_utf8(command.assert().failure().get_output().stderr.clone()).unwrap();
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{phrases:?} are not all in:\n{said}");
}
