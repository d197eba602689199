//! Splits a body at its barriers. It then returns at each, and can be called again to go on from there.
//!
//! What is live across a barrier is kept in the chunk's *context*, so no work-item needs a stack of its own.

use rustc_hash::{FxHashMap, FxHashSet};

use super::is_speculatable;
use super::state::{BARRIER, Body, PRIVATE};
use crate::llvm::{Block, Builder, Place, Program, Value, opcode};

/// A context begins with the ids of its chunk.
const IDS_SIZE: u32 = 16;

/// Reports that only some of a group's work-items wait at the barrier on the builder's line.
pub(super) fn fail(build: &Builder<'_>) {
    let function = build.declare("__cl_unmatched_barrier", build.program.void(), &[]);
    ["noreturn", "cold"].into_iter().for_each(|name| function.add_attribute(Place::Whole, name, 0));
    build.call(function, &[]);
    build.unreachable();
}

#[derive(Default)]
pub(super) struct Split {
    /// For each barrier, from the first, an instruction on its line.
    pub barriers: Vec<Value>,
    pub context_size: u32,
}

pub(super) fn split(program: &Program, body: Body) -> Split {
    let function = body.function;
    let calls: Vec<_> =
        function.instructions().into_iter().filter(|it| it.callee_name() == BARRIER).collect();
    if calls.is_empty() {
        return Split::default();
    }
    let first = function.entry();
    let build = Builder::splitting(program, first.start());
    build.locate(None);
    build.jump(first);
    let (entry, mut split) = (build.block(), Split { barriers: Vec::new(), context_size: IDS_SIZE });
    split.recompute_in(program, body, entry);

    let mut waits = Vec::new();
    for call in calls {
        let (build, resumed) = (Builder::splitting(program, call), call.block());
        call.erase();
        build.jump(resumed);
        waits.push(build.block());
    }
    // Splitting a block again has moved its start.
    let waits: Vec<_> = waits.into_iter().map(|waiting| (waiting, waiting.successors()[0])).collect();
    let first = entry.successors()[0];
    split.keep_live_values(program, body, &waits.iter().map(|it| it.1).collect());

    let mut starts = vec![first];
    for ((waiting, resumed), number) in waits.into_iter().zip(1..) {
        let jump = waiting.end();
        Builder::before(program, jump).leave(Some(build.word(number)));
        jump.erase();
        split.barriers.push(waiting.end());
        starts.push(resumed);
    }
    entry.end().erase();
    build.switch(body.start(), &starts, first);
    split
}

impl Split {
    fn allocate(&mut self, size: u32) -> u32 {
        let offset = self.context_size;
        self.context_size += size.next_multiple_of(16);
        offset
    }

    /// Moves to `entry`, which every start passes, all that depends only on the arguments and the ids. Private
    /// variables become parts of the context.
    fn recompute_in(&mut self, program: &Program, body: Body, entry: Block) {
        let build = Builder::before(program, entry.end());
        for instruction in body.function.reachable_blocks().into_iter().skip(1).flat_map(Block::instructions)
        {
            let is_known = |operand: Value| !operand.is_instruction() || operand.block() == entry;
            if instruction.opcode() == opcode::ALLOCA && instruction.name().starts_with(PRIVATE) {
                let offset = self.allocate(program.object_size(instruction).unwrap_or(0));
                instruction.replace(build.advance(body.context(), offset));
            } else if instruction.opcode() == opcode::ALLOCA
                || is_speculatable(instruction) && instruction.operands().into_iter().all(is_known)
            {
                build.take(instruction);
            }
        }
    }

    /// Stores each value that is live across a barrier when it is computed, and loads it again after the barrier.
    fn keep_live_values(&mut self, program: &Program, body: Body, resumed: &FxHashSet<Block>) {
        let blocks = body.function.reachable_blocks();
        let mut predecessors: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
        for &block in &blocks {
            block.successors().into_iter().for_each(|it| predecessors.entry(it).or_default().push(block));
        }
        let values: Vec<_> = blocks[1..].iter().flat_map(|block| block.instructions()).collect();
        for value in values {
            let uses = uses_of(value);
            let (mut live, mut pending) = (
                FxHashSet::from_iter([value.block()]),
                uses.iter().map(|it| it.2.block()).collect::<Vec<_>>(),
            );
            while let Some(block) = pending.pop() {
                if live.insert(block) {
                    pending.extend(predecessors.get(&block).into_iter().flatten());
                }
            }
            let restarts: Vec<_> = blocks
                .iter()
                .filter(|&&it| it != value.block() && resumed.contains(&it) && live.contains(&it))
                .collect();
            if restarts.is_empty() {
                continue;
            }
            // In memory a mask takes a word for each lane, as it does in a register.
            let stored = if value.of().bits() == 1 { value.of().with_bits(32) } else { value.of() };
            // A whole quadword is stored without being loaded first.
            let is_short = !stored.is_aggregate() && !stored.is_vector() && stored.size() < 16;
            let offset = self.allocate(program.stored_size(stored));
            let build = Builder::before(
                program,
                if value.opcode() == opcode::PHI { value.block().start() } else { value.next() },
            );
            let variable = build.variable(value.of());
            build.store(value, variable, 16);
            let kept = build.cast(opcode::SEXT, value, stored);
            let padded = if is_short {
                build.pick(build.as_number(kept), (0..16 / stored.size()).map(|it| (it == 0).then_some(0)))
            } else {
                kept
            };
            build.store(build.freeze(padded), build.advance(body.context(), offset), 16);
            let mut loads = FxHashMap::default();
            for (user, index, before) in uses {
                user.set_operand(
                    index,
                    *loads
                        .entry(before)
                        .or_insert_with(|| Builder::before(program, before).load(value.of(), variable, 16)),
                );
            }
            for block in restarts {
                let build = Builder::before(program, block.start());
                let kept = build.load(stored, build.advance(body.context(), offset), 16);
                build.store(build.cast(opcode::TRUNC, kept, value.of()), variable, 16);
            }
        }
    }
}

/// Each user of a value, which of its operands that is, and the instruction before which it is needed.
fn uses_of(value: Value) -> Vec<(Value, usize, Value)> {
    let mut seen = FxHashSet::default();
    let of_user = |user: Value| {
        let place = move |index: usize| {
            if user.opcode() == opcode::PHI { user.incoming()[index].1.end() } else { user }
        };
        user.operands()
            .into_iter()
            .enumerate()
            .filter(move |it| it.1 == value)
            .map(move |(index, _)| (user, index, place(index)))
    };
    value.users().into_iter().filter(|&user| seen.insert(user)).flat_map(of_user).collect()
}
