//! Sets of addresses, such as those that one transfer accesses.

use std::ops::Range;

use spe_isa::LsAddr;

pub(super) type Span = Range<u64>;

/// Disjoint, non-adjacent ranges in rising order.
#[derive(Clone, Default)]
pub(super) struct Spans(Vec<Span>);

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

#[inline(always)]
pub(super) fn overlap(a: &Span, b: &Span) -> bool {
    a.start < b.end && b.start < a.end
}

impl Spans {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub(super) fn insert(&mut self, new: Span) {
        if new.start < new.end {
            match self.0.as_mut_slice() {
                [.., last] if last.end == new.start => last.end = new.end,
                [.., last] if last.end > new.start => self.insert_earlier(new),
                _ => self.0.push(new),
            }
        }
    }

    fn insert_earlier(&mut self, mut new: Span) {
        let first = self.0.partition_point(|span| span.end < new.start);
        let count = self.0[first..].partition_point(|span| span.start <= new.end);
        for joined in self.0.drain(first..first + count) {
            new = new.start.min(joined.start)..new.end.max(joined.end);
        }
        self.0.insert(first, new);
    }

    /// The smallest range that contains the whole set.
    #[inline]
    pub(super) fn bounds(&self) -> Span {
        match self.0.as_slice() {
            [] => 0..0,
            all @ [first, ..] => first.start..all[all.len() - 1].end,
        }
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Span> {
        self.0.as_slice().iter()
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
