//! The parts of a `%` directive that `printf` and `scanf` have in common.

use super::call::store;
use crate::LocalStore;

/// A length modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Length {
    Char,
    Short,
    /// None, `z` or `t`.
    Int,
    Long,
    /// `ll`, `q`, `j` or `L`.
    LongLong,
}

impl Length {
    /// The size of such an integer on the SPU.
    pub(super) fn bytes(self) -> usize {
        match self {
            Length::Char => 1,
            Length::Short => 2,
            Length::Int | Length::Long => 4,
            Length::LongLong => 8,
        }
    }

    /// Whether it selects wide characters, or in `scanf` a double.
    pub(super) fn is_long(self) -> bool {
        matches!(self, Length::Long | Length::LongLong)
    }

    /// Stores the low bytes of `value` as such an integer.
    pub(super) fn store(self, ls: &dyn LocalStore, address: u32, value: u64) {
        store(ls, address, &value.to_be_bytes()[8 - self.bytes()..]);
    }
}

/// What remains of a format.
#[derive(Clone, Copy)]
pub(super) struct Format<'a>(pub(super) &'a [u8]);

impl<'a> Format<'a> {
    pub(super) fn take(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Takes `byte` if it comes next.
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.take().is_some()
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|&&byte| wanted(byte)).count());
        taken
    }

    /// A decimal number, which saturates.
    pub(super) fn number(&mut self) -> Option<u32> {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let value =
            digits.iter().fold(0u32, |n, digit| n.saturating_mul(10).saturating_add((digit - b'0').into()));
        (!digits.is_empty()).then_some(value)
    }

    /// The `N$` that names an argument by its position, from 1.
    pub(super) fn position(&mut self) -> Option<u32> {
        let mut rest = *self;
        let position = rest.number().filter(|&position| position > 0 && rest.eat(b'$'))?;
        *self = rest;
        Some(position)
    }

    pub(super) fn length(&mut self) -> Length {
        let (length, letters) = match self.0 {
            [b'h', b'h', ..] => (Length::Char, 2),
            [b'h', ..] => (Length::Short, 1),
            [b'l', b'l', ..] => (Length::LongLong, 2),
            [b'l', ..] => (Length::Long, 1),
            [b'L' | b'q' | b'j', ..] => (Length::LongLong, 1),
            [b'z' | b'Z' | b't', ..] => (Length::Int, 1),
            _ => (Length::Int, 0),
        };
        self.0 = &self.0[letters..];
        length
    }
}
