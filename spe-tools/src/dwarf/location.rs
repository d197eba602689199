//! Finds where a variable is, by running its DWARF location expression in a frame.

use std::cell::Cell;

use gimli::{
    AttributeValue, DW_AT_location, DwAt, EvaluationResult as Needs, Location, Operation, ValueType,
};
use spe_sim::internal::lines::{Reader, code_at};
use spe_sim::internal::relocations;

use super::{Address, Call, Entry, Program, Saved, Special, Target};

type Expression = gimli::Expression<Reader>;

/// The most operations in one expression, and expressions in finding one variable.
const MAX_OPERATIONS: u32 = 1000;
const MAX_EXPRESSIONS: u32 = 32;

/// Where some bytes of a value are kept.
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Memory(Address),
    /// With the offset of the first byte.
    Register(Saved, u64),
    Special(Special, u64),
    Pc,
    /// A convenience variable of the debugger's.
    Variable(String, u64),
    /// Nowhere, but they are known.
    Constant(Vec<u8>),
    /// Nowhere. GDB's word for the reason, such as `optimized out`.
    Missing(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) size: u64,
    pub(crate) storage: Storage,
}

impl Piece {
    pub(crate) fn optimised_out(size: u64) -> Piece {
        Piece { size, storage: Storage::Missing("optimized out") }
    }

    /// `size` bytes from `offset` in one register onward, through as many as that takes.
    pub(crate) fn in_registers(
        first: usize,
        offset: u64,
        size: u64,
        find: impl Fn(usize) -> Saved,
    ) -> Vec<Piece> {
        let piece = |(number, done): (usize, u64)| Piece {
            size: (size - done).min(16),
            storage: match find(number) {
                Saved::Lost => Storage::Missing("optimized out"),
                saved => Storage::Register(saved, offset),
            },
        };
        (first..128).zip((0..size).step_by(16)).map(piece).collect()
    }

    /// A byte or a halfword lies at the end of the preferred word, and anything larger at the start.
    pub(crate) fn preferred_offset(size: u64) -> u64 {
        4u64.saturating_sub(size)
    }

    fn constant(number: i128, size: u64) -> Piece {
        let size = size.min(16);
        Piece { size, storage: Storage::Constant(number.to_be_bytes()[16 - size as usize..].to_vec()) }
    }
}

/// A frame in which to find variables.
pub(crate) struct Locator<'a> {
    program: &'a Program,
    target: &'a dyn Target,
    call: Option<&'a Call>,
    expressions_left: Cell<u32>,
}

impl Entry {
    /// Whether it stays in one place for the whole of its life.
    pub(crate) fn has_fixed_location(&self) -> bool {
        !matches!(self.attribute(DW_AT_location), Some((_, AttributeValue::LocationListsRef(_))))
    }

    /// Whether it is a function's variable that is not static.
    pub(crate) fn is_automatic(&self) -> bool {
        let expression = self.attribute(DW_AT_location).and_then(|(_, value)| value.exprloc_value());
        self.tag() != gimli::DW_TAG_enumerator
            && !matches!(expression.and_then(|it| self.only_operation(it)), Some(Operation::Address { .. }))
    }

    fn only_operation(&self, expression: Expression) -> Option<Operation<Reader>> {
        let mut operations = expression.operations(self.unit().encoding());
        operations.next().ok()?.filter(|_| matches!(operations.next(), Ok(None)))
    }

    fn base_type(&self, offset: gimli::UnitOffset) -> Option<ValueType> {
        if offset.0 == 0 {
            return Some(ValueType::Generic);
        }
        ValueType::from_entry(&self.unit().entry(offset).ok()?).ok()?
    }
}

fn size_of(ty: ValueType) -> usize {
    ty.bit_size(u32::MAX.into()) as usize / 8
}

fn from_bytes(ty: ValueType, bytes: &[u8]) -> Option<gimli::Value> {
    let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match ty {
        ValueType::F32 => Some(gimli::Value::F32(f32::from_bits(bits as u32))),
        ValueType::F64 => Some(gimli::Value::F64(f64::from_bits(bits))),
        _ => gimli::Value::from_u64(ty, bits).ok(),
    }
}

fn bits_of(value: gimli::Value) -> Option<u64> {
    match value {
        gimli::Value::F32(value) => Some(value.to_bits().into()),
        gimli::Value::F64(value) => Some(value.to_bits()),
        _ => value.to_u64(u32::MAX.into()).ok(),
    }
}

impl<'a> Locator<'a> {
    pub(crate) fn new(program: &'a Program, target: &'a dyn Target, call: Option<&'a Call>) -> Locator<'a> {
        Locator { program, target, call, expressions_left: Cell::new(MAX_EXPRESSIONS) }
    }

    /// The pieces of a variable, function or enumerator of `size` bytes. They may fall short of it.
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
        if let Some(AttributeValue::Addr(address)) = entry.own(gimli::DW_AT_low_pc) {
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
        let Some((owner, expression)) = self.expression(entry, DW_AT_location) else { return Vec::new() };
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
        let pieces = self.run(&owner, expression).unwrap_or_default();
        let whole_bytes = pieces.iter().take_while(|piece| {
            piece.size_in_bits.unwrap_or(0).is_multiple_of(8) && piece.bit_offset.unwrap_or(0) == 0
        });
        whole_bytes
            .flat_map(|it| self.pieces(&it.location, it.size_in_bits.map_or(size, |bits| bits / 8)))
            .collect()
    }

    /// The linker gives address 0 to whatever it drops, so only a symbol can vouch for that address.
    fn is_discarded(&self, entry: &Entry) -> bool {
        let symbol = entry.symbol_name().and_then(|name| self.program.image().symbol(&name));
        symbol.is_none_or(|symbol| symbol.address != 0)
    }

    /// An `__ea` variable lies in the file, and its address is left for the loader to fill in.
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

    /// A number that is worked out when the program runs, such as the bound of a variable array.
    pub(super) fn computed(&self, entry: &Entry, name: DwAt) -> Option<i128> {
        let (owner, expression) = match entry.reference(name) {
            Some(variable) => {
                let (owner, expression) = self.expression(&variable, DW_AT_location)?;
                return match self.run(&owner, expression)?.first()?.location {
                    Location::Address { address } => Some(self.target.word(address as u32).into()),
                    ref location => self.value_at(location).and_then(bits_of).map(i128::from),
                };
            }
            None => self.expression(entry, name)?,
        };
        self.value(&owner, expression).and_then(bits_of).map(i128::from)
    }

    /// The expression that an attribute has at this frame's instruction, and the entry that holds it.
    fn expression(&self, entry: &Entry, name: DwAt) -> Option<(Entry, Expression)> {
        let (owner, value) = entry.attribute(name)?;
        if let Some(expression) = value.exprloc_value() {
            return Some((owner, expression));
        }
        // GCC ends the life of a register that a call destroys one byte before the return address.
        let call = self.call?;
        let address = u64::from(call.pc.address).wrapping_sub((call.depth != 0).into());
        let mut list = owner.unit().attr_locations(value).ok()??;
        let mut entries = std::iter::from_fn(|| list.next().ok().flatten());
        let found = entries.find(|it| (it.range.begin..it.range.end).contains(&address))?;
        Some((owner, found.data))
    }

    fn register(&self, register: gimli::Register, ty: ValueType) -> Option<gimli::Value> {
        let bytes = self.call?.register(register.0.into()).read(self.target)?.bytes();
        from_bytes(ty, &bytes[Piece::preferred_offset(size_of(ty) as u64) as usize..][..size_of(ty)])
    }

    fn value(&self, owner: &Entry, expression: Expression) -> Option<gimli::Value> {
        let pieces = self.run(owner, expression.clone()).or_else(|| {
            // A floating-point result is no address, and so must be marked as a value.
            let marked = [expression.0.bytes(), &[gimli::DW_OP_stack_value.0]].concat();
            self.run(owner, gimli::Expression(Reader::new(marked.into(), gimli::BigEndian)))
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

    fn function(&self) -> Option<Entry> {
        let place = self.call?.place();
        let function = code_at(self.program.image(), place.address, place.overlay)?.function?;
        self.program.tree().entry_at(function.own.offset)
    }

    fn run(&self, owner: &Entry, expression: Expression) -> Option<Vec<gimli::Piece<Reader>>> {
        self.expressions_left.set(self.expressions_left.get().checked_sub(1)?);
        if expression.0.bytes().is_empty() {
            return None;
        }
        let mut evaluation = expression.evaluation(owner.unit().encoding());
        evaluation.set_max_iterations(MAX_OPERATIONS);
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                Needs::Complete => return Some(evaluation.result()),
                Needs::RequiresMemory { address, size, base_type, .. } => {
                    let mut bytes = vec![0; size.into()];
                    self.program.read(self.target, Address::Local(address as u32), &mut bytes).ok()?;
                    evaluation.resume_with_memory(from_bytes(owner.base_type(base_type)?, &bytes)?)
                }
                Needs::RequiresRegister { register, base_type } => {
                    evaluation.resume_with_register(self.register(register, owner.base_type(base_type)?)?)
                }
                Needs::RequiresFrameBase => {
                    let (function, base) = self.expression(&self.function()?, gimli::DW_AT_frame_base)?;
                    evaluation.resume_with_frame_base(bits_of(self.value(&function, base)?)?)
                }
                Needs::RequiresCallFrameCfa => evaluation.resume_with_call_frame_cfa(self.call?.cfa.into()),
                Needs::RequiresRelocatedAddress(address) => evaluation.resume_with_relocated_address(address),
                Needs::RequiresBaseType(offset) => evaluation.resume_with_base_type(owner.base_type(offset)?),
                Needs::RequiresEntryValue(inner) => {
                    evaluation.resume_with_entry_value(self.entry_value(owner, inner)?)
                }
                Needs::RequiresParameterRef(offset) => {
                    let parameter = owner.follow(AttributeValue::UnitRef(offset));
                    let value = self.passed(|it| parameter.is_some() && it.origin() == parameter)?;
                    evaluation.resume_with_parameter_ref(bits_of(value)?)
                }
                _ => return None,
            };
        }
    }

    /// What a register held when the function was entered.
    fn entry_value(&self, owner: &Entry, expression: Expression) -> Option<gimli::Value> {
        let (register, ty) = match owner.only_operation(expression)? {
            Operation::Register { register } => (register, ValueType::Generic),
            Operation::RegisterOffset { register, offset: 0, base_type } => {
                (register, owner.base_type(base_type)?)
            }
            _ => return None,
        };
        let value = self.passed(|parameter| {
            let location = parameter.own(DW_AT_location).and_then(|it| it.exprloc_value());
            location.and_then(|it| parameter.only_operation(it)) == Some(Operation::Register { register })
        })?;
        from_bytes(ty, &bits_of(value)?.to_be_bytes()[8 - size_of(ty)..])
    }

    /// What the caller says that it passed for a parameter.
    fn passed(&self, is_wanted: impl Fn(&Entry) -> bool) -> Option<gimli::Value> {
        let call = self.program.calls(self.target).nth(self.call?.depth + 1)?;
        let caller = Locator { call: Some(&call), expressions_left: self.expressions_left.clone(), ..*self };
        let mut pending = vec![caller.function()?];
        let site = loop {
            let entry = pending.pop()?;
            let returns_here =
                entry.own(gimli::DW_AT_low_pc) == Some(AttributeValue::Addr(call.pc.address.into()));
            if entry.tag() == gimli::DW_TAG_GNU_call_site && returns_here {
                break entry;
            }
            pending.extend(entry.children());
        };
        // After a tail call, the caller called some other function.
        if site.origin()?.full_name()? != self.function()?.full_name()? {
            return None;
        }
        let parameter = site.children().find(is_wanted)?;
        let value =
            caller.value(&parameter, parameter.own(gimli::DW_AT_GNU_call_site_value)?.exprloc_value()?);
        self.expressions_left.set(caller.expressions_left.get());
        value
    }
}
