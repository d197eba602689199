//! Describing a program, and running the tools that build it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use spe_isa::{AsmOptions, Assembly, Cpu};

#[cfg(feature = "back-end")]
use crate::opencl::Kernels;
use crate::tools::Tools;
use crate::{Compiler, Error, Image};

const HEADER_START: &str = "/* Written by spe-build. */\n#pragma once\n";

/// What a linker script calls the object of the Rust and the IR.
const OWN_OBJECT: &str = "rust.o";
const KERNELS_OBJECT: &str = "kernels.o";

/// For C that is linked with kernels, whose data begins where the stack ends.
const HELPER_FLAGS: [&str; 1] = ["-fstack-check"];

/// The sources and flags of one SPU program.
///
/// The same sources, flags and compiler version give the same bytes wherever they lie.
#[derive(Clone, Debug)]
pub struct Build {
    name: String,
    folder: PathBuf,
    files: Vec<PathBuf>,
    flags: Vec<OsString>,
    cargo_flags: Vec<OsString>,
    headers: BTreeMap<String, String>,
}

impl Build {
    /// A program whose ELF file is to be called `name`.
    pub fn new(name: impl Into<String>) -> Build {
        Build {
            name: name.into(),
            folder: ".".into(),
            files: Vec::new(),
            flags: Vec::new(),
            cargo_flags: Vec::new(),
            headers: BTreeMap::new(),
        }
    }

    /// Sets the folder to which files and `-I` flags are relative, and to which debug data refers. The
    /// default is the current one, which Cargo sets to the package's.
    pub fn folder(&mut self, folder: impl Into<PathBuf>) -> &mut Build {
        self.folder = folder.into();
        self
    }

    /// Adds C (`.c`), C++ (`.cc`, `.cpp`, `.cxx`), assembly (`.s`, `.S`), an object or library (`.o`, `.a`),
    /// or a linker script (`.ld`), in which the object of `x.c` is called `x.o`.
    ///
    /// A Rust crate is given by its folder or its `Cargo.toml`. That and LLVM IR (`.ll`, `.bc`) need no SPU compiler,
    /// unless there are other files to link them with.
    ///
    /// With a file of OpenCL C (`.cl`), the image is a program of kernels for `spe-rt`, and has its own `main`.
    /// That needs clang, and the SPU compiler only for any other files.
    pub fn file(&mut self, path: impl Into<PathBuf>) -> &mut Build {
        self.files.push(path.into());
        self
    }

    /// Adds a flag for both compiling and linking. It follows, and so overrides, the default `-O2 -g -Wall`.
    /// Rust heeds only `-g0`, which leaves out the debug data.
    pub fn flag(&mut self, flag: impl Into<OsString>) -> &mut Build {
        self.flags.push(flag.into());
        self
    }

    /// Adds a flag for Cargo, when it builds a Rust crate, such as `--features=fast`.
    pub fn cargo_flag(&mut self, flag: impl Into<OsString>) -> &mut Build {
        self.cargo_flags.push(flag.into());
        self
    }

    /// Adds several flags.
    pub fn flags(&mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> &mut Build {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Adds `text` to a header that the sources can include as `name`. The text is usually the
    /// `c_declaration()` of a struct from `ppu_host::plain!`.
    pub fn header(&mut self, name: impl Into<String>, text: impl AsRef<str>) -> &mut Build {
        let header = self.headers.entry(name.into()).or_insert_with(|| HEADER_START.into());
        header.extend(["\n", text.as_ref(), "\n"]);
        self
    }

    /// Builds the program. One `.s` file without flags is a whole program for the built-in assembler. So is
    /// one `.S` file, if it has its own start code or there is no SPU compiler.
    /// Anything else goes to [`Compiler::find`] and is linked with the C library.
    pub fn compile(&self) -> Result<Image, Error> {
        for name in self.headers.keys().chain([&self.name]) {
            if Path::new(name).file_name().is_none_or(|file_name| *file_name != **name) {
                return Err(Error::BadName(name.clone()));
            }
        }
        let folder = self.folder.canonicalize().map_err(Error::io(&self.folder))?;
        let mut image = Image {
            name: self.name.clone(),
            bytes: Vec::new(),
            inputs: self.files.iter().map(|file| folder.join(file)).collect(),
            headers: self.headers.clone(),
            warnings: String::new(),
            compiler: None,
            variables: BTreeSet::new(),
        };
        for input in &image.inputs {
            fs::metadata(input).map_err(Error::io(input))?;
        }
        match &self.files[..] {
            [] => return Err(Error::NoSource(image.name)),
            files if files.iter().any(|file| extension(file) == "cl") => {
                self.build_kernels(&folder, &mut image)?
            }
            files if files.iter().all(|file| is_for_back_end(&folder, file)) => {
                image.bytes = self.run_back_end(&folder, &mut image)?;
            }
            [file] if extension(file) == "s" && self.flags.is_empty() => {
                store_assembly(self.assemble(file, &folder)?, &mut image)
            }
            [file] if extension(file) == "S" && self.flags.is_empty() && self.headers.is_empty() => {
                let assembled = self.assemble(file, &folder);
                let is_whole = assembled.as_ref().is_ok_and(|program| !program.has_start_code());
                match Compiler::find() {
                    Ok(compiler) if !is_whole => self.run_compiler(&compiler, &folder, None, &mut image)?,
                    Ok(_) | Err(Error::NoCompiler) => store_assembly(assembled?, &mut image),
                    Err(error) => return Err(error),
                }
            }
            _ => self.run_compiler(&Compiler::find()?, &folder, None, &mut image)?,
        }
        image.inputs.sort();
        image.inputs.dedup();
        Ok(image)
    }

    fn assemble(&self, file: &Path, folder: &Path) -> Result<Assembly, Error> {
        let path = folder.join(file);
        let source = fs::read(&path).map_err(Error::io(&path))?;
        let mut options = AsmOptions::for_file(&path, Cpu::default());
        options.file_name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy().into();
        spe_isa::assemble_with(&source, &options)
            .and_then(|program| program.check_entry().map(|()| program))
            .map_err(|error| Error::Rejected { name: self.name.clone(), diagnostics: error.to_string() })
    }

    /// Compiles the Rust and the IR, to a whole program if there is nothing else, and otherwise to an object.
    #[cfg(feature = "back-end")]
    fn run_back_end(&self, folder: &Path, image: &mut Image) -> Result<Vec<u8>, Error> {
        let (own, others): (Vec<_>, Vec<_>) =
            self.files.iter().partition(|file| is_for_back_end(folder, file));
        let output =
            if others.is_empty() { spe_codegen::Output::Executable } else { spe_codegen::Output::Object };
        let has_debug_data = !self.flags.iter().any(|flag| flag == "-g0");
        let options = crate::rust::Options { cargo_flags: &self.cargo_flags, has_debug_data };
        crate::rust::compile(own.into_iter().map(|file| folder.join(file)), options, output, image)
    }

    #[cfg(feature = "back-end")]
    fn build_kernels(&self, folder: &Path, image: &mut Image) -> Result<(), Error> {
        let files: Vec<_> =
            self.files.iter().map(PathBuf::as_path).filter(|file| extension(file) == "cl").collect();
        let is_alone = files.len() == self.files.len();
        let output = if is_alone { spe_codegen::Output::Executable } else { spe_codegen::Output::Object };
        let kernels = Kernels::compile(&files, folder, &self.flags, output, image)?;
        if is_alone {
            image.bytes.clone_from(&kernels.elf);
        } else {
            self.run_compiler(&Compiler::find()?, folder, Some(&kernels.elf), image)?;
        }
        kernels.complete(image)
    }

    #[cfg(not(feature = "back-end"))]
    fn run_back_end(&self, _: &Path, _: &mut Image) -> Result<Vec<u8>, Error> {
        let diagnostics = "Rust, OpenCL C and LLVM IR need the feature `back-end` of spe-build".into();
        Err(Error::Rejected { name: self.name.clone(), diagnostics })
    }

    #[cfg(not(feature = "back-end"))]
    fn build_kernels(&self, folder: &Path, image: &mut Image) -> Result<(), Error> {
        self.run_back_end(folder, image).map(drop)
    }

    /// `kernels` is the object file of the OpenCL C.
    fn run_compiler(
        &self,
        compiler: &Compiler,
        folder: &Path,
        kernels: Option<&[u8]>,
        image: &mut Image,
    ) -> Result<(), Error> {
        let has_own_code = self.files.iter().any(|file| is_for_back_end(folder, file));
        let own_object = has_own_code.then(|| self.run_back_end(folder, image)).transpose()?;
        let flags: Vec<_> =
            self.flags.iter().filter(|flag| !flag.as_encoded_bytes().starts_with(b"-cl-")).cloned().collect();
        let mut tools = Tools::new(compiler, folder, &flags, image)?;
        // The linker records its output's name as it was given, so it runs where that needs no path.
        let mut link = tools.gcc(tools.scratch.path());
        link.args(["-o", &self.name]);

        let mut used_names = HashSet::from([PathBuf::from(&self.name)]);
        for (name, bytes) in [(KERNELS_OBJECT, kernels), (OWN_OBJECT, own_object.as_deref())] {
            let Some(bytes) = bytes else { continue };
            tools.scratch.write(name, bytes)?;
            used_names.insert(name.into());
            link.arg(name);
        }
        for file in self.files.iter().filter(|file| !is_for_back_end(folder, file)) {
            match extension(file) {
                "cl" => continue,
                "o" | "a" => link.arg(folder.join(file)),
                "ld" => link.arg("-T").arg(folder.join(file)),
                _ => {
                    let mut object = Path::new(file.file_name().unwrap_or_default()).with_extension("o");
                    while !used_names.insert(object.clone()) {
                        object.add_extension("o");
                    }
                    let mut compile = tools.gcc_for_user(if kernels.is_some() { &HELPER_FLAGS } else { &[] });
                    compile.arg("-c").arg(file).arg("-o").arg(tools.scratch.path().join(&object));
                    tools.run_tracking_inputs(&mut compile)?;
                    link.arg(object)
                }
            };
        }
        link.args(&flags);
        if self.files.iter().any(|file| matches!(extension(file), "cc" | "cpp" | "cxx")) {
            link.args(["-lstdc++", "-lm"]);
        }

        let output = tools.scratch.path().join(&self.name);
        tools.run(link.args(kernels.map(|_| "-lm")))?;
        image.bytes = fs::read(&output).map_err(Error::io(&output))?;
        image.variables.insert(crate::compiler::VARIABLE);
        image.compiler = Some(compiler.path().to_owned());
        Ok(())
    }
}

fn extension(file: &Path) -> &str {
    file.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

/// Whether it is a Rust crate or LLVM IR, which `spe-codegen` compiles.
fn is_for_back_end(folder: &Path, file: &Path) -> bool {
    matches!(extension(file), "toml" | "ll" | "bc") || folder.join(file).is_dir()
}

fn store_assembly(program: Assembly, image: &mut Image) {
    image.bytes = program.elf();
    image.inputs.extend_from_slice(program.headers());
}
