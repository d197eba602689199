//! Finds values that nothing wrote, as Valgrind's Memcheck does. Every bit of the registers and of local store has
//! a shadow bit that says whether it is undefined, and every instruction computes its result's shadow.
//!
//! Right programs copy undefined bits all the time, so only a *use* is a finding.
//!
//! | Module | Job |
//! |---|---|
//! | `shadow` | The shadow bits, and each word's origin |
//! | `propagate`, `bits` | What each instruction does to them |
//! | `stack`, `heap` | When memory becomes undefined |
//! | `strings` | Library functions that are checked by their arguments |
//! | `uses`, `transfers` | The findings: branches, addresses and channels; puts and lists |

mod bits;
mod heap;
mod propagate;
mod shadow;
mod stack;
mod strings;
mod transfers;
mod uses;

use std::ops::Range;

use rustc_hash::FxHashMap;
use spe_isa::Op::{Lqa, Lqd, Lqr, Lqx, Stqa, Stqd, Stqr, Stqx};
use spe_isa::mfc::Direction;
use spe_isa::{Instruction, LS_SIZE, LsAddr, Quad};
use spe_sim::internal::accessed_quad;
use spe_sim::{Event, Image, View};

use self::heap::Heap;
use self::propagate::Operand;
use self::shadow::{Memory, Shadow, Source};
use self::stack::Stack;
use self::strings::{BadRead, Strings};
use super::Checker;
use crate::dma_list::ListCursor;

pub(crate) struct Definedness {
    registers: [Shadow; 128],
    memory: Memory,
    stack: Stack,
    heap: Heap,
    strings: Strings,
    /// Where each list that will stall goes on, by its command's number.
    stalled_lists: FxHashMap<u64, ListCursor>,
}

impl Checker {
    /// Checks the uses that `instruction` makes, and follows what it is about to do. It must see every instruction.
    pub(super) fn check_values(&mut self, spe: &View<'_>, instruction: Instruction) {
        let Some(mut values) = self.definedness.take() else { return };
        values.heap.step(&mut values.memory, spe, |call| self.place(spe, LsAddr(call)));
        values.stack.step(&mut values.memory, spe.pc(), instruction, spe.registers()[1]);
        if let Some(BadRead { function, address, origin }) = values.strings.step(&mut values.memory, spe) {
            let action = || format!("`{function}` reads local store {address:#x}, which nothing wrote");
            values.report(self, spe, LsAddr(spe.pc().wrapping_sub(4)).wrapped(), origin, action);
        }
        let reads_undefined = instruction.reads().any(|register| values.registers[register].undefined != 0);
        if reads_undefined {
            values.check_uses(self, spe, instruction);
        }
        match instruction.op() {
            Lqd | Lqx | Lqa | Lqr => {
                values.registers[instruction.rt()] =
                    values.memory.load(spe.pc(), accessed_quad(instruction, spe.pc(), spe.registers()).0);
            }
            Stqd | Stqx | Stqa | Stqr => {
                let (address, rt) =
                    (accessed_quad(instruction, spe.pc(), spe.registers()).0, instruction.rt());
                let changed = Quad::from_bits(spe.load(address).bits() ^ spe.registers()[rt].bits());
                values.memory.store(address, values.registers[rt], changed);
            }
            _ => match instruction.writes() {
                Some(rt) if reads_undefined => values.registers[rt] = values.result(spe, instruction),
                Some(rt) => values.registers[rt].undefined = 0,
                None => {}
            },
        }
        self.definedness = Some(values);
    }

    /// Follows what `event` writes, and checks what a transfer reads.
    #[inline(never)]
    pub(super) fn check_values_of_event(&mut self, spe: &View<'_>, event: &Event<'_>) {
        let Some(mut values) = self.definedness.take() else { return };
        let bytes = |ls: LsAddr, size: u32| ls.0..ls.0.saturating_add(size.min(LS_SIZE));
        match *event {
            Event::Loaded(image) => values.load(image),
            Event::Started if spe.image().is_some_and(|image| image.entry() == spe.pc()) => {
                values.registers.fill(Shadow::DEFINED);
            }
            // newlib takes `errno` from the last word of the first argument, even after a call that gives no result.
            Event::CallStarted { .. } => {
                let arguments = LsAddr(spe.word(spe.pc())).wrapped();
                values.memory.define(bytes(arguments.offset(12), 4));
            }
            Event::WrittenByCall { ls, size } => values.memory.define(bytes(ls, size)),
            Event::WrittenFromOutside { ls, size } => values.note_outside_write(bytes(ls, size)),
            Event::DmaMoved { command, ls, size, .. }
                if command.opcode.direction() == Some(Direction::Get) =>
            {
                values.memory.define(bytes(ls, size));
            }
            Event::DmaIssued(command) => values.issue(self, spe, &command),
            Event::ListResumed(command) => values.resume_list(self, spe, &command),
            _ => {}
        }
        self.definedness = Some(values);
    }
}

impl Definedness {
    /// Until a program is loaded, everything is defined.
    pub(crate) fn new() -> Box<Definedness> {
        Box::new(Definedness {
            registers: [Shadow::DEFINED; 128],
            memory: Memory::new(),
            stack: Stack::new(LS_SIZE),
            heap: Heap::default(),
            strings: Strings::default(),
            stalled_lists: FxHashMap::default(),
        })
    }

    fn load(&mut self, image: &Image) {
        self.registers.fill(Shadow::DEFINED);
        self.memory.undefine(0..LS_SIZE, Source::Unused);
        for segment in image.segments() {
            self.memory.define(segment.address..segment.address + segment.size);
        }
        (self.stack, self.heap, self.strings) =
            (Stack::new(image.end()), Heap::new(image), Strings::new(image));
        self.stalled_lists.clear();
    }

    fn operand(&self, spe: &View<'_>, register: usize) -> Operand {
        Operand::new(spe.registers()[register], self.registers[register])
    }

    fn result(&self, spe: &View<'_>, instruction: Instruction) -> Shadow {
        let result = propagate::result(instruction, |register| self.operand(spe, register));
        if self.strings.is_in_call() { result.without_computed() } else { result }
    }

    /// Another thread's write is told after it is made, so the last instruction may have loaded from it.
    fn note_outside_write(&mut self, range: Range<u32>) {
        for register in &mut self.registers {
            let mut loads = (0..4).filter_map(|word| register.origin(word)?.load);
            if loads.any(|load| range.contains(&load.address.get().0)) {
                *register = Shadow::DEFINED;
            }
        }
        self.memory.define(range);
    }
}
