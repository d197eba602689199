//! Checks a long run of single-precision arithmetic once, at its end.
//!
//! The host's sticky flag records any overflow. An operand with the largest exponent is an infinity or a NaN
//! to the host, and so is every result that depends on it. So it is enough to test the flag, and the results
//! that escape the run. A run is either the code between a checkpoint and the next side effect, or a whole
//! loop without stores, which the front end marks with [`Op::Commit`].

use spe_isa::Quad;

use super::magnitude::{guard_magnitude, larger_magnitude};
use crate::cpu::jit::ir::{BlockId, ExitId, Function, Inst, Op, Terminator, Type, Value};
use crate::cpu::jit::speculation::{Blocklist, Speculation};

/// Reading the flag costs about as much as checking the inputs of this many operations.
const COST_IN_INPUT_CHECKS: usize = 40;
/// Reading the flag costs about as much as checking the results of this many operations.
const COST_IN_RESULT_CHECKS: usize = 8;

fn is_arithmetic(op: Op) -> bool {
    matches!(op, Op::Single { kind, speculate: true } if !kind.is_compare())
}

struct Runs<'a> {
    func: &'a mut Function,
    /// Each value's use count, less the uses by arithmetic in its own run. Above zero, the value escapes.
    escapes: Vec<u32>,
}

pub(super) fn run(func: &mut Function, blocklist: &Blocklist) {
    if !func.exits.iter().any(|exit| {
        matches!(exit.speculation, Some(Speculation::FloatRange { .. } | Speculation::NoOverflow { .. }))
    }) {
        return;
    }
    let mut runs = Runs { escapes: func.use_counts(), func };
    for id in 0..runs.func.blocks.len() {
        if let Terminator::IfOutOfFuel { taken, next, .. } = runs.func.blocks[id].end {
            runs.whole_loop(id, taken, next);
        }
        let insts = std::mem::take(&mut runs.func.blocks[id].insts);
        let pieces: Vec<&[Value]> = insts.chunk_by(|_, &next| !runs.func[next].op.has_effect()).collect();
        runs.func.blocks[id].insts =
            pieces.into_iter().flat_map(|straight_run| runs.straight_run(straight_run, blocklist)).collect();
    }
}

impl Runs<'_> {
    fn arithmetic(&self, insts: &[Value]) -> Vec<Value> {
        insts.iter().copied().filter(|&value| is_arithmetic(self.func[value].op)).collect()
    }

    /// Subtracts the uses by `arithmetic` from `escapes`.
    fn discount_uses(&mut self, arithmetic: &[Value]) {
        for operand in arithmetic.iter().flat_map(|&value| self.func[value].operands()) {
            self.escapes[operand.index()] -= 1;
        }
    }

    fn lower_to_host(&mut self, arithmetic: &[Value]) {
        for &value in arithmetic {
            if let Op::Single { kind, .. } = self.func[value].op {
                self.func[value].op = Op::HostSingle(kind);
            }
        }
    }

    /// Rewrites `insts`, which are one side effect and the pure instructions up to the next.
    fn straight_run(&mut self, insts: &[Value], blocklist: &Blocklist) -> Vec<Value> {
        let (
            Some(speculation @ (Speculation::FloatRange { pc, .. } | Speculation::NoOverflow { pc })),
            Some(exit),
        ) = (self.func.checkpoint_speculation(insts[0]), self.func[insts[0]].op.exit())
        else {
            return insts.to_vec();
        };
        let arithmetic = self.arithmetic(insts);
        self.discount_uses(&arithmetic);
        let escaping = arithmetic.iter().filter(|value| self.escapes[value.index()] > 0).count();
        let has_ranges = matches!(speculation, Speculation::FloatRange { .. });
        // Switching to double precision would clear the flag.
        let is_profitable = arithmetic.len()
            >= if has_ranges {
                COST_IN_INPUT_CHECKS + 4 * escaping
            } else {
                COST_IN_RESULT_CHECKS + escaping
            }
            && blocklist.allows(Speculation::NoOverflow { pc })
            && !insts.iter().any(|&value| matches!(self.func[value].op, Op::Double(_) | Op::RightDouble(..)));
        let mut result = insts[usize::from(is_profitable || !has_ranges)..].to_vec();
        if is_profitable {
            self.func.exits[exit as usize].speculation = Some(Speculation::NoOverflow { pc });
            let mut largest = self.splat(0);
            result = self.with_checks(&result, &arithmetic, &mut largest);
            self.lower_to_host(&arithmetic);
            result.extend(self.guard(largest, exit));
        } else {
            arithmetic
                .iter()
                .flat_map(|&value| self.func[value].operands())
                .for_each(|used| self.escapes[used.index()] += 1);
            for value in arithmetic.into_iter().filter(|_| !has_ranges) {
                if let Op::Single { speculate, .. } = &mut self.func[value].op {
                    *speculate = false;
                }
            }
        }
        result
    }

    /// Rewrites a restartable loop. Its `header` branches to `out_of_fuel` when out of fuel and otherwise to
    /// `test`, which branches to the body or to the peeled last iteration.
    fn whole_loop(&mut self, header: BlockId, out_of_fuel: BlockId, test: BlockId) {
        let (Terminator::Branch { taken: again, next: last, .. }, Some(preheader)) =
            (self.func.blocks[test].end, self.func.blocks[header].preheader)
        else {
            unreachable!("the front end gives these loops one shape");
        };
        let commit = |func: &Function, id: BlockId| {
            let insts = &func.blocks[id].insts;
            insts.iter().position(|&value| matches!(func[value].op, Op::Commit(_))).unwrap_or(insts.len())
        };
        let runs = [again, last, out_of_fuel].map(|id| {
            let insts = self.func.blocks[id].insts[..commit(self.func, id)].to_vec();
            let arithmetic = self.arithmetic(&insts);
            self.discount_uses(&arithmetic);
            (id, insts, arithmetic)
        });
        // A loop-carried result comes back as a parameter, which is checked wherever it escapes.
        let passed = self.func.blocks[header].params.iter().zip(&self.func.blocks[again].end_args);
        let carried: Vec<(Value, Value)> =
            passed.filter(|(_, arg)| runs[0].2.contains(arg)).map(|(&param, &arg)| (param, arg)).collect();
        carried.iter().for_each(|(_, arg)| self.escapes[arg.index()] -= 1);
        let exit_uses = self.func.blocks[out_of_fuel]
            .insts
            .iter()
            .flat_map(|&value| self.func.uses(value))
            .chain(self.func.end_uses(out_of_fuel));
        exit_uses
            .filter(|used| carried.iter().any(|(param, _)| param == used))
            .for_each(|used| self.escapes[used.index()] -= 1);

        let so_far = self.func.add_param(header, Type::Vector);
        for (id, insts, arithmetic) in runs {
            let (mut result, mut largest) = (Vec::new(), so_far);
            for &(param, _) in &carried {
                if id == out_of_fuel || self.escapes[param.index()] > 0 {
                    largest = self.include(&mut result, largest, param);
                }
            }
            result.extend(self.with_checks(&insts, &arithmetic, &mut largest));
            self.lower_to_host(&arithmetic);
            let rest = self.func.blocks[id].insts.split_off(insts.len());
            match rest.first().and_then(|&commit| self.func[commit].op.exit()) {
                Some(exit) => {
                    result.extend(self.guard(largest, exit).into_iter().chain(rest[1..].iter().copied()))
                }
                None => self.func.blocks[id].end_args.push(largest),
            }
            self.func.blocks[id].insts = result;
        }
        let zero = self.splat(0);
        self.func.blocks[preheader].end_args.push(zero);
    }

    /// Returns `insts`, with code that folds each escaping result into the `largest` magnitude.
    fn with_checks(&mut self, insts: &[Value], arithmetic: &[Value], largest: &mut Value) -> Vec<Value> {
        let (mut result, mut arithmetic) = (Vec::new(), arithmetic.iter().peekable());
        for &value in insts {
            result.push(value);
            if arithmetic.next_if_eq(&&value).is_some() && self.escapes[value.index()] > 0 {
                *largest = self.include(&mut result, *largest, value);
            }
        }
        result
    }

    fn include(&mut self, insts: &mut Vec<Value>, largest: Value, value: Value) -> Value {
        larger_magnitude(self.func, insts, Some(largest), value)
    }

    fn guard(&mut self, largest: Value, exit: ExitId) -> Vec<Value> {
        let mut insts = Vec::new();
        guard_magnitude(self.func, &mut insts, largest, 128, exit);
        insts.push(self.func.make(Inst::new(Op::ExitIfOverflowed(exit), &[])));
        insts
    }

    fn splat(&mut self, word: u32) -> Value {
        self.func.vector(Quad::from_words([word; 4]))
    }
}
