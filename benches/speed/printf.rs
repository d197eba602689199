//! What a call of `sprintf` costs, beside little compiled code and beside much.

use crate::kernels::Kernel;
use crate::measure::{Bench, Engine, Job};

const FEW_FUNCTIONS: Kernel = Kernel::new("probes/printf", 5000);
const MANY_FUNCTIONS: Kernel = Kernel::new("probes/printf-big", 5000);

/// The time of a run without calls is taken off, since it goes to making the functions hot.
fn microseconds(bench: &Bench, kernel: &Kernel, engine: Engine) -> Result<f64, String> {
    let calls = kernel.rounds(bench.options.scale);
    let jobs = [0, calls].map(|rounds| Job::new(kernel, rounds));
    let mut least = [f64::INFINITY; 2];
    for _ in 0..bench.options.runs.div_ceil(2) {
        for (least, job) in least.iter_mut().zip(&jobs) {
            *least = least.min(bench.simulate(job, engine)?.0.seconds);
        }
    }
    Ok((least[1] - least[0]) * 1e6 / f64::from(calls))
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
