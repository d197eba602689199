//! Follows the findings of a context's run until the host has been given them.

use super::{Core, RunState, State};
use crate::receipt::Receipt;
use crate::{Error, Result, Stop, lock};

impl Core {
    /// Attaches a receipt to the findings with which a run has just ended, if any.
    pub(super) fn issue_receipt(&self, outcome: &mut Result<Stop>) {
        let Err(Error::Finding(run)) = outcome else { return };
        if !run.findings.is_empty() {
            let acknowledged_at_start = lock(&self.state).acknowledged_at_start;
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
        let receipt = self.ignored_findings(&lock(&self.state)).and_then(Receipt::of).cloned();
        receipt.inspect(Receipt::enforce);
    }
}
