//! The profile as one JSON object.

use std::fmt::{Result, Write};

use serde_json::{Map, Value, json};
use spe_isa::Cpu;

use super::Report;
use super::loops::Bound;
use crate::profile::counts::Counts;
use crate::timing::Stall;

/// Adds the members of `counts` to the object `own`.
fn with_counts(mut own: Value, counts: &Counts) -> Value {
    let stalls: Map<_, _> =
        Stall::ALL.iter().map(|&stall| (stall.names().0.into(), counts.stall(stall).into())).collect();
    own["cycles"] = counts.cycles().into();
    own["instructions"] = counts.instructions.into();
    own["dual_issue_cycles"] = counts.dual.into();
    own["flops"] = counts.flops.into();
    own["stalls"] = stalls.into();
    own
}

pub(super) fn write(out: &mut String, report: &Report<'_>) -> Result {
    let spes = report.spes.iter().map(|spe| {
        with_counts(
            json!({ "name": spe.name, "dma_commands": spe.dma_commands, "dma_bytes": spe.dma_bytes }),
            &spe.counts,
        )
    });
    let functions = report.rows.iter();
    let functions = functions.map(|row| {
        with_counts(
            json!({ "name": row.name, "inlined_into": row.inlined_into, "calls": row.calls }),
            &row.counts,
        )
    });
    let loops = report.loops.iter().map(|hot| {
        let bounds: Map<_, _> = Bound::ALL.iter().map(|&it| (it.names().0.into(), hot.bounds[it as usize].into())).collect();
        let own = json!({
            "address": hot.address, "place": hot.place, "passes": hot.passes, "cycles_per_pass": hot.cycles_per_pass(),
            "bounds": bounds, "carried_chain": hot.carried_chain, "bound_by": hot.binding().names().0, "partial": hot.is_partial,
        });
        with_counts(own, &hot.counts)
    });
    let lines = report
        .lines
        .iter()
        .map(|hot| with_counts(json!({ "file": hot.line.file, "line": hot.line.line }), &hot.counts));
    let advice = report.advice.iter().map(|advice| {
        json!({
            "kind": advice.kind, "address": advice.address, "place": advice.place, "cycles": advice.cycles,
            "finding": advice.finding, "remedy": advice.remedy,
        })
    });
    let remarks = report
        .remarks
        .iter()
        .map(|it| json!({ "kernel": it.kernel, "file": it.file, "line": it.line, "text": it.text }));
    let time_slices = report.time_slices.as_ref().map(|slices| {
        json!({ "contexts": slices.contexts, "cycles": slices.cycles, "longest_wait_cycles": slices.longest_wait })
    });
    let whole = json!({
        "cpu": if report.cpu == Cpu::Cell { "cell" } else { "edp" },
        "spe_cycles": report.total.cycles(),
        "seconds": report.seconds(),
        "cpi": report.cpi(),
        "dual_issue_rate": report.dual_issue_rate(),
        "single_issue_cycles": report.total.issuing() - report.total.dual,
        "gflops": report.gflops(),
        "dma_bytes": report.dma_bytes(),
        "spes": Value::from_iter(spes),
        "functions": Value::from_iter(functions),
        "lines": Value::from_iter(lines),
        "loops": Value::from_iter(loops),
        "advice": Value::from_iter(advice),
        "remarks": Value::from_iter(remarks),
        "time_slices": time_slices,
        "regions": report.has_regions,
    });
    let mut whole = with_counts(whole, &report.total);
    whole["cycles"] = report.elapsed.into();
    writeln!(out, "{whole}")
}
