//! Class 0x2104: Linux system calls, with the numbers and structures of 64-bit PowerPC.
//! Their pointers are effective addresses.

mod time;

use rustix::io::Errno;

use super::Result;
use super::call::{Call, Reply, load, seek_from};
use super::services::{FileRequest, MappingRequest, PathRequest, Request};
use super::transfer::{Direction, MAX_PIECES, Piece, Space, Transfer};

const PATH_MAX: u64 = 4096;

type Arguments = [u64; 6];

pub(super) fn serve(call: &Call<'_>) -> Reply {
    let [number, arguments @ ..]: [u64; 7] =
        std::array::from_fn(|index| u64::from_be_bytes(load(call.ls, call.block + 8 * index as u32)));
    Reply::system_call(
        time::serve(call, number, arguments).unwrap_or_else(|| pass_on(call, number, arguments)),
    )
}

/// Has the host make a call.
fn pass_on(call: &Call<'_>, number: u64, arguments: Arguments) -> Result<u64> {
    call.host.system_call(number, arguments).unwrap_or_else(|| as_request(call, number, arguments))
}

/// Serves a program that has no process of its own.
fn as_request(call: &Call<'_>, number: u64, [a, b, c, d, e, f]: Arguments) -> Result<u64> {
    let fd = a as i32;
    let transfer = |direction, offset| Transfer { call, space: Space::Effective, direction, fd, offset };
    let buffer = [Piece { address: b, len: c }];
    match number {
        3 /* read */ => transfer(Direction::Read, None).run(&buffer),
        4 /* write */ => transfer(Direction::Write, None).run(&buffer),
        5 /* open */ => {
            call.request(Request::Path(&load_path(call, a)?, PathRequest::Open { flags: b as u32, mode: c as u32 }))
        }
        6 /* close */ => call.request(Request::File(fd, FileRequest::Close)),
        19 /* lseek */ => call.request(Request::File(fd, FileRequest::Seek(seek_from(b as i64, c as u32)?))),
        20 /* getpid */ => call.request(Request::ProcessId),
        90 /* mmap */ => {
            let (protection, flags, fd) = (c as u32, d as u32, e as i32);
            call.request(Request::Mapping(MappingRequest::Map { len: b, protection, flags, fd, offset: f }))
        }
        91 /* munmap */ => call.request(Request::Mapping(MappingRequest::Unmap { ea: a, len: b })),
        145 /* readv */ => transfer(Direction::Read, None).run(&load_pieces(call, b, c)?),
        146 /* writev */ => transfer(Direction::Write, None).run(&load_pieces(call, b, c)?),
        158 /* sched_yield */ => Ok(0),
        179 /* pread64 */ => transfer(Direction::Read, Some(d as i64)).run(&buffer),
        180 /* pwrite64 */ => transfer(Direction::Write, Some(d as i64)).run(&buffer),
        207 /* gettid */ => call.request(Request::ThreadId),
        246 /* clock_gettime */ => Err(Errno::INVAL),
        _ => Err(Errno::NOSYS),
    }
}

fn load_bytes<const N: usize>(call: &Call<'_>, ea: u64) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    call.caller.memory.read(ea, &mut bytes).then_some(bytes).ok_or(Errno::FAULT)
}

fn store_bytes(call: &Call<'_>, ea: u64, bytes: &[u8]) -> Result<u64> {
    call.caller.memory.write(ea, bytes).then_some(0).ok_or(Errno::FAULT)
}

/// A `timespec`, `timeval` or `iovec`.
fn load_pair(call: &Call<'_>, ea: u64) -> Result<[u64; 2]> {
    let pair = u128::from_be_bytes(load_bytes(call, ea)?);
    Ok([(pair >> 64) as u64, pair as u64])
}

fn store_pair(call: &Call<'_>, ea: u64, pair: [u64; 2]) -> Result<u64> {
    store_bytes(call, ea, pair.map(u64::to_be_bytes).as_flattened())
}

fn load_pieces(call: &Call<'_>, ea: u64, count: u64) -> Result<Vec<Piece>> {
    if count > MAX_PIECES {
        return Err(Errno::INVAL);
    }
    (0..count)
        .map(|index| {
            load_pair(call, ea.wrapping_add(16 * index)).map(|[address, len]| Piece { address, len })
        })
        .collect()
}

fn load_path(call: &Call<'_>, ea: u64) -> Result<Vec<u8>> {
    let mut path = Vec::new();
    for offset in 0..PATH_MAX {
        match load_bytes(call, ea.wrapping_add(offset))? {
            [0] => return Ok(path),
            [byte] => path.push(byte),
        }
    }
    Err(Errno::NAMETOOLONG)
}
