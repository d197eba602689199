//! The back end for x86-64 with AVX2 and FMA, and the means to run what it makes.

mod asm;
mod edges;
mod float;
mod forms;
mod frame;
mod liveness;
pub(crate) mod native;
mod registers;
mod runtime;
mod scalar;
mod vector;
mod wide;

use iced_x86::{Code, Register};
use spe_isa::Quad;

use self::asm::{Arg, Asm, ChunkId, Label};
use self::frame::field;
use self::liveness::{Liveness, Position};
use self::registers::{Allocation, NO_REG, Place, Reg, RegMask};
use super::config::Guess;
use super::ir::{BlockId, ExitId, Function, Type, Value};

/// Where a guest register's value is at a side exit.
#[derive(Clone, Copy, Debug)]
enum Whereabouts {
    Xmm(u8),
    Slot(u32),
    /// The same for a widened value.
    Ymm(u8),
    WideSlot(u32),
    Home(u8),
    /// An index into [`Emitted::constants`].
    Constant(u32),
}

/// How to rebuild the guest's state after a side exit.
pub(crate) struct ExitMap {
    pc: u32,
    uncounted: i32,
    rewinds: bool,
    regs: Box<[(u8, Whereabouts)]>,
    pub(crate) guess: Option<Guess>,
    pub(crate) idles: bool,
}

impl ExitMap {
    pub(crate) fn size(&self) -> usize {
        size_of::<ExitMap>() + size_of_val(&*self.regs)
    }
}

/// The back end's output.
pub(crate) struct Emitted {
    pub(crate) code: Vec<u8>,
    /// Guest addresses, and the offsets of their code.
    pub(crate) entries: Vec<(u32, usize)>,
    pub(crate) exits: Vec<ExitMap>,
    pub(crate) constants: Vec<Quad>,
}

struct Emitter<'a> {
    func: &'a Function,
    liveness: &'a Liveness,
    avx512: bool,
    unit: u32,
    asm: Asm,
    chunks: Vec<ChunkId>,
    predecessor_counts: Vec<usize>,
    exits: Vec<ExitMap>,
    constants: Vec<Quad>,

    /// The allocation with which each block starts, once an edge has decided it.
    at_start: Vec<Option<Allocation>>,
    now: Allocation,
    /// The inverse of `now`, by value.
    regs: Vec<Reg>,
    /// The register that a value has at the start of its block or of the current loop.
    wanted_in: Vec<Reg>,
    /// The registers that the current loop's header wants filled.
    claimed: RegMask,
    /// The registers that the current instruction is using.
    locked: RegMask,
    slots: Vec<Option<u32>>,
    free_slots: Vec<u32>,
    slot_count: u32,

    block: BlockId,
    position: Position,
    /// The last position in the current block that needs each value.
    last_use: Vec<Position>,
}

/// Emits `func` as the unit numbered `unit`. `None` if it needs more spill slots than a frame has.
pub(crate) fn emit(func: &Function, unit: u32, avx512: bool) -> Option<Emitted> {
    let (liveness, count) = (Liveness::new(func), func.insts.len());
    let mut asm = Asm::new();
    let is_inner_loop = |id: BlockId| func.blocks[id].preheader.is_some() && !liveness.loops[id].is_outer;
    let chunks = (0..func.blocks.len())
        .map(|id| asm.add_chunk(func.blocks[id].place.into(), is_inner_loop(id)))
        .collect();
    let mut emitter = Emitter {
        func,
        liveness: &liveness,
        avx512,
        unit,
        asm,
        chunks,
        predecessor_counts: func.predecessors().iter().map(|before| before.len()).collect(),
        exits: Vec::new(),
        constants: Vec::new(),
        at_start: vec![None; func.blocks.len()],
        now: Allocation::EMPTY,
        regs: vec![NO_REG; count],
        wanted_in: vec![NO_REG; count],
        claimed: 0,
        locked: 0,
        slots: vec![None; count],
        free_slots: Vec::new(),
        slot_count: 0,
        block: 0,
        position: 0,
        last_use: vec![0; count],
    };
    (0..func.blocks.len()).for_each(|id| emitter.block(id));
    if emitter.slot_count as usize > frame::SPILL_SLOTS {
        return None;
    }
    let linked = emitter.asm.link();
    let entries =
        func.entries.iter().map(|&(pc, block)| (pc, linked.offset(emitter.chunks[block]))).collect();
    Some(Emitted { code: linked.bytes, entries, exits: emitter.exits, constants: emitter.constants })
}

impl Emitter<'_> {
    fn block(&mut self, id: BlockId) {
        let (func, block) = (self.func, &self.func.blocks[id]);
        self.block = id;
        self.asm.switch_to(self.chunks[id]);
        let (start, end) = (self.liveness.starts[id], self.liveness.starts[id + 1] - 1);
        block.params.iter().for_each(|param| self.last_use[param.index()] = 0);
        for (&value, position) in block.insts.iter().zip(start..) {
            func.uses(value).chain([value]).for_each(|used| self.last_use[used.index()] = position);
        }
        let live_out = block.successors().flat_map(|next| &self.liveness.live_in[next]).copied();
        func.end_uses(id).chain(live_out).for_each(|value| self.last_use[value.index()] = end + 1);

        self.now.values().for_each(|(_, value)| self.regs[value.index()] = NO_REG);
        self.now = self.at_start[id].clone().unwrap_or(Allocation::EMPTY);
        if block.is_entry {
            let passed = (0..).zip(&block.params).filter(|(_, param)| self.last_use[param.index()] > 0);
            passed.for_each(|(reg, &param)| self.now.assign(reg, param, false));
        }
        self.now.values().for_each(|(reg, value)| self.regs[value.index()] = reg);
        self.claimed =
            block.header.and_then(|header| self.at_start[header].as_ref()).map_or(0, |held| held.used);

        for (&value, position) in block.insts.iter().zip(start..) {
            self.position = position;
            self.lock(func[value].operands());
            self.instruction(value);
            self.retire(value);
        }
        self.position = end;
        self.end_block();
        self.locked = 0;
    }

    fn instruction(&mut self, value: Value) {
        let handled = self.vector(value) || self.scalar(value) || self.float(value) || self.wide(value);
        assert!(handled, "the back end has no code for {:?}", self.func[value].op);
    }

    /// Records where the exit's values are now, and gives the number by which the code reports it.
    fn describe_exit(&mut self, exit: ExitId) -> u64 {
        let exit = &self.func.exits[exit as usize];
        let locate = |&(reg, value): &(u8, Value)| {
            let is_wide = self.func.type_of(value) == Type::Wide;
            let whereabouts = match self.place(value) {
                Place::Reg(reg) if is_wide => Whereabouts::Ymm(reg),
                Place::Slot(slot) if is_wide => Whereabouts::WideSlot(slot),
                Place::Reg(reg) => Whereabouts::Xmm(reg),
                Place::Slot(slot) => Whereabouts::Slot(slot),
                Place::Home(reg) => Whereabouts::Home(reg),
                Place::Constant(_) | Place::Aside => {
                    self.constants.extend(self.func.as_vector(value));
                    Whereabouts::Constant(self.constants.len() as u32 - 1)
                }
            };
            (reg, whereabouts)
        };
        let regs = exit.regs.iter().map(locate).collect();
        self.exits.push(ExitMap {
            pc: exit.pc,
            uncounted: exit.uncounted,
            rewinds: exit.rewinds,
            regs,
            guess: exit.guess,
            idles: exit.idles,
        });
        u64::from(self.unit) << 32 | (self.exits.len() as u64 - 1)
    }

    /// Takes the side exit if the flags meet `condition`.
    fn leave_if(&mut self, condition: iced_x86::ConditionCode, exit: ExitId) {
        let number = self.describe_exit(exit);
        self.asm.cold_path(condition, |asm, _| leave_by(asm, number));
    }
}

fn leave_by(asm: &mut Asm, exit_number: u64) {
    asm.emit(Code::Mov_r64_imm64, &[Arg::Reg(Register::RAX), Arg::Imm64(exit_number)]);
    asm.emit(Code::Jmp_rm64, &[field!(routines.side_exit)]);
}

/// Goes on at `resume` if another slice is granted.
fn refuel(asm: &mut Asm, resume: Label) {
    asm.emit(Code::Call_rm64, &[field!(routines.refuel)]);
    asm.branch(Some(iced_x86::ConditionCode::e), resume);
}
