//! The assembler: collects x86-64 instructions in chunks, and links the chunks into one piece of code.

use iced_x86::{Code, ConditionCode, Encoder, Instruction, OpKind, Register};
use rustc_hash::FxHashMap;

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arg {
    Reg(Register),
    /// Base, index, scale and displacement.
    Mem(Register, Register, u8, i32),
    /// A constant in the pool in front of the code, by its offset.
    Pool(u32),
    Imm8(u8),
    Imm32(u32),
    /// 32 bits, sign-extended for a 64-bit instruction.
    Signed32(i32),
    Imm64(u64),
    /// The AVX-512 mask that governs the instruction.
    Mask(Register),
    /// The AVX-512 rounding mode that overrides the MXCSR's.
    Rounding(iced_x86::RoundingControl),
}

impl Arg {
    pub(super) fn at(base: Register, displacement: usize) -> Arg {
        Arg::Mem(base, Register::None, 1, displacement as i32)
    }

    /// Whether it is one of the vector registers 16 to 31, which only EVEX can encode.
    pub(super) fn is_high(self) -> bool {
        matches!(self, Arg::Reg(reg) if (reg.is_xmm() || reg.is_ymm()) && reg.number() >= 16)
    }
}

/// A vector instruction's VEX and EVEX forms; [`Code::INVALID`] where it lacks one.
#[derive(Clone, Copy)]
pub(super) struct Forms(pub(super) Code, pub(super) Code);

pub(super) type ChunkId = usize;

#[derive(Clone, Copy, Debug)]
pub(super) struct Label {
    chunk: ChunkId,
    offset: usize,
}

impl From<ChunkId> for Label {
    fn from(chunk: ChunkId) -> Label {
        Label { chunk, offset: 0 }
    }
}

/// Where control goes after a chunk.
#[derive(Clone, Copy, Default)]
pub(super) enum Tail {
    #[default]
    Nowhere,
    Jump(Label),
    /// To the first label if the condition holds, otherwise to the second.
    Branch(ConditionCode, Label, Label),
}

enum FixupTarget {
    Code(Label),
    Pool(u32),
}

/// A 32-bit field at `at` that is relative to `end`.
struct Fixup {
    at: usize,
    end: usize,
    to: FixupTarget,
}

/// Where a chunk may start.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Alignment {
    #[default]
    None,
    /// At a multiple of [`LOOP_ALIGNMENT`].
    Loop,
}

#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    fixups: Vec<Fixup>,
    tail: Tail,
    layout_key: u64,
    alignment: Alignment,
}

pub(super) struct Asm {
    encoder: Encoder,
    chunks: Vec<Chunk>,
    current: ChunkId,
    /// The length of the current chunk, whose bytes are in the encoder.
    length: usize,
    pool: Vec<u8>,
    pool_offsets: FxHashMap<(u128, Option<u128>), u32>,
}

/// Laid-out code, and where its chunks went.
pub(super) struct Linked {
    pub(super) bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Linked {
    pub(super) fn offset(&self, label: impl Into<Label>) -> usize {
        let label = label.into();
        self.starts[label.chunk] + label.offset
    }
}

const LOOP_ALIGNMENT: usize = 32;
/// The no-operations of one to eight bytes that the processor manuals recommend.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0F, 0x1F, 0],
    &[0x0F, 0x1F, 0x40, 0],
    &[0x0F, 0x1F, 0x44, 0, 0],
    &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
    &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
    &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
];

impl Asm {
    /// Starts in chunk 0, which comes first.
    pub(super) fn new() -> Asm {
        let (chunks, pool_offsets) = (vec![Chunk::default()], FxHashMap::default());
        Asm { encoder: Encoder::new(64), chunks, current: 0, length: 0, pool: Vec::new(), pool_offsets }
    }

    /// Chunks are laid out by `layout_key`, then in the order of their creation.
    pub(super) fn add_chunk(&mut self, layout_key: u64, alignment: Alignment) -> ChunkId {
        self.chunks.push(Chunk { layout_key, alignment, ..Chunk::default() });
        self.chunks.len() - 1
    }

    /// Continues at the end of `chunk`, and returns the chunk that was current.
    pub(super) fn switch_to(&mut self, chunk: ChunkId) -> ChunkId {
        self.chunks[self.current].bytes = self.encoder.take_buffer();
        self.length = self.chunks[chunk].bytes.len();
        self.encoder.set_buffer(std::mem::take(&mut self.chunks[chunk].bytes));
        std::mem::replace(&mut self.current, chunk)
    }

    pub(super) fn here(&self) -> Label {
        Label { chunk: self.current, offset: self.length }
    }

    pub(super) fn end_with(&mut self, tail: Tail) {
        self.chunks[self.current].tail = tail;
    }

    /// Branches, if the condition holds, to out-of-line code that `fill` emits. `fill` is given the label
    /// after the branch.
    pub(super) fn cold_path(&mut self, condition: ConditionCode, fill: impl FnOnce(&mut Asm, Label)) {
        let cold = self.add_chunk(u64::MAX, Alignment::None);
        self.branch(Some(condition), cold.into());
        let after = self.here();
        let hot = self.switch_to(cold);
        fill(self, after);
        self.switch_to(hot);
    }

    pub(super) fn constant(&mut self, bytes: [u8; 16]) -> Arg {
        self.pooled(u128::from_le_bytes(bytes), None)
    }

    pub(super) fn doubles(&mut self, [a, b, c, d]: [u64; 4]) -> Arg {
        self.pooled(u128::from(b) << 64 | u128::from(a), Some(u128::from(d) << 64 | u128::from(c)))
    }

    fn pooled(&mut self, low: u128, high: Option<u128>) -> Arg {
        Arg::Pool(*self.pool_offsets.entry((low, high)).or_insert_with(|| {
            let start = self.pool.len().next_multiple_of(if high.is_some() { 32 } else { 16 });
            self.pool.resize(start, 0);
            self.pool.extend([low].into_iter().chain(high).flat_map(u128::to_le_bytes));
            start as u32
        }))
    }

    pub(super) fn splat(&mut self, word: u32) -> Arg {
        self.constant(std::array::from_fn(|byte| word.to_le_bytes()[byte % 4]))
    }

    /// Jumps to `to`, always or on a condition.
    pub(super) fn branch(&mut self, condition: Option<ConditionCode>, to: Label) {
        let mut instruction = Instruction::default();
        instruction.set_code(condition.map_or(Code::Jmp_rel32_64, jump_code));
        instruction.set_op0_kind(OpKind::NearBranch64);
        self.encode(&instruction);
        self.chunks[self.current].fixups.push(Fixup {
            at: self.length - 4,
            end: self.length,
            to: FixupTarget::Code(to),
        });
    }

    /// Emits the VEX form where it can, because that is shorter and runs without AVX-512.
    pub(super) fn vector(&mut self, Forms(vex, evex): Forms, args: &[Arg]) {
        self.emit(
            if vex == Code::INVALID || args.iter().any(|arg| arg.is_high()) { evex } else { vex },
            args,
        );
    }

    pub(super) fn emit(&mut self, code: Code, args: &[Arg]) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        let mut pooled = None;
        for (n, &arg) in (0..).zip(args) {
            let kind = match arg {
                Arg::Reg(reg) => {
                    instruction.set_op_register(n, reg);
                    OpKind::Register
                }
                Arg::Mem(base, index, scale, displacement) => {
                    instruction.set_memory_base(base);
                    instruction.set_memory_index(index);
                    instruction.set_memory_index_scale(scale.into());
                    instruction.set_memory_displ_size(u32::from(displacement != 0));
                    instruction.set_memory_displacement64(i64::from(displacement) as u64);
                    OpKind::Memory
                }
                Arg::Pool(offset) => {
                    pooled = Some(offset);
                    instruction.set_memory_base(Register::RIP);
                    instruction.set_memory_displ_size(8);
                    OpKind::Memory
                }
                Arg::Imm8(value) => {
                    instruction.set_immediate8(value);
                    OpKind::Immediate8
                }
                Arg::Imm32(value) => {
                    instruction.set_immediate32(value);
                    OpKind::Immediate32
                }
                Arg::Signed32(value) => {
                    instruction.set_immediate32to64(value.into());
                    OpKind::Immediate32to64
                }
                Arg::Imm64(value) => {
                    instruction.set_immediate64(value);
                    OpKind::Immediate64
                }
                Arg::Rounding(control) => {
                    instruction.set_rounding_control(control);
                    continue;
                }
                Arg::Mask(mask) => {
                    instruction.set_op_mask(mask);
                    continue;
                }
            };
            instruction.set_op_kind(n, kind);
        }
        shorten_immediate(&mut instruction);
        let start = self.length;
        self.encode(&instruction);
        if let Some(offset) = pooled {
            let at = start + self.encoder.get_constant_offsets().displacement_offset();
            self.chunks[self.current].fixups.push(Fixup {
                at,
                end: self.length,
                to: FixupTarget::Pool(offset),
            });
        }
    }

    fn encode(&mut self, instruction: &Instruction) {
        match self.encoder.encode(instruction, 0) {
            Ok(length) => self.length += length,
            Err(error) => unreachable!("the JIT misused {:?}: {error}", instruction.code()),
        }
    }

    /// Jump threading: where a jump to `label` ends up, past empty chunks that only jump.
    fn destination(&self, mut label: Label) -> Label {
        while let Chunk { bytes, tail: Tail::Jump(next), .. } = &self.chunks[label.chunk]
            && bytes.is_empty()
        {
            label = *next;
        }
        label
    }

    /// Lays out the pool and then the chunks. The result runs at any address that is a multiple of 64.
    pub(super) fn link(mut self) -> Linked {
        self.switch_to(self.chunks.len() - 1);
        self.chunks[self.current].bytes = self.encoder.take_buffer();
        self.length = 0;
        let destinations: Vec<Label> = (0..self.chunks.len()).map(|id| self.destination(id.into())).collect();
        let mut order: Vec<ChunkId> =
            (0..self.chunks.len()).filter(|&id| destinations[id].chunk == id).collect();
        order.sort_by_key(|&id| self.chunks[id].layout_key);
        let whole = self.add_chunk(0, Alignment::None);
        self.current = whole;
        let mut starts = vec![0; whole];
        let pool = std::mem::take(&mut self.pool);
        self.append(&pool);
        for (n, &id) in order.iter().enumerate() {
            let chunk = std::mem::take(&mut self.chunks[id]);
            while chunk.alignment == Alignment::Loop && !self.length.is_multiple_of(LOOP_ALIGNMENT) {
                self.append(NOPS[(LOOP_ALIGNMENT - self.length % LOOP_ALIGNMENT).min(8) - 1]);
            }
            let start = self.length;
            starts[id] = start;
            self.append(&chunk.bytes);
            let moved = chunk.fixups.into_iter().map(|Fixup { at, end, to }| Fixup {
                at: start + at,
                end: start + end,
                to,
            });
            self.chunks[whole].fixups.extend(moved);
            let follows = |to: Label| {
                to.offset == 0
                    && destinations[to.chunk].offset == 0
                    && order.get(n + 1) == Some(&destinations[to.chunk].chunk)
            };
            let (conditional, rest) = match chunk.tail {
                Tail::Nowhere => (None, None),
                Tail::Jump(to) => (None, Some(to)),
                Tail::Branch(condition, taken, next) if follows(taken) => {
                    (Some((opposite(condition), next)), None)
                }
                Tail::Branch(condition, taken, next) => (Some((condition, taken)), Some(next)),
            };
            if let Some((condition, to)) = conditional {
                self.branch(Some(condition), to);
            }
            if let Some(to) = rest.filter(|&to| !follows(to)) {
                self.branch(None, to);
            }
        }
        let starts = destinations.iter().map(|to| starts[to.chunk] + to.offset).collect();
        let mut linked = Linked { bytes: self.encoder.take_buffer(), starts };
        for Fixup { at, end, to } in std::mem::take(&mut self.chunks[whole].fixups) {
            let target = match to {
                FixupTarget::Code(label) => linked.offset(label),
                FixupTarget::Pool(offset) => offset as usize,
            };
            linked.bytes[at..at + 4].copy_from_slice(&(target as i32 - end as i32).to_le_bytes());
        }
        linked
    }

    fn append(&mut self, bytes: &[u8]) {
        let mut buffer = self.encoder.take_buffer();
        buffer.extend_from_slice(bytes);
        self.length = buffer.len();
        self.encoder.set_buffer(buffer);
    }
}

/// Switches the commonest instructions to their forms with one byte of immediate, if that is enough.
fn shorten_immediate(instruction: &mut Instruction) {
    let (code, kind) = match instruction.code() {
        Code::Sub_rm64_imm32 => (Code::Sub_rm64_imm8, OpKind::Immediate8to64),
        Code::Cmp_rm32_imm32 => (Code::Cmp_rm32_imm8, OpKind::Immediate8to32),
        Code::And_rm32_imm32 => (Code::And_rm32_imm8, OpKind::Immediate8to32),
        _ => return,
    };
    if let Ok(byte) = i8::try_from(instruction.immediate32() as i32) {
        instruction.set_code(code);
        instruction.set_op1_kind(kind);
        instruction.set_immediate8(byte as u8);
    }
}

fn jump_code(condition: ConditionCode) -> Code {
    match condition {
        ConditionCode::e => Code::Je_rel32_64,
        ConditionCode::ne => Code::Jne_rel32_64,
        ConditionCode::g => Code::Jg_rel32_64,
        ConditionCode::le => Code::Jle_rel32_64,
        ConditionCode::a => Code::Ja_rel32_64,
        ConditionCode::be => Code::Jbe_rel32_64,
        ConditionCode::b => Code::Jb_rel32_64,
        ConditionCode::s => Code::Js_rel32_64,
        ConditionCode::l => Code::Jl_rel32_64,
        other => unreachable!("the JIT has no use for {other:?}"),
    }
}

fn opposite(condition: ConditionCode) -> ConditionCode {
    jump_code(condition).negate_condition_code().condition_code()
}
