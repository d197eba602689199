//! Works out a function's frame at one instruction by following its code from the entry.
//!
//! GCC's call frame information for the SPU leaves out epilogues, and libraries and assembly code have
//! none, so this is what makes a backtrace right at every instruction.

use spe_isa::{Instruction, Op};

use super::code::{Extent, branch_target, is_call};
use super::unwind::{Cfa, FIRST_PRESERVED, FRAME_POINTER, Layout, Rule, SP};
use super::{Place, Program};

/// What a register's preferred word is known to hold.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    Constant(u32),
    /// The stack pointer at entry, plus this.
    Stack(i32),
    /// What this register held at entry.
    Original(u8),
}

#[derive(Clone)]
struct State {
    registers: [Known; 128],
    /// Each original value on the stack, and its offset from the stack pointer at entry.
    saved: Vec<(u8, i32)>,
}

impl State {
    fn at_entry() -> State {
        let mut registers = std::array::from_fn(|number| Known::Original(number as u8));
        registers[SP] = Known::Stack(0);
        State { registers, saved: Vec::new() }
    }

    fn execute(&mut self, instruction: Instruction, address: u32) {
        let [a, b, t] = [instruction.ra(), instruction.rb(), instruction.rt()].map(|it| self.registers[it]);
        let constant = |value: i32| Known::Constant(value as u32);
        let (offset, low_half) = (instruction.i10(), instruction.i16() & 0xffff);
        let result = match instruction.op() {
            Op::Stqd => return self.store(t, sum(a, constant(offset * 16))),
            Op::Stqx => return self.store(t, sum(a, b)),
            // The word at the stack pointer is the back chain.
            Op::Lqd if instruction.ra() == SP && offset == 0 && a != Known::Stack(0) => Known::Stack(0),
            Op::Ori | Op::Ai | Op::Shlqbyi | Op::Rotqbyi if instruction.i7() == 0 && is_move(instruction) => {
                a
            }
            Op::Ai => sum(a, constant(offset)),
            Op::A => sum(a, b),
            Op::Sf => {
                if let Known::Constant(a) = a {
                    sum(b, Known::Constant(a.wrapping_neg()))
                } else {
                    Known::Nothing
                }
            }
            Op::Il => constant(instruction.i16()),
            Op::Ila => Known::Constant(instruction.i18()),
            Op::Ilhu => constant(low_half << 16),
            Op::Iohl => {
                if let Known::Constant(t) = t {
                    Known::Constant(t | low_half as u32)
                } else {
                    Known::Nothing
                }
            }
            _ => Known::Nothing,
        };
        if is_call(instruction, address) && instruction.rt() == 0 {
            self.registers[SP + 1..FIRST_PRESERVED].fill(Known::Nothing);
        }
        if let Some(register) = instruction.writes() {
            self.registers[register] = result;
        }
    }

    fn store(&mut self, value: Known, address: Known) {
        if let (Known::Original(register), Known::Stack(offset)) = (value, address)
            && self.saved.iter().all(|&(other, _)| other != register)
        {
            self.saved.push((register, offset));
        }
    }

    fn rule(&self, register: usize) -> Rule {
        let original = Known::Original(register as u8);
        match self.saved.iter().find(|&&(saved, _)| usize::from(saved) == register) {
            Some(&(_, offset)) => Rule::Offset(offset),
            None if self.registers[register] == original => Rule::Register(register),
            None => {
                self.registers.iter().position(|&held| held == original).map_or(Rule::Lost, Rule::Register)
            }
        }
    }

    fn layout(&self, start: u32, link_register: usize) -> Layout {
        // `alloca` moves the stack pointer before it has copied the back chain.
        let cfa = match (self.registers[SP], self.registers[FRAME_POINTER]) {
            (Known::Stack(offset), _) => Cfa::Register(SP, offset.wrapping_neg()),
            (_, Known::Stack(offset)) => Cfa::Register(FRAME_POINTER, offset.wrapping_neg()),
            _ => Cfa::BackChain,
        };
        let preserved = (FIRST_PRESERVED..128).map(|register| (register, self.rule(register)));
        let moved = preserved.filter(|&(register, rule)| rule != Rule::Register(register)).collect();
        Layout { start, cfa, link: self.rule(link_register), follows_abi: link_register == 0, moved }
    }
}

fn is_move(instruction: Instruction) -> bool {
    matches!(instruction.op(), Op::Shlqbyi | Op::Rotqbyi) || instruction.i10() == 0
}

fn sum(a: Known, b: Known) -> Known {
    match (a, b) {
        (Known::Constant(a), Known::Constant(b)) => Known::Constant(a.wrapping_add(b)),
        (Known::Stack(a), Known::Constant(b)) | (Known::Constant(b), Known::Stack(a)) => {
            Known::Stack(a.wrapping_add_unsigned(b))
        }
        _ => Known::Nothing,
    }
}

struct Walk<'a> {
    program: &'a Program,
    goal: Place,
    extent: &'a Extent,
    /// The stack pointer at each instruction that has been reached.
    visited: Vec<Option<Known>>,
    /// The state at a jump through a table, which may lead to any code that nothing else reaches.
    at_switch: Option<State>,
    at_goal: Option<State>,
    /// The stack pointer with which the function returns.
    at_return: Known,
    /// Whether a call may yet be looked into. One is enough, and keeps the walk short.
    may_look_into_call: bool,
}

impl<'a> Walk<'a> {
    fn new(program: &'a Program, goal: Place, extent: &'a Extent, may_look_into_call: bool) -> Walk<'a> {
        let visited = vec![None; extent.range.len().div_ceil(4)];
        let (at_switch, at_goal, at_return) = (None, None, Known::Nothing);
        Walk { program, goal, extent, visited, at_switch, at_goal, at_return, may_look_into_call }
    }

    /// A function that calls before it has a frame may be having one built: newlib's `printf` and its kin do.
    fn frame_built_by(&self, call: Instruction, address: u32) -> Option<Known> {
        let callee = Place { address: branch_target(call, address)?, overlay: None };
        let extent = self.program.extent(callee)?;
        let mut walk = Walk::new(self.program, callee, &extent, false);
        walk.follow(callee.address, State::at_entry());
        matches!(walk.at_return, Known::Stack(..0)).then_some(walk.at_return)
    }

    /// An instruction is visited again only to forget its stack pointer, so at most twice.
    fn follow(&mut self, start: u32, state: State) {
        let mut pending = vec![(start, state)];
        while let Some((mut address, mut state)) = pending.pop() {
            while self.extent.range.contains(&address) {
                let seen = &mut self.visited[(address - self.extent.range.start) as usize / 4];
                match *seen {
                    Some(before) if before == state.registers[SP] || before == Known::Nothing => break,
                    Some(_) => state.registers[SP] = Known::Nothing,
                    None => {}
                }
                *seen = Some(state.registers[SP]);
                if address == self.goal.address {
                    self.at_goal = Some(state.clone());
                }
                let Some(instruction) = self.program.instruction(Place { address, ..self.goal }) else {
                    break;
                };
                state.execute(instruction, address);
                if is_call(instruction, address)
                    && state.registers[SP] == Known::Stack(0)
                    && std::mem::take(&mut self.may_look_into_call)
                    && let Some(pointer) = self.frame_built_by(instruction, address)
                {
                    state.registers[SP] = pointer;
                }
                match (instruction.op(), branch_target(instruction, address)) {
                    (Op::Br | Op::Bra, Some(target)) => address = target,
                    (Op::Bi | Op::Iret, _) => {
                        // A return or a tail call has no frame; of the others, a switch may have one.
                        let better = self.at_switch.is_none() || state.registers[SP] != Known::Stack(0);
                        if instruction.ra() == self.extent.link_register {
                            self.at_return = state.registers[SP];
                        } else if better {
                            self.at_switch = Some(state);
                        }
                        break;
                    }
                    // The word after a call to the host is its argument.
                    (Op::Stop, _) if instruction.stop_code() >> 8 == 0x21 => address += 8,
                    (Op::Brsl | Op::Brasl, _) | (_, None) => address += 4,
                    (_, Some(target)) => {
                        pending.push((target, state.clone()));
                        address += 4;
                    }
                }
            }
        }
    }
}

/// The frame at `goal`, which lies in `extent`.
pub(super) fn layout(program: &Program, goal: Place, extent: &Extent) -> Option<Layout> {
    let mut walk = Walk::new(program, goal, extent, true);
    let mut start = extent.range.start;
    for (index, address) in (extent.range.start..=goal.address).step_by(4).enumerate() {
        if walk.visited[index].is_some() {
            continue;
        }
        // Code that nothing reaches is a case of a switch, or a function that is called through a pointer.
        let is_padding = || {
            let instruction = program.instruction(Place { address, ..goal });
            instruction.is_none_or(|it| matches!(it.op(), Op::Nop | Op::Lnop) || it.word() == 0)
        };
        match walk.at_switch.clone() {
            _ if index != 0 && address != goal.address && is_padding() => continue,
            Some(state) => walk.follow(address, state),
            // Such as the handler of a C++ exception.
            None if index != 0 && extent.exact => return None,
            None => {
                start = address;
                walk.follow(address, State::at_entry());
            }
        }
        if walk.at_goal.is_some() {
            break;
        }
    }
    let link_register = if start == extent.range.start { extent.link_register } else { 0 };
    Some(walk.at_goal?.layout(start, link_register))
}
