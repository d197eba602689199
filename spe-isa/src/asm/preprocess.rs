//! Running the C preprocessor on a `.S` file, as GCC does before it assembles one.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::error::{Cause, Result};
use super::source::without_byte_order_mark;
use crate::Cpu;

/// The predefined macros of GCC for the SPU that mean something in assembly text.
pub const SPU_MACROS: &[(&str, &str)] = &[
    ("__SPU__", "1"),
    ("__ELF__", "1"),
    ("__EA32__", "1"),
    ("__GNUC__", "9"),
    ("__GNUC_MINOR__", "3"),
    ("__GNUC_PATCHLEVEL__", "0"),
    ("__USER_LABEL_PREFIX__", ""),
    ("__REGISTER_PREFIX__", ""),
    ("__ORDER_LITTLE_ENDIAN__", "1234"),
    ("__ORDER_BIG_ENDIAN__", "4321"),
    ("__ORDER_PDP_ENDIAN__", "3412"),
    ("__BYTE_ORDER__", "__ORDER_BIG_ENDIAN__"),
    ("__FLOAT_WORD_ORDER__", "__ORDER_BIG_ENDIAN__"),
    ("__BIGGEST_ALIGNMENT__", "16"),
    ("__CHAR_BIT__", "8"),
    ("__CHAR_UNSIGNED__", "1"),
    ("__SIZEOF_SHORT__", "2"),
    ("__SIZEOF_INT__", "4"),
    ("__SIZEOF_LONG__", "4"),
    ("__SIZEOF_LONG_LONG__", "8"),
    ("__SIZEOF_INT128__", "16"),
    ("__SIZEOF_POINTER__", "4"),
    ("__SIZEOF_SIZE_T__", "4"),
    ("__SIZEOF_PTRDIFF_T__", "4"),
    ("__SIZEOF_WCHAR_T__", "4"),
    ("__SIZEOF_WINT_T__", "4"),
    ("__SIZEOF_FLOAT__", "4"),
    ("__SIZEOF_DOUBLE__", "8"),
    ("__SIZEOF_LONG_DOUBLE__", "8"),
    ("__SCHAR_MAX__", "0x7f"),
    ("__SHRT_MAX__", "0x7fff"),
    ("__INT_MAX__", "0x7fffffff"),
    ("__LONG_MAX__", "0x7fffffffL"),
    ("__LONG_LONG_MAX__", "0x7fffffffffffffffLL"),
    ("__SIZE_MAX__", "0xffffffffUL"),
    ("__INTPTR_MAX__", "0x7fffffffL"),
    ("__UINTPTR_MAX__", "0xffffffffUL"),
    ("__SHRT_WIDTH__", "16"),
    ("__INT_WIDTH__", "32"),
    ("__LONG_WIDTH__", "32"),
    ("__LONG_LONG_WIDTH__", "64"),
    ("__SIZE_WIDTH__", "32"),
    ("__INTPTR_WIDTH__", "32"),
];

/// Where GCC for the SPU is: the program that the variable `SPU_CC` names, or else `spu-elf-gcc` or `spu-gcc`
/// on `PATH` or in `~/.cache/spu-toolchain/bin`. The error is a value of `SPU_CC` that names no program.
pub fn find_spu_compiler() -> Result<Option<PathBuf>, PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let mut folders: Vec<_> = variable("PATH").iter().flat_map(env::split_paths).collect();
    folders.extend(cache.map(|cache| cache.join("spu-toolchain/bin")));
    let search = |name: &Path| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    match variable("SPU_CC") {
        Some(path) if path.components().count() > 1 && path.is_file() => Ok(Some(path)),
        Some(name) => search(&name).map(Some).ok_or(name),
        None => Ok(search("spu-elf-gcc".as_ref()).or_else(|| search("spu-gcc".as_ref()))),
    }
}

/// What preprocessing one file depends on, besides its text.
#[derive(Clone, Debug)]
pub(super) struct Preprocessor {
    pub path: PathBuf,
    pub cpu: Cpu,
}

impl Preprocessor {
    /// The folder in which the compiler runs, and so that of the file names in its output.
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    /// What the output calls the source.
    pub(super) fn source_name(&self) -> &[u8] {
        self.path.file_name().unwrap_or_default().as_encoded_bytes()
    }

    fn command(&self) -> Result<Command> {
        let is_edp = self.cpu == Cpu::Edp;
        let mut command;
        if let Some(compiler) = find_spu_compiler().map_err(Cause::NoSuchCompiler)? {
            command = Command::new(std::path::absolute(&compiler).unwrap_or(compiler));
            command.args(is_edp.then_some("-march=celledp"));
        } else {
            command = Command::new("cc");
            command.args(["-undef", "-nostdinc"]).args(is_edp.then_some("-D__SPU_EDP__"));
            for (name, value) in SPU_MACROS {
                command.args([format!("-U{name}"), format!("-D{name}={value}")]);
            }
        }
        command.args(["-E", "-x", "assembler-with-cpp", "-"]).current_dir(self.folder());
        Ok(command)
    }

    /// The text for the assembler, with line markers. The source goes through a pipe, so that it is read
    /// only once and its name cannot be taken for an option.
    pub(super) fn run(&self, source: &[u8]) -> Result<Vec<u8>> {
        let name: String = self.source_name().iter().map(|byte| format!("\\{byte:03o}")).collect();
        let preamble = format!(
            "#ifndef __SPU__\n#error \"this compiler is not for the SPU\"\n#endif\n#line 1 \"{name}\"\n"
        );
        let mut command = self.command()?;
        let compiler = PathBuf::from(command.get_program());
        let failed = |reason: String| Cause::Preprocessor { compiler: compiler.clone(), reason };
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if compiler == Path::new("cc") => Cause::NoPreprocessor,
            _ => failed(error.to_string()),
        })?;
        // A preprocessor reads all of its input before it writes, so neither side waits for the other.
        let input = [preamble.as_bytes(), without_byte_order_mark(source)].concat();
        let written = child.stdin.take().expect("it was asked for").write_all(&input);
        let output = child.wait_with_output().map_err(|error| failed(error.to_string()))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(output.stderr.trim_ascii_end());
            return Err(failed(if said.is_empty() { output.status.to_string() } else { said.into() }));
        }
        written.map_err(|error| failed(error.to_string()))?;
        Ok(output.stdout)
    }
}
