//! Finds where a variable is, by evaluating its DWARF location expression in a frame.

use std::cell::Cell;
use std::ops::Range;

use gimli::{AttributeValue, DW_AT_location, DwAt, EvaluationResult, Location, Operation, ValueType};
use spe_abi::image::lines::Reader;
use spe_abi::image::relocations;

use super::types::Kind;
use super::unwind::FRAME_POINTER;
use super::{Address, Call, Entry, Frame, Piece, Program, Storage, Target};

pub(super) type Expression = gimli::Expression<Reader>;

/// The most operations in one expression, and the most expressions that are evaluated to find one variable.
const MAX_OPERATIONS: u32 = 1000;
const MAX_EXPRESSIONS: u32 = 32;

/// GCC's variable tracking uses the wrong sign for the distance from the frame's address to its arguments. On
/// the SPU that distance is 32 bytes, so each stack address that it gives is too high by this much. The error
/// is different in a variadic function, and after an epilogue has restored the frame pointer.
const TRACKING_ERROR: u32 = 64;

/// Which part of GCC wrote an expression.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// The variable's declaration, which gives it one location for all its life.
    Declaration,
    /// Variable tracking, which follows values through optimised code.
    Tracking,
}

/// Evaluates location expressions in one frame.
pub(crate) struct Locator<'a> {
    pub(super) program: &'a Program,
    pub(super) target: &'a dyn Target,
    pub(super) call: Option<&'a Call>,
    /// The location view of the stop, if a statement begins at the current instruction.
    pub(super) view: Option<u64>,
    pub(super) expressions_left: Cell<u32>,
}

pub(super) fn size_of(ty: ValueType) -> usize {
    ty.bit_size(u32::MAX.into()) as usize / 8
}

pub(super) fn from_bytes(ty: ValueType, bytes: &[u8]) -> Option<gimli::Value> {
    let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match ty {
        ValueType::F32 => Some(gimli::Value::F32(f32::from_bits(bits as u32))),
        ValueType::F64 => Some(gimli::Value::F64(f64::from_bits(bits))),
        _ => gimli::Value::from_u64(ty, bits).ok(),
    }
}

pub(super) fn bits_of(value: gimli::Value) -> Option<u64> {
    match value {
        gimli::Value::F32(value) => Some(value.to_bits().into()),
        gimli::Value::F64(value) => Some(value.to_bits()),
        _ => value.to_u64(u32::MAX.into()).ok(),
    }
}

impl<'a> Locator<'a> {
    pub(crate) fn new(program: &'a Program, target: &'a dyn Target, frame: Option<&'a Frame>) -> Locator<'a> {
        let view = frame.and_then(|frame| program.view(frame.call.pc, frame.line.as_ref()));
        let call = frame.map(|frame| &*frame.call);
        Locator { program, target, call, view, expressions_left: Cell::new(MAX_EXPRESSIONS) }
    }

    /// The pieces of a variable, function or enumerator of `size` bytes. They may add up to less than that.
    pub(crate) fn locate(&self, entry: &Entry, size: u64) -> Vec<Piece> {
        let in_memory = |address| vec![Piece { size, storage: Storage::Memory(address) }];
        if let Some((_, value)) = entry.attribute(gimli::DW_AT_const_value) {
            let bytes = match value {
                AttributeValue::Block(bytes) => bytes.bytes().to_vec(),
                _ => match (entry.number(gimli::DW_AT_const_value), entry.unit().attr_string(value)) {
                    (Some(number), _) => return vec![Piece::constant(number, size)],
                    (None, text) => text.map(|text| [text.bytes(), &[0]].concat()).unwrap_or_default(),
                },
            };
            return vec![Piece { size: bytes.len() as u64, storage: Storage::Constant(bytes) }];
        }
        if let Some(AttributeValue::Addr(address)) = entry.own_attribute(gimli::DW_AT_low_pc) {
            return if address == 0 && self.is_discarded(entry) {
                Vec::new()
            } else {
                in_memory(Address::Local(address as u32))
            };
        }
        if entry.is_declaration() || entry.is_function() {
            let symbol = entry.symbol_name().and_then(|name| self.program.image().symbol(&name));
            return symbol.map_or_else(Vec::new, |symbol| in_memory(Address::Local(symbol.address)));
        }
        let Some((owner, expression, source)) = self.expression(entry, DW_AT_location) else {
            return Vec::new();
        };
        if let Some(offset) = self.offset_in_file(&expression) {
            return match self.program.file_ea(self.target) {
                Some(file) => in_memory(Address::Main(file.wrapping_add_signed(offset))),
                None => vec![Piece { size, storage: Storage::Missing("not loaded") }],
            };
        }
        if owner.only_operation(expression.clone()) == Some(Operation::Address { address: 0 })
            && self.is_discarded(entry)
        {
            return Vec::new();
        }
        if let Some(pieces) = self.misdescribed_argument(entry, size) {
            return pieces;
        }
        let pieces = self.run(&owner, expression, source).unwrap_or_default();
        let whole_bytes = pieces.iter().take_while(|piece| {
            piece.size_in_bits.unwrap_or(0).is_multiple_of(8) && piece.bit_offset.unwrap_or(0) == 0
        });
        let described = |piece: &gimli::Piece<Reader>| {
            let size = piece.size_in_bits.map_or(size, |bits| bits / 8);
            match piece.location {
                Location::Register { register } if size < 16 && self.may_be_last_lane(entry, register) => {
                    vec![Piece::optimised_out(size)]
                }
                _ => self.pieces(&piece.location, size),
            }
        };
        whole_bytes.flat_map(described).collect()
    }

    /// Whether the variable may really be the last lane of a vector in `register`. GCC describes that just as
    /// it does a float in the preferred slot.
    fn may_be_last_lane(&self, variable: &Entry, register: gimli::Register) -> bool {
        let ty = variable.value_type(None);
        let Some(call) = self.call.filter(|_| ty.is_float() || ty.encoding().is_none()) else { return false };
        let (address, mut own) =
            (u64::from(call.place().address), variable.ranges_in_register(register, self.program));
        own.retain(|span| (span.start.0..=span.end.0).contains(&address));
        let is_vector_there = |other: &Entry| {
            let overlaps =
                |span: &Range<_>| own.iter().any(|own| own.start < span.end && span.start < own.end);
            other.ranges_in_register(register, self.program).iter().any(overlaps)
                && matches!(other.value_type(None).underlying(), Kind::Array { is_vector: true, .. })
        };
        self.program
            .function_entry(call.place())
            .is_some_and(|it| it.descendants().iter().any(is_vector_there))
    }

    /// The correct pieces of an argument whose debug data is known to be wrong.
    fn misdescribed_argument(&self, entry: &Entry, size: u64) -> Option<Vec<Piece>> {
        let (call, (register, entry_range)) = (self.call?, entry.entry_range()?);
        let is_in_entry_range = entry_range.contains(&call.pc.address.into()) && call.depth == 0;
        let is_addressed =
            self.program.addressed_arguments(call.place()).unbounded_shr(register.into()) & 1 != 0;
        if is_addressed && !(is_in_entry_range && self.program.is_before_second_statement(call.pc)) {
            return Some(Vec::new());
        }
        // A struct is passed at the start of its register, even if a scalar of its size would not be.
        let is_record = matches!(entry.value_type(None).underlying(), Kind::Record(_));
        (is_record && is_in_entry_range)
            .then(|| Piece::in_registers(register.into(), 0, size, |it| call.register(it)))
    }

    /// Whether the linker discarded an entry whose address is 0. Only a symbol at 0 shows that the address is
    /// real.
    fn is_discarded(&self, entry: &Entry) -> bool {
        let symbol = entry.symbol_name().and_then(|name| self.program.image().symbol(&name));
        symbol.is_none_or(|symbol| symbol.address != 0)
    }

    /// The file offset of an `__ea` variable. Its location's address is a relocation that the loader fills
    /// in.
    fn offset_in_file(&self, expression: &Expression) -> Option<i64> {
        let image = self.program.image();
        let operand = expression.0.bytes().as_ptr().addr().checked_sub(image.bytes().as_ptr().addr())? + 1;
        relocations(image).iter().find(|it| it.place.start == operand).map(|it| it.addend)
    }

    fn pieces(&self, location: &Location<Reader>, size: u64) -> Vec<Piece> {
        let storage = match (location, self.call) {
            (Location::Register { register }, Some(call)) if register.0 < 128 => {
                let offset = Piece::preferred_offset(size);
                return Piece::in_registers(register.0.into(), offset, size, |number| call.register(number));
            }
            (&Location::Address { address }, _) => Storage::Memory(Address::Local(address as u32)),
            (&Location::Value { value }, _) if size <= 16 => {
                return vec![
                    bits_of(value).map_or(Piece::optimised_out(size), |it| Piece::constant(it.into(), size)),
                ];
            }
            (Location::Bytes { value }, _) => Storage::Constant(value.bytes().to_vec()),
            (Location::ImplicitPointer { .. }, _) => Storage::Missing("synthetic pointer"),
            _ => return vec![Piece::optimised_out(size)],
        };
        vec![Piece { size, storage }]
    }

    /// Evaluates an attribute that is computed at run time, such as the bound of a variable-length array.
    pub(super) fn computed(&self, entry: &Entry, name: DwAt) -> Option<i128> {
        let (owner, expression, source) = match entry.reference(name) {
            Some(variable) => {
                let (owner, expression, source) = self.expression(&variable, DW_AT_location)?;
                return match self.run(&owner, expression, source)?.first()?.location {
                    Location::Address { address } => Some(self.target.word(address as u32).into()),
                    ref location => self.value_at(location).and_then(bits_of).map(i128::from),
                };
            }
            None => self.expression(entry, name)?,
        };
        self.value(&owner, expression, source).and_then(bits_of).map(i128::from)
    }

    /// The expression that an attribute has at this stop, and the entry that holds it.
    fn expression(&self, entry: &Entry, name: DwAt) -> Option<(Entry, Expression, Source)> {
        let (owner, value) = entry.attribute(name)?;
        if let Some(expression) = value.exprloc_value() {
            let is_tracked = |it| matches!(it, Operation::StackValue | Operation::Piece { .. });
            let source = if owner.operations(&expression).any(is_tracked) {
                Source::Tracking
            } else {
                Source::Declaration
            };
            return Some((owner, expression, source));
        }
        // In a caller, look up the return address minus 1, where GCC ends the ranges of call-clobbered
        // registers.
        let call = self.call?;
        let address = u64::from(call.pc.address).wrapping_sub((call.depth != 0).into());
        let view = self.view.filter(|_| call.depth == 0 && name == DW_AT_location);
        let expression = match view.zip(owner.spans(self.program)) {
            Some((view, spans)) => {
                let (span, expression) = spans.into_iter().find(|span| span.0.contains(&(address, view)))?;
                // A range that ends where control flow joins may hold only for the path that falls through.
                (span.end.0 != address || !self.program.is_join(call.pc)).then_some(expression)?
            }
            None => {
                let mut list = owner.unit().attr_locations(value).ok()??;
                let mut entries = std::iter::from_fn(|| list.next().ok().flatten());
                entries.find(|it| (it.range.begin..it.range.end).contains(&address))?.data
            }
        };
        Some((owner, expression, Source::Tracking))
    }

    fn register(&self, register: gimli::Register, ty: ValueType) -> Option<gimli::Value> {
        // GCC's debug data ignores epilogues, and keeps using the frame pointer after it has been restored.
        // So compute it from the CFA.
        let call = self.call?;
        if usize::from(register.0) == FRAME_POINTER
            && let Some(offset) = self.program.frame_offset(call.place(), FRAME_POINTER)
        {
            return from_bytes(ty, &call.cfa.wrapping_add(offset as u32).to_be_bytes());
        }
        let bytes = call.register(register.0.into()).read(self.target)?.bytes();
        from_bytes(ty, &bytes[Piece::preferred_offset(size_of(ty) as u64) as usize..][..size_of(ty)])
    }

    pub(super) fn value(
        &self,
        owner: &Entry,
        expression: Expression,
        source: Source,
    ) -> Option<gimli::Value> {
        let pieces = self.run(owner, expression.clone(), source).or_else(|| {
            // gimli rejects a floating-point result as an address, so retry with `DW_OP_stack_value`
            // appended.
            let marked = [expression.0.bytes(), &[gimli::DW_OP_stack_value.0]].concat();
            self.run(owner, gimli::Expression(Reader::new(marked.into(), gimli::BigEndian)), source)
        })?;
        self.value_at(&pieces.first()?.location)
    }

    fn value_at(&self, location: &Location<Reader>) -> Option<gimli::Value> {
        match *location {
            Location::Address { address } => Some(gimli::Value::Generic(address)),
            Location::Register { register } => self.register(register, ValueType::Generic),
            Location::Value { value } => Some(value),
            _ => None,
        }
    }

    fn has_restored_frame_pointer(&self, call: &Call) -> bool {
        self.program.frame_offset(call.place(), FRAME_POINTER).is_some_and(|offset| {
            let held = call.register(FRAME_POINTER).read(self.target);
            held.is_some_and(|it| it.preferred() != call.cfa.wrapping_add(offset as u32))
        })
    }

    /// What `DW_OP_fbreg` counts from, in an expression from `source`.
    fn frame_base(&self, source: Source) -> Option<u64> {
        let call = self.call?;
        let function = self.program.function_entry(call.place())?;
        if !function.is_from_gcc() {
            let (function, base, _) = self.expression(&function, gimli::DW_AT_frame_base)?;
            return bits_of(self.value(&function, base, Source::Declaration)?);
        }
        // GCC's frame base is the canonical frame address. Its DWARF 2 location list says so too, but is
        // wrong in epilogues.
        match source {
            Source::Declaration => Some(call.cfa.into()),
            Source::Tracking if function.is_variadic() || self.has_restored_frame_pointer(call) => None,
            Source::Tracking => Some(call.cfa.wrapping_sub(TRACKING_ERROR).into()),
        }
    }

    fn run(
        &self,
        owner: &Entry,
        expression: Expression,
        source: Source,
    ) -> Option<Vec<gimli::Piece<Reader>>> {
        self.expressions_left.set(self.expressions_left.get().checked_sub(1)?);
        let is_unreliable = owner.rounds_floats(&expression)
            || owner.uses_comparison(&expression)
            || owner.converts_to_double(&expression);
        if expression.0.bytes().is_empty() || is_unreliable {
            return None;
        }
        let mut evaluation = expression.evaluation(owner.unit().encoding());
        evaluation.set_max_iterations(MAX_OPERATIONS);
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return Some(evaluation.result()),
                EvaluationResult::RequiresMemory { address, size, base_type, .. } => {
                    let mut bytes = vec![0; size.into()];
                    self.program.read(self.target, Address::Local(address as u32), &mut bytes).ok()?;
                    evaluation.resume_with_memory(from_bytes(owner.base_type(base_type)?, &bytes)?)
                }
                EvaluationResult::RequiresRegister { register, base_type } => {
                    evaluation.resume_with_register(self.register(register, owner.base_type(base_type)?)?)
                }
                EvaluationResult::RequiresFrameBase => {
                    evaluation.resume_with_frame_base(self.frame_base(source)?)
                }
                EvaluationResult::RequiresCallFrameCfa => {
                    evaluation.resume_with_call_frame_cfa(self.call?.cfa.into())
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)
                }
                EvaluationResult::RequiresBaseType(offset) => {
                    evaluation.resume_with_base_type(owner.base_type(offset)?)
                }
                EvaluationResult::RequiresEntryValue(inner) => {
                    evaluation.resume_with_entry_value(self.entry_value(owner, inner)?)
                }
                EvaluationResult::RequiresParameterRef(offset) => {
                    let parameter = owner.follow(AttributeValue::UnitRef(offset));
                    let value = self.call_site_value(|it| parameter.is_some() && it.origin() == parameter)?;
                    evaluation.resume_with_parameter_ref(bits_of(value)?)
                }
                _ => return None,
            };
        }
    }
}
