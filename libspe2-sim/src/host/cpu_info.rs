//! The `/proc/cpuinfo` that programs see: one Cell, with a PS3's clocks.

use spe_isa::{CYCLES_PER_TICK, TIME_BASE};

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
