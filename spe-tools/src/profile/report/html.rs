//! The profile as one web page, which has no script and loads nothing.

use std::fmt::{self, Display, Result, Write};

use super::listing::{self, CodeRow, ListingRow};
use super::{FunctionReport, FunctionRow, Report, duration, grouped, ratio};
use crate::profile::timeline::{Activity, Timeline};

/// How many rows each table has.
const HOTTEST: usize = 10;
/// The percentages of all cycles from which a function's listing starts open, and from which an instruction
/// is highlighted.
const OPEN_SHARE: f64 = 10.0;
const HOT_SHARE: f64 = 2.0;
/// The CSS class and the name of each [`Activity`].
const ACTIVITIES: [(&str, &str); 4] = [
    ("issuing", "issuing"),
    ("stalled", "pipeline stall"),
    ("dma", "waiting for DMA"),
    ("channel", "waiting for mail or an event"),
];

/// Escapes text for HTML. Everything that comes from the program or its sources is written through this.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ if character.is_control() => f.write_char(' '),
            _ => f.write_char(character),
        })
    }
}

pub(super) fn write(out: &mut String, report: &Report<'_>) -> Result {
    let (title, style) = (report.title(), include_str!("page.css"));
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
<dl>"#
    )?;
    for (name, figure) in report.summary() {
        writeln!(out, "<div><dt>{name}</dt><dd>{figure}</dd></div>")?;
    }
    writeln!(out, "</dl>")?;
    if let Some(slices) = &report.time_slices {
        writeln!(
            out,
            r#"<section id="slices"><h2>Time slices</h2><p>{}</section>"#,
            slices.describe().join(" ")
        )?;
    }
    write_timeline(out, report)?;
    writeln!(out, r#"<div class="columns">"#)?;
    write_stall_chart(out, report)?;
    write_functions(out, report)?;
    writeln!(out, "</div>")?;
    write_advice(out, report)?;
    write_lines(out, report)?;
    write_loops(out, report)?;
    write_remarks(out, report)?;
    writeln!(
        out,
        r#"<h2>Listing</h2><p class="faint">Only instructions that ran. The cycle is that of the last run,
counted from the last taken branch's target; + marks a pair that issues together.</p>"#
    )?;
    for (index, function) in report.functions.iter().enumerate() {
        write_listing(out, report, index, function)?;
    }
    writeln!(out, "</html>")
}

/// The two cells that begin a row of a table of costs.
fn cost(report: &Report<'_>, cycles: u64) -> String {
    format!(r#"<td class="number">{:.1}%<td class="number">{}"#, report.share(cycles), grouped(cycles))
}

fn write_timeline(out: &mut String, report: &Report<'_>) -> Result {
    write!(out, r#"<section id="timeline"><h2>Timeline <span class="faint">"#)?;
    for (class, name) in ACTIVITIES {
        write!(out, r#"<span class="key {class}"></span>{name}"#)?;
    }
    writeln!(out, "</span></h2><table>")?;
    for spe in report.spes {
        let (name, busy) = (Text(&spe.name), 100.0 * ratio(spe.counts.issuing(), spe.counts.cycles()));
        write!(
            out,
            r#"<tr><td>{name}<td class="wide"><svg role="img" viewBox="0 0 1000 100" preserveAspectRatio="none">
<title>{name}: {} cycles, issuing in {busy:.1}% of them</title>"#,
            grouped(spe.counts.cycles())
        )?;
        write_area_chart(out, &spe.timeline, report.elapsed)?;
        writeln!(out, "</svg>")?;
    }
    write!(out, r#"<tr><td><td><div class="axis faint"><span>0</span>"#)?;
    (1..=4).try_for_each(|quarter| {
        write!(out, "<span>{}</span>", duration(report.elapsed / 4 * quarter + report.elapsed % 4))
    })?;
    writeln!(out, "</div></table></section>")
}

/// Draws a stacked area chart. Each activity's path covers its own share and the shares below it, so the
/// tallest is drawn first.
fn write_area_chart(out: &mut String, timeline: &Timeline, elapsed: u64) -> Result {
    for activity in Activity::ALL.into_iter().rev() {
        write!(out, r#"<path class="{}" d="M0 100"#, ACTIVITIES[activity as usize].0)?;
        let mut top = 100;
        for (bucket, start) in timeline.buckets.iter().zip((0..).map(|index: u64| index << timeline.shift)) {
            let width = elapsed.saturating_sub(start).min(1 << timeline.shift);
            let share = ratio(bucket[..=activity as usize].iter().sum(), width).min(1.0);
            let height = 100 - (100.0 * share).round() as u32;
            if width != 0 && std::mem::replace(&mut top, height) != height {
                write!(out, "H{:.1}V{top}", 1000.0 * ratio(start, elapsed))?;
            }
        }
        write!(out, r#"H1000V100Z"/>"#)?;
    }
    Ok(())
}

fn write_stall_chart(out: &mut String, report: &Report<'_>) -> Result {
    writeln!(out, r#"<section id="stalls"><h2>Where the cycles went</h2><table>"#)?;
    let total = &report.total;
    let issuing = [("issuing two instructions", total.dual), ("issuing one", total.issuing() - total.dual)];
    let stalls = total
        .ranked_stalls()
        .into_iter()
        .map(|(stall, cycles)| (stall.names().1, cycles, Activity::during(stall)));
    for (name, cycles, activity) in
        issuing.map(|(name, cycles)| (name, cycles, Activity::Issuing)).into_iter().chain(stalls)
    {
        let (class, share) = (ACTIVITIES[activity as usize].0, report.share(cycles));
        let cost = cost(report, cycles);
        writeln!(
            out,
            r#"<tr>{cost}<td>{name}<td class="wide"><div class="bar {class}" style="width:{share:.1}%"></div>"#
        )?;
    }
    writeln!(out, "</table></section>")
}

fn write_functions(out: &mut String, report: &Report<'_>) -> Result {
    writeln!(out, r#"<section id="functions"><h2>Hottest functions</h2><table>"#)?;
    for row @ FunctionRow { counts, holder, .. } in report.rows.iter().take(HOTTEST) {
        let (cost, cpi) = (cost(report, counts.cycles()), ratio(counts.cycles(), counts.instructions));
        writeln!(
            out,
            r##"<tr>{cost}<td class="faint">CPI {cpi:.2}<td class="wide"><a href="#f{holder}"><code>{}</code></a>"##,
            Text(&row.title())
        )?;
    }
    writeln!(out, "</table></section>")
}

fn write_advice(out: &mut String, report: &Report<'_>) -> Result {
    if report.advice.is_empty() {
        return Ok(());
    }
    writeln!(out, r#"<section id="advice"><h2>Advice</h2><ul>"#)?;
    for advice in &report.advice {
        let (share, place) = (report.share(advice.cycles), Text(&advice.place));
        let (finding, remedy) = (Text(&advice.finding), Text(advice.remedy));
        writeln!(
            out,
            r#"<li><b>{share:.1}%</b> <code>{place}</code>: {finding}<br><span class="faint">{remedy}</span>"#
        )?;
    }
    writeln!(out, "</ul></section>")
}

fn write_loops(out: &mut String, report: &Report<'_>) -> Result {
    if report.loops.is_empty() {
        return Ok(());
    }
    write!(out, r#"<section id="loops"><h2>Hottest loops</h2><table><tr>"#)?;
    ["", "cycles", "passes", "a pass", "even", "odd", "chain"]
        .iter()
        .try_for_each(|name| write!(out, r#"<th class="number">{name}"#))?;
    for hot in &report.loops {
        write!(
            out,
            r#"<tr>{}<td class="number">{}"#,
            cost(report, hot.counts.cycles()),
            grouped(hot.passes)
        )?;
        [hot.cycles_per_pass()]
            .iter()
            .chain(&hot.bounds)
            .try_for_each(|cycles| write!(out, r#"<td class="number">{cycles:.1}"#))?;
        writeln!(
            out,
            r#"<td class="wide"><code>{}</code><br><span class="faint">{}</span>"#,
            Text(&hot.place),
            hot.verdict()
        )?;
    }
    writeln!(out, "</table></section>")
}

fn write_remarks(out: &mut String, report: &Report<'_>) -> Result {
    for remarks in report.remarks.chunk_by(|a, b| a.kernel == b.kernel) {
        writeln!(out, "<section><h2>Kernel {}</h2><ul>", Text(&remarks[0].kernel))?;
        for remark in remarks {
            writeln!(out, "<li><code>{}:{}</code>: {}", Text(&remark.file), remark.line, Text(&remark.text))?;
        }
        writeln!(out, "</ul></section>")?;
    }
    Ok(())
}

fn write_lines(out: &mut String, report: &Report<'_>) -> Result {
    writeln!(out, r#"<section id="lines"><h2>Hottest lines</h2>"#)?;
    if report.lines.is_empty() {
        writeln!(out, "<p>There are no source lines: compile with <code>-g</code>.</p>")?;
    }
    writeln!(out, "<table>")?;
    for hot in report.lines.iter().take(HOTTEST) {
        let (cost, text) = (cost(report, hot.counts.cycles()), report.sources.text(&hot.line));
        let (file, line) = (Text(&hot.line.file), hot.line.line);
        writeln!(
            out,
            r#"<tr>{cost}<td class="faint">{file}:{line}<td class="wide"><code>{}</code>"#,
            Text(&text)
        )?;
    }
    writeln!(out, "</table></section>")
}

fn write_listing(
    out: &mut String,
    report: &Report<'_>,
    index: usize,
    function: &FunctionReport<'_>,
) -> Result {
    let (name, share) = (Text(&function.name), report.share(function.counts.cycles()));
    let open = if share >= OPEN_SHARE { " open" } else { "" };
    // The table has the id, since a link to something inside a closed `details` opens it.
    writeln!(
        out,
        r#"<details{open}><summary><code>{name}</code> {share:.1}%</summary><table class="listing" id="f{index}">
<tr><th class="number">share<th class="number">runs<th>address<th class="number">cycle<th>pipe<th>instruction
<th class="wide">cycles lost in each run"#
    )?;
    for row in listing::rows(report, function) {
        match row {
            ListingRow::Gap => writeln!(out, r#"<tr><td colspan="7" class="faint">…"#),
            ListingRow::Source(place, text) => {
                writeln!(
                    out,
                    r#"<tr class="source"><td colspan="7"><span class="faint">{}</span> {}"#,
                    Text(&place),
                    Text(&text)
                )
            }
            ListingRow::Code(CodeRow { slot, pipe, text, waits }) => {
                let (share, runs) = (report.share(slot.counts.cycles()), grouped(slot.counts.instructions));
                let class = if share >= HOT_SHARE { r#" class="hot""# } else { "" };
                let (address, cycle, text) = (slot.address, slot.issue_cycle, Text(&text));
                write!(
                    out,
                    r#"<tr{class}><td class="number">{share:.1}%<td class="number">{runs}<td>{address:#07x}"#
                )?;
                writeln!(out, r#"<td class="number">{cycle}<td>{pipe}<td>{text}<td>{waits}"#)
            }
        }?;
    }
    writeln!(out, "</table></details>")
}
