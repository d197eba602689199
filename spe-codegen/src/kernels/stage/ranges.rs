//! Interval analysis. It gives not numbers but a formula, which the SPE evaluates for each tile.
//!
//! A range bounds a word with its sign. The operations are in `toolchain/opencl/runtime/ranges.h`, and give the full
//! range where a bound would overflow.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::facts::{self, Fact};
use super::invariants::Evaluator;
use super::polynomial::{Algebra, Atom, Polynomial};
use crate::kernels::analysis::Node;
use crate::kernels::state::Query;
use crate::llvm::{Builder, Value, opcode, predicate};

/// The most atoms that are looked into for one range.
const MAX_STEPS: u32 = 200;

enum Formula {
    Between(i32, i32),
    /// A polynomial of invariants.
    Exactly(Polynomial),
    Id(Query),
    Apply(&'static str, Vec<Range>),
}

#[derive(Clone)]
pub(super) struct Range {
    formula: Rc<Formula>,
    /// Whether the formula can give a lower bound, and an upper one.
    bounds: [bool; 2],
    pub depends_on_ids: bool,
}

impl Range {
    fn new(formula: Formula, bounds: [bool; 2]) -> Range {
        let depends_on_ids = match &formula {
            Formula::Id(_) => true,
            Formula::Apply(_, operands) => operands.iter().any(|it| it.depends_on_ids),
            Formula::Between(..) | Formula::Exactly(_) => false,
        };
        Range { formula: Rc::new(formula), bounds, depends_on_ids }
    }

    fn between(low: i32, high: i32) -> Range {
        Range::new(Formula::Between(low, high), [low != i32::MIN, high != i32::MAX])
    }

    fn full() -> Range {
        Range::between(i32::MIN, i32::MAX)
    }

    pub(super) fn is_bounded(&self) -> bool {
        self.bounds == [true; 2]
    }

    fn apply(name: &'static str, a: Range, b: Range) -> Range {
        let [[a_low, a_high], [b_low, b_high]] = [a.bounds, b.bounds];
        let bounds = match name {
            "min" => [a_low && b_low, a_high || b_high],
            "max" => [a_low || b_low, a_high && b_high],
            "at_most" => [a_low, a_high || b_high],
            "at_least" => [a_low || b_low, a_high],
            "and" | "unsigned_min" | "unsigned_at_most" => [a.is_bounded() || b.is_bounded(); 2],
            "remainder" | "unsigned_remainder" => [b.is_bounded(); 2],
            _ => [a.is_bounded() && b.is_bounded(); 2],
        };
        Range::new(Formula::Apply(name, vec![a, b]), bounds)
    }

    fn plus(self, number: i32) -> Range {
        Range::apply("add", self, Range::between(number, number))
    }

    /// Writes the formula. Its value has the two bounds as its first words.
    pub(super) fn evaluate(&self, algebra: &Algebra<'_>, evaluator: &Evaluator<'_>) -> Value {
        let build = &evaluator.build;
        let pair = |low, high| build.join(&[low, high, low, high]);
        match &*self.formula {
            Formula::Between(low, high) => pair(build.word((*low).into()), build.word((*high).into())),
            Formula::Exactly(polynomial) => {
                let value = evaluate_invariant(polynomial, algebra, evaluator);
                pair(value, value)
            }
            Formula::Id(id) => {
                let [low, high] = id.ask_bounds(build);
                pair(low, high)
            }
            Formula::Apply(name, operands) => {
                let operands: Vec<_> = operands.iter().map(|it| it.evaluate(algebra, evaluator)).collect();
                call_operation(build, name, &operands)
            }
        }
    }
}

/// Writes a call of one of the runtime's operations on ranges.
pub(super) fn call_operation(build: &Builder<'_>, name: &str, operands: &[Value]) -> Value {
    build.call(build.declare(&format!("__cl_range_{name}"), operands[0].of(), operands).pure(), operands)
}

pub(super) fn evaluate_invariant(
    polynomial: &Polynomial,
    algebra: &Algebra<'_>,
    evaluator: &Evaluator<'_>,
) -> Value {
    polynomial.evaluate(&evaluator.build, &|atom| match algebra.atom(atom) {
        Atom::Value(value) => evaluator.get(value),
        Atom::Counter(_) => unreachable!("a counter is no invariant"),
    })
}

/// The range that `polynomial` has in a block.
pub(super) fn range_in(algebra: &Algebra<'_>, polynomial: &Polynomial, facts: &[Fact]) -> Range {
    Search { algebra, open: RefCell::default(), steps: Cell::new(0) }.polynomial(polynomial, facts)
}

struct Search<'a> {
    algebra: &'a Algebra<'a>,
    /// The atoms whose ranges are being found.
    open: RefCell<Vec<usize>>,
    steps: Cell<u32>,
}

impl Search<'_> {
    fn value(&self, value: Value, facts: &[Fact]) -> Range {
        self.polynomial(&self.algebra.expand(value), facts)
    }

    fn polynomial(&self, polynomial: &Polynomial, facts: &[Fact]) -> Range {
        let varying = self.algebra.varying(polynomial);
        let fixed = polynomial.minus(&varying);
        let exactly = |polynomial| Range::new(Formula::Exactly(polynomial), [true; 2]);
        let add = |a, b, is_zero| if is_zero { a } else { Range::apply("add", a, b) };
        let scale = |range, factor: Polynomial| {
            if factor.as_number() == Some(1) {
                range
            } else {
                Range::apply("multiply", range, exactly(factor))
            }
        };
        for (index, &fact) in facts.iter().enumerate() {
            for fact in [fact, fact.mirrored()] {
                let left = self.algebra.expand(fact.left);
                let Some(factor) = self.factor_of(&left, &varying) else { continue };
                let (others, rest) =
                    ([&facts[..index], &facts[index + 1..]].concat(), polynomial.minus(&left.times(&factor)));
                let Some(range) = self.restricted(&left, fact, &others) else { continue };
                return add(scale(range, factor), self.polynomial(&rest, &others), rest.0.is_empty());
            }
        }
        let terms = varying.0.into_iter().map(|(monomial, coefficient)| {
            let (atoms, factor): (Vec<_>, _) = monomial.into_iter().partition(|&it| self.algebra.varies(it));
            let product = atoms
                .into_iter()
                .map(|it| self.atom(it, facts))
                .reduce(|a, b| Range::apply("multiply", a, b));
            scale(product.expect("the term varies"), Polynomial::term(factor, coefficient))
        });
        match terms.reduce(|a, b| Range::apply("add", a, b)) {
            Some(sum) => add(sum, exactly(fixed.clone()), fixed.0.is_empty()),
            None => exactly(fixed),
        }
    }

    /// The invariant by which all that varies in `part` occurs in `whole`.
    fn factor_of(&self, part: &Polynomial, whole: &Polynomial) -> Option<Polynomial> {
        let part = self.algebra.varying(part);
        let (first, &coefficient) = part.0.first_key_value()?;
        let multiples = first.iter().fold(whole.clone(), |rest, &atom| rest.divide(atom).0);
        let (monomial, multiple) = multiples
            .0
            .into_iter()
            .find(|(monomial, _)| !monomial.iter().any(|&it| self.algebra.varies(it)))?;
        let factor = Polynomial::term(monomial, multiple.checked_div(coefficient).filter(|&it| it != 0)?);
        part.times(&factor)
            .0
            .iter()
            .all(|(monomial, coefficient)| whole.0.get(monomial) == Some(coefficient))
            .then_some(factor)
    }

    fn restricted(&self, left: &Polynomial, fact: Fact, others: &[Fact]) -> Option<Range> {
        self.step()?;
        let (name, shift) = match fact.predicate {
            predicate::SLT => ("at_most", -1),
            predicate::SLE => ("at_most", 0),
            predicate::SGT => ("at_least", 1),
            predicate::SGE => ("at_least", 0),
            predicate::ULT => ("unsigned_at_most", -1),
            predicate::ULE => ("unsigned_at_most", 0),
            predicate::UGT => ("unsigned_at_least", 1),
            predicate::UGE => ("unsigned_at_least", 0),
            predicate::NE => ("other_than", 0),
            _ => ("equal_to", 0),
        };
        let bound = Some(self.value(fact.right, others)).filter(Range::is_bounded)?;
        Some(Range::apply(
            name,
            self.polynomial(left, others),
            if shift == 0 { bound } else { bound.plus(shift) },
        ))
    }

    /// `range`, or else an empty one for a union, in a tile where `fact` cannot hold.
    fn if_possible(&self, fact: Fact, range: Range, facts: &[Fact]) -> Range {
        let (name, fact) = match fact.predicate {
            predicate::EQ => ("if_equal", fact),
            predicate::NE => ("if_unequal", fact),
            predicate::SLT | predicate::SLE => ("if_at_most", fact),
            predicate::SGT | predicate::SGE => ("if_at_most", fact.mirrored()),
            _ => return range,
        };
        let (bounds, operands) =
            (range.bounds, vec![self.value(fact.left, facts), self.value(fact.right, facts), range]);
        Range::new(Formula::Apply(name, operands), bounds)
    }

    fn step(&self) -> Option<()> {
        (self.steps.replace(self.steps.get() + 1) < MAX_STEPS).then_some(())
    }

    fn atom(&self, atom: usize, facts: &[Fact]) -> Range {
        if self.open.borrow().contains(&atom) || self.step().is_none() {
            return Range::full();
        }
        self.open.borrow_mut().push(atom);
        let range = match self.algebra.atom(atom) {
            Atom::Counter(header) => self.passes(header),
            Atom::Value(value) => self.operation(value, facts),
        };
        self.open.borrow_mut().pop();
        range.unwrap_or_else(Range::full)
    }

    fn operation(&self, value: Value, facts: &[Fact]) -> Option<Range> {
        let cfg = self.algebra.cfg;
        if let Some(id) = Query::of(value) {
            return Some(Range::new(Formula::Id(id), [true; 2]));
        }
        (value.of().is_word() && value.of().space().is_none()).then_some(())?;
        let operand = |index| self.value(value.operand(index), facts);
        let binary = |name| Some(Range::apply(name, operand(0), operand(1)));
        let narrow = || Some(value.operand(0).of().bits()).filter(|&bits| bits < 31);
        match value.opcode() {
            opcode::ZEXT => narrow().map(|bits| Range::between(0, (1 << bits) - 1)),
            opcode::SEXT => narrow().map(|bits| Range::between(-1 << (bits - 1), (1 << (bits - 1)) - 1)),
            opcode::LSHR if !operand(0).is_bounded() => value
                .operand(1)
                .number()
                .filter(|it| (16..32).contains(it))
                .map(|it| Range::between(0, (u32::MAX >> it) as i32)),
            opcode::LSHR => binary("unsigned_shift"),
            opcode::ASHR => binary("shift"),
            opcode::SHL => {
                Some(Range::apply("multiply", operand(0), Range::apply("power", operand(1), operand(1))))
            }
            opcode::AND => binary("and"),
            opcode::OR => binary("or"),
            opcode::XOR => binary("xor"),
            opcode::SDIV => binary("divide"),
            opcode::UDIV => binary("unsigned_divide"),
            opcode::SREM => binary("remainder"),
            opcode::UREM => binary("unsigned_remainder"),
            opcode::SELECT => {
                let side = |index, holds| {
                    let implied = facts::implied(value.operand(0), holds);
                    let range = self.value(value.operand(index), &[&implied[..], facts].concat());
                    implied.into_iter().fold(range, |range, fact| self.if_possible(fact, range, facts))
                };
                Some(Range::apply("union", side(1, true), side(2, false)))
            }
            // A phi after a loop has values of passes that the facts here say nothing about.
            opcode::PHI => {
                let node = cfg.node_of(value);
                let side = |(value, block): (Value, crate::llvm::Block)| {
                    let from = cfg.node_of(block.end());
                    self.value(value, &[facts::on_edge(cfg, from, node), facts::in_block(cfg, from)].concat())
                };
                value.incoming().into_iter().map(side).reduce(|a, b| Range::apply("union", a, b))
            }
            opcode::CALL => match value.callee_name().as_str() {
                "llvm.smin.i32" => binary("min"),
                "llvm.smax.i32" => binary("max"),
                "llvm.umin.i32" => binary("unsigned_min"),
                "llvm.umax.i32" => binary("unsigned_max"),
                "llvm.usub.sat.i32" => binary("saturated_difference"),
                "llvm.abs.i32" => Some(Range::apply(
                    "max",
                    operand(0),
                    Range::apply("multiply", operand(0), Range::between(-1, -1)),
                )),
                _ => None,
            },
            _ => None,
        }
    }

    /// The values of a loop's counter, by a test that each pass makes before the next.
    fn passes(&self, header: Node) -> Option<Range> {
        let (algebra, cfg) = (self.algebra, self.algebra.cfg);
        let the_loop = &cfg.loops[&header];
        let (outer, counter) =
            (facts::in_block(cfg, the_loop.preheader), algebra.number_of(Atom::Counter(header)));
        let tests =
            [facts::on_edge(cfg, the_loop.latch, header), facts::in_block(cfg, the_loop.latch)].concat();
        let bound = |fact: Fact| {
            let ((step, start), limit) =
                (algebra.expand(fact.left).divide(counter), algebra.expand(fact.right));
            (!step.0.is_empty() && [&step, &start, &limit].iter().all(|it| algebra.is_fixed_in(header, it)))
                .then_some(())?;
            let (name, sign, extra) = match fact.predicate {
                predicate::SLT => ("passes", 1, 0),
                predicate::SLE => ("passes", 1, 1),
                predicate::SGT => ("passes", -1, 0),
                predicate::SGE => ("passes", -1, 1),
                predicate::ULT => ("unsigned_passes", 1, 0),
                predicate::ULE => ("unsigned_passes", 1, 1),
                predicate::NE => ("exact_passes", step.as_number().filter(|it| matches!(it, 1 | -1))?, 0),
                _ => return None,
            };
            let distance = limit.minus(&start).scaled(sign).plus(&Polynomial::number(extra));
            let operands = [distance, step.scaled(sign), start, limit].map(|it| self.polynomial(&it, &outer));
            operands
                .iter()
                .all(Range::is_bounded)
                .then(|| Range::new(Formula::Apply(name, operands.into()), [true; 2]))
        };
        tests
            .into_iter()
            .flat_map(|fact| [fact, fact.mirrored()])
            .filter_map(bound)
            .reduce(|a, b| Range::apply("min", a, b))
    }
}
