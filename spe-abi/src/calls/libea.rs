//! Class 0x2105: libea's heap in effective-address memory.

use rustix::io::Errno;

use super::Result;
use super::call::{Call, Reply, store};
use super::memory::EaMemory;

/// Enough for any DMA transfer.
const ALIGNMENT: u64 = 16;

pub(super) fn serve(call: &Call<'_>, opcode: u8) -> Reply {
    let memory = call.caller.memory;
    let (first, second) = (call.doubleword(0), call.doubleword(1));
    let result = match opcode {
        1 /* calloc */ => allocate(memory, first.saturating_mul(second), ALIGNMENT),
        2 /* free */ => {
            memory.free(first);
            return Reply::nothing(Ok(0));
        }
        3 /* malloc */ => allocate(memory, first, ALIGNMENT),
        4 /* realloc */ => realloc(memory, first, second),
        5 /* posix_memalign */ => {
            return Reply::word(posix_memalign(call).map_or_else(Errno::raw_os_error, |()| 0) as u32, None);
        }
        _ => return Reply::int(Err(Errno::NOSYS)),
    };
    Reply::doubleword(result, 0)
}

fn allocate(memory: &(impl EaMemory + ?Sized), size: u64, align: u64) -> Result<u64> {
    if size.max(align) > u32::MAX.into() {
        return Err(Errno::NOMEM);
    }
    memory.allocate(size.max(1), align).ok_or(Errno::NOMEM)
}

/// Replaces the block at `old` by a new one with the same contents.
pub(super) fn move_block(memory: &(impl EaMemory + ?Sized), old: u64, size: u64) -> Result<u64> {
    let len = memory.allocated_size(old).ok_or(Errno::INVAL)?.min(size);
    let (new, mut buffer) = (allocate(memory, size, ALIGNMENT)?, [0; 4096]);
    for offset in (0..len).step_by(buffer.len()) {
        let part = &mut buffer[..(len - offset).min(4096) as usize];
        // Only a program that frees a block on one SPE while it resizes it on another fails here.
        if !(memory.read(old + offset, part) && memory.write(new + offset, part)) {
            break;
        }
    }
    memory.free(old);
    Ok(new)
}

fn realloc(memory: &dyn EaMemory, old: u64, size: u64) -> Result<u64> {
    match (old, size) {
        (0, _) => allocate(memory, size, ALIGNMENT),
        (_, 0) => memory.free(old).then_some(0).ok_or(Errno::INVAL),
        _ if size > u32::MAX.into() => Err(Errno::NOMEM),
        _ => memory.reallocate(old, size),
    }
}

fn posix_memalign(call: &Call<'_>) -> Result<()> {
    let align = call.doubleword(1);
    if !align.is_power_of_two() || align < 4 {
        return Err(Errno::INVAL);
    }
    let ea = allocate(call.caller.memory, call.doubleword(2), align.max(ALIGNMENT))?;
    store(call.ls, call.word(0), &ea.to_be_bytes()[8 - call.caller.memory.pointer_size()..]);
    Ok(())
}
