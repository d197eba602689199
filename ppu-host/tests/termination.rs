//! A signal that ends a host program loses none of its SPEs' output, nor the reports.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::{env, fs};

use ppu_host::{Program, Result, Simulator};

const NAME: &str = "a_terminated_host_saves_everything_and_says_where_its_spes_were";
/// Set for the copy of this test that is to be terminated.
const AS_HOST: &str = "PPU_HOST_TEST_TERMINATION";

/// Calls `puts`, says so and spins.
const PROGRAM: &str = r#"ila $3, text; stqa $3, 0x8000; stop 0x2100; .long 25 << 24 | 0x8000
    wrch $SPU_WrOutMbox, $3
    spin: br spin
    text: .asciz "buffered""#;

fn host() -> Result<()> {
    let spe = Simulator::new()?.load(&Program::from_assembly(PROGRAM)?)?;
    spe.start(())?;
    spe.outbound().recv()?;
    Command::new("sh").args(["-c", "kill -TERM $PPID"]).status().unwrap();
    panic!("the run ended with {:?}", spe.wait());
}

#[test]
fn a_terminated_host_saves_everything_and_says_where_its_spes_were() -> Result<()> {
    if env::var_os(AS_HOST).is_some() {
        return host();
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg(NAME).current_dir(&folder).env(AS_HOST, "").env("SPE_SIM", "--trace trace");
    let output = command.output().unwrap();
    let [printed, message] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert_eq!(output.status.signal(), Some(15), "{output:?}");
    assert!(printed.ends_with("buffered\n"), "{printed}");
    assert!(
        message.starts_with("error: interrupted by SIGTERM") && message.contains("SPE 0 was here"),
        "{message}"
    );
    assert!(fs::read_to_string(folder.path().join("trace")).unwrap().contains("SPE 0"));
    Ok(())
}
