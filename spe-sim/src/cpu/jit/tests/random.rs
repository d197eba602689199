//! Seeded random programs must leave the same machine on both engines, under every set of passes.

use spe_isa::{AsmOptions, Cpu, Quad};

use super::fpscr::with_flag_failures;
use super::generate::{DATA, DATA_SIZE, Generator, POINTERS};
use super::probes::compare_with_tool;
use super::{Machine, eager};
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::speculation::{Blocklist, Speculation};
use crate::cpu::jit::{FpscrUse, Jit, Settings};
use crate::cpu::spu::{Exit, Spu};

const LIMIT: u64 = 50_000_000;

/// `SPE_TEST_SEEDS=FIRST..END` runs other seeds, or more.
fn seeds() -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("SPE_TEST_SEEDS") else { return 0..200 };
    let (first, end) = text.split_once("..").expect("SPE_TEST_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// A program's inputs.
struct Inputs {
    spu: Spu,
    data: Vec<u8>,
    uses_fpscr: bool,
}

/// One way of running it on the JIT.
#[derive(Debug)]
struct Trial {
    settings: Settings,
    shared: bool,
    /// Starts as if every float speculation had failed, which short programs would seldom cause.
    wide: bool,
    /// Whether the JIT is told that the program reads the FPSCR, and how many of its speculations on the flags have
    /// failed.
    flags: Option<usize>,
    /// Whether the host has a pointer to local store, so that each `sync` suspends all units.
    exposed: bool,
    /// Stops on a budget after this many hundredths of the run.
    pause: Option<u64>,
}

/// The interpreter's run of a program.
struct Reference {
    memory: Vec<u8>,
    machine: Machine,
    exit: Exit,
}

impl Inputs {
    fn new(generator: &mut Generator) -> Inputs {
        let mut spu = Spu::new(Cpu::Edp);
        spu.regs =
            std::array::from_fn(
                |reg| if matches!(reg, 97 | 98) { generator.control() } else { generator.quad() },
            );
        // The pointers are often close, so that input and output overlap.
        let spacing = if generator.one_in(2) { 4 } else { 32 };
        POINTERS
            .iter()
            .for_each(|&reg| spu.regs[reg] = Quad::from_words([DATA + generator.below(24) * spacing; 4]));
        let data = (0..DATA_SIZE / 16).flat_map(|_| generator.quad().bytes()).collect();
        Inputs { spu, data, uses_fpscr: generator.uses_fpscr }
    }

    /// `None` if the program does not assemble or does not end.
    fn reference(&self, source: &str) -> Option<Reference> {
        let mut memory = spe_isa::assemble_with(source.as_bytes(), &AsmOptions::new("test.s", Cpu::Edp))
            .ok()?
            .memory()
            .to_vec();
        assert!(memory.len() < DATA as usize);
        memory.resize(DATA as usize, 0);
        memory.extend(&self.data);
        let mut machine = Machine::new(&memory, &self.spu);
        let exit = machine.run(None, LIMIT);
        (exit != Exit::Limit).then_some(Reference { memory, machine, exit })
    }

    fn difference(&self, expected: &Reference, trial: &Trial) -> Option<String> {
        let (mut actual, mut jit) = (Machine::new(&expected.memory, &self.spu), Jit::new(&trial.settings));
        // Unless local store is shared, the JIT is not told of `fscrrd`, and must recover the flags from its
        // log.
        let fpscr_use = if self.uses_fpscr && trial.shared || trial.flags.is_some() {
            FpscrUse::Read
        } else {
            FpscrUse::NotSeen
        };
        jit.program_loaded(&mut actual.spu, fpscr_use);
        if trial.wide || trial.flags > Some(0) {
            let blocklist = if trial.wide { float_blocklist() } else { Blocklist::default() };
            let blocklist = with_flag_failures(blocklist, trial.flags.unwrap_or(0));
            (0..DATA / 16)
                .step_by(4)
                .for_each(|pc| jit.selection.history.entry(pc).or_default().blocklist = blocklist.clone());
        }
        if trial.shared {
            actual.ls.share();
            if trial.exposed {
                actual.ls.expose();
            }
        }
        if let Some(pause) = trial.pause.map(|share| expected.machine.spu.retired * share / 100)
            && (actual.run(Some(&mut jit), pause), actual.spu.retired) != (Exit::Limit, pause)
        {
            return Some(format!("a budget of {pause} ended at {}", actual.spu.retired));
        }
        let exit = actual.run(Some(&mut jit), LIMIT);
        let wrong_exit = (exit != expected.exit).then(|| format!("{exit:?} instead of {:?}", expected.exit));
        if actual.spu.lacks_flags && !trial.shared {
            actual.recover_flags(&mut jit);
        }
        actual.difference(&expected.machine).or(wrong_exit)
    }

    /// Drops every line that the difference does not need.
    fn shrink(&self, source: &str, trial: &Trial) -> String {
        let mut lines: Vec<&str> = source.lines().collect();
        let mut difference = String::new();
        for n in (1..lines.len()).rev().chain((1..lines.len()).rev()) {
            let fewer: Vec<&str> =
                lines.iter().enumerate().filter(|&(m, _)| m != n).map(|(_, &line)| line).collect();
            if let Some(found) =
                self.reference(&fewer.join("\n")).and_then(|expected| self.difference(&expected, trial))
            {
                (lines, difference) = (fewer, found);
            }
        }
        let disassemble = |line: &str| match line
            .strip_prefix(".long 0x")
            .and_then(|digits| u32::from_str_radix(digits, 16).ok())
        {
            Some(word) => format!("{}\n", spe_isa::disassemble(word, 0, Cpu::Edp)),
            None => format!("{line}\n"),
        };
        lines.into_iter().map(disassemble).collect::<String>() + &difference
    }
}

/// Enough failures of each kind of float speculation that none is tried again.
pub(super) fn float_blocklist() -> Blocklist {
    let kinds = [
        Speculation::FloatRange { pc: 1, exponent: 0 },
        Speculation::NoOverflow { pc: 1 },
        Speculation::RareOverflow { pc: 1 },
        Speculation::RareOverflowOutsideLoops,
    ];
    kinds
        .repeat(Blocklist::MAX_FAILURES_PER_KIND)
        .into_iter()
        .fold(Blocklist::default(), |blocklist, speculation| blocklist.with(speculation))
}

/// Both engines must stop at the same breakpoints with the same state, while the set keeps changing.
fn compare_at_breakpoints(generator: &mut Generator, inputs: &Inputs, whole: &Reference) {
    let [mut actual, mut expected] = [(); 2].map(|()| Machine::new(&whole.memory, &inputs.spu));
    let mut jit = Jit::new(&eager(&[]));
    for _ in 0..6 {
        let addresses = [(); 2].map(|()| generator.below(whole.machine.spu.pc + 4));
        for machine in [&mut actual, &mut expected] {
            machine.spu.breakpoints.set(&addresses);
            machine.spu.pass_breakpoint();
        }
        jit.restarted();
        let limit = expected.spu.retired + u64::from(generator.below(60_000));
        let exit = expected.run(None, limit);
        assert_eq!(actual.run(Some(&mut jit), limit), exit);
        assert_eq!(actual.difference(&expected), None, "at {addresses:x?}");
        if !matches!(exit, Exit::Observer | Exit::Limit) {
            return;
        }
    }
}

fn compare(seed: u64) {
    let mut generator = Generator::new(seed);
    let (source, inputs) = (generator.program(), Inputs::new(&mut generator));
    let expected = inputs.reference(&source).expect("generated programs end");
    let passes = Pass::ALL.map(|(pass, _)| pass);
    let one = passes[seed as usize % passes.len()];
    let some: Vec<Pass> = passes.into_iter().filter(|_| generator.one_in(2)).collect();
    for off in [&[][..], &[Pass::Avx512], &[one], &some] {
        let hot = generator.one_in(3).then(|| 2 + generator.below(3) as u8);
        let trial = Trial {
            settings: Settings {
                strict_code: generator.one_in(8),
                eager: hot.is_none(),
                hot,
                lockstep: generator.one_in(2),
                ..eager(off)
            },
            flags: generator.one_in(3).then(|| generator.below(2) as usize),
            exposed: generator.one_in(2),
            shared: generator.one_in(5),
            wide: generator.one_in(6),
            pause: generator.one_in(3).then(|| generator.below(100).into()),
        };
        if let Some(difference) = inputs.difference(&expected, &trial) {
            panic!("{difference}\n{trial:?}\n{}", inputs.shrink(&source, &trial));
        }
    }
    compare_with_tool(&mut generator, &expected.memory, &inputs.spu, LIMIT);
    if seed.is_multiple_of(2) {
        compare_at_breakpoints(&mut generator, &inputs, &expected);
    }
}

#[test]
fn random_programs_leave_the_same_registers_and_local_store() {
    let failed: Vec<u64> =
        seeds().filter(|&seed| std::panic::catch_unwind(|| compare(seed)).is_err()).take(3).collect();
    assert_eq!(failed, [], "these seeds failed");
}
