//! One mistake, as text and as JSON.

use std::fmt;
use std::ops::Range;

use serde_json::{Value, json};
use smallvec::SmallVec;
use spe_abi::image::SymbolKind;
use spe_sim::{Report, Site, View};

/// The most callers that a backtrace shows.
const MAX_CALLERS: usize = 12;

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
    /// Its name in JSON, and the words before and after the SPE's number in its title.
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

/// An instruction, and the calls that led to it.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) spe: u32,
    site: Site,
    /// Innermost first.
    return_addresses: SmallVec<[u32; MAX_CALLERS]>,
}

/// One line of a backtrace.
struct Frame {
    address: u32,
    function: Option<String>,
    line: Option<(String, u32)>,
    text: String,
}

impl Place {
    pub(super) fn new(spe: u32, site: Site, return_addresses: impl Iterator<Item = u32>) -> Place {
        Place { spe, site, return_addresses: return_addresses.take(MAX_CALLERS).collect() }
    }

    pub(super) fn doing(self, action: String) -> Side {
        Side { spe: self.spe, frames: self.frames(), action }
    }

    /// Innermost first, with inlined calls and without the start code.
    fn frames(&self) -> Vec<Frame> {
        let mut frames = frames_at(&self.site);
        let Some(image) = &self.site.image else { return frames };
        for call in self.return_addresses.iter().map(|address| address - 4) {
            // Only the innermost frame's overlay is known.
            let overlay = self.site.overlay.filter(|_| image.function_at(call, None).is_none());
            frames.extend(frames_at(&image.site(call, overlay)));
        }
        if let Some(main) = frames.iter().rposition(|frame| frame.function.as_deref() == Some("main")) {
            frames.truncate(main + 1);
        }
        frames
    }
}

/// The line that `site` is blamed on, and those of the calls through which that was inlined.
fn frames_at(site: &Site) -> Vec<Frame> {
    let (address, blamed) = (site.address, site.line());
    let symbol = site.image.as_ref().and_then(|image| image.function_at(address, site.overlay));
    let function =
        blamed.as_ref().and_then(|line| line.function.clone()).or(symbol.map(|symbol| symbol.name.clone()));
    let line = blamed.as_ref().map(|line| (line.file.clone(), line.line));
    let own = Frame { address, function, line, text: site.to_string() };
    let all = site.image.iter().flat_map(|image| image.source_frames(address, site.overlay));
    let callers = all.skip_while(|line| Some(line) != blamed.as_ref()).skip(1).map(|line| {
        let within = line.function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let text = format!("{}:{}{within}", line.file, line.line);
        Frame { address, function: line.function, line: Some((line.file, line.line)), text }
    });
    [own].into_iter().chain(callers).collect()
}

/// What one of the instructions in a finding did.
pub(super) struct Side {
    spe: u32,
    /// Never empty.
    frames: Vec<Frame>,
    action: String,
}

impl Side {
    /// Its source line, or its address.
    pub(super) fn location(&self) -> &str {
        &self.frames[0].text
    }

    fn text(&self) -> String {
        let mut text = format!("{}  {}", self.location(), self.action);
        for same in self.frames[1..].chunk_by(|a, b| a.text == b.text) {
            let times = if same.len() > 1 { format!(" ({} times)", same.len()) } else { String::new() };
            text += &format!("\n        called from {}{times}", same[0].text);
        }
        text
    }

    fn json(&self) -> Value {
        let frames = self.frames.iter().map(|Frame { address, function, line, .. }| {
            let (file, line) = line.clone().unzip();
            json!({ "address": address, "function": function, "file": file, "line": line })
        });
        json!({ "spe": self.spe, "action": self.action, "backtrace": frames.collect::<Value>() })
    }
}

pub(super) struct Finding {
    kind: Kind,
    /// The instruction to blame.
    pub(super) first: Side,
    second: Option<Side>,
    notes: Vec<String>,
    help: String,
}

/// What the findings that are folded into one have in common.
pub(super) type Likeness = (Kind, String, String);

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

    /// One missing wait makes a race of every access that a function has, so those count as one.
    pub(super) fn likeness(&self) -> Likeness {
        let second = self.second.as_ref().map_or("", Side::location);
        let first = match self.kind {
            Kind::Load | Kind::Store | Kind::ListChanged => {
                self.first.frames[0].function.as_deref().unwrap_or("")
            }
            Kind::Fetch | Kind::MissingSync => "",
            _ => self.first.location(),
        };
        // Either of two SPEs may come first.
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
        let sites = self.sides().map(|side| {
            let Frame { address, function, line, .. } = &side.frames[0];
            FindingSite { spe: side.spe, address: *address, function: function.clone(), line: line.clone() }
        });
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
    /// The instruction to blame, and then any that it conflicts with.
    pub sites: Vec<FindingSite>,
    /// The message.
    pub report: Report,
}

/// One instruction of a [`FindingSummary`].
#[derive(Clone, Debug)]
pub struct FindingSite {
    /// The SPE that executed it.
    pub spe: u32,
    /// Its address in local store.
    pub address: u32,
    /// The function that holds it.
    pub function: Option<String>,
    /// Its source file and line.
    pub line: Option<(String, u32)>,
}

impl fmt::Display for FindingSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

/// The symbol that holds `address`, in brackets and after a space, if there is one.
pub(super) fn name_at(spe: &View<'_>, address: u32) -> String {
    let symbols = spe.image().into_iter().flat_map(|image| image.symbols());
    let mut named = symbols.filter(|symbol| matches!(symbol.kind, SymbolKind::Object | SymbolKind::Function));
    match named.find(|symbol| symbol.overlay.is_none() && address.wrapping_sub(symbol.address) < symbol.size)
    {
        Some(symbol) if symbol.address == address => format!(" ({})", symbol.name),
        Some(symbol) => format!(" ({}+{:#x})", symbol.name, address - symbol.address),
        None => String::new(),
    }
}

pub(super) fn local_range(spe: &View<'_>, range: Range<u32>) -> String {
    format!("local store {:#x}..{:#x}{}", range.start, range.end, name_at(spe, range.start))
}
