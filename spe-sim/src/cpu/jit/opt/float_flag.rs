//! Checks a long run of single-precision arithmetic once, at its end.
//!
//! The host's sticky flag tells of any overflow. An operand with the largest exponent is an infinity or
//! a NaN to the host, and so is every result that depends on it. So it is enough to test the flag, and
//! the values that leave the arithmetic. The run is either a stretch without effects after a checkpoint,
//! or a whole loop without stores, which the front end marks with [`Op::Commit`].

use spe_isa::Quad;

use crate::cpu::jit::config::{Guess, Refuted};
use crate::cpu::jit::ir::{BlockId, End, ExitId, Function, Inst, Op, Type, Value};

/// Reading the flag costs about as much as checking the inputs of this many operations,
const AGAINST_RANGES: usize = 40;
/// or the results of this many.
const AGAINST_RESULTS: usize = 8;

fn is_arithmetic(op: Op) -> bool {
    matches!(op, Op::Single { kind, speculate: true } if !kind.is_compare())
}

struct Runs<'a> {
    func: &'a mut Function,
    /// How often each value is used, less the uses that have been found to stay inside its run.
    escapes: Vec<u32>,
}

pub(super) fn run(func: &mut Function, refuted: &Refuted) {
    if !func
        .exits
        .iter()
        .any(|exit| matches!(exit.guess, Some(Guess::FloatRange { .. } | Guess::NoOverflow { .. })))
    {
        return;
    }
    let mut runs = Runs { escapes: func.use_counts(), func };
    for id in 0..runs.func.blocks.len() {
        if let End::IfSpent { taken, next, .. } = runs.func.blocks[id].end {
            runs.whole_loop(id, taken, next);
        }
        let insts = std::mem::take(&mut runs.func.blocks[id].insts);
        let stretches: Vec<&[Value]> = insts.chunk_by(|_, &next| !runs.func[next].op.has_effect()).collect();
        runs.func.blocks[id].insts =
            stretches.into_iter().flat_map(|stretch| runs.stretch(stretch, refuted)).collect();
    }
}

impl Runs<'_> {
    fn arithmetic(&self, insts: &[Value]) -> Vec<Value> {
        insts.iter().copied().filter(|&value| is_arithmetic(self.func[value].op)).collect()
    }

    /// Discounts the uses by `arithmetic`.
    fn keep_inside(&mut self, arithmetic: &[Value]) {
        for operand in arithmetic.iter().flat_map(|&value| self.func[value].operands()) {
            self.escapes[operand.index()] -= 1;
        }
    }

    fn leave_to_host(&mut self, arithmetic: &[Value]) {
        for &value in arithmetic {
            if let Op::Single { kind, .. } = self.func[value].op {
                self.func[value].op = Op::HostSingle(kind);
            }
        }
    }

    /// The instructions that replace `insts`, which are an effect and what follows it up to the next.
    fn stretch(&mut self, insts: &[Value], refuted: &Refuted) -> Vec<Value> {
        let (Some(guess @ (Guess::FloatRange { pc, .. } | Guess::NoOverflow { pc })), Some(exit)) =
            (self.func.checkpoint_guess(insts[0]), self.func[insts[0]].op.exit())
        else {
            return insts.to_vec();
        };
        let arithmetic = self.arithmetic(insts);
        self.keep_inside(&arithmetic);
        let ends = arithmetic.iter().filter(|value| self.escapes[value.index()] > 0).count();
        let has_ranges = matches!(guess, Guess::FloatRange { .. });
        // Switching to double precision would clear the flag.
        let pays = arithmetic.len()
            >= if has_ranges { AGAINST_RANGES + 4 * ends } else { AGAINST_RESULTS + ends }
            && refuted.allows(Guess::NoOverflow { pc })
            && !insts.iter().any(|&value| matches!(self.func[value].op, Op::Double(_)));
        let mut result = insts[usize::from(pays || !has_ranges)..].to_vec();
        if pays {
            self.func.exits[exit as usize].guess = Some(Guess::NoOverflow { pc });
            let mut largest = self.splat(0);
            result = self.with_checks(&result, &arithmetic, &mut largest);
            self.leave_to_host(&arithmetic);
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

    /// The loop's header goes to `spent` or to `test`, which goes round again or to the last iteration.
    fn whole_loop(&mut self, header: BlockId, spent: BlockId, test: BlockId) {
        let (End::Branch { taken: again, next: last, .. }, Some(preheader)) =
            (self.func.blocks[test].end, self.func.blocks[header].preheader)
        else {
            unreachable!("the front end gives these loops one shape");
        };
        let commit = |func: &Function, id: BlockId| {
            let insts = &func.blocks[id].insts;
            insts.iter().position(|&value| matches!(func[value].op, Op::Commit(_))).unwrap_or(insts.len())
        };
        let runs = [again, last, spent].map(|id| {
            let insts = self.func.blocks[id].insts[..commit(self.func, id)].to_vec();
            let arithmetic = self.arithmetic(&insts);
            self.keep_inside(&arithmetic);
            (id, insts, arithmetic)
        });
        // A result that is passed round comes back as a parameter, which is checked wherever it escapes.
        let passed = self.func.blocks[header].params.iter().zip(&self.func.blocks[again].end_args);
        let carried: Vec<(Value, Value)> =
            passed.filter(|(_, arg)| runs[0].2.contains(arg)).map(|(&param, &arg)| (param, arg)).collect();
        carried.iter().for_each(|(_, arg)| self.escapes[arg.index()] -= 1);
        let in_spent = self.func.blocks[spent]
            .insts
            .iter()
            .flat_map(|&value| self.func.uses(value))
            .chain(self.func.end_uses(spent));
        in_spent
            .filter(|used| carried.iter().any(|(param, _)| param == used))
            .for_each(|used| self.escapes[used.index()] -= 1);

        let so_far = self.func.add_param(header, Type::Vector);
        for (id, insts, arithmetic) in runs {
            let (mut result, mut largest) = (Vec::new(), so_far);
            for &(param, _) in &carried {
                if id == spent || self.escapes[param.index()] > 0 {
                    largest = self.include(&mut result, largest, param);
                }
            }
            result.extend(self.with_checks(&insts, &arithmetic, &mut largest));
            self.leave_to_host(&arithmetic);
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

    /// `insts`, with each escaping result taken into the `largest` magnitude.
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
        super::larger_magnitude(self.func, insts, Some(largest), value)
    }

    fn guard(&mut self, largest: Value, exit: ExitId) -> Vec<Value> {
        let mut insts = Vec::new();
        super::guard_magnitude(self.func, &mut insts, largest, 128, exit);
        insts.push(self.func.make(Inst::new(Op::LeaveIfOverflowed(exit), &[])));
        insts
    }

    fn splat(&mut self, word: u32) -> Value {
        self.func.vector(Quad::from_words([word; 4]))
    }
}
