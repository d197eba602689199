//! The program's own loads and stores of mapped problem-state registers.

use rustix::io::Errno;
use spe_sim::SpeHandle;

use crate::Result;
use crate::host::Abi;

/// A load of 1, 2, 4 or 8 bytes at `offset`. A load of 8 reads two registers, and the first gives the upper
/// half.
pub(crate) fn load(spe: &SpeHandle, abi: Abi, offset: u32, size: usize) -> Result<u64> {
    prepare(spe, offset, size)?;
    let word = spe.read_register(offset & !3);
    if size == 8 {
        return Ok(u64::from(word) << 32 | u64::from(spe.read_register(offset + 4)));
    }
    let mut bytes = [0; 4];
    abi.encode(word.into(), &mut bytes);
    // The SPE that the program is polling may be waiting for the CPU.
    std::thread::yield_now();
    Ok(abi.decode(&bytes[offset as usize % 4..][..size]))
}

/// A store of 4 or 8 bytes.
pub(crate) fn store(spe: &SpeHandle, offset: u32, size: usize, value: u64) -> Result<u64> {
    prepare(spe, offset, size)?;
    match size {
        4 => spe.write_register(offset, value as u32),
        8 => {
            spe.write_register(offset, (value >> 32) as u32);
            spe.write_register(offset + 4, value as u32);
        }
        _ => return Err(Errno::FAULT),
    }
    Ok(0)
}

fn prepare(spe: &SpeHandle, offset: u32, size: usize) -> Result<()> {
    if !size.is_power_of_two() || size > 8 || !(offset as usize).is_multiple_of(size) {
        return Err(Errno::FAULT);
    }
    spe.await_reaction();
    Ok(())
}
