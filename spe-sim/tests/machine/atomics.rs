//! Reservations, and the atomicity of lines.

use spe_sim::{Buffer, Options, Stop, System};

use crate::rig::{Rig, always_shows, exits, on_both_engines, seeded, spawn, started, word_at};

const RESERVE: &str = "set $ch1, 0x400; dma GETLLAR, 0x4000, 128; rdch $5, $ch27";

#[test]
fn each_atomic_command_reports_its_status() {
    always_shows(
        "dma PUTLLC, 0x4000, 128; show $ch27
         dma GETLLAR, 0x4005, 128 + 9, 3, 99; show $ch27; peek 0x4000
         dma PUTLLC, 0x4000, 128; show $ch27; dma PUTLLC, 0x4000, 128; show $ch27
         dma PUTLLUC, 0x4000, 256; show $ch27
         dma PUTQLLUC, 0x4000, 384; wait; count $ch27
         dma GET, 0x5000, 256, 256; wait; peek 0x5000; peek 0x5080",
        &[1, 4, 128, 0, 1, 2, 0, 128, 128],
    );
}

#[test]
fn an_spes_own_commands_end_its_reservation_as_on_the_chip() {
    for (command, event, failed) in [
        ("dma GET, 0x5000, 128", 0, 0),
        ("dma 0x8f, 0, 128", 0, 0),
        ("dma PUT, 0x5000, 0", 0, 0),
        ("dma PUT, 0x5000, 256", 0, 0),
        ("dma PUTLLUC, 0x5000, 256", 0, 0),
        ("dma PUT, 0x4000, 128", 1, 1),
        ("dma PUT, 0x500f, 255, 1", 1, 1),
        ("dma SNDSIG, 0x500c, 140, 4", 1, 1),
        ("dma 0x89, 0, 128", 1, 1),
        ("dma PUTLLUC, 0x4000, 128", 0, 1),
        ("dma PUTQLLUC, 0x4000, 128", 0, 1),
        ("dma PUTLLC, 0x4000, 256", 0, 1),
        ("dma GETLLAR, 0x5000, 256", 0, 1),
    ] {
        always_shows(
            &format!("{RESERVE}; {command}; wait; count $ch0; dma PUTLLC, 0x4000, 128; show $ch27"),
            &[event, failed],
        );
    }
}

#[test]
fn a_host_store_of_the_same_value_ends_a_reservation() {
    on_both_engines(|options| {
        let mut rig =
            Rig::new(options, &format!("{RESERVE}; stop 1; show $ch0; dma PUTLLC, 0x4000, 128; show $ch27"));
        rig.pause();
        rig.buffer.write(128, &128u32.to_be_bytes()).unwrap();
        assert_eq!(rig.finish(), [0x400, 1]);
    });
}

fn increment(buffer: &Buffer, offset: usize) {
    let mut seen = [0; 4];
    loop {
        let found =
            buffer.compare_and_swap(offset, seen, (u32::from_be_bytes(seen) + 1).to_be_bytes()).unwrap();
        if std::mem::replace(&mut seen, found) == found {
            return;
        }
    }
}

#[test]
fn an_spu_asleep_on_its_reservation_sees_the_last_of_a_million_increments() {
    on_both_engines(|options| {
        let source = "set $ch1, 0x400; const $6, 1000000
              again:  set $ch2, 0x400; dma GETLLAR, 0x4000, 0; rdch $5, $ch27
                      lqa $5, 0x4000; ceq $7, $5, $6; brnz $7, done; rdch $7, $ch0; br again
              done:   out $5";
        let words = Rig::new(options, source)
            .finish_beside(|_, buffer| (0..1_000_000).for_each(|_| increment(buffer, 0)));
        assert_eq!(words, [1_000_000]);
    });
}

#[test]
fn spes_and_the_host_lose_no_increment() {
    let source = "il $6, 5000
          again:  dma GETLLAR, 0x4000, 0; rdch $5, $ch27; lqa $5, 0x4000; ai $5, $5, 1; stqa $5, 0x4000
                  dma PUTLLC, 0x4000, 0; rdch $5, $ch27; brnz $5, again; ai $6, $6, -1; brnz $6, again";
    on_both_engines(|options| {
        for options in [options.clone(), seeded(options, 5)] {
            let system = System::new(options);
            let counter = system.allocate(128).unwrap();
            let threads = [(); 4].map(|()| spawn(started(&system, source, [counter.ea(); 2])));
            (0..5000).for_each(|_| increment(&counter, 0));
            threads.into_iter().for_each(|thread| exits(thread.join().unwrap()));
            assert_eq!(word_at(&counter, 0), 25000);
        }
    });
}

#[test]
fn no_reader_sees_half_of_a_line() {
    on_both_engines(|options| {
        let system = System::new(options);
        let line = system.allocate(128).unwrap();
        let writer =
            started(&system, "again: dma PUT, 0x4000, 0; dma PUT, 0x5000, 0; br again", [line.ea(); 2]);
        let stopper = writer.handle();
        stopper.write_ls(0x5000, &[0xFF; 128]);
        let writer = spawn(writer);
        for read in ["dma GETLLAR, 0x4000, 0; rdch $5, $ch27", "dma GET, 0x4000, 0; wait"] {
            let compare: String =
                (1..8).map(|n| format!("lqa $7, 0x4000 + 16 * {n}; ceq $7, $7, $5; heqi $7, 0\n")).collect();
            let source = format!(
                "ila $6, 100000\nagain: {read}; lqa $5, 0x4000\n{compare} ai $6, $6, -1; brnz $6, again"
            );
            exits(started(&system, &source, [line.ea(); 2]).run());
        }
        stopper.request_stop();
        assert!(matches!(writer.join().unwrap(), Stop::Requested));
    });
}

#[test]
fn a_buffer_refuses_accesses_that_do_not_fit() {
    let buffer = System::new(Options::default()).allocate(200).unwrap();
    assert!(buffer.write(199, &[0; 2]).is_err() && buffer.read(usize::MAX, &mut [0]).is_err());
    assert!(buffer.compare_and_swap(126, [0; 4], [1; 4]).is_err(), "it straddles two lines");
}
