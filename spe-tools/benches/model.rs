//! The speed of the checker, the timing model and its tools, beside that of the interpreter with no observer.

use std::path::Path;

use rustix::time::{ClockId, clock_gettime};
use spe_sim::{Image, Start, Stop, System};
use spe_tools::Session;

/// Kernels of the main benchmark, with rounds for about 5 million instructions.
const KERNELS: [(&str, u32); 6] =
    [("chacha", 65), ("matmul", 45), ("quicksort", 2), ("calls", 2), ("bytecode", 6), ("dma", 2500)];
const RUNS: u32 = 3;

/// Unlike the time of day, it leaves out other processes' turns.
fn processor_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Millions of instructions a second.
fn rate(image: &Image, rounds: u32, options: &str) -> f64 {
    let session = Session::new(&format!("--engine interp {options}").parse().unwrap()).unwrap();
    let system = System::new(session.options());
    let (mut spe, memory) = (system.create_spe().unwrap(), system.allocate(1 << 20).unwrap());
    session.attach(&mut spe);
    spe.load(image).unwrap();
    spe.start(Start::Argp { id: 0, argp: memory.ea().0, envp: 0 }).unwrap();
    assert!(spe.handle().write_inbound(rounds));
    let start = processor_seconds();
    assert!(matches!(spe.run(), Stop::Exit(0)));
    session.finish().unwrap();
    spe.stats().instructions as f64 / (processor_seconds() - start) / 1e6
}

fn main() {
    let modes = ["", "--check", "--timing", "--profile-json /dev/null", "--trace /dev/null"];
    println!("million instructions a second, and the share of the interpreter's rate");
    println!(
        "{:<10}{:>13}{:>13}{:>13}{:>13}{:>13}",
        "", "interpreter", "--check", "--timing", "profile", "--trace"
    );
    for (name, rounds) in KERNELS {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../benches/kernels/{name}.elf"));
        let image = Image::open(path).unwrap();
        // The modes take turns, so that a busy spell of the machine slows all.
        let mut best = [0f64; 5];
        for _ in 0..RUNS {
            for (best, options) in best.iter_mut().zip(modes) {
                *best = best.max(rate(&image, rounds, options));
            }
        }
        let cells = best.map(|rate| format!("{rate:>8.0}{:>4.0}%", 100.0 * rate / best[0]));
        println!("{name:<10}{}", cells.concat());
    }
}
