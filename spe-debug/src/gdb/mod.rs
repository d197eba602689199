//! The debugger behind GDB's remote protocol, as spu-gdb speaks it.
//!
//! gdbstub serves most packets. But it has no SPU annexes, rejects the `qSupported` of GDB 6.8, and ends the
//! connection at a packet that it cannot parse. So packets are framed here, and handed to it one at a time.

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

use self::target::{GdbTarget, StopReason};
use self::wire::{Incoming, MAX_PACKET, Replies, Sender};
use super::connection::ignore_disconnect;
use crate::engine::{Debugger, Ending, Error};

/// How often the client's input is checked while the program runs.
const POLL: Duration = Duration::from_millis(5);
/// How long a program may run on after its client has disconnected, or has sent a packet without waiting for
/// the stop.
const GRACE_PERIOD: Duration = Duration::from_millis(500);
const ERROR_REPLY: &[u8] = b"E01";

type Stub = GdbStubStateMachine<'static, GdbTarget, Replies>;

/// A program that is stopped at its first instruction, ready for one client.
pub struct GdbServer(GdbTarget);

impl GdbServer {
    /// Starts the debugger's program. If that fails, the error is how it ended.
    pub fn start(mut debugger: Debugger) -> Result<GdbServer, Ending> {
        // GDB says itself which threads are to run.
        debugger.set_scheduler_locking(crate::engine::SchedulerLocking::Off);
        match debugger.start() {
            Ok(thread) => Ok(GdbServer(GdbTarget::new(debugger, thread))),
            Err(Error::Launch(ending)) => Err(ending),
            Err(error) => Err(Ending { status: 125, message: Some(error.to_string()) }),
        }
    }

    /// Serves a client until it leaves. Returns the program's end, or `None` if it was killed.
    ///
    /// `input` is read on a thread of its own, so that Ctrl-C is noticed. That thread ends with its next read.
    pub fn serve(self, input: impl Read + Send + 'static, output: impl Write) -> io::Result<Option<Ending>> {
        let (incoming, sender) = (wire::receive(input)?, Sender::new(output));
        ignore_disconnect(Connection { target: self.0, stub: None, incoming, queued: None, sender }.run())
    }
}

struct Connection<W> {
    target: GdbTarget,
    /// `None` until it is needed, and after it has failed on a packet.
    stub: Option<Stub>,
    incoming: Receiver<Incoming>,
    /// A packet that arrived while the program ran.
    queued: Option<Incoming>,
    sender: Sender<W>,
}

impl<W: Write> Connection<W> {
    fn run(mut self) -> io::Result<Option<Ending>> {
        while let Some(incoming) = self.queued.take().or_else(|| self.incoming.recv().ok()) {
            match incoming {
                Incoming::Packet(packet) => {
                    self.sender.acknowledge()?;
                    self.answer(&packet)?;
                }
                Incoming::Corrupt => self.sender.request_resend()?,
                Incoming::Resend => self.sender.resend()?,
                Incoming::Interrupt => {}
            }
            if let Some(Stub::Disconnected(end)) = &self.stub {
                let detaches = end.get_reason() == DisconnectReason::Disconnect;
                return Ok(if detaches { self.target.debugger.detach() } else { self.target.ending.take() });
            }
        }
        Ok(None)
    }

    fn answer(&mut self, packet: &[u8]) -> io::Result<()> {
        if let Some(reply) = self.reply_without_stub(packet) {
            return self.sender.send(&reply);
        }
        let thread = self.target.current;
        let rewritten = match packet {
            // gdbstub wants to be told which thread steps, and takes signals only in `vCont`.
            b"s" | b"vCont;s" | [b'S', _, _] => format!("vCont;s:{:x};c", thread.0).into(),
            b"c" | [b'C', _, _] => b"vCont;c".into(),
            _ => packet.to_vec(),
        };
        // gdbstub keeps its own current thread, which is lost when the stub is rebuilt, so set it each time.
        self.forward_to_stub(format!("Hg{:x}", thread.0).as_bytes());
        match self.forward_to_stub(&rewritten) {
            Some(replies) => {
                self.target.note_selection(packet);
                self.sender.send_framed(&replies)?;
            }
            None => self.sender.send(ERROR_REPLY)?,
        }
        if matches!(self.stub, Some(Stub::Running(_))) { self.report_stop() } else { Ok(()) }
    }

    fn reply_without_stub(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        Some(if packet.starts_with(b"qSupported") {
            format!(
                "PacketSize={MAX_PACKET:x};qXfer:spu:read+;qXfer:spu:write+;ReverseStep+;ReverseContinue+"
            )
            .into()
        } else if packet == b"qC" {
            format!("QC{:x}", self.target.current.0).into()
        } else if packet.starts_with(b"qAttached") {
            b"0".into()
        } else if let Some(request) = packet.strip_prefix(b"qXfer:spu:") {
            annex::transfer(&mut self.target.debugger, request).unwrap_or(ERROR_REPLY.into())
        } else if let Some(range) = packet.strip_prefix(b"m") {
            // Refuse an oversized read here, since gdbstub would build a reply of any length.
            let fits = |(start, len): (u64, u64)| len <= LS_SIZE.into() && start.checked_add(len).is_some();
            return (!wire::hex_pair(range).is_some_and(fits)).then(|| ERROR_REPLY.into());
        } else {
            return None;
        })
    }

    /// Hands a packet to gdbstub. Returns its framed replies, or `None` if it fails.
    fn forward_to_stub(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        let replies = self.target.replies.clone();
        let mut stub = self.stub.take().or_else(|| {
            let builder = GdbStub::builder(replies.clone()).packet_buffer_size(MAX_PACKET + 4);
            builder.build().ok()?.run_state_machine(&mut self.target).ok()
        });
        for byte in wire::frame(packet) {
            stub = match stub {
                Some(Stub::Idle(idle)) => idle.incoming_data(&mut self.target, byte).ok(),
                _ => None,
            };
        }
        let replies = replies.take();
        self.stub = Some(stub?);
        Some(replies)
    }

    fn report_stop(&mut self) -> io::Result<()> {
        let reason = self.await_stop();
        for message in std::mem::take(&mut self.target.messages) {
            self.sender.print(&message)?;
        }
        if let Some(Stub::Running(running)) = self.stub.take() {
            self.stub = running.report_stop(&mut self.target, reason).ok();
        }
        self.sender.send_framed(&self.target.replies.take())
    }

    fn await_stop(&mut self) -> StopReason {
        let mut deadline = None;
        loop {
            if let Some(reason) = self.target.poll(POLL) {
                return reason;
            }
            if deadline.is_none() {
                match self.incoming.try_recv() {
                    Err(TryRecvError::Empty) => continue,
                    Ok(Incoming::Interrupt) => deadline = Some(Instant::now()),
                    other => (self.queued, deadline) = (other.ok(), Some(Instant::now() + GRACE_PERIOD)),
                }
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.target.debugger.interrupter().interrupt();
            }
        }
    }
}
