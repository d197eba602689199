//! Reads instructions from the program's file, and finds functions, calls and stubs in them without debug
//! data.

use std::collections::BTreeMap;
use std::ops::Range;

use spe_abi::image::{Segment, SymbolKind};
use spe_isa::internal::branch_target;
use spe_isa::{Cpu, Instruction, LS_SIZE, Op};

use super::{Place, Program};

/// The target of every direct call, with the call's link register.
pub(super) type Entries = BTreeMap<u32, usize>;

/// The range of code that a function lies in.
pub(super) struct FunctionBounds {
    pub(super) range: Range<u32>,
    /// Whether a symbol's size gives the range. If not, it may hold further functions after the first.
    pub(super) exact: bool,
    pub(super) link_register: usize,
}

/// Whether it is a call. A link to the next instruction is not: position-independent code reads its own
/// address so.
pub(super) fn is_call(instruction: Instruction, address: u32) -> bool {
    matches!(instruction.op(), Op::Brsl | Op::Brasl | Op::Bisl | Op::Bisled)
        && (instruction.rt() == 0 || branch_target(instruction, address) != Some(address + 4))
}

pub(crate) fn word_is_call(word: u32, address: u32) -> bool {
    Instruction::decode(word, Cpu::Edp).is_some_and(|instruction| is_call(instruction, address))
}

fn holds(segment: &Segment, address: u32) -> bool {
    address.wrapping_sub(segment.address) < segment.file_size
}

impl Program {
    /// The file's bytes from `address` on, in the first segment that is `wanted`.
    pub(super) fn file_bytes(&self, address: u32, wanted: impl Fn(&Segment) -> bool) -> Option<&[u8]> {
        let segment = self.image().segments().iter().find(|each| holds(each, address) && wanted(each))?;
        let bytes = &self.image().bytes()[segment.file_offset as usize..][..segment.file_size as usize];
        Some(&bytes[(address - segment.address) as usize..])
    }

    /// The word that the file has at `place`, even if its overlay is not resident.
    pub(crate) fn code_word(&self, place: Place) -> Option<u32> {
        let wanted = |segment: &Segment| segment.overlay.is_none() || segment.overlay == place.overlay;
        self.file_bytes(place.address, wanted)?.first_chunk().copied().map(u32::from_be_bytes)
    }

    pub(crate) fn instruction(&self, place: Place) -> Option<Instruction> {
        Instruction::decode(self.code_word(place)?, Cpu::Edp)
    }

    /// The overlays that cover `address`, or just `None` if it is in no overlay.
    pub(crate) fn overlays_at(&self, address: u32) -> Vec<Option<u32>> {
        let here =
            self.image().segments().iter().filter(|each| each.overlay.is_some() && holds(each, address));
        let overlays: Vec<_> = here.map(|segment| segment.overlay).collect();
        if overlays.is_empty() { vec![None] } else { overlays }
    }

    fn entries(&self) -> &Entries {
        self.0.entries.get_or_init(|| {
            let mut entries = Entries::from([(self.image().entry(), 0)]);
            let segments = self.image().segments().iter();
            let resident = segments.filter(|segment| segment.executable && segment.overlay.is_none());
            let addresses =
                resident.flat_map(|each| (each.address..each.address + each.file_size).step_by(4));
            for address in addresses.take(LS_SIZE as usize / 4) {
                if let Some(call) = self.instruction(Place { address, overlay: None })
                    && is_call(call, address)
                    && let Some(target) = branch_target(call, address)
                {
                    entries.entry(target).or_insert(call.rt());
                }
            }
            entries
        })
    }

    /// The bounds of the function that holds `place`, or `None` if the file has no code there.
    pub(super) fn bounds(&self, place: Place) -> Option<FunctionBounds> {
        let Place { address, overlay } = place;
        let mut segments = self.image().segments().iter();
        let segment =
            segments.find(|each| each.executable && each.overlay == overlay && holds(each, address))?;
        let (mut start, mut end) = (segment.address, segment.address + segment.file_size);
        let symbol = self.image().function_at(address, overlay);
        let function = symbol.filter(|symbol| symbol.kind == SymbolKind::Function);
        start = start.max(function.map_or(0, |function| function.address));
        let size = function.map(|function| function.size).filter(|&size| size != 0);
        if let Some(size) = size {
            end = end.min(start.saturating_add(size));
        } else if overlay.is_none() {
            start = self.entries().range(start..=address).next_back().map_or(start, |(&entry, _)| entry);
            end = self.entries().range(address + 1..).next().map_or(end, |(&entry, _)| entry.min(end));
        }
        let link_register = self.entries().get(&start).filter(|_| overlay.is_none()).copied().unwrap_or(0);
        Some(FunctionBounds { range: start..end, exact: size.is_some(), link_register })
    }

    /// The instructions of the function that holds `place`, with their addresses.
    pub(super) fn listing(&self, place: Place) -> Option<Vec<(u32, Instruction)>> {
        let decoded = |address| Some((address, self.instruction(Place { address, ..place })?));
        Some(self.bounds(place)?.range.step_by(4).filter_map(decoded).collect())
    }

    /// The name and the addresses of the function that holds `place`, as `disassemble` shows it.
    pub(crate) fn function_range(&self, place: Place) -> Option<(String, Range<u32>)> {
        let symbol = self.image().function_at(place.address, place.overlay)?;
        let range = symbol.address..self.bounds(place)?.range.end;
        Some((self.describe(Place { address: symbol.address, ..place }).function?, range))
    }

    /// Where a call to `address` ends up, if that is one of the linker's stubs for entering an overlay.
    pub(crate) fn stub_target(&self, address: u32, overlay: Option<u32>) -> Option<Place> {
        let at = |index: u32| Place { address: address.wrapping_add(4 * index), overlay };
        let loads = |index, register| {
            let load = self.instruction(at(index)).filter(|it| it.op() == Op::Ila && it.rt() == register);
            load.map(Instruction::i18)
        };
        let first = self.instruction(at(0))?;
        let (number, address) = if matches!(first.op(), Op::Brsl | Op::Brasl) && first.rt() == 75 {
            self.code_word(at(1)).map(|word| (word >> 18, word % LS_SIZE))?
        } else {
            (loads(0, 78)?, loads(2, 79)?)
        };
        let overlay = Some(number).filter(|&number| number != 0);
        let has_overlays = self.image().segments().iter().any(|segment| segment.overlay.is_some());
        (has_overlays && self.overlays_at(address).contains(&overlay)).then_some(Place { address, overlay })
    }

    /// The branches by which the C library's `longjmp` and C++'s exceptions may leave frames.
    pub(crate) fn non_local_jumps(&self) -> &[u32] {
        self.0.non_local_jumps.get_or_init(|| {
            let jumpers = self.image().symbols().iter().filter(|symbol| {
                let name = symbol.name.trim_start_matches('_');
                let raises = ["RaiseException", "Resume", "Resume_or_Rethrow", "ForcedUnwind"];
                name == "longjmp" || name.strip_prefix("Unwind_SjLj_").is_some_and(|it| raises.contains(&it))
            });
            let places = jumpers.flat_map(|symbol| {
                let start = Place { address: symbol.address, overlay: symbol.overlay };
                let range = self.bounds(start).map_or(0..0, |bounds| start.address..bounds.range.end);
                range.step_by(4).map(move |address| Place { address, ..start })
            });
            let jumps = places.filter(|&place| self.instruction(place).is_some_and(|it| it.op() == Op::Bi));
            jumps.map(|place| place.address).collect()
        })
    }

    /// `place` as a symbol and offset such as `main+12`, if a function or variable holds it.
    pub(crate) fn symbolic(&self, place: Place) -> Option<String> {
        let symbols = self.image().symbols();
        let before = &symbols[..symbols.partition_point(|symbol| symbol.address <= place.address)];
        let object = before.iter().rev().find(|symbol| symbol.kind == SymbolKind::Object);
        let object = object.filter(|object| place.address - object.address < object.size.max(1));
        let symbol = object.or_else(|| self.image().function_at(place.address, place.overlay))?;
        let name = symbol.demangled();
        // GCC numbers the static variables of functions, as in `count.2731`.
        let name = if object.is_some() { name.split('.').next()? } else { &name };
        Some(match place.address - symbol.address {
            0 => name.into(),
            offset => format!("{name}+{offset}"),
        })
    }
}
