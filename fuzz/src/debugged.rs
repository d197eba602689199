//! Programs under the debugger, with no files and a budget of instructions.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use ppu_host::session::{Session, SimulatorArgs};
use spe_debug::internal::{Console, ConsoleError, Debugger, Ending, Link};
use spe_sim::{FileAccess, Image, StandardHost, StandardStreams, Start, Stop, System};

/// Where the programs and their sources are.
pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/debug");
const BUDGET: u64 = 5000;
/// How long a command may run before it is interrupted, as by Ctrl-C. It must then return.
const PATIENCE: Duration = Duration::from_millis(100);

/// One of the debugger's test programs, with the number of SPEs that it is meant for.
pub fn program(choice: u8) -> (&'static Image, u64) {
    static IMAGES: LazyLock<[Image; 4]> = LazyLock::new(|| {
        let names = ["particles-O0", "particles-O2", "overlays-O2", "workers-O2"];
        names.map(|name| Image::open(format!("{FOLDER}/{name}.elf")).unwrap())
    });
    (&IMAGES[usize::from(choice % 4)], if choice % 4 == 3 { 2 } else { 1 })
}

/// A debugger that starts `image` on this many SPEs.
pub fn debugger(image: &Image, spes: u64) -> Debugger {
    let launched = image.clone();
    Debugger::launching(
        image,
        Arc::new(move |link, _| Ending { status: launch(&launched, spes, link), message: None }),
    )
}

fn launch(image: &Image, count: u64, link: Link) -> u8 {
    static OPTIONS: LazyLock<SimulatorArgs> = LazyLock::new(SimulatorArgs::default);
    let session = Session::debugged(&OPTIONS, link).unwrap();
    let mut options = session.options();
    options.heap_limit = 1 << 20;
    let system = System::new(options);
    let streams = StandardStreams::Capture { stdin: Vec::new() };
    let library = Arc::new(StandardHost::new(streams, FileAccess::None).unwrap());
    let buffer = system.allocate(128).unwrap();
    session.announce(image);
    let mut spes = Vec::new();
    for id in 0..count {
        let mut spe = system.create_spe().unwrap();
        session.attach(&mut spe);
        if spe.load(image).is_err() {
            return 126;
        }
        spe.start(Start::Argp { id, argp: buffer.ea().0, envp: 0 }).unwrap();
        assert!(spe.handle().write_inbound(1));
        spe.set_library_host(Some(library.clone()));
        spe.set_budget(Some(BUDGET));
        spe.enlist();
        spes.push(spe);
    }
    thread::scope(|scope| {
        let runs: Vec<_> = spes.iter_mut().map(|spe| scope.spawn(|| spe.run())).collect();
        let statuses = runs.into_iter().map(|run| match run.join().unwrap() {
            Stop::Exit(status) => status,
            _ => 125,
        });
        statuses.max().unwrap_or(0)
    })
}

/// Types `script` at the debugger's prompt, and goes on after errors.
pub fn converse(debugger: Debugger, script: &str) {
    let mut console = Console::new(debugger);
    console.set_program_path(format!("{FOLDER}/program").as_ref());
    let interrupt = console.interrupter();
    let (working, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let watchdog = scope.spawn(move || {
            while finished.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                interrupt();
            }
        });
        for line in script.lines() {
            if let Err(ConsoleError::Quit(_) | ConsoleError::Interrupted) =
                console.execute_typed(line, &mut Discard)
            {
                break;
            }
        }
        drop(working);
        watchdog.join().unwrap();
    });
}

/// Drops what is written. Unlike `io::Sink`, it lets text be formatted first.
pub struct Discard;

impl io::Write for Discard {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A client's stream, with a message for each line. A line that starts with `!` goes without its framing.
pub fn framed_lines(lines: &[u8], frame: impl Fn(&[u8]) -> Vec<u8>) -> io::Cursor<Vec<u8>> {
    let messages = lines
        .split(|&byte| byte == b'\n')
        .map(|line| line.strip_prefix(b"!").map_or_else(|| frame(line), Vec::from));
    io::Cursor::new(messages.flatten().collect())
}
