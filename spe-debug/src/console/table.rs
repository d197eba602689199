//! The entries of the command table, and how a typed word is looked up in it.

use std::io::Write;

pub(super) use super::commands::COMMANDS;
use super::{Console, Result, fail};

type Handler = fn(&mut Console, &str, &mut dyn Write) -> Result;
type BlockHandler = fn(&mut Console, &str, &[String], &mut dyn Write) -> Result;

/// Commands of GDB that are not implemented. They get their own message, so that they are not taken for
/// typing mistakes.
const UNSUPPORTED: &str = "attach,catch,checkpoint,dump,file,find,layout,make,pipe,python,rbreak,restore,return,\
    save,shell,signal,skip,target,tui,info inferiors,info scope,info sharedlibrary,info signals,info types";

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// An empty line after it does nothing.
    Once(Handler),
    /// An empty line repeats it.
    Repeats(Handler),
    /// An empty line repeats it without arguments, so that it goes on from where it ended.
    Continues(Handler),
    /// It takes the lines up to `end`.
    Block(BlockHandler),
    /// Its first argument names another command.
    Prefix(&'static [Command]),
    /// Not a command, but the title of those that follow in `help`.
    Topic,
}

pub(super) struct Command {
    /// The name and any aliases, joined by `|`, and then the arguments. An alias wins over abbreviations of
    /// other commands.
    pub(super) usage: &'static str,
    pub(super) action: Action,
    /// The first line is a summary.
    pub(super) help: &'static str,
}

impl Command {
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let is_command = !self.is_topic();
        super::first_word(self.usage).0.split('|').filter(move |_| is_command)
    }

    pub(super) fn name(&self) -> &'static str {
        self.names().next().unwrap_or(self.usage)
    }

    pub(super) fn arguments(&self) -> &'static str {
        super::first_word(self.usage).1
    }

    pub(super) fn is_topic(&self) -> bool {
        matches!(self.action, Action::Topic)
    }
}

/// Splits a line into the command's name and the rest. The name ends at the first character that cannot be in
/// one, as in `p/x`.
pub(super) fn split_name(line: &str) -> (&str, &str) {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '-';
    let length = line.find(|letter| !is_letter(letter)).unwrap_or(line.len());
    (&line[..length], line[length..].trim_start())
}

/// The commands that `word` could mean: the one with exactly that name, or else all that it abbreviates.
fn candidates(table: &'static [Command], word: &str) -> Vec<&'static Command> {
    let word = word.to_ascii_lowercase();
    if let Some(exact) = table.iter().find(|command| command.names().any(|name| name == word)) {
        return vec![exact];
    }
    let begins = |name: &str| !word.is_empty() && name.starts_with(&word);
    table.iter().filter(|command| command.names().any(begins)).collect()
}

pub(super) fn find(table: &'static [Command], word: &str) -> Option<&'static Command> {
    <[_; 1]>::try_from(candidates(table, word)).ok().map(|[command]| command)
}

/// The command of a line, after any prefixes such as `info`.
pub(super) struct Found<'a> {
    pub(super) command: &'static Command,
    /// Its whole name, such as `info spu dma`.
    pub(super) path: String,
    pub(super) arguments: &'a str,
}

/// Looks up the command of `line`. The result is a prefix command only if nothing follows it.
pub(super) fn resolve(line: &str) -> Result<Found<'_>> {
    let (mut table, mut prefix, mut line) = (COMMANDS, String::new(), line);
    loop {
        let (word, arguments) = split_name(line);
        let command = match candidates(table, word)[..] {
            [command] => command,
            [] if UNSUPPORTED.split(',').any(|name| name == format!("{prefix}{word}")) => {
                fail!("This debugger does not have GDB's \"{prefix}{word}\".  Try \"help\".")
            }
            [] => {
                let word = if word.is_empty() { super::first_word(line).0 } else { word };
                fail!(
                    "Undefined {prefix}command: \"{word}\".  Try \"{}\".",
                    format!("help {prefix}").trim_end()
                )
            }
            ref several => {
                let mut names: Vec<_> = several.iter().map(|command| command.name()).collect();
                names.sort_unstable();
                fail!("Ambiguous {prefix}command \"{word}\": {}.", names.join(", "))
            }
        };
        let path = prefix + command.name();
        match command.action {
            Action::Prefix(inner) if !arguments.is_empty() => {
                (table, prefix, line) = (inner, path + " ", arguments)
            }
            _ => return Ok(Found { command, path, arguments }),
        }
    }
}
