//! The comparisons that are known to hold in a block, since it runs only if they do.

use crate::kernels::analysis::{Cfg, Node};
use crate::llvm::{Value, opcode, predicate};

/// A comparison of integers that holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fact {
    pub left: Value,
    pub predicate: i32,
    pub right: Value,
    /// The instruction, and the result that it has.
    pub test: (Value, bool),
}

impl Fact {
    /// The same, with its sides exchanged.
    pub(super) fn mirrored(self) -> Fact {
        let predicate = match self.predicate {
            predicate::EQ | predicate::NE => self.predicate,
            predicate::UGT | predicate::UGE | predicate::SGT | predicate::SGE => self.predicate + 2,
            _ => self.predicate - 2,
        };
        Fact { left: self.right, predicate, right: self.left, ..self }
    }
}

fn inverse(relation: i32) -> i32 {
    match relation {
        predicate::EQ | predicate::NE => predicate::EQ + predicate::NE - relation,
        predicate::UGT..=predicate::ULE => predicate::UGT + predicate::ULE - relation,
        _ => predicate::SGT + predicate::SLE - relation,
    }
}

/// LLVM turns `x < n && y < n` into `max(x, y) < n`. This undoes that.
fn of_each_operand(fact: Fact) -> Vec<Fact> {
    let extreme = match fact.predicate {
        predicate::SLT | predicate::SLE => "llvm.smax.i32",
        predicate::SGT | predicate::SGE => "llvm.smin.i32",
        predicate::ULT | predicate::ULE => "llvm.umax.i32",
        predicate::UGT | predicate::UGE => "llvm.umin.i32",
        _ => return vec![fact],
    };
    match fact.left.callee_name() == extreme {
        true => {
            fact.left.operands().into_iter().flat_map(|left| of_each_operand(Fact { left, ..fact })).collect()
        }
        false => vec![fact],
    }
}

/// What follows if `condition` has the value `holds`.
pub(super) fn implied(condition: Value, holds: bool) -> Vec<Fact> {
    let both = |a, b| [implied(condition.operand(a), holds), implied(condition.operand(b), holds)].concat();
    let is = |index, truth: bool| condition.operand(index).number() == Some(-i64::from(truth));
    match condition.opcode() {
        opcode::AND if holds => both(0, 1),
        opcode::OR if !holds => both(0, 1),
        opcode::SELECT if holds && is(2, false) => both(0, 1),
        opcode::SELECT if !holds && is(1, true) => both(0, 2),
        opcode::XOR if is(1, true) => implied(condition.operand(0), !holds),
        opcode::ICMP if condition.operand(0).of().is_word() => {
            let predicate = if holds { condition.predicate() } else { inverse(condition.predicate()) };
            let fact = Fact {
                left: condition.operand(0),
                predicate,
                right: condition.operand(1),
                test: (condition, holds),
            };
            [fact.mirrored(), fact]
                .into_iter()
                .map(of_each_operand)
                .max_by_key(Vec::len)
                .expect("there are two")
        }
        _ => Vec::new(),
    }
}

pub(super) fn on_edge(cfg: &Cfg, from: Node, to: Node) -> Vec<Fact> {
    match (cfg.blocks[from].condition(), &cfg.successors[from][..]) {
        (Some(condition), &[if_true, if_false]) if if_true != if_false => implied(condition, to == if_true),
        _ => Vec::new(),
    }
}

/// The nearest come first.
pub(super) fn in_block(cfg: &Cfg, node: Node) -> Vec<Fact> {
    let dominators = std::iter::successors(Some(node), |&it| (it != 0).then(|| cfg.dominator[it]));
    dominators
        .filter(|&it| cfg.predecessors[it].len() == 1)
        .flat_map(|it| on_edge(cfg, cfg.predecessors[it][0], it))
        .collect()
}
