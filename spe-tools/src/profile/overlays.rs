//! Which overlay an SPE has at each address.

use std::ops::Range;

use spe_isa::{LS_SIZE, LsAddr};
use spe_sim::{Image, View};

#[derive(Default)]
pub(super) struct Overlays {
    /// Covers every overlay region.
    span: Range<u32>,
    /// The regions whose overlay has been identified since code was last loaded.
    known: Vec<(Range<u32>, u32)>,
}

impl Overlays {
    pub(super) fn of(image: Option<&Image>) -> Overlays {
        let overlays =
            image.into_iter().flat_map(Image::segments).filter(|segment| segment.overlay.is_some());
        let ranges = overlays.map(|segment| segment.address..segment.address + segment.size);
        let span = ranges.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
        Overlays { span: span.unwrap_or_default(), known: Vec::new() }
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
        let overlay = spe.site(address).overlay?;
        let segment = spe.image()?.segments().iter().find(|segment| segment.overlay == Some(overlay))?;
        self.known.push((segment.address..segment.address + segment.size, overlay));
        Some(overlay)
    }
}
