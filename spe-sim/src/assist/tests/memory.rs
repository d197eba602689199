//! libea, mappings and system calls: all that works on effective addresses.

use std::fs;

use tempfile::tempdir;

use super::*;

fn bytes<const N: usize>(spe: &Spe, ea: u64) -> [u8; N] {
    let mut bytes = [0; N];
    assert!(spe.heap.read(ea, &mut bytes));
    bytes
}

#[test]
fn realloc_keeps_the_contents_and_frees_the_old_block() {
    let spe = Spe::sandboxed();
    let old = spe.call_wide("calloc", args![1000u64, 5u64]).unwrap();
    assert!(spe.heap.write(old + 4997, b"end"));
    assert_eq!(spe.call_wide("realloc", args![old, u64::MAX]), Err(Errno::NOMEM));
    let new = spe.call_wide("realloc", args![old, 9000u64]).unwrap();
    assert_eq!((&bytes(&spe, new + 4997), spe.heap.allocated_size(old)), (b"end", None));
    spe.ok("free", args![new]);
    assert!(spe.heap.0.borrow().is_empty());
    assert_eq!(spe.call_wide("calloc", args![1u64 << 32, 1u64 << 32]), Err(Errno::NOMEM));
}

#[test]
fn posix_memalign_returns_its_error() {
    let spe = Spe::sandboxed();
    assert_eq!(spe.ok("posix_memalign", args![BUFFER, 1u64 << 20, 1u64]), 0);
    assert_eq!(spe.word(BUFFER), 1 << 20);
    assert_eq!(spe.ok("posix_memalign", args![BUFFER, 24u64, 1u64]), 22);
    assert_eq!(spe.ok("posix_memalign", args![BUFFER, 1u64 << 63, 1u64]), 12);
}

#[test]
fn a_shared_mapping_writes_back_only_the_pages_that_changed() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file");
    fs::write(&path, [b'.'; 5000]).unwrap();
    let spe = Spe::below(&directory);
    let fd = spe.ok("open", args!["file", 2]);
    let [shared, private] =
        [1, 2].map(|flags| spe.call_wide("mmap", args![0, 9000, 3, flags, fd, 0]).unwrap());
    assert_eq!(&bytes(&spe, private + 4999), b".\0");
    assert!(spe.heap.write(shared + 4999, b"SS") && spe.heap.write(private + 1, b"P"));
    spe.ok("pwrite", args![fd, "W", 1, 0]);
    spe.ok("close", args![fd]);
    spe.flush().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("W{}S", ".".repeat(4998)));
    assert!(spe.heap.write(shared + 4998, b"U"));
    spe.ok("munmap", args![shared, 9000]);
    assert!(fs::read(&path).unwrap().ends_with(b"US") && spe.heap.allocated_size(shared).is_none());
    let read_only = spe.ok("open", args!["file", 0]);
    assert_eq!(spe.call("mmap", args![0, 1, 3, 1, read_only, 0]), Err(Errno::ACCESS));
}

#[test]
fn an_anonymous_mapping_grows_only_if_it_may_move() {
    let spe = Spe::sandboxed();
    let old = spe.call_wide("mmap", args![0, 4096, 3, 0x22, -1, 0]).unwrap();
    assert!(spe.heap.write(old, b"kept"));
    assert_eq!(spe.call_wide("mremap", args![old, 4096, 8192, 0]), Err(Errno::NOMEM));
    let new = spe.call_wide("mremap", args![old, 4096, 8192, 1]).unwrap();
    assert_eq!((&bytes(&spe, new), spe.heap.allocated_size(new)), (b"kept", Some(8192)));
}

#[test]
fn system_calls_move_more_than_a_local_store_of_data() {
    let text = "0123456789".repeat(70_000);
    let spe = Spe::new(&text, FileAccess::None);
    let [ea, vector] = [800_000, 32].map(|size| spe.heap.allocate(size, 16).unwrap());
    assert_eq!(spe.system_call(&[3, 0, ea, 800_000]), 700_000);
    assert!(spe.heap.write(vector, [ea + 5, 699_995, ea, 5].map(u64::to_be_bytes).as_flattened()));
    assert_eq!(spe.system_call(&[146, 1, vector, 2]), 700_000);
    assert!(spe.stdout() == format!("{}01234", &text[5..]));
    assert_eq!(spe.system_call(&[4, 1, 0x10, 1]), -14);
    assert_eq!(spe.system_call(&[20]), std::process::id().into());
}

#[test]
fn every_clock_tells_the_time_of_day() {
    let spe = Spe::sandboxed();
    let ea = spe.heap.allocate(32, 16).unwrap();
    let before = clock::now().as_secs() as u32;
    let returned = spe.ok("time", args![BUFFER]) as u32;
    spe.ok("gettimeofday", args![BUFFER + 4, 0]);
    assert_eq!([spe.system_call(&[78, ea, 0]), spe.system_call(&[246, 0, ea + 16])], [0, 0]);
    let [first, second] = [4, 20].map(|offset| u32::from_be_bytes(bytes(&spe, ea + offset)));
    for seconds in [returned, spe.word(BUFFER), spe.word(BUFFER + 4), first, second] {
        assert!((before..=clock::now().as_secs() as u32).contains(&seconds));
    }
}
