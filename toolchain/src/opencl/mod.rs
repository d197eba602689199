//! Building OpenCL C. clang compiles the user's files, the built-in functions that they use, and the runtime; those
//! two are in the folder `opencl`. `spe-codegen` makes one program of them.

mod budget;
mod builtins;
mod clang;
mod instructions;
mod stack;

use std::ffi::OsString;
use std::path::Path;

use goblin::elf::Elf;
use spe_codegen::kernels::{self, Effort, REGISTRY, Record, Sources};
use spe_codegen::{Input, Output};

pub use self::clang::Clang;
use self::stack::CallGraph;
use crate::tools::Scratch;
use crate::{Error, Image, sdk};

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../opencl/", $name)))),*] };
}

const FILES: [(&str, &str); 22] = files![
    "builtins/atomics.h",
    "builtins/builtins.h",
    "builtins/common.h",
    "builtins/conversions.h",
    "builtins/integers.h",
    "builtins/maths.h",
    "builtins/memory.h",
    "builtins/work.h",
    "include/prelude.h",
    "include/spu_intrinsics.h",
    "runtime/atomics.h",
    "runtime/cache.h",
    "runtime/dma.h",
    "runtime/lists.h",
    "runtime/maths.c",
    "runtime/maths.h",
    "runtime/plan.h",
    "runtime/ranges.h",
    "runtime/runtime.c",
    "runtime/state.h",
    "runtime/tiles.h",
    "runtime/windows.h",
];

/// What the runtime takes in any launch beside the image and the stack: two guards and their alignment, the smallest
/// cache, and the margin of the stack.
const OVERHEAD: u32 = 2 * (1024 + 128) + 8192 + 1152;

/// The OpenCL C part of a program.
pub(crate) struct Kernels {
    /// An executable, or an object file.
    pub(crate) elf: Vec<u8>,
    records: Vec<Record>,
}

impl Kernels {
    /// Compiles `files` and the runtime, and tells `image` what they came from.
    pub(crate) fn compile(
        files: &[&Path],
        folder: &Path,
        flags: &[OsString],
        output: Output,
        image: &mut Image,
    ) -> Result<Kernels, Error> {
        let (clang, scratch) = (Clang::find()?, Scratch::new(image)?);
        let simdmath = sdk::LIBRARY_FILES
            .iter()
            .filter_map(|&(name, text)| Some((name.strip_prefix("simdmath/")?, text)));
        let generated = instructions::header();
        for (name, text) in
            FILES.into_iter().chain(simdmath).chain([("include/spu_instructions.h", &generated[..])])
        {
            scratch.write(name, text)?;
        }
        let mut modules = Vec::new();
        for file in files {
            modules.push(clang.compile_kernels(file, folder, flags, &scratch, image)?);
        }
        let name = image.name.clone();
        let rejected = |error| Error::Rejected { name: name.clone(), diagnostics: format!("error: {error}") };
        let symbols = kernels::symbols(&modules).map_err(rejected)?;
        scratch.write("builtins/used.cl", builtins::definitions(&symbols.undefined))?;
        let own = |file| clang.compile_own(file, &scratch, &name);
        let (library, runtime) = std::thread::scope(|scope| {
            let runtime = scope.spawn(|| {
                ["runtime/runtime.c", "runtime/maths.c"]
                    .map(own)
                    .into_iter()
                    .collect::<Result<Vec<Input>, _>>()
            });
            (own("builtins/used.cl"), runtime.join().expect("running clang does not panic"))
        });
        modules.push(library?);

        let last = |prefix| flags.iter().filter_map(|flag| flag.to_str()?.strip_prefix(prefix)).next_back();
        let sources =
            Sources { kernels: &modules, runtime: &runtime?, has_debug_data: last("-g") != Some("0") };
        let effort = match last("-O") {
            Some("0" | "g" | "z") => Effort::Smallest,
            Some("s") => Effort::Compact,
            _ => Effort::Fastest,
        };
        let built =
            budget::compile_to_fit(sources, vec![effort; symbols.kernel_count], output).map_err(rejected)?;
        Ok(Kernels { elf: built.elf, records: built.kernels })
    }

    /// Writes into the registry of the linked program how much local store it leaves, and each kernel's stack.
    pub(crate) fn complete(&self, image: &mut Image) -> Result<(), Error> {
        let rejected = |cause: &str| Error::Rejected {
            name: image.name.clone(),
            diagnostics: format!("error: {cause}"),
        };
        let stripped = || rejected("a program with kernels cannot be stripped");
        let elf = Elf::parse(&image.bytes).map_err(|error| rejected(&error.to_string()))?;
        let end = elf
            .syms
            .iter()
            .find(|it| elf.strtab.get_at(it.st_name) == Some("_end"))
            .ok_or_else(stripped)?
            .st_value as u32;
        let registry = elf
            .section_headers
            .iter()
            .find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(REGISTRY))
            .ok_or_else(stripped)?;
        let mut graph = CallGraph::of(&elf, &image.bytes);
        let runtime = graph.depth("main").ok_or_else(stripped)?;
        let mut words = Vec::new();
        for record in &self.records {
            let deepest =
                record.entries.iter().filter_map(|entry| graph.depth(entry)).max().ok_or_else(stripped)?;
            words.push((
                registry.sh_offset as usize + record.offset,
                [end + OVERHEAD, record.locals, runtime.saturating_add(deepest)],
            ));
        }
        for (offset, words) in words {
            image.bytes[offset..][..12].copy_from_slice(words.map(u32::to_be_bytes).as_flattened());
        }
        Ok(())
    }
}

#[cfg(feature = "toolchain-tests")]
#[test]
fn the_runtime_compiles_without_warnings() {
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    std::fs::write(&file, "kernel void k(void) {}").unwrap();
    assert_eq!(crate::Build::new("k.elf").file(file.path()).compile().unwrap().warnings(), "");
}
