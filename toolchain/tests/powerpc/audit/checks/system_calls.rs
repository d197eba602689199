//! Finds the system calls that an old kernel lacks, in a program's code and in QEMU's trace of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::io;
use std::process::Command;

use goblin::elf::Elf;

use super::Result;
use super::listing::{Function, Instruction};

/// The newer calls for which the C library, Rust's standard library or cap-std has a fall-back on `ENOSYS`. Rust calls
/// `pidfd_open` only for a program that asks for such a descriptor.
const WITH_FALL_BACK: &str = "
    socket socketpair bind connect listen accept accept4 getsockname getpeername getsockopt setsockopt shutdown
    sendto recvfrom sendmsg recvmsg
    clock_adjtime clock_adjtime64 clock_gettime64 clock_nanosleep_time64 futex_time64 ppoll_time64 utimensat_time64
    close_range copy_file_range faccessat2 getrandom openat2 pidfd_open prlimit64 rseq statx";

/// The C libraries' functions that take a call's number as their first argument.
const WRAPPERS: &str = "syscall __syscall0 __syscall1 __syscall2 __syscall3 __syscall4 __syscall5 __syscall6
    __syscall_cp __syscall_cp_c __setxid";

/// Added to a call's number, this gives one that QEMU does not know, and answers with `ENOSYS`.
const REFUSED: u32 = 0x4000;

pub(super) struct Kernel {
    version: &'static str,
    /// `__NR_syscalls` in its `arch/powerpc/include/asm/unistd.h`. Later kernels have only added higher numbers.
    calls: u32,
    /// Today's calls.
    names: BTreeMap<u32, String>,
}

impl Display for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Linux {}", self.version)
    }
}

impl Kernel {
    pub(super) fn oldest_for(elf: &Elf) -> io::Result<Kernel> {
        let (version, calls, compiler) = if elf.is_64 {
            ("3.2", 353, "powerpc64-linux-gnu-gcc")
        } else {
            ("2.6.29", 319, "powerpc-linux-gnu-gcc")
        };
        let macros = Command::new(compiler)
            .args(["-E", "-dM", "-include", "asm/unistd.h", "-xc", "/dev/null"])
            .output()?;
        let macros = String::from_utf8_lossy(&macros.stdout);
        let names = macros.lines().filter_map(|line| {
            let (name, number) = line.strip_prefix("#define __NR_")?.split_once(' ')?;
            Some((number.parse().ok()?, name.into()))
        });
        Ok(Kernel { version, calls, names: names.collect() })
    }

    /// Changes the number of each call that this kernel lacks in `file`, so that the call fails.
    pub(super) fn refuse_newer_calls(&self, functions: &[Function], file: &mut [u8]) -> Result<String> {
        let (mut numbers, mut computed) = (BTreeSet::new(), BTreeSet::new());
        for function in functions {
            for load in number_loads(function) {
                let Some(load) = load else {
                    computed.insert(function.name.as_str());
                    continue;
                };
                let number = load.word & 0xFFFF;
                numbers.insert(number);
                if number >= self.calls {
                    file[load.offset..][..4].copy_from_slice(&(load.word | REFUSED).to_be_bytes());
                }
            }
        }
        Ok(format!(
            "its code names {} system calls, of which {self} lacks: {}; the number is not a constant in: {}",
            numbers.len(),
            self.check_fall_backs(numbers.range(self.calls..))?,
            Vec::from_iter(computed).join(" "),
        ))
    }

    /// Fails if a run made a newer call that was not refused, and so escaped the scan.
    pub(super) fn check_trace(&self, trace: &str) -> Result<String> {
        // Threads write between each other's calls and results, so a call need not begin its line.
        let before_brackets = trace.split('(').filter_map(|text| text.rsplit(' ').next());
        let named: BTreeSet<&str> = before_brackets.collect();
        let mut numbers: BTreeSet<u32> = self
            .names
            .iter()
            .filter(|(_, name)| named.contains(name.as_str()))
            .map(|(&number, _)| number)
            .collect();
        if numbers.is_empty() {
            return Err("QEMU traced no system call".into());
        }
        let unnamed = trace.split("Unknown syscall ").skip(1);
        numbers.extend(unnamed.filter_map(|text| text.split_whitespace().next()?.parse::<u32>().ok()));
        if let Some(&number) = numbers.range(self.calls..REFUSED).next() {
            return Err(format!(
                "it called {}, which {self} lacks, from a place that the scan missed",
                self.name(number)
            )
            .into());
        }
        let refused = Vec::from_iter(numbers.range(REFUSED..).map(|number| number - REFUSED));
        Ok(format!(
            "its run made {} system calls, and did without: {}",
            numbers.len(),
            self.check_fall_backs(&refused)?
        ))
    }

    fn name(&self, number: u32) -> String {
        self.names.get(&number).cloned().unwrap_or_else(|| format!("call {number}"))
    }

    fn check_fall_backs<'a>(&self, newer: impl IntoIterator<Item = &'a u32>) -> Result<String> {
        let (known, unknown): (Vec<_>, Vec<_>) = newer
            .into_iter()
            .map(|&number| self.name(number))
            .partition(|name| WITH_FALL_BACK.split_whitespace().any(|known| known == name));
        if unknown.is_empty() {
            Ok(known.join(" "))
        } else {
            Err(format!("{self} lacks these calls, and no fall-back is known: {}", unknown.join(" ")).into())
        }
    }
}

/// GCC names a specialised copy of a function `NAME.isra.0`.
fn is_wrapper(function: &str) -> bool {
    WRAPPERS.split_whitespace().any(|wrapper| function.split('.').next() == Some(wrapper))
}

/// The `li` instructions that give a function's system calls their numbers, with `None` for a number from elsewhere.
fn number_loads(function: &Function) -> Vec<Option<&Instruction>> {
    let code = &function.code;
    let direct = || code.iter().filter(|load| load.mnemonic() == "li" && load.operand(0) == Some("r0"));
    let mut loads = Vec::new();
    for (index, instruction) in code.iter().enumerate() {
        if instruction.mnemonic() == "sc" {
            // Several paths may lead to one `sc`, so any constant in r0 counts.
            loads.push(constant_in("r0", &code[..index]).or_else(|| direct().next()));
            loads.extend(direct().map(Some));
        } else if instruction.callee().is_some_and(is_wrapper) {
            loads.push(constant_in("r3", &code[..index]));
        }
    }
    loads
}

/// The `li` whose value `register` holds after `code`, followed through copies and stack slots.
fn constant_in<'a>(register: &'a str, code: &'a [Instruction]) -> Option<&'a Instruction> {
    let mut place = register;
    for instruction in code.iter().rev() {
        let mnemonic = instruction.mnemonic();
        let is_store = mnemonic.starts_with("st");
        if mnemonic.starts_with("cmp")
            || mnemonic.starts_with("mt")
            || instruction.operand(is_store.into()) != Some(place)
        {
            continue;
        }
        place = match mnemonic {
            "li" => return Some(instruction),
            "mr" | "lwz" | "ld" => instruction.operand(1)?,
            "stw" | "std" => instruction.operand(0)?,
            _ => return None,
        };
    }
    None
}
