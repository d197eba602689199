//! Lets expressions assign to a stopped thread's registers and memory.

use spe_isa::Quad;
use spe_sim::internal::Processor;

use crate::dwarf::{AccessError, Address, Special, Target};
use crate::engine::{Debugger, SpeState, ThreadId};

/// A stopped thread that assignments can change.
pub(super) struct EditableThread<'a> {
    pub(super) debugger: &'a mut Debugger,
    pub(super) thread: ThreadId,
    pub(super) state: SpeState,
    pub(super) changed: bool,
    /// How long a function that is called may run.
    pub(super) time_limit: Option<std::time::Duration>,
}

impl EditableThread<'_> {
    fn change(&mut self, edit: impl FnOnce(&mut Processor)) -> Result<(), AccessError> {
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

impl Target for EditableThread<'_> {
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

    fn read_main(&self, ea: u64, bytes: &mut [u8]) -> Result<(), AccessError> {
        self.state.read_main(ea, bytes)
    }

    fn set_pc(&mut self, pc: u32) -> Result<(), AccessError> {
        self.change(|processor| processor.pc = pc)
    }

    fn set_register(&mut self, number: usize, value: Quad) -> Result<(), AccessError> {
        self.change(|processor| processor.registers[number] = value)
    }

    fn set_special(&mut self, register: Special, value: Quad) -> Result<(), AccessError> {
        match register {
            Special::Fpscr => {
                self.change(|processor| (processor.fpscr, processor.lacks_flags) = (value, false))
            }
            Special::Srr0 => self.change(|processor| processor.srr0 = value.preferred()),
            _ => Err(AccessError::FixedRegister),
        }
    }

    fn write_ls(&mut self, address: u32, bytes: &[u8]) -> Result<(), AccessError> {
        self.changed = true;
        self.debugger.write_memory(self.thread, address, bytes).map_err(|_| AccessError::ReadOnly)
    }

    fn call(&mut self, entry: u32, registers: [Quad; 128]) -> Result<[Quad; 128], AccessError> {
        let returned = self.debugger.call(self.thread, entry, registers, self.time_limit);
        (self.changed, self.state) =
            (true, self.debugger.state(self.thread).unwrap_or_else(|_| self.state.clone()));
        returned.map_err(|error| AccessError::Call(error.to_string()))
    }

    fn write_main(&mut self, ea: u64, bytes: &[u8]) -> Result<(), AccessError> {
        self.debugger
            .write_main_storage(self.thread, ea, bytes)
            .map_err(|_| AccessError::Memory(Address::Main(ea)))
    }
}
