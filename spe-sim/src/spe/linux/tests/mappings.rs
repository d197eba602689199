//! `mmap` and its kin.

use std::fs;
use std::path::PathBuf;

use rustix::io::Errno;
use spe_abi::calls::memory::EaMemory;
use spe_isa::Ea;
use spe_isa::mfc::DmaError;
use tempfile::{TempDir, tempdir};

use super::Spe;
use crate::memory::map::Mmu;

const READ: i32 = 1;
const WRITE: i32 = 3;
const SHARED: i32 = 1;
const PRIVATE: i32 = 2;
const ANONYMOUS: i32 = 0x22;

/// An SPE that has opened a file of `len` dots for reading and writing.
struct WithFile {
    spe: Spe,
    fd: i32,
    path: PathBuf,
    _directory: TempDir,
}

fn with_file(len: usize) -> WithFile {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file");
    fs::write(&path, vec![b'.'; len]).unwrap();
    let spe = Spe::below(&directory);
    WithFile { fd: spe.ok("open", args!["file", 2]), spe, path, _directory: directory }
}

fn map(spe: &Spe, len: i32, protection: i32, flags: i32, fd: i32, offset: i32) -> u64 {
    spe.call_wide("mmap", args![0, len, protection, flags, fd, offset]).unwrap()
}

#[test]
fn shared_mappings_and_the_file_see_each_others_writes_at_once() {
    let WithFile { spe, fd, path, .. } = &with_file(5000);
    let reader = map(spe, 5000, READ, SHARED, spe.ok("open", args!["file", 0]), 0);
    let [first, second, private] =
        [SHARED, SHARED, PRIVATE].map(|flags| map(spe, 5000, WRITE, flags, *fd, 0));
    assert!(
        spe.heap.write(first, b"A") && spe.heap.write(second + 1, b"B") && spe.heap.write(private + 3, b"P")
    );
    spe.ok("pwrite", args![*fd, "W", 1, 2]);
    assert_eq!([first, second, reader].map(|ea| spe.bytes(ea)), [*b"ABW."; 3]);
    assert!(spe.heap.write(first + 4999, b"SS"));
    spe.ok("msync", args![first, 5000, 4]);
    assert_eq!(fs::read_to_string(path).unwrap(), format!("ABW{}S", ".".repeat(4996)));
}

#[test]
fn protection_is_enforced() {
    let WithFile { spe, fd, .. } = &with_file(1);
    for (flags, fd) in [(SHARED, *fd), (PRIVATE, *fd), (ANONYMOUS, -1)] {
        for (protection, reads) in [(0, false), (READ, true)] {
            let ea = map(spe, 1, protection, flags, fd, 0);
            assert_eq!((spe.heap.read(ea, &mut [0]), spe.heap.write(ea, b"!")), (reads, false));
        }
    }
    let read_only = spe.ok("open", args!["file", 0]);
    assert_eq!(spe.call("mmap", args![0, 1, WRITE, SHARED, read_only, 0]), Err(Errno::ACCESS));
}

#[test]
fn an_access_past_the_end_of_the_file_is_an_error_and_no_signal() {
    for flags in [SHARED, PRIVATE] {
        let WithFile { spe, fd, .. } = &with_file(1 << 18);
        let start = map(spe, 1 << 18, WRITE, flags, *fd, 0);
        spe.ok("ftruncate", args![*fd, 1]);
        let (ea, mut mmu) = (Ea(start + (1 << 17)), Mmu::new(&spe.heap.0));
        assert_eq!(mmu.read(ea, &mut [0; 16]), Err(DmaError::BeyondFile { ea }));
        assert_eq!(mmu.write(ea, &[1; 16]), Err(DmaError::BeyondFile { ea }));
        assert_eq!(&spe.bytes(start), b".\0");
        spe.ok("pwrite", args![*fd, "W", 1, 1 << 17]);
        assert_eq!(&spe.bytes(map(spe, 1, READ, flags, *fd, 1 << 17)), b"W");
    }
}

#[test]
fn a_mapping_may_span_extents_and_grow_with_its_file() {
    let WithFile { spe, fd, path, .. } = &with_file(0);
    let offset = (16 << 20) - 4096;
    spe.ok("ftruncate", args![*fd, offset + 3 * 4096]);
    let old = map(spe, 8192, WRITE, SHARED, *fd, offset);
    assert!(spe.heap.write(old + 4094, b"span"));
    let new = spe.call_wide("mremap", args![old, 8192, 3 * 4096, 1]).unwrap();
    assert!(spe.heap.write(new + 8192, b"more") && !spe.heap.write(old, b"!"));
    assert_eq!(&spe.bytes(new + 4094), b"span");
    let file = &fs::read(path).unwrap()[offset as usize..];
    assert_eq!([&file[4094..4098], &file[8192..8196]], [b"span", b"more"]);
}

#[test]
fn an_anonymous_mapping_grows_only_if_it_may_move_and_new_pages_are_zero() {
    let spe = Spe::sandboxed();
    let old = map(&spe, 4096, WRITE, ANONYMOUS, -1, 0);
    assert!(spe.heap.write(old, b"kept"));
    assert_eq!(spe.call_wide("mremap", args![old, 4096, 8192, 0]), Err(Errno::NOMEM));
    let new = spe.call_wide("mremap", args![old, 4096, 8192, 1]).unwrap();
    assert!(spe.heap.write(new + 4096, b"gone"));
    assert_eq!(spe.call_wide("mremap", args![new, 8192, 4096, 0]), Ok(new));
    assert!(!spe.heap.write(new + 4096, b"!"));
    assert_eq!(spe.call_wide("mremap", args![new, 4096, 8192, 0]), Ok(new));
    assert_eq!([spe.bytes(new), spe.bytes(new + 4096)], [*b"kept", [0; 4]]);
}

#[test]
fn a_mapping_can_be_unmapped_piece_by_piece() {
    let spe = Spe::sandboxed();
    let third = 16 << 20;
    for _ in 0..3 {
        let start = map(&spe, 3 * third, WRITE, ANONYMOUS, -1, 0);
        let thirds = [0, 1, 2].map(|index| start + index * third as u64);
        let mut mapped = [true; 3];
        for index in [1, 0, 2] {
            spe.ok("munmap", args![thirds[index], third]);
            mapped[index] = false;
            assert_eq!(thirds.map(|ea| spe.heap.write(ea, b"!")), mapped);
        }
    }
}
