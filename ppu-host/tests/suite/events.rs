//! Events as crossbeam channels.

use std::thread;

use ppu_host::crossbeam_channel::{RecvTimeoutError, select};
use ppu_host::{Error, Event, FaultKind, Result, Signal, Stop};

use crate::support::{assert_fails, program};
use crate::{LONG, SHORT, loaded, machine};

#[test]
fn interrupts_come_before_the_stop_and_the_channel_closes_with_the_context() -> Result<()> {
    let spe = loaded("set $SPU_WrOutIntrMbox, 1; set $SPU_WrOutIntrMbox, 2; stop 5; heq $3, $3; 1: br 1b")?;
    let events = spe.events()?;
    assert_fails(spe.interrupt().recv(), &["through its `events`"]);
    spe.start(())?;
    let next = || events.recv_timeout(LONG).unwrap();
    assert!(matches!(
        [next(), next(), next()],
        [Event::Interrupt(1), Event::Interrupt(2), Event::Stopped(Ok(Stop::Signal(5)))]
    ));
    spe.resume()?;
    assert!(matches!(next(), Event::Stopped(Err(Error::Fault { kind: FaultKind::Halt, .. }))));
    drop(spe);
    assert_eq!(events.recv_timeout(LONG).unwrap_err(), RecvTimeoutError::Disconnected);
    Ok(())
}

#[test]
fn select_serves_two_spes() -> Result<()> {
    let (machine, echo) =
        (machine()?, program("1: rdch $9, $SPU_RdInMbox; wrch $SPU_WrOutIntrMbox, $9; br 1b"));
    let spes = [machine.load(&echo)?, machine.load(&echo)?];
    let (first, second) = (spes[0].events()?, spes[1].events()?);
    spes.iter().try_for_each(|spe| spe.start(()))?;
    for (word, asked) in (0..).zip([1, 0, 0, 1]) {
        spes[asked].inbound().send(word)?;
        let (answered, event) = select! {
            recv(first) -> event => (0, event),
            recv(second) -> event => (1, event),
            default(LONG) => panic!("no event came"),
        };
        assert!(answered == asked && matches!(event, Ok(Event::Interrupt(echoed)) if echoed == word));
    }
    Ok(())
}

#[test]
fn a_word_written_before_anybody_listened_is_the_first_event() -> Result<()> {
    let spe = loaded("set $SPU_WrOutIntrMbox, 8")?;
    spe.run(())?.success()?;
    assert!(matches!(spe.events()?.recv_timeout(LONG), Ok(Event::Interrupt(8))));
    Ok(())
}

#[test]
fn a_refused_word_is_followed_by_one_event_once_there_is_room() -> Result<()> {
    let spe = loaded("rdch $9, $SPU_RdSigNotify1; 1: rdch $9, $SPU_RdInMbox; br 1b")?;
    let events = spe.events()?;
    spe.start(())?;
    while spe.inbound().try_send(0)? {}
    assert!(events.recv_timeout(SHORT).is_err());
    spe.signal(Signal::One, 1)?;
    assert!(matches!(events.recv_timeout(LONG), Ok(Event::InboundRoom)));
    assert!(events.recv_timeout(SHORT).is_err());
    Ok(())
}

#[test]
fn a_slow_reader_holds_the_spu_back_and_loses_nothing() -> Result<()> {
    let spe = loaded("il $9, 0; 1: wrch $SPU_WrOutIntrMbox, $9; ai $9, $9, 1; br 1b")?;
    let events = spe.events()?;
    spe.start(())?;
    while events.len() < 1024 {
        thread::sleep(SHORT);
    }
    thread::sleep(SHORT);
    assert_eq!(events.len(), 1024);
    for expected in 0..3000 {
        assert!(matches!(events.recv_timeout(LONG), Ok(Event::Interrupt(word)) if word == expected));
    }
    Ok(())
}
