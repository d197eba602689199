//! Both engines give the same cycles and the same reports.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use ppu_host::session::Session;
use spe_sim::internal::BlockTrace;
use spe_sim::{Image, Observer, Spe, Start, Stop, System, View};
use spe_tools::internal::Format;

use crate::{image, looping, run_all};

/// The listing has the cycle of each instruction, and the page has the timeline.
const FORMATS: [Format; 4] = [Format::Listing, Format::Json, Format::Folded, Format::Html];

fn assert_same_reports(name: &str, session: impl Fn(&str) -> Session) {
    let [interpreted, compiled] = ["--engine interp", "--engine jit"].map(session);
    for format in FORMATS {
        let [expected, actual] = [&interpreted, &compiled].map(|session| session.profile(format).unwrap());
        let difference = expected.lines().zip(actual.lines()).find(|(expected, actual)| expected != actual);
        assert!(expected == actual, "{format:?} of {name}: {difference:#?}");
    }
}

fn assert_engines_agree(sources: &[&str]) {
    assert_same_reports(sources[0], |options| run_all(options, sources).session);
}

/// Runs `work` on a profiled SPE, with a function that starts a program as the benchmark does.
fn with_spe(options: &str, work: impl FnOnce(&mut Spe, &dyn Fn(&mut Spe, &Image))) -> Session {
    let session = Session::profiling(&options.parse().unwrap()).unwrap();
    let system = System::new(session.options());
    let (mut spe, memory) = (system.create_spe().unwrap(), system.allocate(1 << 20).unwrap());
    session.attach(&mut spe);
    work(&mut spe, &|spe, image| {
        spe.load(image).unwrap();
        spe.start(Start::Argp { id: 0, argp: memory.ea().0, envp: 0 }).unwrap();
    });
    session
}

/// Counts the blocks that ran as compiled code.
struct BlockCounter(Arc<AtomicUsize>);

impl Observer for BlockCounter {
    fn needs_instructions(&self) -> bool {
        true
    }

    fn follows_blocks(&self) -> bool {
        true
    }

    fn blocks(&mut self, _: &View<'_>, trace: &BlockTrace<'_>) {
        self.0.fetch_add(trace.entries().len(), Ordering::Relaxed);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_profiled_loop_runs_as_compiled_code() {
    let blocks = Arc::new(AtomicUsize::new(0));
    with_spe("--engine jit", |spe, start| {
        spe.observe(Box::new(BlockCounter(blocks.clone())));
        start(spe, &image(&looping(2000, "nop")));
        assert!(matches!(spe.run(), Stop::Exit(0)));
    });
    assert_eq!(blocks.load(Ordering::Relaxed) > 1000, is_x86_feature_detected!("avx2"));
}

#[test]
fn on_the_benchmarks_kernels() {
    let kernels = [("calls", 100), ("bytecode", 100), ("overlays", 400), ("double", 400), ("dma", 700)];
    for (name, thousands) in kernels {
        let image =
            Image::open(format!("{}/../benches/kernels/{name}.elf", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert_same_reports(name, |options| {
            with_spe(options, |spe, start| {
                start(spe, &image);
                assert!(spe.handle().write_inbound(u32::MAX));
                spe.set_budget(Some(thousands * 1000));
                assert!(matches!(spe.run(), Stop::BudgetSpent));
            })
        });
    }
}

#[test]
fn on_code_that_rewrites_itself() {
    let swap = "andi $9, $100, 255; brnz $9, over; lqr $9, again; lqr $10, other; stqr $9, other; stqr $10, again; sync";
    let other = "br over; .balign 16; other: dfm $11, $11, $11; .rept 3; lnop; .endr; over:";
    assert_engines_agree(&[&looping(2000, &format!(".rept 4; fa $11, $11, $11; .endr; {swap}; {other}"))]);
}

#[test]
fn on_interrupts() {
    let source = format!(
        ".rept 4; nop; .endr; lqr $9, vector; stqa $9, 0; sync; br begin
        .balign 16; vector: bra handler; .balign 16
        handler: rdch $70, $SPU_RdEventStat; channel $SPU_WrEventAck, 0x20; channel $SPU_WrDec, 70; irete
        leaf: fm $9, $9, $9; bi $0
        begin: channel $SPU_WrEventMask, 0x20; channel $SPU_WrDec, 70; ila $9, 1f; bie $9
        1: {}; ila $9, 1f; bid $9; 1:",
        looping(3000, "brsl $0, leaf; mpy $10, $10, $10")
    );
    assert!(run_all("", &[&source]).report(Format::Folded).contains("handler"));
    assert_engines_agree(&[&source]);
}

#[test]
fn when_there_are_too_many_states_to_remember() {
    let hint = "shli $9, $100, 2; hbr 1f, $9; .rept 15; brz $100, 1f; .endr; 1: lnop";
    assert_engines_agree(&[&looping(4500, hint)]);
}

#[test]
fn on_programs_that_are_loaded_in_turn() {
    let images = ["fa $9, $9, $9", "lqd $9, 0($9)"].map(|body| image(&looping(1000, body)));
    assert_same_reports("two programs", |options| {
        with_spe(options, |spe, start| {
            for index in [0, 0, 1, 0] {
                start(spe, &images[index]);
                assert!(matches!(spe.run(), Stop::Exit(0)));
            }
        })
    });
}

/// Writes functions that call those after them, with branches on the pseudo-random bits of `$20`.
struct Generator {
    random: Rng,
    text: String,
    labels: u32,
}

impl Generator {
    const FUNCTIONS: u32 = 4;

    fn program(seed: u64) -> String {
        let mut generator = Generator { random: Rng::with_seed(seed), text: String::new(), labels: 0 };
        for function in 0..Generator::FUNCTIONS {
            let link = 30 + function;
            generator.line(format!("f{function}: ori ${link}, $0, 0; ai $1, $1, -32"));
            (0..6).for_each(|_| generator.statement(function));
            generator.line(format!("ai $1, $1, 32; hbr .Lreturn{function}, ${link}"));
            generator.arithmetic();
            generator.line(format!(".Lreturn{function}: bi ${link}"));
        }
        format!("ila $20, 12345; {}; br done\n{}done: await", looping(150, "brsl $0, f0"), generator.text)
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn arithmetic(&mut self) {
        for _ in 0..self.random.u32(0..12) {
            let [t, a, b] = [(); 3].map(|()| self.random.u32(8..14));
            let op =
                self.random.choice(["a", "mpy", "fa", "dfa", "rot", "rotqby", "addx", "shlqbi"]).unwrap();
            let line = match self.random.u32(0..40) {
                0 => ".rept 40; lqd $14, 0($1); .endr".into(),
                1..6 => format!("lqd ${t}, 16($1)"),
                6..9 => format!("stqd ${t}, 16($1)"),
                _ => format!("{op} ${t}, ${a}, ${b}"),
            };
            self.line(line);
        }
    }

    fn statement(&mut self, function: u32) {
        self.labels += 1;
        let (label, callee) = (self.labels, self.random.u32(function + 1..=Generator::FUNCTIONS));
        self.line("mpyui $20, $20, 77; ai $20, $20, 5; andi $21, $20, 128".into());
        if self.random.bool() {
            self.line(format!("hbrr .Lbranch{label}, .Lskip{label}"));
        }
        self.arithmetic();
        self.line(format!(".Lbranch{label}: brz $21, .Lskip{label}"));
        let line = match self.random.u32(0..10) {
            0..4 if callee < Generator::FUNCTIONS => format!("brsl $0, f{callee}"),
            4 => format!("transfer GET, {}", 16 << self.random.u32(0..6)),
            5 => "await".into(),
            6 => "rdch $14, $SPU_RdDec; wrch $SPU_WrDec, $14; dsync".into(),
            7 => format!("nop; part{label}:"),
            _ => String::new(),
        };
        self.line(line);
        self.arithmetic();
        self.line(format!(".Lskip{label}:"));
    }
}

#[test]
fn on_random_programs() {
    for seed in 0..6 {
        assert_engines_agree(&[&Generator::program(seed)]);
    }
}

#[test]
fn on_several_spes_that_share_a_program_and_the_bus() {
    let [one, other] = [100, 101].map(Generator::program);
    assert_engines_agree(&[&one, &other, &one]);
}
