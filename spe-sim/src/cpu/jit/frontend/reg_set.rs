//! Sets of guest registers.

use crate::cpu::jit::ir::PASSED_REGS;

/// One bit for each guest register.
pub(super) type RegSet = u128;

pub(super) fn bit(reg: usize) -> RegSet {
    1 << reg
}

pub(super) fn members(mut set: RegSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let reg = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        reg
    })
}

pub(super) fn passed_regs() -> RegSet {
    PASSED_REGS.iter().fold(0, |set, &reg| set | bit(reg.into()))
}
