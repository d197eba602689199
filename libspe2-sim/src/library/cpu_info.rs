//! The machine that a program is told of: one Cell, with a PS3's clocks.

use std::num::NonZeroU32;

use libspe2_sys::*;
use rustix::io::Errno;
use spe_isa::Cpu;
use spe_sim::internal::{CYCLES_PER_TICK, TIME_BASE};

use super::Library;
use crate::Result;

const SPES_VARIABLE: &str = "SPE_SIM_SPES";
const CELL_SPES: NonZeroU32 = NonZeroU32::new(8).unwrap();

/// The number of SPEs that the environment asks for.
pub(crate) fn spes_from_env() -> Result<NonZeroU32, String> {
    let Some(text) = std::env::var_os(SPES_VARIABLE) else { return Ok(CELL_SPES) };
    let count = text
        .to_str()
        .and_then(|text| text.parse::<u16>().ok())
        .and_then(|count| NonZeroU32::new(count.into()));
    count.ok_or_else(|| format!("the variable {SPES_VARIABLE} holds {text:?}, not a number from 1 to 65535"))
}

/// `/proc/cpuinfo`.
pub(crate) fn text() -> String {
    let megahertz = (TIME_BASE * CYCLES_PER_TICK) as f64 / 1e6;
    let thread = |number| {
        format!(
            "processor\t: {number}\ncpu\t\t: Cell Broadband Engine, altivec supported\n\
             clock\t\t: {megahertz:.6}MHz\nrevision\t: 5.1 (pvr 0070 0501)\n\n"
        )
    };
    format!("{}{}timebase\t: {TIME_BASE}\nplatform\t: Cell\n", thread(0), thread(1))
}

impl Library {
    pub(super) fn cpu_info(&self, question: u32, node: i32) -> Result<u64> {
        let answer = match (question, node) {
            (SPE_COUNT_PHYSICAL_CPU_NODES, -1) => 1,
            (SPE_COUNT_PHYSICAL_SPES | SPE_COUNT_USABLE_SPES, -1 | 0) => self.spes,
            (SPE_CPU_TYPE, _) if self.system.options().cpu == Cpu::Edp => SPE_CPU_IS_CELLEDP,
            (SPE_CPU_TYPE, _) => SPE_CPU_IS_CELLBE,
            _ => return Err(Errno::INVAL),
        };
        Ok(answer.into())
    }
}
