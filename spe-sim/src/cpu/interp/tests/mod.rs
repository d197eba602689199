//! Tests of the interpreter, on a stand-in for the machine around it.

mod flow;
mod results;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_isa::{AsmOptions, Cpu, Instruction, Quad};

use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Exit, Spu};

/// Channels that all share one queue each way, and a record of what the interpreter did.
#[derive(Default)]
struct TestBus {
    inbound: VecDeque<u32>,
    full: bool,
    exit_request: AtomicBool,
    /// The channel, value, `pc` and `retired` of each write.
    written: Vec<(u8, u32, u32, u64)>,
    /// The `pc` and `retired` of each observation.
    observed: Vec<(u32, u64)>,
    breakpoint: Option<u32>,
}

impl Bus for TestBus {
    fn read(&mut self, _: &mut Spu, _: u8) -> Option<u32> {
        self.inbound.pop_front()
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        if !self.full {
            self.written.push((channel, value, spu.pc, spu.retired));
        }
        !self.full
    }

    fn count(&mut self, _: &mut Spu, _: u8) -> u32 {
        self.inbound.len() as u32
    }

    fn exit_request(&self) -> &AtomicBool {
        &self.exit_request
    }

    fn observe(&mut self, spu: &Spu, _: Instruction) -> ControlFlow<()> {
        self.observed.push((spu.pc, spu.retired));
        if self.breakpoint == Some(spu.pc) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

const STOPPED: Exit = Exit::Stop { code: 0 };

/// A processor with a program at address 0. Memory after the program is zero, which is `stop 0`.
struct Rig {
    spu: Spu,
    ls: LocalStore,
    bus: TestBus,
}

impl Rig {
    /// A PowerXCell 8i, whose registers from 1 onward hold `inputs`.
    fn new(source: &str, inputs: &[Quad]) -> Rig {
        let program =
            spe_isa::assemble_with(source.as_bytes(), &AsmOptions::new("test.s", Cpu::Edp)).unwrap();
        let mut rig =
            Rig { spu: Spu::new(Cpu::Edp), ls: LocalStore::new().unwrap(), bus: TestBus::default() };
        rig.ls.write(0, program.memory());
        rig.spu.regs[1..=inputs.len()].copy_from_slice(inputs);
        rig
    }

    /// The exit, `pc` and `retired`.
    fn run(&mut self, limit: u64) -> (Exit, u32, u64) {
        (super::run(&mut self.spu, &self.ls, &mut self.bus, limit), self.spu.pc, self.spu.retired)
    }
}

/// Register 9 once `source` has run to its end.
#[track_caller]
fn result(source: &str, inputs: &[Quad]) -> Quad {
    let mut rig = Rig::new(source, inputs);
    assert_eq!(rig.run(1000).0, STOPPED);
    rig.spu.regs[9]
}
