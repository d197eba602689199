//! The API's behaviour on any back end. `PPU_HOST_BACKEND` chooses: `simulator`, the default, or `libspe2`.

mod buffers;
mod callbacks;
mod cases;
mod events;
mod local_store;
mod mailboxes;
mod peers;
mod runs;
#[path = "../support/mod.rs"]
mod support;

use std::env::{self, VarError};
use std::time::Duration;

use ppu_host::{Context, Machine, Result, Simulator, SimulatorBuilder};

/// The time-out for something that must happen, however slow the machine is.
const LONG: Duration = Duration::from_secs(120);
/// How long to wait for something that must not happen.
const SHORT: Duration = Duration::from_millis(20);

fn machine() -> Result<Machine> {
    machine_or(Simulator::builder())
}

/// The machine that `PPU_HOST_BACKEND` chooses, where `simulator` makes the default.
fn machine_or(simulator: SimulatorBuilder) -> Result<Machine> {
    match env::var("PPU_HOST_BACKEND").as_deref() {
        Ok("simulator") | Err(VarError::NotPresent) => Ok(simulator.build()?.into()),
        // SAFETY: the suite's programs reach only what they are given, or addresses at which nothing is mapped.
        Ok("libspe2") => unsafe { Machine::hardware() },
        other => panic!("PPU_HOST_BACKEND must be `simulator` or `libspe2`, not {other:?}"),
    }
}

/// A context, on a machine of its own, that holds the [`support::program`] of `body`.
fn loaded(body: &str) -> Result<Context> {
    machine()?.load(&support::program(body))
}

fn started(body: &str) -> Result<Context> {
    let spe = loaded(body)?;
    spe.start(()).map(|()| spe)
}

/// The next words of the outbound mailbox.
fn words<const N: usize>(spe: &Context) -> Result<[u32; N]> {
    let mut words = [0; N];
    for word in &mut words {
        *word = spe.outbound().recv_timeout(LONG)?;
    }
    Ok(words)
}
