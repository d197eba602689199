//! The system call `spu_run`, with the page faults and the system calls that the kernel serves inside it.

use std::sync::Arc;

use rustix::io::Errno;
use spe_abi::calls::{CallClass, Outcome};
use spe_isa::{LS_SIZE, LsAddr};
use spe_sim::SpeHandle;

use super::Spufs;
use super::context::Context;
use super::mappings::Window;
use crate::host::Thread;
use crate::kernel::{Run, RunEnd, SCHEDULE_CHANGED};
use crate::{Result, lock};

impl Spufs {
    /// `next_pc` and `events` are the addresses of the program's two words. The second may be null.
    pub(super) fn run(
        &'static self,
        thread: &Arc<dyn Thread>,
        thread_id: i32,
        fd: i32,
        next_pc: u64,
        events: u64,
    ) -> Result<u64> {
        let (process, context) = (&self.kernel.process, self.find_context(thread_id, fd)?);
        let mut run = Run::new(self.kernel, &context.core, &**thread, process.load(next_pc, 4)? as u32);
        let end = self.run_until_end(&context, &mut run, thread);
        process.store(next_pc, 4, run.next_pc.into())?;
        let (result, raised) = match end {
            RunEnd::Stopped { status, events } => (Ok(status.into()), events),
            RunEnd::Interrupted => (Err(Errno::INTR), 0),
        };
        if events != 0 {
            process.store(events, 4, raised.into())?;
        }
        result
    }

    fn run_until_end(
        &'static self,
        context: &Context,
        run: &mut Run<'_>,
        thread: &Arc<dyn Thread>,
    ) -> RunEnd {
        let _one_thread = lock(&context.running);
        let new_image = lock(&context.attributes).new_image.take();
        if let Some(image) = new_image {
            lock(&context.core.spe).note_loaded(&image);
        }
        loop {
            let end = run.run_once(|| {
                let windows =
                    [&context.local_store, &context.problem_state].map(|file| Window::open(context, file));
                context.run_proxy_queue();
                windows
            });
            let Some(end) = self.serve_page_faults(context, run, &**thread, end) else { continue };
            let operand = || context.ls_word(run.next_pc);
            if !end.stop_code().is_some_and(|code| Run::is_system_call(code.encode(), operand())) {
                return end;
            }
            if self.serve_system_call(&context.core.handle, thread, run.next_pc) == Outcome::Interrupted {
                // Linux leaves the next PC on the operand, which a resumption then executes.
                return RunEnd::Interrupted;
            }
            run.next_pc += 4;
        }
    }

    /// Lets the SPE's transfers reach other contexts' registers. While the SPU has not stopped, which `end` says,
    /// that waits for a saved context to be loaded.
    fn serve_page_faults(
        &self,
        context: &Context,
        run: &mut Run<'_>,
        thread: &dyn Thread,
        end: Option<RunEnd>,
    ) -> Option<RunEnd> {
        let page_fault = &context.core.page_fault;
        let faulted_peer = || *lock(page_fault);
        while let Some(peer) = faulted_peer() {
            let change = SCHEDULE_CHANGED.prepare_wait();
            let peer = self.contexts().into_iter().find(|context| context.id() == peer);
            let is_saved = peer.as_ref().is_some_and(|peer| !self.kernel.scheduler.is_loaded(peer.id()));
            if is_saved && end.is_none() && !thread.is_interrupted() {
                drop(peer);
                thread.on_interruption(Some(Box::new(|| SCHEDULE_CHANGED.notify_all())));
                let _ = change.sleep();
                thread.on_interruption(None);
                continue;
            }
            lock(page_fault).take();
            if is_saved {
                return end.or(Some(RunEnd::Interrupted));
            }
            let retried = run.retry_dma(|| peer.as_ref().map(|peer| Window::open(peer, &peer.problem_state)));
            peer.inspect(|peer| peer.update_readiness());
            if retried.is_some() {
                lock(page_fault).take();
                return end.filter(|_| matches!(retried, Some(RunEnd::Interrupted))).or(retried);
            }
        }
        end
    }

    /// Serves `stop 0x2104`, unless a signal interrupts the call.
    fn serve_system_call(
        &'static self,
        spe: &SpeHandle,
        thread: &Arc<dyn Thread>,
        operand_address: u32,
    ) -> Outcome {
        let to_stop = spe.clone();
        thread.on_interruption(Some(Box::new(move || to_stop.request_stop())));
        let services = self.kernel.services(thread, |_, _| true);
        let outcome =
            spe.serve_stopped_call(CallClass::SystemCall.stop_code(), LsAddr(operand_address), &services);
        thread.on_interruption(None);
        spe.cancel_stop_request();
        outcome
    }
}

impl Context {
    fn ls_word(&self, address: u32) -> u32 {
        let mut word = [0; 4];
        self.core.handle.read_ls(address & (LS_SIZE - 4), &mut word);
        u32::from_be_bytes(word)
    }
}
