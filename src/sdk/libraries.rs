//! The libraries of the layout: libspe2, the sources of our versions of the others, and messages for those that we
//! lack.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use libspe2_sys::SONAME;
use spe_build::internal::{LIBRARY_FILES, SDK_MISSING};

use super::folder::Layout;
use super::library::FOR_POWERPC;
use crate::failure::{Failure, say};

/// Our libraries that make sense for this machine too.
const NATIVE: [&str; 3] = ["misc", "sim", "sync"];
/// Each processor, and the linker's name for its objects.
const FORMATS: [(&str, &str); 3] =
    [("spu", "elf32-spu"), ("powerpc", "elf32-powerpc"), ("powerpc64", "elf64-powerpc")];
const SECOND_NAMES: [(&str, &str); 3] =
    [("massv_64", "massv"), ("mass_simd", "simdmath"), ("mass_simd_64", "simdmath")];

pub(super) fn lay_out(sdk: &Layout, native: Option<&[u8]>) -> Result<(), Failure> {
    for name in sources(sdk)? {
        for (processor, _) in FORMATS {
            archive(sdk, &format!("{processor}/lib"), processor, name)?;
            for (second, _) in SECOND_NAMES.iter().filter(|(_, first)| *first == name) {
                sdk.link(&format!("{processor}/lib/lib{second}.a"), format!("{processor}/lib/lib{name}.a"))?;
            }
        }
    }
    NATIVE.iter().try_for_each(|name| archive(sdk, "lib", "host", name))?;
    missing(sdk)?;

    for (processor, library) in ["powerpc", "powerpc64"].into_iter().zip(FOR_POWERPC) {
        library.map(|library| libspe2(sdk, &format!("{processor}/lib"), library, "")).transpose()?;
        let message = "spe sdk provides libspe2 only as a shared library; link without -static";
        sdk.write(&format!("{processor}/lib/libspe2.a"), refusal_for(processor, message))?;
    }
    native.map(|library| libspe2(sdk, "lib", library, "-Wl,-rpath,${libdir} ")).transpose()?;
    // An earlier layout may have left one.
    if sdk.0.join("lib").join(SONAME).exists() {
        build_native(sdk);
    }
    Ok(())
}

/// Writes the headers and sources of our libraries, and returns the libraries' names.
fn sources(sdk: &Layout) -> Result<BTreeSet<&'static str>, Failure> {
    let mut names = BTreeSet::new();
    for (path, text) in LIBRARY_FILES {
        let path = path.split_once('/').map_or(*path, |(_component, path)| path);
        if path == "aliases" {
            aliases(sdk, text)?;
        } else if let Some((name, _)) = path.strip_prefix("lib").and_then(|rest| rest.split_once('/')) {
            names.insert(name);
            sdk.write(&format!("src/{path}"), text)?;
        } else {
            sdk.write(path, text)?;
        }
    }
    Ok(names)
}

fn aliases(sdk: &Layout, list: &str) -> Result<(), Failure> {
    for (target, aliases) in
        list.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
    {
        for alias in aliases.split_whitespace() {
            // Relative to the alias, since a project may have a header of its own with the target's name.
            let top = "../".repeat(alias.matches('/').count());
            sdk.write(&format!("include/{alias}"), format!("#include \"{top}{target}\"\n"))?;
        }
    }
    Ok(())
}

/// Writes what stands in an archive's place until a compiler's wrapper has built it.
fn archive(sdk: &Layout, folder: &str, processor: &str, name: &str) -> Result<(), Failure> {
    let message =
        format!("lib{name}.a is not built yet; run $CELL_TOP/libexec/build-library {processor} {name}");
    sdk.write(&format!("{folder}/lib{name}.a"), refusal_for(processor, &message))
}

/// A [`refusal`] that the linkers of other processors pass over, as they would over an archive.
fn refusal_for(processor: &str, message: &str) -> String {
    let format = FORMATS.iter().find(|(known, _)| *known == processor);
    format.map_or(String::new(), |(_, format)| format!("OUTPUT_FORMAT({format})\n")) + &refusal(message)
}

/// A linker script that fails with `message`. A linker reads it in place of a library.
fn refusal(message: &str) -> String {
    format!("ASSERT(0, \"{message}\")\n")
}

/// This machine's compiler has no wrapper to build libraries when they are needed, so they are built now.
fn build_native(sdk: &Layout) {
    let mut build = Command::new("bash");
    build.arg(sdk.0.join("libexec/build-library")).arg("host").args(NATIVE).stdin(Stdio::null());
    if !build.status().is_ok_and(|status| status.success()) {
        say(
            "warning: libmisc, libsim and libsync were not built for this machine; PowerPC programs do not need that",
        );
    }
}

fn missing(sdk: &Layout) -> Result<(), Failure> {
    for (part, names) in SDK_MISSING.split("\n\n").filter_map(|paragraph| paragraph.split_once('\n')) {
        for name in names.split_whitespace() {
            let message =
                format!("{name} belongs to a part of the Cell SDK that spe sdk does not provide: {part}");
            match name.strip_prefix("-l") {
                Some(library) => sdk.write(&format!("missing/lib{library}.a"), refusal(&message))?,
                // `#error` alone lets the compiler go on, and bury the message under others.
                None => sdk.write(
                    &format!("missing/{name}"),
                    format!("#error \"{message}\"\n#include <{name} is not provided>\n"),
                )?,
            }
        }
    }
    Ok(())
}

fn libspe2(sdk: &Layout, folder: &str, library: &[u8], link_flags: &str) -> Result<(), Failure> {
    sdk.write(&format!("{folder}/{SONAME}"), library)?;
    sdk.link(&format!("{folder}/libspe2.so"), format!("{folder}/{SONAME}"))?;
    let top = "/..".repeat(folder.split('/').count());
    let package = format!(
        "libdir=${{pcfiledir}}/..\n\
         includedir=${{libdir}}{top}/include\n\n\
         Name: libspe2\n\
         Description: The SPE runtime management library, on cell-spe's simulator\n\
         Version: 2.3.0\n\
         Cflags: -I${{includedir}}\n\
         Libs: -L${{libdir}} {link_flags}-lspe2 -lpthread\n"
    );
    sdk.write(&format!("{folder}/pkgconfig/libspe2.pc"), package)
}
