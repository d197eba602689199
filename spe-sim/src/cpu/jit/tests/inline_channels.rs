//! The definition of what compiled code does with [`InlineChannels`], and a bus's random use of them.

use std::sync::atomic::AtomicU32;

use super::agree;
use crate::cpu::inline_channels::{CountLease, DecrementerLease, InlineAccess, InlineChannels, TagWait};
use crate::cpu::spu::Spu;

const WATCHED_VALUE: u32 = 7;
static WATCHED: AtomicU32 = AtomicU32::new(WATCHED_VALUE);

/// The word that `access` reads, or 0 for a write, if the state lets it run without the bus.
pub(super) fn try_run(spu: &mut Spu, access: InlineAccess, written: u32) -> Option<u32> {
    let InlineChannels { tag_mask, tag_wait, has_answered, decrementer, counts, .. } = &mut spu.inline;
    match (access, *tag_wait) {
        (InlineAccess::SetTagMask, TagWait::Idle) => *tag_mask = written,
        (InlineAccess::RequestTagStatus, TagWait::Idle) if written <= 2 && *tag_mask != 0 => {
            (*tag_wait, *has_answered) = (TagWait::Answered, true);
        }
        (InlineAccess::ReadTagStatus, TagWait::Answered) => {
            *tag_wait = TagWait::Idle;
            return Some(*tag_mask);
        }
        (InlineAccess::ReadDecrementer, _) if spu.retired - decrementer.since < decrementer.span => {
            return Some(decrementer.value_at(spu.retired));
        }
        (InlineAccess::Count(place), _) if counts[place].uses != 0 && counts[place].seen == WATCHED_VALUE => {
            counts[place].uses -= 1;
            return Some(counts[place].count);
        }
        _ => return None,
    }
    Some(0)
}

/// Follows an `access` through the bus that read or wrote `word`, and changes the state as `random` chooses.
pub(super) fn grant(spu: &mut Spu, access: InlineAccess, word: u32, random: u64) {
    let (inline, choice) = (&mut spu.inline, (random >> 40) as u32);
    match access {
        // The tests of the whole machine compare these, since they need main storage.
        InlineAccess::Transfer => {}
        InlineAccess::ReadDecrementer => {
            inline.decrementer =
                DecrementerLease { since: spu.retired, span: u64::from(choice % 4 * 100), value: word };
        }
        InlineAccess::Count(place) => {
            let seen = WATCHED_VALUE + u32::from(choice.is_multiple_of(5));
            inline.counts[place] = CountLease::new(&WATCHED, seen, word, choice % 8);
        }
        _ => {
            if access == InlineAccess::SetTagMask {
                inline.tag_mask = word;
            }
            inline.tag_wait = [TagWait::Closed, TagWait::Idle, TagWait::Answered][choice as usize % 3];
            inline.has_answered = false;
        }
    }
}

/// A loop that keeps many registers live around the channel instructions, and sums all that they give.
fn summing(more: &str) -> String {
    let live: String = (20..60).map(|reg| format!("a ${reg},${reg},${}; ", reg - 1)).collect();
    format!(
        "il $3,3000
         again: andi $4,$3,3; wrch $ch22,$4; {live} rotmi $5,$3,-2; andi $5,$5,3; wrch $ch23,$5; rdch $6,$ch24
         rdch $7,$ch8; rchcnt $8,$ch29; dfa $11,$11,$6; rchcnt $9,$ch0; rchcnt $10,$ch4
         .irp reg,6,7,8,9,10; a $19,$19,$\\reg; roti $19,$19,1; .endr
         {more}
         ai $3,$3,-1; brnz $3,again"
    )
}

#[test]
fn channels_in_line_keep_every_register() {
    agree(&(summing("") + "; stop"));
}

#[test]
fn the_flag_log_replays_what_channels_gave_in_line() {
    // The sum's low bits choose the lanes that overflow, which the flags show. The `fscrrd` is met only at the end.
    let flags = "; fsm $13,$19; ilhu $14,0x7F00; and $14,$14,$13; fm $14,$14,$14; rotmi $15,$19,-4
        fsm $13,$15; ilhu $16,0x0100; and $16,$16,$13; fm $16,$16,$16; fscrrd $2; stop";
    agree(&(summing("fa $17,$17,$17") + flags));
}
