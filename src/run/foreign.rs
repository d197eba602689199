//! `spe debug` on a host program: executes it with the options that make its own simulator start the
//! debugger.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args as _};
use ppu_host::session::SimulatorArgs;
use spe_abi::image::FileKind;
use spe_sim::{Image, ImageError};

use super::Args;
use crate::failure::Failure;

/// The simulator options of a command line as words, which another process can be given.
#[derive(Clone)]
pub(super) struct SimulatorWords(Vec<String>);

impl clap::Args for SimulatorWords {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

impl clap::FromArgMatches for SimulatorWords {
    fn from_arg_matches(matches: &ArgMatches) -> Result<SimulatorWords, clap::Error> {
        let mut words = Vec::new();
        for option in SimulatorArgs::augment_args(clap::Command::new("")).get_arguments() {
            let (id, name) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
            if matches.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            let values = matches.get_raw(id).into_iter().flatten();
            words.extend(values.map(|value| match option.get_action().takes_values() {
                true => format!("--{name}={}", value.display()),
                false => format!("--{name}"),
            }));
        }
        Ok(SimulatorWords(words))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        SimulatorWords::from_arg_matches(matches).map(|words| *self = words)
    }
}

/// If the program is a host executable, replaces this process with it, under a debugger console that first
/// executes `commands`. Otherwise it does nothing.
pub(crate) fn debug_if_host(
    args: &Args,
    commands: impl Iterator<Item = String>,
    batch: bool,
) -> Result<(), Failure> {
    let program = &args.program.program;
    // A pipe cannot be read twice, nor executed.
    let kind = match program.is_file().then(|| Image::open(program)) {
        Some(Err(ImageError::WrongKind(kind @ (FileKind::PowerPc | FileKind::X86)))) => kind,
        _ => return Ok(()),
    };
    if let Some(option) = args.program.spu_only_option() {
        return Err(Failure::usage(format_args!(
            "{} is a host program, which starts its SPEs itself, so it cannot take {option}",
            program.display()
        )));
    }
    let mut options = args.words.0.clone();
    options.push(if batch { "--debug-batch" } else { "--debug" }.into());
    options.extend(commands.map(|command| format!("--debug-ex={command}")));
    let path = Path::new(".").join(program);
    let mut command = if kind == FileKind::PowerPc {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("spe").arg("exec").args(options).arg(path);
        command
    } else {
        let quoted = shlex::try_join(options.iter().map(String::as_str)).map_err(Failure::usage)?;
        let mut variable: OsString = std::env::var_os("SPE_SIM").unwrap_or_default();
        variable.push(format!(" {quoted}"));
        let mut command = Command::new(path);
        command.env("SPE_SIM", variable);
        command
    };
    Err(Failure::file(program, command.args(&args.program.args).exec()))
}
