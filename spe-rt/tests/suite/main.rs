//! The runtime's behaviour on any back end. `PPU_HOST_BACKEND` chooses: `simulator`, the default if it
//! is built in, `libspe2` or `spufs`.

mod arguments;
#[cfg(feature = "simulator")]
mod checked;
#[cfg(feature = "simulator")]
mod deadlocks;
mod events;
mod faults;
mod formats;
mod launches;
mod offload;
mod queues;
#[cfg(feature = "simulator")]
mod schedules;
mod transfers;
mod types;

use std::env;
use std::fmt::Debug;
use std::sync::LazyLock;
use std::time::Duration;

use spe_rt::{Buffer, Device, Int, Kernel, Machine, Program, Queue, Result};

/// The time-out for something that must happen, however slow the machine is.
const LONG: Duration = Duration::from_secs(120);
/// How long to wait for something that must not happen.
const SHORT: Duration = Duration::from_millis(20);

static KERNELS: LazyLock<Program> =
    LazyLock::new(|| Program::from_bytes(include_bytes!("../spu/kernels.elf")).unwrap());

fn is_simulated() -> bool {
    match env::var("PPU_HOST_BACKEND").as_deref() {
        Err(_) => cfg!(feature = "simulator"),
        Ok("simulator") if cfg!(feature = "simulator") => true,
        Ok("libspe2" | "spufs") => false,
        Ok(other) => panic!("this build has no back end `{other}`"),
    }
}

fn machine() -> Result<Machine> {
    #[cfg(feature = "simulator")]
    if is_simulated() {
        return Ok(spe_rt::Simulator::new()?.into());
    }
    // SAFETY: the suite's programs reach only what they are given.
    Ok(unsafe { Machine::hardware() }?)
}

fn device() -> Result<Device> {
    Device::with_spes(&machine()?, 3)
}

fn kernel(name: &str) -> Kernel {
    Kernel::new(&KERNELS, name).unwrap()
}

fn ints(queue: &Queue, values: impl IntoIterator<Item = i32>) -> Result<Buffer<Int>> {
    Ok(queue.device().machine().buffer_from(&Vec::from_iter(values.into_iter().map(Int::new)))?)
}

/// How a message names the line of `file` that holds `comment`.
fn line(file: &str, source: &str, comment: &str) -> String {
    let number = source.lines().position(|line| line.contains(comment)).unwrap() + 1;
    format!("{file}:{number}")
}

/// Checks that `result` is an error whose message has every one of the `parts`.
#[track_caller]
fn assert_fails(result: Result<impl Debug>, parts: &[&str]) {
    let message = result.expect_err("it should have failed").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:#?} are not all in: {message}");
}
