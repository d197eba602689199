//! The `spe` command.

mod failure;
mod info;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Run, assemble and inspect Cell Broadband Engine SPU programs.
#[derive(Parser)]
#[command(name = "spe", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an SPU executable or assembly file
    Run(run::Args),
    /// Describe an SPU executable and its local-store budget
    Info(info::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Info(args) => info::run(&args),
    };
    result.unwrap_or_else(failure::Failure::report)
}
