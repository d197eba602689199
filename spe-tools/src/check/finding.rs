//! A finding: one mistake of the program, as text and as JSON.

use std::fmt;
use std::ops::Range;
use std::panic::Location;

use serde_json::{Value, json};

use spe_abi::image::SymbolKind;
use spe_isa::LsAddr;
use spe_sim::{Report, View};

use super::allow::{Allowance, Candidate};
use super::backtrace::{FindingSite, Side};

/// Defines [`Kind`]. Each row has a kind's name in JSON and in `--allow`, and the words before and after the SPE's
/// number in a finding's title.
macro_rules! kinds {
    ($($kind:ident => $wording:expr,)*) => {
        /// The rules that the checker enforces.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "their wording describes each")]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub(super) const ALL: &[Kind] = &[$(Kind::$kind,)*];

            fn wording(self) -> (&'static str, &'static str, &'static str) {
                match self {
                    $(Kind::$kind => $wording,)*
                }
            }
        }
    };
}

const RACE: &str = "DMA race";

kinds! {
    Load => ("load_race", RACE, ": a load meets an unfinished get"),
    Store => ("store_race", RACE, ": a store meets an unfinished transfer"),
    Fetch => ("fetch_race", RACE, ": code runs during an unfinished get"),
    LocalOverlap => ("local_store_race", RACE, ": unordered transfers overlap in local store"),
    MainOverlap => ("main_storage_race", RACE, ": unordered transfers overlap in main storage"),
    SpeOverlap => ("spe_race", RACE, ": transfers of two SPEs overlap in main storage"),
    HostRace => ("host_race", RACE, ": the host meets an unfinished transfer"),
    ListChanged => ("list_race", RACE, ": a list changes while it is in use"),
    PutAtExit => ("put_at_exit", RACE, ": the program exits with a put outstanding"),
    LostUpdate => ("lost_update", "lost update", ": a get and a put of a shared value are not atomic"),
    IgnoredPutllc => ("ignored_putllc", "lost update", ": the failure of a putllc is ignored"),
    SliceOverrun => ("slice_overrun", "DMA overrun", ": a put runs past the end of a shared slice"),
    VariableOverrun => ("variable_overrun", "DMA overrun", ": a transfer runs past the end of a variable"),
    StackOverflow => ("stack_overflow", "stack overflow", ""),
    MissingSync => ("missing_sync", "store into code with no `sync`", ""),
    Uninitialised => ("uninitialised_put", "DMA from uninitialised memory", ""),
    UninitialisedValue => ("uninitialised_value", "use of an uninitialised value", ""),
    Channel => ("channel_misuse", "channel misuse", ""),
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        self.wording().0
    }
}

/// A line of the host program, and what it did.
struct HostSide {
    caller: &'static Location<'static>,
    action: String,
}

impl HostSide {
    fn location(&self) -> String {
        format!("{}:{}", self.caller.file(), self.caller.line())
    }

    fn candidate(&self) -> Candidate<'_> {
        Candidate { line: Some((self.caller.file(), self.caller.line())), ..Candidate::default() }
    }

    fn json(&self) -> Value {
        let (file, line) = (self.caller.file(), self.caller.line());
        let frame = json!({ "address": null, "function": null, "file": file, "line": line });
        json!({ "spe": null, "action": self.action, "backtrace": [frame] })
    }
}

pub(super) struct Finding {
    kind: Kind,
    /// The instruction at which the mistake was found.
    pub(super) first: Side,
    second: Option<Side>,
    host: Option<HostSide>,
    notes: Vec<String>,
    help: String,
}

/// Findings with the same key are reported as one, with a count.
pub(super) type DedupKey = (Kind, String, String);

impl Finding {
    pub(super) fn new(kind: Kind, first: Side) -> Finding {
        Finding { kind, first, second: None, host: None, notes: Vec::new(), help: String::new() }
    }

    pub(super) fn and(self, second: Side) -> Finding {
        Finding { second: Some(second), ..self }
    }

    pub(super) fn and_host(self, caller: &'static Location<'static>, action: String) -> Finding {
        Finding { host: Some(HostSide { caller, action }), ..self }
    }

    /// Whether `allowance` has its kind, and a place that it names.
    pub(super) fn is_allowed_by(&self, allowance: &Allowance) -> bool {
        let mut places =
            self.sides().flat_map(Side::candidates).chain(self.host.iter().map(HostSide::candidate));
        allowance.kind == self.kind && places.any(|place| allowance.covers(&place))
    }

    /// The place that allows it and all its repeats.
    fn place_to_allow(&self) -> String {
        let has_many_firsts = matches!(
            self.kind,
            Kind::Load | Kind::Store | Kind::ListChanged | Kind::Fetch | Kind::MissingSync
        );
        let side = self.second.as_ref().filter(|_| has_many_firsts).unwrap_or(&self.first);
        let host = self.host.as_ref().filter(|_| self.kind == Kind::HostRace).map(HostSide::candidate);
        host.or(side.candidates().next()).unwrap_or_default().place()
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
        let host = self.host.as_ref().map(HostSide::location).unwrap_or_default();
        let second = self.second.as_ref().map_or(&*host, Side::location);
        let first = match self.kind {
            Kind::Load | Kind::Store | Kind::ListChanged => self.first.function().unwrap_or(""),
            Kind::Fetch | Kind::MissingSync => "",
            _ => self.first.location(),
        };
        // The same race between two SPEs may be found in either order.
        let swapped = matches!(self.kind, Kind::SpeOverlap | Kind::LostUpdate) && first > second;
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

    /// `how_to_allow` writes the option or the call that allows a kind at a place.
    pub(super) fn summary(&self, how_to_allow: fn(Kind, &str) -> String) -> FindingSummary {
        let allow = how_to_allow(self.kind, &self.place_to_allow());
        FindingSummary {
            kind: self.kind,
            sites: self.sides().map(Side::site).collect(),
            host: self.host.as_ref().map(|host| host.caller),
            report: self.report().help(format!("if this is intended, allow it with `{allow}`")),
        }
    }

    fn report(&self) -> Report {
        let host = self.host.iter().map(|host| format!("{}  {}", host.location(), host.action));
        let heading =
            self.sides().map(Side::text).chain(host).fold(self.title(), |all, side| all + "\n  --> " + &side);
        self.notes.iter().fold(Report::new(heading), Report::note).help(&self.help)
    }

    pub(super) fn json(&self) -> Value {
        json!({
            "kind": self.kind.name(),
            "title": self.title(),
            "sides": self.sides().map(Side::json).chain(self.host.iter().map(HostSide::json)).collect::<Value>(),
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
    /// The line of the host program that it involves.
    pub host: Option<&'static Location<'static>>,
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
        Some(symbol) if symbol.address == address => format!(" ({})", symbol.demangled()),
        Some(symbol) => format!(" ({}+{:#x})", symbol.demangled(), address - symbol.address),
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
