//! Watchpoints.

use super::{FACTORIAL, FIRST, debug, debug_with, watch_hit};
use crate::dwarf::Address;
use crate::engine::{Access, Cause, Motion, PointOptions, Reason, Watch, WatchKind};

#[test]
fn a_watched_word_stops_for_a_store_and_for_a_get_which_is_named() {
    let source = "il $9, 6\n stqd $9, 0($8)\n stored: nop\n transfer GET, 16, 3\n await 8\n stop 0x2000";
    for options in ["", "--dma late", "--seed 5"] {
        debug_with(options, 1, &format!("ila $8, 0x8000\n {source}"), |rig| {
            rig.watch(0x8004, WatchKind::Write);
            let hit = watch_hit(rig.go(Motion::Continue));
            let Cause::Instruction(site) = &hit.cause else { panic!("{hit:?}") };
            assert_eq!(
                (rig.text_at(site), &hit.old[..], &hit.new[..]),
                ("stqd $9, 0($8)", &[0; 4][..], &[0, 0, 0, 6][..])
            );
            rig.assert_at("stored");

            let hit = watch_hit(rig.go(Motion::Continue));
            let Cause::Dma { site, .. } = &hit.cause else { panic!("{hit:?}") };
            assert_eq!((rig.text_at(site), &hit.new[..]), ("transfer GET, 16, 3", &[0xA5; 4][..]));
            let text = hit.cause.to_string();
            assert!(
                text.starts_with("get of 16 bytes from 0x")
                    && text.contains("0x8000 (tag 3), issued at input.s:")
            );
            assert_eq!(rig.run_to_exit(), 0);
        });
    }
}

#[test]
fn each_kind_stops_for_its_own_accesses() {
    let source = "lqa $9, 0x8000\n stqa $9, 0x8000\n transfer PUT, 16\n stqa $3, 0x8000\n stqa $3, 0x8010\n stop 0x2000";
    let expected = [
        (WatchKind::Write, &[Access::Write][..]),
        (WatchKind::Read, &[Access::Read, Access::Read]),
        (WatchKind::Access, &[Access::Read, Access::Write, Access::Read, Access::Write]),
    ];
    for (kind, accesses) in expected {
        debug(source, |rig| {
            rig.watch(0x8000, kind);
            for access in accesses {
                assert_eq!(watch_hit(rig.go(Motion::Continue)).access, *access);
            }
            assert_eq!(rig.run_to_exit(), 0);
        });
    }
}

#[test]
fn a_library_call_is_seen_and_the_debuggers_own_write_is_not() {
    // getchar, whose result replaces the first word of its block.
    debug("nop\n stop 0x2100\n .long 20 << 24 | 0x8000\n stop 0x2000", |rig| {
        rig.watch(0x8000, WatchKind::Access);
        rig.go(Motion::StepInstruction);
        rig.debugger.write_memory(FIRST, 0x8000, &[1; 4]).unwrap();
        let hit = watch_hit(rig.go(Motion::Continue));
        assert!(matches!(hit.cause, Cause::LibraryCall), "{hit:?}");
        assert_eq!((hit.old, hit.new), (vec![1; 4], b"\0\0\0x".to_vec()));
    });
}

#[test]
fn another_spes_put_is_seen() {
    let source = "
            brnz $4, send
    poll:   lqa $9, 0x9000
            brz $9, poll
            stop 0x2000
    send:   stqa $4, 0x8000
            ila $9, 0x9000
            a $9, $9, $5
            transfer PUT, 16, 0, $9
            await
            stop 0x2000";
    debug_with("--seed 2", 2, source, |rig| {
        rig.watch(0x9000, WatchKind::Write);
        rig.debugger.resume(FIRST, Motion::Continue).unwrap();
        let (thread, reason) = rig.stop();
        let hit = watch_hit(reason);
        assert!(thread == FIRST && matches!(hit.cause, Cause::Outside) && hit.new == [0, 0, 0, 1], "{hit:?}");
    });
}

#[test]
fn a_watchpoint_on_a_local_ends_with_its_own_frame() {
    debug(FACTORIAL, |rig| {
        rig.break_with("inner", PointOptions { ignore: 1, temporary: true, ..Default::default() });
        rig.go(Motion::Continue);
        let watch = Watch {
            expression: "n".into(),
            address: Address::Local(rig.state().sp() + 32),
            len: 4,
            kind: WatchKind::Write,
        };
        let id = rig.debugger.add_watchpoint(watch, Some((FIRST, 0)), PointOptions::default()).unwrap().id;
        assert!(matches!(rig.go(Motion::Continue), Reason::WatchOutOfScope(ended) if ended == [id]));
        assert_eq!((rig.register(3), rig.debugger.points().len()), (24, 0));
    });
}
