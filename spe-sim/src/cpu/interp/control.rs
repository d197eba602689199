//! Chapters 10 and 11: stops, synchronisation, channels, and the FPSCR.

use spe_abi::stop::StopCode;
use spe_isa::internal::Fpscr;
use spe_isa::{Instruction, Op, Quad};

use super::{BlockEnd, Flow, branch};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Exit, Spu};

/// `SPU_RdEventStat`, whose count `bisled` tests.
const EVENT_STATUS: u8 = 0;
/// The signal code of `stopd`.
const BREAKPOINT: u16 = StopCode::Breakpoint.encode();

/// Carries out an instruction that no other chapter has. `spu.pc` and `spu.retired` are up to date.
#[inline(never)]
pub(super) fn execute(i: Instruction, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus) -> Flow {
    let channel = i.ra() as u8;
    Flow::EndBlock(match i.op() {
        Op::Stop => BlockEnd::Exit(Exit::Stop { code: i.stop_code() }),
        Op::Stopd => BlockEnd::Exit(Exit::Stop { code: BREAKPOINT }),
        Op::Sync => {
            ls.fence();
            ls.note_message();
            BlockEnd::Branch
        }
        Op::Dsync => {
            ls.fence();
            BlockEnd::Branch
        }
        Op::Fscrrd if spu.lacks_flags => return Flow::Retry(Exit::FlagsNeeded),
        Op::Fscrrd => {
            spu.regs[i.rt()] = spu.fpscr.value();
            BlockEnd::Fpscr
        }
        Op::Fscrwr => {
            (spu.fpscr, spu.lacks_flags) = (Fpscr::new(spu.regs[i.ra()]), false);
            BlockEnd::Fpscr
        }
        Op::Rdch => {
            let Some(word) = bus.read(spu, channel) else { return Flow::Retry(Exit::Blocked { channel }) };
            spu.regs[i.rt()] = Quad::from_preferred(word);
            BlockEnd::Channel
        }
        Op::Rchcnt => {
            spu.regs[i.rt()] = Quad::from_preferred(bus.count(spu, channel));
            BlockEnd::Channel
        }
        Op::Wrch => {
            if !bus.write(spu, channel, spu.regs[i.rt()].preferred()) {
                return Flow::Retry(Exit::Blocked { channel });
            }
            BlockEnd::Channel
        }
        Op::Bisled => return branch::branch_on_event(i, bus.count(spu, EVENT_STATUS) != 0, spu),
        op => unreachable!("{op:?} belongs to another chapter"),
    })
}
