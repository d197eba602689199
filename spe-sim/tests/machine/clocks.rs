//! The time of day and sleeping, under a seed.

use std::sync::{Arc, Mutex};

use spe_sim::{Ea, FileAccess, Options, StandardHost, StandardStreams, System};

use crate::rig::{exits, on_both_engines, seeded, spawn, started};

/// `now` shows the seconds and microseconds of `gettimeofday`; `sleep N` takes N microseconds.
const CALLS: &str = "
    .macro posix opcode
    ila $70, 0x5000; stqa $70, 0x4000; il $70, 0; stqa $70, 0x4010
    stop 0x2101; .long \\opcode << 24 | 0x4000
    .endm
    .macro now
    posix 7; lqa $5, 0x5000; out $5; rotqbyi $5, $5, 4; out $5
    .endm
    .macro sleep microseconds
    const $5, 1000 * \\microseconds; rotqmbyi $5, $5, -4; stqa $5, 0x5000; posix 32
    .endm
";

/// The times that these programs show, in microseconds and in the order that they were shown.
fn times(options: Options, programs: &[&str]) -> Vec<u64> {
    let system = System::new(options);
    let library = Arc::new(StandardHost::new(StandardStreams::Inherit, FileAccess::None).unwrap());
    let shown = Arc::new(Mutex::new(Vec::new()));
    let start = |source: &&str| {
        let mut spe = started(&system, &format!("{CALLS}\n{source}"), [Ea(0); 2]);
        spe.set_library_host(Some(library.clone()));
        let (seconds, shown) = (Mutex::new(None), shown.clone());
        assert!(spe.handle().listen(move |spe, _| {
            let Some(word) = spe.read_outbound().map(u64::from) else { return };
            let mut seconds = seconds.lock().unwrap();
            match seconds.take() {
                Some(whole) => shown.lock().unwrap().push(whole * 1_000_000 + word),
                None => *seconds = Some(word),
            }
        }));
        spe.enlist();
        spe
    };
    let spes: Vec<_> = programs.iter().map(start).collect();
    let runs: Vec<_> = spes.into_iter().map(spawn).collect();
    runs.into_iter().for_each(|run| exits(run.join().unwrap()));
    let times = shown.lock().unwrap().clone();
    times.into_iter().map(|time| time - 1_262_304_000_000_000).collect()
}

const ONE_MILLISECOND: &str = "const $6, 1596000\n1: ai $6, $6, -1; brnz $6, 1b";

#[test]
fn the_time_of_day_counts_instructions_and_sleeps() {
    on_both_engines(|options| {
        let source = format!("now; {ONE_MILLISECOND}; now; sleep 2500; now");
        assert_eq!(times(seeded(options, 1), &[&source]), [0, 1000, 3500]);
    });
}

#[test]
fn others_run_while_one_sleeps() {
    on_both_engines(|options| {
        let worker = format!("{ONE_MILLISECOND}; now");
        for seed in 0..4 {
            let shown =
                times(seeded(options.clone(), seed), &["sleep 3000; now", "sleep 2000; now", &worker]);
            assert_eq!(shown, [1000, 2000, 3000]);
        }
    });
}
