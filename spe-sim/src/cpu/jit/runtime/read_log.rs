//! The words that `rdch` and `rchcnt` gave, for the replay of the flag log.
//!
//! Compiled code runs some of those instructions without the bus, where no log sees them. So both the logging and
//! the replay predict each word as compiled code would compute it, and only the wrong predictions are logged.

use std::collections::VecDeque;

use spe_isa::channel::{MFC_RD_TAG_STAT, MFC_WR_TAG_MASK, SPU_RD_DEC};

use crate::cpu::inline_channels::{DecrementerLease, LEASED_COUNTS};
use crate::cpu::spu::Spu;

/// The instruction that gave a word, with its channel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Read(u8),
    Count(u8),
}

struct Entry {
    retired: u64,
    word: u32,
    /// Whether a lease of the decrementer began with it.
    begins_lease: bool,
}

#[derive(Clone)]
struct Predictor {
    /// The last word from each source.
    last: [[u32; 128]; 2],
    decrementer: DecrementerLease,
}

impl Predictor {
    fn last(&mut self, source: Source) -> &mut u32 {
        match source {
            Source::Read(channel) => &mut self.last[0][usize::from(channel)],
            Source::Count(channel) => &mut self.last[1][usize::from(channel)],
        }
    }

    fn predict(&mut self, spu: &Spu, source: Source) -> u32 {
        match source {
            Source::Read(MFC_RD_TAG_STAT) => spu.inline.tag_mask,
            Source::Read(SPU_RD_DEC) => self.decrementer.value_at(spu.retired),
            _ => *self.last(source),
        }
    }

    fn learn(&mut self, source: Source, entry: &Entry) {
        *self.last(source) = entry.word;
        if entry.begins_lease {
            (self.decrementer.since, self.decrementer.value) = (entry.retired, entry.word);
        }
    }
}

pub(super) struct ReadLog {
    entries: VecDeque<Entry>,
    logging: Predictor,
    replaying: Predictor,
}

impl ReadLog {
    pub(super) fn start(spu: &Spu) -> ReadLog {
        let mut predictor = Predictor { last: [[0; 128]; 2], decrementer: spu.inline.decrementer };
        for (channel, lease) in LEASED_COUNTS.into_iter().zip(spu.inline.counts) {
            *predictor.last(Source::Count(channel)) = lease.count;
        }
        ReadLog { entries: VecDeque::new(), logging: predictor.clone(), replaying: predictor }
    }

    pub(super) fn size(&self) -> usize {
        self.entries.len() * size_of::<Entry>()
    }

    /// Follows a channel write, both in the logging and in the replay.
    pub(super) fn note_write(spu: &mut Spu, channel: u8, value: u32) {
        if channel == MFC_WR_TAG_MASK {
            spu.inline.tag_mask = value;
        }
    }

    pub(super) fn record(&mut self, spu: &Spu, source: Source, word: u32) {
        let lease = spu.inline.decrementer;
        let begins_lease =
            source == Source::Read(SPU_RD_DEC) && lease.span != 0 && lease.since == spu.retired;
        if begins_lease || self.logging.predict(spu, source) != word {
            let entry = Entry { retired: spu.retired, word, begins_lease };
            self.logging.learn(source, &entry);
            self.entries.push_back(entry);
        }
    }

    pub(super) fn replay(&mut self, spu: &Spu, source: Source) -> u32 {
        match self.entries.pop_front_if(|entry| entry.retired == spu.retired) {
            Some(entry) => {
                self.replaying.learn(source, &entry);
                entry.word
            }
            None => self.replaying.predict(spu, source),
        }
    }
}
