//! libea and system calls, which work on effective addresses.

use std::time::SystemTime;

use rustix::io::Errno;
use spe_abi::calls::FileAccess;
use spe_abi::calls::memory::EaMemory;

use super::{BUFFER, Spe};

#[test]
fn realloc_keeps_the_contents_and_frees_the_old_block() {
    let spe = Spe::sandboxed();
    let old = spe.call_wide("calloc", args![1000u64, 5u64]).unwrap();
    assert!(spe.heap.write(old + 4997, b"end"));
    assert_eq!(spe.call_wide("realloc", args![old, u64::MAX]), Err(Errno::NOMEM));
    let new = spe.call_wide("realloc", args![old, 9000u64]).unwrap();
    assert_eq!((&spe.bytes(new + 4997), spe.heap.allocated_size(old)), (b"end", None));
    spe.ok("free", args![new]);
    assert_eq!(spe.heap.allocated_size(new), None);
    assert_eq!(spe.call_wide("calloc", args![1u64 << 32, 1u64 << 32]), Err(Errno::NOMEM));
}

#[test]
fn posix_memalign_returns_its_error() {
    let spe = Spe::sandboxed();
    assert_eq!(spe.ok("posix_memalign", args![BUFFER, 1u64 << 20, 1u64]), 0);
    assert_eq!(spe.word(BUFFER) % (1 << 20), 0);
    assert!(spe.heap.allocated_size(spe.word(BUFFER).into()).is_some());
    assert_eq!(spe.ok("posix_memalign", args![BUFFER, 24u64, 1u64]), 22);
    assert_eq!(spe.ok("posix_memalign", args![BUFFER, 1u64 << 63, 1u64]), 12);
}

#[test]
fn blocks_that_grow_step_by_step_seldom_move_and_end_where_they_were_told_to() {
    let spe = Spe::sandboxed();
    let (mut blocks, mut moves) = ([0u64; 2], 0);
    for page in 0..2000u64 {
        for block in &mut blocks {
            let grown = spe.call_wide("realloc", args![*block, (page + 1) * 4096]).unwrap();
            moves += usize::from(std::mem::replace(block, grown) != grown);
            assert!(spe.heap.write(grown + page * 4096, &page.to_be_bytes()));
            assert!(!spe.heap.write(grown + (page + 1) * 4096, b"!"));
        }
    }
    assert!(moves < 50, "{moves}");
    assert!(
        (0..2000).all(|page| blocks.map(|block| spe.bytes(block + page * 4096)) == [page.to_be_bytes(); 2])
    );
}

#[test]
fn a_block_that_shrinks_gives_its_memory_back() {
    let spe = Spe::sandboxed();
    for _ in 0..4 {
        let large = spe.call_wide("malloc", args![40u64 << 20]).unwrap();
        assert!(spe.heap.write(large, b"kept"));
        let small = spe.call_wide("realloc", args![large, 4u64]).unwrap();
        assert_eq!(&spe.bytes(small), b"kept");
    }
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
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as u32;
    let before = now();
    let returned = spe.ok("time", args![BUFFER]) as u32;
    spe.ok("gettimeofday", args![BUFFER + 4, 0]);
    assert_eq!([spe.system_call(&[78, ea, 0]), spe.system_call(&[246, 0, ea + 16])], [0, 0]);
    let [first, second] = [4, 20].map(|offset| u32::from_be_bytes(spe.bytes(ea + offset)));
    for seconds in [returned, spe.word(BUFFER), spe.word(BUFFER + 4), first, second] {
        assert!((before..=now()).contains(&seconds));
    }
}
