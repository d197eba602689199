//! The speed of the timing model, its tools and the checker, beside that of the interpreter with no observer.
//! The argument `check` or `timing` chooses one table.

mod kernel;

use ppu_host::session::Session;
use spe_sim::{Image, Stop};

/// Kernels of the main benchmark, with rounds for about 5 million instructions.
const KERNELS: [(&str, u32); 6] =
    [("chacha", 65), ("matmul", 45), ("quicksort", 2), ("calls", 2), ("bytecode", 6), ("dma", 2500)];
const RUNS: u32 = 3;
/// The checker runs every kernel for this many instructions.
const CHECKED: u64 = 10_000_000;

/// Millions of instructions a second.
fn rate(image: &Image, rounds: u32, budget: Option<u64>, options: &str) -> f64 {
    let session = Session::new(&format!("--engine interp {options}").parse().unwrap()).unwrap();
    kernel::with_spe(&session, image, rounds, |spe| {
        spe.set_budget(budget);
        let seconds = kernel::seconds(|| {
            assert!(matches!(spe.run(), Stop::Exit(0) | Stop::BudgetSpent));
            session.finish().unwrap();
        });
        spe.stats().instructions as f64 / seconds / 1e6
    })
}

/// Prints a row, and returns the shares of the first mode's rate.
fn compare<const N: usize>(name: &str, modes: [&str; N], rounds: u32, budget: Option<u64>) -> [f64; N] {
    let image = kernel::open(name);
    // The modes alternate, so that other load on the machine affects all alike.
    let mut best = [0f64; N];
    for _ in 0..RUNS {
        for (best, options) in best.iter_mut().zip(modes) {
            *best = best.max(rate(&image, rounds, budget, options));
        }
    }
    let cells = best.map(|rate| format!("{rate:>8.0}{:>4.0}%", 100.0 * rate / best[0]));
    println!("{name:<16}{}", cells.concat());
    best.map(|rate| rate / best[0])
}

fn timing() {
    println!("{:<16}{:>13}{:>13}{:>13}{:>13}", "", "interpreter", "--timing", "profile", "--trace");
    for (name, rounds) in KERNELS {
        compare(name, ["", "--timing", "--profile-json /dev/null", "--trace /dev/null"], rounds, None);
    }
}

fn check() {
    println!("{:<16}{:>13}{:>13}", "", "interpreter", "--check");
    let files = std::fs::read_dir(kernel::FOLDER)
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = files.filter_map(|file| file.strip_suffix(".elf").map(String::from)).collect();
    names.retain(|name| name != "hello");
    names.sort();
    let shares = names.iter().map(|name| compare(name, ["", "--check"], 1 << 30, Some(CHECKED))[1]);
    let mean = (shares.map(f64::ln).sum::<f64>() / names.len() as f64).exp();
    println!("{:<37}{:>4.0}%", "geometric mean", 100.0 * mean);
}

fn main() {
    println!("million instructions a second, and the share of the interpreter's rate");
    let is_named = |table| std::env::args().any(|argument| argument == table);
    if !is_named("check") {
        timing();
    }
    if !is_named("timing") {
        check();
    }
}
