//! Copies and atomic swaps on memory that may be unmapped. A fault in them is returned as an error.

use std::arch::naked_asm;

use spe_sim::internal::Inaccessible;

const DONE: u32 = 0;
const DIFFERENT: u32 = 1;
const FAULTED: u32 = 2;
/// In place of a length, asks [`access`] to compare and swap.
const SWAP: usize = usize::MAX;
/// Every instruction of [`access`] that can fault lies within this many bytes of its start. The code that
/// returns [`FAULTED`] follows.
const GUARDED_BYTES: usize = 512;

/// Copies `len` bytes. A copy of 1, 2, 4 or 8 bytes is a single store, so a small DMA is atomic.
///
/// If `len` is [`SWAP`], it instead replaces the quadword at `to` by the one at `new`, provided that it
/// equals the one at `from`. It never touches the stack, so [`recover`] can resume any fault at the same
/// place.
#[unsafe(naked)]
unsafe extern "sysv64" fn access(to: *mut u8, from: *const u8, len: usize, new: *const u8) -> u32 {
    naked_asm!(
        "2:",
        "mov r8, rbx",
        "cmp rdx, 2048",
        "jae 7f",
        "cmp rdx, 64",
        "jb 4f",
        "3:",
        "movups xmm0, [rsi]",
        "movups xmm1, [rsi + 16]",
        "movups xmm2, [rsi + 32]",
        "movups xmm3, [rsi + 48]",
        "movups [rdi], xmm0",
        "movups [rdi + 16], xmm1",
        "movups [rdi + 32], xmm2",
        "movups [rdi + 48], xmm3",
        "add rsi, 64",
        "add rdi, 64",
        "sub rdx, 64",
        "cmp rdx, 64",
        "jae 3b",
        "4:",
        ".macro pieces size, move, register",
        "jmp 9f",
        "5:",
        "\\move \\register, [rsi]",
        "\\move [rdi], \\register",
        "add rsi, \\size",
        "add rdi, \\size",
        "sub rdx, \\size",
        "9:",
        "test rdx, rdx",
        "jz 6f",
        "cmp rdx, \\size",
        "jae 5b",
        ".endm",
        "pieces 16, movups, xmm0",
        "pieces 8, mov, rax",
        "pieces 4, mov, eax",
        "pieces 2, mov, ax",
        "pieces 1, mov, al",
        ".purgem pieces",
        "6:",
        "mov eax, {done}",
        "ret",
        "7:",
        "cmp rdx, -1",
        "je 8f",
        "mov rcx, rdx",
        "rep movsb",
        "mov eax, {done}",
        "ret",
        "8:",
        "mov rax, [rsi]",
        "mov rdx, [rsi + 8]",
        "mov rbx, [rcx]",
        "mov rcx, [rcx + 8]",
        "lock cmpxchg16b [rdi]",
        "mov rbx, r8",
        "je 6b",
        "mov eax, {different}",
        "ret",
        ".org 2b + {guarded_bytes}, 0xcc",
        "mov rbx, r8",
        "mov eax, {faulted}",
        "ret",
        done = const DONE,
        different = const DIFFERENT,
        faulted = const FAULTED,
        guarded_bytes = const GUARDED_BYTES,
    )
}

/// Copies between ranges that do not overlap.
///
/// # Safety
/// A handler of `SIGSEGV` and `SIGBUS` calls [`recover`], and no Rust reference covers `to`.
#[inline]
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, len: usize) -> Result<(), Inaccessible> {
    // SAFETY: an access to unmapped memory faults, and the caller's handler recovers from that.
    let result = unsafe { access(to, from, len, std::ptr::null()) };
    if result == DONE { Ok(()) } else { Err(Inaccessible) }
}

/// Atomically stores `new` in an aligned quadword if that holds `old`, and returns whether it did.
///
/// # Safety
/// As for [`copy`].
pub(crate) unsafe fn swap(target: *mut u8, old: &[u8; 16], new: &[u8; 16]) -> Result<bool, Inaccessible> {
    // SAFETY: as in `copy`.
    match unsafe { access(target, old.as_ptr(), SWAP, new.as_ptr()) } {
        FAULTED => Err(Inaccessible),
        result => Ok(result == DONE),
    }
}

/// For a signal handler. If the fault is in [`copy`] or [`swap`], makes that function return an error, and
/// returns `true`.
pub(crate) fn recover(context: &mut libc::ucontext_t) -> bool {
    let start = access as *const () as usize;
    let instruction = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    let is_guarded = (*instruction as usize).wrapping_sub(start) < GUARDED_BYTES;
    if is_guarded {
        *instruction = (start + GUARDED_BYTES) as i64;
    }
    is_guarded
}
