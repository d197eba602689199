//! Exit maps: where each guest register's value is at a side exit.

use spe_isa::Quad;

use super::Emitter;
use super::regalloc::Location;
use crate::cpu::jit::ir::{ExitId, Type, Value};
use crate::cpu::jit::speculation::Speculation;

/// Where a guest register's value is at a side exit.
#[derive(Clone, Copy, Debug)]
pub(super) enum ExitLocation {
    Xmm(u8),
    Slot(u32),
    /// A widened value in a register.
    Ymm(u8),
    /// A widened value in two spill slots.
    WideSlot(u32),
    /// The register file's copy of this guest register.
    Home(u8),
    /// An index into [`Emitted::constants`](super::Emitted::constants).
    Constant(u32),
}

/// How to rebuild the guest's state after a side exit.
pub(crate) struct ExitMap {
    pub(super) pc: u32,
    pub(super) uncounted: i32,
    pub(super) rolls_back: bool,
    pub(super) regs: Box<[(u8, ExitLocation)]>,
    /// A bit for each of `regs` that holds halved singles.
    halved: u128,
    pub(crate) speculation: Option<Speculation>,
    pub(crate) is_spin_wait: bool,
    /// The number of the block that has run before `pc`, and is not yet in the trace.
    pub(super) untraced: Option<u32>,
}

impl ExitMap {
    /// Doubles the singles that compiled code held halved, once `regs` has them.
    pub(super) fn restore_halved(&self, regs: &mut [Quad; 128]) {
        let double = |half: u32| if half << 1 == 0 { 0 } else { half + (1 << 23) };
        for &(reg, _) in self.regs.iter().filter(|&&(reg, _)| self.halved >> reg & 1 == 1) {
            regs[usize::from(reg)] = Quad::from_words(regs[usize::from(reg)].words().map(double));
        }
    }

    pub(crate) fn size(&self) -> usize {
        size_of::<ExitMap>() + size_of_val(&*self.regs)
    }
}

impl Emitter<'_> {
    /// Adds an exit map for the current allocation, and returns the number by which the code reports that
    /// exit.
    pub(super) fn add_exit_map(&mut self, exit: ExitId) -> u64 {
        let exit = &self.func.exits[exit as usize];
        let locate = |&(reg, value): &(u8, Value)| {
            let is_wide = self.func.type_of(value) == Type::Wide;
            let exit_location = match self.location(value) {
                Location::Reg(reg) if is_wide => ExitLocation::Ymm(reg),
                Location::Slot(slot) if is_wide => ExitLocation::WideSlot(slot),
                Location::Reg(reg) => ExitLocation::Xmm(reg),
                Location::Slot(slot) => ExitLocation::Slot(slot),
                Location::Home(reg) => ExitLocation::Home(reg),
                Location::Constant(_) | Location::Scratch => {
                    self.constants.extend(self.func.as_vector(value));
                    ExitLocation::Constant(self.constants.len() as u32 - 1)
                }
            };
            (reg, exit_location)
        };
        let regs = exit.regs.iter().map(locate).collect();
        self.exits.push(ExitMap {
            pc: exit.pc,
            uncounted: exit.uncounted,
            rolls_back: exit.rolls_back,
            regs,
            halved: exit.halved,
            speculation: exit.speculation,
            is_spin_wait: exit.is_spin_wait,
            untraced: exit.untraced.map(|index| self.unit + index),
        });
        u64::from(self.unit) << 32 | (self.exits.len() as u64 - 1)
    }
}
