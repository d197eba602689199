//! Emulates an x86-64 load or store that faulted on a mapped problem-state register.
//!
//! The fault supplies the address, so only the instruction's length, operand size and other operand are
//! decoded. Only the forms of `mov` that compilers use for `volatile` words are supported.

use std::sync::LazyLock;

use libc::{REG_R8, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};

use super::thread::errno;
use super::{LIBRARY, enter_with_fault_recovery};
use crate::call::Function;
use crate::print_error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operation {
    Load { register: usize },
    Store { register: usize },
    StoreConstant(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Access {
    operation: Operation,
    size: u64,
    len: u64,
}

/// Decodes a `mov`. `byte` reads the instruction at an offset, and is never asked for a byte past its end.
fn decode(byte: impl Fn(u64) -> Option<u8>) -> Option<Access> {
    let rex = byte(0).filter(|first| first & 0xF0 == 0x40);
    let at = u64::from(rex.is_some());
    let opcode = byte(at).filter(|opcode| [0x89, 0x8B, 0xC7].contains(opcode))?;
    let mod_rm = byte(at + 1)?;
    let has_sib = mod_rm & 7 == 4;
    let base = if has_sib { byte(at + 2)? } else { mod_rm } & 7;
    let displacement = match (mod_rm >> 6, base) {
        (0, 5) | (2, _) => 4,
        (0, _) => 0,
        (1, _) => 1,
        _ => return None,
    };
    let end = at + 2 + u64::from(has_sib) + displacement;
    let register = usize::from(mod_rm >> 3 & 7 | (rex.unwrap_or(0) & 4) << 1);
    let (operation, len) = match opcode {
        0x8B => (Operation::Load { register }, end),
        0x89 => (Operation::Store { register }, end),
        _ => {
            let constant = [byte(end)?, byte(end + 1)?, byte(end + 2)?, byte(end + 3)?];
            (Operation::StoreConstant(i32::from_le_bytes(constant)), end + 4)
        }
    };
    Some(Access { operation, size: if rex.unwrap_or(0) & 8 == 0 { 4 } else { 8 }, len })
}

/// The index in `gregs` of the register that the instruction encodes as `register`.
fn slot(register: usize) -> usize {
    let legacy = [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
    legacy.get(register).map_or_else(|| REG_R8 as usize + register - 8, |&slot| slot as usize)
}

/// Emulates the faulting instruction if `address` is in a problem-state area, and returns whether it did.
pub(super) fn emulate_access(context: &mut libc::ucontext_t, address: u64) -> bool {
    // This test comes first and takes no lock: any other fault may have occurred with a lock held or the
    // stack exhausted.
    if !LazyLock::get(&LIBRARY).is_some_and(|library| library.is_register(address)) {
        return false;
    }
    let registers = &mut context.uc_mcontext.gregs;
    let start = registers[REG_RIP as usize] as u64;
    let fetch = |offset| LIBRARY.kernel.process.load(start + offset, 1).ok().map(|byte| byte as u8);
    let Some(Access { operation, size, len }) = (start != address).then(|| decode(fetch)).flatten() else {
        print_error(format_args!(
            "the instruction at {start:#x} uses the problem-state register at {address:#x}, but is no plain load or store\n  \
             help: copy the register to or from a variable, through a pointer to a volatile unsigned int"
        ));
        return false;
    };
    // SAFETY: it is this thread's variable.
    let saved_errno = unsafe { errno().replace(0) };
    // The access may start a proxy DMA, which can fault in turn.
    let load = || enter_with_fault_recovery(Function::LoadRegister, &[address, size]) as i64;
    let store =
        |value: i64| _ = enter_with_fault_recovery(Function::StoreRegister, &[address, size, value as u64]);
    match operation {
        Operation::Load { register } => registers[slot(register)] = load(),
        Operation::Store { register } => store(registers[slot(register)]),
        Operation::StoreConstant(value) => store(value.into()),
    }
    // SAFETY: as above.
    let done = unsafe { errno().replace(saved_errno) } == 0;
    if done {
        registers[REG_RIP as usize] += len as i64;
    }
    done
}

#[cfg(test)]
mod tests {
    use super::Operation::{Load, Store, StoreConstant};
    use super::{Access, Operation, decode};

    #[test]
    fn each_form_of_mov_gives_its_operand_size_and_length() {
        let cases: [(&str, &[u8], Operation, u64); 7] = [
            ("mov eax, [rdi]", &[0x8B, 0x07], Load { register: 0 }, 4),
            ("mov r9d, [r12 + 4]", &[0x45, 0x8B, 0x4C, 0x24, 0x04], Load { register: 9 }, 4),
            ("mov ecx, [0x40004004]", &[0x8B, 0x0C, 0x25, 0x04, 0x40, 0x00, 0x40], Load { register: 1 }, 4),
            ("mov [rbx + 0x104], esi", &[0x89, 0xB3, 0x04, 0x01, 0x00, 0x00], Store { register: 6 }, 4),
            ("mov [rbp + 8], rdx", &[0x48, 0x89, 0x55, 0x08], Store { register: 2 }, 8),
            ("mov [rax + rcx * 4], edx", &[0x89, 0x14, 0x88], Store { register: 2 }, 4),
            ("mov dword [rax + 12], -2", &[0xC7, 0x40, 0x0C, 0xFE, 0xFF, 0xFF, 0xFF], StoreConstant(-2), 4),
        ];
        for (text, bytes, operation, size) in cases {
            let expected = Access { operation, size, len: bytes.len() as u64 };
            assert_eq!(decode(|offset| Some(bytes[offset as usize])), Some(expected), "{text}");
        }
    }

    #[test]
    fn an_instruction_that_computes_is_refused() {
        let add_to_memory = [0x01, 0x07];
        assert_eq!(decode(|offset| add_to_memory.get(offset as usize).copied()), None);
    }
}
