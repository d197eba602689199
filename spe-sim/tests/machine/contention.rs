//! Transfers to memory that has been used before, which take a shorter way, alone and among other threads.

use spe_isa::channel;
use spe_sim::{Buffer, Spe, Stop, System};

use crate::rig::{Rig, await_block, exits, on_both_engines, spawn, started, word_at};

const LIST: u32 = 0x3000;

/// An SPE with two lines of ones at 0x8000, and at `LIST` a list of the first two lines of `buffer`.
fn prepared(system: &System, source: &str, buffer: &Buffer) -> Spe {
    let (spe, first) = (started(system, source, [buffer.ea(); 2]), buffer.ea().0 as u32);
    spe.handle().write_ls(0x8000, &[0xFF; 256]);
    spe.handle().write_ls(LIST, &[128, first, 128, first + 128].map(u32::to_be_bytes).concat());
    spe
}

/// Runs `work` while an SPE repeats each of `sources`.
fn among(system: &System, buffer: &Buffer, sources: &[&str], work: impl FnOnce()) {
    let start = |source: &&str| {
        let spe = prepared(system, &format!("again: {source}; br again"), buffer);
        (spe.handle(), spawn(spe))
    };
    let others: Vec<_> = sources.iter().map(start).collect();
    work();
    for (handle, thread) in others {
        handle.request_stop();
        let stop = thread.join().unwrap();
        assert!(matches!(stop, Stop::Requested), "{stop:?}");
    }
}

#[test]
fn every_size_moves_exactly_its_bytes() {
    on_both_engines(|options| {
        for size in [1, 2, 4, 8].into_iter().chain((16..=288).step_by(16)) {
            // The second place straddles a 16 KiB boundary for some sizes.
            for to in [0x1010, 0x3F80] {
                let source = format!(
                    "dma GET, 0x3000, 0; dma GET, 0x4010, 0x110, {size}; dma PUT, 0x4010, {to}, {size}"
                );
                let mut rig = Rig::new(options.clone(), &source);
                let mut expected = rig.buffer.to_vec();
                expected.copy_within(0x110..0x110 + size, to);
                rig.finish();
                assert!(rig.buffer.to_vec() == expected, "{size} bytes to {to:#x}");
                assert_eq!(
                    [rig.ls_word(0x400C), rig.ls_word(0x4010 + size.next_multiple_of(4) as u32)],
                    [0, 0]
                );
                assert_eq!(rig.spe.stats().dma_bytes, 128 + 2 * size as u64);
            }
        }
    });
}

#[test]
fn a_buffer_that_is_dropped_during_a_run_is_out_of_reach() {
    on_both_engines(|options| {
        let system = System::new(options);
        let (buffer, _host) = (system.allocate(128).unwrap(), system.host());
        let source =
            "dma GET, 0x4000, 0; dma GET, 0x4000, 0; rdch $5, $SPU_RdInMbox; dma GET, 0x4000, 0; wait";
        let spe = started(&system, source, [buffer.ea(); 2]);
        let (handle, thread) = (spe.handle(), spawn(spe));
        await_block(&handle, channel::SPU_RD_IN_MBOX);
        drop(buffer);
        assert!(handle.write_inbound(0));
        assert!(matches!(thread.join().unwrap(), Stop::Fault(_)));
    });
}

#[test]
fn lines_stay_whole_among_several_writers_and_readers() {
    let list = |command: &str, ls: u32| format!("il $9, 0; dma {command} + LIST, {ls}, {LIST}, 16, 0, $9");
    let whole: String =
        (1..8).map(|n| format!("lqa $7, 0x4080 + 16 * {n}; ceq $7, $7, $5; heqi $7, 0\n")).collect();
    let check = format!("wait; lqa $5, 0x4080\n{whole} nop");
    let writers = [
        "dma PUT, 0x8000, 128; dma PUT, 0x9000, 0, 4096",
        &format!("{}; dma PUT, 0x9000, 128", list("PUT", 0x8000)),
    ];
    let reader = format!("dma GET, 0x4080, 128; {check}");
    on_both_engines(|options| {
        let system = System::new(options);
        let buffer = system.allocate(4096).unwrap();
        among(&system, &buffer, &[writers[0], writers[1], &reader], || {
            let source = format!(
                "ila $6, 100000\nagain: {}; {check}; ai $6, $6, -1; brnz $6, again",
                list("GET", 0x4000)
            );
            let list_reader = spawn(prepared(&system, &source, &buffer));
            while !list_reader.is_finished() {
                let mut line = [0x55; 128];
                buffer.write(128, &line).unwrap();
                buffer.read(128, &mut line).unwrap();
                assert_eq!(line, [line[0]; 128]);
            }
            exits(list_reader.join().unwrap());
        });
    });
}

#[test]
fn a_conditional_store_never_undoes_a_put_to_its_line() {
    let increment = "dma GETLLAR, 0x4000, 0; rdch $5, $ch27; lqa $5, 0x4000; ai $5, $5, 1; stqa $5, 0x4000
                     dma PUTLLC, 0x4000, 0; rdch $5, $ch27";
    let source = "ila $6, 100000
          again:  stqa $6, 0x4000; dma PUT, 0x4000, 64, 16; wait; dma GET, 0x5000, 64, 16; wait
                  lqa $5, 0x5000; ceq $5, $5, $6; heqi $5, 0; ai $6, $6, -1; brnz $6, again";
    on_both_engines(|options| {
        let system = System::new(options);
        let buffer = system.allocate(256).unwrap();
        among(&system, &buffer, &[increment; 2], || {
            while word_at(&buffer, 0) == 0 {
                std::thread::yield_now();
            }
            exits(started(&system, source, [buffer.ea(); 2]).run());
        });
    });
}

#[test]
fn of_two_spes_that_put_and_then_get_at_least_one_sees_the_other() {
    const ROUNDS: u32 = 2000;
    // Each round puts its number at $3, notes what is then at $4, and waits until that has caught up.
    let source = format!(
        "il $6, 0; ila $8, 0x8000
         again: ai $6, $6, 1; stqa $6, 0x4000; dma PUT, 0x4000, 0; wait; dma GET, 0x5000, 0, 128, 0, $4; wait
                lqa $5, 0x5000; stqd $5, 0($8); ai $8, $8, 16
         lags:  dma GET, 0x5000, 0, 128, 0, $4; wait; lqa $5, 0x5000; cgt $5, $6, $5; brnz $5, lags
                const $7, {ROUNDS}; ceq $7, $7, $6; brz $7, again"
    );
    on_both_engines(|options| {
        let system = System::new(options);
        let flags = system.allocate(0x8000).unwrap();
        let (one, other) = (flags.ea(), flags.ea().offset(0x4000));
        let spes = [[one, other], [other, one]].map(|lines| started(&system, &source, lines));
        let threads = spes.map(|mut spe| std::thread::spawn(move || (spe.run(), spe)));
        let spes = threads.map(|thread| {
            let (stop, spe) = thread.join().unwrap();
            exits(stop);
            spe
        });
        for round in 1..=ROUNDS {
            let seen = spes.each_ref().map(|spe| spe.view().word(0x8000 + 16 * (round - 1)));
            assert!(seen.iter().any(|&seen| seen >= round), "round {round} saw {seen:?}");
        }
    });
}
