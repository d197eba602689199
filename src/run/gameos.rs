//! `spe run --gameos`: the arguments of a PS3 thread group, what it tells its host, and how it ends.

use std::ffi::OsString;

use spe_sim::internal::gameos::{self, GROUP_EXIT, Message};
use spe_sim::{LoadError, Spe, Stop};

use super::Ended;
use crate::failure::{Failure, say};

#[derive(Clone, Copy)]
enum Argument {
    Number(u64),
    ThreadNumber,
    Buffer,
}

pub(super) struct ThreadArguments([Argument; 4]);

impl ThreadArguments {
    pub(super) fn parse(words: &[OsString]) -> Result<ThreadArguments, Failure> {
        let mut arguments = [Argument::Number(0); 4];
        if words.is_empty() {
            arguments[..2].copy_from_slice(&[Argument::ThreadNumber, Argument::Buffer]);
        } else if words.len() > arguments.len() {
            return Err(Failure::usage(format_args!("a thread takes four arguments, not {}", words.len())));
        }
        for (slot, word) in arguments.iter_mut().zip(words) {
            *slot = word.to_str().and_then(argument).ok_or_else(|| {
                Failure::usage(format_args!(
                    "a thread's argument is a 64-bit number, `id` or `argp`, not {word:?}"
                ))
            })?;
        }
        Ok(ThreadArguments(arguments))
    }

    pub(super) fn start(&self, spe: &mut Spe, argp: u64) -> Result<(), LoadError> {
        let id = spe.handle().id();
        let arguments = self.0.map(|argument| match argument {
            Argument::Number(value) => value,
            Argument::ThreadNumber => id.into(),
            Argument::Buffer => argp,
        });
        gameos::start_thread(spe, id as u8, arguments, move |message| match message {
            Message::Event { port, data0, data1 } => {
                say(format_args!("SPE {id} event on port {port}: {data0:#08x}, {data1:#010x}"));
            }
            Message::Flag { id: flag, bit } => {
                say(format_args!("SPE {id} set bit {bit} of event flag {flag:#x}"))
            }
        })
    }
}

fn argument(text: &str) -> Option<Argument> {
    match text {
        "id" => Some(Argument::ThreadNumber),
        "argp" => Some(Argument::Buffer),
        _ => super::host::number(text)
            .filter(|value| (i64::MIN.into()..=u64::MAX.into()).contains(value))
            .map(|value| Argument::Number(value as u64)),
    }
}

/// If a thread ended the group, makes that the exit of every thread that had not failed.
pub(super) fn apply_group_exit(ended: &mut [Ended]) {
    let mut exits = ended.iter().filter(|(_, stop)| matches!(stop, Stop::Signal(GROUP_EXIT)));
    let Some(status) = exits.find_map(|(spe, _)| spe.handle().read_outbound()) else { return };
    for (_, stop) in ended {
        if matches!(stop, Stop::Signal(GROUP_EXIT) | Stop::Exit(_) | Stop::Requested | Stop::Deadlock(_)) {
            *stop = Stop::Exit(status as u8);
        }
    }
}
