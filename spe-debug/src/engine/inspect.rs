//! Looking at stopped threads, and changing them.

use std::fmt;

use spe_isa::problem_state::{QUERY_MASK, QUERY_TYPE};
use spe_sim::internal::{Activity, ChannelState, Processor};
use spe_sim::{Ea, SpeHandle};

use super::inferior::{Guard, RunState};
use super::{Debugger, Error, SpeState, ThreadId};

/// One thread of [`Debugger::threads`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadInfo {
    /// Its number in the debugger.
    pub(crate) id: ThreadId,
    /// Its number in its system, which reports use.
    pub(crate) spe: u32,
    /// What it is doing.
    pub(crate) status: ThreadStatus,
}

/// Such as `SPE 1 (waits for SPU_RdInMbox)`.
impl fmt::Display for ThreadInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SPE {}", self.spe)?;
        match self.status {
            ThreadStatus::Runnable => Ok(()),
            ThreadStatus::Blocked { channel } => match spe_isa::channel_name(channel) {
                Some(name) => write!(f, " (waits for {name})"),
                None => write!(f, " (waits for channel {channel})"),
            },
            ThreadStatus::InLibraryCall => f.write_str(" (in a library call)"),
            ThreadStatus::ReturnedToHost => f.write_str(" (returned to its host)"),
            ThreadStatus::InThePast { instructions } => write!(f, " ({instructions} instructions ago)"),
        }
    }
}

/// What a thread is doing, or would be if the debugger let it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadStatus {
    /// It has instructions to run.
    Runnable,
    /// It waits in the instruction at its PC for `channel`.
    Blocked { channel: u8 },
    /// The host is serving the library call just before its PC.
    InLibraryCall,
    /// It has stopped, and it is for the host to run it again.
    ReturnedToHost,
    /// It is shown as it was this many instructions ago.
    InThePast { instructions: u64 },
}

/// The state of a thread's channels and problem-state registers.
#[derive(Clone, Debug)]
pub(crate) struct Channels {
    /// The DMA queue, mailboxes, signals, events and decrementer.
    pub(crate) state: ChannelState,
    /// `Prxy_QueryType`: 1 for any tag, 2 for all. The proxy queue itself is always empty, since its
    /// commands finish as they are issued.
    pub(crate) proxy_query_type: u32,
    /// `Prxy_QueryMask`.
    pub(crate) proxy_query_mask: u32,
    /// Tags whose proxy commands have finished since the host last asked.
    pub(crate) proxy_finished_tags: u32,
}

impl Debugger {
    /// The SPEs that have begun a program and not exited from it, and one that is shown in its past. This also works while they run.
    pub(crate) fn threads(&self) -> Vec<ThreadInfo> {
        let shared = self.inferior.lock();
        let is_in_past = |id| self.past.as_ref().is_some_and(|past| past.thread == id);
        let listed = shared
            .threads
            .iter()
            .filter(|&(&id, thread)| thread.run_state != RunState::NotStarted || is_in_past(id));
        let threads = listed.map(|(&id, thread)| {
            let status = match (&self.past, thread.handle.activity()) {
                (Some(past), _) if past.thread == id => ThreadStatus::InThePast { instructions: past.age() },
                _ if thread.run_state == RunState::ReturnedToHost => ThreadStatus::ReturnedToHost,
                (_, Activity::Blocked { channel }) => ThreadStatus::Blocked { channel },
                (_, Activity::InHostCall) => ThreadStatus::InLibraryCall,
                _ => ThreadStatus::Runnable,
            };
            ThreadInfo { id, spe: thread.id, status }
        });
        threads.collect()
    }

    /// The registers and local store of a thread.
    pub(crate) fn state(&self, thread: ThreadId) -> Result<SpeState, Error> {
        match &self.past {
            Some(past) if past.thread == thread => Ok(past.state()),
            _ => Ok(self.inferior.lock().snapshot(thread)?.state.clone()),
        }
    }

    fn lock_if_in_present(&self, thread: ThreadId) -> Result<Guard<'_>, Error> {
        self.check_not_core_file()?;
        match &self.past {
            Some(past) if past.thread == thread => Err(Error::InThePast(thread)),
            _ => Ok(self.inferior.lock()),
        }
    }

    /// Replaces the registers of a thread, but not its count of instructions.
    pub(crate) fn set_processor(&mut self, thread: ThreadId, processor: &Processor) -> Result<(), Error> {
        let mut shared = self.lock_if_in_present(thread)?;
        let snapshot = shared.snapshot(thread)?;
        let (instructions, pc) = (snapshot.state.instructions(), processor.pc & (spe_isa::LS_SIZE - 4));
        let old = std::mem::replace(
            &mut snapshot.state.processor,
            Processor { instructions, pc, ..processor.clone() },
        );
        if old.pc != pc {
            snapshot.state.focus = Default::default();
        }
        snapshot.unedited.get_or_insert(old);
        shared.has_user_changes = true;
        Ok(())
    }

    /// Copies `bytes` to a thread's local store. Addresses wrap, and no watchpoint is hit.
    pub(crate) fn write_memory(&mut self, thread: ThreadId, address: u32, bytes: &[u8]) -> Result<(), Error> {
        let mut shared = self.lock_if_in_present(thread)?;
        let record = shared.stopped_thread(thread)?;
        record.handle.write_ls(address, bytes);
        record.memory_edited = true;
        shared.has_user_changes = true;
        Ok(())
    }

    /// Writes wherever a thread's DMA would at `ea`.
    pub(crate) fn write_main_storage(
        &mut self,
        thread: ThreadId,
        ea: u64,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let spe = self.act_as_host(thread)?;
        spe.write_ea(Ea(ea), bytes).map_err(|_| Error::MainStorage(ea))
    }

    /// The data of `info spu`.
    pub(crate) fn channels(&self, thread: ThreadId) -> Result<Channels, Error> {
        let is_saved = self.saved_failure.is_some();
        let mut shared = if is_saved { self.inferior.lock() } else { self.lock_if_in_present(thread)? };
        let snapshot = shared.snapshot(thread)?;
        let (handle, mut state) = (&snapshot.state.handle, snapshot.channels.clone());
        if !is_saved {
            state.refresh_mail(handle);
        }
        Ok(Channels {
            state,
            proxy_query_type: handle.read_register(QUERY_TYPE),
            proxy_query_mask: handle.read_register(QUERY_MASK),
            proxy_finished_tags: handle.finished_proxy_tags(),
        })
    }

    /// The host's handle of a thread, through which to send it mail and signals. This counts as a change by
    /// the user, so a deadlocked thread will try again.
    pub(crate) fn act_as_host(&mut self, thread: ThreadId) -> Result<SpeHandle, Error> {
        let mut shared = self.lock_if_in_present(thread)?;
        let handle = shared.stopped_thread(thread)?.handle.clone();
        shared.has_user_changes = true;
        Ok(handle)
    }
}
