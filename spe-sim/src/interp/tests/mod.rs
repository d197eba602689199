//! Tests of the interpreter, on a stand-in for the machine around it.

mod results;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_isa::Instruction;

use crate::spu::{Bus, Spu};

/// Channels that all share one queue each way, and a record of what the interpreter did.
#[derive(Default)]
struct TestBus {
    inbound: VecDeque<u32>,
    full: bool,
    attention: AtomicBool,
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

    fn attention(&self) -> &AtomicBool {
        &self.attention
    }

    fn observe(&mut self, spu: &Spu, _: Instruction) -> ControlFlow<()> {
        self.observed.push((spu.pc, spu.retired));
        if self.breakpoint == Some(spu.pc) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
