//! `spe run`: run a program on one or more SPEs, and say how it ended.

mod debugged;
mod foreign;
mod gameos;
mod hints;
mod host;

use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ppu_host::session::internal::{Termination, TerminationGuard, abort_report, stop_report};
use ppu_host::session::{Session, SimulatorArgs};
use spe_sim::internal::{TimeLimit, stop_spes};
use spe_sim::{Report, Spe, SpeHandle, Stop, System};

pub(crate) use self::debugged::debugger;
use self::foreign::SimulatorWords;
pub(crate) use self::foreign::debug_if_host;
use self::host::{Launch, ProgramArgs};
use crate::failure::{Failure, say};

#[derive(clap::Args, Clone)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(crate) program: ProgramArgs,
    // It comes first, since parsing the options consumes them.
    #[command(flatten)]
    words: SimulatorWords,
    #[command(flatten)]
    pub(crate) simulator: SimulatorArgs,
}

type Ended = (Spe, Stop);

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    Ok(run_alone(&Session::new(&args.simulator)?, args, || Ok(())))
}

/// [`run_in`] as the process's only work. A termination signal first stops the SPEs, and takes effect once
/// all files and reports have been written.
pub(crate) fn run_alone(
    session: &Session,
    args: &Args,
    report: impl FnOnce() -> Result<(), Failure>,
) -> ExitCode {
    let mut guard = None;
    // Signals are deferred only once the SPEs start. Until then there is nothing to save, and an input may be
    // a pipe that never ends.
    let starting = || guard = (!session.is_debugged()).then(TerminationGuard::install);
    run_in(session, args, starting, report).map_or_else(Failure::report, ExitCode::from)
}

/// `starting` is called just before the program runs, and `report` once it has, however that ended.
fn run_in(
    session: &Session,
    args: &Args,
    starting: impl FnOnce(),
    report: impl FnOnce() -> Result<(), Failure>,
) -> Result<u8, Failure> {
    let system = System::new(session.options());
    session.assume_passive_host();
    // Every SPE is registered with the system before any runs, so none has to wait for the others.
    session.start_barrier().close();
    let (launch, spes) = Launch::prepare(&args.program, &system, session)?;
    session.start_barrier().open();
    let handles: Vec<_> = spes.iter().map(Spe::handle).collect();
    starting();
    let started = Instant::now();
    let limit = TimeLimit::start(session.timeout());
    let mut ended = run_all(spes, &handles, limit)?;
    if args.program.gameos {
        gameos::apply_group_exit(&mut ended);
    }
    for report in ended.iter().filter_map(|(spe, stop)| abort_report(&spe.view(), stop)) {
        say(format_args!("error: {report}"));
    }
    print_stats(session, &ended, started.elapsed());
    let finished = match session.finish().map_err(Failure::from).and(report()) {
        // The checker has said why it ended the run.
        Err(failure) if ended.iter().any(|(_, stop)| matches!(stop, Stop::Observer)) => return Err(failure),
        finished => finished,
    };
    let status = exit_status(&ended, &handles, limit, &args.program)?;
    finished?;
    launch.save_buffer()?;
    Ok(status)
}

/// Gives the SPEs that stopped, in order of their numbers.
fn run_all(spes: Vec<Spe>, handles: &[SpeHandle], limit: TimeLimit) -> Result<Vec<Ended>, Failure> {
    let (sender, receiver) = mpsc::channel();
    for mut spe in spes {
        let sender = sender.clone();
        let thread = std::thread::Builder::new().name(format!("SPE {}", spe.handle().id()));
        let spawned = thread.spawn(move || {
            let stop = spe.run();
            let _ = sender.send((spe, stop));
        });
        spawned.map_err(|error| Failure::fault(format_args!("cannot start a thread for an SPE: {error}")))?;
    }
    drop(sender);
    let mut ended: Vec<Ended> = Vec::new();
    let has_failed = |(_, stop): &Ended| !matches!(stop, Stop::Exit(_) | Stop::Requested);
    while !ended.iter().any(has_failed) && Termination::requested().is_none() {
        let Some(wait) = limit.next_wait(TerminationGuard::POLL_INTERVAL) else { break };
        match receiver.recv_timeout(wait) {
            Ok(spe_and_stop) => ended.push(spe_and_stop),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    stop_spes(handles, |handle| {
        ended.extend(receiver.try_iter());
        ended.iter().any(|(spe, _)| spe.view().id() == handle.id())
    });
    ended.sort_by_key(|(spe, _)| spe.view().id());
    Ok(ended)
}

/// The first status that is not 0, if every SPE exited.
fn exit_status(
    ended: &[Ended],
    handles: &[SpeHandle],
    limit: TimeLimit,
    args: &ProgramArgs,
) -> Result<u8, Failure> {
    let mut status = 0;
    let mut unfinished = Vec::new();
    // A deadlock may be the mere consequence of another SPE's fault.
    let (deadlocked, others) =
        ended.iter().partition::<Vec<_>, _>(|(_, stop)| matches!(stop, Stop::Deadlock(_)));
    for (spe, stop) in others.into_iter().chain(deadlocked) {
        match stop {
            Stop::Exit(code) if status == 0 => status = *code,
            Stop::Exit(_) => {}
            Stop::Requested => unfinished.push(spe.view()),
            Stop::OutputLost(error) => return Err(Failure::output(error)),
            _ => return Err(Failure::fault(hints::add(stop_report(&spe.view(), stop), spe, stop, args))),
        }
    }
    if unfinished.is_empty() && ended.len() == handles.len() {
        return Ok(status);
    }
    let mut report = match Termination::requested() {
        Some(termination) => Report::new(termination.to_string()),
        None if limit.has_expired() => limit.report(),
        None => return Err(Failure::fault("an SPE was stopped before its program had finished")),
    };
    for spe in unfinished {
        report = report.stopped_spe(&spe, "");
    }
    for handle in handles.iter().filter(|handle| ended.iter().all(|(spe, _)| spe.view().id() != handle.id()))
    {
        report = report.unstopped_spe(handle);
    }
    let hinted = ended.iter().find(|(_, stop)| matches!(stop, Stop::Requested));
    Err(Failure::timeout(
        hinted.into_iter().fold(report, |report, (spe, stop)| hints::add(report, spe, stop, args)),
    ))
}

fn print_stats(session: &Session, ended: &[Ended], elapsed: Duration) {
    let printed = ended.iter().filter(|(spe, _)| session.print_stats(spe));
    if let Some(total) = printed.map(|(spe, _)| spe.stats().instructions).reduce(u64::saturating_add) {
        let seconds = elapsed.as_secs_f64();
        say(format_args!(
            "{seconds:.6} s, {:.1} million instructions a second",
            total as f64 / seconds / 1e6
        ));
    }
}
