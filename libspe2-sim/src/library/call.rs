//! A call in progress, and the outcome of one attempt to carry it out.

use std::time::Instant;

use rustix::io::Errno;

use super::function::Function;
use crate::Result;
use crate::event_count::Wait;

/// One call of a function, with its progress between attempts.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(super) function: Function,
    pub(super) arguments: [u64; 7],
    /// The `errno` to return if the call succeeds.
    pub(super) errno: i32,
    /// Whether a signal has ended a wait.
    pub(crate) interrupted: bool,
    /// How many mailbox words earlier attempts have transferred.
    pub(super) words_moved: u32,
    /// When `spe_event_wait` times out. The first attempt sets it.
    pub(super) deadline: Option<Instant>,
}

impl Call {
    pub(crate) fn new(function: Function, arguments: [u64; 7], errno: i32) -> Call {
        Call { function, arguments, errno, interrupted: false, words_moved: 0, deadline: None }
    }
}

/// Why an attempt gave no result.
pub(super) enum Incomplete {
    Error(Errno),
    WouldBlock(Wait),
}

impl From<Errno> for Incomplete {
    fn from(error: Errno) -> Incomplete {
        Incomplete::Error(error)
    }
}

pub(super) type Attempt = Result<u64, Incomplete>;
