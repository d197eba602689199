//! `spe run --check` and `--seed`.

use crate::Folder;

fn program(body: &str) -> Folder {
    let macros = include_str!("../../spe-sim/tests/machine/macros.s");
    let folder = Folder::with(&format!("{macros}\n_start: rotqbyi $3, $4, 4\n{body}\nstop 0x2000"));
    folder.write("data", &"\0".repeat(128));
    folder
}

#[test]
fn a_finding_is_printed_once_and_makes_the_status_125() {
    let folder = program(".rept 3; dma GET, 0x8000, 0; stqa $3, 0x8000; wait; .endr");
    assert_eq!(folder.run("--argp data"), (0, String::new(), String::new()));
    let (status, _, errors) = folder.spe("run p.s --argp data --spes 2 --check-json found.json");
    assert_eq!((status, errors.matches("error: DMA race on SPE").count()), (125, 1), "{errors}");
    assert!(errors.ends_with("error: the checker found 1 problem, 6 times in all\n"), "{errors}");
    assert!(folder.read("found.json").contains(r#""kind": "store_race""#));
}

#[test]
fn a_clean_run_is_silent_and_keeps_its_status() {
    let folder = program("dma GET, 0x8000, 0; wait; stop 0x2003");
    assert_eq!(folder.run("--argp data --check-json found.json"), (3, String::new(), String::new()));
    assert!(folder.read("found.json").contains(r#""findings": []"#));
    assert_eq!(folder.run("--check-json missing/found.json").0, 126);
}

#[test]
fn a_stack_overflow_ends_the_run_of_every_spe() {
    let folder = program("1: ai $1, $1, -64; br 1b");
    let (status, _, errors) = folder.spe("run p.s --check --spes 3");
    assert_eq!((status, errors.matches("error: ").count()), (125, 2), "{errors}");
    assert!(errors.starts_with("error: stack overflow on SPE"), "{errors}");
}

#[test]
fn a_stack_overflow_loses_no_finding_from_before_it() {
    let folder = program("dma GET, 0x8000, 0; stqa $3, 0x8000; wait; 1: ai $1, $1, -64; br 1b");
    for command in ["run p.s", "debug p.s --batch -ex run -ex continue -ex continue"] {
        let (status, output, errors) = folder.spe(&format!("{command} --argp data --check-json found.json"));
        let (text, json) = (output + &errors, folder.read("found.json"));
        assert!(
            status == 125 && text.contains("DMA race on") && text.contains("stack overflow on"),
            "{text}"
        );
        assert!(!text.contains("by a tool"), "{text}");
        assert!(json.contains("store_race") && json.contains("stack_overflow"), "{json}");
    }
}

#[test]
fn some_seeds_lose_an_update_and_each_replays_exactly() {
    let increment = "dma GET, 0x8000, 0, 16; wait; lqa $8, 0x8000; ai $8, $8, 1; stqa $8, 0x8000; out $8";
    let folder = program(&format!("{increment}; dma PUT, 0x8000, 0, 16; wait"));
    let run = |seed: u32| folder.spe(&format!("run p.s --argp data --spes 2 --check --seed {seed}"));
    let outcomes: Vec<_> = (0..16).map(run).collect();
    assert!(outcomes.iter().all(|outcome| outcome.0 == 125), "the checker finds it in either order");
    assert!(outcomes.iter().any(|outcome| outcome.2.contains("(2)")));
    let seed = outcomes.iter().position(|outcome| !outcome.2.contains("(2)")).unwrap();
    assert!(outcomes[seed].2.ends_with(&format!("note: --seed {seed} replays this run\n")));
    (0..5).for_each(|_| assert_eq!(run(seed as u32), outcomes[seed]));
}
