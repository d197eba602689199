//! Passes from IR to better IR, and the pieces that several of them use.

mod addresses;
mod dead_code;
mod float_flag;
mod float_ranges;
mod late_stores;
mod scalars;
mod schedule;
mod sink;

use spe_isa::Quad;

pub(super) use self::addresses::GROUP;
use super::config::{Config, Pass, Refuted};
use super::ir::{Blocks, ExitId, Function, Inst, Lanes, Op, Value, verify::verify};

pub(crate) fn optimise(func: &mut Function, config: Config, refuted: &Refuted) {
    let has_checkpoints = func.insts.iter().any(|inst| matches!(inst.op, Op::Checkpoint(_) | Op::Commit(_)));
    let mut stage = |name: &str, wanted: bool, pass: &dyn Fn(&mut Function)| {
        if wanted {
            pass(func);
            if cfg!(debug_assertions)
                && let Err(broken) = verify(func)
            {
                panic!("after {name}: {broken}\n{func}");
            }
        }
    };
    stage("translation", true, &dead_code::run);
    stage("scalars", config.runs(Pass::Scalars), &|func| scalars::run(func, config));
    stage("addresses", config.runs(Pass::Addresses), &|func| {
        dead_code::run(func);
        addresses::run(func);
    });
    stage("late stores", config.runs(Pass::LateStores) && !config.shared_memory, &|func| {
        late_stores::run(func, refuted)
    });
    stage("dead code", true, &dead_code::run);
    stage("float flag", config.runs(Pass::FloatFlag), &|func| float_flag::run(func, refuted));
    stage("float ranges", config.runs(Pass::FloatRanges), &float_ranges::run);
    stage("dead code", has_checkpoints, &dead_code::run);
    stage("sink", config.runs(Pass::Sink), &|func| sink::run(func, config));
    stage("schedule", config.runs(Pass::Schedule), &|func| schedule::run(func, config));
}

/// Numbers such that two places with one number see the same local store.
struct MemoryVersions {
    of: Vec<u32>,
    at_start: Vec<u32>,
}

impl MemoryVersions {
    fn new(func: &Function, predecessors: &[Blocks]) -> MemoryVersions {
        let (mut of, mut at_start, mut at_end) = (vec![0; func.insts.len()], Vec::new(), Vec::new());
        let mut newest = 0;
        for (block, before) in func.blocks.iter().zip(predecessors) {
            newest += 1;
            let mut version = if before.len() == 1 && !block.is_entry && block.preheader.is_none() {
                at_end[before[0]]
            } else {
                newest
            };
            at_start.push(version);
            for &value in &block.insts {
                of[value.index()] = version;
                if func[value].op.writes_memory() {
                    newest += 1;
                    version = newest;
                }
            }
            at_end.push(version);
        }
        MemoryVersions { of, at_start }
    }
}

fn append_lanes(func: &mut Function, insts: &mut Vec<Value>, op: Lanes, args: [Value; 2]) -> Value {
    insts.push(func.make(Inst::new(Op::Lanes(op), &args)));
    insts[insts.len() - 1]
}

/// Appends the larger of `largest` and the magnitudes of the singles in `value`.
fn larger_magnitude(
    func: &mut Function,
    insts: &mut Vec<Value>,
    largest: Option<Value>,
    value: Value,
) -> Value {
    let bits = func.vector(Quad::from_words([0x7FFF_FFFF; 4]));
    let magnitude = append_lanes(func, insts, Lanes::And, [value, bits]);
    largest.map_or(magnitude, |largest| append_lanes(func, insts, Lanes::Max32, [magnitude, largest]))
}

/// Appends a guard that the magnitudes in `largest` are below 2<sup>`exponent`</sup>.
fn guard_magnitude(func: &mut Function, insts: &mut Vec<Value>, largest: Value, exponent: i16, exit: ExitId) {
    let [to_sign, sign] = [0x8000_0000 - ((exponent as u32 + 127) << 23), 0x8000_0000]
        .map(|word| func.vector(Quad::from_words([word; 4])));
    let raised = append_lanes(func, insts, Lanes::Add32, [largest, to_sign]);
    insts.push(func.make(Inst::new(Op::LeaveIfOverlap(exit), &[raised, sign])));
}
