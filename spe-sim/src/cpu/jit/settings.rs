//! How an SPE uses the JIT: its options, the switches for testing, and what its program calls for.

use std::sync::LazyLock;

use spe_abi::image::Image;
use spe_isa::{Cpu, Instruction, Op};

use super::config::Pass;
use crate::cpu::engine::RegisterAccuracy;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// Compiles all code on first sight.
    pub(super) eager: bool,
    /// Reports what was compiled, when the SPE goes.
    pub(super) stats: bool,
    pub(super) strict_code: bool,
    pub(super) passes_off: Vec<Pass>,
}

impl Settings {
    pub(crate) fn new(accuracy: RegisterAccuracy) -> Settings {
        static FROM_ENVIRONMENT: LazyLock<Settings> = LazyLock::new(|| {
            Settings::parse(&std::env::var("SPE_JIT").unwrap_or_default()).unwrap_or_else(|problem| {
                eprintln!("warning: SPE_JIT is ignored: {problem}");
                Settings::default()
            })
        });
        Settings { strict_code: accuracy == RegisterAccuracy::All, ..FROM_ENVIRONMENT.clone() }
    }

    /// Reads a list such as `eager,no-scalars`.
    pub(super) fn parse(switches: &str) -> Result<Settings, String> {
        let mut settings = Settings::default();
        for switch in switches.split(',').map(str::trim).filter(|switch| !switch.is_empty()) {
            match Pass::ALL.iter().find(|(_, name)| switch.strip_prefix("no-") == Some(name)) {
                Some(&(pass, _)) => settings.passes_off.push(pass),
                None if switch == "eager" => settings.eager = true,
                None if switch == "stats" => settings.stats = true,
                None => {
                    let known = Pass::ALL.map(|(_, name)| name).join(", no-");
                    return Err(format!("`{switch}` is not one of eager, stats, no-{known}"));
                }
            }
        }
        Ok(settings)
    }
}

/// Whether the program's code, overlays included, has an `fscrrd`.
pub(crate) fn reads_fpscr(image: &Image) -> bool {
    let sections = image.sections().iter().filter(|section| section.executable);
    let mut code: Vec<(u32, u32)> =
        sections.filter_map(|section| Some((section.file_offset?, section.size))).collect();
    if code.is_empty() {
        code.extend(image.segments().iter().map(|segment| (segment.file_offset, segment.file_size)));
    }
    let bytes = code
        .into_iter()
        .filter_map(|(offset, size)| image.bytes().get(offset as usize..)?.get(..size as usize));
    bytes
        .flat_map(|bytes| bytes.as_chunks::<4>().0)
        .filter_map(|&word| Instruction::decode(u32::from_be_bytes(word), Cpu::Cell))
        .any(|instruction| instruction.op() == Op::Fscrrd)
}
