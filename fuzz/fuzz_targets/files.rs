//! The other readers of ELF: `spe info`, `disasm`, `embed` and `exec`, and the host APIs.
//!
//! The command is no library, so its modules are compiled in.

#![no_main]
#![allow(dead_code, reason = "only part of the command is called")]

#[path = "../../src/disasm/mod.rs"]
mod disasm;
#[path = "../../src/embed/mod.rs"]
mod embed;
#[path = "../../src/failure.rs"]
mod failure;
#[path = "../../src/info.rs"]
mod info;
#[path = "../../libspe2-sim/src/bridge/program.rs"]
mod powerpc;
#[path = "../../libspe2-sim/src/bridge/static_copy.rs"]
mod static_copy;

use std::fs::{self, File};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::Parser;
use spe_fuzz::{SCRATCH, begin_input, pick};

/// What `powerpc` needs of its own crate.
enum ExecError {
    Program { path: PathBuf, cause: String },
}

/// With a mount point, a static program is copied too.
struct InterfaceKind;

impl InterfaceKind {
    fn mount_point(&self) -> Option<&Path> {
        Some(Path::new("/spu"))
    }
}

mod host {
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) enum Abi {
        PowerPc32,
        PowerPc64,
    }
}

#[derive(Parser)]
enum Command {
    Info(info::Args),
    Disasm(disasm::Args),
    Embed(embed::Args),
}

fn spe(words: &[&str]) {
    let _ = black_box(match Command::parse_from(["spe"].iter().chain(words)) {
        Command::Info(args) => info::run(&args),
        Command::Disasm(args) => disasm::run(&args),
        Command::Embed(args) => embed::run(&args),
    });
}

libfuzzer_sys::fuzz_target!(
    init: rustix::stdio::dup2_stdout(File::create("/dev/null").unwrap()).unwrap(),
    |file: &[u8]| {
        static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir_in(&*SCRATCH).unwrap().keep());
        begin_input();
        let [input, output] = ["input", "output"].map(|name| FOLDER.join(name).display().to_string());
        fs::write(&input, file).unwrap();
        spe(&["info", &input]);
        spe(&["disasm", &input, "main"]);
        spe(&["embed", "name", &input, &output, "--host", pick(&["x86-64", "powerpc", "powerpc64"], file.len() as u8)]);
        if file.len().is_multiple_of(8) {
            spe(&["disasm", &input]);
        }
        let _ = black_box(powerpc::Program::read(input.as_ref(), &InterfaceKind));
        if let Ok(program) = ppu_host::Program::from_bytes(file) {
            black_box(format!("{:?}", spe_rt::Kernel::all(&program)));
        }
    }
);
