//! An SPE whose program sleeps on its inbound mailbox, and answers through its interrupt mailbox.

use std::ptr;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use ppu_host::internal::{Receipt, Receipts, resident};
use ppu_host::{Args, Context, Error, Event, Machine, Program, Result};

/// The word that makes a resident program exit.
const QUIT: u32 = 0;

pub(crate) struct Resident {
    pub(crate) context: Context,
    program: Program,
    events: Receiver<Event>,
}

impl Resident {
    pub(crate) fn start(
        machine: &Machine,
        receipts: &Arc<Receipts>,
        program: &Program,
        args: impl Into<Args>,
    ) -> Result<Resident> {
        let context = resident(machine.context(), receipts).load(program)?;
        let resident = Resident { events: context.events()?, context, program: program.clone() };
        resident.context.start(args).map(|()| resident)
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
        self.context.start(())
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

/// The text of the reason why a resident has stopped. A finding does not thereby count as reported to the host.
pub(crate) fn describe(cause: &Error) -> String {
    Receipt::of(cause).map_or_else(|| cause.to_string(), |receipt| receipt.report().into())
}

/// Far more than any Cell system has. Each takes two threads.
const MAX_SPES: usize = 256;

pub(crate) fn check_count(spes: usize) -> crate::Result<()> {
    if (1..=MAX_SPES).contains(&spes) {
        return Ok(());
    }
    Err(crate::Error::Invalid(format!("the number of SPEs must be from 1 to {MAX_SPES}, not {spes}")))
}
