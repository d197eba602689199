//! Keeps the notes on the source's variables true while the instructions around them move.

use rustc_hash::FxHashMap;

use crate::machine::{Inst, Value};

/// Instructions that may be ordered freely, and the notes that were among them.
#[derive(Default)]
pub(super) struct Region {
    pub code: Vec<Inst>,
    notes: Vec<Anchored>,
    /// The last instruction so far that writes each register.
    writers: FxHashMap<Value, usize>,
}

struct Anchored {
    note: Inst,
    /// The instruction that it followed.
    previous: Option<usize>,
    /// The instruction that gave its register the value.
    writer: Option<usize>,
}

impl Region {
    pub(super) fn push(&mut self, inst: Inst) {
        if inst.is_note() {
            let writer = inst.arguments.first().and_then(|argument| self.writers.get(argument)).copied();
            self.notes.push(Anchored { note: inst, previous: self.code.len().checked_sub(1), writer });
        } else {
            self.writers.extend(inst.result.map(|result| (result, self.code.len())));
            self.code.push(inst);
        }
    }

    /// The instructions in a new order, and the notes in their old one. Each note comes as soon as it is true.
    pub(super) fn in_order(self, order: impl Iterator<Item = usize>) -> Vec<Inst> {
        let mut notes = self.notes.into_iter().peekable();
        let (mut output, mut is_done) = (Vec::new(), vec![false; self.code.len()]);
        let mut writers: FxHashMap<Value, usize> = FxHashMap::default();
        let mut code: Vec<_> = self.code.into_iter().map(Some).collect();
        for index in std::iter::once(None).chain(order.map(Some)) {
            if let Some((index, inst)) = index.and_then(|index| Some((index, code[index].take()?))) {
                writers.extend(inst.result.map(|result| (result, index)));
                is_done[index] = true;
                output.push(inst);
            }
            let is_due =
                |it: &Anchored| [it.writer, it.previous].into_iter().flatten().all(|index| is_done[index]);
            while let Some(Anchored { mut note, writer, .. }) = notes.next_if(is_due) {
                note.arguments.retain(|argument| writers.get(argument).copied() == writer);
                output.push(note);
            }
        }
        output
    }
}
