//! `spe dap`: the debugger behind the Debug Adapter Protocol, for editors.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use clap::{Args as _, FromArgMatches};
use ppu_host::session::internal::socket_address;
use spe_debug::internal::{DapLaunch, DapServer, Debugger, Ending, Listener};

use crate::failure::Failure;
use crate::run;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Wait for the editor on this TCP port of 127.0.0.1, or of the address given [default: use the standard streams]
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = socket_address)]
    listen: Option<SocketAddr>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let launcher =
        |request: &DapLaunch| launch(request).map_err(|it| Ending::from(it).message.unwrap_or_default());
    let (input, output) =
        Listener::open(args.listen).and_then(Listener::accept).map_err(Failure::unusable)?;
    DapServer::launching(launcher).capturing_output().serve(input, output).map_err(Failure::unusable)?;
    Ok(ExitCode::SUCCESS)
}

/// Reads the request as the command line of `spe run`.
fn launch(request: &DapLaunch) -> Result<Debugger, Failure> {
    if let Some(folder) = &request.folder {
        std::env::set_current_dir(folder).map_err(|error| Failure::file(folder, error))?;
    }
    let is_like_an_option = request.program.as_os_str().as_encoded_bytes().starts_with(b"-");
    let program = Path::new(if is_like_an_option { "." } else { "" }).join(&request.program);
    let rest = request
        .options
        .iter()
        .map(String::as_str)
        .chain(["--"])
        .chain(request.arguments.iter().map(String::as_str));
    let command = run::Args::augment_args(clap::Command::new("spe run").no_binary_name(true));
    let matches = command.try_get_matches_from([program.into()].into_iter().chain(rest.map(OsString::from)));
    let args = matches.and_then(|matches| run::Args::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let summary = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Failure::usage(format_args!("in \"options\": {summary}"))
    })?;
    run::debugger(&args)
}
