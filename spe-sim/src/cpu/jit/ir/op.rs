//! The operations of the IR.
//!
//! A *vector* is a register's 128 bits as a little-endian number, so byte `n` of the manual is host
//! byte `15 - n` and the preferred slot is the top word. A *word* is 32 bits in a general register.

use spe_isa::internal::fpscr::Rounding;

use super::ExitId;
use crate::observe::probes::AccessKind;

/// What an instruction does. Its operands are written `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// A constant vector, by its index in the function. Constants belong to no block.
    Vector(u32),
    /// A constant word.
    Word(u32),
    /// A parameter of a block.
    Param(Type),
    /// Another name for `a`, until [`super::Function::resolve_aliases`].
    Alias,

    /// A guest register, read from the register file.
    Get(u8),
    /// Its preferred slot.
    GetWord(u8),
    /// Writes `a` to the register file.
    Put(u8),

    /// The quadword at `a + offset`, in memory order.
    Load {
        offset: u32,
    },
    /// Writes `b`, in memory order, to the quadword at `a + offset`.
    Store {
        offset: u32,
    },
    /// The big-endian number at byte `at` of the quadword at `a + offset`.
    LoadField {
        offset: u32,
        at: u8,
        bytes: u8,
    },
    /// The big-endian number at `a + offset`, wrapping within its quadword.
    LoadElement {
        offset: u32,
        bytes: u8,
    },
    /// Writes the low bytes of word `b` to `a + offset`, rounded down to a multiple of `bytes`.
    StoreElement {
        offset: u32,
        bytes: u8,
    },
    /// The wrapped address of the quadword at `a + offset`, plus `b` if there is one. An access based on it
    /// adds its own offset without wrapping, so a guard must have shown that the sum stays inside local
    /// store.
    WrapAddress {
        offset: u32,
    },
    /// Not zero if code was compiled from the quadword at `a + offset`.
    IsCode {
        offset: u32,
    },

    Lanes(Lanes),
    /// Shifts every element of `a` by a constant smaller than its width.
    Shift(Shift, u8),
    /// The bits of `b` where `c` is set, and of `a` elsewhere.
    Select,
    /// The bytes of `b` where the top bit of `c`'s byte is set, and of `a` elsewhere. With AVX-512 the other
    /// bits of each byte of `c` must equal its top bit.
    BlendBytes,
    /// The byte of `a` and `b` that the low five bits of each byte of `c` index. Needs AVX-512.
    ShuffleTwo,
    /// The leading zeros of each word. Needs AVX-512.
    LeadingZeros,
    /// Rearranges the bytes of `a` and `b` by the [`super::permute::ByteMap`] in constant `c`.
    Permute,
    /// Row `a` of a table; the index wraps.
    Lookup(Table),
    /// The byte offset of row `a` in a table of this many rows; the index wraps.
    RowOffset(u8),
    /// The row at [`Op::RowOffset`] `a`.
    Row(Row),
    /// [`Lanes::ShuffleBytes`] of `b`, with the row at `a` as the control.
    ShuffleByRow(Row),
    /// [`Op::BlendBytes`] of `b` and `c`, with the row at `a` as the mask.
    BlendByRow(Row),
    /// Shifts each doubleword of `a` right by a constant, and fills it from the bottom of `b`'s. Needs AVX-512.
    FunnelShift(u8),
    /// `frest` or `frsqest`.
    Estimate(Estimate),
    /// Word `a` in the preferred slot, and zero elsewhere.
    FromWord,

    /// The preferred slot of `a`.
    Preferred,
    /// The top bits of the sixteen bytes of `a`.
    SignBits,
    Scalar(Scalar),
    /// Sign-extends the low bits of `a`.
    Extend(u8),
    /// All ones if the condition holds between words `a` and `b`, otherwise zero.
    Compare(Condition),

    /// The SPU's single precision, except that a zero may be negative. With `speculate`, the
    /// float-range pass may turn it into [`Op::HostSingle`].
    Single {
        kind: Float,
        speculate: bool,
    },
    /// The host's single precision, truncating and flushing denormals.
    HostSingle(Float),
    /// Converts singles to doubles, scaled so that both formats underflow at the same value.
    Widen,
    /// The inverse of [`Op::Widen`].
    Narrow,
    /// Removes the scale of [`Op::Widen`] from one factor, so that a product is scaled only once.
    Unscale,
    /// The host's operation on widened operands.
    Wide(Float),
    /// Clamps and truncates widened `a` to a single's range and precision. `b` and `c` are the widened
    /// extremes, positive first.
    RoundToSingle,
    /// Turns negative zeros into positive ones.
    PositiveZero,
    /// The host's double precision, in the left double's rounding mode; denormal operands count as zero.
    Double(Float),
    /// As [`Op::Double`] in this mode, for the right double alone. The rest of the result is undefined.
    RightDouble(Float, Rounding),
    /// Replaces every double NaN by the SPU's default NaN.
    DefaultNan,

    /// The value of the FPSCR.
    ReadFpscr,
    /// Sets the FPSCR to `a`.
    WriteFpscr,
    /// Makes later doubles follow the FPSCR's left rounding mode. Passes move [`Op::Double`] freely, so only a unit
    /// without any may do this.
    FollowRounding,
    /// Calls the interpreter to compute the instruction with this encoding, updating the FPSCR.
    Interpret(u32),
    /// Writes word `a` to one of the MFC's parameter channels.
    SetMfcParameter(u8),
    /// Runs the channel instruction with this encoding, writing `a`. Exits if it blocks or an exit is
    /// requested.
    Channel(u32, ExitId),
    DisableInterrupts,
    /// Keeps memory accesses in order.
    Fence,

    /// Adds to the number of instructions retired.
    Count(i32),
    /// Counts instructions. If that uses up the slice of fuel, takes another or exits.
    CheckFuel(i32, ExitId),
    /// Exits if the condition holds between words `a` and `b`.
    ExitIf(Condition, ExitId),
    /// Exits if the quadword at `a + offset` lies below the end of the highest compiled code.
    GuardStore {
        offset: u32,
        exit: ExitId,
    },
    /// Exits if `a & b` is not zero.
    ExitIfAnyBit(ExitId),
    /// Marks a state from which the interpreter can redo everything up to the next side effect. Passes insert
    /// guards that use its exit.
    Checkpoint(ExitId),
    /// Exits if the host's sticky overflow flag is set.
    ExitIfOverflowed(ExitId),
    /// Saves the instruction count, for exits that roll back to here.
    SaveFuel,
    /// Marks the end of a restartable loop, where `float_flag` inserts the one check of its floats.
    Commit(ExitId),

    /// Word `b`, with further bits set if the quadword at `a + offset` is marked for this kind of access.
    Marks {
        kind: AccessKind,
        offset: u32,
    },
    /// Exits if `a`, which [`Op::Marks`] gave, is not zero.
    ExitIfMarked(ExitId),
    /// A word of the probes' state.
    ReadProbe(ProbeField),
    /// Adds a store to the write history: one by the instruction at `pc` to `a + offset`, in epoch `b`.
    RecordStore {
        offset: u32,
        pc: u32,
    },
    /// Marks this many bytes at `a` as unwritten.
    RecordPop(u32),
    /// Adds a call with this return address to the shadow call stack. `a` is the stack pointer.
    PushCall(u32),
    /// Pops that stack if `a` is all ones. Otherwise `a` is zero.
    PopCall,
    /// Adds the unit's block with this index to the trace, with word `a` if there is one.
    Trace(u32),
}

/// What an [`Op::ReadProbe`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ProbeField {
    /// The epoch of the write history.
    Epoch,
    StackFloor,
    /// The innermost address on the shadow call stack.
    ReturnAddress,
}

/// The function that an [`Op::Estimate`] approximates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Estimate {
    Reciprocal,
    ReciprocalRoot,
}

/// How the bits of an integer are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signedness {
    Signed,
    Unsigned,
}

/// What kind of host register holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Vector,
    Word,
    /// Four doubles; see [`Op::Widen`].
    Wide,
}

/// Element-wise operations on two vectors. Compares give all ones or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lanes {
    Add8,
    Add16,
    Add32,
    Sub8,
    Sub16,
    Sub32,
    And,
    /// `!a & b`.
    AndNot,
    Or,
    Xor,
    Eq8,
    Eq16,
    Eq32,
    Gt8,
    Gt16,
    Gt32,
    GtU8,
    GtU16,
    GtU32,
    MaxU8,
    MinU8,
    Max32,
    Min32,
    MinU32,
    MaxU32,
    AverageU8,
    Mul32,
    /// The sum of each word's two signed halfword products.
    MulAdd16,
    /// The sum of each halfword's two products of an unsigned and a signed byte.
    MulAdd8,
    /// Counts are below 64, and those from 32 shift everything out.
    Shl32,
    Shr32,
    Sar32,
    /// Needs AVX-512.
    Rotate32,
    Shl64,
    Shr64,
    /// The byte of `a` that each byte of `b` indexes, or zero where its top bit is set.
    ShuffleBytes,
}

impl Lanes {
    pub(crate) fn commutes(self) -> bool {
        use Lanes::*;
        matches!(self, Add8 | Add16 | Add32 | And | Or | Xor | Eq8 | Eq16 | Eq32 | Mul32 | MulAdd16)
            || matches!(self, MaxU8 | MinU8 | Max32 | Min32 | MinU32 | MaxU32 | AverageU8)
    }

    /// The condition that it tests, and the width of its elements.
    pub(crate) fn comparison(self) -> Option<(Condition, u32)> {
        use Lanes::*;
        let condition = match self {
            Eq8 | Eq16 | Eq32 => Condition::Eq,
            Gt8 | Gt16 | Gt32 => Condition::Gt,
            GtU8 | GtU16 | GtU32 => Condition::GtUnsigned,
            _ => return None,
        };
        let width = match self {
            Eq8 | Gt8 | GtU8 => 8,
            Eq16 | Gt16 | GtU16 => 16,
            _ => 32,
        };
        Some((condition, width))
    }

    /// The operation that this does on each word, if it is one.
    pub(crate) fn scalar(self) -> Option<Scalar> {
        Some(match self {
            Lanes::Add32 => Scalar::Add,
            Lanes::Sub32 => Scalar::Sub,
            Lanes::And => Scalar::And,
            Lanes::Or => Scalar::Or,
            Lanes::Xor => Scalar::Xor,
            Lanes::Mul32 => Scalar::Mul,
            Lanes::Shl32 => Scalar::Shl,
            Lanes::Shr32 => Scalar::Shr,
            Lanes::Sar32 => Scalar::Sar,
            Lanes::Max32 => Scalar::Max,
            Lanes::Min32 => Scalar::Min,
            Lanes::MaxU32 => Scalar::MaxUnsigned,
            Lanes::MinU32 => Scalar::MinUnsigned,
            _ => return None,
        })
    }
}

/// Shifts by a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shift {
    Shl16,
    Shr16,
    Sar16,
    Shl32,
    Shr32,
    Sar32,
    Rotate32,
    Shl64,
    Shr64,
}

/// Operations on two words. Shift counts are as in [`Lanes::Shl32`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Mul,
    Shl,
    Shr,
    Sar,
    Max,
    Min,
    MaxUnsigned,
    MinUnsigned,
}

impl Scalar {
    pub(crate) fn commutes(self) -> bool {
        !matches!(self, Scalar::Sub | Scalar::Shl | Scalar::Shr | Scalar::Sar)
    }

    pub(crate) fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Scalar::Add => a.wrapping_add(b),
            Scalar::Sub => a.wrapping_sub(b),
            Scalar::And => a & b,
            Scalar::Or => a | b,
            Scalar::Xor => a ^ b,
            Scalar::Mul => a.wrapping_mul(b),
            Scalar::Shl => a.checked_shl(b).unwrap_or(0),
            Scalar::Shr => a.checked_shr(b).unwrap_or(0),
            Scalar::Sar => (a as i32 >> b.min(31)) as u32,
            Scalar::Max => (a as i32).max(b as i32) as u32,
            Scalar::Min => (a as i32).min(b as i32) as u32,
            Scalar::MaxUnsigned => a.max(b),
            Scalar::MinUnsigned => a.min(b),
        }
    }
}

/// A relation between two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    Eq,
    Ne,
    Gt,
    Le,
    GtUnsigned,
    LeUnsigned,
}

impl Condition {
    pub(crate) fn negated(self) -> Condition {
        match self {
            Condition::Eq => Condition::Ne,
            Condition::Ne => Condition::Eq,
            Condition::Gt => Condition::Le,
            Condition::Le => Condition::Gt,
            Condition::GtUnsigned => Condition::LeUnsigned,
            Condition::LeUnsigned => Condition::GtUnsigned,
        }
    }
}

/// Floating-point operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Float {
    Add,
    Sub,
    Mul,
    /// `a * b + c`.
    MulAdd,
    /// `a * b - c`.
    MulSub,
    /// `c - a * b`.
    NegMulAdd,
    Eq,
    Gt,
    /// From signed words to singles; for [`Op::Double`], from the two low singles to doubles.
    Widen,
    /// From singles to signed words; for [`Op::Double`], from doubles to the two low singles.
    Narrow,
}

impl Float {
    pub(crate) fn is_compare(self) -> bool {
        matches!(self, Float::Eq | Float::Gt)
    }

    pub(crate) fn multiplies(self) -> bool {
        matches!(self, Float::Mul | Float::MulAdd | Float::MulSub | Float::NegMulAdd)
    }
}

/// Tables of vectors, indexed by a count or by the low bits of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Table {
    /// [`Lanes::ShuffleBytes`] controls that rotate left by bytes.
    Rotate,
    /// [`Table::Rotate`] for a quadword that is still in memory order.
    RotateLoaded,
    ShiftLeft,
    ShiftRight,
    /// What `cbd`, `chd`, `cwd` or `cdd` gives, by the element's size.
    InsertControl(u8),
    /// All ones in the addressed element of this size, in memory order.
    ElementMask(u8),
}

/// Where the rows that an [`Op::RowOffset`] selects begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Row {
    pub(crate) table: Table,
    /// The row at offset zero. A table of 16 rows is stored twice over, so there this can be up to 15.
    pub(crate) first: u8,
}

impl Table {
    pub(crate) fn rows(self) -> u32 {
        if matches!(self, Table::ShiftLeft | Table::ShiftRight) { 32 } else { 16 }
    }

    /// One row, in host byte order.
    pub(crate) fn row(self, index: u32) -> [u8; 16] {
        let n = (index % self.rows()) as u8;
        std::array::from_fn(|byte| {
            let byte = byte as u8;
            match self {
                Table::Rotate => byte.wrapping_sub(n) & 15,
                Table::RotateLoaded => 15 - (byte.wrapping_sub(n) & 15),
                Table::ShiftLeft => byte.checked_sub(n).unwrap_or(0x80),
                Table::ShiftRight if byte + n < 16 => byte + n,
                Table::ShiftRight => 0x80,
                Table::InsertControl(size) if (15 - byte) / size == n / size => {
                    4u8.saturating_sub(size) + (15 - byte) % size
                }
                Table::InsertControl(_) => 0x10 + 15 - byte,
                Table::ElementMask(size) => 0xFF * u8::from(byte / size == n / size),
            }
        })
    }
}

impl Op {
    /// The type of the result, if there is one.
    pub(crate) fn result(self) -> Option<Type> {
        use Op::*;
        match self {
            Param(ty) => Some(ty),
            Word(_) | GetWord(_) | LoadField { .. } | LoadElement { .. } | IsCode { .. } => Some(Type::Word),
            Preferred | SignBits | Scalar(_) | Extend(_) | Compare(_) | Channel(..) => Some(Type::Word),
            WrapAddress { .. } | RowOffset(_) | Marks { .. } | ReadProbe(_) => Some(Type::Word),
            Widen | Unscale | RoundToSingle => Some(Type::Wide),
            Wide(kind) if !kind.is_compare() => Some(Type::Wide),
            Interpret(_) | ReadFpscr => Some(Type::Vector),
            _ if self.has_effect() => None,
            _ => Some(Type::Vector),
        }
    }

    /// Whether it must run, in order, even if nothing uses its result.
    pub(crate) fn has_effect(self) -> bool {
        use Op::*;
        self.writes_memory()
            || self.exit().is_some()
            || matches!(self, RecordStore { .. } | RecordPop(_) | PushCall(_) | PopCall | Trace(_))
            || matches!(self, ReadFpscr | WriteFpscr | FollowRounding)
            // Calls and returns change it.
            || self == ReadProbe(ProbeField::ReturnAddress)
            || matches!(
                self,
                Put(_) | Interpret(_) | SetMfcParameter(_) | Count(_) | SaveFuel | DisableInterrupts
            )
    }

    pub(crate) fn reads_memory(self) -> bool {
        matches!(self, Op::Load { .. } | Op::LoadField { .. } | Op::LoadElement { .. })
    }

    /// Whether local store may differ afterwards.
    pub(crate) fn writes_memory(self) -> bool {
        matches!(self, Op::Store { .. } | Op::StoreElement { .. } | Op::Channel(..) | Op::Fence)
    }

    /// Whether each word of the result is all ones or zero.
    pub(crate) fn gives_word_masks(self) -> bool {
        match self {
            Op::Single { kind, .. } | Op::HostSingle(kind) | Op::Wide(kind) => kind.is_compare(),
            _ => matches!(self, Op::Lanes(Lanes::Eq32 | Lanes::Gt32 | Lanes::GtU32)),
        }
    }

    pub(crate) fn is_constant(self) -> bool {
        matches!(self, Op::Vector(_) | Op::Word(_))
    }

    /// The side exit whose values it keeps alive.
    pub(crate) fn exit(self) -> Option<ExitId> {
        use Op::*;
        match self {
            Channel(_, exit)
            | CheckFuel(_, exit)
            | ExitIf(_, exit)
            | GuardStore { exit, .. }
            | ExitIfAnyBit(exit)
            | ExitIfMarked(exit)
            | Checkpoint(exit)
            | ExitIfOverflowed(exit)
            | Commit(exit) => Some(exit),
            _ => None,
        }
    }

    /// The constant part of its local-store address.
    pub(crate) fn offset_mut(&mut self) -> Option<&mut u32> {
        use Op::*;
        match self {
            Load { offset } | Store { offset } | IsCode { offset } | WrapAddress { offset } => Some(offset),
            LoadField { offset, .. } | LoadElement { offset, .. } => Some(offset),
            StoreElement { offset, .. } | GuardStore { offset, .. } => Some(offset),
            Marks { offset, .. } | RecordStore { offset, .. } => Some(offset),
            _ => None,
        }
    }
}
