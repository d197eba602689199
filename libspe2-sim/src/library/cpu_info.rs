//! `spe_cpu_info_get`, which reports one Cell with a configurable number of SPEs.

use std::num::NonZeroU32;

use libspe2_sys::{
    SPE_COUNT_PHYSICAL_CPU_NODES, SPE_COUNT_PHYSICAL_SPES, SPE_COUNT_USABLE_SPES, SPE_CPU_IS_CELLBE,
    SPE_CPU_IS_CELLEDP, SPE_CPU_TYPE,
};
use rustix::io::Errno;
use spe_isa::Cpu;

use super::Library;
use crate::Result;

const SPES_VARIABLE: &str = "SPE_SIM_SPES";
pub(crate) const CELL_SPES: NonZeroU32 = NonZeroU32::new(8).unwrap();

/// The number of SPEs that the environment asks for, or else `default`.
pub(crate) fn spes_from_env(default: NonZeroU32) -> Result<NonZeroU32, String> {
    let Some(text) = std::env::var_os(SPES_VARIABLE) else { return Ok(default) };
    let count = text
        .to_str()
        .and_then(|text| text.parse::<u16>().ok())
        .and_then(|count| NonZeroU32::new(count.into()));
    count.ok_or_else(|| format!("the variable {SPES_VARIABLE} holds {text:?}, not a number from 1 to 65535"))
}

impl Library {
    pub(super) fn cpu_info(&self, query: u32, node: i32) -> Result<u64> {
        let answer = match (query, node) {
            (SPE_COUNT_PHYSICAL_CPU_NODES, -1) => 1,
            (SPE_COUNT_PHYSICAL_SPES | SPE_COUNT_USABLE_SPES, -1 | 0) => self.kernel.spes,
            (SPE_CPU_TYPE, _) if self.kernel.system.options().cpu == Cpu::Edp => SPE_CPU_IS_CELLEDP,
            (SPE_CPU_TYPE, _) => SPE_CPU_IS_CELLBE,
            _ => return Err(Errno::INVAL),
        };
        Ok(answer.into())
    }
}
