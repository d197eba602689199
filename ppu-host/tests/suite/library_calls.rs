//! The library calls and system calls that a program asks of its host.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use ppu_host::{Context, Result, Stop, be};
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::support::{assert_fails, program};
use crate::{LONG, Needs, loaded, machine_with, words};

/// `call` makes a library call whose arguments are the quadwords from `block` onward. `slot` is one of them.
const MACROS: &str = r"
    .macro call class, opcode, block
        stop \class; .int (\opcode << 24) + \block
    .endm
    .macro slot first, second=0
        .int \first, \second, 0, 0
    .endm
    .set C99, 0x2100; .set POSIX, 0x2101; .set KERNEL, 0x2104; .set LIBEA, 0x2105
    .set FOPEN, 10; .set FPUTS, 12; .set MMAP, 11; .set OPEN, 15; .set READ, 16; .set MALLOC, 3
    .set PATH, 0x9000";

/// A context whose program finds the name of `file` at `PATH`, and may use that file.
fn with_file(file: &Path, body: &str) -> Result<Context> {
    let spe =
        machine_with(Needs::Files(file.parent().unwrap()))?.load(&program(&format!("{MACROS}\n{body}")))?;
    spe.local_store().write(0x9000, file.as_os_str().as_bytes()).map(|()| spe)
}

#[test]
fn what_a_program_allocates_or_maps_lies_below_4_gib() -> Result<()> {
    for (call, arguments) in [
        ("LIBEA, MALLOC", "slot 0, 64"),
        ("LIBEA, MALLOC", "slot 0, 0x100000"),
        ("POSIX, MMAP", "slot 0; slot 4096; slot 3; slot 0x22; slot -1; slot 0"),
    ] {
        let spe = loaded(&format!(
            "{MACROS}
             call {call}, block; peek block
             lqa $3, block; rotqbyi $3, $3, 4; il $9, 5; stqa $9, 0x8000
             dma PUT, 0x8000, 0, 16; wait; dma GET, 0x8080, 0, 16; wait; peek 0x8080
             .data; .balign 16; block: {arguments}"
        ))?;
        spe.start(())?;
        assert_eq!(words(&spe)?, [0], "the upper half from {call}");
        assert_eq!(words(&spe)?, [5]);
    }
    Ok(())
}

#[test]
fn what_a_program_has_written_is_in_its_file_when_the_run_ends() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log");
    let spe = with_file(
        &file,
        r#"call C99, FOPEN, open; lqa $9, open; stqa $9, put + 16; call C99, FPUTS, put
           .data; .balign 16; open: slot PATH; slot mode; put: slot text; slot 0
           mode: .asciz "w"; text: .asciz "hello""#,
    )?;
    spe.run(())?.success()?;
    assert_eq!(fs::read(file).unwrap(), b"hello");
    Ok(())
}

/// Cancels and resumes a program while `read` waits for the FIFO whose descriptor is in $9, and then feeds it.
/// `read` sends the call's result to the host.
fn cancel_a_read(read: &str) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    mkfifoat(CWD, &fifo, Mode::RWXU).unwrap();
    let spe = with_file(
        &fifo,
        &format!(
            "call POSIX, OPEN, open; lqa $9, open; out $9
             {read}
             .data; .balign 16; open: slot PATH; slot 2; slot 0"
        ),
    )?;
    spe.start(&spe.machine().buffer::<be::U32>(4)?)?;
    assert_ne!(words(&spe)?, [u32::MAX]);
    for _ in 0..3 {
        assert_fails(spe.wait_timeout(Duration::from_millis(50)), &["timed out"]);
        spe.cancel();
        assert_eq!(spe.wait_timeout(LONG)?, Stop::Cancelled);
        assert_eq!(spe.outbound().try_recv()?, None, "the call has returned");
        spe.resume()?;
    }
    fs::write(fifo, "abc").unwrap();
    assert_eq!(words(&spe)?, [3]);
    spe.wait_timeout(LONG)?.success()
}

#[test]
fn a_program_does_not_notice_a_cancellation_during_a_library_call() -> Result<()> {
    cancel_a_read(
        "stqa $9, block; call POSIX, READ, block; peek block
         .data; .balign 16; block: slot 0; slot 0x8000; slot 16",
    )
}

#[test]
fn a_program_does_not_notice_a_cancellation_during_a_system_call() -> Result<()> {
    // The block is doublewords: the number of `read`, the descriptor, the address and the length.
    cancel_a_read(
        "lqa $8, block; cwd $7, 12($1); shufb $8, $9, $8, $7; stqa $8, block
         lqa $8, block + 16; cwd $7, 4($1); shufb $8, $3, $8, $7; stqa $8, block + 16
         call KERNEL, 0, block; lqa $9, block; rotqbyi $9, $9, 4; out $9
         .data; .balign 16; block: .quad 3, 0, 0, 16, 0, 0, 0, 0",
    )
}
