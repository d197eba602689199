//! Writes instructions of LLVM's IR.

use std::cell::Cell;
use std::ffi::c_char;
use std::ptr;

use super::Program;
use super::api::{Ref, llvm, opcode, predicate};
use super::handles::{Block, Type, Value};

const UNNAMED: *const c_char = c"".as_ptr();

/// A place in a function, and the source line of what is written there.
pub(crate) struct Builder<'a> {
    pub program: &'a Program,
    raw: Ref,
    location: Cell<Ref>,
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        llvm!(DisposeBuilder(self.raw));
    }
}

/// Places and blocks.
impl<'a> Builder<'a> {
    fn new(program: &'a Program) -> Builder<'a> {
        Builder {
            program,
            raw: llvm!(CreateBuilderInContext(program.context.raw)),
            location: Cell::new(ptr::null_mut()),
        }
    }

    /// Begins the body of a function that has none.
    pub(crate) fn defining(program: &'a Program, function: Value) -> Builder<'a> {
        let build = Builder::new(program);
        build.enter(Block(llvm!(AppendBasicBlockInContext(program.context.raw, function.0, UNNAMED))));
        build
    }

    /// Writes before an instruction, on its line.
    pub(crate) fn before(program: &'a Program, instruction: Value) -> Builder<'a> {
        let build = Builder::new(program);
        llvm!(PositionBuilderBefore(build.raw, instruction.0));
        build.locate(Some(instruction));
        build
    }

    /// Gives what follows the line of an instruction, or none.
    pub(crate) fn locate(&self, instruction: Option<Value>) {
        self.location.set(instruction.map_or(ptr::null_mut(), |it| llvm!(InstructionGetDebugLoc(it.0))));
        llvm!(SetCurrentDebugLocation2(self.raw, self.location.get()));
    }

    pub(crate) fn block(&self) -> Block {
        Block(llvm!(GetInsertBlock(self.raw)))
    }

    pub(crate) fn new_block(&self) -> Block {
        Block(llvm!(AppendBasicBlockInContext(self.program.context.raw, self.block().function().0, UNNAMED)))
    }

    /// Goes on at the end of `block`.
    pub(crate) fn enter(&self, block: Block) {
        llvm!(PositionBuilderAtEnd(self.raw, block.0));
    }

    /// Moves an instruction here. It keeps its line.
    pub(crate) fn take(&self, instruction: Value) {
        let location = llvm!(InstructionGetDebugLoc(instruction.0));
        llvm!(InstructionRemoveFromParent(instruction.0));
        llvm!(InsertIntoBuilder(self.raw, instruction.0));
        llvm!(InstructionSetDebugLoc(instruction.0, location));
    }

    /// Writes a copy of an instruction, with other operands.
    pub(crate) fn copy(&self, instruction: Value, operands: &[Value]) -> Value {
        let copy = Value(llvm!(InstructionClone(instruction.0)));
        operands.iter().enumerate().for_each(|(index, &operand)| copy.set_operand(index, operand));
        llvm!(InsertIntoBuilder(self.raw, copy.0));
        llvm!(InstructionSetDebugLoc(copy.0, self.location.get()));
        copy
    }

    /// Moves all that precedes an instruction to a new block, and goes on there. The caller must end that block.
    pub(crate) fn splitting(program: &'a Program, instruction: Value) -> Builder<'a> {
        let (build, tail) = (Builder::before(program, instruction), instruction.block());
        let blocks = tail.function().blocks();
        let head = Block(llvm!(InsertBasicBlockInContext(program.context.raw, tail.0, UNNAMED)));
        for block in blocks {
            let edges = (0..).zip(block.successors()).filter(|&(_, target)| target == tail);
            edges.for_each(|(index, _)| llvm!(SetSuccessor(block.end().0, index, head.0)));
        }
        build.enter(head);
        tail.instructions().into_iter().take_while(|&it| it != instruction).for_each(|it| build.take(it));
        build
    }

    pub(crate) fn jump(&self, target: Block) {
        llvm!(BuildBr(self.raw, target.0));
    }

    pub(crate) fn branch(&self, condition: Value, if_true: Block, if_false: Block) {
        llvm!(BuildCondBr(self.raw, condition.0, if_true.0, if_false.0));
    }

    /// Jumps to `targets[index]`, or else to `default`.
    pub(crate) fn switch(&self, index: Value, targets: &[Block], default: Block) {
        let switch = llvm!(BuildSwitch(self.raw, index.0, default.0, targets.len() as u32));
        for (number, target) in (0..).zip(targets) {
            llvm!(AddCase(switch, self.word(number).0, target.0));
        }
    }

    pub(crate) fn leave(&self, result: Option<Value>) {
        llvm!(BuildRet(self.raw, result.map_or(ptr::null_mut(), |it| it.0)));
    }

    pub(crate) fn unreachable(&self) {
        llvm!(BuildUnreachable(self.raw));
    }

    pub(crate) fn phi(&self, of: Type) -> Value {
        Value(llvm!(BuildPhi(self.raw, of.0, UNNAMED)))
    }

    /// Writes a loop that runs at least once. `body` gives the next values of its variables, and whether to go on.
    /// The result is their last values.
    pub(crate) fn repeat<const N: usize>(
        &self,
        first: [Value; N],
        body: impl FnOnce([Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (before, header) = (self.block(), self.new_block());
        self.jump(header);
        self.enter(header);
        let phis = first.map(|value| self.phi(value.of()));
        let (next, goes_on) = body(phis);
        for ((phi, first), next) in phis.into_iter().zip(first).zip(next) {
            phi.add_incoming(first, before);
            phi.add_incoming(next, self.block());
        }
        let after = self.new_block();
        self.branch(goes_on, header, after);
        self.enter(after);
        next
    }
}

/// Operations.
impl Builder<'_> {
    pub(crate) fn word(&self, number: i64) -> Value {
        self.program.int(32).constant(number)
    }

    pub(crate) fn binary(&self, code: i32, a: Value, b: Value) -> Value {
        assert_eq!(a.of(), b.of());
        Value(llvm!(BuildBinOp(self.raw, code, a.0, b.0, UNNAMED)))
    }

    /// An operation with a constant.
    pub(crate) fn with(&self, code: i32, a: Value, number: i64) -> Value {
        self.binary(code, a, a.of().constant(number))
    }

    pub(crate) fn add(&self, a: Value, b: Value) -> Value {
        self.binary(opcode::ADD, a, b)
    }

    pub(crate) fn subtract(&self, a: Value, b: Value) -> Value {
        self.binary(opcode::SUB, a, b)
    }

    pub(crate) fn negate_float(&self, a: Value) -> Value {
        Value(llvm!(BuildFNeg(self.raw, a.0, UNNAMED)))
    }

    pub(crate) fn freeze(&self, a: Value) -> Value {
        Value(llvm!(BuildFreeze(self.raw, a.0, UNNAMED)))
    }

    pub(crate) fn cast(&self, code: i32, value: Value, to: Type) -> Value {
        if value.of() == to { value } else { Value(llvm!(BuildCast(self.raw, code, value.0, to.0, UNNAMED))) }
    }

    /// Truncates integers to `bits`, or extends them by `extension`. A pointer counts as its address.
    pub(crate) fn resize(&self, extension: i32, value: Value, bits: u32) -> Value {
        let value = self.as_number(value);
        self.cast(
            if bits < value.of().bits() { opcode::TRUNC } else { extension },
            value,
            value.of().with_bits(bits),
        )
    }

    /// The address of a pointer, or else the value itself.
    pub(crate) fn as_number(&self, value: Value) -> Value {
        value.of().space().map_or(value, |_| self.cast(opcode::PTR_TO_INT, value, self.program.int(32)))
    }

    /// The same bits as another type, which may be a pointer.
    pub(crate) fn reinterpret(&self, value: Value, to: Type) -> Value {
        match to.space() {
            _ if value.of() == to => value,
            Some(_) => self.cast(opcode::INT_TO_PTR, self.as_number(value), to),
            None => self.cast(opcode::BIT_CAST, self.as_number(value), to),
        }
    }

    /// Compares integers or floats, by a predicate of their kind.
    pub(crate) fn compare(&self, predicate: i32, a: Value, b: Value) -> Value {
        assert_eq!(a.of(), b.of());
        Value(match a.of().is_float() {
            true => llvm!(BuildFCmp(self.raw, predicate, a.0, b.0, UNNAMED)),
            false => llvm!(BuildICmp(self.raw, predicate, a.0, b.0, UNNAMED)),
        })
    }

    /// Whether any bit of an integer or vector is set.
    pub(crate) fn any(&self, value: Value) -> Value {
        let bits = self.reinterpret(value, self.program.int(value.of().bits() * value.of().count()));
        self.compare(predicate::NE, bits, bits.of().zero())
    }

    pub(crate) fn select(&self, condition: Value, if_true: Value, if_false: Value) -> Value {
        assert_eq!(if_true.of(), if_false.of());
        Value(llvm!(BuildSelect(self.raw, condition.0, if_true.0, if_false.0, UNNAMED)))
    }

    pub(crate) fn extract(&self, vector: Value, index: u32) -> Value {
        Value(llvm!(BuildExtractElement(self.raw, vector.0, self.word(index.into()).0, UNNAMED)))
    }

    pub(crate) fn insert(&self, vector: Value, index: u32, element: Value) -> Value {
        Value(llvm!(BuildInsertElement(self.raw, vector.0, element.0, self.word(index.into()).0, UNNAMED)))
    }

    /// Takes elements by their numbers, which go on from `a` to `b`.
    pub(crate) fn shuffle(
        &self,
        a: Value,
        b: Value,
        mask: impl IntoIterator<Item: Into<Option<u32>>>,
    ) -> Value {
        assert_eq!(a.of(), b.of());
        let index = |it: Option<u32>| it.map_or(self.program.int(32).poison(), |it| self.word(it.into()));
        let mask: Vec<_> = mask.into_iter().map(|it| index(it.into())).collect();
        Value(llvm!(BuildShuffleVector(self.raw, a.0, b.0, Value::vector(&mask).0, UNNAMED)))
    }

    /// Takes elements of one vector, or copies of a scalar.
    pub(crate) fn pick(&self, value: Value, mask: impl IntoIterator<Item: Into<Option<u32>>>) -> Value {
        let vector =
            if value.of().is_vector() { value } else { self.insert(value.of().vector(1).poison(), 0, value) };
        self.shuffle(vector, vector.of().poison(), mask)
    }

    /// A vector of scalars, or of all the elements of vectors. Those must be a power of two in number.
    pub(crate) fn join(&self, pieces: &[Value]) -> Value {
        match pieces {
            [first, ..] if !first.of().is_vector() => {
                let empty = first.of().vector(pieces.len() as u32).poison();
                (0..).zip(pieces).fold(empty, |vector, (index, &piece)| self.insert(vector, index, piece))
            }
            &[only] => only,
            _ => {
                let (left, right) = pieces.split_at(pieces.len() / 2);
                let (left, right) = (self.join(left), self.join(right));
                self.shuffle(left, right, 0..2 * left.of().count())
            }
        }
    }

    /// Cuts a vector into `count` equal ones.
    pub(crate) fn split(&self, vector: Value, count: u32) -> Vec<Value> {
        let length = vector.of().count() / count;
        (0..count).map(|piece| self.pick(vector, piece * length..(piece + 1) * length)).collect()
    }

    /// Room in the frame of the function, which starts a quadword.
    pub(crate) fn variable(&self, of: Type) -> Value {
        let (entry, build) = (self.block().function().entry(), Builder::new(self.program));
        match entry.instructions().first() {
            Some(first) => llvm!(PositionBuilderBefore(build.raw, first.0)),
            None => build.enter(entry),
        }
        Value(llvm!(BuildAlloca(build.raw, of.0, UNNAMED))).aligned(16)
    }

    pub(crate) fn load(&self, of: Type, pointer: Value, alignment: u32) -> Value {
        Value(llvm!(BuildLoad2(self.raw, of.0, pointer.0, UNNAMED))).aligned(alignment)
    }

    pub(crate) fn store(&self, value: Value, pointer: Value, alignment: u32) -> Value {
        Value(llvm!(BuildStore(self.raw, value.0, pointer.0))).aligned(alignment)
    }

    /// A pointer plus a number of bytes.
    pub(crate) fn offset(&self, pointer: Value, bytes: Value) -> Value {
        Value(llvm!(BuildGEP2(self.raw, self.program.int(8).0, pointer.0, &raw const bytes.0, 1, UNNAMED)))
    }

    pub(crate) fn advance(&self, pointer: Value, bytes: impl Into<i64>) -> Value {
        self.offset(pointer, self.word(bytes.into()))
    }

    pub(crate) fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let (signature, count) = (llvm!(GlobalGetValueType(function.0)), arguments.len() as u32);
        assert!(
            function
                .parameters()
                .iter()
                .zip(arguments)
                .all(|(parameter, argument)| parameter.of() == argument.of())
        );
        Value(llvm!(BuildCall2(self.raw, signature, function.0, arguments.as_ptr().cast(), count, UNNAMED)))
    }

    /// The function of this name, which is declared to take these arguments if it is new.
    pub(crate) fn declare(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let types: Vec<_> = arguments.iter().map(|it| it.of()).collect();
        self.program.function_named(name).unwrap_or_else(|| self.program.add_function(name, result, &types))
    }

    pub(crate) fn call_named(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        self.call(self.declare(name, result, arguments), arguments)
    }
}
