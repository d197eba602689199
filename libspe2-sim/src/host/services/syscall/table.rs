//! The system calls that Linux allows an SPU to make. This crate identifies a call by its x86-64 number.

use libc::*;

/// What a call can affect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// The program's own memory, timers and open descriptors, and queries about the machine.
    Process,
    /// Files by name, the network, other processes, privileges or the machine: what `--sandbox` refuses.
    System,
}

/// Pairs of PowerPC's number and x86-64's.
#[rustfmt::skip]
const PROCESS_CALLS: &[(u16, c_long)] = &[
    (3, SYS_read), (4, SYS_write), (6, SYS_close), (19, SYS_lseek), (20, SYS_getpid), (24, SYS_getuid),
    (27, SYS_alarm), (41, SYS_dup), (42, SYS_pipe), (43, SYS_times), (45, SYS_brk), (47, SYS_getgid),
    (49, SYS_geteuid), (50, SYS_getegid), (54, SYS_ioctl), (55, SYS_fcntl), (60, SYS_umask), (63, SYS_dup2),
    (64, SYS_getppid), (65, SYS_getpgrp), (77, SYS_getrusage), (80, SYS_getgroups), (90, SYS_mmap),
    (91, SYS_munmap), (93, SYS_ftruncate), (94, SYS_fchmod), (95, SYS_fchown), (96, SYS_getpriority),
    (104, SYS_setitimer), (105, SYS_getitimer), (108, SYS_fstat), (116, SYS_sysinfo), (118, SYS_fsync),
    (122, SYS_uname), (125, SYS_mprotect), (132, SYS_getpgid), (133, SYS_fchdir), (141, SYS_getdents),
    (142, SYS_select), (143, SYS_flock), (144, SYS_msync), (145, SYS_readv), (146, SYS_writev),
    (147, SYS_getsid), (148, SYS_fdatasync), (150, SYS_mlock), (151, SYS_munlock), (152, SYS_mlockall),
    (153, SYS_munlockall), (155, SYS_sched_getparam), (157, SYS_sched_getscheduler), (158, SYS_sched_yield),
    (159, SYS_sched_get_priority_max), (160, SYS_sched_get_priority_min), (161, SYS_sched_rr_get_interval),
    (163, SYS_mremap), (165, SYS_getresuid), (167, SYS_poll), (170, SYS_getresgid), (179, SYS_pread64),
    (180, SYS_pwrite64), (182, SYS_getcwd), (183, SYS_capget), (186, SYS_sendfile), (190, SYS_getrlimit),
    (191, SYS_readahead), (202, SYS_getdents64), (205, SYS_madvise), (206, SYS_mincore), (207, SYS_gettid),
    (214, SYS_fgetxattr), (217, SYS_flistxattr), (221, SYS_futex), (223, SYS_sched_getaffinity),
    (227, SYS_io_setup), (228, SYS_io_destroy), (229, SYS_io_getevents), (230, SYS_io_submit),
    (231, SYS_io_cancel), (233, SYS_fadvise64), (236, SYS_epoll_create), (237, SYS_epoll_ctl),
    (238, SYS_epoll_wait), (239, SYS_remap_file_pages), (240, SYS_timer_create), (241, SYS_timer_settime),
    (242, SYS_timer_gettime), (243, SYS_timer_getoverrun), (244, SYS_timer_delete), (246, SYS_clock_gettime),
    (247, SYS_clock_getres), (248, SYS_clock_nanosleep), (253, SYS_fstatfs), (283, SYS_splice),
    (284, SYS_tee), (285, SYS_vmsplice), (299, SYS_get_robust_list), (300, SYS_set_robust_list),
    (302, SYS_getcpu), (305, SYS_signalfd), (306, SYS_timerfd_create), (307, SYS_eventfd),
    (308, SYS_sync_file_range), (311, SYS_timerfd_settime), (312, SYS_timerfd_gettime), (313, SYS_signalfd4),
    (314, SYS_eventfd2), (315, SYS_epoll_create1), (316, SYS_dup3), (317, SYS_pipe2), (320, SYS_preadv),
    (321, SYS_pwritev), (325, SYS_prlimit64), (331, SYS_getsockname), (332, SYS_getpeername),
    (333, SYS_socketpair), (335, SYS_sendto), (337, SYS_recvfrom), (338, SYS_shutdown), (340, SYS_getsockopt),
    (341, SYS_sendmsg), (342, SYS_recvmsg), (343, SYS_recvmmsg), (349, SYS_sendmmsg),
    (356, SYS_sched_getattr), (359, SYS_getrandom), (360, SYS_memfd_create), (365, SYS_membarrier),
    (380, SYS_preadv2), (381, SYS_pwritev2),
];

#[rustfmt::skip]
const SYSTEM_CALLS: &[(u16, c_long)] = &[
    (5, SYS_open), (8, SYS_creat), (9, SYS_link), (10, SYS_unlink), (12, SYS_chdir), (14, SYS_mknod),
    (15, SYS_chmod), (16, SYS_lchown), (23, SYS_setuid), (33, SYS_access), (36, SYS_sync), (37, SYS_kill),
    (38, SYS_rename), (39, SYS_mkdir), (40, SYS_rmdir), (46, SYS_setgid), (57, SYS_setpgid), (61, SYS_chroot),
    (66, SYS_setsid), (70, SYS_setreuid), (71, SYS_setregid), (74, SYS_sethostname), (75, SYS_setrlimit),
    (79, SYS_settimeofday), (81, SYS_setgroups), (83, SYS_symlink), (85, SYS_readlink), (92, SYS_truncate),
    (97, SYS_setpriority), (103, SYS_syslog), (106, SYS_stat), (107, SYS_lstat), (111, SYS_vhangup),
    (114, SYS_wait4), (121, SYS_setdomainname), (124, SYS_adjtimex), (135, SYS_sysfs), (136, SYS_personality),
    (138, SYS_setfsuid), (139, SYS_setfsgid), (154, SYS_sched_setparam), (156, SYS_sched_setscheduler),
    (164, SYS_setresuid), (169, SYS_setresgid), (171, SYS_prctl), (181, SYS_chown), (184, SYS_capset),
    (203, SYS_pivot_root), (208, SYS_tkill), (209, SYS_setxattr), (210, SYS_lsetxattr), (211, SYS_fsetxattr),
    (212, SYS_getxattr), (213, SYS_lgetxattr), (215, SYS_listxattr), (216, SYS_llistxattr),
    (218, SYS_removexattr), (219, SYS_lremovexattr), (220, SYS_fremovexattr), (222, SYS_sched_setaffinity),
    (245, SYS_clock_settime), (250, SYS_tgkill), (251, SYS_utimes), (252, SYS_statfs), (282, SYS_unshare),
    (286, SYS_openat), (287, SYS_mkdirat), (288, SYS_mknodat), (289, SYS_fchownat), (290, SYS_futimesat),
    (291, SYS_newfstatat), (292, SYS_unlinkat), (293, SYS_renameat), (294, SYS_linkat), (295, SYS_symlinkat),
    (296, SYS_readlinkat), (297, SYS_fchmodat), (298, SYS_faccessat), (301, SYS_move_pages),
    (304, SYS_utimensat), (319, SYS_perf_event_open), (326, SYS_socket), (327, SYS_bind), (328, SYS_connect),
    (329, SYS_listen), (330, SYS_accept), (339, SYS_setsockopt), (344, SYS_accept4),
    (345, SYS_name_to_handle_at), (346, SYS_open_by_handle_at), (347, SYS_clock_adjtime), (348, SYS_syncfs),
    (350, SYS_setns), (355, SYS_sched_setattr), (357, SYS_renameat2), (358, SYS_seccomp), (361, SYS_bpf),
    (364, SYS_userfaultfd), (393, SYS_semget), (394, SYS_semctl), (395, SYS_shmget), (396, SYS_shmctl),
    (397, SYS_shmat), (398, SYS_shmdt), (399, SYS_msgget), (400, SYS_msgsnd), (401, SYS_msgrcv),
    (402, SYS_msgctl),
];

/// From this number on, all architectures number their calls alike.
pub(super) const FIRST_COMMON: c_long = SYS_pidfd_send_signal;
/// The last call of Linux 6.6. Later ones are refused, since Linux may not allow them to an SPU.
const LAST_KNOWN: c_long = SYS_fchmodat2;

/// The x86-64 number of the call that PowerPC numbers `number`, if an SPU may make it.
pub(super) fn native_number(number: u64) -> Option<c_long> {
    match number as c_long {
        SYS_clone3 | SYS_memfd_secret | SYS_set_mempolicy_home_node => None,
        call @ FIRST_COMMON..=LAST_KNOWN => Some(call),
        _ => PROCESS_CALLS
            .iter()
            .chain(SYSTEM_CALLS)
            .find(|entry| u64::from(entry.0) == number)
            .map(|entry| entry.1),
    }
}

/// The number of `call` on 64-bit PowerPC.
pub(super) fn powerpc_number(call: c_long) -> u64 {
    PROCESS_CALLS
        .iter()
        .chain(SYSTEM_CALLS)
        .find(|entry| entry.1 == call)
        .map_or(call as u64, |entry| entry.0.into())
}

pub(super) fn scope(call: c_long) -> Scope {
    if PROCESS_CALLS.iter().any(|entry| entry.1 == call) { Scope::Process } else { Scope::System }
}
