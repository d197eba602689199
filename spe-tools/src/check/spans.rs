//! Sets of addresses, such as those that one transfer accesses.

use std::ops::Range;

use smallvec::SmallVec;
use spe_isa::LsAddr;

pub(super) type Span = Range<u64>;

/// Disjoint, non-adjacent ranges in rising order.
#[derive(Clone, Default)]
pub(super) struct Spans(SmallVec<[Span; 1]>);

pub(super) fn span(start: u64, size: u32) -> Span {
    start..start.saturating_add(size.into())
}

/// Converts a span of local store to 32-bit addresses.
pub(super) fn local(span: &Span) -> Range<u32> {
    span.start as u32..span.end as u32
}

pub(super) fn common(a: &Span, b: &Span) -> Option<Span> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

impl Spans {
    pub(super) fn insert(&mut self, mut new: Span) {
        if new.is_empty() {
            return;
        }
        match self.0.last_mut() {
            Some(last) if last.end == new.start => return last.end = new.end,
            Some(last) if last.end > new.start => {}
            _ => return self.0.push(new),
        }
        let first = self.0.partition_point(|span| span.end < new.start);
        let count = self.0[first..].partition_point(|span| span.start <= new.end);
        for joined in self.0.drain(first..first + count) {
            new = new.start.min(joined.start)..new.end.max(joined.end);
        }
        self.0.insert(first, new);
    }

    /// The smallest range that contains the whole set.
    pub(super) fn bounds(&self) -> Span {
        self.0.first().zip(self.0.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Span> {
        self.0.iter()
    }

    /// The parts of `wanted` that are in the set.
    pub(super) fn within(&self, wanted: Span) -> impl Iterator<Item = Span> {
        let first = self.0.partition_point(|span| span.end <= wanted.start);
        self.0[first..].iter().map_while(move |span| common(span, &wanted))
    }

    /// The lowest range that is in both sets.
    pub(super) fn overlap(&self, other: &Spans) -> Option<Span> {
        self.within(other.bounds()).find_map(|span| other.within(span).next())
    }

    /// A mask of the bytes of the quadword at `address` that are in the set. Bit 0 stands for the first byte.
    pub(super) fn bytes_of_quad(&self, LsAddr(address): LsAddr) -> u16 {
        let bits = |part: Span| (((1u32 << (part.end - part.start)) - 1) << (part.start % 16)) as u16;
        self.within(span(address.into(), 16)).map(bits).fold(0, |all, bits| all | bits)
    }
}
