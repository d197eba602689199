//! Threads, frames and scopes, and the numbers by which the editor refers to them.

use super::memory::Reference;
use super::protocol::requests::{Scopes, StackTrace};
use super::protocol::responses::{Body, Scope, Source, StackFrame, Thread};
use super::variables::Container;
use super::{Failure, Result, Session, refuse};
use crate::dwarf::{Address, Line, SourceFile};
use crate::engine::ThreadId;

/// What a `frameId` or a `variablesReference` refers to. Only the latter has a container.
#[derive(Clone)]
pub(super) struct Handle {
    /// The thread and level; before the program runs there is none.
    pub(super) frame: Option<(ThreadId, usize)>,
    pub(super) container: Option<Container>,
}

/// The handles given out since the program last moved. Numbers are not reused, so a stale one is noticed.
#[derive(Default)]
pub(super) struct Handles {
    expired: usize,
    live: Vec<Handle>,
}

impl Handles {
    pub(super) fn clear(&mut self) {
        // The protocol's numbers have 31 bits.
        self.expired = (self.expired + self.live.len()) % (1 << 30);
        self.live.clear();
    }

    pub(super) fn add(&mut self, handle: Handle) -> usize {
        self.live.push(handle);
        self.expired + self.live.len()
    }

    fn get(&self, number: usize) -> Result<Handle> {
        let handle = number.checked_sub(self.expired + 1).and_then(|index| self.live.get(index));
        handle
            .cloned()
            .ok_or(Failure("The program has moved since that frame or variable was listed.".into()))
    }
}

impl Session {
    pub(super) fn threads(&mut self) -> Body {
        let threads =
            self.debugger().threads().into_iter().map(|it| Thread { id: it.id.0, name: it.to_string() });
        Body::Threads { threads: threads.collect() }
    }

    pub(super) fn source(&mut self, file: &SourceFile) -> Source {
        let name = file.path().file_name().unwrap_or_default().display().to_string();
        let path = self.console.find_source(file).and_then(|path| std::path::absolute(path).ok());
        let hint = path.is_none().then_some("deemphasize");
        Source { name, path: path.map(|path| path.display().to_string()), presentation_hint: hint }
    }

    pub(super) fn line_number(&self, line: &Line) -> u32 {
        line.number.saturating_sub(1 - self.first_line)
    }

    pub(super) fn stack_trace(&mut self, arguments: StackTrace) -> Result {
        let thread = ThreadId(arguments.thread_id);
        let backtrace = self.debugger().state(thread)?.backtrace();
        let count = Some(arguments.levels).filter(|&levels| levels != 0).unwrap_or(usize::MAX);
        let mut frames = Vec::new();
        for (level, frame) in backtrace.frames.iter().enumerate().skip(arguments.start_frame).take(count) {
            let function = frame.function.clone().unwrap_or_else(|| format!("{:#x}", frame.pc()));
            let problem = backtrace.error.filter(|_| level + 1 == backtrace.frames.len());
            let name = match problem {
                Some(problem) => format!("{function} [{problem}]"),
                None if frame.inline_depth != 0 => format!("{function} [inlined]"),
                None => function,
            };
            frames.push(StackFrame {
                id: self.handles.add(Handle { frame: Some((thread, level)), container: None }),
                name,
                source: frame.line.as_ref().map(|line| self.source(&line.file)),
                line: frame.line.as_ref().map_or(0, |line| self.line_number(line)),
                column: if frame.line.is_some() { self.first_column } else { 0 },
                instruction_pointer_reference: Reference { thread, address: Address::Local(frame.pc()) }
                    .to_string(),
            });
        }
        Ok(Body::StackTrace { stack_frames: frames, total_frames: backtrace.frames.len() })
    }

    pub(super) fn check_stopped(&mut self) -> Result<()> {
        if self.debugger().is_running() { refuse("The program is running; pause it first.") } else { Ok(()) }
    }

    /// Looks up a handle, and selects its frame.
    pub(super) fn focus_on_handle(&mut self, number: usize) -> Result<Handle> {
        self.check_stopped()?;
        let handle = self.handles.get(number)?;
        handle.frame.iter().for_each(|&(thread, level)| self.console.focus(thread, level));
        Ok(handle)
    }

    /// Selects the frame that a request names, if it names one.
    pub(super) fn focus_on_frame(&mut self, frame_id: Option<usize>) -> Result<()> {
        match frame_id {
            Some(number) => self.focus_on_handle(number).map(drop),
            None => self.check_stopped(),
        }
    }

    pub(super) fn scopes(&mut self, arguments: Scopes) -> Result {
        let frame = self.focus_on_handle(arguments.frame_id)?.frame;
        let scopes = [
            ("Locals", Container::Locals, Some("locals")),
            ("Globals", Container::Globals, None),
            ("Registers", Container::Registers, Some("registers")),
        ];
        let scopes = scopes.map(|(name, container, hint)| {
            let reference = self.handles.add(Handle { frame, container: Some(container) });
            Scope { name, variables_reference: reference, presentation_hint: hint, expensive: false }
        });
        Ok(Body::Scopes { scopes: scopes.into() })
    }
}
