//! A typed value: where it is kept, and the bytes that it had.

use std::ops::Range;
use std::sync::Arc;

use super::pieces::{read, rejoin, slice, split};
use super::{Error, number};
use crate::dwarf::types::Signedness::Unsigned;
use crate::dwarf::types::{Encoding, Kind, Member, Record, Type};
use crate::dwarf::{Address, Corrections, Piece, Program, Storage, Target};

/// The largest value that is read whole. It is the size of local store.
pub(super) const MAX_SIZE: u64 = spe_isa::LS_SIZE as u64;
/// The most bases and anonymous members that are searched for one name.
const MAX_SEARCHED: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(super) ty: Type,
    /// Where its bytes are kept, in order.
    pub(super) pieces: Vec<Piece>,
    /// For a bit field, the bits of `pieces` that it takes, counted from the most significant.
    pub(super) bits: Option<Range<u32>>,
    /// Values are read only when they are needed, so that `&array[n]` reads nothing.
    contents: Option<Contents>,
    /// Whether it comes from the history, which cannot be assigned to.
    pub(super) is_from_history: bool,
    /// Whether it is made of literals alone. The compiler would fold it, and so round it differently from the
    /// SPU.
    pub(super) is_literal: bool,
}

/// A range of a buffer that a value shares with its members and elements.
#[derive(Clone, Debug)]
struct Contents {
    all: Arc<[u8]>,
    window: Range<usize>,
}

/// The path to the member `name`: the bases and anonymous members that lead to it, and then the member.
pub(super) fn member_path(record: &Record, name: &str) -> Option<Vec<Member>> {
    let mut pending = std::collections::VecDeque::from([(Vec::new(), record.members().to_vec())]);
    for _ in 0..MAX_SEARCHED {
        let (path, members) = pending.pop_front()?;
        let extended = |member: &Member| [&path[..], std::slice::from_ref(member)].concat();
        if let Some(member) = members.iter().find(|member| member.name == name) {
            return Some(extended(member));
        }
        for member in members.iter().filter(|member| member.name.is_empty()) {
            if let Kind::Record(inner) = member.ty.underlying()
                && pending.len() < MAX_SEARCHED
            {
                pending.push_back((extended(member), inner.members().to_vec()));
            }
        }
    }
    None
}

impl Value {
    pub(super) fn located(ty: Type, pieces: Vec<Piece>) -> Value {
        Value {
            pieces: slice(&pieces, 0, ty.size()),
            ty,
            bits: None,
            contents: None,
            is_from_history: false,
            is_literal: false,
        }
    }

    pub(super) fn at(ty: Type, address: Address) -> Value {
        let piece = Piece { size: ty.size(), storage: Storage::Memory(address) };
        Value::located(ty, vec![piece])
    }

    /// A value that is stored nowhere. `bytes` has the size of `ty`.
    pub(super) fn constant(ty: Type, bytes: Vec<u8>) -> Value {
        let contents = Some(Contents { window: 0..bytes.len(), all: bytes.into() });
        Value { ty, pieces: Vec::new(), bits: None, contents, is_from_history: false, is_literal: false }
    }

    /// A constant of the scalar type `ty`, to which `number` is truncated.
    pub(super) fn integer(ty: Type, number: i128) -> Value {
        let bytes = number.to_be_bytes()[16 - ty.size().min(16) as usize..].to_vec();
        Value::constant(ty, bytes)
    }

    pub(super) fn float(ty: Type, number: f64) -> Value {
        let bits = if ty.size() == 4 { number::to_single(number).into() } else { number.to_bits() };
        Value::integer(ty, bits.into())
    }

    /// An `int`, as for `$_exitcode` or `$bpnum`.
    pub(crate) fn int(number: i32) -> Value {
        Value::integer(Type::int(), number.into())
    }

    pub(super) fn size_of(ty: &Type) -> Value {
        Value::integer(Type::base("unsigned long", 4, Encoding::Integer(Unsigned)), ty.size().into())
    }

    pub(super) fn with_is_literal(mut self, is_literal: bool) -> Value {
        self.is_literal = is_literal;
        self
    }

    pub(super) fn void() -> Value {
        Value::constant(Type::void(), vec![0])
    }

    /// Its address, if it is in memory.
    pub(crate) fn address(&self) -> Option<Address> {
        match rejoin(&self.pieces)[..] {
            [Piece { storage: Storage::Memory(address), .. }] => Some(address),
            _ => None,
        }
    }

    pub(super) fn is_in_local_store(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece.storage, Storage::Memory(Address::Local(_))))
    }

    /// The same value, with no bytes marked as outdated.
    pub(super) fn without_outdated(self) -> Value {
        Value { pieces: rejoin(&self.pieces), ..self }
    }

    /// The bytes that it takes in memory.
    pub(crate) fn size(&self) -> u64 {
        self.bits.as_ref().map_or_else(|| self.ty.size(), |bits| bits.end.div_ceil(8).into())
    }

    pub(crate) fn is_void(&self) -> bool {
        matches!(self.ty.underlying(), Kind::Void)
    }

    /// What lies in main storage at the address that this gives: a pointer's target, or else a byte. It is not read yet.
    pub(crate) fn in_main_storage(&self) -> Result<Value, Error> {
        let target = self
            .ty
            .as_pointer()
            .map(|it| it.target.clone())
            .filter(|it| !matches!(it.underlying(), Kind::Void));
        let byte = || Type::integer(1, crate::dwarf::types::Signedness::Unsigned);
        Ok(Value::at(target.unwrap_or_else(byte), Address::Main(self.to_address()?.number())))
    }

    /// A `void *` to `address`.
    pub(crate) fn pointer(address: Address) -> Value {
        super::operators::pointer_to(&Type::void(), address)
    }

    pub(crate) fn is_pointer(&self) -> bool {
        self.ty.as_pointer().is_some()
    }

    /// Whether it is a whole register, with all its lanes.
    pub(crate) fn is_register(&self) -> bool {
        self.ty.is_register()
    }

    /// Its type as C writes it.
    pub(crate) fn type_name(&self) -> String {
        super::type_names::name(&self.ty)
    }

    /// GDB's text for why part of it is not available, if so.
    pub(super) fn missing(&self) -> Option<&'static str> {
        self.pieces.iter().find_map(Piece::missing)
    }

    pub(super) fn is_all_missing(&self) -> bool {
        !self.pieces.is_empty() && self.pieces.iter().all(|piece| piece.missing().is_some())
    }

    /// `None` if any of it is optimised out or could not be read.
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        let contents = self.contents.as_ref().filter(|_| self.missing().is_none())?;
        Some(&contents.all[contents.window.clone()])
    }

    pub(super) fn known_bytes(&self) -> Result<&[u8], Error> {
        self.bytes().ok_or(Error::OptimisedOut)
    }

    pub(super) fn is_fetched(&self) -> bool {
        self.contents.is_some()
    }

    /// Reads it, unless that has been done.
    pub(super) fn fetched(self, program: &Program, target: &dyn Target) -> Result<Value, Error> {
        if self.is_fetched() {
            return Ok(self);
        }
        let stored = read(&self.pieces, program, target)?;
        Ok(self.with_bytes(stored))
    }

    /// Reads it from local store, and applies `corrections`.
    pub(super) fn corrected(
        self,
        program: &Program,
        target: &dyn Target,
        corrections: &Corrections,
    ) -> Result<Value, Error> {
        let mut stored = read(&self.pieces, program, target)?;
        let (mut pieces, mut offset) = (Vec::new(), 0);
        for piece in &self.pieces {
            if let Storage::Memory(Address::Local(start)) = piece.storage {
                let range = start..start + piece.size as u32;
                for (address, &byte) in corrections.bytes.range(range.clone()) {
                    stored[offset + (address - start) as usize] = byte;
                }
                pieces.extend(split(range, &corrections.unknown));
            } else {
                pieces.push(piece.clone());
            }
            offset += piece.size as usize;
        }
        Ok(Value { pieces, ..self.with_bytes(stored) })
    }

    /// A value at the same location, whose contents are `stored`.
    pub(crate) fn with_bytes(self, stored: Vec<u8>) -> Value {
        let read = match &self.bits {
            Some(bits) => {
                let field = number::unsigned(&stored) >> (8 * stored.len() as u32 - bits.end);
                Value::integer(
                    self.ty.clone(),
                    number::narrowed(field as i128, bits.len() as u32, self.ty.signedness()),
                )
            }
            None => Value::constant(self.ty.clone(), stored),
        };
        Value { contents: read.contents, ..self.without_outdated() }
    }

    /// A value at the same location, which will be read again.
    pub(super) fn unfetched(self) -> Value {
        let is_kept = |piece: &Piece| !matches!(piece.storage, Storage::Variable(..));
        if !self.pieces.is_empty() && self.pieces.iter().all(is_kept) {
            Value { contents: None, ..self.without_outdated() }
        } else {
            self
        }
    }

    /// The value of type `ty` that lies `offset` bytes into this one, which must not be a bit field.
    pub(super) fn part(&self, offset: u64, ty: Type) -> Value {
        let size = ty.size();
        let contents = self.contents.as_ref().and_then(|Contents { all, window }| {
            let fits = offset.checked_add(size)? <= window.len() as u64;
            let start = window.start.wrapping_add(offset as usize);
            fits.then(|| Contents { all: all.clone(), window: start..start + size as usize })
        });
        let is_constant = self.pieces.is_empty() && contents.is_some();
        let pieces = if is_constant { Vec::new() } else { slice(&self.pieces, offset, size) };
        Value { ty, pieces, bits: None, contents, is_from_history: self.is_from_history, is_literal: false }
    }

    pub(super) fn member(&self, member: &Member) -> Value {
        let Some(position) = member.position else { return Value::located(member.ty.clone(), Vec::new()) };
        let Some(width) = member.width.filter(|_| member.ty.encoding().is_some()) else {
            return self.part(position / 8, member.ty.clone());
        };
        let bits = position as u32 % 8..position as u32 % 8 + width;
        let holder = self.part(position / 8, Type::char().array(Some(bits.end.div_ceil(8).into())));
        let stored = holder.contents.as_ref().map(|it| it.all[it.window.clone()].to_vec());
        let field = Value { ty: member.ty.clone(), bits: Some(bits), contents: None, ..holder };
        match stored {
            Some(stored) => Value { pieces: field.pieces.clone(), ..field.with_bytes(stored) },
            None => field,
        }
    }

    pub(super) fn element(&self, element: &Type, index: u64) -> Value {
        self.part(index.wrapping_mul(element.size()), element.clone())
    }

    /// The number that a scalar holds. That of a register is its preferred word.
    pub(crate) fn to_integer(&self) -> Result<i128, Error> {
        Ok(number::Number::of(self)?.integer())
    }

    /// The address that `x`, `break *` and `disassemble` take it for: a pointer's or integer's value, or the
    /// address of an array or function. A number too large for local store is an effective address.
    pub(crate) fn to_address(&self) -> Result<Address, Error> {
        let number = match self.ty.underlying() {
            Kind::Array { .. } | Kind::Function(_) | Kind::Opaque(_) => {
                return self.address().ok_or(Error::NOT_IN_MEMORY);
            }
            _ => number::narrowed(self.to_integer()?, 8 * self.ty.size().clamp(4, 8) as u32, Unsigned) as u64,
        };
        let is_ea = match self.ty.underlying() {
            Kind::Pointer(pointer) => pointer.is_ea,
            _ => number >= MAX_SIZE,
        };
        Ok(if is_ea { Address::Main(number) } else { Address::Local(number as u32) })
    }
}
