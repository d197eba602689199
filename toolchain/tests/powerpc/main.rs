//! `cargo-powerpc`: the programs that it builds, and running them over SSH.

#[path = "audit/checks/mod.rs"]
mod audit;
mod building;
mod over_ssh;
mod sshd;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cargo-powerpc");

/// A new crate that holds `probe.rs`.
fn probe() -> TempDir {
    let folder = tempfile::Builder::new().prefix("a probe's crate").tempdir().unwrap();
    let manifest =
        "[package]\nname = 'probe'\nedition = '2024'\n[[bin]]\nname = 'probe'\npath = 'probe.rs'\n";
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("probe.rs"), include_str!("probe.rs")).unwrap();
    folder
}

fn cargo_powerpc(folder: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = Command::new(SCRIPT);
    command.args(arguments.split(' ')).current_dir(folder).env("CARGO_TARGET_DIR", "target");
    for name in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "POWERPC_HOST", "POWERPC_RUNNER", "POWERPC_SYSROOT"]
    {
        command.env_remove(name);
    }
    command
}

/// A shell cannot catch a signal that was ignored when it started, as `SIGINT` is in a background job.
fn with_default_signals(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("env");
    command.arg("--default-signal").arg(program.as_ref());
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_failed_with(output: Output, phrase: &str) {
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(phrase),
        "{output:?}"
    );
}
