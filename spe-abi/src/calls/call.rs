//! One call in progress: its arguments in local store, and its reply.
//!
//! Pointers are masked like any local-store address, and no string or buffer goes on past the end of
//! local store. That bounds every length that a program can name.

use std::io::SeekFrom;

use rustix::io::Errno;
use spe_isa::{LS_SIZE, LsAddr};

use super::services::{FileRequest, PathRequest, Request, StreamRequest};
use super::{Caller, HostServices, Result};
use crate::LocalStore;

/// Every argument takes one quadword.
const SLOT: u32 = 16;

pub(super) struct Call<'a> {
    pub(super) ls: &'a dyn LocalStore,
    /// The address of the first argument, which the reply replaces.
    pub(super) block: u32,
    pub(super) host: &'a dyn HostServices,
    pub(super) caller: Caller<'a>,
}

impl<'a> Call<'a> {
    /// Argument `index` as a pointer or an unsigned word.
    pub(super) fn word(&self, index: u32) -> u32 {
        (self.doubleword(index) >> 32) as u32
    }

    pub(super) fn int(&self, index: u32) -> i32 {
        self.word(index) as i32
    }

    pub(super) fn doubleword(&self, index: u32) -> u64 {
        u64::from_be_bytes(load(self.ls, self.block + index * SLOT))
    }

    /// Argument `index` as a pointer that may be null.
    pub(super) fn optional(&self, index: u32) -> Option<u32> {
        Some(self.word(index)).filter(|&address| address != 0)
    }

    /// The string to which argument `index` points.
    pub(super) fn string(&self, index: u32) -> Vec<u8> {
        load_string(self.ls, self.word(index), usize::MAX)
    }

    /// The `va_list` that fills arguments `index` and `index + 1`.
    pub(super) fn va_list(&self, index: u32) -> VaList<'a> {
        VaList { ls: self.ls, first: self.word(index), caller_stack: self.word(index + 1), taken: 0 }
    }

    pub(super) fn load_words<const N: usize>(&self, address: u32) -> [u32; N] {
        std::array::from_fn(|i| u32::from_be_bytes(load(self.ls, address.wrapping_add(4 * i as u32))))
    }

    pub(super) fn store_words(&self, address: u32, words: &[u32]) {
        store(self.ls, address, &words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<u8>>());
    }

    /// Stores `text` and a terminator, and gives `address`.
    pub(super) fn store_string(&self, address: u32, text: &[u8]) -> u64 {
        store(self.ls, address, &[text, &[0]].concat());
        address.into()
    }

    pub(super) fn request(&self, request: Request<'_>) -> Result<u64> {
        self.host.request(request, self.caller)
    }

    pub(super) fn stream(&self, stream: u32, request: StreamRequest<'_>) -> Result<u64> {
        self.request(Request::Stream(stream, request))
    }

    /// A request on the descriptor in the first argument.
    pub(super) fn file(&self, request: FileRequest<'_>) -> Result<u64> {
        self.request(Request::File(self.int(0), request))
    }

    /// A request on the path in the first argument.
    pub(super) fn path(&self, request: PathRequest<'_>) -> Result<u64> {
        self.request(Request::Path(&self.string(0), request))
    }

    pub(super) fn stop_requested(&self) -> bool {
        (self.caller.stop_requested)()
    }
}

/// The number of bytes from `address` to the end of local store.
pub(super) fn room(address: u32) -> usize {
    (LS_SIZE - address % LS_SIZE) as usize
}

pub(super) fn load<const N: usize>(ls: &dyn LocalStore, address: u32) -> [u8; N] {
    let mut bytes = [0; N];
    ls.read(LsAddr(address), &mut bytes);
    bytes
}

/// Stores as much of `bytes` as fits before the end of local store.
pub(super) fn store(ls: &dyn LocalStore, address: u32, bytes: &[u8]) {
    ls.write(LsAddr(address), &bytes[..bytes.len().min(room(address))]);
}

/// The string at `address`, without its terminator, and cut at `limit` bytes.
pub(super) fn load_string(ls: &dyn LocalStore, address: u32, limit: usize) -> Vec<u8> {
    let limit = limit.min(room(address));
    let mut text = Vec::new();
    while text.len() < limit {
        let chunk: [u8; 64] = load(ls, address.wrapping_add(text.len() as u32));
        let end = chunk.iter().position(|&byte| byte == 0);
        text.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
        if end.is_some() {
            break;
        }
    }
    text.truncate(limit);
    text
}

/// The last two arguments of `lseek` and `fseek`.
pub(super) fn seek_from(offset: i64, whence: u32) -> Result<SeekFrom> {
    match whence {
        0 => Ok(SeekFrom::Start(non_negative(offset)?)),
        1 => Ok(SeekFrom::Current(offset)),
        2 => Ok(SeekFrom::End(offset)),
        _ => Err(Errno::INVAL),
    }
}

pub(super) fn non_negative(offset: impl Into<i64>) -> Result<u64> {
    u64::try_from(offset.into()).map_err(|_| Errno::INVAL)
}

/// Refuses a position that the SPU's signed 32-bit `off_t` cannot hold.
pub(super) fn narrow_offset(position: u64) -> Result<u64> {
    i32::try_from(position).map(|_| position).map_err(|_| Errno::OVERFLOW)
}

/// The variable arguments of `printf` or `scanf`.
pub(super) struct VaList<'a> {
    pub(super) ls: &'a dyn LocalStore,
    first: u32,
    caller_stack: u32,
    taken: u32,
}

impl<'a> VaList<'a> {
    /// Arguments in consecutive quadwords, with no stack frame among them.
    pub(super) fn of_slots(ls: &'a dyn LocalStore, first: u32) -> VaList<'a> {
        VaList { ls, first, caller_stack: u32::MAX, taken: 0 }
    }

    /// The first eight bytes of the argument at `position` (from 1), or else of the next one.
    pub(super) fn doubleword(&mut self, position: Option<u32>) -> u64 {
        let index = position.unwrap_or_else(|| {
            self.taken += 1;
            self.taken
        }) - 1;
        let mut address = self.first.wrapping_add(index.wrapping_mul(SLOT));
        // Arguments that came in registers are saved just below the caller's frame. The rest lie in
        // that frame, above its back chain and link register.
        if (self.first..=address).contains(&self.caller_stack) {
            address = address.wrapping_add(2 * SLOT);
        }
        u64::from_be_bytes(load(self.ls, address))
    }

    pub(super) fn word(&mut self, position: Option<u32>) -> u32 {
        (self.doubleword(position) >> 32) as u32
    }
}

/// What replaces the first argument.
pub(super) struct Reply {
    form: Form,
    pub(super) error: Option<Errno>,
}

enum Form {
    /// The result in word 0 or words 0 and 1, and `errno` in word 3.
    Slot(u64),
    /// One doubleword and no `errno`.
    Bare(u64),
    Nothing,
}

impl Reply {
    pub(super) fn word(value: u32, error: Option<Errno>) -> Reply {
        Reply { form: Form::Slot(u64::from(value) << 32), error }
    }

    /// A word that is -1 on failure.
    pub(super) fn int(result: Result<u64>) -> Reply {
        Reply::word(result.unwrap_or(u64::MAX) as u32, result.err())
    }

    /// A word that is 0 on failure.
    pub(super) fn pointer(result: Result<u64>) -> Reply {
        Reply::word(result.unwrap_or(0) as u32, result.err())
    }

    pub(super) fn doubleword(result: Result<u64>, on_failure: u64) -> Reply {
        Reply { form: Form::Slot(result.unwrap_or(on_failure)), error: result.err() }
    }

    /// A system call's result, or its error number negated.
    pub(super) fn system_call(result: Result<u64>) -> Reply {
        let value = result.unwrap_or_else(|error| -i64::from(error.raw_os_error()) as u64);
        Reply { form: Form::Bare(value), error: result.err() }
    }

    /// libspe2 leaves the arguments of most `void` functions as they were.
    pub(super) fn nothing(result: Result<u64>) -> Reply {
        Reply { form: Form::Nothing, error: result.err() }
    }

    pub(super) fn store(&self, call: &Call<'_>) {
        let errno = self.error.map_or(0, Errno::raw_os_error) as u128;
        match self.form {
            Form::Slot(value) => store(call.ls, call.block, &(u128::from(value) << 64 | errno).to_be_bytes()),
            Form::Bare(value) => store(call.ls, call.block, &value.to_be_bytes()),
            Form::Nothing => {}
        }
    }
}
