//! Running the compiler for one image, and collecting its diagnostics.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::guard::{self, GUARD_FILES};
use crate::{Compiler, Error, Image, dependencies};

/// The folder, inside the scratch one, for generated headers.
const GENERATED: &str = "generated";

pub(crate) struct Tools<'a> {
    compiler: &'a Compiler,
    /// The user's folder and flags.
    folder: &'a Path,
    flags: &'a [OsString],
    scratch: TempDir,
    image: &'a mut Image,
}

impl<'a> Tools<'a> {
    pub(crate) fn new(
        compiler: &'a Compiler,
        folder: &'a Path,
        flags: &'a [OsString],
        image: &'a mut Image,
    ) -> Result<Tools<'a>, Error> {
        // The compiler runs in other folders, where a relative TMPDIR would mean something else.
        let temporary = env::temp_dir();
        let scratch =
            temporary.canonicalize().and_then(tempfile::tempdir_in).map_err(Error::io(&temporary))?;
        let write = |name: &Path, text: &str| {
            let path = scratch.path().join(name);
            let folder = path.parent().unwrap_or(scratch.path());
            fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)).map_err(Error::io(&path))
        };
        if !compiler.is_repaired() {
            GUARD_FILES.iter().try_for_each(|(name, text)| write(name.as_ref(), text))?;
        }
        for (name, text) in &image.headers {
            write(&Path::new(GENERATED).join(name), text)?;
        }
        Ok(Tools { compiler, folder, flags, scratch, image })
    }

    /// A folder that is deleted after the build.
    pub(crate) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The compiler, with the default flags, to be run in `folder`. An unrepaired one runs through the
    /// wrapper script [`guard::SCRIPT`], which works round its bugs.
    pub(crate) fn gcc(&self, folder: &Path) -> Command {
        if self.compiler.is_repaired() {
            return self.gcc_unguarded(folder);
        }
        let mut command = Command::new("bash");
        command.arg(self.scratch().join(guard::SCRIPT)).arg(self.compiler.path());
        self.with_defaults(command, folder)
    }

    /// [`Self::gcc`], for code that avoids GCC's faults by its own means.
    pub(crate) fn gcc_unguarded(&self, folder: &Path) -> Command {
        self.with_defaults(Command::new(self.compiler.path()), folder)
    }

    fn with_defaults(&self, mut command: Command, folder: &Path) -> Command {
        command.current_dir(folder).env("PWD", folder).args(["-O2", "-g"]);
        // Makes `__DATE__` and `__TIME__` reproducible.
        command.env("SOURCE_DATE_EPOCH", env::var_os("SOURCE_DATE_EPOCH").unwrap_or("0".into()));
        command.args(self.compiler.path_hiding_flags(self.folder, self.scratch()));
        command
    }

    /// The compiler for the user's sources. The user's flags follow, and so override, `defaults`.
    pub(crate) fn gcc_for_user(&self, defaults: &[&str]) -> Command {
        self.with_user_flags(self.gcc(self.folder), defaults)
    }

    /// [`Self::gcc_for_user`], without the wrapper script.
    pub(crate) fn gcc_for_kernels(&self, defaults: &[&str]) -> Command {
        self.with_user_flags(self.gcc_unguarded(self.folder), defaults)
    }

    fn with_user_flags(&self, mut command: Command, defaults: &[&str]) -> Command {
        if !self.image.headers.is_empty() {
            command.arg("-I").arg(self.scratch().join(GENERATED));
        }
        command.arg("-Wall").args(defaults).args(self.flags);
        command
    }

    /// Runs one step of the build, and keeps its warnings.
    pub(crate) fn run(&mut self, command: &mut Command) -> Result<(), Error> {
        self.run_ignoring(command, None).map(drop)
    }

    /// [`Self::run`], but drops the diagnostic lines that contain `noise`, and gives the others.
    pub(crate) fn run_ignoring(
        &mut self,
        command: &mut Command,
        noise: Option<&str>,
    ) -> Result<String, Error> {
        let output = command.output().map_err(Error::io(command.get_program().as_ref()))?;
        let is_kept = |line: &&str| noise.is_none_or(|noise| !line.contains(noise));
        let stderr: String =
            String::from_utf8_lossy(&output.stderr).split_inclusive('\n').filter(is_kept).collect();
        if !output.status.success() {
            let diagnostics =
                if stderr.is_empty() { output.status.to_string() } else { stderr.trim_end().into() };
            return Err(self.rejected(diagnostics));
        }
        self.image.warnings += &stderr;
        Ok(stderr)
    }

    /// Runs the compiler on one source, and adds to the image's inputs the user's headers that it read, and the
    /// files that the assembler took in with `.include` or `.incbin`.
    pub(crate) fn run_tracking_inputs(&mut self, command: &mut Command) -> Result<(), Error> {
        let rules = ["headers.d", "assembler.d"].map(|name| self.scratch().join(name));
        command.args(["-MMD", "-MT", "object", "-MF"]).arg(&rules[0]);
        self.run(command.args(["-Xassembler", "--MD", "-Xassembler"]).arg(&rules[1]))?;
        for rule in rules {
            // A step that did not run leaves no rule. The assembler's also names temporary files.
            let files = dependencies::parse(&fs::read_to_string(rule).unwrap_or_default());
            for file in files.iter().map(|file| self.folder.join(file)) {
                if file.is_file() && !file.starts_with(self.scratch()) {
                    self.check_hides_no_header(&file)?;
                    self.image.inputs.push(file);
                }
            }
        }
        Ok(())
    }

    /// `#include "name"` prefers a file beside the source, so an old copy would silently replace a generated header.
    fn check_hides_no_header(&self, file: &Path) -> Result<(), Error> {
        let Some(name) = self.image.headers.keys().find(|name| file.ends_with(name)) else { return Ok(()) };
        Err(self.rejected(format!(
            "{}: error: this file has the name of the generated header {name}\nhelp: delete it, or rename one of them",
            file.display()
        )))
    }

    /// Where the compiler has the library file `name`.
    pub(crate) fn library(&self, name: &str) -> Result<PathBuf, Error> {
        self.compiler.query(&[&format!("-print-file-name={name}")]).map(PathBuf::from)
    }

    pub(crate) fn rejected(&self, diagnostics: String) -> Error {
        Error::Rejected { name: self.image.name.clone(), diagnostics }
    }
}
