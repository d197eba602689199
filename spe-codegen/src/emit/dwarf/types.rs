//! The entries for types and namespaces. LLVM's nodes mirror DWARF's entries, and name its constants.

use gimli::write::{AttributeValue, UnitEntryId};

use super::Unit;
use crate::debug::NodeId;

/// The constant of one of gimli's kinds that has this name.
macro_rules! constant {
    ($kind:ident, $name:expr) => {
        $name.and_then(|name| {
            (0..0x80).map(gimli::$kind).find(|constant| constant.static_string() == Some(name))
        })
    };
}

impl Unit<'_> {
    /// The entry that a function, global or type belongs in.
    pub(super) fn namespace(&mut self, node: NodeId) -> UnitEntryId {
        let mut scopes =
            std::iter::successors(self.debug[node].link("scope"), |&scope| self.debug[scope].link("scope"));
        let Some(namespace) = scopes.find(|&scope| self.debug[scope].kind == "DINamespace") else {
            return self.dwarf.unit.root();
        };
        if !self.entries.contains_key(&namespace) {
            let parent = self.namespace(namespace);
            let entry = self.dwarf.unit.add(parent, gimli::DW_TAG_namespace);
            self.declare(entry, namespace);
            self.entries.insert(namespace, entry);
        }
        self.entries[&namespace]
    }

    /// The types of a function's result and parameters.
    pub(super) fn signature(&self, node: NodeId) -> (Option<NodeId>, Vec<NodeId>) {
        let mut types =
            self.debug[node].link("types").map(|list| self.debug[list].items.clone()).unwrap_or_default();
        let has_result = self.debug[node].text("hasResult").is_some() && !types.is_empty();
        (has_result.then(|| types.remove(0)), types)
    }

    fn tag(&self, node: NodeId) -> gimli::DwTag {
        constant!(DwTag, self.debug[node].text("tag")).unwrap_or(match self.debug[node].kind.as_str() {
            "DIBasicType" => gimli::DW_TAG_base_type,
            "DISubroutineType" => gimli::DW_TAG_subroutine_type,
            "DISubrange" => gimli::DW_TAG_subrange_type,
            "DIEnumerator" => gimli::DW_TAG_enumerator,
            _ => gimli::DW_TAG_unspecified_type,
        })
    }

    /// A type's entry is filled in later, since types can refer to one another in long chains.
    pub(super) fn set_type(&mut self, entry: UnitEntryId, node: Option<NodeId>) {
        let Some(node) = node else { return };
        if !self.entries.contains_key(&node) {
            let parent = self.namespace(node);
            let new = self.dwarf.unit.add(parent, self.tag(node));
            self.entries.insert(node, new);
            self.pending.push((node, new));
        }
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(self.entries[&node]));
    }

    pub(super) fn finish_types(&mut self) {
        while let Some((node, entry)) = self.pending.pop() {
            self.fill(entry, node);
        }
    }

    fn add_child(&mut self, parent: UnitEntryId, node: NodeId) -> UnitEntryId {
        let entry = self.dwarf.unit.add(parent, self.tag(node));
        self.fill(entry, node);
        entry
    }

    fn fill(&mut self, entry: UnitEntryId, id: NodeId) {
        let (debug, tag) = (self.debug, self.tag(id));
        let node = &debug[id];
        let number = |value: Option<i128>| {
            value.map(|it| i64::try_from(it).map_or(AttributeValue::Udata(it as u64), AttributeValue::Sdata))
        };
        let unsigned =
            |value: Option<i128>| value.and_then(|it| it.try_into().ok()).map(AttributeValue::Udata);
        let has_flag = |flag| node.text("flags").is_some_and(|flags| flags.contains(flag));
        let (size, offset) = (node.number("size").unwrap_or(0), node.number("offset").unwrap_or(0));
        let name = node.text("name").map(|name| AttributeValue::StringRef(self.dwarf.strings.add(name)));
        self.set(entry, gimli::DW_AT_name, name);
        self.set_type(entry, node.link("baseType"));
        self.set(
            entry,
            gimli::DW_AT_encoding,
            constant!(DwAte, node.text("encoding")).map(AttributeValue::Encoding),
        );
        self.set(entry, gimli::DW_AT_const_value, number(node.number("value")));
        self.set(entry, gimli::DW_AT_count, unsigned(node.number("count")));
        self.set(
            entry,
            gimli::DW_AT_GNU_vector,
            has_flag("DIFlagVector").then_some(AttributeValue::FlagPresent),
        );
        match tag {
            _ if has_flag("DIFlagFwdDecl") => {
                self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent)
            }
            gimli::DW_TAG_member if has_flag("DIFlagBitField") => {
                self.set(entry, gimli::DW_AT_bit_size, unsigned(Some(size)));
                self.set(entry, gimli::DW_AT_data_bit_offset, unsigned(Some(offset)));
            }
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                self.set(entry, gimli::DW_AT_data_member_location, unsigned(Some(offset / 8)))
            }
            gimli::DW_TAG_subroutine_type => {
                let (result, parameters) = self.signature(id);
                self.set_type(entry, result);
                for parameter in parameters {
                    let child = self.dwarf.unit.add(entry, gimli::DW_TAG_formal_parameter);
                    self.set_type(child, Some(parameter));
                }
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_base_type => {
                self.set(entry, gimli::DW_AT_byte_size, unsigned(Some(size / 8)))
            }
            gimli::DW_TAG_variant_part => {}
            _ => self.set(entry, gimli::DW_AT_byte_size, unsigned(node.number("size").map(|bits| bits / 8))),
        }

        if let Some(discriminator) = node.link("discriminator") {
            let member = self.add_child(entry, discriminator);
            self.set(entry, gimli::DW_AT_discr, AttributeValue::UnitRef(member));
        }
        let is_data = |&&it: &&NodeId| {
            debug[it].kind != "DISubprogram"
                && !debug[it].text("flags").is_some_and(|it| it.contains("Static"))
        };
        for &element in node.link("elements").iter().flat_map(|&list| &debug[list].items).filter(is_data) {
            // Each member of a Rust enum stands in a variant, which has the discriminant's value.
            let mut parent = entry;
            if tag == gimli::DW_TAG_variant_part {
                parent = self.dwarf.unit.add(entry, gimli::DW_TAG_variant);
                self.set(parent, gimli::DW_AT_discr_value, number(debug[element].number("extraData")));
            }
            self.add_child(parent, element);
        }
    }
}
