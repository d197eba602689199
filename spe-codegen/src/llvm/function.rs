//! Reads a function: its blocks, its values, and what they say about the source's variables.

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;
use super::api::{self, Ref, WHOLE_FUNCTION, list, llvm, opcode, owned, type_kind, value_kind};
use super::lifetimes::{SharedPlace, shared_places};
use super::types::{is_aggregate, member_count, simple};
use crate::Error;
use crate::debug::Location;
use crate::error::{Unsupported, unsupported};
use crate::ir::{Block, Description, Edge, End, Function, Instruction, Local, Operation, Type};

pub(super) type Result<T> = std::result::Result<T, Unsupported>;

pub(super) struct Reader<'a> {
    pub program: &'a mut Program,
    pub raw: Ref,
    pub function: Function,
    pub values: FxHashMap<Ref, Vec<Local>>,
    pub shared: FxHashMap<Ref, SharedPlace>,
    blocks: FxHashMap<Ref, usize>,
    /// The block being read.
    pub block: Ref,
    code: Vec<Instruction>,
    /// The definitions of constants, which go first in the function.
    constants: Vec<Instruction>,
    location: Location,
}

pub(super) fn read(program: &mut Program, raw: Ref) -> std::result::Result<Function, Error> {
    let scope = program.node(llvm!(GetSubprogram(raw)));
    let has =
        |name| !llvm!(GetEnumAttributeAtIndex(raw, WHOLE_FUNCTION, api::attribute_kind(name))).is_null();
    let prefers_size = ["optsize", "minsize", "cold", "optnone"].into_iter().any(has);
    let mut reader = Reader {
        program,
        raw,
        function: Function { prefers_size, scope, location: scope, ..Function::default() },
        values: FxHashMap::default(),
        shared: FxHashMap::default(),
        blocks: FxHashMap::default(),
        block: llvm!(GetEntryBasicBlock(raw)),
        code: Vec::new(),
        constants: Vec::new(),
        location: scope,
    };
    match reader.read_body() {
        Ok(()) => Ok(reader.function),
        Err(Unsupported(cause)) => {
            let site = reader.program.debug.site(&api::name(raw), reader.location.or(scope));
            Err(Error::Unsupported { cause, site })
        }
    }
}

/// The blocks that control can reach next. Nothing unwinds, so an `invoke` has one.
pub(super) fn successors(block: Ref) -> Vec<Ref> {
    let end = llvm!(GetBasicBlockTerminator(block));
    let count =
        if llvm!(GetInstructionOpcode(end)) == opcode::INVOKE { 1 } else { llvm!(GetNumSuccessors(end)) };
    (0..count).map(|index| llvm!(GetSuccessor(end, index))).collect()
}

pub(super) fn reverse_postorder(entry: Ref) -> Vec<Ref> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([entry]));
    let mut path = vec![(entry, successors(entry))];
    while let Some((block, rest)) = path.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => path.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

pub(super) fn instructions(block: Ref) -> impl Iterator<Item = Ref> {
    list(llvm!(GetFirstInstruction(block)), |it| llvm!(GetNextInstruction(it)))
}

fn is_phi(&instruction: &Ref) -> bool {
    llvm!(GetInstructionOpcode(instruction)) == opcode::PHI
}

impl Reader<'_> {
    fn read_body(&mut self) -> Result<()> {
        self.read_parameters()?;
        let order = reverse_postorder(self.block);
        self.shared = shared_places(self.program, &order);
        self.blocks = order.iter().copied().zip(0..).collect();
        for block in order {
            self.block = block;
            let mut parameters = Vec::new();
            for instruction in instructions(block) {
                self.location = self.program.node(llvm!(InstructionGetDebugLoc(instruction)));
                if is_phi(&instruction) {
                    let results = self.declare(instruction)?;
                    parameters.extend(results);
                    continue;
                }
                for record in list(llvm!(GetFirstDbgRecord(instruction)), |it| llvm!(GetNextDbgRecord(it))) {
                    self.read_record(record);
                }
                if instruction != llvm!(GetBasicBlockTerminator(block)) {
                    let results =
                        self.read_instruction(instruction, llvm!(GetInstructionOpcode(instruction)))?;
                    self.values.insert(instruction, results);
                    continue;
                }
                let end = self.read_end(instruction)?;
                let (parameters, code) = (mem::take(&mut parameters), mem::take(&mut self.code));
                self.function.blocks.push(Block { parameters, code, end, end_location: self.location });
            }
        }
        self.function.blocks[0].code.splice(..0, mem::take(&mut self.constants));
        Ok(())
    }

    fn read_end(&mut self, end: Ref) -> Result<End> {
        let targets = successors(self.block);
        let code = llvm!(GetInstructionOpcode(end));
        if code == opcode::INVOKE {
            let results = self.read_call(end)?;
            self.values.insert(end, results);
        }
        let mut edges = targets.iter().map(|&target| self.edge(target)).collect::<Result<Vec<_>>>()?;
        Ok(match code {
            opcode::RET => End::Return(self.read_results(end)?),
            opcode::UNREACHABLE => End::Unreachable,
            opcode::INVOKE | opcode::BR | opcode::UNCOND_BR | opcode::COND_BR => match edges.try_into() {
                Ok(both) => {
                    End::Branch(self.one(llvm!(GetCondition(end)))?, both, self.program.probability(end))
                }
                Err(mut one) => End::Jump(one.remove(0)),
            },
            opcode::SWITCH => {
                let default = edges.remove(0);
                let case = |(edge, index)| Ok((self.one(llvm!(GetSwitchCaseValue(end, index)))?, edge));
                let cases = edges.into_iter().zip(1..).map(case).collect::<Result<_>>()?;
                End::Switch { value: self.one(llvm!(GetOperand(end, 0)))?, cases, default }
            }
            opcode::INDIRECT_BR => {
                let Some(default) = edges.pop() else { return Ok(End::Unreachable) };
                let mut seen = FxHashSet::default();
                let mut cases = Vec::new();
                for (target, edge) in
                    targets.into_iter().zip(edges).filter(|&(target, _)| seen.insert(target))
                {
                    let label = self.program.label(target);
                    cases.push((self.word(label), edge));
                }
                End::Switch { value: self.one(llvm!(GetOperand(end, 0)))?, cases, default }
            }
            _ => return unknown(end),
        })
    }

    fn edge(&mut self, target: Ref) -> Result<Edge> {
        let mut arguments = Vec::new();
        for phi in instructions(target).take_while(is_phi) {
            let index =
                (0..llvm!(CountIncoming(phi))).find(|&it| llvm!(GetIncomingBlock(phi, it)) == self.block);
            let index = index.expect("a verified phi has a value for each predecessor");
            arguments.extend(self.value(llvm!(GetIncomingValue(phi, index)))?);
        }
        Ok(Edge { target: self.blocks[&target], arguments })
    }

    /// Notes which value a variable of the source has from here on.
    fn read_record(&mut self, record: Ref) {
        const LABEL: i32 = 0;
        const DECLARE: i32 = 1;
        let kind = llvm!(DbgRecordGetKind(record));
        if kind == LABEL {
            return;
        }
        let Some(variable) = self.program.node(llvm!(DbgVariableRecordGetVariable(record))) else { return };
        let location = self.program.node(llvm!(DbgRecordGetDebugLoc(record)));
        let inlined_at = location.and_then(|location| self.program.debug[location].link("inlinedAt"));
        let text = self.program.print(llvm!(DbgVariableRecordGetExpression(record)));
        let text = text.split(['(', ')']).nth(1).unwrap_or_default();
        let mut steps: Vec<_> = text.split(", ").filter(|step| !step.is_empty()).collect();
        let mut fragment = None;
        if let [.., "DW_OP_LLVM_fragment", offset, size] = steps[..] {
            let in_bytes =
                |bits: &str| bits.parse().ok().filter(|bits: &u32| bits.is_multiple_of(8)).map(|it| it / 8);
            let Some(part) = in_bytes(offset).zip(in_bytes(size)) else { return };
            fragment = Some(part);
            steps.truncate(steps.len() - 3);
        }
        let is_indirect = match steps[..] {
            [] => Some(kind == DECLARE),
            ["DW_OP_deref"] if kind != DECLARE => Some(true),
            _ => None,
        };
        let value = is_indirect.and_then(|_| api::some(llvm!(DbgVariableRecordGetValue(record, 0))));
        let locals = value.filter(|&value| llvm!(IsUndef(value)) == 0).and_then(|value| {
            // Describing an address must not pull its symbol into the program.
            let is_number = matches!(llvm!(GetValueKind(value)), value_kind::INTEGER | value_kind::FLOAT);
            if is_number { self.value(value).ok() } else { self.values.get(&value).cloned() }
        });
        let description =
            Description { variable, inlined_at, fragment, is_indirect: is_indirect == Some(true) };
        let local = locals.filter(|locals| locals.len() == 1).map(|locals| locals[0]);
        self.perform(Operation::Describe(description, local));
    }

    pub(super) fn local(&mut self, of: Type) -> Local {
        self.function.types.push(of);
        Local(self.function.types.len() - 1)
    }

    pub(super) fn type_of(&self, local: Local) -> Type {
        self.function.types[local.0]
    }

    /// Makes the locals for the fields of a value.
    pub(super) fn declare(&mut self, value: Ref) -> Result<Vec<Local>> {
        let fields = self.program.fields(llvm!(TypeOf(value)))?;
        let locals: Vec<_> = fields.into_iter().map(|(_, of)| self.local(of)).collect();
        self.values.insert(value, locals.clone());
        Ok(locals)
    }

    pub(super) fn push(&mut self, results: Vec<Local>, operation: Operation) {
        self.code.push(Instruction { results, operation, location: self.location });
    }

    pub(super) fn perform(&mut self, operation: Operation) {
        self.push(Vec::new(), operation);
    }

    pub(super) fn compute(&mut self, of: Type, operation: Operation) -> Local {
        let result = self.local(of);
        self.push(vec![result], operation);
        result
    }

    pub(super) fn word(&mut self, value: u32) -> Local {
        self.compute(Type::WORD, Operation::Constant(value.to_be_bytes().into()))
    }

    /// The local of a scalar or vector.
    pub(super) fn one(&mut self, value: Ref) -> Result<Local> {
        Ok(self.value(value)?[0])
    }

    /// The locals for the fields of an operand.
    pub(super) fn value(&mut self, value: Ref) -> Result<Vec<Local>> {
        if let Some(locals) = self.values.get(&value) {
            return Ok(locals.clone());
        }
        let outer = (mem::take(&mut self.code), self.location.take());
        let locals = self.read_constant(value);
        self.constants.append(&mut self.code);
        (self.code, self.location) = outer;
        self.values.insert(value, locals?);
        Ok(self.values[&value].clone())
    }

    fn read_constant(&mut self, value: Ref) -> Result<Vec<Local>> {
        let raw = llvm!(TypeOf(value));
        if is_aggregate(raw) {
            self.program.fields(raw)?;
            let members =
                (0..member_count(raw)).map(|index| self.value(llvm!(GetAggregateElement(value, index))));
            return Ok(members.collect::<Result<Vec<_>>>()?.concat());
        }
        let of = simple(raw)?;
        let operation = if llvm!(IsUndef(value)) != 0 {
            Operation::Undefined
        } else if let Some(lanes) = self.program.lanes(value, of) {
            Operation::Constant(lanes)
        } else if let Some((symbol, offset)) = self.program.address(value) {
            Operation::Address(symbol, offset)
        } else if llvm!(GetValueKind(value)) == value_kind::EXPRESSION {
            return self.read_instruction(value, llvm!(GetConstOpcode(value)));
        } else if llvm!(GetTypeKind(raw)) == type_kind::VECTOR {
            let mut vector = self.compute(of, Operation::Undefined);
            for lane in 0..of.count {
                let (element, index) = (self.one(llvm!(GetAggregateElement(value, lane)))?, self.word(lane));
                vector = self.compute(of, Operation::Insert { vector, element, index });
            }
            return Ok(vec![vector]);
        } else {
            return unknown(value);
        };
        Ok(vec![self.compute(of, operation)])
    }
}

pub(super) fn unknown<T>(value: Ref) -> Result<T> {
    let text = owned(llvm!(PrintValueToString(value)));
    unsupported!("the SPU back end cannot compile `{}`", text.lines().next().unwrap_or_default().trim())
}
