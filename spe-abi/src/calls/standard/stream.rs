//! `FILE`s: buffers over the descriptor table.

use std::collections::VecDeque;
use std::io::SeekFrom;
use std::sync::Mutex;

use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::namespace::path_of;
use super::{Result, StandardHost, lock};
use crate::calls::Caller;
use crate::calls::services::open_flags::{
    ACCESS, APPEND, CREATE, EXCLUSIVE, READ_ONLY, READ_WRITE, TRUNCATE, WRITE_ONLY,
};
use crate::calls::services::{Buffering, ReadUntil, STDERR, STDOUT, StreamRequest};
use crate::calls::transfer::Direction;

const BUFFER_SIZE: usize = 8192;
/// The most input that is held after `ungetc`: room for all that an interrupted `fread` gives back.
const MAX_UNREAD: usize = 2 * spe_isa::LS_SIZE as usize;
/// The most output that is held while every attempt to write it is interrupted.
const MAX_UNWRITTEN: usize = 4 << 20;
const FIRST_OPENED: u64 = STDERR as u64 + 1;

#[derive(Default)]
pub(super) struct Stream {
    fd: i32,
    /// As for `open`.
    flags: u32,
    /// What the program chose, if it did.
    buffering: Option<Buffering>,
    /// Read from the descriptor or put back, and not yet given to the program.
    input: VecDeque<u8>,
    output: Vec<u8>,
    at_end: bool,
    failed: bool,
}

impl Stream {
    fn new(fd: i32, flags: u32) -> Stream {
        Stream { fd, flags, ..Stream::default() }
    }

    pub(super) fn standard() -> [Stream; 3] {
        let stderr = Stream { buffering: Some(Buffering::None), ..Stream::new(2, WRITE_ONLY) };
        [Stream::new(0, READ_ONLY), Stream::new(1, WRITE_ONLY), stderr]
    }

    /// Sets the error indicator if `result` calls for it.
    fn record<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|&error| self.failed |= error != Errno::AGAIN)
    }

    fn refuse_mode(&mut self, access: u32) -> Result<()> {
        self.record(if self.flags & ACCESS == access { Err(Errno::BADF) } else { Ok(()) })
    }

    fn read(&mut self, descriptor: &Descriptor, into: &mut [u8], until: ReadUntil) -> Result<usize> {
        self.refuse_mode(WRITE_ONLY)?;
        if self.input.is_empty() && !self.at_end {
            let mut buffer = Vec::from(std::mem::take(&mut self.input));
            let needed = if until == ReadUntil::Newline { 1 } else { into.len() };
            let unbuffered = self.buffering == Some(Buffering::None);
            buffer.resize(if unbuffered { needed } else { needed.max(BUFFER_SIZE) }, 0);
            let count = self.record(descriptor.read(&mut buffer, None))?;
            buffer.truncate(count);
            self.input = buffer.into();
            self.at_end = count == 0;
        }
        let (available, _) = self.input.as_slices();
        let mut part = &available[..available.len().min(into.len())];
        if until == ReadUntil::Newline {
            part = part.split_inclusive(|&byte| byte == b'\n').next().unwrap_or(part);
        }
        let count = part.len();
        into[..count].copy_from_slice(part);
        self.input.drain(..count);
        Ok(count)
    }

    fn unread(&mut self, bytes: &[u8]) -> Result<()> {
        if self.input.len() + bytes.len() > MAX_UNREAD {
            return Err(Errno::NOMEM);
        }
        bytes.iter().rev().for_each(|&byte| self.input.push_front(byte));
        self.at_end &= bytes.is_empty();
        Ok(())
    }

    /// Moves the descriptor back over input that the program has not seen, where it can move.
    fn return_input(&mut self, descriptor: &Descriptor) {
        if !self.input.is_empty() && descriptor.seek(SeekFrom::Current(-(self.input.len() as i64))).is_ok() {
            self.input.clear();
        }
    }

    /// Takes `bytes`, and says whether the buffer is now due to be written.
    fn buffer(&mut self, descriptor: &Descriptor, bytes: &[u8]) -> Result<bool> {
        self.refuse_mode(READ_ONLY)?;
        self.return_input(descriptor);
        self.output.extend_from_slice(bytes);
        let due = match self.buffering.unwrap_or(descriptor.buffering()) {
            Buffering::Full => false,
            Buffering::Line => bytes.contains(&b'\n'),
            Buffering::None => true,
        };
        Ok(due || descriptor.is_captured() || self.output.len() >= BUFFER_SIZE)
    }

    /// Writes what the descriptor takes without waiting. After a real failure the rest is dropped.
    fn write_out(&mut self, descriptor: &Descriptor) -> Result<()> {
        let mut done = 0;
        let mut result = Ok(());
        while done < self.output.len() && result.is_ok() {
            result = match descriptor.write(&self.output[done..], None) {
                Ok(0) => Err(Errno::IO),
                written => written.map(|count| done += count),
            };
        }
        self.output.drain(..if result == Err(Errno::AGAIN) { done } else { self.output.len() });
        self.record(result)
    }

    fn tell(&self, descriptor: &Descriptor) -> Result<u64> {
        let appending = self.flags & APPEND != 0 && !self.output.is_empty();
        let position = descriptor.seek(if appending { SeekFrom::End(0) } else { SeekFrom::Current(0) })?;
        Ok(position.saturating_add(self.output.len() as u64).saturating_sub(self.input.len() as u64))
    }

    fn seek(&mut self, descriptor: &Descriptor, to: SeekFrom) -> Result<()> {
        descriptor.seek(match to {
            SeekFrom::Current(by) => SeekFrom::Current(by.saturating_sub(self.input.len() as i64)),
            _ => to,
        })?;
        self.input.clear();
        self.at_end = false;
        Ok(())
    }
}

/// The flags of `open` that a mode of `fopen` stands for.
fn parse_mode(mode: &[u8]) -> Result<u32> {
    let (access, creation) = match mode.first() {
        Some(b'r') => (READ_ONLY, 0),
        Some(b'w') => (WRITE_ONLY, CREATE | TRUNCATE),
        Some(b'a') => (WRITE_ONLY, CREATE | APPEND),
        _ => return Err(Errno::INVAL),
    };
    let access = if mode.contains(&b'+') { READ_WRITE } else { access };
    Ok(access | creation | if mode.contains(&b'x') { EXCLUSIVE } else { 0 })
}

impl StandardHost {
    pub(super) fn open_stream(&self, path: &[u8], mode: &[u8], caller: Caller<'_>) -> Result<u64> {
        let flags = parse_mode(mode)?;
        self.streams.check_room(FIRST_OPENED).and(self.descriptors.check_room())?;
        self.add_stream(self.open_for_stream(path, flags, caller)?, flags)
    }

    pub(super) fn open_temporary_stream(&self) -> Result<u64> {
        self.add_stream(Descriptor::opened(self.namespace.open_temporary()?), READ_WRITE)
    }

    fn open_for_stream(&self, path: &[u8], flags: u32, caller: Caller<'_>) -> Result<Descriptor> {
        let descriptor = self.open(path, flags, 0o666, caller)?;
        if flags & (ACCESS | APPEND) == WRITE_ONLY | APPEND {
            // Only for `ftell`, which has no answer where this fails.
            let _ = descriptor.seek(SeekFrom::End(0));
        }
        Ok(descriptor)
    }

    fn add_stream(&self, descriptor: Descriptor, flags: u32) -> Result<u64> {
        let fd = self.descriptors.add(descriptor)?;
        let stream = Mutex::new(Stream::new(fd as i32, flags));
        self.streams.insert(FIRST_OPENED, stream).inspect_err(|_| _ = self.descriptors.close(fd as i32))
    }

    pub(super) fn on_stream(
        &self,
        number: u32,
        request: StreamRequest<'_>,
        caller: Caller<'_>,
    ) -> Result<u64> {
        let stream = &*self.streams.get(number.into())?;
        let fd = lock(stream).fd;
        let descriptor = self.descriptor(fd);
        match request {
            StreamRequest::Read { into, until } => {
                let descriptor = lock(stream).record(descriptor)?;
                self.drain(stream, caller)?;
                loop {
                    let result = lock(stream).read(&descriptor, into, until);
                    match result {
                        Err(Errno::AGAIN) => self.wait_for_input(&descriptor, caller)?,
                        result => return result.map(|count| count as u64),
                    }
                }
            }
            StreamRequest::Write(bytes) => {
                let descriptor = lock(stream).record(descriptor)?;
                self.write_stream(number, stream, &descriptor, bytes, caller)?;
            }
            StreamRequest::Unread(bytes) => lock(stream).unread(bytes)?,
            StreamRequest::Flush => {
                self.drain(stream, caller)?;
                lock(stream).return_input(&*descriptor?);
            }
            StreamRequest::Close => {
                let drained = self.drain_unless_stopped(stream, caller)?;
                self.close_stream(number, fd).and(drained)?;
            }
            StreamRequest::Reopen { path, mode } => {
                // C has `freopen` ignore a failure to close. The final flush reports any lost output.
                let _ = self.drain_unless_stopped(stream, caller)?;
                match self.reopen(fd, path, mode, caller) {
                    Ok(reopened) => *lock(stream) = reopened,
                    Err(Errno::RESTART) => return Err(Errno::RESTART),
                    Err(error) => return self.close_stream(number, fd).and(Err(error)),
                }
                return Ok(number.into());
            }
            StreamRequest::Seek(to) => {
                self.drain(stream, caller)?;
                lock(stream).seek(&*descriptor?, to)?;
            }
            StreamRequest::Tell => return lock(stream).tell(&*descriptor?),
            StreamRequest::SetBuffering(buffering) => {
                self.drain(stream, caller)?;
                lock(stream).buffering = Some(buffering);
            }
            StreamRequest::ClearIndicators => {
                let mut stream = lock(stream);
                (stream.at_end, stream.failed) = (false, false);
            }
            StreamRequest::EndIndicator => return Ok(lock(stream).at_end.into()),
            StreamRequest::ErrorIndicator => return Ok(lock(stream).failed.into()),
            StreamRequest::Descriptor => return Ok(fd as u64),
        }
        Ok(0)
    }

    /// Never asks to be restarted, because it may be one of several writes in a call. What a stop
    /// request keeps it from writing stays in the buffer.
    fn write_stream(
        &self,
        number: u32,
        stream: &Mutex<Stream>,
        descriptor: &Descriptor,
        bytes: &[u8],
        caller: Caller<'_>,
    ) -> Result<()> {
        if number == STDERR {
            let _ = self.flush_stdout(caller);
        }
        if !lock(stream).buffer(descriptor, bytes)? {
            return Ok(());
        }
        match self.drain(stream, caller) {
            Err(Errno::RESTART) => {
                let mut stream = lock(stream);
                if stream.output.len() <= MAX_UNWRITTEN {
                    return Ok(());
                }
                stream.output.truncate(MAX_UNWRITTEN);
                self.note_loss(stream.record(Err(Errno::INTR)))
            }
            result => result,
        }
    }

    /// The stream keeps its descriptor's number, so that `write(1, ...)` follows a reopened `stdout`.
    fn reopen(&self, fd: i32, path: Option<&[u8]>, mode: &[u8], caller: Caller<'_>) -> Result<Stream> {
        let flags = parse_mode(mode)?;
        let old = self.descriptor(fd);
        let descriptor = match path {
            Some(path) => self.open_for_stream(path, flags, caller)?,
            None if old.clone()?.is_standard() => return Ok(Stream::new(fd, flags)),
            None => {
                let path = rustix::fs::readlink(path_of(old?.kernel_fd()?), [])?;
                self.open_for_stream(path.as_bytes(), flags, caller)?
            }
        };
        self.descriptors.duplicate(descriptor.into(), Some(fd))?;
        Ok(Stream::new(fd, flags))
    }

    fn close_stream(&self, number: u32, fd: i32) -> Result<()> {
        self.streams.remove(number.into())?;
        self.descriptors.close(fd)
    }

    /// Writes out a stream's buffer. The stream is not locked while its reader is waited for.
    fn drain(&self, stream: &Mutex<Stream>, caller: Caller<'_>) -> Result<()> {
        loop {
            let mut stream = lock(stream);
            if stream.output.is_empty() {
                return Ok(());
            }
            let descriptor = self.descriptor(stream.fd).inspect_err(|_| stream.output.clear());
            let descriptor = stream.record(descriptor)?;
            let result = stream.write_out(&descriptor);
            drop(stream);
            match self.note_loss(result) {
                Err(Errno::AGAIN) => descriptor.wait(Direction::Write, caller)?,
                result => return result,
            }
        }
    }

    /// Writes out the buffer. The outer error is an interruption, which must end the call; the inner is any other.
    fn drain_unless_stopped(&self, stream: &Mutex<Stream>, caller: Caller<'_>) -> Result<Result<()>> {
        match self.drain(stream, caller) {
            Err(Errno::RESTART) => Err(Errno::RESTART),
            result => Ok(result),
        }
    }

    /// Flushes `stdout` before other output, so that the two keep their order. A failure to write it is not the
    /// current call's, and is left to the stream's error indicator and the final flush.
    pub(super) fn flush_stdout(&self, caller: Caller<'_>) -> Result<()> {
        match self.streams.get(STDOUT.into()) {
            Ok(stdout) => self.drain_unless_stopped(&stdout, caller).map(drop),
            Err(_) => Ok(()),
        }
    }

    /// Tries every stream, and gives the first failure.
    pub(super) fn flush_streams(&self, caller: Caller<'_>) -> Result<()> {
        let results: Vec<_> = self.streams.all().iter().map(|stream| self.drain(stream, caller)).collect();
        results.into_iter().collect()
    }
}
