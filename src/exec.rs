//! `spe exec`: run a PowerPC Cell Linux program, with its SPEs simulated.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use ppu_host::session::SimulatorArgs;

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A 32- or 64-bit executable, and its arguments. Only --spufs can run a static one
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Give the program a PS3's kernel interface, in place of our libspe2
    #[arg(long)]
    spufs: bool,
    /// Where the simulated spufs is mounted
    #[arg(long, value_name = "DIR", default_value = "/spu", requires = "spufs", value_parser = mount_point)]
    spufs_mount: PathBuf,
    /// How many SPEs the machine has [default: $SPE_SIM_SPES, or 8, or 6 with --spufs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    spes: Option<u16>,
    /// Where the PowerPC `lib` folder is [default: $QEMU_LD_PREFIX, or Debian's place for it]
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    #[command(flatten)]
    simulator: SimulatorArgs,
}

fn mount_point(text: &str) -> Result<PathBuf, &'static str> {
    let path: PathBuf = Path::new(text).components().collect();
    let is_plain = path.components().skip(1).all(|part| matches!(part, Component::Normal(_)));
    if !path.is_absolute() || path.file_name().is_none() || !is_plain || text.contains(char::is_whitespace) {
        return Err("it must be an absolute path with no `..` or spaces, such as /dev/spu");
    }
    Ok(path)
}

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    use spe2::internal::{Exec, ExecError};

    let exec = Exec {
        program: args.command[0].as_ref(),
        arguments: &args.command[1..],
        sysroot: args.sysroot.as_deref(),
        spes: args.spes.and_then(|spes| std::num::NonZeroU32::new(spes.into())),
        spufs: args.spufs.then_some(&args.spufs_mount),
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
