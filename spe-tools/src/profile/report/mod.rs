//! Renders the profile. This file sums and sorts the counts; its submodules only format them.

mod advice;
mod flow;
mod folded;
mod html;
mod idioms;
mod json;
mod kernels;
mod lcov;
mod listing;
mod loops;
mod sources;
mod text;
mod time_slices;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use spe_abi::image::lines::code_at;
use spe_isa::{Cpu, Instruction, Op};
use spe_sim::SourceLine;

use self::advice::Advice;
use self::loops::Loop;
use self::sources::Sources;
use self::time_slices::TimeSlices;
use super::counts::Counts;
use super::program::{Program, Slot};
use super::{Profile, SpeProfile};
use crate::timing::CYCLES_PER_SECOND;

/// A loop or a loss is reported if it takes at least one part in this many of all cycles.
const MIN_SHARE_DIVISOR: u64 = 100;

/// A form in which a profile can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The summary, the hottest functions and lines, and advice.
    Text,
    /// The same, and every instruction that ran.
    Listing,
    /// One JSON object.
    Json,
    /// One self-contained web page.
    Html,
    /// Call stacks with their cycles, for a flame graph.
    Folded,
    /// Line coverage, as an lcov tracefile.
    Lcov,
}

pub(crate) fn render(profile: &mut Profile, format: Format) -> String {
    profile.expand_tallies();
    let mut out = String::new();
    let written = match format {
        Format::Text => text::write(&mut out, &Report::new(profile)),
        Format::Listing => text::write_with_listing(&mut out, &Report::new(profile)),
        Format::Json => json::write(&mut out, &Report::new(profile)),
        Format::Html => html::write(&mut out, &Report::new(profile)),
        Format::Folded => folded::write(&mut out, profile),
        Format::Lcov => lcov::write(&mut out, profile),
    };
    written.expect("a string takes any text");
    out
}

/// An instruction that ran, with its line.
struct Located<'a> {
    slot: &'a Slot,
    instruction: Option<Instruction>,
    line: Option<SourceLine>,
    /// The full name of that line's function, if it was inlined.
    inlined: Option<String>,
}

impl Located<'_> {
    fn is_channel_write(&self) -> bool {
        self.instruction.is_some_and(|it| it.op() == Op::Wrch)
    }
}

struct FunctionReport<'a> {
    name: String,
    program: &'a Program,
    calls: u64,
    first_entered: u64,
    counts: Counts,
    /// In order of address.
    code: Vec<Located<'a>>,
}

impl FunctionReport<'_> {
    /// The line of `at`, and `address`.
    fn place(&self, at: &Located<'_>, address: u32) -> String {
        match &at.line {
            Some(line) => format!("{}:{} in {}, at {address:#07x}", line.file, line.line, self.name),
            None => format!("{address:#07x} in {}", self.name),
        }
    }
}

/// A function's own instructions, or those that it has from the inlined copies of another.
struct FunctionRow {
    name: String,
    inlined_into: Option<String>,
    /// 0 if it is inlined.
    calls: u64,
    counts: Counts,
    /// The index in [`Report::functions`] of the one that holds its code.
    holder: usize,
}

impl FunctionRow {
    fn title(&self) -> String {
        self.inlined_into
            .as_ref()
            .map_or(self.name.clone(), |holder| format!("{} (inlined into {holder})", self.name))
    }
}

fn rows_of(functions: &[FunctionReport<'_>]) -> Vec<FunctionRow> {
    let mut rows = Vec::new();
    for (holder, function) in functions.iter().enumerate() {
        let mut parts = BTreeMap::from([(None, Counts::default())]);
        for at in &function.code {
            *parts.entry(at.inlined.as_ref()).or_default() += &at.slot.counts;
        }
        rows.extend(parts.into_iter().map(|(inlined, counts)| FunctionRow {
            name: inlined.unwrap_or(&function.name).clone(),
            inlined_into: inlined.map(|_| function.name.clone()),
            calls: if inlined.is_some() { 0 } else { function.calls },
            counts,
            holder,
        }));
    }
    rows.sort_by_key(|row| Reverse(row.counts.cycles()));
    rows
}

struct LineReport {
    line: SourceLine,
    counts: Counts,
}

struct Report<'a> {
    cpu: Cpu,
    /// Whether some program is counted only from `prof_start` to `prof_stop`.
    has_regions: bool,
    /// The cycles from the first SPE's start to the last one's end.
    elapsed: u64,
    /// Over all SPEs.
    total: Counts,
    spes: &'a [SpeProfile],
    /// Sorted by cycles, highest first, as are `rows`, `lines`, `loops` and `advice`.
    functions: Vec<FunctionReport<'a>>,
    rows: Vec<FunctionRow>,
    loops: Vec<Loop>,
    lines: Vec<LineReport>,
    advice: Vec<Advice>,
    remarks: Vec<kernels::Remark>,
    time_slices: Option<TimeSlices>,
    sources: Sources,
}

impl Report<'_> {
    fn new(profile: &Profile) -> Report<'_> {
        let mut total = Counts::default();
        profile.rows.iter().for_each(|row| total += &row.counts);
        let programs = profile.programs.iter().enumerate();
        let mut functions: Vec<_> = programs
            .flat_map(|(index, program)| functions_of(program, program_label(profile, index)))
            .collect();
        functions.sort_by_key(|function| Reverse(function.counts.cycles()));

        let mut lines = BTreeMap::new();
        for Located { slot, line, .. } in functions.iter().flat_map(|function| &function.code) {
            if let Some(line) = line {
                let new = || LineReport { line: line.clone(), counts: Counts::default() };
                lines.entry((sources::path(line), line.line)).or_insert_with(new).counts += &slot.counts;
            }
        }
        let mut lines: Vec<_> = lines.into_values().collect();
        lines.sort_by_key(|line| Reverse(line.counts.cycles()));
        let elapsed = profile.rows.iter().map(|row| row.end).max().unwrap_or(0);
        let has_regions = profile.programs.iter().any(|program| program.has_regions);
        Report {
            has_regions,
            cpu: profile.programs.first().map_or(Cpu::Cell, |program| program.cpu),
            elapsed,
            time_slices: TimeSlices::estimate(&profile.rows, elapsed).filter(|_| !has_regions),
            total,
            spes: &profile.rows,
            advice: advice::find(&functions, total.cycles()),
            rows: rows_of(&functions),
            loops: loops::find(&functions, total.cycles()),
            remarks: kernels::remarks(&functions),
            functions,
            lines,
            sources: Sources::default(),
        }
    }

    fn seconds(&self) -> f64 {
        self.elapsed as f64 / CYCLES_PER_SECOND
    }

    fn cpi(&self) -> f64 {
        ratio(self.total.cycles(), self.total.instructions)
    }

    /// The share of issuing cycles in which both pipes issued.
    fn dual_issue_rate(&self) -> f64 {
        ratio(self.total.dual, self.total.issuing())
    }

    fn gflops(&self) -> f64 {
        ratio(self.total.flops, self.elapsed) * CYCLES_PER_SECOND / 1e9
    }

    fn dma_bytes(&self) -> u64 {
        self.spes.iter().map(|spe| spe.dma_bytes).sum()
    }

    /// `cycles` as a percentage of the cycles of all SPEs.
    fn share(&self, cycles: u64) -> f64 {
        100.0 * ratio(cycles, self.total.cycles())
    }

    /// The headline figures, with their names.
    fn summary(&self) -> Vec<(&'static str, String)> {
        let mut figures = vec![
            ("cycles", grouped(self.elapsed)),
            ("time at 3.2 GHz", duration(self.elapsed)),
            ("instructions", grouped(self.total.instructions)),
            ("CPI", format!("{:.2}", self.cpi())),
            ("dual issue", format!("{:.1}%", 100.0 * self.dual_issue_rate())),
            ("GFLOPS", format!("{:.2}", self.gflops())),
        ];
        if self.dma_bytes() != 0 {
            let rate = ratio(self.dma_bytes(), self.elapsed) * CYCLES_PER_SECOND / 1e9;
            figures.push(("DMA", format!("{rate:.2} GB/s")));
        }
        figures
    }

    fn title(&self) -> String {
        let chip = if self.cpu == Cpu::Cell { "Cell BE" } else { "PowerXCell 8i" };
        let plural = if self.spes.len() == 1 { "" } else { "s" };
        let part = if self.has_regions { " from prof_start to prof_stop" } else { "" };
        format!("Profile of {} SPE{plural}{part}, modelled as {chip}", self.spes.len())
    }
}

/// A label that tells apart functions of the same name, if there are several programs.
fn program_label(profile: &Profile, index: usize) -> Option<String> {
    (profile.programs.len() > 1).then(|| format!("program {}", index + 1))
}

fn functions_of(program: &Program, label: Option<String>) -> Vec<FunctionReport<'_>> {
    let functions = program.functions.iter().map(|function| FunctionReport {
        name: label.as_ref().map_or(function.name.clone(), |label| format!("{} [{label}]", function.name)),
        program,
        calls: function.calls,
        first_entered: function.first_entered,
        counts: Counts::default(),
        code: Vec::new(),
    });
    let mut functions: Vec<_> = functions.collect();
    let is_counted =
        |slot: &&Slot| slot.uncounted_runs == 0 || slot.counts.instructions + slot.counts.cycles() != 0;
    let mut slots: Vec<_> = program.slots.iter().filter(is_counted).collect();
    slots.sort_by_key(|slot| (slot.overlay, slot.address));
    for slot in slots {
        let line = program.image.as_ref().and_then(|image| image.site(slot.address, slot.overlay).line());
        let function = &mut functions[slot.function as usize];
        function.counts += &slot.counts;
        let inlined = program.image.as_ref().zip(line.as_ref()).and_then(|(image, line)| {
            let mut scopes: Vec<_> =
                code_at(image, slot.address, slot.overlay)?.scopes(slot.address.into()).collect();
            // The last is the function that holds the code.
            scopes.pop();
            scopes.into_iter().find(|scope| scope.name == line.function)?.full_name()
        });
        function.code.push(Located {
            slot,
            instruction: Instruction::decode(slot.word, program.cpu),
            line,
            inlined,
        });
    }
    functions.retain(|function| !function.code.is_empty());
    // They were numbered as the SPEs' batches came in, and where a batch ends depends on the engine.
    functions.sort_by_key(|function| function.first_entered);
    functions
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

fn duration(cycles: u64) -> String {
    let seconds = cycles as f64 / CYCLES_PER_SECOND;
    let unit = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter().find(|&(unit, _)| seconds >= unit);
    let (unit, name) = unit.unwrap_or((1e-9, "ns"));
    format!("{:.2} {name}", seconds / unit)
}

/// Replaces control characters, since names and source text from files must not break a line or send terminal
/// escapes.
fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { ' ' } else { character }).collect()
}
