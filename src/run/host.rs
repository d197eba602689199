//! Stands in for the host program: passes arguments and a buffer, and serves the mailboxes and signals.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ppu_host::session::Session;
use spe_abi::stop::StopCode;
use spe_isa::problem_state::STATUS;
use spe_sim::internal::Change;
use spe_sim::{
    Buffer, Convention, Image, LoadError, Signal, Spe, SpeHandle, StandardHost, StandardStreams, Start,
    System,
};
use spe_tools::internal::OutputFile;

use super::gameos::ThreadArguments;
use crate::failure::{Failure, open_image, say};

const MAX_BUFFER: u64 = 1 << 30;
#[derive(clap::Args, Clone)]
pub(crate) struct ProgramArgs {
    /// An SPU executable, or assembly text in a file ending in .s
    pub(crate) program: PathBuf,
    /// Arguments for main(argc, argv)
    #[arg(last = true)]
    pub(super) args: Vec<OsString>,
    /// Run the program on this many SPEs; each finds its number in speid
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    spes: u16,
    /// How main takes its arguments [default: what the start code expects]
    #[arg(long, value_enum)]
    start: Option<ConventionName>,
    /// Put this file in main storage, and pass its address as argp
    #[arg(long, value_name = "FILE")]
    argp: Option<PathBuf>,
    /// Save that buffer when the program has exited
    #[arg(long, value_name = "FILE", requires = "argp")]
    argp_out: Option<PathBuf>,
    /// Send a word to the inbound mailbox of each SPE; may be repeated
    #[arg(long, value_name = "WORD", value_parser = word, allow_negative_numbers = true)]
    mbox: Vec<u32>,
    /// Send a word to signal-notification register 1 of each SPE; may be repeated
    #[arg(long, value_name = "WORD", value_parser = word, allow_negative_numbers = true)]
    signal1: Vec<u32>,
    /// Send a word to signal-notification register 2 of each SPE; may be repeated
    #[arg(long, value_name = "WORD", value_parser = word, allow_negative_numbers = true)]
    signal2: Vec<u32>,
    /// Run it as a thread of the PS3's own system, with up to four numbers as arguments
    #[arg(long, conflicts_with = "start")]
    pub(super) gameos: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ConventionName {
    /// main(argc, argv)
    Argv,
    /// main(speid, argp, envp)
    Argp,
}

/// Parses a number, in decimal or with `0x`.
pub(super) fn number(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => text.parse().ok(),
    }
}

fn word(text: &str) -> Result<u32, &'static str> {
    let value = number(text).filter(|value| (i32::MIN.into()..=u32::MAX.into()).contains(value));
    value.map(|value| value as u32).ok_or("expected a 32-bit number, in decimal or with 0x")
}

impl ProgramArgs {
    /// The first option given that applies only to an SPU program, for which `spe` acts as the host.
    pub(super) fn spu_only_option(&self) -> Option<&'static str> {
        let options = [
            ("--spes", self.spes != 1),
            ("--start", self.start.is_some()),
            ("--argp", self.argp.is_some()),
            ("--mbox", !self.mbox.is_empty()),
            ("--signal1", !self.signal1.is_empty()),
            ("--signal2", !self.signal2.is_empty()),
            ("--gameos", self.gameos),
        ];
        options.into_iter().find_map(|(option, is_given)| is_given.then_some(option))
    }

    fn takes_argv(&self, image: &Image) -> Result<bool, Failure> {
        let argv =
            self.start.map_or(image.convention() == Convention::Argv, |start| start == ConventionName::Argv);
        let program = self.program.display();
        if argv && self.argp.is_some() {
            return Err(Failure::usage(format_args!(
                "{program} starts as main(argc, argv), so it cannot take --argp\n  \
                 help: link it without -mstdmain, or override with --start argp"
            )));
        }
        if !argv && !self.args.is_empty() {
            return Err(Failure::usage(format_args!(
                "{program} starts as main(speid, argp, envp), so it cannot take arguments\n  \
                 help: link it with -mstdmain, or override with --start argv"
            )));
        }
        Ok(argv)
    }
}

/// What the host holds while the program runs.
pub(crate) struct Launch {
    buffer: Option<Buffer>,
    output: Option<OutputFile>,
}

impl Launch {
    /// Sets up the buffer, and gives the SPEs too, loaded and ready to run.
    pub(crate) fn prepare(
        args: &ProgramArgs,
        system: &System,
        session: &Session,
    ) -> Result<(Launch, Vec<Spe>), Failure> {
        let image = open_image(&args.program, session.options().cpu)?;
        args.argp.iter().chain([&args.program]).try_for_each(|input| session.check_not_overwritten(input))?;
        session.announce(&image);
        let thread = args.gameos.then(|| ThreadArguments::parse(&args.args)).transpose()?;
        let takes_argv = thread.is_none() && args.takes_argv(&image)?;
        let buffer = args
            .argp
            .as_deref()
            .map(|path| read_buffer(system, path).map_err(|error| Failure::file(path, error)));
        let buffer = buffer.transpose()?;
        let output = args.argp_out.as_deref().map(|name| OutputFile::create(name)?.made_from(&args.program));
        let output = output.transpose()?;
        let setup_failure = |error| Failure::fault(format_args!("cannot set up the simulator: {error}"));
        let library = Arc::new(
            StandardHost::new(StandardStreams::Inherit, session.file_access()).map_err(setup_failure)?,
        );

        let arguments =
            [args.program.as_os_str()].into_iter().chain(args.args.iter().map(OsString::as_os_str));
        let arguments: Vec<_> = arguments.map(OsStrExt::as_bytes).collect();
        let argp = buffer.as_ref().map_or(0, |buffer| buffer.ea().0);
        let mut spes = Vec::new();
        for id in 0..args.spes.into() {
            let mut spe = system.create_spe().map_err(setup_failure)?;
            session.attach(&mut spe);
            let start = if takes_argv { Start::Argv(&arguments) } else { Start::Argp { id, argp, envp: 0 } };
            let started = spe.load(&image).and_then(|()| match &thread {
                Some(thread) => thread.start(&mut spe, argp),
                None => spe.start(start),
            });
            started.map_err(|error| match error {
                LoadError::ArgumentsTooLong(_) => Failure::usage(error),
                _ => Failure::file(&args.program, error),
            })?;
            spe.set_library_host(Some(library.clone()));
            spe.enlist();
            spes.push(spe);
        }
        let all: Arc<[SpeHandle]> = spes.iter().map(Spe::handle).collect();
        all.iter().for_each(|spe| serve_mailboxes(spe, args, all.clone()));
        Ok((Launch { buffer, output }, spes))
    }

    pub(crate) fn save_buffer(self) -> Result<(), Failure> {
        Ok(self.output.zip(self.buffer).map_or(Ok(()), |(output, buffer)| output.finish(&buffer.to_vec()))?)
    }
}

fn read_buffer(system: &System, path: &Path) -> io::Result<Buffer> {
    let mut bytes = Vec::new();
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_BUFFER
        || file.take(MAX_BUFFER + 1).read_to_end(&mut bytes)? as u64 > MAX_BUFFER
    {
        return Err(io::Error::other("a buffer can hold at most 1 GiB"));
    }
    let buffer = system.allocate(bytes.len())?;
    buffer.write(0, &bytes).map_err(io::Error::other)?;
    Ok(buffer)
}

/// Feeds an SPE's inbound mailbox and signals, prints its outbound words, and stops `all` if it fails. The
/// listener runs on the SPE's own thread, so a seed reproduces the host's actions too, and a blocked SPE is
/// never waiting for a host thread.
fn serve_mailboxes(spe: &SpeHandle, args: &ProgramArgs, all: Arc<[SpeHandle]>) {
    let unsent = Mutex::new(VecDeque::from(args.mbox.clone()));
    // Under GameOS, the outbound mailboxes carry requests to the operating system.
    let shown = !args.gameos;
    let feed = move |spe: &SpeHandle| {
        let Ok(mut unsent) = unsent.lock() else { return };
        while unsent.pop_front_if(|word| spe.write_inbound(*word)).is_some() {}
    };
    let signals = Mutex::new([args.signal1.clone(), args.signal2.clone()].map(Vec::into_iter));
    let notify = move |spe: &SpeHandle, signal: Signal| {
        if let Some(word) = signals.lock().ok().and_then(|mut signals| signals[signal as usize].next()) {
            spe.signal(signal, word);
        }
    };
    let show = |spe: &SpeHandle, mailbox: &str, word: Option<u32>| {
        if let Some(word) = word {
            say(format_args!("SPE {} {mailbox}: {word:#010x} ({word})", spe.id()));
        }
    };
    feed(spe);
    notify(spe, Signal::One);
    notify(spe, Signal::Two);
    spe.listen(move |spe, change| match change {
        Change::InboundRead => feed(spe),
        Change::SignalRead(signal) => notify(spe, signal),
        Change::OutboundWritten if shown => show(spe, "mailbox", spe.read_outbound()),
        Change::InterruptWritten if shown => show(spe, "interrupt mailbox", spe.read_interrupt()),
        Change::Stopped if !has_exited(spe) => {
            all.iter().for_each(SpeHandle::request_stop);
        }
        _ => {}
    });
}

/// Whether the last stop of `spe` was an exit. `SPU_Status` has the stop code in its upper half.
fn has_exited(spe: &SpeHandle) -> bool {
    matches!(StopCode::decode((spe.read_register(STATUS) >> 16) as u16), StopCode::Exit(_))
}
