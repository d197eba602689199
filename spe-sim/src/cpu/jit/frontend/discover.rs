//! Finds the guest code of a unit and splits it into basic blocks.
//!
//! A unit holds what can be reached from its entry without following a call or going below the
//! entry's address. From a function's start that is the function. From a hot inner loop it leaves out
//! the enclosing loops, whose own headers soon get units in which the loops nest properly.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spe_isa::{Instruction, LS_SIZE, Op};

use super::block::{Flow, GuestBlock, Target};
use super::memory::fixed_address;
use super::{Request, switches};
use crate::cpu::jit::config::{Config, Pass};
use crate::cpu::spu::{PC_MASK, QUAD_MASK};

/// The most instructions in one unit, which bounds the time of a compilation.
pub(crate) const MAX_INSTRUCTIONS: usize = 4096;
/// The most instructions that [`copy_loop_tests`] duplicates in one unit.
const MAX_COPIED: usize = 256;
/// The most instructions that compiled code runs between two checks of its fuel.
pub(crate) const MAX_PATH: usize = MAX_INSTRUCTIONS + MAX_COPIED;

/// A loop whose first block is this long is left out of the units of the loops around it.
const LONG_LOOP: usize = 512;

/// Whether compiled code leaves the instruction to the interpreter.
fn is_interpreted(instruction: Instruction, config: Config) -> bool {
    use Op::*;
    match instruction.op() {
        Stop | Stopd | Iret | Bisled => true,
        Fscrrd | Fscrwr => !config.runs(Pass::Fpscr) || !config.knows_flags,
        // Tools see each `sync`.
        Sync => !config.runs(Pass::Sync) || !config.instrumentation.is_none(),
        Bi | Bisl => instruction.interrupt_switch() == Some(true),
        _ => false,
    }
}

pub(super) fn compilable(word: u32, config: Config) -> Option<Instruction> {
    Instruction::decode(word, config.cpu).filter(|&instruction| !is_interpreted(instruction, config))
}

/// Whether it is a conditional branch that enables interrupts. Compiled code takes a side exit if it is
/// taken.
pub(super) fn enables_if_taken(instruction: Instruction) -> bool {
    matches!(instruction.op(), Op::Biz | Op::Binz | Op::Bihz | Op::Bihnz)
        && instruction.interrupt_switch() == Some(true)
}

/// Where the instruction at `pc` goes if it is a branch, with every address still [`Target::Outside`].
fn branch_flow(instruction: Instruction, pc: u32) -> Option<Flow> {
    use Op::*;
    let next = Target::Outside((pc + 4) & PC_MASK);
    let taken = match instruction.op() {
        Br | Brsl | Brz | Brnz | Brhz | Brhnz | Bra | Brasl => {
            Target::Outside(fixed_address(instruction, pc) & PC_MASK)
        }
        Bi | Bisl | Biz | Binz | Bihz | Bihnz if !enables_if_taken(instruction) => Target::Indirect,
        _ => return None,
    };
    Some(match instruction.op() {
        Brsl | Brasl | Bisl if instruction.rt() == 0 => Flow::Call { callee: taken, resume: next },
        Br | Bra | Bi | Brsl | Brasl | Bisl => Flow::Jump(taken),
        _ => Flow::Branch { taken, next },
    })
}

fn fixed_store_address(instruction: Instruction, pc: u32) -> Option<u32> {
    matches!(instruction.op(), Op::Stqa | Op::Stqr).then(|| fixed_address(instruction, pc) & QUAD_MASK)
}

/// Loop inversion: replaces a jump to the test at the bottom of a loop by a copy of that test.
///
/// The loop then starts with its body, so the body's temporaries are dead between iterations.
pub(super) fn copy_loop_tests(blocks: &mut Vec<GuestBlock>) {
    let mut copied = 0;
    for from in 0..blocks.len() {
        if let Flow::Jump(Target::Block(test)) = blocks[from].flow
            && let Flow::Branch { taken: Target::Block(top), .. } = blocks[test].flow
            && (from + 1..test).contains(&top)
            && blocks[test].synthetic_test.is_none()
            && copied + blocks[test].code.len() <= MAX_COPIED
        {
            copied += blocks[test].code.len();
            blocks[from].flow = Flow::Jump(Target::Block(blocks.len()));
            blocks.push(blocks[test].clone());
        }
    }
}

/// The blocks of the unit at `entry`, in address order.
pub(super) fn discover(request: Request<'_>) -> Vec<GuestBlock> {
    let blocks = search(request, request.left_out);
    let is_long_loop = |&(id, block): &(usize, &GuestBlock)| {
        block.code.len() >= LONG_LOOP
            && blocks[id..].iter().any(|later| later.flow.successors().any(|next| next == id))
    };
    // Long loops become hot first, and each enclosing loop's unit would compile them again.
    let long_loops: Vec<u32> =
        blocks.iter().enumerate().skip(1).filter(is_long_loop).map(|(_, block)| block.start).collect();
    if long_loops.is_empty() { blocks } else { search(request, &[&long_loops, request.left_out].concat()) }
}

/// Like [`discover`], but does not go into the addresses `left_out`.
fn search(request: Request<'_>, left_out: &[u32]) -> Vec<GuestBlock> {
    let Request { entry, ls, spu, .. } = request;
    // `None` stands for an instruction that is left to the interpreter.
    let mut found: FxHashMap<u32, Option<Instruction>> = FxHashMap::default();
    let mut starts = BTreeSet::from([entry]);
    let mut worklist = starts.clone();
    while let Some(mut pc) = worklist.pop_first() {
        while pc < LS_SIZE
            && found.len() < MAX_INSTRUCTIONS
            && !found.contains_key(&pc)
            && !left_out.contains(&pc)
        {
            let instruction = compilable(ls.fetch(pc), request.config)
                .filter(|_| !super::is_trapped(spu, ls, request.config, pc));
            found.insert(pc, instruction);
            let Some(instruction) = instruction else { break };
            if let Some(mut flow) = branch_flow(instruction, pc) {
                let fixed = flow.targets_mut().filter_map(|target| match *target {
                    Target::Outside(to) => Some(to),
                    _ => None,
                });
                let targets = fixed.chain(switches::cases(request, instruction, pc));
                worklist.extend(targets.filter(|&to| to >= entry && starts.insert(to)));
                break;
            }
            pc += 4;
        }
    }

    // A store to a fixed address in this unit patches it, perhaps with no `sync`. Interpret the patched
    // words.
    let patched: Vec<u32> =
        found.iter().filter_map(|(&pc, &instruction)| fixed_store_address(instruction?, pc)).collect();
    for pc in patched.into_iter().flat_map(|quadword| (quadword..quadword + 16).step_by(4)) {
        found.entry(pc).and_modify(|instruction| *instruction = None);
    }

    let starts: Vec<u32> = starts.into_iter().filter(|start| found.contains_key(start)).collect();
    let cut = |(index, &start): (usize, &u32)| {
        let mut code = Vec::new();
        let mut flow = loop {
            let pc = start + 4 * code.len() as u32;
            match found.get(&pc).filter(|_| starts.get(index + 1) != Some(&pc)) {
                None => break Flow::Jump(Target::Outside(pc & PC_MASK)),
                Some(None) => break Flow::Interpret,
                Some(&Some(instruction)) => {
                    code.push(instruction);
                    if let Some(flow) = branch_flow(instruction, pc) {
                        break flow;
                    }
                }
            }
        };
        for target in flow.targets_mut() {
            if let Target::Outside(to) = *target
                && let Ok(block) = starts.binary_search(&to)
            {
                *target = Target::Block(block);
            }
        }
        GuestBlock { start, code, flow, synthetic_test: None }
    };
    starts.iter().enumerate().map(cut).collect()
}
