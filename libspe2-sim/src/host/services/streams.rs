//! Serves an SPU program's stdio calls with the host program's own `FILE`s.

use rustix::io::Errno;
use spe_abi::calls::services::{Buffering, ReadUntil, STDERR, StreamRequest};

use super::Services;
use super::files::offset_and_whence;
use crate::host::Arg::{Buffer, Bytes, Int, Word};
use crate::host::{Returned, cpu_info};
use crate::{Result, lock};

/// libspe2's limit, which counts the three standard streams.
pub(super) const MAX_STREAMS: usize = 16;

impl Services {
    pub(super) fn open_stream(&self, path: &[u8], mode: &[u8]) -> Result<u64> {
        // `spu_timebase` reads the time base from this file, so it must describe a Cell.
        if path == b"/proc/cpuinfo" {
            let text = cpu_info::text(cpu_info::CELL);
            let file =
                self.libc().pointer("fmemopen", &mut [Word(0), Word(text.len() as u64 + 1), Bytes(b"w+")])?;
            self.libc().call("fputs", &mut [Bytes(text.as_bytes()), Word(file)])?;
            self.libc().call("rewind", &mut [Word(file)])?;
            return self.register_stream(file);
        }
        self.deny_in_sandbox()?;
        self.register_stream(self.libc().pointer("fopen64", &mut [Bytes(path), Bytes(mode)])?)
    }

    pub(super) fn open_temporary_stream(&self) -> Result<u64> {
        self.deny_in_sandbox()?;
        self.register_stream(self.libc().pointer("tmpfile64", &mut [])?)
    }

    /// Gives an open `FILE` the lowest free stream number. If there is none, it closes the file.
    fn register_stream(&self, file: u64) -> Result<u64> {
        let mut streams = lock(&self.resources.streams);
        if let Some(number) = (STDERR as usize + 1..=MAX_STREAMS).find(|&number| streams[number] == 0) {
            streams[number] = file;
            return Ok(number as u64);
        }
        drop(streams);
        self.libc().call("fclose", &mut [Word(file)]).and(Err(Errno::MFILE))
    }

    fn file(&self, stream: u32) -> Result<u64> {
        match ["stdin", "stdout", "stderr"].get((stream as usize).wrapping_sub(1)) {
            Some(variable) => self.process.load_member(self.libc().symbol(variable)?, 0),
            None => {
                let file = lock(&self.resources.streams).get(stream as usize).copied();
                file.filter(|&file| file != 0).ok_or(Errno::BADF)
            }
        }
    }

    pub(super) fn on_stream(&self, stream: u32, request: StreamRequest<'_>) -> Result<u64> {
        let (libc, file) = (self.libc(), self.file(stream)?);
        let call_on_file = |name| libc.int(name, &mut [Word(file)]);
        match request {
            StreamRequest::Read { into, until: ReadUntil::Newline } => self.read_line(file, into),
            StreamRequest::Read { into, until: ReadUntil::Full } => self.read_bytes(file, into),
            StreamRequest::Unread(bytes) => bytes
                .iter()
                .rev()
                .try_fold(0, |_, &byte| libc.int("ungetc", &mut [Int(byte.into()), Word(file)])),
            StreamRequest::Write(bytes) => {
                let len = bytes.len() as u64;
                let written = libc.call("fwrite", &mut [Bytes(bytes), Word(1), Word(len), Word(file)])?;
                if written.value == len { Ok(len) } else { Err(written.error()) }
            }
            StreamRequest::Flush => call_on_file("fflush"),
            StreamRequest::Close => {
                lock(&self.resources.streams)[stream as usize] = 0;
                call_on_file("fclose")
            }
            StreamRequest::Reopen { path, mode } => {
                self.deny_in_sandbox()?;
                libc.pointer("freopen64", &mut [path.map_or(Word(0), Bytes), Bytes(mode), Word(file)])?;
                Ok(stream.into())
            }
            StreamRequest::Seek(to) => {
                let [offset, whence] = offset_and_whence(to);
                libc.int("fseek", &mut [Word(file), offset, whence])
            }
            StreamRequest::Tell => libc.long("ftell", &mut [Word(file)]),
            StreamRequest::SetBuffering(buffering) => {
                let mode = match buffering {
                    Buffering::Full => libc::_IOFBF,
                    Buffering::Line => libc::_IOLBF,
                    Buffering::None => libc::_IONBF,
                };
                libc.int("setvbuf", &mut [Word(file), Word(0), Int(mode), Word(0)])
            }
            StreamRequest::ClearIndicators => libc.call("clearerr", &mut [Word(file)]).map(|_| 0),
            StreamRequest::EndIndicator => call_on_file("feof"),
            StreamRequest::ErrorIndicator => call_on_file("ferror"),
            StreamRequest::Descriptor => call_on_file("fileno"),
        }
    }

    fn read_line(&self, file: u64, into: &mut [u8]) -> Result<u64> {
        // A line may hold zero bytes. The buffer is filled with ones, so its last zero is the terminator.
        let len = into.len();
        let mut line = vec![1; len + 1];
        let returned =
            self.libc().call("fgets", &mut [Buffer(&mut line), Int(len as i32 + 1), Word(file)])?;
        into.copy_from_slice(&line[..len]);
        self.finish_read(file, line.iter().rposition(|&byte| byte == 0).unwrap_or(0) as u64, returned)
    }

    fn read_bytes(&self, file: u64, into: &mut [u8]) -> Result<u64> {
        let len = into.len() as u64;
        let returned = self.libc().call("fread", &mut [Buffer(into), Word(1), Word(len), Word(file)])?;
        self.finish_read(file, if returned.value <= len { returned.value } else { 0 }, returned)
    }

    /// A read of no bytes is an error, unless the stream is at its end.
    fn finish_read(&self, file: u64, count: u64, returned: Returned) -> Result<u64> {
        let has_failed = count == 0 && self.libc().int("feof", &mut [Word(file)])? == 0;
        if has_failed { Err(returned.error()) } else { Ok(count) }
    }
}
