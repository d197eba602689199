//! Which instructions of a region must come before which, and by how many cycles.

use rustc_hash::FxHashMap;
use spe_isa::{Class, Cpu, Op, Pipe};

use crate::machine::{Effect, Inst, Kind, Value};

/// After a double-precision instruction, the Cell issues nothing for six cycles.
const DOUBLE_CYCLES: u32 = 7;

fn class(inst: &Inst) -> Class {
    match inst.kind {
        Kind::Op(op, _) => op.spec().class,
        _ => Op::Ori.spec().class,
    }
}

pub(super) fn pipe(inst: &Inst) -> Pipe {
    class(inst).pipe()
}

pub(super) fn latency(inst: &Inst) -> u32 {
    class(inst).latency(Cpu::Cell)
}

/// The cycles until the next instruction can issue. If that is more than one, it cannot be paired either.
pub(super) fn occupancy(inst: &Inst) -> u32 {
    if class(inst) == Class::Double { DOUBLE_CYCLES } else { 1 }
}

/// Each edge goes from an earlier instruction to a later one.
#[derive(Clone)]
pub(super) struct Graph {
    /// With the cycles between the two.
    pub successors: Vec<Vec<(usize, u32)>>,
    /// For each instruction, the registers that it reads before the region writes them.
    pub inputs: Vec<Vec<Value>>,
}

impl Graph {
    pub(super) fn new(code: &[Inst]) -> Graph {
        let mut graph =
            Graph { successors: vec![Vec::new(); code.len()], inputs: vec![Vec::new(); code.len()] };
        let mut writer: FxHashMap<Value, usize> = FxHashMap::default();
        let mut readers: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
        let mut accesses: Vec<usize> = Vec::new();
        for (index, inst) in code.iter().enumerate() {
            // A branch does not itself wait for the registers that it passes on.
            let is_barrier = inst.effect() == Effect::Barrier;
            let reads_register = !matches!(inst.kind.op(), Some(Op::Br | Op::Brsl));
            let read = if is_barrier {
                inst.arguments.len().min(reads_register.into())
            } else {
                inst.arguments.len()
            };
            for &argument in &inst.arguments[..read] {
                match writer.get(&argument) {
                    Some(&earlier) => graph.add(earlier, index, latency(&code[earlier])),
                    None => graph.inputs[index].push(argument),
                }
                readers.entry(argument).or_default().push(index);
            }
            if let Some(result) = inst.result {
                let earlier =
                    readers.remove(&result).into_iter().flatten().chain(writer.insert(result, index));
                earlier.filter(|&earlier| earlier != index).for_each(|earlier| graph.add(earlier, index, 0));
            }
            if is_barrier {
                (0..index).for_each(|earlier| graph.add(earlier, index, 0));
            } else if inst.effect() != Effect::None {
                for &earlier in accesses.iter().filter(|&&earlier| code[earlier].conflicts_with(inst)) {
                    graph.add(earlier, index, 0);
                }
                accesses.push(index);
            }
        }
        graph
    }

    pub(super) fn add(&mut self, earlier: usize, later: usize, cycles: u32) {
        self.successors[earlier].push((later, cycles));
    }
}
