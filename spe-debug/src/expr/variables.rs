//! The debugger's own values: the history, and the convenience variables.

use std::collections::BTreeMap;

use super::{Error, Value};
use crate::dwarf::{Piece, Storage};

/// The value history (`$`, `$$2`, `$7`) and the convenience variables (`$name`).
#[derive(Default)]
pub(crate) struct Variables {
    history: Vec<Value>,
    named: BTreeMap<String, Value>,
}

impl Variables {
    /// Adds a value to the history, and returns its `N` in `$N`.
    pub(crate) fn record(&mut self, mut value: Value) -> usize {
        value.is_from_history = true;
        self.history.push(value);
        self.history.len()
    }

    pub(super) fn history(&self, number: usize) -> Result<Value, Error> {
        self.history.get(number.wrapping_sub(1)).cloned().ok_or(Error::FutureHistory(number))
    }

    pub(super) fn history_back(&self, back: usize) -> Result<Value, Error> {
        let found = self.history.iter().rev().nth(back).cloned();
        found.or_else(|| (back == 0).then(Value::void)).ok_or(Error::PastHistory(back))
    }

    /// Sets a convenience variable. `name` has no `$`.
    pub(crate) fn set(&mut self, name: &str, value: Value) {
        let kept = match value.bytes() {
            Some(bytes) => {
                let piece = Piece { size: value.ty.size(), storage: Storage::Variable(name.into(), 0) };
                Value::located(value.ty.clone(), vec![piece]).with_bytes(bytes.to_vec())
            }
            None => Value::located(value.ty, Vec::new()),
        };
        self.named.insert(name.into(), kept);
    }

    /// A convenience variable, which is void if it has not been set.
    pub(super) fn get(&self, name: &str) -> Value {
        self.named.get(name).cloned().unwrap_or_else(Value::void)
    }

    /// Changes the bytes of a convenience variable from `offset` on.
    pub(super) fn patch(&mut self, name: &str, offset: u64, part: &[u8]) -> Result<(), Error> {
        let old = self.get(name);
        let mut bytes = old.known_bytes()?.to_vec();
        let place = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..part.len()));
        place.ok_or(Error::NOT_AN_LVALUE)?.copy_from_slice(part);
        self.set(name, Value::constant(old.ty, bytes));
        Ok(())
    }

    /// The convenience variables, in order of name.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.named.iter().map(|(name, value)| (name.as_str(), value))
    }
}
