//! What each tool costs: the processor time of a kernel under it, over that of a plain run.

use crate::kernels::Kernel;
use crate::measure::{Bench, result_in};

/// A column: its title, the subcommand, and the further arguments.
type Tool = (&'static str, &'static str, &'static [&'static str]);

const PLAIN: Tool = ("Plain ms", "run", &[]);
const TOOLS: [Tool; 6] = [
    ("`--check`", "run", &["--check"]),
    ("`--seed`", "run", &["--seed", "1"]),
    ("`--timing`", "run", &["--timing"]),
    ("`spe profile`", "profile", &[]),
    ("`continue`", "debug", &["--batch", "-ex", "starti", "-ex", "continue"]),
    // No kernel writes this word, which lies between the data and the stack.
    (
        "Watchpoint",
        "debug",
        &["--batch", "-ex", "starti", "-ex", "watch *(int *) 0x38000", "-ex", "continue"],
    ),
];

fn print_row(name: &str, plain: &str, ratios: [f64; TOOLS.len()]) {
    let cells = TOOLS.iter().zip(ratios).map(|((title, ..), ratio)| format!(" {ratio:>0$.2} |", title.len()));
    println!("| {name:15} | {plain:>8} |{}", cells.collect::<String>());
}

/// The plain run's seconds, and each tool's ratio. Fails unless every run gives the same result.
fn measure(
    bench: &Bench,
    kernel: &Kernel,
    rounds: u32,
    runs: u32,
) -> Result<(f64, [f64; TOOLS.len()]), String> {
    let run = |(_, subcommand, arguments): Tool| {
        let finished =
            bench.run(bench.spe_command(&bench.options.spe, subcommand, kernel, rounds).args(arguments))?;
        let result = result_in(finished.stderr.split_once("mailbox:").map_or("", |(_, word)| word))?;
        Ok::<_, String>((finished.processor_seconds, result))
    };
    let (mut plain, mut best) = (f64::INFINITY, [f64::INFINITY; TOOLS.len()]);
    // The tools alternate, so that other load on the machine slows all alike.
    for _ in 0..runs {
        let (seconds, expected) = run(PLAIN)?;
        plain = plain.min(seconds);
        for (best, tool) in best.iter_mut().zip(TOOLS) {
            match run(tool)? {
                (seconds, result) if result == expected => *best = best.min(seconds),
                (_, result) => {
                    return Err(format!("{} gives {result:#x}, and a plain run {expected:#x}", tool.0));
                }
            }
        }
    }
    Ok((plain, best.map(|seconds| seconds / plain)))
}

pub(crate) fn tabulate(bench: &Bench, kernels: &[&Kernel], scale: f64, runs: u32) -> Result<(), String> {
    let titles = [PLAIN].into_iter().chain(TOOLS).map(|(title, ..)| title);
    println!("| {:15} |{}", "Kernel", titles.clone().map(|title| format!(" {title} |")).collect::<String>());
    let rules = titles.map(|title| format!(" {}: |", "-".repeat(title.len() - 1)));
    println!("| {} |{}", "-".repeat(15), rules.collect::<String>());
    let mut means = [1.0; TOOLS.len()];
    for kernel in kernels {
        let (plain, ratios) = measure(bench, kernel, kernel.rounds(scale), runs)
            .map_err(|error| format!("{}: {error}", kernel.name()))?;
        print_row(kernel.name(), &format!("{:.1}", plain * 1e3), ratios);
        means
            .iter_mut()
            .zip(ratios)
            .for_each(|(mean, ratio)| *mean *= ratio.powf(1.0 / kernels.len() as f64));
    }
    print_row("Geometric mean", "", means);
    Ok(())
}
