//! Runs assembly text that is written with the macros of `prelude.s`, and reads what it observed.

use ppu_host::{Buffer, Context, ContextBuilder, Ea, Error, Program, Result, Signal, Stop, be};
use spe_isa::Quad;

use crate::case::{Case, END, Observation, TIMED_OUT, Target};

const BUFFER_SIZE: usize = 0x1_0000;
/// Where the log lies. Each entry is two quadwords: the address of a name, and a value.
const LOG: u32 = 0x8000;
const MAX_ENTRIES: usize = 64;
const MAX_NAME: usize = 64;

/// A case that runs `source` on one SPE.
pub(crate) fn case(name: impl Into<String>, source: impl Into<String>) -> Case {
    let source = source.into();
    Case::new(name, move |target| Ok(run(target, &source, None)?.observations()))
}

/// A case that runs `source` while another SPE runs `peer`.
pub(super) fn case_with_peer(name: &str, source: &'static str, peer: &'static str) -> Case {
    Case::new(name, move |target| Ok(run(target, source, Some(peer))?.observations()))
}

/// What a program observed, and how its run ended.
#[derive(PartialEq)]
pub(super) struct Log {
    pub(super) entries: Vec<(String, Quad)>,
    pub(super) end: Observation,
}

impl Log {
    pub(super) fn observations(self) -> Vec<Observation> {
        let entries = self.entries.into_iter().map(|(name, value)| match value.words() {
            [word, 0, 0, 0] => Observation::new(name, format_args!("{word:#x}")),
            _ => Observation::new(name, hexadecimal(value)),
        });
        entries.chain([self.end]).collect()
    }
}

pub(super) fn hexadecimal(value: Quad) -> String {
    let [a, b, c, d] = value.words();
    format!("{a:08x}_{b:08x}_{c:08x}_{d:08x}")
}

pub(super) fn run(target: &Target, source: &str, peer: Option<&str>) -> Result<Log> {
    let (machine, buffer) = (&target.machine, buffer(target)?);
    let Some(peer) = peer else {
        let spe = load(machine.context(), source, &buffer)?;
        spe.start(())?;
        return finish(target, &spe);
    };
    // Both begin once both are on an SPE. The peer never stops, since DMA to the registers of a context that is not
    // on an SPE would wait until it is.
    let source = format!("rdch $126, $SPU_RdSigNotify1\n{source}");
    let peer = format!("signal_peer\n{peer}\nrdch $126, $SPU_RdInMbox");
    let spe = load(machine.context().map_registers(), &source, &buffer)?;
    let peer = load(machine.context().map_registers(), &peer, &buffer)?;
    for (context, other) in [(&spe, &peer), (&peer, &spe)] {
        let other = context.connect(other)?;
        set_address(context, 1, other.local_store(0)?)?;
        set_address(context, 2, other.signal(Signal::One)?)?;
    }
    spe.start(())?;
    peer.start(())?;
    finish(target, &spe)
}

/// Main storage for a case. Its pattern has a prime period, so a transfer from a wrong offset shows.
pub(super) fn buffer(target: &Target) -> Result<Buffer<u8>> {
    let period: Vec<u8> = (1..=251).collect();
    target.machine.buffer_from(&period.repeat(BUFFER_SIZE.div_ceil(period.len()))[..BUFFER_SIZE])
}

pub(super) fn load(builder: ContextBuilder<'_>, source: &str, buffer: &Buffer<u8>) -> Result<Context> {
    let prelude = include_str!("prelude.s");
    let program = Program::from_assembly(&format!("LOG = {LOG}; {prelude}{source}\nstop 0x2000"))?;
    let spe = builder.load(&program)?;
    set_address(&spe, 0, spe.share(buffer)?)?;
    Ok(spe)
}

fn set_address(spe: &Context, index: usize, address: Ea) -> Result<()> {
    let mut addresses = [[Ea::new(0); 2]; 3];
    spe.local_store().read("addresses", &mut addresses)?;
    addresses[index][0] = address;
    spe.local_store().write("addresses", &addresses)
}

/// Waits for the run to end, or else cancels it, and says which.
pub(super) fn await_end(target: &Target, spe: &Context) -> Result<Observation> {
    let end = match spe.wait_timeout(target.timeout) {
        Ok(Stop::Exit(status)) => format!("exit {status}"),
        Ok(stop) => stop.to_string(),
        Err(Error::Fault { kind, .. }) => format!("fault {kind:?}"),
        Err(Error::TimedOut(_)) => {
            spe.cancel();
            TIMED_OUT.into()
        }
        Err(error) => return Err(error),
    };
    Ok(Observation::new(END, end))
}

/// Waits for the run to end, and reads its log, which a faulty SPE may have filled with anything.
pub(super) fn finish(target: &Target, spe: &Context) -> Result<Log> {
    let end = await_end(target, spe)?;
    let mut log = [[be::U128::ZERO; 2]; MAX_ENTRIES];
    spe.local_store().read(LOG, &mut log)?;
    let mut entries = Vec::new();
    for [name, value] in log.map(|entry| entry.map(|quad| Quad::from_bits(quad.get()))) {
        if name == Quad::ZERO {
            break;
        }
        let name: [u8; MAX_NAME] = spe.local_store().get(name.preferred())?;
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        entries.push((name.escape_ascii().to_string(), value));
    }
    Ok(Log { entries, end })
}
