//! Starting, stopping and resuming; many SPEs, seeds and deadlocks.

use std::sync::Arc;
use std::time::Duration;

use spe_sim::internal::Awaited;
use spe_sim::{
    Ea, Fault, FaultKind, FileAccess, LoadError, Options, Signal, Site, Spe, StandardHost, StandardStreams,
    Start, Stop, System,
};

use crate::rig::{
    Rig, always_shows, await_block, collect_outbound, exits, on_both_engines, program, seeded, spawn,
    started, under_every_policy,
};

#[test]
fn stop_codes_have_libspe2s_meanings_and_every_stop_resumes() {
    on_both_engines(|options| {
        let source = "stop 0; stop 0x1fff; stop 0x2007; stop 0x2110; stop 0x2206; stop 0x2201; stopd $0, $0, $0; heq $0, $0";
        let mut rig = Rig::new(options, source);
        let stops = [(); 6].map(|()| format!("{:?}", rig.spe.run()));
        assert_eq!(stops, ["Signal(0)", "Signal(8191)", "Exit(7)", "Call(16)", "Isolation(1)", "Breakpoint"]);
        assert_eq!([0x4024, 0x4034].map(|register| rig.handle.read_register(register)), [0x3FFF_0002, 28]);
        assert!(matches!(
            rig.fault(),
            Fault { kind: FaultKind::Halt { .. }, site: Site { address: 28, .. }, .. }
        ));
        rig.handle.write_register(0x4034, 8);
        assert!(matches!(rig.spe.run(), Stop::Exit(7)));
    });
}

#[test]
fn the_start_registers_are_libspe2s() {
    let mut rig = Rig::new(Options::default(), "");
    rig.spe.start(Start::Argp { id: 1, argp: 2 << 32 | 3, envp: 4 }).unwrap();
    let words: Vec<_> = rig.spe.view().registers()[1..7].iter().map(|register| register.words()).collect();
    let ls = rig.handle.ls_ea().0 as u32;
    assert_eq!(words, [[0x3FFF0, 0, 0, 0], [0; 4], [0, 1, 0, 0], [2, 3, 0, 0], [0, 4, 0, 0], [0, ls, 0, 0]]);

    rig.spe.start(Start::Argv(&[b"ab", b"c"])).unwrap();
    let [top, _, ea, len] = rig.spe.view().registers()[4].words();
    assert_eq!([rig.spe.view().registers()[3].preferred(), top, len], [2, 0x3FFE0, 32]);
    let mut block = [0; 17];
    rig.handle.read_ea(Ea(ea.into()), &mut block).unwrap();
    assert_eq!(&block, b"\0\x03\xff\xec\0\x03\xff\xef\0\0\0\0ab\0c\0");
    assert!(matches!(rig.spe.start(Start::Argv(&[&[1; 4096]])), Err(LoadError::ArgumentsTooLong(_))));
}

#[test]
fn a_budget_is_exact_and_outlasts_a_polling_loop() {
    on_both_engines(|options| {
        let mut rig = Rig::new(options, "poll: rchcnt $5, $ch29; brz $5, poll");
        for (budget, total) in [(1, 1), (100_000, 100_001), (0, 100_001)] {
            rig.spe.set_budget(Some(budget));
            assert!(matches!(rig.spe.run(), Stop::BudgetSpent));
            assert_eq!(rig.spe.stats().instructions, total);
        }
    });
}

#[test]
fn a_stop_request_ends_a_busy_blocked_or_polling_run() {
    under_every_policy(|options| {
        for source in ["loop: br loop", "rdch $5, $ch29", "poll: rchcnt $5, $ch29; brz $5, poll"] {
            let Rig { system, spe, handle, .. } = Rig::new(options.clone(), source);
            let _host = system.host();
            let thread = spawn(spe);
            assert_eq!(system.wait_until(Some(Duration::from_millis(2)), || handle.read_interrupt()), None);
            handle.request_stop();
            assert!(matches!(thread.join().unwrap(), Stop::Requested), "{source}");
        }
    });
}

#[test]
fn a_wait_that_can_never_end_says_what_it_is_for() {
    let channel = |channel| Awaited::Channel { channel };
    under_every_policy(|options| {
        for (source, awaited) in [
            ("rdch $5, $ch29", channel(29)),
            ("rdch $5, $ch4", channel(4)),
            ("rdch $5, $ch25", channel(25)),
            ("rdch $5, $ch27", channel(27)),
            ("wrch $ch30, $5; wrch $ch30, $5", channel(30)),
            ("set $ch7, 5; set $ch1, 0x10; rdch $5, $ch0", Awaited::Event { mask: 0x10 }),
            ("set $ch7, 5000; set $ch1, 0x20; rdch $5, $ch29", channel(29)),
            ("dma GET, 0x4000, 0; rdch $5, $ch24", Awaited::UnrequestedTagStatus),
            ("set $ch23, 1; rdch $5, $ch24", Awaited::AnyOfNoTags),
            ("dma GET + LIST, 0x4000, 0x3000, 16, 3, $4; wait 8", Awaited::StalledList { tags: 8 }),
            ("poll: rchcnt $5, $ch3; brz $5, poll", channel(3)),
        ] {
            let mut rig = Rig::new(options.clone(), source);
            rig.write_list(0x3000, &[(0x8000_0010, 0), (16, 0)]);
            let waiter = rig.deadlock();
            assert_eq!((waiter.awaited, waiter.polling), (awaited, source.starts_with("poll")), "{source}");
        }
    });
}

#[test]
fn a_polling_loop_that_can_end_by_itself_is_no_deadlock() {
    always_shows("ila $6, 20000\npoll: rchcnt $5, $ch29; ai $6, $6, -1; brnz $6, poll", &[]);
    always_shows("set $ch1, 0x20; set $ch7, 100000\npoll: rchcnt $5, $ch0; brz $5, poll", &[]);
    always_shows(
        "ila $6, 20000; stqa $6, 0x4000
   poll: il $6, 0; rchcnt $5, $ch29; lqa $6, 0x4000; ai $6, $6, -1; stqa $6, 0x4000; brnz $6, poll",
        &[],
    );
}

#[test]
fn a_deadlock_waits_for_the_host_lists_everyone_and_can_be_resolved() {
    under_every_policy(|options| {
        let system = System::new(options);
        let mut host = system.host();
        let mut spes = ["rdch $5, $ch3", "rdch $5, $ch29"].map(|source| started(&system, source, [Ea(0); 2]));
        let handles = spes.each_ref().map(Spe::handle);
        std::thread::scope(|scope| {
            let threads = spes.each_mut().map(|spe| {
                spe.enlist();
                scope.spawn(|| spe.run())
            });
            await_block(&handles[0], 3);
            await_block(&handles[1], 29);
            let deadlock = host.wait_until(|| handles[0].read_outbound()).unwrap_err();
            assert_eq!((deadlock.waiters.len(), deadlock.waiting_hosts), (2, 1));
            assert!(
                deadlock.to_string().contains("SPE 1 waits for a word in its inbound mailbox"),
                "{deadlock}"
            );
            assert!(threads.into_iter().all(|thread| matches!(thread.join().unwrap(), Stop::Deadlock(_))));
        });
        handles[0].signal(Signal::One, 0);
        exits(host.run(&mut spes[0]));
        assert!(matches!(host.run(&mut spes[1]), Stop::Deadlock(_)));
    });
}

#[test]
fn round_trips_with_sixteen_spes_lose_no_wake_up() {
    on_both_engines(|options| {
        for options in [options.clone(), seeded(options, 3)] {
            let system = System::new(options);
            let mut host = system.host();
            let source =
                "il $6, 100\nagain: rdch $5, $ch29; ai $5, $5, 1; out $5; ai $6, $6, -1; brnz $6, again";
            let spes = [(); 16].map(|()| started(&system, source, [Ea(0); 2]));
            let handles = spes.each_ref().map(Spe::handle);
            let threads = spes.map(spawn);
            let total = handles.iter().cycle().take(1600).fold(0, |word, spe| {
                assert!(spe.write_inbound(word));
                host.wait_until(|| spe.read_outbound()).unwrap()
            });
            assert_eq!(total, 1600);
            threads.into_iter().for_each(|thread| exits(thread.join().unwrap()));
        }
    });
}

#[test]
fn a_seed_fixes_the_interleaving_on_both_engines() {
    let interleaving = |options: Options| {
        let system = System::new(options);
        let words = Arc::default();
        let spes = [1, 2, 3].map(|id| {
            let source = "il $6, 30\nagain: out $3; il $5, 500\nspin: ai $5, $5, -1; brnz $5, spin; ai $6, $6, -1; brnz $6, again";
            let mut spe = started(&system, source, [Ea(id); 2]);
            collect_outbound(&spe, &words);
            spe.enlist();
            spe
        });
        spes.map(spawn).into_iter().for_each(|thread| exits(thread.join().unwrap()));
        words.lock().unwrap().clone()
    };
    let first = interleaving(seeded(Options::default(), 1));
    on_both_engines(|options| {
        (0..5).for_each(|_| assert_eq!(interleaving(seeded(options.clone(), 1)), first));
        assert_ne!(interleaving(seeded(options, 2)), first);
    });
}

#[test]
fn a_second_program_finds_none_of_the_first_ones_dma_state() {
    on_both_engines(|options| {
        let mut rig = Rig::new(options, "set $ch22, 1; set $ch23, 0; dma GET, 0x4000, 0, 16, 0, $4");
        rig.fault();
        rig.spe.load(&program("count $ch21; count $ch24; show $ch12")).unwrap();
        assert_eq!(rig.finish(), [16, 0, 0]);
    });
}

#[test]
fn libea_gives_memory_that_dma_reaches_up_to_its_limit() {
    on_both_engines(|mut options| {
        options.heap_limit = 0x3000;
        let malloc =
            "const $5, 0x2000; rotqmbyi $5, $5, -4; fsmbi $6, 0x0f00; and $5, $5, $6; stqa $5, 0x4000
                      stop 0x2105\n.int 3 << 24 | 0x4000\nlqa $3, 0x4000; rotqbyi $3, $3, 4";
        let mut rig =
            Rig::new(options, &format!("{malloc}; dma PUT, 0x5000, 0, 0x2000; wait; {malloc}; out $3"));
        let streams = StandardStreams::Capture { stdin: Vec::new() };
        rig.spe.set_library_host(Some(Arc::new(StandardHost::new(streams, FileAccess::None).unwrap())));
        assert_eq!(rig.finish(), [0]);
        assert_eq!(rig.spe.stats().host_calls, 2);
    });
}
