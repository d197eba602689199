//! Mailboxes, signals, events, interrupts and the decrementer.

use std::time::{Duration, Instant};

use spe_isa::channel;
use spe_sim::{Ea, Options, Signal, SignalMode, SpeHandle, System};

use crate::rig::{
    Rig, always_shows, await_block, exits, late, on_both_engines, program, seeded, spawn, started,
    under_every_policy,
};

#[test]
fn every_channel_starts_with_its_documented_count() {
    let source: String = (0..128).filter(|&n| n != 28).map(|n| format!("count $ch{n}\n")).collect();
    let expected = (0..128).filter(|&n| n != 28).map(|channel| match channel {
        21 => 16,
        1 | 2 | 7..=9 | 11..=23 | 26 | 30 | 69..=71 => 1,
        _ => 0,
    });
    always_shows(&source, &expected.collect::<Vec<_>>());
}

#[test]
fn a_misused_channel_reads_zero_and_ignores_writes() {
    always_shows(
        "set $ch29, 5; count $ch29; set $ch22, 6; show $ch22; show $ch12; set $ch99, 1; show $ch99",
        &[0, 0, 6, 0],
    );
}

#[test]
fn srr0_and_the_event_mask_read_back() {
    always_shows(
        "set $ch14, 0x7ffff; show $ch15; set $ch1, 0x210; show $ch11; show $ch13",
        &[0x3fffc, 0x210, 0],
    );
}

#[test]
fn the_inbound_mailbox_holds_four_words_in_order() {
    on_both_engines(|options| {
        let mut rig = Rig::new(options, "count $ch29\n.rept 4\nshow $ch29\n.endr");
        let accepted = [1, 2, 3, 4, 5].map(|word| rig.handle.write_inbound(word));
        assert_eq!(accepted, [true, true, true, true, false]);
        // A raw write does not wait: it replaces the newest word.
        rig.handle.write_register(0x400C, 9);
        assert_eq!(rig.handle.read_register(0x4014), 0);
        assert_eq!(rig.finish(), [4, 1, 2, 3, 9]);
        assert_eq!(rig.handle.read_register(0x4014), 0x400);
    });
}

#[test]
fn the_interrupt_mailbox_blocks_until_the_host_reads() {
    on_both_engines(|options| {
        let mut rig = Rig::new(options, "set $ch30, 1; set $ch30, 2");
        rig.finish_beside(|spe, _| {
            await_block(spe, channel::SPU_WR_OUT_INTR_MBOX);
            assert_eq!(spe.read_interrupt(), Some(1));
        });
        assert_eq!([rig.handle.read_interrupt(), rig.handle.read_interrupt()], [Some(2), None]);
    });
}

#[test]
fn a_late_host_gets_both_words_of_a_polling_writer() {
    on_both_engines(|options| {
        let system = System::new(options);
        let spe =
            started(&system, "set $ch28, 7\npoll: rchcnt $5, $ch28; brz $5, poll; set $ch28, 8", [Ea(0); 2]);
        let (handle, mut host) = (spe.handle(), system.host());
        let thread = spawn(spe);
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!([(); 2].map(|()| host.wait_until(|| handle.read_outbound()).unwrap()), [7, 8]);
        exits(thread.join().unwrap());
    });
}

#[test]
fn signals_overwrite_or_accumulate_and_reading_clears_them() {
    on_both_engines(|options| {
        let mut rig =
            Rig::new(options, "show $ch3; show $ch4; count $ch3; count $ch4; stop 1; count $ch4; show $ch4");
        rig.handle.set_signal_mode(Signal::Two, SignalMode::Or);
        for word in [1, 2] {
            rig.handle.signal(Signal::One, word);
            rig.handle.signal(Signal::Two, word);
        }
        rig.pause();
        rig.handle.signal(Signal::Two, 0);
        assert_eq!(rig.finish(), [2, 3, 0, 0, 1, 0]);
    });
}

#[test]
fn a_waiting_reader_gets_both_of_two_quick_signals() {
    on_both_engines(|options| {
        for _ in 0..100 {
            let words = Rig::new(options.clone(), "show $ch3; show $ch3").finish_beside(|spe, _| {
                await_block(spe, channel::SPU_RD_SIG_NOTIFY_1);
                spe.signal(Signal::One, 1);
                spe.signal(Signal::One, 2);
            });
            assert_eq!(words, [1, 2]);
        }
    });
}

#[test]
fn each_host_action_wakes_the_spu_with_its_event() {
    type Action = fn(&SpeHandle);
    let cases: [(u32, Action); 5] = [
        (0x10, |spe| assert!(spe.write_inbound(0))),
        (0x40, |spe| assert_eq!(spe.read_interrupt(), Some(3))),
        (0x100, |spe| spe.signal(Signal::Two, 0)),
        (0x200, |spe| spe.signal(Signal::One, 0)),
        (0x800, |spe| spe.raise_attention_event()),
    ];
    on_both_engines(|options| {
        for (event, action) in cases {
            let words = Rig::new(options.clone(), "set $ch30, 3; set $ch1, 0xffff; show $ch0").finish_beside(
                |spe, _| {
                    await_block(spe, channel::SPU_RD_EVENT_STAT);
                    action(spe);
                },
            );
            assert_eq!(words, [event]);
        }
    });
}

#[test]
fn the_mfc_and_the_outbound_mailbox_raise_their_events() {
    always_shows(
        "set $ch1, 1; dma GET, 0x4000, 0; set $ch22, 1; count $ch0; set $ch23, 2; show $ch0",
        &[0, 1],
    );
    always_shows(
        "set $ch1, 0x1000; dma GET, 0x4000, 16; set $ch9, 0; show $ch0; peek 0x4000; count $ch9",
        &[0x1000, 16, 1],
    );
    always_shows("set $ch1, 0x80; count $ch0; show $ch0", &[0, 0x80]);
    on_both_engines(|options| {
        let source = "set $ch1, 8\n.rept 16\ndma GET, 0x4000, 0\n.endr\ncount $ch21; show $ch0; count $ch21";
        assert_eq!(Rig::new(late(options), source).finish(), [0, 8, 1]);
    });
}

#[test]
fn a_masked_event_stays_pending_until_it_is_acknowledged() {
    always_shows(
        "set $ch23, 0; count $ch0
         set $ch1, 1; show $ch0; count $ch0
         set $ch2, 0; count $ch0     # an acknowledgement that leaves it pending
         set $ch2, 1; show $ch0      # a phantom
         count $ch0",
        &[0, 1, 0, 1, 0, 0],
    );
}

#[test]
fn a_second_word_in_the_mailbox_is_no_new_event() {
    on_both_engines(|options| {
        let mut rig = Rig::new(options, "set $ch2, 0x10; set $ch1, 0x10; stop 1; count $ch0");
        assert!(rig.handle.write_inbound(1));
        rig.pause();
        assert!(rig.handle.write_inbound(2));
        assert_eq!(rig.finish(), [0]);
    });
}

const HANDLER: &str = "
        br handler
_start: ila $5, enabled
        bie $5
handler: show $ch13; show $ch0; rdch $6, $ch15; ila $7, here; sf $6, $7, $6; out $6; stop 0x2000
enabled:";

#[test]
fn an_interrupt_abandons_a_blocked_read() {
    on_both_engines(|options| {
        let mut rig =
            Rig::new(options, &format!("{HANDLER} show $ch13; set $ch1, 0x200\nhere: rdch $8, $ch29"));
        let words = rig.finish_beside(|spe, _| {
            await_block(spe, channel::SPU_RD_IN_MBOX);
            spe.signal(Signal::One, 0);
        });
        assert_eq!(words, [1, 0, 0x200, 0]);
    });
}

#[test]
fn the_decrementer_and_dma_interrupt_a_busy_loop() {
    under_every_policy(|options| {
        let source = format!("{HANDLER} set $ch1, 0x20; set $ch7, 2000\nhere: br here");
        assert_eq!(Rig::new(options, &source).finish(), [0, 0x20, 0]);
    });
    always_shows(
        &format!("{HANDLER} set $ch1, 1; dma GET, 0x4000, 0; set $ch22, 1; set $ch23, 2\nhere: br here"),
        &[0, 1, 0],
    );
}

#[test]
fn the_decrementer_follows_the_host_clock() {
    on_both_engines(|options| {
        let start = Instant::now();
        let words = Rig::new(options, "set $ch1, 0x20; set $ch7, 798000; show $ch0; show $ch8").finish();
        assert!(start.elapsed().as_millis() >= 10);
        assert!(words[0] == 0x20 && (words[1] as i32) < 0, "{words:x?}");
    });
}

#[test]
fn under_a_seed_the_decrementer_counts_instructions_and_a_wait_skips_ahead() {
    on_both_engines(|options| {
        let source = "set $ch7, 0x7fffffff; il $5, 2000\nloop: ai $5, $5, -1; brnz $5, loop
                      show $ch8; set $ch1, 0x20; show $ch0; show $ch8";
        assert_eq!(Rig::new(seeded(options, 1), source).finish(), [0x7fff_ffff - 100, 0x20, u32::MAX]);
    });
}

#[test]
fn the_decrementer_stops_when_its_masked_event_is_acknowledged() {
    always_shows("set $ch1, 0x20; set $ch7, 0x80000000 + 0x70000000; count $ch0", &[1]);
    always_shows(
        "show $ch8; set $ch7, 0x70000000; set $ch2, 0x20; rdch $6, $ch8
         il $5, 20000\nloop: ai $5, $5, -1; brnz $5, loop
         rdch $7, $ch8; sf $6, $7, $6; out $6",
        &[0, 0],
    );
}

#[test]
fn a_handler_that_has_seen_the_mailbox_event_finds_the_word() {
    // Polling the event's count, rather than blocking, puts the SPU close behind the host's write.
    let source = "set $SPU_WrEventMask, 0x10; il $6, 20000
        1: rchcnt $5, $SPU_RdEventStat; brz $5, 1b
           rdch $5, $SPU_RdEventStat; wrch $SPU_WrEventAck, $5
           rchcnt $5, $SPU_RdInMbox; heqi $5, 0
           rdch $5, $SPU_RdInMbox; wrch $SPU_WrOutIntrMbox, $5
           ai $6, $6, -1; brnz $6, 1b";
    let mut rig = Rig::new(Options::default(), source);
    let system = rig.system.clone();
    rig.finish_beside(|spe, _| {
        for word in 0..20000 {
            assert!(spe.write_inbound(word));
            assert_eq!(system.wait_until(Some(Duration::from_secs(60)), || spe.read_interrupt()), Some(word));
        }
    });
}

#[test]
fn the_next_program_does_not_inherit_a_lost_reservation() {
    let mut rig = Rig::new(Options::default(), "dma GETLLAR, 0x4000, 0; rdch $5, $MFC_RdAtomicStat");
    rig.finish();
    rig.buffer.write(0, &[1]).unwrap();
    rig.spe.load(&program("set $SPU_WrEventMask, 0x400; count $SPU_RdEventStat")).unwrap();
    assert_eq!(rig.finish(), [0]);
}
