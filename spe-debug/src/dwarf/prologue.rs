//! Prologue analysis: works out a function's frame layout at one instruction, by abstract interpretation from
//! its entry.
//!
//! GCC's call frame information for the SPU leaves out epilogues, and libraries and assembly code have none,
//! so this is what makes a backtrace right at every instruction.

use spe_isa::internal::branch_target;
use spe_isa::{Instruction, Op};

use super::code::{FunctionBounds, is_call};
use super::unwind::{Cfa, FIRST_PRESERVED, FRAME_POINTER, Layout, Rule, SP};
use super::{Place, Program};

/// What a register's preferred word is known to hold.
#[derive(Clone, Copy, PartialEq)]
enum AbstractValue {
    Unknown,
    Constant(u32),
    /// The stack pointer at entry, plus this.
    Stack(i32),
    /// What this register held at entry.
    Original(u8),
}

#[derive(Clone)]
struct State {
    registers: [AbstractValue; 128],
    /// Each register whose entry value has been saved on the stack, with the offset from the stack pointer at
    /// entry.
    saved: Vec<(u8, i32)>,
}

impl State {
    fn at_entry() -> State {
        let mut registers = std::array::from_fn(|number| AbstractValue::Original(number as u8));
        registers[SP] = AbstractValue::Stack(0);
        State { registers, saved: Vec::new() }
    }

    fn execute(&mut self, instruction: Instruction, address: u32) {
        let [a, b, t] = [instruction.ra(), instruction.rb(), instruction.rt()].map(|it| self.registers[it]);
        let constant = |value: i32| AbstractValue::Constant(value as u32);
        let (offset, low_half) = (instruction.i10(), instruction.i16() & 0xffff);
        let result = match instruction.op() {
            Op::Stqd => return self.store(t, sum(a, constant(offset * 16))),
            Op::Stqx => return self.store(t, sum(a, b)),
            // The word at the stack pointer is the back chain.
            Op::Lqd if instruction.ra() == SP && offset == 0 && a != AbstractValue::Stack(0) => {
                AbstractValue::Stack(0)
            }
            Op::Ori | Op::Ai | Op::Shlqbyi | Op::Rotqbyi if instruction.i7() == 0 && is_move(instruction) => {
                a
            }
            Op::Ai => sum(a, constant(offset)),
            Op::A => sum(a, b),
            Op::Sf => {
                if let AbstractValue::Constant(a) = a {
                    sum(b, AbstractValue::Constant(a.wrapping_neg()))
                } else {
                    AbstractValue::Unknown
                }
            }
            Op::Il => constant(instruction.i16()),
            Op::Ila => AbstractValue::Constant(instruction.i18()),
            Op::Ilhu => constant(low_half << 16),
            Op::Iohl => {
                if let AbstractValue::Constant(t) = t {
                    AbstractValue::Constant(t | low_half as u32)
                } else {
                    AbstractValue::Unknown
                }
            }
            _ => AbstractValue::Unknown,
        };
        if is_call(instruction, address) && instruction.rt() == 0 {
            self.registers[SP + 1..FIRST_PRESERVED].fill(AbstractValue::Unknown);
        }
        if let Some(register) = instruction.writes() {
            self.registers[register] = result;
        }
    }

    fn store(&mut self, value: AbstractValue, address: AbstractValue) {
        if let (AbstractValue::Original(register), AbstractValue::Stack(offset)) = (value, address)
            && self.saved.iter().all(|&(other, _)| other != register)
        {
            self.saved.push((register, offset));
        }
    }

    fn rule(&self, register: usize) -> Rule {
        let original = AbstractValue::Original(register as u8);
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
            (AbstractValue::Stack(offset), _) => Cfa::Register(SP, offset.wrapping_neg()),
            (_, AbstractValue::Stack(offset)) => Cfa::Register(FRAME_POINTER, offset.wrapping_neg()),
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

fn sum(a: AbstractValue, b: AbstractValue) -> AbstractValue {
    match (a, b) {
        (AbstractValue::Constant(a), AbstractValue::Constant(b)) => {
            AbstractValue::Constant(a.wrapping_add(b))
        }
        (AbstractValue::Stack(a), AbstractValue::Constant(b))
        | (AbstractValue::Constant(b), AbstractValue::Stack(a)) => {
            AbstractValue::Stack(a.wrapping_add_unsigned(b))
        }
        _ => AbstractValue::Unknown,
    }
}

struct Analysis<'a> {
    program: &'a Program,
    goal: Place,
    bounds: &'a FunctionBounds,
    /// The stack pointer at each instruction that has been visited.
    visited: Vec<Option<AbstractValue>>,
    /// The state at an indirect jump, which is assumed for any code that no direct branch reaches.
    at_switch: Option<State>,
    at_goal: Option<State>,
    /// The stack pointer with which the function returns.
    at_return: AbstractValue,
    /// Whether one more callee may be analysed. Allowing just one keeps the analysis short.
    may_analyse_callee: bool,
}

impl<'a> Analysis<'a> {
    fn new(program: &'a Program, goal: Place, bounds: &'a FunctionBounds) -> Analysis<'a> {
        let visited = vec![None; bounds.range.len().div_ceil(4)];
        let (at_switch, at_goal, at_return) = (None, None, AbstractValue::Unknown);
        Analysis { program, goal, bounds, visited, at_switch, at_goal, at_return, may_analyse_callee: true }
    }

    /// The stack pointer after a call to a helper that builds its caller's frame, as those of newlib's
    /// `printf` family do.
    fn frame_built_by(&self, call: Instruction, address: u32) -> Option<AbstractValue> {
        let callee = Place { address: branch_target(call, address)?, overlay: None };
        let bounds = self.program.bounds(callee)?;
        let mut analysis =
            Analysis { may_analyse_callee: false, ..Analysis::new(self.program, callee, &bounds) };
        analysis.follow(callee.address, State::at_entry());
        matches!(analysis.at_return, AbstractValue::Stack(..0)).then_some(analysis.at_return)
    }

    /// Visits all code that `start` leads to. An instruction is revisited only to make its stack pointer
    /// unknown, so at most twice.
    fn follow(&mut self, start: u32, state: State) {
        let mut pending = vec![(start, state)];
        while let Some((mut address, mut state)) = pending.pop() {
            while self.bounds.range.contains(&address) {
                let seen = &mut self.visited[(address - self.bounds.range.start) as usize / 4];
                match *seen {
                    Some(before) if before == state.registers[SP] || before == AbstractValue::Unknown => {
                        break;
                    }
                    Some(_) => state.registers[SP] = AbstractValue::Unknown,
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
                    && state.registers[SP] == AbstractValue::Stack(0)
                    && std::mem::take(&mut self.may_analyse_callee)
                    && let Some(pointer) = self.frame_built_by(instruction, address)
                {
                    state.registers[SP] = pointer;
                }
                match (instruction.op(), branch_target(instruction, address)) {
                    (Op::Br | Op::Bra, Some(target)) => address = target,
                    (Op::Bi | Op::Iret, _) => {
                        // Prefer a jump that has a frame: that is a switch, while one without may be a tail
                        // call.
                        let better =
                            self.at_switch.is_none() || state.registers[SP] != AbstractValue::Stack(0);
                        if instruction.ra() == self.bounds.link_register {
                            self.at_return = state.registers[SP];
                        } else if better {
                            self.at_switch = Some(state);
                        }
                        break;
                    }
                    // The word after a library call's `stop` is its operand.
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

/// The frame layout at `goal`, which lies in the function `bounds`.
pub(super) fn layout(program: &Program, goal: Place, bounds: &FunctionBounds) -> Option<Layout> {
    let mut analysis = Analysis::new(program, goal, bounds);
    let mut start = bounds.range.start;
    for (index, address) in (bounds.range.start..=goal.address).step_by(4).enumerate() {
        if analysis.visited[index].is_some() {
            continue;
        }
        // Code that no branch reaches is a case of a switch, or a function that is only called through a
        // pointer.
        let is_padding = || {
            let instruction = program.instruction(Place { address, ..goal });
            instruction.is_none_or(|it| matches!(it.op(), Op::Nop | Op::Lnop) || it.word() == 0)
        };
        match analysis.at_switch.clone() {
            _ if index != 0 && address != goal.address && is_padding() => continue,
            Some(state) => analysis.follow(address, state),
            // Code such as a C++ exception handler, whose frame is unknown.
            None if index != 0 && bounds.exact => return None,
            None => {
                start = address;
                analysis.follow(address, State::at_entry());
            }
        }
        if analysis.at_goal.is_some() {
            break;
        }
    }
    let link_register = if start == bounds.range.start { bounds.link_register } else { 0 };
    Some(analysis.at_goal?.layout(start, link_register))
}
