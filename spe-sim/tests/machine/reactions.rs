//! What a waiting SPU would do at once on a Cell has happened before the host's next look.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use spe_sim::internal::Change;
use spe_sim::{Ea, Options, Signal, SpeHandle, Stop, System};

use crate::rig::{exits, on_both_engines, seeded, spawn, started};

const ROUNDS: u32 = 50;

/// Runs `host` beside an SPU that repeats `body`. In it, `ready CHANNEL` waits by blocking or by polling.
fn beside(body: &str, host: impl Fn(&SpeHandle)) {
    for ready in ["", "1: rchcnt $70, \\channel; brz $70, 1b"] {
        on_both_engines(|options| {
            for options in [seeded(options.clone(), 1), options] {
                let system = System::new(options);
                let source =
                    format!(".macro ready channel\n{ready}\n.endm\nset $ch30, 0\nagain: {body}\nbr again");
                let (spe, _token) = (started(&system, &source, [Ea(0); 2]), system.host());
                let (handle, run) = (spe.handle(), spawn(spe));
                system.wait_until(None, || handle.read_interrupt());
                (0..ROUNDS).for_each(|_| host(&handle));
                handle.request_stop();
                assert!(matches!(run.join().unwrap(), Stop::Requested));
            }
        });
    }
}

fn read(spe: &SpeHandle) -> Option<u32> {
    spe.try_after_reaction(|| spe.read_outbound())
}

#[test]
fn the_outbound_mailbox_is_refilled() {
    let body = "ready $ch29; rdch $5, $ch29; .irp n, 1, 2, 3; ready $ch28; set $ch28, \\n; .endr";
    beside(body, |spe| {
        assert!(spe.write_inbound(0));
        assert_eq!([(); 4].map(|()| read(spe)), [Some(1), Some(2), Some(3), None]);
    });
}

#[test]
fn the_inbound_mailbox_is_emptied() {
    beside("ready $ch29; rdch $5, $ch29", |spe| {
        assert!(
            (0..9).all(|word| spe.try_after_reaction(|| spe.write_inbound(word).then_some(())).is_some())
        );
        assert_eq!(spe.inbound_free_after_reaction(), 4);
    });
}

#[test]
fn no_signal_overwrites_one_that_the_spu_was_waiting_for() {
    let body = "il $6, 0; .rept 4; ready $ch3; rdch $5, $ch3; a $6, $6, $5; .endr; out $6";
    beside(body, |spe| {
        [1, 20, 300, 4000].into_iter().for_each(|word| spe.signal_after_reaction(Signal::One, word));
        assert_eq!(read(spe), Some(4321));
    });
}

#[test]
fn a_look_does_not_wait_for_an_spu_that_is_computing() {
    beside("br again", |spe| {
        spe.signal(Signal::One, 1);
        assert_eq!(read(spe), None);
        assert!(spe.has_reacted());
    });
}

/// Holds the calling thread until another has waited twice on `barrier`.
fn hold(barrier: &Barrier) {
    barrier.wait();
    barrier.wait();
}

#[test]
fn a_third_thread_that_awaits_a_reaction_sleeps_instead_of_spinning() {
    let system = System::new(Options::default());
    let (spe, _token) = (started(&system, "set $ch28, 1", [Ea(0); 2]), system.host());
    let (handle, spu) = (spe.handle(), Arc::new(Barrier::new(2)));
    // The SPU cannot react while its thread is held in the listener.
    let held_spu = spu.clone();
    assert!(handle.listen(move |_, change| {
        if matches!(change, Change::OutboundWritten) {
            hold(&held_spu);
        }
    }));
    let run = spawn(spe);
    spu.wait();
    handle.signal(Signal::One, 1);

    let (spinners, mut times) = (Barrier::new(3), Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..2 {
            // A thread counts as waiting from its second attempt on.
            let mut attempts = 0;
            let attempt = || hold(&spinners);
            let handle = &handle;
            scope.spawn(move || {
                handle.try_after_reaction(|| {
                    attempts += 1;
                    (attempts == 2).then(attempt)
                })
            });
        }
        spinners.wait();
        handle.try_after_reaction(|| {
            times.push(Instant::now());
            (times.len() == 3).then_some(())
        });
        spinners.wait();
    });
    spu.wait();
    exits(run.join().unwrap());
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_micros(150)), "{times:?}");
    assert!(times.len() >= 2);
}
