//! A program as LLVM leaves it, in plain data.
//!
//! Pointers are 32-bit integers, address arithmetic is explicit, and a struct or array value is a list of its fields.

use std::ops::Index;
use std::rc::Rc;

use crate::debug::{Location, Scope, Variable};

/// The type of a scalar, or of each lane of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Element {
    Int(u32),
    Single,
    Double,
}

/// A vector type. A scalar is a vector of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    pub element: Element,
    pub count: u32,
}

impl Type {
    pub(crate) const BOOL: Type = Type::int(1);
    pub(crate) const WORD: Type = Type::int(32);

    pub(crate) const fn int(bits: u32) -> Type {
        Type { element: Element::Int(bits), count: 1 }
    }

    /// The width of one lane.
    pub(crate) fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) => bits,
            Element::Single => 32,
            Element::Double => 64,
        }
    }

    /// The bytes that a store writes.
    pub(crate) fn size(self) -> u32 {
        (self.bits() * self.count).div_ceil(8)
    }

    /// As many lanes, of integers of this width.
    pub(crate) fn with_bits(self, bits: u32) -> Type {
        Type { element: Element::Int(bits), ..self }
    }

    pub(crate) fn with_count(self, count: u32) -> Type {
        Type { count, ..self }
    }

    pub(crate) fn is_bool(self) -> bool {
        self.element == Element::Int(1)
    }
}

/// A function or a global variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol(pub u32);

#[derive(Clone, Debug, Default)]
pub(crate) struct Declaration {
    pub name: String,
    pub is_function: bool,
    /// Whether other object files can name it.
    pub is_public: bool,
    pub is_weak: bool,
    /// Whether the compiler made it, as for a string, so that its name would tell a reader nothing.
    pub is_anonymous: bool,
    pub is_defined: bool,
    pub is_constant: bool,
    pub size: u32,
    pub alignment: u32,
}

impl Declaration {
    /// Whether no other object shares a quadword with it.
    pub(crate) fn owns_quadwords(&self) -> bool {
        self.is_defined && !self.is_function && !self.is_constant
    }
}

#[derive(Default)]
pub(crate) struct Symbols(pub Vec<Declaration>);

impl Index<Symbol> for Symbols {
    type Output = Declaration;

    fn index(&self, symbol: Symbol) -> &Declaration {
        &self.0[symbol.0 as usize]
    }
}

/// A word of data that holds an address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointer {
    pub offset: u32,
    pub symbol: Symbol,
    pub addend: i32,
}

/// The first value of a global variable.
#[derive(Default)]
pub(crate) struct Data {
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
    pub variable: Option<Variable>,
}

/// A value within a function. It indexes [`Function::types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Local(pub usize);

#[derive(Default)]
pub(crate) struct Function {
    pub parameters: Vec<Passed>,
    pub types: Vec<Type>,
    /// In reverse postorder, so that each definition comes before its uses.
    pub blocks: Vec<Block>,
    pub prefers_size: bool,
    pub scope: Option<Scope>,
    pub location: Location,
}

impl Function {
    /// A function that calls each of these in turn.
    pub(crate) fn calling(callees: &[Symbol]) -> Function {
        let call = |&callee: &Symbol| {
            let call = Call {
                callee: Callee::Direct(callee),
                arguments: Vec::new(),
                named: None,
                may_be_tail: true,
            };
            Instruction { results: Vec::new(), operation: Operation::Call(call), location: None }
        };
        let code = callees.iter().map(call).collect();
        let block = Block { parameters: Vec::new(), code, end: End::Return(Vec::new()), end_location: None };
        Function { blocks: vec![block], prefers_size: true, ..Function::default() }
    }
}

/// An argument, parameter or result, with what its attributes promise.
#[derive(Clone, Copy)]
pub(crate) struct Passed {
    pub local: Local,
    pub extension: Option<Sign>,
    /// Of what it points to.
    pub alignment: u32,
    /// Whether it points to a copy of a struct that the source passes by value.
    pub is_copy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Signed,
    Unsigned,
}

pub(crate) struct Block {
    /// The results of its phis.
    pub parameters: Vec<Local>,
    pub code: Vec<Instruction>,
    pub end: End,
    pub end_location: Location,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub target: usize,
    pub arguments: Vec<Local>,
}

pub(crate) enum End {
    Jump(Edge),
    /// With the probability of the first edge, if the source states one.
    Branch(Local, [Edge; 2], Option<f32>),
    Switch {
        value: Local,
        cases: Vec<(Local, Edge)>,
        default: Edge,
    },
    Return(Vec<Passed>),
    Unreachable,
}

pub(crate) struct Instruction {
    pub results: Vec<Local>,
    pub operation: Operation,
    pub location: Location,
}

pub(crate) enum Operation {
    Undefined,
    /// The lanes, each big-endian in the fewest whole bytes.
    Constant(Vec<u8>),
    Address(Symbol, i32),
    /// Space on the stack: `size` bytes, or `count` times as many.
    Allocate {
        size: u32,
        alignment: u32,
        count: Option<Local>,
    },
    Integer(IntegerOp, Local, Local),
    Float(FloatOp, Local, Local),
    Negate(Local),
    Compare(Relation, Sign, Local, Local),
    FloatCompare(Relation, Local, Local),
    Cast(Cast, Local),
    Select(Local, Local, Local),
    Extract {
        vector: Local,
        index: Local,
    },
    Insert {
        vector: Local,
        element: Local,
        index: Local,
    },
    Shuffle(Local, Local, Vec<Option<u32>>),
    Load(Access),
    Store(Access, Local),
    /// `memcpy`, or `memmove` if the two may overlap.
    CopyBytes {
        to: Access,
        from: Access,
        size: Local,
        may_overlap: bool,
    },
    FillBytes {
        to: Access,
        byte: Local,
        size: Local,
    },
    Call(Call),
    /// One of LLVM's, by its name without `llvm.`.
    Intrinsic(String, Vec<Local>),
    /// Code that the source wants no access to cross.
    Fence,
    /// These alias scopes begin anew each time that this runs.
    DeclareScopes(Scopes),
    /// From here on, a variable of the source has this value, or none that is known.
    Describe(Description, Option<Local>),
}

/// How a value describes a variable of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Description {
    pub variable: Variable,
    /// The call that the variable's function was inlined at.
    pub inlined_at: Location,
    /// The offset and size in bytes of the part that is described, if it is not the whole.
    pub fragment: Option<(u32, u32)>,
    /// Whether the value is the variable's address.
    pub is_indirect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntegerOp {
    Add,
    Subtract,
    Multiply,
    Divide(Sign),
    Remainder(Sign),
    ShiftLeft,
    ShiftRight(Sign),
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// The outcomes of a comparison that count as true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

impl Relation {
    const NEVER: Relation = Relation { less: false, equal: false, greater: false, unordered: false };
    pub(crate) const LESS: Relation = Relation { less: true, ..Relation::NEVER };
    pub(crate) const EQUAL: Relation = Relation { equal: true, ..Relation::NEVER };
    pub(crate) const GREATER: Relation = Relation { greater: true, ..Relation::NEVER };
    pub(crate) const UNEQUAL: Relation = Relation { less: true, greater: true, ..Relation::NEVER };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cast {
    /// Truncates, or extends in this way.
    Resize(Sign),
    ToInteger(Sign),
    ToFloat(Sign),
    FloatResize,
    Bits,
}

#[derive(Clone)]
pub(crate) struct Access {
    pub address: Local,
    pub alignment: u32,
    pub aliasing: Aliasing,
}

/// What is known of the memory that an access reaches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Aliasing {
    pub object: Object,
    pub is_volatile: bool,
    /// LLVM's alias scopes that it belongs to.
    pub scopes: Scopes,
    /// The scopes whose accesses reach none of its bytes.
    pub apart_from: Scopes,
}

/// What an address points into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    #[default]
    Unknown,
    /// Data that nothing writes.
    Constant,
    Global(Symbol),
    Stack(usize),
    /// What a parameter points to. If it is `restrict`, no other parameter or global reaches the same bytes.
    Parameter {
        index: usize,
        is_restrict: bool,
    },
    /// A quadword of the frame that holds a register, and has no address in the program.
    Spill(u32),
}

pub(crate) enum Callee {
    Direct(Symbol),
    Indirect(Local),
}

pub(crate) struct Call {
    pub callee: Callee,
    pub arguments: Vec<Passed>,
    /// How many arguments come before the `...` of a variadic function.
    pub named: Option<usize>,
    /// Whether the callee uses nothing in the caller's frame.
    pub may_be_tail: bool,
}

/// A list of alias scopes, each as the numbers of its domain and of itself.
pub(crate) type Scopes = Rc<[(usize, usize)]>;
