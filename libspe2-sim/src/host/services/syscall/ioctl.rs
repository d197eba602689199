//! `ioctl`, whose requests x86-64 numbers differently, and its `struct termios`.

use libc::*;
use rustix::io::Errno;

use super::Arguments;
use super::conversion::Access::{self, Read, Write};
use super::conversion::{Conversion, SPU};
use crate::Result;
use crate::host::Abi;

/// The format of the structure that the argument points to, and whether the call reads or writes it.
type Pointee = (&'static str, Access);

/// The requests on descriptors, terminals and sockets: PowerPC's number, x86-64's, and what the argument points to.
#[rustfmt::skip]
const REQUESTS: &[(u32, Ioctl, Option<Pointee>)] = &[
    (0x2000_6601, FIOCLEX, None),
    (0x2000_6602, FIONCLEX, None),
    (0x8004_667D, FIOASYNC, Some(("i", Read))),
    (0x8004_667E, FIONBIO, Some(("i", Read))),
    (0x4004_667F, FIONREAD, Some(("i", Write))),
    (0x4008_6680, FIOQSIZE, Some(("q", Write))),
    (0x402C_7413, TCGETS, Some((TERMIOS, Write))),
    (0x802C_7414, TCSETS, Some((TERMIOS, Read))),
    (0x802C_7415, TCSETSW, Some((TERMIOS, Read))),
    (0x802C_7416, TCSETSF, Some((TERMIOS, Read))),
    (0x2000_741D, TCSBRK, None),
    (0x2000_741E, TCXONC, None),
    (0x2000_741F, TCFLSH, None),
    (0x8008_7467, TIOCSWINSZ, Some(("4h", Read))),
    (0x4008_7468, TIOCGWINSZ, Some(("4h", Write))),
    (0x4004_7473, TIOCOUTQ, Some(("i", Write))),
    (0x8004_7476, TIOCSPGRP, Some(("i", Read))),
    (0x4004_7477, TIOCGPGRP, Some(("i", Write))),
    (0x5429, TIOCGSID, Some(("i", Write))),
    (0x4004_5430, TIOCGPTN, Some(("i", Write))),
    (0x8004_5431, TIOCSPTLCK, Some(("i", Read))),
    (0x8905, 0x8905 /* SIOCATMARK */, Some(("i", Write))),
];

/// PowerPC's `struct termios`: four words of flags, the control characters, the line discipline and two
/// speeds.
const TERMIOS: &str = "4i20b2i";
/// The `struct termios` of x86-64, where the line discipline precedes the control characters and there are no
/// speeds.
const NATIVE_TERMIOS: &str = "4i20b";

/// The fields of each word of flags, as PowerPC's mask and x86-64's. The speed is left out.
#[rustfmt::skip]
const FLAGS: [&[(u32, u32)]; 4] = [
    &[(0x69FF, 0x69FF), (0x200, IXON), (0x400, IXOFF), (0x1000, IUCLC)],
    &[(0xF9, 0xF9), (2, ONLCR), (4, OLCUC), (0x100, NLDLY), (0xC00, TABDLY), (0x3000, CRDLY), (0x4000, FFDLY),
      (0x8000, BSDLY), (0x1_0000, VTDLY)],
    &[(0xFF00, 0xFF0), (0xC000_0000, 0xC000_0000)],
    &[(1, ECHOKE), (2, ECHOE), (4, ECHOK), (8, ECHO), (0x10, ECHONL), (0x20, ECHOPRT), (0x40, ECHOCTL), (0x80, ISIG),
      (0x100, ICANON), (0x400, IEXTEN), (0x4000, 4 /* XCASE */), (0x40_0000, TOSTOP), (0x80_0000, FLUSHO),
      (0x1000_0000, EXTPROC), (0x2000_0000, PENDIN), (0x8000_0000, NOFLSH)],
];
/// For each of PowerPC's control characters, its index on x86-64.
const CHARACTERS: [usize; 17] = [
    VINTR, VQUIT, VERASE, VKILL, VEOF, VMIN, VEOL, VTIME, VEOL2, VSWTC, VWERASE, VREPRINT, VSUSP, VSTART,
    VSTOP, VLNEXT, VDISCARD,
];
/// Bits a second, by PowerPC's code. x86-64 has the same codes up to 15, and continues after `CBAUDEX`.
const SPEEDS: [u64; 31] = [
    0, 50, 75, 110, 134, 150, 200, 300, 600, 1200, 1800, 2400, 4800, 9600, 19200, 38400, 57600, 115_200,
    230_400, 460_800, 500_000, 576_000, 921_600, 1_000_000, 1_152_000, 1_500_000, 2_000_000, 2_500_000,
    3_000_000, 3_500_000, 4_000_000,
];

fn move_field(word: u64, from: u32, to: u32) -> u64 {
    (word & u64::from(from)) >> from.trailing_zeros() << to.trailing_zeros()
}

fn native_termios(termios: [u64; 26]) -> [u64; 24] {
    let mut native = [0; 24];
    for (index, fields) in FLAGS.iter().enumerate() {
        native[index] = fields.iter().map(|&(spu, host)| move_field(termios[index], spu, host)).sum();
    }
    let speed = termios[2] & 0x1F;
    native[2] |= if speed < 16 { speed } else { u64::from(CBAUDEX) + speed - 15 };
    native[4] = termios[23];
    CHARACTERS.iter().zip(&termios[4..]).for_each(|(index, &character)| native[5 + index] = character);
    native
}

fn powerpc_termios(native: [u64; 24]) -> [u64; 26] {
    let mut termios = [0; 26];
    for (index, fields) in FLAGS.iter().enumerate() {
        termios[index] = fields.iter().map(|&(spu, host)| move_field(native[index], host, spu)).sum();
    }
    let speed = (native[2] & 15) + if native[2] & u64::from(CBAUDEX) != 0 { 15 } else { 0 };
    termios[2] |= speed;
    CHARACTERS.iter().zip(&mut termios[4..]).for_each(|(index, character)| *character = native[5 + index]);
    termios[23] = native[4];
    termios[24..].fill(SPEEDS[speed as usize]);
    termios
}

impl Conversion<'_> {
    pub(super) fn ioctl(&mut self, [fd, request, mut argument, ..]: Arguments) -> Result<u64> {
        let request = request as u32;
        let known = REQUESTS.iter().find(|entry| entry.0 == request);
        if known.is_none() {
            self.services.deny_in_sandbox()?;
        }
        // A request number that encodes its structure's size can be passed to a 32-bit host: if the layouts
        // differ, the kernel rejects it.
        let states_size = request >> 30 != 0;
        if self.abi == SPU || (self.abi == Abi::PowerPc32 && (known.is_some() || states_size)) {
            return self.host_call(SYS_ioctl, [fd, request.into(), argument, 0, 0, 0]);
        }
        let Some(&(_, native, data)) = known else {
            return self.services.cannot_convert(format!("ioctl {request:#x}"), Errno::NOTTY);
        };
        let given = argument;
        match data {
            Some((TERMIOS, Read)) => {
                argument =
                    self.push_struct(NATIVE_TERMIOS, &native_termios(self.load(SPU, given, TERMIOS)?))?
            }
            Some((TERMIOS, Write)) => argument = self.push_struct(NATIVE_TERMIOS, &[0])?,
            Some((format, access)) => self.convert_array(&mut argument, format, 1, access)?,
            None => {}
        }
        let result = self.host_call(SYS_ioctl, [fd, native, argument, 0, 0, 0])?;
        if native == TCGETS {
            self.store(given, TERMIOS, &powerpc_termios(self.load(self.abi, argument, NATIVE_TERMIOS)?))?;
        }
        Ok(result)
    }
}
