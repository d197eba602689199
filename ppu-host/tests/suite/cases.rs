//! Channel, DMA and atomic behaviour that SPU programs and other emulators have been known to get wrong.

use std::thread;
use std::time::Duration;

use ppu_host::{Error, FaultKind, Result, Signal, be};

use crate::support::program;
use crate::{LONG, Needs, loaded, machine_with, started, words};

#[test]
fn a_second_get_needs_only_a_new_local_store_address() -> Result<()> {
    let spe = loaded("dma GET, 0x8000, 0, 16; wait; set $MFC_LSA, 0x9000; set $MFC_Cmd, GET; wait")?;
    let bytes: [u8; 16] = std::array::from_fn(|index| index as u8 + 1);
    spe.run(&spe.machine().buffer_from(&[bytes, [0xEE; 16]])?)?.success()?;
    assert_eq!(spe.local_store().get::<[[u8; 16]; 2]>(0x9000)?, [bytes, [0; 16]]);
    Ok(())
}

#[test]
fn an_unread_tag_status_stays_while_a_list_stalls() -> Result<()> {
    let spe = loaded(
        "set $MFC_WrTagMask, 2; set $MFC_WrTagUpdate, 0
         1: rchcnt $9, $MFC_RdTagStat; brz $9, 1b
         il $9, 0; dma GET + LIST, 0x8000, 0x9000, 16, 1, base=$9
         rdch $9, $MFC_RdListStallStat
         set $MFC_WrTagUpdate, 2; count $MFC_RdTagStat
         set $MFC_WrListStallAck, 1",
    )?;
    let address = spe.share(&spe.machine().buffer::<u8>(16)?)?.low();
    spe.local_store().set(0x9000, [0x8000_0010, address, 0, address].map(be::U32::new))?;
    spe.run(())?.success()?;
    assert_eq!(words(&spe)?, [1]);
    Ok(())
}

#[test]
fn an_spu_that_sleeps_on_its_reservation_sees_the_last_of_a_million_additions() -> Result<()> {
    // Under QEMU, checking a million atomic additions would take a minute.
    let spe = machine_with(Needs::NoChecker)?.load(&program(
        "   set $SPU_WrEventMask, 0x400; const $6, 1000000; il $7, -1; out $6
         1: dma GETLLAR, 0x8000, 0; rdch $9, $MFC_RdAtomicStat; lqa $9, 0x8000
            ceq $8, $9, $6; brnz $8, 2f
            ceq $8, $9, $7; lr $7, $9; brz $8, 1b
            rdch $8, $SPU_RdEventStat; wrch $SPU_WrEventAck, $8; br 1b
         2: out $9",
    ))?;
    let line = spe.machine().buffer::<be::U32>(32)?;
    spe.start(&line)?;
    words::<1>(&spe)?;
    let counter = line.atomic(0)?;
    for _ in 0..1_000_000 {
        counter.fetch_add(1);
    }
    assert_eq!(words(&spe)?, [1_000_000]);
    Ok(())
}

#[test]
fn getllar_never_sees_half_of_a_put() -> Result<()> {
    let writer = loaded("1: dma PUT, 0x8000, 0; wait; dma PUT, 0x8080, 0; wait; br 1b")?;
    writer.local_store().set(0x8000, [[0u8; 128], [0xFF; 128]])?;
    // It exits with 1 on a mixed line, and with 0 after 20,000 reads once it has seen both kinds.
    let reader = writer.machine().load(&program(
        "   il $6, 20000; il $10, 0; il $11, 0
         1: dma GETLLAR, 0x8000, 0; rdch $9, $MFC_RdAtomicStat
            lqa $7, 0x8000; lr $8, $7
            .irp quad, 1, 2, 3, 4, 5, 6, 7
            lqa $9, 0x8000 + 16 * \\quad; or $7, $7, $9; and $8, $8, $9
            .endr
            gbb $7, $7; gbb $8, $8; ceq $9, $7, $8; brz $9, torn
            ceqi $8, $7, 0; or $10, $10, $8; ceqhi $9, $7, -1; shli $9, $9, 16; or $11, $11, $9
            or $9, $8, $9; brz $9, torn
            ai $6, $6, -1; cgti $9, $6, 0; brnz $9, 1b
            il $6, 0; and $9, $10, $11; brz $9, 1b
            stop 0x2000
         torn: stop 0x2001",
    ))?;
    let line = writer.machine().buffer::<u8>(128)?;
    writer.start(&line)?;
    reader.start(&line)?;
    reader.wait_timeout(LONG)?.success()
}

#[test]
fn a_blocked_reader_gets_both_of_two_quick_signals() -> Result<()> {
    // No API says when the SPU has begun to wait, so a try that came too early is repeated more slowly.
    for milliseconds in [5, 50, 500, 5000] {
        let spe = started("out $3; show $SPU_RdSigNotify1; show $SPU_RdSigNotify1")?;
        words::<1>(&spe)?;
        thread::sleep(Duration::from_millis(milliseconds));
        spe.signal(Signal::One, 1)?;
        spe.signal(Signal::One, 2)?;
        if words(&spe)? == [1] {
            assert_eq!(words(&spe)?, [2]);
            return Ok(());
        }
    }
    panic!("the second signal replaced the first");
}

#[test]
fn a_reader_that_was_not_waiting_gets_only_the_second_signal() -> Result<()> {
    let spe = started("rdch $9, $SPU_RdInMbox; show $SPU_RdSigNotify1; count $SPU_RdSigNotify1")?;
    spe.signal(Signal::One, 1)?;
    spe.signal(Signal::One, 2)?;
    spe.inbound().send(0)?;
    assert_eq!(words(&spe)?, [2, 0]);
    Ok(())
}

#[test]
fn a_late_host_gets_both_words_from_an_spu_that_spins_on_the_count() -> Result<()> {
    let spe =
        started("set $SPU_WrOutMbox, 7; 1: rchcnt $9, $SPU_WrOutMbox; brz $9, 1b; set $SPU_WrOutMbox, 8")?;
    assert!(matches!(spe.wait_timeout(Duration::from_millis(10)), Err(Error::TimedOut(_))));
    assert_eq!(words(&spe)?, [7, 8]);
    Ok(())
}

#[test]
fn addresses_must_agree_within_a_quadword() -> Result<()> {
    let spe = loaded("dma GET, 0x8000, 8, 32; wait")?;
    let buffer = spe.machine().buffer_from(&[1, 2].map(be::U32::new))?;
    assert!(matches!(spe.run(&buffer), Err(Error::Fault { kind: FaultKind::DmaAlignment, .. })));
    let spe = spe.machine().load(&program("dma GET, 0x8004, 4, 4; wait"))?;
    spe.run(&buffer)?.success()?;
    assert_eq!(spe.local_store().get::<[be::U32; 3]>(0x8000)?, [0, 2, 0].map(be::U32::new));
    Ok(())
}

#[test]
fn a_wrong_upper_half_is_a_fault_and_no_hang() -> Result<()> {
    // Linux reports nothing for an address beyond those that a process can have.
    let spe = loaded("set $MFC_EAH, 0x777; dma GET, 0x8000, 0, 16; wait")?;
    spe.start(&spe.machine().buffer::<u8>(16)?)?;
    assert!(matches!(spe.wait_timeout(LONG), Err(Error::Fault { kind: FaultKind::DmaAddress, .. })));
    Ok(())
}

#[test]
fn a_large_put_ends_a_reservation_wherever_the_line_lies_in_it() -> Result<()> {
    for (start, line) in [(0x80, 0x80), (0x80, 0x4000), (0x2080, 0x6000)] {
        let watcher = loaded(&format!(
            "set $SPU_WrEventMask, 0x400; rdch $9, $SPU_RdInMbox
             dma GETLLAR, 0x8000, {line}; show $MFC_RdAtomicStat; show $SPU_RdEventStat"
        ))?;
        // It issues the put twice, since a simulator may take a faster path once it has cached the address.
        let put = format!("dma PUT, 0x8000, {start}, 0x4000; wait");
        let writer =
            watcher.machine().load(&program(&format!("{put}; out $3; rdch $9, $SPU_RdInMbox; {put}")))?;
        let buffer = watcher.machine().buffer::<u8>(0x8000)?;
        writer.local_store().write(0x8000, &[0u8; 0x4000])?;
        watcher.start(&buffer)?;
        writer.start(&buffer)?;
        words::<1>(&writer)?;
        writer.local_store().write(0x8000, &[1u8; 0x4000])?;
        watcher.inbound().send(0)?;
        assert_eq!(words(&watcher)?, [4]);
        writer.inbound().send(0)?;
        assert_eq!(words(&watcher)?, [0x400]);
        writer.wait()?.success()?;
        let expected: Vec<_> =
            (0..0x8000).map(|at| u8::from((start..start + 0x4000).contains(&at))).collect();
        assert!(buffer.to_vec() == expected);
    }
    Ok(())
}
