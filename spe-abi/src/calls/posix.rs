//! Class 0x2101: POSIX files, directories and time.

use std::hash::{BuildHasher, RandomState};

use rustix::io::Errno;

use super::call::{Call, Reply, narrow_offset, non_negative, room, seek_from, store};
use super::memory::Placement;
use super::services::open_flags::{CREATE, EXCLUSIVE, READ_WRITE, TRUNCATE, WRITE_ONLY};
use super::services::{
    DirectoryRequest, FileRequest, MappingRequest, Owner, PathRequest, ProcessRequest, Request, Status,
    Symlink,
};
use super::transfer::{Direction, MAX_PIECES, Piece, Space, Transfer};
use super::{Result, clock};

const MAP_FAILED: u64 = u64::MAX;

pub(super) fn serve(call: &Call<'_>, opcode: u8) -> Reply {
    let mapping = |request| call.request(Request::Mapping(request));
    let directory = |request| call.request(Request::Directory(call.doubleword(0), request));
    let owner = || Owner { user: call.word(1), group: call.word(2) };
    let (ea, len) = (call.doubleword(0), call.word(1).into());
    let result = match opcode {
        1 /* adjtimex */ => adjtimex(call),
        2 /* close */ => call.file(FileRequest::Close),
        3 /* creat */ => call.path(PathRequest::Open { flags: WRITE_ONLY | CREATE | TRUNCATE, mode: call.word(1) }),
        4 /* fstat */ => status(call, |into| call.file(FileRequest::Status(into))),
        5 /* ftok */ => ftok(call),
        6 /* getpagesize */ => Ok(call.caller.mappings.page_size()),
        7 /* gettimeofday */ => Ok(gettimeofday(call)),
        8 /* kill */ => call.host.process_request(ProcessRequest::Kill { process: call.int(0), signal: call.int(1) }),
        9 /* lseek */ => lseek(call),
        10 /* lstat */ => status(call, |into| call.path(PathRequest::Status { into, symlink: Symlink::NoFollow })),
        11 /* mmap */ => return Reply::doubleword(mmap(call), MAP_FAILED),
        12 /* mremap */ => return Reply::doubleword(mremap(call), MAP_FAILED),
        13 /* msync */ => mapping(MappingRequest::Synchronize { ea }),
        14 /* munmap */ => mapping(MappingRequest::Unmap { ea, len }),
        15 /* open */ => call.path(PathRequest::Open { flags: call.word(1), mode: call.word(2) }),
        16 /* read */ => transfer(call, Direction::Read, None),
        23 /* stat */ => status(call, |into| call.path(PathRequest::Status { into, symlink: Symlink::Follow })),
        24 /* unlink */ => call.path(PathRequest::Unlink),
        25 /* wait */ => waitpid(call, -1, call.optional(0), 0),
        26 /* waitpid */ => waitpid(call, call.int(0), call.optional(1), call.int(2)),
        27 /* write */ => transfer(call, Direction::Write, None),
        28 /* ftruncate */ => non_negative(call.int(1)).and_then(|len| call.file(FileRequest::Truncate(len))),
        29 /* access */ => call.path(PathRequest::Access(call.word(1))),
        30 /* dup */ => call.file(FileRequest::Duplicate(None)),
        31 /* time */ => Ok(time(call)),
        32 /* nanosleep */ => nanosleep(call),
        33 /* chdir */ => call.path(PathRequest::Enter),
        34 /* fchdir */ => call.file(FileRequest::Enter),
        35 /* mkdir */ => call.path(PathRequest::MakeDirectory(call.word(1))),
        36 /* mknod */ => call.path(PathRequest::MakeNode { mode: call.word(1), device: call.word(2) }),
        37 /* rmdir */ => call.path(PathRequest::RemoveDirectory),
        38 /* chmod */ => call.path(PathRequest::SetMode(call.word(1))),
        39 /* fchmod */ => call.file(FileRequest::SetMode(call.word(1))),
        40 /* chown */ => call.path(PathRequest::SetOwner { owner: owner(), symlink: Symlink::Follow }),
        41 /* fchown */ => call.file(FileRequest::SetOwner(owner())),
        42 /* lchown */ => call.path(PathRequest::SetOwner { owner: owner(), symlink: Symlink::NoFollow }),
        43 /* getcwd */ => return Reply::pointer(getcwd(call)),
        44 /* link */ => call.path(PathRequest::Link { to: &call.string(1) }),
        45 /* symlink */ => symlink(call),
        46 /* readlink */ => readlink(call),
        // POSIX lets it return before anything is written.
        47 /* sync */ => return Reply::nothing(Ok(0)),
        48 /* fsync */ | 49 /* fdatasync */ => call.file(FileRequest::Synchronize),
        50 /* dup2 */ => call.file(FileRequest::Duplicate(Some(call.int(1)))),
        51 /* lockf */ => call.file(FileRequest::Lock { command: call.int(1), len: call.int(2) }),
        52 /* truncate */ => non_negative(call.int(1)).and_then(|len| call.path(PathRequest::Truncate(len))),
        53 /* mkstemp */ => mkstemp(call),
        54 /* mktemp */ => return mktemp(call),
        55 /* opendir */ => return Reply::doubleword(call.path(PathRequest::OpenDirectory), 0),
        56 /* closedir */ => directory(DirectoryRequest::Close),
        57 /* readdir */ => return Reply::pointer(readdir(call)),
        58 /* rewinddir */ => directory(DirectoryRequest::Seek(0)),
        59 /* seekdir */ => directory(DirectoryRequest::Seek(call.word(1))),
        60 /* telldir */ => directory(DirectoryRequest::Tell),
        61 /* sched_yield */ => Ok(0),
        62 /* umask */ => call.request(Request::Umask(call.word(0))),
        63 /* utime */ => set_times(call, |[accessed, changed, ..]| [(accessed, 0), (changed, 0)]),
        64 /* utimes */ => set_times(call, |times| [(times[0], times[1]), (times[2], times[3])]),
        65 /* pread */ => transfer(call, Direction::Read, Some(call.int(3).into())),
        66 /* pwrite */ => transfer(call, Direction::Write, Some(call.int(3).into())),
        67 /* readv */ => transfer_vector(call, Direction::Read),
        68 /* writev */ => transfer_vector(call, Direction::Write),
        17 /* shmat */ => return Reply::doubleword(Err(Errno::NOSYS), MAP_FAILED),
        _ => Err(Errno::NOSYS),
    };
    Reply::int(result)
}

fn transfer(call: &Call<'_>, direction: Direction, offset: Option<i64>) -> Result<u64> {
    let (address, mut len) = (call.word(1), u64::from(call.word(2)));
    if direction == Direction::Read {
        len = len.min(room(address) as u64);
    }
    let transfer = Transfer { call, space: Space::LocalStore, direction, fd: call.int(0), offset };
    transfer.run(&[Piece { address: address.into(), len }])
}

fn transfer_vector(call: &Call<'_>, direction: Direction) -> Result<u64> {
    let count = call.word(2);
    if u64::from(count) > MAX_PIECES {
        return Err(Errno::INVAL);
    }
    let pieces: Vec<Piece> = (0..count)
        .map(|index| call.load_words(call.word(1).wrapping_add(8 * index)))
        .map(|[address, len]| Piece { address: address.into(), len: len.into() })
        .collect();
    Transfer { call, space: Space::LocalStore, direction, fd: call.int(0), offset: None }.run(&pieces)
}

fn lseek(call: &Call<'_>) -> Result<u64> {
    narrow_offset(call.file(FileRequest::Seek(seek_from(call.int(1).into(), call.word(2))?))?)
}

fn status(call: &Call<'_>, ask: impl FnOnce(&mut Status) -> Result<u64>) -> Result<u64> {
    let mut status = Status::default();
    ask(&mut status)?;
    call.store_words(call.word(1), &status);
    Ok(0)
}

/// See [`LibraryCall::only_writes_file`](super::LibraryCall::only_writes_file).
pub(super) fn only_writes_file(opcode: u8) -> bool {
    opcode == 27 /* write */
}

fn adjtimex(call: &Call<'_>) -> Result<u64> {
    let mut members = call.load_words(call.word(0));
    let state = call.host.process_request(ProcessRequest::AdjustClock(&mut members))?;
    if call.caller.clock.is_some() {
        const STATUS: usize = 5;
        const TIME: usize = 9;
        let (now, has_nanoseconds) = (clock::now(call.caller), members[STATUS] as i32 & libc::STA_NANO != 0);
        members[TIME] = now.as_secs() as u32;
        members[TIME + 1] = if has_nanoseconds { now.subsec_nanos() } else { now.subsec_micros() };
    }
    call.store_words(call.word(0), &members);
    Ok(state)
}

fn waitpid(call: &Call<'_>, process: i32, status_address: Option<u32>, options: i32) -> Result<u64> {
    let mut status = 0;
    let child = call.host.process_request(ProcessRequest::Wait { process, options, status: &mut status })?;
    if let Some(address) = status_address.filter(|_| child != 0) {
        call.store_words(address, &[status]);
    }
    Ok(child)
}

fn ftok(call: &Call<'_>) -> Result<u64> {
    let mut status = Status::default();
    call.path(PathRequest::Status { into: &mut status, symlink: Symlink::Follow })?;
    let [device, inode, ..] = status;
    Ok((call.word(1) << 24 | (device & 0xFF) << 16 | inode & 0xFFFF).into())
}

fn set_times(call: &Call<'_>, decode: fn([i32; 4]) -> [(i32, i32); 2]) -> Result<u64> {
    let times = call.optional(1).map(|address| decode(call.load_words(address).map(|word| word as i32)));
    call.path(PathRequest::SetTimes(times))
}

fn symlink(call: &Call<'_>) -> Result<u64> {
    call.request(Request::Path(&call.string(1), PathRequest::MakeSymlink { target: &call.string(0) }))
}

fn readlink(call: &Call<'_>) -> Result<u64> {
    if call.int(2) <= 0 {
        return Err(Errno::INVAL);
    }
    let mut target = Vec::new();
    call.path(PathRequest::ReadLink(&mut target))?;
    target.truncate(call.word(2) as usize);
    store(call.ls, call.word(1), &target);
    Ok(target.len() as u64)
}

fn getcwd(call: &Call<'_>) -> Result<u64> {
    let mut path = Vec::new();
    call.request(Request::WorkingDirectory(&mut path))?;
    match call.word(1) as usize {
        0 => Err(Errno::INVAL),
        size if size <= path.len() => Err(Errno::RANGE),
        _ => Ok(call.store_string(call.word(0), &path)),
    }
}

fn readdir(call: &Call<'_>) -> Result<u64> {
    let mut name = Vec::new();
    let inode =
        call.request(Request::Directory(call.doubleword(0), DirectoryRequest::Read { name: &mut name }))?;
    if name.is_empty() {
        return Ok(0);
    }
    name.truncate(255);
    Ok(call.store_string(call.word(1), &[&(inode as u32).to_be_bytes(), &name[..]].concat()))
}

/// Fills in the `XXXXXX` that ends the first argument until `claim` takes the name or fails for a
/// reason other than `EEXIST`.
fn with_unused_name(call: &Call<'_>, claim: impl Fn(&[u8]) -> Result<u64>) -> Result<u64> {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let template = call.string(0);
    let stem = template.strip_suffix(b"XXXXXX").ok_or(Errno::INVAL)?;
    let random = RandomState::new();
    for attempt in 0..100 {
        let suffix =
            random.hash_one(attempt).to_le_bytes().map(|byte| LETTERS[usize::from(byte) % LETTERS.len()]);
        let name = [stem, &suffix[..6]].concat();
        match claim(&name) {
            Err(Errno::EXIST) => {}
            result => return result.inspect(|_| store(call.ls, call.word(0), &name)),
        }
    }
    Err(Errno::EXIST)
}

fn mkstemp(call: &Call<'_>) -> Result<u64> {
    let flags = READ_WRITE | CREATE | EXCLUSIVE;
    with_unused_name(call, |name| call.request(Request::Path(name, PathRequest::Open { flags, mode: 0o600 })))
}

/// Returns the template even on failure, but emptied.
fn mktemp(call: &Call<'_>) -> Reply {
    let result = with_unused_name(call, |name| {
        let request = PathRequest::Status { into: &mut Status::default(), symlink: Symlink::NoFollow };
        match call.request(Request::Path(name, request)) {
            Ok(_) => Err(Errno::EXIST),
            Err(Errno::NOENT) => Ok(0),
            Err(error) => Err(error),
        }
    });
    if result.is_err() {
        call.store_string(call.word(0), b"");
    }
    Reply::word(call.word(0), result.err())
}

fn mmap(call: &Call<'_>) -> Result<u64> {
    call.request(Request::Mapping(MappingRequest::Map {
        len: call.word(1).into(),
        protection: call.word(2),
        flags: call.word(3),
        fd: call.int(4),
        offset: non_negative(call.int(5))?,
    }))
}

fn mremap(call: &Call<'_>) -> Result<u64> {
    let (ea, new_len) = (call.doubleword(0), call.word(2).into());
    let placement = if call.word(3) & 1 != 0 { Placement::MayMove } else { Placement::Fixed };
    call.request(Request::Mapping(MappingRequest::Remap { ea, new_len, placement }))
}

fn time(call: &Call<'_>) -> u64 {
    let seconds = clock::now(call.caller).as_secs();
    if let Some(address) = call.optional(0) {
        call.store_words(address, &[seconds as u32]);
    }
    seconds
}

fn gettimeofday(call: &Call<'_>) -> u64 {
    let now = clock::now(call.caller);
    if let Some(time) = call.optional(0) {
        call.store_words(time, &[now.as_secs() as u32, now.subsec_micros()]);
    }
    if let Some(zone) = call.optional(1) {
        call.store_words(zone, &[0, 0]);
    }
    0
}

fn nanosleep(call: &Call<'_>) -> Result<u64> {
    let request = call.load_words(call.optional(0).ok_or(Errno::FAULT)?);
    clock::nanosleep(call.caller, request.map(|word| (word as i32).into()), |left| {
        if let Some(address) = call.optional(1) {
            call.store_words(address, &[left.as_secs() as u32, left.subsec_nanos()]);
        }
    })
}
