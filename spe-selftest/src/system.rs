//! Describes this machine and this build, without anything that identifies their owner.

use std::{env, fs};

const CPU_FIELDS: [&str; 7] = ["cpu", "revision", "clock", "timebase", "platform", "model", "firmware"];

/// Facts by name. Those that the system does not give are left out.
pub(crate) fn describe() -> Vec<(&'static str, String)> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let library = if cfg!(target_env = "musl") { "musl" } else { "glibc" };
    let linking = if cfg!(target_feature = "crt-static") { "static" } else { "dynamic" };
    let build = format!("{}, {}, {linking} {library}", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    let cpu = read("/proc/cpuinfo");
    // Distributions of the PS3's own time have no `os-release`.
    let distribution = field(&read("/etc/os-release"), "PRETTY_NAME", '=') + &read("/etc/redhat-release");

    let mut facts = vec![("spe-selftest", build)];
    facts.extend(CPU_FIELDS.map(|name| (name, field(&cpu, name, ':'))));
    facts.extend([
        ("memory", field(&read("/proc/meminfo"), "MemTotal", ':')),
        ("kernel", read("/proc/sys/kernel/osrelease")),
        ("distribution", distribution),
    ]);
    let on_one_line = |value: String| value.replace(char::is_control, " ").trim().to_owned();
    let facts = facts.into_iter().map(|(name, value)| (name, on_one_line(value)));
    facts.filter(|(_, value)| !value.is_empty()).collect()
}

/// The value on the first line of `text` that has this name, or else nothing.
fn field(text: &str, name: &str, separator: char) -> String {
    let mut fields = text.lines().filter_map(|line| line.split_once(separator));
    fields.find(|(key, _)| key.trim() == name).map_or("", |(_, value)| value.trim().trim_matches('"')).into()
}
