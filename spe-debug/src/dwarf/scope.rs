//! Which variables, functions and types a name can mean at a place in the program.

use gimli::{DW_TAG_formal_parameter, DW_TAG_lexical_block, DW_TAG_variable};
use rustc_hash::FxHashSet;
use spe_abi::image::lines::code_at;

use super::types::Type;
use super::{Entry, Frame, Place, Program};

/// The deepest nesting of lexical blocks that is searched.
const MAX_BLOCKS: usize = 256;

/// The keyword before the name of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypeTag {
    Struct,
    Union,
    Enum,
}

/// What is visible in one function, or outside all of them.
#[derive(Clone)]
pub(crate) struct Scope {
    program: Program,
    /// The compilation unit, whose static names take precedence over those of other units.
    file: Option<Entry>,
    /// What each block declares, innermost first. The last is the function's own.
    blocks: Vec<Vec<Entry>>,
    function: Option<Entry>,
}

/// The entries that `block` declares. A concrete instance omits variables that have no location, so its
/// abstract origin is read too.
fn declarations(block: &Entry) -> Vec<Entry> {
    let own: Vec<Entry> = block.children().collect();
    let Some(original) = block.origin() else { return own };
    let mut copies: rustc_hash::FxHashMap<usize, &Entry> =
        own.iter().filter_map(|copy| Some((copy.origin()?.offset(), copy))).collect();
    let mut all: Vec<Entry> = Vec::new();
    for entry in original.children() {
        match copies.remove(&entry.offset()) {
            Some(copy) => all.push(copy.clone()),
            None if entry.tag() != DW_TAG_lexical_block => all.push(entry),
            None => {}
        }
    }
    let taken: FxHashSet<usize> = all.iter().map(Entry::offset).collect();
    all.extend(own.iter().filter(|entry| !taken.contains(&entry.offset())).cloned());
    all
}

impl Program {
    /// What is visible before the program runs.
    pub(crate) fn global_scope(&self) -> Scope {
        let file =
            self.tree().named("main").find(|main| !main.is_declaration()).and_then(|main| main.parent());
        Scope { program: self.clone(), file, blocks: Vec::new(), function: None }
    }

    /// The scopes at `place`: that of each inlined function, innermost first, and then the real one's.
    pub(crate) fn scopes_at(&self, place: Place) -> Vec<Scope> {
        let Some(code) = code_at(self.image(), place.address, place.overlay) else { return Vec::new() };
        let file = self.entry_at(code.unit.offset);
        let functions = code.scopes(place.address.into()).take(MAX_BLOCKS);
        let functions = functions.filter_map(|scope| self.entry_at(scope.offset));
        let scope = |function: Entry| {
            let mut blocks = Vec::new();
            let mut next = Some(function.clone());
            while let Some(block) = next.take().filter(|_| blocks.len() < MAX_BLOCKS) {
                let mut declared = declarations(&block);
                let inner = |entry: &&Entry| entry.tag() == DW_TAG_lexical_block;
                // A block without an address range is merged into the block around it.
                let bare = declared.iter().filter(inner).filter(|it| it.covers(place.address).is_none());
                declared.extend(bare.flat_map(declarations).collect::<Vec<_>>());
                next =
                    declared.iter().filter(inner).find(|it| it.covers(place.address) == Some(true)).cloned();
                blocks.insert(0, declared);
            }
            // A concrete variable may lie in an inner block that the abstract origin lacks, so drop the
            // abstract duplicate.
            let copied: FxHashSet<usize> =
                blocks.iter().flatten().filter_map(|it| Some(it.origin()?.offset())).collect();
            blocks.iter_mut().for_each(|block| block.retain(|entry| !copied.contains(&entry.offset())));
            Scope { program: self.clone(), file: file.clone(), blocks, function: Some(function) }
        };
        functions.map(scope).collect()
    }

    /// The scope of `frame`, and then those of the frames that it is inlined in. Never empty.
    pub(crate) fn scopes_of(&self, frame: Option<&Frame>) -> Vec<Scope> {
        let mut scopes = frame.map_or_else(Vec::new, |frame| self.scopes_at(frame.call.place()));
        scopes.drain(..scopes.len().saturating_sub(frame.map_or(0, |frame| frame.inline_depth + 1)));
        if scopes.is_empty() { vec![self.global_scope()] } else { scopes }
    }

    /// The scope that `NAME::` opens, where that is a source file or a function.
    pub(crate) fn scope_called(&self, name: &str) -> Option<Scope> {
        let mut units = spe_abi::image::lines::units(self.image()).iter();
        if let Some(unit) = units.find(|unit| super::SourceFile::of(unit, &unit.name).matches_name(name)) {
            return Some(Scope { file: self.entry_at(unit.offset), ..self.global_scope() });
        }
        let found = self.function_places(name).ok()?.into_iter().next()?;
        self.scopes_at(found.place).into_iter().rev().nth(found.inline_depth)
    }
}

impl Entry {
    pub(crate) fn declared_line(&self) -> Option<u32> {
        self.number(gimli::DW_AT_decl_line)?.try_into().ok()
    }

    pub(crate) fn is_function(&self) -> bool {
        self.tag() == gimli::DW_TAG_subprogram
    }

    /// This function and, in C++, all that have its full name. Those with code come first.
    pub(crate) fn namesakes(&self) -> Vec<Entry> {
        let name = self.full_name().filter(|_| self.is_cpp());
        let mut all = vec![self.clone()];
        all.extend(name.iter().flat_map(|name| self.tree().named(name)).filter(Entry::is_function));
        all.sort_by_key(|entry| !entry.is_definition());
        all
    }

    fn is_variable(&self) -> bool {
        matches!(self.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
    }

    fn is_value(&self) -> bool {
        self.is_variable()
            || self.is_function()
            || matches!(self.tag(), gimli::DW_TAG_enumerator | gimli::DW_TAG_member)
    }

    fn is_type(&self, tag: Option<TypeTag>) -> bool {
        let own = match self.tag() {
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => TypeTag::Struct,
            gimli::DW_TAG_union_type => TypeTag::Union,
            gimli::DW_TAG_enumeration_type => TypeTag::Enum,
            gimli::DW_TAG_typedef | gimli::DW_TAG_base_type => return tag.is_none(),
            _ => return false,
        };
        tag.map_or_else(|| self.is_cpp(), |tag| tag == own)
    }

    /// Whether this entry is a definition, rather than only a declaration.
    fn is_definition(&self) -> bool {
        let places =
            [gimli::DW_AT_location, gimli::DW_AT_const_value, gimli::DW_AT_low_pc, gimli::DW_AT_ranges];
        if self.is_value() {
            places.iter().any(|&name| self.own_attribute(name).is_some())
        } else {
            !self.is_declaration()
        }
    }
}

impl Scope {
    /// The entry of the function or of its inlined copy.
    pub(crate) fn function(&self) -> Option<&Entry> {
        self.function.as_ref()
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = &Entry> {
        self.blocks.last().into_iter().flatten().filter(|entry| entry.tag() == DW_TAG_formal_parameter)
    }

    /// The local variables, innermost block first.
    pub(crate) fn locals(&self) -> impl Iterator<Item = &Entry> {
        self.blocks.iter().flatten().filter(|entry| entry.tag() == DW_TAG_variable && !entry.is_declaration())
    }

    /// The variables that the source file defines outside functions, with their full names.
    pub(crate) fn globals(&self) -> Vec<(String, Entry)> {
        let defined = self.file.iter().flat_map(|file| file.children_with(DW_TAG_variable));
        defined.filter(Entry::is_definition).filter_map(|entry| Some((entry.full_name()?, entry))).collect()
    }

    /// A variable or enumerator of the function.
    pub(crate) fn local(&self, name: &str) -> Option<Entry> {
        let declared = self.blocks.iter().flatten().flat_map(|entry| {
            let enumerators = entry.children_with(gimli::DW_TAG_enumerator);
            enumerators.chain((entry.is_variable() && !entry.is_declaration()).then(|| entry.clone()))
        });
        declared.into_iter().find(|entry| entry.name().as_deref() == Some(name))
    }

    /// Looks up a name outside the function, in its classes and namespaces from the inside out.
    fn outside(&self, name: &str, wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let prefix = self.function.as_ref().map(Entry::prefix).unwrap_or_default();
        let ends = prefix.rmatch_indices("::").map(|(index, _)| index + 2).chain([0]);
        ends.into_iter().find_map(|end| {
            let full_name = format!("{}{name}", &prefix[..end]);
            self.program.tree().named(&full_name).filter(&wanted).min_by_key(|entry| {
                let is_near = self.file.as_ref().is_some_and(|file| file.shares_unit_with(entry));
                let is_external = entry.flag(gimli::DW_AT_external);
                (!is_near || is_external, !entry.is_definition(), !is_external)
            })
        })
    }

    /// A variable, function or enumerator outside functions.
    pub(crate) fn global(&self, name: &str) -> Option<Entry> {
        let is_constructor = |entry: &Entry| {
            entry.is_function()
                && entry.name().is_some_and(|own| entry.prefix().rsplit("::").nth(1) == Some(&own))
        };
        self.outside(name, |entry| entry.is_value() && !is_constructor(entry))
    }

    pub(crate) fn type_called(&self, name: &str, tag: Option<TypeTag>) -> Option<Type> {
        let mut declared = self.blocks.iter().flatten();
        let local = declared.find(|entry| entry.is_type(tag) && entry.name().as_deref() == Some(name));
        let entry = local.cloned().or_else(|| self.outside(name, |entry| entry.is_type(tag)))?;
        Some(entry.as_type(None))
    }

    /// Every name that is visible, some more than once.
    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        let locals = self.blocks.iter().flatten().filter(|entry| entry.is_variable()).filter_map(Entry::name);
        locals.chain(self.program.tree().all_names().map(String::from))
    }
}
