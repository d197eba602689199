//! Where a program starts if it has no `_start`.

use std::collections::HashSet;

use super::Assembly;
use super::error::{Cause, Result};
use crate::executable::Contents;
use crate::{Cpu, Instruction, LS_SIZE, Op};

/// Sets up the ABI's stack, calls `main` with the three arguments that the loader gave, and exits with its
/// result. The status is a field of `stop`, so that instruction is made on the stack.
pub(super) const START_CODE: &str = r#"
        .section .text.start_code, "ax"
        .balign 4
        .global _start
        .type   _start, @function
_start: il      $0, 0
        ila     $1, __stack
        stqd    $0, 0($1)
        stqd    $1, -32($1)
        ai      $1, $1, -32
        stqd    $0, 16($1)
        ila     $2, _end            # Word 1 of the stack pointer is the space left.
        sf      $2, $2, $1
        fsmbi   $6, 0x0f00
        selb    $1, $1, $2, $6
        brsl    $0, main
        andi    $3, $3, 0xff
        iohl    $3, 0x2000
        stqd    $3, 16($1)
        ai      $3, $1, 16
        sync
        bi      $3
        .size   _start, . - _start
"#;

/// The deepest chain of calls that is followed.
const MAX_CALLS: usize = 64;

/// Follows direct branches and calls.
struct Walk<'a> {
    program: &'a Assembly,
    /// Every instruction that has been reached.
    reached: HashSet<u32>,
    /// The functions that are known to return.
    returning: HashSet<u32>,
}

impl Walk<'_> {
    fn instruction(&self, address: u32) -> Option<Instruction> {
        let word = self.program.memory.get(address as usize..)?.first_chunk()?;
        Instruction::decode(u32::from_be_bytes(*word), Cpu::Edp)
    }

    /// Whether the code at `start` can return, that is, reach a branch to the link register that it was called with.
    fn returns(&mut self, start: u32, depth: usize) -> bool {
        let mut pending = vec![start];
        let mut returns = false;
        while let Some(address) = pending.pop() {
            let Some(instruction) = self.instruction(address).filter(|_| self.reached.insert(address)) else {
                continue;
            };
            let op = instruction.op();
            let base = if matches!(op, Op::Bra | Op::Brasl) { 0 } else { address };
            let (next, target) = (address + 4, base.wrapping_add_signed(instruction.i16() * 4) % LS_SIZE);
            match op {
                Op::Br | Op::Bra => pending.push(target),
                Op::Brz | Op::Brnz | Op::Brhz | Op::Brhnz => pending.extend([next, target]),
                Op::Brsl | Op::Brasl if instruction.rt() == 0 => {
                    if self.returning.contains(&target)
                        || depth < MAX_CALLS && self.returns(target, depth + 1)
                    {
                        pending.push(next);
                    }
                }
                Op::Bi => returns |= instruction.ra() == 0,
                Op::Biz | Op::Binz | Op::Bihz | Op::Bihnz => {
                    returns |= instruction.ra() == 0;
                    pending.push(next);
                }
                // The word after a library call is its argument.
                Op::Stop if instruction.stop_code() >> 8 == 0x21 => pending.push(next + 4),
                Op::Stop | Op::Stopd | Op::Iret => {}
                // Once the code has set the link register itself, a branch to it is no return to the caller.
                Op::Il | Op::Ila | Op::Ilhu | Op::Lqr | Op::Lqa | Op::Rdch if instruction.rt() == 0 => {}
                _ => pending.push(next),
            }
        }
        if returns {
            self.returning.insert(start);
        }
        returns
    }
}

impl Assembly {
    fn walk(&self) -> Walk<'_> {
        Walk { program: self, reached: HashSet::new(), returning: HashSet::new() }
    }

    fn is_code(&self, address: u32) -> bool {
        let mut code = self.sections.iter().filter(|section| section.contents == Contents::Code);
        code.any(|section| (section.address..section.end()).contains(&address))
    }

    /// Whether it has a `main` and no start code of its own, which may lie before `main` without a label.
    pub(super) fn needs_start_code(&self) -> Result<bool> {
        let main = self.symbol("main").filter(|&main| self.is_code(main) && self.symbol("_start").is_none());
        let Some(main) = main else { return Ok(false) };
        let is_named =
            self.symbols.iter().any(|symbol| symbol.section.is_some() && symbol.value == self.entry);
        let mut walk = self.walk();
        let never_returns = self.is_code(self.entry) && !walk.returns(self.entry, 0);
        if main != self.entry && never_returns && (!is_named || walk.reached.contains(&main)) {
            return Ok(false);
        }
        let for_the_c_library = [".init", ".fini", ".init_array", ".fini_array", ".ctors", ".dtors"];
        match self.sections.iter().find(|it| it.size > 0 && for_the_c_library.contains(&it.name.as_str())) {
            Some(section) => Err(Cause::Constructors(section.name.clone())),
            None => Ok(true),
        }
    }

    /// Why starting at the first instruction cannot work, if there is no `_start`.
    pub(super) fn entry_problem(&self) -> Option<Cause> {
        if self.symbol("_start").is_some() || self.memory.is_empty() {
            None
        } else if !self.is_code(self.entry) {
            Some(Cause::NoEntry("`.text` is empty"))
        } else {
            let returns = self.walk().returns(self.entry, 0);
            returns
                .then_some(Cause::NoEntry("the code at the start of `.text` returns, but nothing calls it"))
        }
    }
}
