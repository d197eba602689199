//! Threads, frames and scopes, and the numbers by which the editor refers to them.

use serde_json::{Value as Json, json};

use super::memory::Reference;
use super::variables::Container;
use super::wire::Fields;
use super::{Failure, Result, Session, refuse};
use crate::debug::ThreadId;
use crate::dwarf::{Address, Line, SourceFile};

/// A frame, and for a `variablesReference` something to expand in it.
#[derive(Clone)]
pub(super) struct Handle {
    /// The thread and level; before the program runs there is none.
    pub(super) frame: Option<(ThreadId, usize)>,
    pub(super) container: Option<Container>,
}

/// They last until the program moves. Numbers are not used again, so a stale one is noticed.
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
    pub(super) fn threads(&mut self) -> Json {
        let threads =
            self.debugger().threads().into_iter().map(|it| json!({"id": it.id.0, "name": it.to_string()}));
        json!({"threads": threads.collect::<Vec<_>>()})
    }

    pub(super) fn source(&mut self, file: &SourceFile) -> Json {
        let name = file.path().file_name().unwrap_or_default().display().to_string();
        let path = self.console.find_source(file).and_then(|path| std::path::absolute(path).ok());
        let hint = path.is_none().then_some("deemphasize");
        json!({"name": name, "path": path.map(|path| path.display().to_string()), "presentationHint": hint})
    }

    pub(super) fn line_number(&self, line: &Line) -> u32 {
        line.number.saturating_sub(1 - self.first_line)
    }

    pub(super) fn stack_trace(&mut self, arguments: &Json) -> Result {
        let thread = ThreadId(arguments.number("threadId")?);
        let backtrace = self.debugger().state(thread)?.backtrace();
        let count =
            Some(arguments.number_or("levels", 0)?).filter(|&levels| levels != 0).unwrap_or(usize::MAX);
        let mut frames = Vec::new();
        for (level, frame) in
            backtrace.frames.iter().enumerate().skip(arguments.number_or("startFrame", 0)?).take(count)
        {
            let function = frame.function.clone().unwrap_or_else(|| format!("{:#x}", frame.pc()));
            let problem = backtrace.error.filter(|_| level + 1 == backtrace.frames.len());
            let name = match problem {
                Some(problem) => format!("{function} [{problem}]"),
                None if frame.inline_depth != 0 => format!("{function} [inlined]"),
                None => function,
            };
            frames.push(json!({
                "id": self.handles.add(Handle { frame: Some((thread, level)), container: None }),
                "name": name,
                "source": frame.line.as_ref().map(|line| self.source(&line.file)),
                "line": frame.line.as_ref().map_or(0, |line| self.line_number(line)),
                "column": if frame.line.is_some() { self.first_column } else { 0 },
                "instructionPointerReference": Reference { thread, address: Address::Local(frame.pc()) }.to_string(),
            }));
        }
        Ok(json!({"stackFrames": frames, "totalFrames": backtrace.frames.len()}))
    }

    pub(super) fn check_stopped(&mut self) -> Result<()> {
        if self.debugger().is_running() { refuse("The program is running; pause it first.") } else { Ok(()) }
    }

    /// Selects the frame of the handle in the field `name`.
    pub(super) fn focus_on_handle(&mut self, arguments: &Json, name: &str) -> Result<Handle> {
        self.check_stopped()?;
        let handle = self.handles.get(arguments.number(name)?)?;
        handle.frame.iter().for_each(|&(thread, level)| self.console.focus(thread, level));
        Ok(handle)
    }

    /// Selects the frame that a request names, if it names one.
    pub(super) fn focus_on_frame(&mut self, arguments: &Json) -> Result<()> {
        if arguments["frameId"].is_null() {
            self.check_stopped()
        } else {
            self.focus_on_handle(arguments, "frameId").map(drop)
        }
    }

    pub(super) fn scopes(&mut self, arguments: &Json) -> Result {
        let frame = self.focus_on_handle(arguments, "frameId")?.frame;
        let scopes = [
            ("Locals", Container::Locals, Some("locals")),
            ("Globals", Container::Globals, None),
            ("Registers", Container::Registers, Some("registers")),
        ];
        let scopes = scopes.map(|(name, container, hint)| {
            let reference = self.handles.add(Handle { frame, container: Some(container) });
            json!({"name": name, "variablesReference": reference, "presentationHint": hint, "expensive": false})
        });
        Ok(json!({"scopes": scopes}))
    }
}
