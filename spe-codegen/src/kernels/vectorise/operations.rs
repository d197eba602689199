//! Widens the instructions that only compute.

use super::{Form, PART, Parts, Vectoriser};
use crate::kernels::analysis::{Access, Shape};
use crate::kernels::is_division;
use crate::kernels::state::Query;
use crate::llvm::{Value, opcode, predicate};

impl Vectoriser<'_> {
    /// Writes an instruction that is no phi or terminator, for the lanes of `mask`.
    pub(super) fn write(&self, instruction: Value, mask: &[Value]) {
        let form = match (instruction.opcode(), self.divergence.shape(instruction)) {
            (opcode::ALLOCA, _) => Form::Scalar(self.allocate(instruction)),
            (opcode::CALL, Shape::UNIFORM) => Form::Scalar(self.call_once(instruction, mask)),
            (_, Shape::Strided(_)) => Form::Scalar(self.first_lane(instruction)),
            _ if let Some(access) = Access::of(instruction) => Form::Parts(self.access(access, mask)),
            (opcode::CALL, _) => Form::Parts(self.call(instruction, mask)),
            _ => Form::Parts(self.widen(instruction, mask)),
        };
        self.define(instruction, form);
    }

    /// The first lane may be masked off, so its arithmetic makes none of the original's promises about overflow.
    pub(super) fn first_lane(&self, instruction: Value) -> Value {
        let (build, code) = (&self.build, instruction.opcode());
        let operands: Vec<_> = instruction.operands().into_iter().map(|it| self.scalar(it)).collect();
        let is_plain = instruction.operands().iter().all(|&it| self.divergence.is_uniform(it));
        match code {
            opcode::GET_ELEMENT_PTR => {
                let (constant, terms) = build.program.address_terms(instruction);
                let term = |(index, size): (Value, u32)| {
                    build.with(opcode::MUL, build.resize(opcode::SEXT, self.scalar(index), 32), size.into())
                };
                build.advance(
                    terms.into_iter().map(term).fold(operands[0], |sum, term| build.offset(sum, term)),
                    constant,
                )
            }
            _ if is_plain || Query::of(instruction).is_some() => build.copy(instruction, &operands),
            opcode::OR => build.add(operands[0], operands[1]),
            opcode::ADD..=opcode::XOR => build.binary(code, operands[0], operands[1]),
            _ => build.copy(instruction, &operands),
        }
    }

    /// What a `getelementptr` adds to its pointer.
    pub(super) fn offsets(&self, instruction: Value) -> Parts {
        let build = &self.build;
        let (constant, terms) = build.program.address_terms(instruction);
        terms.into_iter().fold(
            self.repeated(self.splat(build.word(constant.into()))),
            |sum, (index, size)| {
                let term =
                    |index| build.with(opcode::MUL, build.resize(opcode::SEXT, index, 32), size.into());
                self.zip(&self.parts(index), &sum, |index, sum| build.add(term(index), sum))
            },
        )
    }

    fn widen(&self, instruction: Value, mask: &[Value]) -> Parts {
        let (build, code, of) = (&self.build, instruction.opcode(), instruction.of());
        let operand = |index| self.parts(instruction.operand(index));
        let map = |change: &dyn Fn(Value) -> Value| operand(0).into_iter().map(change).collect();
        let zip = |combine: &dyn Fn(Value, Value) -> Value| self.zip(&operand(0), &operand(1), combine);
        match code {
            _ if is_division(instruction) => {
                let divisor = match self.divergence.is_uniform(instruction.operand(1)) {
                    true => operand(1),
                    false => self.blend(mask, &operand(1), &self.repeated(self.widened(of).constant(1))),
                };
                self.zip(&operand(0), &divisor, |a, b| build.binary(code, a, b))
            }
            opcode::ADD..=opcode::XOR => zip(&|a, b| build.binary(code, a, b)),
            opcode::ICMP | opcode::FCMP => zip(&|a, b| build.compare(instruction.predicate(), a, b)),
            opcode::FNEG => map(&|a| build.negate_float(a)),
            opcode::FREEZE => map(&|a| build.freeze(a)),
            opcode::PTR_TO_INT | opcode::PTR_TO_ADDR | opcode::INT_TO_PTR | opcode::ADDR_SPACE_CAST => {
                map(&|a| build.resize(opcode::ZEXT, a, of.bits()))
            }
            opcode::TRUNC..=opcode::BIT_CAST => map(&|a| build.cast(code, a, self.widened(of))),
            opcode::GET_ELEMENT_PTR => {
                self.zip(&operand(0), &self.offsets(instruction), |a, b| build.add(a, b))
            }
            opcode::SELECT if instruction.operand(0).of().is_vector() => operand(0)
                .into_iter()
                .zip(operand(1))
                .zip(operand(2))
                .map(|((holds, a), b)| build.select(holds, a, b))
                .collect(),
            opcode::SELECT => self.blend(&operand(0), &operand(1), &operand(2)),
            opcode::EXTRACT_ELEMENT => self.extract(instruction.operand(0), instruction.operand(1)),
            opcode::INSERT_ELEMENT => self.insert(&operand(0), &operand(1), instruction.operand(2)),
            opcode::SHUFFLE_VECTOR => {
                let (count, picks) = (instruction.operand(0).of().count(), instruction.shuffle_mask());
                let place = |lane, pick: u32| pick / count * PART * count + lane * count + pick % count;
                zip(&|a, b| {
                    build.shuffle(
                        a,
                        b,
                        (0..PART)
                            .flat_map(|lane| picks.iter().map(move |pick| pick.map(|it| place(lane, it)))),
                    )
                })
            }
            _ => unreachable!("`obstacle` refuses the rest"),
        }
    }

    /// The lanes in which `index` is `element`.
    fn is_element(&self, index: Value, element: u32) -> Parts {
        let test = |part: Value| self.build.compare(predicate::EQ, part, part.of().constant(element.into()));
        self.parts(index).into_iter().map(test).collect()
    }

    fn extract(&self, vector: Value, index: Value) -> Parts {
        let count = vector.of().count();
        let element = |element: u32| {
            let pick = |part| self.build.pick(part, (0..PART).map(|lane| lane * count + element));
            self.parts(vector).into_iter().map(pick).collect::<Parts>()
        };
        match index.number() {
            Some(index) => element(index as u32 % count),
            None => (1..count)
                .fold(element(0), |found, it| self.blend(&self.is_element(index, it), &element(it), &found)),
        }
    }

    fn insert(&self, vector: &[Value], element: &[Value], index: Value) -> Parts {
        let length = vector[0].of().count();
        let count = length / PART;
        let replace = |at: u32| {
            let picks = || (0..length).map(move |it| if it % count == at { length + it } else { it });
            self.zip(vector, element, |vector, element| {
                self.build.shuffle(vector, self.spread(element, count), picks())
            })
        };
        match index.number() {
            Some(index) => replace(index as u32),
            None => (1..count)
                .fold(replace(0), |found, it| self.blend(&self.is_element(index, it), &replace(it), &found)),
        }
    }
}
