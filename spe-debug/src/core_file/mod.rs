//! Core files: the state of a system's SPEs when one of them failed.
//!
//! The format is stored, so a change to the structs here needs a new [`VERSION`], and the old ones must still be read.

mod saver;

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use spe_isa::mfc::{Opcode, Tag, TagRequest};
use spe_isa::{LS_SIZE, LsAddr, Quad};
use spe_sim::internal::{ChannelState, Processor};
use spe_sim::{DmaCommand, Ea, SignalMode, Spe};

pub use self::saver::CoreSaver;

/// A file is this, its version and an end of line, and then a [`Core`] as JSON.
const MAGIC: &str = "cell-spe core file, version ";
const VERSION: u32 = 1;
const PAGE: u64 = 4096;
/// As many as `spe run` starts.
const MAX_SPES: usize = 256;

/// Why a core file cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum CoreError {
    /// A later release wrote it.
    #[error("it is a core file of version {0}, and this release reads version {VERSION}")]
    Version(u32),
    /// It is not as it was written.
    #[error("the core file is damaged: {0}")]
    Damaged(String),
}

impl CoreError {
    pub(crate) fn damaged(cause: impl ToString) -> CoreError {
        CoreError::Damaged(cause.to_string())
    }
}

/// Whether a file that begins with `start` is a core file.
pub fn is_core_file(start: &[u8]) -> bool {
    start.starts_with(MAGIC.as_bytes())
}

/// Bytes, which are stored in Base64.
#[derive(Clone)]
pub(crate) struct Bytes(pub(crate) Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map(Bytes).map_err(serde::de::Error::custom)
    }
}

/// Parts of a memory, by their addresses.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Pages(BTreeMap<u64, Bytes>);

impl Pages {
    /// `None` unless all the bytes are there.
    pub(crate) fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        for (offset, byte) in (0..).zip(bytes) {
            let address = address.checked_add(offset)?;
            let (start, page) = self.0.range(..=address).next_back()?;
            *byte = *page.0.get(usize::try_from(address - start).ok()?)?;
        }
        Some(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Core {
    pub(crate) failure: Failure,
    pub(crate) spes: Vec<SavedSpe>,
    /// The ELF files.
    pub(crate) programs: Vec<Bytes>,
    /// What the latest transfers touched.
    pub(crate) main_storage: Pages,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) spe: u32,
    pub(crate) report: String,
    /// Whether the cause is the instruction before the PC.
    pub(crate) is_at_previous_instruction: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSpe {
    pub(crate) id: u32,
    /// An index of [`Core::programs`].
    pub(crate) program: usize,
    pc: u32,
    srr0: u32,
    interrupts_enabled: bool,
    instructions: u64,
    registers: Bytes,
    /// `None` if the JIT has not kept its flags.
    fpscr: Option<[u32; 4]>,
    /// A page that is left out is all zeros.
    local_store: Pages,
    channels: SavedChannels,
}

#[derive(Serialize, Deserialize)]
struct SavedChannels {
    inbound: Vec<u32>,
    outbound: Option<u32>,
    interrupt: Option<u32>,
    /// The unread value of each, and whether it is in OR mode.
    signals: [(Option<u32>, bool); 2],
    pending_events: u32,
    event_mask: u32,
    decrementer: u32,
    decrementer_running: bool,
    queue: Vec<SavedCommand>,
    tag_mask: u32,
    /// As it is written to `MFC_WrTagUpdate`.
    tag_request: Option<u32>,
    tag_status: Option<u32>,
    stalled_tags: u32,
    atomic_status: Option<u32>,
    reservation: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct SavedCommand {
    opcode: u16,
    ls: u32,
    ea: u64,
    size: u32,
    tag: u32,
    pc: u32,
    is_stalled: bool,
}

impl Core {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Core, CoreError> {
        let rest =
            bytes.strip_prefix(MAGIC.as_bytes()).ok_or(CoreError::damaged("its first line is missing"))?;
        let (line, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len()));
        match String::from_utf8_lossy(line).trim().parse().map_err(CoreError::damaged)? {
            VERSION => {}
            other => return Err(CoreError::Version(other)),
        }
        let core: Core = serde_json::from_slice(body).map_err(CoreError::damaged)?;
        if core.spes.len() > MAX_SPES { Err(CoreError::damaged("it has too many SPEs")) } else { Ok(core) }
    }

    fn to_bytes(&self) -> Vec<u8> {
        format!("{MAGIC}{VERSION}\n{}\n", serde_json::to_string(self).expect("all keys are numbers")).into()
    }
}

impl SavedSpe {
    fn new(
        id: u32,
        program: usize,
        processor: &Processor,
        channels: &ChannelState,
        local_store: &[u8],
    ) -> SavedSpe {
        let pages = (0..).step_by(PAGE as usize).zip(local_store.chunks(PAGE as usize));
        let used = pages.filter(|(_, page)| page.iter().any(|&byte| byte != 0));
        let command = |&(it, is_stalled): &(DmaCommand, bool)| SavedCommand {
            opcode: it.opcode.0,
            ls: it.ls.0,
            ea: it.ea.0,
            size: it.size,
            tag: it.tag.0,
            pc: it.pc.0,
            is_stalled,
        };
        SavedSpe {
            id,
            program,
            pc: processor.pc,
            srr0: processor.srr0,
            interrupts_enabled: processor.interrupts_enabled,
            instructions: processor.instructions,
            registers: Bytes(processor.registers.iter().flat_map(|it| it.bytes()).collect()),
            fpscr: (!processor.lacks_flags).then(|| processor.fpscr.words()),
            local_store: Pages(used.map(|(address, page)| (address, Bytes(page.into()))).collect()),
            channels: SavedChannels {
                inbound: channels.inbound.clone(),
                outbound: channels.outbound,
                interrupt: channels.interrupt,
                signals: channels.signals.map(|(value, mode)| (value, mode == SignalMode::Or)),
                pending_events: channels.pending_events,
                event_mask: channels.event_mask,
                decrementer: channels.decrementer,
                decrementer_running: channels.decrementer_running,
                queue: channels.queue.iter().map(command).collect(),
                tag_mask: channels.tag_mask,
                tag_request: channels
                    .tag_request
                    .and_then(|request| (0..3).find(|&word| TagRequest::of(word) == Some(request))),
                tag_status: channels.tag_status,
                stalled_tags: channels.stalled_tags,
                atomic_status: channels.atomic_status,
                reservation: channels.reservation.map(|it| it.0),
            },
        }
    }

    /// Gives `spe` the registers and local store, and returns the state of the channels.
    pub(crate) fn restore(&self, spe: &mut Spe) -> Result<ChannelState, CoreError> {
        let registers =
            self.registers.0.as_chunks().0.iter().map(|&bytes| Quad::from_bytes(bytes)).collect::<Vec<_>>();
        let processor = Processor {
            registers: registers
                .try_into()
                .map_err(|_| CoreError::damaged("an SPE does not have 128 registers"))?,
            pc: self.pc,
            srr0: self.srr0,
            interrupts_enabled: self.interrupts_enabled,
            fpscr: Quad::from_words(self.fpscr.unwrap_or_default()),
            lacks_flags: self.fpscr.is_none(),
            instructions: self.instructions,
        };
        let mut state = spe.channel_state();
        processor.install(spe);
        for (&address, Bytes(page)) in &self.local_store.0 {
            if address.saturating_add(page.len() as u64) > LS_SIZE.into() {
                return Err(CoreError::damaged("a page lies outside local store"));
            }
            spe.handle().write_ls(address as u32, page);
        }

        let saved = &self.channels;
        let command = |it: &SavedCommand| {
            let mut command =
                DmaCommand::new(Opcode(it.opcode), LsAddr(it.ls), Ea(it.ea), it.size, Tag(it.tag));
            command.pc = LsAddr(it.pc);
            (command, it.is_stalled)
        };
        (state.inbound, state.outbound, state.interrupt) =
            (saved.inbound.clone(), saved.outbound, saved.interrupt);
        state.signals = saved
            .signals
            .map(|(value, is_or)| (value, if is_or { SignalMode::Or } else { SignalMode::Overwrite }));
        (state.pending_events, state.event_mask) = (saved.pending_events, saved.event_mask);
        (state.decrementer, state.decrementer_running) = (saved.decrementer, saved.decrementer_running);
        (state.queue, state.stalled_tags) = (saved.queue.iter().map(command).collect(), saved.stalled_tags);
        (state.tag_mask, state.tag_status) = (saved.tag_mask, saved.tag_status);
        state.tag_request = saved.tag_request.and_then(TagRequest::of);
        (state.atomic_status, state.reservation) = (saved.atomic_status, saved.reservation.map(Ea));
        Ok(state)
    }
}
