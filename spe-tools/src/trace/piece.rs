//! The pieces of an event's text. Appending them is several times as fast as `format_args!`, which would take
//! most of the time of a program that makes many small transfers.

use std::fmt::Display;
use std::io::Write;

use crate::timing::CYCLES_PER_SECOND;

#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Decimal(u64),
    /// With `0x` in front.
    Hex(u64),
    /// A cycle, as the format's timestamp: microseconds with three decimals.
    Time(u64),
    Other(&'a dyn Display),
}

impl Piece<'_> {
    #[inline]
    pub(super) fn append_to(self, text: &mut Vec<u8>) {
        match self {
            Piece::Text(piece) => text.extend_from_slice(piece.as_bytes()),
            Piece::Decimal(number) => append_digits::<10>(text, number, 1),
            Piece::Hex(number) => {
                text.extend_from_slice(b"0x");
                append_digits::<16>(text, number, 1);
            }
            Piece::Time(cycle) => {
                let nanoseconds = (cycle as f64 * (1e9 / CYCLES_PER_SECOND)) as u64;
                append_digits::<10>(text, nanoseconds / 1000, 1);
                text.push(b'.');
                append_digits::<10>(text, nanoseconds % 1000, 3);
            }
            Piece::Other(piece) => write!(text, "{piece}").expect("a vector takes any text"),
        }
    }
}

/// Appends `number`, with zeros in front if it has fewer than `width` digits.
#[inline]
fn append_digits<const BASE: u64>(text: &mut Vec<u8>, mut number: u64, width: usize) {
    let start = text.len();
    while number != 0 || text.len() - start < width {
        text.push(b"0123456789abcdef"[(number % BASE) as usize]);
        number /= BASE;
    }
    text[start..].reverse();
}

#[cfg(test)]
mod tests {
    use super::Piece::{Decimal, Hex, Text, Time};

    #[test]
    fn numbers_have_their_usual_forms() {
        let mut text = Vec::new();
        for piece in [Decimal(0), Decimal(u64::MAX), Hex(0), Hex(0x3_FFA0), Time(0), Time(32_016)] {
            [piece, Text(" ")].into_iter().for_each(|piece| piece.append_to(&mut text));
        }
        assert_eq!(String::from_utf8(text).unwrap(), "0 18446744073709551615 0x0 0x3ffa0 0.000 10.005 ");
    }
}
