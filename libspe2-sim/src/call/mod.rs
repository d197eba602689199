//! A call of the program's in progress, and the outcome of one attempt to carry it out.

mod function;

use std::time::Instant;

use rustix::io::Errno;

pub(crate) use self::function::Function;
use crate::Result;
use crate::event_count::Wait;
use crate::host::Returned;

/// One call of a function, with its progress between attempts.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) function: Function,
    pub(crate) arguments: [u64; 7],
    /// The `errno` to return if the call succeeds.
    pub(crate) errno: i32,
    /// Whether a signal has ended a wait.
    pub(crate) interrupted: bool,
    /// How many mailbox words earlier attempts have transferred.
    pub(crate) words_moved: u32,
    /// When `spe_event_wait` times out. The first attempt sets it.
    pub(crate) deadline: Option<Instant>,
    /// What to say of it if the program ends while it is blocked.
    pub(crate) blocked: Blocked,
}

/// Where a thread is blocked.
#[derive(Clone, Copy)]
pub(crate) struct Blocked {
    /// The function or the operation, as in "a host thread waits in …".
    pub(crate) operation: &'static str,
    /// The number of the SPE that it concerns.
    pub(crate) spe: Option<u32>,
    pub(crate) cause: Cause,
}

/// What a blocked thread waits for, if a report has more to say about that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    EmptyInterruptMailbox,
    SavedContext,
    UnservedPageFault,
    Other,
}

impl Call {
    pub(crate) fn new(function: Function, arguments: [u64; 7], errno: i32) -> Call {
        let blocked = Blocked { operation: function.name(), spe: None, cause: Cause::Other };
        Call { function, arguments, errno, interrupted: false, words_moved: 0, deadline: None, blocked }
    }

    /// What the program is given after `attempt`, or what to wait for before the next.
    pub(crate) fn conclude(&self, attempt: Attempt) -> Result<Returned, Wait> {
        match attempt {
            Ok(value) => Ok(Returned { value, errno: self.errno }),
            Err(Incomplete::Error(error)) => Ok(Returned::failure(error)),
            Err(Incomplete::WouldBlock(wait)) => Err(wait),
        }
    }
}

/// Why an attempt gave no result.
pub(crate) enum Incomplete {
    Error(Errno),
    WouldBlock(Wait),
}

impl From<Errno> for Incomplete {
    fn from(error: Errno) -> Incomplete {
        Incomplete::Error(error)
    }
}

pub(crate) type Attempt = Result<u64, Incomplete>;
