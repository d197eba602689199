//! Passes from IR to better IR.

mod dead_code;
mod float_ranges;
mod scalars;

use super::config::{Config, Pass};
use super::ir::{Function, verify::verify};

pub(crate) fn optimise(func: &mut Function, config: Config) {
    let check = |func: &Function, stage: &str| {
        if cfg!(debug_assertions)
            && let Err(broken) = verify(func)
        {
            panic!("after {stage}: {broken}\n{func}");
        }
    };
    check(func, "translation");
    dead_code::run(func);
    if config.runs(Pass::FloatRanges) {
        float_ranges::run(func);
        check(func, "float ranges");
    }
    if config.runs(Pass::Scalars) {
        scalars::run(func, config);
        check(func, "scalars");
    }
    dead_code::run(func);
    check(func, "dead code");
}
