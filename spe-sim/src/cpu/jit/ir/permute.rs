//! Constant rearrangements of bytes, and which of them the host does in one instruction.

use spe_isa::Quad;

use super::{Function, Op, Value};

/// For each host byte of a result: 0 to 15 for that byte of the first source, 16 to 31 for the
/// second's, or [`ZERO`].
pub(crate) type ByteMap = [u8; 16];

pub(crate) const ZERO: u8 = 0x80;
/// Converts between register order and memory order.
pub(crate) const REVERSE: ByteMap = [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0];

pub(crate) fn byte_map(source_of: impl Fn(u8) -> u8) -> ByteMap {
    std::array::from_fn(|byte| source_of(byte as u8))
}

/// The map that takes host word `words[n]` of the two sources to word `n`.
pub(crate) fn word_map(words: [u8; 4]) -> ByteMap {
    byte_map(|byte| words[usize::from(byte / 4)] * 4 + byte % 4)
}

pub(crate) fn host_bytes(quad: Quad) -> [u8; 16] {
    quad.bits().to_le_bytes()
}

pub(crate) fn from_host_bytes(bytes: [u8; 16]) -> Quad {
    Quad::from_bits(u128::from_le_bytes(bytes))
}

impl Function {
    /// The sources and map of a permutation. One with a single source names it twice.
    pub(crate) fn as_permute(&self, value: Value) -> Option<([Value; 2], ByteMap)> {
        let [a, b, map] = self.match_op(value, Op::Permute)?;
        Some(([a, b], host_bytes(self.as_vector(map)?)))
    }

    /// The vector whose bytes `value` reverses.
    pub(crate) fn as_reversed(&self, value: Value) -> Option<Value> {
        self.as_permute(value).filter(|(_, map)| *map == REVERSE).map(|([source, _], _)| source)
    }
}

/// Whether the map moves whole words, or clears them.
pub(crate) fn keeps_words(map: &ByteMap) -> bool {
    map.chunks(4).all(|w| w == [ZERO; 4] || (w[0] % 4 == 0 && w == [w[0], w[0] + 1, w[0] + 2, w[0] + 3]))
}

/// The eight bytes of each source that an interleave takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    Low,
    High,
}

/// How the host does a permutation. The numbers are the instructions' immediates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Identity,
    Words(u8),
    ShiftLeft(u8),
    ShiftRight(u8),
    /// Sixteen bytes from this position in the first source followed by the second.
    Window(u8),
    BlendWords(u8),
    BlendHalves(u8),
    Interleave {
        bytes: u8,
        half: Half,
    },
    /// Two words of the first source, then two of the second.
    Pairs(u8),
    /// The first source with one word replaced from the second.
    InsertWord(u8),
    /// Any map of one source.
    Bytes,
    /// Any map of two.
    General,
}

impl Shape {
    /// The shape of `map`, and whether the sources must be swapped for it.
    pub(crate) fn of(map: &ByteMap) -> (Shape, bool) {
        if map.iter().all(|source| source & 16 == 0) {
            return (Shape::of_one_source(map), false);
        }
        if map.contains(&ZERO) {
            return (Shape::General, false);
        }
        match Shape::of_two_sources(map) {
            Shape::General => (Shape::of_two_sources(&map.map(|source| source ^ 16)), true),
            shape => (shape, false),
        }
    }

    fn of_one_source(map: &ByteMap) -> Shape {
        let zeros = map.iter().filter(|&&source| source == ZERO).count() as u8;
        if *map == byte_map(|byte| byte) {
            Shape::Identity
        } else if zeros == 0 && keeps_words(map) {
            Shape::Words(word_selectors(map))
        } else if zeros == 0 && *map == byte_map(|byte| (byte + map[0]) & 15) {
            Shape::Window(map[0])
        } else if *map == byte_map(|byte| byte.checked_sub(zeros).unwrap_or(ZERO)) {
            Shape::ShiftLeft(zeros)
        } else if *map == byte_map(|byte| if byte + zeros < 16 { byte + zeros } else { ZERO }) {
            Shape::ShiftRight(zeros)
        } else {
            Shape::Bytes
        }
    }

    fn of_two_sources(map: &ByteMap) -> Shape {
        let from_second = |size: usize| (0..16 / size).fold(0, |bits, n| bits | (map[n * size] >> 4) << n);
        let in_place = map.map(|source| source & 15) == byte_map(|byte| byte);
        if keeps_words(map) {
            let second = from_second(4);
            let moved = (0..4u8).filter(|&n| map[usize::from(n) * 4] != n * 4).count();
            if in_place {
                return Shape::BlendWords(second);
            } else if second == 0b1100 {
                return Shape::Pairs(word_selectors(map));
            } else if moved == 1 {
                let to = second.trailing_zeros() as u8;
                return Shape::InsertWord((map[usize::from(to) * 4] / 4 % 4) << 6 | to << 4);
            }
        }
        if in_place && map.chunks(2).all(|half| half[0] + 1 == half[1]) {
            return Shape::BlendHalves(from_second(2));
        }
        if *map == byte_map(|byte| byte + map[0]) {
            return Shape::Window(map[0]);
        }
        let (half, first) = if map[0] == 8 { (Half::High, 8) } else { (Half::Low, 0) };
        let interleaves =
            |size: u8| *map == byte_map(|b| first + b / size % 2 * 16 + b / size / 2 * size + b % size);
        [1, 2, 4]
            .into_iter()
            .find(|&size| interleaves(size))
            .map_or(Shape::General, |bytes| Shape::Interleave { bytes, half })
    }

    /// Orders shapes by what they cost: nothing, an instruction, one with a constant, several.
    pub(crate) fn cost(self) -> u8 {
        match self {
            Shape::Identity => 0,
            Shape::Bytes => 2,
            Shape::General => 3,
            _ => 1,
        }
    }
}

fn word_selectors(map: &ByteMap) -> u8 {
    (0..4).fold(0, |bits, n| bits | (map[n * 4] / 4 % 4) << (2 * n))
}
