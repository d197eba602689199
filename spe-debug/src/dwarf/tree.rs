//! The entries of `.debug_info` as a tree that can be walked in any direction, and an index of their names.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, DwTag, UnitRef};
use spe_abi::image::lines::{Budget, Reader, sections, text};
use spe_sim::Image;

/// The most links that are followed from an entry to its declaration, or outwards to its namespaces. Damaged
/// data could have a cycle.
const MAX_CHAIN: usize = 16;

struct Node {
    offset: usize,
    unit: usize,
    parent: Option<usize>,
    children: Vec<usize>,
    data: gimli::DebuggingInformationEntry<Reader>,
}

pub(super) struct Tree {
    dwarf: gimli::Dwarf<Reader>,
    units: Vec<gimli::Unit<Reader>>,
    /// In order of offset.
    nodes: Vec<Node>,
    names: std::sync::OnceLock<Names>,
}

#[derive(Default)]
struct Names {
    /// All that is declared outside functions, by its full name.
    declared: BTreeMap<String, Vec<usize>>,
}

/// A debugging information entry.
#[derive(Clone)]
pub(crate) struct Entry {
    tree: Arc<Tree>,
    index: usize,
}

impl Tree {
    /// A damaged unit is kept as far as it could be read.
    pub(super) fn new(image: &Image) -> Tree {
        let dwarf = sections(image);
        let (mut units, mut nodes) = (Vec::new(), Vec::<Node>::new());
        Budget::default().read_units(&dwarf, |unit, budget| {
            let mut entries = unit.entries();
            let mut parents: Vec<usize> = Vec::new();
            while let Ok(Some(data)) = entries.next_dfs()
                && budget.spend(8 + 2 * data.attrs().len()).is_ok()
            {
                parents.truncate(usize::try_from(data.depth()).unwrap_or(0));
                let (index, parent) = (nodes.len(), parents.last().copied());
                if let Some(parent) = parent {
                    nodes[parent].children.push(index);
                }
                parents.push(index);
                let offset = data.offset().to_unit_section_offset(&unit.header).0;
                nodes.push(Node {
                    offset,
                    unit: units.len(),
                    parent,
                    children: Vec::new(),
                    data: data.clone(),
                });
            }
            units.push(unit);
        });
        Tree { dwarf, units, nodes, names: Default::default() }
    }

    fn entry(self: &Arc<Tree>, index: usize) -> Entry {
        Entry { tree: self.clone(), index }
    }

    pub(super) fn entry_at(self: &Arc<Tree>, offset: usize) -> Option<Entry> {
        self.nodes.binary_search_by_key(&offset, |node| node.offset).ok().map(|index| self.entry(index))
    }

    fn names(self: &Arc<Tree>) -> &Names {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            let mut budget = Budget::default();
            let roots = (0..self.nodes.len()).filter(|&index| self.nodes[index].parent.is_none());
            let mut pending: Vec<usize> = roots.rev().collect();
            while let Some(index) = pending.pop() {
                let entry = self.entry(index);
                let is_root = self.nodes[index].parent.is_none();
                if is_root || entry.is_namespace() || entry.tag() == gimli::DW_TAG_enumeration_type {
                    pending.extend(self.nodes[index].children.iter().rev());
                }
                let is_field = entry.tag() == gimli::DW_TAG_member && !entry.is_declaration();
                let name = entry.full_name().filter(|_| !is_root && !is_field);
                if budget.spend(name.as_ref().map_or(0, String::len) / 8).is_err() {
                    break;
                }
                if let Some(name) = name {
                    names.declared.entry(name).or_default().push(index);
                }
            }
            names
        })
    }

    /// All that is declared outside functions under this full name.
    pub(super) fn named(self: &Arc<Tree>, name: &str) -> impl Iterator<Item = Entry> {
        self.names().declared.get(name).into_iter().flatten().map(|&index| self.entry(index))
    }

    pub(super) fn all_names(self: &Arc<Tree>) -> impl Iterator<Item = &str> {
        self.names().declared.keys().map(String::as_str)
    }
}

impl Entry {
    fn node(&self) -> &Node {
        &self.tree.nodes[self.index]
    }

    pub(super) fn tree(&self) -> &Arc<Tree> {
        &self.tree
    }

    pub(super) fn unit(&self) -> UnitRef<'_, Reader> {
        self.tree.units[self.node().unit].unit_ref(&self.tree.dwarf)
    }

    pub(super) fn shares_unit_with(&self, other: &Entry) -> bool {
        self.node().unit == other.node().unit
    }

    pub(super) fn offset(&self) -> usize {
        self.node().offset
    }

    pub(super) fn tag(&self) -> DwTag {
        self.node().data.tag()
    }

    pub(super) fn parent(&self) -> Option<Entry> {
        self.node().parent.map(|index| self.tree.entry(index))
    }

    pub(super) fn children(&self) -> impl DoubleEndedIterator<Item = Entry> + '_ {
        self.node().children.iter().map(|&index| self.tree.entry(index))
    }

    pub(super) fn children_with(&self, tag: DwTag) -> impl DoubleEndedIterator<Item = Entry> + '_ {
        self.children().filter(move |child| child.tag() == tag)
    }

    /// All the entries within it, at any depth.
    pub(super) fn descendants(&self) -> Vec<Entry> {
        let (mut pending, mut found) = (Vec::from_iter(self.children()), Vec::new());
        while let Some(entry) = pending.pop() {
            pending.extend(entry.children());
            found.push(entry);
        }
        found
    }

    /// An attribute of this entry itself, without following its origin or specification.
    pub(super) fn own_attribute(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.node().data.attr_value(name)
    }

    /// The entry that an attribute of this one refers to.
    pub(super) fn follow(&self, value: AttributeValue<Reader>) -> Option<Entry> {
        match value {
            AttributeValue::UnitRef(offset) => {
                self.tree.entry_at(self.unit().header.offset().0.checked_add(offset.0)?)
            }
            AttributeValue::DebugInfoRef(offset) => self.tree.entry_at(offset.0),
            _ => None,
        }
    }

    /// The abstract origin, of which this entry is a concrete instance.
    pub(super) fn origin(&self) -> Option<Entry> {
        self.follow(self.own_attribute(gimli::DW_AT_abstract_origin)?)
    }

    /// This entry, and then the chain of its abstract origins and specifications.
    fn origin_chain(&self) -> impl Iterator<Item = Entry> + use<> {
        let earlier = |entry: &Entry| {
            entry.origin().or_else(|| entry.follow(entry.own_attribute(gimli::DW_AT_specification)?))
        };
        std::iter::successors(Some(self.clone()), earlier).take(MAX_CHAIN)
    }

    /// Looks up an attribute along [that chain](Self::origin_chain), and also returns the entry that has it.
    pub(super) fn attribute(&self, name: DwAt) -> Option<(Entry, AttributeValue<Reader>)> {
        self.origin_chain().find_map(|entry| entry.own_attribute(name).map(|value| (entry, value)))
    }

    pub(super) fn reference(&self, name: DwAt) -> Option<Entry> {
        self.attribute(name).and_then(|(owner, value)| owner.follow(value))
    }

    pub(super) fn number(&self, name: DwAt) -> Option<i128> {
        let (_, value) = self.attribute(name)?;
        match value {
            AttributeValue::Sdata(number) => Some(number.into()),
            AttributeValue::FileIndex(index) => Some(index.into()),
            AttributeValue::AddressClass(class) => Some(class.0.into()),
            _ => value.udata_value().map(i128::from),
        }
    }

    pub(super) fn flag(&self, name: DwAt) -> bool {
        matches!(self.attribute(name), Some((_, AttributeValue::Flag(true))))
    }

    pub(super) fn is_declaration(&self) -> bool {
        self.own_attribute(gimli::DW_AT_declaration) == Some(AttributeValue::Flag(true))
    }

    fn text(&self, name: DwAt) -> Option<String> {
        self.attribute(name).and_then(|(owner, value)| text(owner.unit(), value))
    }

    pub(crate) fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    /// Its name in the symbol table.
    pub(super) fn symbol_name(&self) -> Option<String> {
        let mangled =
            self.text(gimli::DW_AT_linkage_name).or_else(|| self.text(gimli::DW_AT_MIPS_linkage_name));
        mangled.or_else(|| self.name())
    }

    /// The entry of its unit.
    fn root(&self) -> Option<Entry> {
        self.follow(AttributeValue::UnitRef(gimli::UnitOffset(self.unit().header.root_offset().0)))
    }

    pub(super) fn is_from_gcc(&self) -> bool {
        self.root().and_then(|root| root.text(gimli::DW_AT_producer)).is_some_and(|it| it.starts_with("GNU "))
    }

    pub(super) fn is_variadic(&self) -> bool {
        self.origin_chain().any(|it| it.children_with(gimli::DW_TAG_unspecified_parameters).next().is_some())
    }

    pub(super) fn is_cpp(&self) -> bool {
        let language = self.root().and_then(|root| root.own_attribute(gimli::DW_AT_language));
        matches!(
            language,
            Some(AttributeValue::Language(
                gimli::DW_LANG_C_plus_plus | gimli::DW_LANG_C_plus_plus_11 | gimli::DW_LANG_C_plus_plus_14
            ))
        )
    }

    pub(super) fn is_record(&self) -> bool {
        matches!(
            self.tag(),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
        )
    }

    fn is_namespace(&self) -> bool {
        self.tag() == gimli::DW_TAG_namespace || self.is_record()
    }

    /// The C++ qualifier of its name, such as `outer::Inner::`, or an empty string.
    pub(super) fn prefix(&self) -> String {
        let declaration = self.origin_chain().last().filter(Entry::is_cpp);
        let outwards =
            std::iter::successors(declaration.and_then(|it| it.parent()), Entry::parent).take(MAX_CHAIN);
        let is_plain_enum =
            |it: &Entry| it.tag() == gimli::DW_TAG_enumeration_type && !it.flag(gimli::DW_AT_enum_class);
        let holders = outwards.filter(|it| !is_plain_enum(it));
        let holders =
            holders.take_while(|it| it.is_namespace() || it.tag() == gimli::DW_TAG_enumeration_type);
        holders
            .filter_map(|holder| holder.name())
            .fold(String::new(), |inner, name| format!("{name}::{inner}"))
    }

    pub(super) fn full_name(&self) -> Option<String> {
        self.name().map(|name| self.prefix() + &name)
    }

    /// Whether its code includes `address`, or `None` if it names no code.
    pub(super) fn covers(&self, address: u32) -> Option<bool> {
        self.own_attribute(gimli::DW_AT_low_pc).or_else(|| self.own_attribute(gimli::DW_AT_ranges))?;
        let mut ranges = self.unit().die_ranges(&self.node().data).ok()?;
        let mut ranges = std::iter::from_fn(|| ranges.next().ok().flatten());
        Some(ranges.any(|range| (range.begin..range.end).contains(&address.into())))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Entry) -> bool {
        self.index == other.index && Arc::ptr_eq(&self.tree, &other.tree)
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{:#x}>", self.offset())
    }
}
