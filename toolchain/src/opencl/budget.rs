//! Keeps an image small enough to leave room for data, by compiling its largest kernels with less effort.

use goblin::elf::Elf;
use spe_codegen::kernels::{self, Effort, Image, Sources};
use spe_codegen::{Error, Output};
use spe_isa::LS_SIZE;

use super::OVERHEAD;

/// The most bytes of an image, of which the runtime takes about `RUNTIME`.
const MAX_IMAGE: u32 = 128 << 10;
const RUNTIME: u32 = 48 << 10;

/// The least that a kernel takes with each effort, from the highest down. A larger one shrinks in about that ratio.
const SMALLEST_KERNEL: [u32; 4] = [3000, 1800, 900, 300];

/// Compiles until the image fits. Each kernel starts at its entry of `efforts`, which is lowered as needed.
pub(super) fn compile_to_fit(
    sources: Sources<'_>,
    mut efforts: Vec<Effort>,
    output: Output,
) -> Result<Image, Error> {
    let least =
        |efforts: &[Effort]| efforts.iter().map(|&it| SMALLEST_KERNEL[it as usize]).collect::<Vec<_>>();
    let mut sizes = least(&efforts);
    let mut excess = (sizes.iter().sum::<u32>() + RUNTIME).saturating_sub(MAX_IMAGE);
    loop {
        shrink(&mut efforts, &mut sizes, excess);
        let is_last = efforts.iter().all(|&it| it == Effort::Smallest);
        match kernels::compile(sources, &efforts, output) {
            Ok(image) => {
                (sizes, excess) = measure(&image);
                if excess == 0 || is_last {
                    return Ok(image);
                }
            }
            // The error gives only the total, so take all kernels to be of one size.
            Err(Error::TooLarge { code, .. }) if !is_last => {
                sizes.fill(code.min(1 << 30) as u32 / efforts.len() as u32);
                excess = (code.min(1 << 30) as u32).saturating_sub(MAX_IMAGE / 2).max(1);
            }
            Err(error) => return Err(error),
        }
    }
}

/// Lowers efforts until `excess` bytes are likely to be saved. No kernel takes a second step before all have taken one.
fn shrink(efforts: &mut [Effort], sizes: &mut [u32], mut excess: u32) {
    while excess > 0 {
        let candidates = (0..efforts.len()).filter_map(|index| Some((index, efforts[index].lower()?)));
        let Some((index, lower)) = candidates.min_by_key(|&(index, lower)| (lower, u32::MAX - sizes[index]))
        else {
            return;
        };
        let size = sizes[index] / (SMALLEST_KERNEL[efforts[index] as usize] / 100)
            * (SMALLEST_KERNEL[lower as usize] / 100);
        excess = excess.saturating_sub(sizes[index] - size);
        (efforts[index], sizes[index]) = (lower, size);
    }
}

/// The bytes of each kernel's code, and how many too many the image has. Each kernel's `__local` variables must fit too.
fn measure(image: &Image) -> (Vec<u32>, u32) {
    let elf = Elf::parse(&image.elf).expect("the back end writes ELF");
    let total: u32 = elf.section_headers.iter().filter(|it| it.is_alloc()).map(|it| it.sh_size as u32).sum();
    let size_of = |name: &str| {
        let is_own = |symbol: &goblin::elf::Sym| {
            elf.strtab.get_at(symbol.st_name).and_then(|it| it.split_once('.')).is_some_and(|it| it.0 == name)
        };
        elf.syms.iter().filter(is_own).map(|it| it.st_size as u32).sum()
    };
    let locals = image.kernels.iter().map(|it| it.locals).max().unwrap_or(0);
    let limit = MAX_IMAGE.min((LS_SIZE - 2 * OVERHEAD).saturating_sub(locals));
    (image.kernels.iter().map(|it| size_of(&it.name)).collect(), total.saturating_sub(limit))
}
