//! The declarations of a unit: its types, functions and `__local` variables.

mod reader;

use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::ops::Range;
use std::rc::Rc;

use super::tokens::{Diagnostic, Tokens};
use super::types;

/// An address space, with its number in the registry.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Space {
    #[default]
    Private = 0,
    Global = 1,
    Constant = 2,
    Local = 3,
}

#[derive(Clone)]
pub(super) enum Kind<'a> {
    Void,
    /// A scalar or a vector, by its name in OpenCL.
    Number(&'a str),
    /// An index into [`Outline::records`].
    Record(usize),
    Array(Rc<Kind<'a>>),
    Pointer(Rc<Type<'a>>),
    Function {
        /// The token that opens its parameters.
        open: usize,
        returns_struct: bool,
    },
    /// Something that cannot cross between host and kernel, described for a message.
    Other(&'a str),
}

impl Kind<'_> {
    /// The number of dimensions, which is 0 for all but an array.
    fn rank(&self) -> usize {
        successors(Some(self), |kind| if let Kind::Array(element) = kind { Some(element) } else { None })
            .count()
            - 1
    }
}

#[derive(Clone)]
pub(super) struct Type<'a> {
    pub(super) kind: Kind<'a>,
    pub(super) space: Space,
}

/// A struct or a union. Until it is defined it has no fields.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub(super) name: &'a str,
    pub(super) is_union: bool,
    pub(super) fields: Vec<(&'a str, Kind<'a>)>,
}

/// One name that a declaration declares.
pub(super) struct Declared<'a> {
    /// The token of the name, if it has one.
    pub(super) name: Option<usize>,
    pub(super) of: Type<'a>,
}

/// A parameter's tokens, and what they declare.
type Parameter<'a> = (Range<usize>, Declared<'a>);

/// A function that the unit defines.
pub(super) struct Function<'a> {
    pub(super) name: usize,
    pub(super) is_kernel: bool,
    /// Everything before the body.
    pub(super) head: Range<usize>,
    pub(super) body: Range<usize>,
    pub(super) parameters: Vec<Parameter<'a>>,
    /// The first token of each declaration of `__local` variables.
    pub(super) local_variables: Vec<usize>,
    /// The same for `__constant` variables.
    pub(super) constants: Vec<usize>,
}

/// Which of a function's parameters are structs or unions, and whether its result is one.
pub(super) struct Signature {
    pub(super) takes_struct: Vec<bool>,
    pub(super) returns_struct: bool,
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub(super) functions: Vec<Function<'a>>,
    pub(super) records: Vec<Record<'a>>,
    /// The name of every member of any struct or union, with the most dimensions that one of that name has.
    pub(super) members: HashMap<&'a str, usize>,
    /// The declarations in functions whose initialisers must be constant.
    statics: Vec<Range<usize>>,
    pub(super) enumerators: HashSet<&'a str>,
    /// Each typedef inside a function, with the rest of that function.
    local_typedefs: Vec<(&'a str, Kind<'a>, Range<usize>)>,
    /// The signature of every declared function, by name.
    pub(super) signatures: HashMap<&'a str, Signature>,
    pub(super) typedefs: HashMap<&'a str, Type<'a>>,
    /// The initialiser of each variable that is a number or a vector, with the name of its type.
    pub(super) initialisers: Vec<(Range<usize>, &'a str)>,
    tags: HashMap<&'a str, usize>,
}

const BASIC_TYPES: [&str; 9] =
    ["void", "char", "short", "int", "long", "float", "double", "signed", "unsigned"];
const QUALIFIERS: [&str; 12] = [
    "const",
    "volatile",
    "restrict",
    "__restrict",
    "__restrict__",
    "static",
    "extern",
    "inline",
    "__inline",
    "__inline__",
    "register",
    "__extension__",
];

/// Whether `word` is a qualifier, such as `const` or `__private`.
pub(super) fn is_qualifier(word: &str) -> bool {
    QUALIFIERS.contains(&word) || space_named(word).is_some()
}

fn space_named(word: &str) -> Option<Space> {
    match word.strip_prefix("__").unwrap_or(word) {
        "private" => Some(Space::Private),
        "global" => Some(Space::Global),
        "constant" => Some(Space::Constant),
        "local" => Some(Space::Local),
        _ => None,
    }
}

impl<'a> Outline<'a> {
    pub(super) fn of(tokens: &Tokens<'a>) -> Result<Outline<'a>, Diagnostic> {
        reader::read(tokens)
    }

    /// Every token of the functions' bodies.
    pub(super) fn bodies(&self) -> impl Iterator<Item = usize> {
        self.functions.iter().flat_map(|function| function.body.clone())
    }

    /// Whether the token is in a function's body and outside any static initialiser, so that expressions
    /// other than array sizes need not be constant.
    pub(super) fn is_code(&self, at: usize) -> bool {
        self.functions.iter().any(|function| function.body.contains(&at))
            && !self.statics.iter().any(|declaration| declaration.contains(&at))
    }

    /// What `word` stands for, if it is a typedef at the token `at`.
    pub(super) fn typedef(&self, word: &str, at: usize) -> Option<&Kind<'a>> {
        let local = self.local_typedefs.iter().rfind(|(name, _, scope)| *name == word && scope.contains(&at));
        local.map(|(_, kind, _)| kind).or_else(|| self.typedefs.get(word).map(|known| &known.kind))
    }

    /// Whether a declaration or a cast can start with `word`.
    pub(super) fn starts_type(&self, word: &str) -> bool {
        const OTHERS: [&str; 10] = [
            "struct",
            "union",
            "enum",
            "typedef",
            "bool",
            "size_t",
            "ptrdiff_t",
            "intptr_t",
            "uintptr_t",
            "event_t",
        ];
        BASIC_TYPES.contains(&word)
            || OTHERS.contains(&word)
            || is_qualifier(word)
            || types::number(word).is_some()
            || self.typedefs.contains_key(word)
    }
}
