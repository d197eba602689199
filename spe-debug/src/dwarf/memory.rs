//! Reads and writes memory as the program sees it, which for `__ea` data is through GCC's software cache.

use spe_abi::image::relocations;
use spe_isa::LS_SIZE;

use super::{AccessError, Address, Program, Target};

/// The size of a cache line, and of the tags of one set.
const LINE: u64 = 128;
const WAYS: u32 = 4;

impl Program {
    /// The local-store address of the byte at `ea`, if the cache holds it. A set's tags are three rows with a
    /// word for each way: the low halves of the addresses, the high halves, and pointers to the lines.
    fn cached(&self, target: &dyn Target, ea: u64) -> Option<u32> {
        let tags = self.image().symbol("__cache_tag_array")?.address;
        let set_mask = self.image().symbol("__cache_tag_array_size")?.address.checked_sub(LINE as u32)?;
        let set = tags.wrapping_add(ea as u32 & set_mask);
        (0..WAYS).find_map(|way| {
            let [low, high, line] =
                [0, 1, 2].map(|row| target.word(set.wrapping_add(4 * (row * WAYS + way))));
            let holds = u64::from(high) << 32 | u64::from(low) == ea - ea % LINE;
            (holds && line != 0).then(|| line.wrapping_add((ea % LINE) as u32))
        })
    }

    pub(crate) fn read(
        &self,
        target: &dyn Target,
        address: Address,
        bytes: &mut [u8],
    ) -> Result<(), AccessError> {
        match address {
            Address::Local(address) => target.read_ls(within_local_store(address, bytes.len())?, bytes),
            Address::Main(ea) => {
                for (ea, range) in lines(ea, bytes.len()) {
                    match self.cached(target, ea) {
                        Some(copy) => target.read_ls(copy, &mut bytes[range]),
                        None => target.read_main(ea, &mut bytes[range])?,
                    }
                }
            }
        }
        Ok(())
    }

    pub(crate) fn write(
        &self,
        target: &mut dyn Target,
        address: Address,
        bytes: &[u8],
    ) -> Result<(), AccessError> {
        match address {
            Address::Local(address) => target.write_ls(within_local_store(address, bytes.len())?, bytes),
            Address::Main(ea) => {
                target.write_main(ea, bytes)?;
                lines(ea, bytes.len()).try_for_each(|(ea, range)| match self.cached(target, ea) {
                    Some(copy) => target.write_ls(copy, &bytes[range]),
                    None => Ok(()),
                })
            }
        }
    }

    /// The effective address of the program's file, recovered from a relocation that the loader has applied.
    pub(super) fn file_ea(&self, target: &dyn Target) -> Option<u64> {
        let loaded = relocations(self.image()).iter().filter_map(|relocation| {
            let (section, address) = self.image().sections().iter().find_map(|section| {
                let within = (relocation.place.start as u32).checked_sub(section.file_offset?)?;
                (within < section.size).then_some((section, section.address?.wrapping_add(within)))
            })?;
            Some((relocation, section.writable, address))
        });
        let (relocation, _, address) = loaded.min_by_key(|&(_, writable, _)| writable)?;
        let mut bytes = [0; 8];
        target.read_ls(address, &mut bytes[8 - relocation.place.len()..]);
        u64::from_be_bytes(bytes).checked_sub(relocation.addend as u64)
    }
}

/// Refuses a range beyond local store. The chip would wrap it, but it is more useful to show it as a bad
/// pointer.
fn within_local_store(address: u32, size: usize) -> Result<u32, AccessError> {
    let fits = u64::from(address) + size as u64 <= LS_SIZE.into();
    fits.then_some(address).ok_or(AccessError::Memory(Address::Local(address.max(LS_SIZE))))
}

/// Splits `size` bytes at `ea` at the boundaries of cache lines.
fn lines(ea: u64, size: usize) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, ea) = (done, ea.wrapping_add(done as u64));
        done = size.min(start + (LINE - ea % LINE) as usize);
        (start < size).then_some((ea, start..done))
    })
}
