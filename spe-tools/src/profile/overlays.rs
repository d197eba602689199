//! Which overlay an SPE has at each address.

use std::ops::Range;

use spe_isa::{LS_SIZE, LsAddr};
use spe_sim::{Image, View};

pub(super) struct Overlays {
    /// The addresses of each overlay, and a range that covers them all.
    segments: Vec<(Range<u32>, u32)>,
    span: Range<u32>,
    /// The regions whose overlay has been identified since code was last loaded.
    known: Vec<(Range<u32>, u32)>,
}

impl Overlays {
    pub(super) fn of(image: Option<&Image>) -> Overlays {
        let segments = image.into_iter().flat_map(Image::segments);
        let segments: Vec<_> = segments
            .filter_map(|segment| Some((segment.address..segment.address + segment.size, segment.overlay?)))
            .collect();
        let ranges = segments.iter().map(|(range, _)| range.clone());
        let span = ranges.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
        Overlays { segments, span: span.unwrap_or_default(), known: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    pub(super) fn overlap(&self, address: LsAddr, size: u32) -> bool {
        let address = address.wrapped().0;
        address < self.span.end && self.span.start < address + size.min(LS_SIZE)
    }

    pub(super) fn forget(&mut self) {
        self.known.clear();
    }

    /// The overlay at `address`. It reads local store, so it must be called before the code is replaced.
    #[inline]
    pub(super) fn at(&mut self, spe: &View<'_>, address: u32) -> Option<u32> {
        if !self.span.contains(&address) {
            return None;
        }
        if let Some((_, overlay)) = self.known.iter().find(|(range, _)| range.contains(&address)) {
            return Some(*overlay);
        }
        self.identify(spe, address)
    }

    #[inline(never)]
    fn identify(&mut self, spe: &View<'_>, address: u32) -> Option<u32> {
        self.segments.iter().find(|(range, _)| range.contains(&address))?;
        let overlay = spe.site(address).overlay?;
        self.known.push(self.segments.iter().find(|&&(_, number)| number == overlay)?.clone());
        Some(overlay)
    }
}
