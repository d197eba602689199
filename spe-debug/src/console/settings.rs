//! `set` and `show`.

use std::io::Write;
use std::path::PathBuf;

use super::{Console, Result, fail, first_word, table};
use crate::engine::{Direction, SchedulerLocking};
use crate::expr::Format;

pub(super) struct Settings {
    pub(super) format: Format,
    pub(super) list_size: usize,
    pub(super) backtrace_limit: usize,
    pub(super) prompt: String,
    pub(super) trace_commands: bool,
    pub(super) thread_events: bool,
    pub(super) direction: Direction,
    scheduler_locking: SchedulerLocking,
    /// The program's arguments as typed, or `None` to keep those of the command line.
    pub(super) arguments: Option<String>,
    pub(super) substitutions: Vec<(PathBuf, PathBuf)>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            format: Format::default(),
            list_size: 10,
            backtrace_limit: usize::MAX,
            prompt: "(spe) ".into(),
            trace_commands: false,
            thread_events: true,
            direction: Direction::Forward,
            scheduler_locking: SchedulerLocking::Step,
            arguments: None,
            substitutions: Vec::new(),
        }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Switch(fn(&mut Settings) -> &mut bool),
    /// `usize::MAX` is `unlimited`.
    Limit(fn(&mut Settings) -> &mut usize),
    Special(fn(&mut Console, &str) -> Result, fn(&Settings) -> String),
    /// Accepted because GDB scripts often set it. No value would change what they compute.
    Ignored,
}

const SETTINGS: &[(&str, Kind, &str)] = &[
    ("args", Kind::Special(Console::set_arguments, show_arguments), "The arguments of the next run"),
    ("backtrace limit", Kind::Limit(|all| &mut all.backtrace_limit), "The most frames in a backtrace"),
    ("exec-direction", Kind::Special(set_direction, show_direction), "The direction of stepping"),
    ("listsize", Kind::Limit(|all| &mut all.list_size), "The number of lines that \"list\" shows"),
    ("print elements", Kind::Limit(|all| &mut all.format.elements), "The most array elements printed"),
    ("print pretty", Kind::Switch(|all| &mut all.format.pretty), "Printing one member to a line"),
    ("print repeats", Kind::Limit(|all| &mut all.format.repeats), "The most equal elements written out"),
    (
        "print thread-events",
        Kind::Switch(|all| &mut all.thread_events),
        "Messages about SPEs that start and exit",
    ),
    ("prompt", Kind::Special(set_prompt, |all| format!("\"{}\"", all.prompt)), "The prompt"),
    (
        "scheduler-locking",
        Kind::Special(set_scheduler_locking, |all| format!("{:?}", all.scheduler_locking).to_lowercase()),
        "When the other SPEs are held while one runs",
    ),
    (
        "substitute-path",
        Kind::Special(add_substitution, show_substitutions),
        "The renaming of source folders",
    ),
    ("trace-commands", Kind::Switch(|all| &mut all.trace_commands), "Printing each command before it runs"),
];

const IGNORED: &str = "architecture,auto-load,auto-solib-add,backtrace past-entry,backtrace past-main,\
    breakpoint,can-use-hw-watchpoints,charset,confirm,debuginfod,disable-randomization,disassembly-flavor,\
    editing,endian,filename-display,height,history,language,max-value-size,pagination,print address,print array,\
    print array-indexes,print asm-demangle,print demangle,print entry-values,print frame-arguments,\
    print inferior-events,print null-stop,print object,print static-members,print symbol,print union,print vtbl,\
    record,spu auto-flush-cache,spu stop-on-load,startup-with-shell,style,verbose,width";

type Setting = (&'static str, Kind, &'static str);

fn all_settings() -> impl Iterator<Item = Setting> {
    SETTINGS.iter().copied().chain(IGNORED.split(',').map(|name| (name, Kind::Ignored, "")))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|(name, ..)| *name)
}

/// Finds the setting whose words, each perhaps abbreviated, start `text`. Also returns the rest of `text`.
fn find<'a>(command: &str, text: &'a str) -> Result<Option<(Setting, &'a str)>> {
    let matching = |setting: Setting| {
        let (mut rest, mut exact) = (text, true);
        for wanted in setting.0.split(' ') {
            let (word, after) = first_word(rest);
            if word.is_empty() || !wanted.starts_with(&word.to_ascii_lowercase()) {
                return None;
            }
            (rest, exact) = (after, word.len() == wanted.len());
        }
        Some((setting, rest, exact))
    };
    let mut found: Vec<_> = all_settings().filter_map(matching).collect();
    if found.iter().any(|&(.., exact)| exact) {
        found.retain(|&(.., exact)| exact);
    }
    if found.len() > 1 {
        let names: Vec<_> = found.iter().map(|(setting, ..)| setting.0).collect();
        fail!("Ambiguous {command} command \"{text}\": {}.", names.join(", "));
    }
    Ok(found.pop().map(|(setting, rest, _)| (setting, rest)))
}

fn choose(word: &str, choices: &[&str]) -> Option<usize> {
    let word = word.to_ascii_lowercase();
    let mut matches = (0..choices.len()).filter(|&index| choices[index].starts_with(&word));
    matches.next().filter(|_| matches.next().is_none())
}

fn set_direction(console: &mut Console, word: &str) -> Result {
    let Some(choice) = choose(word, &["forward", "reverse"]) else {
        fail!("\"forward\" or \"reverse\" expected.")
    };
    console.settings.direction = [Direction::Forward, Direction::Backward][choice];
    Ok(())
}

fn set_scheduler_locking(console: &mut Console, word: &str) -> Result {
    // GDB's `replay` locks only in the past, where one thread always runs alone.
    let Some(choice) = choose(word, &["off", "replay", "step", "on"]) else {
        fail!("\"off\", \"step\" or \"on\" expected.")
    };
    let locking =
        [SchedulerLocking::Off, SchedulerLocking::Off, SchedulerLocking::Step, SchedulerLocking::On][choice];
    console.settings.scheduler_locking = locking;
    console.debugger.set_scheduler_locking(locking);
    Ok(())
}

fn show_direction(settings: &Settings) -> String {
    if settings.direction == Direction::Backward { "reverse" } else { "forward" }.into()
}

fn show_arguments(settings: &Settings) -> String {
    settings.arguments.as_ref().map_or("as on the command line".into(), |text| format!("\"{text}\""))
}

fn set_prompt(console: &mut Console, text: &str) -> Result {
    console.settings.prompt = format!("{text} ");
    Ok(())
}

fn add_substitution(console: &mut Console, text: &str) -> Result {
    let Some([from, to]) = shlex::split(text).and_then(|words| <[_; 2]>::try_from(words).ok()) else {
        fail!("Two folders expected: the one that the compiler saw, and where it is now.")
    };
    console.settings.substitutions.push((from.into(), super::file_name(&to)));
    console.sources.forget();
    Ok(())
}

fn show_substitutions(settings: &Settings) -> String {
    let rules =
        settings.substitutions.iter().map(|(from, to)| format!("{} -> {}", from.display(), to.display()));
    format!("\"{}\"", rules.collect::<Vec<_>>().join(", "))
}

impl Console {
    pub(super) fn set(&mut self, text: &str, _: &mut dyn Write) -> Result {
        let (word, rest) = table::split_name(super::required(text, "a setting, or an assignment")?);
        if word.len() >= 3 && "variable".starts_with(&word.to_ascii_lowercase()) && !rest.starts_with('=') {
            return self.value_of(super::required(rest, "expression to compute")?).map(drop);
        }
        let is_assignment = (rest.starts_with('=') || first_word(rest).0.ends_with('='))
            && !word.eq_ignore_ascii_case("args");
        let found = if is_assignment { None } else { find("set", text)? };
        let Some(((_, kind, _), value)) = found else {
            return match word.to_ascii_lowercase().as_str() {
                "spu" if !is_assignment => self.send_to_spu(rest),
                _ if text.contains('=') || text.contains("++") || text.contains("--") => {
                    self.value_of(text).map(drop)
                }
                _ => fail!("Undefined set command: \"{text}\".  Try \"help set\"."),
            };
        };
        match kind {
            Kind::Switch(field) => {
                let choices = ["on", "off", "1", "0", "yes", "no", "enable", "disable"];
                let choice = if value.is_empty() { Some(0) } else { choose(value, &choices) };
                let Some(choice) = choice else { fail!("\"on\" or \"off\" expected.") };
                *field(&mut self.settings) = choice % 2 == 0;
            }
            Kind::Limit(field) => {
                let unlimited = choose(super::required(value, "a number, or \"unlimited\"")?, &["unlimited"]);
                let limit = if unlimited.is_some() { 0 } else { self.count(value, 0)? as usize };
                *field(&mut self.settings) = if limit == 0 { usize::MAX } else { limit };
            }
            Kind::Special(set, _) => set(self, value)?,
            Kind::Ignored => {}
        }
        Ok(())
    }

    pub(super) fn show(&mut self, text: &str, out: &mut dyn Write) -> Result {
        if choose(text, &["version"]).is_some() && text.len() > 3 {
            return Ok(writeln!(out, "spe {}", env!("CARGO_PKG_VERSION"))?);
        }
        if choose(text, &["values"]).is_some() && text.len() > 2 {
            return self.show_values(out);
        }
        match find("show", text)? {
            Some((setting, _)) => self.show_setting(setting, out),
            None if text.is_empty() => self.list_settings(out),
            None => fail!("Undefined show command: \"{text}\".  Try \"help show\"."),
        }
    }

    pub(super) fn list_settings(&mut self, out: &mut dyn Write) -> Result {
        SETTINGS.iter().try_for_each(|&setting| self.show_setting(setting, out))
    }

    fn show_setting(&mut self, (name, kind, meaning): Setting, out: &mut dyn Write) -> Result {
        let value = match kind {
            Kind::Switch(field) => if *field(&mut self.settings) { "on" } else { "off" }.into(),
            Kind::Limit(field) => match *field(&mut self.settings) {
                usize::MAX => "unlimited".into(),
                limit => limit.to_string(),
            },
            Kind::Special(_, show) => show(&self.settings),
            Kind::Ignored => {
                return Ok(writeln!(out, "{name}:  Accepted for GDB's scripts, with no effect.")?);
            }
        };
        Ok(writeln!(out, "{name}:  {meaning}: {value}.")?)
    }
}
