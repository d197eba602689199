//! The back end for x86-64 with AVX2 and FMA. It allocates registers and emits code in one pass over the IR.

mod asm;
mod calls;
mod channels;
mod compare;
mod edges;
pub(crate) mod entries;
pub(crate) mod executable;
mod exit_map;
pub(crate) mod features;
mod float;
mod forms;
mod fpscr;
mod frame;
mod layout;
mod liveness;
pub(crate) mod native;
mod parallel_move;
mod probes;
mod regalloc;
mod routines;
mod rows;
mod scalar;
mod transfer;
mod vector;
mod wide;

use iced_x86::{Code, Register};
use spe_isa::Quad;

use self::asm::{Alignment, Arg, Asm, ChunkId, Label};
pub(crate) use self::exit_map::ExitMap;
use self::frame::field;
use self::liveness::{Liveness, Position};
use self::regalloc::{Allocation, NO_REG, Reg, RegMask, SpillState};
use crate::cpu::jit::config::{Config, HostIsa, Pass};
use crate::cpu::jit::ir::{BlockId, ExitId, Function, Value};
use crate::observe::instrumentation::Instrumentation;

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
    config: Config,
    isa: HostIsa,
    instrumentation: Instrumentation,
    unit: u32,
    asm: Asm,
    chunks: Vec<ChunkId>,
    predecessor_counts: Vec<usize>,
    exits: Vec<ExitMap>,
    constants: Vec<Quad>,

    /// The allocation with which each block starts, once an edge has decided it.
    at_start: Vec<Option<Allocation>>,
    allocation: Allocation,
    /// The register of each value: the inverse of `allocation`.
    regs: Vec<Reg>,
    /// Register hints: the register that a value has at the start of its block or of the current loop.
    hints: Vec<Reg>,
    /// The registers that are occupied at the current loop's header, which other values should avoid.
    loop_regs: RegMask,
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
pub(crate) fn emit(func: &Function, unit: u32, config: Config) -> Option<Emitted> {
    let (liveness, count) = (Liveness::new(func), func.insts.len());
    let mut asm = Asm::new();
    let alignment = |id: BlockId| {
        let is_inner_loop = func.blocks[id].preheader.is_some() && !liveness.loops[id].is_outer;
        if is_inner_loop { Alignment::Loop } else { Alignment::None }
    };
    let predecessor_counts: Vec<usize> = func.predecessors().iter().map(|before| before.len()).collect();
    let positions = if config.runs(Pass::Layout) {
        layout::positions(func, &predecessor_counts)
    } else {
        func.blocks.iter().map(|block| block.layout_key.into()).collect()
    };
    let chunks =
        positions.into_iter().enumerate().map(|(id, key)| asm.add_chunk(key, alignment(id))).collect();
    let mut emitter = Emitter {
        func,
        liveness: &liveness,
        config,
        isa: config.host_isa(),
        instrumentation: config.instrumentation,
        unit,
        asm,
        chunks,
        predecessor_counts,
        exits: Vec::new(),
        constants: Vec::new(),
        at_start: vec![None; func.blocks.len()],
        allocation: Allocation::EMPTY,
        regs: vec![NO_REG; count],
        hints: vec![NO_REG; count],
        loop_regs: 0,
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

        self.allocation.values().for_each(|(_, value)| self.regs[value.index()] = NO_REG);
        self.allocation = self.at_start[id].clone().unwrap_or(Allocation::EMPTY);
        if block.is_entry {
            let passed = (0..).zip(&block.params).filter(|(_, param)| self.last_use[param.index()] > 0);
            passed.for_each(|(reg, &param)| self.allocation.assign(reg, param, SpillState::Dirty));
        }
        self.allocation.values().for_each(|(reg, value)| self.regs[value.index()] = reg);
        self.loop_regs =
            block.header.and_then(|header| self.at_start[header].as_ref()).map_or(0, |held| held.used);

        for (&value, position) in block.insts.iter().zip(start..) {
            self.position = position;
            self.lock(func[value].operands());
            self.instruction(value);
            self.free_dead(value);
        }
        self.position = end;
        self.end_block();
        self.locked = 0;
    }

    /// Emits one instruction. Each of the groups returns whether the operation is one of its own.
    fn instruction(&mut self, value: Value) {
        let handled = self.vector(value)
            || self.scalar(value)
            || self.row(value)
            || self.float(value)
            || self.fpscr(value)
            || self.wide(value)
            || self.probe(value);
        assert!(handled, "the back end has no code for {:?}", self.func[value].op);
    }

    /// Takes the side exit if the flags meet `condition`.
    fn exit_if(&mut self, condition: iced_x86::ConditionCode, exit: ExitId) {
        let number = self.add_exit_map(exit);
        self.asm.cold_path(condition, |asm, _| take_side_exit(asm, number));
    }
}

fn take_side_exit(asm: &mut Asm, exit_number: u64) {
    asm.emit(Code::Mov_r64_imm64, &[Arg::Reg(Register::RAX), Arg::Imm64(exit_number)]);
    asm.emit(Code::Jmp_rm64, &[field!(routines.side_exit)]);
}

/// Jumps to `resume` if another slice of fuel is available, and otherwise falls through.
fn refuel(asm: &mut Asm, resume: Label) {
    asm.emit(Code::Call_rm64, &[field!(routines.refuel)]);
    asm.branch(Some(iced_x86::ConditionCode::e), resume);
}
