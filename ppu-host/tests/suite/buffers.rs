//! Buffers, users' structs and atomics.

use std::thread;

use ppu_host::{Ea, Result, be, wait_all};

use crate::support::{assert_fails, program};
use crate::{LONG, loaded, machine, words};

ppu_host::plain! {
    #[derive(Debug, PartialEq)]
    struct Record {
        count: be::U32,
        half: be::I16,
        bytes: [u8; 2],
        link: Ea,
    }
}

#[test]
fn a_struct_has_the_same_bytes_on_every_host() -> Result<()> {
    let spe = loaded(
        "dma GET, 0x8000, 0, 16; wait; lqa $9, 0x8000; ai $9, $9, 1; stqa $9, 0x8000; dma PUT, 0x8000, 16, 16; wait",
    )?;
    let record =
        Record { count: 0xFF.into(), half: (-2).into(), bytes: [3, 4], link: Ea::new(0x1_0000_0002) };
    let records = spe.machine().buffer_from(&[record; 2])?;
    assert_eq!(
        records.cast::<[u8; 16]>()?.get(0)?,
        [0, 0, 0, 0xFF, 0xFF, 0xFE, 3, 4, 0, 0, 0, 1, 0, 0, 0, 2]
    );
    spe.run(&records)?.success()?;
    assert_eq!(
        records.get(1)?,
        Record { count: 0x100.into(), bytes: [3, 5], link: Ea::new(0x2_0000_0003), ..record }
    );
    Ok(())
}

#[test]
fn every_buffer_is_zeroed_aligned_and_below_4_gib() -> Result<()> {
    let spe = loaded("")?;
    for len in [0, 1, 129, 1 << 20] {
        let buffer = spe.machine().buffer::<u8>(len)?;
        let address = spe.share(&buffer)?.get();
        assert!(address.is_multiple_of(128) && address + len as u64 <= 1 << 32);
        assert_eq!(buffer.to_vec(), vec![0; len]);
    }
    Ok(())
}

#[test]
fn a_context_keeps_the_buffers_that_it_was_given() -> Result<()> {
    let spe = loaded(
        "rdch $4, $SPU_RdInMbox; dma GET, 0x8000, 0; dma GET, 0x8080, 0, base=$4; wait; peek 0x8000; peek 0x8080",
    )?;
    spe.start(&spe.machine().buffer_from(&[be::U32::new(1)])?)?;
    let address = spe.share(&spe.machine().buffer_from(&[be::U32::new(2)])?)?;
    spe.inbound().send(address.low())?;
    assert_eq!(words(&spe)?, [1, 2]);
    Ok(())
}

#[test]
fn an_access_outside_a_buffer_or_slice_is_an_error() -> Result<()> {
    let machine = machine()?;
    let buffer = machine.buffer_from(&[1u8, 2, 3, 4, 5, 6])?;
    let middle = buffer.slice(1..5)?;
    assert_fails(middle.set(4, 0), &["4..5", "4 elements"]);
    assert_fails(middle.write(2, &[0; 3]), &["2..5"]);
    assert_fails(middle.get(usize::MAX), &["does not fit"]);
    assert_fails(middle.slice(middle.len()..1), &["ends before it starts"]);
    assert_fails(buffer.cast::<be::U32>(), &["6 bytes", "4-byte"]);
    assert_fails(buffer.cast::<[u8; 0]>(), &["0-byte"]);
    assert_fails(middle.cast()?.atomic(0), &["aligned"]);
    assert_fails(machine.buffer::<be::U64>(usize::MAX / 4), &["under 2 GiB"]);
    middle.set(3, 9)?;
    assert_eq!(buffer.to_vec(), [1, 2, 3, 4, 9, 6]);
    Ok(())
}

#[test]
fn atomics_work_on_big_endian_words() -> Result<()> {
    let buffer = machine()?.buffer::<be::U32>(2)?;
    let word = buffer.atomic(1)?;
    word.store(0xFF);
    assert_eq!(word.fetch_add(1), 0xFF);
    assert_eq!((word.compare_exchange(1, 2), word.compare_exchange(0x100, 0x200)), (Err(0x100), Ok(0x100)));
    assert_eq!(buffer.cast::<u8>()?.to_vec(), [0, 0, 0, 0, 0, 0, 2, 0]);
    Ok(())
}

#[test]
fn spes_and_host_threads_lose_no_increment() -> Result<()> {
    let machine = machine()?;
    let adder = program(
        "   il $6, 2000; fsmbi $7, 0x1000; andbi $7, $7, 1
         1: dma GETLLAR, 0x8000, 0; rdch $9, $MFC_RdAtomicStat
            lqa $9, 0x8000; a $9, $9, $7; stqa $9, 0x8000
            dma PUTLLC, 0x8000, 0; rdch $9, $MFC_RdAtomicStat; brnz $9, 1b
            ai $6, $6, -1; brnz $6, 1b",
    );
    let line = machine.buffer::<be::U32>(32)?;
    let counter = line.atomic(0)?;
    let spes = [machine.load(&adder)?, machine.load(&adder)?, machine.load(&adder)?];
    spes.iter().try_for_each(|spe| spe.start(&line))?;
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..2000).for_each(|_| _ = counter.fetch_add(1)));
        }
    });
    wait_all(&spes, Some(LONG))?;
    assert_eq!(counter.load(), 10_000);
    Ok(())
}
