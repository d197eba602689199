//! Finds the edges in a stream of frames. Wait lists let one frame be uploaded and another downloaded while
//! the SPEs work on a third. It prints the profile, and `--timeline FILE` saves the timeline.

use std::error::Error;
use std::{env, fs};

use spe_rt::{Device, Int, Kernel, Profile, Program, Simulator, WaitList};

const WIDTH: usize = 256;
const HEIGHT: usize = 128;
const FRAMES: usize = 8;

/// Each frame is dark, and then bright from this column onward.
fn edge_of(frame: usize) -> usize {
    10 + 20 * frame
}

fn main() -> Result<(), Box<dyn Error>> {
    let cell = Simulator::new()?;
    let device = Device::new(&cell)?;
    let transfers = device.queue_builder().name("transfers").out_of_order().record().build();
    let kernels = device.queue_builder().name("kernels").record().build();
    let program = Program::from_bytes(include_bytes!("spu/pipeline.elf"))?;
    let (gradient, threshold) = (Kernel::new(&program, "gradient")?, Kernel::new(&program, "threshold")?);

    // Two sets of buffers take turns. Each has a list of the commands that are still using it.
    let buffer = || cell.buffer::<Int>(WIDTH * HEIGHT);
    let mut sets = [(buffer()?, buffer()?, WaitList::new()), (buffer()?, buffer()?, WaitList::new())];
    let mut downloads = Vec::new();
    for frame in 0..FRAMES {
        let (image, edges, users) = &mut sets[frame % 2];
        let pixels = (0..WIDTH * HEIGHT).map(|i| if i % WIDTH < edge_of(frame) { i as i32 % 7 } else { 200 });
        let uploaded = transfers.after(&*users).write(image, pixels)?.named("upload");
        kernels.after([uploaded]).launch(&gradient, [WIDTH, HEIGHT], (&*image, &*edges))?;
        let found = kernels.launch(&threshold, WIDTH * HEIGHT, (&*edges, 100))?;
        let download = transfers.after([found]).read(edges)?;
        users.clear();
        users.push(download.event().named("download"));
        downloads.push(download);
    }

    for (frame, download) in downloads.into_iter().enumerate() {
        for (i, is_edge) in download.wait()?.into_iter().enumerate() {
            assert_eq!(is_edge, i32::from(i % WIDTH == edge_of(frame)), "pixel {i} of frame {frame}");
        }
    }
    let profile = Profile::new(transfers.take_events().into_iter().chain(kernels.take_events()));
    println!("all {FRAMES} frames are right\n\n{profile}");
    if let Some(path) = env::args_os().skip_while(|word| word != "--timeline").nth(1) {
        fs::write(&path, profile.timeline()).map_err(|cause| format!("cannot write {path:?}: {cause}"))?;
    }
    Ok(())
}
