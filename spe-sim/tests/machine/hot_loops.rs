//! Loops that run long enough to be compiled, to keep their locks and to be found idle. None of that may show.

use spe_sim::{Ea, Signal, Stop, System};

use crate::rig::{Rig, exits, on_both_engines, spawn, started, word_at};

/// `body`, 20,000 times, with the rounds that are left in `$6`.
fn repeat(body: &str) -> String {
    format!("il $6, 20000\nagain: {body}\nai $6, $6, -1; brnz $6, again\n")
}

#[test]
fn tag_waits_leave_their_mask_status_and_event() {
    let wait = "wrch $MFC_WrTagMask, $6; set $MFC_WrTagUpdate, 2; rdch $5, $MFC_RdTagStat; ceq $5, $5, $6; heqi $5, 0";
    // The event is cleared each round, and must be back after the next wait.
    let event =
        "rchcnt $5, $SPU_RdEventStat; heqi $5, 0; rdch $5, $SPU_RdEventStat; wrch $SPU_WrEventAck, $5";
    let unread = "rchcnt $5, $MFC_RdTagStat; heqi $5, 1; wrch $MFC_WrTagMask, $6; set $MFC_WrTagUpdate, 1
                  rchcnt $5, $MFC_RdTagStat; heqi $5, 0; set $MFC_WrTagMask, 0; rdch $5, $MFC_RdTagStat
                  ceq $5, $5, $6; heqi $5, 0";
    on_both_engines(|options| {
        for (body, mask) in
            [(wait.to_owned(), 1), (format!("{wait}; {wait}; {event}"), 1), (format!("{wait}; {unread}"), 0)]
        {
            let source = format!(
                "set $SPU_WrEventMask, 1; {} show $MFC_RdTagMask; count $MFC_RdTagStat",
                repeat(&body)
            );
            assert_eq!(Rig::new(options.clone(), &source).finish(), [mask, 0], "{body}");
        }
    });
}

#[test]
fn a_count_shows_mail_as_soon_as_anything_else_does() {
    // The host sends a signal, then mail, then a flag in local store. Whichever is seen, the earlier ones must be.
    let source = "set $SPU_WrEventMask, 0x10; il $6, 0
        round: ai $6, $6, 1; out $6
        poll:  lqa $7, 0x4000; ceq $7, $7, $6; rchcnt $8, $SPU_RdEventStat; rchcnt $9, $SPU_RdInMbox
               rchcnt $10, $SPU_RdSigNotify1
               andi $11, $7, 1; clgt $12, $11, $8; clgt $13, $8, $9; clgt $14, $9, $10
               or $12, $12, $13; or $12, $12, $14; heqi $12, -1; brz $7, poll
               rdch $5, $SPU_RdInMbox; rdch $5, $SPU_RdSigNotify1; rdch $5, $SPU_RdEventStat
               wrch $SPU_WrEventAck, $5; ceqi $5, $6, 40; brz $5, round";
    on_both_engines(|options| {
        let system = System::new(options);
        let (spe, mut host) = (started(&system, source, [Ea(0); 2]), system.host());
        let (handle, thread) = (spe.handle(), spawn(spe));
        for round in 1..=40u32 {
            host.wait_until(|| handle.read_outbound()).unwrap();
            handle.signal(Signal::One, 1);
            assert!(handle.write_inbound(1));
            handle.write_ls(0x4000, &round.to_be_bytes());
        }
        exits(thread.join().unwrap());
    });
}

#[test]
fn a_decrementer_that_is_read_all_the_time_never_goes_back_and_stops_when_told() {
    let falls = "rdch $5, $SPU_RdDec; clgt $8, $5, $7; heqi $8, -1; lr $7, $5";
    let now_and_then = "andi $8, $6, 255; brnz $8, 1f; dma GET, 0x4000, 0, 16; 1: nop";
    let source = format!(
        "il $7, -1; wrch $SPU_WrDec, $7; {} out $7; set $SPU_WrEventAck, 0x20; rdch $7, $SPU_RdDec
         il $6, 20000; still: rdch $5, $SPU_RdDec; ceq $5, $5, $7; heqi $5, 0; ai $6, $6, -1; brnz $6, still",
        repeat(&format!("{falls}; {now_and_then}"))
    );
    on_both_engines(|options| assert_ne!(Rig::new(options, &source).finish(), [u32::MAX]));
}

#[test]
fn an_spe_that_has_put_and_then_only_computes_holds_nobody_up() {
    let puts = repeat("stqa $6, 0x4000; dma PUT, 0x4000, 0, 16");
    let source = format!("{puts} il $6, -1; stqa $6, 0x4000; dma PUT, 0x4000, 0, 16; spin: br spin");
    on_both_engines(|options| {
        let system = System::new(options);
        let buffer = system.allocate(128).unwrap();
        let spe = started(&system, &source, [buffer.ea(); 2]);
        let (handle, thread) = (spe.handle(), spawn(spe));
        // Local store is read without the buffer's lock, which is thus still kept when the puts are over.
        let mut word = [0; 4];
        while word != [0xFF; 4] {
            handle.read_ls(0x4000, &mut word);
            std::thread::yield_now();
        }
        while word_at(&buffer, 0) != u32::MAX {}
        exits(started(&system, "dma GETLLAR, 0x4000, 0; dma PUTLLC, 0x4000, 0", [buffer.ea(); 2]).run());
        handle.request_stop();
        assert!(matches!(thread.join().unwrap(), Stop::Requested));
    });
}

#[test]
fn a_list_that_leaves_the_fast_case_moves_each_element_once() {
    // Each list has small elements, an empty one, one that crosses 16 KiB, and a stall.
    let elements =
        [(4, 0x104), (16, 0x200), (0, 0), (1, 0x303), (64, 0x3FE0), (0x8000_0020, 0x400), (8, 0x508)];
    let source = repeat(
        "il $9, 0; dma GET + LIST, 0x4000, 0x3000, 56, 0, $9; rdch $5, $MFC_RdListStallStat
         wrch $MFC_WrListStallAck, $9; wait",
    );
    on_both_engines(|options| {
        let mut rig = Rig::new(options, &source);
        rig.write_list(0x3000, &elements);
        rig.finish();
        let words = [0x4004, 0x4010, 0x4020, 0x4030, 0x4070, 0x4098].map(|address| rig.ls_word(address));
        assert_eq!(words, [0x104, 0x200, 0, 0x3FE0, 0x400, 0x508]);
        assert_eq!((rig.spe.stats().dma_commands, rig.spe.stats().dma_bytes), (20_000, 20_000 * 125));
    });
}

const RESERVE: &str = "dma GETLLAR, 0x4000, 0; rdch $5, $ch27; lqa $7, 0x4000";

#[test]
fn six_spes_keep_in_step_at_a_spinning_barrier() {
    let source = format!(
        "il $6, 0
         round: {RESERVE}; clgt $8, $6, $7; heqi $8, -1; ai $7, $7, 1; stqa $7, 0x4000
                dma PUTLLC, 0x4000, 0; rdch $5, $ch27; brnz $5, round; ai $6, $6, 6
         wait:  {RESERVE}; clgt $8, $6, $7; brnz $8, wait
                il $8, 600; ceq $8, $8, $6; brz $8, round"
    );
    on_both_engines(|options| {
        let system = System::new(options);
        let buffer = system.allocate(128).unwrap();
        let threads = [(); 6].map(|()| spawn(started(&system, &source, [buffer.ea(); 2])));
        threads.into_iter().for_each(|thread| exits(thread.join().unwrap()));
        assert_eq!(word_at(&buffer, 0), 600);
    });
}

#[test]
fn a_spin_on_a_line_also_ends_by_mail_by_local_store_and_by_a_count_of_its_own() {
    let tests = [
        "rchcnt $8, $SPU_RdInMbox",
        "lqa $8, 0x5000",
        "ai $9, $9, 1; rotmi $8, $9, -15",
        "lqa $9, 0x6000; ai $9, $9, 1; stqa $9, 0x6000; rotmi $8, $9, -15; il $9, 0",
    ];
    on_both_engines(|options| {
        for test in tests {
            let mut rig = Rig::new(options.clone(), &format!("spin: {RESERVE}; {test}; brz $8, spin"));
            rig.finish_beside(|spe, _| {
                std::thread::sleep(std::time::Duration::from_millis(5));
                assert!(spe.write_inbound(1));
                spe.write_ls(0x5000, &[1]);
            });
        }
    });
}

/// Random small gets and puts in all their forms, within 32 KiB on each side. `$20` to `$24` are their parameters,
/// which `last` may change for the final one.
fn random_transfers(seed: u32, last: &str) -> String {
    let body = format!(
        "shli $8, $7, 13; xor $7, $7, $8; rotmi $8, $7, -17; xor $7, $7, $8; shli $8, $7, 5; xor $7, $7, $8
         rotmi $8, $7, -28; ai $8, $8, 1; shli $22, $8, 4; il $9, 0
         andi $8, $7, 4; brz $8, 1f
         andi $8, $7, 3; il $22, 1; shl $22, $22, $8; rotmi $9, $7, -24; shl $9, $9, $8; andi $9, $9, 15
         1: il $10, 0x7EF0; and $20, $7, $10; ila $8, 0x8000; a $20, $20, $8; a $20, $20, $9
         mpyui $21, $7, 77; rotmi $21, $21, -3; and $21, $21, $10; andi $8, $7, 0x100; a $21, $21, $8; a $21, $21, $9
         clgt $8, $21, $10; andc $8, $21, $8; andi $8, $8, -16; or $21, $8, $9; a $21, $21, $3
         rotmi $23, $7, -16; andi $23, $23, 31
         rotmi $8, $7, -3; andi $8, $8, 1; il $24, 32; shl $24, $24, $8; rotmi $8, $7, -21; andi $8, $8, 2; or $24, $24, $8
         ceqi $8, $6, 1; brz $8, 2f; {last}
         2: wrch $MFC_LSA, $20; wrch $MFC_EAL, $21; wrch $MFC_Size, $22; wrch $MFC_TagID, $23; wrch $MFC_Cmd, $24
         lqd $8, 0($20); a $25, $25, $8; xor $8, $25, $7; stqd $8, 32($20)"
    );
    format!("const $7, {seed}; {}", repeat(&body))
}

#[test]
fn both_engines_finish_and_refuse_the_same_small_transfers() {
    let quadword = "ila $20, 0x8000; ai $21, $3, 0x100; il $22, 16";
    let changes = [
        "nop",
        "il $22, 0",
        "il $22, 3",
        "il $22, 24",
        "ai $20, $20, 8; ai $21, $21, 8",
        "il $22, 4; ai $21, $21, 4",
        "il $22, 8; ai $20, $20, 4; ai $21, $21, 4",
        "il $23, 32",
        "ori $24, $24, 3",
        "set $MFC_EAH, 1",
        "ai $21, $3, -16",
        "il $22, 32; il $8, 0x7FF0; a $21, $3, $8",
        "il $22, 32; ila $20, 0x3FFF0; il $24, PUT",
        "ila $20, 0x3F000; ilhu $8, 4; a $20, $20, $8; il $24, GET",
    ];
    for (seed, change) in (1..).zip(changes) {
        let mut outcomes = Vec::new();
        on_both_engines(|options| {
            let mut rig = Rig::new(options, &random_transfers(seed, &format!("{quadword}; {change}")));
            let is_fault = matches!(rig.spe.run(), Stop::Fault(_));
            let mut ls = vec![0; 0x40000];
            rig.handle.read_ls(0, &mut ls);
            let stats = rig.spe.stats();
            assert_eq!(stats.dma_commands, 20_000, "{change}");
            outcomes.push((is_fault, stats, rig.buffer.to_vec(), ls, rig.spe.registers_mut()[20..].to_vec()));
        });
        assert!(outcomes[0] == outcomes[1], "{change}");
    }
}

#[test]
fn a_small_get_over_compiled_code_takes_effect() {
    // Until the last round the get lands above the code. The buffer's first quadword is then a `stop 0`.
    let body = "ila $20, 0x4000; ila $8, target; ceqi $9, $6, 1; selb $20, $20, $8, $9; andi $8, $6, 1; xori $8, $8, 1
                shli $8, $8, 4; a $8, $8, $3; wrch $MFC_LSA, $20; wrch $MFC_EAL, $8; set $MFC_Size, 16; set $MFC_Cmd, GET
                .balign 16; target: nop; lnop; nop; lnop";
    on_both_engines(|options| {
        let stop = Rig::new(options, &repeat(body)).spe.run();
        assert!(!matches!(stop, Stop::Exit(_)), "{stop:?}");
    });
}

#[test]
fn small_transfers_in_a_loop_fail_once_their_buffer_is_dropped() {
    on_both_engines(|options| {
        let system = System::new(options);
        let buffer = system.allocate(256).unwrap();
        let source = "il $6, 20000; spin: dma GET, 0x4000, 0; dma GET, 0x4000, 128; ai $6, $6, -1; brnz $6, spin; out $6; br spin";
        let (spe, mut host) = (started(&system, source, [buffer.ea(); 2]), system.host());
        let (handle, thread) = (spe.handle(), spawn(spe));
        host.wait_until(|| handle.read_outbound()).unwrap();
        drop(buffer);
        assert!(matches!(thread.join().unwrap(), Stop::Fault(_)));
    });
}
