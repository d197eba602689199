//! Class 0x2105: libea's heap in effective-address memory.

use rustix::io::Errno;

use super::call::{Call, Reply, store};
use super::{EaMemory, Result};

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

pub(super) fn allocate(memory: &dyn EaMemory, size: u64, align: u64) -> Result<u64> {
    if size.max(align) > u32::MAX.into() {
        return Err(Errno::NOMEM);
    }
    memory.allocate(size.max(1), align).ok_or(Errno::NOMEM)
}

/// Copies between two blocks that do not overlap.
pub(super) fn copy(memory: &dyn EaMemory, from: u64, to: u64, len: u64) {
    let mut buffer = [0; 4096];
    for offset in (0..len).step_by(buffer.len()) {
        let part = &mut buffer[..(len - offset).min(4096) as usize];
        // Only a program that frees a block on one SPE while it resizes it on another gets here.
        if !(memory.read(from + offset, part) && memory.write(to + offset, part)) {
            return;
        }
    }
}

fn realloc(memory: &dyn EaMemory, old: u64, size: u64) -> Result<u64> {
    if old == 0 {
        return allocate(memory, size, ALIGNMENT);
    }
    let old_size = memory.allocated_size(old).ok_or(Errno::INVAL)?;
    let new = if size == 0 { 0 } else { allocate(memory, size, ALIGNMENT)? };
    copy(memory, old, new, old_size.min(size));
    memory.free(old);
    Ok(new)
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
