//! An SPE whose program sleeps on its inbound mailbox, and answers through its interrupt mailbox.

use std::ptr;
use std::time::Duration;

use crossbeam_channel::{Receiver, Select};
use ppu_host::internal::stopping_at_findings;
use ppu_host::{Args, Context, Error, Event, Machine, Program, Result};

/// The word that makes a resident program exit.
const QUIT: u32 = 0;

pub(crate) struct Resident {
    pub(crate) context: Context,
    program: Program,
    events: Receiver<Event>,
}

impl Resident {
    pub(crate) fn start(machine: &Machine, program: &Program, args: impl Into<Args>) -> Result<Resident> {
        let context = stopping_at_findings(machine.context()).load(program)?;
        let resident = Resident { events: context.events()?, context, program: program.clone() };
        resident.begin(args).map(|()| resident)
    }

    fn begin(&self, args: impl Into<Args>) -> Result<()> {
        self.context.start(args)?;
        // A simulator that interleaves its SPEs starts them only when the host waits, and it cannot see a
        // wait on a Rust channel. This empty wait starts them.
        let _ = self.context.wait_timeout(Duration::ZERO);
        Ok(())
    }

    pub(crate) fn runs(&self, program: &Program) -> bool {
        ptr::eq(self.program.bytes(), program.bytes())
    }

    pub(crate) fn send(&self, word: u32) -> Result<()> {
        self.context.inbound().send(word)
    }

    /// Tells the program to exit, and waits until it has. It must be idle.
    pub(crate) fn quit(&self) -> Result<()> {
        self.send(QUIT)?;
        self.context.wait()?.success()
    }

    /// Replaces the program, which must be idle. On a Cell that costs far less than a new context.
    pub(crate) fn switch_to(&mut self, program: &Program) -> Result<()> {
        self.quit()?;
        self.events.try_iter().for_each(drop);
        self.context.load(program)?;
        self.program = program.clone();
        self.begin(())
    }

    /// Without blocking, takes the word from its interrupt mailbox, or the reason why it has stopped.
    pub(crate) fn try_answer(&self) -> Option<Result<u32>> {
        self.events.try_iter().find_map(|event| match event {
            Event::Interrupt(word) => Some(Ok(word)),
            Event::Stopped(outcome) => Some(Err(outcome.map_or_else(|error| error, Error::Stopped))),
            _ => None,
        })
    }
}

/// The channels on which answers arrive.
pub(crate) fn channels<'a>(residents: impl IntoIterator<Item = &'a Resident>) -> Select<'a> {
    let mut select = Select::new();
    residents.into_iter().for_each(|resident| _ = select.recv(&resident.events));
    select
}

/// Far more than any Cell system has. Each takes two threads.
const MAX_SPES: usize = 256;

pub(crate) fn check_count(spes: usize) -> crate::Result<()> {
    if (1..=MAX_SPES).contains(&spes) {
        return Ok(());
    }
    Err(crate::Error::Invalid(format!("the number of SPEs must be from 1 to {MAX_SPES}, not {spes}")))
}
