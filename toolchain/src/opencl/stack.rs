//! Finds how much stack a function can need, from the instructions of the linked program.
//!
//! That covers GCC's code and its C library too. Recursion and calls through pointers are not followed: those are
//! left to the check in each prologue.

use std::collections::{BTreeMap, HashMap};

use goblin::elf::Elf;
use spe_isa::{Cpu, Instruction, Op};

const STACK_POINTER: usize = 1;

struct Function {
    frame: u32,
    /// The address of each call's or jump's target.
    targets: Vec<u32>,
}

#[derive(Default)]
pub(super) struct CallGraph<'a> {
    functions: BTreeMap<u32, Function>,
    addresses: HashMap<&'a str, u32>,
    /// The results so far. A function that is being measured has none.
    depths: HashMap<u32, Option<u32>>,
}

impl<'a> CallGraph<'a> {
    pub(super) fn of(elf: &Elf<'a>, image: &[u8]) -> CallGraph<'a> {
        let mut graph = CallGraph::default();
        for symbol in elf.syms.iter().filter(|symbol| symbol.is_function()) {
            let Some(section) = elf.section_headers.get(symbol.st_shndx) else { continue };
            let start = (section.sh_offset + symbol.st_value.saturating_sub(section.sh_addr)) as usize;
            let code = image.get(start..start + symbol.st_size as usize).unwrap_or_default();
            let (name, address) =
                (elf.strtab.get_at(symbol.st_name).unwrap_or_default(), symbol.st_value as u32);
            graph.functions.insert(address, Function::read(address, code));
            graph.addresses.insert(name, address);
        }
        graph
    }

    /// The bytes that the function called `name` needs, with all that it calls.
    pub(super) fn depth(&mut self, name: &str) -> Option<u32> {
        Some(self.depth_at(*self.addresses.get(name)?))
    }

    fn depth_at(&mut self, target: u32) -> u32 {
        let Some((&address, function)) = self.functions.range(..=target).next_back() else { return 0 };
        match self.depths.get(&address) {
            Some(depth) => return depth.unwrap_or(0),
            None => self.depths.insert(address, None),
        };
        let (frame, targets) = (function.frame, function.targets.clone());
        let deepest = targets.into_iter().map(|target| self.depth_at(target)).max();
        let depth = frame.saturating_add(deepest.unwrap_or(0));
        self.depths.insert(address, Some(depth));
        depth
    }
}

impl Function {
    fn read(start: u32, code: &[u8]) -> Function {
        let mut function = Function { frame: 0, targets: Vec::new() };
        // The constant last loaded into each register. This ignores control flow, which is safe in a
        // prologue, where the load comes just before its use.
        let mut constants = [0; 128];
        for (word, address) in code.as_chunks().0.iter().zip((start..).step_by(4)) {
            let Some(instruction) = Instruction::decode(u32::from_be_bytes(*word), Cpu::Edp) else {
                continue;
            };
            let mut change = 0;
            match instruction.op() {
                Op::Il => constants[instruction.rt()] = instruction.i16(),
                Op::Ila => constants[instruction.rt()] = instruction.i18() as i32,
                Op::Ilhu => constants[instruction.rt()] = instruction.i16() << 16,
                Op::Iohl => constants[instruction.rt()] |= instruction.i16() & 0xFFFF,
                Op::Ai if instruction.rt() == STACK_POINTER => change = instruction.i10(),
                Op::A if instruction.rt() == STACK_POINTER => {
                    change = constants[instruction.ra().max(instruction.rb())]
                }
                Op::Sf if instruction.rt() == STACK_POINTER => {
                    change = constants[instruction.ra()].wrapping_neg()
                }
                Op::Br | Op::Brsl => {
                    let target = address.wrapping_add_signed(instruction.i16() * 4) % spe_isa::LS_SIZE;
                    let is_inside = (start..start + code.len() as u32).contains(&target);
                    if !is_inside || (instruction.op() == Op::Brsl && target == start) {
                        function.targets.push(target);
                    }
                }
                _ => {}
            }
            // Epilogues count too, since `printf` has another function push its frame.
            function.frame = function.frame.max(change.unsigned_abs());
        }
        function
    }
}
