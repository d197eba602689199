//! Going backward.

use super::{FACTORIAL, FIRST, Rig, debug, watch_hit};
use crate::dwarf::Target;
use crate::engine::{Cause, Error, HistoryLimit, Motion, PointOptions, Reason, WatchKind};

/// The thread's registers, and the memory that the tests use.
fn registers_and_memory(rig: &Rig) -> (spe_sim::internal::Processor, Vec<u8>) {
    let mut memory = vec![0; 64];
    rig.state().read_ls(0x8000, &mut memory);
    (rig.state().processor().clone(), memory)
}

#[test]
fn stepping_back_retraces_channels_dma_and_library_calls_without_repeating_them() {
    let source = "
            rchcnt $8, $SPU_RdInMbox
            rdch $9, $SPU_RdInMbox
            rchcnt $10, $SPU_RdInMbox
            channel $SPU_WrDec, 100000
            rdch $11, $SPU_RdDec
            transfer GET, 32
            await
            lqa $12, 0x8010
            stop 0x2100
            .long 20 << 24 | 0x8000
            lqa $13, 0x8000
            wrch $SPU_WrOutMbox, $13
    done:   stop 0x2000";
    debug(source, |rig| {
        let host = rig.debugger.act_as_host(FIRST).unwrap();
        assert!(host.write_inbound(21));
        let mut states = vec![registers_and_memory(rig)];
        while rig.state().pc() != rig.address("done") {
            rig.go(Motion::StepInstruction);
            states.push(registers_and_memory(rig));
        }
        assert_eq!(host.read_outbound(), Some(b'x'.into()));
        for expected in states.iter().rev().skip(1) {
            assert!(matches!(rig.back(Motion::StepInstruction), Reason::Stepped));
            assert_eq!(registers_and_memory(rig), *expected);
        }
        assert!(matches!(rig.back(Motion::StepInstruction), Reason::HistoryBegins(HistoryLimit::Start)));
        assert_eq!(rig.debugger.write_memory(FIRST, 0, &[0]), Err(Error::InThePast(FIRST)));
        assert!(matches!(rig.go(Motion::Continue), Reason::HistoryEnds));
        assert_eq!((Some(registers_and_memory(rig)), host.read_outbound()), (states.pop(), None));
        assert_eq!(rig.run_to_exit(), 0);
    });
}

#[test]
fn reverse_continue_finds_a_breakpoint_in_an_earlier_interval() {
    let source = "
    outer:  ai $20, $20, 1
    mark:   ilhu $11, 0x11
    again:  ai $11, $11, -1
            brnz $11, again
            ceqi $12, $20, 2
            brz $12, outer
    done:   stop 0x2000";
    debug(source, |rig| {
        rig.run_to("done");
        rig.break_at("mark");
        for round in [2, 1] {
            assert!(matches!(rig.back(Motion::Continue), Reason::Breakpoint { .. }));
            assert_eq!(rig.register(20), round);
        }
        assert!(matches!(rig.go(Motion::Continue), Reason::Breakpoint { .. }));
        assert_eq!(rig.register(20), 2);
    });
}

#[test]
fn a_watchpoint_leads_back_to_each_write() {
    let source = "il $9, 6\n store: stqa $9, 0x8000\n transfer GET, 16\n await\n done: stop 0x2000";
    debug(source, |rig| {
        rig.run_to("done");
        rig.watch(0x8000, WatchKind::Write);
        let hit = watch_hit(rig.back(Motion::Continue));
        assert!(matches!(&hit.cause, Cause::Dma { site, .. } if site.address == rig.state().pc()), "{hit:?}");
        assert_eq!((hit.old, hit.new, rig.state().word(0x8000)), (vec![0xA5; 4], vec![0, 0, 0, 6], 6));
        watch_hit(rig.back(Motion::Continue));
        rig.assert_at("store");
        assert_eq!(watch_hit(rig.go(Motion::Continue)).new, [0, 0, 0, 6]);
    });
}

#[test]
fn reverse_next_and_finish_count_recursive_calls() {
    debug(FACTORIAL, |rig| {
        rig.break_with("after", PointOptions { ignore: 2, temporary: true, ..Default::default() });
        rig.go(Motion::Continue);
        assert_eq!(rig.register(3), 6);
        rig.back(Motion::Next { frame: 0 });
        rig.assert_at("inner");
        assert_eq!(rig.register(3), 3);
        rig.go(Motion::NextInstruction);
        rig.back(Motion::Step);
        rig.assert_at("return");
        for argument in [3, 4, 5] {
            rig.back(Motion::Finish { frame: 0 });
            assert_eq!(rig.register(3), argument);
        }
        rig.assert_at("call");
    });
}

#[test]
fn reverse_next_undoes_a_long_loop_of_calls_on_one_line() {
    let source = "
    first:  il $11, 10000; again: brsl $0, count; ai $11, $11, -1; brnz $11, again
    done:   stop 0x2000
    count:  ai $10, $10, 1
            bi $0";
    debug(source, |rig| {
        rig.run_to("done");
        rig.back(Motion::Next { frame: 0 });
        rig.assert_at("first");
    });
}

#[test]
fn history_holds_the_users_own_changes() {
    debug("il $9, 1\n nop\n edit: a $9, $9, $9\n nop\n done: stop 0x2000", |rig| {
        rig.run_to("edit");
        rig.set_register(9, 20);
        rig.run_to("done");
        let values = [(); 3].map(|()| {
            rig.back(Motion::StepInstruction);
            rig.register(9)
        });
        assert_eq!(values, [40, 20, 1]);
    });
}

#[test]
fn history_ends_where_a_write_that_left_no_trace_was_read() {
    debug("nop\n load: lqa $9, 0x8000\n nop\n done: stop 0x2000", |rig| {
        rig.run_to("load");
        // SAFETY: the address is within local store, which the handle keeps alive.
        unsafe { rig.debugger.act_as_host(FIRST).unwrap().ls_ptr().add(0x8000).write(1) };
        rig.run_to("done");
        assert!(matches!(
            rig.back(Motion::StepInstruction),
            Reason::HistoryBegins(HistoryLimit::OutsideWrite)
        ));
        rig.assert_at("done");
    });
}

#[test]
fn old_history_gives_way_to_new() {
    let source =
        "il $11, 6000\n again: transfer GET, 0x4000\n ai $11, $11, -1\n brnz $11, again\n done: stop 0x2000";
    debug(source, |rig| {
        rig.run_to("done");
        assert!(matches!(rig.back(Motion::Continue), Reason::HistoryBegins(HistoryLimit::Memory)));
        assert!((3500..4500).contains(&rig.register(11)), "{}", rig.register(11));
        rig.debugger.set_recording(false);
        assert_eq!(rig.debugger.reverse(FIRST, Motion::Continue), Err(Error::NotRecording));
        rig.assert_at("done");
    });
}
