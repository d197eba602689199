//! Makes calls as newlib does, without running SPU code.

/// A list of arguments of mixed types.
macro_rules! args {
    ($($argument:expr),* $(,)?) => { &[$($crate::spe::linux::tests::Argument::from($argument)),*] };
}

mod confinement;
mod files;
mod formats;
mod mappings;
mod memory;
mod streams;
mod waiting;
mod wild;

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;

use spe_abi::calls::memory::EaMemory;
use spe_abi::calls::services::HostServices;
use spe_abi::calls::{CallClass, Caller, FileAccess, Outcome, StandardHost, StandardStreams, serve};
use spe_isa::LsAddr;

use crate::cpu::local_store::LocalStore;
use crate::memory::BufferSpace;
use crate::memory::calls::CallMemory;
use crate::memory::map::Memory;

type Result<T> = std::result::Result<T, Errno>;

const C99: u16 = CallClass::C99.stop_code();
const POSIX: u16 = CallClass::Posix.stop_code();
const SYSTEM_CALL: u16 = CallClass::SystemCall.stop_code();
const LIBEA: u16 = CallClass::Libea.stop_code();

fn load<const N: usize>(ls: &LocalStore, address: u32) -> [u8; N] {
    let mut bytes = [0; N];
    ls.read(address, &mut bytes);
    bytes
}

/// The calls of each class, in the order of their opcodes from 1.
const NAMES: [(u16, &str); 3] = [
    (
        C99,
        "clearerr fclose feof ferror fflush fgetc fgetpos fgets fileno fopen fputc fputs fread freopen fseek \
         fsetpos ftell fwrite getc getchar gets perror putc putchar puts remove rename rewind setbuf setvbuf \
         system tmpfile tmpnam ungetc fprintf fscanf printf scanf snprintf sprintf sscanf",
    ),
    (
        POSIX,
        "adjtimex close creat fstat ftok getpagesize gettimeofday kill lseek lstat mmap mremap msync munmap \
         open read shmat shmctl shmdt shmget shm_open shm_unlink stat unlink wait waitpid write ftruncate \
         access dup time nanosleep chdir fchdir mkdir mknod rmdir chmod fchmod chown fchown lchown getcwd \
         link symlink readlink sync fsync fdatasync dup2 lockf truncate mkstemp mktemp opendir closedir \
         readdir rewinddir seekdir telldir sched_yield umask utime utimes pread pwrite readv writev",
    ),
    (LIBEA, "calloc free malloc realloc posix_memalign"),
];

const OPERAND: u32 = 0x100;
const BLOCK: u32 = 0x200;
const VA_LIST: u32 = 0x400;
const STRINGS: u32 = 0x1000;
/// Free for a test's own use.
const BUFFER: u32 = 0x1_0000;

#[derive(Clone, Debug)]
enum Argument {
    Slot(u64),
    String(Vec<u8>),
}

macro_rules! argument_from {
    ($($type:ty: $convert:expr;)*) => {
        $(impl From<$type> for Argument {
            fn from(value: $type) -> Argument {
                let convert: fn($type) -> Argument = $convert;
                convert(value)
            }
        })*
    };
}

argument_from! {
    u64: Argument::Slot;
    u32: |word| Argument::Slot(u64::from(word) << 32);
    i32: |int| (int as u32).into();
    f64: |double| double.to_bits().into();
    &str: |text| Argument::String(text.into());
    &Path: |path| path.to_str().unwrap().into();
}

/// The calling side of one SPE.
struct Spe {
    ls: LocalStore,
    host: Arc<StandardHost>,
    heap: CallMemory,
    stop: Cell<bool>,
}

impl Spe {
    fn on(host: Arc<StandardHost>) -> Spe {
        let heap = CallMemory(Arc::new(Memory::new(Arc::new(BufferSpace::default()), 64 << 20)));
        Spe { ls: LocalStore::new().unwrap(), host, heap, stop: Cell::new(false) }
    }

    fn with_caller<T>(&self, call: impl FnOnce(Caller<'_>) -> T) -> T {
        let memory = &self.heap;
        call(Caller { memory, mappings: memory, clock: None, stop_requested: &|| self.stop.get() })
    }

    fn new(stdin: &str, files: FileAccess) -> Spe {
        Spe::on(StandardHost::new(StandardStreams::Capture { stdin: stdin.into() }, files).unwrap().into())
    }

    fn sandboxed() -> Spe {
        Spe::new("", FileAccess::None)
    }

    fn below(directory: impl AsRef<Path>) -> Spe {
        Spe::new("", FileAccess::Below(directory.as_ref().into()))
    }

    /// Free to reach any file, and starting in `directory`.
    fn within(directory: impl AsRef<Path>) -> Spe {
        let spe = Spe::new("", FileAccess::Everywhere);
        spe.ok("chdir", args![directory.as_ref()]);
        spe
    }

    fn stop_with(&self, code: u16, operand: u32) -> Outcome {
        self.ls.write(OPERAND, &operand.to_be_bytes());
        self.with_caller(|caller| serve(code, LsAddr(OPERAND), &self.ls, &*self.host, caller))
    }

    fn flush(&self) -> std::io::Result<()> {
        self.with_caller(|caller| self.host.flush(caller))
    }

    fn outcome(&self, name: &str, arguments: &[Argument]) -> Outcome {
        let find = |&(code, names): &(u16, &str)| Some((code, names.split(' ').position(|n| n == name)?));
        let (code, index) = NAMES.iter().find_map(find).unwrap();
        let fixed = match name {
            "printf" | "scanf" => 1,
            "fprintf" | "fscanf" | "sprintf" | "sscanf" => 2,
            "snprintf" => 3,
            _ => 7,
        };
        let put = |address: u32, slot: u64| self.ls.write(address, &(u128::from(slot) << 64).to_be_bytes());
        put(BLOCK, 0);
        put(BLOCK + 16 * fixed, u64::from(VA_LIST) << 32);
        // Two arguments came in registers; the rest lie beyond the caller's back chain and link register.
        put(BLOCK + 16 * (fixed + 1), u64::from(VA_LIST + 32) << 32);
        let variable = [0, 1].into_iter().chain(4..).map(|slot| VA_LIST + 16 * slot);
        let mut next_string = STRINGS;
        for (argument, address) in
            arguments.iter().zip((0..fixed).map(|slot| BLOCK + 16 * slot).chain(variable))
        {
            match argument {
                Argument::Slot(slot) => put(address, *slot),
                Argument::String(text) => {
                    self.ls.write(next_string, &[text, &[0][..]].concat());
                    put(address, u64::from(next_string) << 32);
                    next_string += text.len() as u32 + 1;
                }
            }
        }
        self.stop_with(code, (index as u32 + 1) << 24 | BLOCK)
    }

    /// The doubleword result, or `errno` if it was set.
    fn call_wide(&self, name: &str, arguments: &[Argument]) -> Result<u64> {
        assert_eq!(self.outcome(name, arguments), Outcome::Done);
        match self.word(BLOCK + 12) {
            0 => Ok(u64::from_be_bytes(load(&self.ls, BLOCK))),
            errno => Err(Errno::from_raw_os_error(errno as i32)),
        }
    }

    fn call(&self, name: &str, arguments: &[Argument]) -> Result<i32> {
        self.call_wide(name, arguments).map(|result| (result >> 32) as i32)
    }

    #[track_caller]
    fn ok(&self, name: &str, arguments: &[Argument]) -> i32 {
        match self.call(name, arguments) {
            Ok(result) => result,
            Err(error) => panic!("{name} failed: {error}"),
        }
    }

    fn system_call(&self, number_and_arguments: &[u64]) -> i64 {
        self.ls.write(BLOCK, &number_and_arguments.iter().flat_map(|n| n.to_be_bytes()).collect::<Vec<_>>());
        assert_eq!(self.stop_with(SYSTEM_CALL, BLOCK), Outcome::Done);
        i64::from_be_bytes(load(&self.ls, BLOCK))
    }

    fn bytes<const N: usize>(&self, ea: u64) -> [u8; N] {
        let mut bytes = [0; N];
        assert!(self.heap.read(ea, &mut bytes));
        bytes
    }

    fn word(&self, address: u32) -> u32 {
        u32::from_be_bytes(load(&self.ls, address))
    }

    fn set_words(&self, address: u32, words: &[u32]) {
        self.ls.write(address, &words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>());
    }

    fn text(&self, address: u32) -> String {
        let bytes = (address..).map(|at| load::<1>(&self.ls, at)[0]).take_while(|&byte| byte != 0);
        String::from_utf8(bytes.collect()).unwrap()
    }

    fn stdout(&self) -> String {
        String::from_utf8(self.host.take_stdout()).unwrap()
    }
}

/// A runner whose cases are the same every time.
fn seeded(cases: u32) -> proptest::test_runner::TestRunner {
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift))
}
