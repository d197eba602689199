//! Reads an SPU executable that lies in the program's memory.

use spe_abi::image::file_extent;
use spe_sim::Image;

use super::Kernel;

const HEADER_SIZE: u64 = 52;
const MAX_IMAGE_SIZE: u64 = 1 << 30;

impl Kernel {
    /// Reads an ELF file. An embedded one has no recorded `len`, so its headers decide how much to read.
    pub(crate) fn read_image(&self, address: u64, len: Option<u64>) -> Result<Image, String> {
        let limit = len.unwrap_or(MAX_IMAGE_SIZE);
        let mut bytes = Vec::new();
        let mut needed = HEADER_SIZE;
        while (bytes.len() as u64) < needed.min(limit) {
            let start = bytes.len();
            bytes.resize(needed.min(limit).min(2 * start as u64 + 0x10_0000) as usize, 0);
            let read = self.process.memory.read(address.wrapping_add(start as u64), &mut bytes[start..]);
            read.map_err(|_| "not all of it is readable memory")?;
            needed = file_extent(&bytes).unwrap_or(0);
        }
        Image::from_bytes(&bytes).map_err(|error| error.to_string())
    }
}
