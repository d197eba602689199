//! Mailboxes and signals.

use ppu_host::{Error, FaultKind, Result, Signal, SignalMode, Stop};

use crate::support::{assert_fails, program};
use crate::{LONG, SHORT, loaded, machine, started, words};

#[test]
fn the_inbound_mailbox_takes_four_words_before_a_run() -> Result<()> {
    let spe = loaded(".rept 5; show $SPU_RdInMbox; .endr")?;
    for word in 1..=4 {
        assert_eq!(spe.inbound().room()?, 5 - word as usize);
        assert!(spe.inbound().try_send(word)?);
    }
    assert!(!spe.inbound().try_send(9)?);
    assert_fails(
        spe.inbound().send_timeout(9, SHORT),
        &["timed out waiting for room in the inbound mailbox"],
    );
    spe.start(())?;
    spe.inbound().send(0xDEAD_BEEF)?;
    assert_eq!(words(&spe)?, [1, 2, 3, 4, 0xDEAD_BEEF]);
    Ok(())
}

#[test]
fn a_thousand_round_trips_lose_nothing() -> Result<()> {
    let spe = started("1: rdch $9, $SPU_RdInMbox; ai $9, $9, 1; out $9; br 1b")?;
    for word in 0..1000 {
        spe.inbound().send(word)?;
        assert_eq!(spe.outbound().recv()?, word + 1);
    }
    assert_fails(spe.outbound().recv_timeout(SHORT), &["a word in the outbound mailbox of SPE 0"]);
    Ok(())
}

#[test]
fn the_two_outbound_mailboxes_are_apart_and_outlast_the_run() -> Result<()> {
    let spe = loaded("set $SPU_WrOutMbox, 1; set $SPU_WrOutIntrMbox, 2")?;
    assert_eq!(spe.interrupt().try_recv()?, None);
    spe.run(())?.success()?;
    assert_eq!((spe.interrupt().recv()?, spe.outbound().recv()?), (2, 1));
    Ok(())
}

#[test]
fn waiting_for_mail_fails_with_the_reason_when_the_run_ends() -> Result<()> {
    let spe = started("stop 0x2003")?;
    assert!(matches!(spe.outbound().recv(), Err(Error::Stopped(Stop::Exit(3)))));
    let spe = started("heq $3, $3; 1: br 1b")?;
    let sent = (0..5).try_for_each(|word| spe.inbound().send_timeout(word, LONG));
    assert!(matches!(sent, Err(Error::Fault { kind: FaultKind::Halt, .. })));
    Ok(())
}

#[test]
fn each_signal_overwrites_or_accumulates_as_its_context_was_made() -> Result<()> {
    let reader = program("show $SPU_RdSigNotify1; show $SPU_RdSigNotify2");
    for (accumulating, expected) in [(Signal::One, [3, 2]), (Signal::Two, [2, 3])] {
        let spe = machine()?.context().signal_mode(accumulating, SignalMode::Or).load(&reader)?;
        for word in [1, 2] {
            spe.signal(Signal::One, word)?;
            spe.signal(Signal::Two, word)?;
        }
        spe.start(())?;
        assert_eq!(words(&spe)?, expected);
    }
    Ok(())
}

#[test]
fn a_waiting_spu_has_answered_by_the_next_look() -> Result<()> {
    let spe = started("out $9\n1: rdch $9, $SPU_RdInMbox; out $9; br 1b")?;
    spe.outbound().recv()?;
    for _ in 0..50 {
        // The SPU takes two words before it stalls, and the mailbox holds four more.
        for word in 0..7 {
            assert_eq!(spe.inbound().try_send(word)?, word < 6);
        }
        for word in 0..6 {
            assert_eq!(spe.outbound().try_recv()?, Some(word));
            assert_eq!(spe.inbound().room()?, 4.min(word as usize + 1));
        }
    }
    Ok(())
}
