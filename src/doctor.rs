//! `spe doctor`: what this machine has, and how to get what it lacks.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use libspe2_sys::Obstacle;
use ppu_host::{Driver, Machine};
use spe_build::internal::{Core, find_core};
use spe_codegen::{Error, Input, Output};
use spe_sim::Engine;

use crate::failure::Failure;

/// What was found, or else what is wrong and how to fix it.
type CheckResult = Result<String, (String, String)>;

fn missing(problem: impl Display, cure: impl Display) -> CheckResult {
    Err((problem.to_string(), cure.to_string()))
}

fn llvm() -> CheckResult {
    match spe_codegen::compile(&[Input::new("empty.ll", "")], Output::Object) {
        Ok(_) => Ok("rustc's library opens".into()),
        Err(Error::NoLlvm(cause)) => {
            missing(cause, "install Rust 1.95 or later, or set SPE_LLVM to a libLLVM of version 22 or later")
        }
        Err(error) => missing(error, "report this as a bug"),
    }
}

fn rust_core() -> CheckResult {
    match find_core() {
        Ok(Core::Installed) => Ok("the target powerpc-unknown-linux-gnu is installed".into()),
        Ok(Core::Source(folder)) => Ok(format!("is built from {}", folder.display())),
        Err(_) => missing(
            "neither the target nor Rust's source is installed",
            "rustup target add powerpc-unknown-linux-gnu",
        ),
    }
}

fn clang() -> CheckResult {
    match spe_build::internal::Clang::find() {
        Ok(clang) => Ok(format!("version {}", clang.version())),
        Err(error) => missing(
            error.to_string().lines().next().unwrap_or_default(),
            "install the package clang, or name yours in SPE_CLANG",
        ),
    }
}

/// Succeeds even if something is missing, since no machine needs all of these.
pub(crate) fn run() -> Result<ExitCode, Failure> {
    let obstacles = libspe2_sys::diagnose();
    let obstacle = |causes: &[Obstacle]| match obstacles.iter().find(|found| causes.contains(found)) {
        Some(obstacle) => Err((obstacle.to_string(), obstacle.cure().to_string())),
        None => Ok(()),
    };
    let groups = [
        ("To simulate", vec![("JIT", jit())]),
        ("To compile Rust for the SPU", vec![("LLVM", llvm()), ("core", rust_core())]),
        ("To compile OpenCL C, beside that LLVM", vec![("clang", clang())]),
        ("To compile C for the SPU", spu_compiler()),
        (
            "To run PowerPC programs here",
            vec![
                ("QEMU, 32-bit", qemu("qemu-ppc")),
                ("QEMU, 64-bit", qemu("qemu-ppc64")),
                ("libc, 32-bit", runtime("powerpc", "libc6-powerpc-cross")),
                ("libc, 64-bit", runtime("powerpc64", "libc6-ppc64-cross")),
            ],
        ),
        (
            "To build PowerPC programs",
            vec![
                ("GCC, 32-bit", cross_compiler("powerpc", "libc6-dev-powerpc-cross")),
                ("GCC, 64-bit", cross_compiler("powerpc64", "libc6-dev-ppc64-cross")),
                ("G++, 32-bit", cross_cxx_compiler("powerpc")),
                ("G++, 64-bit", cross_cxx_compiler("powerpc64")),
            ],
        ),
        (
            "To use real SPEs",
            vec![
                ("Cell", obstacle(&[Obstacle::NoCell]).map(|()| "Cell Broadband Engine".into())),
                (
                    "spufs",
                    obstacle(&[Obstacle::SpufsNotMounted, Obstacle::AccessDenied]).and_then(|()| spufs()),
                ),
            ],
        ),
        ("To run C hosts on real SPEs; Rust hosts need no library", vec![("libspe2", libspe2())]),
    ];
    let mut text = String::new();
    for (purpose, results) in groups {
        text += &format!("{purpose}:\n");
        for (name, result) in results {
            text += &match result {
                Ok(found) => format!("  ok       {name:<14}{found}\n"),
                Err((problem, cure)) => format!("  missing  {name:<14}{problem}\n{:25}help: {cure}\n", ""),
            };
        }
    }
    io::stdout().write_all(text.as_bytes()).map_err(|error| Failure::output(&error))?;
    Ok(ExitCode::SUCCESS)
}

fn jit() -> CheckResult {
    if Engine::Jit.is_available() {
        Ok("x86-64 with AVX2 and FMA".into())
    } else {
        missing(
            "the interpreter runs instead: same results, slower",
            "use an x86-64 processor with AVX2 and FMA",
        )
    }
}

fn spu_compiler() -> Vec<(&'static str, CheckResult)> {
    const CURE: &str = "run toolchain/build-compiler in cell-spe's source, or name yours in SPU_CC";
    let compiler = match spe_build::Compiler::find() {
        Ok(compiler) => compiler,
        Err(error) => {
            return vec![("compiler", missing(error.to_string().lines().next().unwrap_or_default(), CURE))];
        }
    };
    let repairs = if compiler.is_repaired() {
        Ok("this GCC is repaired".into())
    } else {
        missing(
            "this GCC is unrepaired: unless spe-build or spe sdk runs it, it can give wrong code",
            "run toolchain/build-compiler in cell-spe's source; it replaces an earlier build of its own",
        )
    };
    let found = format!("GCC {} at {}", compiler.version(), compiler.path().display());
    vec![("compiler", Ok(found)), ("repairs", repairs)]
}

/// The first line that a program prints.
fn first_output_line(program: &str, flag: &str) -> Option<String> {
    let output = Command::new(program).arg(flag).stdin(Stdio::null()).output().ok()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    stdout.lines().next().filter(|_| output.status.success()).map(String::from)
}

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
fn qemu(program: &str) -> CheckResult {
    match spe2::internal::qemu(program) {
        Ok((_, version)) => Ok(format!("{program} {version}")),
        Err(spe2::internal::ExecError::Missing { what, cure }) => missing(what, cure),
        Err(error) => missing(error, "install qemu-user again"),
    }
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
fn qemu(_: &str) -> CheckResult {
    missing("spe exec does not work on this kind of machine", "use x86-64 Linux with glibc")
}

fn runtime(architecture: &str, package: &str) -> CheckResult {
    let folder = format!("/usr/{architecture}-linux-gnu/lib");
    if Path::new(&folder).join("libc.so.6").exists() {
        Ok(folder)
    } else {
        missing(format_args!("there is no libc.so.6 in {folder}"), format_args!("apt-get install {package}"))
    }
}

fn cross_compiler(architecture: &str, library_package: &str) -> CheckResult {
    let program = format!("{architecture}-linux-gnu-gcc");
    let cure = format!("apt-get install gcc-{architecture}-linux-gnu {library_package}");
    // GCC gives back the bare name of a file that it cannot find.
    match (
        first_output_line(&program, "-dumpfullversion"),
        first_output_line(&program, "-print-file-name=libc.so"),
    ) {
        (Some(version), Some(library)) if library.starts_with('/') => Ok(format!("{program} {version}")),
        (Some(_), _) => missing(format_args!("{program} has no C library to link with"), cure),
        (None, _) => missing(format_args!("there is no {program} on PATH"), cure),
    }
}

fn cross_cxx_compiler(architecture: &str) -> CheckResult {
    let program = format!("{architecture}-linux-gnu-g++");
    match first_output_line(&program, "-dumpfullversion") {
        Some(version) => Ok(format!("{program} {version}")),
        None => missing(
            format_args!("there is no {program} on PATH; only C++ needs it"),
            format_args!("apt-get install g++-{architecture}-linux-gnu"),
        ),
    }
}

fn spufs() -> CheckResult {
    let mount = libspe2_sys::internal::spufs_mount().unwrap_or_default();
    // SAFETY: no program is run.
    match unsafe { Machine::hardware_with(Driver::Spufs) }.and_then(|cell| cell.spe_count()) {
        Ok(spes) => Ok(format!("mounted on {}, with {spes} SPEs", mount.display())),
        Err(error) => {
            let report = error.to_string();
            let line = |label| report.lines().find_map(|line| line.strip_prefix(label));
            missing(line("note: ").unwrap_or(&report), line("help: ").unwrap_or("look at `dmesg`"))
        }
    }
}

fn libspe2() -> CheckResult {
    // SAFETY: a library of this name on the user's own library path is taken to be libspe2.
    match unsafe { libspe2_sys::open() } {
        Ok(_) => Ok(format!("{} creates contexts", libspe2_sys::SONAME)),
        Err(error) => match error.obstacles().last() {
            Some(
                own @ (Obstacle::NoLibrary { .. }
                | Obstacle::MissingFunction { .. }
                | Obstacle::SpufsElsewhere { .. }
                | Obstacle::Refused { .. }),
            ) => missing(own, own.cure()),
            _ => missing("it loads, but cannot create a context", "see the lines above"),
        },
    }
}
