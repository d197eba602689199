//! `cargo bench`: times `spe run` on kernels, beside the same C built for the host.

mod kernels;
mod measure;
mod process;
mod scaling;
mod table;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::kernels::{KERNELS, Kernel};
use crate::measure::Bench;
use crate::table::Table;

/// The fraction of each kernel's work that `cargo test` does, since it only checks the results.
const TEST_SCALE: f64 = 0.002;

/// Times `spe run` on kernels, beside the same C built for the host by $CC or cc
#[derive(Parser)]
#[command(name = "cargo bench --bench speed --")]
struct Options {
    /// Run only the kernels whose names contain one of these
    filters: Vec<String>,
    /// Keep the best of this many runs; the interpreter and the peer get half as many
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Multiply each kernel's work; the interpreter and the peer do a tenth of the outcome
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = positive)]
    scale: f64,
    /// Compare with another emulator, which is run as `PROGRAM IMAGE WORD [FILE]`. It must put WORD in the
    /// inbound mailbox and the address of FILE's contents in argp, and print the outbound word as 0x1234abcd
    #[arg(long, value_name = "PROGRAM", conflicts_with = "jit_only")]
    peer: Option<PathBuf>,
    /// Measure what the checker, a seed, the timing model and the debugger cost, in processor time
    #[arg(long, conflicts_with_all = ["peer", "jit_only"])]
    tools: bool,
    /// Leave the interpreter out
    #[arg(long)]
    jit_only: bool,
    /// Measure processor time, which a busy machine disturbs less than elapsed time
    #[arg(long)]
    cpu_time: bool,
    /// Measure another build of the command
    #[arg(long, value_name = "PROGRAM", default_value = env!("CARGO_BIN_EXE_spe"), hide_default_value = true)]
    spe: PathBuf,
    /// Give up on a process after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
    /// `cargo bench` passes this, and `cargo test` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&number: &f64| number > 0.0 && number.is_finite())
        .ok_or("expected a number above 0")
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }
}

fn main() -> ExitCode {
    let mut options = Options::parse();
    if !options.bench {
        (options.runs, options.scale) = (1, TEST_SCALE);
    }
    let errors = run(&options).unwrap_or_else(|error| vec![error]);
    errors.iter().for_each(|error| eprintln!("error: {error}"));
    if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Gives the failures of single kernels, which do not keep the others from running.
fn run(options: &Options) -> Result<Vec<String>, String> {
    let selected: Vec<&Kernel> = KERNELS.iter().filter(|kernel| options.selects(kernel.name)).collect();
    if selected.is_empty() && !["hello", "scaling"].iter().any(|name| options.selects(name)) && options.bench
    {
        let names: Vec<_> = KERNELS.iter().map(|kernel| kernel.name).collect();
        return Err(format!("no kernel has such a name; there are hello, scaling, {}", names.join(", ")));
    }
    let bench = Bench::new(options).map_err(|error| format!("cannot make a scratch folder: {error}"))?;
    if options.tools {
        println!("Processor time over that of a plain run, of whole processes; best of {}.\n", options.runs);
        return tools::tabulate(&bench, &selected, options.scale, options.runs).map(|()| Vec::new());
    }
    let clock = if options.cpu_time { "Processor" } else { "Elapsed" };
    println!("{clock} time of whole processes, compilation included; best of {}.", options.runs);
    println!("Native builds: {}\n", measure::native_flags().join(" "));

    let mut errors = Vec::new();
    if options.selects("hello") {
        match bench.hello() {
            Ok((seconds, bytes)) => {
                println!("Hello world: {:.2} ms, {:.1} MiB at most\n", seconds * 1e3, bytes / 1048576.0);
            }
            Err(error) => errors.push(format!("hello: {error}")),
        }
    }
    if options.selects("scaling") {
        errors.extend(scaling::tabulate(&bench).err().map(|error| format!("scaling: {error}")));
    }
    if !selected.is_empty() {
        errors.extend(tabulate(&bench, options, &selected));
    }
    Ok(errors)
}

fn tabulate(bench: &Bench, options: &Options, kernels: &[&'static Kernel]) -> Vec<String> {
    let table = Table::start(options);
    let (mut measurements, mut errors) = (Vec::new(), Vec::new());
    for kernel in kernels {
        match bench.measure(kernel) {
            Ok(measurement) => {
                table.row(&measurement);
                measurements.push(measurement);
            }
            Err(error) => {
                table.failed_row(kernel.name);
                errors.push(format!("{}: {error}", kernel.name));
            }
        }
    }
    if errors.is_empty() {
        table.means(&measurements);
    }
    println!();
    for measurement in &measurements {
        if let Some(Err(failure)) = &measurement.peer {
            println!("The peer on {}: {}", measurement.kernel.name, failure.to_string().replace('\n', "; "));
        }
    }
    errors
}
