//! The counts of one program, over all the SPEs that ran it.

use std::collections::HashMap;

use rustc_hash::FxHashMap;
use spe_isa::{Class, Cpu, Instruction, LS_SIZE, Op};
use spe_sim::Image;

use super::call_tree::CallTree;
use super::counts::{Counts, flops};
use super::region::{Checkpoint, has_regions};
use crate::timing::{Issue, Pairing};

/// Beyond this many slots, an instruction that replaces another at its address is counted with the first there.
const MAX_SLOTS: usize = 1 << 18;

/// What a branch does to the call stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BranchKind {
    None,
    Call,
    Indirect,
}

/// The counts of one instruction that ran. Modified code and overlays give an address several slots.
pub(crate) struct Slot {
    pub(crate) word: u32,
    pub(crate) overlay: Option<u32>,
    /// An index of [`Program::functions`].
    pub(crate) function: u32,
    pub(crate) address: u32,
    pub(super) branch_kind: BranchKind,
    pub(super) checkpoint: Option<Checkpoint>,
    pub(super) flops: u8,
    /// How often it ran outside the marked regions, which only coverage reports.
    pub(crate) uncounted_runs: u64,
    /// How often its alignment alone kept it from issuing with the previous instruction.
    pub(crate) misaligned: u64,
    /// The cycle in which it last issued, counted from the issue of the last taken branch's target.
    pub(crate) issue_cycle: u64,
    /// That cycle on the SPE's clock.
    last_issue: u64,
    pub(crate) counts: Counts,
}

impl Slot {
    /// Counts `runs` issues like `issue`, here and in `total`. The last was in `cycle`, and the last taken
    /// branch's target before it had issued in `origin`. Issues may be counted in any order.
    #[inline(always)]
    pub(super) fn count(
        &mut self,
        issue: &Issue,
        runs: u64,
        (cycle, origin): (u64, u64),
        total: &mut Counts,
    ) {
        for counts in [&mut self.counts, total] {
            counts.instructions += runs;
            counts.dual += runs * u64::from(issue.pairing == Pairing::Dual);
            counts.flops += runs * u64::from(self.flops);
            if issue.waits != [0; 4] {
                for (stall, cycles) in Issue::WAITS.into_iter().zip(issue.waits) {
                    counts.stalls[stall as usize] += runs * u64::from(cycles);
                }
            }
        }
        self.misaligned += runs * u64::from(issue.pairing == Pairing::Misaligned);
        (self.last_issue, self.issue_cycle) =
            (self.last_issue, self.issue_cycle).max((cycle, cycle - origin));
    }
}

pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) calls: u64,
    /// The earliest cycle in which an SPE was in it.
    pub(crate) first_entered: u64,
}

/// The transfers of one instruction that were slowed by their alignment.
#[derive(Default)]
pub(crate) struct MisalignedDma {
    pub(crate) transfers: u64,
    /// What that added to their time on the bus.
    pub(crate) cycles: u64,
    /// Where the last began in its 128-byte lines, in local store and in main storage.
    pub(crate) offsets: [u64; 2],
}

pub(crate) struct Program {
    /// `None` for code that was not loaded from a file.
    pub(crate) image: Option<Image>,
    pub(crate) cpu: Cpu,
    pub(crate) has_regions: bool,
    pub(crate) slots: Vec<Slot>,
    pub(crate) functions: Vec<Function>,
    pub(crate) tree: CallTree,
    /// By the address of the instruction that issued them.
    pub(crate) misaligned_dma: FxHashMap<u32, MisalignedDma>,
    /// The slot last used for each word of local store.
    recent: Vec<u32>,
    /// The first slot of each address.
    first: HashMap<u32, u32>,
    slot_numbers: HashMap<(u32, Option<u32>, u32), u32>,
    function_numbers: HashMap<Option<(u32, Option<u32>)>, u32>,
}

impl Program {
    pub(super) fn new(image: Option<Image>, cpu: Cpu) -> Program {
        Program {
            has_regions: image.as_ref().is_some_and(has_regions),
            image,
            cpu,
            slots: Vec::new(),
            functions: Vec::new(),
            tree: CallTree::default(),
            misaligned_dma: FxHashMap::default(),
            recent: vec![u32::MAX; LS_SIZE as usize / 4],
            first: HashMap::new(),
            slot_numbers: HashMap::new(),
            function_numbers: HashMap::new(),
        }
    }

    #[inline]
    pub(super) fn slot(&mut self, address: u32, overlay: Option<u32>, word: u32) -> usize {
        let recent = self.recent[address as usize / 4] as usize;
        match self.slots.get(recent) {
            Some(slot) if slot.word == word && slot.overlay == overlay => recent,
            _ => self.find_slot(address, overlay, word),
        }
    }

    #[cold]
    fn find_slot(&mut self, address: u32, overlay: Option<u32>, word: u32) -> usize {
        let number = match self.slot_numbers.get(&(address, overlay, word)) {
            Some(&number) => number,
            None if self.slots.len() >= MAX_SLOTS
                && let Some(&first) = self.first.get(&address) =>
            {
                first
            }
            None => self.add_slot(address, overlay, word),
        };
        self.recent[address as usize / 4] = number;
        number as usize
    }

    fn add_slot(&mut self, address: u32, overlay: Option<u32>, word: u32) -> u32 {
        let symbol = self.image.as_ref().and_then(|image| image.function_at(address, overlay));
        let key = symbol.map(|symbol| (symbol.address, symbol.overlay));
        let function = *self.function_numbers.entry(key).or_insert_with(|| {
            let name = symbol.map_or("(no symbol)".into(), |symbol| symbol.demangled().into());
            self.functions.push(Function { name, calls: 0, first_entered: u64::MAX });
            self.functions.len() as u32 - 1
        });
        let instruction = Instruction::decode(word, self.cpu);
        let branch_kind =
            match instruction.filter(|instruction| instruction.op().spec().class == Class::Branch) {
                Some(branch) if branch.writes().is_some() => BranchKind::Call,
                Some(branch) if matches!(branch.op(), Op::Bi | Op::Biz | Op::Binz | Op::Bihz | Op::Bihnz) => {
                    BranchKind::Indirect
                }
                _ => BranchKind::None,
            };
        let flops = instruction.map_or(0, |instruction| flops(instruction.op()));
        let number = self.slots.len() as u32;
        let counts = Counts::default();
        self.slots.push(Slot {
            address,
            overlay,
            word,
            function,
            branch_kind,
            checkpoint: Checkpoint::decode(word).filter(|_| self.has_regions),
            flops,
            uncounted_runs: 0,
            counts,
            misaligned: 0,
            issue_cycle: 0,
            last_issue: 0,
        });
        self.first.entry(address).or_insert(number);
        self.slot_numbers.insert((address, overlay, word), number);
        number
    }
}
