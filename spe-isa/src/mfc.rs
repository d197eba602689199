//! The commands of the memory flow controller (MFC), and the rules that they must keep.

use std::fmt;

use crate::{Ea, LsAddr};

/// The most bytes that one transfer moves, and the most that one list holds.
pub const MAX_SIZE: u32 = 0x4000;
/// How many commands the SPU's queue holds.
pub const QUEUE_DEPTH: usize = 16;

/// The tag group of a command, as a program gave it. The MFC takes 0 to 31.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub u32);

impl Tag {
    /// How many tag groups there are.
    pub const COUNT: usize = 32;

    /// Whether the MFC takes it.
    #[inline]
    pub fn is_valid(self) -> bool {
        (self.0 as usize) < Tag::COUNT
    }

    /// Its place in a table of [`Self::COUNT`] entries.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize % Tag::COUNT
    }

    /// Its bit in a tag mask or tag status.
    #[inline]
    pub fn mask(self) -> u32 {
        1 << self.index()
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The condition under which `MFC_RdTagStat` gets its next value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagRequest {
    /// At once.
    Immediate,
    /// When any tag in the mask is idle.
    Any,
    /// When all of them are.
    All,
}

impl TagRequest {
    /// What writing `value` to `MFC_WrTagUpdate` asks for, if anything.
    #[inline(always)]
    pub fn of(value: u32) -> Option<TagRequest> {
        match value {
            0 => Some(TagRequest::Immediate),
            1 => Some(TagRequest::Any),
            2 => Some(TagRequest::All),
            _ => None,
        }
    }
}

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
pub enum CommandKind {
    /// `get` or `put`.
    Transfer(Direction),
    /// `getl` or `putl`.
    List(Direction),
    /// A transfer that starts the SPU afterwards.
    TransferAndStart(Direction),
    /// `sndsig`.
    Signal,
    /// An ordering or cache command, which changes no data.
    NoData,
    /// `sdcrz`.
    Zero,
    /// `getllar`.
    GetLine,
    /// `putllc`.
    PutLineConditional,
    /// `putlluc`.
    PutLine,
    /// `putqlluc`.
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
    fn describe(self) -> Option<(&'static str, CommandKind)> {
        use Direction::{Get, Put};
        Some(match self.0 {
            0x20..=0x22 => ("put", CommandKind::Transfer(Put)),
            0x24..=0x26 => ("putl", CommandKind::List(Put)),
            0x28..=0x2A => ("put", CommandKind::TransferAndStart(Put)),
            0x30..=0x32 => ("putr", CommandKind::Transfer(Put)),
            0x34..=0x36 => ("putrl", CommandKind::List(Put)),
            0x40..=0x42 => ("get", CommandKind::Transfer(Get)),
            0x44..=0x46 => ("getl", CommandKind::List(Get)),
            0x48..=0x4A => ("get", CommandKind::TransferAndStart(Get)),
            0x80 => ("sdcrt", CommandKind::NoData),
            0x81 => ("sdcrtst", CommandKind::NoData),
            0x89 => ("sdcrz", CommandKind::Zero),
            0x8D => ("sdcrst", CommandKind::NoData),
            0x8F => ("sdcrf", CommandKind::NoData),
            0xA0..=0xA2 => ("sndsig", CommandKind::Signal),
            0xB0 => ("putlluc", CommandKind::PutLine),
            0xB4 => ("putllc", CommandKind::PutLineConditional),
            0xB8 => ("putqlluc", CommandKind::PutLineQueued),
            0xC0 => ("barrier", CommandKind::NoData),
            0xC8 => ("mfceieio", CommandKind::NoData),
            0xCC => ("mfcsync", CommandKind::NoData),
            0xD0 => ("getllar", CommandKind::GetLine),
            _ => return None,
        })
    }

    /// The direction of a plain `get` or `put`, in any ordered form.
    #[inline(always)]
    pub fn plain_direction(self) -> Option<Direction> {
        let is_form_of = |stem: Opcode| self.0.wrapping_sub(stem.0) <= 2;
        if is_form_of(Opcode::GET) {
            Some(Direction::Get)
        } else {
            is_form_of(Opcode::PUT).then_some(Direction::Put)
        }
    }

    /// Its family, if it is a command.
    #[inline]
    pub fn kind(self) -> Option<CommandKind> {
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
            CommandKind::Transfer(direction)
            | CommandKind::List(direction)
            | CommandKind::TransferAndStart(direction) => Some(direction),
            CommandKind::GetLine => Some(Direction::Get),
            CommandKind::Signal
            | CommandKind::PutLineConditional
            | CommandKind::PutLine
            | CommandKind::PutLineQueued => Some(Direction::Put),
            CommandKind::NoData | CommandKind::Zero => None,
        }
    }

    /// Whether it takes a list.
    pub fn is_list(self) -> bool {
        matches!(self.kind(), Some(CommandKind::List(_)))
    }

    /// Whether it bypasses the queue and reports through `MFC_RdAtomicStat`, not through a tag.
    pub fn is_immediate(self) -> bool {
        matches!(
            self.kind(),
            Some(CommandKind::GetLine | CommandKind::PutLineConditional | CommandKind::PutLine)
        )
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((stem, kind)) = self.describe() else { return write!(f, "opcode {:#x}", self.0) };
        let start = if matches!(kind, CommandKind::TransferAndStart(_)) { "s" } else { "" };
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
    pub ls: LsAddr,
    /// The effective address. For a list, the low word is the list's local-store address.
    pub ea: Ea,
    /// Bytes to move, or bytes of list.
    pub size: u32,
    /// The tag group.
    pub tag: Tag,
    /// The instruction that issued it; 0 in the proxy queue.
    pub pc: LsAddr,
}

/// The two command queues of an MFC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// The one that the SPU fills through its channels.
    Spu,
    /// The one that a host fills through the problem-state registers.
    Proxy,
}

impl DmaCommand {
    /// A command with 0 for its `id` and `pc`, as in the proxy queue.
    #[inline]
    pub fn new(opcode: Opcode, ls: LsAddr, ea: Ea, size: u32, tag: Tag) -> DmaCommand {
        DmaCommand { id: 0, opcode, ls, ea, size, tag, pc: LsAddr(0) }
    }

    /// Checks all that can be checked without reading a list or translating an address.
    #[inline]
    pub fn validate(&self, queue: Queue) -> Result<CommandKind, DmaError> {
        let &DmaCommand { opcode, ls, ea, size, tag, .. } = self;
        let kind = opcode.kind().ok_or(DmaError::UnknownOpcode { opcode })?;
        let allowed = match kind {
            CommandKind::Transfer(_) | CommandKind::Signal | CommandKind::NoData | CommandKind::Zero => true,
            CommandKind::TransferAndStart(_) => queue == Queue::Proxy,
            _ => queue == Queue::Spu,
        };
        if !allowed {
            return Err(DmaError::WrongQueue { opcode });
        }
        if !tag.is_valid() && !opcode.is_immediate() {
            return Err(DmaError::Tag { tag });
        }
        match kind {
            CommandKind::Signal if size != 4 => Err(DmaError::SignalSize { size }),
            CommandKind::Transfer(_) | CommandKind::TransferAndStart(_) | CommandKind::Signal => {
                check_transfer(ls, ea, size)
            }
            CommandKind::Zero if size > MAX_SIZE => Err(DmaError::TooLarge { size }),
            CommandKind::List(_) if size > MAX_SIZE || size % 8 != 0 => Err(DmaError::ListSize { size }),
            CommandKind::List(_) if ea.0 % 8 != 0 => {
                Err(DmaError::ListAlignment { list: LsAddr(ea.0 as u32) })
            }
            CommandKind::List(_) if ls.0 % 8 != 0 => Err(DmaError::LsAlignment { ls, alignment: 16 }),
            _ => Ok(()),
        }?;
        Ok(kind)
    }
}

impl fmt::Display for DmaCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &DmaCommand { opcode, ls, ea, size, tag, .. } = self;
        let size = if opcode.is_immediate() || opcode.kind() == Some(CommandKind::PutLineQueued) {
            128
        } else {
            size
        };
        match (opcode.direction(), opcode.is_list()) {
            (_, true) => write!(
                f,
                "{opcode} with a list of {size} bytes at local store {:#x} and data at {ls}",
                ea.0 as u32
            ),
            (Some(Direction::Get), _) => {
                write!(f, "{opcode} of {size} bytes from EA {ea} to local store {ls}")
            }
            (Some(Direction::Put), _) => {
                write!(f, "{opcode} of {size} bytes from local store {ls} to EA {ea}")
            }
            (None, _) if opcode.kind() == Some(CommandKind::Zero) => {
                write!(f, "{opcode} of {size} bytes at EA {ea}")
            }
            (None, _) => write!(f, "{opcode}"),
        }?;
        if opcode.is_immediate() { Ok(()) } else { write!(f, " (tag {tag})") }
    }
}

/// The rules for one transfer or list element.
#[inline(always)]
pub fn check_transfer(ls: LsAddr, ea: Ea, size: u32) -> Result<(), DmaError> {
    let alignment = size.min(16);
    match size {
        ..=MAX_SIZE if (ls.0 | ea.0 as u32 | size).is_multiple_of(16) => Ok(()),
        0 => Ok(()),
        _ if size > MAX_SIZE => Err(DmaError::TooLarge { size }),
        _ if !alignment.is_power_of_two() || size & (alignment - 1) != 0 => Err(DmaError::Size { size }),
        _ if ls.0 & (alignment - 1) != 0 => Err(DmaError::LsAlignment { ls, alignment }),
        _ if (ls.0 ^ ea.0 as u32) & 15 != 0 => Err(DmaError::OffsetsDiffer { ls, ea }),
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
    Tag { tag: Tag },
    #[error("a size must be 1, 2, 4, 8 or a multiple of 16 bytes, not {size}")]
    Size { size: u32 },
    #[error("a transfer moves at most 16384 bytes, not {size}")]
    TooLarge { size: u32 },
    #[error("a signal is 4 bytes, not {size}")]
    SignalSize { size: u32 },
    #[error("local-store address {ls} must be aligned to {alignment} bytes")]
    LsAlignment { ls: LsAddr, alignment: u32 },
    #[error("the low 4 bits of both addresses must be equal, but local store ends in {:#x} and the EA in {:#x}", ls.0 & 15, ea.0 & 15)]
    OffsetsDiffer { ls: LsAddr, ea: Ea },
    #[error("a list's size must be a multiple of 8 bytes and at most 16384, not {size}")]
    ListSize { size: u32 },
    #[error("the list at local store {list} must be aligned to 8 bytes")]
    ListAlignment { list: LsAddr },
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
