//! Writes plain types as C declarations, with static assertions of their layout.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Write;

use super::Plain;

/// Defines the macro that the assertions use, for C, OpenCL C and every standard of C++.
const PRELUDE: &str = "\
#ifndef SPE_STATIC_ASSERT
#if !defined __cplusplus
#define SPE_STATIC_ASSERT(test, message) __extension__ _Static_assert(test, message)
#elif __cplusplus >= 201103L
#define SPE_STATIC_ASSERT(test, message) static_assert(test, message)
#else
#define SPE_STATIC_ASSERT(test, message) extern char spe_layouts_agree[(test) ? 1 : -1]
#endif
#endif
";

/// The keywords of GNU C and C++, and the C library's macros, that a Rust struct or field may be named after.
const RESERVED: &str = "\
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t class compl \
    const const_cast constexpr continue decltype default delete do double dynamic_cast else enum errno explicit \
    export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq \
    nullptr operator or or_eq private protected public register reinterpret_cast restrict return short signed \
    sizeof static static_assert static_cast stderr stdin stdout struct switch template this thread_local throw \
    true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq";

/// A plain type, as C sees it.
#[derive(Clone, Debug)]
pub struct CType {
    size: usize,
    align: usize,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Scalar(&'static str),
    Vector {
        lane: Box<CType>,
        opencl_name: String,
    },
    Array(Box<CType>, usize),
    Struct(&'static str, Vec<CField>),
    /// Bytes whose meaning is unknown.
    Opaque,
}

/// A member of a struct: its name in Rust, its offset and its type.
#[derive(Clone, Debug)]
pub struct CField(pub &'static str, pub usize, pub CType);

impl CType {
    fn of<T: Plain>(shape: Shape) -> CType {
        CType { size: size_of::<T>(), align: T::ALIGN, shape }
    }

    pub(super) fn scalar<T: Plain>(name: &'static str) -> CType {
        CType::of::<T>(Shape::Scalar(name))
    }

    pub(super) fn array<T: Plain, const N: usize>() -> CType {
        CType::of::<[T; N]>(Shape::Array(Box::new(T::c_type()), N))
    }

    pub(super) fn opaque<T: Plain>() -> CType {
        CType::of::<T>(Shape::Opaque)
    }

    /// The vector `T`, whose elements are of the type `Lane`.
    pub fn vector<T: Plain, Lane: Plain>(opencl_name: String) -> CType {
        CType::of::<T>(Shape::Vector { lane: Box::new(Lane::c_type()), opencl_name })
    }

    /// The struct `T`.
    pub fn structure<T: Plain>(name: &'static str, fields: Vec<CField>) -> CType {
        CType::of::<T>(Shape::Struct(name, fields))
    }

    /// C that declares every struct in this type, innermost first. It is empty if there is none.
    pub fn declaration(&self) -> String {
        let mut structs = Vec::new();
        self.collect_structs(&mut structs);
        if structs.is_empty() { String::new() } else { format!("{PRELUDE}\n{}", structs.join("\n")) }
    }

    fn collect_structs(&self, structs: &mut Vec<String>) {
        match &self.shape {
            Shape::Array(element, _) => element.collect_structs(structs),
            Shape::Struct(name, fields) => {
                fields.iter().for_each(|CField(_, _, of)| of.collect_structs(structs));
                let text = self.declare_struct(&identifier(name, &[]), fields);
                if !structs.contains(&text) {
                    structs.push(text);
                }
            }
            _ => {}
        }
    }

    fn declare_struct(&self, name: &str, fields: &[CField]) -> String {
        let mut members = String::new();
        let mut tests = format!("sizeof({name}) == {} && __alignof__({name}) == {}", self.size, self.align);
        for CField(field, offset, of) in fields {
            let field = identifier(field, fields);
            members += &of.declare_member(&field);
            _ = write!(tests, "\n    && __builtin_offsetof({name}, {field}) == {offset}");
        }
        let text = format!(
            "typedef struct {name} {{\n{members}}} {name};\n\
             SPE_STATIC_ASSERT({tests}, \"{name} has another layout on the host\");\n"
        );
        // With the text's hash in the guard, a struct may be declared twice, but two different structs of one
        // name are a compile error.
        let guard = format!("SPE_STRUCT_{name}_{:08X}", fnv1a(&text));
        format!("#ifndef {guard}\n#define {guard}\n{text}#endif\n")
    }

    /// The lines that declare a member of this type. `declarator` is its name, and any array lengths so far.
    fn declare_member(&self, declarator: &str) -> String {
        let CType { size, align, shape } = self;
        match shape {
            Shape::Scalar(name) => format!("    {name} {declarator};\n"),
            Shape::Struct(name, _) => format!("    {} {declarator};\n", identifier(name, &[])),
            Shape::Array(element, len) => element.declare_member(&format!("{declarator}[{len}]")),
            Shape::Opaque => {
                format!("    unsigned char {declarator}[{size}] __attribute__((aligned({align})));\n")
            }
            Shape::Vector { lane, opencl_name } => {
                let in_c = lane.declare_member(&format!(
                    "__attribute__((vector_size({size}))) {declarator} __attribute__((aligned({align})))"
                ));
                format!("#ifdef __OPENCL_VERSION__\n    {opencl_name} {declarator};\n#else\n{in_c}#endif\n")
            }
        }
    }
}

/// A Rust identifier for C. A reserved word gets underscores, until it differs from every name in `siblings`.
fn identifier(name: &str, siblings: &[CField]) -> String {
    let mut name = name.trim_start_matches("r#").to_owned();
    if RESERVED.split(' ').any(|word| word == name) {
        name.push('_');
        while siblings.iter().any(|CField(sibling, ..)| sibling.trim_start_matches("r#") == name) {
            name.push('_');
        }
    }
    name
}

/// The 32-bit FNV-1a hash, which unlike the standard library's is the same in every release of Rust.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
