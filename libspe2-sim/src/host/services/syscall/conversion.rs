//! One system call in progress: copies of its structures in the host's layout, and the call itself.

use libc::*;
use rustix::io::Errno;

use super::layout::Layout;
use super::{Arguments, table};
use crate::Result;
use crate::host::Arg::Word;
use crate::host::services::Services;
use crate::host::{Abi, Libc};

/// An SPU's system calls use the structures of this ABI.
pub(super) const SPU: Abi = Abi::PowerPc64;
/// The most bytes that are converted for one argument.
const MAX_SIZE: u64 = 16 << 20;
/// How many zero bytes follow each copy, to cover the reserved members at the end of some structures.
const PADDING: usize = 256;

/// Reads an `int` argument as a count. A negative one gives 0 here, and the kernel then rejects it.
pub(super) fn count(argument: u64) -> u64 {
    (argument as i32).max(0) as u64
}

/// What a call does with a structure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// A converted structure that the call may write, and that must then be copied back.
struct Output {
    original: u64,
    copy: u64,
    format: String,
    bytes: Vec<u8>,
}

pub(super) struct Conversion<'a> {
    pub(super) services: &'a Services,
    pub(super) libc: Libc<'a>,
    pub(super) abi: Abi,
    /// Blocks of the program's heap, which are freed with this.
    blocks: Vec<u64>,
    outputs: Vec<Output>,
}

impl<'a> Conversion<'a> {
    pub(super) fn new(services: &'a Services) -> Conversion<'a> {
        let (libc, abi) = (services.libc(), services.process.abi);
        Conversion { services, libc, abi, blocks: Vec::new(), outputs: Vec::new() }
    }

    pub(super) fn read(&self, address: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = if len <= MAX_SIZE { vec![0; len as usize] } else { return Err(Errno::INVAL) };
        self.libc.process.memory.read(address, &mut bytes).map(|()| bytes)
    }

    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.libc.process.memory.write(address, bytes)
    }

    /// The members of `count` structures that are laid out for `abi`.
    pub(super) fn load_array(&self, abi: Abi, address: u64, format: &str, count: u64) -> Result<Vec<u64>> {
        let layout = Layout::new(format, abi);
        Ok(layout.decode(&self.read(address, count.saturating_mul(layout.size as u64))?))
    }

    /// The first `N` members of a structure that is laid out for `abi`.
    pub(super) fn load<const N: usize>(&self, abi: Abi, address: u64, format: &str) -> Result<[u64; N]> {
        self.load_array(abi, address, format, 1)?.first_chunk().copied().ok_or(Errno::INVAL)
    }

    /// Stores a structure for the SPU.
    pub(super) fn store(&self, address: u64, format: &str, members: &[u64]) -> Result<()> {
        self.write(address, &Layout::new(format, SPU).encode(members))
    }

    /// Copies `bytes` to a temporary block in the program's heap, and returns its address.
    pub(super) fn push_bytes(&mut self, bytes: &[u8]) -> Result<u64> {
        let address = self.libc.pointer("calloc", &mut [Word(1), Word((bytes.len() + PADDING) as u64)])?;
        self.blocks.push(address);
        self.write(address, bytes).map(|()| address)
    }

    /// [`Self::push_bytes`], for a structure in the host's layout.
    pub(super) fn push_struct(&mut self, format: &str, members: &[u64]) -> Result<u64> {
        self.push_bytes(&Layout::new(format, self.abi).encode(members))
    }

    /// Copies the `count` structures at `pointer` into the host's layout, and makes `pointer` point to the
    /// copy. A null pointer is left alone.
    pub(super) fn convert_array(
        &mut self,
        pointer: &mut u64,
        format: &str,
        count: u64,
        access: Access,
    ) -> Result<()> {
        if *pointer == 0 || self.abi == SPU {
            return Ok(());
        }
        let bytes = Layout::new(format, self.abi).encode(&self.load_array(SPU, *pointer, format, count)?);
        let copy = self.push_bytes(&bytes)?;
        let original = std::mem::replace(pointer, copy);
        if access == Access::Write {
            self.outputs.push(Output { original, copy, format: format.into(), bytes });
        }
        Ok(())
    }

    /// Converts a structure that the call reads.
    pub(super) fn input(&mut self, pointer: &mut u64, format: &str) -> Result<()> {
        self.convert_array(pointer, format, 1, Access::Read)
    }

    /// Converts a structure that the call may also write.
    pub(super) fn output(&mut self, pointer: &mut u64, format: &str) -> Result<()> {
        self.convert_array(pointer, format, 1, Access::Write)
    }

    /// Copies back the structures that the call has written, in the SPU's layout, and returns `result`.
    pub(super) fn copy_back(&self, result: Result<u64>) -> Result<u64> {
        for Output { original, copy, format, bytes } in &self.outputs {
            let now = self.read(*copy, bytes.len() as u64)?;
            if result.is_ok() || now != *bytes {
                self.store(*original, format, &Layout::new(format, self.abi).decode(&now))?;
            }
        }
        result
    }

    /// Makes a call whose structures and flags are the host's. The arguments are in the order of x86-64.
    pub(super) fn host_call(&mut self, call: c_long, arguments: Arguments) -> Result<u64> {
        const LLSEEK: u64 = 140;
        const MMAP2: u64 = 192;
        let [a, b, c, d, e, f] = arguments;
        let (number, high) = (table::powerpc_number(call), |value: u64| value >> 32);
        // A 32-bit program passes a 64-bit argument in an aligned pair of registers, and often needs another
        // system call for that.
        let (number, arguments) = match (self.abi, call) {
            (Abi::X86_64, _) => (call as u64, arguments),
            (Abi::PowerPc32, SYS_lseek) => {
                let position = self.push_struct("q", &[0])?;
                self.invoke(LLSEEK, [a, high(b), b, position, c, 0])?;
                return self.libc.process.load(position, 8);
            }
            (Abi::PowerPc32, SYS_pread64 | SYS_pwrite64) => (number, [a, b, c, 0, high(d), d]),
            (Abi::PowerPc32, SYS_preadv | SYS_pwritev | SYS_preadv2 | SYS_pwritev2) => {
                (number, [a, b, c, d, high(d), f])
            }
            (Abi::PowerPc32, SYS_readahead) => (number, [a, 0, high(b), b, c, 0]),
            (Abi::PowerPc32, SYS_sync_file_range) => (number, [a, d, high(b), b, high(c), c]),
            (Abi::PowerPc32, SYS_mmap) if f % 4096 != 0 => return Err(Errno::INVAL),
            (Abi::PowerPc32, SYS_mmap) => {
                let address = self.invoke(MMAP2, [a, b, c, d, e, f / 4096])?;
                if high(f) == 0 || d as i32 & MAP_ANONYMOUS != 0 {
                    return Ok(address);
                }
                let corrected = self.libc.process.memory.correct_mapping([address, b, c, d, e, f]);
                return corrected.inspect_err(|_| _ = self.libc.unmap(address, b));
            }
            (Abi::PowerPc32, SYS_truncate) => (193 /* truncate64 */, [a, 0, high(b), b, 0, 0]),
            (Abi::PowerPc32, SYS_ftruncate) => (194 /* ftruncate64 */, [a, 0, high(b), b, 0, 0]),
            (Abi::PowerPc32, SYS_fcntl) => (204 /* fcntl64 */, arguments),
            (Abi::PowerPc32, SYS_sendfile) => (226 /* sendfile64 */, arguments),
            (Abi::PowerPc32, SYS_fadvise64) => (254 /* fadvise64_64 */, [a, d, high(b), b, high(c), c]),
            (_, SYS_sync_file_range) => (number, [a, d, b, c, 0, 0]),
            (abi, SYS_statfs | SYS_fstatfs) => {
                (number, [a, Layout::new(super::formats::STATFS, abi).size as u64, b, 0, 0, 0])
            }
            _ => (number, arguments),
        };
        self.invoke(number, arguments)
    }

    fn invoke(&self, number: u64, [a, b, c, d, e, f]: Arguments) -> Result<u64> {
        self.libc.long("syscall", &mut [number, a, b, c, d, e, f].map(Word))
    }
}

impl Drop for Conversion<'_> {
    fn drop(&mut self) {
        self.blocks.iter().for_each(|&block| self.libc.free(block));
    }
}
