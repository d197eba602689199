//! The kernels of the main benchmark, and how their runs are timed.

use ppu_host::session::Session;
use rustix::time::{ClockId, clock_gettime};
use spe_sim::{Image, Spe, Start, System};

pub(crate) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");

pub(crate) fn open(name: &str) -> Image {
    Image::open(format!("{FOLDER}/{name}.elf")).unwrap()
}

/// Returns `work` an SPE of `session` that is about to run this many rounds of a kernel.
pub(crate) fn with_spe<T>(
    session: &Session,
    image: &Image,
    rounds: u32,
    work: impl FnOnce(&mut Spe) -> T,
) -> T {
    let system = System::new(session.options());
    let (mut spe, memory) = (system.create_spe().unwrap(), system.allocate(1 << 20).unwrap());
    session.attach(&mut spe);
    spe.load(image).unwrap();
    spe.start(Start::Argp { id: 0, argp: memory.ea().0, envp: 0 }).unwrap();
    assert!(spe.handle().write_inbound(rounds));
    work(&mut spe)
}

/// The processor time that `work` takes in all threads. Unlike wall time, it leaves out other processes.
pub(crate) fn seconds(work: impl FnOnce()) -> f64 {
    let start = clock_gettime(ClockId::ProcessCPUTime);
    work();
    let spent = clock_gettime(ClockId::ProcessCPUTime) - start;
    spent.tv_sec as f64 + spent.tv_nsec as f64 / 1e9
}
