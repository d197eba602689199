//! Aligns the instructions that should issue together: the even pipe's must be at a multiple of 8.

use spe_isa::{Op, Pipe};

use super::dependences::pipe;
use super::words::{COLD, Word, insert_before};

pub(super) fn align_pairs(words: &mut Vec<Word>) {
    let mut aligned: Vec<Word> = Vec::new();
    let mut rest = std::mem::take(words).into_iter().peekable();
    while let Some(word) = rest.next() {
        let begins_pair = pipe(&word.inst) == Pipe::Even && rest.peek().is_some_and(|next| next.delay == 0);
        if begins_pair && word.frequency >= COLD && aligned.len() % 2 == 1 {
            // The word before issues alone, so a partner for it costs no cycle.
            let last = aligned.len() - 1;
            match pipe(&aligned[last].inst) {
                Pipe::Even => aligned.push(aligned[last].companion(Op::Lnop.into())),
                Pipe::Odd => {
                    let nop = aligned[last].companion(Op::Nop.into());
                    insert_before(&mut aligned, last, nop);
                }
            }
        }
        aligned.push(word);
    }
    *words = aligned;
}
