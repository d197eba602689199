//! Writes events in the Trace Event format, which Perfetto opens. They go to disk during the run.

mod piece;
mod track;

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::sync::Mutex;

use self::piece::Piece;
pub(crate) use self::track::Track;
use crate::output_file::{OutputFile, WriteError};
use crate::{lock, say};

/// The trace file of a run, which the tracks of all its SPEs write to. `None` once it is finished.
pub(crate) struct Trace(Mutex<Option<Writer>>);

struct Writer {
    destination: OutputFile,
    events: BufWriter<Scratch>,
    text: Vec<u8>,
    bytes: u64,
    limit: u64,
    tracks: u32,
    failure: Option<io::Error>,
}

/// The unnamed file that collects events, so that a killed process leaves nothing behind.
struct Scratch {
    file: File,
    /// The id of the process that may write. A child of `fork` shares the file, and its events are dropped.
    process: u32,
}

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.process == std::process::id() { self.file.write(bytes) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Trace {
    /// Events beyond `limit` bytes are left out.
    pub(crate) fn create(destination: OutputFile, limit: u64) -> Result<Trace, WriteError> {
        let scratch = Scratch { file: destination.scratch()?, process: std::process::id() };
        let events = BufWriter::with_capacity(1 << 16, scratch);
        let writer =
            Writer { destination, events, text: Vec::new(), bytes: 0, limit, tracks: 0, failure: None };
        Ok(Trace(Mutex::new(Some(writer))))
    }

    /// Returns the number of a new track, from 1.
    fn add_track(&self) -> u32 {
        lock(&self.0).as_mut().map_or(0, |writer| {
            writer.tracks += 1;
            writer.tracks
        })
    }

    /// Writes one event, given the pieces of its members in several parts.
    fn write(&self, parts: &[&[Piece<'_>]]) {
        let mut writer = lock(&self.0);
        let Some(writer) =
            writer.as_mut().filter(|writer| writer.bytes < writer.limit && writer.failure.is_none())
        else {
            return;
        };
        writer.text.clear();
        writer.text.extend_from_slice(if writer.bytes == 0 { b"{" } else { b",\n{" });
        parts.iter().copied().flatten().for_each(|piece| piece.append_to(&mut writer.text));
        writer.text.push(b'}');
        let written = writer.events.write_all(&writer.text);
        writer.bytes += writer.text.len() as u64;
        writer.failure = written.err();
    }

    pub(crate) fn finish(&self) -> Result<(), WriteError> {
        let Some(Writer { destination, events, bytes, limit, failure, .. }) = lock(&self.0).take() else {
            return Ok(());
        };
        if bytes >= limit {
            say(format_args!(
                "warning: the trace ends early, at its limit of {} MiB\n  help: raise that with --trace-limit",
                limit >> 20
            ));
        }
        destination.finish_with(|file| {
            failure.map_or(Ok(()), Err)?;
            let mut events = events.into_inner().map_err(io::IntoInnerError::into_error)?.file;
            events.rewind()?;
            file.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n")?;
            io::copy(&mut events, file)?;
            file.write_all(b"\n]}\n")
        })
    }
}
