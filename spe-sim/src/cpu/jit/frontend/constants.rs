//! Recovers the constants of a unit that starts at a loop.
//!
//! The guest's compiler sets up masks, strides and addresses before a loop, and so outside such a unit.

use spe_isa::{Instruction, Op as Spu, Quad};

use super::Translator;
use crate::cpu::interp::compute;
use crate::cpu::jit::config::Pass;

/// How many instructions before the loop are searched.
const REACH: u32 = 256;

impl Translator<'_> {
    /// Whether this is the unit's entry, and `reg` seems to hold an immediate that the code before it loaded.
    pub(super) fn seems_constant(&self, reg: usize) -> bool {
        let (request, zero) = (self.request, Quad::ZERO);
        if self.pc != request.entry || !request.config.runs(Pass::Constants) {
            return false;
        }
        let before = (1..=REACH).map_while(|back| self.pc.checked_sub(4 * back));
        let mut code = before.filter_map(|pc| Instruction::decode(request.ls.fetch(pc), request.config.cpu));
        let current = request.spu.regs[reg];
        code.find(|instruction| instruction.writes() == Some(reg)).is_some_and(|last| {
            matches!(last.op(), Spu::Il | Spu::Ila | Spu::Ilh | Spu::Ilhu | Spu::Iohl | Spu::Fsmbi)
                && compute(last, zero, zero, current, &mut Default::default()) == Some(current)
        })
    }
}
