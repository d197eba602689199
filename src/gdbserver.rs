//! `spe gdbserver`: the debugger behind GDB's remote protocol.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::process::ExitCode;

use spe_tools::internal::{Ending, GdbServer, Listener, socket_address};

use crate::failure::Failure;
use crate::run;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// Wait for GDB on this TCP port of 127.0.0.1, or of the address given [default: use the standard streams]
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    run: run::Args,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let debugger = run::debugger(&args.run)?;
    let start = || GdbServer::start(debugger).map_err(Failure::from);
    let served = match args.listen {
        Some(address) => {
            let (listener, server) = (Listener::bind(address).map_err(Failure::unusable)?, start()?);
            let stream = listener.accept().map_err(Failure::unusable)?;
            stream.try_clone().and_then(|input| server.serve(input, &stream))
        }
        None => {
            let (input, output) = take_standard_streams().map_err(|error| Failure::output(&error))?;
            start()?.serve(input, output)
        }
    };
    match served {
        Ok(Some(Ending { status, message: None })) => Ok(ExitCode::from(status)),
        Ok(Some(ending)) => Err(ending.into()),
        Err(error) if !matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
            Err(Failure::unusable(format_args!("cannot write to GDB: {error}")))
        }
        // The client has killed the program, or has left.
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Keeps them for the protocol. The program reads nothing, and its output goes to standard error.
fn take_standard_streams() -> io::Result<(File, File)> {
    let (input, output) =
        (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((input.into(), output.into()))
}
