//! The debugger inside a Rust host, which is this test program itself.

use std::process::Command;

use ppu_host::{Program, Simulator};

use crate::{Folder, failure};

const HOST: &str = "attach::a_host_has_its_word_doubled";

#[test]
fn a_host_has_its_word_doubled() -> ppu_host::Result<()> {
    let source = "rdch $3, $SPU_RdInMbox\ndouble: a $3, $3, $3\nwrch $SPU_WrOutMbox, $3\nstop 0x2000";
    let image = spe_sim::Image::from_assembly(source).unwrap();
    let spe = Simulator::builder().report_deadlocks(1).build()?.load(&Program::from_bytes(image.bytes())?)?;
    spe.start(())?;
    spe.inbound().send(21)?;
    assert_eq!(spe.outbound().recv()?, 42);
    spe.wait()?.success()
}

#[test]
fn spe_sim_attaches_the_console_to_a_rust_test() {
    for (change, status, verdict) in
        [("echo", 0, "1 passed"), ("set var $r3.v4_int32[0] = 4", 101, "left: 8")]
    {
        let commands = ["break double", "run", "print $r3.v4_int32[0]", change, "continue"];
        let options = commands.map(|command| format!("--debug-ex '{command}'")).join(" ");
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args(["--exact", HOST]).env("SPE_SIM", format!("--debug-batch {options}"));
        let outcome = Folder::with("").execute(&mut test);
        let parts = ["Breakpoint 1, double", "$1 = 21", verdict, "[Inferior 1 "];
        assert!(outcome.0 == status && parts.iter().all(|part| outcome.1.contains(part)), "{outcome:?}");
    }
}

#[test]
fn an_option_for_spu_programs_and_a_port_in_use_are_refused() {
    let (folder, host) =
        (Folder::with("stop 0x2000"), std::env::current_exe().unwrap().display().to_string());
    let message = format!("{host} is a host program, which starts its SPEs itself, so it cannot take --mbox");
    assert_eq!(folder.spe(&format!("debug {host} --mbox 1")), failure(2, &message));

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (status, _, message) = folder.spe(&format!("run p.s --gdbserver {}", taken.local_addr().unwrap()));
    assert!(status == 126 && message.contains("cannot attach the debugger: cannot listen on"), "{message}");
}
