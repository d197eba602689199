//! What the machine around the engines costs: DMA, mailboxes and new SPEs.

use std::hint::black_box;
use std::time::Instant;

use spe_isa::Quad;
use spe_sim::{Ea, Image, Options, Spe, Start, Stop, System};

const ROUNDS: u32 = 20_000;

/// As well aligned as DMA buffers are, which makes memcpy faster.
#[repr(align(4096))]
struct Aligned([u8; 0x4000]);

/// Nanoseconds for each of `rounds`, in the best of several tries.
fn best(rounds: u32, mut work: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64() * 1e9 / f64::from(rounds)
    };
    (0..25).map(once).fold(f64::INFINITY, f64::min)
}

/// An SPE that runs `body` [`ROUNDS`] times in each run, after `setup`.
fn looping(system: &System, setup: &str, body: &str, ea: Ea) -> Spe {
    let source = format!(
        "{}\nrun: {setup}; ila $6, {ROUNDS}\nagain: {body}; ai $6, $6, -1; brnz $6, again; stop 0x2000; br run",
        include_str!("../tests/machine/macros.s")
    );
    let mut spe = system.create_spe().unwrap();
    spe.load(&Image::from_assembly(&source).unwrap()).unwrap();
    spe.start(Start::Registers([Quad::from_preferred(ea.0 as u32); 3])).unwrap();
    spe
}

fn run(spe: &mut Spe) {
    assert!(matches!(spe.run(), Stop::Exit(0)));
}

fn main() {
    let system = System::new(Options::default());
    let buffer = system.allocate(0x4000).unwrap();
    buffer.write(0, &[1; 0x4000]).unwrap();
    let (from, mut to) = (Box::new(Aligned([1; 0x4000])), Box::new(Aligned([0; 0x4000])));
    let memcpy = best(ROUNDS, || {
        (0..ROUNDS).for_each(|_| black_box(&mut to.0[..]).copy_from_slice(black_box(&from.0[..])))
    });
    for command in ["GET", "PUT"] {
        let [small, large] = [128, 0x4000].map(|size| {
            let setup = format!("dma GET, 0x8000, 0, {size}; wait; il $7, {command}; il $8, 2");
            let body = "wrch $MFC_Cmd, $7; wrch $MFC_WrTagUpdate, $8; rdch $9, $MFC_RdTagStat";
            let mut spe = looping(&system, &setup, body, buffer.ea());
            best(ROUNDS, || run(&mut spe))
        });
        let share = 100.0 * memcpy / large;
        println!(
            "{command} and tag wait: 128 bytes {small:.0} ns; 16 KiB {large:.0} ns, {share:.0}% of memcpy's speed"
        );
    }

    let mut echo = looping(&system, "nop", "show $SPU_RdInMbox", Ea(0));
    let (handle, mut host) = (echo.handle(), system.host());
    let round_trip = best(ROUNDS, || {
        std::thread::scope(|scope| {
            echo.enlist();
            scope.spawn(|| run(&mut echo));
            for word in 0..ROUNDS {
                assert!(handle.write_inbound(word));
                host.wait_until(|| handle.read_outbound()).unwrap();
            }
        });
    });
    println!("mailbox round trip: {round_trip:.0} ns");

    let empty = Image::from_assembly("stop 0x2000").unwrap();
    let lifetime = best(100, || {
        for _ in 0..100 {
            let mut spe = system.create_spe().unwrap();
            spe.load(&empty).unwrap();
            spe.start(Start::Argp { id: 0, argp: 0, envp: 0 }).unwrap();
            run(&mut spe);
        }
    });
    println!("create, load, run and drop an SPE: {:.1} µs", lifetime / 1000.0);
}
