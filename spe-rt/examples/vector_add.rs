//! Adds two arrays on all the SPEs.

use spe_rt::{Device, Float, Kernel, Program, Result, Simulator};

fn main() -> Result<()> {
    const LEN: usize = 100_000;
    let cell = Simulator::new()?;
    let queue = Device::new(&cell)?.queue();
    let kernel = Kernel::new(&Program::from_bytes(include_bytes!("spu/vector_add.elf"))?, "vector_add")?;

    let (a, b, sum) = (cell.buffer::<Float>(LEN)?, cell.buffer::<Float>(LEN)?, cell.buffer::<Float>(LEN)?);
    queue.write(&a, (0..LEN).map(|i| i as f32))?;
    queue.fill(&b, 0.5)?;
    queue.launch(&kernel, LEN, (&a, &b, &sum))?;

    for (i, sum) in queue.read(&sum)?.wait()?.into_iter().enumerate() {
        assert_eq!(sum, i as f32 + 0.5);
    }
    println!("all {LEN} sums are right");
    Ok(())
}
