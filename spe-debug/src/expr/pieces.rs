//! Slices, splits and reads the pieces in which a value is stored.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Error;
use super::value::MAX_SIZE;
use crate::dwarf::{AccessError, Address, Piece, Program, Storage, Target};

/// The `size` bytes of `pieces` from `offset`. Any beyond their end are optimised out.
pub(super) fn slice(pieces: &[Piece], mut offset: u64, mut size: u64) -> Vec<Piece> {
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

/// The pieces of `range` in local store, split at the boundaries of `outdated`.
pub(super) fn split(range: Range<u32>, outdated: &[Range<u32>]) -> Vec<Piece> {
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
pub(super) fn rejoin(pieces: &[Piece]) -> Vec<Piece> {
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
        let quad = quad.ok_or(Error::Invalid("The register's value is not available."))?;
        part.copy_from_slice(&quad.bytes()[offset as usize..][..part.len()]);
    }
    Ok(bytes)
}
