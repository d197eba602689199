//! The profile for a terminal.

use std::fmt::{Result, Write};

use super::listing::{self, CodeRow, ListingRow};
use super::{FunctionReport, FunctionRow, Report, grouped, printable, ratio, time_slices};

/// How many rows each table has.
const HOTTEST: usize = 10;

pub(super) fn write(out: &mut String, report: &Report<'_>) -> Result {
    writeln!(out, "{}", report.title())?;
    for (name, figure) in report.summary() {
        writeln!(out, "  {name:<16}{figure:>16}")?;
    }
    let cost = |cycles| format!("{:>6.1}% {:>15}", report.share(cycles), grouped(cycles));

    writeln!(out, "\nWhere the cycles{} went", if report.spes.len() > 1 { " of all SPEs" } else { "" })?;
    writeln!(out, "{}  issuing two instructions", cost(report.total.dual))?;
    writeln!(out, "{}  issuing one", cost(report.total.issuing() - report.total.dual))?;
    for (stall, cycles) in report.total.ranked_stalls() {
        writeln!(out, "{}  {}", cost(cycles), stall.names().1)?;
    }

    if report.spes.len() > 1 {
        writeln!(
            out,
            "\n{:<10}{:>13} {:>15} {:>8} {:>15}",
            "SPEs", "cycles", "instructions", "issuing", "DMA bytes"
        )?;
        for spe in report.spes {
            let [cycles, instructions, bytes] =
                [spe.counts.cycles(), spe.counts.instructions, spe.dma_bytes].map(grouped);
            let issuing = 100.0 * ratio(spe.counts.issuing(), spe.counts.cycles());
            writeln!(out, "  {:<8}{cycles:>13} {instructions:>15} {issuing:>7.1}% {bytes:>15}", spe.name)?;
        }
    }

    writeln!(out, "\n{:<17}{:>6} {:>7} {:>11}", "Hottest functions", "", "CPI", "calls")?;
    for row @ FunctionRow { counts, .. } in report.rows.iter().take(HOTTEST) {
        let cpi = ratio(counts.cycles(), counts.instructions);
        let calls = if row.inlined_into.is_some() { String::new() } else { grouped(row.calls) };
        writeln!(out, "{} {cpi:>7.2} {calls:>11}  {}", cost(counts.cycles()), printable(&row.title()))?;
    }

    if report.lines.is_empty() {
        writeln!(out, "\nThere are no source lines: compile with -g.")?;
    } else {
        writeln!(out, "\nHottest lines")?;
    }
    for hot in report.lines.iter().take(HOTTEST) {
        let (file, text) = (printable(&hot.line.file), report.sources.text(&hot.line));
        let row = format!("{}  {file}:{}  {text}", cost(hot.counts.cycles()), hot.line.line);
        writeln!(out, "{}", row.trim_end())?;
    }

    if !report.loops.is_empty() {
        writeln!(out, "\nHottest loops    passes  cycles a pass     even      odd    chain")?;
    }
    for hot in &report.loops {
        let (share, [even, odd, chain]) = (report.share(hot.counts.cycles()), hot.bounds);
        let figures = format!(
            "{:>15} {:>14.1} {even:>8.1} {odd:>8.1} {chain:>8.1}",
            grouped(hot.passes),
            hot.cycles_per_pass()
        );
        writeln!(out, "{share:>6.1}% {figures}  {}\n         {}", printable(&hot.place), hot.verdict())?;
    }

    for remarks in report.remarks.chunk_by(|a, b| a.kernel == b.kernel) {
        writeln!(out, "\nKernel {}", printable(&remarks[0].kernel))?;
        for remark in remarks {
            writeln!(out, "  {}:{}  {}", printable(&remark.file), remark.line, printable(&remark.text))?;
        }
    }

    if let Some(slices) = &report.time_slices {
        writeln!(
            out,
            "\nTime slices\n  {}\n  help: {}",
            slices.describe().join("\n  "),
            time_slices::REMEDY
        )?;
    }

    if !report.advice.is_empty() {
        writeln!(out, "\nAdvice")?;
    }
    for advice in &report.advice {
        writeln!(out, "{:>6.1}%  {}", report.share(advice.cycles), advice.finding)?;
        writeln!(out, "         --> {}\n         help: {}", printable(&advice.place), advice.remedy)?;
    }

    Ok(())
}

pub(super) fn write_with_listing(out: &mut String, report: &Report<'_>) -> Result {
    write(out, report)?;
    report.functions.iter().try_for_each(|function| write_listing(out, report, function))
}

fn write_listing(out: &mut String, report: &Report<'_>, function: &FunctionReport<'_>) -> Result {
    writeln!(out, "\n{}: {:.1}%", printable(&function.name), report.share(function.counts.cycles()))?;
    writeln!(
        out,
        "  share        runs  address  cycle  pipe   {:<28}  cycles lost in each run",
        "instruction"
    )?;
    for row in listing::rows(report, function) {
        let row = match row {
            ListingRow::Gap => "    ...".into(),
            ListingRow::Source(place, text) => format!("  {}  {text}", printable(&place)),
            ListingRow::Code(CodeRow { slot, pipe, text, waits }) => format!(
                "{:>6.1}% {:>11}  {:#07x} {:>6}  {pipe:<5}  {text:<28}  {waits}",
                report.share(slot.counts.cycles()),
                grouped(slot.counts.instructions),
                slot.address,
                slot.issue_cycle,
            ),
        };
        writeln!(out, "{}", row.trim_end())?;
    }
    Ok(())
}
