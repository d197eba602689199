//! `spe debug`: the debugger's command line, which follows GDB's.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use spe_debug::internal::{Console, ConsoleError, Interaction, Step};

use crate::failure::{Failure, say};
use crate::run;

/// The options that GDB spells with one hyphen.
const LONG_OPTIONS: [&str; 7] =
    ["-batch", "-command", "-eval-command", "-ex", "-nx", "-quiet", "-return-child-result"];

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// Leave after the commands; the status is 125 after a fault or finding, 124 after a time-out, or 1 if a command failed
    #[arg(long)]
    batch: bool,
    #[command(flatten)]
    script: Script,
    /// Leave with the program's own status, if nothing went wrong
    #[arg(long)]
    return_child_result: bool,
    /// Print no greeting
    #[arg(long, short)]
    quiet: bool,
    /// Accepted as GDB does; no start-up file is ever read
    #[arg(long, short, hide = true)]
    nx: bool,
    #[command(flatten)]
    run: run::Args,
}

/// The `-ex` and `-x` options in the order given, which clap's derive would lose.
struct Script(Vec<Step>);

impl clap::Args for Script {
    fn augment_args(command: Command) -> Command {
        let option = |name, value, help| {
            Arg::new(name).long(name).value_name(value).help(help).action(ArgAction::Append)
        };
        let line = option("ex", "COMMAND", "Execute a command; also spelled -ex, and may be repeated");
        let file = option("command", "FILE", "Execute the commands in a file; may be repeated");
        command.arg(line.alias("eval-command")).arg(file.short('x').value_parser(value_parser!(PathBuf)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Script::augment_args(command)
    }
}

impl clap::FromArgMatches for Script {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Script, clap::Error> {
        let places = |name| matches.indices_of(name).into_iter().flatten();
        let lines = matches.get_many("ex").into_iter().flatten().cloned().map(Step::Command);
        let files = matches.get_many("command").into_iter().flatten().cloned().map(Step::File);
        let mut steps: Vec<_> = places("ex").zip(lines).chain(places("command").zip(files)).collect();
        steps.sort_by_key(|&(place, _)| place);
        Ok(Script(steps.into_iter().map(|(_, step)| step).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Script::from_arg_matches(matches).map(|script| *self = script)
    }
}

/// Rewrites GDB's spellings in the command line of `spe debug` for clap: `-ex` as `--ex`, and `--args A B` as
/// `A -- B`.
pub(crate) fn rewrite_gdb_options(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut result: Vec<_> = words.by_ref().take(2).collect();
    while result.get(1).is_some_and(|name| name == "debug")
        && result.last().is_some_and(|last| last != "--")
        && let Some(word) = words.next()
    {
        match word.to_str() {
            Some("--args" | "-args") => result.extend(words.next().into_iter().chain(["--".into()])),
            Some(text) if LONG_OPTIONS.iter().any(|option| text.split('=').next() == Some(option)) => {
                result.push(format!("-{text}").into());
            }
            _ => result.push(word),
        }
    }
    result.extend(words);
    result
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let commands = args.script.0.iter().map(|step| match step {
        Step::Command(text) => text.clone(),
        Step::File(path) => format!("source {}", path.display()),
    });
    run::debug_if_host(&args.run, commands, args.batch)?;
    let mut console = Console::new(run::debugger(&args.run)?);
    console.set_program_path(&args.run.program.program);
    console.set_time_limit(args.run.simulator.timeout());
    for step in &args.script.0 {
        if let Step::File(path) = step {
            std::fs::metadata(path).map_err(|error| Failure::file(path, error))?;
        }
    }
    let _signals = console
        .catch_signals()
        .map_err(|error| Failure::fault(format_args!("cannot catch Ctrl-C: {error}")))?;
    if !args.batch && !args.quiet && std::io::stdin().is_terminal() {
        let program = args.run.program.program.display();
        say(format_args!("Debugging {program}. The commands are GDB's; \"help\" lists them."));
    }
    console.print_saved_failure(&mut std::io::stdout()).map_err(Failure::unusable)?;
    let interaction = if args.batch { Interaction::Batch } else { Interaction::Interactive };
    let (ended, outcome) = (console.run_on_terminal(&args.script.0, interaction), console.outcome());
    let own_status = outcome.program_status.filter(|_| args.return_child_result);
    Ok(ExitCode::from(match ended {
        Err(ConsoleError::Quit(Some(status))) => status,
        Err(ConsoleError::Output(error)) => return Err(Failure::output(&error)),
        Err(ConsoleError::Failed(message)) => return Err(Failure::unusable(message)),
        _ => outcome.failure().filter(|_| args.batch).or(own_status).unwrap_or(0),
    }))
}
