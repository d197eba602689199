//! The optimisation passes, and the order in which they run.

mod addresses;
mod combine;
mod dead_code;
mod float_flag;
mod float_ranges;
mod late_stores;
mod magnitude;
mod memory_versions;
mod scalars;
mod schedule;
mod sink;

pub(super) use self::addresses::MIN_GROUP_SIZE;
use super::config::{Config, Pass};
use super::ir::verify::verify;
use super::ir::{Function, Op};
use super::speculation::Blocklist;

pub(crate) fn optimise(func: &mut Function, config: Config, blocklist: &Blocklist) {
    run_pass(func, "translation", dead_code::run);
    if config.runs(Pass::Scalars) {
        run_pass(func, "scalars", |func| scalars::run(func, config));
    }
    if config.runs(Pass::Addresses) {
        run_pass(func, "dead code", dead_code::run);
        run_pass(func, "addresses", addresses::run);
    }
    if config.runs(Pass::LateStores) && !config.shared_memory {
        run_pass(func, "late stores", |func| late_stores::run(func, blocklist));
    }
    // The passes for floats count uses.
    if func.insts.iter().any(|inst| matches!(inst.op, Op::Single { .. })) {
        run_pass(func, "dead code", dead_code::run);
    }
    if config.runs(Pass::FloatFlag) {
        run_pass(func, "float flag", |func| float_flag::run(func, blocklist));
    }
    if config.runs(Pass::FloatRanges) {
        run_pass(func, "float ranges", float_ranges::run);
    }
    if config.runs(Pass::Combine) {
        run_pass(func, "combine", |func| combine::run(func, config.host_isa()));
    }
    run_pass(func, "dead code", dead_code::run);
    if config.runs(Pass::Sink) {
        run_pass(func, "sink", |func| sink::run(func, config));
    }
    if config.runs(Pass::Schedule) {
        run_pass(func, "schedule", |func| schedule::run(func, config));
    }
}

/// Runs one pass. A debug build then verifies the IR.
fn run_pass(func: &mut Function, name: &str, pass: impl FnOnce(&mut Function)) {
    pass(func);
    if cfg!(debug_assertions)
        && let Err(broken) = verify(func)
    {
        panic!("after {name}: {broken}\n{func}");
    }
}
