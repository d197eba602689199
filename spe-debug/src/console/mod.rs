//! The debugger's command language, which is GDB's.
//!
//! A [`Console`] takes a line and writes text to any [`Write`]. Only `terminal` knows of standard streams.
//! `commands` lists every command, and names the method that carries it out.

mod arguments;
mod breakpoints;
mod commands;
mod completion;
mod context;
mod disassembly;
mod displays;
mod editable;
mod editor;
mod examine;
mod format_spec;
mod help;
mod info_breakpoints;
mod listing;
mod locations;
mod memory;
mod printf;
mod registers;
mod running;
mod script;
mod settings;
mod sources;
mod spu;
mod stack;
mod stops;
mod symbols;
mod table;
mod terminal;
mod threads;
mod values;
mod watchpoints;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::arguments::{file_name, first_word, numbers, pattern, required, split_outside_brackets};
use self::script::Statement;
use self::table::Action;
pub use self::terminal::{Interaction, Step};
use crate::engine::Debugger;
use crate::{dwarf, expr};

const MAX_LINE_BYTES: usize = 64 << 10;
/// How deep scripts, blocks and defined commands may be nested.
const MAX_NESTING: usize = 64;

/// Why a command did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command was wrong, or could not be carried out.
    #[error("{0}")]
    Failed(String),
    /// Ctrl-C interrupted it.
    #[error("Quit")]
    Interrupted,
    /// It was `quit`, perhaps with an exit status.
    #[error("The session has ended.")]
    Quit(Option<u8>),
    /// What it printed could not be written.
    #[error("Cannot write the output: {0}.")]
    Output(#[from] io::Error),
    /// It was `loop_break`, which no `while` caught.
    #[error("\"loop_break\" is outside any loop.")]
    LoopBreak,
    /// It was `loop_continue`, which no `while` caught.
    #[error("\"loop_continue\" is outside any loop.")]
    LoopContinue,
}

type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::console::Error::Failed(format!($($message)*)))
    };
}
use fail;

macro_rules! failures_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Error {
                Error::Failed(error.to_string())
            }
        }
    )*};
}
failures_from!(crate::engine::Error, expr::Error, dwarf::PlaceError);

impl Error {
    /// Prefixes the script and line. Only the innermost script is named, since that is where the mistake is.
    fn in_script(self, path: &Path, line: usize) -> Error {
        const HEADING: &str = "Error in sourced command file:";
        match self {
            Error::Failed(message) if !message.contains(HEADING) => {
                Error::Failed(format!("{}:{line}: {HEADING}\n{message}", path.display()))
            }
            other => other,
        }
    }
}

/// What has happened in a debugging session, from which a front end derives its exit status.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// A command failed in [`Console::run_on_terminal`].
    command_failed: bool,
    /// The program faulted or deadlocked, or the checker found something.
    exception: bool,
    /// The program was stopped by `--timeout`.
    timed_out: bool,
    /// The status with which the program last ended.
    pub program_status: Option<u8>,
}

impl Outcome {
    /// The status of a batch that met a fault, a deadlock or a finding.
    pub(super) const EXCEPTION_STATUS: u8 = 125;

    /// The exit status of a batch, if anything went wrong.
    pub fn failure(self) -> Option<u8> {
        let failures =
            [(self.exception, Outcome::EXCEPTION_STATUS), (self.timed_out, 124), (self.command_failed, 1)];
        failures.into_iter().find_map(|(happened, status)| happened.then_some(status))
    }
}

/// The command interpreter: a debugger, with the user's settings, selection and definitions.
pub struct Console {
    debugger: Debugger,
    selection: context::Selection,
    settings: settings::Settings,
    sources: sources::Sources,
    listing: listing::Listing,
    examine_defaults: examine::ExamineDefaults,
    displays: displays::Displays,
    variables: Arc<Mutex<expr::Variables>>,
    history_length: usize,
    point_state: breakpoints::PointState,
    definitions: BTreeMap<String, Arc<[String]>>,
    reader: script::Reader,
    /// The command that an empty line repeats.
    repeat: Option<String>,
    /// Whether the current line was typed at the prompt.
    is_typed: bool,
    nesting: usize,
    /// The program's name in messages.
    program_name: String,
    /// Whether messages must say which thread they mean.
    has_several_threads: bool,
    time_limit: Option<Duration>,
    /// How long the program has run, without the time spent stopped.
    time_run: Duration,
    /// The fault and finding reports that have been printed in this run.
    reported: Vec<String>,
    interrupted: Arc<AtomicBool>,
    outcome: Outcome,
}

impl Console {
    /// Selects the first thread, if the program is already stopped.
    pub fn new(debugger: Debugger) -> Console {
        let mut console = Console {
            variables: debugger.variables(),
            debugger,
            selection: Default::default(),
            settings: Default::default(),
            sources: Default::default(),
            listing: Default::default(),
            examine_defaults: Default::default(),
            displays: Default::default(),
            history_length: 0,
            point_state: Default::default(),
            definitions: BTreeMap::new(),
            reader: Default::default(),
            repeat: None,
            is_typed: false,
            nesting: 0,
            program_name: format!("process {}", std::process::id()),
            has_several_threads: false,
            time_limit: None,
            time_run: Duration::ZERO,
            reported: Vec::new(),
            interrupted: Arc::default(),
            outcome: Outcome::default(),
        };
        console.select_thread(console.debugger.saved_failure().map(|(thread, _)| thread));
        console
    }

    /// For a core file, prints the failure that it was saved for, and where that happened.
    pub fn print_saved_failure(&mut self, out: &mut dyn Write) -> Result {
        let Some((thread, report)) = self.debugger.saved_failure() else { return Ok(()) };
        writeln!(
            out,
            "The core file was saved for this failure of thread {}:\nerror: {report}",
            self.thread_name(thread)
        )?;
        self.print_frame(out)
    }

    /// Sets the program's name in messages, and adds its folder to the search path for sources.
    pub fn set_program_path(&mut self, path: &Path) {
        self.program_name = path.file_name().unwrap_or_default().display().to_string();
        self.sources.program_folder = path.parent().map(Path::to_path_buf);
    }

    /// Interrupts the program each time that it has run for `limit`, as `--timeout` asks.
    pub fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.time_limit = limit;
    }

    /// What has happened so far.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// What to show before the next line.
    fn prompt(&self) -> &str {
        if self.reader.is_waiting() { ">" } else { &self.settings.prompt }
    }

    /// Returns a function with which any thread can do what Ctrl-C does.
    pub fn interrupter(&self) -> impl Fn() + Send + Sync + use<> {
        let (program, interrupted) = (self.debugger.interrupter(), self.interrupted.clone());
        move || {
            interrupted.store(true, Ordering::SeqCst);
            program.interrupt();
        }
    }

    /// Carries out one line. The lines of a block are kept until its `end`.
    pub fn execute(&mut self, line: &str, out: &mut dyn Write) -> Result {
        self.interrupted.store(false, Ordering::SeqCst);
        match self.reader.feed(line) {
            Some(statement) => self.statement(&statement, out),
            None => Ok(()),
        }
    }

    /// Like [`Self::execute`], for a line that a user typed: an empty one repeats the last command.
    pub fn execute_typed(&mut self, line: &str, out: &mut dyn Write) -> Result {
        self.is_typed = true;
        let result = self.execute_or_repeat(line, out);
        self.is_typed = false;
        result
    }

    fn execute_or_repeat(&mut self, line: &str, out: &mut dyn Write) -> Result {
        if self.reader.is_waiting() {
            return self.execute(line, out);
        }
        if line.trim().is_empty() {
            return self.repeat.clone().map_or(Ok(()), |line| self.execute(&line, out));
        }
        self.repeat = table::resolve(line.trim()).ok().and_then(|found| match found.command.action {
            Action::Repeats(_) => Some(line.into()),
            Action::Continues(_) if found.path == "list" && found.arguments == "-" => Some(line.into()),
            Action::Continues(_) => Some(found.path),
            _ => None,
        });
        if self.definitions.contains_key(&first_word(line).0.to_ascii_lowercase()) {
            self.repeat = Some(line.into());
        }
        self.execute(line, out)
    }

    /// Ends the input, which is an error inside a block.
    fn end_input(&mut self) -> Result {
        self.reader.finish()
    }

    /// Whether the current command was typed at the prompt. GDB prints some messages only then.
    fn is_from_prompt(&self) -> bool {
        self.is_typed && self.nesting == 1
    }

    fn check_interrupt(&self) -> Result {
        if self.interrupted.swap(false, Ordering::SeqCst) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs a statement, and then the commands of the breakpoints at which it stopped.
    fn statement(&mut self, statement: &Statement, out: &mut dyn Write) -> Result {
        if statement.head.is_empty() || statement.head.starts_with('#') {
            return Ok(());
        } else if statement.head.len() > MAX_LINE_BYTES {
            fail!("The line is longer than 64 KiB.");
        } else if self.nesting == MAX_NESTING {
            fail!("Scripts, blocks and defined commands are nested more than {MAX_NESTING} deep.");
        }
        self.check_interrupt()?;
        self.nesting += 1;
        let result = self.dispatch(statement, out).and_then(|()| self.run_breakpoint_commands(out));
        self.nesting -= 1;
        result
    }

    fn dispatch(&mut self, Statement { head, body }: &Statement, out: &mut dyn Write) -> Result {
        if self.settings.trace_commands {
            writeln!(out, "{}{head}", "+".repeat(self.nesting))?;
        }
        let (name, arguments) = table::split_name(head);
        if let Some(body) = self.definitions.get(&name.to_ascii_lowercase()).cloned() {
            return self.call_definition(&body, arguments, out);
        }
        let table::Found { command, path, arguments } = table::resolve(head)?;
        match command.action {
            Action::Once(run) | Action::Repeats(run) | Action::Continues(run) => run(self, arguments, out),
            Action::Block(run) => run(self, arguments, body, out),
            Action::Prefix(_) | Action::Topic => self.help(&path, out),
        }
    }

    fn run_line(&mut self, line: &str, out: &mut dyn Write) -> Result {
        self.statement(&Statement { head: line.into(), body: Vec::new() }, out)
    }

    fn quit(&mut self, status: &str, _: &mut dyn Write) -> Result {
        Err(Error::Quit(if status.is_empty() { None } else { Some(self.integer(status)? as u8) }))
    }
}
