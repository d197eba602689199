//! Writes the function that tells the runtime which part of its buffer each window covers in a tile.

use super::Plan;
use super::invariants::Evaluator;
use super::polynomial::{Algebra, Polynomial};
use super::ranges::{call_operation, evaluate_invariant, range_in};
use super::windows::{BoundedAccess, Step, Window};
use crate::kernels::state::Body;
use crate::llvm::{Builder, Program, Value, opcode, predicate};

/// The flags of `struct extent`.
const READ: i64 = 1;
const WRITTEN: i64 = 2;
const SHADOWED: i64 = 4;
const WHOLE_BUFFER: i64 = 8;

/// It fills `__cl_extents`, and gives false if the tile leaves gaps in a window that has no shadow.
pub(super) fn write(program: &Program, body: Body, algebra: &Algebra<'_>, plan: &Plan, name: &str) -> Value {
    let function = program.add_function(&format!("{name}.describe"), program.int(32), &[]);
    let describer =
        Describer { algebra, evaluator: Evaluator::new(Builder::defining(program, function), body) };
    let build = &describer.evaluator.build;
    let store = |index: usize, bounds: Value, [pitch, buffer, flags]: [Value; 3]| {
        let extent = build.advance(program.external("__cl_extents"), 32 * index as u32);
        build.store(bounds, extent, 16);
        build.store(build.join(&[pitch, buffer, flags, flags]), build.advance(extent, 16), 16);
    };
    let mut is_filled = program.int(1).ones();
    for (index, window) in plan.windows.iter().enumerate() {
        let is_shadowed = window.is_written() && window.tiling.is_none();
        let flags = READ * i64::from(window.is_read())
            + WRITTEN * i64::from(window.is_written())
            + SHADOWED * i64::from(is_shadowed);
        let BoundedAccess { pitch, buffer, .. } = &window.sites[0];
        store(
            index,
            describer.bounds(window),
            [describer.invariant(pitch), build.word(*buffer as i64), build.word(flags)],
        );
        for (size, steps) in
            window.tiling.iter().flat_map(|it| [(1, &it.row_steps), (it.size, &it.column_steps)])
        {
            is_filled = build.binary(opcode::AND, is_filled, describer.fills(size, steps));
        }
    }
    for (index, &(buffer, _)) in (plan.windows.len()..).zip(&plan.tables) {
        store(
            index,
            program.int(32).vector(4).zero(),
            [0, buffer as i64, READ + WHOLE_BUFFER].map(|it| build.word(it)),
        );
    }
    build.leave(Some(build.resize(opcode::ZEXT, is_filled, 32)));
    function
}

struct Describer<'a> {
    algebra: &'a Algebra<'a>,
    evaluator: Evaluator<'a>,
}

impl Describer<'_> {
    fn invariant(&self, polynomial: &Polynomial) -> Value {
        evaluate_invariant(polynomial, self.algebra, &self.evaluator)
    }

    /// The first and last row, and the first and last byte in a row.
    fn bounds(&self, window: &Window) -> Value {
        let build = &self.evaluator.build;
        let apply = |name: &str, a: Value, b: Value| call_operation(build, name, &[a, b]);
        let of_site = |site: &BoundedAccess| {
            // The test for gaps takes each id to have all its values.
            let ranges = match window.tiling {
                Some(_) => [&site.row, &site.column].map(|it| range_in(self.algebra, it, &[])),
                None => [site.rows.clone(), site.columns.clone()],
            };
            let [rows, columns] = ranges.map(|it| it.evaluate(self.algebra, &self.evaluator));
            let last = build.word((site.access.of.size() - 1).into());
            [rows, apply("add", columns, build.join(&[build.word(0), last, build.word(0), last]))]
        };
        let both =
            window.sites.iter().map(of_site).reduce(|a, b| [0, 1].map(|it| apply("union", a[it], b[it])));
        let [rows, columns] = both.expect("a window has a site");
        build.shuffle(rows, columns, [0, 1, 4, 5])
    }

    /// Whether pieces of `size`, moved by each step in turn, leave no gap.
    fn fills(&self, size: u32, steps: &[Step]) -> Value {
        let build = &self.evaluator.build;
        let (mut covered, mut holds) = (build.word(size.into()), build.program.int(1).ones());
        for (id, factor) in steps {
            let [low, high] = id.ask_bounds(build);
            let (moves, factor) = (build.subtract(high, low), self.invariant(factor));
            let distance =
                build.call_named("llvm.abs.i32", factor.of(), &[factor, build.program.int(1).zero()]);
            let touches = build.binary(
                opcode::OR,
                build.compare(predicate::EQ, high, low),
                build.compare(predicate::ULE, distance, covered),
            );
            holds = build.binary(opcode::AND, holds, touches);
            covered = build.add(covered, build.binary(opcode::MUL, distance, moves));
        }
        holds
    }
}
