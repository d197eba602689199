//! The list of kernels, whose sources and images are in `benches/kernels`.

use std::path::{Path, PathBuf};

/// `MEMORY_BYTES` of `kernel.h`.
pub(crate) const MEMORY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    /// Also the name of its image.
    pub(crate) name: &'static str,
    /// The C file's name, without `.c`.
    source: &'static str,
    /// The `-D` flags on the source's `spu-image` line.
    pub(crate) defines: &'static [&'static str],
    /// Enough for about 450 million SPU instructions.
    rounds: u32,
    /// Floating-point operations in a round, where that is fixed. A fused multiply-add is two.
    pub(crate) flops: Option<u32>,
    /// How far the result may be from the native one, as a fraction of it.
    tolerance: f64,
    /// Whether it takes main memory through `argp`.
    pub(crate) uses_memory: bool,
    /// Whether it is compiled from C. Hand-scheduled code is left out of the means.
    pub(crate) compiled: bool,
}

pub(crate) const KERNELS: &[Kernel] = &[
    Kernel::new("matmul", 4000).flops(2 * 64 * 64 * 64),
    Kernel {
        source: "matmul",
        defines: &["-DUNROLLED"],
        ..Kernel::new("matmul-unrolled", 3000).flops(2 * 64 * 64 * 64)
    },
    Kernel::new("transform", 10_000).flops(4096 * 28),
    Kernel::new("fft", 14_000).flops(5 * 1024 * 10),
    // By convention an interaction is 20 operations. Refined estimates agree to a few parts in ten million.
    Kernel { tolerance: 1e-5, ..Kernel::new("nbody", 270).flops(512 * 512 * 20) },
    Kernel::new("mandelbrot", 240),
    Kernel::new("double", 17_000).flops(2 * 2 * 96 * 96),
    Kernel::new("chacha", 6000),
    Kernel::new("shifts", 5000),
    Kernel::new("shuffle", 8500),
    Kernel::new("quicksort", 180),
    Kernel::new("bytecode", 550),
    Kernel::new("bytes", 620),
    Kernel::new("halfwords", 900),
    Kernel::new("calls", 210),
    Kernel { uses_memory: true, ..Kernel::new("dma", 260_000) },
    Kernel::new("overlays", 90_000),
    Kernel { compiled: false, ..Kernel::new("pipes", 70_000).flops(1024 * 4 * 5) },
];

/// A file in the kernels' folder.
pub(crate) fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/kernels").join(name)
}

impl Kernel {
    const fn new(name: &'static str, rounds: u32) -> Kernel {
        Kernel {
            name,
            source: name,
            defines: &[],
            rounds,
            flops: None,
            tolerance: 0.0,
            uses_memory: false,
            compiled: true,
        }
    }

    const fn flops(self, flops: u32) -> Kernel {
        Kernel { flops: Some(flops), ..self }
    }

    pub(crate) fn source(&self) -> PathBuf {
        file(self.source).with_extension("c")
    }

    pub(crate) fn image(&self) -> PathBuf {
        file(self.name).with_extension("elf")
    }

    /// The usual number of rounds times `scale`, rounded up.
    pub(crate) fn rounds(&self, scale: f64) -> u32 {
        (f64::from(self.rounds) * scale).ceil() as u32
    }

    pub(crate) fn accepts(&self, result: u32, native: u32) -> bool {
        f64::from(result.abs_diff(native)) <= self.tolerance * f64::from(native)
    }
}
