//! Says, for each system call, which arguments need converting between the SPU's layout and the host's.

use libc::*;
use rustix::io::Errno;

use super::Arguments;
use super::conversion::Access::{Read, Write};
use super::conversion::{Conversion, SPU, count};
use super::formats::{EPOLL_EVENT, IOVEC, RUSAGE, SCHED_ATTR, STATFS, TIME, TIMES, TIMEX};
use super::table::{FIRST_COMMON, powerpc_number};
use crate::Result;
use crate::host::Abi;

impl Conversion<'_> {
    /// Makes a call with the SPU's structures and flags. [`Self::copy_back`] must follow.
    pub(super) fn call(&mut self, call: c_long, mut arguments: Arguments) -> Result<u64> {
        let given = arguments;
        let [a, b, c, d, e, _] = &mut arguments;
        match call {
            // Whether the sandbox allows these depends on their arguments, so they are examined on every
            // host.
            SYS_ioctl => return self.ioctl(given),
            SYS_sendto => return self.send_to(given),
            SYS_sendmsg => return self.send_message(given),
            SYS_sendmmsg | SYS_recvmmsg => return self.transfer_messages(call, given),
            SYS_prlimit64 => {
                if *c != 0 {
                    self.services.deny_in_sandbox()?;
                }
                self.input(c, "2q")?;
                self.output(d, "2q")?;
            }
            _ if self.abi == SPU => {}

            SYS_open => *b = self.services.open_flags(*b as u32) as u64,
            SYS_openat => *c = self.services.open_flags(*c as u32) as u64,
            SYS_stat => return self.stat(AT_FDCWD, Some(*a), *b, 0),
            SYS_lstat => return self.stat(AT_FDCWD, Some(*a), *b, AT_SYMLINK_NOFOLLOW),
            SYS_fstat if (*a as i32) < 0 => return Err(Errno::BADF),
            SYS_fstat => return self.stat(*a as i32, None, *b, AT_EMPTY_PATH),
            SYS_newfstatat => return self.stat(*a as i32, Some(*b), *c, *d as i32),
            SYS_statfs | SYS_fstatfs => self.output(b, STATFS)?,
            SYS_getdents | SYS_getdents64 => return self.read_directory(call, given),
            SYS_fcntl => return self.fcntl(given),
            SYS_read | SYS_write if self.abi == Abi::X86_64 => return self.transfer(call, given),
            SYS_readv | SYS_writev | SYS_preadv | SYS_pwritev | SYS_preadv2 | SYS_pwritev2 | SYS_vmsplice => {
                self.convert_array(b, IOVEC, count(*c), Read)?;
            }
            SYS_sendfile => self.output(c, "q")?,
            SYS_splice => self.output(b, "q").and_then(|()| self.output(d, "q"))?,
            SYS_pipe => self.output(a, "2i")?,
            SYS_pipe2 => {
                self.output(a, "2i")?;
                *b = self.services.open_flags(*b as u32) as u64;
            }
            SYS_utimes => self.input(b, TIMES)?,
            SYS_futimesat | SYS_utimensat => self.input(c, TIMES)?,
            SYS_name_to_handle_at => {
                self.output(c, &self.file_handle(*c)?)?;
                self.output(d, "i")?;
            }
            SYS_open_by_handle_at => {
                self.input(b, &self.file_handle(*b)?)?;
                *c = self.services.open_flags(*c as u32) as u64;
            }
            SYS_io_setup => self.output(b, "p")?,
            SYS_io_submit if self.abi == Abi::X86_64 => return self.submit_requests(given),
            SYS_io_getevents => {
                self.convert_array(d, "4q", count(*c), Write)?;
                self.input(e, TIME)?;
            }

            SYS_poll => self.convert_array(a, "ihh", count(*b), Write)?,
            SYS_select => {
                let words = count(*a).div_ceil(64);
                [b, c, d].into_iter().try_for_each(|set| self.convert_array(set, "m", words, Write))?;
                self.output(e, TIME)?;
            }
            SYS_epoll_ctl if *b as i32 != EPOLL_CTL_DEL => self.input(d, EPOLL_EVENT)?,
            SYS_epoll_wait => self.convert_array(b, EPOLL_EVENT, count(*c), Write)?,
            SYS_futex => return self.futex(given),
            SYS_signalfd | SYS_signalfd4 => self.input(b, "m")?,

            SYS_mmap => *d = self.services.mapping_flags(*d as u32) as u64,
            // PowerPC's three flags begin at bit 13.
            SYS_mlockall if self.abi == Abi::X86_64 => *a = (*a as u32).rotate_right(13).into(),
            SYS_move_pages => {
                self.convert_array(c, "p", *b, Read)?;
                self.convert_array(d, "i", *b, Read)?;
                self.convert_array(e, "i", *b, Write)?;
            }

            SYS_settimeofday => self.input(a, TIME).and_then(|()| self.input(b, "2i"))?,
            SYS_clock_settime => self.input(b, TIME)?,
            SYS_clock_gettime | SYS_clock_getres | SYS_sched_rr_get_interval => self.output(b, TIME)?,
            SYS_clock_nanosleep => self.input(c, TIME).and_then(|()| self.output(d, TIME))?,
            SYS_adjtimex => self.output(a, TIMEX)?,
            SYS_clock_adjtime => self.output(b, TIMEX)?,
            SYS_times => self.output(a, "4l")?,
            SYS_setitimer => self.input(b, TIMES).and_then(|()| self.output(c, TIMES))?,
            SYS_getitimer | SYS_timer_gettime | SYS_timerfd_gettime => self.output(b, TIMES)?,
            SYS_timer_settime | SYS_timerfd_settime => {
                self.input(c, TIMES).and_then(|()| self.output(d, TIMES))?
            }
            SYS_timer_create => self.signal_event(b).and_then(|()| self.output(c, "i"))?,

            SYS_wait4 => self.output(b, "i").and_then(|()| self.output(d, RUSAGE))?,
            SYS_getrusage => self.output(b, RUSAGE)?,
            SYS_getrlimit => return self.call(SYS_prlimit64, [0, *a, 0, *b, 0, 0]),
            SYS_setrlimit => return self.call(SYS_prlimit64, [0, *a, *b, 0, 0, 0]),
            SYS_getgroups => self.convert_array(b, "i", count(*a), Write)?,
            SYS_setgroups => self.convert_array(b, "i", count(*a), Read)?,
            SYS_getresuid | SYS_getresgid => [a, b, c].into_iter().try_for_each(|id| self.output(id, "i"))?,
            SYS_capget | SYS_capset => {
                const FIRST_VERSION: u64 = 0x1998_0330;
                let sets = if self.load(SPU, *a, "i")? == [FIRST_VERSION] { 1 } else { 2 };
                self.output(a, "2i")?;
                self.convert_array(b, "3i", sets, if call == SYS_capget { Write } else { Read })?;
            }
            SYS_prctl if [PR_GET_PDEATHSIG, PR_GET_CHILD_SUBREAPER].contains(&(*a as i32)) => {
                self.output(b, "i")?
            }
            SYS_prctl if *a as i32 == PR_SET_SECCOMP => return self.unsupported(call),
            SYS_sysinfo => return self.system_information(*a),
            SYS_getcpu => self.output(a, "i").and_then(|()| self.output(b, "i"))?,
            SYS_get_robust_list => self.output(b, "p").and_then(|()| self.output(c, "p"))?,
            SYS_sched_setparam => self.input(b, "i")?,
            SYS_sched_getparam => self.output(b, "i")?,
            SYS_sched_setscheduler => self.input(c, "i")?,
            SYS_sched_setaffinity => self.convert_array(c, "m", count(*b).div_ceil(8), Read)?,
            SYS_sched_getaffinity if *b % 8 != 0 => return Err(Errno::INVAL),
            SYS_sched_getaffinity => self.convert_array(c, "m", count(*b) / 8, Write)?,
            SYS_sched_setattr => self.input(b, SCHED_ATTR.0)?,
            SYS_sched_getattr => {
                self.output(b, SCHED_ATTR.0)?;
                *c = count(*c).min(SCHED_ATTR.1);
            }

            SYS_socketpair => self.output(d, "2i")?,
            SYS_bind | SYS_connect => self.socket_address(b, *c)?,
            SYS_accept | SYS_accept4 | SYS_getsockname | SYS_getpeername => {
                return self.call_returning_address(call, given, 1);
            }
            SYS_recvfrom => return self.call_returning_address(call, given, 4),
            SYS_setsockopt | SYS_getsockopt => return self.socket_option(call, given),
            SYS_recvmsg => return self.receive_message(given),

            SYS_msgsnd | SYS_msgrcv if *c > 1 << 20 => return Err(Errno::INVAL),
            SYS_msgsnd | SYS_msgrcv => return self.queue_message(call, given),
            SYS_shmctl | SYS_msgctl if *b as i32 != IPC_RMID => return self.unsupported(call),
            SYS_semctl if *c as i32 == SETVAL => *d >>= 32,
            SYS_semctl if ![IPC_RMID, GETPID, GETVAL, GETNCNT, GETZCNT].contains(&(*c as i32)) => {
                return self.unsupported(call);
            }

            SYS_pidfd_open | SYS_pidfd_getfd | SYS_close_range | SYS_faccessat2 | SYS_fchmodat2 => {}
            SYS_pidfd_send_signal if *c == 0 => {}
            // These cannot be converted: the kernel follows pointers in their structures, or goes on using
            // them after the call.
            SYS_set_robust_list | SYS_perf_event_open | SYS_seccomp | SYS_bpf | FIRST_COMMON.. => {
                return self.unsupported(call);
            }
            _ => {}
        }
        self.host_call(call, arguments)
    }

    pub(super) fn unsupported(&self, call: c_long) -> Result<u64> {
        self.services.cannot_convert(format!("system call {}", powerpc_number(call)), Errno::NOSYS)
    }
}
