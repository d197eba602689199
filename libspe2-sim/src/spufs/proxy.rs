//! The file `mfc`: proxy DMA, with the kernel's traps.

use rustix::io::Errno;
use spe_sim::{DmaCommand, Ea, LsAddr, Opcode, Tag};

use super::context::Context;
use super::files::{OpenFile, Request};
use crate::call::{Attempt, Call, Cause, Incomplete};
use crate::kernel::{SCHEDULE_CHANGED, proxy};
use crate::{Result, lock};

const COMMAND_SIZE: usize = 24;
const QUEUE_DEPTH: usize = 8;
/// `put` and `get`, plain, with a barrier and with a fence.
const OPCODES: [u16; 6] = [0x20, 0x21, 0x22, 0x40, 0x41, 0x42];

impl OpenFile {
    pub(super) fn write_command(&self, request: Request, call: &mut Call) -> Attempt {
        const OPERATION: &str = "a write to `mfc`";
        let (context, command) = (&*self.context, self.load_command(request)?);
        let (Context { kernel, core, .. }, id) = (context, context.id());
        let (schedule_change, progress) =
            (SCHEDULE_CHANGED.prepare_wait(), core.wakeups.proxy_tag.prepare_wait());
        if !kernel.scheduler.is_loaded(id) {
            // Linux sleeps here even with `O_NONBLOCK`.
            return Err(context.sleep(call, schedule_change, OPERATION, Cause::SavedContext));
        }
        core.handle.await_reaction();
        let mut queue = lock(&context.proxy_queue);
        if queue.len() == QUEUE_DEPTH {
            return Err(self.block(call, progress, OPERATION, Cause::UnservedPageFault));
        }
        let can_finish = kernel.scheduler.is_in_run(id)
            || kernel.process.memory.is_resident(command.ea.0, command.size as usize);
        if can_finish && queue.is_empty() {
            context.execute(command);
        } else {
            queue.push_back(command);
        }
        Ok(COMMAND_SIZE as u64)
    }

    fn load_command(&self, request: Request) -> Result<DmaCommand> {
        if request.len != COMMAND_SIZE as u64 {
            return Err(Errno::INVAL);
        }
        let field =
            |offset, size| self.context.kernel.process.load(request.buffer.wrapping_add(offset), size);
        let (ls, ea, size) = (LsAddr(field(4, 4)? as u32), Ea(field(8, 8)?), field(16, 2)? as u32);
        let (tag, class, opcode) = (field(18, 2)? as u32, field(20, 2)?, field(22, 2)? as u16);
        if tag > proxy::LAST_TAG || class != 0 || !OPCODES.contains(&opcode) {
            return Err(Errno::IO);
        }
        let command = DmaCommand::new(Opcode(opcode), ls, ea, size, Tag(tag));
        proxy::check(&self.context.core.handle, &command).map(|()| command)
    }

    /// Waits until any tag has finished, even if no command was issued.
    pub(super) fn read_finished_tags(&self, call: &mut Call) -> Result<u32, Incomplete> {
        let core = &self.context.core;
        let progress = core.wakeups.proxy_tag.prepare_wait();
        let queue = lock(&self.context.proxy_queue);
        let unfinished = queue.iter().fold(0, |tags, command| tags | command.tag.mask());
        let cause = if queue.is_empty() { Cause::Other } else { Cause::UnservedPageFault };
        match core.handle.take_finished_proxy_tags(u32::MAX) & !unfinished {
            0 => Err(self.block(call, progress, "a read of `mfc`", cause)),
            finished => Ok(finished),
        }
    }
}

impl Context {
    /// Finishes the commands that have waited for a thread to run the context.
    pub(super) fn run_proxy_queue(&self) {
        lock(&self.proxy_queue).drain(..).for_each(|command| self.execute(command));
    }

    fn execute(&self, command: DmaCommand) {
        if let Err(error) = self.core.handle.proxy_dma(&command) {
            self.core.handle.fail_proxy_command(command, error);
        }
    }
}
