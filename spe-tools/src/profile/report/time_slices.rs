//! Estimates what it would cost on a PS3 that more contexts ran at once than it has SPEs.

use std::collections::BTreeMap;

use super::duration;
use crate::profile::SpeProfile;
use crate::timing::CYCLES_PER_SECOND;

const PS3_SPES: u64 = 6;
/// How long Linux lets a context keep its SPE while another waits: 100 ms.
const SLICE: u64 = CYCLES_PER_SECOND as u64 / 10;

pub(super) const REMEDY: &str = "run no more contexts at once than there are SPEs, and give each more work";

pub(super) struct TimeSlices {
    /// The most contexts that ran at once, busy or blocked.
    pub(super) contexts: u64,
    /// The cycles that the run would take if the SPEs were shared evenly, and no context waited for another.
    pub(super) cycles: u64,
    /// The longest that a context waits for its next slice.
    pub(super) longest_wait: u64,
}

impl TimeSlices {
    /// `None` if the contexts of each system would have had an SPE each.
    pub(super) fn estimate(rows: &[SpeProfile], elapsed: u64) -> Option<TimeSlices> {
        let shift = rows.iter().map(|row| row.timeline.shift).max()?;
        // The cycles for which contexts needed an SPE, by system and by period of `1 << shift` cycles.
        let mut demand = BTreeMap::<_, u64>::new();
        for SpeProfile { system, timeline, .. } in rows.iter().filter(|row| row.system.is_some()) {
            for (index, bucket) in timeline.buckets.iter().enumerate() {
                *demand.entry((system, index >> (shift - timeline.shift))).or_default() +=
                    bucket.iter().sum::<u64>();
            }
        }
        let contexts = demand.values().max()?.div_ceil(1 << shift);
        let excess: u64 = demand.values().map(|cycles| cycles.saturating_sub(PS3_SPES << shift)).sum();
        (contexts > PS3_SPES).then(|| TimeSlices {
            contexts,
            cycles: elapsed + excess / PS3_SPES,
            longest_wait: (contexts.div_ceil(PS3_SPES) - 1) * SLICE,
        })
    }

    /// What it means, in sentences.
    pub(super) fn describe(&self) -> [String; 3] {
        [
            format!(
                "{} contexts ran at once. A PS3 has {PS3_SPES} SPEs, on which they would take turns of {}.",
                self.contexts,
                duration(SLICE)
            ),
            format!("If none waits for another, the run would take about {}.", duration(self.cycles)),
            format!(
                "A blocked context keeps its SPE, so each wait for one that has none can add {}.",
                duration(self.longest_wait)
            ),
        ]
    }
}
