//! Rebuilds or verifies the SPU images that are checked in beside their sources.

use std::collections::BTreeSet;
use std::io::{Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use spe_build::Build;
use spe_build::internal::{DeferredInterrupt, replace_file};
use walkdir::WalkDir;

const USAGE: &str = "\
usage: spe-images build|check [FOLDER]

Builds every image that a source under FOLDER (default: the current one) asks for with a comment line
    // spu-image: NAME.elf [FLAGS] [MORE FILES]
`build` saves the images; `check` changes nothing, and fails unless they are all current.
A Rust crate asks in its Cargo.toml. The code of Rust and of OpenCL C changes with rustc's release, so `check` needs
only that such an image is there.";

const MARKER: &str = "spu-image:";
const SOURCES: [&str; 8] = ["c", "cc", "cl", "cpp", "cxx", "s", "S", "toml"];
const NOTICES: &str = include_str!("../../SPU-RUNTIME-NOTICES");

type Failure = Box<dyn std::error::Error>;

/// Prints a line and ignores write errors, since a closed pipe is no reason to stop the build.
macro_rules! say {
    ($stream:ident, $($text:tt)*) => {{
        let _ = writeln!($stream(), $($text)*);
    }};
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (save, root) = match &arguments[..] {
        [verb, root @ ..] if (verb == "build" || verb == "check") && root.len() <= 1 => {
            (verb == "build", root.first().map_or(Path::new("."), Path::new))
        }
        _ => {
            say!(stderr, "{USAGE}");
            return ExitCode::from(2);
        }
    };
    let interrupt = DeferredInterrupt::new().expect("SIGINT can be caught");
    let mut tree = Tree { interrupt, save, images: BTreeSet::new(), notices: BTreeSet::new(), failed: false };
    if let Err(error) = tree.visit(root) {
        tree.report(error);
    }
    tree.interrupt.exit_if_pending();
    if tree.failed {
        return ExitCode::FAILURE;
    }
    say!(stdout, "{} SPU images are current", tree.images.len());
    ExitCode::SUCCESS
}

/// The progress through a tree of sources.
struct Tree {
    interrupt: DeferredInterrupt,
    save: bool,
    images: BTreeSet<PathBuf>,
    notices: BTreeSet<PathBuf>,
    failed: bool,
}

impl Tree {
    fn report(&mut self, error: impl std::fmt::Display) {
        say!(stderr, "error: {error}");
        self.failed = true;
    }

    fn visit(&mut self, root: &Path) -> Result<(), Failure> {
        let root = root.canonicalize().map_err(|error| format!("{}: {error}", root.display()))?;
        let wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "target")
        };
        let mut found = Vec::new();
        for entry in WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(wanted) {
            self.interrupt.exit_if_pending();
            let path = entry?.into_path();
            match path.extension().and_then(|extension| extension.to_str()) {
                Some("elf") => found.push(path),
                Some(extension) if SOURCES.contains(&extension) && path.is_file() => {
                    self.source(&path, &root)?
                }
                _ => {}
            }
        }
        for path in found {
            if !self.images.contains(&path) {
                self.report(format!("{}: no source asks for this image with `{MARKER}`", path.display()));
            }
        }
        Ok(())
    }

    fn source(&mut self, source: &Path, root: &Path) -> Result<(), Failure> {
        let text = fs::read(source).map_err(|error| format!("{}: {error}", source.display()))?;
        for (line, number) in String::from_utf8_lossy(&text).lines().zip(1..) {
            let comment =
                line.trim_start_matches(['/', '*', '#', ' ', '\t']).trim_end_matches(['/', '*', ' ']);
            if let Some(recipe) = comment.strip_prefix(MARKER)
                && let Err(error) = self.image(source, recipe, root)
            {
                self.report(format!("{}:{number}: {error}", source.display()));
            }
        }
        Ok(())
    }

    fn image(&mut self, source: &Path, recipe: &str, root: &Path) -> Result<(), Failure> {
        let (folder, file) = source.parent().zip(source.file_name()).ok_or("this is not a file")?;
        let mut words = recipe.split_whitespace();
        let name = words
            .next()
            .filter(|name| name.ends_with(".elf"))
            .ok_or("the image's NAME.elf must come first")?;
        // A crate's image lies beside its folder, which Cargo leaves out of a package around it.
        let is_crate = file == "Cargo.toml";
        let path = folder.parent().filter(|_| is_crate).unwrap_or(folder).join(name);
        if !self.images.insert(path.clone()) {
            return Err(format!("{name} is asked for twice").into());
        } else if (is_crate || source.extension() == Some("cl".as_ref())) && !self.save && path.is_file() {
            return Ok(());
        }
        let mut build = Build::new(name);
        build.folder(folder).file(file);
        if source.extension() != Some("s".as_ref()) {
            build.flags(["-Wall", "-Wextra", "-Werror"]);
        }
        for word in words {
            if word.starts_with('-') {
                build.flag(word)
            } else {
                build.file(word)
            };
        }
        let image = build.compile();
        self.interrupt.exit_if_pending();
        let image = image?;
        image.warnings().lines().for_each(|line| say!(stderr, "{line}"));

        let package = folder.ancestors().find(|folder| folder.join("Cargo.toml").exists()).unwrap_or(root);
        let notices = package.join("SPU-RUNTIME-NOTICES");
        self.file(&path, image.bytes())?;
        if image.compiler().is_some() && self.notices.insert(notices.clone()) {
            self.file(&notices, NOTICES.as_bytes())?;
        }
        Ok(())
    }

    /// Writes `contents` to `path` if they differ. For `check`, a difference is an error instead.
    fn file(&self, path: &Path, contents: &[u8]) -> Result<(), Failure> {
        if fs::read(path).is_ok_and(|present| present == contents) {
            return Ok(());
        } else if !self.save {
            let help = "help: run `cargo run -p spe-build -- build`";
            return Err(format!("{} is missing or out of date\n{help}", path.display()).into());
        }
        replace_file(path, contents)?;
        say!(stdout, "wrote {}", path.display());
        Ok(())
    }
}
