//! One SPE's activity over time, in a fixed amount of memory.

use crate::timing::{Issue, Stall};

const BUCKETS: usize = 512;

/// What the timeline tells apart.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    Issuing,
    Stalled,
    Dma,
    Channel,
}

impl Activity {
    pub(crate) const ALL: [Activity; 4] =
        [Activity::Issuing, Activity::Stalled, Activity::Dma, Activity::Channel];

    pub(crate) fn during(stall: Stall) -> Activity {
        match stall {
            Stall::Dma | Stall::Atomic => Activity::Dma,
            Stall::Channel => Activity::Channel,
            _ => Activity::Stalled,
        }
    }
}

/// A histogram of the cycles of each activity, in buckets of `1 << shift` cycles. The buckets double in width
/// whenever time runs past the last.
#[derive(Clone)]
pub(crate) struct Timeline {
    pub(crate) shift: u32,
    pub(crate) buckets: Box<[[u64; 4]; BUCKETS]>,
}

impl Default for Timeline {
    fn default() -> Timeline {
        Timeline { shift: 0, buckets: Box::new([[0; 4]; BUCKETS]) }
    }
}

impl Timeline {
    /// Widens the buckets until one holds `cycle`, and returns the first cycle after that bucket.
    fn bucket_end(&mut self, cycle: u64) -> u64 {
        while cycle >> self.shift >= BUCKETS as u64 {
            for index in 0..BUCKETS {
                let bucket = std::mem::take(&mut self.buckets[index]);
                self.buckets[index / 2].iter_mut().zip(bucket).for_each(|(sum, cycles)| *sum += cycles);
            }
            self.shift += 1;
        }
        ((cycle >> self.shift) + 1) << self.shift
    }

    /// Adds the cycles from `start` on if they all fall into one bucket, where their order does not matter. Says
    /// whether they did.
    #[inline(always)]
    pub(super) fn add_to_one_bucket(&mut self, start: u64, issuing: u64, stalled: u64) -> bool {
        let index = start >> self.shift;
        let fits = index < BUCKETS as u64 && (start + issuing + stalled) >> self.shift == index;
        if fits {
            self.buckets[index as usize][Activity::Issuing as usize] += issuing;
            self.buckets[index as usize][Activity::Stalled as usize] += stalled;
        }
        fits
    }

    /// Adds instructions one by one. The cycles for which each waited are placed after its own.
    #[cold]
    pub(super) fn add_issues<'a>(&mut self, mut start: u64, issues: impl IntoIterator<Item = &'a Issue>) {
        for issue in issues {
            let (refetch, issuing) = (u64::from(issue.refetch_cycles), issue.issuing());
            self.add(start, refetch, Activity::Stalled);
            self.add(start + refetch, issuing, Activity::Issuing);
            self.add(start + refetch + issuing, issue.stalled() - refetch, Activity::Stalled);
            start += issue.cycles();
        }
    }

    pub(super) fn add(&mut self, mut start: u64, cycles: u64, activity: Activity) {
        let end = start + cycles;
        while start < end {
            let stop = self.bucket_end(start).min(end);
            self.buckets[(start >> self.shift) as usize][activity as usize] += stop - start;
            start = stop;
        }
    }
}
