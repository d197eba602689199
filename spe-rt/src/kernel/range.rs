//! The work-items of a launch, and how they fall into groups.

use super::registry::Record;
use crate::{Error, Result};

/// The SPEs' shared group counter has 32 bits, and must not wrap when several increment it past the last
/// group.
const MAX_GROUPS: u128 = i32::MAX as u128;

/// A size or an offset in `D` dimensions: a `usize`, or an array of one to three.
pub trait Extent<const D: usize>: sealed::Sizes<D> {}

mod sealed {
    pub trait Sizes<const D: usize> {
        fn sizes(self) -> [usize; D];
    }

    impl Sizes<1> for usize {
        fn sizes(self) -> [usize; 1] {
            [self]
        }
    }

    impl<const D: usize> Sizes<D> for [usize; D] {
        fn sizes(self) -> [usize; D] {
            self
        }
    }
}

impl Extent<1> for usize {}
impl Extent<1> for [usize; 1] {}
impl Extent<2> for [usize; 2] {}
impl Extent<3> for [usize; 3] {}

/// The work-items of a launch, in `D` dimensions.
///
/// ```
/// # use spe_rt::NdRange;
/// let inner_pixels = NdRange::new([638, 478]).offset([1, 1]).group([16, 16]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct NdRange<const D: usize> {
    size: [usize; D],
    offset: [usize; D],
    group: Option<[usize; D]>,
}

impl<const D: usize> NdRange<D> {
    /// This many items along each dimension. With none, a launch completes and does nothing.
    pub fn new(size: impl Extent<D>) -> Self {
        NdRange { size: size.sizes(), offset: [0; D], group: None }
    }

    /// Sets the first global id; 0 by default.
    pub fn offset(self, offset: impl Extent<D>) -> Self {
        NdRange { offset: offset.sizes(), ..self }
    }

    /// Sets the size of a work-group. Where it does not divide the range, the last group is smaller.
    ///
    /// By default it is the kernel's `reqd_work_group_size`, or else one that fits and keeps every SPE busy.
    pub fn group(self, size: impl Extent<D>) -> Self {
        NdRange { group: Some(size.sizes()), ..self }
    }

    pub(crate) fn widen(self) -> Request {
        let widen =
            |sizes: [usize; D], rest| std::array::from_fn(|axis| *sizes.get(axis).unwrap_or(&rest) as u64);
        Request {
            dimensions: D,
            size: widen(self.size, 1),
            offset: widen(self.offset, 0),
            group: self.group.map(|group| widen(group, 1)),
        }
    }
}

impl<const D: usize, E: Extent<D>> From<E> for NdRange<D> {
    fn from(size: E) -> Self {
        NdRange::new(size)
    }
}

/// An [`NdRange`] of any number of dimensions, yet to be checked.
pub(crate) struct Request {
    dimensions: usize,
    size: [u64; 3],
    offset: [u64; 3],
    group: Option<[u64; 3]>,
}

/// A range as the SPU takes it.
pub(super) struct Grid {
    pub(super) dimensions: usize,
    pub(super) size: [u32; 3],
    pub(super) offset: [u32; 3],
    pub(super) group: [u32; 3],
    pub(super) groups: [u32; 3],
}

fn volume(sizes: [u32; 3]) -> u128 {
    sizes.into_iter().map(u128::from).product()
}

impl Request {
    /// Validates the range. If it gives no work-group size, one that `fits` is chosen.
    pub(super) fn resolve(
        &self,
        kernel: &Record,
        spes: usize,
        fits: impl Fn([u64; 3]) -> bool,
    ) -> Result<Grid> {
        let invalid = |problem: String| Error::Invalid(format!("cannot launch `{}`: {problem}", kernel.name));
        for (axis, (&size, &offset)) in self.size.iter().zip(&self.offset).enumerate() {
            if size.saturating_add(offset) > u32::MAX.into() {
                return Err(invalid(format!(
                    "dimension {axis} has {size} items from {offset}, but ids must be below {}",
                    u32::MAX
                )));
            }
        }
        let (size, offset) = (self.size.map(|size| size as u32), self.offset.map(|offset| offset as u32));
        let shown = |sizes: [u64; 3]| format!("{:?}", &sizes[..self.dimensions]);
        let required = kernel.required_group.map(|group| group.map(u64::from));
        let group = match (self.group, required) {
            (Some(given), Some(required)) if given != required => {
                return Err(invalid(format!("it requires groups of {required:?}, not {}", shown(given))));
            }
            (None, Some(required)) if required[self.dimensions..].iter().any(|&size| size != 1) => {
                return Err(invalid(format!(
                    "it requires groups of {required:?}, in a range of {}",
                    shown(self.size)
                )));
            }
            (Some(group), _) | (_, Some(group)) => group,
            (None, None) => self.choose_group(kernel, spes, volume(size), fits),
        };
        if !(1..=u32::MAX.into()).contains(&group.into_iter().fold(1, u64::saturating_mul)) {
            return Err(invalid(format!(
                "a group must have from 1 to {} items, not {}",
                u32::MAX,
                shown(group)
            )));
        }
        let group = group.map(|size| size as u32);
        let groups = std::array::from_fn(|axis| size[axis].div_ceil(group[axis]));
        if volume(groups) > MAX_GROUPS {
            return Err(invalid(format!(
                "it would have {} groups, and the most is {MAX_GROUPS}\n  help: make the groups larger",
                volume(groups)
            )));
        }
        Ok(Grid { dimensions: self.dimensions, size, offset, group, groups })
    }

    /// Chooses a work-group size. With barriers, neighbours cooperate, so groups are small and square. Without,
    /// groups are long rows, which move best, but short enough that there are several for each SPE, to balance the load.
    fn choose_group(
        &self,
        kernel: &Record,
        spes: usize,
        items: u128,
        fits: impl Fn([u64; 3]) -> bool,
    ) -> [u64; 3] {
        const GROUPS_PER_SPE: u128 = 8;
        let (wanted, longest_side) = if kernel.has_barriers() {
            (64, [64, 8, 4][self.dimensions - 1])
        } else {
            ((items / (GROUPS_PER_SPE * spes as u128)).min(1024) as u64, 1024)
        };
        let of_volume = |mut left: u64| {
            self.size.map(|size| {
                let side = size.clamp(1, longest_side.min(left));
                left /= side;
                side
            })
        };
        (0..=wanted.max(1).ilog2())
            .rev()
            .map(|power| of_volume(1 << power))
            .find(|&group| fits(group))
            .unwrap_or([1; 3])
    }
}

impl Grid {
    pub(super) fn group_count(&self) -> u32 {
        volume(self.groups) as u32
    }
}
