//! Loads an x86-64 executable into this process, as the kernel's ELF loader would in `execve`.

use std::ffi::{OsStr, OsString, c_int, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{env, fs, io, ptr};

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{EM_X86_64, ET_EXEC};
use goblin::elf::program_header::{PT_INTERP, PT_LOAD};
use goblin::elf::{Elf, ProgramHeader};
use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_PRIVATE, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE,
};

const PAGE: u64 = 4096;
const STACK_SIZE: u64 = 16 << 20;

/// An ELF file in memory.
pub(super) struct Loaded {
    /// The difference between its run-time and link-time addresses.
    pub(super) bias: u64,
    pub(super) entry: u64,
    headers: u64,
    header_count: u64,
    pub(super) interpreter: Option<OsString>,
}

/// # Safety
/// With `MAP_FIXED`, the range is one that the caller reserved.
unsafe fn map(
    address: u64,
    len: u64,
    protection: c_int,
    flags: c_int,
    file: Option<(&File, u64)>,
) -> io::Result<u64> {
    let (fd, offset, kind) =
        file.map_or((-1, 0, MAP_ANONYMOUS), |(file, offset)| (file.as_raw_fd(), offset, 0));
    // SAFETY: nothing in use is replaced.
    let mapped = unsafe {
        libc::mmap(
            address as *mut c_void,
            len as usize,
            protection,
            flags | kind | MAP_PRIVATE,
            fd,
            offset as i64,
        )
    };
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(mapped as u64) }
}

pub(super) fn load(path: &Path) -> io::Result<Loaded> {
    let file = File::open(path)?;
    let unusable = || io::Error::other(format!("{} is not an x86-64 executable", path.display()));
    let mut start = [0; PAGE as usize];
    file.read_exact_at(&mut start, 0).map_err(|_| unusable())?;
    let header =
        Elf::parse_header(&start).ok().filter(|header| header.e_machine == EM_X86_64).ok_or_else(unusable)?;
    let format = Ctx::new(Container::Big, Endian::Little);
    let headers = ProgramHeader::parse(&start, header.e_phoff as usize, header.e_phnum.into(), format);
    let headers = headers.map_err(|_| unusable())?;
    let segments = || headers.iter().filter(|header| header.p_type == PT_LOAD);
    let low = segments().map(|segment| segment.p_vaddr / PAGE * PAGE).min().ok_or_else(unusable)?;
    let high = segments().map(|segment| segment.p_vaddr + segment.p_memsz).max().ok_or_else(unusable)?;

    let (hint, flags) = if header.e_type == ET_EXEC { (low, MAP_FIXED_NOREPLACE) } else { (0, 0) };
    // SAFETY: it replaces nothing.
    let bias = unsafe { map(hint, high - low, PROT_NONE, flags, None) }? - low;
    for segment in segments() {
        let access = [
            (segment.is_read(), PROT_READ),
            (segment.is_write(), PROT_WRITE),
            (segment.is_executable(), PROT_EXEC),
        ];
        let protection = access.iter().filter(|(allowed, _)| *allowed).map(|(_, bit)| bit).sum();
        let (address, page_offset) = (bias + segment.p_vaddr, segment.p_vaddr % PAGE);
        // SAFETY: the segment lies in the reservation, and the zeroes in a page that was just mapped writable.
        unsafe {
            map(address - page_offset, page_offset + segment.p_memsz, protection, MAP_FIXED, None)?;
            if segment.p_filesz != 0 {
                let contents = Some((&file, segment.p_offset - page_offset));
                map(address - page_offset, page_offset + segment.p_filesz, protection, MAP_FIXED, contents)?;
            }
            let end = address + segment.p_filesz;
            if segment.p_memsz > segment.p_filesz && segment.is_write() {
                ptr::write_bytes(end as *mut u8, 0, (end.next_multiple_of(PAGE) - end) as usize);
            }
        }
    }
    let interpreter = headers.iter().find(|header| header.p_type == PT_INTERP).map(|header| {
        let mut name = vec![0; header.p_filesz.clamp(1, PAGE) as usize - 1];
        file.read_exact_at(&mut name, header.p_offset).map(|()| OsStr::from_bytes(&name).into())
    });
    Ok(Loaded {
        bias,
        entry: bias + header.e_entry,
        headers: bias + low + header.e_phoff,
        header_count: header.e_phnum.into(),
        interpreter: interpreter.transpose()?,
    })
}

/// Builds the initial stack, with the arguments, environment and auxiliary vector, and returns the stack
/// pointer. QEMU loads `guest_file`, if there is one, in place of the file that `command` names.
pub(super) fn build_stack(
    command: &[OsString],
    program: &Loaded,
    interpreter_base: u64,
    guest_file: Option<RawFd>,
) -> io::Result<u64> {
    let leak_string = |text: &[u8]| [text, &[0]].concat().leak().as_ptr() as u64;
    let mut words = vec![command.len() as u64];
    words.extend(command.iter().map(|argument| leak_string(argument.as_bytes())).chain([0]));
    let variables =
        env::vars_os().map(|(name, value)| leak_string(&[name.as_bytes(), b"=", value.as_bytes()].concat()));
    // QEMU reverses the order of the environment, so reversing it here gives the guest the original order.
    words.extend(variables.collect::<Vec<_>>().into_iter().rev().chain([0]));
    words.extend(guest_file.into_iter().flat_map(|fd| [libc::AT_EXECFD, fd as u64]));
    for [key, value] in fs::read("/proc/self/auxv")?.as_chunks().0.as_chunks().0 {
        let key = u64::from_ne_bytes(*key);
        let value = match key {
            libc::AT_PHDR => program.headers,
            libc::AT_PHNUM => program.header_count,
            libc::AT_ENTRY => program.entry,
            libc::AT_BASE => interpreter_base,
            libc::AT_EXECFN => words[1],
            _ => u64::from_ne_bytes(*value),
        };
        words.extend([key, value]);
    }
    let size = size_of_val(&words[..]) as u64;
    // SAFETY: the words are copied to the end of a new mapping.
    unsafe {
        let bottom = map(0, STACK_SIZE + size, PROT_READ | PROT_WRITE, libc::MAP_STACK, None)?;
        map(bottom, PAGE, PROT_NONE, MAP_FIXED, None)?;
        ptr::copy_nonoverlapping(words.as_ptr(), (bottom + STACK_SIZE) as *mut u64, words.len());
        Ok(bottom + STACK_SIZE)
    }
}

/// Maps a guard page at the program break, so that neither our `malloc` nor QEMU's can move it. They would
/// share one break and corrupt each other's heap; this makes both use `mmap`.
pub(super) fn pin_program_break() -> io::Result<()> {
    // SAFETY: no other thread exists yet, `malloc` allows others to call `sbrk`, and the page is a free one.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
        let end = libc::sbrk(0) as u64;
        libc::sbrk((end.next_multiple_of(PAGE) - end) as isize);
        match map(end.next_multiple_of(PAGE), PAGE, PROT_NONE, MAP_FIXED_NOREPLACE, None) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        }
    }
}
