//! Evaluates `DW_OP_entry_value`: what a function was passed, according to its caller's call-site entries.

use gimli::{AttributeValue, DW_AT_location, Operation, ValueType};
use spe_abi::image::lines::code_at;

use spe_isa::internal::branch_target;

use super::location::{Expression, Locator, Source, bits_of, from_bytes, size_of};
use super::{Entry, Place, Program};

/// The most functions that are searched for a cycle of tail calls.
const MAX_TAIL_CALLS: usize = 32;

impl Program {
    /// The debugging entry of the function that holds `place`.
    pub(super) fn function_entry(&self, place: Place) -> Option<Entry> {
        let function = code_at(self.image(), place.address, place.overlay)?.function?;
        self.entry_at(function.own.offset)
    }

    /// The calls that the function at `place` makes, each with the address after it.
    fn call_sites(&self, place: Place) -> Vec<(Entry, u32)> {
        let entries = self.function_entry(place).map_or_else(Vec::new, |function| function.descendants());
        let sites = entries.into_iter().filter(|entry| entry.tag() == gimli::DW_TAG_GNU_call_site);
        let with_address = |site: Entry| match site.own_attribute(gimli::DW_AT_low_pc)? {
            AttributeValue::Addr(after) => Some((site, after as u32)),
            _ => None,
        };
        sites.filter_map(with_address).collect()
    }

    /// Where the branch at `place` leads, unless it is an indirect one.
    fn callee(&self, place: Place) -> Option<Place> {
        let address = branch_target(self.instruction(place)?, place.address)?;
        let overlay = place.overlay.filter(|_| self.overlays_at(address).contains(&place.overlay));
        Some(self.stub_target(address, overlay).unwrap_or(Place { address, overlay }))
    }

    /// Whether tail calls may lead from `function` back to itself. Its arguments may then differ from those
    /// of the call site.
    fn may_tail_call_itself(&self, function: Place) -> bool {
        let mut reached = vec![function];
        for index in 0..MAX_TAIL_CALLS {
            let Some(&from) = reached.get(index) else { return false };
            for (_, after) in self.call_sites(from).iter().filter(|it| it.0.flag(gimli::DW_AT_GNU_tail_call))
            {
                match self.callee(Place { address: after.wrapping_sub(4), ..from }) {
                    Some(callee) if callee == function => return true,
                    Some(callee) if reached.contains(&callee) => {}
                    Some(callee) => reached.push(callee),
                    None => return true,
                }
            }
        }
        true
    }
}

impl Locator<'_> {
    /// What a register held when the function was entered.
    pub(super) fn entry_value(&self, owner: &Entry, expression: Expression) -> Option<gimli::Value> {
        let (register, ty) = match owner.only_operation(expression)? {
            Operation::Register { register } => (register, ValueType::Generic),
            Operation::RegisterOffset { register, offset: 0, base_type } => {
                (register, owner.base_type(base_type)?)
            }
            _ => return None,
        };
        let value = self.call_site_value(|parameter| {
            let location = parameter.own_attribute(DW_AT_location).and_then(|it| it.exprloc_value());
            location.and_then(|it| parameter.only_operation(it)) == Some(Operation::Register { register })
        })?;
        if size_of(ty) > size_of(value.value_type()) {
            return None;
        }
        from_bytes(ty, &bits_of(value)?.to_be_bytes()[8 - size_of(ty)..])
    }

    /// The value that the caller's call-site entry gives for the parameter that `is_wanted` selects.
    pub(super) fn call_site_value(&self, is_wanted: impl Fn(&Entry) -> bool) -> Option<gimli::Value> {
        let (program, own) = (self.program, self.call?);
        let call = program.calls(self.target).nth(own.depth + 1)?;
        // After a tail call the call site describes another function's arguments, or an earlier call's.
        let start = Place { address: own.start, ..own.pc };
        if program.callee(call.place())? != start || program.may_tail_call_itself(start) {
            return None;
        }
        let (site, _) = program.call_sites(call.place()).into_iter().find(|it| it.1 == call.pc.address)?;
        let parameter = site.children().find(is_wanted)?;
        let expression = parameter.own_attribute(gimli::DW_AT_GNU_call_site_value)?.exprloc_value()?;
        // GCC gives a constant no type, even if it has more bits than an address.
        match parameter.only_operation(expression.clone()) {
            Some(Operation::UnsignedConstant { value }) => return Some(gimli::Value::U64(value)),
            Some(Operation::SignedConstant { value }) => return Some(gimli::Value::I64(value)),
            _ => {}
        }
        let caller = Locator { call: Some(&call), expressions_left: self.expressions_left.clone(), ..*self };
        let value = caller.value(&parameter, expression, Source::Tracking);
        self.expressions_left.set(caller.expressions_left.get());
        value
    }
}
