//! The speed of `continue` with a breakpoint set, beside that of the JIT with no debugger.

#[path = "../../spe-tools/benches/kernel/mod.rs"]
mod kernel;

use std::sync::Arc;

use ppu_host::session::{Session, SimulatorArgs};
use spe_debug::internal::{Console, Debugger, Ending};
use spe_sim::{Image, Stop};

/// Kernels of the main benchmark, with rounds for about 200 million instructions.
const KERNELS: [(&str, u32); 6] = [
    ("chacha", 2600),
    ("matmul", 1800),
    ("quicksort", 80),
    ("calls", 80),
    ("bytecode", 240),
    ("dma", 100_000),
];
const RUNS: u32 = 5;

fn host(session: &Session, image: &Image, rounds: u32) -> Ending {
    assert!(matches!(kernel::with_spe(session, image, rounds, |spe| spe.run()), Stop::Exit(0)));
    Ending::default()
}

/// Runs to a breakpoint at the very end, and on from there.
fn debug(image: &Image, rounds: u32, setting: &str) {
    let program = image.clone();
    let launcher =
        move |link, _| host(&Session::debugged(&SimulatorArgs::default(), link).unwrap(), &program, rounds);
    let mut console = Console::new(Debugger::launching(image, Arc::new(launcher)));
    let mut said = Vec::new();
    for command in ["break _exit", "starti", setting, "continue", "continue"] {
        console.execute(command, &mut said).unwrap();
    }
    assert!(String::from_utf8_lossy(&said).contains("Breakpoint 1, "));
    assert_eq!(console.outcome().program_status, Some(0));
}

fn main() {
    println!("milliseconds, and the share of the JIT's speed");
    println!("{:<10}{:>13}{:>13}{:>13}", "", "no debugger", "continue", "record stop");
    for (name, rounds) in KERNELS {
        let image = kernel::open(name);
        let modes: [&dyn Fn(); 3] = [
            &|| drop(host(&Session::new(&SimulatorArgs::default()).unwrap(), &image, rounds)),
            &|| debug(&image, rounds, ""),
            &|| debug(&image, rounds, "record stop"),
        ];
        // The modes alternate, so that other load on the machine affects all alike.
        let mut best = [f64::MAX; 3];
        for _ in 0..RUNS {
            best.iter_mut().zip(modes).for_each(|(best, mode)| *best = best.min(kernel::seconds(mode)));
        }
        let cells = best.map(|time| format!("{:>8.1}{:>4.0}%", time * 1e3, 100.0 * best[0] / time));
        println!("{name:<10}{}", cells.concat());
    }
}
