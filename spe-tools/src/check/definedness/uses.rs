//! Reports an instruction whose effect depends on undefined bits: a branch, an address, or a write to a channel.

use spe_isa::Op::{
    Bi, Bihnz, Bihz, Binz, Bisl, Bisled, Biz, Brhnz, Brhz, Brnz, Brz, Heq, Heqi, Hgt, Hgti, Hlgt, Hlgti, Lqd,
    Lqx, Stqd, Stqx, Wrch,
};
use spe_isa::channel::{SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX};
use spe_isa::{Instruction, LS_SIZE, LsAddr, channel_name};
use spe_sim::View;

use super::Definedness;
use super::bits::{Bits, equal, sum};
use super::shadow::{Load, Origin, Shadow, Source, WordAddress};
use crate::check::Checker;
use crate::check::backtrace::Place;
use crate::check::finding::{Finding, Kind};

const ZERO: Bits = Bits::constant(0);

impl Definedness {
    pub(super) fn check_uses(&mut self, checker: &mut Checker, spe: &View<'_>, instruction: Instruction) {
        let Some((action, registers)) = self.undefined_use(spe, instruction) else { return };
        if let Some(origin) = registers.iter().find_map(|&register| self.registers[register].origin(0)) {
            let action = || format!("{action} depends on a value that nothing wrote");
            self.report(checker, spe, LsAddr(spe.pc()), origin, action);
        }
        // One mistake is not to cause a finding at each later use.
        for register in registers {
            self.registers[register] = Shadow::DEFINED;
        }
    }

    /// What of `instruction` is undefined, if anything, and the registers that it takes that from.
    fn undefined_use(&self, spe: &View<'_>, instruction: Instruction) -> Option<(String, [usize; 2])> {
        let (op, ra, rb, rt) = (instruction.op(), instruction.ra(), instruction.rb(), instruction.rt());
        let word = |register| self.operand(spe, register).preferred();
        let in_address = |undefined: u128, alignment: u32| undefined as u32 & (LS_SIZE - alignment) != 0;
        let access = if matches!(op, Lqd | Lqx) { "the address of a load" } else { "the address of a store" };
        let condition = || word(rt).field(0, if matches!(op, Brhz | Brhnz | Bihz | Bihnz) { 16 } else { 32 });
        let is_taken = || (condition().value == 0) == matches!(op, Biz | Bihz);
        let (what, registers) = match op {
            Lqd | Stqd if in_address(word(ra).undefined, 16) => (access, [ra, ra]),
            Lqx | Stqx if in_address(sum(word(ra), word(rb), ZERO), 16) => (access, [ra, rb]),
            Brz | Brnz | Brhz | Brhnz | Biz | Binz | Bihz | Bihnz if equal(condition(), ZERO) != 0 => {
                ("a branch", [rt, rt])
            }
            Bi | Bisl | Bisled if in_address(word(ra).undefined, 4) => ("the target of a branch", [ra, ra]),
            Biz | Binz | Bihz | Bihnz if is_taken() && in_address(word(ra).undefined, 4) => {
                ("the target of a branch", [ra, ra])
            }
            Heq | Hgt | Hlgt if self.result(spe, instruction).origin(0).is_some() => ("a halt", [ra, rb]),
            Heqi | Hgti | Hlgti if self.result(spe, instruction).origin(0).is_some() => ("a halt", [ra, ra]),
            Wrch => {
                let (number, origin) = (ra as u8, self.registers[rt].origin(0)?);
                // A word for a mailbox may be a struct with padding.
                let is_data = matches!(number, SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX);
                let is_padded = is_data && !origin.is_computed && word(rt).undefined != u32::MAX.into();
                let name = channel_name(number).unwrap_or("a channel");
                return (!is_padded).then(|| (format!("the word for {name}"), [rt, rt]));
            }
            _ => return None,
        };
        Some((what.into(), registers))
    }

    /// Reports that the instruction at `pc` uses a value from `origin`.
    pub(super) fn report(
        &self,
        checker: &mut Checker,
        spe: &View<'_>,
        pc: LsAddr,
        origin: Origin,
        action: impl FnOnce() -> String,
    ) {
        // What a host writes through a pointer is not seen.
        if checker.timeline.is_shared_with_host() {
            return;
        }
        checker.report((Kind::UninitialisedValue, pc, origin.load.map(|load| load.pc.get())), |checker| {
            let finding =
                Finding::new(Kind::UninitialisedValue, checker.place(spe, pc).with_action(action()));
            self.explain(spe, finding, origin)
        });
    }

    /// Adds where the value came from.
    pub(super) fn explain(&self, spe: &View<'_>, mut finding: Finding, origin: Origin) -> Finding {
        let place = |pc: WordAddress| Place::new(spe.id(), spe.site(pc.get().0), std::iter::empty());
        if let Some(Load { pc, address }) = origin.load {
            let (site, address) = (spe.site(pc.get().0), address.get().0);
            finding = finding.note(format!("it was loaded at {site}, from local store {address:#x}"));
        }
        match origin.source {
            Source::Unused => finding
                .note("that memory lies outside the program's variables, its stack frames and its blocks from malloc")
                .help("check the address, or write the memory first"),
            Source::Frame(pc) => finding
                .and(place(pc).with_action("it comes from the stack frame that is made here".into()))
                .help("give the local variable a value first; a stack frame holds what earlier calls left there"),
            Source::DeadFrame(pc) => finding
                .and(place(pc).with_action("it comes from a stack frame that has ended here".into()))
                .help("keep no pointer to a local variable after its function returns"),
            Source::Heap { block, call } => {
                let (place, what) = match self.heap.block(block, call) {
                    Some((size, place)) => (place.clone(), format!("the {size} bytes that are")),
                    None => (place(call), "a block that is".into()),
                };
                finding
                    .and(place.with_action(format!("it comes from {what} allocated here")))
                    .help("write the block first, or allocate it with calloc")
            }
        }
    }
}
