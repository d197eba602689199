//! The console on this process's standard streams: line editing, history, completion and Ctrl-C.

use std::cell::RefCell;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::thread::JoinHandle;

use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

use super::{Console, Error, MAX_LINE_BYTES, Result};
use crate::say;

const HISTORY_LINES: usize = 1000;

/// Commands that the command line asks to have run first.
pub enum Step {
    /// Lines of commands.
    Command(String),
    /// A file of them.
    File(PathBuf),
}

/// Whether the console reads more commands after those of the command line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interaction {
    /// It reads them from standard input.
    Interactive,
    /// It ends instead.
    Batch,
}

/// While it lives, Ctrl-C interrupts the program, and a signal that ends the process first restores the
/// terminal.
pub struct SignalGuard {
    handle: Handle,
    listener: Option<JoinHandle<()>>,
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        self.handle.close();
        self.listener.take().map(JoinHandle::join);
    }
}

struct Helper<'a>(RefCell<&'a mut Console>);

impl Completer for Helper<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        if super::completion::wants_file(&line[..cursor]) {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let (start, words) = self.0.borrow_mut().complete(&line[..cursor]);
        let ending = if words.len() == 1 && !words[0].ends_with(':') { " " } else { "" };
        let pair = |word: String| Pair { replacement: format!("{word}{ending}"), display: word };
        Ok((start, words.into_iter().map(pair).collect()))
    }
}

impl rustyline::hint::Hinter for Helper<'_> {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Helper<'_> {}
impl rustyline::validate::Validator for Helper<'_> {}
impl rustyline::Helper for Helper<'_> {}

/// The file named by `SPE_HISTORY`, none if that is empty, or by default a file in the user's state folder.
fn history_file() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("SPE_HISTORY") {
        return (!path.is_empty()).then(|| path.into());
    }
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("spe");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("Cannot read commands: {error}."))
}

impl Console {
    /// Takes over the signals that a terminal sends.
    pub fn catch_signals(&self) -> io::Result<SignalGuard> {
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        let (handle, interrupt, modes) = (signals.handle(), self.interrupter(), tcgetattr(io::stdin()));
        let listen = move || {
            for signal in &mut signals {
                if signal == SIGINT {
                    interrupt();
                    continue;
                }
                // Setting the terminal's modes stops a background process, so it is done only if they have
                // changed.
                if let (Ok(modes), Ok(now)) = (&modes, tcgetattr(io::stdin()))
                    && now.local_modes != modes.local_modes
                {
                    let _ = tcsetattr(io::stdin(), OptionalActions::Now, modes);
                    let _ = rustix::io::write(io::stdout(), b"\x1b[?2004l\n");
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        };
        let listener = std::thread::Builder::new().name("signals".into()).spawn(listen)?;
        Ok(SignalGuard { handle, listener: Some(listener) })
    }

    /// Runs `action` on standard output, and prints its failure on standard error. Returns only errors that
    /// end the console.
    fn on_standard_streams(&mut self, action: impl FnOnce(&mut Console, &mut dyn Write) -> Result) -> Result {
        let result = action(self, &mut io::stdout());
        io::stdout().flush()?;
        match result {
            Err(error @ (Error::Quit(_) | Error::Output(_))) => return Err(error),
            Err(error) => {
                self.outcome.command_failed = true;
                say(error);
            }
            Ok(()) => {}
        }
        Ok(())
    }

    /// Carries out `steps` and then, unless it is a batch, the commands on standard input. It ends early with
    /// [`Error::Quit`], or if a stream fails.
    pub fn run_on_terminal(&mut self, steps: &[Step], interaction: Interaction) -> Result {
        for step in steps {
            self.on_standard_streams(|console, out| match step {
                Step::Command(text) => text.lines().try_for_each(|line| console.execute(line, out)),
                Step::File(path) => console.source(path, out),
            })?;
        }
        self.on_standard_streams(|console, _| console.end_input())?;
        if interaction == Interaction::Batch {
            return Ok(());
        }
        if io::stdin().is_terminal() { self.edit_lines() } else { self.read_lines() }?;
        self.on_standard_streams(|console, _| console.end_input())
    }

    fn take_line(&mut self, line: &str) -> Result {
        self.on_standard_streams(|console, out| console.execute_typed(line, out))
    }

    /// Reads commands from a pipe or file. Each is echoed after the prompt, so that the output looks as it
    /// would on a terminal.
    fn read_lines(&mut self) -> Result {
        loop {
            let mut line = Vec::new();
            let mut input = io::stdin().lock().take(MAX_LINE_BYTES as u64 + 1);
            match input.read_until(b'\n', &mut line).map_err(unreadable)? {
                0 => return Ok(()),
                length if length > MAX_LINE_BYTES => return Err(unreadable("a line is longer than 64 KiB")),
                _ => drop(input),
            }
            let line = String::from_utf8_lossy(&line);
            writeln!(io::stdout(), "{}", format!("{}{line}", self.prompt()).trim_end())?;
            self.take_line(&line)?;
        }
    }

    fn edit_lines(&mut self) -> Result {
        let config = Config::builder().max_history_size(HISTORY_LINES).map_err(unreadable)?;
        let config = config.completion_type(CompletionType::List).build();
        let mut editor = Editor::<Helper<'_>, FileHistory>::with_config(config).map_err(unreadable)?;
        // Errors with the history file are ignored, since the console works without it.
        let history = history_file();
        history.as_ref().map(|path| editor.load_history(path));
        editor.set_helper(Some(Helper(RefCell::new(self))));
        loop {
            let prompt = console_of(&mut editor).prompt().to_string();
            match spe_abi::calls::with_terminal_input(|| editor.readline(&prompt)) {
                Ok(text) => {
                    // Pasted text may hold several lines.
                    for line in text.strip_suffix('\n').unwrap_or(&text).split('\n') {
                        if !line.trim().is_empty() && editor.add_history_entry(line).unwrap_or(false) {
                            history.as_ref().map(|path| editor.append_history(path));
                        }
                        console_of(&mut editor).take_line(line)?;
                    }
                }
                Err(ReadlineError::Interrupted) => {
                    let _ = console_of(&mut editor).end_input();
                    say(Error::Interrupted);
                }
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    say("The line is not UTF-8.");
                }
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(unreadable(error)),
            }
        }
    }
}

fn console_of<'a>(editor: &'a mut Editor<Helper<'_>, FileHistory>) -> &'a mut Console {
    editor.helper_mut().expect("the editor was given its helper").0.get_mut()
}
