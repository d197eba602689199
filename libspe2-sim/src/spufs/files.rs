//! What reading and writing each file of a context does. Binary values are big-endian.

use std::ffi::OsStr;
use std::sync::Arc;

use rustix::io::Errno;
use spe_isa::Quad;
use spe_sim::{Signal, SignalMode, SpeHandle};

use super::context::Context;
use super::copy_out;
use super::descriptor::Descriptor;
use crate::call::{Attempt, Blocked, Call, Cause, Incomplete};
use crate::event_count::Wait;
use crate::kernel::Scheduling;
use crate::{Result, lock};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FileKind {
    LocalStore,
    ProblemState,
    Registers,
    OutboundMailbox,
    InterruptMailbox,
    InboundMailbox,
    OutboundCount,
    InterruptCount,
    InboundRoom,
    /// The index is 0 or 1.
    Signal(usize),
    SignalType(usize),
    ProxyQueue,
    /// Linux lets it be mapped, but neither read nor written.
    MultisourceSync,
    ObjectId,
}

const SIGNALS: [Signal; 2] = [Signal::One, Signal::Two];
const REGISTERS_SIZE: u64 = 128 * 16;
/// The most that Linux reads of a number that is written as text.
const LONGEST_NUMBER: u64 = 23;

impl FileKind {
    pub(super) fn named(name: &OsStr, scheduling: Scheduling) -> Option<FileKind> {
        Some(match name.to_str()? {
            "mem" => FileKind::LocalStore,
            "psmap" => FileKind::ProblemState,
            "regs" if scheduling != Scheduling::Pinned => FileKind::Registers,
            "mbox" => FileKind::OutboundMailbox,
            "ibox" => FileKind::InterruptMailbox,
            "wbox" => FileKind::InboundMailbox,
            "mbox_stat" => FileKind::OutboundCount,
            "ibox_stat" => FileKind::InterruptCount,
            "wbox_stat" => FileKind::InboundRoom,
            "signal1" => FileKind::Signal(0),
            "signal2" => FileKind::Signal(1),
            "signal1_type" => FileKind::SignalType(0),
            "signal2_type" => FileKind::SignalType(1),
            "mfc" => FileKind::ProxyQueue,
            "mss" => FileKind::MultisourceSync,
            "object-id" => FileKind::ObjectId,
            _ => return None,
        })
    }

    pub(super) fn has_position(self) -> bool {
        matches!(self, FileKind::Registers | FileKind::SignalType(_) | FileKind::ObjectId)
    }
}

/// The arguments of a `read` or a `write`, or with an offset of a `pread` or a `pwrite`.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) buffer: u64,
    pub(super) len: u64,
    pub(super) offset: Option<u64>,
}

pub(super) struct OpenFile {
    pub(super) context: Arc<Context>,
    pub(super) kind: FileKind,
    pub(super) descriptor: Descriptor,
}

impl OpenFile {
    pub(super) fn read(&self, request: Request, call: &mut Call) -> Attempt {
        self.check(self.descriptor.can_read(), request)?;
        let result = match self.kind {
            FileKind::Registers => Ok(self.read_registers(request)?),
            FileKind::SignalType(index) => {
                let is_or = lock(&self.context.attributes).signal_modes[index] == SignalMode::Or;
                Ok(self.read_at(request, format!("{}\n", u8::from(is_or)).as_bytes())?)
            }
            FileKind::ObjectId => {
                let text = format!("{:#x}\n", lock(&self.context.attributes).object_id);
                Ok(self.read_at(request, text.as_bytes())?)
            }
            _ if request.len < 4 => Err(Errno::INVAL.into()),
            // A word is lost if the buffer is bad, as on Linux.
            _ => match self.read_word(request, call)? {
                Some(word) => Ok(copy_out(self.context.kernel, request.buffer, &word.to_be_bytes())?),
                None => Ok(0),
            },
        };
        self.context.update_readiness();
        result
    }

    /// `None` is the end of the file.
    fn read_word(&self, request: Request, call: &mut Call) -> Result<Option<u32>, Incomplete> {
        let (spe, wakeups) = (&self.context.core.handle, self.context.core.wakeups);
        let count = |has_word: fn(&SpeHandle) -> bool| spe.try_after_reaction(|| has_word(spe).then_some(1));
        Ok(Some(match self.kind {
            FileKind::OutboundMailbox => {
                spe.try_after_reaction(|| spe.read_outbound()).ok_or(Errno::AGAIN)?
            }
            FileKind::InterruptMailbox => {
                let change = wakeups.interrupt_word.prepare_wait();
                let word = self.attempt(|| spe.read_interrupt());
                word.ok_or_else(|| {
                    self.block(call, change, "a read of `ibox`", Cause::EmptyInterruptMailbox)
                })?
            }
            FileKind::OutboundCount => count(SpeHandle::has_outbound).unwrap_or(0),
            FileKind::InterruptCount => count(SpeHandle::has_interrupt).unwrap_or(0),
            FileKind::InboundRoom => spe.inbound_free_after_reaction(),
            FileKind::Signal(index) if self.context.core.settings.scheduling != Scheduling::Pinned => {
                return Ok(self.while_saved(|spe| spe.channel_state().signals[index].0));
            }
            FileKind::ProxyQueue if request.len == 4 => self.read_finished_tags(call)?,
            _ => return Err(Errno::INVAL.into()),
        }))
    }

    pub(super) fn write(&self, request: Request, call: &mut Call) -> Attempt {
        self.check(self.descriptor.can_write(), request)?;
        let (process, spe) = (&self.context.kernel.process, &self.context.core.handle);
        let result = match self.kind {
            FileKind::Registers => Ok(self.write_registers(request)?),
            FileKind::SignalType(index) => {
                let mode =
                    if self.load_number(request)? == 0 { SignalMode::Overwrite } else { SignalMode::Or };
                lock(&self.context.attributes).signal_modes[index] = mode;
                spe.set_signal_mode(SIGNALS[index], mode);
                Ok(request.len)
            }
            FileKind::ObjectId => {
                let address = self.load_number(request)?;
                // Any number is allowed, so one that is no program's address is only kept.
                let image = self.context.kernel.read_image(address, None).ok();
                let mut attributes = lock(&self.context.attributes);
                (attributes.object_id, attributes.new_image) = (address, image);
                Ok(request.len)
            }
            _ if request.len < 4 => Err(Errno::INVAL.into()),
            FileKind::InboundMailbox => self.write_inbound(request, call),
            FileKind::Signal(index) => {
                spe.signal_after_reaction(SIGNALS[index], process.load(request.buffer, 4)? as u32);
                Ok(4)
            }
            FileKind::ProxyQueue => self.write_command(request, call),
            _ => Err(Errno::INVAL.into()),
        };
        self.context.update_readiness();
        result
    }

    /// Only `mfc` has `fsync`, and that does not wait.
    pub(super) fn fsync(&self) -> Result<u64> {
        if self.kind == FileKind::ProxyQueue { Ok(0) } else { Err(Errno::INVAL) }
    }

    fn check(&self, is_allowed: bool, request: Request) -> Result<()> {
        match request.offset {
            _ if !is_allowed => Err(Errno::BADF),
            Some(_) if !self.kind.has_position() => Err(Errno::SPIPE),
            _ => Ok(()),
        }
    }

    /// Makes an attempt on a mailbox. Unless the call can wait, the SPU first has time to react to earlier mail.
    fn attempt<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        if self.descriptor.blocks() {
            attempt()
        } else {
            self.context.core.handle.try_after_reaction(attempt)
        }
    }

    /// The outcome of an `operation` that finds its file not ready.
    pub(super) fn block(
        &self,
        call: &mut Call,
        change: Wait,
        operation: &'static str,
        cause: Cause,
    ) -> Incomplete {
        if self.descriptor.blocks() {
            self.context.sleep(call, change, operation, cause)
        } else {
            Errno::AGAIN.into()
        }
    }

    /// Waits for room for the first word, and writes as many more as fit.
    fn write_inbound(&self, request: Request, call: &mut Call) -> Attempt {
        let (process, core) = (&self.context.kernel.process, &self.context.core);
        let change = core.wakeups.inbound_room.prepare_wait();
        let word =
            |index: u64| process.load(request.buffer.wrapping_add(4 * index), 4).map(|word| word as u32);
        let first = word(0)?;
        if self.attempt(|| core.handle.write_inbound(first).then_some(())).is_none() {
            return Err(self.block(call, change, "a write to `wbox`", Cause::Other));
        }
        let more = (1..request.len / 4).map_while(|index| word(index).ok());
        Ok(4 + 4 * more.take_while(|&word| core.handle.write_inbound(word)).count() as u64)
    }

    fn while_saved<T>(&self, access: impl FnOnce(&mut spe_sim::Spe) -> T) -> T {
        let Context { kernel, core, .. } = &*self.context;
        kernel.scheduler.while_saved(core.handle.id(), || access(&mut lock(&core.spe)))
    }

    /// Calls `transfer` with the offset at which the request begins, and advances the file's position by its result.
    fn at_position(&self, request: Request, transfer: impl FnOnce(u64) -> Result<u64>) -> Result<u64> {
        let Some(offset) = request.offset else {
            let position =
                lock(&self.context.attributes).positions.get(&self.descriptor.inode).copied().unwrap_or(0);
            let len = transfer(position)?;
            lock(&self.context.attributes).positions.insert(self.descriptor.inode, position + len);
            return Ok(len);
        };
        transfer(offset)
    }

    fn read_at(&self, request: Request, contents: &[u8]) -> Result<u64> {
        self.at_position(request, |offset| {
            let rest = contents.get(offset as usize..).unwrap_or_default();
            copy_out(self.context.kernel, request.buffer, &rest[..rest.len().min(request.len as usize)])
        })
    }

    fn read_registers(&self, request: Request) -> Result<u64> {
        self.read_at(request, self.while_saved(|spe| spe.registers_mut().map(Quad::bytes)).as_flattened())
    }

    fn write_registers(&self, request: Request) -> Result<u64> {
        self.at_position(request, |offset| {
            let room = REGISTERS_SIZE.checked_sub(offset).filter(|&room| room != 0).ok_or(Errno::FBIG)?;
            let mut bytes = vec![0; request.len.min(room) as usize];
            self.context.kernel.process.memory.read(request.buffer, &mut bytes)?;
            self.while_saved(|spe| {
                let mut registers = spe.registers_mut().map(Quad::bytes);
                registers.as_flattened_mut()[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
                *spe.registers_mut() = registers.map(Quad::from_bytes);
            });
            Ok(bytes.len() as u64)
        })
    }

    /// Reads a number that is written as in C. A newline or a NUL may follow it.
    fn load_number(&self, request: Request) -> Result<u64> {
        let mut bytes = vec![0; request.len.min(LONGEST_NUMBER) as usize];
        self.context.kernel.process.memory.read(request.buffer, &mut bytes)?;
        let text = str::from_utf8(&bytes).map_err(|_| Errno::INVAL)?.trim_end_matches(['\n', '\0']);
        let (digits, radix) = match text.strip_prefix("0x") {
            Some(digits) => (digits, 16),
            None => (text, if text.starts_with('0') { 8 } else { 10 }),
        };
        u64::from_str_radix(digits, radix).map_err(|_| Errno::INVAL)
    }
}

impl Context {
    /// The outcome of an `operation` that has to wait for `change`.
    pub(super) fn sleep(
        &self,
        call: &mut Call,
        change: Wait,
        operation: &'static str,
        cause: Cause,
    ) -> Incomplete {
        call.blocked = Blocked { operation, spe: Some(self.id()), cause };
        if call.interrupted { Errno::INTR.into() } else { Incomplete::WouldBlock(change) }
    }
}
