//! OpenCL C kernels against the same work written by hand for the SPU, in modelled cycles, and against PoCL, in CPU time.
//!
//! Arguments choose kernels by name. A time is that of all threads, which other work on the machine disturbs least,
//! with one thread for each core. It is a mean over the launches after the first, so neither side's compilation is in it.

#[path = "../../tests/opencl/case.rs"]
mod case;
#[path = "../../tests/opencl/workloads.rs"]
mod workloads;

use std::error::Error;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;
use spe_rt::{Device, Machine, Program, Simulator, Uint, Workers};

use self::case::{Case, Outcome, Param, Pocl};

const SIDE: usize = 1024;
const TIMING: Duration = Duration::from_millis(200);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

spe_rt::cl_struct! {
    /// As in `by_hand.c`.
    #[derive(Default)]
    struct Launch {
        buffers: [Uint; 5],
        sizes: [Uint; 5],
        values: [Uint; 6],
    }
}

/// The first argument of the process that [`profile`] starts.
const PROFILED: &str = "--profiled";

/// Runs a case under the timing model, checks its outcome, and gives the profile. With 0 SPEs, `program` is the one
/// written by hand. A profile is written when its process ends, so each takes a new one.
fn profile(case: &Case, program: &Program, spes: usize, expected: &Outcome) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("image"), program.bytes())?;
    let mut command = Command::new(env::current_exe()?);
    command.current_dir(&folder).env("SPE_SIM", "--profile-json profile").args([
        PROFILED,
        case.kernel,
        &spes.to_string(),
    ]);
    command.status()?.success().then_some(()).ok_or(format!("{} failed", case.kernel))?;
    let buffers =
        (0..).map_while(|index: usize| fs::read(folder.path().join(index.to_string())).ok()).collect();
    case.disagreement(&Outcome { buffers, time: Duration::ZERO }, expected).map_or(Ok(()), Err)?;
    Ok(serde_json::from_slice(&fs::read(folder.path().join("profile"))?)?)
}

fn run_profiled(kernel: &str, spes: usize) -> Result<()> {
    let case = workloads::cases(SIDE)
        .into_iter()
        .flat_map(|it| it.1)
        .find(|it| it.kernel == kernel)
        .ok_or("no such kernel")?;
    let (cell, program) =
        (Simulator::builder().unchecked().build()?, Program::from_bytes(&fs::read("image")?)?);
    let outcome = match spes {
        0 => run_by_hand(&case, &cell, &program)?,
        _ => case.run_on_spes(&Device::with_spes(&cell, spes)?.queue(), &program, Duration::ZERO),
    };
    Ok(outcome
        .buffers
        .iter()
        .enumerate()
        .try_for_each(|(index, bytes)| fs::write(index.to_string(), bytes))?)
}

fn run_by_hand(case: &Case, cell: &Machine, program: &Program) -> Result<Outcome> {
    let (mut workers, mut launch, buffers) =
        (Workers::new(cell, program, 1)?, Launch::default(), case.buffers(cell));
    for (index, buffer) in buffers.iter().enumerate() {
        launch.buffers[index] = (workers.share(buffer)?.get() as u32).into();
        launch.sizes[index] = (buffer.len() as u32).into();
    }
    let values =
        case.params.iter().filter_map(|it| if let Param::Value(_, bytes) = it { Some(bytes) } else { None });
    let words =
        values.flat_map(|bytes| bytes.as_chunks().0.iter().rev().map(|&word| u32::from_ne_bytes(word)));
    launch.values.iter_mut().zip(words).for_each(|(place, word)| *place = word.into());
    workers.run(case.kernel, &launch)?;
    workers.stop()?;
    Ok(case.outcome(&buffers))
}

fn main() -> Result<()> {
    if let [first, kernel, spes] = &env::args().skip(1).collect::<Vec<_>>()[..]
        && first == PROFILED
    {
        return run_profiled(kernel, spes.parse()?);
    }
    let chosen: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut build = spe_build::Build::new("by_hand.elf");
    build.folder(env!("CARGO_MANIFEST_DIR")).file("benches/kernels/by_hand.c");
    let by_hand = Program::from_bytes(
        build.flags(["-O3", "-Ispu", "-I../toolchain/sdk/simdmath/include"]).compile()?.bytes(),
    )?;
    let files = workloads::cases(SIDE).map(|(file, cases)| (case::build(&[file]), Pocl::build(file), cases));
    let cases =
        files.iter().flat_map(|(program, pocl, cases)| cases.iter().map(move |case| (program, pocl, case)));
    let (cell, cores) =
        (Simulator::builder().unchecked().build()?, thread::available_parallelism().map_or(1, usize::from));
    let queue = Device::with_spes(&cell, cores.min(6))?.queue();

    println!(
        "| Kernel | M cycles | Over by hand | DMA over data | GFLOPS | Six SPEs over one | CPU ms | Over PoCL |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    for (program, pocl, case) in
        cases.filter(|(_, _, case)| chosen.is_empty() || chosen.iter().any(|name| name == case.kernel))
    {
        let (ours, theirs) = (case.run_on_spes(&queue, program, TIMING), case.run_on_pocl(pocl, TIMING));
        case.disagreement(&ours, &theirs).map_or(Ok(()), Err)?;
        let on = |program, spes| profile(case, program, spes, &theirs);
        let (one, six, hand) = (on(program, 1)?, on(program, 6)?, on(&by_hand, 0)?);
        let figure = |profile: &Value, name| profile[name].as_f64().unwrap_or(f64::NAN);
        let [cycles, with_six, by_hand] = [&one, &six, &hand].map(|it| figure(it, "cycles"));
        let (data, time) =
            (case.buffers(&cell).iter().map(|it| it.len() as f64).sum::<f64>(), ours.time.as_secs_f64());
        let ratio = [cycles / by_hand, time / theirs.time.as_secs_f64()];
        println!(
            "| {} | {:.2} | {:.2} | {:.1} | {:.1} | {:.1} | {:.1} | {:.1} |",
            case.kernel,
            cycles / 1e6,
            ratio[0],
            figure(&one, "dma_bytes") / data,
            figure(&one, "gflops"),
            cycles / with_six,
            time * 1e3,
            ratio[1],
        );
        ratios.push(ratio);
    }
    ratios.first().ok_or(format!("there is no kernel among {chosen:?}"))?;
    let [cycles, time] = [0, 1]
        .map(|index| ratios.iter().map(|it| it[index]).product::<f64>().powf(1.0 / ratios.len() as f64));
    println!("| Geometric mean | | {cycles:.2} | | | | | {time:.1} |");
    Ok(())
}
