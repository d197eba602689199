//! `spe_context_run`: starting a program, serving its calls, and reporting how it stopped.

use std::sync::Arc;

use libspe2_sys::{
    SPE_CALLBACK_ERROR, SPE_DEFAULT_ENTRY, SPE_EVENTS_ENABLE, SPE_NO_CALLBACKS, SPE_RUN_USER_REGS,
};
use ppu_host::session::internal::stop_report;
use rustix::io::Errno;
use spe_abi::calls::CallClass;
use spe_abi::stop::StopCode;
use spe_isa::{LsAddr, Quad};
use spe_sim::{Start, Stop};

use super::Library;
use super::context::{Context, EVENTS_CHANGED};
use super::stop_info::StopInfo;
use crate::call::{Attempt, Call, Incomplete};
use crate::host::Thread;
use crate::host::services::Services;
use crate::kernel::Run;
use crate::{Result, lock, print_error};

/// What a run does when the SPU executes `stop 0x21nn`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CallbackMode {
    /// It calls the handler that is registered for the code, and continues.
    Serve,
    /// It returns the code to the program. This is `SPE_NO_CALLBACKS`.
    Return,
}

impl Library {
    pub(super) fn run(
        &'static self,
        context: &Context,
        call: &mut Call,
        thread: &Arc<dyn Thread>,
    ) -> Attempt {
        let [id, entry_variable, flags, argp, envp, stop_info, _] = call.arguments;
        let flags = flags as u32;
        let change = context.wakeups.run.prepare_wait();
        if lock(&context.stops).is_full() && !call.interrupted {
            call.blocked.spe = Some(context.handle.id());
            return Err(Incomplete::WouldBlock(change));
        }
        lock(&context.stops).begin_run();
        let entry = *lock(&context.entry);
        let next_pc = match self.process.load(entry_variable, 4)? as u32 {
            SPE_DEFAULT_ENTRY => entry,
            address => address,
        };
        if next_pc == entry {
            let user_registers = flags & SPE_RUN_USER_REGS != 0;
            let start =
                if user_registers { self.load_registers(argp)? } else { Start::Argp { id, argp, envp } };
            lock(&context.core.spe).start(start).map_err(|_| Errno::NOMEM)?;
        }
        if let Some(gang) = &context.gang {
            gang.mark_placed();
        }
        let callback_mode =
            if flags & SPE_NO_CALLBACKS == 0 { CallbackMode::Serve } else { CallbackMode::Return };
        let mut run = Run::new(self.kernel, &context.core, &**thread, next_pc);
        run.services = Some(Arc::new(self.services(thread, callback_mode)));
        let info = loop {
            let Some(end) = run.run_once(|| ()) else { continue };
            let info = StopInfo::from(end);
            let (Some(StopCode::Call(class)), CallbackMode::Serve) = (end.stop_code(), callback_mode) else {
                break info;
            };
            match self.run_callback(context, &**thread, class, run.next_pc) {
                0 => run.next_pc += 4,
                error => break StopInfo { reason: SPE_CALLBACK_ERROR, result: error, ..info },
            }
        };
        self.process.store(entry_variable, 4, run.next_pc.into())?;
        if stop_info != 0 {
            info.store(self.process, stop_info)?;
        }
        if context.flags & SPE_EVENTS_ENABLE != 0 {
            lock(&context.stops).record(info);
            EVENTS_CHANGED.notify_all();
        }
        Ok(info.returned()?)
    }

    /// Calls the program's handler for `class`. Returns its error code, or all ones if there is no handler.
    fn run_callback(&self, context: &Context, thread: &dyn Thread, class: u8, operand: u32) -> u32 {
        let Ok(handler) = self.callbacks.query(class.into()) else {
            print_error(stop_report(&lock(&context.core.spe).view(), &Stop::Call(class)));
            return u32::MAX;
        };
        thread.invoke(handler, &[context.core.share_local_store(), operand.into()]).value as u32
    }

    fn load_registers(&self, address: u64) -> Result<Start<'static>> {
        let mut registers = [[0; 16]; 3];
        self.process.memory.read(address, registers.as_flattened_mut())?;
        Ok(Start::Registers(registers.map(Quad::from_bytes)))
    }

    fn services(&'static self, thread: &Arc<dyn Thread>, callback_mode: CallbackMode) -> Services {
        self.kernel.services(thread, move |code, operand| match CallClass::of(code) {
            // Linux serves system calls itself, whatever the flags and the callbacks.
            Some(CallClass::SystemCall) => Run::is_system_call(code, operand),
            Some(class) => callback_mode == CallbackMode::Serve && self.callbacks.has_default(class as u8),
            None => false,
        })
    }

    /// Runs a default callback handler, for a program that has replaced it and delegates some calls to it.
    pub(super) fn run_default_handler(
        &'static self,
        thread: &Arc<dyn Thread>,
        code: u16,
        local_store: u64,
        operand: u32,
    ) -> Result<u64> {
        let context = self.contexts.all().into_iter().find(|context| context.handle.ls_ea().0 == local_store);
        let _ = context.ok_or(Errno::SRCH)?.handle.serve_stopped_call(
            code,
            LsAddr(operand),
            &self.services(thread, CallbackMode::Serve),
        );
        Ok(0)
    }
}
