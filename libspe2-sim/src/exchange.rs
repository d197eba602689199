//! Passes a call from a thread of the program to a thread of ours, and that one's requests back.
//!
//! A call claims a [`Channel`] and sleeps on it, so that signals and cancellation find the program's thread
//! as they would in a system call. `guest/channel.c` is the same protocol's PowerPC end.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crate::futex::{self, Interrupted};
use crate::host::{Ending, Returned, Thread, Waker};
use crate::library::{Call, Library};
use crate::{complain, lock};

/// The most calls that can be under way at once.
pub(crate) const CHANNELS: usize = 1024;
/// An idle thread ends, or it would keep alive a process whose own threads have all ended.
pub(crate) const IDLE_LIFE: Duration = Duration::from_millis(250);
const STACK_SIZE: usize = 8 << 20;

/// Whose move it is on a channel.
pub(crate) mod turn {
    /// Free, with no thread of ours behind it.
    pub(crate) const UNSERVED: u32 = 0;
    pub(crate) const FREE: u32 = 1;
    /// The caller is filling it in.
    pub(crate) const CLAIMED: u32 = 2;
    /// It holds a call, or the answer to a request.
    pub(crate) const SERVICE: u32 = 3;
    /// It holds a function for the caller to call.
    pub(crate) const REQUEST: u32 = 4;
    /// It holds the call's result.
    pub(crate) const DONE: u32 = 5;
}

/// A big-endian word that both ends use.
#[repr(transparent)]
pub(crate) struct Word(AtomicU32);

impl Word {
    pub(crate) fn get(&self) -> u32 {
        u32::from_be(self.0.load(SeqCst))
    }

    pub(crate) fn replace(&self, value: u32) -> u32 {
        u32::from_be(self.0.swap(value.to_be(), SeqCst))
    }

    pub(crate) fn change(&self, from: u32, to: u32) -> bool {
        self.0.compare_exchange(from.to_be(), to.to_be(), SeqCst, SeqCst).is_ok()
    }

    pub(crate) fn wake_all(&self) {
        futex::wake_all(&self.0);
    }

    pub(crate) fn sleep_while(&self, value: u32, timeout: Option<Duration>) -> Result<(), Interrupted> {
        futex::wait(&self.0, value.to_be(), timeout)
    }
}

/// A big-endian doubleword that belongs to whoever has the turn.
#[repr(transparent)]
pub(crate) struct Doubleword(AtomicU64);

impl Doubleword {
    pub(crate) fn get(&self) -> u64 {
        u64::from_be(self.0.load(Relaxed))
    }

    pub(crate) fn set(&self, value: u64) {
        self.0.store(value.to_be(), Relaxed);
    }
}

/// `struct channel` of `guest/shim.h`. All zeroes is an unused one.
#[repr(C, align(128))]
pub(crate) struct Channel {
    pub(crate) turn: Word,
    pub(crate) caller_asleep: Word,
    pub(crate) service_asleep: Word,
    /// Set by the caller after a signal's handler has run, or when it has to leave.
    pub(crate) interrupted: Word,
    /// Set by a caller that found the channel unserved.
    pub(crate) wants_service: Word,
    pub(crate) errno: Word,
    /// A result, or in a request the function's address. To request address 0 is to look `name` up.
    pub(crate) value: Doubleword,
    pub(crate) arguments: [Doubleword; 7],
    name: [AtomicU8; 40],
}

impl Channel {
    pub(crate) fn name(&self) -> [u8; 40] {
        self.name.each_ref().map(|byte| byte.load(Relaxed))
    }

    pub(crate) fn fill(&self, name: &str, arguments: &[u64]) {
        self.name.iter().zip(name.bytes().chain([0])).for_each(|(place, byte)| place.store(byte, Relaxed));
        self.arguments.iter().zip(arguments).for_each(|(place, &argument)| place.set(argument));
    }

    pub(crate) fn answer(&self, Returned { value, errno }: Returned) {
        self.value.set(value);
        self.errno.replace(errno as u32);
    }

    pub(crate) fn returned(&self) -> Returned {
        Returned { value: self.value.get(), errno: self.errno.get() as i32 }
    }

    pub(crate) fn hand_over(&self, turn: u32) {
        self.turn.replace(turn);
        let asleep = if turn == turn::SERVICE { &self.service_asleep } else { &self.caller_asleep };
        if asleep.replace(0) != 0 {
            self.turn.wake_all();
        }
    }

    /// Waits for our turn, and says whether it came without a sleep of `patience` or a spurious waking.
    fn await_service_turn(&self, patience: Option<Duration>) -> bool {
        let ours = || self.turn.get() == turn::SERVICE;
        if !futex::spin(ours) {
            self.service_asleep.replace(1);
            let seen = self.turn.get();
            if seen != turn::SERVICE {
                let _ = self.turn.sleep_while(seen, patience);
            }
        }
        ours()
    }
}

/// Our end of a channel: the way to the thread whose call is in it.
struct Line {
    channel: &'static Channel,
    waker: Mutex<Option<Waker>>,
    /// The address and size of a block of the program's heap that is kept for arguments.
    scratch: Mutex<(u64, usize)>,
}

thread_local! {
    static SERVED: RefCell<Option<Arc<dyn Thread>>> = const { RefCell::new(None) };
}

/// The program's thread that waits for the current one, if any.
pub(crate) fn served_thread() -> Option<Arc<dyn Thread>> {
    SERVED.try_with(|served| served.borrow().clone()).ok().flatten()
}

impl Line {
    fn request(&self, function: u64, name: &str, arguments: &[u64]) -> Returned {
        self.channel.fill(name, arguments);
        self.channel.value.set(function);
        self.channel.hand_over(turn::REQUEST);
        while !self.channel.await_service_turn(None) {}
        self.channel.returned()
    }

    fn serve(self: Arc<Line>, library: &'static Library) {
        let channel = self.channel;
        let thread: Arc<dyn Thread> = self;
        SERVED.set(Some(thread.clone()));
        loop {
            while !channel.await_service_turn(Some(IDLE_LIFE)) {
                if channel.turn.change(turn::FREE, turn::UNSERVED) {
                    return;
                }
            }
            let name = channel.name();
            let name = name.split(|&byte| byte == 0).next().and_then(|name| str::from_utf8(name).ok());
            let arguments = channel.arguments.each_ref().map(Doubleword::get);
            let mut call = Call::new(name.unwrap_or_default(), arguments, channel.errno.get() as i32);
            channel.answer(loop {
                match library.attempt(&mut call, &thread) {
                    Ok(returned) => break returned,
                    Err(wait) => {
                        thread.on_interruption(Some(Box::new(move || wait.bell.ring())));
                        let key = library.blocked_calls.insert(&call);
                        let _ = wait.sleep();
                        library.blocked_calls.remove(key);
                        thread.on_interruption(None);
                        call.interrupted = thread.is_interrupted();
                    }
                }
            });
            channel.hand_over(turn::DONE);
        }
    }

    fn pass_on_interruption(&self) {
        if let Some(wake) = &*lock(&self.waker)
            && self.is_interrupted()
        {
            wake();
        }
    }
}

impl Thread for Line {
    fn look_up(&self, name: &str) -> u64 {
        self.request(0, name, &[]).value
    }

    fn invoke(&self, function: u64, arguments: &[u64]) -> Returned {
        self.request(function, "", arguments)
    }

    fn is_interrupted(&self) -> bool {
        self.channel.interrupted.get() != 0
    }

    fn on_interruption(&self, waker: Option<Waker>) {
        *lock(&self.waker) = waker;
        self.pass_on_interruption();
    }

    fn scratch(&self) -> Option<&Mutex<(u64, usize)>> {
        Some(&self.scratch)
    }
}

/// The channels of one program, and the threads that serve them.
pub(crate) struct Exchange {
    pub(crate) channels: &'static [Channel; CHANNELS],
    lines: Vec<OnceLock<Arc<Line>>>,
    library: &'static Library,
}

impl Exchange {
    pub(crate) fn new(channels: &'static [Channel; CHANNELS], library: &'static Library) -> Exchange {
        Exchange { channels, lines: vec![OnceLock::new(); CHANNELS], library }
    }

    /// Acts on the flags `wants_service` and `interrupted` of a channel.
    pub(crate) fn attend(&self, index: usize) {
        let (channel, library) = (&self.channels[index], self.library);
        let line = || {
            let new = || Arc::new(Line { channel, waker: Mutex::default(), scratch: Mutex::default() });
            self.lines[index].get_or_init(new)
        };
        if channel.wants_service.get() != 0 && channel.wants_service.replace(0) != 0 {
            let line = line().clone();
            if let Err(error) = spawn("libspe2", move || line.serve(library)) {
                complain(format_args!("cannot start a thread for an SPE: {error}"));
                library.end(Ending::FAULT);
            }
        }
        if channel.interrupted.get() != 0 {
            line().pass_on_interruption();
        }
    }
}

/// Starts a thread that takes none of the program's signals. If it panics the process ends, since the
/// program would otherwise wait for ever.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let builder = std::thread::Builder::new().name(name.into()).stack_size(STACK_SIZE);
    // SAFETY: the sets are plain data, and the calling thread gets its mask back.
    unsafe {
        let [mut blocked, mut before] = std::mem::zeroed::<[libc::sigset_t; 2]>();
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGSEGV);
        libc::sigdelset(&mut blocked, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        let spawned =
            builder.spawn(|| catch_unwind(AssertUnwindSafe(work)).map_err(|_| std::process::abort()));
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned.map(drop)
    }
}
