//! The smallest host program: start an SPE, exchange a word with it, and wait for it.

mod common;

use std::process::ExitCode;

use ppu_host::{Machine, Program};

fn hello(cell: &Machine) -> common::Outcome {
    let spe = cell.load(&Program::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/hello.elf")))?)?;
    spe.start(())?;
    spe.inbound().send(12)?;
    let answer = spe.outbound().recv()?;
    spe.wait()?.success()?;

    println!("Hello from the host, which got back {answer}");
    if answer == 144 { Ok(()) } else { Err("that is not the square of 12".into()) }
}

fn main() -> ExitCode {
    common::main(hello)
}

#[test]
fn the_spe_squares_a_number() -> common::Outcome {
    hello(&*common::simulator()?)
}
