//! The JIT's settings for one SPE, from its options and from `SPE_JIT`.

use std::sync::LazyLock;

use super::config::Pass;
use crate::cpu::engine::RegisterAccuracy;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// Compiles code the first time that it runs.
    pub(super) eager: bool,
    /// The visits that make an address hot, in place of the usual number.
    pub(super) hot: Option<u8>,
    /// Prints statistics when the SPE is dropped.
    pub(super) stats: bool,
    /// Compiles every unit in the background, and takes each back at a point that can be repeated.
    #[cfg(test)]
    pub(super) lockstep: bool,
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
