//! Makes sure that every finding of the checker fails something, even if nobody asks how its run ended.
//!
//! A run's findings carry a [`Receipt`], which is acknowledged when a wait returns them or they are displayed.
//! If that has not happened when their context is dropped, the drop panics. What is left when the process
//! exits, as after a leak, is printed then and decides the exit status.

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use crate::{Error, Findings, Rule, lock};

/// The receipts of all machines that have not been acknowledged.
static OUTSTANDING: Mutex<Vec<Receipt>> = Mutex::new(Vec::new());

const IGNORED: &str = "note: the host never asked how this run ended, or discarded the answer";

/// What the host of one machine has been told.
pub(crate) struct Recipient {
    /// The thread that made the machine, which is the test's own. A panic on another may go unnoticed.
    thread: ThreadId,
    #[cfg(feature = "simulator")]
    process: u32,
    acknowledged: AtomicUsize,
    /// The rule and the instruction of each finding, so that one mistake of six SPEs is printed once.
    mistakes: Mutex<HashSet<(Rule, u32)>>,
}

impl Recipient {
    pub(crate) fn new() -> Arc<Recipient> {
        Arc::new(Recipient {
            thread: thread::current().id(),
            #[cfg(feature = "simulator")]
            process: std::process::id(),
            acknowledged: 0.into(),
            mistakes: Mutex::default(),
        })
    }

    /// How many receipts it has acknowledged.
    pub(crate) fn acknowledged(&self) -> usize {
        self.acknowledged.load(SeqCst)
    }
}

/// Records whether the host has been given the findings of one run. Clones refer to the same record.
#[derive(Clone)]
pub struct Receipt(Arc<Record>);

struct Record {
    report: String,
    mistakes: Vec<(Rule, u32)>,
    recipient: Arc<Recipient>,
    /// [`Recipient::acknowledged`] when the run began.
    acknowledged_at_start: usize,
    is_acknowledged: AtomicBool,
}

impl Receipt {
    pub(crate) fn new(run: &Findings, recipient: &Arc<Recipient>, acknowledged_at_start: usize) -> Receipt {
        let receipt = Receipt(Arc::new(Record {
            report: run.report.clone(),
            mistakes: run.findings.iter().map(|finding| (finding.rule, finding.location.address)).collect(),
            recipient: recipient.clone(),
            acknowledged_at_start,
            is_acknowledged: false.into(),
        }));
        lock(&OUTSTANDING).push(receipt.clone());
        receipt
    }

    /// The receipt that `error` carries, if any.
    pub fn of(error: &Error) -> Option<&Receipt> {
        let Error::Finding(findings) = error else { return None };
        findings.receipt.as_ref()
    }

    /// The text of the findings. Unlike displaying them, this acknowledges nothing.
    pub fn report(&self) -> &str {
        &self.0.report
    }

    /// Records that the host has been given the findings.
    pub fn acknowledge(&self) {
        if self.close() {
            self.0.recipient.acknowledged.fetch_add(1, SeqCst);
        }
    }

    /// Returns whether it was still outstanding.
    fn close(&self) -> bool {
        let was_outstanding = !self.0.is_acknowledged.swap(true, SeqCst);
        if was_outstanding {
            lock(&self.0.recipient.mistakes).extend(&self.0.mistakes);
            lock(&OUTSTANDING).retain(|other| other != self);
        }
        was_outstanding
    }

    pub(crate) fn is_outstanding(&self) -> bool {
        !self.0.is_acknowledged.load(SeqCst)
    }

    /// How many errors carry this receipt, which must be outstanding.
    pub(crate) fn copies(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// Whether the host has been given another finding since this run began. A host that returns the first
    /// error of six SPEs does not ask for the other five.
    fn is_excused(&self) -> bool {
        self.0.recipient.acknowledged() != self.0.acknowledged_at_start
    }

    fn has_new_mistake(&self) -> bool {
        let known = lock(&self.0.recipient.mistakes);
        self.0.mistakes.iter().any(|mistake| !known.contains(mistake))
    }

    /// Closes it if it is excused, after printing any mistake that is new. Returns whether it is closed.
    pub(crate) fn excuse(&self) -> bool {
        if self.is_outstanding() && self.is_excused() {
            if self.has_new_mistake() {
                eprintln!("error: {}", self.report());
            }
            self.close();
        }
        !self.is_outstanding()
    }

    /// Panics with the findings if they are outstanding, since the host can no longer ask for them. A test
    /// that has failed already only gets them in its output.
    pub(crate) fn enforce(&self) {
        if self.excuse() {
            return;
        }
        if thread::current().id() == self.0.recipient.thread {
            self.acknowledge();
        }
        assert!(thread::panicking(), "{}\n{IGNORED}", self.report());
        eprintln!("error: {}\nnote: this finding may be the cause of the panic", self.report());
    }
}

impl PartialEq for Receipt {
    fn eq(&self, other: &Receipt) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

/// The receipts of contexts that a runtime owns. They are enforced when this is dropped, and not when the
/// runtime drops a context on a thread of its own.
#[derive(Default)]
pub struct Receipts(Mutex<Vec<Receipt>>);

impl Receipts {
    pub(crate) fn add(&self, receipt: Receipt) {
        let mut receipts = lock(&self.0);
        receipts.retain(Receipt::is_outstanding);
        receipts.push(receipt);
    }
}

impl Drop for Receipts {
    fn drop(&mut self) {
        /// Enforces its receipt even while another's panic unwinds.
        struct Enforcer(Receipt);
        impl Drop for Enforcer {
            fn drop(&mut self) {
                self.0.enforce();
            }
        }
        drop(Vec::from_iter(lock(&self.0).drain(..).map(Enforcer)));
    }
}

/// Acknowledges what is outstanding as the process exits, and gives the messages that must fail it.
#[cfg(feature = "simulator")]
pub(crate) fn take_outstanding() -> Vec<String> {
    let outstanding = std::mem::take(&mut *lock(&OUTSTANDING));
    // A child of `fork` does not answer for its parent.
    let own = outstanding.iter().filter(|receipt| receipt.0.recipient.process == std::process::id());
    own.filter(|receipt| !receipt.is_excused())
        .inspect(|receipt| receipt.acknowledge())
        .map(|receipt| format!("{}\n{IGNORED}", receipt.report()))
        .collect()
}
