//! Our back end against GCC: the modelled cycles and the size of each kernel's portable C, compiled both ways.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use spe_build::Compiler;

use crate::kernels::{self, Kernel};
use crate::measure::{Bench, result_in};

/// Both compilers get these, so that each may use an instruction for `sqrtf`.
const FLAGS: [&str; 2] = ["-DPORTABLE", "-fno-math-errno"];
const CLANG_FLAGS: [&str; 5] =
    ["--target=powerpc-unknown-linux-gnu", "-mlong-double-64", "-O2", "-emit-llvm", "-c"];

/// A kernel as one compiler makes it.
struct Built {
    cycles: f64,
    /// The bytes of code in the kernel's own object file.
    size: f64,
    result: u32,
}

fn text_size(object: &Path) -> Result<f64, String> {
    let bytes = fs::read(object).map_err(|error| error.to_string())?;
    let elf = goblin::elf::Elf::parse(&bytes).map_err(|error| error.to_string())?;
    Ok(elf.section_headers.iter().filter(|it| it.is_executable()).map(|it| it.sh_size as f64).sum())
}

fn measure(bench: &Bench, kernel: &Kernel, [program, object]: [PathBuf; 2]) -> Result<Built, String> {
    let spe = |subcommand: &str, rounds: u32| {
        let mut command = Command::new(&bench.options.spe);
        command.arg(subcommand).arg(&program).args(["--mbox", &rounds.to_string()]);
        command
    };
    let rounds = kernel.rounds(bench.options.scale / 4.0);
    let cycles = bench.cycles(rounds, |rounds| spe("profile", rounds))?;
    let printed = bench.run(&mut spe("run", rounds.div_ceil(50)))?.stderr;
    let result = result_in(printed.split_once("mailbox:").map_or("", |(_, word)| word))?;
    Ok(Built { cycles, size: text_size(&object)?, result })
}

fn with_gcc(bench: &Bench, kernel: &Kernel) -> Result<Built, String> {
    let compiler = Compiler::find().map_err(|error| error.to_string())?;
    let gcc = |output: &Path| {
        let mut gcc = Command::new(compiler.path());
        gcc.arg("-O3").args(FLAGS).args(kernel.defines).arg(kernel.source()).arg("-o").arg(output);
        gcc
    };
    let files = ["gcc.elf", "gcc.o"].map(|name| bench.scratch(name));
    bench.run(gcc(&files[0]).arg(kernels::file("kernels/main.c")).arg("-lm"))?;
    bench.run(gcc(&files[1]).arg("-c"))?;
    measure(bench, kernel, files)
}

fn with_ours(bench: &Bench, kernel: &Kernel) -> Result<Built, String> {
    let [own, main, program, object] =
        ["kernel.bc", "main.bc", "ours.elf", "ours.o"].map(|name| bench.scratch(name));
    let clang = |source: &Path, output: &Path| {
        let mut clang = Command::new("clang");
        clang.args(CLANG_FLAGS).args(FLAGS).args(kernel.defines).arg(source).arg("-o").arg(output);
        clang
    };
    bench.run(&mut clang(&kernel.source(), &own))?;
    // Only so may `main` take the SPU's arguments.
    bench.run(clang(&kernels::file("kernels/main.c"), &main).arg("-ffreestanding"))?;
    bench.run(Command::new(&bench.options.spe).arg("compile").args([&own, &main]).arg("-o").arg(&program))?;
    bench.run(Command::new(&bench.options.spe).args(["compile", "-c"]).arg(&own).arg("-o").arg(&object))?;
    measure(bench, kernel, [program, object])
}

/// Prints the table. Fails unless both compilers' programs give the same result.
pub(crate) fn tabulate(bench: &Bench, kernels: &[&Kernel]) -> Result<(), String> {
    println!(
        "| Kernel | GCC, M cycles | Ours / GCC | GCC, bytes | Ours / GCC |\n| --- | --: | --: | --: | --: |"
    );
    let mut ratios = Vec::new();
    for kernel in kernels.iter().filter(|it| it.compiled && !it.uses_memory && it.name() != "overlays") {
        let (gcc, ours) = (with_gcc(bench, kernel)?, with_ours(bench, kernel)?);
        if gcc.result != ours.result {
            return Err(format!(
                "{}: GCC's code gives {:#x}, and ours {:#x}",
                kernel.name(),
                gcc.result,
                ours.result
            ));
        }
        let [time, size] = [ours.cycles / gcc.cycles, ours.size / gcc.size];
        println!("| {} | {:.0} | {time:.2} | {} | {size:.2} |", kernel.name(), gcc.cycles / 1e6, gcc.size);
        ratios.push([time, size]);
    }
    let [time, size] =
        [0, 1].map(|it| (ratios.iter().map(|row| row[it].ln()).sum::<f64>() / ratios.len() as f64).exp());
    println!("| Geometric mean | | {time:.2} | | {size:.2} |");
    Ok(())
}
