//! The `spe` command.

mod asm;
mod compare;
mod compile;
mod completions;
mod dap;
mod debug;
mod disasm;
mod doctor;
mod embed;
mod exec;
mod failure;
mod gdbserver;
mod info;
mod profile;
mod run;
mod sdk;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::failure::Failure;

/// Run, debug, profile and inspect Cell Broadband Engine SPU programs.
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
    /// Run a PowerPC Cell Linux program, with its SPEs simulated
    Exec(exec::Args),
    /// Debug a program or a core file at source level, with GDB's commands
    Debug(debug::Args),
    /// Serve the debugger to spu-gdb
    Gdbserver(gdbserver::Args),
    /// Serve the debugger to an editor, by the Debug Adapter Protocol
    Dap(dap::Args),
    /// Run a program under the timing model, and say where its cycles went
    Profile(profile::Args),
    /// Compare two profiles, and fail if the second is slower
    Compare(compare::Args),
    /// Compile LLVM IR, OpenCL C or a Rust crate into an SPU executable
    Compile(compile::Args),
    /// Assemble one file into an SPU executable
    Asm(asm::Args),
    /// List the code of an SPU executable, as objdump does
    Disasm(disasm::Args),
    /// Describe an SPU executable and its local-store budget, or list those in a host program
    Info(info::Args),
    /// Wrap an SPU executable in an object file for a host program
    Embed(embed::Args),
    /// Lay out the tool names, headers and libraries that Cell makefiles expect
    Sdk(sdk::Args),
    /// Say what this machine has, and how to get what it lacks
    Doctor,
    /// Print the script that makes a shell complete these commands
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let result = match Cli::try_parse_from(debug::rewrite_gdb_options(std::env::args_os())) {
        Ok(cli) => dispatch(cli.command),
        Err(error) if error.use_stderr() => error.exit(),
        // Left to itself, clap ignores a failure to print the help or the version.
        Err(text) => text.print().map(|()| ExitCode::SUCCESS).map_err(|error| Failure::output(&error)),
    };
    result.unwrap_or_else(Failure::report)
}

fn dispatch(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Run(args) => run::run(&args),
        Command::Exec(args) => exec::run(&args),
        Command::Debug(args) => debug::run(&args),
        Command::Gdbserver(args) => gdbserver::run(&args),
        Command::Dap(args) => dap::run(&args),
        Command::Profile(args) => profile::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Compile(args) => compile::run(&args),
        Command::Asm(args) => asm::run(&args),
        Command::Disasm(args) => disasm::run(&args),
        Command::Info(args) => info::run(&args),
        Command::Embed(args) => embed::run(&args),
        Command::Sdk(args) => sdk::run(&args),
        Command::Doctor => doctor::run(),
        Command::Completions(args) => completions::run(&args),
    }
}
