//! Images in each format, as users may have stored them, must keep running.
//!
//! Those in `../format-N` are frozen: they were built once from `../spu/kernels.cl` and `../spu/offload.c`, as those
//! were when the format began. Their names do not end in `.elf`, so `spe-images` leaves them alone. Never rebuild them.

use spe_rt::{Device, Ea, Float3, Int, Kernel, Local, Long, NdRange, Program, Result, Uint, Uint4, Workers};

use crate::offload::check_mix;
use crate::{assert_fails, ints, machine};

const KERNELS_1: &[u8] = include_bytes!("../format-1/kernels.image");
const KERNELS_2: &[u8] = include_bytes!("../format-2/kernels.image");
const OFFLOAD: &[u8] = include_bytes!("../format-1/offload.image");

spe_rt::cl_struct! {
    #[derive(Default)]
    struct Body {
        tag: spe_rt::Uchar,
        _padding: [u8; 15],
        position: Float3,
        ids: [Long; 2],
    }
}

spe_rt::cl_struct! {
    #[derive(Default)]
    struct Slots {
        address: Ea,
        value: Uint,
        worker: Uint,
    }
}

#[test]
fn the_images_are_the_frozen_ones() {
    let checksum =
        |image: &[u8]| image.iter().fold(0u32, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    assert_eq!([KERNELS_1, KERNELS_2, OFFLOAD].map(checksum), [0xd48d_339a, 0x0e7e_dcdc, 0xda67_babe]);
}

#[test]
fn kernels_run_with_barriers_structs_and_atomics_and_report_faults() -> Result<()> {
    check_kernels(KERNELS_1, "outside every buffer")?;
    check_kernels(KERNELS_2, "outside its buffer")
}

fn check_kernels(image: &[u8], fault: &str) -> Result<()> {
    let (cell, program) = (machine()?, Program::from_bytes(image)?);
    let queue = Device::with_spes(&cell, 3)?.queue();
    let kernel = |name| Kernel::new(&program, name);

    let values = ints(&queue, 0..1000)?;
    queue.launch(&kernel("add")?, 1000, (&values, 7))?;
    queue.launch(
        &kernel("reverse_groups")?,
        NdRange::new(1000).group(10),
        (&values, Local::<Int>::new(10)),
    )?;
    assert_eq!(
        queue.read(&values)?.wait()?,
        Vec::from_iter((0..1000).map(|at| at / 10 * 10 + 9 - at % 10 + 7))
    );

    let bodies = cell.buffer_from(&[Body { tag: 5, ids: [1, 1 << 40].map(Long::new), ..Body::default() }])?;
    queue.launch(&kernel("age")?, 1, (&bodies,))?.wait()?;
    assert_eq!(bodies.get(0)?.ids[1].get(), (1 << 40) + 5);

    let counter = cell.buffer::<Uint>(1)?;
    queue.launch(&kernel("await_count")?, 100, (&counter, 0u32))?;
    assert_eq!(queue.read(&counter)?.wait()?, [99]);

    let stray = queue.launch(&kernel("store_at")?, 1, (&values, 5000))?;
    assert_fails(stray.wait(), &[fault, "values[5000]"]);
    Ok(())
}

#[test]
fn offloaded_functions_and_loops_run() -> Result<()> {
    let cell = machine()?;
    let mut workers = Workers::new(&cell, &Program::from_bytes(OFFLOAD)?, 3)?;
    let slots = cell.buffer::<Uint4>(3)?;
    let params = Slots { address: workers.share(&slots)?, value: 20.into(), ..Slots::default() };
    workers.run("rotate", &params)?;
    assert_eq!(
        Vec::from_iter(slots.to_vec().into_iter().map(Uint4::get)),
        [[2, 0, 0, 3], [0, 0, 1, 3], [1, 0, 2, 3]]
    );
    check_mix(&cell, &mut workers, 30_001)?;
    workers.stop()
}
