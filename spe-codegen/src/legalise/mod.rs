//! Turns operations on LLVM's types into operations on quadwords.
//!
//! A value of any type is a row of [lanes](lanes::Lanes). What the SPU has no instruction for is built from what it
//! has, or is a call of the runtime. The code is made plainly here, and [selection](crate::select) improves it.

mod bits;
mod builtins;
mod calls;
mod conversions;
mod floats;
mod integers;
mod intrinsics;
mod lanes;
mod memory;
mod switch;
mod vectors;
mod wide;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

pub(crate) use self::builtins::Builtin;
use self::lanes::Lanes;
use crate::Error;
use crate::error::Unsupported;
use crate::ir::{self, Cast, Description, Local, Operation, Scopes, Symbol};
use crate::llvm::Program;
use crate::machine::{
    Block, BlockId, Builder, Cfg, Constant, Edge, End, Function, Kind, Label, Note, Place, Value,
};

type Result<T> = std::result::Result<T, Unsupported>;

struct Legaliser<'a> {
    build: Builder<'a>,
    program: RefCell<&'a mut Program>,
    source: &'a ir::Function,
    locals: RefCell<Vec<Option<Lanes>>>,
    /// The registers of all [`Lanes`].
    registers: RefCell<Vec<Value>>,
    /// The pointer to the unnamed arguments, if the function is variadic.
    variadic: Cell<Option<Value>>,
    /// The return address.
    link: Cell<Option<Value>>,
    /// The block that declares each alias scope.
    scopes: RefCell<Vec<(Scopes, BlockId)>>,
}

pub(crate) fn legalise(
    program: &mut Program,
    symbol: Symbol,
    source: &ir::Function,
) -> std::result::Result<Function, Error> {
    let mut function = Function::default();
    function.blocks.resize(source.blocks.len(), Block::default());
    (function.prefers_size, function.scope) = (source.prefers_size, source.scope);
    function.has_dynamic_stack = source.blocks.iter().flat_map(|block| &block.code).any(memory::moves_stack);
    let legaliser = Legaliser {
        build: Builder::new(&mut function),
        program: RefCell::new(program),
        source,
        locals: RefCell::new(vec![None; source.types.len()]),
        registers: RefCell::default(),
        variadic: Cell::new(None),
        link: Cell::new(None),
        scopes: RefCell::default(),
    };
    if let Err(Unsupported(cause)) = (0..source.blocks.len()).try_for_each(|block| legaliser.block(block)) {
        let location = legaliser.build.location.get().or(source.location);
        return Err(Error::Unsupported {
            cause,
            site: program.debug.site(&program.symbols[symbol].name, location),
        });
    }
    let scopes = legaliser.scopes.take();
    forget_repeated_scopes(&mut function, &scopes);
    Ok(function)
}

/// A scope that is declared in a loop says nothing of two passes, which software pipelining brings together.
fn forget_repeated_scopes(function: &mut Function, declared: &[(Scopes, BlockId)]) {
    let cfg = Cfg::new(function);
    let mut repeated: FxHashMap<usize, Vec<(usize, usize)>> = FxHashMap::default();
    for (scopes, block) in declared {
        cfg.loops_of(*block).for_each(|it| repeated.entry(it).or_default().extend(scopes.iter()));
    }
    for &block in &cfg.order {
        let Some(repeated) = cfg.loop_of[block].and_then(|it| repeated.get(&it)) else { continue };
        for memory in function.blocks[block].code.iter_mut().filter_map(|inst| inst.memory.as_mut()) {
            let apart_from = &mut memory.aliasing.apart_from;
            *apart_from = apart_from.iter().filter(|scope| !repeated.contains(scope)).copied().collect();
        }
    }
}

impl Legaliser<'_> {
    fn get(&self, local: Local) -> Lanes {
        self.locals.borrow()[local.0].expect("a definition comes before its uses")
    }

    fn set(&self, local: Local, lanes: Lanes) {
        debug_assert_eq!(lanes.of, self.source.types[local.0]);
        self.locals.borrow_mut()[local.0] = Some(lanes);
    }

    fn block(&self, index: BlockId) -> Result<()> {
        let block = &self.source.blocks[index];
        if index == 0 {
            self.build.location.set(self.source.location);
            self.receive_parameters()?;
        }
        for &parameter in &block.parameters {
            let lanes = self.lanes_from(self.source.types[parameter.0], || self.build.new_value());
            self.build.function().blocks[index].parameters.extend(self.registers(lanes));
            self.set(parameter, lanes);
        }
        for (position, instruction) in block.code.iter().enumerate() {
            self.build.location.set(instruction.location);
            match &instruction.operation {
                Operation::Call(call) if self.is_tail_call(block, position) => {
                    self.finish(index, self.tail_call(call)?);
                    return Ok(());
                }
                Operation::DeclareScopes(scopes) => self.scopes.borrow_mut().push((scopes.clone(), index)),
                operation => {
                    let types: Vec<_> =
                        instruction.results.iter().map(|it| self.source.types[it.0]).collect();
                    let results = self.operation(operation, &types)?;
                    instruction
                        .results
                        .iter()
                        .zip(results)
                        .for_each(|(&local, lanes)| self.set(local, lanes));
                }
            }
        }
        self.build.location.set(block.end_location);
        let end = match &block.end {
            ir::End::Jump(edge) => End::Jump(self.edge(edge)),
            ir::End::Branch(condition, edges, probability) => {
                self.branch(self.get(*condition), edges.each_ref().map(|edge| self.edge(edge)), *probability)
            }
            ir::End::Switch { value, cases, default } => {
                self.switch(index, self.get(*value), cases, default);
                return Ok(());
            }
            ir::End::Return(results) => self.leave(results)?,
            ir::End::Unreachable => End::Unreachable,
        };
        self.finish(index, end);
        Ok(())
    }

    /// Gives `block` the code that has been built, and its end.
    fn finish(&self, block: BlockId, end: End) {
        let block = &mut self.build.function().blocks[block];
        (block.code, block.end, block.end_location) = (self.build.take(), end, self.build.location.get());
    }

    fn edge(&self, edge: &ir::Edge) -> Edge {
        let arguments =
            edge.arguments.iter().flat_map(|&local| self.registers(self.natural(self.get(local))));
        Edge { target: edge.target, arguments: arguments.collect() }
    }

    fn branch(&self, condition: Lanes, edges: [Edge; 2], probability: Option<f32>) -> End {
        End::Branch { condition: self.register(self.natural(condition)), edges, probability }
    }

    fn operation(&self, operation: &Operation, types: &[ir::Type]) -> Result<Vec<Lanes>> {
        let get = |local: &Local| self.get(*local);
        let result = match operation {
            Operation::Undefined => self.lanes_from(types[0], || self.build.constant(Constant::Undefined)),
            Operation::Constant(bytes) => self.constant(types[0], bytes),
            Operation::Address(symbol, offset) => self.address(*symbol, *offset),
            Operation::Allocate { size, alignment, count } => {
                self.allocate(*size, *alignment, count.as_ref().map(get))?
            }
            Operation::Integer(op, a, b) => self.integer(*op, get(a), get(b)),
            Operation::Float(op, a, b) => self.float(*op, get(a), get(b)),
            Operation::Negate(a) => self.negate_float(get(a)),
            Operation::Compare(relation, sign, a, b) => self.compare(*relation, *sign, get(a), get(b)),
            Operation::FloatCompare(relation, a, b) => self.compare_floats(*relation, get(a), get(b)),
            Operation::Cast(Cast::Resize(sign), a) => self.resize(get(a), types[0].bits(), *sign),
            Operation::Cast(Cast::ToInteger(sign), a) => self.truncate_float(get(a), types[0].bits(), *sign),
            Operation::Cast(Cast::ToFloat(sign), a) => self.convert_to_float(get(a), types[0], *sign),
            Operation::Cast(Cast::FloatResize, a) => self.resize_float(get(a), types[0]),
            Operation::Cast(Cast::Bits, a) => self.reinterpret(get(a), types[0]),
            Operation::Select(condition, a, b) => self.select(get(condition), get(a), get(b)),
            Operation::Extract { vector, index } => self.extract(get(vector), get(index)),
            Operation::Insert { vector, element, index } => {
                self.insert(get(vector), get(element), get(index))
            }
            Operation::Shuffle(a, b, picks) => self.shuffle(get(a), get(b), picks),
            Operation::Load(access) => self.load(&self.pointer(access), types[0]),
            Operation::Call(call) => return self.call(call, types),
            Operation::Intrinsic(name, arguments) => {
                return self.intrinsic(name, &arguments.iter().map(get).collect::<Vec<_>>(), types);
            }
            effect => {
                self.perform(effect);
                return Ok(Vec::new());
            }
        };
        Ok(vec![result])
    }

    /// Legalises an operation that has no result.
    fn perform(&self, operation: &Operation) {
        match operation {
            Operation::Store(access, value) => self.store(&self.pointer(access), self.get(*value)),
            Operation::CopyBytes { to, from, size, may_overlap } => {
                let routine = if *may_overlap { "memmove" } else { "memcpy" };
                self.copy_bytes(&self.pointer(to), &self.pointer(from), self.get(*size), routine);
            }
            Operation::FillBytes { to, byte, size } => {
                self.fill_bytes(&self.pointer(to), self.get(*byte), self.get(*size))
            }
            Operation::Describe(description, value) => {
                self.describe(*description, value.map(|it| self.get(it)))
            }
            _ => self.build.push(self.build.inst(Kind::Fence, None, &[])),
        }
    }

    /// An `ila` has no sign, so an address outside its object is computed from the object's.
    fn address(&self, symbol: Symbol, offset: i32) -> Lanes {
        let start = self.word_in(self.build.constant(Constant::Address(Label::Symbol(symbol), 0)));
        self.add(start, self.number(start.of, offset.into()))
    }

    fn describe(&self, description: Description, value: Option<Lanes>) {
        // A debugger can read a scalar, or lanes that lie as in memory. A mask is neither.
        let is_plain = |it: &Lanes| !it.of.is_bool() && (it.of.count == 1 || it.of.bits() == 8 * it.width);
        let value = value.filter(|it| is_plain(it) && it.of.bits().is_multiple_of(8) && it.bytes() <= 16);
        let (start, size) = value.map_or((0, 0), |it| (it.bytes() - it.of.size(), it.of.size()));
        let note = self.build.function().notes.len();
        self.build.function().notes.push(Note { description, start, size, place: Place::Nowhere });
        let register = value.map(|value| self.register(value));
        self.build.push(self.build.inst(Kind::Describe(note), None, register.as_slice()));
    }
}
