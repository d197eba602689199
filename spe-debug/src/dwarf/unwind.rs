//! Unwinds the stack, from each function to its caller.

use std::sync::Arc;

use spe_isa::{LS_SIZE, Quad};

use super::cfi::CallFrames;
use super::code::word_is_call;
use super::{Place, Program, Target, prologue};
use crate::lock;

pub(crate) const SP: usize = 1;
pub(super) const FRAME_POINTER: usize = 127;
/// This register and those above it are callee-saved.
pub(crate) const FIRST_PRESERVED: usize = 80;
/// The ABI lets a function keep this much below the stack pointer.
pub(crate) const RED_ZONE: u32 = 2000;
/// Where a function saves its link, in its caller's frame.
pub(crate) const LINK_OFFSET: i32 = 16;
/// Local store has no room for more frames.
const MAX_CALLS: usize = LS_SIZE as usize / 32;

/// How to find the canonical frame address, which is the stack pointer at the function's entry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cfa {
    Register(usize, i32),
    BackChain,
}

/// Where a function has saved the value that a register had at its entry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    Register(usize),
    /// At this offset from the canonical frame address.
    Offset(i32),
    Lost,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FrameKind {
    /// The innermost frame, which may be in its prologue or epilogue.
    Running,
    /// A frame that is at a call.
    Caller,
}

/// The layout of a frame at one instruction.
pub(super) struct Layout {
    pub(super) start: u32,
    pub(super) cfa: Cfa,
    pub(super) link: Rule,
    /// Whether the ABI's caller-saved registers apply. Assembly code that links in another register than 0
    /// has its own convention.
    pub(super) follows_abi: bool,
    /// The callee-saved registers whose entry values are now elsewhere.
    pub(super) moved: Vec<(usize, Rule)>,
}

/// Where a frame's value of a register can be read now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Saved {
    Register(u8),
    Memory(u32),
    /// A caller's stack pointer, which is computed rather than saved.
    StackPointer(u32),
    Lost,
}

impl Saved {
    pub(crate) fn read(self, target: &dyn Target) -> Option<Quad> {
        match self {
            Saved::Register(number) => Some(target.register(number.into())),
            Saved::Memory(address) => Some(target.quad(address)),
            Saved::StackPointer(pointer) => {
                // A prologue adds the same amount to every word of the register, which keeps the free space
                // in word 1 right.
                let live = target.register(SP);
                let distance = pointer.wrapping_sub(live.preferred());
                Some(Quad::from_words(live.words().map(|word| word.wrapping_add(distance))))
            }
            Saved::Lost => None,
        }
    }
}

/// Why a backtrace ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum StackError {
    #[error("previous frame inner to this frame (corrupt stack?)")]
    Inner,
    #[error("previous frame identical to this frame (corrupt stack?)")]
    Identical,
    #[error("the saved return address {0:#x} follows no call (corrupt stack?)")]
    WildReturn(u32),
}

/// A function that has been called and has yet to return, with all that was inlined into it.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The next instruction, which in a caller is the return address.
    pub(crate) pc: Place,
    /// The stack pointer at the function's entry, and so once it has returned.
    pub(crate) cfa: u32,
    /// The function's first instruction, as far as that is known.
    pub(crate) start: u32,
    /// 0 for the function that is running.
    pub(crate) depth: usize,
    /// Where the return address is.
    pub(crate) link: Saved,
    registers: [Saved; 128],
}

impl Call {
    /// The instruction in progress: for a caller, its call.
    pub(crate) fn place(&self) -> Place {
        in_progress(self.pc, self.depth)
    }

    pub(crate) fn register(&self, number: usize) -> Saved {
        self.registers.get(number).copied().unwrap_or(Saved::Lost)
    }
}

fn in_progress(pc: Place, depth: usize) -> Place {
    Place { address: pc.address.wrapping_sub(if depth == 0 { 0 } else { 4 }) % LS_SIZE, ..pc }
}

/// The calls in progress, innermost first.
pub(crate) struct Calls<'a> {
    program: &'a Program,
    target: &'a dyn Target,
    last: Option<(Call, Arc<Layout>)>,
    /// The overlays that the overlay manager will reload as the calls unwound so far return, latest last.
    restored: Vec<u32>,
    pub(crate) error: Option<StackError>,
}

impl Program {
    /// The calls in progress, down to the start code. This reads no line tables, so it is quick.
    pub(crate) fn calls<'a>(&'a self, target: &'a dyn Target) -> Calls<'a> {
        Calls { program: self, target, last: None, restored: Vec::new(), error: None }
    }

    pub(super) fn layout(&self, place: Place, kind: FrameKind) -> Arc<Layout> {
        let mut layouts = lock(&self.0.layouts);
        layouts.entry((place, kind)).or_insert_with(|| self.find_layout(place, kind).into()).clone()
    }

    fn find_layout(&self, place: Place, kind: FrameKind) -> Layout {
        let abi_layout = |start| Layout {
            start,
            cfa: Cfa::BackChain,
            link: Rule::Offset(LINK_OFFSET),
            follows_abi: true,
            moved: Vec::new(),
        };
        let Some(bounds) = self.bounds(place) else {
            // Code outside the file is assumed to have just been called, through a wild pointer or on the
            // stack.
            let frameless = Layout { cfa: Cfa::Register(SP, 0), link: Rule::Register(0), ..abi_layout(0) };
            return if kind == FrameKind::Caller { abi_layout(0) } else { frameless };
        };
        let call_frames = self.0.call_frames.get_or_init(|| CallFrames::new(self.image()));
        let from_cfi = call_frames.layout(self.image(), &bounds.range, place.address);
        let from_prologue = || prologue::layout(self, place, &bounds);
        let layout = match from_cfi {
            Some(from_cfi) if kind == FrameKind::Caller => Some(from_cfi),
            // The call frame information is wrong in epilogues, so prologue analysis is preferred for the
            // running function.
            Some(from_cfi) => {
                from_prologue().filter(|layout| layout.cfa != Cfa::BackChain).or(Some(from_cfi))
            }
            None => from_prologue(),
        };
        layout.unwrap_or_else(|| abi_layout(bounds.range.start))
    }
}

impl Calls<'_> {
    fn enter(&self, pc: Place, depth: usize, registers: [Saved; 128]) -> (Call, Arc<Layout>) {
        let kind = if depth == 0 { FrameKind::Running } else { FrameKind::Caller };
        let layout = self.program.layout(in_progress(pc, depth), kind);
        let word = |number: usize| registers[number].read(self.target).map(Quad::preferred);
        let back_chain = || self.target.word(word(SP).unwrap_or(0));
        let cfa = match layout.cfa {
            Cfa::Register(base, offset) => {
                word(base).map_or_else(back_chain, |base| base.wrapping_add_signed(offset))
            }
            Cfa::BackChain => back_chain(),
        };
        let link = match layout.link {
            // The overlay manager rewrites the link in place.
            Rule::Lost if depth == 0 && self.is_overlay_link(self.target.register(0)) => registers[0],
            rule => locate(rule, cfa, &registers),
        };
        (Call { pc, cfa, start: layout.start, depth, link, registers }, layout)
    }

    fn follows_call(&self, place: Place) -> bool {
        let call = in_progress(place, 1);
        let word = self.program.code_word(call).unwrap_or_else(|| self.target.word(call.address));
        place.address < LS_SIZE && word_is_call(word, call.address)
    }

    /// Whether `link` is that of a call into an overlay. Such a call returns to the manager: word 1 of its
    /// link is the overlay to reload, and word 2 the true return address.
    fn is_overlay_link(&self, link: Quad) -> bool {
        let [manager, _, address, _] = link.words();
        self.program.image().segments().iter().any(|segment| segment.overlay.is_some())
            && address != 0
            && self.program.overlays_at(manager) == [None]
            && !self.follows_call(Place { address: manager, overlay: None })
    }

    fn return_place(&mut self, link: Quad) -> Place {
        let [mut address, overlay, true_address, _] = link.words();
        if self.is_overlay_link(link) {
            self.restored.push(overlay);
            address = true_address;
        }
        // The low bit of a link may say that interrupts were enabled.
        address &= !3;
        let call = address.wrapping_sub(4);
        let choices = self.program.overlays_at(call);
        let restored = self.restored.iter().rev().copied().find(|&overlay| choices.contains(&Some(overlay)));
        Place { address, overlay: restored.or_else(|| self.program.place(self.target, call).overlay) }
    }

    fn caller(&mut self, callee: &Call, layout: &Layout) -> Result<Option<(Call, Arc<Layout>)>, StackError> {
        let is_start_code =
            callee.start == self.program.image().entry() && self.program.bounds(callee.pc).is_some();
        let link = callee.link.read(self.target).filter(|link| link.preferred() != 0);
        let Some(link) = link.filter(|_| !is_start_code && callee.depth < MAX_CALLS) else { return Ok(None) };
        let pc = self.return_place(link);
        if !self.follows_call(pc) {
            return Err(StackError::WildReturn(pc.address));
        }
        let sp = callee.register(SP).read(self.target).map_or(0, Quad::preferred);
        if callee.cfa < sp {
            return Err(StackError::Inner);
        }
        let mut registers = callee.registers;
        if layout.follows_abi {
            registers[..FIRST_PRESERVED].fill(Saved::Lost);
        }
        registers[SP] = Saved::StackPointer(callee.cfa);
        for &(register, rule) in &layout.moved {
            registers[register] = locate(rule, callee.cfa, &callee.registers);
        }
        let (caller, layout) = self.enter(pc, callee.depth + 1, registers);
        if (caller.cfa, caller.pc) == (callee.cfa, callee.pc) {
            return Err(StackError::Identical);
        }
        Ok(Some((caller, layout)))
    }
}

fn locate(rule: Rule, cfa: u32, registers: &[Saved; 128]) -> Saved {
    match rule {
        Rule::Register(number) => registers[number],
        Rule::Offset(offset) => Saved::Memory(cfa.wrapping_add_signed(offset) % LS_SIZE),
        Rule::Lost => Saved::Lost,
    }
}

impl Iterator for Calls<'_> {
    type Item = Call;

    fn next(&mut self) -> Option<Call> {
        let next = match self.last.clone() {
            None => {
                let registers = std::array::from_fn(|number| Saved::Register(number as u8));
                self.enter(self.program.place(self.target, self.target.pc()), 0, registers)
            }
            Some((callee, layout)) => {
                self.caller(&callee, &layout).inspect_err(|error| self.error = Some(*error)).ok()??
            }
        };
        Some(self.last.insert(next).0.clone())
    }
}
