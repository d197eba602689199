//! Converts the simulator's faults, deadlocks and findings into this crate's errors.

use spe_isa::channel::{
    SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2, SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX,
};
use spe_isa::mfc::DmaErrorClass;
use spe_sim::internal::Awaited as SimulatedWait;
use spe_sim::{Site, Spe};
use spe_tools::internal::{FindingKind, FindingSite, FindingSummary};

use crate::session::internal::abort_report;
use crate::{
    Awaited, BudgetSpent, Deadlock, Error, FaultKind, Finding, Findings, Location, Result, Rule, Signal,
    Stop, Waiter,
};

pub(super) fn fault_kind(fault: &spe_sim::Fault) -> FaultKind {
    use spe_sim::FaultKind::{Dma, Halt, InvalidInstruction, ProxyDma};
    match fault.kind {
        InvalidInstruction { .. } => FaultKind::InvalidInstruction,
        Halt { .. } => FaultKind::Halt,
        Dma { error, .. } | ProxyDma { error, .. } => match error.class() {
            DmaErrorClass::Alignment => FaultKind::DmaAlignment,
            DmaErrorClass::Storage => FaultKind::DmaAddress,
            _ => FaultKind::DmaCommand,
        },
        _ => FaultKind::Other,
    }
}

/// Fails if the exit `stop` came from `abort`.
pub(super) fn unless_aborted(spe: &Spe, stop: &spe_sim::Stop) -> Result<()> {
    let Some(report) = abort_report(&spe.view(), stop) else { return Ok(()) };
    Err(Error::Fault { spe: spe.view().id(), kind: FaultKind::Abort, report: report.to_string() })
}

fn location(spe: u32, site: &Site) -> Location {
    let symbol = site.image.as_ref().and_then(|image| image.function_at(site.address, site.overlay));
    let source = site.line();
    let inlined = source.as_ref().and_then(|source| source.function.clone());
    let function = inlined.or_else(|| symbol.map(|symbol| symbol.demangled().into()));
    let (file, line) = source.map(|source| (source.file, source.line)).unzip();
    Location { spe, address: site.address, function, file, line }
}

fn awaited(wait: SimulatedWait) -> Awaited {
    match wait {
        SimulatedWait::Channel { channel } => match channel {
            SPU_RD_IN_MBOX => Awaited::InboundWord,
            SPU_WR_OUT_MBOX => Awaited::OutboundRoom,
            SPU_WR_OUT_INTR_MBOX => Awaited::InterruptRoom,
            SPU_RD_SIG_NOTIFY_1 => Awaited::Signal(Signal::One),
            SPU_RD_SIG_NOTIFY_2 => Awaited::Signal(Signal::Two),
            other => Awaited::Channel(other),
        },
        SimulatedWait::Event { mask } => Awaited::Event(mask),
        SimulatedWait::UnrequestedTagStatus => Awaited::UnrequestedTagStatus,
        SimulatedWait::AnyOfNoTags => Awaited::EmptyTagMask,
        SimulatedWait::StalledList { tags } => Awaited::StalledList(tags),
        _ => Awaited::Other,
    }
}

pub(super) fn deadlock(deadlock: &spe_sim::Deadlock, report: String) -> Error {
    let waiters = deadlock.waiters.iter().map(|waiter| Waiter {
        location: location(waiter.spe, &waiter.site),
        awaited: awaited(waiter.awaited),
        is_polling: waiter.polling,
    });
    Error::Deadlock(Deadlock { waiters: waiters.collect(), report })
}

pub(super) fn budget_spent(spe: &Spe, instructions: u64, report: String) -> Error {
    let view = spe.view();
    let location = location(view.id(), &view.site(view.pc()));
    Error::BudgetSpent(BudgetSpent { location, instructions, report })
}

/// The error of a run that a tool has ended. [`with_findings`] replaces it if that tool was the checker.
pub(super) fn stopped_by_tool(spe: u32, seed: Option<u64>, report: String) -> Error {
    Error::Finding(Findings { spe, findings: Vec::new(), later_error: None, seed, receipt: None, report })
}

fn rule(kind: FindingKind) -> Rule {
    match kind {
        FindingKind::Load => Rule::LoadRace,
        FindingKind::Store => Rule::StoreRace,
        FindingKind::Fetch => Rule::FetchRace,
        FindingKind::LocalOverlap => Rule::LocalStoreRace,
        FindingKind::MainOverlap => Rule::MainStorageRace,
        FindingKind::SpeOverlap => Rule::SpeRace,
        FindingKind::HostRace => Rule::HostRace,
        FindingKind::LostUpdate => Rule::LostUpdate,
        FindingKind::IgnoredPutllc => Rule::IgnoredPutllc,
        FindingKind::SliceOverrun => Rule::SliceOverrun,
        FindingKind::VariableOverrun => Rule::VariableOverrun,
        FindingKind::ListChanged => Rule::ListRace,
        FindingKind::PutAtExit => Rule::PutAtExit,
        FindingKind::StackOverflow => Rule::StackOverflow,
        FindingKind::MissingSync => Rule::MissingSync,
        FindingKind::Uninitialised => Rule::UninitialisedPut,
        FindingKind::UninitialisedValue => Rule::UninitialisedValue,
        FindingKind::Channel => Rule::ChannelMisuse,
    }
}

fn finding(FindingSummary { kind, sites, host, report }: FindingSummary) -> Finding {
    let mut locations = sites.into_iter().map(|FindingSite { spe, address, function, line }| {
        let (file, line) = line.unzip();
        Location { spe, address, function, file, line }
    });
    let location = locations.next().expect("every finding blames an instruction");
    Finding { rule: rule(kind), location, conflict: locations.next(), host, report: report.to_string() }
}

/// Adds findings that were made after a run had ended with `outcome`.
pub(super) fn add_findings(
    spe: u32,
    late: Vec<FindingSummary>,
    seed: Option<u64>,
    outcome: &mut Result<Stop>,
) {
    match outcome {
        Err(Error::Finding(run)) if !run.findings.is_empty() => {
            for finding in late.into_iter().map(finding) {
                let key = |finding: &Finding| (finding.rule, finding.location.address, finding.host);
                if run.findings.iter().any(|known| key(known) == key(&finding)) {
                    continue;
                }
                run.report = format!("{finding}\n{}", run.report);
                run.findings.insert(0, finding);
            }
        }
        _ => *outcome = with_findings(spe, late, seed, outcome.clone()),
    }
}

/// Replaces `outcome` with the checker's findings, if there are any, since they may explain any other error.
pub(super) fn with_findings(
    spe: u32,
    findings: Vec<FindingSummary>,
    seed: Option<u64>,
    outcome: Result<Stop>,
) -> Result<Stop> {
    let findings: Vec<_> = findings.into_iter().map(finding).collect();
    if findings.is_empty() {
        return outcome;
    }
    let later_error = outcome.err().filter(|error| !matches!(error, Error::Finding(_))).map(Box::new);
    let mut parts: Vec<_> = findings.iter().map(ToString::to_string).collect();
    parts.extend(later_error.as_ref().map(|error| format!("then: {error}")));
    parts.extend(seed.map(|seed| format!("seed {seed} replays this run")));
    Err(Error::Finding(Findings {
        spe,
        findings,
        later_error,
        seed,
        receipt: None,
        report: parts.join("\n"),
    }))
}
