//! Starting a command as a terminal would.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// A shell starts its background jobs with Ctrl-C ignored.
pub(crate) fn interruptible(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes only a system call, and installs no function.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    }
}
