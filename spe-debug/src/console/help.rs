//! `help` and `apropos`.

use std::io::Write;

use super::table::{self, Action, COMMANDS, Command};
use super::{Console, Result, pattern};

pub(super) fn list<'a>(
    prefix: &str,
    commands: impl Iterator<Item = &'a Command>,
    out: &mut dyn Write,
) -> Result {
    for command in commands {
        let names: Vec<_> = command.names().map(|name| format!("{prefix}{name}")).collect();
        writeln!(out, "{} -- {}", names.join(", "), command.help.lines().next().unwrap_or_default())?;
    }
    Ok(())
}

/// Each help topic with its commands.
fn topics() -> impl Iterator<Item = (&'static Command, &'static [Command])> {
    COMMANDS.chunk_by(|_, next| !next.is_topic()).filter_map(<[_]>::split_first)
}

fn search(prefix: &str, table: &[Command], wanted: &dyn Fn(&str) -> bool, out: &mut dyn Write) -> Result {
    for command in table.iter().filter(|command| !command.is_topic()) {
        if wanted(command.usage) || wanted(command.help) {
            list(prefix, [command].into_iter(), out)?;
        }
        if let Action::Prefix(inner) = command.action {
            search(&format!("{prefix}{} ", command.name()), inner, wanted, out)?;
        }
    }
    Ok(())
}

impl Console {
    pub(super) fn help(&mut self, subject: &str, out: &mut dyn Write) -> Result {
        if subject.is_empty() {
            for (topic, commands) in topics() {
                writeln!(out, "{} -- {}", topic.usage, topic.help.lines().next().unwrap_or_default())?;
                for row in commands.chunks(8) {
                    writeln!(out, "    {}", row.iter().map(Command::name).collect::<Vec<_>>().join(", "))?;
                }
            }
            writeln!(out, "\nType \"help\" and a topic or command for more, or \"apropos WORD\" to search.")?;
            return Ok(writeln!(out, "Any unambiguous beginning of a command's name will do.")?);
        }
        let all = subject.eq_ignore_ascii_case("all");
        let mut chosen =
            topics().filter(|(topic, _)| all || subject.eq_ignore_ascii_case(topic.usage)).peekable();
        if chosen.peek().is_some() {
            return chosen.try_for_each(|(topic, commands)| {
                writeln!(out, "{}\n", topic.help)?;
                list("", commands.iter(), out)?;
                Ok(writeln!(out)?)
            });
        }
        let table::Found { command, path, .. } = table::resolve(subject)?;
        writeln!(out, "{}", format!("Usage: {path} {}", command.arguments()).trim_end())?;
        let short: Vec<_> = command.names().skip(1).collect();
        if !short.is_empty() {
            writeln!(out, "Also: {}", short.join(", "))?;
        }
        writeln!(out, "{}", command.help)?;
        match command.action {
            Action::Prefix(inner) => list(&(path + " "), inner.iter(), out),
            _ if path == "set" || path == "show" => self.list_settings(out),
            _ => Ok(()),
        }
    }

    pub(super) fn apropos(&mut self, word: &str, out: &mut dyn Write) -> Result {
        let pattern = pattern(&format!("(?i){}", super::required(word, "a word to search for")?))?;
        search("", COMMANDS, &|text| pattern.is_match(text), out)
    }
}
