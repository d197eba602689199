//! Reports a test that this host cannot run.

use std::io::Write;

/// Prints that the current test skips `what`, because this processor lacks `feature`.
pub(super) fn report_skip(what: &str, feature: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // The test harness captures `eprintln!`, but not a direct write.
    writeln!(std::io::stderr(), "SKIPPED in {test}: {what}, because this processor lacks {feature}").unwrap();
}
