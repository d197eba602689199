//! The record of how a run ended, and the queue in which records wait for `spe_stop_info_read`.

use std::collections::VecDeque;

use libspe2_sys::{
    SPE_EXIT, SPE_ISOLATION_ERROR, SPE_RUNTIME_ERROR, SPE_RUNTIME_EXCEPTION, SPE_RUNTIME_FATAL, SPE_SPU_HALT,
    SPE_SPU_INVALID_INSTR, SPE_STOP_AND_SIGNAL,
};
use rustix::io::Errno;
use spe_abi::stop::StopCode;

use crate::Result;
use crate::host::Process;
use crate::kernel::RunEnd;

/// The `spu_status` of a run that ended without the SPU itself stopping.
const NO_STATUS: u32 = u32::MAX;

/// `spe_stop_info_t`.
#[derive(Clone, Copy)]
pub(super) struct StopInfo {
    pub(super) reason: u32,
    pub(super) result: u32,
    pub(super) status: u32,
}

impl From<RunEnd> for StopInfo {
    fn from(end: RunEnd) -> StopInfo {
        let RunEnd::Stopped { status, events } = end else {
            return StopInfo { reason: SPE_RUNTIME_FATAL, result: libc::EINTR as u32, status: NO_STATUS };
        };
        let (reason, result, status) = match end.stop_code() {
            _ if status & SPE_SPU_INVALID_INSTR != 0 => (SPE_RUNTIME_ERROR, SPE_SPU_INVALID_INSTR, status),
            _ if events != 0 => (SPE_RUNTIME_EXCEPTION, events, NO_STATUS),
            Some(StopCode::Exit(code)) => (SPE_EXIT, code.into(), status),
            Some(StopCode::Isolation(error)) => (SPE_ISOLATION_ERROR, error.into(), status),
            Some(code) => (SPE_STOP_AND_SIGNAL, code.encode().into(), status),
            None => (SPE_RUNTIME_ERROR, SPE_SPU_HALT, status),
        };
        StopInfo { reason, result, status }
    }
}

impl StopInfo {
    pub(super) fn store(self, process: &Process, address: u64) -> Result<()> {
        let mut bytes = [0; 20];
        for (offset, value) in [(0, self.reason), (8, self.result), (16, self.status)] {
            process.abi.encode(value.into(), &mut bytes[offset..][..4]);
        }
        process.memory.write(address, &bytes)
    }

    /// The return value of `spe_context_run` for this stop.
    pub(super) fn returned(self) -> Result<u64> {
        match self.reason {
            SPE_EXIT => Ok(0),
            SPE_STOP_AND_SIGNAL => Ok(self.result.into()),
            SPE_RUNTIME_EXCEPTION => Err(Errno::IO),
            _ => Err(Errno::FAULT),
        }
    }
}

/// The capacity of the pipe in which the real libspe2 queues stop records.
const MAX_RECORDS: usize = 65536 / 24;

/// A context's unread records.
#[derive(Default)]
pub(super) struct StopQueue {
    records: VecDeque<StopInfo>,
    /// The number of registrations for `SPE_EVENT_SPE_STOPPED`. With none, only the latest record is kept.
    watchers: usize,
    /// The only record is of the latest run, and was made with no registration. It then outlives the first
    /// registration, since a thread that registers beside a starting SPE can be much later here than on a Cell.
    is_unreported: bool,
}

impl StopQueue {
    pub(super) fn is_full(&self) -> bool {
        self.watchers != 0 && self.records.len() >= MAX_RECORDS
    }

    pub(super) fn record(&mut self, info: StopInfo) {
        self.is_unreported = self.watchers == 0;
        if self.is_unreported {
            self.records.clear();
        }
        self.records.push_back(info);
    }

    /// A run begins, so a stop from before the first registration is no longer an event.
    pub(super) fn begin_run(&mut self) {
        if std::mem::take(&mut self.is_unreported) && self.watchers != 0 {
            self.records.clear();
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(super) fn pop(&mut self) -> Option<StopInfo> {
        self.records.pop_front()
    }

    /// Counts a registration. The first one discards earlier records, unless `is_unreported` holds.
    pub(super) fn add_watcher(&mut self) {
        if self.watchers == 0 && !self.is_unreported {
            self.records.clear();
        }
        self.watchers += 1;
    }

    pub(super) fn remove_watcher(&mut self) {
        self.watchers -= 1;
        self.is_unreported &= self.watchers != 0;
    }
}
