//! The allocator, on the runtime's heap.

use core::alloc::{GlobalAlloc, Layout};

// SAFETY: the back end's runtime defines them so, as a C library does.
unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut u8;
    fn free(block: *mut u8);
}

/// `malloc` gives whole quadwords.
const MALLOC_ALIGNMENT: usize = 16;

struct Heap;

#[cfg_attr(target_arch = "powerpc", global_allocator)]
#[allow(dead_code, reason = "the host has its own")]
static HEAP: Heap = Heap;

// SAFETY: a block comes from `malloc`. For a greater alignment it has that much more room, which leaves at least a
// quadword before the aligned address, where the block's own address is kept.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= MALLOC_ALIGNMENT {
            return malloc(layout.size());
        }
        let block = malloc(layout.size().saturating_add(layout.align()));
        if block.is_null() {
            return block;
        }
        let aligned = block.map_addr(|address| (address + 1).next_multiple_of(layout.align()));
        // SAFETY: as above.
        unsafe { aligned.cast::<*mut u8>().sub(1).write(block) };
        aligned
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller got `memory` from `alloc`, with this layout.
        unsafe {
            free(if layout.align() <= MALLOC_ALIGNMENT {
                memory
            } else {
                memory.cast::<*mut u8>().sub(1).read()
            })
        };
    }
}
