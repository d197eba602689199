//! Lists what can be inspected: a frame's variables, the children of a value, and completions.

use std::collections::BTreeSet;
use std::ops::Range;

use super::evaluate::Evaluator;
use super::lexer::is_word_character;
use super::registers::register_names;
use super::show::lane_type;
use super::{Context, Value};
use crate::dwarf::types::{Kind, Type};
use crate::dwarf::{Entry, Frame, Locator, Piece, Saved, Scope};

/// Results come back in the registers from 3 to 74, and larger ones in memory that the caller chose.
pub(crate) const RESULT_REGISTERS: Range<usize> = 3..75;
/// The most bases and anonymous members whose members are offered as completions.
const MAX_NESTED_RECORDS: usize = 64;

/// What an editor can expand a value into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parts {
    None,
    Named(usize),
    Indexed(usize),
}

impl Value {
    pub(crate) fn parts(&self) -> Parts {
        match self.ty.underlying() {
            _ if self.is_all_missing() => Parts::None,
            Kind::Array { length: Some(length @ 1..), .. } => {
                Parts::Indexed(usize::try_from(*length).unwrap_or(usize::MAX))
            }
            Kind::Record(record) if !record.members().is_empty() => Parts::Named(record.members().len()),
            _ => match self.pointee() {
                Some(target) if matches!(target.ty.underlying(), Kind::Record(_)) => target.parts(),
                Some(_) => Parts::Named(1),
                None => Parts::None,
            },
        }
    }

    /// What a pointer to data points to, unless it is null.
    fn pointee(&self) -> Option<Value> {
        let Kind::Pointer(pointer) = self.ty.underlying() else { return None };
        let is_data =
            !matches!(pointer.target.underlying(), Kind::Void | Kind::Function(_) | Kind::Opaque(_));
        let address = self.to_address().ok().filter(|address| is_data && address.number() != 0)?;
        Some(Value::at(pointer.target.clone(), address))
    }
}

impl Context<'_> {
    /// The variable, function or enumerator that `entry` describes, not yet read.
    pub(super) fn variable(&self, entry: &Entry, frame: Option<&Frame>) -> Value {
        let locator = Locator::new(self.program, self.target, frame);
        let ty = entry.value_type(Some(&locator));
        let pieces = locator.locate(entry, ty.size());
        Value::located(ty, pieces)
    }

    /// Fetches a value, or returns it unfetched, so that showing it gives the error.
    fn read_if_possible(&self, value: Value) -> Value {
        self.fetch(value.clone()).unwrap_or(value)
    }

    fn listed<'e>(&self, entries: impl Iterator<Item = &'e Entry>) -> Vec<(String, Value)> {
        let named = entries.filter_map(|entry| Some((entry.name()?, self.variable(entry, self.frame))));
        named.map(|(name, value)| (name, self.read_if_possible(value))).collect()
    }

    fn scope(&self) -> Scope {
        self.program.scopes_of(self.frame).swap_remove(0)
    }

    /// The frame's arguments, in order.
    pub(crate) fn arguments(&self) -> Vec<(String, Value)> {
        self.listed(self.scope().arguments())
    }

    /// The frame's local variables, innermost block first.
    pub(crate) fn locals(&self) -> Vec<(String, Value)> {
        self.listed(self.scope().locals())
    }

    /// The arguments and local variables of any frame.
    #[cfg(all(test, feature = "toolchain-tests"))]
    pub(crate) fn variables_of(&self, frame: &Frame) -> Vec<(String, Value)> {
        let scope = self.program.scopes_of(Some(frame)).swap_remove(0);
        let entries = scope.arguments().chain(scope.locals());
        entries
            .filter_map(|it| Some((it.name()?, self.read_if_possible(self.variable(it, Some(frame))))))
            .collect()
    }

    /// The variables at file scope in the frame's source file.
    pub(crate) fn globals(&self) -> Vec<(String, Value)> {
        let globals = self.scope().globals().into_iter();
        globals
            .map(|(name, entry)| (name, self.read_if_possible(self.variable(&entry, self.frame))))
            .collect()
    }

    /// The result of the function of `callee`, a frame that has just returned. `None` if it is void or
    /// unknown.
    pub(crate) fn return_value(&self, callee: &Frame) -> Option<Value> {
        let scope = self.program.scopes_of(Some(callee)).swap_remove(0);
        let function = scope.function().filter(|_| callee.inline_depth == 0)?.value_type(None);
        // GCC may split off part of a function as `name.part.0`, which need not return the declared result.
        let place = callee.call.place();
        if self.program.image().function_at(place.address, place.overlay)?.name.contains(".part.") {
            return None;
        }
        let Kind::Function(signature) = function.underlying() else { return None };
        let size = signature.result.size();
        let offset = match signature.result.underlying() {
            Kind::Void => return None,
            Kind::Record(record) if !record.is_trivial() || size > 16 * RESULT_REGISTERS.len() as u64 => {
                return None;
            }
            _ => super::call::register_offset(&signature.result),
        };
        let pieces =
            Piece::in_registers(RESULT_REGISTERS.start, offset, size, |number| Saved::Register(number as u8));
        Some(self.read_if_possible(Value::located(signature.result.clone(), pieces)))
    }

    /// The members, elements or target of a value that fall in `range`, as they are now.
    pub(crate) fn children(&self, value: &Value, range: Range<usize>) -> Vec<(String, Value)> {
        let (Parts::Named(count) | Parts::Indexed(count)) = value.parts() else { return Vec::new() };
        let value = &if value.is_from_history { value.clone() } else { value.clone().unfetched() };
        let child = |index: usize| match value.ty.underlying() {
            Kind::Array { element, is_vector, .. } => {
                let element = if *is_vector { lane_type(element) } else { element.clone() };
                Some((format!("[{index}]"), value.element(&element, index as u64)))
            }
            Kind::Record(record) => {
                let member = &record.members()[index];
                let name = match member.name.as_str() {
                    "" if member.is_base => format!("<{}>", super::type_names::name(&member.ty)),
                    "" => format!("<anonymous {index}>"),
                    name => name.into(),
                };
                Some((name, value.member(member)))
            }
            _ => match self.read_if_possible(value.clone()).pointee()? {
                target if matches!(target.ty.underlying(), Kind::Record(_)) => {
                    self.children(&target, index..index + 1).pop()
                }
                target => Some(("*".into(), target)),
            },
        };
        let children = (range.start..range.end.min(count)).filter_map(child);
        children.map(|(name, value)| (name, self.read_if_possible(value))).collect()
    }

    /// Where the last word of a partial expression starts, and the names that it could become.
    pub(crate) fn complete(&mut self, text: &str) -> (usize, Vec<String>) {
        let before = text.trim_end_matches(|it| is_word_character(it) || it == ':');
        let word = &text[before.len()..];
        let names: BTreeSet<String> = match before.strip_suffix('.').or_else(|| before.strip_suffix("->")) {
            Some(record) => self.trailing_type(record).map(member_names).unwrap_or_default(),
            None if word.starts_with('$') => {
                let variables = self.variables.named().map(|(name, _)| name.into());
                register_names().chain(variables).map(|name| format!("${name}")).collect()
            }
            None => {
                let symbols = self.program.image().symbols().iter().map(|symbol| symbol.name.clone());
                let plain =
                    symbols.filter(|name| name.chars().all(is_word_character) && !name.starts_with("_Z"));
                self.scope().names().chain(plain).collect()
            }
        };
        (before.len(), names.into_iter().filter(|name| name.starts_with(word)).collect())
    }

    /// The type of the operand at the end of `text`, such as `table[i + 1]` in `2 * table[i + 1]`.
    fn trailing_type(&mut self, text: &str) -> Option<Type> {
        let mut depth = 0usize;
        let mut start = text.len();
        while let Some(last) = text[..start].chars().next_back() {
            match last {
                ')' | ']' => depth += 1,
                '(' | '[' if depth != 0 => depth -= 1,
                _ if text[..start].ends_with("->") => start -= 1,
                _ if depth != 0 || is_word_character(last) || matches!(last, '.' | ':') => {}
                _ => break,
            }
            start -= last.len_utf8();
        }
        let expression = self.parse(&text[start..]).ok()?;
        Evaluator::new(self).type_of(&expression.root).ok()
    }
}

fn member_names(ty: Type) -> BTreeSet<String> {
    let mut pending =
        vec![if let Kind::Pointer(pointer) = ty.underlying() { pointer.target.clone() } else { ty }];
    let mut names = BTreeSet::new();
    for _ in 0..MAX_NESTED_RECORDS {
        let Some(ty) = pending.pop() else { break };
        let Kind::Record(record) = ty.underlying() else { continue };
        let (nested, named): (Vec<_>, Vec<_>) = record.members().iter().partition(|it| it.name.is_empty());
        pending.extend(nested.into_iter().map(|member| member.ty.clone()));
        names.extend(named.into_iter().map(|member| member.name.clone()));
    }
    names
}
