//! Addresses and indices as polynomials, modulo 2³², in the ids, the loops' counters and whatever else they use.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::invariants::Invariants;
use crate::kernels::analysis::{Cfg, Node};
use crate::llvm::{Builder, Program, Value, opcode};

/// A product with more terms than this is left as it is.
const MAX_TERMS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Atom {
    Value(Value),
    /// The number of passes that the loop with this header has finished.
    Counter(Node),
}

/// A product of atoms, by their numbers in ascending order.
pub(super) type Monomial = Vec<usize>;

#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub(super) struct Polynomial(pub BTreeMap<Monomial, i32>);

impl Polynomial {
    pub(super) fn term(monomial: Monomial, coefficient: i32) -> Polynomial {
        Polynomial((coefficient != 0).then_some((monomial, coefficient)).into_iter().collect())
    }

    pub(super) fn number(number: i32) -> Polynomial {
        Polynomial::term(Vec::new(), number)
    }

    pub(super) fn constant(&self) -> i32 {
        self.0.get(&Vec::new()).copied().unwrap_or(0)
    }

    pub(super) fn as_number(&self) -> Option<i32> {
        self.0.keys().all(Vec::is_empty).then(|| self.constant())
    }

    pub(super) fn plus(&self, other: &Polynomial) -> Polynomial {
        let mut sum = self.0.clone();
        for (monomial, &coefficient) in &other.0 {
            let total = sum.entry(monomial.clone()).or_default();
            *total = total.wrapping_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Polynomial(sum)
    }

    pub(super) fn minus(&self, other: &Polynomial) -> Polynomial {
        self.plus(&other.scaled(-1))
    }

    pub(super) fn scaled(&self, factor: i32) -> Polynomial {
        self.times(&Polynomial::number(factor))
    }

    pub(super) fn times(&self, other: &Polynomial) -> Polynomial {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        pairs.fold(Polynomial::default(), |sum, ((left, a), (right, b))| {
            let mut monomial = [&left[..], right].concat();
            monomial.sort_unstable();
            sum.plus(&Polynomial::term(monomial, a.wrapping_mul(*b)))
        })
    }

    pub(super) fn filter(&self, keep: impl Fn(&Monomial, i32) -> bool) -> Polynomial {
        Polynomial(
            self.0
                .clone()
                .into_iter()
                .filter(|(monomial, coefficient)| keep(monomial, *coefficient))
                .collect(),
        )
    }

    /// What multiplies an atom, and the terms without it.
    pub(super) fn divide(&self, atom: usize) -> (Polynomial, Polynomial) {
        let without = |(monomial, &coefficient): (&Monomial, _)| {
            let place = monomial.iter().position(|&it| it == atom)?;
            Some(([&monomial[..place], &monomial[place + 1..]].concat(), coefficient))
        };
        (
            Polynomial(self.0.iter().filter_map(without).collect()),
            self.filter(|monomial, _| !monomial.contains(&atom)),
        )
    }

    pub(super) fn atoms(&self) -> impl Iterator<Item = usize> {
        self.0.keys().flatten().copied()
    }

    /// Writes the arithmetic.
    pub(super) fn evaluate(&self, build: &Builder<'_>, atom: &dyn Fn(usize) -> Value) -> Value {
        self.0.iter().rev().fold(build.word(0), |sum, (monomial, &coefficient)| {
            let factors = monomial.iter().map(|&it| build.resize(opcode::SEXT, atom(it), 32));
            build.add(
                factors.fold(build.word(coefficient.into()), |a, b| build.binary(opcode::MUL, b, a)),
                sum,
            )
        })
    }
}

/// Expands the values of one function.
pub(super) struct Algebra<'a> {
    program: &'a Program,
    pub cfg: &'a Cfg,
    pub invariants: Invariants,
    atoms: RefCell<Vec<Atom>>,
    known: RefCell<FxHashMap<Value, Polynomial>>,
    /// The invariants that multiply what varies, or that a loop steps by. Each may be the pitch of a matrix, and so stays in one piece.
    factors: FxHashSet<Value>,
}

impl<'a> Algebra<'a> {
    pub(super) fn new(program: &'a Program, cfg: &'a Cfg, invariants: Invariants) -> Algebra<'a> {
        let products = cfg
            .instructions()
            .into_iter()
            .filter(|&it| it.opcode() == opcode::MUL && !invariants.contains(it));
        let unscaled = |it: Value| {
            if matches!(it.opcode(), opcode::MUL | opcode::SHL) && it.operand(1).is_constant() {
                it.operand(0)
            } else {
                it
            }
        };
        let next_values = cfg.loops.iter().flat_map(|(&header, it)| {
            cfg.blocks[header].phis().into_iter().map(|phi| phi.incoming_from(cfg.blocks[it.latch]))
        });
        let steps = next_values.filter(|it| matches!(it.opcode(), opcode::ADD | opcode::GET_ELEMENT_PTR));
        let factors = products
            .chain(steps)
            .flat_map(Value::operands)
            .filter(|&it| invariants.contains(it))
            .map(unscaled)
            .collect();
        Algebra { program, cfg, invariants, atoms: RefCell::default(), known: RefCell::default(), factors }
    }

    pub(super) fn atom(&self, number: usize) -> Atom {
        self.atoms.borrow()[number]
    }

    pub(super) fn number_of(&self, atom: Atom) -> usize {
        let mut atoms = self.atoms.borrow_mut();
        atoms.iter().position(|&it| it == atom).unwrap_or_else(|| {
            atoms.push(atom);
            atoms.len() - 1
        })
    }

    pub(super) fn of_atom(&self, atom: Atom) -> Polynomial {
        Polynomial::term(vec![self.number_of(atom)], 1)
    }

    pub(super) fn varies(&self, atom: usize) -> bool {
        !matches!(self.atom(atom), Atom::Value(value) if self.invariants.contains(value))
    }

    /// The terms that differ within a tile.
    pub(super) fn varying(&self, polynomial: &Polynomial) -> Polynomial {
        polynomial.filter(|monomial, _| monomial.iter().any(|&it| self.varies(it)))
    }

    pub(super) fn is_fixed_in(&self, header: Node, polynomial: &Polynomial) -> bool {
        polynomial.atoms().all(|atom| match self.atom(atom) {
            Atom::Value(value) => !self.cfg.is_in_loop(header, value),
            Atom::Counter(inner) => !self.cfg.loops[&header].members.contains(&inner),
        })
    }

    /// A pointer, or an integer with its sign extended or its top cut off.
    pub(super) fn expand(&self, value: Value) -> Polynomial {
        if let Some(known) = self.known.borrow().get(&value) {
            return known.clone();
        }
        let found = self
            .take_apart(value)
            .filter(|it| it.0.len() <= MAX_TERMS)
            .unwrap_or_else(|| self.of_atom(Atom::Value(value)));
        self.known.borrow_mut().insert(value, found.clone());
        found
    }

    fn take_apart(&self, value: Value) -> Option<Polynomial> {
        if let Some(number) = value.number() {
            return Some(Polynomial::number(number as i32));
        }
        (value.is_instruction()
            && value.of().bits() >= 32
            && !value.of().is_vector()
            && !self.factors.contains(&value))
        .then_some(())?;
        let operand = |index| self.expand(value.operand(index));
        let number = |index| value.operand(index).number();
        Some(match value.opcode() {
            opcode::ADD => operand(0).plus(&operand(1)),
            opcode::OR if value.is_disjoint_or() => operand(0).plus(&operand(1)),
            opcode::SUB => operand(0).minus(&operand(1)),
            opcode::XOR if number(1) == Some(-1) => Polynomial::number(-1).minus(&operand(0)),
            opcode::MUL => operand(0).times(&operand(1)),
            opcode::SHL => operand(0).scaled(1i32.checked_shl(number(1)? as u32)?),
            opcode::TRUNC | opcode::SEXT | opcode::ZEXT | opcode::FREEZE
                if value.operand(0).of().bits() >= 32 =>
            {
                operand(0)
            }
            opcode::GET_ELEMENT_PTR => {
                let (constant, terms) = self.program.address_terms(value);
                let start = operand(0).plus(&Polynomial::number(constant));
                terms
                    .into_iter()
                    .fold(start, |sum, (index, size)| sum.plus(&self.expand(index).scaled(size as i32)))
            }
            opcode::PHI => return self.induction(value),
            _ => return None,
        })
    }

    /// A variable that grows by the same amount on each pass of its loop.
    fn induction(&self, phi: Value) -> Option<Polynomial> {
        let header = self.cfg.node_of(phi);
        let the_loop = self.cfg.loops.get(&header)?;
        let [first, next] =
            [the_loop.preheader, the_loop.latch].map(|it| phi.incoming_from(self.cfg.blocks[it]));
        // What is expanded while the phi stands for itself must be forgotten.
        let (itself, before) = (self.of_atom(Atom::Value(phi)), self.known.borrow().clone());
        self.known.borrow_mut().insert(phi, itself.clone());
        let step = self.expand(next).minus(&itself);
        self.known.replace(before);
        self.is_fixed_in(header, &step)
            .then(|| self.expand(first).plus(&step.times(&self.of_atom(Atom::Counter(header)))))
    }
}
