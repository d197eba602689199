//! Tab completion.

use std::io::Write;

use super::table::{self, Action, COMMANDS, Command};
use super::{Console, Result, settings};

pub(super) fn wants_file(line: &str) -> bool {
    let names_files = |usage: &str| usage.starts_with("FILE") || usage.starts_with("[FOLDER");
    line.trim_start().contains(' ')
        && table::resolve(line.trim()).is_ok_and(|found| names_files(found.command.arguments()))
}

fn names(table: &[Command]) -> Vec<String> {
    table.iter().filter_map(|command| command.names().next()).map(String::from).collect()
}

impl Console {
    /// Returns where the last word of `line` starts, and its completions in alphabetical order.
    pub(crate) fn complete(&mut self, line: &str) -> (usize, Vec<String>) {
        let (start, mut words) = self.candidates(line);
        words.retain(|word| word.starts_with(&line[start..]));
        words.sort_unstable();
        words.dedup();
        (start, words)
    }

    fn candidates(&mut self, line: &str) -> (usize, Vec<String>) {
        let start = line.trim_end_matches(|letter: char| !letter.is_whitespace() && letter != '/').len();
        let before = line[..start].trim();
        if before.is_empty() {
            return (start, names(COMMANDS).into_iter().chain(self.definitions.keys().cloned()).collect());
        }
        let Ok(found) = table::resolve(before) else { return (start, Vec::new()) };
        match (found.path.as_str(), found.command.action) {
            (_, Action::Prefix(inner)) => (start, names(inner)),
            ("help", _) => match table::resolve(found.arguments).map(|subject| subject.command.action) {
                Ok(Action::Prefix(inner)) => (start, names(inner)),
                _ => (start, COMMANDS.iter().map(|command| command.name().into()).collect()),
            },
            ("set" | "show", _) if !found.arguments.starts_with("var") && !line.contains(['$', '=']) => {
                let typed = found.arguments.split_whitespace().count();
                let fitting = settings::names().filter(|name| name.starts_with(found.arguments));
                let words = fitting.filter_map(|name| name.split(' ').nth(typed));
                (start, words.chain((typed == 0).then_some("variable")).map(String::from).collect())
            }
            _ if found.command.arguments().contains("LOCATION")
                && !line.contains(" if ")
                && !line.contains('*') =>
            {
                let Ok(program) = self.program() else { return (start, Vec::new()) };
                let files = program
                    .source_files()
                    .into_iter()
                    .filter_map(|file| Some(format!("{}:", file.path().file_name()?.to_str()?)));
                (start, program.function_names().into_iter().chain(files).collect())
            }
            _ => {
                let completed = self.with_context(|context| Ok(context.complete(&line[start..])));
                completed.map_or((start, Vec::new()), |(offset, words)| (start + offset, words))
            }
        }
    }

    pub(super) fn complete_command(&mut self, line: &str, out: &mut dyn Write) -> Result {
        let (start, words) = self.complete(line);
        Ok(words.iter().try_for_each(|word| writeln!(out, "{}{word}", &line[..start]))?)
    }
}
