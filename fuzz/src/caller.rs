//! Makes assisted calls as an SPU program would, in guarded memory.

use std::sync::Arc;

use spe_sim::{Buffer, FileAccess, LsAddr, Options, Spe, SpeHandle, StandardHost, StandardStreams, System};

use crate::guard::{GuardedSpace, assert_no_canary};
use crate::program::local_store;

/// The stop code of the C library's calls.
pub const C99: u16 = 0x2100;
/// Where the arguments of a call lie.
pub const BLOCK: u32 = 0x200;
const OPERAND: u32 = 0x100;

/// A stopped SPE, and the host that serves it.
pub struct Caller {
    /// The handle through which its local store is read and written.
    pub spe: SpeHandle,
    /// A page of main storage.
    pub buffer: Buffer,
    host: StandardHost,
    _owner: Spe,
}

impl Caller {
    /// A caller whose host gives it `stdin` as standard input, and access to `files`.
    pub fn new(stdin: &[u8], files: FileAccess) -> Caller {
        let mut options = Options::default();
        options.heap_limit = 1 << 20;
        let system = System::with_address_space(options, Arc::new(GuardedSpace::default()));
        let owner = system.create_spe().unwrap();
        // With a stop request pending, no call sleeps or waits for a pipe.
        owner.handle().request_stop();
        let host = StandardHost::new(StandardStreams::Capture { stdin: stdin.into() }, files).unwrap();
        Caller { spe: owner.handle(), buffer: system.allocate(4096).unwrap(), host, _owner: owner }
    }

    /// Writes each of `values` to the start of its own quadword, from `address` on.
    pub fn write_slots(&self, address: u32, values: impl IntoIterator<Item = u64>) {
        let slots = values.into_iter().flat_map(|value| (u128::from(value) << 64).to_be_bytes());
        self.spe.write_ls(address, &slots.collect::<Vec<_>>());
    }

    /// Writes a C string, and gives the argument that points to it.
    pub fn write_string(&self, address: u32, text: &[u8]) -> u64 {
        self.spe.write_ls(address, &[text, &[0]].concat());
        in_preferred_slot(address)
    }

    /// Runs `stop code` with this operand, and gives the doubleword that is then at [`BLOCK`].
    pub fn call(&self, code: u16, opcode: u8, block: u32) -> u64 {
        self.spe.write_ls(OPERAND, &(u32::from(opcode) << 24 | block & 0xFF_FFFF).to_be_bytes());
        let _ = self.spe.serve_stopped_call(code, LsAddr(OPERAND), &self.host);
        let mut result = [0; 8];
        self.spe.read_ls(BLOCK, &mut result);
        u64::from_be_bytes(result)
    }

    /// Checks that the canary has not leaked into local store, the buffer or the output.
    pub fn finish(self) {
        let parts =
            [local_store(&self.spe), self.buffer.to_vec(), self.host.take_stdout(), self.host.take_stderr()];
        parts.iter().for_each(|part| assert_no_canary(part));
    }
}

/// Puts a 32-bit argument in the preferred slot, the upper half of a doubleword.
pub fn in_preferred_slot(word: u32) -> u64 {
    u64::from(word) << 32
}
