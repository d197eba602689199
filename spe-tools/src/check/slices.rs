//! The parts of its buffers that the host has given to each SPE, and puts that run past them.

use std::collections::BTreeMap;
use std::panic::Location;

use super::spans::{Span, Spans};
use super::transfer::{LINE, Origin};

/// A buffer, or a slice of one, that the host gives to an SPE.
pub struct Share {
    /// The effective addresses of the whole buffer, without its padding.
    pub buffer: Span,
    /// Those of the part that is given.
    pub part: Span,
    /// The line of the host program that made the slice, if it is one.
    pub sliced_at: Option<&'static Location<'static>>,
}

/// A put that goes beyond what its SPE was given.
pub(super) struct SliceOverrun {
    pub(super) slice: Span,
    pub(super) sliced_at: &'static Location<'static>,
    pub(super) put: Span,
}

#[derive(Default)]
struct Given {
    spans: Spans,
    /// By the end of each slice, its start and where it was made.
    slices: BTreeMap<u64, (u64, &'static Location<'static>)>,
}

#[derive(Default)]
struct Buffer {
    end: u64,
    /// By SPE. What is given to any SPE is under `None`.
    given: BTreeMap<Option<u32>, Given>,
    given_to_anyone: Spans,
    /// The lines in which a slice begins or ends.
    split_lines: Spans,
}

/// By the address of each buffer.
#[derive(Default)]
pub(super) struct Slices {
    buffers: BTreeMap<u64, Buffer>,
    has_had_slice: bool,
}

fn covers(spans: &Spans, span: &Span) -> bool {
    spans.within(span.clone()).next().as_ref() == Some(span)
}

impl Slices {
    pub(super) fn add(&mut self, spe: Option<u32>, share: &Share) {
        let buffer = self.buffers.entry(share.buffer.start).or_default();
        let line = u64::from(LINE);
        buffer.end = share.buffer.end.next_multiple_of(line);
        // A buffer's padding goes with its last byte.
        let Span { start, end } = share.part;
        let part = start..if end == share.buffer.end { buffer.end } else { end };
        for edge in [part.start, part.end].into_iter().filter(|edge| !edge.is_multiple_of(line)) {
            buffer.split_lines.insert(edge - edge % line..edge.next_multiple_of(line));
        }
        let given = buffer.given.entry(spe).or_default();
        if let Some(sliced_at) = share.sliced_at.filter(|_| start != end) {
            given.slices.insert(part.end, (start, sliced_at));
            self.has_had_slice = true;
        }
        given.spans.insert(part.clone());
        buffer.given_to_anyone.insert(part);
    }

    pub(super) fn remove_buffer(&mut self, ea: u64) {
        self.buffers.remove(&ea);
    }

    pub(super) fn remove_spe(&mut self, spe: u32) {
        self.buffers.values_mut().for_each(|buffer| _ = buffer.given.remove(&Some(spe)));
    }

    fn buffer_at(&self, ea: u64) -> Option<&Buffer> {
        self.buffers.range(..=ea).next_back().map(|(_, buffer)| buffer).filter(|buffer| ea < buffer.end)
    }

    /// The slice that a put to `put` runs past, if any.
    ///
    /// A buffer has one address for all SPEs, so a host may pass one SPE the address of a slice that it shared
    /// with another. A put that lies within such a slice counts only if it begins where the SPE's own one ends.
    pub(super) fn overrun(&self, spe: u32, put: &Span) -> Option<SliceOverrun> {
        let buffer = self.has_had_slice.then(|| self.buffer_at(put.start))??;
        let put = put.start..put.end.min(buffer.end);
        let own = [Some(spe), None].map(|spe| buffer.given.get(&spe));
        let mut allowed = Spans::default();
        for part in own.iter().flatten().flat_map(|given| given.spans.within(put.clone())) {
            allowed.insert(part);
        }
        if covers(&allowed, &put) {
            return None;
        }
        let first_outside =
            allowed.iter().next().filter(|part| part.start == put.start).map_or(put.start, |part| part.end);
        let earlier =
            own.iter().flatten().filter_map(|given| given.slices.range(..=first_outside).next_back());
        let (&end, &(start, sliced_at)) = earlier.max_by_key(|&(end, _)| end)?;
        (end == first_outside || !covers(&buffer.given_to_anyone, &put)).then_some(SliceOverrun {
            slice: start..end,
            sliced_at,
            put,
        })
    }

    /// Whether `span`, which a host access and `command` have in common, lies in a line that two slices share,
    /// and `command` is a get. Programs round a get up to whole lines, and ignore what is not theirs.
    pub(super) fn is_overfetch(&self, command: &Origin, span: &Span) -> bool {
        command.is_get()
            && span.end - span.start < LINE.into()
            && self.buffer_at(span.start).is_some_and(|buffer| covers(&buffer.split_lines, span))
    }
}
