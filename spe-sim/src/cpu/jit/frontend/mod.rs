//! From guest code to IR.
//!
//! Guest registers become SSA values. The register file is written only where a value would
//! otherwise be lost: on leaving the unit, and on edges into code that does not read it.

mod control;
mod discover;
mod edges;
mod float;
mod integer;
mod last_iteration;
mod look_ahead;
mod loops;
mod memory;
mod needs;
mod shift;
mod switches;

use spe_isa::{Cpu, Instruction, Operand};

use self::discover::Flow;
#[cfg(test)]
pub(crate) use self::discover::MAX_INSTRUCTIONS;
pub(crate) use self::discover::MAX_PATH;
use self::edges::{Edge, OpenLoop};
use self::float::Floats;
use self::loops::Graph;
use self::needs::{Needs, RegSet, bit, members};
use super::config::{Config, Guess, Pass, Refuted};
use super::ir::builder::Builder;
use super::ir::{ExitId, Function, Op, SideExit, Value};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::Spu;

/// What to compile, and what the program holds now, from which guesses are made.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) entry: u32,
    pub(crate) ls: &'a LocalStore,
    pub(crate) spu: &'a Spu,
    pub(crate) config: Config,
    pub(crate) refuted: &'a Refuted,
}

/// A run of guest code as it was when compiled.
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

/// The number of instructions in the unit at `request.entry`.
pub(crate) fn size(request: Request<'_>) -> usize {
    discover::discover(request).iter().map(|block| block.code.len()).sum()
}

/// Translates the unit at `request.entry`.
pub(crate) fn translate(mut request: Request<'_>) -> (Function, Vec<Source>) {
    let mut blocks = discover::discover(request);
    request.config.strict_code |=
        !request.refuted.allows(Guess::StoresAboveCode) || memory::may_patch_itself(request, &blocks);
    let mut sources: Vec<Source> = Vec::new();
    for block in &blocks {
        // The instruction that is left to the interpreter counts too, or the unit would outlast it.
        let next = Some(request.ls.fetch(block.addresses().end)).filter(|&word| {
            matches!(block.flow, Flow::Interpret)
                && !request.spu.breakpoints.contains(block.addresses().end)
                && discover::compilable(word, request.config.cpu).is_none()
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
    let splits_loops = request.config.runs(Pass::LastIteration);
    if splits_loops {
        discover::copy_loop_tests(&mut blocks);
    }
    let mut graph = Graph::new(blocks);
    if splits_loops && !request.config.interruptible {
        graph = look_ahead::split_loops(graph, request.config);
    }
    let mut translator = Translator {
        request,
        needs_at_start: Needs::of_blocks(&graph, request.config),
        incoming: graph.blocks.iter().map(|_| Vec::new()).collect(),
        open_loops: graph.blocks.iter().map(|_| None).collect(),
        graph: &graph,
        ir: Builder::new(Function::default(), request.config.runs(Pass::Simplify)),
        state: State::EMPTY,
        pc: request.entry,
        needs: Needs::default(),
        floats: Floats::Checked,
        restart: None,
        widened: Vec::new(),
        has_checkpoint: false,
        may_guess: true,
    };
    translator.unit();
    (translator.ir.func, sources)
}

/// Where the guest's registers are at one point of the translation.
#[derive(Clone)]
struct State {
    /// [`Value::NONE`] for a register that is only in the register file, or is dead.
    regs: [Value; 128],
    /// The registers whose place in the register file is out of date.
    dirty: RegSet,
    /// Instructions translated since the last count.
    uncounted: i32,
}

impl State {
    const EMPTY: State = State { regs: [Value::NONE; 128], dirty: 0, uncounted: 0 };
}

struct Translator<'a> {
    request: Request<'a>,
    graph: &'a Graph,
    needs_at_start: Vec<Needs>,
    /// For each guest block, the forward edges that wait for it.
    incoming: Vec<Vec<Edge>>,
    /// Indexed by guest header.
    open_loops: Vec<Option<OpenLoop>>,
    ir: Builder,
    state: State,
    /// The instruction being translated, and what is needed before it.
    pc: u32,
    needs: Needs,
    floats: Floats,
    /// Inside a loop that is checked as a whole, the exit that goes back to its start.
    restart: Option<SideExit>,
    /// The invariants of the current loop, and their widened forms.
    widened: Vec<(Value, Value)>,
    /// Whether a checkpoint has been set since the last effect.
    has_checkpoint: bool,
    may_guess: bool,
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
    }

    /// The register's value, less any tidying of floats that later code cannot tell.
    fn get_as_needed(&mut self, reg: usize) -> Value {
        let value = self.get(reg);
        let seen_by = match self.ir.func[value].op {
            Op::PositiveZero => self.needs.beyond_singles,
            Op::DefaultNan => self.needs.beyond_doubles,
            _ => return value,
        };
        if seen_by & bit(reg) == 0 { self.ir.func[value].args[0] } else { value }
    }

    /// Brings the register file up to date for those of `regs` that are live.
    fn put(&mut self, regs: RegSet) {
        for reg in members(regs & self.state.dirty & self.needs.live()) {
            let value = self.get_as_needed(reg);
            self.effect(Op::Put(reg as u8), &[value]);
        }
        self.state.dirty &= !regs;
    }

    fn effect(&mut self, op: Op, args: &[Value]) -> Value {
        self.has_checkpoint = false;
        self.ir.append(op, args)
    }

    /// A way for the interpreter to take over at the current instruction.
    fn side_exit(&mut self, guess: Option<Guess>) -> ExitId {
        let exit = self.restart.clone().unwrap_or_else(|| self.exit_here());
        self.ir.func.exits.push(SideExit { guess, ..exit });
        self.ir.func.exits.len() as ExitId - 1
    }

    fn exit_here(&mut self) -> SideExit {
        let wanted = self.state.dirty & self.needs.live();
        let describe = |reg| {
            let value = self.get_as_needed(reg);
            // Whoever takes the exit can narrow, so that the code need not.
            (reg as u8, self.ir.func.before(Op::Narrow, value))
        };
        let regs = members(wanted).map(describe).collect();
        SideExit {
            pc: self.pc,
            uncounted: self.state.uncounted,
            rewinds: false,
            idles: false,
            regs,
            guess: None,
        }
    }

    /// Translates one instruction that is not a branch. `after` is what is needed after it.
    fn instruction(&mut self, instruction: Instruction, after: Needs) {
        let result = self
            .constant(instruction)
            .or_else(|| self.integer(instruction))
            .or_else(|| self.shift(instruction))
            .or_else(|| self.float(instruction))
            .or_else(|| self.memory(instruction, after))
            .or_else(|| self.channel_or_halt(instruction));
        if let (Some(reg), Some(value)) = (instruction.writes(), result) {
            self.set(reg, value);
        }
        debug_assert!(
            result.is_some() || instruction.writes().is_none(),
            "{instruction:?} has no translation"
        );
    }

    /// The result, if the instruction computes it from constants alone.
    fn constant(&mut self, instruction: Instruction) -> Option<Value> {
        let known = |reg: usize| {
            Some(self.state.regs[reg])
                .filter(|&value| value != Value::NONE)
                .and_then(|value| self.ir.func.as_vector(value))
        };
        let foldable = |reg| self.ir.simplify && !self.request.config.track_fpscr && known(reg).is_some();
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
