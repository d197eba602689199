//! The findings that a user has chosen to allow, by kind and place.

use std::path::Path;
use std::str::FromStr;

use super::finding::Kind;

/// The place that stands for every place.
const ANYWHERE: &str = "*";

/// Allows the findings of one kind, at one place or at all. It is parsed from `KIND` or `KIND@PLACE`.
#[derive(Clone, Debug)]
pub struct Allowance {
    pub(super) kind: Kind,
    place: Pattern,
}

#[derive(Clone, Debug)]
enum Pattern {
    Anywhere,
    Address(u32),
    Line(String, u32),
    FileOrFunction(String),
}

/// What is known of one place that a finding names.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate<'a> {
    pub(super) address: Option<u32>,
    pub(super) function: Option<&'a str>,
    pub(super) line: Option<(&'a str, u32)>,
}

impl Candidate<'_> {
    /// The narrowest place that matches it.
    pub(super) fn place(&self) -> String {
        match (self.line, self.function) {
            (Some((file, line)), _) => format!("{}:{line}", file.rsplit('/').next().unwrap_or(file)),
            (None, Some(function)) => function.into(),
            (None, None) => format!("{:#x}", self.address.unwrap_or(0)),
        }
    }
}

impl Allowance {
    pub(super) fn covers(&self, candidate: &Candidate<'_>) -> bool {
        let is_in = |name: &str| candidate.line.is_some_and(|(file, _)| Path::new(file).ends_with(name));
        match &self.place {
            Pattern::Anywhere => true,
            Pattern::Address(address) => candidate.address == Some(*address),
            Pattern::Line(file, line) => is_in(file) && candidate.line.is_some_and(|(_, own)| own == *line),
            Pattern::FileOrFunction(name) => is_in(name) || candidate.function == Some(name),
        }
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Allowance, String> {
        let (name, place) = text.split_once('@').unwrap_or((text, ANYWHERE));
        let Some(&kind) = Kind::ALL.iter().find(|kind| kind.name() == name) else {
            let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
            return Err(format!(
                "no kind of finding is called `{name}`\n  help: the kinds are {}",
                names.join(", ")
            ));
        };
        let bad = || {
            format!(
                "`{place}` is no place\n  help: write FILE:LINE, FILE, FUNCTION, an address such as 0x1a0, or *"
            )
        };
        // The name of a C++ function has colons only in pairs.
        let line = place.rsplit_once(':').filter(|(file, _)| !file.ends_with(':'));
        let place = match (place, place.strip_prefix("0x"), line) {
            ("", ..) | (_, _, Some(("", _))) => return Err(bad()),
            (ANYWHERE, ..) => Pattern::Anywhere,
            (_, _, Some((file, line))) => Pattern::Line(file.into(), line.parse().map_err(|_| bad())?),
            (_, Some(digits), _) => Pattern::Address(u32::from_str_radix(digits, 16).map_err(|_| bad())?),
            (name, ..) => Pattern::FileOrFunction(name.into()),
        };
        Ok(Allowance { kind, place })
    }
}

/// How to allow findings of `kind` at `place` on a command line.
pub(super) fn as_option(kind: Kind, place: &str) -> String {
    let value = format!("{}@{place}", kind.name());
    format!("--allow {}", shlex::try_quote(&value).unwrap_or_default())
}

/// How to allow them in a call to ppu-host's builder, whose rules are named after the kinds.
pub(super) fn as_call(kind: Kind, place: &str) -> String {
    let rule: String = kind.name().split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    format!("Simulator::builder().allow(Rule::{rule}, {place:?})")
}
