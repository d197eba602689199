//! The manual's examples work as they are printed. The sessions of the checker and the debugger are with
//! those tools' own tests.

mod commands;
mod crates;
mod references;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let folders = ["", "benches", "docs", "docs/guide", "docs/internals", "docs/reference"];
    let entries = folders.iter().flat_map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The contents of each fenced block.
fn blocks(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.into()).collect()
}

/// The first block of a page in `docs` that has the `mark`.
fn block(page: &str, mark: &str) -> String {
    let found =
        blocks(&Path::new(ROOT).join("docs").join(page)).into_iter().find(|block| block.contains(mark));
    found.unwrap_or_else(|| panic!("{page} has no block with {mark}"))
}

/// A reader's working folder.
struct Desk(TempDir);

impl Desk {
    fn with(files: &[(&str, &str)]) -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        ["spu/src", "src"].iter().for_each(|folder| fs::create_dir_all(desk.0.path().join(folder)).unwrap());
        files.iter().for_each(|(name, text)| fs::write(desk.0.path().join(name), text).unwrap());
        desk
    }

    /// Runs a script with `spe` on the path. Gives all that it printed, as the error if it fails.
    fn attempt(&self, script: &str) -> Result<String, String> {
        let spe = Path::new(env!("CARGO_BIN_EXE_spe")).parent().unwrap();
        let path = format!("{}:{}", spe.display(), env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-eo", "pipefail", "-c", script]).current_dir(&self.0);
        let output = shell.env("PATH", path).env("OUT_DIR", self.0.path()).output().unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(printed) } else { Err(format!("{script}\n{printed}")) }
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        self.attempt(script).unwrap_or_else(|failure| panic!("{failure}"))
    }
}
