//! The debugger behind GDB's remote protocol, as spu-gdb speaks it.
//!
//! gdbstub serves most packets. It has no SPU annexes, rejects the greeting of GDB 6.8, and ends the session at
//! a packet that it dislikes, so packets are framed here and handed to it one at a time.

mod annex;
mod arch;
mod parking;
mod target;
mod wire;

use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use gdbstub::stub::state_machine::GdbStubStateMachine;
use gdbstub::stub::{DisconnectReason, GdbStub};
use spe_isa::LS_SIZE;

use self::target::{Spus, StopReason};
use self::wire::{Incoming, MAX_PACKET, Replies, Sender};
use super::connection::unless_client_left;
use crate::engine::{Debugger, Ending, Error};

/// How often a running program's client is listened to.
const POLL: Duration = Duration::from_millis(5);
/// How long a program may run on once its client has left, or has sent the next packet too soon.
const GRACE: Duration = Duration::from_millis(500);
const REFUSAL: &[u8] = b"E01";

type Stub = GdbStubStateMachine<'static, Spus, Replies>;

/// A program that is stopped at its first instruction, ready for one client.
pub struct GdbServer(Spus);

impl GdbServer {
    /// Starts the debugger's program. If that fails, the error is how it ended.
    pub fn start(mut debugger: Debugger) -> Result<GdbServer, Ending> {
        match debugger.start() {
            Ok(thread) => Ok(GdbServer(Spus::new(debugger, thread))),
            Err(Error::Launch(ending)) => Err(ending),
            Err(error) => Err(Ending { status: 125, message: Some(error.to_string()) }),
        }
    }

    /// Serves a client until it leaves. Gives the program's end, or `None` if it was killed.
    ///
    /// `input` is read on a thread of its own, so that Ctrl-C is noticed. That thread ends with its next read.
    pub fn serve(self, input: impl Read + Send + 'static, output: impl Write) -> io::Result<Option<Ending>> {
        let (incoming, sender) = (wire::receive(input)?, Sender::new(output));
        unless_client_left(Conversation { spus: self.0, stub: None, incoming, early: None, sender }.hold())
    }
}

struct Conversation<W> {
    spus: Spus,
    /// Absent until it is needed, and after it has failed.
    stub: Option<Stub>,
    incoming: Receiver<Incoming>,
    /// What came while the program ran.
    early: Option<Incoming>,
    sender: Sender<W>,
}

impl<W: Write> Conversation<W> {
    fn hold(mut self) -> io::Result<Option<Ending>> {
        while let Some(incoming) = self.early.take().or_else(|| self.incoming.recv().ok()) {
            match incoming {
                Incoming::Packet(packet) => {
                    self.sender.acknowledge(true)?;
                    self.answer(&packet)?;
                }
                Incoming::Damaged => self.sender.acknowledge(false)?,
                Incoming::Resend => self.sender.resend()?,
                Incoming::Interrupt => {}
            }
            if let Some(Stub::Disconnected(end)) = &self.stub {
                let detaches = end.get_reason() == DisconnectReason::Disconnect;
                return Ok(if detaches { self.spus.debugger.detach() } else { self.spus.ending.take() });
            }
        }
        Ok(None)
    }

    fn answer(&mut self, packet: &[u8]) -> io::Result<()> {
        if let Some(reply) = self.own_reply(packet) {
            return self.sender.send(&reply);
        }
        let thread = self.spus.current;
        let respelled = match packet {
            // gdbstub wants to be told which thread steps, and takes signals only in `vCont`.
            b"s" | b"vCont;s" | [b'S', _, _] => format!("vCont;s:{:x};c", thread.0).into(),
            b"c" | [b'C', _, _] => b"vCont;c".into(),
            _ => packet.to_vec(),
        };
        // It also has its own idea of the current thread, which a new stub has lost.
        self.pass_on(format!("Hg{:x}", thread.0).as_bytes());
        match self.pass_on(&respelled) {
            Some(replies) => {
                self.spus.note_selection(packet);
                self.sender.send_framed(&replies)?;
            }
            None => self.sender.send(REFUSAL)?,
        }
        if matches!(self.stub, Some(Stub::Running(_))) { self.report_stop() } else { Ok(()) }
    }

    fn own_reply(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        Some(if packet.starts_with(b"qSupported") {
            format!(
                "PacketSize={MAX_PACKET:x};qXfer:spu:read+;qXfer:spu:write+;ReverseStep+;ReverseContinue+"
            )
            .into()
        } else if packet == b"qC" {
            format!("QC{:x}", self.spus.current.0).into()
        } else if packet.starts_with(b"qAttached") {
            b"0".into()
        } else if let Some(request) = packet.strip_prefix(b"qXfer:spu:") {
            annex::transfer(&mut self.spus.debugger, request).unwrap_or(REFUSAL.into())
        } else if let Some(range) = packet.strip_prefix(b"m") {
            // gdbstub would build a reply of any length.
            let fits = |(start, len): (u64, u64)| len <= LS_SIZE.into() && start.checked_add(len).is_some();
            return (!wire::hex_pair(range).is_some_and(fits)).then(|| REFUSAL.into());
        } else {
            return None;
        })
    }

    /// Gives gdbstub's framed replies, or `None` if it fails.
    fn pass_on(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        let replies = self.spus.replies.clone();
        let mut stub = self.stub.take().or_else(|| {
            let builder = GdbStub::builder(replies.clone()).packet_buffer_size(MAX_PACKET + 4);
            builder.build().ok()?.run_state_machine(&mut self.spus).ok()
        });
        for byte in wire::frame(packet) {
            stub = match stub {
                Some(Stub::Idle(idle)) => idle.incoming_data(&mut self.spus, byte).ok(),
                _ => None,
            };
        }
        let replies = replies.take();
        self.stub = Some(stub?);
        Some(replies)
    }

    fn report_stop(&mut self) -> io::Result<()> {
        let reason = self.await_stop();
        for message in std::mem::take(&mut self.spus.messages) {
            self.sender.print(&message)?;
        }
        if let Some(Stub::Running(running)) = self.stub.take() {
            self.stub = running.report_stop(&mut self.spus, reason).ok();
        }
        self.sender.send_framed(&self.spus.replies.take())
    }

    fn await_stop(&mut self) -> StopReason {
        let mut deadline = None;
        loop {
            if let Some(reason) = self.spus.poll(POLL) {
                return reason;
            }
            if deadline.is_none() {
                match self.incoming.try_recv() {
                    Err(TryRecvError::Empty) => continue,
                    Ok(Incoming::Interrupt) => deadline = Some(Instant::now()),
                    other => (self.early, deadline) = (other.ok(), Some(Instant::now() + GRACE)),
                }
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.spus.debugger.interrupter().interrupt();
            }
        }
    }
}
