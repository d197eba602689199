//! Runs cases on this machine's SPEs, and prints how the results differ from the simulator's.

#![deny(unsafe_code)]

mod case;
mod cases;
mod compare;
mod recording;
mod report;
mod run;
mod system;
#[cfg(test)]
mod tests;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use ppu_host::Machine;

use crate::case::{Case, Target};
use crate::recording::Recording;
use crate::report::Report;

const USAGE: &str = "\
usage: spe-selftest [--list] [PREFIX...]

Runs cases on this machine's SPEs, prints each difference from the simulator, and ends with a report to paste into a bug.

  PREFIX   run only the cases whose names begin so, such as `dma` or `timing/hint`
  --list   print the names, and run nothing

The exit status is 0 if nothing differs, 1 if something does, and 2 if the test cannot run.";

/// On a PS3 that has nothing else to do, the longest case should need under a second.
const TIMEOUT: Duration = Duration::from_secs(20);
const CANNOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    command(&arguments, &mut io::stdout()).unwrap_or_else(|error| {
        // If standard error has gone too, the exit status is all that is left.
        let _ = writeln!(io::stderr(), "error: {error}");
        CANNOT_RUN.into()
    })
}

fn command(arguments: &[String], out: &mut dyn Write) -> io::Result<ExitCode> {
    if arguments.iter().any(|word| word == "--help" || word == "-h") {
        return writeln!(out, "{USAGE}").map(|()| ExitCode::SUCCESS);
    }
    let prefixes: Vec<_> = arguments.iter().map(String::as_str).filter(|&word| word != "--list").collect();
    let cases = select(cases::all(), &prefixes).map_err(io::Error::other)?;
    if prefixes.len() < arguments.len() {
        cases.iter().try_for_each(|case| writeln!(out, "{}", case.name))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut system = system::describe();
    let machine = hardware().and_then(|machine| Ok((machine.spe_count()?, machine)));
    let (spe_count, machine) = match machine {
        Ok(found) => found,
        Err(error) => {
            system.push(("SPEs", "none can be reached".into()));
            writeln!(out, "{}", Report { system: &system, results: &[] })?;
            return Err(io::Error::other(error.to_string()));
        }
    };
    system.push(("SPEs", spe_count.to_string()));
    let results = run::all(&Target { machine, timeout: TIMEOUT }, &cases, &Recording::built_in(), out)?;
    let report = Report { system: &system, results: &results };
    writeln!(out, "\nPlease paste this report into a bug, even if nothing differs.\n\n{report}")?;
    Ok(if report.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[allow(unsafe_code, reason = "it chooses real SPEs")]
fn hardware() -> ppu_host::Result<Machine> {
    // SAFETY: every case puts only to a buffer that is shared with it, or to its peer. The one library call closes a
    // descriptor that cannot exist.
    unsafe { Machine::hardware() }
}

/// The cases whose names begin with one of the `prefixes`, or all of them if there is no prefix.
fn select(mut cases: Vec<Case>, prefixes: &[&str]) -> Result<Vec<Case>, String> {
    match prefixes.iter().find(|&prefix| !cases.iter().any(|case| case.name.starts_with(prefix))) {
        Some(option) if option.starts_with('-') => Err(format!("there is no option {option:?}\n{USAGE}")),
        Some(prefix) => {
            Err(format!("no case's name begins with {prefix:?}\n  help: `--list` prints the names"))
        }
        None => {
            cases.retain(|case| prefixes.is_empty() || prefixes.iter().any(|&p| case.name.starts_with(p)));
            Ok(cases)
        }
    }
}
