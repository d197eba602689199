//! Finds Rust's `core` and `alloc` for the target, or builds them once from source.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::cargo::{self, TARGET};
use crate::Error;

/// Where the libraries come from.
pub enum Core {
    /// rustup's target.
    Installed,
    /// The folder `library` of Rust's source.
    Source(PathBuf),
}

fn rustc(arguments: &[&str]) -> Result<String, Error> {
    let program = env::var_os("RUSTC").unwrap_or("rustc".into());
    let output = Command::new(&program).args(arguments).output().map_err(Error::io(Path::new(&program)))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

/// Says where the libraries would come from, and builds nothing.
pub fn find_core() -> Result<Core, Error> {
    if Path::new(&rustc(&["--print=target-libdir", "--target", TARGET])?).is_dir() {
        return Ok(Core::Installed);
    }
    let source = match env::var_os("RUST_SRC_PATH") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(&rustc(&["--print=sysroot"])?).join("lib/rustlib/src/rust/library"),
    };
    let source = source.canonicalize().ok().filter(|source| source.join("core/Cargo.toml").is_file());
    source.map(Core::Source).ok_or(Error::NoRustTarget)
}

/// What rustc needs to find the libraries.
pub(super) fn flags() -> Result<Vec<OsString>, Error> {
    let Core::Source(source) = find_core()? else { return Ok(Vec::new()) };
    let mut hasher = DefaultHasher::new();
    (rustc(&["--version", "--verbose"])?, &source).hash(&mut hasher);
    let cache =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.unwrap_or_else(env::temp_dir).join("spe-build");
    let sysroot = cache.join(format!("core-{:016x}", hasher.finish()));
    // Builds that start together wait for the first, and only a finished folder gets the name.
    let lock = sysroot.with_extension("lock");
    if !sysroot.is_dir() {
        let locked = fs::create_dir_all(&cache).and_then(|()| fs::File::create(&lock));
        let _locked = locked.and_then(|file| file.lock().map(|()| file)).map_err(Error::io(&lock))?;
        if !sysroot.is_dir() {
            let scratch = tempfile::tempdir_in(&cache).map_err(Error::io(&cache))?;
            fs::rename(build(&source, scratch.path())?, &sysroot).map_err(Error::io(&sysroot))?;
        }
    }
    Ok(vec!["--sysroot".into(), sysroot.into()])
}

/// Builds the libraries in `scratch`, and gives a folder there that is laid out as rustup would install them.
/// Only this build has `RUSTC_BOOTSTRAP`, so the user's crates stay stable Rust.
fn build(source: &Path, scratch: &Path) -> Result<PathBuf, Error> {
    let manifest = scratch.join("Cargo.toml");
    let text = "[package]\nname = 'empty'\nedition = '2024'\n[lib]\npath = 'empty.rs'\n[workspace]\n";
    fs::write(&manifest, text)
        .and_then(|()| fs::write(scratch.join("empty.rs"), "#![no_std]"))
        .map_err(Error::io(scratch))?;
    let mut cargo = cargo::command("build", &manifest);
    cargo
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
        .env("CARGO_TARGET_DIR", scratch);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cembed-bitcode=yes").env("CARGO_INCREMENTAL", "0");
    for (setting, value) in [("OPT_LEVEL", "3"), ("LTO", "false"), ("DEBUG", "limited"), ("PANIC", "unwind")]
    {
        cargo.env(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
    }
    cargo::run(cargo.args(["--release", "--target", TARGET, "-Zbuild-std=core,alloc"]), "Rust's `core`")?;

    let (sysroot, built) = (scratch.join("sysroot"), scratch.join(TARGET));
    let libraries = sysroot.join("lib/rustlib").join(TARGET).join("lib");
    fs::create_dir_all(&libraries).map_err(Error::io(&libraries))?;
    for file in walkdir::WalkDir::new(built).into_iter().flatten() {
        let name = file.file_name().to_string_lossy();
        if name.ends_with(".rlib") && !name.starts_with("libempty") {
            fs::rename(file.path(), libraries.join(&*name)).map_err(Error::io(file.path()))?;
        }
    }
    Ok(sysroot)
}
