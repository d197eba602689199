//! Reads the instructions of a function, other than calls.

use rustc_hash::FxHashSet;

use super::api::{self, Ref, llvm, opcode, value_kind};
use super::constants::small_integer;
use super::function::{Reader, Result, unknown};
use super::lifetimes::SharedPlace;
use super::types::simple;
use crate::ir::{
    Access, Aliasing, Cast, FloatOp, IntegerOp, Local, Object, Operation, Relation, Scopes, Sign, Type,
};

/// The most values that are looked at to find what a pointer points into.
const MAX_POINTER_SOURCES: usize = 32;

fn integer_op(code: i32) -> Option<IntegerOp> {
    use opcode::*;
    Some(match code {
        ADD => IntegerOp::Add,
        SUB => IntegerOp::Subtract,
        MUL => IntegerOp::Multiply,
        UDIV => IntegerOp::Divide(Sign::Unsigned),
        SDIV => IntegerOp::Divide(Sign::Signed),
        UREM => IntegerOp::Remainder(Sign::Unsigned),
        SREM => IntegerOp::Remainder(Sign::Signed),
        SHL => IntegerOp::ShiftLeft,
        LSHR => IntegerOp::ShiftRight(Sign::Unsigned),
        ASHR => IntegerOp::ShiftRight(Sign::Signed),
        AND => IntegerOp::And,
        OR => IntegerOp::Or,
        XOR => IntegerOp::Xor,
        _ => return None,
    })
}

fn float_op(code: i32) -> Option<FloatOp> {
    use opcode::*;
    Some(match code {
        FADD => FloatOp::Add,
        FSUB => FloatOp::Subtract,
        FMUL => FloatOp::Multiply,
        FDIV => FloatOp::Divide,
        FREM => FloatOp::Remainder,
        _ => return None,
    })
}

fn cast(code: i32) -> Option<Cast> {
    use opcode::*;
    Some(match code {
        TRUNC | ZEXT | PTR_TO_INT | PTR_TO_ADDR | INT_TO_PTR => Cast::Resize(Sign::Unsigned),
        SEXT => Cast::Resize(Sign::Signed),
        FP_TO_UI => Cast::ToInteger(Sign::Unsigned),
        FP_TO_SI => Cast::ToInteger(Sign::Signed),
        UI_TO_FP => Cast::ToFloat(Sign::Unsigned),
        SI_TO_FP => Cast::ToFloat(Sign::Signed),
        FP_TRUNC | FP_EXT => Cast::FloatResize,
        BIT_CAST | ADDR_SPACE_CAST => Cast::Bits,
        _ => return None,
    })
}

/// LLVM numbers a float predicate by these four bits.
fn relation(bits: i32) -> Relation {
    Relation { equal: bits & 1 != 0, greater: bits & 2 != 0, less: bits & 4 != 0, unordered: bits & 8 != 0 }
}

/// The integer predicates count from 32: `eq`, `ne`, then `gt`, `ge`, `lt` and `le` unsigned, and those signed.
fn integer_relation(predicate: i32) -> (Relation, Sign) {
    match predicate - 32 {
        0 => (Relation::EQUAL, Sign::Unsigned),
        1 => (Relation::UNEQUAL, Sign::Unsigned),
        unsigned @ 2..6 => (relation(unsigned), Sign::Unsigned),
        signed => (relation(signed - 4), Sign::Signed),
    }
}

fn opcode_of(value: Ref) -> Option<i32> {
    match llvm!(GetValueKind(value)) {
        value_kind::INSTRUCTION => Some(llvm!(GetInstructionOpcode(value))),
        value_kind::EXPRESSION => Some(llvm!(GetConstOpcode(value))),
        _ => None,
    }
}

impl Reader<'_> {
    /// Reads an instruction or a constant expression, and gives its fields.
    pub(super) fn read_instruction(&mut self, raw: Ref, code: i32) -> Result<Vec<Local>> {
        let operands = api::operands(raw);
        let raw_type = llvm!(TypeOf(raw));
        match code {
            opcode::CALL => self.read_call(raw),
            opcode::ALLOCA if let Some(&SharedPlace { first, size, alignment }) = self.shared.get(&raw) => {
                match first == raw {
                    true => Ok(vec![
                        self.compute(Type::WORD, Operation::Allocate { size, alignment, count: None }),
                    ]),
                    false => self.value(first),
                }
            }
            opcode::FREEZE => self.value(operands[0]),
            opcode::FENCE => {
                self.perform(Operation::Fence);
                Ok(Vec::new())
            }
            opcode::EXTRACT_VALUE => {
                let range = self.program.field_range(llvm!(TypeOf(operands[0])), &api::indices(raw))?;
                Ok(self.value(operands[0])?[range].to_vec())
            }
            opcode::INSERT_VALUE => {
                let mut fields = self.value(operands[0])?;
                fields.splice(
                    self.program.field_range(raw_type, &api::indices(raw))?,
                    self.value(operands[1])?,
                );
                Ok(fields)
            }
            opcode::SELECT => {
                let condition = self.one(operands[0])?;
                let pairs = self.value(operands[1])?.into_iter().zip(self.value(operands[2])?);
                Ok(pairs
                    .map(|(a, b)| self.compute(self.type_of(a), Operation::Select(condition, a, b)))
                    .collect())
            }
            opcode::LOAD => {
                let fields = self.field_accesses(raw, operands[0], raw_type)?;
                Ok(fields.into_iter().map(|(access, of)| self.compute(of, Operation::Load(access))).collect())
            }
            opcode::STORE => {
                let fields = self.field_accesses(raw, operands[1], llvm!(TypeOf(operands[0])))?;
                for ((access, _), value) in fields.into_iter().zip(self.value(operands[0])?) {
                    self.perform(Operation::Store(access, value));
                }
                Ok(Vec::new())
            }
            opcode::GET_ELEMENT_PTR => Ok(vec![self.read_address(raw, simple(raw_type)?)?]),
            _ => {
                let operation = self.read_operation(raw, code, &operands)?;
                Ok(vec![self.compute(simple(raw_type)?, operation)])
            }
        }
    }

    fn read_operation(&mut self, raw: Ref, code: i32, operands: &[Ref]) -> Result<Operation> {
        if code == opcode::ALLOCA {
            let element = self.program.size_of(llvm!(GetAllocatedType(raw)));
            let alignment = llvm!(GetAlignment(raw));
            let runs_once = self.block == llvm!(GetEntryBasicBlock(self.raw));
            return Ok(match small_integer(operands[0]).filter(|_| runs_once) {
                Some(count) => {
                    let size = element.saturating_mul(count.try_into().unwrap_or(u32::MAX));
                    Operation::Allocate { size, alignment, count: None }
                }
                None => Operation::Allocate { size: element, alignment, count: Some(self.one(operands[0])?) },
            });
        }
        let mut operand = |index: usize| self.one(operands[index]);
        Ok(match code {
            // An addition can become part of an address.
            opcode::OR if llvm!(GetIsDisjoint(raw)) != 0 && simple(llvm!(TypeOf(raw)))? == Type::WORD => {
                Operation::Integer(IntegerOp::Add, operand(0)?, operand(1)?)
            }
            _ if let Some(op) = integer_op(code) => Operation::Integer(op, operand(0)?, operand(1)?),
            _ if let Some(op) = float_op(code) => Operation::Float(op, operand(0)?, operand(1)?),
            _ if let Some(cast) = cast(code) => Operation::Cast(cast, operand(0)?),
            opcode::FNEG => Operation::Negate(operand(0)?),
            opcode::ICMP => {
                let (relation, sign) = integer_relation(llvm!(GetICmpPredicate(raw)));
                Operation::Compare(relation, sign, operand(0)?, operand(1)?)
            }
            opcode::FCMP => {
                Operation::FloatCompare(relation(llvm!(GetFCmpPredicate(raw))), operand(0)?, operand(1)?)
            }
            opcode::EXTRACT_ELEMENT => Operation::Extract { vector: operand(0)?, index: operand(1)? },
            opcode::INSERT_ELEMENT => {
                Operation::Insert { vector: operand(0)?, element: operand(1)?, index: operand(2)? }
            }
            opcode::SHUFFLE_VECTOR if llvm!(GetValueKind(raw)) == value_kind::INSTRUCTION => {
                let lanes = (0..llvm!(GetNumMaskElements(raw)))
                    .map(|it| llvm!(GetMaskValue(raw, it)).try_into().ok());
                Operation::Shuffle(operand(0)?, operand(1)?, lanes.collect())
            }
            opcode::VA_ARG => Operation::Intrinsic("va_arg".into(), vec![operand(0)?]),
            _ => return unknown(raw),
        })
    }

    /// Turns a `getelementptr` into arithmetic. The constant is added last, where a load can take it.
    fn read_address(&mut self, raw: Ref, of: Type) -> Result<Local> {
        let (constant, variable) = self.program.offsets(raw);
        let base = self.one(llvm!(GetOperand(raw, 0)))?;
        let mut address = self.broadcast(base, of);
        for (index, stride) in variable {
            let index = self.one(index)?;
            let index = self.compute(
                self.type_of(index).with_bits(32),
                Operation::Cast(Cast::Resize(Sign::Signed), index),
            );
            let stride = self.word(stride);
            let (index, stride) = (self.broadcast(index, of), self.broadcast(stride, of));
            let offset = self.compute(of, Operation::Integer(IntegerOp::Multiply, index, stride));
            address = self.compute(of, Operation::Integer(IntegerOp::Add, address, offset));
        }
        Ok(self.offset(address, constant as u32))
    }

    fn offset(&mut self, address: Local, offset: u32) -> Local {
        if offset == 0 {
            return address;
        }
        let (of, offset) = (self.type_of(address), self.word(offset));
        let offset = self.broadcast(offset, of);
        self.compute(of, Operation::Integer(IntegerOp::Add, address, offset))
    }

    fn broadcast(&mut self, local: Local, of: Type) -> Local {
        match self.type_of(local) == of {
            true => local,
            false => self.compute(of, Operation::Shuffle(local, local, vec![Some(0); of.count as usize])),
        }
    }

    /// An access for each field of what a load or store moves.
    fn field_accesses(&mut self, raw: Ref, pointer: Ref, moved: Ref) -> Result<Vec<(Access, Type)>> {
        let mut whole = self.access(raw, pointer, llvm!(GetAlignment(raw)))?;
        whole.aliasing.is_volatile = llvm!(GetVolatile(raw)) != 0;
        let fields = self.program.fields(moved)?;
        let field = |(offset, of): (u32, Type)| {
            let alignment = 1 << (whole.alignment | offset).trailing_zeros();
            (
                Access {
                    address: self.offset(whole.address, offset),
                    alignment,
                    aliasing: whole.aliasing.clone(),
                },
                of,
            )
        };
        Ok(fields.into_iter().map(field).collect())
    }

    pub(super) fn access(&mut self, instruction: Ref, pointer: Ref, alignment: u32) -> Result<Access> {
        let scopes = |kind| scope_numbers(self.program.attached(instruction, kind));
        let (scopes, apart_from) = (scopes("alias.scope"), scopes("noalias"));
        let aliasing = Aliasing { object: self.object(pointer), is_volatile: false, scopes, apart_from };
        Ok(Access { address: self.one(pointer)?, alignment, aliasing })
    }

    /// What a pointer points into, if all its sources agree.
    fn object(&mut self, pointer: Ref) -> Object {
        let (mut pending, mut seen, mut root) = (vec![pointer], FxHashSet::default(), None);
        while let Some(value) = pending.pop() {
            match opcode_of(value) {
                _ if !seen.insert(value) => {}
                _ if seen.len() > MAX_POINTER_SOURCES => return Object::Unknown,
                Some(opcode::GET_ELEMENT_PTR | opcode::ADDR_SPACE_CAST) => {
                    pending.push(llvm!(GetOperand(value, 0)))
                }
                Some(opcode::PHI) => pending.extend(api::operands(value)),
                Some(opcode::SELECT) => pending.extend(&api::operands(value)[1..]),
                _ if root.replace(value).is_some() => return Object::Unknown,
                _ => {}
            }
        }
        let Some(root) = root else { return Object::Unknown };
        match llvm!(GetValueKind(root)) {
            value_kind::VARIABLE => {
                let symbol = self.program.symbol(root);
                match &self.program.symbols[symbol] {
                    declaration if declaration.owns_quadwords() => Object::Global(symbol),
                    declaration if declaration.is_constant => Object::Constant,
                    _ => Object::Unknown,
                }
            }
            value_kind::ARGUMENT => {
                let index =
                    (0..llvm!(CountParams(self.raw))).find(|&it| llvm!(GetParam(self.raw, it)) == root);
                let index = index.expect("an argument belongs to the function that uses it");
                let restrict =
                    llvm!(GetEnumAttributeAtIndex(self.raw, index + 1, api::attribute_kind("noalias")));
                Object::Parameter { index: index as usize, is_restrict: !restrict.is_null() }
            }
            _ if opcode_of(root) == Some(opcode::ALLOCA) => Object::Stack(self.values[&root][0].0),
            _ => Object::Unknown,
        }
    }
}

/// Identifies each alias scope of a list by its address, and that of its domain.
pub(super) fn scope_numbers(scopes: Vec<Ref>) -> Scopes {
    let domain = |scope| super::metadata::items(scope).get(1).map_or(0, |domain: &Ref| domain.addr());
    scopes.into_iter().map(|scope| (domain(scope), scope.addr())).collect()
}
