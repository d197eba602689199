//! Class 0x2100: the functions of `<stdio.h>`.

use std::io::SeekFrom;

use rustix::io::Errno;
use spe_isa::LsAddr;

use super::call::{Call, Reply, VaList, load, narrow_offset, room, seek_from, store};
use super::printf::{self, Output};
use super::services::{
    Buffering, PathRequest, ProcessRequest, ReadUntil, Request, STDERR, STDIN, STDOUT, StreamRequest,
};
use super::{Result, host_libc, scanf};

const EOF: u64 = u64::MAX;

pub(super) fn serve(call: &Call<'_>, opcode: u8) -> Reply {
    let on_first = |request| call.stream(call.word(0), request);
    match opcode {
        1 /* clearerr */ => Reply::nothing(on_first(StreamRequest::ClearIndicators)),
        2 /* fclose */ => Reply::int(on_first(StreamRequest::Close)),
        3 /* feof */ => Reply::int(on_first(StreamRequest::EndIndicator)),
        4 /* ferror */ => Reply::int(on_first(StreamRequest::ErrorIndicator)),
        5 /* fflush */ => Reply::int(fflush(call)),
        6 /* fgetc */ | 19 /* getc */ => Reply::int(fgetc(call, call.word(0))),
        7 /* fgetpos */ => Reply::int(fgetpos(call)),
        8 /* fgets */ => Reply::pointer(fgets(call)),
        9 /* fileno */ => Reply::int(on_first(StreamRequest::Descriptor)),
        10 /* fopen */ => Reply::pointer(fopen(call)),
        11 /* fputc */ | 23 /* putc */ => Reply::int(fputc(call, call.word(1))),
        12 /* fputs */ => Reply::int(write(call, call.word(1), &call.string(0)).map(|_| 1)),
        13 /* fread */ => fread(call),
        14 /* freopen */ => Reply::pointer(freopen(call)),
        15 /* fseek */ => Reply::int(fseek(call)),
        16 /* fsetpos */ => Reply::int(fsetpos(call)),
        17 /* ftell */ => Reply::int(on_first(StreamRequest::Tell).and_then(narrow_offset)),
        18 /* fwrite */ => Reply::pointer(fwrite(call)),
        20 /* getchar */ => Reply::int(fgetc(call, STDIN)),
        21 /* gets */ => Reply::pointer(gets(call)),
        22 /* perror */ => Reply::nothing(perror(call)),
        24 /* putchar */ => Reply::int(fputc(call, STDOUT)),
        25 /* puts */ => Reply::int(puts(call)),
        26 /* remove */ => Reply::int(remove(call)),
        27 /* rename */ => Reply::int(call.path(PathRequest::Rename { to: &call.string(1) })),
        28 /* rewind */ => Reply::nothing(rewind(call)),
        29 /* setbuf */ => Reply::nothing(set_buffering(call, if call.word(1) == 0 { 2 } else { 0 })),
        30 /* setvbuf */ => Reply::int(set_buffering(call, call.word(2))),
        31 /* system */ => Reply::int(system(call)),
        32 /* tmpfile */ => Reply::pointer(call.request(Request::OpenTemporaryStream)),
        33 /* tmpnam */ => Reply::pointer(Ok(0)),
        34 /* ungetc */ => Reply::int(ungetc(call)),
        35 /* vfprintf */ => Reply::int(fprintf(call, call.word(0), 1)),
        36 /* vfscanf */ => fscanf(call, call.word(0), 1),
        37 /* vprintf */ => Reply::int(fprintf(call, STDOUT, 0)),
        38 /* vscanf */ => fscanf(call, STDIN, 0),
        39 /* vsnprintf */ => Reply::int(snprintf(call, call.word(1) as usize, 2)),
        40 /* vsprintf */ => Reply::int(snprintf(call, usize::MAX, 1)),
        41 /* vsscanf */ => sscanf(call),
        _ => Reply::int(Err(Errno::NOSYS)),
    }
}

/// See [`LibraryCall::only_writes_file`](super::LibraryCall::only_writes_file).
pub(super) fn only_writes_file(opcode: u8) -> bool {
    // fflush, fputc, fputs, fwrite, perror, putc, putchar, puts, vfprintf and vprintf.
    matches!(opcode, 5 | 11 | 12 | 18 | 22..=25 | 35 | 37)
}

fn system(call: &Call<'_>) -> Result<u64> {
    let command = call.optional(0).map(|_| call.string(0));
    let result = call.host.process_request(ProcessRequest::Shell(command.as_deref()));
    // A host that refuses commands has no shell.
    if command.is_none() { result.or(Ok(0)) } else { result }
}

fn fopen(call: &Call<'_>) -> Result<u64> {
    call.request(Request::OpenStream { path: &call.string(0), mode: &call.string(1) })
}

fn freopen(call: &Call<'_>) -> Result<u64> {
    let path = call.optional(0).map(|_| call.string(0));
    call.stream(call.word(2), StreamRequest::Reopen { path: path.as_deref(), mode: &call.string(1) })
}

fn fflush(call: &Call<'_>) -> Result<u64> {
    match call.optional(0) {
        Some(stream) => call.stream(stream, StreamRequest::Flush),
        None => call.request(Request::FlushStreams),
    }
}

/// The program's own buffer is never used, which C allows.
fn set_buffering(call: &Call<'_>, mode: u32) -> Result<u64> {
    let modes = [Buffering::Full, Buffering::Line, Buffering::None];
    call.stream(call.word(0), StreamRequest::SetBuffering(*modes.get(mode as usize).ok_or(Errno::INVAL)?))
}

fn remove(call: &Call<'_>) -> Result<u64> {
    match call.path(PathRequest::Unlink) {
        Err(Errno::ISDIR) => call.path(PathRequest::RemoveDirectory),
        result => result,
    }
}

fn seek(call: &Call<'_>, to: SeekFrom) -> Result<u64> {
    call.stream(call.word(0), StreamRequest::Seek(to))
}

fn fseek(call: &Call<'_>) -> Result<u64> {
    seek(call, seek_from(call.int(1).into(), call.word(2))?)
}

fn rewind(call: &Call<'_>) -> Result<u64> {
    let sought = seek(call, SeekFrom::Start(0));
    call.stream(call.word(0), StreamRequest::ClearIndicators).and(sought)
}

/// `fpos_t` is 16 opaque bytes, of which the position takes the first eight.
fn fgetpos(call: &Call<'_>) -> Result<u64> {
    let position = call.stream(call.word(0), StreamRequest::Tell)?;
    store(call.ls, call.word(1), &(u128::from(position) << 64).to_be_bytes());
    Ok(0)
}

fn fsetpos(call: &Call<'_>) -> Result<u64> {
    seek(call, SeekFrom::Start(u64::from_be_bytes(load(call.ls, call.word(1)))))
}

fn write(call: &Call<'_>, stream: u32, bytes: &[u8]) -> Result<u64> {
    call.stream(stream, StreamRequest::Write(bytes)).map(|_| bytes.len() as u64)
}

fn fputc(call: &Call<'_>, stream: u32) -> Result<u64> {
    let byte = call.word(0) as u8;
    write(call, stream, &[byte]).map(|_| byte.into())
}

fn puts(call: &Call<'_>) -> Result<u64> {
    let mut line = call.string(0);
    line.push(b'\n');
    write(call, STDOUT, &line)
}

fn perror(call: &Call<'_>) -> Result<u64> {
    let mut line = call.optional(0).map(|_| call.string(0)).unwrap_or_default();
    if !line.is_empty() {
        line.extend_from_slice(b": ");
    }
    line.extend(host_libc::describe_error(call.int(1)));
    line.push(b'\n');
    write(call, STDERR, &line)
}

fn fwrite(call: &Call<'_>) -> Result<u64> {
    let (address, count) = (call.word(0), u64::from(call.word(2)));
    let len = u64::from(call.word(1)) * count;
    if len == 0 {
        return Ok(0);
    }
    if len > room(address) as u64 {
        return Err(Errno::FAULT);
    }
    let mut bytes = vec![0; len as usize];
    call.ls.read(LsAddr(address), &mut bytes);
    write(call, call.word(3), &bytes).map(|_| count)
}

/// Reads up to `limit` bytes, and gives them with the error that cut them short, if any.
fn read(call: &Call<'_>, stream: u32, limit: usize, until: ReadUntil) -> (Vec<u8>, Option<Errno>) {
    let mut bytes = Vec::new();
    while bytes.len() < limit && !(until == ReadUntil::Newline && bytes.ends_with(b"\n")) {
        let start = bytes.len();
        bytes.resize(if until == ReadUntil::Newline { limit.min(start + 1024) } else { limit }, 0);
        let result = call.stream(stream, StreamRequest::Read { into: &mut bytes[start..], until });
        bytes.truncate(start + result.unwrap_or(0) as usize);
        match result {
            Ok(0) => break,
            Ok(_) => {}
            Err(Errno::RESTART) => return (Vec::new(), Some(give_back(call, stream, &bytes))),
            Err(error) => return (bytes, Some(error)),
        }
    }
    (bytes, None)
}

/// Returns what an interrupted call has read to its stream, so that the call can start again.
fn give_back(call: &Call<'_>, stream: u32, bytes: &[u8]) -> Errno {
    call.stream(stream, StreamRequest::Unread(bytes)).map_or(Errno::INTR, |_| Errno::RESTART)
}

fn read_byte(call: &Call<'_>, stream: u32) -> Result<Option<u8>> {
    let mut byte = [0];
    let count = call.stream(stream, StreamRequest::Read { into: &mut byte, until: ReadUntil::Full })?;
    Ok((count > 0).then_some(byte[0]))
}

fn fgetc(call: &Call<'_>, stream: u32) -> Result<u64> {
    Ok(read_byte(call, stream)?.map_or(EOF, u64::from))
}

fn ungetc(call: &Call<'_>) -> Result<u64> {
    if call.int(0) == -1 {
        return Ok(EOF);
    }
    let byte = call.word(0) as u8;
    call.stream(call.word(1), StreamRequest::Unread(&[byte])).map(|_| byte.into())
}

fn fread(call: &Call<'_>) -> Reply {
    let (address, size) = (call.word(0), call.word(1));
    let limit = (u64::from(size) * u64::from(call.word(2))).min(room(address) as u64);
    let (bytes, error) = read(call, call.word(3), limit as usize, ReadUntil::Full);
    store(call.ls, address, &bytes);
    Reply::word((bytes.len() as u32).checked_div(size).unwrap_or(0), error)
}

/// A line that fits, with a terminator, in `size` bytes at the first argument; `None` at the end.
fn read_line(call: &Call<'_>, stream: u32, size: usize) -> Result<Option<Vec<u8>>> {
    let limit = size.min(room(call.word(0))) - 1;
    match read(call, stream, limit, ReadUntil::Newline) {
        (_, Some(error)) => Err(error),
        (line, None) => Ok((limit == 0 || !line.is_empty()).then_some(line)),
    }
}

fn fgets(call: &Call<'_>) -> Result<u64> {
    if call.int(1) <= 0 {
        return Ok(0);
    }
    let line = read_line(call, call.word(2), call.word(1) as usize)?;
    Ok(line.map_or(0, |line| call.store_string(call.word(0), &line)))
}

fn gets(call: &Call<'_>) -> Result<u64> {
    let line = read_line(call, STDIN, usize::MAX)?;
    Ok(line.map_or(0, |line| call.store_string(call.word(0), line.strip_suffix(b"\n").unwrap_or(&line))))
}

/// `format` is the index of the format, which the `va_list` follows.
fn fprintf(call: &Call<'_>, stream: u32, format: u32) -> Result<u64> {
    print_to(call, stream, &call.string(format), &mut call.va_list(format + 1))
}

pub(super) fn print_to(
    call: &Call<'_>,
    stream: u32,
    format: &[u8],
    arguments: &mut VaList<'_>,
) -> Result<u64> {
    // A field can be 2 GiB wide, so long output goes in parts, between which a stop is noticed.
    let spill = |part: &[u8]| {
        write(call, stream, part)?;
        if call.stop_requested() { Err(Errno::INTR) } else { Ok(()) }
    };
    let mut output = Output::spilling(&spill);
    let count = printf::print(format, arguments, &mut output);
    write(call, stream, output.bytes()).and(count)
}

fn snprintf(call: &Call<'_>, size: usize, format: u32) -> Result<u64> {
    let size = size.min(room(call.word(0)));
    let mut output = Output::keeping(size.saturating_sub(1));
    let count = printf::print(&call.string(format), &mut call.va_list(format + 1), &mut output);
    if size > 0 {
        call.store_string(call.word(0), output.bytes());
    }
    count
}

fn sscanf(call: &Call<'_>) -> Reply {
    let mut text = call.string(0).into_iter();
    let scanned = scanf::scan(&call.string(1), &mut call.va_list(2), &mut text);
    Reply::word(scanned.assigned.unwrap_or(EOF as u32), scanned.error)
}

fn fscanf(call: &Call<'_>, stream: u32, format: u32) -> Reply {
    /// Input has no end on a device, so past this much a call gives up its right to start again.
    const RESTARTABLE: usize = 1 << 16;
    let mut taken = Vec::new();
    let mut error = None;
    let mut input = std::iter::from_fn(|| {
        let stopped = taken.len() == RESTARTABLE && call.stop_requested();
        let byte = if stopped { Err(Errno::INTR) } else { read_byte(call, stream) };
        error = byte.err();
        let byte = byte.ok()??;
        if taken.len() < RESTARTABLE {
            taken.push(byte);
        }
        Some(byte)
    });
    let scanned = scanf::scan(&call.string(format), &mut call.va_list(format + 1), &mut input);
    if error == Some(Errno::RESTART) {
        error = Some(if taken.len() < RESTARTABLE { give_back(call, stream, &taken) } else { Errno::INTR });
    } else if let Some(byte) = scanned.unused {
        error = call.stream(stream, StreamRequest::Unread(&[byte])).err();
    }
    Reply::word(scanned.assigned.unwrap_or(EOF as u32), error.or(scanned.error))
}
