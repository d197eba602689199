//! The entries for a function: its blocks, the calls that were inlined into it, and the variables of each.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::write::{AttributeValue, Expression, UnitEntryId};

use super::variables::track;
use super::{Unit, address};
use crate::debug::{DebugInfo, Location, NodeId};
use crate::emit::Compiled;
use crate::ir::Symbol;

/// A scope of the source, and the call that its function was inlined at.
type Instance = (NodeId, Location);

/// The scope of a location or variable. A change of file within a block begins none.
fn scope_of(debug: &DebugInfo, node: NodeId) -> Option<NodeId> {
    let mut scopes = std::iter::successors(debug[node].link("scope"), |&scope| debug[scope].link("scope"));
    scopes.find(|&scope| debug[scope].kind != "DILexicalBlockFile")
}

fn instance_at(debug: &DebugInfo, location: NodeId) -> Option<Instance> {
    match debug[location].kind.as_str() {
        "DISubprogram" => Some((location, None)),
        _ => Some((scope_of(debug, location)?, debug[location].link("inlinedAt"))),
    }
}

fn parent(debug: &DebugInfo, (scope, call): Instance) -> Option<Instance> {
    match debug[scope].kind.as_str() {
        "DISubprogram" => instance_at(debug, call?),
        _ => Some((scope_of(debug, scope)?, call)),
    }
}

struct Scopes<'a> {
    compiled: &'a Compiled,
    /// The words of each instance that has any.
    ranges: BTreeMap<Instance, Vec<Range<usize>>>,
    entries: BTreeMap<Instance, UnitEntryId>,
}

impl Unit<'_> {
    pub(super) fn add_function(&mut self, compiled: &Compiled, locations: &[NodeId]) {
        let debug = self.debug;
        let mut scopes = Scopes { compiled, ranges: BTreeMap::new(), entries: BTreeMap::new() };
        for (index, &location) in locations.iter().enumerate() {
            for instance in std::iter::successors(instance_at(debug, location), |&inner| parent(debug, inner))
            {
                let ranges = scopes.ranges.entry(instance).or_default();
                match ranges.last_mut() {
                    Some(last) if last.end == index => last.end += 1,
                    _ => ranges.push(index..index + 1),
                }
            }
        }
        let instances: Vec<_> = scopes.ranges.keys().copied().collect();
        for &instance in instances.iter().filter(|instance| debug[instance.0].kind == "DISubprogram") {
            self.scope_entry(&mut scopes, instance);
        }

        let mut variables: Vec<_> = track(compiled).into_iter().collect();
        variables.sort_by_key(|((variable, _), _)| {
            (debug[*variable].number("arg").unwrap_or(i128::MAX), debug[*variable].line())
        });
        for ((variable, call), places) in variables {
            let Some(instance) =
                scope_of(debug, variable).map(|it| (it, call)).filter(|it| scopes.ranges.contains_key(it))
            else {
                continue;
            };
            let tag = if debug[variable].text("arg").is_some() {
                gimli::DW_TAG_formal_parameter
            } else {
                gimli::DW_TAG_variable
            };
            let scope = self.scope_entry(&mut scopes, instance);
            let entry = self.add_variable(scope, tag, variable);
            let location = self.location(compiled, &places);
            self.set(entry, gimli::DW_AT_location, location);
        }
    }

    fn add_variable(&mut self, scope: UnitEntryId, tag: gimli::DwTag, variable: NodeId) -> UnitEntryId {
        let entry = self.dwarf.unit.add(scope, tag);
        self.declare(entry, variable);
        self.set_type(entry, self.debug[variable].link("type"));
        entry
    }

    pub(super) fn add_global(&mut self, symbol: Symbol, variable: NodeId) {
        let scope = self.namespace(variable);
        let entry = self.add_variable(scope, gimli::DW_TAG_variable, variable);
        let mut location = Expression::new();
        location.op_addr(address(self.layout, symbol, 0));
        self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
    }

    fn scope_entry(&mut self, scopes: &mut Scopes<'_>, instance @ (scope, call): Instance) -> UnitEntryId {
        if let Some(&entry) = scopes.entries.get(&instance) {
            return entry;
        }
        let entry = match parent(self.debug, instance).map(|parent| self.scope_entry(scopes, parent)) {
            None => {
                let entry = self.subprogram(scope);
                let mut base = Expression::new();
                base.op(gimli::DW_OP_call_frame_cfa);
                self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(base));
                entry
            }
            Some(parent) if let Some(call) = call.filter(|_| self.debug[scope].kind == "DISubprogram") => {
                let (origin, file) = (self.inlined(scope), self.file(call));
                let entry = self.dwarf.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
                self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
                self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(file));
                self.set(
                    entry,
                    gimli::DW_AT_call_line,
                    AttributeValue::Udata(self.debug[call].line().into()),
                );
                entry
            }
            Some(parent) => self.dwarf.unit.add(parent, gimli::DW_TAG_lexical_block),
        };
        self.cover(entry, scopes.compiled, &scopes.ranges[&instance]);
        scopes.entries.insert(instance, entry);
        entry
    }

    fn subprogram(&mut self, function: NodeId) -> UnitEntryId {
        let (debug, namespace) = (self.debug, self.namespace(function));
        let entry = self.dwarf.unit.add(namespace, gimli::DW_TAG_subprogram);
        self.declare(entry, function);
        let linkage_name = debug[function]
            .text("linkageName")
            .map(|it| AttributeValue::StringRef(self.dwarf.strings.add(it)));
        self.set(entry, gimli::DW_AT_linkage_name, linkage_name);
        self.set_type(entry, debug[function].link("type").and_then(|signature| self.signature(signature).0));
        entry
    }

    /// The entry that the inlined copies of a function share.
    fn inlined(&mut self, function: NodeId) -> UnitEntryId {
        if !self.entries.contains_key(&function) {
            let entry = self.subprogram(function);
            self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            self.entries.insert(function, entry);
        }
        self.entries[&function]
    }
}
