//! Builds the C host of `host/` for a platform, and runs its cases.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

use tempfile::TempDir;

pub(crate) const SPE: &str = env!("CARGO_BIN_EXE_spe");
pub(crate) const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/libspe2");

pub(crate) struct Platform {
    /// As `spe embed --host` names it.
    pub(crate) name: &'static str,
    program: OnceLock<PathBuf>,
}

impl Platform {
    pub(crate) const fn new(name: &'static str) -> Platform {
        Platform { name, program: OnceLock::new() }
    }

    pub(crate) fn is_native(&self) -> bool {
        self.name == "x86-64"
    }

    pub(crate) fn compiler(&self) -> Command {
        Command::new(if self.is_native() { "cc".into() } else { format!("{}-linux-gnu-gcc", self.name) })
    }

    pub(crate) fn program(&self) -> &Path {
        self.program.get_or_init(|| {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!(
                "{}-{}",
                env!("CARGO_CRATE_NAME"),
                self.name
            ));
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(&folder).unwrap();
            let library = if self.is_native() {
                // Cargo leaves a dependency's shared library beside the tests.
                std::env::current_exe().unwrap().with_file_name("libspe2.so")
            } else {
                format!("{SOURCES}/../../libspe2-sim/guest/libspe2-{}.so", self.name).into()
            };
            symlink(library, folder.join("libspe2.so.2")).unwrap();
            let spe = |arguments: &[&str]| succeed(Command::new(SPE).current_dir(&folder).args(arguments));
            spe(&["embed", "--host", self.name, "jobs", &format!("{SOURCES}/jobs.elf"), "jobs.o"]);
            spe(&["asm", &format!("{SOURCES}/agent.s"), "-o", "agent.elf"]);
            spe(&["embed", "--host", self.name, "agent_program", "agent.elf", "agent.o"]);
            let mut compiler = self.compiler();
            compiler.current_dir(&folder).args([
                "-O1",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-rdynamic",
                "-o",
                "host",
            ]);
            compiler.arg(format!("-I{SOURCES}/../../libspe2-sys/include"));
            compiler.args(
                fs::read_dir(format!("{SOURCES}/host"))
                    .unwrap()
                    .map(|entry| entry.unwrap().path())
                    .filter(|path| path.extension().unwrap() == "c"),
            );
            compiler.args(["jobs.o", "agent.o", "libspe2.so.2", "-lpthread", "-ldl", "-lm", "-lutil"]);
            succeed(compiler.args(if self.is_native() {
                &["-Wl,-rpath,$ORIGIN"][..]
            } else {
                &["-mcpu=cell", "-maltivec"]
            }));
            folder.join("host")
        })
    }

    /// The command that runs a case with simulator options, and the temporary folder in which it will run.
    pub(crate) fn command(&self, case: &str, options: &[&str]) -> (Command, TempDir) {
        let folder = TempDir::new().unwrap();
        let image = folder.path().join("jobs.elf");
        fs::copy(format!("{SOURCES}/jobs.elf"), &image).unwrap();
        fs::set_permissions(image, Permissions::from_mode(0o755)).unwrap();
        let mut command = Command::new(if self.is_native() { self.program() } else { SPE.as_ref() });
        if self.is_native() {
            command.env("SPE_SIM", options.join(" "));
        } else {
            command.arg("exec").args(options).arg(self.program());
        }
        command.arg(case).current_dir(&folder).stdin(Stdio::null());
        (command, folder)
    }

    pub(crate) fn run(&self, case: &str, options: &[&str]) -> Output {
        let (mut command, _folder) = self.command(case, options);
        command.output().unwrap()
    }
}

pub(crate) fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

pub(crate) fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{}\n{}", output.status, text(&output.stderr));
    output
}

/// Makes a test of each C function, which contains its own assertions. `PLATFORM` is that of the enclosing
/// module.
macro_rules! c_cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let (mut command, _folder) = super::PLATFORM.command(stringify!($name), &[]);
            crate::support::succeed(&mut command);
        }
    )*};
}
pub(crate) use c_cases;
