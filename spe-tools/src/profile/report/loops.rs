//! The hot loops: what a pass takes, and the least that it could take.

use std::cmp::Reverse;

use spe_isa::{Class, Cpu, Instruction, Op, Pipe};

use super::flow::{self, NaturalLoop};
use super::{FunctionReport, Located, MIN_SHARE_DIVISOR, ratio};
use crate::profile::counts::Counts;
use crate::timing::{DOUBLE_STALL, Stall};

const MIN_PASSES: u64 = 16;
const MAX_LOOPS: usize = 10;
/// How many passes are followed to find a chain that runs through several. Most lengths of such a chain divide it.
const FOLLOWED_PASSES: u64 = 24;

/// What a pass cannot be shorter than.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bound {
    Even,
    Odd,
    Chain,
}

impl Bound {
    pub(super) const ALL: [Bound; 3] = [Bound::Even, Bound::Odd, Bound::Chain];

    /// Its name in JSON, and in a sentence.
    pub(super) fn names(self) -> (&'static str, &'static str) {
        [("even_pipe", "the even pipe"), ("odd_pipe", "the odd pipe"), ("chain", "a chain of dependences")]
            [self as usize]
    }
}

/// The figures are for one pass, and leave out inner loops and callees.
pub(super) struct Loop {
    pub(super) address: u32,
    pub(super) place: String,
    pub(super) passes: u64,
    /// Over all passes.
    pub(super) counts: Counts,
    /// By [`Bound`].
    pub(super) bounds: [f64; 3],
    /// The part of the chain that leads from pass to pass, which unrolling does not shorten.
    pub(super) carried_chain: f64,
    /// Whether it has inner loops or calls.
    pub(super) is_partial: bool,
}

impl Loop {
    pub(super) fn cycles_per_pass(&self) -> f64 {
        ratio(self.counts.cycles(), self.passes)
    }

    pub(super) fn binding(&self) -> Bound {
        Bound::ALL
            .into_iter()
            .rev()
            .max_by(|&a, &b| self.bounds[a as usize].total_cmp(&self.bounds[b as usize]))
            .expect("there are three")
    }

    /// Says which bound binds, and where a pass loses much beyond that.
    pub(super) fn verdict(&self) -> String {
        let (binding, chain) = (self.binding(), self.bounds[Bound::Chain as usize]);
        let mut text = format!("bound by {}", binding.names().1);
        if binding == Bound::Chain {
            text += if self.carried_chain + 1.0 < chain {
                " within a pass, which unrolling would overlap"
            } else {
                " from pass to pass"
            };
        }
        let excess = self.cycles_per_pass() - self.bounds[binding as usize];
        let unexplained = |&(stall, _): &(Stall, u64)| {
            stall != Stall::Double && (stall != Stall::Dependency || binding != Bound::Chain)
        };
        let stall = self
            .counts
            .ranked_stalls()
            .into_iter()
            .find(unexplained)
            .map(|(stall, cycles)| (stall, ratio(cycles, self.passes)));
        if excess >= 1.0 && excess >= 0.1 * self.cycles_per_pass() {
            let cause = match stall.filter(|&(_, lost)| 3.0 * lost >= excess) {
                Some((stall, _)) => stall.names().1,
                None if binding == Bound::Chain => "the instructions beside the chain",
                None => "instructions that do not issue in pairs",
            };
            text += &format!("; {excess:.1} cycles more, most of all from: {cause}");
        }
        if self.is_partial { text + " (inner loops and callees are left out)" } else { text }
    }
}

/// The longest chain through one pass of `code`, from issue to issue, and the cycles by which each pass delays the next.
fn chains(code: &[Instruction], cpu: Cpu) -> (u64, f64) {
    let mut ready = [0; 128];
    let mut pass = || {
        let issue = |instruction: &Instruction| {
            let start = instruction.reads().map(|register| ready[register]).max().unwrap_or(0);
            if let Some(written) = instruction.writes() {
                ready[written] = start + u64::from(instruction.op().spec().class.latency(cpu));
            }
            start + 1
        };
        code.iter().map(issue).collect::<Vec<_>>()
    };
    let first = pass().into_iter().max().unwrap_or(0);
    let [early, late] = [(); 2].map(|()| (0..FOLLOWED_PASSES).fold(Vec::new(), |_, _| pass()));
    (
        first,
        ratio(early.iter().zip(&late).map(|(early, late)| late - early).max().unwrap_or(0), FOLLOWED_PASSES),
    )
}

/// `all` is the program's code, and `function` holds the loop's header.
fn measure(
    all: &[&Located<'_>],
    function: &FunctionReport<'_>,
    NaturalLoop { own, has_inner_loops }: NaturalLoop,
    least: u64,
) -> Option<Loop> {
    let (cpu, code) = (function.program.cpu, Vec::from_iter(own.iter().map(|&index| all[index])));
    let (passes, mut counts) = (code[0].slot.counts.instructions, Counts::default());
    code.iter().for_each(|at| counts += &at.slot.counts);
    if passes < MIN_PASSES || counts.cycles() < least {
        return None;
    }
    let runs = || code.iter().filter_map(|at| Some((at.instruction?, at.slot.counts.instructions)));
    let pipe_cycles = |pipe| {
        let cycles = |(instruction, runs): (Instruction, u64)| match instruction.op().spec().class {
            class if class.pipe() != pipe || matches!(instruction.op(), Op::Nop | Op::Lnop) => 0,
            Class::Double if cpu == Cpu::Cell => runs * (1 + DOUBLE_STALL),
            _ => runs,
        };
        ratio(runs().map(cycles).sum(), passes)
    };
    let usual: Vec<_> =
        runs().filter(|&(_, runs)| 2 * runs > passes).map(|(instruction, _)| instruction).collect();
    let (within, carried_chain) = chains(&usual, cpu);
    // The line of the branch back is usually that of the loop's statement.
    let named = code
        .iter()
        .rev()
        .find(|at| at.line.is_some() && 2 * at.slot.counts.instructions > passes)
        .unwrap_or(&code[0]);
    let address = code[0].slot.address;
    Some(Loop {
        address,
        place: function.place(named, address),
        passes,
        bounds: [pipe_cycles(Pipe::Even), pipe_cycles(Pipe::Odd), carried_chain.max(within as f64)],
        carried_chain,
        is_partial: has_inner_loops
            || runs().any(|(it, _)| it.op().spec().class == Class::Branch && it.writes().is_some()),
        counts,
    })
}

/// The costliest come first.
pub(super) fn find(functions: &[FunctionReport<'_>], total: u64) -> Vec<Loop> {
    let (mut code, mut loops) = (
        Vec::from_iter(
            functions.iter().flat_map(|function| function.code.iter().map(move |at| (function, at))),
        ),
        Vec::new(),
    );
    code.sort_by_key(|(function, at)| {
        (std::ptr::from_ref(function.program), at.slot.overlay, at.slot.address)
    });
    for program in code.chunk_by(|a, b| std::ptr::eq(a.0.program, b.0.program)) {
        let (holders, code): (Vec<_>, Vec<_>) = program.iter().copied().unzip();
        loops.extend(
            flow::natural_loops(&code)
                .into_iter()
                .filter_map(|it| measure(&code, holders[it.own[0]], it, total / MIN_SHARE_DIVISOR)),
        );
    }
    loops.sort_by_key(|it| Reverse(it.counts.cycles()));
    loops.truncate(MAX_LOOPS);
    loops
}
