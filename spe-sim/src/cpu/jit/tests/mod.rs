//! Tests of the JIT, nearly all by comparison with the interpreter.

mod cases;
mod fpscr;
mod generate;
mod idioms;
mod inline_channels;
mod probes;
mod random;
mod runtime;

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_isa::{AsmOptions, Cpu, Instruction, LS_SIZE, Op};

use self::probes::Tool;
use super::config::Pass;
use super::{Jit, Settings};
use crate::cpu::breakpoints;
use crate::cpu::inline_channels::InlineAccess;
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Exit, Recovery, Spu};
use crate::observe::instrumentation::Instrumentation;
use crate::observe::trace::BlockTrace;

/// Channels that record every access, and give words that depend on all before them.
#[derive(Default)]
struct Recorder {
    digest: u64,
    exit_request: AtomicBool,
    tool: Option<Tool>,
}

impl Recorder {
    fn record(&mut self, spu: &Spu, channel: u8, value: u32) -> u32 {
        let facts = [channel.into(), value.into(), spu.pc.into(), spu.retired].into_iter();
        for fact in facts.chain(spu.mfc_parameters.map(u64::from)) {
            self.digest = (self.digest ^ fact).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
        }
        self.tool.iter_mut().for_each(|tool| tool.channel(spu));
        self.digest as u32
    }

    /// Runs an instruction as compiled code would, if it can. Otherwise calls `through_bus`, which gives the word.
    fn access(
        &mut self,
        spu: &mut Spu,
        op: Op,
        channel: u8,
        written: u32,
        through_bus: impl FnOnce(&mut Recorder, &Spu) -> u32,
    ) -> u32 {
        let access = InlineAccess::new(op, channel).filter(|_| self.tool.is_none());
        if let Some(word) = access.and_then(|access| inline_channels::try_run(spu, access, written)) {
            return word;
        }
        let word = through_bus(self, spu);
        // An SPE keeps the mask there under a tool too, and so does the flag log.
        if InlineAccess::new(op, channel) == Some(InlineAccess::SetTagMask) {
            spu.inline.tag_mask = written;
        }
        access.inspect(|&access| inline_channels::grant(spu, access, word, self.digest));
        word
    }
}

impl Bus for Recorder {
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        (channel != 29)
            .then(|| self.access(spu, Op::Rdch, channel, 0, |bus, spu| bus.record(spu, channel, 0)))
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        match channel {
            16..=20 => spu.mfc_parameters[usize::from(channel - 16)] = value,
            _ => {
                _ = self.access(spu, Op::Wrch, channel, value, |bus, spu| {
                    *bus.exit_request.get_mut() |= bus.record(spu, channel, value).is_multiple_of(8);
                    value
                })
            }
        }
        true
    }

    fn try_fast(&mut self, spu: &mut Spu, channel: u8, written: u32) -> Option<u32> {
        match channel {
            _ if self.digest.is_multiple_of(3) => None,
            21..=23 => self.write(spu, channel, written).then_some(0),
            _ => self.read(spu, channel),
        }
    }

    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        self.access(spu, Op::Rchcnt, channel, 0, |bus, spu| bus.record(spu, channel, 1) % 2)
    }

    fn exit_request(&self) -> &AtomicBool {
        &self.exit_request
    }

    fn instrumentation(&self) -> Instrumentation {
        self.tool.as_ref().map(|tool| tool.instrumentation).unwrap_or_default()
    }

    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        self.tool.as_mut().unwrap().instruction(spu, instruction);
        ControlFlow::Continue(())
    }

    fn observe_blocks(&mut self, spu: &Spu, trace: &BlockTrace<'_>) {
        self.tool.as_mut().unwrap().blocks(spu, trace);
    }

    fn has_observed(&self, spu: &Spu) -> bool {
        self.tool.as_ref().unwrap().last_observed == Some((spu.retired, spu.pc))
    }
}

struct Machine {
    spu: Spu,
    ls: LocalStore,
    bus: Recorder,
}

impl Machine {
    fn new(memory: &[u8], spu: &Spu) -> Machine {
        let ls = LocalStore::new().unwrap();
        ls.write(0, memory);
        Machine { spu: spu.clone(), ls, bus: Recorder::default() }
    }

    /// Runs on the JIT if there is one, until an exit that the recorder did not ask for.
    fn run(&mut self, mut jit: Option<&mut Jit>, limit: u64) -> Exit {
        loop {
            let exit = match &mut jit {
                Some(jit) => jit.run(&mut self.spu, &self.ls, &mut self.bus, limit),
                None => breakpoints::interpret(&mut self.spu, &self.ls, &mut self.bus, limit),
            };
            *self.bus.exit_request.get_mut() = false;
            match (exit, &mut jit) {
                (Exit::FlagsNeeded, Some(jit)) => self.recover_flags(jit),
                (Exit::Requested, _) => {}
                _ => return exit,
            }
        }
    }

    fn recover_flags(&mut self, jit: &mut Jit) {
        assert_eq!(jit.recover_flags(&mut self.spu, &self.ls, &self.bus.exit_request), Recovery::Done);
    }

    fn memory(&self) -> Vec<u8> {
        let mut bytes = vec![0; LS_SIZE as usize];
        self.ls.read(0, &mut bytes);
        bytes
    }

    /// The first way in which `self`, which ran on the JIT, differs from the interpreter's machine.
    fn difference(&self, expected: &Machine) -> Option<String> {
        let summary = |m: &Machine| {
            (
                m.spu.pc,
                m.spu.retired,
                m.bus.digest,
                m.spu.mfc_parameters,
                m.spu.inline.clone(),
                m.spu.interrupts_enabled,
                (!self.spu.lacks_flags).then_some(m.spu.fpscr),
            )
        };
        let (ours, theirs) = (&self.spu.regs, &expected.spu.regs);
        if summary(self) != summary(expected) {
            Some(format!("{:x?} instead of {:x?}", summary(self), summary(expected)))
        } else if let Some(reg) = (0..128).find(|&reg| ours[reg] != theirs[reg]) {
            Some(format!("${reg} is {:?} instead of {:?}", ours[reg], theirs[reg]))
        } else if self.memory() != expected.memory() {
            let address = (0..LS_SIZE)
                .step_by(16)
                .find(|&address| self.ls.load(address) != expected.ls.load(address))?;
            Some(format!(
                "{address:#x} holds {:?} instead of {:?}",
                self.ls.load(address),
                expected.ls.load(address)
            ))
        } else {
            None
        }
    }
}

fn assemble(source: &str) -> Vec<u8> {
    let program = spe_isa::assemble_with(source.as_bytes(), &AsmOptions::new("test.s", Cpu::Edp));
    program.unwrap_or_else(|error| panic!("{error}")).memory().to_vec()
}

fn eager(passes_off: &[Pass]) -> Settings {
    assert!(super::is_supported(), "these tests need a processor with AVX2 and FMA");
    Settings { eager: true, passes_off: passes_off.to_vec(), ..Settings::default() }
}

/// Runs `source` to its `stop` on both engines, and returns one of the equal machines. The JIT runs it
/// without AVX-512, and also with it if the host has it.
#[track_caller]
fn agree(source: &str) -> Machine {
    agree_under(source, &[eager(&[]), eager(&[Pass::Avx512])])
}

#[track_caller]
fn agree_under(source: &str, all_settings: &[Settings]) -> Machine {
    let (memory, spu) = (assemble(source), Spu::new(Cpu::Edp));
    let mut expected = Machine::new(&memory, &spu);
    let exit = expected.run(None, 100_000_000);
    assert_ne!(exit, Exit::Limit);
    for settings in all_settings {
        let (mut actual, mut jit) = (Machine::new(&memory, &spu), Jit::new(settings));
        assert_eq!(actual.run(Some(&mut jit), 100_000_000), exit);
        assert!(jit.installed.is_some(), "nothing was compiled");
        assert_eq!(actual.difference(&expected), None, "{settings:?}");
    }
    expected
}
