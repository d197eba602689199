//! `spe compare`: say how one profile differs from another, and fail if it is slower.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Deserialize;

use crate::failure::{Failure, say};

/// How many functions are listed.
const MAX_ROWS: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The baseline, from `spe profile --json` or `--profile-json`
    old: PathBuf,
    /// The profile to judge
    new: PathBuf,
    /// Exit with status 1 if NEW takes over this many percent more cycles
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = percent)]
    tolerance: f64,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("expected a number of 0 or more, such as 2.5")
}

/// The members that are compared. Every release has written them, but for `inlined_into`.
#[derive(Deserialize)]
struct Profile {
    cycles: u64,
    instructions: u64,
    stalls: BTreeMap<String, u64>,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    inlined_into: Option<String>,
    cycles: u64,
}

fn read(path: &Path) -> Result<Profile, Failure> {
    let unusable = |error| Failure::file(path, error);
    let mut file = BufReader::new(File::open(path).map_err(unusable)?);
    // Some editors begin a file with a byte-order mark.
    if file.fill_buf().map_err(unusable)?.starts_with("\u{feff}".as_bytes()) {
        file.consume(3);
    }
    let help = "help: write one with `spe profile --json`, or with the option `--profile-json FILE`";
    let profile: Profile = serde_json::from_reader(file)
        .map_err(|error| Failure::file(path, format_args!("it is no profile in JSON: {error}\n  {help}")))?;
    if profile.cycles == 0 {
        Err(Failure::file(path, "the profile has no cycles, so no SPE ran"))
    } else {
        Ok(profile)
    }
}

/// The old and the new figure of each name that has changed, the greatest change first.
fn changes<'a>(
    profiles: &'a [Profile; 2],
    figures: impl Fn(&'a Profile) -> Vec<(&'a str, u64)>,
) -> Vec<(&'a str, [u64; 2])> {
    let mut both = BTreeMap::<_, [u64; 2]>::new();
    for (side, profile) in profiles.iter().enumerate() {
        for (name, figure) in figures(profile) {
            let sum = &mut both.entry(name).or_default()[side];
            *sum = sum.saturating_add(figure);
        }
    }
    let mut changed: Vec<_> = both.into_iter().filter(|(_, [old, new])| old != new).collect();
    changed.sort_by_key(|(_, [old, new])| Reverse(old.abs_diff(*new)));
    changed.truncate(MAX_ROWS);
    changed
}

fn growth([old, new]: [u64; 2]) -> f64 {
    100.0 * (new as f64 - old as f64) / old as f64
}

fn print(out: &mut impl Write, profiles: &[Profile; 2]) -> io::Result<()> {
    let totals = vec![
        ("cycles", profiles.each_ref().map(|it| it.cycles)),
        ("instructions", profiles.each_ref().map(|it| it.instructions)),
    ];
    let stalls =
        changes(profiles, |it| it.stalls.iter().map(|(name, &cycles)| (&name[..], cycles)).collect());
    // Inlined code counts for the function that holds it, so that a baseline without debug data compares too.
    let functions = changes(profiles, |it| {
        it.functions.iter().map(|it| (&it.inlined_into.as_ref().unwrap_or(&it.name)[..], it.cycles)).collect()
    });
    writeln!(out, "{:>14} {:>14} {:>9}", "old", "new", "change")?;
    for (heading, rows) in [("", totals), ("\nStalls\n", stalls), ("\nFunctions\n", functions)] {
        write!(out, "{}", if rows.is_empty() { "" } else { heading })?;
        for (name, figures @ [old, new]) in rows {
            let change = if old == 0 { String::new() } else { format!("{:+.1}%", growth(figures)) };
            writeln!(out, "{old:>14} {new:>14} {change:>9}  {}", name.replace(char::is_control, " "))?;
        }
    }
    Ok(())
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let profiles = [read(&args.old)?, read(&args.new)?];
    print(&mut io::stdout().lock(), &profiles).map_err(|error| Failure::output(&error))?;
    let growth = growth(profiles.each_ref().map(|it| it.cycles));
    if growth <= args.tolerance {
        return Ok(ExitCode::SUCCESS);
    }
    say(format_args!(
        "error: {} takes {growth:.2}% more cycles than {}, and the tolerance is {}%",
        args.new.display(),
        args.old.display(),
        args.tolerance
    ));
    Ok(ExitCode::FAILURE)
}
