//! Breakpoints, steps, changes and exceptions in one thread.

use std::time::Duration;

use spe_sim::FaultKind;

use super::{COUNTER, FACTORIAL, FIRST, debug, debug_with, exception};
use crate::dwarf::Place;
use crate::engine::{Error, Exception, ExceptionKind, Location, Motion, PointId, PointOptions, Reason};

const NEXT: Motion = Motion::Next { frame: 0 };

#[test]
fn a_breakpoint_in_a_hot_loop_stops_at_the_hit_after_those_ignored() {
    debug(COUNTER, |rig| {
        let id = rig.break_with("test", PointOptions { ignore: 5000, ..Default::default() });
        for count in [5001, 5002] {
            let Reason::Breakpoint { points, .. } = rig.go(Motion::Continue) else { panic!() };
            assert_eq!((points[0].id, points[0].hits, rig.register(10)), (id, count, count as u32));
        }
        rig.debugger.change_point(id, |options| options.disabled = true).unwrap();
        assert_eq!(rig.run_to_exit(), 7);
        assert_eq!(rig.debugger.state(FIRST).err(), Some(Error::NotStarted));
    });
}

#[test]
fn a_restart_keeps_breakpoints_and_clears_their_hits() {
    debug(&format!("first: nop {COUNTER}"), |rig| {
        rig.break_at("first");
        rig.break_at("test");
        for _ in 0..2 {
            for label in ["first", "test", "test"] {
                rig.go(Motion::Continue);
                rig.assert_at(label);
            }
            assert_eq!(rig.debugger.points().iter().map(|point| point.hits).collect::<Vec<_>>(), [1, 2]);
            assert_eq!(rig.debugger.start(), Ok(FIRST));
        }
        rig.debugger.kill();
        assert!(!rig.debugger.is_alive() && rig.debugger.wait(None).is_none());
    });
}

#[test]
fn a_bad_location_is_refused_and_takes_no_number() {
    debug(COUNTER, |rig| {
        let mut set = |location| rig.debugger.add_breakpoint(location, PointOptions::default());
        let error = set(Location::Function("absent".into())).unwrap_err();
        assert_eq!(error.to_string(), "Function \"absent\" not defined.");
        let odd = Location::Address(Place { address: 2, overlay: None });
        assert_eq!(set(odd).unwrap_err(), Error::BadAddress(2));
        assert_eq!(set(Location::Function("done".into())).unwrap().id, PointId(1));
    });
}

#[test]
fn stepi_enters_a_call_and_nexti_passes_a_recursive_one() {
    debug(FACTORIAL, |rig| {
        rig.go(Motion::StepInstruction);
        rig.go(Motion::StepInstruction);
        rig.assert_at("factorial");
        rig.run_to("inner");
        assert!(matches!(rig.go(Motion::NextInstruction), Reason::Stepped));
        rig.assert_at("after");
        assert_eq!(rig.register(3), 24);
    });
}

#[test]
fn finish_returns_from_the_chosen_frame_of_a_recursion() {
    debug(FACTORIAL, |rig| {
        rig.break_with("inner", PointOptions { ignore: 2, temporary: true, ..Default::default() });
        rig.go(Motion::Continue);
        assert!(matches!(rig.go(Motion::Finish { frame: 1 }), Reason::Finished));
        assert_eq!(rig.register(3), 24);
        rig.go(Motion::Finish { frame: 0 });
        rig.assert_at("back");
        assert_eq!(rig.debugger.resume(FIRST, Motion::Finish { frame: 0 }), Err(Error::OutermostFrame));
    });
}

#[test]
fn until_waits_for_its_own_frame_and_advance_does_not() {
    debug(FACTORIAL, |rig| {
        let location = || Location::Function("after".into());
        rig.run_to("inner");
        rig.go(Motion::UntilLocation { frame: 0, location: location() });
        assert_eq!(rig.register(3), 24);
        rig.debugger.start().unwrap();
        rig.run_to("inner");
        rig.go(Motion::Advance { frame: 0, location: location() });
        assert_eq!(rig.register(3), 1);
    });
}

#[test]
fn a_breakpoint_inside_a_call_ends_next() {
    debug(FACTORIAL, |rig| {
        rig.run_to("call");
        rig.break_at("return");
        assert!(matches!(rig.go(NEXT), Reason::Breakpoint { .. }));
        rig.assert_at("return");
    });
}

#[test]
fn next_runs_a_whole_loop_on_one_line_and_until_finishes_a_longer_one() {
    let one_line = "ilhu $11, 0x10
                    again: ai $10, $10, 1; ceq $12, $10, $11; brz $12, again
                    done: stop 0x2000";
    debug(one_line, |rig| {
        rig.go(NEXT);
        rig.go(NEXT);
        rig.assert_at("done");
        assert_eq!(rig.register(10), 0x10_0000);
    });
    debug(COUNTER, |rig| {
        rig.run_to("test");
        rig.go(NEXT);
        rig.go(Motion::Until { frame: 0 });
        rig.assert_at("done");
    });
}

#[test]
fn changed_registers_memory_and_code_take_effect() {
    debug(COUNTER, |rig| {
        rig.break_with("test", PointOptions { ignore: 3000, temporary: true, ..Default::default() });
        rig.go(Motion::Continue);
        rig.set_register(11, 63_001);
        let by_three = spe_isa::assemble("ai $10, $10, 3").unwrap();
        rig.debugger.write_memory(FIRST, rig.address("again"), &by_three.memory()[..4]).unwrap();
        let before = rig.state().instructions();
        rig.run_to("done");
        assert_eq!((rig.register(10), rig.state().instructions() - before), (63_001, 60_002));
    });
}

#[test]
fn an_interrupter_breaks_into_an_endless_loop() {
    debug("again: ai $10, $10, 1; br again", |rig| {
        let interrupter = rig.debugger.interrupter();
        interrupter.interrupt();
        rig.debugger.resume(FIRST, Motion::Continue).unwrap();
        assert!(rig.debugger.wait(Some(Duration::from_millis(30))).is_none());
        assert_eq!(rig.debugger.state(FIRST).err(), Some(Error::Running));
        std::thread::spawn(move || interrupter.interrupt());
        assert!(matches!(rig.stop().1, Reason::Interrupted));
        assert_eq!(rig.register(10), rig.state().instructions().div_ceil(2) as u32);
    });
}

#[test]
fn a_breakpoint_can_be_set_while_the_program_runs() {
    debug("again: ai $10, $10, 1; test: br again", |rig| {
        rig.debugger.resume(FIRST, Motion::Continue).unwrap();
        assert!(rig.debugger.wait(Some(Duration::from_millis(30))).is_none());
        rig.break_at("test");
        assert!(matches!(rig.stop().1, Reason::Breakpoint { .. }));
    });
}

#[test]
fn a_fault_stops_at_its_line_and_then_ends_the_program() {
    debug("il $10, 9\n transfer GET, 24\n stop 0x2000", |rig| {
        let Exception { kind, report, site } = exception(rig.go(Motion::Continue));
        assert!(
            matches!(kind, ExceptionKind::Fault(FaultKind::Dma { .. })) && report.contains("24"),
            "{report}"
        );
        assert_eq!((rig.text_at(&site), rig.register(10)), ("transfer GET, 24", 9));
        assert_eq!(rig.state().backtrace().frames[0].pc(), site.address);
        assert_eq!(rig.run_to_exit(), 125);
    });
}

#[test]
fn a_program_goes_on_after_its_own_trap_and_after_a_mended_fault() {
    debug("stopd 0, 0, 0\n bad: .long 0x00800000\n stop 0x2003", |rig| {
        assert_eq!(exception(rig.go(Motion::Continue)).kind, ExceptionKind::Trap);
        assert_eq!(exception(rig.go(Motion::Continue)).site.address, rig.address("bad"));
        let nop = spe_isa::assemble("nop").unwrap();
        rig.debugger.write_memory(FIRST, rig.address("bad"), &nop.memory()[..4]).unwrap();
        assert_eq!(rig.run_to_exit(), 3);
    });
}

#[test]
fn a_finding_stops_before_the_racing_store_and_the_program_goes_on() {
    debug_with("--check", 1, "transfer GET, 16\n racing: stqa $3, 0x8000\n await\n stop 0x2004", |rig| {
        let Exception { kind, report, .. } = exception(rig.go(Motion::Continue));
        assert!(kind == ExceptionKind::Finding && report.contains("DMA race"), "{report}");
        rig.assert_at("racing");
        assert_eq!(rig.run_to_exit(), 4);
    });
}

#[test]
fn the_queue_and_the_mail_are_shown() {
    let source = "transfer GET, 32, 5\n channel $SPU_WrOutMbox, 77\n here: await 1 << 5\n stop 0x2000";
    debug_with("--dma late", 1, source, |rig| {
        rig.run_to("here");
        assert!(rig.debugger.act_as_host(FIRST).unwrap().write_inbound(8));
        let state = rig.debugger.channels(FIRST).unwrap().state;
        assert_eq!((state.outbound, state.inbound), (Some(77), vec![8]));
        assert_eq!(state.queue.iter().map(|(it, _)| (it.tag.0, it.size)).collect::<Vec<_>>(), [(5, 32)]);
    });
}

#[test]
fn next_lets_an_interrupt_handler_run_unseen() {
    let source = "
            channel $SPU_WrEventAck, 0x20
            ai $20, $20, 1
            irete
    _start: channel $SPU_WrEventMask, 0x20
            channel $SPU_WrDec, 2
            ila $9, wait
            bie $9
    wait:   ai $10, $10, 1; ceqi $12, $10, 60; brz $12, wait
    done:   stop 0x2000
            .global _start";
    debug_with("--seed 1", 1, &format!("rdch $70, $SPU_RdEventStat {source}"), |rig| {
        rig.run_to("wait");
        assert_eq!(rig.register(20), 0);
        rig.go(NEXT);
        rig.assert_at("done");
        assert_eq!(rig.register(20), 1);
        rig.back(Motion::Continue);
        rig.run_to("done");
        assert_eq!(rig.register(20), 1);
    });
}

#[test]
fn an_interrupt_is_not_lost_at_a_stop_that_is_passed_over() {
    debug(COUNTER, |rig| {
        rig.break_at("test");
        rig.go(Motion::Continue);
        rig.debugger.interrupter().interrupt();
        rig.debugger.continue_motion(FIRST).unwrap();
        assert!(matches!(rig.stop().1, Reason::Interrupted));
    });
}
