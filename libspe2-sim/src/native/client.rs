//! The client side of a remote call, for an x86-64 thread.

use std::ffi::{CStr, c_int, c_void};

use rustix::io::Errno;

use super::cancellation::{Cancellation, with_cleanup};
use super::thread::Current;
use crate::call::Function;
use crate::host::{Returned, Thread};
use crate::rpc::{Server, Slot, state};
use crate::{futex, signals};

/// A slot that this thread has claimed.
#[derive(Clone, Copy)]
struct Claim {
    server: &'static Server,
    index: usize,
}

impl Claim {
    fn slot(self) -> &'static Slot {
        &self.server.slots[self.index]
    }

    #[inline(never)]
    fn take(server: &'static Server) -> Option<Claim> {
        let index = server.slots.iter().position(|slot| {
            let claimed = |from| slot.state.compare_and_set(from, state::CLAIMED);
            claimed(state::FREE) || (claimed(state::UNSERVED) && slot.wants_server.compare_and_set(0, 1))
        })?;
        server.slots[index].interrupted.replace(0);
        server.handle_flags(index);
        Some(Claim { server, index })
    }

    #[inline(never)]
    fn interrupt(self) {
        self.slot().interrupted.replace(1);
        self.server.handle_flags(self.index);
    }

    /// Answers upcalls until the call is done, and frees the slot.
    fn answer_upcalls(
        self,
        cancellation: Cancellation,
        answer: impl Fn(&Slot) -> Returned + Copy,
    ) -> Returned {
        let slot = self.slot();
        loop {
            match slot.state.get() {
                state::SERVER if futex::spin(|| slot.state.get() != state::SERVER) => {}
                state::SERVER => {
                    slot.client_asleep.replace(1);
                    let sleep = || slot.state.sleep_while(state::SERVER, None);
                    if cancellation.allow_asynchronously(sleep).is_err() {
                        self.interrupt();
                    }
                }
                state::UPCALL => {
                    slot.set_result(answer(slot));
                    slot.hand_over(state::SERVER);
                }
                _ => {
                    let returned = slot.result();
                    slot.state.replace(state::FREE);
                    return returned;
                }
            }
        }
    }
}

/// The cleanup handler of a call. It stops the SPE, and waits until the server no longer uses this thread's
/// stack.
extern "C" fn abandon(claim: *mut c_void) {
    // SAFETY: `call` passed its claim, and its frame is still there.
    let claim = unsafe { *claim.cast::<Claim>() };
    claim.interrupt();
    let cancellation = Cancellation::disable();
    claim.answer_upcalls(Cancellation::DISABLED, |_| Returned::failure(Errno::INTR));
    cancellation.restore();
}

#[inline(never)]
fn look_up(slot: &Slot) -> Returned {
    let name = slot.name();
    let name = CStr::from_bytes_until_nul(&name).ok().and_then(|name| name.to_str().ok());
    Returned { value: Current.look_up(name.unwrap_or_default()), errno: 0 }
}

/// Makes a remote call, and waits for its result.
pub(super) fn call(
    server: &'static Server,
    function: Function,
    arguments: &[u64],
    errno: c_int,
    cancellation: Cancellation,
) -> Returned {
    signals::install_fault_handler();
    let Some(claim) = Claim::take(server) else { return Returned::failure(Errno::AGAIN) };
    claim.slot().fill(function as u64, "", arguments);
    claim.slot().errno.replace(errno as u32);
    with_cleanup(abandon, (&raw const claim).cast_mut().cast(), || {
        claim.slot().hand_over(state::SERVER);
        claim.answer_upcalls(cancellation, |slot| match slot.value.get() {
            0 => look_up(slot),
            address => {
                let arguments = slot.arguments();
                cancellation.allow(|| Current.invoke(address, &arguments))
            }
        })
    })
}
