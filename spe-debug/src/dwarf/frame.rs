//! Frames as the user sees them: one for each call, and one for each function inlined there.

use std::sync::Arc;

use spe_abi::image::is_compilers_header;
use spe_abi::image::lines::code_at;

use super::lines::line_of;
use super::{Call, Line, Place, Program, StackError, Target};

/// Identifies a frame for as long as it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FrameId {
    pub(crate) cfa: u32,
    pub(crate) start: u32,
    /// For an inlined call, the offset of its debugging entry.
    pub(crate) inlined: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// The real call, which the frames inlined in it share.
    pub(crate) call: Arc<Call>,
    pub(crate) function: Option<String>,
    /// The current line, which for a caller is that of its call.
    pub(crate) line: Option<Line>,
    /// How many inlined calls deep it is. 0 is the real function.
    pub(crate) inline_depth: usize,
    /// Whether GDB would print `0x... in` before the function: the pc is not at the start of `line`.
    pub(crate) shows_address: bool,
    /// Whether it is inlined, and is about to run its first instruction. GDB hides such frames until `step`.
    pub(crate) at_inlined_entry: bool,
    /// Whether it was inlined from one of the compiler's headers, or is at a line of one.
    pub(crate) is_intrinsic: bool,
    /// The offset of its function's entry in `.debug_info`.
    pub(crate) scope: Option<usize>,
}

impl Frame {
    pub(crate) fn pc(&self) -> u32 {
        self.call.pc.address
    }

    pub(crate) fn id(&self) -> FrameId {
        let inlined = self.scope.filter(|_| self.inline_depth != 0);
        FrameId { cfa: self.call.cfa, start: self.call.start, inlined }
    }
}

pub(crate) struct Backtrace {
    /// Innermost first, and never empty.
    pub(crate) frames: Vec<Frame>,
    /// GDB prints this after `Backtrace stopped: `.
    pub(crate) error: Option<StackError>,
}

impl Program {
    /// The frames down to `main`, or to the start code if `main` is not among them.
    pub(crate) fn backtrace(&self, target: &dyn Target) -> Backtrace {
        let mut calls = self.calls(target);
        let mut frames: Vec<Frame> = Vec::new();
        while frames.last().is_none_or(|frame| frame.function.as_deref() != Some("main"))
            && let Some(call) = calls.next()
        {
            frames.extend(self.frames_of(call));
        }
        Backtrace { frames, error: calls.error }
    }

    /// All frames, innermost first, unwound lazily. There is at least one.
    pub(crate) fn frames<'a>(&'a self, target: &'a dyn Target) -> impl Iterator<Item = Frame> + 'a {
        self.calls(target).flat_map(|call| self.frames_of(call))
    }

    /// The frames of one call, innermost first.
    pub(crate) fn frames_of(&self, call: Call) -> Vec<Frame> {
        let place @ Place { address, overlay } = call.place();
        let is_running = call.depth == 0;
        let span = self.line_at(place).filter(|_| is_running);
        let mut frame = Frame {
            call: Arc::new(call),
            function: self.image().function_at(address, overlay).map(|symbol| symbol.demangled().into()),
            shows_address: span.as_ref().is_none_or(|span| !span.starts_row),
            line: span.map(|span| span.line).or_else(|| self.instruction_line(place)),
            inline_depth: 0,
            at_inlined_entry: false,
            is_intrinsic: false,
            scope: None,
        };
        let code = code_at(self.image(), address, overlay).filter(|code| code.function.is_some());
        let Some(code) = code else { return vec![frame] };
        let scopes: Vec<_> = code.scopes(address.into()).collect();
        let mut frames = Vec::new();
        let mut at_entry = is_running;
        for (inline_depth, scope) in scopes.into_iter().rev().enumerate().rev() {
            at_entry &=
                inline_depth != 0 && scope.ranges.iter().any(|range| range.start == u64::from(address));
            let function = self.function_name(scope).or(frame.function.clone());
            let is_at_header = frame.line.as_ref().is_some_and(|line| is_compilers_header(&line.file.name));
            let scope_entry = Some(scope.offset);
            frames.push(Frame {
                function,
                inline_depth,
                at_inlined_entry: at_entry,
                is_intrinsic: inline_depth != 0 && (is_at_header || self.is_in_header(code.unit, scope)),
                scope: scope_entry,
                ..frame.clone()
            });
            frame.line = line_of(code.unit, scope.position);
            frame.shows_address = false;
        }
        frames
    }
}
