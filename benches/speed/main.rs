//! `cargo bench`: times `spe run` on kernels, whole programs and probes, beside the same C built for the host.

mod compilers;
mod kernels;
mod measure;
mod printf;
mod process;
mod scaling;
mod table;
mod tools;
mod waits;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::kernels::{GROUPS, Group, Kernel};
use crate::measure::{Bench, Measurement};
use crate::table::Table;

/// The fraction of each kernel's work that `cargo test` does, since it only checks the results.
const TEST_SCALE: f64 = 0.002;

/// A measurement that is no row of a table of kernels: its name, and the function that prints it.
type Extra = (&'static str, fn(&Bench) -> Result<(), String>);

const EXTRAS: [Extra; 5] = [
    ("hello", hello),
    ("scaling", scaling::tabulate),
    ("printf", printf::tabulate),
    ("barrier", waits::barrier),
    ("round-trips", waits::round_trips),
];

/// Times `spe run` on kernels, whole programs and probes, beside the same C built for the host by $CC or cc
#[derive(Parser)]
#[command(name = "cargo bench --bench speed --")]
struct Options {
    /// Run only what has one of these in its name, or is in one of these groups: kernels, programs, probes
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
    /// Compare `spe compile` with the SPU's GCC, by modelled cycles and by size. It needs clang
    #[arg(long, conflicts_with_all = ["peer", "jit_only", "tools"])]
    compilers: bool,
    /// Also time this earlier build of the command, in the same run
    #[arg(long, value_name = "PROGRAM", conflicts_with = "tools")]
    before: Option<PathBuf>,
    /// Also time the JIT with AVX-512 switched off
    #[arg(long, conflicts_with = "tools")]
    avx2: bool,
    /// Also time runs of many lengths on both engines, and show the length at which the JIT compares worst
    #[arg(long, conflicts_with_all = ["tools", "jit_only"])]
    lengths: bool,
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

    fn selected(&self, group: &Group) -> Vec<&'static Kernel> {
        let whole = self.filters.iter().any(|filter| filter == group.name);
        group.members.iter().filter(|kernel| whole || self.selects(kernel.name())).collect()
    }

    /// The builds of the command to measure, each with its title.
    fn builds(&self) -> Vec<(&'static str, &Path)> {
        let before = self.before.as_deref().map(|before| ("Before", before));
        [("Now", &*self.spe)].into_iter().chain(before).collect()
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

/// Gives the failures of single measurements, which do not keep the others from running.
fn run(options: &Options) -> Result<Vec<String>, String> {
    let selected = GROUPS.each_ref().map(|group| options.selected(group));
    let extras: Vec<_> = EXTRAS.iter().filter(|(name, _)| options.selects(name)).collect();
    if selected.iter().all(Vec::is_empty) && extras.is_empty() && options.bench {
        let kernels = GROUPS.iter().flat_map(|group| group.members).map(Kernel::name);
        let names: Vec<_> = kernels.chain(EXTRAS.map(|(name, _)| name)).collect();
        return Err(format!("nothing has such a name; there are {}", names.join(", ")));
    }
    let bench = Bench::new(options).map_err(|error| format!("cannot make a scratch folder: {error}"))?;
    if options.compilers {
        return compilers::tabulate(&bench, &selected[0]).map(|()| Vec::new());
    } else if options.tools {
        println!("Processor time over that of a plain run, of whole processes; best of {}.\n", options.runs);
        let kernels = if options.filters.is_empty() { selected[0].clone() } else { selected.concat() };
        return tools::tabulate(&bench, &kernels, options.scale, options.runs).map(|()| Vec::new());
    }
    let clock = if options.cpu_time { "Processor" } else { "Elapsed" };
    println!("{clock} time of whole processes, compilation included; best of {}.", options.runs);
    println!("Native builds: {}\n", measure::native_flags().join(" "));

    let mut errors = Vec::new();
    let [_, programs, probes] =
        [0, 1, 2].map(|group| tabulate(&bench, GROUPS[group].name, &selected[group], &mut errors));
    if !programs.is_empty() && !probes.is_empty() && errors.is_empty() {
        Table::start(options, "both of those").means(&programs.into_iter().chain(probes).collect::<Vec<_>>());
        println!();
    }
    for (name, print) in extras {
        errors.extend(print(&bench).err().map(|error| format!("{name}: {error}")));
    }
    Ok(errors)
}

fn hello(bench: &Bench) -> Result<(), String> {
    let (seconds, bytes) = bench.hello()?;
    println!("Hello world: {:.2} ms, {:.1} MiB at most\n", seconds * 1e3, bytes / 1048576.0);
    Ok(())
}

fn tabulate(
    bench: &Bench,
    title: &str,
    kernels: &[&'static Kernel],
    errors: &mut Vec<String>,
) -> Vec<Measurement> {
    let mut measurements = Vec::new();
    if kernels.is_empty() {
        return measurements;
    }
    let table = Table::start(bench.options, title);
    for kernel in kernels {
        match bench.measure(kernel) {
            Ok(measurement) => {
                table.row(&measurement);
                measurements.push(measurement);
            }
            Err(error) => {
                table.failed_row(kernel.name());
                errors.push(format!("{}: {error}", kernel.name()));
            }
        }
    }
    if measurements.len() == kernels.len() {
        table.means(&measurements);
    }
    println!();
    for measurement in &measurements {
        if let Some(Err(failure)) = &measurement.peer {
            println!(
                "The peer on {}: {}",
                measurement.kernel.name(),
                failure.to_string().replace('\n', "; ")
            );
        }
    }
    measurements
}
