//! `spe exec`: run a PowerPC Cell Linux program, with its SPEs simulated.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use ppu_host::session::SimulatorArgs;

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A dynamically linked executable, 32- or 64-bit, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// How many SPEs the program is told that there are [default: $SPE_SIM_SPES, or 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    spes: Option<u16>,
    /// Where the PowerPC `lib` folder is [default: $QEMU_LD_PREFIX, or Debian's place for it]
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    #[command(flatten)]
    simulator: SimulatorArgs,
}

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    use spe2::internal::{Exec, ExecError};

    let exec = Exec {
        program: args.command[0].as_ref(),
        arguments: &args.command[1..],
        sysroot: args.sysroot.as_deref(),
        spes: args.spes.and_then(|spes| std::num::NonZeroU32::new(spes.into())),
        session: ppu_host::session::Session::new(&args.simulator)?,
    };
    exec.session.check_not_overwritten(exec.program)?;
    exec.run().map(ExitCode::from).map_err(|error| match error {
        ExecError::Report(error) => error.into(),
        ExecError::Variable(_) => Failure::usage(error),
        _ => Failure::unusable(error),
    })
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
pub(crate) fn run(_: &Args) -> Result<ExitCode, Failure> {
    Err(Failure::unusable("spe exec needs x86-64 Linux with glibc"))
}
