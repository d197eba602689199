//! Bad programs and settings, and what the environment chooses.

use std::env;
use std::process::Command;

use ppu_host::{Machine, Program, Result, Simulator};

use crate::support::{assert_fails, library_program, program};

#[test]
fn a_bad_program_is_refused_with_its_cause() {
    assert_fails(Program::open("no-such.elf"), &["cannot use no-such.elf", "No such file"]);
    assert_fails(Program::open("tests/spu/library.c"), &["C source", "spu-elf-gcc"]);
    assert_fails(Program::from_bytes(&library_program().bytes()[..500]), &["truncated"]);
    assert_fails(Program::from_assembly("ai $3, $3, 600"), &["600 is out of range"]);
    assert_fails(Program::from_assembly("_EAR_table: stop"), &["the host's `table`", "buffer"]);
}

#[test]
fn a_program_knows_its_symbols_and_its_end() -> Result<()> {
    let program = library_program();
    let text = program.symbol("text")?;
    assert!(text.size == 64 && text.address + text.size <= program.end());
    assert_fails(program.symbol("runs"), &["no symbol"]);
    Ok(())
}

#[test]
fn a_bad_setting_is_refused() {
    assert_fails(Simulator::builder().options("--sead 1").build(), &["--sead"]);
    assert_fails(Simulator::builder().spe_count(0).build(), &["at least 1"]);
    assert_fails(Simulator::builder().report_deadlocks(0).build(), &["at least 1"]);
}

#[test]
fn affinity_has_the_kernels_limits() -> Result<()> {
    let cell = Simulator::new()?;
    let gang = cell.gang()?;
    let member = || cell.context().gang(&gang);
    let middle = member().near_memory().build()?;
    let _sides = [member().near(&middle).build()?, member().near(&middle).build()?];
    assert_fails(member().near(&middle).build(), &["two neighbours"]);
    assert_fails(member().near_memory().build(), &["only one"]);
    drop(middle);
    member().near_memory().build().map(drop)
}

/// Says whether `variable` has `value`. If not, it runs the test `name` again in a process where it does.
fn under(name: &str, variable: &str, value: &str) -> bool {
    if env::var_os(variable).is_some_and(|present| present == value) {
        return true;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output =
        command.args(["--exact", &format!("refusals::{name}")]).env(variable, value).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    false
}

#[test]
fn hardware_without_its_library_is_an_error_and_never_the_simulator() {
    if under(
        "hardware_without_its_library_is_an_error_and_never_the_simulator",
        "PPU_HOST_LIBSPE2",
        "./absent.so",
    ) {
        // SAFETY: there is no such library, and no program is run.
        assert_fails(unsafe { Machine::hardware() }, &["absent.so", "help:"]);
    }
}

#[test]
fn hardware_refuses_a_driver_that_it_does_not_know() {
    if under("hardware_refuses_a_driver_that_it_does_not_know", "PPU_HOST_BACKEND", "simulator") {
        // SAFETY: no library is loaded, and no program is run.
        assert_fails(unsafe { Machine::hardware() }, &["PPU_HOST_BACKEND", "`libspe2` or `spufs`"]);
    }
}

#[test]
fn spe_sim_holds_options_that_the_builders_override() -> Result<()> {
    if under("spe_sim_holds_options_that_the_builders_override", "SPE_SIM", "--cpu edp") {
        let edp_only = program("dfceq $3, $3, $3");
        Simulator::new()?.load(&edp_only)?.run(())?.success()?;
        Simulator::builder().options("--seed 1").build()?.load(&edp_only)?.run(())?.success()?;
        assert_fails(
            Simulator::builder().options("--cpu cell").build()?.load(&edp_only)?.run(()),
            &["PowerXCell"],
        );
    }
    Ok(())
}
