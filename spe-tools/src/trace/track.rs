//! Turns the events of one SPE into spans and marks of the trace.

use std::fmt::{self, Arguments, Display};
use std::sync::Arc;

use serde_json::Value;
use spe_isa::LsAddr;
use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_MS_SYNC_REQ,
    SPU_RD_EVENT_STAT, SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2, SPU_WR_OUT_INTR_MBOX,
    SPU_WR_OUT_MBOX,
};
use spe_sim::internal::Area;
use spe_sim::{Direction, DmaCommand, Event, View};

use super::Trace;
use crate::timing::{CYCLES_PER_SECOND, EventTiming, Listener};

/// A cycle, displayed as the format's timestamp: microseconds with three decimals.
struct Time(u64);

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanoseconds = (self.0 as f64 * (1e9 / CYCLES_PER_SECOND)) as u64;
        write!(f, "{}.{:03}", nanoseconds / 1000, nanoseconds % 1000)
    }
}

/// The trace of one SPE, which the format calls a process.
pub(crate) struct Track {
    trace: Arc<Trace>,
    process: u32,
    in_span: bool,
    /// The id of each unfinished command, and the bytes that it has moved.
    moved: Vec<(u64, u64)>,
}

impl Track {
    pub(crate) fn new(trace: &Arc<Trace>, name: &str) -> Track {
        let process = trace.add_track();
        let track = Track { trace: trace.clone(), process, in_span: false, moved: Vec::new() };
        for (kind, name) in [("process_name", name), ("thread_name", "SPU")] {
            track.write('M', kind, 0, format_args!(r#""args":{{"name":{}}}"#, Value::from(name)));
        }
        track
    }

    /// Writes one event. `name` must need no JSON escapes.
    fn write(&self, phase: char, name: impl Display, cycle: u64, rest: Arguments<'_>) {
        let (process, time) = (self.process, Time(cycle));
        self.trace.write(format_args!(
            r#""ph":"{phase}","name":"{name}","pid":{process},"tid":{process},"ts":{time},{rest}"#
        ));
    }

    /// Ends the SPU's current span, and begins a new one if `name` is given.
    fn switch_span(&mut self, name: Option<&str>, cycle: u64, pc: LsAddr) {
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

    /// Writes the beginning or end of a command. Perfetto puts spans of one name in one row, so they are
    /// named by tag.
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
    fn needs_punctual_dma(&self) -> bool {
        true
    }

    fn event(
        &mut self,
        spe: &View<'_>,
        event: &Event<'_>,
        EventTiming { cycles: during, atomic_end, .. }: &EventTiming,
    ) {
        let (now, pc) = (during.end, LsAddr(spe.pc()));
        match *event {
            Event::Started | Event::Unblocked => self.switch_span(Some("running"), now, pc),
            Event::Blocked { channel } => self.switch_span(Some(blocked_span_name(channel)), now, pc),
            Event::Stopped(stop) => {
                self.switch_span(None, now, pc);
                stop.code().inspect(|&code| self.mark("stop", "host", now, code.into()));
            }
            Event::CallStarted { code } => self.mark("library call", "host", now, code.into()),
            Event::Interrupted { from } => self.mark("interrupt", "spu", now, from.0),
            Event::ChannelRead { channel: MFC_RD_ATOMIC_STAT, .. } if !during.is_empty() => {
                self.switch_span(Some(blocked_span_name(MFC_RD_ATOMIC_STAT)), during.start, pc);
                self.switch_span(Some("running"), now, pc);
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

/// The name of the span in which the SPU is blocked on `channel`.
fn blocked_span_name(channel: u8) -> &'static str {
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
