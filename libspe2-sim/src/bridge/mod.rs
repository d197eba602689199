//! The front end for a PowerPC program, the guest, which `spe exec` runs under QEMU.
//!
//! QEMU runs the program in a child process that shares our memory, so SPEs reach the program's data
//! directly and their atomic updates are the host's. The library of `guest/` is preloaded there, and passes
//! each call of libspe2 or spufs to us. A static program has `static_copy` and `seccomp` instead.

mod error;
mod guest;
mod illegal;
mod launch;
pub(crate) mod libraries;
mod loader;
mod mnemonic;
mod program;
pub(crate) mod qemu;
mod root;
mod seccomp;
mod signal_probe;
mod static_copy;
mod static_thread;
mod supervise;

use std::ffi::OsString;
use std::fs::File;
use std::num::NonZeroU32;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use ppu_host::session::Session;
use spe_debug::internal::{announce_exit, set_host_killer};

pub use self::error::ExecError;
use self::error::cannot;
use self::guest::{GUEST_BASE, Guest};
use self::launch::StaticGuest;
use self::libraries::guest_libraries;
use self::program::{Linking, Program};
use self::root::Root;
use self::signal_probe::SignalProbe;
use self::supervise::{GuestExit, Supervisor, TerminalOwner};
use crate::call::Function;
use crate::host::{Abi, Exit};
use crate::library::cpu_info;
use crate::{print_error, signals, threads};

const PS3_SPES: NonZeroU32 = NonZeroU32::new(6).unwrap();

/// How the guest reaches SPEs.
#[derive(Clone)]
enum InterfaceKind {
    Libspe2,
    Spufs { mount_point: PathBuf },
}

impl InterfaceKind {
    fn mount_point(&self) -> Option<&Path> {
        match self {
            InterfaceKind::Libspe2 => None,
            InterfaceKind::Spufs { mount_point } => Some(mount_point),
        }
    }

    /// The function in which a thread waits while its SPE runs.
    fn run_function(&self) -> Function {
        match self {
            InterfaceKind::Libspe2 => Function::ContextRun,
            InterfaceKind::Spufs { .. } => Function::SpuRun,
        }
    }
}

/// A PowerPC program to run.
pub struct Exec<'a> {
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    /// The folder whose `lib` holds the PowerPC libraries, if it is not the usual one.
    pub sysroot: Option<&'a Path>,
    /// The number of SPEs in the machine.
    pub spes: Option<NonZeroU32>,
    /// Where to mount a simulated spufs, if the program is to get that in place of our libspe2.
    pub spufs: Option<&'a Path>,
    pub session: Session,
}

impl Exec<'_> {
    /// Runs the program, and returns its exit status. If a signal ends the program, it ends this process too.
    ///
    /// It takes over the process's signals and standard streams, so call it once, from the main thread.
    pub fn run(self) -> Result<u8, ExecError> {
        let (interface, usual_spes) = match self.spufs {
            Some(path) => (InterfaceKind::Spufs { mount_point: path.into() }, PS3_SPES),
            None => (InterfaceKind::Libspe2, cpu_info::CELL_SPES),
        };
        let program = Program::read(self.program, &interface)?;
        let spes =
            self.spes.map_or_else(|| cpu_info::spes_from_env(usual_spes), Ok).map_err(ExecError::Variable)?;
        let terminal =
            if self.session.has_console() { TerminalOwner::Debugger } else { TerminalOwner::Guest };
        let mut supervisor = Supervisor::new(terminal);
        let qemu = qemu::find_qemu(program.abi)?;
        let root = Root::new(&program, self.sysroot, &interface, spes)?;
        let (our_socket, child_socket) = UnixStream::pair().map_err(cannot("make a socket"))?;
        let launch = |inherited: &[RawFd], variables, static_guest| {
            let command = self.qemu_command(&qemu, program.abi, &root.path(), variables);
            let name = self.program.file_name().unwrap_or_default();
            launch::start(&command, name, inherited, supervisor.original_mask, static_guest)
                .map_err(cannot("start QEMU"))
        };
        let child = match program.linking {
            Linking::Dynamic { .. } => {
                let [library, auditor] = guest_libraries(program.abi, &interface)
                    .map_err(cannot("prepare the PowerPC libraries"))?;
                let inherited = [child_socket.as_raw_fd(), library.as_raw_fd(), auditor.as_raw_fd()];
                launch(&inherited, preloading_variables(inherited), None)?
            }
            Linking::Static(file) => {
                let (copy, filter) = (file.as_raw_fd(), seccomp::filter(program.abi));
                launch(&[copy], Vec::new(), Some(StaticGuest { copy, filter }))?
            }
        };
        drop(child_socket);
        let listener = child.listener.transpose().map_err(|error| ExecError::Missing {
            what: format!("a static program needs seccomp's user notification, which was refused: {error}"),
            cure: "use Linux 5.19 or later, or link the program dynamically".into(),
        })?;
        raise_descriptor_limit();
        let probe = SignalProbe::start().map_err(cannot("start a process"))?;
        signals::install_fault_handler();
        if terminal == TerminalOwner::Guest {
            release_streams();
        }

        let timeout = self.session.timeout();
        let guest = Arc::new(Guest::new(child.process_id, program.abi, self.session, spes, interface));
        let (served, to_kill) = (guest.clone(), guest.clone());
        set_host_killer(move |status| to_kill.end(Exit::Status(status)));
        match listener.zip(self.spufs) {
            Some((listener, mount_point)) => served.serve_static(listener, mount_point),
            None => threads::spawn("doorbell", move || served.serve_dynamic(our_socket)),
        }
        .map_err(cannot("start a thread"))?;
        let (guest_exit, report) = supervisor.supervise(&guest, &probe, timeout);
        drop((root, probe));
        let exit = match guest_exit {
            GuestExit::Exited(status) => Exit::Status(status),
            GuestExit::Signalled(signal) => Exit::Signal(signal),
            GuestExit::Aborted(signal) => {
                guest.reap();
                supervise::die_without_core(signal)
            }
        };
        supervisor.end_at_second_interrupt(*guest.shutdown_start.get_or_init(Instant::now));
        report.inspect(|report| print_error(report));
        let exit_status = announce_exit(exit.status());
        let finished = guest.finish();
        guest.reap();
        if let Exit::Signal(signal) = exit {
            finished.unwrap_or_else(print_error);
            supervise::die_without_core(signal);
        }
        Ok(finished.map(|()| exit_status)?)
    }

    fn qemu_command(&self, qemu: &Path, abi: Abi, root: &Path, variables: Vec<OsString>) -> Vec<OsString> {
        // The 970 is closer to the PPU, but QEMU's 970 clears too few bytes with `dcbz`, which breaks
        // `memset`.
        let processor = if abi == Abi::PowerPc32 { "7450" } else { "power7" };
        let mut options = vec![
            ["-cpu".into(), processor.into()],
            ["-B".into(), format!("{GUEST_BASE:#x}").into()],
            ["-L".into(), root.into()],
        ];
        options.extend(variables.into_iter().map(|variable| ["-E".into(), variable]));
        // QEMU reserves a 32-bit guest's whole address space without being asked.
        if abi == Abi::PowerPc64 {
            options.push(["-R".into(), format!("{:#x}", abi.address_limit()).into()]);
        }
        [&[qemu.into()], options.as_flattened(), &["--".into(), self.program.into()], self.arguments].concat()
    }
}

/// The environment variables that load our libraries into a dynamic guest, given their descriptors.
fn preloading_variables([socket, library, auditor]: [RawFd; 3]) -> Vec<OsString> {
    let prepend = |variable, fd| {
        let mut setting = OsString::from(format!("{variable}=/proc/self/fd/{fd}"));
        setting.extend(std::env::var_os(variable).into_iter().flat_map(|others| [":".into(), others]));
        setting
    };
    vec![
        prepend("LD_PRELOAD", library),
        prepend("LD_AUDIT", auditor),
        format!("SPE_EXEC_FILES={socket}:{library}:{auditor}").into(),
    ]
}

/// We hold several descriptors for each context of spufs, so the guest's limit must be the one that it meets.
fn raise_descriptor_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers are to a local.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
    }
}

/// Closes our copies of standard input and output, so that a pipe's other end notices when the guest closes
/// its own.
fn release_streams() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null));
    }
}
