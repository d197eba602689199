//! Translates the probes of `observe/probes`: tests of marks and of the stack, and the records that tools read.
//!
//! The marks of all the accesses between two side effects are gathered, and share one guard. It rolls back to
//! the first of those instructions, and the interpreter then finds the hit.

use rustc_hash::FxHashSet;
use spe_isa::{Instruction, Op as Spu, Quad};

use super::Translator;
use super::discover::enables_if_taken;
use super::fpscr::FlagTests;
use crate::cpu::jit::ir::permute::word_map;
use crate::cpu::jit::ir::{Condition, ExitId, Op, ProbeField, Scalar, SideExit, Value};
use crate::cpu::jit::speculation::Speculation;
use crate::cpu::spu::PC_MASK;
use crate::observe::probes::calls::Linkage;
use crate::observe::probes::stack::StackChange;
use crate::observe::probes::writes::MAX_INLINE_FRAME;
use crate::observe::probes::{AccessKind, ProbeSet};

/// What has been tested in the current block.
#[derive(Default)]
pub(super) struct Probing {
    /// The state after the last side effect, to which a guard can roll back.
    pub(super) rollback: Option<SideExit>,
    /// The marks that no guard has tested yet.
    marks: Option<Value>,
    /// The accesses whose marks have been read since the last channel instruction, which may change them.
    pub(super) tested: FxHashSet<(AccessKind, Value, u32)>,
    /// The tests of floats for the FPSCR's flags, which share the guard's rollback.
    pub(super) flags: FlagTests,
    /// A value of the stack pointer, and how far below it the stack is known to be free.
    free_stack: Option<(Value, u32)>,
}

impl Translator<'_> {
    fn has_probes(&self, wanted: ProbeSet) -> bool {
        self.request.config.instrumentation.has(wanted)
    }

    /// Comes before the first instruction of `code`, which is the rest of a block.
    pub(super) fn probe_instruction(&mut self, code: &[Instruction]) {
        if self.has_probes(ProbeSet::Stores) && self.probing.rollback.is_none() {
            self.probing.rollback = Some(self.exit_here());
        }
        if !self.has_probes(ProbeSet::All) {
            return;
        }
        let known = |reg: usize| {
            let value = Some(self.state.regs[reg]).filter(|&value| value != Value::NONE)?;
            self.ir.func.as_vector(value).map(Quad::preferred)
        };
        match (StackChange::of(code[0], known), Linkage::of(code[0])) {
            (Some(StackChange::Reach(depth)), _) => self.guard_stack(depth, code),
            (Some(StackChange::Pop(size @ ..=MAX_INLINE_FRAME)), _) => {
                let (pointer, floor) = (self.get_word(1), self.read_probe(ProbeField::StackFloor));
                self.roll_back_if(Condition::Gt, [floor, pointer]);
                self.effect(Op::RecordPop(size), &[pointer]);
            }
            (Some(_), _) => {
                let zero = self.ir.func.word(0);
                self.roll_back_if(Condition::Eq, [zero, zero]);
            }
            (_, Some(Linkage::Call)) => {
                let pointer = self.get_word(1);
                self.effect(Op::PushCall(self.pc + 4), &[pointer]);
            }
            // If such a branch is taken, the interpreter runs it.
            (_, Some(Linkage::Return)) if !enables_if_taken(code[0]) => self.probe_return(code[0]),
            _ => {}
        }
    }

    fn read_probe(&mut self, field: ProbeField) -> Value {
        self.ir.pure(Op::ReadProbe(field), &[])
    }

    fn with_constant(&mut self, op: Scalar, word: Value, constant: u32) -> Value {
        let constant = self.ir.func.word(constant);
        self.ir.pure(Op::Scalar(op), &[word, constant])
    }

    /// The in-line form of `stack::may_overflow`. One test covers the rest of a function's prologue, `code`.
    fn guard_stack(&mut self, depth: u32, code: &[Instruction]) {
        let register = self.get(1);
        if self.probing.free_stack.is_some_and(|(tested, free)| tested == register && free >= depth) {
            return;
        }
        let prologue = code.split_inclusive(|instruction| instruction.writes() == Some(1)).take(1).flatten();
        let depth =
            prologue.fold(depth, |deepest, &instruction| match StackChange::of(instruction, |_| None) {
                Some(StackChange::Reach(depth)) => deepest.max(depth),
                _ => deepest,
            });
        self.probing.free_stack = Some((register, depth));

        let (pointer, floor) = (self.ir.preferred(register), self.read_probe(ProbeField::StackFloor));
        let lowest = self.with_constant(Scalar::Add, floor, depth);
        self.roll_back_if(Condition::Gt, [lowest, pointer]);
        let second_word = self.ir.permute(register, register, word_map([2; 4]));
        let free = self.ir.preferred(second_word);
        let args = [self.with_constant(Scalar::Add, free, u32::MAX), self.ir.func.word(depth - 2)];
        self.roll_back_if(Condition::LeUnsigned, args);
    }

    fn probe_return(&mut self, branch: Instruction) {
        let link = self.get_word(0);
        let target = self.with_constant(Scalar::And, link, PC_MASK);
        let expected = self.ir.append(Op::ReadProbe(ProbeField::ReturnAddress), &[]);
        self.roll_back_if(Condition::Ne, [target, expected]);
        let is_taken = if branch.op() == Spu::Bi {
            self.ir.func.word(u32::MAX)
        } else {
            let (condition, args) = self.branch_test(branch);
            self.ir.pure(Op::Compare(condition), &args)
        };
        self.effect(Op::PopCall, &[is_taken]);
    }

    /// Comes before a load from, or a store to, `base + offset`.
    pub(super) fn probe_access(&mut self, kind: AccessKind, base: Value, offset: u32) {
        let wanted = if kind == AccessKind::Load { ProbeSet::Accesses } else { ProbeSet::Stores };
        // The loads of a hoisted loop test are probed where the body repeats them.
        if self.has_probes(wanted) && self.may_speculate && self.probing.tested.insert((kind, base, offset)) {
            let so_far = self.probing.marks.unwrap_or_else(|| self.ir.func.word(0));
            self.probing.marks = Some(self.ir.append(Op::Marks { kind, offset }, &[base, so_far]));
        }
    }

    /// Adds the store that follows to the write history.
    pub(super) fn record_store(&mut self, base: Value, offset: u32) {
        if self.has_probes(ProbeSet::All) {
            let epoch = self.read_probe(ProbeField::Epoch);
            self.effect(Op::RecordStore { offset, pc: self.pc }, &[base, epoch]);
        }
    }

    /// Tests the marks and floats gathered so far. It must come before any side effect, and at the end of a block.
    pub(super) fn guard_marks(&mut self) {
        self.guard_flags();
        if let Some(marks) = self.probing.marks.take() {
            let exit = self.rollback_exit(None);
            self.ir.append(Op::ExitIfMarked(exit), &[marks]);
            self.has_checkpoint = false;
        }
    }

    fn roll_back_if(&mut self, condition: Condition, args: [Value; 2]) {
        let exit = self.rollback_exit(None);
        self.ir.append(Op::ExitIf(condition, exit), &args);
        self.has_checkpoint = false;
    }

    /// Adds a side exit that skips no access whose marks have yet to be tested.
    pub(super) fn rollback_exit(&mut self, speculation: Option<Speculation>) -> ExitId {
        match (&self.restart, self.probing.rollback.clone()) {
            (Some(restart), _) => self.side_exit(Some(Speculation::NoMarkedLoad { pc: restart.pc })),
            (None, Some(exit)) => self.add_exit(SideExit { speculation, ..exit }),
            (None, None) => self.side_exit(speculation),
        }
    }
}
