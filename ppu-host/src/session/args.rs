//! The simulator's options, which every command that simulates and the variable `SPE_SIM` share.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches, ValueEnum};
use spe_isa::Cpu;
use spe_sim::{Completion, Engine, Options};

use super::Error;
use super::attach_args::AttachArgs;
use spe_tools::internal::{Allowance, Format, ReportOptions, ToolOptions};

/// How to simulate, and with which tools. It is part of a command line, or parsed from text such as
/// `--seed 7 --engine interp`.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Simulator", about = None, long_about = None)]
pub struct SimulatorArgs {
    /// What executes instructions
    #[arg(long, value_enum, default_value = "jit")]
    engine: EngineName,
    #[command(flatten)]
    chip: ChipArgs,
    /// Report DMA races, stack overflows and other silent mistakes, with exit status 125
    #[arg(long, overrides_with = "no_check")]
    check: bool,
    /// Do not check, even in a Rust host, where that is the default
    #[arg(long)]
    no_check: bool,
    /// Check, and also write the findings as JSON
    #[arg(long, value_name = "FILE")]
    check_json: Option<PathBuf>,
    /// Check, and also find values that nothing wrote, on the interpreter
    #[arg(long)]
    check_values: bool,
    /// Let one kind of finding pass: everywhere, or at a FILE:LINE, FILE, FUNCTION or address
    #[arg(long, value_name = "KIND[@PLACE]")]
    allow: Vec<Allowance>,
    /// At the first fault or finding, save the SPEs in a core file that `spe debug` opens
    #[arg(long, value_name = "FILE")]
    pub(super) save_core: Option<PathBuf>,
    /// Interleave SPEs and finish DMA in an order that this number reproduces
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// When DMA moves its data [default: immediate, or random with --seed]
    #[arg(long, value_enum, value_name = "WHEN")]
    dma: Option<CompletionName>,
    /// Give up after this long, with exit status 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Leave the program no files but its standard streams
    #[arg(long)]
    pub(super) sandbox: bool,
    /// Keep unused registers exact at every store, for a function that rewrites itself to read them
    #[arg(long)]
    strict_code: bool,
    /// Print counts of instructions and DMA afterwards
    #[arg(long)]
    pub(super) stats: bool,
    #[command(flatten)]
    tools: TimingArgs,
    #[command(flatten)]
    pub(super) attach: AttachArgs,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Timing")]
struct TimingArgs {
    /// Run under the timing model, so that the decrementer and DMA keep a PS3's time
    #[arg(long)]
    timing: bool,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// End the timeline when it reaches this size
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    trace_limit: u32,
    /// Write the profile as text, with the annotated listing
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Write the profile as JSON
    #[arg(long, value_name = "FILE")]
    profile_json: Option<PathBuf>,
    /// Write the profile as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write call stacks with their cycles, for a flame graph
    #[arg(long, value_name = "FILE")]
    folded: Option<PathBuf>,
    /// Write line coverage for lcov
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
}

impl TimingArgs {
    fn names_same_files(&self, other: &TimingArgs) -> bool {
        self.trace == other.trace && self.profile_files().eq(other.profile_files())
    }

    fn profile_files(&self) -> impl Iterator<Item = (Format, &PathBuf)> {
        let files = [
            (Format::Listing, &self.profile),
            (Format::Json, &self.profile_json),
            (Format::Html, &self.html),
            (Format::Folded, &self.folded),
            (Format::Lcov, &self.lcov),
        ];
        files.into_iter().filter_map(|(format, path)| Some((format, path.as_ref()?)))
    }
}

/// The option `--cpu` alone, for commands that do not simulate.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct ChipArgs {
    /// Which chip's SPU is meant
    #[arg(long, value_enum, default_value = "cell")]
    cpu: CpuName,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum EngineName {
    /// Compile to x86-64 where the host allows it
    Jit,
    /// Interpret
    Interp,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum CpuName {
    /// The Cell Broadband Engine of the PS3
    Cell,
    /// The PowerXCell 8i
    Edp,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum CompletionName {
    /// As it is issued
    Immediate,
    /// When the program waits for it, which exposes a missing wait
    Late,
    /// After a delay that the seed chooses
    Random,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or("expected a number above 0")
}

impl ChipArgs {
    /// The chosen chip.
    pub fn cpu(&self) -> Cpu {
        match self.cpu {
            CpuName::Cell => Cpu::Cell,
            CpuName::Edp => Cpu::Edp,
        }
    }
}

impl SimulatorArgs {
    /// The options in the variable `SPE_SIM`, or the defaults if it is not set.
    pub fn from_env() -> Result<SimulatorArgs, Error> {
        let text = std::env::var_os("SPE_SIM").unwrap_or_default();
        let text = text.to_str().ok_or_else(|| "the text is not UTF-8".to_string());
        text.and_then(SimulatorArgs::parse).map_err(Error::Variable)
    }

    fn parse(text: &str) -> Result<SimulatorArgs, String> {
        let words = shlex::split(text).ok_or("a quotation is not closed")?;
        let command = Command::new("").no_binary_name(true).disable_help_flag(true).args_override_self(true);
        let matches = SimulatorArgs::augment_args(command).try_get_matches_from(words);
        matches.and_then(|matches| SimulatorArgs::from_arg_matches(&matches)).map_err(|error| {
            // The rest of clap's message shows the usage of a command line, which does not apply to text.
            let text = error.to_string();
            let lines = text.lines().take_while(|line| !line.starts_with("Usage:"));
            let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
            lines.join("\n").trim_start_matches("error: ").to_string()
        })
    }

    pub(super) fn checks(&self) -> bool {
        !self.no_check && (self.check || self.check_values || self.check_json.is_some())
    }

    /// Turns the checker on, unless `--no-check` was given.
    pub(crate) fn checked_by_default(self) -> SimulatorArgs {
        SimulatorArgs { check: true, ..self }
    }

    pub(crate) fn seed(&self) -> Option<u64> {
        self.seed
    }

    pub(super) fn tool_options(&self) -> ToolOptions {
        ToolOptions {
            check: self.checks(),
            check_values: self.check_values,
            allowances: self.allow.clone(),
            timing: self.tools.timing,
            has_dma_timing: self.seed.is_some() || self.dma.is_some(),
        }
    }

    pub(super) fn report_options(&self) -> ReportOptions {
        ReportOptions {
            keeps_profile: false,
            profile_files: self.tools.profile_files().map(|(format, path)| (format, path.clone())).collect(),
            trace_file: self.tools.trace.clone(),
            trace_limit: u64::from(self.tools.trace_limit) << 20,
            findings_file: self.check_json.clone(),
            seed: self.seed,
        }
    }

    /// The limit of `--timeout`.
    #[doc(hidden)]
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub(super) fn report_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.tools
            .profile_files()
            .map(|(_, path)| path)
            .chain(&self.tools.trace)
            .chain(&self.check_json)
            .chain(&self.save_core)
    }

    pub(super) fn names_same_files(&self, other: &SimulatorArgs) -> bool {
        self.check_json == other.check_json && self.tools.names_same_files(&other.tools)
    }

    /// The chosen chip.
    #[doc(hidden)]
    pub fn cpu(&self) -> Cpu {
        self.chip.cpu()
    }

    pub(super) fn options(&self) -> Options {
        let mut options = Options::default();
        options.engine = match self.engine {
            EngineName::Jit => Engine::Jit,
            EngineName::Interp => Engine::Interp,
        };
        options.cpu = self.chip.cpu();
        options.seed = self.seed;
        options.stress_atomics = self.checks() || self.seed.is_some();
        options.strict_code = self.strict_code;
        options.completion = self.dma.map(|name| match name {
            CompletionName::Immediate => Completion::Immediate,
            CompletionName::Late => Completion::Late,
            CompletionName::Random => Completion::Random,
        });
        options
    }
}

impl Default for SimulatorArgs {
    fn default() -> SimulatorArgs {
        SimulatorArgs::parse("").expect("no option is required")
    }
}

impl FromStr for SimulatorArgs {
    type Err = Error;

    /// Splits `text` into words as a shell would, with quotes but no expansion.
    fn from_str(text: &str) -> Result<SimulatorArgs, Error> {
        SimulatorArgs::parse(text).map_err(Error::Options)
    }
}
