//! The `spe` command as a user meets it, with no SPU compiler.

mod attach;
mod check;
mod compile;
mod conventions;
mod dap;
mod doctor;
mod embed;
mod gameos;
mod gdbserver;
mod limits;
mod outputs;
mod profile;
mod run;
mod sdk;
#[path = "../common/signals.rs"]
mod signals;
mod termination;
mod wrong_files;

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

struct Folder(TempDir);

/// The exit status, standard output and standard error.
type Outcome = (i32, String, String);

impl Folder {
    fn with(source: &str) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("p.s", source);
        folder
    }

    fn write(&self, name: &str, contents: &str) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn spe(&self, arguments: &str) -> Outcome {
        self.execute(Command::new(env!("CARGO_BIN_EXE_spe")).args(arguments.split(' ')))
    }

    /// Runs a script, in which `$SPE` is the command.
    fn shell(&self, script: &str) -> Outcome {
        self.execute(Command::new("sh").args(["-ec", script]).env("SPE", env!("CARGO_BIN_EXE_spe")))
    }

    /// Standard input stays open and silent.
    fn execute(&self, command: &mut Command) -> Outcome {
        let (stdin, _writer) = std::io::pipe().unwrap();
        command.current_dir(&self.0).stdin(Stdio::from(stdin));
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// Runs the program on both engines, which must agree.
    fn run(&self, options: &str) -> Outcome {
        let [jit, interp] =
            ["jit", "interp"].map(|engine| self.spe(format!("run p.s --engine {engine} {options}").trim()));
        assert_eq!(jit, interp);
        jit
    }
}

fn failure(status: i32, message: &str) -> Outcome {
    (status, String::new(), format!("error: {message}\n"))
}
