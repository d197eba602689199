//! The system calls on files that need more conversion than a change of layout.

use libc::*;
use rustix::io::Errno;

use super::Arguments;
use super::conversion::Access::{Read, Write};
use super::conversion::{Conversion, SPU, count};
use super::formats::IOVEC;
use super::layout::Layout;
use crate::Result;
use crate::host::Abi;
use crate::host::Arg::{Int, Word};
use crate::host::services::MOVED_OPEN_FLAGS;

impl Conversion<'_> {
    /// `fstatat`, by way of `statx`, whose structure has the same members on every host.
    pub(super) fn stat(&mut self, directory: i32, path: Option<u64>, to: u64, flags: i32) -> Result<u64> {
        let status = self.push_bytes(&[0; 256])?;
        let path = path.map_or_else(|| self.push_bytes(b""), Ok)?;
        let wanted = Word(STATX_BASIC_STATS.into());
        self.libc.int("statx", &mut [Int(directory), Word(path), Int(flags), wanted, Word(status)])?;
        let [_, block_size, _, links, user, group, mode, inode, size, blocks] =
            self.load(self.abi, status, "iiq3ih3q")?;
        let time = |offset| self.load::<2>(self.abi, status + offset, "qi");
        let device = |offset| {
            self.load(self.abi, status + offset, "2i")
                .map(|[major, minor]| makedev(major as u32, minor as u32))
        };
        let members = [device(136)?, inode, links, mode, user, group, device(128)?, size, block_size, blocks];
        let times = [time(64)?, time(112)?, time(96)?];
        self.store(to, "3q3i13q", &[&members[..], times.as_flattened()].concat()).map(|()| 0)
    }

    /// `getdents` and `getdents64`. An entry has the same size in both, so both are made as `getdents64`.
    pub(super) fn read_directory(&mut self, call: c_long, arguments: Arguments) -> Result<u64> {
        /// The start of an entry: the inode, the position and the entry's length. The type and the name
        /// follow.
        const HEAD: &str = "qqh";
        const HEAD_SIZE: usize = 18;
        let len = self.host_call(SYS_getdents64, arguments)?;
        let (mut bytes, mut start) = (self.read(arguments[1], len)?, 0);
        let (native, spu) = (Layout::new(HEAD, self.abi), Layout::new(HEAD, SPU));
        while let Some(head) = bytes.get(start..start + native.size).map(|head| native.decode(head)) {
            let end = start + (head[2] as usize).max(native.size);
            let entry = bytes.get_mut(start..end).ok_or(Errno::IO)?;
            entry[..HEAD_SIZE].copy_from_slice(&spu.encode(&head)[..HEAD_SIZE]);
            if call == SYS_getdents {
                // `getdents` puts the type after the name.
                entry[HEAD_SIZE..].rotate_left(1);
            }
            start = end;
        }
        self.write(arguments[1], &bytes).map(|()| len)
    }

    pub(super) fn fcntl(&mut self, [fd, mut command, mut argument, ..]: Arguments) -> Result<u64> {
        const F_SETOWN_EX: i32 = 15;
        const F_GETOWN_EX: i32 = 16;
        const FLOCK: &str = "hhqqi";
        let given = command as i32;
        match given {
            F_SETFL => argument = self.services.open_flags(argument as u32) as u64,
            // On 32-bit PowerPC, `F_GETLK64`, `F_SETLK64` and `F_SETLKW64` take the SPU's structure as it is.
            F_GETLK | F_SETLK | F_SETLKW if self.abi == Abi::PowerPc32 => command += 7,
            F_GETLK | F_OFD_GETLK => self.output(&mut argument, FLOCK)?,
            F_SETLK | F_SETLKW | F_OFD_SETLK | F_OFD_SETLKW => self.input(&mut argument, FLOCK)?,
            F_SETOWN_EX => self.input(&mut argument, "2i")?,
            F_GETOWN_EX => self.output(&mut argument, "2i")?,
            _ => {}
        }
        let result = self.host_call(SYS_fcntl, [fd, command, argument, 0, 0, 0])? as i32;
        if given != F_GETFL || self.abi != Abi::X86_64 {
            return Ok(result as u64);
        }
        let kept = MOVED_OPEN_FLAGS.iter().fold(result, |kept, (_, native)| kept & !native) as u32;
        let moved = MOVED_OPEN_FLAGS.iter().filter(|(_, native)| result & native != 0);
        Ok(moved.fold(kept, |all, (spu, _)| all | spu).into())
    }

    /// `read` or `write` on x86-64, where some descriptors carry numbers in the host's byte order.
    pub(super) fn transfer(&mut self, call: c_long, mut arguments: Arguments) -> Result<u64> {
        let [fd, buffer, len, ..] = &mut arguments;
        let kind = (*len >= 8).then(|| std::fs::read_link(format!("/proc/self/fd/{}", *fd as i32)));
        let access = if call == SYS_read { Write } else { Read };
        match kind.and_then(Result::ok).as_ref().and_then(|kind| kind.to_str()) {
            Some("anon_inode:[eventfd]" | "anon_inode:[timerfd]") => {
                self.convert_array(buffer, "q", 1, access)?
            }
            Some("anon_inode:[signalfd]") => {
                self.convert_array(buffer, "12i4qhhiqi28b", *len / 128, access)?
            }
            _ => {}
        }
        self.host_call(call, arguments)
    }

    /// The format of the `file_handle` at `address`, whose first member is the length of its trailing bytes.
    pub(super) fn file_handle(&self, address: u64) -> Result<String> {
        const MAX_HANDLE_SIZE: u64 = 128;
        let [len] = self.load(SPU, address, "i")?;
        if len <= MAX_HANDLE_SIZE { Ok(format!("2i{len}b")) } else { Err(Errno::INVAL) }
    }

    /// `io_submit`. A completion identifies its request by address, so each request is converted in place and
    /// restored afterwards.
    pub(super) fn submit_requests(&mut self, [context, requests, list, ..]: Arguments) -> Result<u64> {
        const IOCB: &str = "2qhhi4q2i";
        const VECTOR_OPERATIONS: [u64; 2] = [7, 8];
        let mut submitted = 0;
        for address in self.load_array(SPU, list, "p", count(requests))? {
            let mut submit = || {
                let original: [u64; 11] = self.load(SPU, address, IOCB)?;
                let mut request = original;
                let [_, _, operation, _, _, buffer, len, ..] = &mut request;
                if VECTOR_OPERATIONS.contains(operation) {
                    self.convert_array(buffer, IOVEC, *len, Read)?;
                }
                let list = self.push_struct("p", &[address])?;
                self.write(address, &Layout::new(IOCB, self.abi).encode(&request))?;
                let result = self.host_call(SYS_io_submit, [context, 1, list, 0, 0, 0]);
                self.store(address, IOCB, &original).and(result)
            };
            match submit() {
                Ok(_) => submitted += 1,
                Err(error) if submitted == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(submitted)
    }
}
