//! `spe sdk`: lay out the tool names, headers and libraries that Cell makefiles expect.

mod library;
mod project;

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use libspe2_sys::SONAME;
use libspe2_sys::internal::HEADERS;
use spe_build::internal::{DeferredInterrupt, GUARD_FILES, SDK_FILES, SDK_TOOL};
use spe_tools::internal::OutputFile;

use crate::failure::{Failure, say};

/// The script to which every tool name is a link. It also marks a folder as ours.
const TOOL: &str = "libexec/spe-sdk-tool";
const SPU_TOOLS: [&str; 12] =
    ["gcc", "g++", "as", "ld", "ar", "ranlib", "nm", "objcopy", "objdump", "readelf", "size", "strip"];
const PPU_TOOLS: [&str; 5] = ["gcc", "g++", "ar", "ranlib", "embedspu"];
const EMPTY_ARCHIVE: &[u8] = b"!<arch>\n";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder that is new, empty, or from an earlier `spe sdk`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The simulating libspe2 for this machine [default: the one beside spe, or else built with Cargo]
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
    /// Leave that library out; PowerPC programs do not need it
    #[arg(long, conflicts_with = "library")]
    no_library: bool,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let unusable = |error| Failure::file(&args.folder, error);
    let sdk = Layout(std::path::absolute(&args.folder).map_err(unusable)?);
    let occupied = match fs::read_dir(&sdk.0) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => false,
        entries => entries.map_err(unusable)?.next().is_some(),
    };
    if occupied && !sdk.0.join(TOOL).exists() {
        return Err(Failure::file(&args.folder, "it holds other files\n  help: name a new or empty folder"));
    }
    let spe = env::current_exe()
        .map_err(|error| Failure::unusable(format_args!("cannot find spe itself: {error}")))?;
    let interrupt = DeferredInterrupt::new().map_err(Failure::unusable)?;
    let native = (!args.no_library).then(|| library::obtain(args.library.as_deref(), &spe)).transpose();
    interrupt.exit_if_pending();
    let existed = sdk.0.exists();
    let laid_out = sdk.fill(&spe, native?.as_deref());
    if laid_out.is_err() && !occupied {
        sdk.clear(if existed { Folder::Keep } else { Folder::Remove });
    }
    interrupt.exit_if_pending();
    laid_out?;
    say(format_args!("to use it: . {}", args.folder.join("env.sh").display()));
    Ok(ExitCode::SUCCESS)
}

struct Layout(PathBuf);

/// Whether [`Layout::clear`] removes the folder as well as its contents.
#[derive(Clone, Copy, PartialEq)]
enum Folder {
    Keep,
    Remove,
}

impl Layout {
    fn fill(&self, spe: &Path, native: Option<&[u8]>) -> Result<(), Failure> {
        let [powerpc, powerpc64] = library::FOR_POWERPC;
        self.tools(spe)?;
        self.sources()?;
        self.libraries("lib", native, "-Wl,-rpath,${libdir} ")?;
        self.libraries("powerpc/lib", powerpc, "")?;
        self.libraries("powerpc64/lib", powerpc64, "")?;
        self.libraries("spu/lib", None, "")?;
        self.environment()
    }

    /// Removes an unfinished layout from a folder that held nothing else.
    fn clear(&self, folder: Folder) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        if folder == Folder::Remove {
            let _ = fs::remove_dir(&self.0);
        }
    }

    fn tools(&self, spe: &Path) -> Result<(), Failure> {
        OutputFile::create(&self.prepare_path(TOOL)?)?.executable().finish(SDK_TOOL.as_bytes())?;
        self.link("libexec/spe", spe)?;
        for (name, text) in GUARD_FILES {
            self.write(&format!("libexec/{name}"), text.as_bytes())?;
        }
        let mut names = vec!["bin/embedspu".to_owned()];
        names.extend(SPU_TOOLS.map(|tool| format!("bin/spu-{tool}")));
        for prefix in ["bin/ppu-", "bin/ppu32-", "powerpc/bin/", "powerpc64/bin/"] {
            names.extend(PPU_TOOLS.map(|tool| format!("{prefix}{tool}")));
        }
        names.extend(["powerpc/bin/cc".into(), "powerpc64/bin/cc".into()]);
        names.iter().try_for_each(|name| self.link(name, "../".repeat(name.matches('/').count()) + TOOL))
    }

    fn sources(&self) -> Result<(), Failure> {
        SDK_FILES.iter().try_for_each(|(name, text)| self.write(name, text.as_bytes()))?;
        HEADERS
            .iter()
            .try_for_each(|(name, text)| self.write(&format!("include/{name}"), text.as_bytes()))?;
        for function in ["calloc", "realloc", "free"] {
            self.link(&format!("include/{function}_align.h"), "malloc_align.h")?;
        }
        self.link("buildutils/make.env", "make.header")?;
        // SDK 2 kept the makefiles at the top.
        ["make.footer", "make.header", "make.env"]
            .iter()
            .try_for_each(|name| self.link(name, format!("buildutils/{name}")))
    }

    fn libraries(&self, folder: &str, libspe2: Option<&[u8]>, link_flags: &str) -> Result<(), Failure> {
        // Our libmisc.h and profile.h need no code, but makefiles name their libraries.
        self.write(&format!("{folder}/libmisc.a"), EMPTY_ARCHIVE)?;
        self.write(&format!("{folder}/libsim.a"), EMPTY_ARCHIVE)?;
        let Some(libspe2) = libspe2 else { return Ok(()) };
        self.write(&format!("{folder}/{SONAME}"), libspe2)?;
        self.link(&format!("{folder}/libspe2.so"), SONAME)?;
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
        self.write(&format!("{folder}/pkgconfig/libspe2.pc"), package.as_bytes())
    }

    fn environment(&self) -> Result<(), Failure> {
        let parts: Vec<_> = self.0.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect();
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
        self.write("env.sh", &script)
    }

    fn write(&self, name: &str, contents: &[u8]) -> Result<(), Failure> {
        Ok(OutputFile::create(&self.prepare_path(name)?)?.finish(contents)?)
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) -> Result<(), Failure> {
        let path = self.prepare_path(name)?;
        let cleared = if path.symlink_metadata().is_ok() { fs::remove_file(&path) } else { Ok(()) };
        cleared.and_then(|()| symlink(target, &path)).map_err(|error| Failure::file(&path, error))
    }

    /// The path of `name`, after creating the folder that it is in.
    fn prepare_path(&self, name: &str) -> Result<PathBuf, Failure> {
        let path = self.0.join(name);
        let folder = path.parent().unwrap_or(&self.0);
        fs::create_dir_all(folder).map_err(|error| Failure::file(folder, error))?;
        Ok(path)
    }
}
