//! The options of everything that simulates.

use std::time::Duration;

use clap::ValueEnum;
use spe_isa::Cpu;
use spe_sim::{Completion, Engine, FileAccess, Options};

#[derive(clap::Args)]
#[command(next_help_heading = "Simulator")]
pub(crate) struct SimulatorArgs {
    /// What executes instructions
    #[arg(long, value_enum, default_value = "jit")]
    engine: EngineName,
    #[command(flatten)]
    pub(crate) chip: ChipArgs,
    /// Interleave SPEs and finish DMA in an order that this number reproduces
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// When DMA moves its data [default: immediate, or random with --seed]
    #[arg(long, value_enum, value_name = "WHEN")]
    dma: Option<CompletionName>,
    /// Give up after this long, with exit status 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) timeout: Option<Duration>,
    /// Leave the program no files but its standard streams
    #[arg(long)]
    sandbox: bool,
    /// Make rewritten code take effect even without `sync`, at some cost in speed
    #[arg(long)]
    strict_code: bool,
    /// Print counts of instructions and DMA afterwards
    #[arg(long)]
    pub(crate) stats: bool,
}

#[derive(clap::Args)]
pub(crate) struct ChipArgs {
    /// Which chip's SPU is meant
    #[arg(long, value_enum, default_value = "cell")]
    cpu: CpuName,
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineName {
    /// Compile to x86-64 where the host allows it
    Jit,
    /// Interpret
    Interp,
}

#[derive(Clone, Copy, ValueEnum)]
enum CpuName {
    /// The Cell Broadband Engine of the PS3
    Cell,
    /// The PowerXCell 8i
    Edp,
}

#[derive(Clone, Copy, ValueEnum)]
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
    pub(crate) fn cpu(&self) -> Cpu {
        match self.cpu {
            CpuName::Cell => Cpu::Cell,
            CpuName::Edp => Cpu::Edp,
        }
    }
}

impl SimulatorArgs {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.engine = match self.engine {
            EngineName::Jit => Engine::Jit,
            EngineName::Interp => Engine::Interp,
        };
        options.cpu = self.chip.cpu();
        options.seed = self.seed;
        options.strict_code = self.strict_code;
        options.completion = self.dma.map(|name| match name {
            CompletionName::Immediate => Completion::Immediate,
            CompletionName::Late => Completion::Late,
            CompletionName::Random => Completion::Random,
        });
        options
    }

    pub(crate) fn file_access(&self) -> FileAccess {
        if self.sandbox { FileAccess::None } else { FileAccess::Everywhere }
    }
}
