//! `spe sdk`: lay out the tool names, headers and libraries that Cell makefiles expect.

#[cfg(embeds_libspe2)]
mod embedded;
mod folder;
mod libraries;
mod library;
mod project;
mod tools;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use libspe2_sys::internal::HEADERS;
use spe_build::internal::{DeferredInterrupt, SDK_FILES};

use self::folder::{Folder, Layout};
use crate::failure::{Failure, say};

/// Where the SDK kept things, and where they are here.
const PLACES: [(&str, &str); 13] = [
    ("buildutils/make.env", "buildutils/make.header"),
    ("usr/bin", "bin"),
    ("usr/include", "include"),
    ("usr/lib", "powerpc/lib"),
    ("usr/lib64", "powerpc64/lib"),
    ("usr/spu/include", "include"),
    ("usr/spu/lib", "spu/lib"),
    // The rest are SDK 2's.
    ("make.env", "buildutils/make.header"),
    ("make.footer", "buildutils/make.footer"),
    ("make.header", "buildutils/make.header"),
    ("src/include/ppu", "include"),
    ("src/include/spu", "include"),
    ("sysroot/usr", "usr"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder that is new, empty, or from an earlier `spe sdk`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The simulating libspe2 for this machine [default: the one that came with spe, or else built with Cargo]
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
    /// Leave that library out; PowerPC programs do not need it
    #[arg(long, conflicts_with = "library")]
    no_library: bool,
    /// Build that library with Cargo, as a spe that came without one does
    #[arg(long, hide = true, conflicts_with_all = ["library", "no_library"])]
    build_library: bool,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let unusable = |error| Failure::file(&args.folder, error);
    let sdk = Layout(std::path::absolute(&args.folder).map_err(unusable)?);
    let occupied = match fs::read_dir(&sdk.0) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => false,
        entries => entries.map_err(unusable)?.next().is_some(),
    };
    if occupied && !sdk.0.join(tools::TOOL).exists() {
        return Err(Failure::file(&args.folder, "it holds other files\n  help: name a new or empty folder"));
    }
    let spe = env::current_exe()
        .map_err(|error| Failure::unusable(format_args!("cannot find spe itself: {error}")))?;
    let interrupt = DeferredInterrupt::new().map_err(Failure::unusable)?;
    let mut native = if args.no_library || args.build_library {
        None
    } else {
        library::find(args.library.as_deref(), &spe)?
    };
    if native.is_none() && !args.no_library {
        native = library::build_or_warn(&interrupt);
    }
    interrupt.exit_if_pending();
    let existed = sdk.0.exists();
    let laid_out = fill(&sdk, &spe, native.as_deref());
    if laid_out.is_err() && !occupied {
        sdk.clear(if existed { Folder::Keep } else { Folder::Remove });
    }
    interrupt.exit_if_pending();
    laid_out?;
    say(format_args!("to use it: . {}", args.folder.join("env.sh").display()));
    Ok(ExitCode::SUCCESS)
}

fn fill(sdk: &Layout, spe: &Path, native: Option<&[u8]>) -> Result<(), Failure> {
    tools::lay_out(sdk, spe)?;
    SDK_FILES.iter().try_for_each(|(name, text)| sdk.write(name, text))?;
    HEADERS.iter().try_for_each(|(name, text)| sdk.write(&format!("include/{name}"), text))?;
    libraries::lay_out(sdk, native)?;
    PLACES.iter().try_for_each(|(name, target)| sdk.link(name, target))?;
    sdk.write("env.sh", environment(&sdk.0))
}

fn environment(top: &Path) -> Vec<u8> {
    let parts: Vec<_> = top.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect();
    let mut script = b"# Source this to use the folder.\nexport CELL_TOP='".to_vec();
    script.extend(parts.join(&b"'\\''"[..]));
    script.extend(b"'\n");
    for (variable, folder) in [
        ("PATH", "bin"),
        ("CPATH", "include"),
        ("LIBRARY_PATH", "lib"),
        ("LD_LIBRARY_PATH", "lib"),
        ("PKG_CONFIG_PATH", "lib/pkgconfig"),
    ] {
        script.extend(
            format!("export {variable}=\"$CELL_TOP/{folder}${{{variable}:+:${variable}}}\"\n").bytes(),
        );
    }
    script.extend(
        b"case ${CONFIG_SITE-} in '' | */libexec/config.site) export CONFIG_SITE=\"$CELL_TOP/libexec/config.site\" ;; esac\n",
    );
    script
}
