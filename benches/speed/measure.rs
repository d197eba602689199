//! Runs a kernel natively, on both engines, on an earlier build and on a peer, and checks each result.

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::Options;
use crate::kernels::{self, Kernel, MEMORY_BYTES};
use crate::process::{self, Finished};

/// The fraction of each kernel's work that the interpreter and the peer do.
const SLOW_SHARE: f64 = 0.1;
/// The fractions of each kernel's work at which `--lengths` compares the engines.
const SHARES: [f64; 9] = [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0];
/// An earlier build that takes this many seconds is timed only once.
const LONG_RUN: f64 = 1.0;
const SPE_HERTZ: f64 = 3.2e9;
const HELLO_RUNS: u32 = 20;

/// The best time for some number of SPU instructions.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) instructions: f64,
    pub(crate) seconds: f64,
}

impl Timing {
    pub(crate) fn rate(self) -> f64 {
        self.instructions / self.seconds
    }
}

pub(crate) enum Failure {
    Wrong { result: u32, expected: u32 },
    CannotRun(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Failure {
        Failure::CannotRun(reason)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Failure::Wrong { result, expected } => {
                write!(f, "the result is {result:#010x}, and should be {expected:#010x}")
            }
            Failure::CannotRun(reason) => f.write_str(reason),
        }
    }
}

pub(crate) struct Measurement {
    pub(crate) kernel: &'static Kernel,
    pub(crate) rounds: u32,
    pub(crate) jit: Timing,
    pub(crate) native_seconds: Option<f64>,
    pub(crate) before_seconds: Option<f64>,
    pub(crate) avx2_seconds: Option<f64>,
    /// The timing model's cycles for the same work, at 3.2 GHz.
    pub(crate) spe_seconds: f64,
    /// The JIT's compile time per SPU instruction.
    pub(crate) compile_microseconds: f64,
    pub(crate) interpreter: Option<Timing>,
    /// The greatest ratio of the JIT's time to the interpreter's, and the rounds at which it occurred.
    pub(crate) worst_length: Option<(f64, u32)>,
    pub(crate) peer: Option<Result<Timing, Failure>>,
}

pub(crate) struct Bench<'a> {
    pub(crate) options: &'a Options,
    scratch: TempDir,
}

/// A number of rounds of a kernel. The first run sets the result that all others must give.
pub(crate) struct Job<'a> {
    kernel: &'a Kernel,
    rounds: u32,
    expected: OnceCell<u32>,
}

/// A way to run SPU code.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Engine<'a> {
    Interpreter,
    /// The JIT of this build of the command.
    Jit(&'a Path),
    JitWithoutAvx512,
}

impl Job<'_> {
    pub(crate) fn new(kernel: &Kernel, rounds: u32) -> Job<'_> {
        Job { kernel, rounds, expected: OnceCell::new() }
    }

    fn check(&self, output: &str) -> Result<(), Failure> {
        let result = result_in(output)?;
        let expected = *self.expected.get_or_init(|| result);
        if self.kernel.accepts(result, expected) { Ok(()) } else { Err(Failure::Wrong { result, expected }) }
    }
}

impl Bench<'_> {
    pub(crate) fn new(options: &Options) -> std::io::Result<Bench<'_>> {
        let bench = Bench { options, scratch: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))? };
        std::fs::File::create(bench.memory())?.set_len(MEMORY_BYTES as u64)?;
        Ok(bench)
    }

    /// The shortest time in seconds, and the peak memory in bytes, of a program that prints one line.
    pub(crate) fn hello(&self) -> Result<(f64, f64), String> {
        let (mut seconds, mut bytes) = (f64::INFINITY, 0f64);
        for _ in 0..HELLO_RUNS {
            let finished =
                self.run(Command::new(&self.options.spe).arg("run").arg(kernels::file("kernels/hello.elf")))?;
            if finished.stdout != "Hello from 1 SPE\n" {
                return Err(format!("it printed {:?}", finished.stdout));
            }
            seconds = seconds.min(self.seconds(&finished));
            bytes = bytes.max(finished.peak_bytes);
        }
        Ok((seconds, bytes))
    }

    /// The shortest time, in microseconds, in which the JIT compiles a whole assembly program. Fails unless
    /// both engines give the same result.
    pub(crate) fn compile_time(&self, source: &str) -> Result<f64, String> {
        let path = self.scratch("function.s");
        std::fs::write(&path, source).map_err(|error| format!("{}: {error}", path.display()))?;
        let report = |engine| {
            let mut command = Command::new(&self.options.spe);
            command.args(["run", "--engine", engine]).arg(&path).env("SPE_JIT", "eager,stats");
            self.run(&mut command).map(|finished| finished.stderr)
        };
        let expected = result_in(&report("interp")?)?;
        (0..self.options.runs).try_fold(f64::INFINITY, |least, _| {
            let report = report("jit")?;
            match result_in(&report)? {
                result if result == expected => Ok(least.min(number_before(&report, " microseconds")?)),
                result => Err(format!("the JIT gives {result:#x}, and the interpreter {expected:#x}")),
            }
        })
    }

    /// A failure of the peer emulator is recorded in the measurement. Any other failure is an error.
    pub(crate) fn measure(&self, kernel: &'static Kernel) -> Result<Measurement, String> {
        let options = self.options;
        let program = kernel.portable.then(|| self.compile(kernel)).transpose()?;
        let native = |job: &Job| program.as_deref().map(|program| self.run_native(program, job)).transpose();
        let seconds = |job, engine: Option<Engine>| {
            engine.map(|engine| self.simulate(job, engine).map(|(timing, _)| timing.seconds)).transpose()
        };
        let job = Job::new(kernel, kernel.rounds(options.scale));

        // The runs alternate, so that other load on the machine slows all alike.
        let (mut native_seconds, mut before_seconds, mut avx2_seconds) = (None, None, None);
        let mut compile_microseconds = f64::INFINITY;
        let jit = best_of(options.runs, || {
            keep_least(&mut native_seconds, native(&job)?);
            if before_seconds.is_none_or(|seconds| seconds < LONG_RUN) {
                keep_least(&mut before_seconds, seconds(&job, options.before.as_deref().map(Engine::Jit))?);
            }
            keep_least(&mut avx2_seconds, seconds(&job, options.avx2.then_some(Engine::JitWithoutAvx512))?);
            let (timing, report) = self.simulate(&job, Engine::Jit(&options.spe))?;
            if let (Ok(time), Ok(words)) =
                (number_before(&report, " microseconds"), number_before(&report, " words"))
            {
                compile_microseconds = compile_microseconds.min(time / words);
            }
            Ok::<_, String>(timing)
        })?;
        let mut measurement = Measurement {
            kernel,
            rounds: job.rounds,
            jit,
            native_seconds,
            before_seconds,
            avx2_seconds,
            spe_seconds: self.cycles(job.rounds, |rounds| {
                self.spe_command(&self.options.spe, "profile", kernel, rounds)
            })? / SPE_HERTZ,
            compile_microseconds,
            interpreter: None,
            worst_length: options.lengths.then(|| self.worst_length(kernel)).transpose()?,
            peer: None,
        };
        if !options.jit_only {
            let job = Job::new(kernel, kernel.rounds(options.scale * SLOW_SHARE));
            if native(&job)?.is_none() {
                self.simulate(&job, Engine::Jit(&options.spe))?;
            }
            let runs = options.runs.div_ceil(2);
            let interpreter =
                best_of(runs, || self.simulate(&job, Engine::Interpreter).map(|(timing, _)| timing))?;
            measurement.interpreter = Some(interpreter);
            measurement.peer = options.peer.as_deref().map(|peer| {
                best_of(runs, || Ok(Timing { seconds: self.run_peer(peer, &job)?, ..interpreter }))
            });
        }
        Ok(measurement)
    }

    /// Tries ever longer runs until the JIT takes under half the interpreter's time, since by then it has paid
    /// for its compiling.
    fn worst_length(&self, kernel: &Kernel) -> Result<(f64, u32), String> {
        let mut lengths = SHARES.map(|share| kernel.rounds(self.options.scale * share)).to_vec();
        lengths.dedup();
        let mut worst = (0.0, 0);
        for rounds in lengths {
            let job = Job::new(kernel, rounds);
            let (mut jit, mut interpreter) = (f64::INFINITY, f64::INFINITY);
            for _ in 0..2 * self.options.runs {
                interpreter = interpreter.min(self.simulate(&job, Engine::Interpreter)?.0.seconds);
                jit = jit.min(self.simulate(&job, Engine::Jit(&self.options.spe))?.0.seconds);
            }
            let ratio = jit / interpreter;
            if ratio > worst.0 {
                worst = (ratio, rounds);
            }
            if ratio < 0.5 {
                break;
            }
        }
        Ok(worst)
    }

    fn compile(&self, kernel: &Kernel) -> Result<PathBuf, String> {
        let program = self.scratch(kernel.name());
        let mut command = c_compiler();
        command.args(native_flags()).args(kernel.defines);
        command
            .args([kernel.source(), kernels::file("kernels/host/main.c")])
            .args(["-lm", "-o"])
            .arg(&program);
        if kernel.source().extension() == Some("cc".as_ref()) {
            command.arg("-lstdc++");
        }
        self.run(&mut command)?;
        Ok(program)
    }

    fn run_native(&self, program: &Path, job: &Job) -> Result<f64, String> {
        let finished = self.run(Command::new(program).arg(job.rounds.to_string()))?;
        job.check(&finished.stdout).map_err(|failure| format!("the native build: {failure}"))?;
        Ok(self.seconds(&finished))
    }

    pub(crate) fn spe_command(&self, spe: &Path, subcommand: &str, kernel: &Kernel, rounds: u32) -> Command {
        let mut command = Command::new(spe);
        command.arg(subcommand).arg(kernel.image()).args(["--mbox", &rounds.to_string()]);
        if kernel.uses_memory {
            command.arg("--argp").arg(self.memory());
        }
        command
    }

    /// Runs `job` on `engine`. Gives its timing, and what it printed on standard error.
    pub(crate) fn simulate(&self, job: &Job, engine: Engine) -> Result<(Timing, String), String> {
        let (spe, name, switches) = match engine {
            Engine::Interpreter => (&*self.options.spe, "interp", ",stats"),
            Engine::Jit(spe) => (spe, "jit", ",stats"),
            Engine::JitWithoutAvx512 => (&*self.options.spe, "jit", ",stats,no-avx512"),
        };
        let mut command = self.spe_command(spe, "run", job.kernel, job.rounds);
        command.env("SPE_JIT", env::var("SPE_JIT").unwrap_or_default() + switches);
        let finished = self.run(command.args(["--stats", "--engine", name]))?;
        job.check(finished.stderr.split_once("mailbox:").map_or("", |(_, word)| word))
            .map_err(|failure| format!("{} rounds on {engine:?}: {failure}", job.rounds))?;
        let instructions = number_before(&finished.stderr, " instructions")?;
        Ok((Timing { instructions, seconds: self.seconds(&finished) }, finished.stderr))
    }

    /// Estimates the SPE cycles of `rounds` rounds. The timing model is slower than a plain run, so this
    /// extrapolates linearly from two short runs.
    pub(crate) fn cycles(&self, rounds: u32, profile: impl Fn(u32) -> Command) -> Result<f64, String> {
        let modelled = |rounds: u32| {
            let report = self.run(profile(rounds).arg("--json"))?.stdout;
            let cycles = serde_json::from_str(&report).ok().and_then(|json: Value| json["cycles"].as_f64());
            cycles.ok_or_else(|| format!("there is no count of cycles in {report:?}"))
        };
        let few = rounds.div_ceil(50);
        let (first, second) = (modelled(few)?, modelled(2 * few)?);
        Ok(first + (second - first) * f64::from(rounds - few) / f64::from(few))
    }

    fn run_peer(&self, peer: &Path, job: &Job) -> Result<f64, Failure> {
        let mut command = Command::new(peer);
        command.arg(job.kernel.image()).arg(job.rounds.to_string());
        command.args(job.kernel.uses_memory.then(|| self.memory()));
        let finished = self.run(&mut command)?;
        job.check(&finished.stdout)?;
        Ok(self.seconds(&finished))
    }

    fn memory(&self) -> PathBuf {
        self.scratch("memory.bin")
    }

    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn run(&self, command: &mut Command) -> Result<Finished, String> {
        process::run(command, std::time::Duration::from_secs(self.options.timeout))
    }

    fn seconds(&self, finished: &Finished) -> f64 {
        if self.options.cpu_time { finished.processor_seconds } else { finished.elapsed_seconds }
    }
}

pub(crate) fn c_compiler() -> Command {
    Command::new(env::var_os("CC").unwrap_or("cc".into()))
}

/// Operations fuse only where the source says so, and none is folded with the wrong rounding.
pub(crate) fn native_flags() -> Vec<&'static str> {
    let common = ["-O2", "-ffp-contract=off", "-frounding-math"];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return [common, ["-mavx2", "-mfma", "-mprefer-vector-width=128"]].concat();
    }
    common.to_vec()
}

fn keep_least(least: &mut Option<f64>, seconds: Option<f64>) {
    *least = least.iter().copied().chain(seconds).reduce(f64::min);
}

fn best_of<E>(runs: u32, mut run: impl FnMut() -> Result<Timing, E>) -> Result<Timing, E> {
    (1..runs)
        .try_fold(run()?, |best, _| run().map(|next| if next.seconds < best.seconds { next } else { best }))
}

pub(crate) fn number_before(report: &str, marker: &str) -> Result<f64, String> {
    let number = report.split_once(marker).and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok());
    number.ok_or_else(|| format!("there is no number before {marker:?} in {report:?}"))
}

/// The first word that is a hexadecimal number with `0x`.
pub(crate) fn result_in(output: &str) -> Result<u32, String> {
    let number = |word: &str| u32::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    output.split_whitespace().find_map(number).ok_or_else(|| "it ended without giving a result".into())
}
