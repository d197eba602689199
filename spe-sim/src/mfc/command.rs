//! MFC commands, and the rules that they must keep.

use std::fmt;

use crate::Ea;

/// The most bytes that one transfer moves, and the most that one list holds.
pub(crate) const MAX_SIZE: u32 = 0x4000;

/// Which way data moves, as the SPE sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From main storage to local store.
    Get,
    /// From local store to main storage.
    Put,
}

/// What a command waits for, and what it holds back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DmaOrder {
    /// Nothing.
    Unordered,
    /// It waits for earlier commands with its tag.
    Fence,
    /// It and all later commands with its tag wait for the earlier ones with that tag.
    TagBarrier,
    /// It and all later commands wait for all earlier ones.
    QueueBarrier,
}

/// The low 16 bits of a word written to `MFC_Cmd`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Opcode(pub u16);

/// The family of an opcode, without its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Transfer(Direction),
    List(Direction),
    /// A transfer that starts the SPU afterwards.
    TransferAndStart(Direction),
    Signal,
    /// An ordering or cache command, which changes no data.
    NoData,
    Zero,
    GetLine,
    PutLineConditional,
    PutLine,
    PutLineQueued,
}

impl Opcode {
    /// `put`.
    pub const PUT: Opcode = Opcode(0x20);
    /// `get`.
    pub const GET: Opcode = Opcode(0x40);

    /// The `f` form of a put, get or `sndsig`.
    #[must_use]
    pub fn fenced(self) -> Opcode {
        Opcode(self.0 | 2)
    }

    /// The `b` form of a put, get or `sndsig`.
    #[must_use]
    pub fn with_barrier(self) -> Opcode {
        Opcode(self.0 | 1)
    }

    /// The stem of the name, and the family. A stem with modifiers leaves the low two bits to them.
    #[inline]
    fn describe(self) -> Option<(&'static str, Kind)> {
        use Direction::{Get, Put};
        Some(match self.0 {
            0x20..=0x22 => ("put", Kind::Transfer(Put)),
            0x24..=0x26 => ("putl", Kind::List(Put)),
            0x28..=0x2A => ("put", Kind::TransferAndStart(Put)),
            0x30..=0x32 => ("putr", Kind::Transfer(Put)),
            0x34..=0x36 => ("putrl", Kind::List(Put)),
            0x40..=0x42 => ("get", Kind::Transfer(Get)),
            0x44..=0x46 => ("getl", Kind::List(Get)),
            0x48..=0x4A => ("get", Kind::TransferAndStart(Get)),
            0x80 => ("sdcrt", Kind::NoData),
            0x81 => ("sdcrtst", Kind::NoData),
            0x89 => ("sdcrz", Kind::Zero),
            0x8D => ("sdcrst", Kind::NoData),
            0x8F => ("sdcrf", Kind::NoData),
            0xA0..=0xA2 => ("sndsig", Kind::Signal),
            0xB0 => ("putlluc", Kind::PutLine),
            0xB4 => ("putllc", Kind::PutLineConditional),
            0xB8 => ("putqlluc", Kind::PutLineQueued),
            0xC0 => ("barrier", Kind::NoData),
            0xC8 => ("mfceieio", Kind::NoData),
            0xCC => ("mfcsync", Kind::NoData),
            0xD0 => ("getllar", Kind::GetLine),
            _ => return None,
        })
    }

    /// The direction of a plain `get` or `put`, in any ordered form.
    #[inline(always)]
    pub(crate) fn plain_direction(self) -> Option<Direction> {
        let is_form_of = |stem: Opcode| self.0.wrapping_sub(stem.0) <= 2;
        if is_form_of(Opcode::GET) {
            Some(Direction::Get)
        } else {
            is_form_of(Opcode::PUT).then_some(Direction::Put)
        }
    }

    #[inline]
    pub(crate) fn kind(self) -> Option<Kind> {
        self.describe().map(|(_, kind)| kind)
    }

    /// The `b` (1) or `f` (2) modifier. Cache commands use the same bits for something else.
    fn modifier(self) -> u16 {
        if self.0 & 0xF0 == 0x80 { 0 } else { self.0 & 3 }
    }

    /// How a Cell orders it, which is more than the architecture promises for `mfceieio` and `mfcsync`.
    pub fn order_on_chip(self) -> DmaOrder {
        if matches!(self.0, 0xC8 | 0xCC) { DmaOrder::QueueBarrier } else { self.order() }
    }

    /// How the architecture promises to order it in its queue.
    pub fn order(self) -> DmaOrder {
        match (self.0, self.modifier()) {
            (0xC0, _) => DmaOrder::QueueBarrier,
            (0xC8 | 0xCC, _) | (_, 1) => DmaOrder::TagBarrier,
            (0xB8, _) | (_, 2) => DmaOrder::Fence,
            _ => DmaOrder::Unordered,
        }
    }

    /// Which way it moves data between local store and main storage, if it does.
    pub fn direction(self) -> Option<Direction> {
        match self.kind()? {
            Kind::Transfer(way) | Kind::List(way) | Kind::TransferAndStart(way) => Some(way),
            Kind::GetLine => Some(Direction::Get),
            Kind::Signal | Kind::PutLineConditional | Kind::PutLine | Kind::PutLineQueued => {
                Some(Direction::Put)
            }
            Kind::NoData | Kind::Zero => None,
        }
    }

    /// Whether it takes a list.
    pub fn is_list(self) -> bool {
        matches!(self.kind(), Some(Kind::List(_)))
    }

    /// Whether it bypasses the queue and reports through `MFC_RdAtomicStat`, not through a tag.
    pub fn is_immediate(self) -> bool {
        matches!(self.kind(), Some(Kind::GetLine | Kind::PutLineConditional | Kind::PutLine))
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((stem, kind)) = self.describe() else { return write!(f, "opcode {:#x}", self.0) };
        let start = if matches!(kind, Kind::TransferAndStart(_)) { "s" } else { "" };
        write!(f, "{stem}{}{start}", ["", "b", "f"][usize::from(self.modifier())])
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A command, as it was issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DmaCommand {
    /// Its place among the commands of its SPU, from 0.
    pub id: u64,
    /// What it does.
    pub opcode: Opcode,
    /// The local-store address of the data.
    pub ls: u32,
    /// The effective address. For a list, the low word is the list's local-store address.
    pub ea: Ea,
    /// Bytes to move, or bytes of list.
    pub size: u32,
    /// The tag group.
    pub tag: u32,
    /// The instruction that issued it; 0 in the proxy queue.
    pub pc: u32,
}

/// The two command queues of an MFC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    Spu,
    Proxy,
}

impl DmaCommand {
    /// A command for [`SpeHandle::proxy_dma`](crate::SpeHandle::proxy_dma).
    pub fn new(opcode: Opcode, ls: u32, ea: Ea, size: u32, tag: u32) -> DmaCommand {
        DmaCommand { id: 0, opcode, ls, ea, size, tag, pc: 0 }
    }

    /// Checks all that can be checked without reading a list or translating an address.
    #[inline]
    pub(crate) fn validate(&self, queue: Queue) -> Result<Kind, DmaError> {
        let &DmaCommand { opcode, ls, ea, size, tag, .. } = self;
        let kind = opcode.kind().ok_or(DmaError::UnknownOpcode { opcode })?;
        let allowed = match kind {
            Kind::Transfer(_) | Kind::Signal | Kind::NoData | Kind::Zero => true,
            Kind::TransferAndStart(_) => queue == Queue::Proxy,
            _ => queue == Queue::Spu,
        };
        if !allowed {
            return Err(DmaError::WrongQueue { opcode });
        }
        if tag > 31 && !opcode.is_immediate() {
            return Err(DmaError::Tag { tag });
        }
        match kind {
            Kind::Signal if size != 4 => Err(DmaError::SignalSize { size }),
            Kind::Transfer(_) | Kind::TransferAndStart(_) | Kind::Signal => check_transfer(ls, ea, size),
            Kind::Zero if size > MAX_SIZE => Err(DmaError::TooLarge { size }),
            Kind::List(_) if size > MAX_SIZE || size % 8 != 0 => Err(DmaError::ListSize { size }),
            Kind::List(_) if ea.0 % 8 != 0 => Err(DmaError::ListAlignment { list: ea.0 as u32 }),
            Kind::List(_) if ls % 8 != 0 => Err(DmaError::LsAlignment { ls, alignment: 16 }),
            _ => Ok(()),
        }?;
        Ok(kind)
    }
}

impl fmt::Display for DmaCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &DmaCommand { opcode, ls, ea, size, tag, .. } = self;
        let size =
            if opcode.is_immediate() || opcode.kind() == Some(Kind::PutLineQueued) { 128 } else { size };
        match (opcode.direction(), opcode.is_list()) {
            (_, true) => write!(
                f,
                "{opcode} with a list of {size} bytes at local store {:#x} and data at {ls:#x}",
                ea.0 as u32
            ),
            (Some(Direction::Get), _) => {
                write!(f, "{opcode} of {size} bytes from EA {ea} to local store {ls:#x}")
            }
            (Some(Direction::Put), _) => {
                write!(f, "{opcode} of {size} bytes from local store {ls:#x} to EA {ea}")
            }
            (None, _) if opcode.kind() == Some(Kind::Zero) => {
                write!(f, "{opcode} of {size} bytes at EA {ea}")
            }
            (None, _) => write!(f, "{opcode}"),
        }?;
        if opcode.is_immediate() { Ok(()) } else { write!(f, " (tag {tag})") }
    }
}

/// The rules for one transfer or list element.
#[inline(always)]
pub(crate) fn check_transfer(ls: u32, ea: Ea, size: u32) -> Result<(), DmaError> {
    let alignment = size.min(16);
    match size {
        ..=MAX_SIZE if (ls | ea.0 as u32 | size).is_multiple_of(16) => Ok(()),
        0 => Ok(()),
        _ if size > MAX_SIZE => Err(DmaError::TooLarge { size }),
        _ if !alignment.is_power_of_two() || size & (alignment - 1) != 0 => Err(DmaError::Size { size }),
        _ if ls & (alignment - 1) != 0 => Err(DmaError::LsAlignment { ls, alignment }),
        _ if (ls ^ ea.0 as u32) & 15 != 0 => Err(DmaError::OffsetsDiffer { ls, ea }),
        _ => Ok(()),
    }
}

/// The rule that a command broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum DmaError {
    #[error("{opcode} is not an MFC command")]
    UnknownOpcode { opcode: Opcode },
    #[error("{opcode} is not allowed in this queue")]
    WrongQueue { opcode: Opcode },
    #[error("a tag must be 0 to 31, not {tag}")]
    Tag { tag: u32 },
    #[error("a size must be 1, 2, 4, 8 or a multiple of 16 bytes, not {size}")]
    Size { size: u32 },
    #[error("a transfer moves at most 16384 bytes, not {size}")]
    TooLarge { size: u32 },
    #[error("a signal is 4 bytes, not {size}")]
    SignalSize { size: u32 },
    #[error("local-store address {ls:#x} must be aligned to {alignment} bytes")]
    LsAlignment { ls: u32, alignment: u32 },
    #[error("the low 4 bits of both addresses must be equal, but local store ends in {:#x} and the EA in {:#x}", ls & 15, ea.0 & 15)]
    OffsetsDiffer { ls: u32, ea: Ea },
    #[error("a list's size must be a multiple of 8 bytes and at most 16384, not {size}")]
    ListSize { size: u32 },
    #[error("the list at local store {list:#x} must be aligned to 8 bytes")]
    ListAlignment { list: u32 },
    #[error("a list element must not cross a 4 GiB boundary, as {size} bytes at EA {ea} do")]
    Crosses4GiB { ea: Ea, size: u32 },
    /// `nearest` is the address and length of the closest buffer below.
    #[error("nothing is mapped at EA {ea}")]
    Unmapped { ea: Ea, nearest: Option<(Ea, u64)> },
    #[error("the memory at EA {ea} is not mapped or does not allow this access")]
    Protected { ea: Ea },
    #[error(
        "the transfer at EA {ea} goes past the end of the file that is mapped there, or the disk is full"
    )]
    BeyondFile { ea: Ea },
}

/// The interrupt with which the hardware reports a [`DmaError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DmaErrorClass {
    /// libspe2's `SPE_INVALID_DMA`.
    InvalidCommand,
    /// libspe2's `SPE_DMA_ALIGNMENT`.
    Alignment,
    /// libspe2's `SPE_DMA_STORAGE`. Running the SPE again retries the command.
    Storage,
}

impl DmaError {
    /// How the hardware reports it.
    pub fn class(&self) -> DmaErrorClass {
        match self {
            DmaError::UnknownOpcode { .. } | DmaError::WrongQueue { .. } | DmaError::Tag { .. } => {
                DmaErrorClass::InvalidCommand
            }
            DmaError::Unmapped { .. } | DmaError::Protected { .. } | DmaError::BeyondFile { .. } => {
                DmaErrorClass::Storage
            }
            _ => DmaErrorClass::Alignment,
        }
    }
}
