//! Remote procedure calls from the program's threads to server threads of ours, through shared memory.
//!
//! A caller claims a [`Slot`], posts its call there and sleeps on a futex, so that signals and cancellation
//! affect it as they would in a system call. While it waits, the server can have it run C functions: these
//! upcalls reach the program's own C library. The clients are `native/client.rs` and `guest/client.c`.

mod server;
mod slot;

pub(crate) use self::server::{Adapter, Server};
pub(crate) use self::slot::{SLOTS, SharedU32, SharedU64, Slot, state};
