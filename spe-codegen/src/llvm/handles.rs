//! Handles of LLVM's types, values and blocks, for passes that rewrite IR. Each is valid as long as its `Program`, or
//! until what it names is erased.

use std::slice;

use super::api::{self, Ref, WHOLE_FUNCTION, linkage, list, llvm, opcode, type_kind, value_kind};
use super::constants::small_integer;
use super::function::{instructions, reverse_postorder, successors};
use super::module::is_defined;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub(crate) struct Type(pub(super) Ref);

/// A constant, a function, a variable, an argument or an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub(crate) struct Value(pub(super) Ref);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Block(pub(super) Ref);

/// Where a function or a call has an attribute.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Whole,
    Parameter(usize),
}

impl Place {
    fn index(self) -> u32 {
        match self {
            Place::Whole => WHOLE_FUNCTION,
            Place::Parameter(index) => index as u32 + 1,
        }
    }
}

impl Type {
    fn kind(self) -> i32 {
        llvm!(GetTypeKind(self.0))
    }

    pub(crate) fn is_void(self) -> bool {
        self.kind() == type_kind::VOID
    }

    pub(crate) fn is_vector(self) -> bool {
        self.kind() == type_kind::VECTOR
    }

    pub(crate) fn is_aggregate(self) -> bool {
        super::types::is_aggregate(self.0)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.element().kind(), type_kind::HALF | type_kind::FLOAT | type_kind::DOUBLE)
    }

    /// The address space, if it is a pointer.
    pub(crate) fn space(self) -> Option<u32> {
        (self.kind() == type_kind::POINTER).then(|| llvm!(GetPointerAddressSpace(self.0)))
    }

    /// Whether it is `i32` or a pointer.
    pub(crate) fn is_word(self) -> bool {
        self.space().is_some() || self.kind() == type_kind::INTEGER && self.bits() == 32
    }

    /// The type of a vector's elements, or else itself.
    pub(crate) fn element(self) -> Type {
        if self.is_vector() { Type(llvm!(GetElementType(self.0))) } else { self }
    }

    /// The elements of a vector, or else 1.
    pub(crate) fn count(self) -> u32 {
        if self.is_vector() { llvm!(GetVectorSize(self.0)) } else { 1 }
    }

    /// The width of an element. What is no number or pointer has none.
    pub(crate) fn bits(self) -> u32 {
        match self.element().kind() {
            type_kind::INTEGER => llvm!(GetIntTypeWidth(self.element().0)),
            type_kind::HALF => 16,
            type_kind::FLOAT | type_kind::POINTER => 32,
            type_kind::DOUBLE => 64,
            _ => 0,
        }
    }

    /// The bytes that a store of a scalar or vector writes.
    pub(crate) fn size(self) -> u32 {
        (self.bits() * self.count()).div_ceil(8)
    }

    /// A vector of `count` of its elements.
    pub(crate) fn vector(self, count: u32) -> Type {
        Type(llvm!(VectorType(self.element().0, count)))
    }

    pub(crate) fn array(self, count: u32) -> Type {
        Type(llvm!(ArrayType2(self.0, count.into())))
    }

    /// The same shape, with integers of this width.
    pub(crate) fn with_bits(self, bits: u32) -> Type {
        let element = Type(llvm!(IntTypeInContext(llvm!(GetTypeContext(self.0)), bits)));
        if self.is_vector() { element.vector(self.count()) } else { element }
    }

    /// An integer, in every element.
    pub(crate) fn constant(self, number: i64) -> Value {
        let wrapped = number << (64 - self.bits().min(64)) >> (64 - self.bits().min(64));
        let element = Value(llvm!(ConstInt(self.element().0, wrapped as u64, 1)));
        if self.is_vector() { Value::vector(&vec![element; self.count() as usize]) } else { element }
    }

    pub(crate) fn zero(self) -> Value {
        Value(llvm!(ConstNull(self.0)))
    }

    pub(crate) fn ones(self) -> Value {
        Value(llvm!(ConstAllOnes(self.0)))
    }

    pub(crate) fn poison(self) -> Value {
        Value(llvm!(GetPoison(self.0)))
    }
}

/// What any value has.
impl Value {
    /// A vector of constants.
    pub(crate) fn vector(elements: &[Value]) -> Value {
        Value(llvm!(ConstVector(elements.as_ptr().cast(), elements.len() as u32)))
    }

    fn kind(self) -> i32 {
        llvm!(GetValueKind(self.0))
    }

    pub(crate) fn of(self) -> Type {
        Type(llvm!(TypeOf(self.0)))
    }

    pub(crate) fn name(self) -> String {
        api::name(self.0)
    }

    pub(crate) fn rename(self, name: &str) {
        llvm!(SetValueName2(self.0, name.as_ptr(), name.len()));
    }

    pub(crate) fn is_constant(self) -> bool {
        llvm!(IsConstant(self.0)) != 0
    }

    pub(crate) fn is_argument(self) -> bool {
        self.kind() == value_kind::ARGUMENT
    }

    pub(crate) fn is_function(self) -> bool {
        self.kind() == value_kind::FUNCTION
    }

    pub(crate) fn is_variable(self) -> bool {
        self.kind() == value_kind::VARIABLE
    }

    /// A constant integer, with its sign extended.
    pub(crate) fn number(self) -> Option<i64> {
        small_integer(self.0)
    }

    pub(crate) fn users(self) -> Vec<Value> {
        list(llvm!(GetFirstUse(self.0)), |it| llvm!(GetNextUse(it)))
            .map(|it| Value(llvm!(GetUser(it))))
            .collect()
    }

    pub(crate) fn replace_uses(self, new: Value) {
        assert_eq!(self.of(), new.of());
        llvm!(ReplaceAllUsesWith(self.0, new.0));
    }

    pub(crate) fn is_instruction(self) -> bool {
        self.kind() == value_kind::INSTRUCTION
    }

    /// The opcode of an instruction, or else 0.
    pub(crate) fn opcode(self) -> i32 {
        if self.is_instruction() { llvm!(GetInstructionOpcode(self.0)) } else { 0 }
    }

    /// The operands of an instruction or a constant. Those of a call are its arguments.
    pub(crate) fn operands(self) -> Vec<Value> {
        let count = if self.opcode() == opcode::CALL { llvm!(GetNumArgOperands(self.0)) } else { u32::MAX };
        let operands =
            if self.is_instruction() || self.is_constant() { api::operands(self.0) } else { Vec::new() };
        operands.into_iter().take(count as usize).map(Value).collect()
    }

    /// The file and line of an instruction or a function.
    pub(crate) fn line(self) -> Option<(String, u32)> {
        let (line, mut length) = (llvm!(GetDebugLocLine(self.0)), 0);
        let file = llvm!(GetDebugLocFilename(self.0, &raw mut length));
        // SAFETY: LLVM has just said that so many bytes lie there.
        let bytes = || unsafe { slice::from_raw_parts(file.cast(), length as usize) };
        (length != 0 && line != 0).then(|| (String::from_utf8_lossy(bytes()).into_owned(), line))
    }

    /// The text of a constant string that it points to the start of.
    pub(crate) fn string(self) -> Option<Vec<u8>> {
        let contents = self.is_variable().then(|| api::some(llvm!(GetInitializer(self.0))))??;
        let bytes =
            (0..).map_while(|index| small_integer(api::some(llvm!(GetAggregateElement(contents, index)))?));
        Some(bytes.map(|byte| byte as u8).take_while(|&byte| byte != 0).collect())
    }
}

/// What instructions have.
impl Value {
    pub(crate) fn operand(self, index: u32) -> Value {
        assert!(index < llvm!(GetNumOperands(self.0)) as u32);
        Value(llvm!(GetOperand(self.0, index)))
    }

    pub(crate) fn set_operand(self, index: usize, value: Value) {
        llvm!(SetOperand(self.0, index as u32, value.0));
    }

    pub(crate) fn block(self) -> Block {
        Block(llvm!(GetInstructionParent(self.0)))
    }

    pub(crate) fn next(self) -> Value {
        Value(api::some(llvm!(GetNextInstruction(self.0))).expect("a terminator follows"))
    }

    pub(crate) fn erase(self) {
        llvm!(InstructionEraseFromParent(self.0));
    }

    /// Gives its uses to `new`, and erases it.
    pub(crate) fn replace(self, new: Value) {
        if !self.of().is_void() {
            self.replace_uses(new);
        }
        self.erase();
    }

    /// The function that a call names.
    pub(crate) fn callee(self) -> Option<Value> {
        (self.opcode() == opcode::CALL)
            .then(|| Value(llvm!(GetCalledValue(self.0))))
            .filter(|it| it.is_function())
    }

    /// Its name, or an empty one.
    pub(crate) fn callee_name(self) -> String {
        self.callee().map(Value::name).unwrap_or_default()
    }

    /// Keeps a call where it is, so that its return address names its line.
    pub(crate) fn pin_call(self) {
        const NO_TAIL: i32 = 3;
        llvm!(SetTailCallKind(self.0, NO_TAIL));
        self.add_attribute(Place::Whole, "nomerge", 0);
    }

    pub(crate) fn predicate(self) -> i32 {
        if self.opcode() == opcode::ICMP {
            llvm!(GetICmpPredicate(self.0))
        } else {
            llvm!(GetFCmpPredicate(self.0))
        }
    }

    /// Whether it is an `or` of numbers that share no bit.
    pub(crate) fn is_disjoint_or(self) -> bool {
        self.opcode() == opcode::OR && llvm!(GetIsDisjoint(self.0)) != 0
    }

    /// That of a load, a store, an `alloca` or a variable.
    pub(crate) fn alignment(self) -> u32 {
        llvm!(GetAlignment(self.0))
    }

    pub(crate) fn aligned(self, alignment: u32) -> Value {
        llvm!(SetAlignment(self.0, alignment));
        self
    }

    /// The elements that a `shufflevector` takes.
    pub(crate) fn shuffle_mask(self) -> Vec<Option<u32>> {
        (0..llvm!(GetNumMaskElements(self.0)))
            .map(|it| llvm!(GetMaskValue(self.0, it)).try_into().ok())
            .collect()
    }

    pub(crate) fn incoming(self) -> Vec<(Value, Block)> {
        let pair = |index| {
            (Value(llvm!(GetIncomingValue(self.0, index))), Block(llvm!(GetIncomingBlock(self.0, index))))
        };
        (0..llvm!(CountIncoming(self.0))).map(pair).collect()
    }

    pub(crate) fn incoming_from(self, block: Block) -> Value {
        self.incoming()
            .into_iter()
            .find(|it| it.1 == block)
            .expect("a phi has a value for each predecessor")
            .0
    }

    pub(crate) fn add_incoming(self, value: Value, block: Block) {
        llvm!(AddIncoming(self.0, &raw const value.0, &raw const block.0, 1));
    }
}

/// What functions have, and some of it calls too.
impl Value {
    pub(crate) fn is_defined(self) -> bool {
        is_defined(self.0)
    }

    pub(crate) fn make_private(self) {
        llvm!(SetLinkage(self.0, linkage::INTERNAL));
    }

    pub(crate) fn parameters(self) -> Vec<Value> {
        (0..llvm!(CountParams(self.0))).map(|index| Value(llvm!(GetParam(self.0, index)))).collect()
    }

    pub(crate) fn entry(self) -> Block {
        Block(llvm!(GetEntryBasicBlock(self.0)))
    }

    /// The blocks that control can reach, in reverse postorder.
    pub(crate) fn reachable_blocks(self) -> Vec<Block> {
        reverse_postorder(self.entry().0).into_iter().map(Block).collect()
    }

    pub(crate) fn blocks(self) -> Vec<Block> {
        list(llvm!(GetFirstBasicBlock(self.0)), |it| llvm!(GetNextBasicBlock(it))).map(Block).collect()
    }

    pub(crate) fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    pub(crate) fn is_valid(self) -> bool {
        const PRINT_MESSAGE: i32 = 1;
        llvm!(VerifyFunction(self.0, PRINT_MESSAGE)) == 0
    }

    /// Whether it is an OpenCL kernel, by its calling convention.
    pub(crate) fn is_kernel(self) -> bool {
        const SPIR_KERNEL: u32 = 76;
        llvm!(GetFunctionCallConv(self.0)) == SPIR_KERNEL
    }

    /// Gives a function and its calls C's calling convention.
    pub(crate) fn use_c_convention(self) {
        llvm!(SetFunctionCallConv(self.0, 0));
        let calls = self.users().into_iter().filter(|user| user.callee() == Some(self));
        calls.for_each(|call| llvm!(SetInstructionCallConv(call.0, 0)));
    }

    /// Makes debugging information take this function for `original`.
    pub(crate) fn share_source_with(self, original: Value) {
        llvm!(SetSubprogram(self.0, llvm!(GetSubprogram(original.0))));
    }

    pub(super) fn attribute(self, place: Place, name: &str) -> Option<Ref> {
        let (index, kind) = (place.index(), api::attribute_kind(name));
        api::some(match self.is_function() {
            true => llvm!(GetEnumAttributeAtIndex(self.0, index, kind)),
            false => llvm!(GetCallSiteEnumAttribute(self.0, index, kind)),
        })
    }

    pub(crate) fn attribute_value(self, place: Place, name: &str) -> Option<u64> {
        self.attribute(place, name).map(|attribute| llvm!(GetEnumAttributeValue(attribute)))
    }

    pub(crate) fn add_attribute(self, place: Place, name: &str, value: u64) {
        let context = llvm!(GetTypeContext(self.of().0));
        let attribute = llvm!(CreateEnumAttribute(context, api::attribute_kind(name), value));
        match self.is_function() {
            true => llvm!(AddAttributeAtIndex(self.0, place.index(), attribute)),
            false => llvm!(AddCallSiteAttribute(self.0, place.index(), attribute)),
        }
    }

    pub(crate) fn remove_attribute(self, place: Place, name: &str) {
        match self.is_function() {
            true => llvm!(RemoveEnumAttributeAtIndex(self.0, place.index(), api::attribute_kind(name))),
            false => llvm!(RemoveCallSiteEnumAttribute(self.0, place.index(), api::attribute_kind(name))),
        }
    }

    /// Says that a function only computes its result.
    pub(crate) fn pure(self) -> Value {
        // The value 0 of `memory` is "none".
        for name in ["memory", "speculatable", "willreturn", "nosync", "nounwind"] {
            self.add_attribute(Place::Whole, name, 0);
        }
        self
    }

    pub(crate) fn always_inline(self) -> Value {
        ["optnone", "noinline"].into_iter().for_each(|name| self.remove_attribute(Place::Whole, name));
        self.add_attribute(Place::Whole, "alwaysinline", 0);
        self
    }
}

impl Block {
    pub(crate) fn function(self) -> Value {
        Value(llvm!(GetBasicBlockParent(self.0)))
    }

    pub(crate) fn instructions(self) -> Vec<Value> {
        instructions(self.0).map(Value).collect()
    }

    pub(crate) fn phis(self) -> Vec<Value> {
        instructions(self.0).map(Value).take_while(|it| it.opcode() == opcode::PHI).collect()
    }

    /// The first instruction that is no phi.
    pub(crate) fn start(self) -> Value {
        instructions(self.0)
            .map(Value)
            .find(|it| it.opcode() != opcode::PHI)
            .expect("a block has a terminator")
    }

    pub(crate) fn end(self) -> Value {
        Value(api::some(llvm!(GetBasicBlockTerminator(self.0))).expect("the block is finished"))
    }

    pub(crate) fn successors(self) -> Vec<Block> {
        successors(self.0).into_iter().map(Block).collect()
    }

    /// The condition of the two-way branch that ends it, which takes the first successor when true.
    pub(crate) fn condition(self) -> Option<Value> {
        let is_branch = matches!(self.end().opcode(), opcode::BR | opcode::COND_BR);
        (is_branch && self.successors().len() == 2).then(|| Value(llvm!(GetCondition(self.end().0))))
    }
}
