//! Checks the arguments of newlib's string functions, in place of their instructions.
//!
//! They compare whole words or quadwords, past a string's end too, and cancel the excess in ways that shadow bits
//! cannot follow. So the bytes that a call needs are checked at its start, and all that it computes is defined.

use spe_isa::LS_SIZE;
use spe_sim::{Image, View};

use self::Until::{Byte, Mismatch, Nul, NulOrMismatch};
use super::shadow::{Memory, Origin};

/// The last byte that a function needs. Each number is that of an argument's register.
#[derive(Clone, Copy)]
enum Until {
    Nul,
    Byte(usize),
    Mismatch(usize),
    NulOrMismatch(usize),
}

/// A function, the register of a pointer that it reads through, where it stops, and the register of any limit.
type Read = (&'static str, usize, Until, Option<usize>);

const READS: &[Read] = &[
    ("memccpy", 4, Byte(5), Some(6)),
    ("memchr", 3, Byte(4), Some(5)),
    ("memcmp", 3, Mismatch(4), Some(5)),
    ("memcmp", 4, Mismatch(3), Some(5)),
    ("rawmemchr", 3, Byte(4), None),
    ("stpcpy", 4, Nul, None),
    ("stpncpy", 4, Nul, Some(5)),
    ("strcat", 3, Nul, None),
    ("strcat", 4, Nul, None),
    ("strchr", 3, Nul, None),
    ("strcmp", 3, NulOrMismatch(4), None),
    ("strcmp", 4, NulOrMismatch(3), None),
    ("strcpy", 4, Nul, None),
    ("strcspn", 3, Nul, None),
    ("strcspn", 4, Nul, None),
    ("strlen", 3, Nul, None),
    ("strncat", 3, Nul, None),
    ("strncat", 4, Nul, Some(5)),
    ("strncmp", 3, NulOrMismatch(4), Some(5)),
    ("strncmp", 4, NulOrMismatch(3), Some(5)),
    ("strncpy", 4, Nul, Some(5)),
    ("strpbrk", 3, Nul, None),
    ("strpbrk", 4, Nul, None),
    ("strrchr", 3, Nul, None),
    ("strspn", 3, Nul, None),
    ("strspn", 4, Nul, None),
    ("strxfrm", 4, Nul, None),
];

/// An undefined byte that a function needed.
pub(super) struct BadRead {
    pub(super) function: &'static str,
    pub(super) address: u32,
    pub(super) origin: Origin,
}

#[derive(Default)]
pub(super) struct Strings {
    /// The reads of the functions that the program has, in order of their addresses.
    reads: Vec<(u32, Read)>,
    /// The return address of the outermost call in progress, and what is wrong with its arguments.
    call: Option<(u32, Option<BadRead>)>,
}

impl Strings {
    pub(super) fn new(image: &Image) -> Strings {
        let found =
            |read: &Read| Some((image.symbol(read.0).filter(|it| it.overlay.is_none())?.address, *read));
        let mut reads: Vec<_> = READS.iter().filter_map(found).collect();
        reads.sort_by_key(|&(address, _)| address);
        Strings { reads, call: None }
    }

    pub(super) fn is_in_call(&self) -> bool {
        self.call.is_some()
    }

    /// Follows the current instruction. A bad read is given once its function has returned, so that the caller
    /// is blamed.
    pub(super) fn step(&mut self, memory: &mut Memory, spe: &View<'_>) -> Option<BadRead> {
        let pc = spe.pc();
        if self.call.is_some() {
            return self.call.take_if(|(return_address, _)| *return_address == pc)?.1;
        }
        let first = self.reads.partition_point(|&(address, _)| address < pc);
        for &(_, read) in self.reads[first..].iter().take_while(|&&(address, _)| address == pc) {
            let earlier = self.call.take().and_then(|(_, bad)| bad);
            self.call = Some((spe.registers()[0].preferred(), earlier.or(check(memory, spe, read))));
        }
        None
    }
}

/// Finds the first undefined byte of `read`, and defines all its bytes so that they cause no other finding.
fn check(memory: &mut Memory, spe: &View<'_>, (function, pointer, until, limit): Read) -> Option<BadRead> {
    let word = |register: usize| spe.registers()[register].preferred();
    let address = |register: usize, offset: u32| word(register).wrapping_add(offset) % LS_SIZE;
    let byte = |register, offset| {
        spe.load(address(register, offset)).bytes()[address(register, offset) as usize % 16]
    };
    let mut bad = None;
    for offset in 0..limit.map_or(LS_SIZE, word).min(LS_SIZE) {
        let (address, own) = (address(pointer, offset), byte(pointer, offset));
        if let Some(origin) = memory.origin_of_byte(address) {
            bad.get_or_insert(BadRead { function, address, origin });
            memory.define(address..address + 1);
        }
        let is_last = match until {
            Nul => own == 0,
            Byte(wanted) => own == word(wanted) as u8,
            Mismatch(other) => own != byte(other, offset),
            NulOrMismatch(other) => own == 0 || own != byte(other, offset),
        };
        if is_last {
            break;
        }
    }
    bad
}
