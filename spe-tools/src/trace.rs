//! A timeline in the Trace Event format, which Perfetto opens. It goes to disk as the run goes on.

use std::fmt::{self, Arguments, Display};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use std::sync::{Arc, Mutex};

use serde_json::Value;
use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_MS_SYNC_REQ,
    SPU_RD_EVENT_STAT, SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2, SPU_WR_OUT_INTR_MBOX,
    SPU_WR_OUT_MBOX,
};
use spe_sim::internal::Area;
use spe_sim::{Direction, DmaCommand, Event, View};

use crate::output_file::{OutputFile, WriteError};
use crate::timing::{CYCLES_PER_SECOND, EventTiming, Listener};
use crate::{lock, say};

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

/// A file with no name, so that a process which is killed leaves nothing behind.
struct Scratch {
    file: File,
    /// A child of `fork` shares the file, and must keep its events out of its parent's.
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

    fn write(&self, event: Arguments<'_>) {
        let mut writer = lock(&self.0);
        let Some(writer) =
            writer.as_mut().filter(|writer| writer.bytes < writer.limit && writer.failure.is_none())
        else {
            return;
        };
        writer.text.clear();
        let separator = if writer.bytes == 0 { "" } else { ",\n" };
        let written = write!(writer.text, "{separator}{{{event}}}")
            .and_then(|()| writer.events.write_all(&writer.text));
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

/// A cycle as the format has times: in microseconds, to the nanosecond.
struct Time(u64);

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanoseconds = (self.0 as f64 * (1e9 / CYCLES_PER_SECOND)) as u64;
        write!(f, "{}.{:03}", nanoseconds / 1000, nanoseconds % 1000)
    }
}

/// The rows of one SPE, which the format calls a process.
pub(crate) struct Track {
    trace: Arc<Trace>,
    process: u32,
    in_span: bool,
    /// The id of each unfinished command, and the bytes that it has moved.
    moved: Vec<(u64, u64)>,
}

impl Track {
    pub(crate) fn new(trace: &Arc<Trace>, name: &str) -> Track {
        let process = lock(&trace.0).as_mut().map_or(0, |writer| {
            writer.tracks += 1;
            writer.tracks
        });
        let track = Track { trace: trace.clone(), process, in_span: false, moved: Vec::new() };
        for (kind, name) in [("process_name", name), ("thread_name", "SPU")] {
            track.write('M', kind, 0, format_args!(r#""args":{{"name":{}}}"#, Value::from(name)));
        }
        track
    }

    /// `name` must need no escapes.
    fn write(&self, phase: char, name: impl Display, cycle: u64, rest: Arguments<'_>) {
        let (process, time) = (self.process, Time(cycle));
        self.trace.write(format_args!(
            r#""ph":"{phase}","name":"{name}","pid":{process},"tid":{process},"ts":{time},{rest}"#
        ));
    }

    /// Ends the SPU's span, and begins the next if it has a name.
    fn switch(&mut self, name: Option<&str>, cycle: u64, pc: u32) {
        if std::mem::replace(&mut self.in_span, name.is_some()) {
            let (process, time) = (self.process, Time(cycle));
            self.trace.write(format_args!(r#""ph":"E","pid":{process},"tid":{process},"ts":{time}"#));
        }
        if let Some(name) = name {
            self.write(
                'B',
                name,
                cycle,
                format_args!(r#""cat":"spu","args":{{"cycle":{cycle},"pc":"{pc:#x}"}}"#),
            );
        }
    }

    fn mark(&self, name: impl Display, category: &str, cycle: u64, value: u32) {
        self.write(
            'i',
            name,
            cycle,
            format_args!(r#""cat":"{category}","s":"t","args":{{"value":"{value:#x}"}}"#),
        );
    }

    /// Spans with one name share rows, so the name is the tag.
    fn transfer(&self, phase: char, command: &DmaCommand, cycle: u64, arguments: Arguments<'_>) {
        let rest =
            format_args!(r#""cat":"dma","id2":{{"local":"{:#x}"}},"args":{{{arguments}}}"#, command.id);
        if command.opcode.is_immediate() {
            self.write(phase, "atomic", cycle, rest);
        } else {
            self.write(phase, format_args!("tag {}", command.tag), cycle, rest);
        }
    }
}

impl Listener for Track {
    fn event(
        &mut self,
        spe: &View<'_>,
        event: &Event<'_>,
        EventTiming { cycles: during, atomic_end, .. }: &EventTiming,
    ) {
        let (now, pc) = (during.end, spe.pc());
        match *event {
            Event::Started | Event::Unblocked => self.switch(Some("running"), now, pc),
            Event::Blocked { channel } => self.switch(Some(awaited(channel)), now, pc),
            Event::Stopped(stop) => {
                self.switch(None, now, pc);
                stop.code().inspect(|&code| self.mark("stop", "host", now, code.into()));
            }
            Event::CallStarted { code } => self.mark("library call", "host", now, code.into()),
            Event::Interrupted { from } => self.mark("interrupt", "spu", now, from.0),
            Event::ChannelRead { channel: MFC_RD_ATOMIC_STAT, .. } if !during.is_empty() => {
                self.switch(Some(awaited(MFC_RD_ATOMIC_STAT)), during.start, pc);
                self.switch(Some("running"), now, pc);
            }
            Event::ChannelRead { channel, value } => match channel {
                SPU_RD_IN_MBOX => self.mark("read mailbox", "mail", now, value),
                SPU_RD_SIG_NOTIFY_1 => self.mark("read signal 1", "mail", now, value),
                SPU_RD_SIG_NOTIFY_2 => self.mark("read signal 2", "mail", now, value),
                _ => {}
            },
            Event::ChannelWritten { channel, value } => match channel {
                SPU_WR_OUT_MBOX => self.mark("write mailbox", "mail", now, value),
                SPU_WR_OUT_INTR_MBOX => self.mark("write interrupt mailbox", "mail", now, value),
                _ => {}
            },
            Event::Loaded(_) => self.moved.clear(),
            Event::DmaIssued(command @ DmaCommand { opcode, ls, ea, .. }) => {
                self.moved.push((command.id, 0));
                let arguments =
                    format_args!(r#""command":"{opcode}","ls":"{ls:#x}","ea":"{ea}","pc":"{pc:#x}""#);
                self.transfer('b', &command, now, arguments);
            }
            Event::DmaMoved { command, ls, ea, size } => {
                if let Some((_, bytes)) = self.moved.iter_mut().find(|(id, _)| *id == command.id) {
                    *bytes += u64::from(size);
                }
                let is_word_sent = size == 4 && command.opcode.direction() == Some(Direction::Put);
                if let Some((other, Area::ProblemState)) = is_word_sent.then(|| spe.spe_at(ea)).flatten() {
                    self.mark(format_args!("send to SPE {other}"), "mail", now, spe.word(ls.0));
                }
            }
            Event::ListStalled(command) => self.mark("list stall", "dma", now, command.tag.0),
            Event::DmaCompleted(command) => {
                let index = self.moved.iter().position(|(id, _)| *id == command.id);
                let bytes = index.map_or(0, |index| self.moved.swap_remove(index).1);
                let end = if command.opcode.is_immediate() { *atomic_end } else { now };
                self.transfer('e', &command, end, format_args!(r#""bytes":{bytes}"#));
            }
            _ => {}
        }
    }
}

fn awaited(channel: u8) -> &'static str {
    match channel {
        MFC_RD_TAG_STAT | MFC_RD_LIST_STALL_STAT | MFC_WR_MS_SYNC_REQ => "waiting for DMA",
        MFC_CMD => "waiting for room in the DMA queue",
        MFC_RD_ATOMIC_STAT => "waiting for an atomic command",
        SPU_RD_IN_MBOX => "waiting for the inbound mailbox",
        SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX => "waiting for room in an outbound mailbox",
        SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 => "waiting for a signal",
        SPU_RD_EVENT_STAT => "waiting for an event",
        _ => "waiting on a channel",
    }
}
