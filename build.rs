//! Prepares the SPU programs that the examples embed, and tells `spe` where to find the libspe2 that it carries.
//!
//! With the SPU compiler those programs are built from their sources, so that an edit takes effect.
//! Without one that can build them, the checked-in images stand in.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use spe_build::Build;

const FOLDER: &str = "examples/spu";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let out = env::var_os("OUT_DIR").ok_or("only Cargo can run this")?;
    println!("cargo::rustc-check-cfg=cfg(embeds_libspe2)");
    if let Some(path) = libspe2(Path::new(&out)).as_deref().and_then(Path::to_str) {
        // It goes into a string of assembly.
        let escaped: String = path.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        println!("cargo::rustc-cfg=embeds_libspe2\ncargo::rustc-env=LIBSPE2_FILE={escaped}");
    }
    for name in ["counter", "hello", "pipeline"] {
        let elf = format!("{name}.elf");
        match Build::new(&elf).folder(FOLDER).file(format!("{name}.c")).compile() {
            Ok(image) => _ = image.emit()?,
            Err(error) => {
                if !matches!(error, spe_build::Error::NoCompiler) {
                    for line in format!("{error}\nusing the checked-in {elf} instead").lines() {
                        println!("cargo::warning={line}");
                    }
                }
                fs::write(Path::new(&out).join(&elf), fs::read(Path::new(FOLDER).join(&elf))?)?;
            }
        }
    }
    Ok(())
}

/// Where Cargo will have put the shared library of `libspe2-sim` by the time it compiles `spe`, if that is certain.
/// It is for a build of the workspace from a folder. A download has `.cargo-ok`, and its libraries have a hash in their
/// names; but Cargo keeps that source, so `spe sdk` can build from it.
fn libspe2(out: &Path) -> Option<PathBuf> {
    let profile = out.ancestors().nth(3)?;
    let is_certain = env::var("TARGET").ok()? == "x86_64-unknown-linux-gnu"
        && !env::var("CARGO_CFG_TARGET_FEATURE").ok()?.contains("crt-static")
        && Path::new("libspe2-sim/Cargo.toml").is_file()
        && !Path::new(".cargo-ok").exists()
        && out.starts_with(profile.join("build"))
        && profile.join("deps").is_dir();
    is_certain.then(|| profile.join("deps/libspe2.so"))
}
