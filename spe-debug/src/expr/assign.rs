//! Evaluates assignments, and stores their values in memory, registers or convenience variables.

use spe_isa::Quad;

use super::evaluate::{Evaluated, Evaluator};
use super::pieces::read;
use super::syntax::{Binary, Node};
use super::{Context, Error, Value, number};
use crate::dwarf::types::Type;
use crate::dwarf::{Piece, Saved, Storage};

impl Evaluator<'_, '_> {
    /// Evaluates an assignment. Returns the old value, which is void unless there is an `operator`, and the
    /// new.
    pub(super) fn assignment(
        &mut self,
        operator: Option<Binary>,
        left: &Node,
        right: &Node,
    ) -> Result<(Value, Value), Error> {
        let place = self.lvalue(left)?;
        let mut new = self.lvalue(right)?;
        let mut old = Value::void();
        if let Some(operator) = operator {
            old = self.rvalue(place.clone())?;
            new = self.rvalue(new)?;
            new = self.arithmetic(operator, &old, &new)?;
        }
        if let Node::Variable(name) = left {
            let new = self.fetch(new)?;
            if !self.wants_only_type {
                self.context.variables.set(name, new.clone());
            }
            return Ok((old, new));
        }
        Ok((old, self.assign(place, new)?))
    }

    pub(super) fn assign(&mut self, mut place: Value, new: Value) -> Evaluated {
        if place.is_from_history {
            return Err(Error::Invalid("Left operand of assignment is not a modifiable lvalue."));
        }
        place = place.without_outdated();
        // A scalar goes to the preferred slot of a register.
        if place.ty.is_register() && new.ty.encoding().is_some() {
            place = place.part(0, number::promoted(&new.ty));
        }
        let mut bytes = self.converted(new, &place.ty)?.known_bytes()?.to_vec();
        place.missing().map_or(Ok(()), |_| Err(Error::OptimisedOut))?;
        let is_fixed = |piece: &Piece| {
            matches!(piece.storage, Storage::Constant(_) | Storage::Register(Saved::StackPointer(_), _))
        };
        if place.pieces.is_empty() || place.pieces.iter().any(is_fixed) {
            return Err(Error::NOT_AN_LVALUE);
        }
        if let Some(bits) = &place.bits {
            let around = match &place.pieces[..] {
                [Piece { storage: Storage::Variable(name, offset), size }] => {
                    let holder = Type::char().array(Some(*size));
                    self.context.variables.get(name).part(*offset, holder).known_bytes()?.to_vec()
                }
                pieces => read(pieces, self.context.program, self.context.target)?,
            };
            let shift = 8 * around.len() as u32 - bits.end;
            let mask = ((1 << bits.len()) - 1) << shift;
            let merged = number::unsigned(&around) & !mask | number::unsigned(&bytes) << shift & mask;
            bytes = merged.to_be_bytes()[16 - around.len()..].to_vec();
        }
        let mut rest = &bytes[..];
        for piece in place.pieces.iter().filter(|_| !self.wants_only_type) {
            let part = rest.split_off(..piece.size as usize).ok_or(Error::INVALID_CAST)?;
            store(self.context, &piece.storage, part)?;
        }
        Ok(place.with_bytes(bytes))
    }
}

fn store(context: &mut Context<'_>, storage: &Storage, bytes: &[u8]) -> Result<(), Error> {
    let target = &mut *context.target;
    let patched = |old: Quad, offset: u64| {
        let mut new = old.bytes();
        new[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Quad::from_bytes(new)
    };
    let result = match *storage {
        Storage::Memory(address) => context.program.write(target, address, bytes),
        Storage::Register(Saved::Register(number), offset) => {
            target.set_register(number.into(), patched(target.register(number.into()), offset))
        }
        Storage::Register(Saved::Memory(slot), offset) => {
            target.write_ls((slot & !15) + offset as u32, bytes)
        }
        Storage::Special(register, offset) => {
            target.set_special(register, patched(target.special(register).unwrap_or_default(), offset))
        }
        Storage::Pc => target.set_pc(number::unsigned(bytes) as u32 & (spe_isa::LS_SIZE - 4)),
        Storage::Variable(ref name, offset) => return context.variables.patch(name, offset, bytes),
        _ => return Err(Error::NOT_AN_LVALUE),
    };
    Ok(result?)
}
