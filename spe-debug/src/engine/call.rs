//! Calls one of the program's functions in a stopped thread, and puts the thread back as it was.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use spe_isa::{LS_SIZE, Quad};
use spe_sim::internal::Processor;

use super::plan::Plan;
use super::scheduler_lock::{Purpose, SchedulerLock};
use super::state::CheckedBreakpoints;
use super::{Debugger, Error, Event, Reason, SpeState, ThreadId, ThreadStatus};
use crate::dwarf::{SP, Target};
use crate::lock;

fn local_store(state: &SpeState) -> Vec<u8> {
    let mut bytes = vec![0; LS_SIZE as usize];
    state.read_ls(0, &mut bytes);
    bytes
}

/// Whether the section `.text` is no longer what it is in `before`, a copy of local store.
fn is_code_overwritten(state: &SpeState, before: &[u8]) -> bool {
    let (now, sections) = (local_store(state), state.program.image().sections());
    let mut code = sections.iter().filter(|section| section.name == ".text").filter_map(|section| {
        section.address.map(|start| start as usize..(start as usize).saturating_add(section.size as usize))
    });
    code.any(|range| now.get(range.clone()) != before.get(range))
}

impl Debugger {
    /// Runs the function at `entry` with `registers`, for at most `limit`, and gives the registers with which it returns.
    /// No breakpoint or watchpoint stops it, and going back passes over it.
    pub(crate) fn call(
        &mut self,
        thread: ThreadId,
        entry: u32,
        mut registers: [Quad; 128],
        limit: Option<Duration>,
    ) -> Result<[Quad; 128], Error> {
        if let Some(info) =
            self.threads().into_iter().find(|it| it.id == thread && it.status != ThreadStatus::Runnable)
        {
            return Err(Error::Call(format!("{info} cannot call a function now.")));
        }
        let before = self.state(thread)?;
        let (memory, channels) =
            (local_store(&before), self.inferior.lock().snapshot(thread)?.channels.clone());
        // As in GDB, the call returns to the entry point, which the program never reaches again.
        let link = before.program.image().entry();
        registers[0] = Quad::from_preferred(link);
        self.set_processor(
            thread,
            &Processor { registers, pc: entry, interrupts_enabled: false, ..before.processor.clone() },
        )?;

        let mut shared = self.inferior.lock();
        let record = shared.stopped_thread(thread)?;
        let plan = record.plan.replace(Plan::calling(&before, link, registers[SP].preferred()));
        let scheduler_lock = shared.scheduler_lock.replace(SchedulerLock::new(thread, Purpose::Call));
        let (pending, last_stopped) = (std::mem::take(&mut shared.events), shared.last_stopped);
        self.inferior.interrupt.store(false, Ordering::SeqCst);
        self.inferior.resume_all(&mut shared);
        drop(shared);
        let (stop, events) = self.await_return(thread, limit);
        self.inferior.lock().events.extend(pending.into_iter().chain(events));

        let returned = self
            .state(thread)
            .map_err(|_| Error::Call("The program exited in the function that was called.".into()))?;
        self.set_processor(thread, &before.processor)?;
        let has_overflowed =
            !matches!(stop, Some(Reason::Finished)) && is_code_overwritten(&returned, &memory);
        if has_overflowed {
            self.write_memory(thread, 0, &memory)?;
        }
        let mut shared = self.inferior.lock();
        (shared.scheduler_lock, shared.last_stopped) = (scheduler_lock, last_stopped);
        let snapshot = shared.snapshot(thread)?;
        snapshot.state.focus = before.focus.clone();
        snapshot.channels.tag_mask = channels.tag_mask;
        snapshot.channels.tag_request = channels.tag_request;
        snapshot.channels.tag_status = channels.tag_status;
        let moment = snapshot.state.moment();
        let record = shared.stopped_thread(thread)?;
        record.checked = Some(CheckedBreakpoints { moment, rank: before.rank(&before.focus) });
        (record.plan, record.memory_edited, record.channels_before_call) = (plan, true, Some(channels));
        lock(&record.journal).hide_since(before.instructions());
        let restored = "The thread's registers are as they were before the call.";
        match stop {
            Some(Reason::Finished) => Ok(returned.processor.registers),
            _ if has_overflowed => Err(Error::Call(format!(
                "The call overwrote the program's code, as a stack overflow does.\n{restored} So is its local store."
            ))),
            Some(Reason::Exception(exception)) => {
                Err(Error::Call(format!("The call failed: {}\n{restored}", exception.report)))
            }
            _ => Err(Error::Call(format!("The call was interrupted.\n{restored}"))),
        }
    }

    /// Gives the stop, unless the program has ended, and the other events that came before it.
    fn await_return(&mut self, thread: ThreadId, limit: Option<Duration>) -> (Option<Reason>, Vec<Event>) {
        let (mut deadline, mut others) =
            (limit.and_then(|limit| Instant::now().checked_add(limit)), Vec::new());
        loop {
            match self.wait(deadline.map(|it| it.saturating_duration_since(Instant::now()))) {
                Some(Event::Stopped { reason, .. }) => return (Some(reason), others),
                Some(Event::ThreadExited { thread: exited, .. }) if exited == thread => {
                    self.interrupter().interrupt()
                }
                Some(Event::Exited(_)) => return (None, others),
                Some(event) => others.push(event),
                None if deadline.take().is_some() => self.interrupter().interrupt(),
                None => return (None, others),
            }
        }
    }
}
