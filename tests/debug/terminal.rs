//! The debugger on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{LocalModes, tcgetattr};

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

struct Terminal {
    child: Child,
    keyboard: File,
    device: OwnedFd,
    modes: LocalModes,
    screen: Receiver<u8>,
}

impl Terminal {
    fn open(arguments: &str, history: &Path) -> Terminal {
        let (mut keyboard, mut device) = (0, 0);
        // SAFETY: the call fills in two descriptors, which nothing else owns.
        let (keyboard, device) = unsafe {
            assert_eq!(libc::openpty(&mut keyboard, &mut device, null_mut(), null(), null()), 0);
            (File::from_raw_fd(keyboard), OwnedFd::from_raw_fd(device))
        };
        // Otherwise the child would keep its own terminal from hanging up.
        fcntl_setfd(&keyboard, FdFlags::CLOEXEC).unwrap();
        let modes = tcgetattr(&device).unwrap().local_modes;
        let mut command = crate::debugger();
        command.args(arguments.split(' ')).env("TERM", "xterm").env("SPE_HISTORY", history);
        let stream = || device.try_clone().unwrap();
        command.stdin(stream()).stdout(stream()).stderr(stream());
        // SAFETY: both calls are safe after a fork. They make this the terminal whose Ctrl-C the child gets.
        unsafe {
            command.pre_exec(|| {
                let failed = libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY, 0) < 0;
                if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
            });
        }
        let (sender, screen) = mpsc::channel();
        let output = std::io::BufReader::new(keyboard.try_clone().unwrap());
        std::thread::spawn(move || {
            output.bytes().map_while(Result::ok).try_for_each(|byte| sender.send(byte))
        });
        let mut terminal = Terminal { child: command.spawn().unwrap(), keyboard, device, modes, screen };
        terminal.expect("(spe) ");
        terminal
    }

    fn expect(&mut self, wanted: &str) {
        let (mut seen, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(60));
        while !seen.ends_with(wanted.as_bytes()) {
            let left = deadline.checked_duration_since(Instant::now());
            let Some(byte) = left.and_then(|left| self.screen.recv_timeout(left).ok()) else {
                panic!(
                    "{wanted:?} did not follow {:?}",
                    String::from_utf8_lossy(&seen[seen.len().saturating_sub(500)..])
                );
            };
            seen.push(byte);
        }
    }

    fn press(&mut self, keys: &str, wanted: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.expect(wanted);
    }

    /// Also waits for the next prompt.
    fn enter(&mut self, keys: &str, wanted: &str) {
        self.press(keys, wanted);
        self.expect("(spe) ");
    }

    /// Waits for the end, and checks that the terminal is as it was.
    fn close(mut self, keys: &str) -> ExitStatus {
        self.press(keys, "");
        let status = self.child.wait().unwrap();
        assert_eq!(tcgetattr(&self.device).unwrap().local_modes, self.modes);
        status
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn tab_completes_and_history_outlives_the_session() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    let mut terminal = Terminal::open("particles-O0.elf", &history);
    terminal.enter("tbre\twei\t\r", "line 39.");
    terminal.enter("run\r", "39\t");
    terminal.enter("p p->ma\t\r", "$1 = 3");
    terminal.enter(&format!("{UP}\r"), "$2 = 3");
    terminal.enter("\r", "$3 = 3");
    terminal.enter("info sp\tma\t\r", "SPU Inbound Mailbox");
    terminal.enter("p grav\t\r", "$4 = 9.81");
    assert!(terminal.close(CTRL_D).success());

    let mut terminal = Terminal::open("particles-O0.elf", &history);
    terminal.enter(&format!("{UP}\r"), "$1 = 9.81");
    assert_eq!(terminal.close("quit 3\r").code(), Some(3));
}

#[test]
fn ctrl_c_breaks_in_and_never_ends_the_debugger() {
    let mut terminal = Terminal::open("workers-O2.elf --mbox 4 --argp input.txt", Path::new(""));
    terminal.enter(&format!("half a line{CTRL_C}"), "Quit");
    terminal.enter("tbreak 28\r", "line 28.");
    terminal.enter("run\r", "spins++");
    for _ in 0..2 {
        terminal.press("continue\r", "Continuing.");
        terminal.enter(CTRL_C, "Program received signal SIGINT, Interrupt.");
        terminal.enter("bt 1\r", "work (");
    }
    terminal.enter("dprintf 28,\"spin\\n\"\r", "Dprintf 2");
    // Ctrl-C meets the stops of the dprintf at any moment, and must never be lost among them.
    for _ in 0..50 {
        terminal.press("continue\r", "spin\r\nspin\r\n");
        terminal.enter(CTRL_C, "");
    }
    terminal.press("echo loop\\ning\\n\rwhile 1\r", "loop\r\ning");
    terminal.press("echo a\\tb\\n\rend\r", "a\tb");
    terminal.enter(CTRL_C, "Quit");
    assert!(terminal.close(CTRL_D).success());
}

#[test]
fn a_program_that_waits_for_input_takes_no_commands() {
    let mut terminal = Terminal::open("--args greet.elf Hello", Path::new(""));
    terminal.press("run\r", "Initial? ");
    terminal.enter(CTRL_C, "SIGINT");
    for _ in 0..20 {
        terminal.enter("backtrace -1\r", "in main (argc=2");
    }
    terminal.press("continue\r", "Continuing.");
    terminal.enter("Z\r", "Hello, Z");
    terminal.press("run 'Good day'\r", "Initial? ");
    terminal.enter("Y\r", "Good day, Y");
    assert!(terminal.close(CTRL_D).success());
}

#[test]
fn a_signal_that_ends_the_debugger_restores_the_terminal() {
    let terminal = Terminal::open("particles-O2.elf", Path::new(""));
    assert_ne!(tcgetattr(&terminal.device).unwrap().local_modes, terminal.modes);
    // SAFETY: the process is our child, and has not been waited for.
    assert_eq!(unsafe { libc::kill(terminal.child.id() as i32, libc::SIGTERM) }, 0);
    assert_eq!(terminal.close("").signal(), Some(libc::SIGTERM));
}
