//! The API's behaviour on any back end. `PPU_HOST_BACKEND` chooses: `simulator`, the default if it is built in,
//! `libspe2` or `spufs`.

mod buffers;
mod callbacks;
mod cases;
mod events;
mod library_calls;
mod linux;
mod local_store;
mod mailboxes;
mod peers;
mod runs;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::time::Duration;

use ppu_host::{Context, Machine, Result};

/// The time-out for something that must happen, however slow the machine is.
const LONG: Duration = Duration::from_secs(120);
/// How long to wait for something that must not happen.
const SHORT: Duration = Duration::from_millis(20);

/// What a test needs of the simulator, and has anyway on hardware.
#[derive(Clone, Copy)]
enum Needs<'a> {
    Nothing,
    NoChecker,
    Files(#[cfg_attr(not(feature = "simulator"), expect(dead_code))] &'a Path),
}

fn machine() -> Result<Machine> {
    machine_with(Needs::Nothing)
}

#[cfg_attr(not(feature = "simulator"), expect(unused_variables))]
fn machine_with(needs: Needs<'_>) -> Result<Machine> {
    #[cfg(feature = "simulator")]
    if std::env::var_os("PPU_HOST_BACKEND").is_none_or(|name| name == "simulator") {
        let builder = ppu_host::Simulator::builder();
        let builder = match needs {
            Needs::Nothing => builder,
            Needs::NoChecker => builder.unchecked(),
            Needs::Files(directory) => builder.directory(directory),
        };
        return Ok(builder.build()?.into());
    }
    // SAFETY: the suite's programs reach only what they are given, or addresses at which nothing is mapped.
    unsafe { Machine::hardware() }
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
