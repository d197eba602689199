//! Several SPEs.

use spe_isa::channel::SPU_RD_IN_MBOX;

use super::{COUNTER, FIRST, Rig, debug_with, exception};
use crate::dwarf::Target;
use crate::engine::{ExceptionKind, Motion, PointOptions, ThreadId, ThreadStatus};

#[test]
fn every_thread_reports_its_own_hit_of_a_breakpoint() {
    for options in ["", "--seed 3", "--timing"] {
        debug_with(
            options,
            4,
            &format!("transfer GET, 16; await {}", COUNTER.replace("100000", "3000")),
            |rig| {
                assert_eq!(rig.debugger.threads().len(), 4);
                rig.break_at("done");
                let mut stopped: Vec<u32> = Vec::new();
                while stopped.len() < 4 {
                    rig.debugger.resume(FIRST, Motion::Continue).unwrap();
                    let (thread, _) = rig.stop();
                    assert_eq!(rig.debugger.state(thread).unwrap().register(4).preferred() + 1, thread.0);
                    stopped.push(thread.0);
                }
                stopped.sort_unstable();
                assert_eq!((stopped, rig.run_to_exit()), (vec![1, 2, 3, 4], 7));
            },
        );
    }
}

#[test]
fn a_blocked_thread_can_be_examined_changed_and_stepped() {
    let source = "brnz $4, spin\n wait: rdch $9, $SPU_RdInMbox\n a $9, $9, $10\n added: nop\n spin: br spin";
    for options in ["", "--seed 1"] {
        debug_with(options, 2, source, |rig| {
            rig.debugger.resume(FIRST, Motion::Continue).unwrap();
            while rig.debugger.threads()[0].status != (ThreadStatus::Blocked { channel: SPU_RD_IN_MBOX }) {
                std::thread::yield_now();
            }
            rig.debugger.interrupter().interrupt();
            assert_eq!(rig.stop().0, ThreadId(2));
            rig.assert_at("wait");
            rig.set_register(10, 40);
            assert!(rig.debugger.act_as_host(FIRST).unwrap().write_inbound(2));
            rig.go(Motion::StepInstruction);
            rig.go(Motion::StepInstruction);
            rig.assert_at("added");
            assert_eq!(rig.register(9), 42);
        });
    }
}

#[test]
fn a_deadlock_is_reported_once_and_mail_ends_it() {
    for options in ["", "--seed 1"] {
        debug_with(options, 3, "rdch $9, $SPU_RdInMbox\n rdch $9, $SPU_RdInMbox\n stop 0x2000", |rig| {
            let deadlock = exception(rig.go(Motion::Continue));
            assert!(deadlock.kind == ExceptionKind::Deadlock && deadlock.report.contains("of 3 SPEs"));
            for thread in rig.debugger.threads() {
                assert!(rig.debugger.act_as_host(thread.id).unwrap().write_inbound(1));
            }
            assert_eq!(exception(rig.go(Motion::Continue)).site.address, rig.image.entry() + 4);
            assert_eq!(rig.run_to_exit(), 125);
        });
    }
}

#[test]
fn stopping_and_stepping_leave_a_seeds_schedule_as_it_was() {
    // Adds to a shared word with no lock, so the sum of what each SPE saw depends on every turn.
    let source = "
            il $11, 300
    again:  transfer GET, 16
            await
            lqa $9, 0x8000
            a $20, $20, $9
    add:    ai $9, $9, 1
            stqa $9, 0x8000
            transfer PUT, 16
            await
            ai $11, $11, -1
            brnz $11, again
    done:   stop 0x2000";
    let sums = |rig: &mut Rig, stops: usize| {
        rig.debugger.start().unwrap();
        let breakpoint = rig.break_at("add");
        for _ in 0..stops {
            rig.debugger.resume(FIRST, Motion::Continue).unwrap();
            let (thread, _) = rig.stop();
            rig.debugger.resume(thread, Motion::Next { frame: 0 }).unwrap();
            rig.stop();
        }
        rig.debugger.delete_point(breakpoint).unwrap();
        rig.break_with("done", PointOptions { temporary: true, ..Default::default() });
        rig.go(Motion::Continue);
        let states = (1..=3).map(|id| rig.debugger.state(ThreadId(id)).unwrap());
        states.map(|state| (state.instructions(), state.register(20).preferred())).collect::<Vec<_>>()
    };
    debug_with("--seed 9", 3, source, |rig| assert_eq!(sums(rig, 0), sums(rig, 40)));
}

#[test]
fn a_detached_program_runs_to_its_end() {
    debug_with("", 2, COUNTER, |rig| {
        rig.break_at("test");
        rig.go(Motion::Continue);
        assert_eq!(rig.debugger.detach().map(|ending| ending.status), Some(7));
    });
}
