//! Evaluates constants: numbers, addresses, and the first values of variables.

use spe_isa::LS_SIZE;

use super::Program;
use super::api::{self, Ref, llvm, opcode, owned, type_kind, value_kind};
use super::types::{is_aggregate, member_count, simple};
use crate::Error;
use crate::error::{Unsupported, unsupported};
use crate::ir::{Data, Pointer, Symbol, Type};

/// The value of a scalar integer constant of up to 64 bits, sign-extended.
pub(super) fn small_integer(value: Ref) -> Option<i64> {
    let raw = llvm!(TypeOf(value));
    let is_small = llvm!(GetValueKind(value)) == value_kind::INTEGER
        && llvm!(GetTypeKind(raw)) == type_kind::INTEGER
        && llvm!(GetIntTypeWidth(raw)) <= 64;
    is_small.then(|| llvm!(ConstIntGetSExtValue(value)))
}

/// The big-endian bytes of an integer constant. LLVM gives a wide one only as decimal text.
fn integer_bytes(value: Ref, bits: u32) -> Vec<u8> {
    let size = bits.div_ceil(8) as usize;
    if bits <= 64 {
        return llvm!(ConstIntGetZExtValue(value)).to_be_bytes()[8 - size..].to_vec();
    }
    let text = owned(llvm!(PrintValueToString(value)));
    let number = text.rsplit(' ').next().unwrap_or_default();
    let sign = if number.starts_with('-') { -1 } else { 1 };
    let mut bytes = vec![0; size];
    for digit in number.chars().filter_map(|digit| digit.to_digit(10)) {
        let mut carry = sign * digit as i32;
        for byte in bytes.iter_mut().rev() {
            carry += 10 * i32::from(*byte);
            *byte = carry as u8;
            carry >>= 8;
        }
    }
    bytes[0] &= u8::MAX >> (8 * size as u32 - bits);
    bytes
}

impl Program {
    /// The lanes of a constant that holds no address, each in the fewest whole bytes.
    pub(super) fn lanes(&mut self, value: Ref, of: Type) -> Option<Vec<u8>> {
        let size = of.bits().div_ceil(8) as usize;
        if llvm!(IsNull(value)) != 0 || llvm!(IsUndef(value)) != 0 {
            return Some(vec![0; size * of.count as usize]);
        }
        if llvm!(GetTypeKind(llvm!(TypeOf(value)))) == type_kind::VECTOR {
            let lane =
                |index| self.lanes(api::some(llvm!(GetAggregateElement(value, index)))?, of.with_count(1));
            return Some((0..of.count).map(lane).collect::<Option<Vec<_>>>()?.concat());
        }
        match llvm!(GetValueKind(value)) {
            value_kind::INTEGER => Some(integer_bytes(value, of.bits())),
            value_kind::FLOAT => {
                let integer = llvm!(IntTypeInContext(self.context.raw, of.bits()));
                Some(integer_bytes(llvm!(ConstBitCast(value, integer)), of.bits()))
            }
            _ => match self.evaluate(value)? {
                (None, number) if of.bits() <= 32 => Some(number.to_be_bytes()[4 - size..].to_vec()),
                _ => None,
            },
        }
    }

    /// The symbol and offset that a constant of 32 bits stands for.
    pub(super) fn address(&mut self, value: Ref) -> Option<(Symbol, i32)> {
        let (symbol, offset) = self.evaluate(value)?;
        Some((symbol?, offset))
    }

    /// A constant of 32 bits as a number, which may count from a symbol.
    fn evaluate(&mut self, value: Ref) -> Option<(Option<Symbol>, i32)> {
        if simple(llvm!(TypeOf(value))).ok()? != Type::WORD {
            return None;
        }
        match llvm!(GetValueKind(value)) {
            value_kind::FUNCTION | value_kind::VARIABLE => Some((Some(self.symbol(value)), 0)),
            value_kind::ALIAS => self.evaluate(llvm!(GetOperand(value, 0))),
            value_kind::BLOCK_ADDRESS => {
                Some((None, self.label(llvm!(GetBlockAddressBasicBlock(value))) as i32))
            }
            value_kind::EXPRESSION => self.evaluate_expression(value),
            value_kind::INTEGER => Some((None, small_integer(value)? as i32)),
            value_kind::INSTRUCTION | value_kind::ARGUMENT => None,
            _ => (llvm!(IsNull(value)) != 0 || llvm!(IsUndef(value)) != 0).then_some((None, 0)),
        }
    }

    fn evaluate_expression(&mut self, value: Ref) -> Option<(Option<Symbol>, i32)> {
        use opcode::*;
        let operands = api::operands(value);
        let (symbol, first) = self.evaluate(operands[0])?;
        match llvm!(GetConstOpcode(value)) {
            BIT_CAST | ADDR_SPACE_CAST | PTR_TO_INT | PTR_TO_ADDR | INT_TO_PTR => Some((symbol, first)),
            GET_ELEMENT_PTR => {
                let (offset, variable) = self.offsets(value);
                variable.is_empty().then_some((symbol, first.wrapping_add(offset)))
            }
            ADD => match self.evaluate(operands[1])? {
                (Some(_), _) if symbol.is_some() => None,
                (other, second) => Some((symbol.or(other), first.wrapping_add(second))),
            },
            SUB => match self.evaluate(operands[1])? {
                (None, second) => Some((symbol, first.wrapping_sub(second))),
                (other, second) => (other == symbol).then_some((None, first.wrapping_sub(second))),
            },
            _ => None,
        }
    }

    /// What a `getelementptr` adds to its pointer: a constant, and each other index times its stride.
    pub(super) fn offsets(&self, instruction: Ref) -> (i32, Vec<(Ref, u32)>) {
        let mut within = llvm!(GetGEPSourceElementType(instruction));
        let (mut constant, mut variable) = (0i32, Vec::new());
        for (depth, &index) in api::operands(instruction)[1..].iter().enumerate() {
            if depth > 0 && llvm!(GetTypeKind(within)) == type_kind::STRUCT {
                let field =
                    small_integer(index).or_else(|| small_integer(llvm!(GetAggregateElement(index, 0))));
                let (offset, member) = self.member(within, field.unwrap_or(0) as u32);
                (constant, within) = (constant.wrapping_add_unsigned(offset), member);
                continue;
            } else if depth > 0 {
                within = llvm!(GetElementType(within));
            }
            let stride = llvm!(ABISizeOfType(self.layout, within)) as u32;
            match small_integer(index) {
                Some(index) => constant = constant.wrapping_add_unsigned(stride.wrapping_mul(index as u32)),
                None => variable.push((index, stride)),
            }
        }
        (constant, variable)
    }

    /// The address of a block is a small number, and a jump to it is a switch.
    pub(super) fn label(&mut self, block: Ref) -> u32 {
        let next = self.labels.len() as u32 + 1;
        *self.labels.entry(block).or_insert(next)
    }

    pub(super) fn data(&mut self, symbol: Symbol, global: Ref) -> Result<Data, Error> {
        let size = self.symbols[symbol].size;
        let mut data = Data { variable: self.global_variable(global), ..Data::default() };
        let filled = if size > LS_SIZE {
            unsupported!("a variable of {size} bytes does not fit the {LS_SIZE} of local store")
        } else {
            data.bytes = vec![0; size as usize];
            self.fill(&mut data, 0, llvm!(GetInitializer(global)))
        };
        match filled {
            Ok(()) => Ok(data),
            Err(Unsupported(cause)) => Err(Error::Unsupported {
                cause,
                site: self.debug.site(&self.symbols[symbol].name, data.variable),
            }),
        }
    }

    fn fill(&mut self, data: &mut Data, offset: u32, value: Ref) -> Result<(), Unsupported> {
        let raw = llvm!(TypeOf(value));
        if llvm!(IsNull(value)) != 0 || llvm!(IsUndef(value)) != 0 {
            return Ok(());
        } else if is_aggregate(raw) {
            return (0..member_count(raw)).try_for_each(|index| {
                self.fill(data, offset + self.member(raw, index).0, llvm!(GetAggregateElement(value, index)))
            });
        }
        let of = simple(raw)?;
        if let Some(lanes) = self.lanes(value, of) {
            data.bytes[offset as usize..][..of.size() as usize].copy_from_slice(&packed(&lanes, of));
        } else if let Some((symbol, addend)) = self.address(value) {
            data.pointers.push(Pointer { offset, symbol, addend });
        } else if of.element == Type::WORD.element && !llvm!(GetAggregateElement(value, 0)).is_null() {
            for index in 0..of.count {
                self.fill(data, offset + 4 * index, llvm!(GetAggregateElement(value, index)))?;
            }
        } else {
            return unsupported!("a linker cannot compute `{}`", owned(llvm!(PrintValueToString(value))));
        }
        Ok(())
    }
}

/// The bytes in memory of a vector, whose lanes have no padding between them.
fn packed(lanes: &[u8], of: Type) -> Vec<u8> {
    let (bits, lane_size) = (of.bits() as usize, of.bits().div_ceil(8) as usize);
    if bits.is_multiple_of(8) {
        return lanes.to_vec();
    }
    let mut bytes = vec![0; of.size() as usize];
    for (index, lane) in lanes.rchunks(lane_size).enumerate() {
        for bit in (0..bits).filter(|bit| lane[lane_size - 1 - bit / 8] >> (bit % 8) & 1 != 0) {
            let place = index * bits + bit;
            bytes[of.size() as usize - 1 - place / 8] |= 1 << (place % 8);
        }
    }
    bytes
}
