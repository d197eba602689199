//! The personality of GameOS: the services that the PS3's own operating system gives an SPU thread.
//!
//! A thread puts an operand in its outbound mailbox, then asks with a `stop` or with a word in its
//! interrupt mailbox. Replies arrive in the inbound mailbox.

use std::io;
use std::sync::Arc;

use spe_abi::calls::spu_printf;
use spe_abi::image::Image;
use spe_abi::load::{LoadError, Start};
use spe_isa::channel::SPU_WR_OUT_MBOX;
use spe_isa::{Cpu, Ea, Instruction, LsAddr, Op, Quad};

use super::Spe;
use super::handle::SpeHandle;
use super::linux::Linux;
use super::personality::Personality;
use crate::memory::map::Area;
use crate::observe::stop::Stop;

const YIELD: u16 = 0x100;
/// The stop code that ends every thread. The status stays in the outbound mailbox.
pub const GROUP_EXIT: u16 = 0x101;
const THREAD_EXIT: u16 = 0x102;
const RECEIVE_EVENT: u16 = 0x110;
const TRY_RECEIVE_EVENT: u16 = 0x111;

const INVALID: u32 = 0x8001_0002;
const BUSY: u32 = 0x8001_000A;

const SETS_FLAG: u32 = 1 << 31;
const WANTS_NO_REPLY: u32 = 1 << 30;
const PRINTF_PORT: u32 = 1;

/// The most instructions that a thread runs before an event is noticed for whose reply it does not wait.
const MAILBOX_INTERVAL: u64 = 1 << 20;

const GROUP_BASE: u64 = 0xF000_0000;
const THREAD_STRIDE: u64 = 0x10_0000;
const PROBLEM_STATE: u64 = 0x4_0000;

/// What a thread tells its PPU program.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names are those of the system's calls")]
pub enum Message {
    Event { port: u32, data0: u32, data1: u32 },
    Flag { id: u32, bit: u32 },
}

/// The personality of one thread, with whoever stands in for its PPU program.
struct GameOs<R> {
    recipient: R,
}

/// Whether `stop code` asks GameOS for something.
pub fn is_service(code: u16) -> bool {
    matches!(code, YIELD | GROUP_EXIT | THREAD_EXIT | RECEIVE_EVENT | TRY_RECEIVE_EVENT)
}

/// Whether a program has the way out of a thread: a write to the outbound mailbox, and soon an exit's `stop`.
pub fn is_thread(image: &Image) -> bool {
    const NEAR: usize = 16;
    let writes_status = |word: u32| {
        Instruction::decode(word, Cpu::Cell)
            .is_some_and(|write| write.op() == Op::Wrch && write.ra() == SPU_WR_OUT_MBOX.into())
    };
    image.segments().iter().any(|segment| {
        let (words, _) = image.bytes()[segment.file_range()].as_chunks::<4>();
        let word = |index: usize| u32::from_be_bytes(words[index]);
        // A `stop` is encoded as its code alone.
        let mut exits =
            (0..words.len()).filter(|&at| [GROUP_EXIT, THREAD_EXIT].map(u32::from).contains(&word(at)));
        exits.any(|at| (at.saturating_sub(NEAR)..at).map(word).any(writes_status))
    })
}

/// Starts the loaded program as thread `number` of a group. `spu_printf` goes to the SPE's library host.
pub fn start_thread(
    spe: &mut Spe,
    number: u8,
    arguments: [u64; 4],
    recipient: impl Fn(Message) + Send + Sync + 'static,
) -> Result<(), LoadError> {
    let [id, argp, envp, fourth] = arguments;
    spe.start(Start::Argp { id, argp, envp })?;
    spe.spu.regs[6] = Quad::from_bits(u128::from(fourth) << 64);
    let base = Ea(GROUP_BASE + u64::from(number) * THREAD_STRIDE);
    spe.handle().map(Area::LocalStore, base);
    spe.handle().map(Area::ProblemState, base.offset(PROBLEM_STATE));
    let now = spe.channels.ticks(&spe.spu);
    spe.channels.decrementer.write(now, u32::MAX);
    spe.personality = Arc::new(GameOs { recipient });
    Ok(())
}

impl<R: Fn(Message) + Send + Sync> Personality for GameOs<R> {
    fn serve_stop(&self, spe: &mut Spe, code: u16) -> Option<Stop> {
        let handle = spe.handle();
        match code {
            YIELD => None,
            GROUP_EXIT => Some(
                spe.flush_output()
                    .map_or_else(|error| Stop::OutputLost(error.into()), |()| Stop::Signal(code)),
            ),
            THREAD_EXIT => {
                Some(handle.read_outbound().map_or(Stop::Signal(code), |status| Stop::Exit(status as u8)))
            }
            // Nobody sends events, so a queue is always empty, and to wait on one is an error.
            RECEIVE_EVENT | TRY_RECEIVE_EVENT => {
                let queue = handle.read_outbound();
                reply(&handle, if queue.is_some() && code == TRY_RECEIVE_EVENT { BUSY } else { INVALID });
                None
            }
            // A thread that was built with our compiler makes Linux's library calls.
            _ => Linux.serve_stop(spe, code),
        }
    }

    fn serve_mailboxes(&self, spe: &mut Spe) -> io::Result<bool> {
        let handle = spe.handle();
        let Some(request) = handle.read_interrupt() else { return Ok(false) };
        let (port, data0) = (request >> 24 & 0x3F, request & 0xFF_FFFF);
        let replies = match handle.read_outbound() {
            None => vec![INVALID],
            Some(id) if request & SETS_FLAG != 0 => {
                (self.recipient)(Message::Flag { id, bit: data0 });
                vec![0]
            }
            Some(slots) if port == PRINTF_PORT => vec![0, print(spe, LsAddr(slots))?],
            Some(data1) => {
                (self.recipient)(Message::Event { port, data0, data1 });
                vec![0]
            }
        };
        if request & WANTS_NO_REPLY == 0 {
            replies.into_iter().for_each(|word| reply(&handle, word));
        }
        Ok(true)
    }

    fn mailbox_interval(&self) -> u64 {
        MAILBOX_INTERVAL
    }
}

/// `spu_printf`, whose format and arguments lie at `slots`.
fn print(spe: &Spe, slots: LsAddr) -> io::Result<u32> {
    let (Some(services), shared) = (&spe.services, spe.shared()) else { return Ok(u32::MAX) };
    shared.with_caller(|caller| spu_printf(slots, &*shared.ls, &**services, caller))
}

/// A thread must ask only while its inbound mailbox is empty; otherwise the reply may be lost.
fn reply(spe: &SpeHandle, word: u32) {
    let _ = spe.write_inbound(word);
}
