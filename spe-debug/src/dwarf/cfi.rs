//! Reads the compiler's call frame information, in `.debug_frame`.

use std::ops::Range;

use gimli::{BaseAddresses, BigEndian, CfaRule, CieOrFde, DebugFrame, RegisterRule, UnwindSection};
use rustc_hash::FxHashMap;
use spe_sim::Image;

use super::unwind::{Cfa, FIRST_PRESERVED, Layout, Rule};

/// The offset of each function's FDE, by its address range. `None` where overlays make that ambiguous.
pub(super) struct CallFrames(FxHashMap<Range<u64>, Option<usize>>);

fn section(image: &Image) -> DebugFrame<gimli::EndianSlice<'_, BigEndian>> {
    let mut section = DebugFrame::new(image.section_data(".debug_frame").unwrap_or_default(), BigEndian);
    section.set_address_size(4);
    section
}

impl CallFrames {
    pub(super) fn new(image: &Image) -> CallFrames {
        let (section, bases) = (section(image), BaseAddresses::default());
        let mut functions = FxHashMap::default();
        let mut entries = section.entries(&bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(entry) = entry
                && let Ok(entry) = entry.parse(DebugFrame::cie_from_offset)
            {
                let addresses = entry.initial_address()..entry.end_address();
                functions
                    .entry(addresses)
                    .and_modify(|offset| *offset = None)
                    .or_insert(Some(entry.offset()));
            }
        }
        CallFrames(functions)
    }

    /// The frame layout at `address`, in the function that occupies `range`.
    pub(super) fn layout(&self, image: &Image, range: &Range<u32>, address: u32) -> Option<Layout> {
        let offset = (*self.0.get(&(range.start.into()..range.end.into()))?)?;
        let (section, bases) = (section(image), BaseAddresses::default());
        let entry = section.fde_from_offset(&bases, offset.into(), DebugFrame::cie_from_offset).ok()?;
        let mut context = gimli::UnwindContext::new();
        let row = entry.unwind_info_for_address(&section, &bases, &mut context, address.into()).ok()?;
        let number = |register: gimli::Register| Some(usize::from(register.0)).filter(|&number| number < 128);
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
        let rule = |register: usize| match row.register(gimli::Register(register as u16)) {
            None | Some(RegisterRule::SameValue) => Rule::Register(register),
            Some(RegisterRule::Offset(offset)) => Rule::Offset(offset as i32),
            Some(RegisterRule::Register(other)) => number(other).map_or(Rule::Lost, Rule::Register),
            Some(_) => Rule::Lost,
        };
        let preserved = (FIRST_PRESERVED..128).map(|register| (register, rule(register)));
        Some(Layout {
            start: range.start,
            cfa: Cfa::Register(number(register)?, offset as i32),
            link: rule(number(entry.cie().return_address_register())?),
            follows_abi: true,
            moved: preserved.filter(|&(register, rule)| rule != Rule::Register(register)).collect(),
        })
    }
}
