//! A typed value: where it is kept, and the bytes that it had.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::{Error, number};
use crate::dwarf::types::{Encoding, Kind, Member, Record, Type};
use crate::dwarf::{AccessError, Address, Corrections, Piece, Program, Storage, Target};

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
    pub(super) is_frozen: bool,
    /// Whether it is made of literals alone, so that the compiler would have worked it out.
    pub(super) is_literal: bool,
}

/// A window on bytes that the parts of a value share.
#[derive(Clone, Debug)]
struct Contents {
    all: Arc<[u8]>,
    window: Range<usize>,
}

/// The part of `pieces` that is `size` bytes from `offset`, made up to that size.
fn slice(pieces: &[Piece], mut offset: u64, mut size: u64) -> Vec<Piece> {
    // An index may run past an array in memory, as in C.
    if let [Piece { storage: Storage::Memory(address), size: own }] = pieces
        && (size == 0 || offset >= *own || *own - offset >= size)
    {
        return vec![Piece { size, storage: Storage::Memory(address.offset(offset as i64)) }];
    }
    let mut result = Vec::new();
    for piece in pieces {
        let taken = piece.size.saturating_sub(offset).min(size);
        if taken != 0 {
            let storage = match &piece.storage {
                Storage::Memory(address) => Storage::Memory(address.offset(offset as i64)),
                Storage::Outdated(address) => Storage::Outdated(address + offset as u32),
                Storage::Register(saved, start) => Storage::Register(*saved, start + offset),
                Storage::Special(register, start) => Storage::Special(*register, start + offset),
                Storage::Variable(name, start) => Storage::Variable(name.clone(), start + offset),
                Storage::Constant(bytes) => {
                    let range = usize::try_from(offset).ok().zip(usize::try_from(offset + taken).ok());
                    let part = range.and_then(|(start, end)| bytes.get(start..end));
                    part.map_or(Piece::optimised_out(taken).storage, |part| Storage::Constant(part.to_vec()))
                }
                other => other.clone(),
            };
            result.push(Piece { size: taken, storage });
        }
        (offset, size) = (offset.saturating_sub(piece.size), size - taken);
    }
    result.extend((size != 0).then(|| Piece::optimised_out(size)));
    result
}

/// The pieces of `range` in local store, cut where it enters or leaves any of `outdated`.
fn split(range: Range<u32>, outdated: &[Range<u32>]) -> Vec<Piece> {
    let ends = outdated.iter().flat_map(|it| [it.start, it.end]).filter(|it| range.contains(it));
    let mut cuts = Vec::from_iter(ends.filter(|&it| it != range.start).collect::<BTreeSet<_>>());
    cuts.insert(0, range.start);
    cuts.push(range.end);
    let piece = |ends: &[u32]| Piece {
        size: (ends[1] - ends[0]).into(),
        storage: match outdated.iter().any(|it| it.contains(&ends[0])) {
            true => Storage::Outdated(ends[0]),
            false => Storage::Memory(Address::Local(ends[0])),
        },
    };
    cuts.windows(2).map(piece).collect()
}

/// Undoes [`split`].
fn placed(pieces: &[Piece]) -> Vec<Piece> {
    let mut joined: Vec<Piece> = Vec::new();
    for mut piece in pieces.iter().cloned() {
        if let Storage::Outdated(address) = piece.storage {
            piece.storage = Storage::Memory(Address::Local(address));
        }
        match (joined.last_mut(), &piece.storage) {
            (Some(Piece { size, storage: Storage::Memory(start) }), Storage::Memory(next))
                if start.offset(*size as i64) == *next =>
            {
                *size += piece.size;
            }
            _ => joined.push(piece),
        }
    }
    joined
}

/// The bytes of `pieces`, with zeroes for any that are missing.
pub(super) fn read(pieces: &[Piece], program: &Program, target: &dyn Target) -> Result<Vec<u8>, Error> {
    let size = pieces.iter().fold(0u64, |size, piece| size.saturating_add(piece.size));
    if size > MAX_SIZE {
        return Err(Error::TooLarge(size));
    }
    let mut bytes = vec![0; size as usize];
    let mut rest = &mut bytes[..];
    for piece in pieces {
        let part = rest.split_off_mut(..piece.size as usize).unwrap_or_default();
        let (quad, offset) = match &piece.storage {
            Storage::Register(saved, offset) => (saved.read(target), *offset),
            Storage::Special(register, offset) => {
                (Some(target.special(*register).ok_or(AccessError::UnknownRegister(*register))?), *offset)
            }
            Storage::Pc => (Some(spe_isa::Quad::from_preferred(target.pc())), 0),
            Storage::Memory(address) => {
                program.read(target, *address, part)?;
                continue;
            }
            Storage::Constant(constant) => {
                part.copy_from_slice(constant);
                continue;
            }
            Storage::Missing(_) | Storage::Outdated(_) | Storage::Variable(..) => continue,
        };
        let quad = quad.ok_or(Error::Misuse("The register's value is not available."))?;
        part.copy_from_slice(&quad.bytes()[offset as usize..][..part.len()]);
    }
    Ok(bytes)
}

/// The bases and anonymous members that lead to the member `name`, and then that member.
pub(super) fn member_path(record: &Record, name: &str) -> Option<Vec<Member>> {
    let mut pending = std::collections::VecDeque::from([(Vec::new(), record.members().to_vec())]);
    for _ in 0..MAX_SEARCHED {
        let (path, members) = pending.pop_front()?;
        let extended = |member: &Member| [&path[..], std::slice::from_ref(member)].concat();
        if let Some(member) = members.iter().find(|member| member.name == name) {
            return Some(extended(member));
        }
        for member in members.iter().filter(|member| member.name.is_empty()) {
            if let Kind::Record(inner) = member.ty.plain()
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
            is_frozen: false,
            is_literal: false,
        }
    }

    pub(super) fn at(ty: Type, address: Address) -> Value {
        let piece = Piece { size: ty.size(), storage: Storage::Memory(address) };
        Value::located(ty, vec![piece])
    }

    /// `bytes` has the size of `ty`.
    pub(super) fn constant(ty: Type, bytes: Vec<u8>) -> Value {
        let contents = Some(Contents { window: 0..bytes.len(), all: bytes.into() });
        Value { ty, pieces: Vec::new(), bits: None, contents, is_frozen: false, is_literal: false }
    }

    /// `ty` is a scalar, and keeps as much of `number` as it has room for.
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
        Value::integer(Type::base("unsigned long", 4, Encoding::Integer { signed: false }), ty.size().into())
    }

    pub(super) fn literal_if(mut self, is_literal: bool) -> Value {
        self.is_literal = is_literal;
        self
    }

    pub(super) fn void() -> Value {
        Value::constant(Type::void(), vec![0])
    }

    /// Where it lies, if in memory.
    pub(crate) fn address(&self) -> Option<Address> {
        match placed(&self.pieces)[..] {
            [Piece { storage: Storage::Memory(address), .. }] => Some(address),
            _ => None,
        }
    }

    pub(super) fn is_in_local_store(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece.storage, Storage::Memory(Address::Local(_))))
    }

    /// The same, with nothing to say which of its bytes are outdated.
    pub(super) fn in_its_place(self) -> Value {
        Value { pieces: placed(&self.pieces), ..self }
    }

    /// The bytes that it takes in memory.
    pub(crate) fn size(&self) -> u64 {
        self.bits.as_ref().map_or_else(|| self.ty.size(), |bits| bits.end.div_ceil(8).into())
    }

    pub(crate) fn is_void(&self) -> bool {
        matches!(self.ty.plain(), Kind::Void)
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

    /// GDB's word for why some of it is not there.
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
        Ok(self.holding(stored))
    }

    /// Reads it from a local store to which `corrections` have been made.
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
        Ok(Value { pieces, ..self.holding(stored) })
    }

    /// The same place, whose pieces hold `stored`.
    pub(crate) fn holding(self, stored: Vec<u8>) -> Value {
        let read = match &self.bits {
            Some(bits) => {
                let field = number::unsigned(&stored) >> (8 * stored.len() as u32 - bits.end);
                Value::integer(
                    self.ty.clone(),
                    number::narrowed(field as i128, bits.len() as u32, self.ty.is_signed()),
                )
            }
            None => Value::constant(self.ty.clone(), stored),
        };
        Value { contents: read.contents, ..self.in_its_place() }
    }

    /// The same place, to be read again.
    pub(super) fn stale(self) -> Value {
        let is_kept = |piece: &Piece| !matches!(piece.storage, Storage::Variable(..));
        if !self.pieces.is_empty() && self.pieces.iter().all(is_kept) {
            Value { contents: None, ..self.in_its_place() }
        } else {
            self
        }
    }

    /// What lies `offset` bytes into it, which must not be a bit field.
    pub(super) fn part(&self, offset: u64, ty: Type) -> Value {
        let size = ty.size();
        let contents = self.contents.as_ref().and_then(|Contents { all, window }| {
            let fits = offset.checked_add(size)? <= window.len() as u64;
            let start = window.start.wrapping_add(offset as usize);
            fits.then(|| Contents { all: all.clone(), window: start..start + size as usize })
        });
        let is_constant = self.pieces.is_empty() && contents.is_some();
        let pieces = if is_constant { Vec::new() } else { slice(&self.pieces, offset, size) };
        Value { ty, pieces, bits: None, contents, is_frozen: self.is_frozen, is_literal: false }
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
            Some(stored) => Value { pieces: field.pieces.clone(), ..field.holding(stored) },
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

    /// What `x`, `break *` and `disassemble` make of it: a pointer's or integer's value, or the address of
    /// an array or function. A number too large for local store is taken as an effective address.
    pub(crate) fn to_address(&self) -> Result<Address, Error> {
        let number = match self.ty.plain() {
            Kind::Array { .. } | Kind::Function(_) | Kind::Opaque(_) => {
                return self.address().ok_or(Error::NOT_IN_MEMORY);
            }
            _ => number::narrowed(self.to_integer()?, 8 * self.ty.size().clamp(4, 8) as u32, false) as u64,
        };
        let is_ea = match self.ty.plain() {
            Kind::Pointer(pointer) => pointer.is_ea,
            _ => number >= MAX_SIZE,
        };
        Ok(if is_ea { Address::Main(number) } else { Address::Local(number as u32) })
    }
}
