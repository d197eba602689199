//! The layout of a C structure on each kind of host, from a list of its members.
//!
//! A format is a string with one letter for each member, and a count before a letter that repeats: `"iq"` is
//! an `int` and a `long long`, and `"4l"` is four `long`s. Members have their natural alignment.
//!
//! | Letter | Member |
//! |---|---|
//! | `b`, `h`, `i`, `q` | 1, 2, 4 and 8 bytes |
//! | `l` | `long`, which saturates if it is narrowed |
//! | `p` | A pointer or an `unsigned long` |
//! | `m` | 64 bits of a set that is kept in an array of `unsigned long` |
//! | `u` | 8 bytes that x86-64 does not align |

use crate::host::Abi;

struct Member {
    offset: usize,
    size: usize,
    letter: char,
}

pub(super) struct Layout {
    abi: Abi,
    members: Vec<Member>,
    /// The size in bytes, including trailing padding.
    pub(super) size: usize,
}

impl Layout {
    pub(super) fn new(format: &str, abi: Abi) -> Layout {
        let (mut members, mut end, mut alignment, mut count) = (Vec::new(), 0_usize, 1, None);
        for letter in format.chars() {
            if let Some(digit) = letter.to_digit(10) {
                count = Some(count.unwrap_or(0) * 10 + digit);
                continue;
            }
            let size = match letter {
                'b' => 1,
                'h' => 2,
                'i' => 4,
                'l' | 'p' => abi.word_size(),
                _ => 8,
            };
            let own_alignment = if letter == 'u' && abi == Abi::X86_64 { 1 } else { size };
            alignment = alignment.max(own_alignment);
            for _ in 0..count.take().unwrap_or(1) {
                let offset = end.next_multiple_of(own_alignment);
                members.push(Member { offset, size, letter });
                end = offset + size;
            }
        }
        Layout { abi, members, size: end.next_multiple_of(alignment) }
    }

    /// Decodes an array of structures into one flat list of their members.
    pub(super) fn decode(&self, bytes: &[u8]) -> Vec<u64> {
        let decode = |structure: &[u8], member: &Member| {
            let value = self.abi.decode(&structure[member.offset..][..member.size]);
            match (member.letter, self.abi) {
                ('l', Abi::PowerPc32) => value as i32 as u64,
                ('m', Abi::PowerPc32) => value.rotate_left(32),
                _ => value,
            }
        };
        let structures = bytes.chunks_exact(self.size);
        structures
            .flat_map(|structure| self.members.iter().map(move |member| decode(structure, member)))
            .collect()
    }

    /// The reverse of [`Self::decode`].
    pub(super) fn encode(&self, values: &[u64]) -> Vec<u8> {
        let mut bytes = vec![0; values.len().div_ceil(self.members.len()) * self.size];
        for (structure, values) in bytes.chunks_exact_mut(self.size).zip(values.chunks(self.members.len())) {
            for (member, &value) in self.members.iter().zip(values) {
                let value = match (member.letter, self.abi) {
                    ('l', Abi::PowerPc32) => (value as i64).clamp(i32::MIN.into(), i32::MAX.into()) as u64,
                    ('m', Abi::PowerPc32) => value.rotate_left(32),
                    _ => value,
                };
                self.abi.encode(value, &mut structure[member.offset..][..member.size]);
            }
        }
        bytes
    }
}
