//! The problem-state registers of contexts that have `SPE_MAP_PS`.
//!
//! They are given the addresses after the context's local store, which are mapped with no access. Each load or
//! store of the program's therefore faults, and the front end's signal handler passes it here.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use libspe2_sys::SPE_MAP_PS;
use rustix::io::Errno;
use spe_isa::LS_SIZE;
use spe_isa::problem_state::{MULTISOURCE_SYNC, OUT_MBOX, PROXY_LSA, SIGNAL_1, SIGNAL_2};
use spe_sim::internal::Area;
use spe_sim::{Ea, SpeHandle};

use super::Library;
use super::context::Context;
use crate::Result;
use crate::host::memory::PROBLEM_STATE_SIZE;
use crate::kernel::registers;

/// For each `enum ps_area`, its first register. The area is the page that holds it.
const AREAS: [u32; 5] = [MULTISOURCE_SYNC, PROXY_LSA, OUT_MBOX, SIGNAL_1, SIGNAL_2];
const PAGE: u32 = 0x1000;

/// A bitmap with one bit for each 256 KiB below 4 GiB, set once a problem-state area has been mapped at its
/// start. It takes no lock, so a signal handler can read it.
pub(super) struct MappedAreas([AtomicU64; 256]);

impl MappedAreas {
    pub(super) fn new() -> MappedAreas {
        MappedAreas([const { AtomicU64::new(0) }; 256])
    }

    /// The word and the mask of the bit that covers `address`.
    fn bit(&self, address: u64) -> Option<(&AtomicU64, u64)> {
        let index = address / u64::from(LS_SIZE);
        Some((self.0.get(index as usize / 64)?, 1 << (index % 64)))
    }

    fn insert(&self, start: Ea) -> Result<()> {
        let (word, mask) = self.bit(start.0).ok_or(Errno::NOMEM)?;
        word.fetch_or(mask, SeqCst);
        Ok(())
    }

    fn contains(&self, address: u64) -> bool {
        address % u64::from(LS_SIZE) < PROBLEM_STATE_SIZE
            && self.bit(address).is_some_and(|(word, mask)| word.load(SeqCst) & mask != 0)
    }
}

impl Context {
    fn problem_state_ea(&self) -> Option<Ea> {
        (self.flags & SPE_MAP_PS != 0).then(|| self.handle.ls_ea().offset(LS_SIZE.into()))
    }

    pub(super) fn problem_state_area(&self, area: u32) -> Result<u64> {
        let register = AREAS.get(area as usize).ok_or(Errno::INVAL)?;
        Ok(self.problem_state_ea().ok_or(Errno::ACCESS)?.0 + u64::from(register / PAGE * PAGE))
    }
}

impl Library {
    /// Makes the registers of a new context reachable, if it has `SPE_MAP_PS`.
    pub(super) fn map_problem_state(&self, context: &Context) -> Result<()> {
        let Some(start) = context.problem_state_ea() else { return Ok(()) };
        context.handle.map(Area::ProblemState, start);
        self.mapped_areas.insert(start)
    }

    /// Whether `address` may lie in a mapped problem-state area. It takes no lock, so a signal handler can
    /// call it.
    pub(crate) fn is_register(&self, address: u64) -> bool {
        self.mapped_areas.contains(address)
    }

    /// Finds the SPE whose problem-state area holds `address`, and calls `access` with the offset in that
    /// area.
    fn access_register(
        &self,
        address: u64,
        access: impl FnOnce(&SpeHandle, u32) -> Result<u64>,
    ) -> Result<u64> {
        let found = self.contexts.all().into_iter().find_map(|context| {
            let offset = address
                .checked_sub(context.problem_state_ea()?.0)
                .filter(|&offset| offset < PROBLEM_STATE_SIZE)?;
            Some((context, offset as u32))
        });
        let (context, offset) = found.ok_or(Errno::FAULT)?;
        let result = access(&context.handle, offset);
        context.poll_flags.update(self.process, &context.handle);
        result
    }

    pub(super) fn load_register(&self, address: u64, size: usize) -> Result<u64> {
        self.access_register(address, |spe, offset| registers::load(spe, self.process.abi, offset, size))
    }

    pub(super) fn store_register(&self, address: u64, size: usize, value: u64) -> Result<u64> {
        self.access_register(address, |spe, offset| registers::store(spe, offset, size, value))
    }
}
