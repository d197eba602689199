//! What it costs SPEs to wait for each other and for the host, beside host threads that do the same.
//!
//! Everything runs on two cores, and the figures are medians of elapsed time: the best run would be one in
//! which the scheduler happened to be kind.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::kernels::{self, Kernel};
use crate::measure::{Bench, c_compiler, number_before, result_in};

const BARRIER: Kernel = Kernel::new("waits/barrier", 10_000).with_memory();
/// `SPES` of `barrier.c`.
const SPES: usize = 6;
const ROUND_TRIPS: f64 = 1600.0;
const BUSY_THREADS: usize = 8;
const POWERPC_COMPILER: &str = "powerpc-linux-gnu-gcc";

/// Measures a number of microseconds.
type Contender<'a> = (&'static str, Box<dyn Fn() -> Result<f64, String> + Sync + 'a>);

pub(crate) fn barrier(bench: &Bench) -> Result<(), String> {
    let rounds = BARRIER.rounds(bench.options.scale);
    let host = bench.scratch("barrier");
    bench.run(
        c_compiler()
            .args(["-O2", "-pthread"])
            .arg(kernels::file("waits/host/barrier.c"))
            .arg("-o")
            .arg(&host),
    )?;
    let each = move |seconds: f64| seconds * 1e6 / f64::from(rounds);
    let threads = || Ok(each(bench.run(Command::new(&host).arg(rounds.to_string()))?.elapsed_seconds));
    let spes = |spe: &Path| {
        let finished =
            bench.run(bench.spe_command(spe, "run", &BARRIER, rounds).args(["--spes", &SPES.to_string()]))?;
        let results = finished.stderr.split("mailbox:").skip(1).map(result_in);
        if results.collect::<Result<Vec<_>, _>>()? != [rounds; SPES] {
            return Err(format!("an SPE ran ahead of the others:\n{}", finished.stderr));
        }
        Ok(each(finished.elapsed_seconds))
    };
    compare(bench, "A barrier of six on two cores", 0, ("Host threads at a futex", Box::new(threads)), &spes)
}

pub(crate) fn round_trips(bench: &Bench) -> Result<(), String> {
    if Command::new(POWERPC_COMPILER).arg("--version").output().is_err() {
        println!("SKIPPED: the mailbox round trips need {POWERPC_COMPILER}.\n");
        return Ok(());
    }
    let (sdk, program) = (bench.scratch("sdk"), bench.scratch("round-trips"));
    bench.run(Command::new(&bench.options.spe).args(["sdk", "--no-library"]).arg(&sdk))?;
    let mut compiler = Command::new(sdk.join("bin/ppu32-gcc"));
    compiler.arg(kernels::file("waits/host/round-trips.c")).args(["-O2", "-lspe2", "-lpthread", "-o"]);
    bench.run(compiler.arg(&program))?;
    let trips = (ROUND_TRIPS * bench.options.scale).ceil().to_string();
    let run = |spe: &Path, image: Option<&Path>| {
        let finished = bench.run(Command::new(spe).arg("exec").arg(&program).arg(&trips).args(image))?;
        number_before(&finished.stdout, " microseconds")
    };
    // `spe_image_open` takes only an executable file.
    let image = bench.scratch("echo.elf");
    fs::copy(kernels::file("waits/echo.elf"), &image)
        .and_then(|_| fs::set_permissions(&image, Permissions::from_mode(0o755)))
        .map_err(|error| format!("{}: {error}", image.display()))?;
    let mailboxes = |spe: &Path| run(spe, Some(&image));
    for busy in [0, BUSY_THREADS] {
        let title = format!("A round trip beside {busy} busy threads");
        compare(bench, &title, busy, ("Semaphores", Box::new(|| run(&bench.options.spe, None))), &mailboxes)?;
    }
    Ok(())
}

/// Prints a table of the host's own way, and of `simulated` with each build of the command.
fn compare<'a>(
    bench: &'a Bench,
    title: &str,
    busy_threads: usize,
    host: Contender<'a>,
    simulated: &'a (impl Fn(&Path) -> Result<f64, String> + Sync),
) -> Result<(), String> {
    let mut contenders = vec![host];
    for (name, spe) in bench.options.builds() {
        contenders.push((name, Box::new(move || simulated(spe))));
    }
    let mut samples = vec![Vec::new(); contenders.len()];
    on_two_cores(busy_threads, || {
        for _ in 0..bench.options.runs {
            for (samples, (_, measure)) in samples.iter_mut().zip(&contenders) {
                samples.push(measure()?);
            }
        }
        Ok(())
    })?;
    samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    let median = |samples: &[f64]| samples[samples.len() / 2];
    println!("| {title} | Median us | Range | Over the host's |\n| --- | --: | --: | --: |");
    for ((name, _), own) in contenders.iter().zip(&samples) {
        let (least, most, ratio) = (own[0], own[own.len() - 1], median(own) / median(&samples[0]));
        println!("| {name} | {:.1} | {least:.1} to {most:.1} | {ratio:.2} |", median(own));
    }
    println!();
    Ok(())
}

/// Runs `work` beside threads that only spin. They, and the processes that it starts, share two cores.
fn on_two_cores(busy_threads: usize, work: impl FnOnce() -> Result<(), String> + Send) -> Result<(), String> {
    let done = AtomicBool::new(false);
    #[allow(clippy::missing_spin_loop, reason = "it stands for a thread that computes")]
    let spin = || while !done.load(Relaxed) {};
    thread::scope(|scope| {
        let confined = scope.spawn(|| {
            confine_to_two_cores().map_err(|error| format!("cannot choose two cores: {error}"))?;
            (0..busy_threads).for_each(|_| _ = scope.spawn(spin));
            work()
        });
        let result = confined.join();
        done.store(true, Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The threads and processes that this thread starts inherit the choice.
#[cfg(target_os = "linux")]
fn confine_to_two_cores() -> std::io::Result<()> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let (allowed, mut chosen) = (sched_getaffinity(None)?, CpuSet::new());
    (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).take(2).for_each(|core| chosen.set(core));
    Ok(sched_setaffinity(None, &chosen)?)
}

#[cfg(not(target_os = "linux"))]
fn confine_to_two_cores() -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
