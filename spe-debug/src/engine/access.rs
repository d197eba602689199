//! Accesses to local store, as watchpoints and the history see them.

use spe_isa::{Class, Instruction, LS_SIZE, Quad};
use spe_sim::internal::{AccessKind, ProbeSet, accessed_quad};
use spe_sim::{DmaCommand, Ea, Spe};

use super::{Access, Cause, SpeState, Watch};

/// One access to local store.
#[derive(Clone, Copy)]
pub(super) struct MemoryAccess {
    pub(super) kind: Access,
    pub(super) ls: u32,
    pub(super) size: u32,
    pub(super) accessor: Accessor,
}

#[derive(Clone, Copy)]
pub(super) enum Accessor {
    Instruction(u32),
    Dma(DmaCommand, Ea),
    LibraryCall,
    Outside,
}

/// Marks the quadwords of `watches` in the probes of `spe`, in place of the earlier ones. Returns the probes that
/// then catch every load and store that triggers one.
pub(super) fn mark_watches(spe: &Spe, watches: &[Watch]) -> Option<ProbeSet> {
    let mut marks = Vec::new();
    for watch in watches {
        let start = watch.address.number() as u32 % LS_SIZE;
        let end = start + watch.len.min(LS_SIZE);
        for (access, kind) in [(Access::Read, AccessKind::Load), (Access::Write, AccessKind::Store)] {
            if watch.kind.covers(access) {
                marks.extend([(kind, start..end), (kind, 0..end.saturating_sub(LS_SIZE))]);
            }
        }
    }
    let needed = |(kind, _): &(AccessKind, _)| match kind {
        AccessKind::Load => ProbeSet::Accesses,
        AccessKind::Store => ProbeSet::Stores,
    };
    let probes = marks.iter().map(needed).max();
    spe.probes().set_watches(marks);
    probes
}

impl MemoryAccess {
    /// The access that `instruction` is about to make, if it is a load or a store.
    pub(super) fn of(instruction: Instruction, pc: u32, registers: &[Quad; 128]) -> Option<MemoryAccess> {
        if instruction.op().spec().class != Class::LoadStore {
            return None;
        }
        let ls = accessed_quad(instruction, pc, registers).0;
        let kind = if instruction.writes().is_some() { Access::Read } else { Access::Write };
        Some(MemoryAccess { kind, ls, size: 16, accessor: Accessor::Instruction(pc) })
    }

    /// Whether it is of a kind that `watch` stops at, and overlaps its bytes of local store. Either range may wrap at the
    /// end of local store.
    #[inline(always)]
    pub(super) fn triggers(&self, watch: &Watch) -> bool {
        let starts_within = |start: u32, other: u32, len: u32| start.wrapping_sub(other) % LS_SIZE < len;
        let watched = watch.address.number() as u32;
        watch.kind.covers(self.kind)
            && (starts_within(self.ls, watched, watch.len) || starts_within(watched, self.ls, self.size))
    }

    pub(super) fn cause(&self, state: &SpeState) -> Cause {
        match self.accessor {
            Accessor::Instruction(pc) => Cause::Instruction(state.site(pc)),
            Accessor::Dma(command, ea) => Cause::Dma {
                spe: None,
                command,
                site: state.site(command.pc.0),
                ls: self.ls,
                ea,
                size: self.size,
            },
            Accessor::LibraryCall => Cause::LibraryCall,
            Accessor::Outside => Cause::Outside,
        }
    }
}
