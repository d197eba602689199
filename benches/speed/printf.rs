//! What a call of `sprintf` costs, beside little compiled code and beside much.

use crate::Options;
use crate::kernels::Kernel;
use crate::measure::{Bench, Engine, Job};

const FEW_FUNCTIONS: Kernel = Kernel::new("probes/printf", 500);
const MANY_FUNCTIONS: Kernel = Kernel::new("probes/printf-big", 500);

/// The calls are multiplied until they take this many seconds.
const LONG_ENOUGH: f64 = 0.25;

/// The time of a run without calls is taken off, since it goes to making the functions hot.
fn microseconds(bench: &Bench, kernel: &Kernel, engine: Engine) -> Result<f64, String> {
    let seconds = |calls, runs| {
        let job = Job::new(kernel, calls);
        (0..runs).try_fold(f64::INFINITY, |least, _| {
            bench.simulate(&job, engine).map(|(run, _)| least.min(run.seconds))
        })
    };
    let Options { runs, scale, .. } = *bench.options;
    let (warming, mut calls) = (seconds(0, runs)?, kernel.rounds(scale));
    while seconds(calls, 1)? - warming < LONG_ENOUGH * scale {
        calls *= 3;
    }
    Ok((seconds(calls, runs)? - warming) * 1e6 / f64::from(calls))
}

pub(crate) fn tabulate(bench: &Bench) -> Result<(), String> {
    println!("| `sprintf`, us a call | After 16 hot functions | After 1,024 |\n| --- | --: | --: |");
    let jits = bench.options.builds().into_iter().map(|(title, spe)| (title, Engine::Jit(spe)));
    for (title, engine) in
        jits.chain((!bench.options.jit_only).then_some(("Interpreter", Engine::Interpreter)))
    {
        let few = microseconds(bench, &FEW_FUNCTIONS, engine)?;
        println!("| {title} | {few:.1} | {:.1} |", microseconds(bench, &MANY_FUNCTIONS, engine)?);
    }
    println!();
    Ok(())
}
