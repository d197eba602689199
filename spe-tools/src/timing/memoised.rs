//! The pipeline with a cache in front, so that a block of compiled code costs one lookup.

use spe_isa::internal::is_indirect_hint;
use spe_isa::{Cpu, Instruction, LsAddr};
use spe_sim::internal::TraceEntry;

use super::cycle_log::{CycleLog, Entry, Issue};
use super::pipeline::Pipeline;
use super::transitions::{Key, StateId, Transition, Transitions};

/// Takes single instructions and whole blocks in any order, and times them as [`Pipeline`] does.
pub(super) struct MemoisedPipeline {
    pipeline: Pipeline,
    transitions: Transitions,
    /// The state after the last block, unless anything else has happened since. While there is one, only the
    /// clock and the count of instructions are up to date in `pipeline`.
    state: Option<StateId>,
}

impl MemoisedPipeline {
    pub(super) fn new(cpu: Cpu) -> MemoisedPipeline {
        MemoisedPipeline { pipeline: Pipeline::new(cpu), transitions: Transitions::default(), state: None }
    }

    pub(super) fn now(&self) -> u64 {
        self.pipeline.now()
    }

    pub(super) fn instructions(&self) -> u64 {
        self.pipeline.instructions()
    }

    pub(super) fn transitions(&self) -> &Transitions {
        &self.transitions
    }

    /// The pipeline itself, brought up to date.
    #[inline]
    pub(super) fn pipeline(&mut self) -> &mut Pipeline {
        if let Some(state) = self.state.take() {
            self.pipeline.restore(self.transitions.state(state));
        }
        &mut self.pipeline
    }

    /// Empties the cache. The numbers of transitions then start again.
    pub(super) fn forget_transitions(&mut self) {
        self.pipeline();
        self.transitions = Transitions::default();
    }

    /// Issues the blocks of `entries`, whose addresses and instructions `block` gives. Stops early if the cache
    /// is full, and returns the entries that are left.
    pub(super) fn issue_blocks<'e, 'b>(
        &mut self,
        mut entries: &'e [TraceEntry],
        block: impl Fn(u32) -> (LsAddr, &'b [Instruction]),
        cycle_log: &mut CycleLog,
    ) -> &'e [TraceEntry] {
        while !entries.is_empty() && !self.transitions.is_full() {
            let state = self.state.unwrap_or_else(|| self.transitions.intern(self.pipeline.state()));
            let (mut state, done) = self.follow_recent(state, entries, cycle_log);
            entries = &entries[done..];
            if let Some(entry) = entries.split_off_first() {
                let transition = match self.transitions.find(state, entry) {
                    Some(transition) => {
                        self.pipeline.skip(transition.cycles.into(), transition.instructions.into());
                        transition
                    }
                    None => self.add_transition(state, entry, block(entry.block)),
                };
                cycle_log
                    .push(Entry::Block { transition: transition.number, stack_pointer: LsAddr(entry.value) });
                state = transition.to;
            }
            self.state = Some(state);
        }
        entries
    }

    /// Follows recent transitions as far as they go. Returns the state reached, and how many entries are done.
    #[inline(never)]
    fn follow_recent(
        &mut self,
        mut state: StateId,
        entries: &[TraceEntry],
        cycle_log: &mut CycleLog,
    ) -> (StateId, usize) {
        let (mut cycles, mut instructions, mut done) = (0, 0, 0);
        while done < entries.len()
            && let Some(transition) = self.transitions.find_recent(state, &entries[done])
        {
            let stack_pointer = LsAddr(entries[done].value);
            cycle_log.push(Entry::Block { transition: transition.number, stack_pointer });
            cycles += transition.cycles as u64;
            instructions += transition.instructions as u64;
            state = transition.to;
            done += 1;
        }
        self.pipeline.skip(cycles, instructions);
        (state, done)
    }

    /// Issues a block instruction by instruction, and remembers the outcome.
    #[cold]
    fn add_transition(
        &mut self,
        from: StateId,
        entry: &TraceEntry,
        (address, instructions): (LsAddr, &[Instruction]),
    ) -> Transition {
        self.pipeline.restore(self.transitions.state(from));
        let issues: Vec<Issue> = (0..)
            .zip(instructions)
            .map(|(n, &instruction)| {
                self.pipeline.issue(address.offset(4 * n).wrapped(), instruction, entry.value)
            })
            .collect();
        let ends_in_hbr = instructions.last().copied().is_some_and(is_indirect_hint);
        let key = if ends_in_hbr { Key::with_hint(from, entry) } else { Key::plain(from, entry) };
        self.transitions.insert(key, &issues, self.pipeline.state())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use spe_isa::{Class, Cpu, Instruction, LsAddr, Op};
    use spe_sim::internal::TraceEntry;

    use super::{CycleLog, Entry, Issue, MemoisedPipeline, Pipeline};

    const BLOCKS: usize = 12;

    /// Any instruction on the first four registers. A hint is for an instruction soon after it.
    fn random_instruction(random: &mut Rng) -> Instruction {
        let ops = [Op::A, Op::Mpy, Op::Dfa, Op::Lqx, Op::Lqx, Op::Stqx, Op::Rotqby, Op::Lnop, Op::Rdch];
        let rare = [Op::Hbr, Op::Hbrr, Op::Bi, Op::Brz, Op::Sync];
        let op = if random.u8(..8) == 0 { random.choice(rare) } else { random.choice(ops) }.unwrap();
        let fields = random.u32(..) & if op.spec().class == Class::Hint { 0x18F } else { 0xC183 };
        Instruction::decode(u32::from(op.spec().opcode) << 21 | fields, Cpu::Cell).unwrap()
    }

    /// Blocks that follow one another in local store.
    fn random_blocks(random: &mut Rng) -> Vec<(LsAddr, Vec<Instruction>)> {
        let mut address = LsAddr(0);
        let block = |_| {
            let mut instructions: Vec<_> =
                (0..random.u32(1..40)).map(|_| random_instruction(random)).collect();
            let end = instructions
                .iter()
                .position(|one| one.op() == Op::Hbr || one.op().spec().class == Class::Branch);
            instructions.truncate(end.map_or(usize::MAX, |end| end + 1));
            let next = address.offset(4 * instructions.len() as u32);
            (std::mem::replace(&mut address, next), instructions)
        };
        (0..BLOCKS).map(block).collect()
    }

    #[test]
    fn any_mixture_of_blocks_instructions_and_waits_issues_as_without_the_cache() {
        for seed in 0..40 {
            let random = &mut Rng::with_seed(seed);
            let blocks = random_blocks(random);
            let (mut plain, mut memoised) = (Pipeline::new(Cpu::Cell), MemoisedPipeline::new(Cpu::Cell));
            let mut block = 0;
            for _ in 0..400 {
                block = if random.u8(..4) == 0 { random.usize(..3) } else { (block + 1) % BLOCKS };
                let ((address, instructions), value) = (&blocks[block], blocks[random.usize(..3)].0.0);
                let issue_on = |pipeline: &mut Pipeline| -> Vec<Issue> {
                    let addresses = (0..).map(|n| address.offset(4 * n));
                    addresses.zip(instructions).map(|(pc, &one)| pipeline.issue(pc, one, value)).collect()
                };
                let expected = issue_on(&mut plain);
                if random.u8(..8) == 0 {
                    assert_eq!(issue_on(memoised.pipeline()), expected, "seed {seed}");
                } else {
                    let (entry, mut log) = (TraceEntry { block: block as u32, value }, CycleLog::enabled());
                    memoised.issue_blocks(&[entry], |_| (*address, instructions), &mut log);
                    let [Entry::Block { transition, .. }] = log.entries[..] else { panic!("not one block") };
                    assert_eq!(memoised.transitions().issues(transition), expected, "seed {seed}");
                }
                match random.u8(..) {
                    0 => memoised.forget_transitions(),
                    1..16 => {
                        let cycle = plain.now() + random.u64(1..20);
                        assert_eq!(memoised.pipeline().block_until(cycle), plain.block_until(cycle));
                    }
                    _ => {}
                }
                assert_eq!((memoised.now(), memoised.instructions()), (plain.now(), plain.instructions()));
            }
        }
    }
}
