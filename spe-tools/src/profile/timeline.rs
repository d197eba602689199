//! One SPE's activity over time, in a fixed amount of memory.

use crate::timing::Stall;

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

    #[inline]
    pub(super) fn add(&mut self, start: u64, cycles: u64, activity: Activity) {
        let index = start >> self.shift;
        if index < BUCKETS as u64 && (start + cycles) >> self.shift == index {
            self.buckets[index as usize][activity as usize] += cycles;
        } else {
            self.add_across(start, start + cycles, activity);
        }
    }

    #[cold]
    fn add_across(&mut self, mut start: u64, end: u64, activity: Activity) {
        while start < end {
            let stop = self.bucket_end(start).min(end);
            self.buckets[(start >> self.shift) as usize][activity as usize] += stop - start;
            start = stop;
        }
    }
}
