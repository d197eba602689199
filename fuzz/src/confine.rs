//! A Landlock sandbox that denies inputs access to files, ports and programs, whatever the code under test
//! allows.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};

const VERSION: ABI = ABI::V6;
/// The sources of the debugged programs, and what a backtrace needs.
const READABLE: [&str; 3] = [crate::debugged::FOLDER, "/proc/self", "/proc/self/exe"];

/// A folder for temporary files. From its first use on, the process can reach little else but the files and
/// folders that libFuzzer was given.
pub static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    let scratch = env::temp_dir().join("spe-fuzz");
    fs::create_dir_all(&scratch).unwrap();
    let given = env::args().skip(1).map(|word| word.trim_start_matches("-artifact_prefix=").into());
    restrict_to(given.chain([scratch.clone()])).unwrap();
    scratch
});

fn restrict_to(writable: impl Iterator<Item = PathBuf>) -> Result<(), landlock::RulesetError> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(VERSION))?
        .handle_access(AccessNet::from_all(VERSION))?
        .scope(Scope::from_all(VERSION))?
        .create()?
        .add_rules(path_beneath_rules(READABLE, AccessFs::ReadFile | AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(VERSION) & !AccessFs::Execute))?
        .restrict_self()?;
    assert_ne!(status.ruleset, RulesetStatus::NotEnforced, "fuzzing needs a kernel with Landlock");
    Ok(())
}
