//! An x86-64 thread's end of a channel, and the moments at which the thread can be cancelled.

use std::ffi::{CStr, c_int, c_void};

use rustix::io::Errno;

use super::{Current, signals};
use crate::exchange::{Channel, Doubleword, Exchange, turn};
use crate::futex;
use crate::host::{Returned, Thread};

const CANCEL_DISABLE: c_int = 1;
const CANCEL_ASYNCHRONOUS: c_int = 1;

/// glibc's `struct _pthread_cleanup_buffer`.
type CleanupBuffer = [usize; 4];

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    fn pthread_setcanceltype(kind: c_int, old: *mut c_int) -> c_int;
    // Unlike `pthread_cleanup_push`, these need no macro, and `longjmp` runs their handlers too.
    fn _pthread_cleanup_push(
        buffer: *mut CleanupBuffer,
        handler: extern "C" fn(*mut c_void),
        with: *mut c_void,
    );
    fn _pthread_cleanup_pop(buffer: *mut CleanupBuffer, run: c_int);
}

/// The state that the program chose for its thread.
#[derive(Clone, Copy)]
pub(super) struct Cancellation(c_int);

impl Cancellation {
    pub(super) fn disable() -> Cancellation {
        let mut state = 0;
        // SAFETY: the pointer is to a local.
        unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut state) };
        Cancellation(state)
    }

    pub(super) fn restore(self) {
        // SAFETY: our frames own nothing when this is called.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }

    fn allow<T: Copy>(self, work: impl Fn() -> T + Copy) -> T {
        self.restore();
        let result = work();
        Cancellation::disable();
        result
    }

    /// Makes `wait` a cancellation point, as the C library does for its own system calls.
    pub(super) fn allow_at_once<T: Copy>(self, wait: impl Fn() -> T + Copy) -> T {
        let mut kind = 0;
        // SAFETY: the pointers are to locals, and `wait` owns nothing.
        unsafe {
            pthread_setcanceltype(CANCEL_ASYNCHRONOUS, &mut kind);
            let result = self.allow(wait);
            pthread_setcanceltype(kind, &mut 0);
            result
        }
    }
}

/// Does `work`, and calls `handler` only if the thread leaves it by cancellation or `longjmp`.
pub(super) fn with_cleanup<T: Copy>(
    handler: extern "C" fn(*mut c_void),
    argument: *mut c_void,
    work: impl Fn() -> T + Copy,
) -> T {
    let mut buffer = CleanupBuffer::default();
    // SAFETY: the buffer stays in place until the handler is popped or has run, and `work` pops what it pushes.
    unsafe {
        _pthread_cleanup_push(&mut buffer, handler, argument);
        let result = work();
        _pthread_cleanup_pop(&mut buffer, 0);
        result
    }
}

#[derive(Clone, Copy)]
struct Claim {
    exchange: &'static Exchange,
    index: usize,
}

impl Claim {
    fn channel(self) -> &'static Channel {
        &self.exchange.channels[self.index]
    }

    #[inline(never)]
    fn take(exchange: &'static Exchange) -> Option<Claim> {
        let index = exchange.channels.iter().position(|channel| {
            let claimed = |from| channel.turn.change(from, turn::CLAIMED);
            claimed(turn::FREE) || (claimed(turn::UNSERVED) && channel.wants_service.change(0, 1))
        })?;
        exchange.channels[index].interrupted.replace(0);
        exchange.attend(index);
        Some(Claim { exchange, index })
    }

    #[inline(never)]
    fn interrupt(self) {
        self.channel().interrupted.replace(1);
        self.exchange.attend(self.index);
    }

    /// Answers requests until the call is done, and frees the channel.
    fn converse(self, cancellation: Cancellation, answer: impl Fn(&Channel) -> Returned + Copy) -> Returned {
        let channel = self.channel();
        loop {
            match channel.turn.get() {
                turn::SERVICE if futex::spin(|| channel.turn.get() != turn::SERVICE) => {}
                turn::SERVICE => {
                    channel.caller_asleep.replace(1);
                    if cancellation.allow_at_once(|| channel.turn.sleep_while(turn::SERVICE, None)).is_err() {
                        self.interrupt();
                    }
                }
                turn::REQUEST => {
                    channel.answer(answer(channel));
                    channel.hand_over(turn::SERVICE);
                }
                _ => {
                    let returned = channel.returned();
                    channel.turn.replace(turn::FREE);
                    return returned;
                }
            }
        }
    }
}

/// Stops the SPE of a thread that is leaving its call, and waits until nothing uses the thread's stack.
extern "C" fn abandon(claim: *mut c_void) {
    // SAFETY: `call` passed its claim, and its frame is still there.
    let claim = unsafe { *claim.cast::<Claim>() };
    claim.interrupt();
    let cancellation = Cancellation::disable();
    claim.converse(Cancellation(CANCEL_DISABLE), |_| Returned::failure(Errno::INTR));
    cancellation.restore();
}

#[inline(never)]
fn look_up(channel: &Channel) -> Returned {
    let name = channel.name();
    let name = CStr::from_bytes_until_nul(&name).ok().and_then(|name| name.to_str().ok());
    Returned { value: Current.look_up(name.unwrap_or_default()), errno: 0 }
}

/// Has a thread of ours carry out a call.
pub(super) fn call(
    exchange: &'static Exchange,
    name: &str,
    arguments: &[u64],
    errno: c_int,
    cancellation: Cancellation,
) -> Returned {
    signals::take_over();
    let Some(claim) = Claim::take(exchange) else { return Returned::failure(Errno::AGAIN) };
    claim.channel().fill(name, arguments);
    claim.channel().errno.replace(errno as u32);
    with_cleanup(abandon, (&raw const claim).cast_mut().cast(), || {
        claim.channel().hand_over(turn::SERVICE);
        claim.converse(cancellation, |channel| match channel.value.get() {
            0 => look_up(channel),
            function => {
                let arguments = channel.arguments.each_ref().map(Doubleword::get);
                cancellation.allow(|| Current.invoke(function, &arguments))
            }
        })
    })
}
