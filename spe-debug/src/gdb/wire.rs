//! The framing of packets.

use std::cell::RefCell;
use std::convert::Infallible;
use std::io::{self, BufReader, Read, Write};
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};

/// The most bytes between a client's `$` and `#`.
pub(super) const MAX_PACKET: usize = 0x4000;
const CTRL_C: u8 = 3;
const ESCAPE: u8 = b'}';
/// The most text in one packet for GDB's console.
const MAX_CONSOLE_BYTES: usize = 128;

pub(super) enum Incoming {
    Packet(Vec<u8>),
    /// A packet that is too long, or whose checksum is wrong.
    Corrupt,
    Resend,
    Interrupt,
}

fn checksum(body: &[u8]) -> u8 {
    body.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

pub(super) fn frame(body: &[u8]) -> Vec<u8> {
    [b"$", body, format!("#{:02x}", checksum(body)).as_bytes()].concat()
}

pub(super) fn hex(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Two numbers with a comma between.
pub(super) fn hex_pair(text: &[u8]) -> Option<(u64, u64)> {
    let comma = text.iter().position(|&byte| byte == b',')?;
    Some((hex(&text[..comma])?, hex(&text[comma + 1..])?))
}

pub(super) fn escape(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(|&byte| {
        let is_special = matches!(byte, b'$' | b'#' | b'*' | ESCAPE);
        is_special.then_some(ESCAPE).into_iter().chain([if is_special { byte ^ 0x20 } else { byte }])
    })
}

pub(super) fn unescape(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = bytes.iter().copied();
    let next = || {
        Some(match bytes.next()? {
            ESCAPE => bytes.next().map(|byte| byte ^ 0x20),
            byte => Some(byte),
        })
    };
    std::iter::from_fn(next).collect()
}

/// `None` at the end of the stream.
fn next_incoming(bytes: &mut impl Iterator<Item = u8>) -> Option<Incoming> {
    match bytes.find(|byte| matches!(*byte, b'$' | b'-' | CTRL_C))? {
        b'-' => return Some(Incoming::Resend),
        CTRL_C => return Some(Incoming::Interrupt),
        _ => {}
    }
    let mut body = Vec::new();
    loop {
        match bytes.next()? {
            b'#' => break,
            b'$' => body.clear(),
            byte if body.len() <= MAX_PACKET => body.push(byte),
            _ => {}
        }
    }
    let is_valid =
        hex(&[bytes.next()?, bytes.next()?]) == Some(checksum(&body).into()) && body.len() <= MAX_PACKET;
    Some(if is_valid { Incoming::Packet(body) } else { Incoming::Corrupt })
}

/// Reads `input` on another thread. The channel closes when the stream ends or fails.
pub(super) fn receive(input: impl Read + Send + 'static) -> io::Result<Receiver<Incoming>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    std::thread::Builder::new().name("GDB".into()).spawn(move || {
        let mut bytes = BufReader::new(input).bytes().map_while(Result::ok);
        while next_incoming(&mut bytes).is_some_and(|incoming| sender.send(incoming).is_ok()) {}
    })?;
    Ok(receiver)
}

pub(super) struct Sender<W> {
    output: W,
    last: Vec<u8>,
}

impl<W: Write> Sender<W> {
    pub(super) fn new(output: W) -> Sender<W> {
        Sender { output, last: Vec::new() }
    }

    pub(super) fn acknowledge(&mut self) -> io::Result<()> {
        self.output.write_all(b"+")?;
        self.output.flush()
    }

    pub(super) fn request_resend(&mut self) -> io::Result<()> {
        self.output.write_all(b"-")?;
        self.output.flush()
    }

    pub(super) fn send(&mut self, body: &[u8]) -> io::Result<()> {
        self.send_framed(&frame(body))
    }

    pub(super) fn send_framed(&mut self, packet: &[u8]) -> io::Result<()> {
        packet.clone_into(&mut self.last);
        self.resend()
    }

    pub(super) fn resend(&mut self) -> io::Result<()> {
        self.output.write_all(&self.last)?;
        self.output.flush()
    }

    /// Shows a line on GDB's console, which is possible only while the program is taken to be running.
    pub(super) fn print(&mut self, line: &str) -> io::Result<()> {
        format!("{line}\n").as_bytes().chunks(MAX_CONSOLE_BYTES).try_for_each(|text| {
            let digits: String = text.iter().map(|byte| format!("{byte:02x}")).collect();
            self.send(format!("O{digits}").as_bytes())
        })
    }
}

/// Where gdbstub writes. Clones share it.
#[derive(Clone, Default)]
pub(super) struct Replies(Rc<RefCell<Vec<u8>>>);

impl Replies {
    /// Takes what has been written, without the acknowledgement, which has been sent already.
    pub(super) fn take(&self) -> Vec<u8> {
        self.0.take().into_iter().skip_while(|&byte| byte == b'+').collect()
    }
}

impl gdbstub::conn::Connection for Replies {
    type Error = Infallible;

    fn write(&mut self, byte: u8) -> Result<(), Infallible> {
        self.0.borrow_mut().push(byte);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
