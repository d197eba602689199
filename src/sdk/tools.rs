//! The names of the SDK's tools, and the scripts behind them.

use std::path::Path;

use spe_build::internal::{GUARD_FILES, SDK_SCRIPTS};

use super::folder::Layout;
use crate::failure::Failure;

/// The script to which every tool name is a link. It also marks a folder as ours.
pub(super) const TOOL: &str = "libexec/spe-sdk-tool";

const TOOLS: &str =
    "addr2line ar as c++ c++filt cc cpp g++ gcc ld nm objcopy objdump ranlib readelf size strings strip";
/// `spu-elf-` is not among these, since it is how `spe-build` finds the real compiler.
const SPU_PREFIXES: [&str; 2] = ["bin/spu-", "bin/spu-unknown-elf-"];
const PPU_PREFIXES: [&str; 4] = ["bin/ppu-", "bin/ppu32-", "powerpc/bin/", "powerpc64/bin/"];
/// What follows `powerpc` or `powerpc64` in the triplets that `configure --host` is given.
const SYSTEMS: [&str; 3] = ["linux", "linux-gnu", "unknown-linux-gnu"];
const OTHERS: [&str; 6] = [
    "bin/embedspu",
    "bin/gmake",
    "bin/make",
    "libexec/native-cc",
    "powerpc/bin/uname",
    "powerpc64/bin/uname",
];

pub(super) fn lay_out(sdk: &Layout, spe: &Path) -> Result<(), Failure> {
    SDK_SCRIPTS.iter().try_for_each(|(name, text)| sdk.write_script(name, text))?;
    GUARD_FILES.iter().try_for_each(|(name, text)| sdk.write(&format!("libexec/{name}"), text))?;
    sdk.link("libexec/spe", spe)?;
    sdk.link("bin/with-cell-sdk", "libexec/with-cell-sdk")?;
    // That script builds this again, from the source of today.
    sdk.remove("libexec/redirect.so")?;

    let mut prefixes: Vec<_> = SPU_PREFIXES.into_iter().chain(PPU_PREFIXES).map(String::from).collect();
    for processor in ["powerpc", "powerpc64"] {
        prefixes.extend(SYSTEMS.map(|system| format!("bin/{processor}-{system}-")));
    }
    let mut names = Vec::from(OTHERS.map(String::from));
    names.extend(PPU_PREFIXES.map(|prefix| format!("{prefix}embedspu")));
    for prefix in prefixes {
        names.extend(TOOLS.split(' ').map(|tool| format!("{prefix}{tool}")));
    }
    names.iter().try_for_each(|name| sdk.link(name, TOOL))
}
