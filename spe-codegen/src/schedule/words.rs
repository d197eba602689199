//! Lays a function out as the words that it will be.

use spe_isa::{Op, Pipe};

use super::dependences::{Graph, pipe};
use super::list::{self, regions};
use super::{hints, layout, pairing};
use crate::machine::{BlockId, Cfg, End, Function, Inst, Kind, Label};

/// Code that is expected to run less often than this, for each call of its function, is made small and not fast.
pub(super) const COLD: f32 = 0.01;

/// The code of the `stop` by which a program says that its stack has overflowed.
const STACK_OVERFLOW: i32 = 0x3ffe;

/// An instruction in its final place.
pub(crate) struct Word {
    pub inst: Inst,
    /// The blocks that begin here.
    pub labels: Vec<BlockId>,
    /// The notes that take effect before and after it.
    pub notes: [Vec<Inst>; 2],
    /// What a hint calls it, in [`Label::Word`].
    pub id: usize,
    /// The cycles since the instruction before it. If there are none, the two should issue together.
    pub(super) delay: u32,
    pub(super) frequency: f32,
    /// The probability that it branches.
    pub(super) taken: f32,
    pub(super) is_in_loop: bool,
    /// Whether it is a call that does not return, or cannot be reached.
    pub(super) ends_program: bool,
}

impl Word {
    /// An instruction that no other depends on, to go beside this one.
    pub(super) fn companion(&self, kind: Kind) -> Word {
        let inst = Inst::new(kind, None, &[], self.inst.location);
        Word {
            inst,
            labels: Vec::new(),
            notes: Default::default(),
            id: usize::MAX,
            delay: 1,
            taken: 0.0,
            ends_program: false,
            ..*self
        }
    }

    pub(super) fn is_branch(&self) -> bool {
        self.inst.kind.op().is_some_and(|op| op.spec().class == spe_isa::Class::Branch)
    }

    /// How often the next word runs after it.
    pub(super) fn onward_frequency(&self) -> f32 {
        if self.inst.is_call() && self.falls_through() {
            self.frequency
        } else {
            self.frequency * (1.0 - self.taken)
        }
    }

    /// Whether the next word can run after it.
    pub(crate) fn falls_through(&self) -> bool {
        !matches!(self.inst.kind.op(), Some(Op::Br | Op::Bi)) && !self.ends_program
    }
}

/// Inserts a word so that it runs whenever the one at `index` does.
pub(super) fn insert_before(words: &mut Vec<Word>, index: usize, mut word: Word) {
    word.labels = std::mem::take(&mut words[index].labels);
    words.insert(index, word);
}

/// The instructions that end a block, with the probability that each branches.
fn branches(function: &Function, cfg: &Cfg, id: BlockId, next: Option<BlockId>) -> Vec<(Inst, f32)> {
    let block = &function.blocks[id];
    let branch = |op, target, arguments: &[_]| {
        Inst::new(Kind::linked(op, Label::Block(target), 0), None, arguments, block.end_location)
    };
    let jump = |target| (next != Some(target)).then(|| (branch(Op::Br, target, &[]), 1.0));
    match &block.end {
        End::Jump(edge) => jump(edge.target).into_iter().collect(),
        End::Branch { condition, edges, .. } => {
            let probabilities = cfg.probabilities(function, id);
            let likelier = usize::from(probabilities[1] > probabilities[0]);
            let taken = edges
                .iter()
                .position(|edge| Some(edge.target) == next)
                .map_or(likelier, |falling| 1 - falling);
            let test = branch([Op::Brnz, Op::Brz][taken], edges[taken].target, &[*condition]);
            [(test, probabilities[taken])].into_iter().chain(jump(edges[1 - taken].target)).collect()
        }
        End::Indirect { address, .. } => {
            vec![(Inst::new(Op::Bi, None, &[*address], block.end_location), 1.0)]
        }
        End::Leave(branch) => vec![(branch.clone(), 1.0)],
        End::Unreachable if block.code.last().is_some_and(Inst::is_call) => Vec::new(),
        End::Unreachable => vec![(Inst::new(Op::Stopd, None, &[], block.end_location), 0.0)],
    }
}

/// Orders the code of a block. Gives each instruction that is no note with the cycles since the one before it.
fn schedule(code: Vec<Inst>, is_loop: bool) -> Vec<(Inst, u32)> {
    let mut output = Vec::new();
    for (region, is_first) in
        regions(code).into_iter().zip([true].into_iter().chain(std::iter::repeat(false)))
    {
        let graph = Graph::new(&region.code);
        let issues = match is_loop && is_first {
            true => list::schedule_loop(&region.code, &graph, None).0,
            false => list::schedule(&region.code, &graph, &|_| 0, None),
        };
        let (mut timing, mut last) = (issues.iter(), None);
        for mut inst in region.in_order(issues.iter().map(|issue| issue.index)) {
            let Some(issue) = (!inst.is_note()).then(|| timing.next()).flatten() else {
                output.push((inst, 0));
                continue;
            };
            if issue.pipe == Pipe::Odd && pipe(&inst) == Pipe::Even {
                inst.kind = Kind::with(Op::Shlqbyi, 0);
            }
            // A fence has kept the order, and is no instruction.
            if inst.kind != Kind::Fence {
                output.push((inst, last.replace(issue.cycle).map_or(1, |last| issue.cycle - last)));
            }
        }
    }
    output
}

/// `is_recursive` says that all of the function runs as often as a loop does.
pub(crate) fn arrange(function: &mut Function, is_recursive: bool) -> Vec<Word> {
    layout::skip_empty_blocks(function);
    let cfg = Cfg::new(function);
    let order = layout::order_blocks(function, &cfg);
    let (mut words, mut labels, mut notes) = (Vec::<Word>::new(), Vec::new(), Vec::new());
    for (position, &id) in order.iter().enumerate() {
        let branches = branches(function, &cfg, id, order.get(position + 1).copied());
        let mut code = std::mem::take(&mut function.blocks[id].code);
        code.extend(branches.iter().map(|(branch, _)| branch.clone()));
        labels.push(id);
        let start = words.len();
        let frequency =
            if function.prefers_size && cfg.loop_of[id].is_none() { 0.0 } else { cfg.frequency[id] };
        let is_in_loop = is_recursive || cfg.loop_of[id].is_some();
        for (inst, delay) in schedule(code, cfg.predecessors[id].contains(&id)) {
            match words[start..].last_mut() {
                Some(last) if inst.is_note() => last.notes[1].push(inst),
                None if inst.is_note() => notes.push(inst),
                _ => words.push(Word {
                    taken: inst.is_call().into(),
                    inst,
                    labels: std::mem::take(&mut labels),
                    notes: [std::mem::take(&mut notes), Vec::new()],
                    id: words.len(),
                    delay,
                    frequency,
                    is_in_loop,
                    ends_program: false,
                }),
            }
        }
        if let (End::Unreachable, Some(last)) = (&function.blocks[id].end, words.last_mut()) {
            last.ends_program = true;
        }
        let first_branch = words.len() - branches.len();
        let mut reaching = frequency;
        for (word, (_, taken)) in words[first_branch..].iter_mut().zip(branches) {
            (word.taken, word.frequency) = (taken, reaching);
            reaching *= 1.0 - taken;
        }
    }
    if let Some(check) = words.iter().find(|word| word.inst.kind.label() == Some(Label::StackOverflow)) {
        words.push(Word {
            id: words.len(),
            frequency: 0.0,
            ends_program: true,
            ..check.companion(Kind::with(Op::Stop, STACK_OVERFLOW))
        });
    }
    hints::place(&mut words);
    pairing::align_pairs(&mut words);
    hints::guard_against_runout(&mut words);
    hints::drop_distant(&mut words);
    words
}
