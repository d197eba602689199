//! Makes the copy of a static program that QEMU runs.
//!
//! QEMU answers `spu_create` and `spu_run` with `ENOSYS` itself, and no library can be preloaded into a static
//! program. So in the copy, each `sc` that may make one of those calls branches to the code of `guest/static.c`,
//! which lies in a segment of its own. No other instruction differs.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use goblin::elf::program_header::{PF_R, PF_W, PF_X, PT_GNU_RELRO, PT_GNU_STACK, PT_LOAD, PT_NOTE};
use goblin::elf::section_header::SHT_PROGBITS;
use goblin::elf::{Elf, ProgramHeader};
use rustix::fs::{MemfdFlags, memfd_create};

const PAGE: u64 = 4096;
const SPU_RUN: u32 = 278;
const SPU_CREATE: u32 = 279;

const SC: u32 = 0x4400_0002;
const BLR: u32 = 0x4E80_0020;
/// `li r0, 0` and `mr r0, r3`.
const LI_R0: u32 = 0x3800_0000;
const MR_R0_R3: u32 = 0x7C60_1B78;
/// How many instructions before an `sc` are searched for the call's number.
const LOOKBACK: usize = 64;
const TRAMPOLINE_WORDS: u64 = 10;

/// The copy, as an anonymous file. It is laid out as memory is, and has no sections.
pub(super) fn static_copy(elf: &Elf<'_>, bytes: &[u8]) -> Result<File, String> {
    let stub: &[u8] = if elf.is_64 {
        include_bytes!("../../guest/static-powerpc64.bin")
    } else {
        include_bytes!("../../guest/static-powerpc.bin")
    };
    let mut headers = elf.program_headers.clone();
    let loads: Vec<_> = headers.iter().filter(|header| header.p_type == PT_LOAD).cloned().collect();
    let is_in_order = loads.windows(2).all(|pair| end_of(&pair[0]) <= pair[1].p_vaddr);
    if !is_in_order || loads[0].p_offset != 0 || end_of(&loads[loads.len() - 1]) >= 1 << 40 {
        return Err("its segments are not laid out as a linker does it".into());
    }
    let base = loads[0].p_vaddr;
    let mut writes: Vec<_> =
        loads.iter().map(|load| (load.p_vaddr, bytes[load.file_range()].to_vec())).collect();

    let sites = call_sites(elf, bytes);
    let size = (PAGE + stub.len() as u64 + 4 * TRAMPOLINE_WORDS * sites.len() as u64).next_multiple_of(PAGE);
    let start = free_range(&loads, size);
    let (entry, mut code) = (start + PAGE, stub.to_vec());
    for site in sites {
        let trampoline = entry + code.len() as u64;
        code.extend(trampoline_words(trampoline, site, entry)?.into_iter().flat_map(u32::to_be_bytes));
        writes.push((site, branch(site, trampoline)?.to_be_bytes().into()));
    }
    code.resize((size - PAGE) as usize, 0);
    writes.push((entry, code));

    // The table cannot grow, so the new segment replaces a header that the program can do without.
    let spare = [PT_NOTE, PT_GNU_RELRO, PT_GNU_STACK]
        .into_iter()
        .find_map(|kind| headers.iter().position(|header| header.p_type == kind));
    headers.remove(spare.ok_or("it has no spare program header\n  help: link it with -Wl,--build-id")?);
    let segment = ProgramHeader {
        p_type: PT_LOAD,
        p_flags: PF_R | PF_W | PF_X,
        p_offset: 0,
        p_vaddr: start,
        p_paddr: start,
        p_filesz: size,
        p_memsz: size,
        p_align: PAGE,
    };
    let before = headers.iter().rposition(|header| header.p_type == PT_LOAD && header.p_vaddr < start);
    headers.insert(before.map_or(0, |index| index + 1), segment);
    let table =
        headers.iter().flat_map(|header| encode(header, header.p_vaddr.saturating_sub(base), elf.is_64));
    writes.push((base + elf.header.e_phoff, table.collect()));
    // `e_shoff`, and `e_shnum` with `e_shstrndx`.
    let (section_table, section_count) = if elf.is_64 { (40..48, 60) } else { (32..36, 48) };
    writes.extend([
        (base + section_table.start, vec![0; section_table.count()]),
        (base + section_count, vec![0; 4]),
    ]);

    let write = || -> io::Result<File> {
        let file = File::from(memfd_create("static-copy", MemfdFlags::CLOEXEC)?);
        writes.iter().try_for_each(|(address, bytes)| file.write_all_at(bytes, address - base)).map(|()| file)
    };
    write().map_err(|error| format!("no copy of it can be made: {error}"))
}

fn end_of(segment: &ProgramHeader) -> u64 {
    segment.p_vaddr.saturating_add(segment.p_memsz)
}

/// The start of the first `size` bytes of whole pages that follow the code and that no segment uses.
fn free_range(loads: &[ProgramHeader], size: u64) -> u64 {
    let from_code = &loads[loads.iter().position(ProgramHeader::is_executable).unwrap_or(0)..];
    let after = |segment: &ProgramHeader| end_of(segment).next_multiple_of(PAGE);
    let gap = from_code.windows(2).find(|pair| after(&pair[0]) + size <= pair[1].p_vaddr / PAGE * PAGE);
    after(gap.map_or(&loads[loads.len() - 1], |pair| &pair[0]))
}

/// The addresses of the `sc` instructions that may make a call of spufs.
fn call_sites(elf: &Elf<'_>, bytes: &[u8]) -> Vec<u64> {
    // Code shares its segment with constants, and only sections tell them apart.
    let is_code = |address: u64| {
        let mut code = elf
            .section_headers
            .iter()
            .filter(|section| section.is_executable() && section.sh_type == SHT_PROGBITS);
        elf.section_headers.is_empty()
            || code.any(|section| address.wrapping_sub(section.sh_addr) < section.sh_size)
    };
    let mut sites = Vec::new();
    for segment in
        elf.program_headers.iter().filter(|header| header.p_type == PT_LOAD && header.is_executable())
    {
        let words = bytes[segment.file_range()].as_chunks::<4>().0;
        for index in (0..words.len()).filter(|&index| words[index] == SC.to_be_bytes()) {
            let earlier = words[..index].iter().rev().take(LOOKBACK).map(|&word| u32::from_be_bytes(word));
            let address = segment.p_vaddr + 4 * index as u64;
            if may_call_spufs(earlier) && is_code(address) {
                sites.push(address);
            }
        }
    }
    sites
}

/// Whether the instructions before an `sc`, nearest first, give it the number of a call of spufs, or else their own
/// first argument, as the C library's `syscall` does.
fn may_call_spufs(earlier: impl Iterator<Item = u32>) -> bool {
    let mut in_function = earlier.take_while(|&word| word != BLR && word != SC);
    let sets_number = in_function.find(|&word| word == MR_R0_R3 || word & 0xFFFF_0000 == LI_R0);
    sets_number.is_some_and(|word| [MR_R0_R3, LI_R0 | SPU_RUN, LI_R0 | SPU_CREATE].contains(&word))
}

/// The code at `start` that replaces the `sc` at `site`. A system call may change r12 and the first condition field.
fn trampoline_words(start: u64, site: u64, entry: u64) -> Result<[u32; TRAMPOLINE_WORDS as usize], String> {
    const CMPWI_R0: u32 = 0x2C00_0000;
    const BEQ: u32 = 0x4182_0000;
    const MFLR_R12: u32 = 0x7D88_02A6;
    const MTLR_R12: u32 = 0x7D88_03A6;
    const LINK: u32 = 1;
    let branch_at = |index: u64, to| branch(start + 4 * index, to);
    Ok([
        CMPWI_R0 | SPU_RUN,
        BEQ | 20,
        CMPWI_R0 | SPU_CREATE,
        BEQ | 12,
        SC,
        branch_at(5, site + 4)?,
        MFLR_R12,
        branch_at(7, entry)? | LINK,
        MTLR_R12,
        branch_at(9, site + 4)?,
    ])
}

fn branch(from: u64, to: u64) -> Result<u32, String> {
    const REACH: i64 = 32 << 20;
    match to.wrapping_sub(from) as i64 {
        distance if (-REACH..REACH).contains(&distance) => Ok(0x4800_0000 | distance as u32 & 0x03FF_FFFC),
        _ => Err("it has no free page within 32 MiB of its system calls\n  help: link it dynamically".into()),
    }
}

/// A program header whose contents lie at `offset` in the file.
fn encode(header: &ProgramHeader, offset: u64, is_64: bool) -> Vec<u8> {
    let &ProgramHeader { p_type, p_flags, p_vaddr, p_paddr, p_filesz, p_memsz, p_align, .. } = header;
    let (kind, flags) = (u64::from(p_type), u64::from(p_flags));
    if is_64 {
        [kind << 32 | flags, offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align]
            .map(u64::to_be_bytes)
            .concat()
    } else {
        [kind, offset, p_vaddr, p_paddr, p_filesz, p_memsz, flags, p_align]
            .map(|field| (field as u32).to_be_bytes())
            .concat()
    }
}
