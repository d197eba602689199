//! Prepares the SPU programs that the examples embed.
//!
//! With the SPU compiler they are built from their sources, so that an edit takes effect. Without one that
//! can build them, the checked-in images stand in.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use spe_build::Build;

const FOLDER: &str = "examples/spu";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let out = env::var_os("OUT_DIR").ok_or("only Cargo can run this")?;
    for name in ["counter", "hello", "mandelbrot", "pipeline"] {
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
