//! The system calls on sockets: addresses, options and messages.

use std::time::{Duration, Instant};

use libc::*;
use rustix::io::Errno;

use super::Arguments;
use super::conversion::Access::{Read, Write};
use super::conversion::{Conversion, SPU, count};
use super::formats::{IOVEC, TIME};
use super::layout::Layout;
use crate::Result;
use crate::host::Abi;

/// The size of `sockaddr_storage`.
const MAX_ADDRESS: u64 = 128;
const MSGHDR: &str = "pi4pi";
/// The SPU's `mmsghdr` is a `msghdr` and then the number of bytes.
const MSGHDR_SIZE: u64 = 56;
const MMSGHDR_SIZE: u64 = 64;
const CMSGHDR: &str = "pii";

/// Byte-swaps the members of a socket address that are in host byte order. `from` is the ABI that wrote it.
fn reverse_address(bytes: &mut [u8], from: Abi) {
    let Some(family) = bytes.get(..2).map(|family| from.decode(family) as i32) else { return };
    let members: &[_] = match family {
        AF_INET6 => &[0..2, 24..28],
        AF_NETLINK => &[0..2, 4..8, 8..12],
        AF_PACKET => &[0..2, 4..8, 8..10],
        _ => &[0..2, 0..0],
    };
    for member in members {
        bytes.get_mut(member.clone()).map(<[u8]>::reverse);
    }
}

/// Converts control messages from one ABI's layout to another's. Their data are `int`s, or addresses in
/// network order.
fn convert_control(mut bytes: &[u8], from: Abi, to: Abi) -> Vec<u8> {
    let (read, written, mut converted) = (Layout::new(CMSGHDR, from), Layout::new(CMSGHDR, to), Vec::new());
    while let Some(&[len, level, kind]) = bytes.get(..read.size).map(|head| read.decode(head)).as_deref()
        && let Some(data) = bytes.get(read.size..len as usize)
    {
        let format = match (level as i32, kind as i32, data.len()) {
            (SOL_SOCKET, SO_TIMESTAMP | SO_TIMESTAMPNS, _) => TIME,
            (SOL_SOCKET, ..) | (.., 4) => "i",
            (IPPROTO_IP, IP_PKTINFO, _) => "i8b",
            (IPPROTO_IPV6, IPV6_PKTINFO, _) => "16bi",
            _ => "b",
        };
        let data = Layout::new(format, to).encode(&Layout::new(format, from).decode(data));
        converted.extend(written.encode(&[(written.size + data.len()) as u64, level, kind]));
        converted.extend(data);
        converted.resize(converted.len().next_multiple_of(to.word_size()), 0);
        bytes = bytes.get((len as usize).next_multiple_of(from.word_size())..).unwrap_or_default();
    }
    converted
}

impl Conversion<'_> {
    /// Returns the PowerPC number and the arguments of the call that a `socketcall` stands for.
    pub(super) fn unpack_socketcall(&self, operation: u64, arguments: u64) -> Result<(u64, Arguments)> {
        /// For each operation, the number of the equivalent system call and its count of arguments.
        #[rustfmt::skip]
        const OPERATIONS: [(u64, u64); 20] = [
            (326, 3), (327, 3), (328, 3), (329, 2), (330, 3), (331, 3), (332, 3), (333, 4), (334, 4), (336, 4),
            (335, 6), (337, 6), (338, 2), (339, 5), (340, 5), (341, 3), (342, 3), (344, 4), (343, 5), (349, 4),
        ];
        let &(number, count) =
            OPERATIONS.get((operation as u32 as usize).wrapping_sub(1)).ok_or(Errno::INVAL)?;
        let given = self.load_array(SPU, arguments, "p", count)?;
        Ok((number, std::array::from_fn(|index| given.get(index).copied().unwrap_or(0))))
    }

    /// Converts an address that the call reads.
    pub(super) fn socket_address(&mut self, pointer: &mut u64, len: u64) -> Result<()> {
        if *pointer != 0 && self.abi == Abi::X86_64 {
            let mut bytes = self.read(*pointer, count(len).min(MAX_ADDRESS))?;
            reverse_address(&mut bytes, SPU);
            *pointer = self.push_bytes(&bytes)?;
        }
        Ok(())
    }

    /// Converts an address that a call has written.
    fn restore_address(&self, pointer: u64, len: u64) -> Result<()> {
        if pointer == 0 || self.abi != Abi::X86_64 {
            return Ok(());
        }
        let mut bytes = self.read(pointer, len)?;
        reverse_address(&mut bytes, self.abi);
        self.write(pointer, &bytes)
    }

    /// Makes a call that writes an address at argument `index`, and its length at the next.
    pub(super) fn call_returning_address(
        &mut self,
        call: c_long,
        mut arguments: Arguments,
        index: usize,
    ) -> Result<u64> {
        if arguments[index] == 0 {
            return self.host_call(call, arguments);
        }
        let [capacity] = self.load(SPU, arguments[index + 1], "i")?;
        self.output(&mut arguments[index + 1], "i")?;
        let result = self.host_call(call, arguments)?;
        let [len] = self.load(self.abi, arguments[index + 1], "i")?;
        self.restore_address(arguments[index], len.min(capacity)).map(|()| result)
    }

    pub(super) fn send_to(&mut self, mut arguments: Arguments) -> Result<u64> {
        let [.., address, len] = &mut arguments;
        if *address != 0 {
            self.services.deny_in_sandbox()?;
        }
        self.socket_address(address, *len)?;
        self.host_call(SYS_sendto, arguments)
    }

    /// `setsockopt` and `getsockopt`.
    pub(super) fn socket_option(
        &mut self,
        call: c_long,
        [fd, level, name, value, len, _]: Arguments,
    ) -> Result<u64> {
        /// The options that PowerPC numbers from 16.
        const MOVED: [i32; 6] =
            [SO_RCVLOWAT, SO_SNDLOWAT, SO_RCVTIMEO, SO_SNDTIMEO, SO_PASSCRED, SO_PEERCRED];
        let is_moved = level as i32 == SOL_SOCKET && (16..22).contains(&(name as i32));
        let native_name = if is_moved { MOVED[name as u32 as usize - 16] } else { name as i32 };
        let [capacity] = if call == SYS_getsockopt { self.load(SPU, len, "i")? } else { [count(len)] };
        let format = match (level as i32, native_name, capacity) {
            (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO, _) => TIME,
            (SOL_SOCKET, SO_BINDTODEVICE | SO_PEERSEC, _) | (IPPROTO_TCP, TCP_CONGESTION, _) | (.., 0..4) => {
                "b"
            }
            (IPPROTO_IP, IP_MULTICAST_IF | IP_ADD_MEMBERSHIP | IP_DROP_MEMBERSHIP, 4 | 8) => "b",
            (IPPROTO_IP, IP_MULTICAST_IF | IP_ADD_MEMBERSHIP | IP_DROP_MEMBERSHIP, 12) => "8bi",
            (IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP | IPV6_DROP_MEMBERSHIP, _) => "16bi",
            (SOL_SOCKET, ..SO_ATTACH_FILTER | SO_TIMESTAMP..=SO_DOMAIN, _) | (.., 4) => "i",
            _ => {
                return self
                    .services
                    .cannot_convert(format!("socket option {name} of level {level}"), Errno::NOPROTOOPT);
            }
        };
        let [host_size, spu_size] = [self.abi, SPU].map(|abi| Layout::new(format, abi).size as u64);
        let (name, elements, mut value) =
            (if self.abi == Abi::X86_64 { native_name as u64 } else { name }, capacity / spu_size, value);
        self.convert_array(&mut value, format, elements, if call == SYS_getsockopt { Write } else { Read })?;
        if call == SYS_setsockopt {
            return self.host_call(call, [fd, level, name, value, elements * host_size, 0]);
        }
        let filled = self.push_struct("i", &[elements * host_size])?;
        self.host_call(call, [fd, level, name, value, filled, 0])?;
        let [filled] = self.load(self.abi, filled, "i")?;
        self.store(len, "i", &[filled / host_size * spu_size]).map(|()| 0)
    }

    pub(super) fn send_message(&mut self, [fd, header, flags, ..]: Arguments) -> Result<u64> {
        let mut members: [u64; 7] = self.load(SPU, header, MSGHDR)?;
        let [name, name_len, vectors, vector_count, control, control_len, _] = &mut members;
        if *name != 0 {
            self.services.deny_in_sandbox()?;
        }
        self.socket_address(name, *name_len)?;
        self.convert_array(vectors, IOVEC, *vector_count, Read)?;
        if *control_len != 0 {
            let converted = convert_control(&self.read(*control, *control_len)?, SPU, self.abi);
            (*control, *control_len) = (self.push_bytes(&converted)?, converted.len() as u64);
        }
        let header = self.push_struct(MSGHDR, &members)?;
        self.host_call(SYS_sendmsg, [fd, header, flags, 0, 0, 0])
    }

    pub(super) fn receive_message(&mut self, [fd, header, flags, ..]: Arguments) -> Result<u64> {
        let given: [u64; 7] = self.load(SPU, header, MSGHDR)?;
        let [name, name_capacity, vectors, vector_count, control, control_capacity, _] = given;
        let mut members = given;
        self.convert_array(&mut members[2], IOVEC, vector_count, Read)?;
        let copy = self.push_struct(MSGHDR, &members)?;
        let result = self.host_call(SYS_recvmsg, [fd, copy, flags, 0, 0, 0])?;
        let [_, name_len, _, _, _, control_len, mut flags] = self.load(self.abi, copy, MSGHDR)?;
        self.restore_address(name, name_len.min(name_capacity))?;
        let mut converted = convert_control(&self.read(control, control_len)?, self.abi, SPU);
        if converted.len() as u64 > control_capacity.next_multiple_of(8) {
            flags |= MSG_CTRUNC as u64;
        }
        converted.truncate(control_capacity as usize);
        self.write(control, &converted)?;
        let members = [name, name_len, vectors, vector_count, control, converted.len() as u64, flags];
        self.store(header, MSGHDR, &members).map(|()| result)
    }

    /// `sendmmsg` and `recvmmsg`. As in Linux, the time-out is checked only after each message.
    pub(super) fn transfer_messages(
        &mut self,
        call: c_long,
        [fd, headers, len, flags, timeout, _]: Arguments,
    ) -> Result<u64> {
        let timeout =
            (call == SYS_recvmmsg && timeout != 0).then(|| self.load(SPU, timeout, TIME)).transpose()?;
        let timeout = timeout.map(|[seconds, nanoseconds]| {
            Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanoseconds))
        });
        let (single, start) = (if call == SYS_sendmmsg { SYS_sendmsg } else { SYS_recvmsg }, Instant::now());
        let mut done = 0;
        while done < count(len) && (done == 0 || timeout.is_none_or(|timeout| start.elapsed() < timeout)) {
            let no_wait = if done != 0 && flags as i32 & MSG_WAITFORONE != 0 { MSG_DONTWAIT } else { 0 };
            let (header, flags) =
                (headers.wrapping_add(done * MMSGHDR_SIZE), flags as i32 & !MSG_WAITFORONE | no_wait);
            match self.call(single, [fd, header, flags as u64, 0, 0, 0]) {
                Ok(bytes) => self.store(header + MSGHDR_SIZE, "i", &[bytes])?,
                Err(error) if done == 0 => return Err(error),
                Err(_) => break,
            }
            done += 1;
        }
        Ok(done)
    }
}
