//! Places branch hints. The SPU guesses that no branch is taken, but for the one that the last hint named.

use rustc_hash::{FxHashMap, FxHashSet};
use spe_isa::{Class, Cpu, Op, Pipe};

use super::dependences::pipe;
use super::words::{COLD, Word, insert_before};
use crate::machine::{Immediate, Kind, Label};

/// A hint works only for a branch this many words later, and reaches only this far.
const MIN_DISTANCE: usize = 8;
const MAX_DISTANCE: usize = 255;

/// A branch waits until this many cycles after its hint.
const HINT_CYCLES: u32 = Class::Hint.latency(Cpu::Cell);

/// The most no-operations that are spent on a hint outside any loop.
const MAX_PADDING: usize = 2;

/// How many instructions without a branch need [a guard](guard_against_runout), and the cycles that suit its two parts.
pub(super) const RUNOUT: usize = 48;
pub(super) const PREFETCH_CYCLES: [u32; 2] = [1, 9];

/// Lets the SPU fetch for one cycle.
const HBRP: Kind = Kind::Op(Op::Hbr, Immediate::Number(0));

pub(super) fn place(words: &mut Vec<Word>) {
    let mut placed: Vec<Word> = Vec::new();
    // A hint may go no further back than this, since an earlier one is in force until then.
    let mut floor = 0;
    for word in std::mem::take(words) {
        let (is_wanted, ends_path) =
            (word.taken > 0.6 && word.frequency >= COLD, word.inst.is_call() || !word.falls_through());
        placed.push(word);
        if is_wanted && hint_last(&mut placed, floor) || ends_path {
            floor = placed.len();
        }
    }
    *words = placed;
}

/// Hints the branch that is the last of `words`, if that is worthwhile.
fn hint_last(words: &mut Vec<Word>, floor: usize) -> bool {
    let branch = words.len() - 1;
    let (target, register) = (words[branch].inst.kind.label(), words[branch].inst.arguments.first().copied());
    let register = register.filter(|_| target.is_none());

    // The hint goes before one of the words from `first` to `last`. The branch back to a loop's start needs it only once.
    let (mut first, mut last) = (branch, branch);
    loop {
        let word = &words[first];
        let is_own_loop = word.labels.iter().any(|&block| target == Some(Label::Block(block)));
        let arriving = first.checked_sub(1).map_or(0.0, |previous| words[previous].onward_frequency());
        if is_own_loop && arriving > 0.02 * word.frequency {
            last = first;
        }
        let Some(previous) = words[floor..first].last().filter(|_| branch - first < MAX_DISTANCE * 3 / 4)
        else {
            break;
        };
        let is_joined = !word.labels.is_empty() && arriving < 0.6 * word.frequency;
        if is_joined && !is_own_loop || register.is_some() && previous.inst.result == register {
            break;
        }
        first -= 1;
    }
    let is_hoisted = last < branch;

    let mut cycles = 0;
    let is_free_and_early = |&index: &usize| {
        cycles += words[index].delay;
        let is_free =
            words[index].delay > 1 || words[index].delay == 1 && pipe(&words[index - 1].inst) == Pipe::Even;
        let is_early = cycles >= HINT_CYCLES && branch - index >= MIN_DISTANCE;
        index <= last && is_free && is_early
    };
    let free = (first + 1..=branch).rev().find(is_free_and_early);
    // It must not come between the two of a pair.
    let place = free.unwrap_or(first + usize::from(words[first].delay == 0 && first < last));
    let padding = MIN_DISTANCE.saturating_sub(branch + 1 - place);
    if padding > MAX_PADDING && !words[branch].is_in_loop {
        return false;
    }

    let op = if register.is_some() { Op::Hbr } else { Op::Hbrr };
    let mut hint = words[place].companion(Kind::linked(op, Label::Word(words[branch].id), 0));
    hint.inst.arguments.extend(register);
    if free.is_some() && pipe(&words[place - 1].inst) == Pipe::Even {
        hint.delay = 0;
    }
    let pad = |index: usize, like: &Word| Word {
        delay: (index + 1) as u32 % 2,
        ..like.companion([Op::Nop, Op::Lnop][index % 2].into())
    };
    let pad_place =
        if is_hoisted { last } else { branch - usize::from(words[branch].delay == 0 && place < branch) };
    let pads: Vec<_> = (0..padding).map(|index| pad(index, &words[pad_place])).collect();
    if is_hoisted {
        words.splice(last..last, pads);
    } else {
        pads.into_iter().rev().for_each(|pad| insert_before(words, pad_place, pad));
    }
    // Coming from the word before, a hint at a label stays outside what the label begins.
    if free.is_some() || is_hoisted && place == last {
        words.insert(place, hint)
    } else {
        insert_before(words, place, hint)
    }
    true
}

/// The Cell can hang if it runs 48 instructions without a branch from the target of a hint. To prevent that, one
/// `hbrp` must come within 6 instructions of the target, and another within 22.
pub(super) fn guard_against_runout(words: &mut Vec<Word>) {
    let hinted: FxHashSet<_> = words.iter().filter_map(|word| word.inst.kind.label()).collect();
    let is_hinted = |word: &&Word| hinted.contains(&Label::Word(word.id));
    let targets: FxHashSet<_> =
        words.iter().filter(is_hinted).filter_map(|word| word.inst.kind.label()).collect();
    let has_table = words
        .iter()
        .filter(is_hinted)
        .any(|word| word.inst.kind.op() == Some(Op::Bi) && word.inst.arguments.len() == 1);
    let mut index = 0;
    while index + RUNOUT <= words.len() {
        // Calls and returns are hinted too.
        let is_target = index == 0
            || words[index - 1].inst.is_call()
            || words[index].labels.iter().any(|&block| has_table || targets.contains(&Label::Block(block)));
        if is_target && !words[index..index + RUNOUT].iter().any(Word::is_branch) {
            for range in [index + 1..index + 6, index + 12..index + 21] {
                match range.clone().find(|&it| [Op::Lnop.into(), HBRP].contains(&words[it].inst.kind)) {
                    Some(spare) => words[spare].inst.kind = HBRP,
                    None => {
                        let place = range.start.next_multiple_of(2);
                        let pair = [Op::Nop.into(), HBRP].map(|kind| words[place].companion(kind));
                        words.splice(place..place, pair);
                    }
                }
            }
        }
        index += 1;
    }
}

/// Padding can take a branch out of its hint's reach.
pub(super) fn drop_distant(words: &mut [Word]) {
    let places: FxHashMap<_, _> =
        words.iter().enumerate().map(|(index, word)| (Label::Word(word.id), index)).collect();
    for (index, word) in words.iter_mut().enumerate() {
        if word
            .inst
            .kind
            .label()
            .and_then(|label| places.get(&label))
            .is_some_and(|branch| branch - index > MAX_DISTANCE)
        {
            word.inst.kind = Op::Lnop.into();
            word.inst.arguments.clear();
        }
    }
}
