//! Runs a test under many schedules, and says how to replay the one that fails.

use std::{env, thread};

use super::{Simulator, SimulatorBuilder};
use crate::Error;

impl SimulatorBuilder {
    /// Calls `test` with a new simulator for each of the [seeds](Self::seed) from 1 to `count`, until it fails.
    ///
    /// After an error or a panic it prints the seed, and the command that replays it. If this builder or
    /// `SPE_SIM` has a seed, only that one is run.
    ///
    /// ```
    /// use ppu_host::{Program, Simulator};
    ///
    /// let program = Program::from_assembly("stop 0x2000")?;
    /// Simulator::builder().for_each_schedule(20, |cell| cell.load(&program)?.run(())?.success())?;
    /// # Ok::<(), ppu_host::Error>(())
    /// ```
    pub fn for_each_schedule<E: From<Error>>(
        self,
        count: u64,
        mut test: impl FnMut(&Simulator) -> Result<(), E>,
    ) -> Result<(), E> {
        if count == 0 {
            return Err(Error::Invalid("a test needs at least 1 schedule".into()).into());
        }
        let chosen = self.arguments()?.seed();
        for seed in chosen.map_or(1..=count, |seed| seed..=seed) {
            // Dropped last, since dropping the simulator's contexts may panic too.
            let mut hint = ReplayHint(Some(seed));
            let cell = self.clone().seed(seed).build().inspect_err(|_| hint.0 = None)?;
            test(&cell)?;
            hint.0 = None;
        }
        Ok(())
    }
}

/// Prints how to replay the seed that it still holds when it is dropped.
struct ReplayHint(Option<u64>);

impl Drop for ReplayHint {
    fn drop(&mut self) {
        let Some(seed) = self.0 else { return };
        let mut options = env::var("SPE_SIM").unwrap_or_default();
        let option = format!("--seed {seed}");
        if !options.ends_with(&option) {
            options = format!("{options} {option}").trim().into();
        }
        let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        // The test harness names each thread after its test.
        let test = thread::current().name().filter(|&name| name != "main").map(quote);
        let command = test.map_or("the same command".into(), |test| format!("cargo test {test}"));
        eprintln!("note: this failed under seed {seed}; to replay it: SPE_SIM={} {command}", quote(&options));
    }
}
