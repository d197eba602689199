//! Tests `SPE_SIM` in a host program. The test runs its own executable again as that program.

use std::process::{Command, Output};
use std::{env, fs, process, thread};

use ppu_host::session::{Session, SimulatorArgs};
use serde_json::Value;
use spe_sim::{Image, SpeHandle, System};

fn start(session: &Session, source: &str) -> SpeHandle {
    let mut spe = System::new(session.options()).create_spe().unwrap();
    session.attach(&mut spe);
    spe.load(&Image::from_assembly(source).unwrap()).unwrap();
    let handle = spe.handle();
    thread::spawn(move || spe.run());
    handle
}

/// Changes directory, and exits while SPEs of two systems are running.
fn host_program() -> ! {
    let first = Session::from_env().unwrap_or_else(|error| {
        eprintln!("{error}");
        process::exit(error.exit_status().into())
    });
    let second = Session::new(&SimulatorArgs::from_env().unwrap()).unwrap();
    env::set_current_dir("/").unwrap();
    let spes = [first, second].map(|session| start(&session, "wrch $SPU_WrOutMbox, $3; again: br again"));
    while !spes.iter().all(SpeHandle::has_outbound) {
        thread::yield_now();
    }
    process::exit(7)
}

fn run_host(folder: &tempfile::TempDir, options: &str) -> Output {
    let mut host = Command::new(env::current_exe().unwrap());
    host.arg("--nocapture")
        .env("BE_THE_HOST", "1")
        .env("SPE_SIM", options)
        .current_dir(folder)
        .output()
        .unwrap()
}

#[test]
fn reports_cover_every_system_and_are_written_at_exit() {
    if env::var_os("BE_THE_HOST").is_some() {
        host_program();
    }
    let folder = tempfile::tempdir().unwrap();
    let output = run_host(&folder, "--profile-json 'the profile' --trace trace");
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    let read = |name| serde_json::from_slice::<Value>(&fs::read(folder.path().join(name)).unwrap()).unwrap();
    let spes = read("the profile")["spes"].take();
    assert_eq!([&spes[0]["name"], &spes[1]["name"]], ["SPE 0", "SPE 0 of system 2"]);
    assert!(spes[0]["cycles"].as_u64() > Some(0) && spes[1]["cycles"].as_u64() > Some(0));
    let events = read("trace")["traceEvents"].take();
    assert_eq!(events.as_array().unwrap().iter().filter(|event| event["name"] == "write mailbox").count(), 2);

    assert_eq!(run_host(&folder, "--profile-json /dev/full").status.code(), Some(126));

    let output = run_host(&folder, "--tarce trace");
    assert_eq!(output.status.code(), Some(2));
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.starts_with("in the variable SPE_SIM: unexpected argument '--tarce' found"), "{message}");
}
