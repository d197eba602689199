//! `audit RUNNER… -- PROGRAM ARGUMENTS…` fails unless a static program suits a PPU and the oldest kernel that we
//! promise. The runner must be QEMU, or start it. CI gives this to Cargo as the runner of the static test suites.

mod checks;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

fn main() -> ExitCode {
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    let (runner, rest) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(0));
    let ([_, ..], [_, program, arguments @ ..]) = (runner, rest) else {
        eprintln!("usage: audit RUNNER... -- PROGRAM ARGUMENTS...");
        return ExitCode::from(2);
    };
    let mut command = std::process::Command::new(&runner[0]);
    match checks::audit(program.as_ref(), command.args(&runner[1..]), arguments) {
        Ok(report) => {
            eprintln!("{report}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}: {error}", program.display());
            ExitCode::FAILURE
        }
    }
}
