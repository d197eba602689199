//! Where `spe sdk` gets libspe2. `cargo install` installs no shared library, so `spe` carries one, or has to
//! build one.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use goblin::elf::Elf;
use libspe2_sys::SONAME;
use spe_build::internal::DeferredInterrupt;

use super::project;
use crate::failure::{Failure, say};

/// The libraries of 32- and 64-bit programs under `spe exec`, where there is that command.
pub(super) const FOR_POWERPC: [Option<&[u8]>; 2] = cfg_select! {
    all(target_arch = "x86_64", target_os = "linux", target_env = "gnu") => {
        [Some(spe2::internal::POWERPC_LIBRARY), Some(spe2::internal::POWERPC64_LIBRARY)]
    }
    _ => [None; 2],
};

/// The source of the library for this machine, if there can be one.
const SOURCE: Option<&str> = cfg_select! {
    all(target_arch = "x86_64", target_os = "linux", target_env = "gnu") => { Some(spe2::internal::SOURCE) }
    _ => None,
};

const FILE_NAME: &str = "libspe2.so";
const MAX_LIBRARY_BYTES: u64 = 1 << 30;

/// The library for this machine: the one `given`, or one that came with `spe`.
pub(super) fn find(given: Option<&Path>, spe: &Path) -> Result<Option<Vec<u8>>, Failure> {
    // In Cargo's target folder, the library that was built along with `spe` is in `deps`.
    let nearby = [spe.with_file_name("deps").join(FILE_NAME), spe.with_file_name(FILE_NAME)];
    if let Some(path) = given.or(nearby.iter().map(PathBuf::as_path).find(|path| path.exists())) {
        return read(path).map(Some);
    }
    Ok(embedded().map(<[u8]>::to_vec))
}

/// Builds the library. If it cannot, it says so, and the rest of the layout is still of use.
pub(super) fn build_or_warn(interrupt: &DeferredInterrupt) -> Option<Vec<u8>> {
    let warn = |cause: &String| {
        interrupt.exit_if_pending();
        say(format_args!(
            "warning: cannot build {FILE_NAME} for this machine: {cause}\n  \
             note: programs for PowerPC and the SPU do not need it\n  \
             help: to get it, run `cargo build --release -p libspe2-sim` in cell-spe's source, and give \
             --library target/release/{FILE_NAME}"
        ));
    };
    build(SOURCE).inspect_err(warn).ok()
}

fn embedded() -> Option<&'static [u8]> {
    cfg_select! {
        embeds_libspe2 => { Some(super::embedded::library()) }
        _ => None,
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_LIBRARY_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| Failure::file(path, error))?;
    if Elf::parse(&bytes).is_ok_and(|elf| elf.soname == Some(SONAME)) {
        Ok(bytes)
    } else {
        Err(Failure::file(path, format_args!("it is not a shared library with the soname {SONAME}")))
    }
}

fn build(source: Option<&str>) -> Result<Vec<u8>, String> {
    let source = source.ok_or("it needs x86-64 Linux with glibc")?;
    if !Path::new(source).join("Cargo.toml").is_file() {
        return Err(format!("its source is no longer in {source}"));
    }
    say(format_args!("no {FILE_NAME} lies beside spe; building it from {source}"));
    let project = project::create_for(Path::new(source)).map_err(|error| error.to_string())?;
    let target = project.path().join("target");
    // Cargo's configuration is that of the source's folder, which may name vendored dependencies.
    let status = Command::new("cargo")
        .current_dir(source)
        .args(["build", "--release", "--package", "libspe2-sim", "--manifest-path"])
        .arg(project.path().join("Cargo.toml"))
        .arg("--target-dir")
        .arg(&target)
        .stdin(Stdio::null())
        .status()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    if !status.success() {
        return Err(format!("cargo ended with {status}"));
    }
    fs::read(target.join("release").join(FILE_NAME)).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn cargo_is_not_run_on_a_source_folder_that_is_gone() {
        let folder = tempfile::tempdir().unwrap().path().display().to_string();
        assert_eq!(super::build(Some(&folder)), Err(format!("its source is no longer in {folder}")));
    }
}
