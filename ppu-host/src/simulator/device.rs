//! One simulated SPE.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, select};
use spe_abi::stop::StopCode;
use spe_isa::LsAddr;
use spe_isa::mfc::Tag;
use spe_sim::internal::{Activity, Change, TimeLimit};
use spe_sim::{DmaCommand, Opcode, Spe, SpeHandle};
use spe_tools::CycleCounter;
use spe_tools::internal::{Delivery, HostMonitor, Outbox, note_start};

use super::findings::RunFindings;
use super::host_threads::Work;
use super::memory::host_access;
use super::system::SimulatedCell;
use super::{Stats, alarm, errors};
use crate::backend::{
    self, Access, Device, Direction, Guard, Memory, OutboundMailbox, Register, RunThread, Settings, Start,
    StopHandler,
};
use crate::pinning::SpeClaim;
use crate::session::internal::stop_report;
use crate::worker::Worker;
use crate::{Ea, Error, LOCAL_STORE_SIZE, Program, Result, Signal, SignalMode, Stop, lock};

/// How often to retry delivering an event while the host's queue is full, or to look whether a run has ended.
const RETRY: Duration = Duration::from_millis(1);
/// Dropping a checked context cancels a run that is younger than this only if it is blocked.
const SHORTEST_RUN: Duration = Duration::from_millis(500);

pub(super) struct SimulatedSpe {
    cell: Arc<SimulatedCell>,
    claim: SpeClaim,
    handle: SpeHandle,
    cycles: Option<CycleCounter>,
    findings: RunFindings,
    /// Held while a word is offered to the inbound mailbox, so that the monitor hears of words in their order.
    sending: Mutex<()>,
    /// When the latest run began.
    started: Mutex<Instant>,
    /// Locked for the whole of a run.
    spe: Mutex<Spe>,
}

/// One run, from its preparation until its outcome is known to the host.
struct Run {
    /// Present if the run has a thread of its own.
    _work: Option<Work>,
    limit: TimeLimit,
    /// Stops the SPE when `limit` expires.
    watchdog: Option<Worker>,
}

fn simulated(signal: Signal) -> spe_sim::Signal {
    match signal {
        Signal::One => spe_sim::Signal::One,
        Signal::Two => spe_sim::Signal::Two,
    }
}

impl SimulatedSpe {
    pub(super) fn new(cell: Arc<SimulatedCell>, settings: &Settings<'_>) -> Result<SimulatedSpe> {
        let mut spe = cell.system.create_spe().map_err(Error::system("create a context"))?;
        cell.session.attach(&mut spe);
        let delivery = if settings.stops_at_findings { Delivery::HoldAndStop } else { Delivery::Hold };
        let findings = RunFindings::attach(&mut spe, delivery, cell.limit_after_finding);
        let cycles = cell.counts_cycles.then(|| cell.session.count_cycles(&mut spe));
        spe.set_library_host(Some(cell.library.clone()));
        let handle = spe.handle();
        for signal in [Signal::One, Signal::Two] {
            if settings.signal_modes[signal as usize] == SignalMode::Or {
                handle.set_signal_mode(simulated(signal), spe_sim::SignalMode::Or);
            }
        }
        Ok(SimulatedSpe {
            claim: SpeClaim::new(&cell.spes, settings),
            cell,
            handle,
            cycles,
            findings,
            sending: Mutex::default(),
            started: Mutex::new(Instant::now()),
            spe: Mutex::new(spe),
        })
    }

    pub(super) fn stats(&self) -> Stats {
        let spe_sim::Stats { instructions, dma_commands, dma_bytes, .. } = lock(&self.spe).stats();
        Stats {
            instructions,
            dma_commands,
            dma_bytes,
            cycles: self.cycles.as_ref().map(CycleCounter::cycles),
        }
    }

    fn seed(&self) -> Option<u64> {
        self.cell.system.options().seed
    }

    /// If the SPEs wait for this thread, gives them turns until this one has reacted to its mail.
    fn pass_turns(&self) {
        while !self.handle.has_reacted() && self.cell.host_threads.pass_turn() {}
    }

    fn await_reaction(&self) {
        self.pass_turns();
        self.handle.await_reaction();
    }

    /// Tells the checker, if there is one, what the host does to this SPE.
    fn tell(&self, report: impl FnOnce(&HostMonitor, u32)) {
        if let Some(monitor) = &self.cell.monitor {
            report(monitor, self.id());
        }
    }

    /// Runs the SPE, and resumes it after each stop that a callback handles.
    fn run_with_callbacks(&self, spe: &mut Spe, handle_stop: StopHandler<'_>) -> Result<Stop> {
        use spe_sim::Stop::{BudgetSpent, Deadlock, Exit, Fault, OutputLost, Requested};
        loop {
            let stop = self.cell.termination.during(spe, |spe| self.cell.host_threads.run(spe));
            let report = |spe: &Spe| stop_report(&spe.view(), &stop).to_string();
            let fault = |spe: &Spe, kind| Error::Fault { spe: self.id(), kind, report: report(spe) };
            let code = match &stop {
                Exit(status) => return errors::unless_aborted(spe, &stop).map(|()| Stop::Exit(*status)),
                Requested => return Ok(Stop::Cancelled),
                Fault(cause) => return Err(fault(spe, errors::fault_kind(cause))),
                Deadlock(deadlock) => return Err(self.cell.host_threads.error(deadlock)),
                BudgetSpent => {
                    return Err(errors::budget_spent(spe, self.cell.budget.unwrap_or(0), report(spe)));
                }
                OutputLost(cause) => {
                    return Err(Error::System {
                        action: "deliver the program's output",
                        cause: cause.clone(),
                    });
                }
                other => other
                    .stop_code()
                    .ok_or_else(|| errors::stopped_by_tool(self.id(), self.seed(), report(spe)))?,
            };
            let has_operand = matches!(code, StopCode::Call(_));
            self.tell(HostMonitor::see_progress);
            let answer = match handle_stop(
                code.encode(),
                if has_operand { spe.view().word(spe.view().pc()) } else { 0 },
            ) {
                Some(served) => served.err().map(Err),
                None => Some(backend::unhandled_stop(code).map_err(|kind| fault(spe, kind))),
            };
            if has_operand {
                spe.set_next_pc(spe.next_pc() + 4);
            }
            if let Some(outcome) = answer {
                return outcome;
            }
        }
    }
}

impl Device for SimulatedSpe {
    fn id(&self) -> u32 {
        self.handle.id()
    }

    fn load(&self, program: &Program) -> Result<()> {
        lock(&self.spe).load(program.image()).map_err(Error::program)
    }

    fn prepare(&self, start: Option<Start>, thread: RunThread) -> Result<Guard> {
        self.claim.begin_run(self.id())?;
        let mut spe = lock(&self.spe);
        let start = start.map(|start| match start {
            Start::Pointers { argp, envp } => spe_sim::Start::Argp { id: self.handle.ls_ea().0, argp, envp },
            Start::Registers(registers) => {
                spe_sim::Start::Registers(registers.map(spe_isa::Quad::from_bytes))
            }
        });
        start.map_or(Ok(()), |start| spe.start(start)).map_err(Error::program)?;
        spe.set_budget(self.cell.budget);
        self.handle.cancel_stop_request();
        let limit = TimeLimit::start(self.cell.session.timeout());
        let watchdog = limit.deadline().map(|deadline| alarm::stop_at(&self.handle, deadline)).transpose()?;
        *lock(&self.started) = Instant::now();
        self.tell(HostMonitor::start);
        note_start(&mut spe);
        spe.enlist();
        if spe.takes_turns() && !self.cell.host_threads.has_turn() {
            let barrier = self.cell.session.start_barrier();
            if thread == RunThread::Spawned { barrier.close() } else { barrier.open() }
        }
        let _work = (thread == RunThread::Spawned).then(|| self.cell.host_threads.begin_work());
        Ok(Box::new(Run { _work, limit, watchdog }))
    }

    fn run(&self, guard: &mut Guard, handle_stop: StopHandler<'_>) -> Result<Stop> {
        let run: &mut Run = guard.downcast_mut().expect("`prepare` made it");
        self.cell.session.start_barrier().wait();
        let mut spe = lock(&self.spe);
        let outcome = self.run_with_callbacks(&mut spe, handle_stop);
        self.claim.end_run();
        run.watchdog = None;
        let outcome = if run.limit.has_expired() && matches!(outcome, Ok(Stop::Cancelled)) {
            let site = spe.view().site(spe.view().pc());
            Err(Error::TimedOut(format!(
                "SPE {} to stop within `--timeout`\n  --> {site}  it was here",
                self.id()
            )))
        } else {
            outcome
        };
        errors::with_findings(self.id(), self.findings.take(&mut spe), self.seed(), outcome)
    }

    fn note_stop_seen(&self, outcome: &mut Result<Stop>) {
        if self.cell.monitor.as_ref().is_some_and(|monitor| monitor.see_stop(self.id())) {
            let late = self.findings.take(&mut lock(&self.spe));
            errors::add_findings(self.id(), late, self.seed(), outcome);
        }
    }

    fn linger(&self, has_ended: &dyn Fn() -> bool) {
        if self.cell.monitor.is_none() || has_ended() {
            return;
        }
        self.cell.session.start_barrier().open();
        let is_blocked =
            || self.handle.has_reacted() && matches!(self.handle.activity(), Activity::Blocked { .. });
        while !has_ended() && !is_blocked() && lock(&self.started).elapsed() < SHORTEST_RUN {
            if !self.cell.host_threads.pass_turn() {
                thread::sleep(RETRY);
            }
        }
        // What the SPU would do at once on a Cell, such as exit with a put outstanding, is always checked.
        self.await_reaction();
    }

    fn request_stop(&self) {
        self.handle.request_stop();
        self.cell.session.start_barrier().open();
    }

    fn write_inbound(&self, word: u32) -> Result<bool> {
        let Some(monitor) = &self.cell.monitor else { return Ok(self.handle.write_inbound(word)) };
        let _in_order = lock(&self.sending);
        Ok(monitor.send_word(self.id(), word, || self.handle.write_inbound(word)))
    }

    fn inbound_free(&self) -> Result<usize> {
        let free = self.handle.inbound_free();
        self.tell(HostMonitor::see_progress);
        Ok(free as usize)
    }

    fn read_outbound(&self, mailbox: OutboundMailbox) -> Result<Option<u32>> {
        let (word, outbox) = match mailbox {
            OutboundMailbox::Plain => (self.handle.read_outbound(), Outbox::Plain),
            OutboundMailbox::Interrupt => (self.handle.read_interrupt(), Outbox::Interrupt),
        };
        Ok(word.inspect(|&word| self.tell(|monitor, id| monitor.receive(id, outbox, word))))
    }

    fn signal(&self, signal: Signal, word: u32) -> Result<()> {
        self.pass_turns();
        self.tell(|monitor, id| monitor.signal(id, simulated(signal)));
        self.handle.signal_after_reaction(simulated(signal), word);
        Ok(())
    }

    fn poll(&self, attempt: &mut dyn FnMut() -> bool) {
        self.pass_turns();
        if self.handle.try_after_reaction(|| attempt().then_some(())).is_none() {
            self.cell.session.start_barrier().record_poll();
            self.cell.host_threads.pass_turn();
        }
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.await_reaction();
        self.handle.read_ls(address, bytes);
    }

    fn write_ls(&self, address: u32, bytes: &[u8]) {
        self.handle.write_ls(address, bytes);
    }

    fn note_ls_access(&self, access: Access, address: u32, size: usize) {
        let access = host_access(access, size);
        self.tell(|monitor, id| monitor.access_local_store(id, self.handle.ls_ea().0, address, &access));
    }

    fn ls_ea(&self) -> Ea {
        Ea::new(self.handle.ls_ea().0)
    }

    fn register_ea(&self, register: Register) -> Result<Ea> {
        let area = self.handle.problem_state_ea().map_err(Error::system("map an SPE's registers"))?;
        Ok(Ea::new(area.0).offset(register.offset().into()))
    }

    fn transfer(&self, direction: Direction, ls: u32, memory: &dyn Memory, part: Range<usize>) -> Result<()> {
        let ea = spe_sim::Ea(memory.ea().get() + part.start as u64);
        let opcode = if direction == Direction::Get { Opcode::GET } else { Opcode::PUT };
        self.await_reaction();
        let done = self.handle.proxy_dma(&DmaCommand::new(opcode, LsAddr(ls), ea, part.len() as u32, Tag(0)));
        done.map_err(|error| Error::system("do proxy DMA")(io::Error::other(error)))
    }

    fn watch(self: Arc<Self>, changed: Arc<dyn Fn() -> bool + Send + Sync>) -> Result<Guard> {
        // The SPE's own thread delivers events. The worker retries only while the host's queue is full.
        let (wake_worker, woken) = crossbeam_channel::bounded(1);
        let retry = changed.clone();
        let worker = Worker::spawn(format!("SPE {} events", self.id()), move |closed| {
            while select! { recv(woken) -> call => call.is_ok(), recv(closed) -> _ => false } {
                while retry() && closed.recv_timeout(RETRY) == Err(RecvTimeoutError::Timeout) {}
            }
        })?;
        self.handle.listen(move |_, change| {
            if matches!(change, Change::InterruptWritten | Change::InboundRead) && changed() {
                let _ = wake_worker.try_send(());
            }
        });
        Ok(Box::new(worker))
    }
}

impl Drop for SimulatedSpe {
    fn drop(&mut self) {
        let ls = self.handle.ls_ea().0;
        self.tell(|monitor, _| monitor.forget(ls..ls + u64::from(LOCAL_STORE_SIZE)));
        self.cell.session.print_stats(&lock(&self.spe));
    }
}
