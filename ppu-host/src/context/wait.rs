//! Waiting for one, any or all of some runs to end.

use std::time::{Duration, Instant};

use super::{Context, Core, RunState};
use crate::backend::WakeOn;
use crate::{Error, Machine, Result, Stop};

impl Machine {
    /// Waits until `ready` returns a result. On a time-out or a deadlock, `what` says what was awaited.
    pub(super) fn wait_for<T>(
        &self,
        wake_on: WakeOn,
        timeout: Option<Duration>,
        what: impl Fn() -> String,
        ready: impl FnMut() -> Option<Result<T>>,
    ) -> Result<T> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.wait_on(wake_on, deadline, &what, ready)?.unwrap_or_else(|| Err(Error::TimedOut(what())))
    }
}

impl Core {
    /// How the last run ended, which is thereby reported, or `None` if it is still under way.
    fn take_outcome(&self) -> Option<Result<Stop>> {
        match &mut self.observe_state().run_state {
            RunState::NotStarted => Some(Err(Error::NotStarted(self.device.id()))),
            RunState::Running => None,
            RunState::Ended { outcome, is_reported } => {
                *is_reported = true;
                Some(outcome.clone())
            }
        }
    }
}

impl Context {
    /// Waits for the run to end, and says how it did. Until the next run, it gives that answer again.
    pub fn wait(&self) -> Result<Stop> {
        self.wait_within(None)
    }

    /// [`wait`](Self::wait), but fails with [`Error::TimedOut`] after `timeout`. The run goes on.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Stop> {
        self.wait_within(Some(timeout))
    }

    fn wait_within(&self, timeout: Option<Duration>) -> Result<Stop> {
        self.machine()
            .wait_for(WakeOn::Stop, timeout, || describe_running(&[self]), || self.core.take_outcome())
            .inspect_err(|error| self.core.acknowledge(error))
    }
}

fn describe_running(contexts: &[&Context]) -> String {
    let running = contexts.iter().filter(|context| context.is_running());
    let names: Vec<_> = running.map(|context| format!("SPE {}", context.id())).collect();
    format!("{} to stop", if names.is_empty() { "a run".into() } else { names.join(", ") })
}

/// The machine of the `contexts`, or `None` if there are none. Fails if they belong to different machines.
fn machine_of<'a>(contexts: &[&'a Context]) -> Result<Option<&'a Machine>> {
    let Some(first) = contexts.first() else { return Ok(None) };
    contexts.iter().try_for_each(|context| first.machine().check_owns(context.machine(), "context"))?;
    Ok(Some(first.machine()))
}

/// Waits until the runs of all the `contexts` have ended, and says how each did.
///
/// It fails as soon as one run has failed, since the others may wait for that one for ever. They go on
/// running.
pub fn wait_all<'a>(
    contexts: impl IntoIterator<Item = &'a Context>,
    timeout: Option<Duration>,
) -> Result<Vec<Stop>> {
    let contexts: Vec<_> = contexts.into_iter().collect();
    let Some(machine) = machine_of(&contexts)? else { return Ok(Vec::new()) };
    machine
        .wait_for(
            WakeOn::Stop,
            timeout,
            || describe_running(&contexts),
            || {
                let outcomes: Vec<_> = contexts.iter().map(|context| context.core.take_outcome()).collect();
                let errors = outcomes.iter().flatten().filter_map(|outcome| outcome.as_ref().err());
                // A deadlock may be caused by another SPE's fault, which is the better error. It ends every run,
                // so it is safe to wait for the rest. A finding may in turn explain a fault.
                let causes = errors.filter(|error| !matches!(error, Error::Deadlock(_)));
                match causes.min_by_key(|error| !matches!(error, Error::Finding(_))) {
                    Some(error) => Some(Err(error.clone())),
                    None => outcomes.into_iter().collect::<Option<Vec<_>>>().map(Result::from_iter),
                }
            },
        )
        .inspect_err(|error| contexts[0].core.acknowledge(error))
}

/// Waits until one of the `contexts` has ended a run that no wait has reported yet, and returns its index.
/// Its [`wait`](Context::wait) then gives the outcome. With no such run left, the result is `None`.
pub fn wait_any<'a>(
    contexts: impl IntoIterator<Item = &'a Context>,
    timeout: Option<Duration>,
) -> Result<Option<usize>> {
    let contexts: Vec<_> = contexts.into_iter().collect();
    let Some(machine) = machine_of(&contexts)? else { return Ok(None) };
    machine.wait_for(
        WakeOn::Stop,
        timeout,
        || describe_running(&contexts),
        || {
            let mut running = false;
            for (index, context) in contexts.iter().enumerate() {
                match &mut context.core.observe_state().run_state {
                    RunState::Ended { is_reported: is_reported @ false, .. } => {
                        *is_reported = true;
                        return Some(Ok(Some(index)));
                    }
                    RunState::Running => running = true,
                    _ => {}
                }
            }
            (!running).then_some(Ok(None))
        },
    )
}
