//! `spe gdbserver`: the debugger behind GDB's remote protocol.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::process::ExitCode;

use spe_tools::internal::{Ending, GdbServer};

use crate::failure::{Failure, say};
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

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text).parse();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "expected a port, or an IP address and a port such as 192.0.2.1:2345")
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let debugger = run::debugger(&args.run)?;
    let start = || GdbServer::start(debugger).map_err(Failure::from);
    let served = match args.listen {
        Some(address) => {
            let unable = |error| Failure::unusable(format_args!("cannot listen on {address}: {error}"));
            let (listener, server) = (TcpListener::bind(address).map_err(unable)?, start()?);
            if !address.ip().is_loopback() {
                say("warning: whoever connects first can run any code with this program's access to files");
            }
            say(format_args!("Listening on {}", listener.local_addr().map_err(unable)?));
            let (stream, _) = listener.accept().map_err(unable)?;
            drop(listener);
            stream.set_nodelay(true).and_then(|()| server.serve(stream.try_clone()?, &stream))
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
