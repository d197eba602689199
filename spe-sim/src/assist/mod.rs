//! PPE-assisted calls: the library calls that an SPU program asks its host to make.

use std::io;
use std::path::PathBuf;

use crate::local_store::LocalStore;

/// Whether `stop code` asks for one of the calls that [`serve`] answers.
pub(crate) fn is_library_call(code: u16) -> bool {
    matches!(code, 0x2100 | 0x2101 | 0x2104 | 0x2105)
}

/// The memory that effective addresses name.
pub(crate) trait EaMemory {
    /// `size` zeroed bytes (at least one) below 4 GiB, aligned to the power of two `align`.
    /// `None` when the program's allowance would be exceeded.
    fn allocate(&self, size: u64, align: u64) -> Option<u64>;

    /// The size of the block that [`Self::allocate`] returned at exactly `ea`, if it is still held.
    fn allocated_size(&self, ea: u64) -> Option<u64>;

    /// Releases a block from [`Self::allocate`]. Any other address is refused with `false`.
    fn free(&self, ea: u64) -> bool;

    /// `false` if any byte is unmapped.
    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool;

    /// `false` if any byte is unmapped or read-only.
    fn write(&self, ea: u64, bytes: &[u8]) -> bool;
}

/// What a call may ask of the SPE that makes it.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(crate) memory: &'a dyn EaMemory,
    /// Polled every few milliseconds while a call waits. Must also turn true at a time-out.
    pub(crate) stop_requested: &'a dyn Fn() -> bool,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Outcome {
    /// The reply is in local store: resume after the operand.
    Done,
    /// A stop request came while the call waited for input. To resume, run the `stop` again.
    Interrupted,
    /// The program wrote to a pipe that nobody reads. End the run, as `SIGPIPE` would.
    BrokenPipe,
}

/// Whoever carries out the calls.
pub(crate) trait HostServices: Send + Sync {
    /// Writes out all that is buffered; due whenever a run ends. An error is output that was lost,
    /// now or since the last flush.
    fn flush(&self, caller: Caller<'_>) -> io::Result<()>;
}

/// Answers `stop code`, whose operand is the word at `operand_address`, just after the `stop`.
pub(crate) fn serve(
    code: u16,
    operand_address: u32,
    ls: &LocalStore,
    _host: &dyn HostServices,
    _caller: Caller<'_>,
) -> Outcome {
    let block = ls.fetch(operand_address);
    match code {
        0x2104 => ls.write(block, &i64::from(-libc::ENOSYS).to_be_bytes()),
        _ => ls.write(block, &((0xFFFF_FFFF << 96) | libc::ENOSYS as u128).to_be_bytes()),
    }
    Outcome::Done
}

/// Where a program's standard streams lead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StandardStreams {
    /// To those of this process.
    Inherit,
    /// To memory: see [`StandardHost::take_stdout`].
    Capture {
        /// All that the program can read from its standard input.
        stdin: Vec<u8>,
    },
}

/// The files that a program can reach.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FileAccess {
    /// Whatever this process can, starting in its working directory.
    Everywhere,
    /// Only those below this directory, in which the program starts.
    Below(PathBuf),
    /// None: only the standard streams are left.
    None,
}

/// The C library and kernel that SPU programs see. Several SPEs can share one.
pub struct StandardHost {}

impl StandardHost {
    /// Fails if the directory that `files` names cannot be opened.
    pub fn new(_streams: StandardStreams, _files: FileAccess) -> io::Result<StandardHost> {
        Ok(StandardHost {})
    }

    /// Removes and returns the standard output captured so far.
    pub fn take_stdout(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Removes and returns the standard error captured so far.
    pub fn take_stderr(&self) -> Vec<u8> {
        Vec::new()
    }
}

impl HostServices for StandardHost {
    fn flush(&self, _caller: Caller<'_>) -> io::Result<()> {
        Ok(())
    }
}
