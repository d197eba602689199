//! Decides how one kernel is compiled, and takes it through the passes.
//!
//! The *cached* variant can run any launch. The *staged* one needs its windows to fit and its arguments not to
//! overlap, and the *aligned* one also needs its rows to start quadwords. The runtime chooses among them.

use super::analysis::{Access, Cfg, Divergence, Shape};
use super::entry::{self, Variant};
use super::lower::{defer_additions, lower, lower_queries, pass_buffer_numbers};
use super::prepare::{NORMALISE, SIMPLIFY, SIMPLIFY_STAGED, prefers_scalars, tidy};
use super::stage::{Staging, remove_guards, stage};
use super::state::{BARRIER, Body, FENCE, MAP, MAX_WINDOWS, Query, row, space, window};
use super::vectorise::{Chunk, Occupancy, PART, obstacle, vectorise};
use super::{Effort, Remarks, barriers};
use crate::Error;
use crate::llvm::{Builder, Place, Program, Value, opcode};

/// A kernel's *weight* estimates the instructions of one part, which is four lanes. These bound parts × weight for a chunk.
const MAX_CHUNK_WEIGHT: u32 = 1000;
const MAX_WEIGHT_OF_EIGHT_PARTS: u32 = 400;
/// The most that parts × weight may be for a kernel to get extra bodies, for full chunks and for aligned windows.
const MAX_SPECIALISED_WEIGHT: u32 = 800;
/// The most bytes that a chunk's private arrays may take.
const MAX_PRIVATE: u32 = 16 << 10;

/// One variant, as the runtime knows it.
#[derive(Clone, Copy)]
pub(super) struct Code {
    pub entry: Value,
    pub lanes: u32,
    pub context_size: u32,
}

pub(super) struct Variants {
    pub cached: Code,
    pub staged: Option<(Code, Staging)>,
    pub aligned: Option<Code>,
    /// The function that narrows a launch to the ids that pass the kernel's opening tests.
    pub clip: Option<Value>,
    pub axis: u32,
    /// Whether it cannot tell one work-group from another, so that any box of work-items can run as one.
    pub ignores_groups: bool,
    pub has_barriers: bool,
    /// How many bytes past a window the lanes that are masked off may read and rewrite.
    pub reach: u32,
    /// Whether a few work-items may already take long.
    pub has_loops: bool,
}

impl Variants {
    /// The cached, the staged and the aligned one, in the runtime's order.
    pub(super) fn codes(&self) -> [Option<Code>; 3] {
        [Some(self.cached), self.staged.as_ref().map(|it| it.0), self.aligned]
    }
}

struct Compiler<'a> {
    program: &'a Program,
    name: &'a str,
    properties: Properties,
    reach: u32,
}

#[derive(Clone, Copy, Default)]
struct Properties {
    ignores_groups: bool,
    has_barriers: bool,
    axis: u32,
}

/// How much a variant takes for granted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Cached,
    Staged,
    Aligned,
}

/// `bodies` are two copies of the kernel.
pub(super) fn compile(
    program: &Program,
    name: &str,
    bodies: [Body; 2],
    effort: Effort,
    remarks: &mut Remarks,
) -> Result<Variants, Error> {
    let [plain, stageable] = bodies;
    let mut compiler = Compiler { program, name, properties: Properties::default(), reach: 0 };
    let vectorisable = match effort {
        Effort::Smallest => {
            Err((plain.function, "the image is built for size, or has no room for more".into()))
        }
        _ => compiler.simplify(plain)?,
    };
    compiler.properties.has_barriers =
        plain.function.instructions().iter().any(|it| it.callee_name() == BARRIER);
    let cfg = match vectorisable {
        Ok(cfg) => cfg,
        Err((blamed, reason)) => {
            remarks.add(blamed, format!("work-items run one at a time, through the cache, since {reason}"));
            return compiler.scalar(plain);
        }
    };
    compiler.properties.ignores_groups = ignores_groups(plain);
    let weigh = |axis| count_gathers(&cfg, &Divergence::new(program, &cfg, axis));
    let has_second_axis = cfg
        .instructions()
        .into_iter()
        .any(|it| Query::of(it).is_some_and(|it| it.row <= row::LOCAL_ID && it.word == 1));
    compiler.properties.axis = u32::from(has_second_axis && 2 * weigh(1) < weigh(0));
    let (parts, weight) = compiler.choose_parts(&cfg, effort);

    let (mut staged, mut aligned, mut clip) = (None, None, None);
    if compiler.simplify(stageable)?.is_ok() {
        clip = compiler.properties.ignores_groups.then(|| remove_guards(program, stageable, name)).flatten();
        program.run_passes_on(stageable.function, c"instsimplify,simplifycfg")?;
        let staging = compiler
            .normalise(stageable)?
            .ok()
            .and_then(|cfg| stage(program, stageable, &cfg, name, remarks));
        if let Some((staging, cfg)) = staging
            .map(|it| compiler.simplify_staged(stageable).map(|cfg| cfg.map(|cfg| (it, cfg))))
            .transpose()?
            .flatten()
        {
            let is_small = effort <= Effort::Fast && parts * weight <= MAX_SPECIALISED_WEIGHT;
            let general = if is_small && effort == Effort::Fast { parts.min(2) } else { parts };
            staged = Some((
                compiler.vector(
                    stageable,
                    &cfg,
                    Kind::Staged,
                    general,
                    is_small && effort == Effort::Fastest,
                )?,
                staging,
            ));
            aligned =
                is_small.then(|| compiler.vector(stageable, &cfg, Kind::Aligned, parts, true)).transpose()?;
            compiler.note_divergence(&cfg, parts, remarks);
        }
    }
    let cached = match (&staged, effort) {
        (Some(_), Effort::Fastest) => compiler.vector(plain, &cfg, Kind::Cached, parts.min(4), false)?,
        (Some(_), Effort::Fast) => compiler.vector(plain, &cfg, Kind::Cached, 1, false)?,
        (Some(_), _) => compiler.scalar_code(plain)?,
        (None, _) => {
            compiler.note_divergence(&cfg, parts.min(4), remarks);
            compiler.vector(plain, &cfg, Kind::Cached, parts.min(4), false)?
        }
    };
    clip.into_iter()
        .chain(staged.iter().map(|it| it.1.describe))
        .for_each(|function| lower_queries(program, function, &|build, it| it.load(build)));
    let Properties { ignores_groups, has_barriers, axis } = compiler.properties;
    Ok(Variants {
        cached,
        clip: clip.filter(|_| staged.is_some()),
        staged,
        aligned,
        axis,
        ignores_groups,
        has_barriers,
        reach: compiler.reach,
        has_loops: !cfg.loops.is_empty(),
    })
}

fn ignores_groups(body: Body) -> bool {
    !body.function.instructions().into_iter().any(|it| {
        Query::of(it).is_some_and(|it| (row::LOCAL_ID..=row::FIRST_ID).contains(&it.row))
            || it.operands().iter().any(|it| it.of().space() == Some(space::LOCAL))
            || [BARRIER, FENCE].contains(&it.callee_name().as_str())
    })
}

/// The accesses whose lanes lie apart, weighted by how often they may run.
fn count_gathers(cfg: &Cfg, divergence: &Divergence) -> u32 {
    let is_gather = |it: &Access| !matches!(divergence.shape(it.pointer), Shape::Strided(-64..=64));
    let gathers = cfg.instructions().into_iter().filter_map(Access::of).filter(is_gather);
    gathers.map(|it| 8u32.pow(cfg.depth(cfg.node_of(it.instruction)).min(4))).sum()
}

type Analysed = Result<Cfg, (Value, String)>;

impl Compiler<'_> {
    fn normalise(&self, body: Body) -> Result<Analysed, Error> {
        tidy(self.program, body.function, true);
        pass_buffer_numbers(self.program, body);
        self.program.run_passes_on(body.function, NORMALISE)?;
        Ok(Cfg::new(body.function).map_err(|header| (header.start(), "this loop has no end".into())))
    }

    /// Gives the reason if the body cannot be vectorised.
    fn simplify(&self, body: Body) -> Result<Analysed, Error> {
        let (program, function) = (self.program, body.function);
        program.run_passes_on(function, SIMPLIFY)?;
        tidy(program, function, true);
        if prefers_scalars(function) {
            program.run_passes_on(function, c"sroa,scalarizer")?;
        }
        program.run_passes_on(function, SIMPLIFY)?;
        defer_additions(program, body);
        Ok(self.normalise(body)?.and_then(|cfg| match obstacle(&cfg) {
            Some(obstacle) => Err(obstacle),
            None if self.private_bytes(&cfg) > MAX_PRIVATE / PART => {
                Err((function, "its private arrays are large".into()))
            }
            None => Ok(cfg),
        }))
    }

    fn simplify_staged(&self, body: Body) -> Result<Option<Cfg>, Error> {
        // At a barrier, other work-items use the same windows.
        for index in (0..MAX_WINDOWS).filter(|_| !self.properties.has_barriers) {
            for part in [window::DATA, window::SHADOW] {
                body.function.add_attribute(Place::Parameter(body.window_index(index, part)), "noalias", 0);
            }
        }
        self.program.run_passes_on(body.function, SIMPLIFY_STAGED)?;
        Ok(self.normalise(body)?.ok().filter(|cfg| obstacle(cfg).is_none()))
    }

    fn private_bytes(&self, cfg: &Cfg) -> u32 {
        let variables = cfg.instructions().into_iter().filter(|it| it.opcode() == opcode::ALLOCA);
        variables.map(|it| self.program.object_size(it).unwrap_or(u32::MAX)).fold(0, u32::saturating_add)
    }

    /// The parts of a chunk, and the weight of each. More parts hide more latency, but waste more where lanes diverge.
    fn choose_parts(&self, cfg: &Cfg, effort: Effort) -> (u32, u32) {
        let (divergence, instructions) =
            (Divergence::new(self.program, cfg, self.properties.axis), cfg.instructions());
        let registers = |it: Value| Access::of(it).map_or(it.of(), |it| it.of).size().div_ceil(4).max(1);
        let cost = |it: Value| match Access::of(it) {
            Some(access) if divergence.shape(access.pointer) == Shape::Varying => 12,
            Some(_) => 3 * registers(it),
            None if divergence.shape(it) != Shape::Varying => 0,
            None if it.opcode() == opcode::FDIV || it.callee_name().starts_with("llvm.sqrt") => {
                20 * registers(it)
            }
            None if it.callee_name().starts_with(MAP) => 4,
            None => registers(it),
        };
        let varying = || instructions.iter().copied().filter(|&it| !divergence.is_uniform(it));
        let weight = varying().map(cost).sum::<u32>().max(1);
        let carried = |header: usize| {
            cfg.blocks[header]
                .phis()
                .into_iter()
                .filter(|&it| divergence.shape(it) == Shape::Varying)
                .map(registers)
                .sum::<u32>()
        };
        let most_carried = cfg.loops.keys().map(|&it| carried(it)).max().unwrap_or(0);
        let uses_rows = instructions
            .iter()
            .any(|&it| Query::of(it).is_some_and(|it| it.is_id() && it.word != self.properties.axis));
        let has_long_rows = self.properties.ignores_groups || !uses_rows;
        let fits = |&parts: &u32| {
            parts * weight <= if parts == 8 { MAX_WEIGHT_OF_EIGHT_PARTS } else { MAX_CHUNK_WEIGHT }
                && parts * most_carried <= 40
                && parts * PART * self.private_bytes(cfg) <= MAX_PRIVATE
                && (parts < 8 || has_long_rows && divergence.loops.is_empty())
        };
        ([8, 4, 2].into_iter().filter(|_| effort <= Effort::Fast).find(fits).unwrap_or(1), weight)
    }

    fn note_divergence(&self, cfg: &Cfg, parts: u32, remarks: &mut Remarks) {
        let (axis, divergence) =
            (self.properties.axis, Divergence::new(self.program, cfg, self.properties.axis));
        remarks.add(
            cfg.blocks[0].function(),
            format!("vectorised: {} work-items along dimension {axis} are lanes", PART * parts),
        );
        for (node, block) in
            cfg.blocks.iter().enumerate().filter(|&(node, _)| divergence.is_divergent(cfg, node))
        {
            let ends_loop =
                cfg.level[node].is_some_and(|it| cfg.successors[node].contains(&cfg.loops[&it].exit));
            let text = if ends_loop {
                "lanes leave this loop at different times, and wait for the last"
            } else {
                "lanes may part here, and then both sides run"
            };
            remarks
                .add(block.condition().filter(|it| it.line().is_some()).unwrap_or(block.end()), text.into());
        }
        for access in cfg
            .instructions()
            .into_iter()
            .filter_map(Access::of)
            .filter(|it| divergence.shape(it.pointer) == Shape::Varying)
        {
            let verb = if access.stored.is_some() { "stores" } else { "loads" };
            remarks.add(
                access.instruction,
                format!("each lane {verb} alone, since neighbours' addresses are not a constant apart"),
            );
        }
    }

    fn scalar(&self, body: Body) -> Result<Variants, Error> {
        let (cached, has_barriers) = (self.scalar_code(body)?, self.properties.has_barriers);
        Ok(Variants {
            cached,
            staged: None,
            aligned: None,
            clip: None,
            axis: 0,
            ignores_groups: false,
            has_barriers,
            reach: 0,
            has_loops: true,
        })
    }

    fn scalar_code(&self, body: Body) -> Result<Code, Error> {
        self.program.run_passes_on(body.function, c"sroa,early-cse,simplifycfg")?;
        tidy(self.program, body.function, false);
        self.finish([body].into(), Chunk { lanes: 1, axis: self.properties.axis }, Kind::Cached)
    }

    fn vector(
        &mut self,
        source: Body,
        cfg: &Cfg,
        kind: Kind,
        parts: u32,
        is_small: bool,
    ) -> Result<Code, Error> {
        let chunk = Chunk { lanes: PART * parts, axis: self.properties.axis };
        let divergence = Divergence::new(self.program, cfg, chunk.axis);
        let occupancies: &[_] = match (self.properties.ignores_groups, kind) {
            (true, _) if is_small => &[Occupancy::Partial, Occupancy::Full],
            (false, Kind::Aligned) => &[Occupancy::Full],
            _ => &[Occupancy::Partial],
        };
        let mut bodies = Vec::new();
        for &occupancy in occupancies {
            let (body, reach) = vectorise(self.program, source, (cfg, &divergence), chunk, occupancy);
            assert!(body.function.is_valid(), "the vectoriser is at fault in `{}`", self.name);
            self.program.run_passes_on(body.function, c"sroa,early-cse,instsimplify,adce,simplifycfg")?;
            self.reach = self.reach.max(reach);
            bodies.push(body);
        }
        self.finish(bodies, chunk, kind)
    }

    /// The first body suits every chunk that this variant is given. The second, if there is one, is for full chunks.
    fn finish(&self, bodies: Vec<Body>, chunk: Chunk, kind: Kind) -> Result<Code, Error> {
        bodies.iter().for_each(|&body| lower(self.program, body.function, Some(body)));
        let split = barriers::split(self.program, bodies[0]);
        let assume = |build: &Builder<'_>, query: Query| {
            let multiple = match query.row {
                _ if kind != Kind::Aligned => 1,
                row::WINDOWS.. if query.word == window::PITCH => 16,
                row::LOCAL_SIZE | row::LOCAL_ID
                    if query.word == chunk.axis && !self.properties.ignores_groups =>
                {
                    chunk.lanes
                }
                row::GLOBAL_ID if query.word == chunk.axis && !self.properties.ignores_groups => PART,
                _ => 1,
            };
            build.with(opcode::AND, query.load(build), -i64::from(multiple))
        };
        for &body in &bodies {
            lower_queries(self.program, body.function, &assume);
            assert!(body.function.is_valid(), "lowering is at fault in `{}`", self.name);
        }
        let suffix = ["cached", "staged", "aligned"][kind as usize];
        let variant = Variant {
            name: &format!("{}.{suffix}", self.name),
            chunk,
            body: bodies[0],
            full: bodies.get(1).copied(),
            split: &split,
            is_on_grid: self.properties.ignores_groups,
            is_aligned: kind == Kind::Aligned,
        };
        Ok(Code {
            entry: entry::write(self.program, &variant),
            lanes: chunk.lanes,
            context_size: split.context_size,
        })
    }
}
