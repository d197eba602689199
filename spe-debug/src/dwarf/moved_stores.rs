//! Corrects memory for stores that the compiler has moved across a stop, so that variables match the source.
//!
//! Debug data says where a variable in memory lies, but not when it is written. The line table does tell which
//! statement each store and call belongs to, so in the code around the stop:
//!
//! | Store | Correction |
//! |---|---|
//! | Of a finished statement, but not made yet, such as the copy of an argument to the stack | Its bytes, found by running ahead on a scratch SPE |
//! | Of a later statement, but made already | Its quadword is unknown |
//! | Of a later statement, and perhaps merged with a finished statement's store | The bytes that it changes are unknown |
//! | Sunk out of the current loop | Its quadword is unknown |
//!
//! If a call has been moved across the stop, all memory that it could write is unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use spe_abi::image::lines::code_at;
use spe_isa::{Class, Instruction, LS_SIZE, Op, Quad};
use spe_sim::internal::Processor;
use spe_sim::{Engine, Options, Spe, Stop, System};

use super::code::is_call;
use super::flow_graph::FlowGraph;
use super::statements::{Stage, StatementOrder};
use super::unwind::{FIRST_PRESERVED, SP};
use super::{Entry, Frame, Place, Program, Special, Target};
use crate::lock;

/// The most instructions on each side of the stop that are analysed.
const MAX_DISTANCE: usize = 1024;

/// How the source's view of local store differs from what is there.
#[derive(Default)]
pub(crate) struct Corrections {
    /// The bytes that finished statements have yet to store, by address.
    pub(crate) bytes: BTreeMap<u32, u8>,
    pub(crate) unknown: Vec<Range<u32>>,
}

/// The stores around one stop that are out of order, by the addresses of their instructions.
#[derive(Default)]
pub(super) struct Reordered {
    /// Stores after the stop that belong to finished statements.
    late: Vec<u32>,
    /// Stores after the stop that may also carry a finished statement's value.
    merged: Vec<u32>,
    /// Stores that make their quadword unknown. Their address registers have the same values at the stop.
    misplaced: Vec<(u32, Instruction)>,
    has_misplaced_call: bool,
}

/// Instructions with their addresses.
type Listing = [(u32, Instruction)];

/// The address of a load or store: its registers, each with the instruction that last wrote it, and a constant.
type SymbolicAddress = ([Option<(usize, Option<u32>)>; 2], u32);

fn is_store(instruction: Instruction) -> bool {
    instruction.op().spec().class == Class::LoadStore && instruction.writes().is_none()
}

/// The registers and the constant whose sum is the address of a load or store at `pc`.
fn address_terms(instruction: Instruction, pc: u32) -> Option<([Option<usize>; 2], u32)> {
    Some(match instruction.op() {
        Op::Lqd | Op::Stqd => ([Some(instruction.ra()), None], (instruction.i10() << 4) as u32),
        Op::Lqx | Op::Stqx => ([Some(instruction.ra()), Some(instruction.rb())], 0),
        Op::Lqa | Op::Stqa => ([None; 2], (instruction.i16() << 2) as u32 % LS_SIZE),
        Op::Lqr | Op::Stqr => ([None; 2], pc.wrapping_add_signed(instruction.i16() << 2) % LS_SIZE),
        _ => return None,
    })
}

/// The quadword that a load or store at `pc` uses, given the value of each register.
fn quadword_used(instruction: Instruction, pc: u32, register: impl Fn(usize) -> Quad) -> Option<u32> {
    let (registers, constant) = address_terms(instruction, pc)?;
    let terms = registers.into_iter().flatten().map(|number| register(number).preferred());
    Some(terms.fold(constant, u32::wrapping_add) & (LS_SIZE - 16))
}

/// Whether the instruction can only change registers and local store: it is no branch, halt or channel
/// instruction.
fn is_straight_line(instruction: Instruction) -> bool {
    let is_halt = instruction.op().spec().class == Class::Fixed && instruction.writes().is_none();
    !is_halt && !matches!(instruction.op().spec().class, Class::Branch | Class::Channel)
}

/// Whether none of `others` changes a register that the address of `store` is computed from.
fn preserve_address(others: &Listing, (pc, store): (u32, Instruction)) -> bool {
    let registers = address_terms(store, pc).map_or([None; 2], |terms| terms.0);
    others.iter().all(|&(address, other)| {
        let is_lost =
            |&register: &usize| is_call(other, address) && (SP + 1..FIRST_PRESERVED).contains(&register);
        registers.iter().flatten().all(|it| other.writes() != Some(*it) && !is_lost(it))
    })
}

/// Whether the value of the load that begins `code` is used. A scalar store also loads its quadword, but only
/// to merge into it.
fn is_for_value(code: &Listing) -> bool {
    let register = code[0].1.rt();
    for &(_, user) in &code[1..] {
        let only_merges = user.op() == Op::Shufb && user.ra() != register;
        if user.reads().any(|read| read == register) && !only_merges {
            return true;
        } else if user.writes() == Some(register) {
            break;
        }
    }
    false
}

impl Reordered {
    /// Finds the reordered stores in `block`, which has no branch but calls. `declarations` are the lines
    /// that declare register variables, and so store nothing.
    fn search_block(&mut self, block: &Listing, pc: u32, order: &StatementOrder<'_>, declarations: &[u32]) {
        let has_effect = |&&(address, it): &&(u32, Instruction)| is_store(it) || is_call(it, address);
        let effective: Vec<_> =
            block.iter().filter(has_effect).filter_map(|it| order.statement_at(it.0)).collect();
        let may_have_lost_store = order.marks_statements
            && order.begun().any(|it| !effective.contains(&it) && !declarations.contains(&(it.0.1 as u32)));

        let stop = block.partition_point(|&(address, _)| address < pc);
        let next_call = block[stop..].iter().find(|&&(address, it)| is_call(it, address)).map(|it| it.0);
        let mut writers = [None; 128];
        // For each quadword, the loads since it was last stored: the stage of each, and whether its value is
        // used.
        let mut loads = BTreeMap::<SymbolicAddress, Vec<(Stage, bool)>>::new();
        for (index, &(address, instruction)) in block.iter().enumerate() {
            let stage = order.stage(address);
            let is_misplaced = stage == if address < pc { Stage::NotStarted } else { Stage::Finished };
            if is_call(instruction, address) {
                self.has_misplaced_call |= is_misplaced && order.marks_statements;
                loads.clear();
            } else if let Some((registers, constant)) = address_terms(instruction, address) {
                let key = (registers.map(|it| it.map(|number| (number, writers[number]))), constant);
                if is_store(instruction) {
                    let loads = loads.remove(&key).unwrap_or_default();
                    let is_merged = loads.iter().any(|load| load.0 == Stage::Finished)
                        || may_have_lost_store && loads.iter().all(|load| !load.1);
                    if address < pc || next_call.is_some_and(|call| call < address) {
                        let between = &block[stop.min(index)..stop.max(index)];
                        if is_misplaced && preserve_address(between, (address, instruction)) {
                            self.misplaced.push((address, instruction));
                        }
                    } else if is_misplaced {
                        self.late.push(address);
                    } else if is_merged && order.marks_statements {
                        self.merged.push(address);
                    }
                } else {
                    loads.entry(key).or_default().push((stage, is_for_value(&block[index..])));
                }
            }
            if let Some(written) = instruction.writes() {
                writers[written] = Some(address);
            }
        }
    }

    /// Finds the stores that were sunk out of a loop around the instruction `stop`.
    fn search_loops(&mut self, function: &Listing, stop: usize, order: &StatementOrder<'_>) {
        let graph = FlowGraph::new(function);
        let chosen = |is_chosen: &dyn Fn(usize) -> bool| {
            Vec::from_iter((0..function.len()).filter(|&index| is_chosen(index)).map(|index| function[index]))
        };
        for body in graph.loops_around(stop) {
            let own = chosen(&|index| body[index]);
            let lines: BTreeSet<_> = own.iter().flat_map(|it| order.lines_begun_in(it.0..it.0 + 4)).collect();
            let after = graph.after(&body);
            for (index, &store) in
                function.iter().enumerate().filter(|&(index, it)| after[index] && is_store(it.1))
            {
                if order.statement_at(store.0).is_some_and(|it| lines.contains(&it.0)) {
                    let before = graph.before(index, &body);
                    if preserve_address(&chosen(&|index| body[index] || after[index] && before[index]), store)
                    {
                        self.misplaced.push(store);
                    }
                }
            }
        }
    }
}

impl Program {
    fn find_reordered(&self, place: Place, row: Option<usize>) -> Option<Reordered> {
        let (code, pc) = (code_at(self.image(), place.address, place.overlay)?, place.address);
        let function = self.listing(place)?;
        let stop = function.binary_search_by_key(&pc, |it| it.0).ok()?;
        let is_in_block =
            |&&(address, it): &&(u32, Instruction)| is_straight_line(it) || is_call(it, address);
        let before = function[..stop].iter().rev().take(MAX_DISTANCE).take_while(is_in_block).count();
        let after = function[stop..].iter().take(MAX_DISTANCE).take_while(is_in_block).count();
        let order = StatementOrder::new(code, pc - 4 * before as u32..pc + 4 * after as u32, pc, row)?;
        let variables = self.function_entry(place)?.descendants();
        let in_registers =
            variables.iter().filter(|it| it.tag() == gimli::DW_TAG_variable && it.stack_offset().is_none());
        let declarations: Vec<_> = in_registers.filter_map(Entry::declared_line).collect();

        let mut found = Reordered::default();
        found.search_block(&function[stop - before..stop + after], pc, &order, &declarations);
        if order.marks_statements {
            found.search_loops(&function, stop, &order);
        }
        Some(found)
    }

    /// The changes that make local store match the source's state, when `frame` is at its line.
    pub(crate) fn corrections(&self, target: &dyn Target, frame: &Frame) -> Corrections {
        let place = frame.call.pc;
        if frame.call.depth != 0 || place.address != target.pc() {
            return Corrections::default();
        }
        let row = self.statement_row(place, frame.line.as_ref());
        let reordered = Arc::clone(
            lock(&self.0.reordered)
                .entry((place, row))
                .or_insert_with(|| self.find_reordered(place, row).unwrap_or_default().into()),
        );
        let mut corrections = Corrections::default();
        let misplaced = reordered.misplaced.iter();
        let starts = misplaced.filter_map(|&(at, store)| quadword_used(store, at, |it| target.register(it)));
        corrections.unknown.extend(starts.map(|start| start..start + 16));
        if reordered.has_misplaced_call {
            let writable = self.image().segments().iter().filter(|it| it.writable && it.overlay.is_none());
            corrections.unknown.push(writable.map(|it| it.address).min().unwrap_or(0)..LS_SIZE);
        }
        if self.run_ahead(target, place, &reordered, &mut corrections).is_none() {
            corrections.unknown.push(0..LS_SIZE);
        }
        corrections
    }

    /// Runs a copy of `target` through the late and merged stores. Fails if no scratch SPE can be created.
    fn run_ahead(
        &self,
        target: &dyn Target,
        place: Place,
        Reordered { late, merged, .. }: &Reordered,
        corrections: &mut Corrections,
    ) -> Option<()> {
        let Some(&last) = late.last().max(merged.last()) else { return Some(()) };
        let mut scratch = lock(&self.0.scratch_spe);
        let spe = match &mut *scratch {
            Some(spe) => spe,
            None => scratch.insert(scratch_spe()?),
        };
        let mut store = vec![0; LS_SIZE as usize];
        target.read_ls(0, &mut store);
        spe.handle().write_ls(0, &store);
        let mut processor = Processor::of(spe);
        processor.registers = std::array::from_fn(|number| target.register(number));
        processor.fpscr = target.special(Special::Fpscr).unwrap_or_default();
        processor.pc = place.address;
        processor.install(spe);
        for address in (place.address..=last).step_by(4) {
            // The program may have changed its code since it was read from the file.
            let instruction = self.instruction(Place { address, ..place })?;
            if spe.view().word(address) != instruction.word() {
                break;
            }
            let used = quadword_used(instruction, address, |it| spe.view().register(it))
                .map(|it| (it, spe.view().load(it)));
            spe.set_budget(Some(1));
            matches!(spe.run(), Stop::BudgetSpent).then_some(())?;
            let Some((start, old)) = used else { continue };
            let bytes = (start..).zip(old.bytes().into_iter().zip(spe.view().load(start).bytes()));
            let changed = bytes.filter(|(_, (old, new))| old != new).map(|(at, (_, new))| (at, new));
            if late.contains(&address) {
                corrections.bytes.extend(changed);
            } else if merged.contains(&address) {
                corrections.unknown.extend(changed.map(|(at, _)| at..at + 1));
            }
        }
        Some(())
    }
}

fn scratch_spe() -> Option<Spe> {
    let mut options = Options::default();
    (options.engine, options.cpu) = (Engine::Interp, spe_isa::Cpu::Edp);
    System::new(options).create_spe().ok()
}
