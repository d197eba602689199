//! The checkpoints of `profile.h`, with which a program marks the regions to be counted.

use spe_sim::Image;

/// `and $30, $30, $30` and `and $31, $31, $31`, as for IBM's full-system simulator.
const START: u32 = 0x1827_8f1e;
const STOP: u32 = 0x1827_cf9f;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checkpoint {
    Start,
    Stop,
}

impl Checkpoint {
    #[inline]
    pub(super) fn decode(word: u32) -> Option<Checkpoint> {
        match word {
            START => Some(Checkpoint::Start),
            STOP => Some(Checkpoint::Stop),
            _ => None,
        }
    }
}

/// Whether the code has a `prof_start`. Without one, all of it is counted.
pub(super) fn has_regions(image: &Image) -> bool {
    image.segments().iter().filter(|segment| segment.executable).any(|segment| {
        let (words, _) =
            image.bytes()[segment.file_offset as usize..][..segment.file_size as usize].as_chunks();
        words.contains(&START.to_be_bytes())
    })
}
