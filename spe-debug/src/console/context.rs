//! The selected thread and frame, and the expressions that are evaluated there.

use spe_abi::image::SymbolKind;
use spe_isa::Quad;
use spe_sim::internal::Processor;

use super::arguments::unquoted;
use super::{Console, Result, fail, required};
use crate::dwarf::{AccessError, Address, Frame, Place, Program, Special, StackError, Target};
use crate::engine::{self, Debugger, Point, SpeState, ThreadId};
use crate::expr::{self, Context, Format, Value};

#[derive(Default)]
pub(super) struct Selection {
    pub(super) thread: Option<ThreadId>,
    state: Option<SpeState>,
    frames: Vec<Frame>,
    pub(super) stack_error: Option<StackError>,
    pub(super) level: usize,
}

/// A stopped thread that assignments can change.
struct Editable<'a> {
    debugger: &'a mut Debugger,
    thread: ThreadId,
    state: SpeState,
    changed: bool,
}

impl Editable<'_> {
    fn change(&mut self, edit: impl FnOnce(&mut Processor)) -> std::result::Result<(), AccessError> {
        let mut processor = self.state.processor().clone();
        edit(&mut processor);
        let state = self
            .debugger
            .set_processor(self.thread, &processor)
            .and_then(|()| self.debugger.state(self.thread));
        (self.state, self.changed) = (state.map_err(|_| AccessError::ReadOnly)?, true);
        Ok(())
    }
}

impl Target for Editable<'_> {
    fn pc(&self) -> u32 {
        self.state.pc()
    }

    fn register(&self, number: usize) -> Quad {
        self.state.register(number)
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.state.read_ls(address, bytes);
    }

    fn special(&self, register: Special) -> Option<Quad> {
        self.state.special(register)
    }

    fn read_main(&self, ea: u64, bytes: &mut [u8]) -> std::result::Result<(), AccessError> {
        self.state.read_main(ea, bytes)
    }

    fn set_pc(&mut self, pc: u32) -> std::result::Result<(), AccessError> {
        self.change(|processor| processor.pc = pc)
    }

    fn set_register(&mut self, number: usize, value: Quad) -> std::result::Result<(), AccessError> {
        self.change(|processor| processor.registers[number] = value)
    }

    fn set_special(&mut self, register: Special, value: Quad) -> std::result::Result<(), AccessError> {
        match register {
            Special::Fpscr => {
                self.change(|processor| (processor.fpscr, processor.lacks_flags) = (value, false))
            }
            Special::Srr0 => self.change(|processor| processor.srr0 = value.preferred()),
            _ => Err(AccessError::FixedRegister),
        }
    }

    fn write_ls(&mut self, address: u32, bytes: &[u8]) -> std::result::Result<(), AccessError> {
        self.changed = true;
        self.debugger.write_memory(self.thread, address, bytes).map_err(|_| AccessError::ReadOnly)
    }

    fn write_main(&mut self, ea: u64, bytes: &[u8]) -> std::result::Result<(), AccessError> {
        self.debugger
            .write_main_storage(self.thread, ea, bytes)
            .map_err(|_| AccessError::Memory(Address::Main(ea)))
    }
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

    /// Breakpoints on one instruction may belong to different lines and inlined calls. This selects those of
    /// `point`, which is one of the `points` that the selected thread has stopped at.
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
    pub(super) fn look_again(&mut self) {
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

    /// Before the program runs, memory is what its file holds.
    pub(super) fn target(&self) -> Result<Box<dyn Target>> {
        Ok(match &self.selection.state {
            Some(state) => Box::new(state.clone()),
            None => Box::new(self.program()?),
        })
    }

    /// `address`, in whichever overlay is there.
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
        let mut target = Editable { debugger: &mut self.debugger, thread, state, changed: false };
        let result = action(&mut Context { program, target: &mut target, frame, variables });
        if target.changed {
            self.look_again();
        }
        Ok(result?)
    }

    pub(super) fn value_of(&mut self, expression: &str) -> Result<Value> {
        let expression = required(expression.trim(), "expression to compute")?;
        self.with_context(|context| context.value_of(expression))
    }

    pub(super) fn shown(&mut self, value: &Value, format: Format) -> Result<String> {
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

    /// A number that is not negative, or `default` for no text.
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

    /// An address, in the overlay of the function that `expression` begins with, if it does.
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
