//! Whole-function vectorisation: makes the code of one work-item into that of a chunk of neighbours.
//!
//! A value that is the same in all lanes stays a scalar. Any other becomes *parts*, vectors of four lanes each, whose
//! independent instructions hide one another's latency. A lane of a vector type keeps its elements side by side.

mod calls;
mod control;
mod memory;
mod operations;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

pub(super) use self::calls::obstacle;
use super::analysis::{Cfg, Divergence, Shape};
use super::state::{Body, Query, row};
use crate::llvm::{Builder, Program, Type, Value, opcode, predicate};

/// The lanes of a part.
pub(super) const PART: u32 = 4;

type Parts = Vec<Value>;

/// Which of a chunk's lanes have a work-item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occupancy {
    Full,
    Partial,
}

/// How work-items become lanes.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub lanes: u32,
    pub axis: u32,
}

#[derive(Clone)]
enum Form {
    /// The value of the first lane, from which its shape gives the others.
    Scalar(Value),
    Parts(Parts),
}

struct Vectoriser<'a> {
    build: Builder<'a>,
    source: Body,
    cfg: &'a Cfg,
    divergence: &'a Divergence,
    chunk: Chunk,
    forms: RefCell<FxHashMap<Value, Form>>,
    /// The lanes that have a work-item.
    occupied: Parts,
    reach: Cell<u32>,
}

/// Gives the chunk's body, and how far its lanes that are masked off can reach past what the others access.
pub(super) fn vectorise(
    program: &Program,
    source: Body,
    (cfg, divergence): (&Cfg, &Divergence),
    chunk: Chunk,
    occupancy: Occupancy,
) -> (Body, u32) {
    let parameters = source.function.parameters();
    let function = program.add_function(
        "chunk",
        program.int(32),
        &parameters.iter().map(|it| it.of()).collect::<Vec<_>>(),
    );
    function.share_source_with(source.function);
    let forms = parameters.into_iter().zip(function.parameters().into_iter().map(Form::Scalar)).collect();
    let build = Builder::defining(program, function);
    let mut vectoriser = Vectoriser {
        build,
        source,
        cfg,
        divergence,
        chunk,
        forms: RefCell::new(forms),
        occupied: Vec::new(),
        reach: Cell::new(0),
    };
    vectoriser.occupied = vectoriser.occupied_lanes(occupancy);
    control::linearise(&vectoriser);
    (Body { function, ..source }, vectoriser.reach.get())
}

impl Vectoriser<'_> {
    fn occupied_lanes(&self, occupancy: Occupancy) -> Parts {
        let build = &self.build;
        if occupancy == Occupancy::Full {
            return self.repeated(self.mask_type().ones());
        }
        let [id, size] =
            [row::LOCAL_ID, row::LOCAL_SIZE].map(|row| Query::new(row, self.chunk.axis).ask(build));
        self.sequence(id, 1)
            .into_iter()
            .map(|ids| build.compare(predicate::ULT, ids, self.splat(size)))
            .collect()
    }

    fn part_count(&self) -> u32 {
        self.chunk.lanes / PART
    }

    fn mask_type(&self) -> Type {
        self.build.program.int(1).vector(PART)
    }

    /// The type of a part. A pointer becomes its address.
    fn widened(&self, of: Type) -> Type {
        of.space().map_or(of, |_| self.build.program.int(32)).vector(PART * of.count())
    }

    fn repeated(&self, part: Value) -> Parts {
        vec![part; self.part_count() as usize]
    }

    /// A part with `value` in each lane.
    fn splat(&self, value: Value) -> Value {
        let count = value.of().count();
        self.build.pick(self.build.as_number(value), (0..PART * count).map(|index| index % count))
    }

    /// A part with each lane's scalar `count` times.
    fn spread(&self, part: Value, count: u32) -> Value {
        self.build.pick(part, (0..PART * count).map(|index| index / count))
    }

    fn sequence(&self, first: Value, stride: i32) -> Parts {
        let steps = |part: u32| {
            (0..PART).map(move |lane| self.build.word(i64::from(PART * part + lane) * i64::from(stride)))
        };
        (0..self.part_count())
            .map(|part| self.build.add(self.splat(first), Value::vector(&steps(part).collect::<Vec<_>>())))
            .collect()
    }

    fn form(&self, value: Value) -> Form {
        if value.is_constant() { Form::Scalar(value) } else { self.forms.borrow()[&value].clone() }
    }

    fn define(&self, value: Value, form: Form) {
        self.forms.borrow_mut().insert(value, form);
    }

    fn scalar(&self, value: Value) -> Value {
        match self.form(value) {
            Form::Scalar(scalar) => scalar,
            Form::Parts(_) => unreachable!("what is computed from a varying value varies"),
        }
    }

    fn parts(&self, value: Value) -> Parts {
        match (self.form(value), self.divergence.shape(value)) {
            (Form::Parts(parts), _) => parts,
            (Form::Scalar(first), Shape::Strided(stride)) if stride != 0 => self.sequence(first, stride),
            (Form::Scalar(scalar), _) => self.repeated(self.splat(scalar)),
        }
    }

    /// The value in each lane, with its own type.
    fn lanes(&self, value: Value) -> Vec<Value> {
        match self.form(value) {
            Form::Scalar(scalar) if self.divergence.is_uniform(value) => {
                vec![scalar; self.chunk.lanes as usize]
            }
            _ => self.parts(value).into_iter().flat_map(|part| self.lanes_of(part, value.of())).collect(),
        }
    }

    fn lanes_of(&self, part: Value, of: Type) -> Vec<Value> {
        match of.is_vector() {
            true => self.build.split(part, PART),
            false => {
                (0..PART).map(|lane| self.build.reinterpret(self.build.extract(part, lane), of)).collect()
            }
        }
    }

    fn parts_of(&self, lanes: &[Value]) -> Parts {
        let lanes: Vec<_> = lanes.iter().map(|&lane| self.build.as_number(lane)).collect();
        lanes.chunks(PART as usize).map(|lanes| self.build.join(lanes)).collect()
    }

    fn zip(&self, a: &[Value], b: &[Value], combine: impl Fn(Value, Value) -> Value) -> Parts {
        a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
    }

    /// `new` in the lanes of `mask`, and `old` in the others.
    fn blend(&self, mask: &[Value], new: &[Value], old: &[Value]) -> Parts {
        let count = new[0].of().count() / PART;
        (0..new.len())
            .map(|part| self.build.select(self.spread(mask[part], count), new[part], old[part]))
            .collect()
    }

    fn any(&self, mask: &[Value]) -> Value {
        let either = mask.iter().copied().reduce(|a, b| self.build.binary(opcode::OR, a, b));
        self.build.any(either.expect("there is a part"))
    }

    /// A word with a bit for each lane, from the highest down.
    fn mask_bits(&self, mask: &[Value]) -> Value {
        let build = &self.build;
        (1..).zip(mask).fold(build.word(0), |bits, (number, &part)| {
            let own = build.resize(opcode::ZEXT, build.reinterpret(part, build.program.int(PART)), 32);
            build.binary(opcode::OR, bits, build.with(opcode::SHL, own, 32 - i64::from(PART) * number))
        })
    }
}
