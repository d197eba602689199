//! The front end: translates guest code to IR.
//!
//! Guest registers become SSA values. The register file, `Spu::regs`, is written only where a value would
//! otherwise be lost: on leaving the unit, and on edges into code that does not read it.

mod block;
mod channel;
mod constants;
mod control;
mod demand;
mod discover;
mod edges;
mod effects;
mod epilogues;
mod float;
mod fpscr;
mod halved;
mod integer;
mod loops;
mod memory;
mod outline;
mod peel_multi_block;
mod peel_single_block;
mod probes;
mod reg_set;
mod shift;
mod shuffle;
mod switches;
mod sync;
mod trace;
mod write_back;

use spe_isa::{Cpu, Instruction, LsAddr, Operand};

use self::block::Flow;
use self::demand::Demand;
#[cfg(test)]
pub(crate) use self::discover::MAX_INSTRUCTIONS;
pub(crate) use self::discover::MAX_PATH;
use self::edges::{Edge, OpenLoop};
use self::epilogues::Saved;
use self::float::FloatMode;
use self::fpscr::FlagMode;
use self::halved::Halving;
use self::loops::Graph;
pub(crate) use self::outline::Outline;
use self::probes::Probing;
use self::reg_set::{RegSet, bit, members};
pub(crate) use self::trace::TraceBlocks;
use super::config::{Config, Pass};
use super::ir::builder::{Builder, Simplify};
use super::ir::{ExitId, Function, Op, SideExit, Value};
use super::speculation::{Blocklist, Speculation};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::Spu;
use crate::observe::probes::ProbeSet;

/// What to compile, and the current guest state, on whose values the compiler may speculate.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) entry: u32,
    pub(crate) ls: &'a LocalStore,
    pub(crate) spu: &'a Spu,
    pub(crate) config: Config,
    pub(crate) blocklist: &'a Blocklist,
    /// Addresses that the unit is not to go into.
    pub(crate) left_out: &'a [u32],
}

/// Whether a breakpoint or a fetch mark keeps the instruction at `pc` from being compiled.
pub(crate) fn is_trapped(spu: &Spu, ls: &LocalStore, config: Config, pc: u32) -> bool {
    spu.breakpoints.contains(pc)
        || config.instrumentation.has(ProbeSet::All) && ls.probes().is_fetch_marked(LsAddr(pc))
}

/// The front end's output.
pub(crate) struct Translation {
    pub(crate) func: Function,
    pub(crate) sources: Vec<Source>,
    pub(crate) trace: TraceBlocks,
    /// The most instructions that the unit runs between two checks of its fuel.
    pub(crate) longest_path: usize,
}

/// A contiguous range of guest code, as it was when compiled.
pub(crate) struct Source {
    pub(crate) address: u32,
    pub(crate) bytes: Vec<u8>,
}

impl Source {
    /// Whether it has an instruction that may set a flag of the FPSCR.
    pub(crate) fn has_floats(&self, cpu: Cpu) -> bool {
        let words = self.bytes.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word));
        words.filter_map(|word| Instruction::decode(word, cpu)).any(|found| float::is_float(found.op()))
    }
}

/// Translates the unit at `request.entry`.
pub(crate) fn translate(mut request: Request<'_>) -> Translation {
    let mut blocks = discover::discover(request);
    request.config.strict_code |=
        !request.blocklist.allows(Speculation::StoresAboveCode) || memory::may_patch_itself(request, &blocks);
    let mut sources: Vec<Source> = Vec::new();
    for block in &blocks {
        // Include the instruction that is left to the interpreter, so that rewriting it invalidates the unit.
        let next = Some(request.ls.fetch(block.addresses().end)).filter(|&word| {
            matches!(block.flow, Flow::Interpret)
                && !is_trapped(request.spu, request.ls, request.config, block.addresses().end)
                && discover::compilable(word, request.config).is_none()
        });
        let bytes =
            block.code.iter().map(|instruction| instruction.word()).chain(next).flat_map(u32::to_be_bytes);
        match sources.last_mut() {
            Some(last) if last.address + last.bytes.len() as u32 == block.start => last.bytes.extend(bytes),
            _ => sources.push(Source { address: block.start, bytes: bytes.collect() }),
        }
    }
    sources.retain(|source| !source.bytes.is_empty());
    switches::add_searches(request, &mut blocks);
    let peels_loops = request.config.runs(Pass::LastIteration);
    if peels_loops {
        discover::copy_loop_tests(&mut blocks);
    }
    if request.config.runs(Pass::Epilogues) && !request.config.shared_memory {
        epilogues::copy_epilogues(&mut blocks);
    }
    let mut graph = Graph::new(blocks);
    if peels_loops && !request.config.interruptible {
        graph = peel_multi_block::peel_loops(graph, request.config);
    }
    let simplify = if request.config.runs(Pass::Simplify) { Simplify::On } else { Simplify::Off };
    let mut translator = Translator {
        request,
        demand_at_start: Demand::of_blocks(&graph, request.config),
        incoming: graph.blocks.iter().map(|_| Vec::new()).collect(),
        open_loops: graph.blocks.iter().map(|_| None).collect(),
        graph: &graph,
        ir: Builder::new(Function::default(), simplify),
        state: State::EMPTY,
        pc: request.entry,
        demand: Demand::default(),
        float_mode: FloatMode::Checked,
        restart: None,
        widened: Vec::new(),
        halving: Halving::default(),
        has_checkpoint: false,
        may_speculate: true,
        probing: Probing::default(),
        flag_mode: FlagMode::Skipped,
        trace: TraceBlocks::default(),
    };
    translator.unit();
    Translation {
        func: translator.ir.func,
        sources,
        trace: translator.trace,
        longest_path: graph.longest_path(),
    }
}

/// Where the guest's registers are at one point of the translation.
#[derive(Clone)]
struct State {
    /// [`Value::NONE`] for a register that is only in the register file, or is dead.
    regs: [Value; 128],
    /// The registers whose copy in the register file is stale.
    dirty: RegSet,
    /// Instructions translated since the last [`Op::Count`].
    uncounted: i32,
    saved: Vec<Saved>,
}

impl State {
    const EMPTY: State = State { regs: [Value::NONE; 128], dirty: 0, uncounted: 0, saved: Vec::new() };
}

struct Translator<'a> {
    request: Request<'a>,
    graph: &'a Graph,
    demand_at_start: Vec<Demand>,
    /// For each guest block, the forward edges into it that have been translated so far.
    incoming: Vec<Vec<Edge>>,
    /// Indexed by guest header.
    open_loops: Vec<Option<OpenLoop>>,
    ir: Builder,
    state: State,
    /// The address of the instruction being translated, and the demand before it.
    pc: u32,
    demand: Demand,
    float_mode: FloatMode,
    /// Inside a restartable loop, the side exit that rolls back to the loop's start.
    restart: Option<SideExit>,
    /// The invariants of the current loop, and their widened forms.
    widened: Vec<(Value, Value)>,
    halving: Halving,
    /// Whether a checkpoint has been emitted since the last side effect.
    has_checkpoint: bool,
    /// False while translating a hoisted loop test, where no side exit is valid.
    may_speculate: bool,
    probing: Probing,
    flag_mode: FlagMode,
    trace: TraceBlocks,
}

impl Translator<'_> {
    fn get(&mut self, reg: usize) -> Value {
        if self.state.regs[reg] == Value::NONE {
            self.state.regs[reg] = self.ir.append(Op::Get(reg as u8), &[]);
        }
        self.state.regs[reg]
    }

    fn get_word(&mut self, reg: usize) -> Value {
        let value = self.get(reg);
        self.ir.preferred(value)
    }

    fn set(&mut self, reg: usize, value: Value) {
        self.state.regs[reg] = value;
        self.state.dirty |= bit(reg);
        if self.is_at_home(reg, value) {
            self.state.dirty &= !bit(reg);
        }
    }

    /// The register's value, without the canonicalisation of zeros or NaNs if no later reader can observe it.
    fn get_demanded(&mut self, reg: usize) -> Value {
        let value = self.get(reg);
        let demanded_exactly = match self.ir.func[value].op {
            Op::PositiveZero => self.demand.exact_zeros,
            Op::DefaultNan => self.demand.exact_nans,
            _ => return value,
        };
        if demanded_exactly & bit(reg) == 0 { self.ir.func[value].args[0] } else { value }
    }

    /// Brings the register file up to date for those of `regs` that are live.
    fn put(&mut self, regs: RegSet) {
        for reg in members(regs & self.state.dirty & self.demand.live()) {
            let value = self.get_demanded(reg);
            self.effect(Op::Put(reg as u8), &[value]);
        }
        self.note_write_back(regs & self.state.dirty);
        self.state.dirty &= !regs;
    }

    /// Appends an instruction with a side effect, past which no earlier checkpoint is valid.
    fn effect(&mut self, op: Op, args: &[Value]) -> Value {
        if op.writes_memory() && !matches!(op, Op::Store { .. }) {
            self.state.saved.clear();
        }
        self.guard_marks();
        (self.has_checkpoint, self.probing.rollback) = (false, None);
        self.ir.append(op, args)
    }

    /// Adds a side exit to the interpreter: at the current instruction, or at the start of a restartable
    /// loop.
    fn side_exit(&mut self, speculation: Option<Speculation>) -> ExitId {
        let exit = self.restart.clone().unwrap_or_else(|| self.exit_here());
        self.add_exit(SideExit { speculation, ..exit })
    }

    fn add_exit(&mut self, exit: SideExit) -> ExitId {
        self.ir.func.exits.push(exit);
        self.ir.func.exits.len() as ExitId - 1
    }

    fn exit_here(&mut self) -> SideExit {
        let wanted = self.state.dirty & self.demand.live();
        let halved = self.halved_among(wanted);
        let describe = |reg| {
            let half = self.halving.source_of(self.state.regs[reg]);
            let value = half.unwrap_or_else(|| self.get_demanded(reg));
            // The exit map can hold a widened or halved value, so the hot path need not convert it.
            (reg as u8, self.ir.func.strip(Op::Narrow, value))
        };
        let regs = members(wanted).map(describe).collect();
        SideExit {
            pc: self.pc,
            uncounted: self.state.uncounted,
            rolls_back: false,
            is_spin_wait: false,
            regs,
            halved,
            untraced: self.trace.add_untraced(self.pc),
            speculation: None,
        }
    }

    /// Translates one instruction that is not a branch. `after` is the demand after it.
    fn instruction(&mut self, instruction: Instruction, after: Demand) {
        let result = self
            .constant(instruction)
            .or_else(|| self.integer(instruction))
            .or_else(|| self.shift(instruction))
            .or_else(|| self.shuffle(instruction))
            .or_else(|| self.float(instruction))
            .or_else(|| self.memory(instruction, after))
            .or_else(|| self.sync(instruction))
            .or_else(|| self.channel_or_halt(instruction));
        if let (Some(reg), Some(value)) = (instruction.writes(), result) {
            self.set(reg, value);
        }
        debug_assert!(
            result.is_some() || instruction.writes().is_none(),
            "{instruction:?} has no translation"
        );
    }

    /// Constant folding: the result, if all of the instruction's operands are constants.
    fn constant(&mut self, instruction: Instruction) -> Option<Value> {
        let known = |reg: usize| {
            Some(self.state.regs[reg])
                .filter(|&value| value != Value::NONE)
                .and_then(|value| self.ir.func.as_vector(value))
        };
        let may_raise = self.request.config.track_fpscr && float::is_float(instruction.op());
        let foldable = |reg| self.ir.simplify && !may_raise && known(reg).is_some();
        if !instruction.reads().all(foldable) {
            return None;
        }
        let [a, b, c] =
            [instruction.ra(), instruction.rb(), instruction.rc()].map(|reg| known(reg).unwrap_or_default());
        let result = crate::cpu::interp::compute(instruction, a, b, c, &mut Default::default())?;
        Some(self.ir.func.vector(result))
    }

    /// Registers RA, RB and RC (or RT), each [`Value::NONE`] unless the instruction reads it.
    fn operands(&mut self, instruction: Instruction) -> [Value; 3] {
        let mut values = [Value::NONE; 3];
        for operand in instruction.op().spec().operands {
            match operand {
                Operand::Ra | Operand::ByteOffset | Operand::QuadOffset => {
                    values[0] = self.get(instruction.ra())
                }
                Operand::Rb => values[1] = self.get(instruction.rb()),
                Operand::Rc | Operand::RtIn | Operand::RtInOut => values[2] = self.get(instruction.rc()),
                _ => {}
            }
        }
        values
    }
}
