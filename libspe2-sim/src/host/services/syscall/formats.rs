//! The members of structures that several system calls use, in the notation of [`layout`](super::layout).

/// A `timespec` or a `timeval`.
pub(super) const TIME: &str = "2l";
/// Two times, as in an `itimerval`.
pub(super) const TIMES: &str = "4l";
pub(super) const RUSAGE: &str = "18l";
pub(super) const IOVEC: &str = "2p";
pub(super) const TIMEX: &str = "i4li8li5l12i";
pub(super) const EPOLL_EVENT: &str = "iu";
/// The first form of `sched_attr`, and its size.
pub(super) const SCHED_ATTR: (&str, u64) = ("iiqii3q", 48);
pub(super) const STATFS: &str = "2p5q2i7p";
/// The size of `struct statfs` on the SPU.
pub(super) const STATFS_SIZE: u64 = 120;
