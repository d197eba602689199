//! The `read` and `write` families: bytes between a descriptor and pieces of memory.

use rustix::io::Errno;
use spe_isa::LsAddr;

use super::Result;
use super::call::{Call, non_negative, room};
use super::services::{FileRequest, Request};

/// Linux's limit on the entries of `readv` and `writev`.
pub(super) const MAX_PIECES: u64 = 1024;
/// The most that is copied at a time. Any one buffer in local store fits.
const CHUNK: u64 = spe_isa::LS_SIZE as u64;

#[derive(Clone, Copy)]
pub(super) enum Space {
    LocalStore,
    Effective,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Read,
    Write,
}

/// An `iovec`.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) address: u64,
    pub(super) len: u64,
}

pub(super) struct Transfer<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) space: Space,
    pub(super) direction: Direction,
    pub(super) fd: i32,
    pub(super) offset: Option<i64>,
}

impl Transfer<'_> {
    /// Gives the number of bytes moved. An error after the first byte only makes that number short.
    pub(super) fn run(&self, pieces: &[Piece]) -> Result<u64> {
        let total = pieces.iter().fold(0u64, |total, piece| total.saturating_add(piece.len));
        if total > i32::MAX as u64 {
            return Err(Errno::INVAL);
        }
        let offset = self.offset.map(non_negative).transpose()?;
        let mut buffer = vec![0; total.min(CHUNK) as usize];
        let mut done = 0;
        loop {
            let chunk = &mut buffer[..(total - done).min(CHUNK) as usize];
            let moved = match self.move_chunk(pieces, done, chunk, offset.map(|offset| offset + done)) {
                Ok(moved) => moved,
                Err(error) if done == 0 || error == Errno::PIPE => return Err(error),
                Err(_) => 0,
            };
            done += moved;
            if moved < CHUNK || done == total || self.call.stop_requested() {
                return Ok(done);
            }
        }
    }

    fn move_chunk(&self, pieces: &[Piece], skip: u64, chunk: &mut [u8], offset: Option<u64>) -> Result<u64> {
        match self.direction {
            Direction::Read => {
                let count =
                    self.call.request(Request::File(self.fd, FileRequest::Read { into: chunk, offset }))?;
                self.copy(pieces, skip, &mut chunk[..count as usize]).map(|()| count)
            }
            Direction::Write => {
                self.copy(pieces, skip, chunk)?;
                self.call.request(Request::File(self.fd, FileRequest::Write { bytes: chunk, offset }))
            }
        }
    }

    /// Scatters `chunk` over the pieces, or gathers it from them, leaving out their first `skip` bytes.
    fn copy(&self, pieces: &[Piece], mut skip: u64, mut chunk: &mut [u8]) -> Result<()> {
        for piece in pieces {
            let skipped = skip.min(piece.len);
            skip -= skipped;
            let part;
            (part, chunk) = chunk.split_at_mut(chunk.len().min((piece.len - skipped) as usize));
            if !part.is_empty() && !self.copy_part(piece.address.wrapping_add(skipped), part) {
                return Err(Errno::FAULT);
            }
        }
        Ok(())
    }

    fn copy_part(&self, address: u64, part: &mut [u8]) -> bool {
        let Call { ls, caller, .. } = self.call;
        match (self.space, self.direction) {
            (Space::Effective, Direction::Read) => return caller.memory.write(address, part),
            (Space::Effective, Direction::Write) => return caller.memory.read(address, part),
            (Space::LocalStore, _) if part.len() > room(address as u32) => return false,
            (Space::LocalStore, Direction::Read) => ls.write(LsAddr(address as u32), part),
            (Space::LocalStore, Direction::Write) => ls.read(LsAddr(address as u32), part),
        }
        true
    }
}
