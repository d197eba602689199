//! `Options::stress_atomics`: conditional stores that fail, and updates that overlap.

use std::ops::ControlFlow;
use std::sync::mpsc;

use spe_isa::channel::MFC_CMD;
use spe_sim::{Event, Observer, Options, Spe, System, View};

use crate::rig::{Rig, exits, on_both_engines, seeded, spawn, started, word_at};

const ADD: &str = "lqa $5, 0x4000; ai $5, $5, 1; stqa $5, 0x4000";
const RESERVE: &str = "dma GETLLAR, 0x4000, 0; rdch $5, $ch27";
const STORE: &str = "dma PUTLLC, 0x4000, 0; rdch $5, $ch27";

fn stressed(mut options: Options) -> Options {
    options.stress_atomics = true;
    options
}

/// Both engines, on free threads and under some seeds.
fn under_stress(mut test: impl FnMut(Options)) {
    on_both_engines(|options| {
        test(stressed(options.clone()));
        (0..3).for_each(|seed| test(stressed(seeded(options.clone(), seed))));
    });
}

/// Adds 1 to the word at `$base`, with no lock.
fn increment(base: &str) -> String {
    format!("dma GET, 0x4000, 0, 16, 0, {base}; wait; {ADD}; dma PUT, 0x4000, 0, 16, 0, {base}; wait")
}

/// Runs `source` on six SPEs, with a shared line at `$3` and one of its own for each at `$4`. Gives the first word of
/// the shared line, and the sum of those of the others.
fn on_six_spes(options: Options, source: &str) -> (u32, u32) {
    let system = System::new(options);
    let buffer = system.allocate(8 * 128).unwrap();
    let mut spes = [2, 3, 4, 5, 6, 7]
        .map(|line| started(&system, source, [buffer.ea(), buffer.ea().offset(128 * line)]));
    spes.iter_mut().for_each(Spe::enlist);
    spes.map(spawn).into_iter().for_each(|thread| exits(thread.join().unwrap()));
    (word_at(&buffer, 0), (2..8).map(|line| word_at(&buffer, 128 * line)).sum())
}

#[test]
fn a_single_conditional_store_fails_as_if_another_had_reached_its_line() {
    under_stress(|options| {
        let source = format!("set $ch1, 0x400; {RESERVE}; {ADD}; {STORE}; out $5; show $ch0");
        let mut rig = Rig::new(options, &source);
        assert_eq!((rig.finish(), rig.buffer_word(0)), (vec![1, 0x400], 0));
    });
}

#[test]
fn the_same_conditional_stores_fail_in_every_run_and_never_two_in_a_row() {
    let source = format!("il $6, 400\nagain: {RESERVE}; {STORE}; out $5; ai $6, $6, -1; brnz $6, again");
    let first = Rig::new(stressed(Options::default()), &source).finish();
    assert!((5..40).contains(&first.iter().sum::<u32>()), "{first:?}");
    assert!(!first.windows(2).any(|pair| pair == [1, 1]));
    on_both_engines(|options| assert_eq!(Rig::new(stressed(options), &source).finish(), first));
}

#[test]
fn a_loop_that_needs_several_conditional_stores_in_a_row_ends() {
    under_stress(|options| {
        let step = format!("{RESERVE}; {STORE}; brnz $5, again\n");
        Rig::new(options, &format!("il $6, 50\nagain: {} ai $6, $6, -1; brnz $6, again", step.repeat(4)))
            .finish();
    });
}

#[test]
fn right_updates_lose_nothing() {
    let repeat = |body: &str| format!("il $6, 10\nagain: {body}; ai $6, $6, -1; brnz $6, again");
    let locked = format!(
        "1: dma GETLLAR, 0x5000, 128; rdch $5, $ch27; lqa $5, 0x5000; brnz $5, 1b; stqa $3, 0x5000
            dma PUTLLC, 0x5000, 128; rdch $5, $ch27; brnz $5, 1b
            {}; dma PUTLLUC, 0x6000, 128; rdch $5, $ch27",
        increment("$3")
    );
    under_stress(|options| {
        let atomic = format!("{RESERVE}; {ADD}; {STORE}; brnz $5, again");
        assert_eq!(on_six_spes(options.clone(), &repeat(&atomic)), (60, 0));
        assert_eq!(on_six_spes(options.clone(), &repeat(&locked)), (60, 0));
        assert_eq!(on_six_spes(options, &repeat(&increment("$4"))), (0, 60));
    });
}

/// Work in place, which takes longer for each SPE than for the last, and then one careless increment.
fn work_and_count() -> String {
    let delay = "sf $7, $3, $4; shli $7, $7, 4\n1: ai $7, $7, -1; brnz $7, 1b";
    format!("{}; {delay}; {}", increment("$4"), increment("$3"))
}

#[test]
fn one_careless_increment_on_each_spe_loses_an_update() {
    on_both_engines(|options| {
        for _ in 0..5 {
            let (shared, own) = on_six_spes(stressed(options.clone()), &work_and_count());
            assert!(shared < 6 && own == 6, "{shared} and {own}");
        }
    });
}

#[test]
fn most_seeds_lose_that_update() {
    let loses =
        |&seed: &u64| on_six_spes(stressed(seeded(Options::default(), seed)), &work_and_count()).0 < 6;
    assert!((0..16).filter(loses).count() >= 12);
}

/// Says when the SPU has read the status of a tag, and so is about to put.
struct TellsOfWait(mpsc::Sender<()>);

impl Observer for TellsOfWait {
    fn event(&mut self, _: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        if matches!(event, Event::ChannelRead { .. }) {
            let _ = self.0.send(());
        }
        assert!(!matches!(event, Event::Blocked { channel: MFC_CMD }), "a hold is no wait of the program's");
        ControlFlow::Continue(())
    }
}

#[test]
fn an_update_waits_for_spes_that_the_host_has_yet_to_start() {
    let system = System::new(stressed(Options::default()));
    let (counter, _host) = (system.allocate(128).unwrap(), system.host());
    let spes = [(); 6].map(|()| started(&system, &increment("$3"), [counter.ea(); 2]));
    let threads = spes.map(|mut spe| {
        let (sender, has_got) = mpsc::channel();
        spe.observe(Box::new(TellsOfWait(sender)));
        let thread = spawn(spe);
        has_got.recv().unwrap();
        thread
    });
    threads.into_iter().for_each(|thread| exits(thread.join().unwrap()));
    assert!(word_at(&counter, 0) < 6);
}

#[test]
fn a_hold_ends_although_the_other_spe_only_polls_its_local_store_for_this_one() {
    under_stress(|options| {
        let system = System::new(options);
        let counter = system.allocate(128).unwrap();
        let poller = started(&system, "1: lqa $5, 0x4000; brz $5, 1b", [counter.ea(); 2]);
        let source = format!("{}; dma PUT, 0x4000, 0x4000, 16, 0, $4; wait", increment("$3"));
        let mut spes = [started(&system, &source, [counter.ea(), poller.handle().ls_ea()]), poller];
        spes.iter_mut().for_each(Spe::enlist);
        spes.map(spawn).into_iter().for_each(|thread| exits(thread.join().unwrap()));
    });
}
