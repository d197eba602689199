//! The recent transfers and host accesses on each page of main storage.
//!
//! A host may access a buffer one element at a time, in a build with no optimisation. So the path from an
//! address to its record has no hashing below 4 GiB, and no iterators.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::clock::{Clock, HOST};
use super::host_accesses::HostAccess;
use crate::check::spans::{Span, common};
use crate::check::transfer::Origin;

pub(super) const PAGE_SIZE: u64 = 16384;
const PAGES_PER_TABLE: u64 = 1024;
/// The tables that cover the first 4 GiB.
const LOW_TABLES: u64 = (1 << 32) / PAGE_SIZE / PAGES_PER_TABLE;
const TRANSFERS_PER_PAGE: usize = 32;
const HOST_RECORDS_PER_PAGE: usize = 8;
const BITMAP_WORDS: usize = PAGE_SIZE as usize / 64;

pub(super) fn pages(span: &Span) -> std::ops::Range<u64> {
    span.start / PAGE_SIZE..span.end.div_ceil(PAGE_SIZE)
}

/// One contiguous part of a command.
pub(super) struct Transfer {
    pub(super) span: Span,
    pub(super) origin: Arc<Origin>,
}

/// The bytes of a page that one line of the host program accessed, while it told no SPE anything.
pub(super) struct HostRecord {
    pub(super) access: HostAccess,
    /// The host's time at the first of those accesses, and at the last.
    pub(super) first_time: u64,
    pub(super) last_time: u64,
    /// A bit for each byte.
    bitmap: Box<[u64; BITMAP_WORDS]>,
}

/// The bits of bitmap word `word` that lie in `start..end`, which must reach into it.
#[inline(always)]
fn bits_in(word: usize, start: usize, end: usize) -> u64 {
    let from_start = if start > word * 64 { !0 << (start % 64) } else { !0 };
    if end < word * 64 + 64 { from_start & !(!0 << (end % 64)) } else { from_start }
}

impl HostRecord {
    /// The first run of its bytes within `span`. `page` is the number of its page.
    pub(super) fn overlap(&self, page: u64, span: &Span) -> Option<Span> {
        let base = page * PAGE_SIZE;
        let part = common(span, &(base..base.saturating_add(PAGE_SIZE)))?;
        let (start, end) = ((part.start - base) as usize, (part.end - base) as usize);
        let word =
            (start / 64..end.div_ceil(64)).find(|&at| self.bitmap[at] & bits_in(at, start, end) != 0)?;
        let first = word * 64 + (self.bitmap[word] & bits_in(word, start, end)).trailing_zeros() as usize;
        let last = (first..end).find(|byte| self.bitmap[byte / 64] >> (byte % 64) & 1 == 0).unwrap_or(end);
        Some(base + first as u64..base + last as u64)
    }
}

#[derive(Default)]
pub(super) struct Page {
    pub(super) transfers: Vec<Transfer>,
    /// The index of the transfer to evict next.
    oldest: usize,
    /// Oldest first.
    pub(super) host_records: Vec<HostRecord>,
    /// What the evicted puts and host writes would have told a reader.
    pub(super) evicted: Clock,
    /// Whether every put here is known to happen before the host's next access, and whether every transfer is.
    pub(super) host_follows_puts: bool,
    pub(super) host_follows_all: bool,
}

impl Page {
    /// Adds a transfer, in place of the one at `repeated` if it repeats that. Returns whether the page has grown.
    pub(super) fn add_transfer(&mut self, new: Transfer, repeated: Option<usize>) -> bool {
        self.host_follows_all = false;
        self.host_follows_puts &= new.origin.is_get();
        if let Some(index) = repeated {
            self.transfers[index] = new;
        } else if self.transfers.len() < TRANSFERS_PER_PAGE {
            self.transfers.push(new);
            return true;
        } else {
            let Transfer { origin, .. } = std::mem::replace(&mut self.transfers[self.oldest], new);
            self.oldest = (self.oldest + 1) % TRANSFERS_PER_PAGE;
            if !origin.is_get() {
                self.evicted.join_put(&origin.times);
                self.host_follows_puts = false;
            }
        }
        false
    }

    /// Records an access to the bytes `start..end` of the page. It shares a record that is later than
    /// `published`, or else advances `time` and takes a new one.
    #[inline(always)]
    pub(super) fn add_host_access(
        &mut self,
        access: &HostAccess,
        (start, end): (usize, usize),
        time: &mut u64,
        published: u64,
    ) {
        let mut records = self.host_records.as_mut_slice();
        let record = loop {
            match records {
                [earlier @ .., last] if last.first_time > published => {
                    if last.access.is_like(access) {
                        break last;
                    }
                    records = earlier;
                }
                _ => {
                    *time += 1;
                    break self.new_host_record(access, *time);
                }
            }
        };
        record.last_time = *time;
        let mut word = start / 64;
        while word * 64 < end {
            record.bitmap[word] |= bits_in(word, start, end);
            word += 1;
        }
    }

    fn new_host_record(&mut self, access: &HostAccess, time: u64) -> &mut HostRecord {
        if self.host_records.len() == HOST_RECORDS_PER_PAGE {
            let oldest = self.host_records.remove(0);
            if oldest.access.writes() {
                self.evicted.advance(HOST, oldest.last_time);
            }
        }
        let bitmap = Box::new([0; BITMAP_WORDS]);
        self.host_records.push_mut(HostRecord { access: *access, first_time: time, last_time: time, bitmap })
    }
}

type Table = Vec<Option<Box<Page>>>;

#[derive(Default)]
pub(super) struct History {
    low: Vec<Table>,
    high: FxHashMap<u64, Table>,
    /// The number of transfers on all pages.
    pub(super) transfers: usize,
}

impl History {
    #[inline(always)]
    fn entry(&mut self, page: u64) -> &mut Option<Box<Page>> {
        let number = page / PAGES_PER_TABLE;
        let table = if number < LOW_TABLES {
            if self.low.is_empty() {
                self.low.resize_with(LOW_TABLES as usize, Table::new);
            }
            &mut self.low.as_mut_slice()[number as usize]
        } else {
            self.high.entry(number).or_default()
        };
        if table.is_empty() {
            table.resize_with(PAGES_PER_TABLE as usize, || None);
        }
        &mut table.as_mut_slice()[(page % PAGES_PER_TABLE) as usize]
    }

    #[inline(always)]
    pub(super) fn page(&mut self, page: u64) -> &mut Page {
        match self.entry(page) {
            Some(page) => page,
            vacant => vacant.insert(Box::default()),
        }
    }

    /// Forgets memory that is being freed, since its addresses will be used again.
    pub(super) fn forget(&mut self, span: &Span) {
        for number in pages(span) {
            let entry = self.entry(number);
            let Some(page) = entry else { continue };
            let before = page.transfers.len();
            page.transfers.retain(|transfer| common(&transfer.span, span).is_none());
            page.host_records.retain(|record| record.overlap(number, span).is_none());
            let removed = before - page.transfers.len();
            // Another buffer on the page may still hold a flag that only `evicted` remembers.
            let is_blank =
                page.transfers.is_empty() && page.host_records.is_empty() && page.evicted.is_empty();
            if is_blank || span.start <= number * PAGE_SIZE && (number + 1) * PAGE_SIZE <= span.end {
                *entry = None;
            }
            self.transfers -= removed;
        }
        // New buffers get new addresses for as long as possible, so tables would pile up.
        let Span { start, end } = pages(span);
        let numbers = start / PAGES_PER_TABLE..end.div_ceil(PAGES_PER_TABLE);
        for table in self.low.iter_mut().take(numbers.end as usize).skip(numbers.start as usize) {
            if table.iter().all(Option::is_none) {
                *table = Table::new();
            }
        }
    }
}
