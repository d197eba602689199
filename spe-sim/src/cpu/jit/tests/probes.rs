//! Under probes and a trace, both engines must show tools the same things.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;
use spe_isa::{Class, Cpu, Instruction, LS_SIZE, LsAddr, Op, Operand};

use super::generate::{DATA, DATA_SIZE, Generator};
use super::{Machine, assemble, eager};
use crate::cpu::jit::Jit;
use crate::cpu::jit::config::Pass;
use crate::cpu::spu::{Exit, Spu};
use crate::observe::instrumentation::Instrumentation;
use crate::observe::probes::{AccessKind, ProbeSet, Probes};
use crate::observe::trace::BlockTrace;

/// A tool that keeps a digest of all that it is shown.
pub(super) struct Tool {
    pub(super) instrumentation: Instrumentation,
    probes: Arc<Probes>,
    pub(super) last_observed: Option<(u64, u32)>,
    hits: FxHasher,
    instructions: FxHasher,
}

impl Tool {
    pub(super) fn instruction(&mut self, spu: &Spu, instruction: Instruction) {
        if self.last_observed.replace((spu.retired, spu.pc)) == Some((spu.retired, spu.pc)) {
            return;
        }
        if self
            .instrumentation
            .probes
            .is_some_and(|set| self.probes.is_hit(set, instruction, spu.pc, &spu.regs))
        {
            let operands: Vec<u128> = instruction.reads().map(|reg| spu.regs[reg].bits()).collect();
            // Arithmetic may be given the other sign of a zero, or another NaN.
            let operands =
                operands.iter().filter(|_| matches!(instruction.op().spec().class, Class::LoadStore));
            (spu.retired, spu.pc, operands.collect::<Vec<_>>()).hash(&mut self.hits);
            self.note_probes(spu);
        }
        if self.instrumentation.blocks {
            let reg = if instruction.op() == Op::Hbr { instruction.ra() } else { 1 };
            self.follow(spu.pc, instruction, spu.regs[reg].preferred());
        }
    }

    pub(super) fn blocks(&mut self, spu: &Spu, trace: &BlockTrace<'_>) {
        for entry in trace.entries() {
            let (LsAddr(start), code) = trace.block(entry.block);
            (start..)
                .step_by(4)
                .zip(code)
                .for_each(|(pc, &instruction)| self.follow(pc, instruction, entry.value));
        }
        if trace.ends_with_current {
            self.last_observed = Some((spu.retired, spu.pc));
        }
    }

    fn follow(&mut self, pc: u32, instruction: Instruction, value: u32) {
        let spec = instruction.op().spec();
        let has_value = match spec.class {
            Class::Branch => instruction.writes().is_some() || spec.operands.contains(&Operand::Ra),
            _ => instruction.op() == Op::Hbr && !instruction.feature_bit(),
        };
        let value = value.min(if has_value && instruction.rt() != 1 { u32::MAX } else { 0 });
        (pc, instruction.word(), value).hash(&mut self.instructions);
    }

    /// Notes what a tool could read at a hit or an event, and moves a mark as an event would.
    pub(super) fn note_probes(&mut self, spu: &Spu) {
        self.probes.calls().return_addresses().take(4).for_each(|address| address.0.hash(&mut self.hits));
        let quad = DATA + spu.retired as u32 * 16 % DATA_SIZE;
        let writes = self.probes.writes();
        (writes.is_written(LsAddr(quad)), writes.unsynchronised_store(LsAddr(quad))).hash(&mut self.hits);
    }

    pub(super) fn channel(&mut self, spu: &Spu) {
        self.note_probes(spu);
        self.instructions.finish().hash(&mut self.hits);
        let quad = DATA + spu.retired as u32 * 16 % DATA_SIZE;
        let kind = if spu.retired.is_multiple_of(2) { AccessKind::Load } else { AccessKind::Store };
        self.probes.clear_marks(kind, DATA..DATA + DATA_SIZE);
        self.probes.set_marks(kind, quad..quad + 16);
    }

    fn digests(&self) -> [u64; 3] {
        let (mut history, writes) = (FxHasher::default(), self.probes.writes());
        for quad in (0..LS_SIZE).step_by(16).map(LsAddr) {
            (writes.is_written(quad), writes.unsynchronised_store(quad)).hash(&mut history);
        }
        [&self.hits, &self.instructions, &history].map(FxHasher::finish)
    }
}

/// Runs one program with random probes and marks on both engines.
pub(super) fn compare_with_tool(generator: &mut Generator, memory: &[u8], spu: &Spu, limit: u64) {
    let sets =
        [None, Some(ProbeSet::Stores), Some(ProbeSet::Accesses), Some(ProbeSet::All), Some(ProbeSet::All)];
    let probes = sets[generator.below(5) as usize];
    let instrumentation =
        Instrumentation { probes, blocks: probes.is_none() || generator.one_in(3), every_instruction: false };
    let marks: Vec<u32> = (0..generator.below(4)).map(|_| DATA + generator.below(DATA_SIZE)).collect();
    let (marked_code, floor) = (generator.below(8000), DATA + generator.below(DATA_SIZE / 2));
    let [mut actual, mut expected] = [(); 2].map(|()| {
        let mut machine = Machine::new(memory, spu);
        let probes = machine.ls.probes().clone();
        for (&address, kind) in marks.iter().zip([AccessKind::Load, AccessKind::Store, AccessKind::Load]) {
            probes.set_marks(kind, address..address + 1);
        }
        probes.clear_fetch_marks(0..DATA);
        probes.set_fetch_marks(marked_code..marked_code + 1);
        probes.set_stack_floor(floor);
        probes.writes().mark_written(DATA..DATA + DATA_SIZE / 2);
        let (hits, instructions) = Default::default();
        machine.bus.tool = Some(Tool { instrumentation, probes, last_observed: None, hits, instructions });
        machine
    });
    let off: Vec<Pass> =
        Pass::ALL.into_iter().map(|(pass, _)| pass).filter(|_| generator.one_in(8)).collect();
    let (mut jit, exit) = (Jit::new(&eager(&off)), expected.run(None, limit));
    let pause = expected.spu.retired * u64::from(generator.below(100)) / 100;
    assert_eq!((actual.run(Some(&mut jit), pause), actual.spu.retired), (Exit::Limit, pause));
    assert_eq!(actual.run(Some(&mut jit), limit), exit);
    assert_eq!(actual.difference(&expected), None, "{instrumentation:?}");
    let [actual, expected] = [actual, expected].map(|machine| machine.bus.tool.unwrap().digests());
    assert_eq!(
        actual, expected,
        "hits, instructions and write history under {instrumentation:?}, without {off:?}"
    );
}

#[test]
fn the_trace_has_the_stack_pointer_at_a_link_after_which_it_is_dead() {
    let memory = assemble("il $1,5; brz $2,link; il $1,6; link: brsl $3,next; next: il $1,0; stop");
    (0..8)
        .for_each(|seed| compare_with_tool(&mut Generator::new(seed), &memory, &Spu::new(Cpu::Edp), 1 << 20));
}
