//! The report to paste into a bug, as one fenced block.

use std::fmt;

use crate::case::Standard;
use crate::run::{CaseResult, MAX_TIMEOUTS, Verdict};

/// These keep the report short enough for a bug tracker. Every difference was printed as it was found.
const MAX_CASES: usize = 60;
const MAX_LINES_A_CASE: usize = 8;

pub(crate) struct Report<'a> {
    pub(crate) system: &'a [(&'static str, String)],
    pub(crate) results: &'a [CaseResult<'a>],
}

impl Report<'_> {
    pub(crate) fn has_passed(&self) -> bool {
        count(self.results, Verdict::Different) + count(self.results, Verdict::NotRun) == 0
    }

    fn write_counts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{:14} cases  values  same  different  noted", "group")?;
        for group in self.results.chunk_by(|a, b| a.case.group() == b.case.group()) {
            let (name, cases) = (group[0].case.group(), group.len());
            let values: usize = group.iter().map(|result| result.comparisons().len()).sum();
            let [same, different, noted] =
                [Verdict::Same, Verdict::Different, Verdict::Noted].map(|verdict| count(group, verdict));
            writeln!(f, "{name:14}{cases:6}{values:8}{same:6}{different:11}{noted:7}")?;
        }
        match count(self.results, Verdict::NotRun) {
            0 => Ok(()),
            cases => writeln!(f, "Not run, after {MAX_TIMEOUTS} time-outs in a row: {cases} of the cases."),
        }
    }

    /// Every timing is given, since one within its tolerance can still improve the model.
    fn write_timings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut last_tolerance = None;
        for result in self.results {
            let Standard::Timed(tolerance) = result.case.standard else { continue };
            let Some((simulated, here)) = result.comparisons().iter().find_map(|pair| pair.cycles()) else {
                continue;
            };
            if last_tolerance.replace(tolerance) != Some(tolerance) {
                writeln!(f, "\n{:50} simulator      here", format!("cycles a pass, to within {tolerance}"))?;
            }
            let mark = if tolerance.allows(simulated, here) { "" } else { "  DIFFERS" };
            writeln!(f, "{:50}{simulated:10.1}{here:10.1}{mark}", result.case.name)?;
        }
        Ok(())
    }

    fn write_differences(&self, f: &mut fmt::Formatter<'_>, verdict: Verdict, title: &str) -> fmt::Result {
        let results: Vec<_> = self.results.iter().filter(|result| result.verdict() == verdict).collect();
        if !results.is_empty() {
            writeln!(f, "\n{title}")?;
        }
        for result in results.iter().take(MAX_CASES) {
            writeln!(f, "{}", result.case.name)?;
            let lines = result.differences();
            lines.iter().take(MAX_LINES_A_CASE).try_for_each(|line| writeln!(f, "    {line}"))?;
            if lines.len() > MAX_LINES_A_CASE {
                writeln!(f, "    and {} more", lines.len() - MAX_LINES_A_CASE)?;
            }
        }
        if results.len() > MAX_CASES {
            writeln!(f, "and {} more", results.len() - MAX_CASES)?;
        }
        Ok(())
    }
}

fn count(results: &[CaseResult<'_>], verdict: Verdict) -> usize {
    results.iter().filter(|result| result.verdict() == verdict).count()
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "```text")?;
        self.system.iter().try_for_each(|(name, value)| writeln!(f, "{name:14}{value}"))?;
        if !self.results.is_empty() {
            self.write_counts(f)?;
            self.write_timings(f)?;
            self.write_differences(f, Verdict::Noted, "Noted, where the simulator promises nothing:")?;
            self.write_differences(f, Verdict::Different, "Different:")?;
            writeln!(f, "\nresult: {}", if self.has_passed() { "PASSED" } else { "FAILED" })?;
        }
        write!(f, "```")
    }
}
