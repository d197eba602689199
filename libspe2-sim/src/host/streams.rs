//! An SPU program's `FILE`s, which are the host program's own.

use rustix::io::Errno;
use spe_sim::internal::services::{Buffering, STDERR, StreamRequest};

use super::Arg::{Buffer, Bytes, Int, Word};
use super::files::offset_and_whence;
use super::services::Services;
use crate::library::cpu_info;
use crate::{Result, lock};

/// libspe2's limit, which counts the three standard streams.
pub(super) const MAX_STREAMS: usize = 16;

impl Services {
    pub(super) fn open_stream(&self, path: &[u8], mode: &[u8]) -> Result<u64> {
        // `spu_timebase` reads the time base there.
        if path == b"/proc/cpuinfo" {
            let text = cpu_info::text();
            let file =
                self.libc().pointer("fmemopen", &mut [Word(0), Word(text.len() as u64 + 1), Bytes(b"w+")])?;
            self.libc().call("fputs", &mut [Bytes(text.as_bytes()), Word(file)])?;
            self.libc().call("rewind", &mut [Word(file)])?;
            return self.number(file);
        }
        self.may_leave_sandbox()?;
        self.number(self.libc().pointer("fopen64", &mut [Bytes(path), Bytes(mode)])?)
    }

    pub(super) fn open_temporary_stream(&self) -> Result<u64> {
        self.may_leave_sandbox()?;
        self.number(self.libc().pointer("tmpfile64", &mut [])?)
    }

    /// Gives an open `FILE` the lowest free number, or else closes it.
    fn number(&self, file: u64) -> Result<u64> {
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
        let simply = |name| libc.int(name, &mut [Word(file)]);
        match request {
            StreamRequest::Read { into, stop_at_newline } => self.read_stream(file, into, stop_at_newline),
            StreamRequest::Unread(bytes) => bytes
                .iter()
                .rev()
                .try_fold(0, |_, &byte| libc.int("ungetc", &mut [Int(byte.into()), Word(file)])),
            StreamRequest::Write(bytes) => {
                let len = bytes.len() as u64;
                let written = libc.call("fwrite", &mut [Bytes(bytes), Word(1), Word(len), Word(file)])?;
                if written.value == len { Ok(len) } else { Err(written.error()) }
            }
            StreamRequest::Flush => simply("fflush"),
            StreamRequest::Close => {
                lock(&self.resources.streams)[stream as usize] = 0;
                simply("fclose")
            }
            StreamRequest::Reopen { path, mode } => {
                self.may_leave_sandbox()?;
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
            StreamRequest::EndIndicator => simply("feof"),
            StreamRequest::ErrorIndicator => simply("ferror"),
            StreamRequest::Descriptor => simply("fileno"),
        }
    }

    fn read_stream(&self, file: u64, into: &mut [u8], stop_at_newline: bool) -> Result<u64> {
        let (libc, len) = (self.libc(), into.len());
        let (returned, count) = if stop_at_newline {
            // A line may hold zeroes, so its end is the last zero in a buffer that began with none.
            let mut line = vec![1; len + 1];
            let returned = libc.call("fgets", &mut [Buffer(&mut line), Int(len as i32 + 1), Word(file)])?;
            into.copy_from_slice(&line[..len]);
            (returned, line.iter().rposition(|&byte| byte == 0).unwrap_or(0) as u64)
        } else {
            let returned = libc.call("fread", &mut [Buffer(into), Word(1), Word(len as u64), Word(file)])?;
            (returned, if returned.value <= len as u64 { returned.value } else { 0 })
        };
        if count == 0 && libc.int("feof", &mut [Word(file)])? == 0 {
            Err(returned.error())
        } else {
            Ok(count)
        }
    }
}
