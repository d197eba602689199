//! A finding: one mistake of the program, as text and as JSON.

use std::fmt;
use std::ops::Range;

use serde_json::{Value, json};

use spe_abi::image::SymbolKind;
use spe_isa::LsAddr;
use spe_sim::{Report, View};

use super::backtrace::{FindingSite, Side};

/// The rules that the checker enforces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "`wording` describes each")]
pub enum Kind {
    Load,
    Store,
    Fetch,
    LocalOverlap,
    MainOverlap,
    SpeOverlap,
    ListChanged,
    PutAtExit,
    StackOverflow,
    MissingSync,
    Uninitialised,
    Channel,
}

impl Kind {
    /// The kind's name in JSON, and the words before and after the SPE's number in a finding's title.
    fn wording(self) -> (&'static str, &'static str, &'static str) {
        const RACE: &str = "DMA race";
        match self {
            Kind::Load => ("load_race", RACE, ": a load meets an unfinished get"),
            Kind::Store => ("store_race", RACE, ": a store meets an unfinished transfer"),
            Kind::Fetch => ("fetch_race", RACE, ": code runs during an unfinished get"),
            Kind::LocalOverlap => ("local_store_race", RACE, ": unordered transfers overlap in local store"),
            Kind::MainOverlap => ("main_storage_race", RACE, ": unordered transfers overlap in main storage"),
            Kind::SpeOverlap => ("spe_race", RACE, ": transfers of two SPEs overlap in main storage"),
            Kind::ListChanged => ("list_race", RACE, ": a list changes while it is in use"),
            Kind::PutAtExit => ("put_at_exit", RACE, ": the program exits with a put outstanding"),
            Kind::StackOverflow => ("stack_overflow", "stack overflow", ""),
            Kind::MissingSync => ("missing_sync", "store into code with no `sync`", ""),
            Kind::Uninitialised => ("uninitialised_put", "DMA from uninitialised memory", ""),
            Kind::Channel => ("channel_misuse", "channel misuse", ""),
        }
    }
}

pub(super) struct Finding {
    kind: Kind,
    /// The instruction at which the mistake was found.
    pub(super) first: Side,
    second: Option<Side>,
    notes: Vec<String>,
    help: String,
}

/// Findings with the same key are reported as one, with a count.
pub(super) type DedupKey = (Kind, String, String);

impl Finding {
    pub(super) fn new(kind: Kind, first: Side) -> Finding {
        Finding { kind, first, second: None, notes: Vec::new(), help: String::new() }
    }

    pub(super) fn and(self, second: Side) -> Finding {
        Finding { second: Some(second), ..self }
    }

    pub(super) fn note(mut self, text: impl Into<String>) -> Finding {
        self.notes.push(text.into());
        self
    }

    pub(super) fn help(self, text: impl Into<String>) -> Finding {
        Finding { help: text.into(), ..self }
    }

    /// One missing wait makes a race of every access in a function, so loads and stores are keyed by function
    /// rather than by line.
    pub(super) fn dedup_key(&self) -> DedupKey {
        let second = self.second.as_ref().map_or("", Side::location);
        let first = match self.kind {
            Kind::Load | Kind::Store | Kind::ListChanged => self.first.function().unwrap_or(""),
            Kind::Fetch | Kind::MissingSync => "",
            _ => self.first.location(),
        };
        // The same race between two SPEs may be found in either order.
        let swapped = self.kind == Kind::SpeOverlap && first > second;
        let (first, second) = if swapped { (second, first) } else { (first, second) };
        (self.kind, first.into(), second.into())
    }

    fn title(&self) -> String {
        let (_, before, after) = self.kind.wording();
        format!("{before} on SPE {}{after}", self.first.spe)
    }

    fn sides(&self) -> impl Iterator<Item = &Side> {
        [&self.first].into_iter().chain(&self.second)
    }

    pub(super) fn summary(&self) -> FindingSummary {
        let sites = self.sides().map(Side::site);
        FindingSummary { kind: self.kind, sites: sites.collect(), report: self.report() }
    }

    fn report(&self) -> Report {
        let heading = self.sides().fold(self.title(), |text, side| text + "\n  --> " + &side.text());
        self.notes.iter().fold(Report::new(heading), Report::note).help(&self.help)
    }

    pub(super) fn json(&self) -> Value {
        json!({
            "kind": self.kind.wording().0,
            "title": self.title(),
            "sides": self.sides().map(Side::json).collect::<Value>(),
            "notes": self.notes,
            "help": self.help,
        })
    }
}

/// A finding, as [`take_findings`](super::take_findings) returns it. It displays as its report.
#[derive(Clone, Debug)]
pub struct FindingSummary {
    /// The rule that was broken.
    pub kind: Kind,
    /// The instruction at which it was found, and then any that it conflicts with.
    pub sites: Vec<FindingSite>,
    /// The message.
    pub report: Report,
}

impl fmt::Display for FindingSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

/// The name of the symbol that contains `address`, as ` (name+0x10)`, or an empty string.
pub(super) fn name_at(spe: &View<'_>, LsAddr(address): LsAddr) -> String {
    let symbols = spe.image().into_iter().flat_map(|image| image.symbols());
    let mut named = symbols.filter(|symbol| matches!(symbol.kind, SymbolKind::Object | SymbolKind::Function));
    match named.find(|symbol| symbol.overlay.is_none() && address.wrapping_sub(symbol.address) < symbol.size)
    {
        Some(symbol) if symbol.address == address => format!(" ({})", symbol.name),
        Some(symbol) => format!(" ({}+{:#x})", symbol.name, address - symbol.address),
        None => String::new(),
    }
}

pub(super) fn local_quad(spe: &View<'_>, quad: LsAddr) -> String {
    local_range(spe, quad.0..quad.0 + 16)
}

/// Describes a range of local store, with the symbol at its start.
pub(super) fn local_range(spe: &View<'_>, range: Range<u32>) -> String {
    format!("local store {:#x}..{:#x}{}", range.start, range.end, name_at(spe, LsAddr(range.start)))
}
