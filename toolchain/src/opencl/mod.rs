//! Building OpenCL C. Each `.cl` file is preprocessed, rewritten by the source pass, and compiled as C after
//! the headers in the folder `opencl`, which also has the runtime that is linked in.

mod dialect;
mod entry;
mod global;
mod library;
mod outline;
mod pass;
mod stack;
mod tokens;
mod types;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::tools::Tools;
use pass::{Kernel, Translation};
use stack::CallGraph;

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../opencl/", $name)))),*] };
}

const HEADERS: [(&str, &str); 7] =
    files!["constants.h", "kernel.h", "math.h", "runtime.h", "state.h", "vectors.h", "work.h"];
const RUNTIME: [(&str, &str); 4] = files!["cache.c", "copy.c", "dispatch.c", "multiply.c"];

/// The folder, inside the scratch one, for the headers and the runtime.
const FOLDER: &str = "opencl";
const SCRIPT: &str = "opencl/kernels.ld";

/// The bytes at the top of local store for the dispatcher's stack, and for what the last work-item saves.
const DISPATCHER_STACK: u32 = 3072;
/// One way of the cache, as in `runtime.h`.
const SMALLEST_CACHE: u32 = 16384;
/// The part of an entry's frame that needs no room of its own, as `dispatch.c` explains.
const SAVED_REGISTERS: u32 = 45 * 16;

const KERNEL_FLAGS: [&str; 15] = [
    "-std=gnu11",
    "-fsigned-char",
    "-fgnu89-inline",
    "-finline-functions",
    "-fno-builtin",
    "-fno-math-errno",
    // Other work-items change static variables during a call that has a barrier in it.
    "-fno-ipa-reference",
    "-fstack-check",
    "-Werror=vla",
    "-Werror=alloca",
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
    "-Werror=int-conversion",
    // A mistake in the arguments of a built-in function is reported on the user's line, and often many times.
    "-ftrack-macro-expansion=0",
    "-fmax-errors=5",
];

/// The flags for both the kernels and the runtime.
const SHARED_FLAGS: [&str; 7] = [
    // In an unrepaired GCC, this pass merges stores of one constant to variables of different widths.
    "-fno-gcse",
    // A barrier does not preserve the frame pointer.
    "-ffixed-127",
    "-fomit-frame-pointer",
    // Without this, the linker would prefer the variables of libgcc's cache to ours.
    "-fno-common",
    "-mea32",
    "-mno-address-space-conversion",
    // A binary translator must compute every temporary that is visible to the call on a cache miss, so fewer
    // is faster.
    "-fno-rename-registers",
];

/// For C that is linked with kernels. It must check its stack, and leave alone the registers in `state.h`.
pub(crate) const HELPER_FLAGS: [&str; 3] = ["-fstack-check", "-ffixed-125", "-ffixed-126"];

/// The OpenCL C part of a program.
pub(crate) struct Kernels {
    translation: Translation,
    /// The objects and the script to pass to the linker.
    pub(crate) inputs: Vec<PathBuf>,
}

impl Kernels {
    /// Compiles `files` and the runtime.
    pub(crate) fn compile(tools: &mut Tools<'_>, files: &[&PathBuf]) -> Result<Kernels, Error> {
        let folder = tools.scratch().join(FOLDER);
        fs::create_dir(&folder).map_err(Error::io(&folder))?;
        let types = types::header();
        for (name, text) in HEADERS.into_iter().chain(RUNTIME).chain([("types.h", &types[..])]) {
            write(&folder.join(name), text)?;
        }

        let mut sources = Vec::new();
        for file in files {
            let output = folder.join("preprocessed");
            let mut gcc = tools.gcc_for_kernels(&KERNEL_FLAGS);
            gcc.args(["-E", "-fno-working-directory", "-imacros"]);
            gcc.arg(folder.join("constants.h")).args(["-x", "c"]).arg(file).arg("-o").arg(&output);
            tools.run_tracking_inputs(&mut gcc)?;
            sources
                .push(String::from_utf8_lossy(&fs::read(&output).map_err(Error::io(&output))?).into_owned());
        }
        let translation = pass::translate(&sources, &library::names(tools)?)
            .map_err(|diagnostic| tools.rejected(diagnostic))?;
        if translation.kernels.is_empty() {
            return Err(
                tools.rejected(format!("{}: error: no function is marked __kernel", files[0].display()))
            );
        }

        let mut inputs = vec!["-T".into(), SCRIPT.into()];
        for (number, (unit, file)) in translation.units.iter().zip(files).enumerate() {
            let source = folder.join(format!("{number}.c"));
            write(&source, unit)?;
            let mut gcc = tools.gcc_for_kernels(&KERNEL_FLAGS);
            // The debug data is to name the user's file.
            let rename = format!("-fdebug-prefix-map={}={}", source.display(), file.display());
            gcc.args(SHARED_FLAGS).arg(rename).arg("-include").arg(folder.join("kernel.h"));
            inputs.push(Path::new(FOLDER).join(format!("{number}.o")));
            let listing = source.with_extension("rtl");
            gcc.args(global::FLAGS).arg(format!("{}={}", global::LISTING_FLAG, listing.display()));
            gcc.arg("-c").arg(&source).arg("-o").arg(source.with_extension("o"));
            let mut examine = |gcc: &mut _| -> Result<_, Error> {
                let warnings = tools.run_ignoring(gcc, Some(global::DISABLED_PASS_NOTE))?;
                // A file with no function leaves no listing.
                let listing = fs::read(&listing).unwrap_or_default();
                Ok(global::check(&String::from_utf8_lossy(&listing), &warnings).err())
            };
            if let Some(diagnostic) = examine(&mut gcc)? {
                let located = examine(gcc.args(global::LOCATING_FLAGS))?;
                return Err(tools.rejected(located.unwrap_or(diagnostic)));
            }
        }
        let mut gcc = tools.gcc_unguarded(&folder);
        tools.run(
            gcc.args(SHARED_FLAGS).args(["-fno-strict-aliasing", "-c"]).args(RUNTIME.map(|(name, _)| name)),
        )?;
        inputs.extend(RUNTIME.map(|(name, _)| Path::new(FOLDER).join(name).with_extension("o")));

        let kernels = Kernels { translation, inputs };
        kernels.write_script(tools, &vec![0; kernels.translation.kernels.len()])?;
        Ok(kernels)
    }

    /// Measures each kernel's stack in a linked `image`, so that the next link puts that in the registry.
    pub(crate) fn measure_stacks(&self, tools: &Tools<'_>, image: &[u8]) -> Result<(), Error> {
        let mut graph = CallGraph::of(image).map_err(|error| tools.rejected(error.to_string()))?;
        let mut stacks = Vec::new();
        for Kernel { name, has_barriers } in &self.translation.kernels {
            let stripped = || tools.rejected("error: a program with kernels cannot be stripped".into());
            let depth = graph.depth(&format!("__cl_entry_{name}")).ok_or_else(stripped)?;
            stacks.push(depth.saturating_sub(if *has_barriers { SAVED_REGISTERS } else { 0 }));
        }
        // GCC adds a suffix to the copies that it makes of a function.
        let mut recursive = graph.recursive.iter().filter_map(|name| name.split('.').next());
        match recursive.find_map(|name| self.translation.recursion_errors.get(name)) {
            Some(diagnostic) => Err(tools.rejected(diagnostic.clone())),
            None => self.write_script(tools, &stacks),
        }
    }

    fn write_script(&self, tools: &Tools<'_>, stacks: &[u32]) -> Result<(), Error> {
        let mut script = format!(
            "SECTIONS {{\n\
             __cl_arena = ALIGN(ABSOLUTE(_end), 128);\n\
             __cl_arena_end = {:#x};\n\
             __cl_reserved = __cl_arena + {};\n",
            spe_isa::LS_SIZE - DISPATCHER_STACK,
            DISPATCHER_STACK + SMALLEST_CACHE,
        );
        for (Kernel { name, .. }, stack) in self.translation.kernels.iter().zip(stacks) {
            script += &format!(
                ".local.{name} __cl_arena (INFO) : {{ *(.local.{name}) }}\n\
                 __cl_locals_{name} = ALIGN(SIZEOF(.local.{name}), 128);\n\
                 __cl_stack_{name} = {stack};\n"
            );
        }
        write(&tools.scratch().join(SCRIPT), &(script + "} INSERT AFTER .comment;\n"))
    }
}

/// The source pass alone: the C for one preprocessed file, or the diagnostic.
pub fn translate_one(source: String) -> Result<String, String> {
    pass::translate(&[source], &HashSet::new()).map(|translation| translation.units.concat())
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::io(path))
}
