//! Follows the findings of a context's run until the host has been given them.

use std::sync::MutexGuard;

use super::{Core, RunState, State};
use crate::receipt::Receipt;
use crate::{Error, Result, Stop, lock};

impl Core {
    /// Locks the state, for a caller that lets the host know whether the run has ended. The checker counts that
    /// as a message from the SPE, and only then knows all that the host did too early.
    pub(super) fn observe_state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        if let State { run_state: RunState::Ended { outcome, .. }, acknowledged_at_start, .. } = &mut *state {
            self.device.note_stop_seen(outcome);
            self.issue_receipt(outcome, *acknowledged_at_start);
        }
        state
    }

    /// Attaches a receipt to the findings with which a run has ended, unless they have one.
    pub(super) fn issue_receipt(&self, outcome: &mut Result<Stop>, acknowledged_at_start: usize) {
        let Err(Error::Finding(run)) = outcome else { return };
        if !run.findings.is_empty() && run.receipt.is_none() {
            let receipt = Receipt::new(run, &self.machine.recipient, acknowledged_at_start);
            self.receipts.iter().for_each(|receipts| receipts.add(receipt.clone()));
            run.receipt = Some(receipt);
        }
    }

    /// Records that the host has asked how a run ended, and that the answer is `error`.
    pub(super) fn acknowledge(&self, error: &Error) {
        if let (Some(receipt), None) = (Receipt::of(error), &self.receipts) {
            receipt.acknowledge();
        }
    }

    /// The last run's error, if it holds findings that the host has ignored.
    ///
    /// A mailbox or an event gives that error too, but a loop such as `while let Ok(word) = recv()` discards it.
    /// So such a copy counts only if it has been displayed, or still exists, as it does while `?` returns it.
    fn ignored_findings<'a>(&self, state: &'a State) -> Option<&'a Error> {
        let RunState::Ended { outcome: Err(error), .. } = &state.run_state else { return None };
        let receipt =
            Receipt::of(error).filter(|receipt| self.receipts.is_none() && receipt.is_outstanding())?;
        let unread = self.event_queue.get().map_or(0, |event_queue| event_queue.unread_copies(receipt));
        if receipt.copies() > 1 + unread {
            receipt.acknowledge();
            return None;
        }
        Some(error)
    }

    /// Fails with ignored findings, before a load or a start makes the context forget them.
    pub(super) fn return_ignored_findings(&self, state: &State) -> Result<()> {
        let Some(error) = self.ignored_findings(state) else { return Ok(()) };
        if Receipt::of(error).is_some_and(Receipt::excuse) {
            return Ok(());
        }
        self.acknowledge(error);
        Err(error.clone())
    }

    /// Panics with ignored findings, as the context is dropped.
    pub(super) fn enforce_findings(&self) {
        let receipt = self.ignored_findings(&self.observe_state()).and_then(Receipt::of).cloned();
        receipt.inspect(Receipt::enforce);
    }
}
