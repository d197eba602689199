//! The front end beside a PowerPC program.
//!
//! QEMU runs the program in a child process that shares our memory, so SPEs reach the program's data
//! directly and their atomic updates are the host's. The library of `guest/` is preloaded there, and passes
//! each libspe2 call to us.

mod guest;
mod illegal;
mod launch;
mod mnemonic;
mod program;
pub(crate) mod root;
mod supervise;
mod witness;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rustix::fs::{MemfdFlags, memfd_create};
use spe_tools::Session;
use spe_tools::internal::{announce_exit, set_host_killer};

use self::guest::Guest;
use self::program::Program;
use self::root::Root;
use self::supervise::Fate;
use self::witness::Witness;
use crate::host::{Abi, Ending};
use crate::internal::{POWERPC_LIBRARY, POWERPC64_LIBRARY};
use crate::library::cpu_info;
use crate::{complain, exchange, native};

/// Where the guest's address 0 lies in ours: far from where Linux puts anything of its own accord.
const GUEST_BASE: usize = 1 << 44;

/// Why a program could not be run.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("cannot use {}: {cause}", path.display())]
    Program { path: PathBuf, cause: String },
    #[error("{what}\n  help: {cure}")]
    Missing { what: String, cure: String },
    #[error("{0}")]
    Variable(String),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
    #[error(transparent)]
    Report(#[from] spe_tools::Error),
}

fn cannot(action: &'static str) -> impl Fn(io::Error) -> ExecError {
    move |cause| ExecError::System { action, cause }
}

impl Abi {
    /// The end of a guest's addresses. QEMU reserves them all, so that a wild one reaches nothing of ours.
    fn addresses(self) -> u64 {
        if self == Abi::PowerPc32 { 1 << 32 } else { 1 << 40 }
    }
}

/// A PowerPC program to run.
pub struct Exec<'a> {
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    /// The folder whose `lib` holds the PowerPC libraries, if it is not the usual one.
    pub sysroot: Option<&'a Path>,
    /// The number of SPEs that the program is told of.
    pub spes: Option<NonZeroU32>,
    pub session: Session,
}

impl Exec<'_> {
    /// Gives the exit status. If a signal ends the program, it ends this process too.
    ///
    /// It takes over the process's signals and standard streams, so it is for a main thread to call once.
    pub fn run(self) -> Result<u8, ExecError> {
        let program = Program::read(self.program)?;
        let spes = self.spes.map_or_else(cpu_info::spes_from_env, Ok).map_err(ExecError::Variable)?;
        let mut signals = supervise::Signals::block(self.session.has_console());
        let qemu = root::find_qemu(program.abi)?;
        let root = Root::new(&program, self.sysroot)?;
        let [library, auditor] =
            guest_libraries(program.abi).map_err(cannot("prepare the PowerPC libspe2"))?;
        let (ours, theirs) = UnixStream::pair().map_err(cannot("make a socket"))?;

        let inherited = [theirs.as_raw_fd(), library.as_raw_fd(), auditor.as_raw_fd()];
        let command = self.qemu_command(&qemu, program.abi, &root.path(), inherited);
        let name = self.program.file_name().unwrap_or_default();
        let child =
            launch::start(&command, name, &inherited, signals.original).map_err(cannot("start QEMU"))?;
        drop((theirs, library, auditor));
        let witness = Witness::start().map_err(cannot("start a process"))?;
        native::signals::take_over();
        if !self.session.has_console() {
            release_streams();
        }

        let timeout = self.session.timeout();
        let guest = Arc::new(Guest::new(child, program.abi, self.session, spes));
        let (served, victim) = (guest.clone(), guest.clone());
        set_host_killer(move |status| victim.end(Ending::Status(status)));
        exchange::spawn("doorbell", move || served.serve(ours)).map_err(cannot("start a thread"))?;
        let (fate, report) = signals.supervise(&guest, &witness, timeout);
        drop((root, witness));
        let ending = match fate {
            Fate::Exited(status) => Ending::Status(status),
            Fate::Signalled(signal) => Ending::Signal(signal),
            Fate::Abandoned(signal) => {
                guest.reap();
                supervise::die_like_guest(signal)
            }
        };
        signals.end_at_second_interrupt(*guest.ending_since.get_or_init(Instant::now));
        report.inspect(|report| complain(report));
        let verdict = announce_exit(ending.status());
        let finished = guest.finish();
        guest.reap();
        if let Ending::Signal(signal) = ending {
            finished.unwrap_or_else(complain);
            supervise::die_like_guest(signal);
        }
        Ok(finished.map(|()| verdict)?)
    }

    fn qemu_command(
        &self,
        qemu: &Path,
        abi: Abi,
        root: &Path,
        [socket, library, auditor]: [i32; 3],
    ) -> Vec<OsString> {
        let put_first = |variable, fd| {
            let mut setting = OsString::from(format!("{variable}=/proc/self/fd/{fd}"));
            setting.extend(std::env::var_os(variable).into_iter().flat_map(|others| [":".into(), others]));
            setting
        };
        // The 970 is closer to the PPU, but QEMU's clears too little with `dcbz`, which breaks `memset`.
        let processor = if abi == Abi::PowerPc32 { "7450" } else { "power7" };
        let mut options = vec![
            ["-cpu".into(), processor.into()],
            ["-B".into(), format!("{GUEST_BASE:#x}").into()],
            ["-L".into(), root.into()],
            ["-E".into(), put_first("LD_PRELOAD", library)],
            ["-E".into(), put_first("LD_AUDIT", auditor)],
            ["-E".into(), format!("SPE_EXEC_FILES={socket}:{library}:{auditor}").into()],
        ];
        // A 32-bit guest's are reserved anyway.
        if abi == Abi::PowerPc64 {
            options.push(["-R".into(), format!("{:#x}", abi.addresses()).into()]);
        }
        [&[qemu.into()], options.as_flattened(), &["--".into(), self.program.into()], self.arguments].concat()
    }
}

/// The guest's libspe2 and the library of `guest/patch.c`, in files that have no names.
fn guest_libraries(abi: Abi) -> io::Result<[File; 2]> {
    let [library, auditor]: [&[u8]; 2] = if abi == Abi::PowerPc32 {
        [POWERPC_LIBRARY, include_bytes!("../../guest/patch-powerpc.so")]
    } else {
        [POWERPC64_LIBRARY, include_bytes!("../../guest/patch-powerpc64.so")]
    };
    let file = |name, bytes| {
        let mut file = File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
        file.write_all(bytes).map(|()| file)
    };
    Ok([file("libspe2.so.2", library)?, file("patch.so", auditor)?])
}

/// Lets a pipe's other end see it when the program closes its standard input or output.
fn release_streams() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null));
    }
}
