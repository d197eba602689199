//! Finding and running clang.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use spe_codegen::Input;

use crate::tools::{Scratch, run};
use crate::{Error, Image};

/// The variable that names the program.
const VARIABLE: &str = "SPE_CLANG";
const OLDEST: u32 = 14;

/// Bitcode for the SPU's layout of data, which is left for our own LLVM to optimise.
const SHARED_FLAGS: [&str; 13] = [
    "--target=powerpc-unknown-linux-gnu",
    "-mlong-double-64",
    "-fsigned-char",
    "-fno-pic",
    "-fno-ident",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-D__SPU__",
    "-O2",
    "-Xclang",
    "-disable-llvm-passes",
    "-emit-llvm",
    "-c",
];
const C_FLAGS: [&str; 4] = ["-std=gnu11", "-ffreestanding", "-fforce-enable-int128", "-ffp-contract=off"];
const OPENCL_FLAGS: [&str; 7] = [
    "-xcl",
    "-cl-std=CL1.2",
    "-cl-no-stdinc",
    "-Xclang",
    "-ffake-address-space-map",
    "-Xclang",
    "-cl-ext=-all,+cl_khr_fp64,+cl_khr_byte_addressable_store,+cl_khr_global_int32_base_atomics,\
     +cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics",
];

/// The user's flags that clang gets, by how they begin. The others are for GCC, or for `spe-codegen`.
const PASSED: [&str; 11] =
    ["-D", "-U", "-I", "-include", "-isystem", "-iquote", "-W", "-w", "-cl-", "-ffp-contract", "-ffast-math"];
/// Those whose value may be the next flag.
const WITH_VALUE: [&str; 6] = ["-D", "-U", "-I", "-include", "-isystem", "-iquote"];

/// An installed clang.
#[derive(Clone, Debug)]
pub struct Clang {
    path: PathBuf,
    version: String,
}

impl Clang {
    /// Takes the program that the variable `SPE_CLANG` names, or else `clang`.
    pub fn find() -> Result<Clang, Error> {
        let name = env::var_os(VARIABLE).filter(|it| !it.is_empty()).map_or("clang".into(), PathBuf::from);
        // Builds run in other folders.
        let path = if name.components().count() > 1 {
            std::path::absolute(&name).map_err(Error::io(&name))?
        } else {
            name
        };
        let output = Command::new(&path).arg("-dumpversion").output();
        let output =
            output.map_err(|cause| Error::NoClang(format!("cannot run {}: {cause}", path.display())))?;
        let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
            Some(OLDEST..) => Ok(Clang { path, version }),
            _ => Err(Error::NoClang(format!("{} has the version {version:?}", path.display()))),
        }
    }

    /// Such as `14.0.6`.
    pub fn version(&self) -> &str {
        &self.version
    }

    fn command(&self, folder: &Path, scratch: &Scratch, language: &[&str]) -> Command {
        let mut command = Command::new(&self.path);
        command.current_dir(folder).env("PWD", folder).args(SHARED_FLAGS).args(language);
        command.arg("-isystem").arg(scratch.path().join("include"));
        command
    }

    /// One of the user's files. The types of a kernel's arguments are read from its debug data.
    pub(super) fn compile_kernels(
        &self,
        file: &Path,
        folder: &Path,
        flags: &[OsString],
        scratch: &Scratch,
        image: &mut Image,
    ) -> Result<Input, Error> {
        let (mut command, output) =
            (self.command(folder, scratch, &OPENCL_FLAGS), scratch.path().join("kernels.bc"));
        command.args([
            "-g",
            "-fno-discard-value-names",
            "-fgnu89-inline",
            "-Wall",
            "-Wno-unknown-warning-option",
            "-Werror=implicit-function-declaration",
        ]);
        for (from, to) in [(folder, "."), (scratch.path(), "/spu-toolchain")] {
            command.arg(format!("-ffile-prefix-map={}={to}", from.display()));
        }
        command
            .arg("-include")
            .arg(scratch.path().join("include/prelude.h"))
            .args(scratch.header_flags(image));
        let mut is_value = false;
        for flag in flags {
            let text = flag.to_string_lossy();
            let is_passed = PASSED.iter().any(|it| text.starts_with(it))
                && !["-Wl,", "-Wa,"].iter().any(|it| text.starts_with(it));
            let takes_value = !is_value && WITH_VALUE.contains(&&*text);
            command.args((is_value || takes_value || is_passed).then_some(flag));
            is_value = takes_value;
        }
        let rule = scratch.path().join("headers.d");
        command.args(["-MMD", "-MT", "object", "-MF"]).arg(&rule).arg("-o").arg(&output).arg("--").arg(file);
        image.warnings += &run(&mut command, &image.name)?;
        scratch.add_inputs(&rule, folder, image)?;
        image.variables.insert(VARIABLE);
        Ok(Input::new(file, fs::read(&output).map_err(Error::io(&output))?))
    }

    /// A file of the runtime or the built-in functions. Without debug data, its code counts as its caller's.
    pub(super) fn compile_own(
        &self,
        file: &str,
        scratch: &Scratch,
        image_name: &str,
    ) -> Result<Input, Error> {
        let language: &[_] = if file.ends_with(".cl") { &OPENCL_FLAGS } else { &C_FLAGS };
        let output = scratch.path().join(file).with_extension("bc");
        // Other versions of clang may warn of other things, which are no concern of the user's.
        let warnings: &[_] =
            if cfg!(test) && file.ends_with(".c") { &["-Wall", "-Wextra", "-Werror"] } else { &["-w"] };
        run(
            self.command(scratch.path(), scratch, language).args(warnings).args([file, "-o"]).arg(&output),
            image_name,
        )?;
        Ok(Input::new(file, fs::read(&output).map_err(Error::io(&output))?))
    }
}
