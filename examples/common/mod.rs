//! What the examples share: the choice of a back end, and a plain message on failure.

use std::env;
use std::error::Error;
use std::process::ExitCode;

use ppu_host::{Machine, Simulator};

pub(crate) type Outcome = Result<(), Box<dyn Error>>;

/// Runs `example` on the simulator, or with `--hardware` on this machine's Cell.
pub(crate) fn main(example: fn(&Machine) -> Outcome) -> ExitCode {
    let outcome = choose_machine().and_then(|cell| example(&cell));
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn choose_machine() -> Result<Machine, Box<dyn Error>> {
    match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => Ok(simulator()?.into()),
        // SAFETY: the examples' programs reach only the buffers and peers that they are given.
        [flag] if flag == "--hardware" => Ok(unsafe { Machine::hardware() }?),
        _ => Err("the only option is --hardware".into()),
    }
}

pub(crate) fn simulator() -> ppu_host::Result<Simulator> {
    Simulator::builder().report_deadlocks(1).build()
}
