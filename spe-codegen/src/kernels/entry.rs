//! The functions that the runtime calls: loops that run a body for each chunk of a work-group.

use super::barriers::{self, Split};
use super::state::{Body, CONTEXTS, MAX_WINDOWS, Query, load_argument, row, window};
use super::vectorise::Chunk;
use crate::llvm::{Builder, Place, Program, Value, opcode, predicate};

/// A kernel's code in one form.
pub(super) struct Variant<'a> {
    pub name: &'a str,
    pub chunk: Chunk,
    /// The body that suits every chunk that this variant is given.
    pub body: Body,
    /// A faster one for a chunk that has a work-item in each lane.
    pub full: Option<Body>,
    pub split: &'a Split,
    /// Whether chunks begin at multiples of their size, and not at the group's first work-item.
    pub is_on_grid: bool,
    /// Whether each window starts a quadword.
    pub is_aligned: bool,
}

/// Gives a function without arguments. The loops are in another, whose parameters say that windows do not overlap.
pub(super) fn write(program: &Program, variant: &Variant<'_>) -> Value {
    let (body, parameters) = (variant.body, variant.body.function.parameters());
    let passed = &parameters[body.argument_count..parameters.len() - 1];
    let loops = program.add_function(
        variant.name,
        program.void(),
        &passed.iter().map(|it| it.of()).collect::<Vec<_>>(),
    );
    loops.share_source_with(body.function);
    loops.add_attribute(Place::Whole, "noinline", 0);
    for index in 0..passed.len() {
        loops.add_attribute(Place::Parameter(index), "noalias", 0);
        if variant.is_aligned || index == passed.len() - 1 {
            loops.add_attribute(Place::Parameter(index), "align", 16);
        }
    }
    let build = Builder::defining(program, loops);
    let mut arguments: Vec<_> = body
        .arguments()
        .into_iter()
        .enumerate()
        .map(|(index, it)| load_argument(&build, index, it))
        .collect();
    arguments.extend(loops.parameters());
    let contexts = arguments.pop().expect("the last parameter points to the contexts");
    let first = [0, 1, 2].map(|axis| Query::new(row::FIRST_ID, axis).load(&build));
    let end =
        [0, 1, 2].map(|axis| build.add(first[axis as usize], Query::new(row::LOCAL_SIZE, axis).load(&build)));
    let group = Group { build, variant, arguments, contexts, first, end };
    if variant.split.barriers.is_empty() {
        group.rows()
    } else {
        group.phases()
    }

    let entry = program.add_function(&format!("{}.entry", variant.name), program.void(), &[]);
    let build = Builder::defining(program, entry);
    let windows = (0..MAX_WINDOWS)
        .flat_map(|index| [window::DATA, window::SHADOW].map(|part| Query::of_window(index, part)));
    let pointers: Vec<_> =
        windows.chain([CONTEXTS]).map(|it| build.reinterpret(it.load(&build), passed[0].of())).collect();
    build.call(loops, &pointers);
    build.leave(None);
    entry
}

struct Group<'a> {
    build: Builder<'a>,
    variant: &'a Variant<'a>,
    arguments: Vec<Value>,
    contexts: Value,
    first: [Value; 3],
    end: [Value; 3],
}

impl Group<'_> {
    fn as_row(&self, [x, y, z]: [Value; 3]) -> Value {
        self.build.join(&[x, y, z, self.build.word(0)])
    }

    fn run(&self, body: Body, ids: Value, context: Value, start: usize) -> Value {
        let build = &self.build;
        build.store(ids, build.program.external("__cl_state"), 16);
        build.call(
            body.function.always_inline(),
            &[&self.arguments[..], &[context, build.word(start as i64)]].concat(),
        )
    }

    /// A loop along an axis that is not the lanes'.
    fn along(&self, axis: usize, body: impl FnOnce(Value)) {
        self.build.repeat([self.first[axis]], |[id]| {
            body(id);
            let next = self.build.with(opcode::ADD, id, 1);
            ([next], self.build.compare(predicate::NE, next, self.end[axis]))
        });
    }

    /// Without barriers, nested loops.
    fn rows(&self) {
        let axis = self.variant.chunk.axis as usize;
        self.along(2, |z| {
            self.along(1 - axis, |other| {
                self.row(&|id| self.as_row(if axis == 0 { [id, other, z] } else { [other, id, z] }))
            });
        });
        self.build.leave(None);
    }

    fn row(&self, ids: &dyn Fn(Value) -> Value) {
        let (build, Variant { chunk, body, full, is_on_grid, .. }) = (&self.build, self.variant);
        let (first, end, lanes) =
            (self.first[chunk.axis as usize], self.end[chunk.axis as usize], i64::from(chunk.lanes));
        let start = if *is_on_grid { build.with(opcode::AND, first, -lanes) } else { first };
        // An id may be near 2³², so the test is on the distance to the end, which cannot wrap.
        let has = |id, count: i64| build.compare(predicate::UGE, build.subtract(end, id), build.word(count));
        build.repeat([start], |[id]| {
            let partial = || {
                self.run(*body, ids(id), self.contexts, 0);
                (build.with(opcode::ADD, id, lanes), has(id, lanes + 1))
            };
            let Some(full) = full else {
                let (next, goes_on) = partial();
                return ([next], goes_on);
            };
            let [whole_chunks, one_chunk, after] = [(); 3].map(|()| build.new_block());
            build.branch(
                build.binary(opcode::AND, build.compare(predicate::UGE, id, first), has(id, lanes)),
                whole_chunks,
                one_chunk,
            );
            build.enter(whole_chunks);
            let last = build.add(id, build.with(opcode::AND, build.subtract(end, id), -lanes));
            build.repeat([id], |[id]| {
                self.run(*full, ids(id), self.contexts, 0);
                let next = build.with(opcode::ADD, id, lanes);
                ([next], build.compare(predicate::NE, next, last))
            });
            let after_whole = ((last, has(last, 1)), build.block());
            build.jump(after);
            build.enter(one_chunk);
            let after_one = (partial(), build.block());
            build.jump(after);
            build.enter(after);
            let (next, goes_on) = (build.phi(id.of()), build.phi(build.program.int(1)));
            for ((its_next, it_goes_on), block) in [after_whole, after_one] {
                next.add_incoming(its_next, block);
                goes_on.add_incoming(it_goes_on, block);
            }
            ([next], goes_on)
        });
    }

    /// Begins each context with the ids of its chunk, and gives the end of the last.
    fn number_chunks(&self) -> Value {
        let (build, [x, y, z]) = (&self.build, self.first);
        let [.., end] = build.repeat([x, y, z, self.contexts], |[x, y, z, context]| {
            build.store(self.as_row([x, y, z]), context, 16);
            let carry = |id, step, axis: usize, is_due| {
                let wraps = build.binary(
                    opcode::AND,
                    is_due,
                    build.compare(predicate::ULE, build.subtract(self.end[axis], id), build.word(step)),
                );
                (
                    build.select(
                        wraps,
                        self.first[axis],
                        build.select(is_due, build.with(opcode::ADD, id, step), id),
                    ),
                    wraps,
                )
            };
            let step =
                |axis| if self.variant.chunk.axis == axis { self.variant.chunk.lanes.into() } else { 1 };
            let (x, wraps) = carry(x, step(0), 0, build.program.int(1).ones());
            let (y, wraps) = carry(y, step(1), 1, wraps);
            let (z, wraps) = carry(z, 1, 2, wraps);
            (
                [x, y, z, build.advance(context, self.variant.split.context_size)],
                build.with(opcode::XOR, wraps, 1),
            )
        });
        end
    }

    /// With barriers, one loop over all the chunks from each barrier to the next.
    fn phases(&self) {
        let (build, Variant { body, split, .. }) = (&self.build, self.variant);
        let (end, zero) = (self.number_chunks(), build.word(0));
        let (phases, done): (Vec<_>, _) =
            ((0..=split.barriers.len()).map(|_| build.new_block()).collect(), build.new_block());
        let onward: Vec<_> = [done].into_iter().chain(phases[1..].iter().copied()).collect();
        let faults: Vec<_> = onward.iter().map(|_| build.new_block()).collect();
        build.jump(phases[0]);
        for (start, &phase) in phases.iter().enumerate() {
            build.enter(phase);
            let [_, stop, lowest, highest] =
                build.repeat([self.contexts, zero, build.word(-1), zero], |[context, _, lowest, highest]| {
                    let stop = self.run(*body, build.load(zero.of().vector(4), context, 16), context, start);
                    let [lowest, highest] = [("llvm.umin.i32", lowest), ("llvm.umax.i32", highest)]
                        .map(|(name, it)| build.call_named(name, stop.of(), &[it, stop]));
                    let next = build.advance(context, split.context_size);
                    ([next, stop, lowest, highest], build.compare(predicate::NE, next, end))
                });
            let (agreed, parted) = (build.new_block(), build.new_block());
            build.branch(build.compare(predicate::EQ, lowest, highest), agreed, parted);
            build.enter(agreed);
            build.switch(stop, &onward, done);
            build.enter(parted);
            build.switch(highest, &faults, faults[0]);
        }
        build.enter(done);
        build.leave(None);
        build.enter(faults[0]);
        build.unreachable();
        for (&fault, &barrier) in faults[1..].iter().zip(&split.barriers) {
            build.enter(fault);
            build.locate(Some(barrier));
            barriers::fail(build);
        }
    }
}
