//! The selected thread and frame, and the expressions that are evaluated there.

use spe_abi::image::SymbolKind;

use super::arguments::unquoted;
use super::editable::EditableThread;
use super::{Console, Result, fail, required};
use crate::dwarf::{Address, Frame, Place, Program, StackError, Target};
use crate::engine::{self, Point, SpeState, ThreadId};
use crate::expr::{self, Context, Format, Value};

#[derive(Default)]
pub(super) struct Selection {
    pub(super) thread: Option<ThreadId>,
    state: Option<SpeState>,
    frames: Vec<Frame>,
    pub(super) stack_error: Option<StackError>,
    pub(super) level: usize,
}

impl Console {
    /// Selects the innermost frame of `thread`, or of the first thread if that one is gone.
    pub(super) fn select_thread(&mut self, thread: Option<ThreadId>) {
        let threads = self.debugger.threads();
        let thread =
            threads.iter().find(|each| Some(each.id) == thread).or(threads.first()).map(|each| each.id);
        let state = thread.and_then(|thread| self.debugger.state(thread).ok());
        let (frames, stack_error) =
            state.as_ref().map(SpeState::backtrace).map(|it| (it.frames, it.error)).unwrap_or_default();
        self.selection = Selection { thread, state, frames, stack_error, level: 0 };
        self.select_level(0);
    }

    /// Selects the line and the inlined call of `point`, one of the `points` at which the selected thread has
    /// stopped. Breakpoints on one instruction may belong to different lines.
    pub(crate) fn select_point(&mut self, point: &Point, points: &[Point]) {
        if let Some(thread) = self.selection.thread.filter(|_| points.len() > 1)
            && self.debugger.focus_on_point(thread, point).is_ok()
        {
            self.select_thread(Some(thread));
        }
    }

    pub(super) fn select_level(&mut self, level: usize) {
        self.selection.level = level.min(self.selection.frames.len().saturating_sub(1));
        if let Some(line) = self.frame().ok().and_then(|frame| frame.line) {
            self.listing.move_to(line);
        }
    }

    /// Reads the selected thread again, after something may have changed it.
    pub(super) fn refresh_selection(&mut self) {
        let (listing, level) = (std::mem::take(&mut self.listing), self.selection.level);
        self.select_thread(self.selection.thread);
        self.select_level(level);
        if listing.has_listed() {
            self.listing = listing;
        }
    }

    pub(super) fn live_thread(&self) -> Result<ThreadId> {
        Ok(self.selection.thread.ok_or(engine::Error::NotStarted)?)
    }

    pub(super) fn frames(&self) -> Result<&[Frame]> {
        if self.selection.frames.is_empty() { fail!("No stack.") } else { Ok(&self.selection.frames) }
    }

    pub(super) fn frame(&self) -> Result<Frame> {
        Ok(self.frames()?[self.selection.level].clone())
    }

    pub(super) fn program(&self) -> Result<Program> {
        match self
            .selection
            .state
            .as_ref()
            .map(|state| state.program().clone())
            .or_else(|| self.debugger.programs().pop())
        {
            Some(program) => Ok(program),
            None => fail!("No SPE has loaded a program yet."),
        }
    }

    /// The selected thread, or before the program runs, the contents of its file.
    pub(super) fn target(&self) -> Result<Box<dyn Target>> {
        Ok(match &self.selection.state {
            Some(state) => Box::new(state.clone()),
            None => Box::new(self.program()?),
        })
    }

    /// `address`, in whichever overlay is mapped there.
    pub(super) fn place(&self, address: u32) -> Result<Place> {
        Ok(self.program()?.place(&*self.target()?, address))
    }

    pub(super) fn with_context<T>(
        &mut self,
        action: impl FnOnce(&mut Context<'_>) -> std::result::Result<T, expr::Error>,
    ) -> Result<T> {
        self.in_frame(self.frame().ok().as_ref(), action)
    }

    pub(super) fn in_frame<T>(
        &mut self,
        frame: Option<&Frame>,
        action: impl FnOnce(&mut Context<'_>) -> std::result::Result<T, expr::Error>,
    ) -> Result<T> {
        let (program, shared) = (&self.program()?, self.variables.clone());
        let variables = &mut *crate::lock(&shared);
        let Some((thread, state)) = self.selection.thread.zip(self.selection.state.clone()) else {
            return Ok(action(&mut Context {
                program,
                target: &mut program.clone(),
                frame: None,
                variables,
            })?);
        };
        let mut target = EditableThread {
            debugger: &mut self.debugger,
            thread,
            state,
            changed: false,
            time_limit: self.time_limit,
        };
        let result = action(&mut Context { program, target: &mut target, frame, variables });
        if target.changed {
            self.refresh_selection();
        }
        Ok(result?)
    }

    pub(super) fn value_of(&mut self, expression: &str) -> Result<Value> {
        let expression = required(expression.trim(), "expression to compute")?;
        self.with_context(|context| context.value_of(expression))
    }

    pub(super) fn show_value(&mut self, value: &Value, format: Format) -> Result<String> {
        self.with_context(|context| Ok(context.show(value, format)))
    }

    pub(super) fn holds(&mut self, condition: &str) -> Result<bool> {
        let condition = required(condition, "a condition")?;
        self.with_context(|context| context.holds(&context.parse(condition)?))
    }

    pub(super) fn integer(&mut self, expression: &str) -> Result<i128> {
        Ok(self.value_of(expression)?.to_integer()?)
    }

    pub(super) fn float(&mut self, expression: &str) -> Result<f64> {
        let value = self.value_of(&format!("(double) ({expression})"))?;
        let Some(&bytes) = value.bytes().and_then(<[u8]>::first_chunk) else {
            fail!("value has been optimized out")
        };
        Ok(f64::from_be_bytes(bytes))
    }

    pub(super) fn string(&mut self, expression: &str) -> Result<Vec<u8>> {
        let value = self.value_of(expression)?;
        self.with_context(|context| context.string(&value))
    }

    /// Evaluates a number that must not be negative. An empty expression gives `default`.
    pub(super) fn count(&mut self, expression: &str, default: u32) -> Result<u32> {
        if expression.is_empty() {
            return Ok(default);
        }
        let number = expression.parse().or_else(|_| self.integer(expression))?;
        u32::try_from(number).or_else(|_| fail!("{number} is out of range here."))
    }

    pub(super) fn address(&mut self, expression: &str) -> Result<Address> {
        Ok(self.value_of(expression)?.to_address()?)
    }

    pub(super) fn local_address(&mut self, expression: &str) -> Result<u32> {
        match self.address(expression)? {
            Address::Local(address) => Ok(address),
            Address::Main(ea) => fail!("{ea:#x} is in main storage, not in local store."),
        }
    }

    /// Evaluates a code address. If `expression` starts with a function's name, the overlay is that
    /// function's.
    pub(super) fn code_place(&mut self, expression: &str) -> Result<Place> {
        let (address, program) = (self.local_address(expression)?, self.program()?);
        let name = unquoted(expression.split(['+', '-']).next().unwrap_or_default().trim());
        let function =
            program.image().symbol(name.trim_start_matches('&')).filter(|it| it.kind != SymbolKind::Object);
        match function.and_then(|function| function.overlay) {
            Some(overlay) => Ok(Place { address, overlay: Some(overlay) }),
            None => self.place(address),
        }
    }
}
