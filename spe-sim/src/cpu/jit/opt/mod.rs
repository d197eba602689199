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
    let mut has_dead_code =
        func.insts.iter().any(|inst| matches!(inst.op, Op::Checkpoint(_) | Op::Commit(_)));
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
    run_pass(func, "dead code", dead_code::run);
    if config.runs(Pass::FloatFlag) {
        run_pass(func, "float flag", |func| float_flag::run(func, blocklist));
    }
    if config.runs(Pass::FloatRanges) {
        run_pass(func, "float ranges", float_ranges::run);
    }
    if config.runs(Pass::Combine) {
        run_pass(func, "combine", |func| has_dead_code |= combine::run(func, config.host_isa()));
    }
    if has_dead_code {
        run_pass(func, "dead code", dead_code::run);
    }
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
