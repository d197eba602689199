//! The instructions that a finding names, with their backtraces.

use serde_json::{Value, json};
use spe_isa::LsAddr;
use spe_sim::Site;

use super::allow::Candidate;

/// The most callers that a backtrace shows.
const MAX_CALLERS: usize = 12;

/// An instruction, and the call stack that led to it.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) spe: u32,
    site: Site,
    /// Innermost first. Only the first `callers` count.
    return_addresses: [LsAddr; MAX_CALLERS],
    callers: usize,
}

/// One line of a backtrace.
struct Frame {
    address: u32,
    function: Option<String>,
    line: Option<(String, u32)>,
    text: String,
}

impl Place {
    pub(super) fn new(spe: u32, site: Site, return_addresses: impl Iterator<Item = LsAddr>) -> Place {
        let pc = LsAddr(site.address);
        let mut place = Place { spe, site, return_addresses: [LsAddr(0); MAX_CALLERS], callers: 0 };
        place.move_to(pc, return_addresses);
        place
    }

    /// Makes it the place of another instruction of the same SPE, program and overlay.
    #[inline]
    pub(super) fn move_to(&mut self, pc: LsAddr, return_addresses: impl Iterator<Item = LsAddr>) {
        self.site.address = pc.0;
        self.callers = 0;
        for address in return_addresses {
            if self.callers == MAX_CALLERS {
                break;
            }
            self.return_addresses[self.callers] = address;
            self.callers += 1;
        }
    }

    /// Innermost first.
    pub(super) fn return_addresses(&self) -> &[LsAddr] {
        &self.return_addresses[..self.callers]
    }

    pub(super) fn with_action(self, action: String) -> Side {
        Side { spe: self.spe, frames: self.frames(), action }
    }

    /// The backtrace, innermost first, with inlined calls and without the start code.
    fn frames(&self) -> Vec<Frame> {
        let mut frames = frames_at(&self.site);
        let Some(image) = &self.site.image else { return frames };
        for call in self.return_addresses().iter().map(|address| address.0 - 4) {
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

/// The frame of the source line that `site` is attributed to, and then those of the calls that it was inlined
/// into.
fn frames_at(site: &Site) -> Vec<Frame> {
    let (address, attributed) = (site.address, site.line());
    let symbol = site.image.as_ref().and_then(|image| image.function_at(address, site.overlay));
    let function = attributed
        .as_ref()
        .and_then(|line| line.function.clone())
        .or(symbol.map(|symbol| symbol.demangled().into()));
    let line = attributed.as_ref().map(|line| (line.file.clone(), line.line));
    let own = Frame { address, function, line, text: site.to_string() };
    let all = site.image.iter().flat_map(|image| image.source_frames(address, site.overlay));
    let callers = all.skip_while(|line| Some(line) != attributed.as_ref()).skip(1).map(|line| {
        let within = line.function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let text = format!("{}:{}{within}", line.file, line.line);
        Frame { address, function: line.function, line: Some((line.file, line.line)), text }
    });
    [own].into_iter().chain(callers).collect()
}

/// One of the two instructions of a finding: where it was, and what it did.
pub(super) struct Side {
    pub(super) spe: u32,
    /// Its backtrace, which is never empty.
    frames: Vec<Frame>,
    action: String,
}

impl Side {
    /// Its source line, or its address.
    pub(super) fn location(&self) -> &str {
        &self.frames[0].text
    }

    pub(super) fn site(&self) -> FindingSite {
        let Frame { address, function, line, .. } = &self.frames[0];
        FindingSite { spe: self.spe, address: *address, function: function.clone(), line: line.clone() }
    }

    /// Its own place, and then those of the calls that it was inlined into.
    pub(super) fn candidates(&self) -> impl Iterator<Item = Candidate<'_>> {
        let own = self.frames.iter().take_while(|frame| frame.address == self.frames[0].address);
        own.map(|Frame { address, function, line, .. }| Candidate {
            address: Some(*address),
            function: function.as_deref(),
            line: line.as_ref().map(|(file, line)| (file.as_str(), *line)),
        })
    }

    pub(super) fn function(&self) -> Option<&str> {
        self.frames[0].function.as_deref()
    }

    pub(super) fn text(&self) -> String {
        let mut text = format!("{}  {}", self.location(), self.action);
        for same in self.frames[1..].chunk_by(|a, b| a.text == b.text) {
            let times = if same.len() > 1 { format!(" ({} times)", same.len()) } else { String::new() };
            text += &format!("\n        called from {}{times}", same[0].text);
        }
        text
    }

    pub(super) fn json(&self) -> Value {
        let frames = self.frames.iter().map(|Frame { address, function, line, .. }| {
            let (file, line) = line.clone().unzip();
            json!({ "address": address, "function": function, "file": file, "line": line })
        });
        json!({ "spe": self.spe, "action": self.action, "backtrace": frames.collect::<Value>() })
    }
}

/// One instruction of a [`FindingSummary`](super::FindingSummary).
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
