//! SPU executables in the program's memory: opening them, and loading them into local store.

use std::sync::Arc;

use rustix::io::Errno;
use spe_abi::load::Links;
use spe_sim::Ea;

use super::Library;
use super::context::Context;
use crate::host::Arg::{Bytes, Int};
use crate::host::Libc;
use crate::{Result, lock, print_error};

/// The indices of `elf_image` and `toe_shadow` in `spe_program_handle_t`.
const IMAGE_MEMBER: usize = 1;
const TOE_MEMBER: usize = 2;

/// A file that `spe_image_open` mapped.
pub(super) struct Mapping {
    address: u64,
    len: u64,
}

impl Library {
    pub(super) fn open_image(&self, libc: Libc<'_>, path: u64) -> Result<u64> {
        let path = self.process.load_string(path)?;
        let flags = libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK;
        let fd = libc.int("open64", &mut [Bytes(&path), Int(flags)])? as i32;
        let mapping = map_executable(libc, fd);
        libc.call("close", &mut [Int(fd)])?;
        let Mapping { address, len } = mapping?;
        self.describe_mapping(libc, Mapping { address, len }).inspect_err(|_| _ = libc.unmap(address, len))
    }

    fn describe_mapping(&self, libc: Libc<'_>, mapping: Mapping) -> Result<u64> {
        let Mapping { address, len } = mapping;
        let image = self.kernel.read_image(address, Some(len)).map_err(|_| Errno::INVAL)?;
        // A `.toe` entry that names a host symbol needs a linker, so such a program must be embedded.
        if image.toe().iter().any(|entry| entry.host_symbol.is_some()) {
            return Err(Errno::INVAL);
        }
        let word = self.process.abi.word_size();
        let handle = self.images.insert(libc, Arc::new(mapping))?;
        self.process.store(handle, 4, 3 * word as u64)?;
        self.process.store(handle + (IMAGE_MEMBER * word) as u64, word, address).map(|()| handle)
    }

    pub(super) fn close_image(&self, libc: Libc<'_>, handle: u64) -> Result<u64> {
        let mapping = self.images.remove(libc, handle).map_err(|_| Errno::INVAL)?;
        libc.unmap(mapping.address, mapping.len)
    }

    pub(super) fn load_program(&self, context: &Context, handle: u64) -> Result<u64> {
        let member = |index| self.process.load_member(handle, index).map_err(|_| Errno::INVAL);
        let (address, shadow) = (member(IMAGE_MEMBER)?, member(TOE_MEMBER)?);
        let reject = |cause: String| {
            print_error(format_args!("cannot load the SPU program at {address:#x}: {cause}"));
            Errno::INVAL
        };
        let image = self.kernel.read_image(address, None).map_err(reject)?;
        let mut links = Links::default();
        links.image = Some(Ea(address));
        if shadow != 0 {
            let entry = |index| self.process.load(shadow.wrapping_add(16 * index), 8).map(Ea);
            links.toe = (0..image.toe().len() as u64).map(entry).collect::<Result<_>>()?;
        }
        // The SPU fetches `__ea` variables from this copy of the file, so the pointers among them are
        // relocated in place.
        let relocated = image.relocated(Ea(address));
        if *relocated != *image.bytes() {
            for (offset, (&new, &old)) in (address..).zip(relocated.iter().zip(image.bytes())) {
                if new != old {
                    self.process
                        .memory
                        .write(offset, &[new])
                        .map_err(|_| reject("it is read-only".into()))?;
                }
            }
        }
        let mut spe = context.core.stopped_spe().ok_or(Errno::BUSY)?;
        spe.load_linked(&image, &links).map_err(|error| reject(error.to_string()))?;
        *lock(&context.entry) = image.entry();
        Ok(0)
    }
}

fn map_executable(libc: Libc<'_>, fd: i32) -> Result<Mapping> {
    let [_, _, mode, _, _, _, _, size, ..] = libc.file_status(fd)?;
    if mode & 0o111 == 0 {
        return Err(Errno::ACCESS);
    }
    if mode & libc::S_IFMT != libc::S_IFREG {
        return Err(Errno::INVAL);
    }
    let address = libc.map_low(size.into(), libc::PROT_READ | libc::PROT_WRITE, fd)?;
    Ok(Mapping { address, len: size.into() })
}
