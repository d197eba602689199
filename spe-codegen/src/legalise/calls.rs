//! The calling convention: arguments, results, tail calls and variadic functions.
//!
//! Each scalar or vector takes the next registers, as the SPU's ABI says. Front ends expand `va_arg` for PowerPC's
//! `va_list`, so a caller lays out the unnamed arguments as PowerPC's stack would, and passes their address.

use spe_isa::Op;

use super::lanes::Lanes;
use super::memory::Pointer;
use super::{Builtin, Legaliser, Result};
use crate::error::unsupported;
use crate::ir::{self, Call, Callee, Operation, Passed, Sign, Symbol, Type};
use crate::machine::registers::{ARGUMENTS, FRAME, LINK, SCRATCH, VARIADIC};
use crate::machine::{End, Kind, Label, Value, Values};

/// PowerPC's `va_list` counts the integer and float registers that are used up in its first two bytes, of 8 each.
/// Its next word points to the arguments in memory.
const VA_REGISTERS_USED: i128 = 0x0808_0000;
const VA_NEXT_OFFSET: u32 = 4;
const VA_LIST_SIZE: u32 = 12;

fn variadic_alignment(of: Type) -> u32 {
    of.size().next_power_of_two().clamp(4, if of.count == 1 { 8 } else { 16 })
}

/// Refuses more values than the registers hold.
fn check_count(types: impl IntoIterator<Item = Type>) -> Result<()> {
    let needed: u32 =
        types.into_iter().map(|of| (super::lanes::natural_width(of) * of.count).div_ceil(16)).sum();
    match needed as usize <= ARGUMENTS.len() {
        true => Ok(()),
        false => unsupported!(
            "a call can pass {} registers each way, and this one needs {needed}",
            ARGUMENTS.len()
        ),
    }
}

impl Legaliser<'_> {
    /// Copies values to the registers that pass them on, and lists those.
    fn send(&self, values: &[Lanes]) -> Values {
        let values: Vec<_> = values.iter().map(|&value| self.natural(value)).collect();
        let pieces = values.iter().flat_map(|&value| {
            self.registers(value)
                .into_iter()
                .zip(0..)
                .map(move |(it, index)| (it, (value.bytes() - 16 * index).min(16)))
        });
        let pass = |((register, bytes), to)| {
            self.build.push(self.build.inst(Kind::Copy(bytes), Some(to), &[register]));
            to
        };
        pieces.zip(ARGUMENTS.map(Value)).map(pass).collect()
    }

    /// Copies values from the registers that passed them. An `i1` comes as 0 or 1.
    fn receive(&self, types: &[Type]) -> Vec<Lanes> {
        let mut next = ARGUMENTS.start - 1;
        let mut take = || {
            next += 1;
            self.build.op(Kind::COPY, &[Value(next)])
        };
        let values: Vec<_> = types.iter().map(|&of| self.lanes_from(of, &mut take)).collect();
        values.into_iter().map(|it| if it.of == Type::BOOL { self.mask_of_low_bit(it) } else { it }).collect()
    }

    /// An argument or result, extended as its attributes ask.
    pub(super) fn passed(&self, passed: &Passed) -> Lanes {
        let value = self.get(passed.local);
        match passed.extension.or((value.of == Type::BOOL).then_some(Sign::Unsigned)) {
            Some(sign) if value.of.count == 1 && value.of.bits() < 32 => self.resize(value, 32, sign),
            _ => value,
        }
    }

    pub(super) fn receive_parameters(&self) -> Result<()> {
        let types: Vec<_> = self.source.parameters.iter().map(|it| self.source.types[it.local.0]).collect();
        check_count(types.iter().copied())?;
        self.variadic.set(Some(self.build.op(Kind::COPY, &[VARIADIC])));
        self.link.set(Some(self.build.op(Kind::COPY, &[LINK])));
        for (parameter, value) in self.source.parameters.iter().zip(self.receive(&types)) {
            let aligned =
                |[register]: [Value; 1]| self.build.op(Kind::Aligned(parameter.alignment), &[register]);
            let is_aligned = parameter.alignment > 1 && value.of == Type::WORD;
            self.set(parameter.local, if is_aligned { self.map([value], aligned) } else { value });
        }
        Ok(())
    }

    pub(super) fn leave(&self, results: &[Passed]) -> Result<End> {
        let results: Vec<_> = results.iter().map(|result| self.passed(result)).collect();
        check_count(results.iter().map(|result| result.of))?;
        if self.build.function().has_dynamic_stack {
            self.restore_stack(self.word_in(self.build.op(Kind::COPY, &[FRAME])));
        }
        Ok(End::Leave(self.build.inst(Op::Bi, None, &[&[LINK], &self.send(&results)[..]].concat())))
    }

    pub(super) fn restore_stack(&self, saved: Lanes) {
        self.move_stack(self.subtract(saved, self.stack_pointer()));
    }

    fn builtin_of(&self, callee: &Callee) -> Option<Builtin> {
        let &Callee::Direct(symbol) = callee else { return None };
        let program = self.program.borrow();
        Builtin::named(&program.symbols[symbol].name).filter(|_| !program.symbols[symbol].is_defined)
    }

    /// Whether the instruction at `position` is a call whose results the block returns at once.
    pub(super) fn is_tail_call(&self, block: &ir::Block, position: usize) -> bool {
        let [instruction, rest @ ..] = &block.code[position..] else { return false };
        let (Operation::Call(call), ir::End::Return(returned)) = (&instruction.operation, &block.end) else {
            return false;
        };
        let is_unchanged =
            |(passed, result): (&Passed, _)| passed.local == result && passed.extension.is_none();
        call.may_be_tail
            && rest.iter().all(|it| matches!(it.operation, Operation::Describe(..)))
            && returned.len() <= instruction.results.len()
            && returned.iter().zip(instruction.results.iter().copied()).all(is_unchanged)
            && self.builtin_of(&call.callee).is_none()
            && !self.build.function().has_dynamic_stack
    }

    pub(super) fn tail_call(&self, call: &Call) -> Result<End> {
        let passed = self.send_arguments(call)?;
        Ok(End::Leave(match call.callee {
            Callee::Direct(symbol) => {
                self.build.inst(Kind::linked(Op::Br, Label::Symbol(symbol), 0), None, &passed)
            }
            Callee::Indirect(target) => {
                // The epilogue may overwrite any register that can be allocated.
                self.build.push(self.build.inst(
                    Kind::Copy(4),
                    Some(SCRATCH),
                    &[self.register(self.get(target))],
                ));
                self.build.inst(Op::Bi, None, &[&[SCRATCH], &passed[..]].concat())
            }
        }))
    }

    fn send_arguments(&self, call: &Call) -> Result<Values> {
        let arguments: Vec<_> = call.arguments.iter().map(|argument| self.passed(argument)).collect();
        let (named, unnamed) = arguments.split_at(call.named.unwrap_or(arguments.len()));
        check_count(named.iter().map(|argument| argument.of))?;
        if unnamed.is_empty() {
            return Ok(self.send(named));
        }
        let mut size = 0u32;
        let place = |(argument, passed): (&Lanes, &Passed)| {
            // clang's `va_arg` looks for a pointer to a struct where it would look for the struct.
            let alignment =
                if passed.is_copy { passed.alignment.clamp(4, 16) } else { variadic_alignment(argument.of) };
            let offset = size.next_multiple_of(alignment);
            size = offset + argument.of.size();
            offset
        };
        let offsets: Vec<_> = unnamed.iter().zip(&call.arguments[named.len()..]).map(place).collect();
        let area = self.slot(size);
        unnamed
            .iter()
            .zip(offsets)
            .for_each(|(&argument, offset)| self.store(&self.advance(&area, offset), argument));
        let mut passed = self.send(named);
        self.build.push(self.build.inst(Kind::Copy(4), Some(VARIADIC), &[area.address]));
        passed.push(VARIADIC);
        Ok(passed)
    }

    fn call_symbol(&self, symbol: Symbol, passed: &[Value]) {
        self.build.push(self.build.inst(
            Kind::linked(Op::Brsl, Label::Symbol(symbol), 0),
            Some(LINK),
            passed,
        ));
    }

    pub(super) fn call(&self, call: &Call, results: &[Type]) -> Result<Vec<Lanes>> {
        if let Some(builtin) = self.builtin_of(&call.callee) {
            return self.builtin(builtin, &call.arguments, results);
        }
        check_count(results.iter().copied())?;
        let passed = self.send_arguments(call)?;
        match call.callee {
            Callee::Direct(symbol) => self.call_symbol(symbol, &passed),
            Callee::Indirect(target) => {
                let operands = [&[self.register(self.get(target))], &passed[..]].concat();
                self.build.push(self.build.inst(Op::Bisl, Some(LINK), &operands));
            }
        }
        Ok(self.receive(results))
    }

    pub(super) fn call_runtime(&self, name: &str, arguments: &[Lanes], result: Type) -> Lanes {
        let symbol = self.program.borrow_mut().symbol_named(name);
        self.call_symbol(symbol, &self.send(arguments));
        self.receive(&[result])[0]
    }

    /// Calls a function of scalars for each lane. An argument that is a scalar goes to every call.
    pub(super) fn call_for_each_lane(&self, name: &str, arguments: &[Lanes], result: Type) -> Lanes {
        self.for_each_lane(result, |lane| {
            let scalars: Vec<_> = arguments.iter().map(|&it| self.lane(it, lane % it.of.count)).collect();
            self.call_runtime(name, &scalars, result.with_count(1))
        })
    }

    fn va_list(&self, list: Lanes) -> Pointer {
        Pointer::new(self.register(list), 4)
    }

    pub(super) fn va_start(&self, list: Lanes) {
        let (list, area) = (self.va_list(list), self.variadic.get().expect("the entry block comes first"));
        self.store(&list, self.number(Type::WORD, VA_REGISTERS_USED));
        self.store(&self.advance(&list, VA_NEXT_OFFSET), self.word_in(area));
    }

    pub(super) fn va_copy(&self, to: Lanes, from: Lanes) {
        let size = self.number(Type::WORD, VA_LIST_SIZE.into());
        self.copy_bytes(&self.va_list(to), &self.va_list(from), size, "memcpy");
    }

    pub(super) fn va_arg(&self, list: Lanes, of: Type) -> Lanes {
        let (field, alignment) = (self.advance(&self.va_list(list), VA_NEXT_OFFSET), variadic_alignment(of));
        let word = |value: u32| self.number(Type::WORD, value.into());
        let next = self.add(self.load(&field, Type::WORD), word(alignment - 1));
        let address = self.and(next, word(alignment.wrapping_neg()));
        self.store(&field, self.add(address, word(of.size())));
        self.load(&Pointer::new(self.register(address), alignment), of)
    }
}
