//! `spe gdbserver`: the debugger behind GDB's remote protocol.

use std::net::SocketAddr;
use std::process::ExitCode;

use ppu_host::session::internal::socket_address;
use spe_debug::internal::{Ending, GdbServer, Listener};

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
    let listener = Listener::open(args.listen).map_err(Failure::unusable)?;
    let server = GdbServer::start(debugger)?;
    let (input, output) = listener.accept().map_err(Failure::unusable)?;
    match server.serve(input, output) {
        Ok(Some(Ending { status, message: None })) => Ok(ExitCode::from(status)),
        Ok(Some(ending)) => Err(ending.into()),
        // The client has killed the program, or has left.
        Ok(None) => Ok(ExitCode::SUCCESS),
        Err(error) => Err(Failure::unusable(format_args!("cannot write to GDB: {error}"))),
    }
}
