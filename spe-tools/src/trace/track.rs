//! Turns the events of one SPE into spans and marks of the trace.

use std::fmt::Display;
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
use super::piece::Piece::{self, Decimal, Hex, Other, Text, Time};
use crate::timing::{EventTiming, Listener};

/// The trace of one SPE, which the format calls a process.
pub(crate) struct Track {
    trace: Arc<Trace>,
    /// The members that name its process and thread in each event.
    owner: String,
    in_span: bool,
    /// The id of each unfinished command, and the bytes that it has moved.
    moved: Vec<(u64, u64)>,
}

impl Track {
    pub(crate) fn new(trace: &Arc<Trace>, name: &str) -> Track {
        let process = trace.add_track();
        let owner = format!(r#""pid":{process},"tid":{process}"#);
        let track = Track { trace: trace.clone(), owner, in_span: false, moved: Vec::new() };
        for (kind, name) in [("process_name", name), ("thread_name", "SPU")] {
            track.write("M", &[Text(kind)], 0, &[], &[Text(r#""name":"#), Other(&Value::from(name))]);
        }
        track
    }

    /// Writes one event. `name` must need no JSON escapes, and each of the further `members` ends in a comma.
    fn write(
        &self,
        phase: &str,
        name: &[Piece<'_>],
        cycle: u64,
        members: &[Piece<'_>],
        arguments: &[Piece<'_>],
    ) {
        let head = [Text(r#""ph":""#), Text(phase), Text(r#"","name":""#)];
        let place = [Text(r#"","#), Text(&self.owner), Text(r#","ts":"#), Time(cycle), Text(",")];
        self.trace.write(&[&head, name, &place, members, &[Text(r#""args":{"#)], arguments, &[Text("}")]]);
    }

    /// Ends the SPU's current span, and begins a new one if `name` is given.
    fn switch_span(&mut self, name: Option<&str>, cycle: u64, pc: LsAddr) {
        if std::mem::replace(&mut self.in_span, name.is_some()) {
            self.trace.write(&[&[Text(r#""ph":"E","#), Text(&self.owner), Text(r#","ts":"#), Time(cycle)]]);
        }
        if let Some(name) = name {
            let arguments =
                [Text(r#""cycle":"#), Decimal(cycle), Text(r#","pc":""#), Hex(pc.0.into()), Text("\"")];
            self.write("B", &[Text(name)], cycle, &[Text(r#""cat":"spu","#)], &arguments);
        }
    }

    fn mark(&self, name: impl Display, category: &str, cycle: u64, value: u32) {
        let members = [Text(r#""cat":""#), Text(category), Text(r#"","s":"t","#)];
        self.write(
            "i",
            &[Other(&name)],
            cycle,
            &members,
            &[Text(r#""value":""#), Hex(value.into()), Text("\"")],
        );
    }

    /// Writes the beginning or end of a command. Perfetto puts spans of one name in one row, so they are
    /// named by tag.
    fn transfer(&self, phase: &str, command: &DmaCommand, cycle: u64, arguments: &[Piece<'_>]) {
        let name: &[Piece<'_>] = match command.opcode.is_immediate() {
            true => &[Text("atomic")],
            false => &[Text("tag "), Decimal(command.tag.0.into())],
        };
        let members = [Text(r#""cat":"dma","id2":{"local":""#), Hex(command.id), Text(r#""},"#)];
        self.write(phase, name, cycle, &members, arguments);
    }
}

impl Listener for Track {
    fn event(
        &mut self,
        spe: &View<'_>,
        event: &Event<'_>,
        EventTiming { cycles: during, dma_end, .. }: &EventTiming,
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
                let arguments = [
                    Text(r#""command":""#),
                    Other(&opcode),
                    Text(r#"","ls":""#),
                    Hex(ls.0.into()),
                    Text(r#"","ea":""#),
                    Hex(ea.0),
                    Text(r#"","pc":""#),
                    Hex(pc.0.into()),
                    Text("\""),
                ];
                self.transfer("b", &command, now, &arguments);
            }
            Event::DmaMoved { command, ls, ea, size } => {
                if let Some((_, bytes)) = self.moved.iter_mut().find(|(id, _)| *id == command.id) {
                    *bytes += u64::from(size);
                }
                let is_word_sent = size == 4 && command.opcode.direction() == Some(Direction::Put);
                if let Some((other, Area::ProblemState, _)) = is_word_sent.then(|| spe.spe_at(ea)).flatten() {
                    self.mark(format_args!("send to SPE {other}"), "mail", now, spe.word(ls.0));
                }
            }
            Event::ListStalled(command) => self.mark("list stall", "dma", *dma_end, command.tag.0),
            Event::DmaCompleted(command) => {
                let index = self.moved.iter().position(|(id, _)| *id == command.id);
                let bytes = index.map_or(0, |index| self.moved.swap_remove(index).1);
                self.transfer("e", &command, *dma_end, &[Text(r#""bytes":"#), Decimal(bytes)]);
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
