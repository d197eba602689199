//! Labels and constants, and the values of expressions that use them.

use std::collections::HashMap;
use std::mem;

use super::error::{Cause, Location, Result, excerpt};
use super::expr::{Expr, Phase, Term, Value};
use crate::executable::{Binding, SymbolKind};

/// How long a chain of symbols may be, each defined by one that follows it.
const MAX_CHAIN: usize = 200;

/// GNU as gives its version in this symbol. Sources test it, so it is that of 2.40, which is followed here.
pub(super) const VERSION_SYMBOL: &str = ".gasversion.";

/// Whether a name may be defined again, as one from `.set` may and a label may not.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Mutability {
    #[default]
    Constant,
    Variable,
}

/// One definition of a name. Setting the name again makes another, so earlier uses keep their value.
pub(super) type SymbolId = usize;

#[derive(Default)]
enum Definition {
    #[default]
    Missing,
    Known(Value),
    Waiting(Expr),
    BeingEvaluated,
}

#[derive(Default)]
pub(super) struct Symbol {
    pub name: String,
    pub binding: Binding,
    pub kind: SymbolKind,
    pub size: Option<(Expr, Location)>,
    pub location: Location,
    definition: Definition,
    mutability: Mutability,
}

#[derive(Default)]
pub(super) struct Symbols {
    all: Vec<Symbol>,
    by_name: HashMap<String, SymbolId>,
    previous_numbered: HashMap<u32, SymbolId>,
    next_numbered: HashMap<u32, SymbolId>,
    /// The address of each piece, once there is a layout.
    addresses: Option<Vec<u32>>,
    /// Terms evaluated so far. This bounds the time that a file of many forward references can take.
    pub work: usize,
}

impl Symbols {
    pub(super) fn new() -> Symbols {
        let mut symbols = Symbols::default();
        symbols.provide(VERSION_SYMBOL, 24000.into());
        symbols
    }

    fn add(&mut self, name: String) -> SymbolId {
        self.all.push(Symbol { name, ..Symbol::default() });
        self.all.len() - 1
    }

    /// The symbol that `name` now stands for, which need not be defined yet.
    pub(super) fn named(&mut self, name: &str) -> SymbolId {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let id = self.add(name.into());
            self.by_name.insert(name.into(), id);
            id
        })
    }

    pub(super) fn get(&mut self, name: &str) -> &mut Symbol {
        let id = self.named(name);
        &mut self.all[id]
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|&id| !matches!(self.all[id].definition, Definition::Missing))
    }

    /// The defined names, in order of appearance.
    pub(super) fn defined_names(&self) -> Vec<String> {
        let current = |(id, symbol): &(usize, &Symbol)| self.by_name.get(&symbol.name) == Some(id);
        let names = self.all.iter().enumerate().filter(current).map(|(_, symbol)| &symbol.name);
        names.filter(|name| self.is_defined(name)).cloned().collect()
    }

    pub(super) fn previous_numbered(&self, label: u32) -> Result<SymbolId> {
        self.previous_numbered.get(&label).copied().ok_or_else(|| Cause::Undefined(format!("{label}b")))
    }

    pub(super) fn next_numbered(&mut self, label: u32) -> SymbolId {
        self.next_numbered.get(&label).copied().unwrap_or_else(|| {
            let id = self.add(format!("{label}f"));
            self.next_numbered.insert(label, id);
            id
        })
    }

    pub(super) fn define_numbered(&mut self, label: u32, value: Value) {
        let id = self.next_numbered(label);
        self.all[id].definition = Definition::Known(value);
        self.next_numbered.remove(&label);
        self.previous_numbered.insert(label, id);
    }

    pub(super) fn define_label(&mut self, name: &str, value: Value, location: Location) -> Result<()> {
        self.define(name, vec![Term::Value(value)], Mutability::Constant, location)
    }

    pub(super) fn define(
        &mut self,
        name: &str,
        expr: Expr,
        mutability: Mutability,
        location: Location,
    ) -> Result<()> {
        let definition = self.evaluate(&expr).map_or(Definition::Waiting(expr), Definition::Known);
        if self.is_defined(name) {
            let old = self.get(name);
            if !(old.mutability == Mutability::Variable && mutability == Mutability::Variable) {
                return Err(Cause::Redefined { name: excerpt(name), line: old.location.line });
            }
            let binding = old.binding;
            self.by_name.remove(name);
            self.get(name).binding = binding;
        }
        let symbol = self.get(name);
        (symbol.definition, symbol.mutability, symbol.location) = (definition, mutability, location);
        Ok(())
    }

    pub(super) fn known_values(&mut self) -> impl Iterator<Item = &mut Value> {
        self.all.iter_mut().filter_map(|symbol| match &mut symbol.definition {
            Definition::Known(value) => Some(value),
            _ => None,
        })
    }

    /// Makes addresses absolute from now on.
    pub(super) fn set_addresses(&mut self, addresses: Vec<u32>) {
        self.known_values().for_each(|value| *value = absolute(*value, &addresses));
        self.addresses = Some(addresses);
    }

    /// Gives a symbol that the file leaves undefined an absolute value.
    pub(super) fn provide(&mut self, name: &str, value: Value) {
        if !self.is_defined(name) {
            self.get(name).definition = Definition::Known(value);
        }
    }

    /// Evaluates deferred symbols oldest first, so that a symbol that is set many times needs no deep recursion.
    /// A failure is left for whatever uses the symbol to report.
    pub(super) fn settle(&mut self) {
        for id in 0..self.all.len() {
            if matches!(self.all[id].definition, Definition::Waiting(_)) && self.value_of(id, 0).is_err() {
                break;
            }
        }
    }

    pub(super) fn is_mentioned(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(super) fn evaluate(&mut self, expr: &[Term]) -> Result<Value> {
        self.evaluate_within(expr, 0)
    }

    fn evaluate_within(&mut self, expr: &[Term], depth: usize) -> Result<Value> {
        const WELL_FORMED: &str = "the parser gives every operator two operands";
        self.work += expr.len();
        let mut stack = Vec::new();
        for &term in expr {
            let value = match term {
                Term::Value(value) => self.addresses.as_ref().map_or(value, |all| absolute(value, all)),
                Term::Symbol(id) => self.value_of(id, depth)?,
                Term::Operator(operator) => {
                    let (right, left) = stack.pop().zip(stack.pop()).expect(WELL_FORMED);
                    operator.apply(
                        left,
                        right,
                        if self.addresses.is_some() { Phase::Linked } else { Phase::Assembling },
                    )?
                }
            };
            stack.push(value);
        }
        Ok(stack.pop().expect(WELL_FORMED))
    }

    fn value_of(&mut self, id: SymbolId, depth: usize) -> Result<Value> {
        let symbol = &mut self.all[id];
        match &mut symbol.definition {
            Definition::Known(value) => Ok(*value),
            Definition::Missing if self.addresses.is_none() => {
                Err(Cause::NotYetDefined(excerpt(&symbol.name)))
            }
            Definition::Missing if symbol.binding == Binding::Weak => Ok(0.into()),
            Definition::Missing => Err(Cause::Undefined(excerpt(&symbol.name))),
            Definition::BeingEvaluated => Err(Cause::Circular(excerpt(&symbol.name))),
            Definition::Waiting(_) if depth > MAX_CHAIN => Err(Cause::TooDeep("definitions", MAX_CHAIN)),
            Definition::Waiting(expr) => {
                let expr = mem::take(expr);
                symbol.definition = Definition::BeingEvaluated;
                let result = self.evaluate_within(&expr, depth + 1);
                self.all[id].definition = match result {
                    Ok(value) => Definition::Known(value),
                    Err(_) => Definition::Waiting(expr),
                };
                result
            }
        }
    }
}

fn absolute(value: Value, addresses: &[u32]) -> Value {
    let start = value.piece.map_or(0, |piece| addresses[piece]);
    Value { number: value.number.wrapping_add(start.into()), ..value }
}
