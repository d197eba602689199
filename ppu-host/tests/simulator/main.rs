//! What only the simulator does, and how bad input is refused.

mod deadlocks;
mod findings;
mod host_races;
mod ignored_findings;
mod planted_mistakes;
mod refusals;
mod schedules;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;
use std::{env, fs};

use ppu_host::{Error, FaultKind, Result, Simulator, Stop, be, wait_all};

use crate::support::{assert_fails, library_program, program};

/// The command that runs the calling test again, with `spe_sim` as its variable `SPE_SIM` and with `IS_CHILD` set.
fn this_test(spe_sim: &str) -> Command {
    let mut test = Command::new(env::current_exe().unwrap());
    test.args(["--exact", std::thread::current().name().unwrap()]);
    test.env("IS_CHILD", "1").env("SPE_SIM", spe_sim).env_remove("RUST_TEST_NOCAPTURE");
    test
}

/// Runs [`this_test`], and gives its exit status and all that it printed. In that process, it gives `None`.
fn in_child(spe_sim: &str) -> Option<(i32, String)> {
    if env::var_os("IS_CHILD").is_some() {
        return None;
    }
    let output = this_test(spe_sim).output().unwrap();
    Some((output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap()))
}

#[test]
fn output_is_captured_and_input_is_given() -> Result<()> {
    let cell = Simulator::builder().stdin("world\n").build()?;
    cell.load(&library_program())?.run(1)?.success()?;
    assert_eq!((cell.take_stdout(), cell.take_stderr()), (b"hello, world\n".into(), b"done".into()));
    assert_eq!(cell.take_stdout(), b"");
    Ok(())
}

#[test]
fn a_program_reaches_only_the_files_of_its_directory() -> Result<()> {
    let root = tempfile::tempdir().unwrap();
    let (inner, outside) = (root.path().join("inner"), root.path().join("outside"));
    fs::create_dir(&inner).unwrap();
    fs::write(inner.join("inside"), "text").unwrap();
    fs::write(&outside, "text").unwrap();
    let reads = |cell: &Simulator, path: &str| {
        let spe = cell.load(&library_program())?;
        spe.local_store().write("text", path.as_bytes())?;
        spe.run(2).map(|stop| stop == Stop::Exit(0))
    };
    let confined = Simulator::builder().directory(&inner).build()?;
    assert!(reads(&confined, "inside")?);
    assert!(!reads(&confined, "../outside")?);
    assert!(!reads(&Simulator::new()?, "Cargo.toml")?);
    assert!(!reads(&Simulator::builder().directory(&inner).options("--sandbox").build()?, "inside")?);
    assert_fails(Simulator::builder().directory(outside).build(), &["directory"]);
    Ok(())
}

#[test]
fn a_budget_ends_a_run_exactly_and_is_granted_again() -> Result<()> {
    let cell = Simulator::builder().budget(1000).build()?;
    let spe = cell.load(&program("1: ai $9, $9, 1; br 1b"))?;
    assert_fails(spe.run(()), &["instruction budget", "input.s:"]);
    assert_eq!((cell.stats(&spe)?.instructions, cell.stats(&spe)?.cycles), (1000, None));
    spe.resume()?;
    let Err(Error::BudgetSpent(spent)) = spe.wait() else { panic!("the budget did not end the run") };
    assert_eq!((spent.location.spe, spent.instructions), (spe.id(), 1000));
    assert_eq!(spent.location.file.as_deref(), Some("input.s"));
    assert_eq!(cell.stats(&spe)?.instructions, 2000);
    Ok(())
}

#[test]
fn cycles_follow_the_latency_of_dependent_instructions() -> Result<()> {
    let cell = Simulator::builder().count_cycles().build()?;
    let cycles = |additions: u32| -> Result<u64> {
        let spe = cell.load(&program(&format!(".rept {additions}; fa $9, $9, $9; .endr")))?;
        spe.run(())?.success()?;
        Ok(cell.stats(&spe)?.cycles.unwrap())
    };
    assert_eq!(cycles(20)? - cycles(10)?, 60);
    Ok(())
}

#[test]
fn the_timeout_option_ends_a_run_and_says_where_it_was() -> Result<()> {
    let spe = Simulator::builder().options("--timeout 0.02").build()?.load(&program("1: br 1b"))?;
    assert_fails(spe.run(()), &["timed out", "input.s:"]);
    Ok(())
}

#[test]
fn host_memory_and_freed_buffers_are_out_of_reach() -> Result<()> {
    #[repr(align(128))]
    struct Line([u8; 128]);
    let cell = Simulator::builder().unchecked().build()?;
    let writer = program("wrch $MFC_EAH, $4; dma PUT, 0x8000, 0; wait");
    let private = Box::new(Line([7; 128]));
    let outcome = cell.load(&writer)?.run(private.0.as_ptr().addr() as u64);
    assert!(matches!(outcome, Err(Error::Fault { kind: FaultKind::DmaAddress, .. })));
    assert_eq!(std::hint::black_box(private).0, [7; 128]);

    let (spe, buffer) = (cell.load(&writer)?, cell.buffer::<u8>(128)?);
    let address = spe.share(&buffer)?;
    spe.unshare(&buffer)?;
    drop(buffer);
    assert_fails(spe.run(address), &["put of 128 bytes", &format!("{:#x}", address.get()), "input.s:"]);
    Ok(())
}

#[test]
fn a_misaligned_get_names_its_spe_line_addresses_size_and_rule() -> Result<()> {
    let cell = Simulator::new()?;
    let (spe, buffer) = (cell.load(&program("dma GET, 0x8000, 8, 32; wait"))?, cell.buffer::<u8>(64)?);
    let address = format!("{:#x}", spe.share(&buffer)?.get() + 8);
    assert_fails(spe.run(&buffer), &["SPE 0", "input.s:", &address, "0x8000", "32 bytes", "align"]);
    Ok(())
}

#[test]
fn a_store_into_an_unfinished_get_survives_only_an_early_transfer() -> Result<()> {
    let racer = program("il $9, 2; dma GET, 0x8000, 0; stqa $9, 0x8000; wait; peek 0x8000");
    for (options, survivor) in [("--dma immediate", 2), ("--dma late --engine interp", 1)] {
        let cell = Simulator::builder().unchecked().options(options).build()?;
        let spe = cell.load(&racer)?;
        spe.run(&cell.buffer_from(&[be::U32::new(1)])?)?.success()?;
        assert_eq!(spe.outbound().recv()?, survivor);
    }
    Ok(())
}

#[test]
fn a_seed_reproduces_a_race_between_spes() -> Result<()> {
    let careless = program(
        "   il $6, 2000
         1: dma GET, 0x8000, 0; wait; lqa $9, 0x8000; ai $9, $9, 1; stqa $9, 0x8000; dma PUT, 0x8000, 0; wait
            ai $6, $6, -1; brnz $6, 1b",
    );
    let total = |seed| -> Result<u32> {
        let cell = Simulator::builder().unchecked().seed(seed).build()?;
        let line = cell.buffer::<be::U32>(32)?;
        let spes = [cell.load(&careless)?, cell.load(&careless)?, cell.load(&careless)?];
        spes.iter().try_for_each(|spe| spe.start(&line))?;
        wait_all(&spes, None)?;
        Ok(line.get(0)?.get())
    };
    let totals = [total(1)?, total(2)?, total(3)?];
    assert_eq!([total(1)?, total(2)?, total(3)?], totals);
    assert!(totals.iter().any(|&other| other != totals[0]), "the seed chose nothing: {totals:?}");
    Ok(())
}

#[test]
fn a_seeded_spe_runs_for_a_host_that_only_listens_for_events() -> Result<()> {
    let spe = Simulator::builder().seed(1).build()?.load(&program(""))?;
    let events = spe.events()?;
    spe.start(())?;
    assert!(matches!(events.recv(), Ok(ppu_host::Event::Stopped(Ok(Stop::Exit(0))))));
    Ok(())
}
