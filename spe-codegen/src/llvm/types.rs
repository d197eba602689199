//! Sizes and layouts of LLVM's types.

use super::Program;
use super::api::{Ref, llvm, owned, type_kind};
use crate::error::{Unsupported, unsupported};
use crate::ir::{Element, Type};

/// The most fields that a struct or array may have when it is a value and not in memory.
const MAX_FIELDS: usize = 4096;

/// The most bits that a scalar or vector may have.
const MAX_BITS: u64 = 1 << 16;

/// The type of a scalar or vector.
pub(super) fn simple(raw: Ref) -> Result<Type, Unsupported> {
    let scalar = |element| Type { element, count: 1 };
    let found = match llvm!(GetTypeKind(raw)) {
        type_kind::INTEGER => Type::int(llvm!(GetIntTypeWidth(raw))),
        type_kind::POINTER => Type::WORD,
        type_kind::FLOAT => scalar(Element::Single),
        type_kind::DOUBLE => scalar(Element::Double),
        type_kind::VECTOR => simple(llvm!(GetElementType(raw)))?.with_count(llvm!(GetVectorSize(raw))),
        type_kind::PPC_FP128 => {
            return unsupported!("`long double` has 8 bytes on the SPU, so compile with `-mlong-double-64`");
        }
        _ => return unsupported!("the SPU has no type `{}`", owned(llvm!(PrintTypeToString(raw)))),
    };
    if u64::from(found.bits()) * u64::from(found.count) > MAX_BITS {
        return unsupported!("`{}` has more than {MAX_BITS} bits", owned(llvm!(PrintTypeToString(raw))));
    }
    Ok(found)
}

pub(super) fn is_aggregate(raw: Ref) -> bool {
    matches!(llvm!(GetTypeKind(raw)), type_kind::STRUCT | type_kind::ARRAY)
}

/// The number of direct members of a struct or array.
pub(super) fn member_count(aggregate: Ref) -> u32 {
    match llvm!(GetTypeKind(aggregate)) {
        type_kind::STRUCT => llvm!(CountStructElementTypes(aggregate)),
        _ => llvm!(GetArrayLength2(aggregate)).try_into().unwrap_or(u32::MAX),
    }
}

impl Program {
    /// The distance between elements of an array of this type. It saturates.
    pub(super) fn size_of(&self, raw: Ref) -> u32 {
        llvm!(ABISizeOfType(self.layout, raw)).try_into().unwrap_or(u32::MAX)
    }

    /// The offset and type of a member of a struct, array or vector.
    pub(super) fn member(&self, aggregate: Ref, index: u32) -> (u32, Ref) {
        if llvm!(GetTypeKind(aggregate)) == type_kind::STRUCT {
            let offset = llvm!(OffsetOfElement(self.layout, aggregate, index));
            return (offset as u32, llvm!(StructGetTypeAtIndex(aggregate, index)));
        }
        let element = llvm!(GetElementType(aggregate));
        (index.wrapping_mul(self.size_of(element)), element)
    }

    /// The scalars and vectors that make up a type, each with its offset.
    pub(super) fn fields(&self, raw: Ref) -> Result<Vec<(u32, Type)>, Unsupported> {
        if llvm!(GetTypeKind(raw)) == type_kind::VOID {
            return Ok(Vec::new());
        } else if !is_aggregate(raw) {
            return Ok(vec![(0, simple(raw)?)]);
        }
        let mut fields = Vec::new();
        for index in 0..member_count(raw) {
            let (start, member) = self.member(raw, index);
            fields.extend(self.fields(member)?.into_iter().map(|(offset, field)| (start + offset, field)));
            if fields.len().max(index as usize) > MAX_FIELDS {
                return unsupported!(
                    "a struct or array that is used as one value has over {MAX_FIELDS} fields"
                );
            }
        }
        Ok(fields)
    }

    /// Which of a type's [fields](Program::fields) the member at `path` consists of.
    pub(super) fn field_range(
        &self,
        mut raw: Ref,
        path: &[u32],
    ) -> Result<std::ops::Range<usize>, Unsupported> {
        let mut start = 0;
        for &index in path {
            for earlier in 0..index {
                start += self.fields(self.member(raw, earlier).1)?.len();
            }
            raw = self.member(raw, index).1;
        }
        Ok(start..start + self.fields(raw)?.len())
    }
}
