//! Builds a function's frame, as the SPU's ABI lays it out.
//!
//! From the stack pointer up, it has the back chain, room for a callee's link, local variables, spilled values and
//! saved registers. The function's own link is 16 bytes into its caller's frame.

use spe_isa::{LS_SIZE, Op};

use crate::debug::Location;
use crate::ir::Object;
use crate::machine::registers::{FRAME, FRAME_HEADER, LINK, OFFSET, PRESERVED, SCRATCH, STACK};
use crate::machine::{Cfg, End, Function, Inst, Kind, Label, Memory, Value};
use crate::select::fits_quadword_offset;

/// The bytes below the stack's limit that hold nothing. A frame this small may be written before its check has ended.
pub(crate) const MARGIN: u32 = 1024;

const LINK_OFFSET: i32 = 16;

/// Whether a function makes sure that the stack has room for it, and for its callees that do not check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StackCheck {
    Own,
    ByCaller,
}

#[derive(Default)]
pub(crate) struct Frame {
    pub size: u32,
    /// Each register that is saved, with its offset from the caller's stack pointer.
    pub saved: Vec<(Value, i32)>,
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Load,
    Store,
}

/// Loads or stores a register at an offset from a base.
pub(super) fn access_frame(
    direction: Direction,
    register: Value,
    (base, offset): (Value, i32),
    object: Object,
    location: Location,
) -> Vec<Inst> {
    let (ops, result, stored) = match direction {
        Direction::Load => ([Op::Lqd, Op::Lqx], Some(register), None),
        Direction::Store => ([Op::Stqd, Op::Stqx], None, Some(register)),
    };
    let access = |kind, address: &[Value]| {
        Inst::new(kind, result, &[stored.as_slice(), address].concat(), location).reaching(Memory::of(object))
    };
    match fits_quadword_offset(offset) {
        true => vec![access(Kind::with(ops[0], offset), &[base])],
        false => vec![load_offset(offset as u32, location), access(ops[1].into(), &[base, OFFSET])],
    }
}

/// A frame that is too large for this is refused when the program is linked.
fn load_offset(offset: u32, location: Location) -> Inst {
    Inst::new(Kind::with(Op::Ila, offset.min(LS_SIZE - 1) as i32), Some(OFFSET), &[], location)
}

/// Saved registers are told from spilled values, whose objects are numbered by their offsets.
fn save_area(register: Value) -> Object {
    Object::Spill(u32::MAX - register.0)
}

/// The register that an instruction of a prologue saves.
pub(crate) fn saved_register(inst: &Inst) -> Option<Value> {
    let register = *inst.arguments.first().filter(|_| inst.result.is_none())?;
    (inst.memory.as_ref()?.aliasing.object == save_area(register)).then_some(register)
}

pub(super) fn build(function: &mut Function, cfg: &Cfg, check: StackCheck) -> Frame {
    let code = || cfg.order.iter().flat_map(|&id| &function.blocks[id].code);
    let mut preserved: Vec<_> =
        code().filter_map(|inst| inst.result).filter(|it| PRESERVED.contains(&it.0)).collect();
    preserved.extend(function.has_dynamic_stack.then_some(FRAME));
    preserved.sort_unstable();
    preserved.dedup();
    let link = code().any(Inst::is_call).then_some((LINK, LINK_OFFSET));
    let saved: Vec<_> =
        link.into_iter().chain(preserved.iter().copied().zip((1..).map(|index| -16 * index))).collect();
    let is_needed = !saved.is_empty() || function.frame_size > 0;
    let size =
        if is_needed { function.frame_size.max(FRAME_HEADER) + 16 * preserved.len() as u32 } else { 0 };
    let frame = Frame { size, saved };

    let has_tail_call = function.instructions().any(|inst| inst.kind.op() == Some(Op::Br));
    let mut entry = if check == StackCheck::Own && (is_needed || has_tail_call) {
        frame.check(function.scope)
    } else {
        Vec::new()
    };
    if is_needed {
        entry.extend(frame.prologue(function));
        for block in function.blocks.iter_mut().filter(|block| matches!(block.end, End::Leave(_))) {
            block.code.extend(frame.epilogue(block.end_location));
        }
    }
    // The notes on the arguments hold during the prologue too.
    let start = function.blocks[0]
        .code
        .iter()
        .take_while(|inst| inst.is_note() && !inst.arguments.is_empty())
        .count();
    function.blocks[0].code.splice(start..start, entry);
    frame
}

impl Frame {
    fn check(&self, location: Location) -> Vec<Inst> {
        let scratch = |kind: Kind, arguments: &[Value]| Inst::new(kind, Some(SCRATCH), arguments, location);
        let trap = Inst::new(Kind::linked(Op::Brz, Label::StackOverflow, 0), None, &[SCRATCH], location);
        vec![
            scratch(Kind::linked(Op::Ila, Label::CalleeStack, self.size as i32), &[]),
            scratch(Op::Cgt.into(), &[STACK, SCRATCH]),
            scratch(Kind::with(Op::Rotqbyi, 4), &[SCRATCH]),
            if self.size > MARGIN { trap.reaching(Memory::volatile()) } else { trap },
        ]
    }

    /// Adds or subtracts the frame's size, in every word of the stack pointer.
    fn adjust(&self, sign: i32, location: Location) -> Vec<Inst> {
        match self.size {
            ..512 => {
                vec![Inst::new(Kind::with(Op::Ai, sign * self.size as i32), Some(STACK), &[STACK], location)]
            }
            _ => vec![
                load_offset(self.size, location),
                Inst::new(if sign < 0 { Op::Sf } else { Op::A }, Some(STACK), &[OFFSET, STACK], location),
            ],
        }
    }

    fn prologue(&self, function: &Function) -> Vec<Inst> {
        let location = function.scope;
        let store = |register, offset, object| {
            access_frame(Direction::Store, register, (STACK, offset), object, location)
        };
        let mut code: Vec<_> = self
            .saved
            .iter()
            .flat_map(|&(register, offset)| store(register, offset, save_area(register)))
            .collect();
        // Code that moves the stack pointer reads the back chain.
        let chain =
            if function.has_dynamic_stack || self.size > MARGIN { Object::Unknown } else { Object::Spill(0) };
        if self.size <= MARGIN {
            code.extend(store(STACK, -(self.size as i32), chain));
            code.extend(self.adjust(-1, location));
        } else {
            code.push(Inst::copy(SCRATCH, STACK, location));
            code.extend(self.adjust(-1, location));
            code.extend(store(SCRATCH, 0, chain));
        }
        code.extend(function.has_dynamic_stack.then(|| Inst::copy(FRAME, STACK, location)));
        code
    }

    /// The link is loaded as early as it can be, for the hint of the return.
    fn epilogue(&self, location: Location) -> Vec<Inst> {
        let restore = |base: i32| {
            let load = move |&(register, offset): &(Value, i32)| {
                access_frame(Direction::Load, register, (STACK, base + offset), save_area(register), location)
            };
            self.saved.iter().flat_map(load).collect::<Vec<_>>()
        };
        // The frame must last until each access to it, and each wait for a transfer, is done.
        let mut release = self.adjust(1, location);
        release.iter_mut().for_each(|inst| inst.memory = Some(Memory::volatile().into()));
        match fits_quadword_offset(self.size as i32 + LINK_OFFSET) {
            true => [restore(self.size as i32), release].concat(),
            false => [release, restore(0)].concat(),
        }
    }
}
