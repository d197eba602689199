//! Sends each call to the code that implements its function.

use std::sync::Arc;

use rustix::io::Errno;
use spe_isa::LS_SIZE;
use spe_sim::Opcode;
use spe_sim::SpeHandle;

use super::{Library, mailbox};
use crate::call::{Attempt, Call, Function};
use crate::host::{Libc, Thread};
use crate::kernel::{Interface, Kernel};

impl Interface for Library {
    fn kernel(&self) -> &'static Kernel {
        self.kernel
    }

    fn dispatch(&'static self, call: &mut Call, thread: &Arc<dyn Thread>) -> Attempt {
        let libc = Libc { process: self.process, thread: &**thread };
        let [a, b, c, d, e, f, ..] = call.arguments;
        let context = || self.contexts.get(a);
        let arguments = call.arguments;
        let proxy_dma = |opcode| self.proxy_dma(&*context()?, opcode, arguments);
        let count = |of: fn(&SpeHandle) -> u32| {
            context().map(|context| self.finish_poll(&context, of(&context.handle)))
        };
        if call.function.clears_errno() {
            call.errno = 0;
        }
        let result = match call.function {
            Function::ContextCreate => self.create_context(libc, a as u32, 0, b),
            Function::ContextCreateAffinity if c == 0 => Err(Errno::SRCH),
            Function::ContextCreateAffinity => self.create_context(libc, a as u32, b, c),
            Function::ContextDestroy => self.destroy_context(libc, a),
            Function::ContextRun => return self.run(&*context()?, call, thread),
            Function::GangContextCreate => self.gangs.insert(libc, Arc::default()),
            Function::GangContextDestroy => self.gangs.remove(libc, a).map(|_| 0),
            Function::CpuInfoGet => self.cpu_info(a as u32, b as i32),

            Function::ImageOpen => self.open_image(libc, a),
            Function::ImageClose => self.close_image(libc, a),
            Function::ProgramLoad => self.load_program(&*context()?, b),

            Function::StopInfoRead => self.read_stop_info(&*context()?, b),
            Function::EventHandlerCreate => self.handlers.insert(libc, Arc::default()),
            Function::EventHandlerDestroy => self.handlers.remove(libc, a).map(|_| 0),
            Function::EventHandlerRegister => self.register_events(&*self.handlers.get(a)?, b),
            Function::EventHandlerDeregister => self.deregister_events(&*self.handlers.get(a)?, b),
            Function::EventWait => return self.wait_for_events(&*self.handlers.get(a)?, call),

            Function::MfcioPut => proxy_dma(Opcode::PUT),
            Function::MfcioPutb => proxy_dma(Opcode::PUT.with_barrier()),
            Function::MfcioPutf => proxy_dma(Opcode::PUT.fenced()),
            Function::MfcioGet => proxy_dma(Opcode::GET),
            Function::MfcioGetb => proxy_dma(Opcode::GET.with_barrier()),
            Function::MfcioGetf => proxy_dma(Opcode::GET.fenced()),
            Function::MfcioTagStatusRead => self.read_tag_status(&*context()?, b as u32, c as u32, d),
            // Whatever has been sent to an SPE has arrived.
            Function::MssyncStart | Function::MssyncStatus => context().map(|_| 0),

            Function::OutMboxRead => return self.read_outbound(&*context()?, call),
            Function::OutIntrMboxRead => return self.read_interrupt(&*context()?, call),
            Function::InMboxWrite => return self.write_inbound(&*context()?, call),
            Function::OutMboxStatus => count(|spe| mailbox::outbound_count(spe, SpeHandle::has_outbound)),
            Function::OutIntrMboxStatus => {
                count(|spe| mailbox::outbound_count(spe, SpeHandle::has_interrupt))
            }
            Function::InMboxStatus => count(SpeHandle::inbound_free_after_reaction),
            Function::SignalWrite => self.signal(&*context()?, b as u32, c as u32),

            Function::LsAreaGet => Ok(context()?.core.share_local_store()),
            Function::LsSizeGet => context().map(|_| LS_SIZE.into()),
            Function::PsAreaGet => context()?.problem_state_area(b as u32),

            Function::CallbackHandlerRegister => self.callbacks.register(a, b as u32, c as u32),
            Function::CallbackHandlerDeregister => self.callbacks.deregister(a as u32),
            Function::CallbackHandlerQuery => self.callbacks.query(a as u32),

            Function::DefaultHandler => self.run_default_handler(thread, a as u16, b, c as u32),
            Function::LoadRegister => self.load_register(a, b as usize),
            Function::StoreRegister => self.store_register(a, b as usize, c),
            Function::CorrectMapping => self.process.memory.correct_mapping([a, b, c, d, e, f]),

            Function::SpuCreate
            | Function::SpuRun
            | Function::OpenAt
            | Function::Read
            | Function::Write
            | Function::Fsync => Err(Errno::NOSYS),
        };
        Ok(result?)
    }
}
