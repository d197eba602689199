//! Staging: makes a kernel reach `__global` memory through windows in local store, which the runtime fills and
//! empties by DMA, a tile of work-items at a time. What has no window goes on through the cache.

mod describe;
mod facts;
mod guards;
mod invariants;
mod polynomial;
mod ranges;
mod windows;

use std::cell::RefCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub(super) use self::guards::remove_guards;
use self::invariants::Invariants;
use self::polynomial::{Algebra, Atom};
use self::windows::{BoundedAccess, Window};
use super::Remarks;
use super::analysis::{Access, Cfg, Node, root_of};
use super::state::{Body, FENCE, MAX_WINDOWS, Query, space, window};
use crate::llvm::{Builder, Program, Value, opcode, predicate};

/// How a kernel uses a `__global` argument, as the runtime's flags.
const READ: u8 = 1;
const WRITTEN: u8 = 2;
const CACHED: u8 = 4;

/// What the runtime needs to stage a kernel.
pub(super) struct Staging {
    pub describe: Value,
    pub window_count: usize,
    /// The flags of each argument.
    pub uses: Vec<u8>,
}

#[derive(Default)]
struct Plan {
    windows: Vec<Window>,
    /// The buffers that are only read, with their loads that have no bounds. One that fits is kept whole.
    tables: Vec<(usize, Vec<Access>)>,
}

/// Rewrites the accesses of `body`, unless none can be staged.
pub(super) fn stage(
    program: &Program,
    body: Body,
    cfg: &Cfg,
    name: &str,
    remarks: &mut Remarks,
) -> Option<Staging> {
    let algebra = Algebra::new(program, cfg, Invariants::new(body, cfg));
    let (arguments, instructions) = (body.arguments(), cfg.instructions());
    let mut uses = vec![0; arguments.len()];
    let mut accesses: BTreeMap<usize, Vec<Access>> = BTreeMap::new();
    // For a buffer that is written, why none of its accesses can be staged.
    let mut obstacles = FxHashMap::default();
    for &instruction in
        instructions.iter().filter(|it| matches!(it.opcode(), opcode::LOAD | opcode::STORE | opcode::CALL))
    {
        let access = Access::of(instruction);
        let pointers = access.map_or_else(|| instruction.operands(), |access| vec![access.pointer]);
        for pointer in pointers.into_iter().filter(|it| it.of().space() == Some(space::GLOBAL)) {
            let Some(buffer) = root_of(pointer).and_then(|root| body.argument_index(root)) else {
                remarks.add(
                    instruction,
                    "nothing is staged, since this pointer may come from any argument".into(),
                );
                return None;
            };
            accesses.entry(buffer).or_default().extend(access);
            uses[buffer] |=
                access.map_or(WRITTEN | CACHED, |it| if it.stored.is_some() { WRITTEN } else { READ });
            if access.is_none() {
                obstacles.insert(buffer, "an atomic function or a copy uses the buffer");
            }
        }
    }
    let has_fence = instructions.iter().any(|it| it.callee_name() == FENCE);

    let mut plan = Plan::default();
    for (buffer, accesses) in accesses {
        let (label, is_written) = (arguments[buffer].name(), uses[buffer] & WRITTEN != 0);
        let (mut sites, mut unbounded) = (Vec::new(), Vec::new());
        for &access in &accesses {
            match BoundedAccess::new(&algebra, access, (buffer, Atom::Value(arguments[buffer]))) {
                Ok(site) => sites.push(site),
                Err(reason) => unbounded.push((access, reason)),
            }
        }
        let windows = windows::cluster(&algebra, sites);
        let needed =
            plan.windows.len() + plan.tables.len() + windows.len() + usize::from(!unbounded.is_empty());
        let obstacle = obstacles.get(&buffer).copied().or(match () {
            () if needed > MAX_WINDOWS => Some("the kernel uses too many parts of buffers"),
            () if is_written && has_fence => Some("a fence shows the kernel's stores to other groups"),
            () if is_written && !unbounded.is_empty() => Some("another access to the buffer does"),
            () => None,
        });
        if let Some(obstacle) = obstacle {
            uses[buffer] |= CACHED;
            for access in accesses {
                let own = unbounded.iter().find(|it| it.0.instruction == access.instruction).map(|it| it.1);
                remarks.add(
                    access.instruction,
                    format!("`{label}` goes through the cache, since {}", own.unwrap_or(obstacle)),
                );
            }
            continue;
        }
        for site in windows.iter().flat_map(|it| &it.sites) {
            let how = if site.pitch.0.is_empty() { "" } else { ", row by row" };
            remarks.add(site.access.instruction, format!("`{label}` is staged by DMA{how}"));
        }
        for (access, reason) in &unbounded {
            uses[buffer] |= CACHED;
            remarks.add(
                access.instruction,
                format!("`{label}` goes through the cache unless it all fits local store, since {reason}"),
            );
        }
        plan.windows.extend(windows);
        plan.tables.extend(
            (!unbounded.is_empty()).then(|| (buffer, unbounded.into_iter().map(|it| it.0).collect())),
        );
    }
    let window_count = Some(plan.windows.len() + plan.tables.len()).filter(|&count| count != 0)?;
    let describe = describe::write(program, body, &algebra, &plan, name);
    redirect(program, body, &algebra, &plan);
    Some(Staging { describe, window_count, uses })
}

fn redirect(program: &Program, body: Body, algebra: &Algebra<'_>, plan: &Plan) {
    let counters = RefCell::new(FxHashMap::default());
    let atom = |atom| match algebra.atom(atom) {
        Atom::Value(value) => value,
        Atom::Counter(header) => {
            *counters.borrow_mut().entry(header).or_insert_with(|| add_counter(program, algebra.cfg, header))
        }
    };
    for (index, Window { sites, tiling }) in plan.windows.iter().enumerate() {
        for BoundedAccess { access, row, column, .. } in sites {
            let build = Builder::before(program, access.instruction);
            let pitch = Query::of_window(index, window::PITCH).ask(&build);
            let offset = build.add(
                build.binary(opcode::MUL, row.evaluate(&build, &atom), pitch),
                column.evaluate(&build, &atom),
            );
            access.set_pointer(build.offset(body.window(index, window::DATA), offset));
            let alignment = access.instruction.alignment().min(16);
            access.instruction.aligned(alignment);
            if access.stored.is_some() && tiling.is_none() {
                let marks = access.of.element().with_bits(access.of.bits());
                let marks = if access.of.is_vector() { marks.vector(access.of.count()) } else { marks };
                build.store(
                    marks.ones(),
                    build.offset(body.window(index, window::SHADOW), offset),
                    alignment,
                );
            }
        }
    }
    for (index, (buffer, loads)) in (plan.windows.len()..).zip(&plan.tables) {
        loads.iter().for_each(|&load| try_table(program, body, (index, *buffer), load));
    }
}

fn add_counter(program: &Program, cfg: &Cfg, header: Node) -> Value {
    let [preheader, latch] =
        [cfg.loops[&header].preheader, cfg.loops[&header].latch].map(|it| cfg.blocks[it]);
    let build = Builder::before(program, cfg.blocks[header].start());
    let counter = build.phi(program.int(32));
    counter.add_incoming(build.word(0), preheader);
    counter.add_incoming(Builder::before(program, latch.end()).with(opcode::ADD, counter, 1), latch);
    counter
}

/// Reads from the copy of a whole buffer, if there is one and the index lies in it.
fn try_table(program: &Program, body: Body, (index, buffer): (usize, usize), load: Access) {
    let (after, build) = (load.instruction.block(), Builder::splitting(program, load.instruction));
    let offset = build.subtract(build.as_number(load.pointer), build.as_number(body.arguments()[buffer]));
    let (size, slack) = (
        Query::of_window(index, window::LIMIT).ask(&build),
        build.word((program.stored_size(load.of) - 1).into()),
    );
    let limit = build.call_named("llvm.usub.sat.i32", size.of(), &[size, slack]);
    let sides = [build.new_block(), build.new_block()];
    build.branch(build.compare(predicate::ULT, offset, limit), sides[0], sides[1]);
    let result = Builder::before(program, load.instruction).phi(load.of);
    for side in sides {
        build.enter(side);
        let pointer = if side == sides[0] {
            build.offset(body.window(index, window::DATA), offset)
        } else {
            load.pointer
        };
        result.add_incoming(build.load(load.of, pointer, load.instruction.alignment().min(16)), side);
        build.jump(after);
    }
    load.instruction.replace(result);
}
