//! `spe completions`: a script that teaches a shell the command's options.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that will read the script
    shell: Shell,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "spe", &mut script);
    io::stdout().write_all(&script).map_err(|error| Failure::output(&error))?;
    Ok(ExitCode::SUCCESS)
}
