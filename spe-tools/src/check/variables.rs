//! Finds transfers that begin in one of the program's variables and run past its end.

use spe_abi::image::{Section, Symbol, SymbolKind};
use spe_isa::LS_SIZE;
use spe_sim::{Image, View};

use super::Checker;
use super::finding::{Finding, Kind};
use super::spans::{Span, local};
use super::transfer::{LINE, Origin};

/// The sections in which the compiler chooses the order. A program that names its own may rely on their layout.
const COMPILERS_SECTIONS: [&str; 3] = [".data", ".bss", ".rodata"];

/// One object, or several that overlap.
#[derive(Clone, Copy)]
struct Variable {
    start: u32,
    end: u32,
    /// Its index among the image's symbols.
    symbol: usize,
    is_placed_by_compiler: bool,
}

#[derive(Default)]
pub(super) struct Variables {
    /// In order of address. They are listed at the first transfer.
    all: Option<Vec<Variable>>,
    /// The bounds of the variable that the last transfer lay within.
    last: (u32, u32),
    /// The end of the last transfer that was to a range of local store rather than to a variable.
    range_end: Option<u32>,
}

fn list(image: &Image) -> Vec<Variable> {
    let is_variable = |symbol: &Symbol| {
        symbol.kind == SymbolKind::Object
            && symbol.size != 0
            && symbol.overlay.is_none()
            && symbol.address < LS_SIZE
    };
    let variable = |(index, symbol): (usize, &Symbol)| {
        let section = symbol.section.and_then(|section| image.sections().get(section));
        Variable {
            start: symbol.address,
            end: symbol.address.saturating_add(symbol.size).min(LS_SIZE),
            symbol: index,
            is_placed_by_compiler: section
                .is_some_and(|section| COMPILERS_SECTIONS.contains(&&*section.name)),
        }
    };
    let symbols = image.symbols().iter().enumerate();
    let mut all: Vec<_> = symbols.filter(|(_, symbol)| is_variable(symbol)).map(variable).collect();
    all.sort_by_key(|variable| (variable.start, !variable.end));
    all.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    all
}

/// Whether `start..end` goes from the start of one section to the end of one, as in saving all of `.data`.
fn spans_sections(sections: &[Section], start: u32, end: u32) -> bool {
    let ends_there = |section: &Section| {
        let own_end = section.address.map(|address| address.saturating_add(section.size));
        own_end.is_some_and(|own_end| end.checked_sub(own_end).is_some_and(|padding| padding < LINE))
    };
    sections.iter().any(|section| section.address == Some(start)) && sections.iter().any(ends_there)
}

impl Variables {
    /// The variable that a transfer to `start..end` overruns, and the first other one that it reaches.
    fn overrun(
        &mut self,
        image: &Image,
        command: &Origin,
        start: u32,
        end: u32,
    ) -> Option<(Variable, Option<Variable>)> {
        let all = self.all.get_or_insert_with(|| list(image));
        let index = all.partition_point(|variable| variable.start <= start);
        let own = index.checked_sub(1).map(|index| all[index]).filter(|own| start < own.end);
        if let Some(own) = own.filter(|own| end <= own.end) {
            self.last = (own.start, own.end);
            return None;
        }
        let next = all.get(index).copied().filter(|next| next.start < end);
        let is_range =
            self.range_end == Some(start) || (next.is_some() && spans_sections(image.sections(), start, end));
        let Some(own) = own.filter(|own| own.is_placed_by_compiler && !is_range) else {
            self.range_end = Some(end);
            return None;
        };
        // Programs round a size up to whole lines. That is harmless unless a get overwrites a neighbour.
        let is_rounded = end <= own.start + (own.end - own.start).next_multiple_of(LINE);
        (!is_rounded || (command.is_get() && next.is_some())).then_some((own, next))
    }
}

impl Checker {
    /// Checks `span`, the local store that `command` moves data to or from.
    #[inline]
    pub(super) fn check_variable(&mut self, spe: &View<'_>, command: &Origin, span: &Span) {
        let (bytes, (start, end)) = (local(span), self.variables.last);
        if bytes.start < start || end < bytes.end {
            self.check_other_variable(spe, command, bytes.start, bytes.end);
        }
    }

    fn check_other_variable(&mut self, spe: &View<'_>, command: &Origin, start: u32, end: u32) {
        // A transfer that wraps round local store is reported as a misuse.
        let Some(image) = spe.image().filter(|_| start < end && end - start < LS_SIZE) else { return };
        let Some((own, next)) = self.variables.overrun(image, command, start, end) else { return };
        self.report((Kind::VariableOverrun, command.command.pc, None), |_| {
            let name = |variable: Variable| image.symbols()[variable.symbol].demangled();
            let verb = if command.is_get() { "overwrites" } else { "sends" };
            let victim = next.map(|next| format!(", and {verb} `{}` too", name(next))).unwrap_or_default();
            Finding::new(Kind::VariableOverrun, command.side(""))
                .note(format!(
                    "it begins at byte {} of `{}`, which has {} bytes",
                    start - own.start,
                    name(own),
                    own.end - own.start
                ))
                .note(format!("it runs {} bytes past the end{victim}", end - own.end))
                .help(
                    "check the size and the offset; to move several variables at once, make them one struct",
                )
        });
    }
}
