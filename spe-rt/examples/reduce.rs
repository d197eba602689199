//! Adds up an array with local memory and barriers. Each pass leaves one sum for each work-group.

use spe_rt::{Device, Kernel, Local, NdRange, Program, Result, Simulator, Ulong};

const LEN: u64 = 50_001;
const GROUP: usize = 64;

fn main() -> Result<()> {
    let cell = Simulator::new()?;
    let queue = Device::new(&cell)?.queue();
    let reduce = Kernel::new(&Program::from_bytes(include_bytes!("spu/reduce.elf"))?, "reduce")?;

    let mut values = cell.buffer::<Ulong>(LEN as usize)?;
    queue.write(&values, (1..=LEN).map(|n| n * n))?;
    while values.len() > 1 {
        let sums = cell.buffer::<Ulong>(values.len().div_ceil(GROUP))?;
        let range = NdRange::new(values.len()).group(GROUP);
        // The launch keeps its buffers alive, so nothing need wait here.
        queue.launch(&reduce, range, (&values, &sums, Local::<Ulong>::new(GROUP)))?;
        values = sums;
    }

    let sum = queue.read(&values)?.wait()?[0];
    assert_eq!(sum, LEN * (LEN + 1) * (2 * LEN + 1) / 6);
    println!("the first {LEN} squares add up to {sum}");
    Ok(())
}
