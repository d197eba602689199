//! The findings of one or more sessions, with repeats folded.

use std::sync::Mutex;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use spe_sim::Report;

use super::finding::{DedupKey, Finding};
use crate::{lock, say};

/// The most distinct findings that are kept. Any more are counted as repeats of the last.
pub(super) const MAX_FINDINGS: usize = 1000;
const MAX_OTHER_LOCATIONS: usize = 16;

/// How many findings the checker has printed.
pub struct FindingCounts {
    /// Distinct findings.
    pub problems: usize,
    /// How often they happened in all.
    pub occurrences: u64,
    /// The seed that replays them.
    pub seed: Option<u64>,
}

struct Entry {
    finding: Finding,
    count: u64,
    /// The other source locations at which it was repeated.
    also_at: Vec<String>,
    is_printed: bool,
}

#[derive(Default)]
struct State {
    entries: Vec<Entry>,
    indices: FxHashMap<DedupKey, usize>,
    counts_were_taken: bool,
}

#[derive(Default)]
pub(crate) struct Log(Mutex<State>);

impl Log {
    /// Returns the index of the new entry, or of the entry that `finding` repeats.
    pub(super) fn add(&self, finding: Finding) -> usize {
        let State { entries, indices, .. } = &mut *lock(&self.0);
        let dedup_key = finding.dedup_key();
        let last = (entries.len() == MAX_FINDINGS).then_some(MAX_FINDINGS - 1);
        let Some(index) = indices.get(&dedup_key).copied().or(last) else {
            indices.insert(dedup_key, entries.len());
            entries.push(Entry { finding, count: 1, also_at: Vec::new(), is_printed: false });
            return entries.len() - 1;
        };
        let (Entry { finding: first, count, also_at, .. }, location) =
            (&mut entries[index], finding.first.location());
        *count += 1;
        let is_known = first.first.location() == location || also_at.iter().any(|known| known == location);
        if !is_known && also_at.len() < MAX_OTHER_LOCATIONS {
            also_at.push(location.into());
        }
        index
    }

    pub(super) fn repeat(&self, index: usize) {
        lock(&self.0).entries[index].count += 1;
    }

    /// Prints `report` unless entry `index` has been printed already.
    pub(super) fn print(&self, index: usize, report: &Report) {
        if !std::mem::replace(&mut lock(&self.0).entries[index].is_printed, true) {
            say(format_args!("error: {report}"));
        }
    }

    pub(crate) fn json(&self, seed: Option<u64>) -> String {
        let entries = &lock(&self.0).entries;
        let findings = entries.iter().map(|Entry { finding, count, also_at, .. }| {
            let mut value = finding.json();
            (value["count"], value["also_at"]) = (json!(count), json!(also_at));
            value
        });
        format!("{:#}\n", json!({ "seed": seed, "findings": findings.collect::<Value>() }))
    }

    /// Counts the findings that have been printed. Returns `None` if there are none, or after the first time.
    pub(crate) fn take_counts(&self, seed: Option<u64>) -> Option<FindingCounts> {
        let mut state = lock(&self.0);
        let printed = || state.entries.iter().filter(|entry| entry.is_printed);
        let (problems, occurrences) = (printed().count(), printed().map(|entry| entry.count).sum());
        if problems == 0 || std::mem::replace(&mut state.counts_were_taken, true) {
            return None;
        }
        Some(FindingCounts { problems, occurrences, seed })
    }
}
