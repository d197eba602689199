//! The schedules that seeds give.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use spe_sim::{Event, Observer, Options, Spe, System, View};

use crate::rig::{Rig, exits, on_both_engines, seeded, spawn, started};

/// Mixes its number into a shared word with no lock, and into another atomically, between stretches of work of
/// varying length. It issues enough commands for a seed to disturb only some.
const RACY: &str = "
            il $6, 500; il $20, 0
    again:  dma GET, 0x4000, 0, 16; wait; lqa $5, 0x4000; roti $5, $5, 3; a $5, $5, $4; stqa $5, 0x4000
            dma PUT, 0x4000, 0, 16; a $20, $20, $5; andi $7, $5, 31; ai $7, $7, 1
    work:   ai $7, $7, -1; brnz $7, work
    poll:   set $MFC_WrTagUpdate, 0; rdch $5, $MFC_RdTagStat; ai $20, $20, 1; brz $5, poll
    retry:  dma GETLLAR, 0x5000, 128; rdch $5, $ch27; lqa $5, 0x5000; roti $5, $5, 1; a $5, $5, $20
            stqa $5, 0x5000; dma PUTLLC, 0x5000, 128; rdch $5, $ch27; brnz $5, retry
            ai $6, $6, -1; brnz $6, again";

/// Counts how often an SPE moves data just after another has.
struct Switches(Arc<Mutex<(u32, u32)>>);

impl Observer for Switches {
    fn event(&mut self, spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        if matches!(event, Event::DmaMoved { .. }) {
            let (last, count) = &mut *self.0.lock().unwrap();
            *count += u32::from(std::mem::replace(last, spe.id()) != spe.id());
        }
        ControlFlow::Continue(())
    }
}

/// Runs `count` copies of `source`, with a buffer at `$3` and the SPE's number at `$4`. Gives the buffer, and the
/// instructions that each SPE ran.
fn outcome(options: Options, count: u64, source: &str, prepare: impl Fn(&mut Spe)) -> (Vec<u8>, Vec<u64>) {
    let system = System::new(options);
    let buffer = system.allocate(256).unwrap();
    let mut spes: Vec<_> =
        (0..count).map(|id| started(&system, source, [buffer.ea(), spe_sim::Ea(id)])).collect();
    spes.iter_mut().for_each(|spe| {
        prepare(spe);
        spe.enlist();
    });
    std::thread::scope(|scope| spes.iter_mut().for_each(|spe| _ = scope.spawn(|| exits(spe.run()))));
    (buffer.to_vec(), spes.iter().map(|spe| spe.stats().instructions).collect())
}

#[test]
fn a_seed_gives_one_schedule_on_both_engines_with_or_without_a_tool() {
    let mut outcomes = Vec::new();
    for seed in 0..3 {
        let mut of_seed = Vec::new();
        on_both_engines(|mut options| {
            options.stress_atomics = seed % 2 == 0;
            let options = seeded(options, seed);
            of_seed.push(outcome(options.clone(), 3, RACY, |_| {}));
            of_seed.push(outcome(options, 3, RACY, |spe| spe.observe(Box::new(Switches(Arc::default())))));
        });
        assert!(of_seed.iter().all(|outcome| *outcome == of_seed[0]), "seed {seed}: {of_seed:?}");
        assert!(!outcomes.contains(&of_seed[0]));
        outcomes.append(&mut of_seed);
    }
}

#[test]
fn turns_pass_often_at_first_and_then_in_proportion_to_the_instructions() {
    let switches = |rounds: u32| {
        let source = format!("const $6, {rounds}\n1: dma PUT, 0x4000, 0; wait; ai $6, $6, -1; brnz $6, 1b");
        let seen = Arc::<Mutex<(u32, u32)>>::default();
        outcome(seeded(Options::default(), 1), 4, &source, |spe| {
            spe.observe(Box::new(Switches(seen.clone())))
        });
        seen.lock().unwrap().1
    };
    assert!(switches(100) > 40, "{}", switches(100));
    assert!(switches(30_000) < 2000, "{}", switches(30_000));
}

#[test]
fn a_missing_wait_shows_after_any_number_of_transfers() {
    let source = "const $6, 20000\n1: dma GET, 0x5000, 0; wait; ai $6, $6, -1; brnz $6, 1b
                  dma GET, 0x4000, 16, 16; peek 0x4000";
    let is_stale = |&seed: &u64| Rig::new(seeded(Options::default(), seed), source).finish() == [0];
    assert!((0..8).filter(is_stale).count() >= 4);
}

#[test]
fn the_work_of_spinning_at_a_barrier_grows_in_proportion_to_the_spes() {
    let instructions = |count: u64| {
        let source = format!(
            "il $6, 0
     again:  ai $6, $6, {count}
     arrive: dma GETLLAR, 0x4000, 0; rdch $5, $ch27; lqa $5, 0x4000; ai $5, $5, 1; stqa $5, 0x4000
             dma PUTLLC, 0x4000, 0; rdch $5, $ch27; brnz $5, arrive
     spin:   dma GETLLAR, 0x4000, 0; rdch $5, $ch27; lqa $5, 0x4000; cgt $5, $6, $5; brnz $5, spin
             ceqi $5, $6, {count} * 10; brz $5, again"
        );
        outcome(seeded(Options::default(), 2), count, &source, |_| {}).1.iter().sum::<u64>()
    };
    let (few, many) = (instructions(5), instructions(50));
    assert!(many < 20 * few, "{few} and {many}");
}

#[test]
fn spes_that_poll_local_store_for_one_another_waste_little() {
    on_both_engines(|options| {
        let system = System::new(seeded(options, 3));
        let source = "il $6, 0; brz $4, send
              again:  lqa $5, 0x4000; cgt $7, $5, $6; brz $7, again
              send:   lqa $6, 0x4000; ai $6, $6, 1; stqa $6, 0x5000; dma PUT, 0x5000, 0x4000, 16; wait
                      cgti $7, $6, 19; brz $7, again";
        let mut spes = [0, 1].map(|id| started(&system, source, [spe_sim::Ea(id); 2]));
        // The handles keep the local store of the SPE that exits first mapped, for the other's last put.
        let handles = spes.each_ref().map(Spe::handle);
        let stores = handles.each_ref().map(|handle| handle.ls_ea());
        for (spe, other) in spes.iter_mut().zip(stores.into_iter().rev()) {
            spe.registers_mut()[3] = spe_isa::Quad::from_preferred(other.0 as u32);
            // Each of the 20 messages may cost a few turns of some thousand instructions.
            spe.set_budget(Some(3_000_000));
            spe.enlist();
        }
        spes.map(spawn).into_iter().for_each(|thread| exits(thread.join().unwrap()));
    });
}
