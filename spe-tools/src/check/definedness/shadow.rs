//! Which bits of a register or of local store are undefined, and where they came from.

use std::ops::{BitOr, Range};

use spe_isa::{LS_SIZE, LsAddr, Quad};

const QUADS: usize = LS_SIZE as usize / 16;

/// The address of a word of local store. Origins are copied with every value, so they are kept small.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct WordAddress(u16);

impl WordAddress {
    pub(super) fn new(address: u32) -> WordAddress {
        WordAddress((address / 4) as u16)
    }

    pub(super) fn get(self) -> LsAddr {
        LsAddr(u32::from(self.0) * 4)
    }
}

/// Why some memory is undefined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// It lies outside the program, and has never been used.
    Unused,
    /// It is in the stack frame that this instruction made.
    Frame(WordAddress),
    /// It is below the stack pointer, and this call or return ended its life.
    DeadFrame(WordAddress),
    /// It is in the block at `block`, which the instruction `call` allocated.
    Heap { block: WordAddress, call: WordAddress },
}

/// The first load of an undefined word.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) pc: WordAddress,
    pub(super) address: WordAddress,
}

/// The history of a word's undefined bits.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) source: Source,
    /// `None` while the bits lie untouched in their source.
    pub(super) load: Option<Load>,
    /// Whether they are the result of arithmetic or a comparison. Padding is only ever copied.
    pub(super) is_computed: bool,
}

impl Origin {
    const fn untouched(source: Source) -> Origin {
        Origin { source, load: None, is_computed: false }
    }
}

/// The shadow of one quadword.
#[derive(Clone, Copy)]
pub(super) struct Shadow {
    /// A 1 for each undefined bit, in the order of [`Quad::bits`].
    pub(super) undefined: u128,
    /// That of each word. It means nothing for a word that is defined.
    pub(super) origins: [Origin; 4],
}

/// Word `index` of a quadword's bits.
pub(super) fn word(bits: u128, index: usize) -> u32 {
    (bits >> (96 - 32 * index)) as u32
}

/// The bits of byte `index` of a quadword.
pub(super) fn byte_mask(index: usize) -> u128 {
    0xff << (120 - 8 * index)
}

impl Shadow {
    pub(super) const DEFINED: Shadow =
        Shadow { undefined: 0, origins: [Origin::untouched(Source::Unused); 4] };

    /// The origin of word `index`, if it has undefined bits.
    pub(super) fn origin(&self, index: usize) -> Option<Origin> {
        if word(self.undefined, index) == 0 { None } else { Some(self.origins[index]) }
    }

    /// This shadow, with every bit outside `mask` defined.
    pub(super) fn masked(self, mask: u128) -> Shadow {
        Shadow { undefined: self.undefined & mask, ..self }
    }

    /// This shadow, with every computed word defined.
    pub(super) fn without_computed(self) -> Shadow {
        let copied = self.origins.map(|origin| if origin.is_computed { 0 } else { u32::MAX });
        self.masked(Quad::from_words(copied).bits())
    }

    /// The shadow of a result whose `undefined` bits were moved there from this one. Each word takes the origin
    /// of the nearest undefined word.
    pub(super) fn moved(self, undefined: u128) -> Shadow {
        let mut result = Shadow { undefined, ..self };
        for index in 0..4 {
            if word(undefined, index) != 0
                && let Some(origin) = (0..4).find_map(|distance| self.origin(index ^ distance))
            {
                result.origins[index] = origin;
            }
        }
        result
    }

    /// [`Self::moved`], for a result that was computed from this one.
    pub(super) fn computed(self, undefined: u128) -> Shadow {
        let mut result = self.moved(undefined);
        for origin in &mut result.origins {
            origin.is_computed = true;
        }
        result
    }

    /// The shadow of a result whose byte `index` is a copy of `source(index)`: a shadow and a byte of it, or
    /// `None` for a constant.
    pub(super) fn gathered<'a>(source: impl Fn(usize) -> Option<(&'a Shadow, usize)>) -> Shadow {
        let mut result = Shadow::DEFINED;
        for index in 0..16 {
            let Some((from, byte)) = source(index) else { continue };
            let undefined = from.undefined << (8 * byte) >> 120;
            if undefined != 0 {
                if result.origin(index / 4).is_none_or(|origin| !origin.is_computed) {
                    result.origins[index / 4] = from.origins[byte / 4];
                }
                result.undefined |= undefined << (120 - 8 * index);
            }
        }
        result
    }
}

/// The bits that are undefined in either. Of two origins, a computed one wins, and then the left one.
impl BitOr for Shadow {
    type Output = Shadow;

    fn bitor(mut self, other: Shadow) -> Shadow {
        for index in 0..4 {
            if let Some(theirs) = other.origin(index)
                && self.origin(index).is_none_or(|ours| theirs.is_computed && !ours.is_computed)
            {
                self.origins[index] = theirs;
            }
        }
        self.undefined |= other.undefined;
        self
    }
}

/// The shadow of local store. Addresses wrap.
pub(super) struct Memory(Vec<Shadow>);

/// The index of each quadword that `range` touches, and the bits of it that lie in the range.
fn quads(range: Range<u32>) -> impl Iterator<Item = (usize, u128)> {
    (range.start / 16..range.end.div_ceil(16)).map(move |quad| {
        let bits_from = |address: u32| u128::MAX.unbounded_shr(8 * address.saturating_sub(16 * quad).min(16));
        (quad as usize % QUADS, bits_from(range.start) & !bits_from(range.end))
    })
}

impl Memory {
    pub(super) fn new() -> Memory {
        Memory(vec![Shadow::DEFINED; QUADS])
    }

    /// The shadow of the quadword that holds `address`.
    pub(super) fn quad(&self, address: u32) -> &Shadow {
        &self.0[address as usize / 16 % QUADS]
    }

    /// The origin of the byte at `address`, if it has undefined bits.
    pub(super) fn origin_of_byte(&self, address: u32) -> Option<Origin> {
        let byte = address as usize % 16;
        self.quad(address).masked(byte_mask(byte)).origin(byte / 4)
    }

    pub(super) fn define(&mut self, range: Range<u32>) {
        for (quad, mask) in quads(range) {
            self.0[quad].undefined &= !mask;
        }
    }

    pub(super) fn undefine(&mut self, range: Range<u32>, source: Source) {
        let fresh = Shadow { undefined: u128::MAX, origins: [Origin::untouched(source); 4] };
        for (quad, mask) in quads(range) {
            self.0[quad] =
                if mask == u128::MAX { fresh } else { fresh.masked(mask) | self.0[quad].masked(!mask) };
        }
    }

    /// Changes the source of the untouched words in `range`, which is aligned.
    pub(super) fn relabel(&mut self, range: Range<u32>, source: Source) {
        for (quad, _) in quads(range) {
            for origin in self.0[quad].origins.iter_mut().filter(|origin| origin.load.is_none()) {
                origin.source = source;
            }
        }
    }

    /// The shadow that the instruction at `pc` loads from the quadword at `address`.
    pub(super) fn load(&self, pc: u32, address: u32) -> Shadow {
        let mut shadow = *self.quad(address);
        if shadow.undefined != 0 {
            for (origin, address) in shadow.origins.iter_mut().zip((address..).step_by(4)) {
                origin
                    .load
                    .get_or_insert(Load { pc: WordAddress::new(pc), address: WordAddress::new(address) });
            }
        }
        shadow
    }

    /// Follows a store of `shadow` to the quadword at `address`. `changed` has the bits whose values change.
    pub(super) fn store(&mut self, address: u32, mut shadow: Shadow, changed: Quad) {
        let old = &mut self.0[address as usize / 16 % QUADS];
        if shadow.undefined != 0 {
            // A store of a scalar loads its neighbours and writes them back, which is no part of their history.
            let foreign = shadow.undefined & (changed.bits() | !old.undefined);
            for (index, origin) in shadow.origins.iter_mut().enumerate() {
                let is_from_here = origin.load.is_some_and(|load| load.address.get().0 / 16 == address / 16);
                if is_from_here && !origin.is_computed && word(foreign, index) == 0 {
                    *origin = old.origins[index];
                }
            }
        }
        *old = shadow;
    }
}
