//! Says what the SPEs and the program's threads were doing, when a time-out or a signal ends the program.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use spe_isa::channel::SPU_RD_EVENT_STAT;
use spe_sim::Report;
use spe_sim::internal::{Activity, Awaited, stop_spes};

use super::{Context, Kernel};
use crate::call::{Blocked, Call, Cause, Function};
use crate::lock;

/// How long to wait for the program's buffered output to be flushed.
pub(crate) const FLUSH_LIMIT: Duration = Duration::from_secs(3);
/// The note for a report, if the output was not flushed within [`FLUSH_LIMIT`].
pub(crate) const OUTPUT_LOST: &str =
    "some of the program's buffered output is lost, because a stream would not take it";

/// The calls in which the program's threads are blocked, other than runs.
#[derive(Default)]
pub(crate) struct BlockedCalls {
    calls: Mutex<BTreeMap<usize, Blocked>>,
    next_key: AtomicUsize,
}

impl BlockedCalls {
    /// Records a call, and returns the key for [`Self::remove`].
    pub(crate) fn insert(&self, call: &Call) -> usize {
        let key = self.next_key.fetch_add(1, Relaxed);
        lock(&self.calls).insert(key, call.blocked);
        key
    }

    pub(crate) fn remove(&self, key: usize) {
        lock(&self.calls).remove(&key);
    }
}

impl Kernel {
    /// Stops the SPEs, and adds to `report` where each one was, what the program's threads wait for, and any
    /// unread mailbox words. `run` is the function through which the program runs its SPEs.
    pub(crate) fn stop_and_describe(&self, mut report: Report, run: Function) -> Report {
        let contexts = self.contexts();
        let activities = contexts.iter().map(|context| (&**context, context.handle.activity()));
        let running: Vec<_> = activities.filter(|&(_, activity)| activity != Activity::Stopped).collect();
        let handles: Vec<_> = running.iter().map(|(context, _)| context.handle.clone()).collect();
        report = self.scheduler.describe(report);
        stop_spes(&handles, |spe| {
            running
                .iter()
                .any(|(context, _)| context.handle.id() == spe.id() && context.stopped_spe().is_some())
        });

        report = running
            .iter()
            .fold(report, |report, &(context, activity)| describe_position(report, context, activity));
        report = match running.len() {
            0 => report.note("no SPE was running"),
            1 => report.note(format_args!("a host thread waits in {}", run.name())),
            count => report.note(format_args!("{count} host threads wait in {}", run.name())),
        };
        let blocked: Vec<_> = lock(&self.blocked_calls.calls).values().copied().collect();
        for Blocked { operation, spe, .. } in &blocked {
            let which = spe.map(|id| format!(" for SPE {id}")).unwrap_or_default();
            report = report.note(format_args!("a host thread waits in {operation}{which}"));
        }
        let mut hints: Vec<_> = blocked.iter().filter_map(|blocked| hint(blocked, &contexts)).collect();
        hints.sort_unstable();
        hints.dedup();
        report = contexts.iter().fold(report, |report, context| describe_mailboxes(report, context));
        hints.into_iter().fold(report, Report::help)
    }
}

/// Why a call may never return.
fn hint(blocked: &Blocked, contexts: &[Arc<Context>]) -> Option<&'static str> {
    let context = contexts.iter().find(|context| Some(context.handle.id()) == blocked.spe)?;
    match blocked.cause {
        Cause::EmptyInterruptMailbox if context.handle.has_outbound() => {
            Some("spe_out_mbox_read reads the outbound mailbox, and spu_write_out_intr_mbox writes the other")
        }
        Cause::SavedContext => Some(
            "mapped registers and proxy DMA sleep while their context has no SPE, as before its first run; \
             the mailbox and signal files and `mem` work at any time",
        ),
        Cause::UnservedPageFault => {
            Some("a proxy command has met a page fault, which only a thread that runs its context can serve")
        }
        Cause::EmptyInterruptMailbox | Cause::Other => None,
    }
}

fn describe_position(report: Report, context: &Context, activity: Activity) -> Report {
    let Some(mut spe) = context.stopped_spe() else {
        return report.unstopped_spe(&context.handle);
    };
    let wait = match activity {
        Activity::Blocked { channel: SPU_RD_EVENT_STAT } => {
            format!(", waiting for {}", Awaited::Event { mask: spe.channel_state().event_mask })
        }
        Activity::Blocked { channel } => format!(", waiting for {}", Awaited::Channel { channel }),
        _ => String::new(),
    };
    report.stopped_spe(&spe.view(), wait)
}

fn describe_mailboxes(mut report: Report, context: &Context) -> Report {
    let handle = &context.handle;
    if let Some(peer) = *lock(&context.page_fault) {
        report = report.note(format_args!(
            "a transfer of SPE {} waits for the registers of SPE {peer}, which is saved",
            handle.id()
        ));
    }
    let (inbound, outbound, interrupt) = match context.stopped_spe().map(|mut spe| spe.channel_state()) {
        Some(state) => (state.inbound, state.outbound, state.interrupt),
        // The SPE is locked by a library call, so its mailboxes can be inspected only by reading them.
        None => (Vec::new(), handle.read_outbound(), handle.read_interrupt()),
    };
    let mailboxes = [
        ("inbound", &inbound[..]),
        ("outbound", outbound.as_slice()),
        ("outbound interrupt", interrupt.as_slice()),
    ];
    for (name, words) in mailboxes.into_iter().filter(|(_, words)| !words.is_empty()) {
        let words: Vec<_> = words.iter().map(|word| format!("{word:#x} ({word})")).collect();
        report =
            report.note(format_args!("the {name} mailbox of SPE {} holds {}", handle.id(), words.join(", ")));
    }
    report
}
