//! Twelve OpenCL C kernels on simulated SPEs and on PoCL, each with one thread for each core.
//!
//! Arguments choose kernels by name. A time is the CPU time of all threads, which other work on the machine
//! disturbs least. It is a mean over the launches after the first, so neither side's compilation is in it.

#[path = "../tests/opencl/case.rs"]
mod case;
#[path = "../tests/opencl/workloads.rs"]
mod workloads;

use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

use spe_rt::{Device, Simulator};

const SIDE: usize = 1024;
const TIMING: Duration = Duration::from_millis(400);

fn main() -> spe_rt::Result<ExitCode> {
    let chosen: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let cell = Simulator::builder().unchecked().build()?;
    let spes = thread::available_parallelism().map_or(1, usize::from).min(6);
    let queue = Device::with_spes(&cell, spes)?.queue();
    let (program, pocl) = (case::build(&["workloads.cl"]), case::Pocl::build("workloads.cl"));

    println!("| Kernel | Work-items | {spes} SPEs, CPU ms | PoCL, CPU ms | Ratio |\n|---|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    for case in workloads::cases(SIDE) {
        if !chosen.is_empty() && !chosen.iter().any(|name| name == case.kernel) {
            continue;
        }
        let (ours, theirs) = (case.run_on_spes(&queue, &program, TIMING), case.run_on_pocl(&pocl, TIMING));
        if let Some(disagreement) = case.disagreement(&ours, &theirs) {
            eprintln!("error: {disagreement}");
            return Ok(ExitCode::FAILURE);
        }
        let [ours, theirs] = [ours, theirs].map(|outcome| outcome.time.as_secs_f64() * 1e3);
        let items = case.size[0] * case.size[1];
        println!("| {} | {items} | {ours:.2} | {theirs:.2} | {:.1} |", case.kernel, ours / theirs);
        ratios.push(ours / theirs);
    }
    if ratios.is_empty() {
        eprintln!("error: workloads.cl has no kernel among {chosen:?}");
        return Ok(ExitCode::FAILURE);
    }
    println!(
        "| Geometric mean | | | | {:.1} |",
        ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64)
    );
    Ok(ExitCode::SUCCESS)
}
