//! `spe profile`: run a program under the timing model, and print where its cycles went.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use ppu_host::session::Session;
use spe_abi::image::FileKind;
use spe_tools::internal::Format;

use crate::embed::find::host_kind;
use crate::failure::Failure;
use crate::run;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// Print one JSON object, and send the program's own output to standard error
    #[arg(long)]
    json: bool,
    /// Also print each instruction that ran, with its pipe, issue cycle and reasons for waiting
    #[arg(long, conflicts_with = "json")]
    listing: bool,
    #[command(flatten)]
    run: run::Args,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    refuse_host_program(&args.run.program.program)?;
    let format = match (args.json, args.listing) {
        (true, _) => Format::Json,
        (_, true) => Format::Listing,
        _ => Format::Text,
    };
    let session = Session::profiling(&args.run.simulator)?;
    let mut out = report_stream(format).map_err(|error| Failure::output(&error))?;
    Ok(run::run_alone(&session, &args.run, || {
        out.write_all(session.profile(format).unwrap_or_default().as_bytes())
            .map_err(|error| Failure::output(&error))
    }))
}

/// Refuses a host program, and names the command that can profile it.
fn refuse_host_program(path: &Path) -> Result<(), Failure> {
    let (kind, command) = match host_kind(path) {
        Some(kind @ FileKind::PowerPc) => (kind, "spe exec --profile FILE PROGRAM"),
        Some(kind @ FileKind::X86) => (kind, "SPE_SIM='--profile FILE' PROGRAM"),
        _ => return Ok(()),
    };
    let cause = format!("it is {}, not an SPU executable", kind.describe().0);
    Err(Failure::file(
        path,
        format_args!("{cause}\n  help: to profile the SPEs that it starts, run `{command}`"),
    ))
}

/// Duplicates standard output for the report. With JSON, all other output is redirected to standard error.
fn report_stream(format: Format) -> io::Result<File> {
    let stream = io::stdout().as_fd().try_clone_to_owned()?;
    if format == Format::Json {
        rustix::stdio::dup2_stdout(io::stderr())?;
    }
    Ok(stream.into())
}
