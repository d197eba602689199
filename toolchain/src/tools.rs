//! Running the compiler for one image, and collecting its diagnostics.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::guard::{self, GUARD_FILES};
use crate::{Compiler, Error, Image, dependencies};

/// The folder, inside the scratch one, for generated headers.
const GENERATED: &str = "generated";

/// A folder that is deleted after the build, with the image's generated headers in it.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new(image: &Image) -> Result<Scratch, Error> {
        // The compiler runs in other folders, where a relative TMPDIR would mean something else.
        let temporary = env::temp_dir();
        let scratch =
            Scratch(temporary.canonicalize().and_then(tempfile::tempdir_in).map_err(Error::io(&temporary))?);
        image
            .headers
            .iter()
            .try_for_each(|(name, text)| scratch.write(Path::new(GENERATED).join(name), text))?;
        Ok(scratch)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.path().join(name);
        let folder = path.parent().unwrap_or(self.path());
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents)).map_err(Error::io(&path))
    }

    /// The flags by which a compiler finds the generated headers.
    pub(crate) fn header_flags(&self, image: &Image) -> Vec<OsString> {
        if image.headers.is_empty() {
            Vec::new()
        } else {
            vec!["-I".into(), self.path().join(GENERATED).into()]
        }
    }

    /// Adds to the image's inputs the user's files that a make rule lists.
    pub(crate) fn add_inputs(&self, rule: &Path, folder: &Path, image: &mut Image) -> Result<(), Error> {
        // A step that did not run leaves no rule. The assembler's also names temporary files.
        let files = dependencies::parse(&fs::read_to_string(rule).unwrap_or_default());
        for file in files
            .iter()
            .map(|file| folder.join(file))
            .filter(|it| it.is_file() && !it.starts_with(self.path()))
        {
            // `#include "name"` prefers a file beside the source, so an old copy would silently replace a generated header.
            if let Some(name) = image.headers.keys().find(|name| file.ends_with(name)) {
                let diagnostics = format!(
                    "{}: error: this file has the name of the generated header {name}\nhelp: delete it, or rename one of them",
                    file.display()
                );
                return Err(Error::Rejected { name: image.name.clone(), diagnostics });
            }
            image.inputs.push(file);
        }
        Ok(())
    }
}

/// Runs one step of building the image called `name`, and gives its warnings.
pub(crate) fn run(command: &mut Command, name: &str) -> Result<String, Error> {
    let output = command.output().map_err(Error::io(command.get_program().as_ref()))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        return Ok(stderr.into());
    }
    let diagnostics = if stderr.is_empty() { output.status.to_string() } else { stderr.trim_end().into() };
    Err(Error::Rejected { name: name.into(), diagnostics })
}

pub(crate) struct Tools<'a> {
    compiler: &'a Compiler,
    /// The user's folder and flags.
    folder: &'a Path,
    flags: &'a [OsString],
    pub(crate) scratch: Scratch,
    image: &'a mut Image,
}

impl<'a> Tools<'a> {
    pub(crate) fn new(
        compiler: &'a Compiler,
        folder: &'a Path,
        flags: &'a [OsString],
        image: &'a mut Image,
    ) -> Result<Tools<'a>, Error> {
        let scratch = Scratch::new(image)?;
        if !compiler.is_repaired() {
            GUARD_FILES.iter().try_for_each(|(name, text)| scratch.write(name, text))?;
        }
        Ok(Tools { compiler, folder, flags, scratch, image })
    }

    /// The compiler, with the default flags, to be run in `folder`. An unrepaired one runs through the
    /// wrapper script [`guard::SCRIPT`], which works round its bugs.
    pub(crate) fn gcc(&self, folder: &Path) -> Command {
        let mut command = Command::new(self.compiler.path());
        if !self.compiler.is_repaired() {
            command = Command::new("bash");
            command.arg(self.scratch.path().join(guard::SCRIPT)).arg(self.compiler.path());
        }
        command.current_dir(folder).env("PWD", folder).args(["-O2", "-g"]);
        // Makes `__DATE__` and `__TIME__` reproducible.
        command.env("SOURCE_DATE_EPOCH", env::var_os("SOURCE_DATE_EPOCH").unwrap_or("0".into()));
        command.args(self.compiler.path_hiding_flags(self.folder, self.scratch.path()));
        command
    }

    /// The compiler for the user's sources. The user's flags follow, and so override, `defaults`.
    pub(crate) fn gcc_for_user(&self, defaults: &[&str]) -> Command {
        let mut command = self.gcc(self.folder);
        command.args(self.scratch.header_flags(self.image)).arg("-Wall").args(defaults).args(self.flags);
        command
    }

    /// Runs one step of the build, and keeps its warnings.
    pub(crate) fn run(&mut self, command: &mut Command) -> Result<(), Error> {
        self.image.warnings += &run(command, &self.image.name)?;
        Ok(())
    }

    /// Runs the compiler on one source, and adds to the image's inputs the user's headers that it read, and the
    /// files that the assembler took in with `.include` or `.incbin`.
    pub(crate) fn run_tracking_inputs(&mut self, command: &mut Command) -> Result<(), Error> {
        let rules = ["headers.d", "assembler.d"].map(|name| self.scratch.path().join(name));
        command.args(["-MMD", "-MT", "object", "-MF"]).arg(&rules[0]);
        self.run(command.args(["-Xassembler", "--MD", "-Xassembler"]).arg(&rules[1]))?;
        rules.iter().try_for_each(|rule| self.scratch.add_inputs(rule, self.folder, self.image))
    }
}
