//! The lists of kernels, whole programs and probes. All are built and run alike, so each is a [`Kernel`].

use std::path::{Path, PathBuf};

/// `MEMORY_BYTES` of `kernel.h`.
pub(crate) const MEMORY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    /// Its image under `benches`, without `.elf`.
    path: &'static str,
    /// Its source in the same folder, unless that is the C file of the same name.
    source: Option<&'static str>,
    /// The `-D` flags on the source's `spu-image` line.
    pub(crate) defines: &'static [&'static str],
    /// Enough for about 450 million instructions of a kernel, and otherwise for about 150 ms of an SPE.
    rounds: u32,
    /// Floating-point operations in a round, where that is fixed. A fused multiply-add is two.
    pub(crate) flops: Option<u32>,
    /// How far the result may be from the native one, as a fraction of it.
    tolerance: f64,
    /// Whether it takes main memory through `argp`.
    pub(crate) uses_memory: bool,
    /// Whether it is compiled from C. Hand-scheduled code is left out of the means.
    pub(crate) compiled: bool,
    /// Whether it also builds for the host. If not, the interpreter is the judge of its result.
    pub(crate) portable: bool,
}

/// A table of results, with a mean of its own.
pub(crate) struct Group {
    /// Its folder, which as a filter selects all of it.
    pub(crate) name: &'static str,
    pub(crate) members: &'static [Kernel],
}

pub(crate) const GROUPS: [Group; 3] = [
    Group { name: "kernels", members: KERNELS },
    Group { name: "programs", members: PROGRAMS },
    Group { name: "probes", members: PROBES },
];

const KERNELS: &[Kernel] = &[
    Kernel::new("kernels/matmul", 4000).flops(2 * 64 * 64 * 64),
    Kernel {
        source: Some("matmul.c"),
        defines: &["-DUNROLLED"],
        ..Kernel::new("kernels/matmul-unrolled", 3000).flops(2 * 64 * 64 * 64)
    },
    Kernel::new("kernels/transform", 10_000).flops(4096 * 28),
    Kernel::new("kernels/fft", 14_000).flops(5 * 1024 * 10),
    // By convention an interaction is 20 operations. Refined estimates agree to a few parts in ten million.
    Kernel { tolerance: 1e-5, ..Kernel::new("kernels/nbody", 270).flops(512 * 512 * 20) },
    Kernel::new("kernels/mandelbrot", 240),
    Kernel::new("kernels/double", 17_000).flops(2 * 2 * 96 * 96),
    Kernel::new("kernels/chacha", 6000),
    Kernel::new("kernels/shifts", 5000),
    Kernel::new("kernels/shuffle", 8500),
    Kernel::new("kernels/quicksort", 180),
    Kernel::new("kernels/bytecode", 550),
    Kernel::new("kernels/bytes", 620),
    Kernel::new("kernels/halfwords", 900),
    Kernel::new("kernels/calls", 210),
    Kernel::new("kernels/dma", 260_000).with_memory(),
    Kernel::new("kernels/overlays", 90_000),
    Kernel { compiled: false, ..Kernel::new("kernels/pipes", 70_000).flops(1024 * 4 * 5) },
];

const PROGRAMS: &[Kernel] = &[
    Kernel::new("programs/compressor", 26),
    Kernel::new("programs/library", 105),
    Kernel { source: Some("virtual.cc"), ..Kernel::new("programs/virtual", 380) },
    Kernel::new("programs/branchy", 6000),
];

/// Each does little but one thing that a JIT or a simulated MFC can easily make slow.
const PROBES: &[Kernel] = &[
    Kernel::new("probes/rounding", 26_000),
    Kernel::new("probes/fenv", 100_000),
    Kernel::new("probes/sync", 7_000_000).spu_only(),
    Kernel::new("probes/decrementer", 14_000_000).spu_only(),
    Kernel::new("probes/rchcnt", 11_000_000).spu_only(),
    Kernel::new("probes/small-dma", 400_000).spu_only().with_memory(),
    Kernel::new("probes/fences", 3_800_000).spu_only().with_memory(),
    Kernel::new("probes/lists", 50_000).spu_only().with_memory(),
    Kernel::new("probes/atomics", 900_000).spu_only().with_memory(),
    Kernel::new("probes/division", 280_000),
    Kernel::new("probes/int64", 220_000),
    // The SPU truncates singles, and the two libraries differ.
    Kernel { tolerance: 1e-5, ..Kernel::new("probes/libm", 140_000) },
    Kernel::new("probes/qsort", 530),
    Kernel::new("probes/pointers", 6_200_000),
];

/// A file under `benches`.
pub(crate) fn file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches").join(path)
}

impl Kernel {
    pub(crate) const fn new(path: &'static str, rounds: u32) -> Kernel {
        Kernel {
            path,
            source: None,
            defines: &[],
            rounds,
            flops: None,
            tolerance: 0.0,
            uses_memory: false,
            compiled: true,
            portable: true,
        }
    }

    const fn flops(self, flops: u32) -> Kernel {
        Kernel { flops: Some(flops), ..self }
    }

    const fn spu_only(self) -> Kernel {
        Kernel { portable: false, ..self }
    }

    pub(crate) const fn with_memory(self) -> Kernel {
        Kernel { uses_memory: true, ..self }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.path.rsplit_once('/').map_or(self.path, |(_, name)| name)
    }

    pub(crate) fn source(&self) -> PathBuf {
        let image = self.image();
        self.source.map_or_else(|| image.with_extension("c"), |source| image.with_file_name(source))
    }

    pub(crate) fn image(&self) -> PathBuf {
        file(self.path).with_extension("elf")
    }

    /// The usual number of rounds times `scale`, rounded up.
    pub(crate) fn rounds(&self, scale: f64) -> u32 {
        (f64::from(self.rounds) * scale).ceil() as u32
    }

    pub(crate) fn accepts(&self, result: u32, expected: u32) -> bool {
        f64::from(result.abs_diff(expected)) <= self.tolerance * f64::from(expected)
    }
}
