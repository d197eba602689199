//! The `/proc/cpuinfo` that programs see: one Cell, with a PS3's clocks.

use spe_isa::{CYCLES_PER_TICK, TIME_BASE};

/// The last lines for a machine of no particular kind, and for a PS3.
pub(crate) const CELL: &str = "platform\t: Cell\n";
pub(crate) const PS3: &str = "platform\t: PS3\nmodel\t\t: SonyPS3\n";

/// `/proc/cpuinfo`.
pub(crate) fn text(platform: &str) -> String {
    let megahertz = (TIME_BASE * CYCLES_PER_TICK) as f64 / 1e6;
    let thread = |number| {
        format!(
            "processor\t: {number}\ncpu\t\t: Cell Broadband Engine, altivec supported\n\
             clock\t\t: {megahertz:.6}MHz\nrevision\t: 5.1 (pvr 0070 0501)\n\n"
        )
    };
    format!("{}{}timebase\t: {TIME_BASE}\n{platform}", thread(0), thread(1))
}
