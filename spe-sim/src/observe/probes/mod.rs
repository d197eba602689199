//! Probes: conditions that both engines test in line, so that a tool is called only on a hit.
//!
//! [`Probes::is_hit`] and [`Probes::follow`] are the definition, and the interpreter calls them. Compiled code
//! does the same work in line, and leaves to the interpreter any instruction that may be a hit.

pub(crate) mod calls;
mod quad_map;
pub(crate) mod stack;
pub(crate) mod writes;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use spe_isa::{Class, Instruction, LS_SIZE, LsAddr, Op, Quad};

pub use self::calls::CallStack;
use self::quad_map::{QuadMap, quads};
use self::stack::StackChange;
pub use self::writes::WriteHistory;
use crate::sync::lock;

/// The bit of a mark that [`Probes::set_marks`] sets, and the one for [`Probes::set_watches`].
const MARKED: u8 = 1;
const WATCHED: u8 = 2;

/// Which probes an observer uses. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ProbeSet {
    /// Stores to marked quadwords.
    Stores,
    /// Loads from marked quadwords too.
    Accesses,
    /// Fetches from marked quadwords and stack growth too. The engines also keep the [`CallStack`] and the
    /// [`WriteHistory`].
    All,
}

/// The kinds of access for which a quadword can be marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it")]
pub enum AccessKind {
    Load,
    Store,
}

/// The part that compiled code addresses directly. All zeros is a valid value.
#[repr(C)]
pub(crate) struct ProbeState {
    pub(crate) loads: QuadMap,
    pub(crate) stores: QuadMap,
    /// Zero where a fetch is a hit, so that at first every fetch is one.
    free_fetches: QuadMap,
    pub(crate) writes: WriteHistory,
    pub(crate) calls: CallStack,
    /// The lowest address that the stack can reach without a hit.
    pub(crate) stack_floor: AtomicU32,
}

/// The probes of one SPE, from [`Spe::probes`](crate::Spe::probes). Only whoever holds that SPE, or an observer
/// that it is calling, may use them. Marks belong to one tool, and watches to another.
pub struct Probes {
    pub(crate) state: Box<ProbeState>,
    hits_everything: AtomicBool,
    watches: Mutex<Vec<(AccessKind, Range<u32>)>>,
    has_watches: AtomicBool,
    /// The bounds of the fetch marks that were set since [`Self::take_new_fetch_marks`].
    new_fetch_marks: [AtomicU32; 2],
}

/// The address of the quadword that a load or store at `pc` is about to access.
#[inline(always)]
pub fn accessed_quad(instruction: Instruction, pc: u32, registers: &[Quad; 128]) -> LsAddr {
    let base = registers[instruction.ra()].preferred();
    let address = match instruction.op() {
        Op::Lqd | Op::Stqd => base.wrapping_add_signed(instruction.i10() << 4),
        Op::Lqx | Op::Stqx => base.wrapping_add(registers[instruction.rb()].preferred()),
        Op::Lqa | Op::Stqa => (instruction.i16() << 2) as u32,
        _ => pc.wrapping_add_signed(instruction.i16() << 2),
    };
    LsAddr(address & (LS_SIZE - 16))
}

impl Probes {
    pub(crate) fn new() -> Probes {
        // SAFETY: every field is made of atomic integers, for which zero is valid.
        let state = unsafe { Box::<ProbeState>::new_zeroed().assume_init() };
        state.writes.synchronise();
        state.calls.clear();
        Probes {
            state,
            hits_everything: false.into(),
            watches: Mutex::default(),
            has_watches: false.into(),
            new_fetch_marks: [LS_SIZE, 0].map(AtomicU32::new),
        }
    }

    /// The calls in progress.
    #[inline(always)]
    pub fn calls(&self) -> &CallStack {
        &self.state.calls
    }

    /// What has written each quadword.
    #[inline(always)]
    pub fn writes(&self) -> &WriteHistory {
        &self.state.writes
    }

    /// Makes it a hit for the stack to grow below `address`.
    pub fn set_stack_floor(&self, address: u32) {
        self.state.stack_floor.store(address.min(LS_SIZE), Relaxed);
    }

    /// Makes every instruction a hit, from the next one on, or ends that. Call it before a run or from
    /// [`Observer::instruction`](crate::Observer::instruction), since compiled code does not notice it.
    pub fn set_hits_everything(&self, hits_everything: bool) {
        self.hits_everything.store(hits_everything, Relaxed);
    }

    /// Whether every instruction is a hit.
    #[inline(always)]
    pub fn hits_everything(&self) -> bool {
        self.hits_everything.load(Relaxed)
    }

    #[inline(always)]
    fn marks(&self, kind: AccessKind) -> &QuadMap {
        match kind {
            AccessKind::Load => &self.state.loads,
            AccessKind::Store => &self.state.stores,
        }
    }

    /// Whether an access of this kind to the quadword that holds `address` is a hit.
    #[inline(always)]
    pub fn is_marked(&self, kind: AccessKind, address: LsAddr) -> bool {
        self.marks(kind).get(address.0) != 0
    }

    /// Marks each quadword that `range` overlaps.
    #[inline]
    pub fn set_marks(&self, kind: AccessKind, range: Range<u32>) {
        self.fill_marks(kind, range, MARKED);
    }

    /// Undoes [`Self::set_marks`].
    #[inline]
    pub fn clear_marks(&self, kind: AccessKind, range: Range<u32>) {
        self.fill_marks(kind, range, 0);
    }

    #[inline]
    fn fill_marks(&self, kind: AccessKind, range: Range<u32>, mark: u8) {
        self.marks(kind).fill(range.clone(), mark);
        if self.has_watches.load(Relaxed) {
            for (_, watched) in lock(&self.watches).iter().filter(|(watched, _)| *watched == kind) {
                let both =
                    (range.start & !15).max(watched.start)..range.end.next_multiple_of(16).min(watched.end);
                self.marks(kind).fill(both, mark | WATCHED);
            }
        }
    }

    /// Replaces the ranges that stay marked whatever [`Self::clear_marks`] does.
    pub fn set_watches(&self, new: Vec<(AccessKind, Range<u32>)>) {
        let mut watches = lock(&self.watches);
        for (kind, range) in watches.iter() {
            self.marks(*kind).update(range.clone(), |mark| mark & !WATCHED);
        }
        for (kind, range) in &new {
            self.marks(*kind).update(range.clone(), |mark| mark | WATCHED);
        }
        self.has_watches.store(!new.is_empty(), Relaxed);
        *watches = new;
    }

    /// Whether fetching the instruction at `pc` is a hit.
    #[inline(always)]
    pub fn is_fetch_marked(&self, pc: LsAddr) -> bool {
        self.state.free_fetches.get(pc.0) == 0
    }

    pub(crate) fn has_fetch_marks(&self, range: Range<u32>) -> bool {
        self.state.free_fetches.contains(range, 0)
    }

    /// Makes each fetch from a quadword that `range` overlaps a hit, as all are at first.
    pub fn set_fetch_marks(&self, range: Range<u32>) {
        let (changed, [start, end]) = (quads(range.clone()), &self.new_fetch_marks);
        self.state.free_fetches.fill(range, 0);
        start.store(start.load(Relaxed).min(16 * changed.start as u32), Relaxed);
        end.store(end.load(Relaxed).max(16 * changed.end as u32), Relaxed);
    }

    /// Undoes [`Self::set_fetch_marks`].
    pub fn clear_fetch_marks(&self, range: Range<u32>) {
        self.state.free_fetches.fill(range, 1);
    }

    /// A range that covers the fetch marks set since the last call. Code compiled from there must not run.
    #[inline(always)]
    pub(crate) fn take_new_fetch_marks(&self) -> Option<Range<u32>> {
        let [start, end] = &self.new_fetch_marks;
        (end.load(Relaxed) != 0).then(|| start.swap(LS_SIZE, Relaxed)..end.swap(0, Relaxed))
    }

    /// Whether the instruction that is about to run at `pc` hits one of the probes in `set`.
    #[inline(always)]
    pub(crate) fn is_hit(
        &self,
        set: ProbeSet,
        instruction: Instruction,
        pc: u32,
        registers: &[Quad; 128],
    ) -> bool {
        let kind = match instruction.op() {
            Op::Lqd | Op::Lqx | Op::Lqa | Op::Lqr if !matches!(set, ProbeSet::Stores) => {
                Some(AccessKind::Load)
            }
            Op::Stqd | Op::Stqx | Op::Stqa | Op::Stqr => Some(AccessKind::Store),
            _ => None,
        };
        if self.hits_everything()
            || matches!(kind, Some(kind) if self.is_marked(kind, accessed_quad(instruction, pc, registers)))
        {
            return true;
        }
        matches!(set, ProbeSet::All)
            && (self.is_fetch_marked(LsAddr(pc))
                || matches!(instruction.op(), Op::Sync)
                || match StackChange::of(instruction, |register| Some(registers[register].preferred())) {
                    Some(StackChange::Reach(depth)) => {
                        stack::may_overflow(registers[1], depth, self.state.stack_floor.load(Relaxed))
                    }
                    Some(StackChange::Other) => true,
                    Some(StackChange::Pop(_)) | None => false,
                })
    }

    /// Under [`ProbeSet::All`], records what the instruction that is about to run at `pc` does to the call stack
    /// and the write history.
    #[inline(always)]
    pub(crate) fn follow(&self, instruction: Instruction, pc: u32, registers: &[Quad; 128]) {
        let ProbeState { writes, calls, stack_floor, .. } = &*self.state;
        match instruction.op() {
            Op::Stqd | Op::Stqx | Op::Stqa | Op::Stqr => {
                writes.record_store(accessed_quad(instruction, pc, registers), pc)
            }
            Op::Sync => writes.synchronise(),
            op if matches!(op.spec().class, Class::Branch) => calls.follow(instruction, pc, registers),
            _ => {
                if let Some(StackChange::Pop(size)) =
                    StackChange::of(instruction, |register| Some(registers[register].preferred()))
                    && registers[1].preferred() as i32 >= stack_floor.load(Relaxed) as i32
                {
                    let start = registers[1].preferred() & (LS_SIZE - 16);
                    writes.mark_unwritten(start..start + size);
                }
            }
        }
    }
}
