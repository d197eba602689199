//! The observer hook.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use spe_isa::Instruction;
use spe_sim::{DmaCommand, Ea, Event, Observer, Signal, Stop, System, View};

use crate::rig::{Rig, await_block, exits, late, on_both_engines, spawn, started, under_every_policy};

fn stop_if(condition: bool) -> ControlFlow<()> {
    if condition { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

#[derive(Default)]
struct Log {
    names: Vec<String>,
    stop_at_moves: bool,
}

impl Observer for Log {
    fn event(&mut self, _: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        self.names.push(format!("{event:?}").chars().take_while(char::is_ascii_alphabetic).collect());
        stop_if(self.stop_at_moves && matches!(event, Event::DmaMoved { .. }))
    }
}

#[test]
fn events_come_in_the_same_order_on_both_engines() {
    on_both_engines(|options| {
        let mut rig = Rig::new(late(options), "dma GET, 0x4000, 0; wait");
        rig.spe.observe(Box::new(Log::default()));
        rig.handle.write_ls(0x5000, &[1]);
        rig.finish();
        assert_eq!(
            rig.spe.take_observer::<Log>().unwrap().names.join(" "),
            "Started WrittenFromOutside ChannelWritten DmaIssued ChannelWritten ChannelWritten \
             Blocked DmaMoved DmaCompleted Unblocked ChannelRead Stopped"
        );
    });
}

#[test]
fn an_observer_can_stop_the_spe_at_a_transfer() {
    under_every_policy(|options| {
        let mut rig = Rig::new(options, "dma GET, 0x4000, 16; wait; peek 0x4000");
        rig.spe.observe(Box::new(Log { stop_at_moves: true, ..Log::default() }));
        assert!(matches!(rig.spe.run(), Stop::Observer));
        assert_eq!((rig.ls_word(0x4000), rig.words()), (16, vec![]));
        assert_eq!(rig.finish(), [16]);
    });
}

/// Keeps time at 400 cycles an instruction, lets DMA take 40,000, and has a breakpoint.
#[derive(Default)]
struct Tracer {
    addresses: Vec<u32>,
    breakpoint: Option<u32>,
    cycle: u64,
    unblocked_at: Arc<AtomicU64>,
}

impl Observer for Tracer {
    fn needs_instructions(&self) -> bool {
        true
    }

    fn instruction(&mut self, spe: &View<'_>, _: Instruction) -> ControlFlow<()> {
        self.addresses.push(spe.pc());
        self.cycle += 400;
        stop_if(self.breakpoint == Some(spe.pc()))
    }

    fn event(&mut self, _: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        match event {
            Event::IdleUntil { cycle } => self.cycle = *cycle,
            Event::Unblocked => self.unblocked_at.store(self.cycle, Ordering::Relaxed),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn clock(&self) -> Option<u64> {
        Some(self.cycle)
    }

    fn completion_time(&mut self, _: &View<'_>, _: &DmaCommand) -> Option<u64> {
        Some(self.cycle + 40_000)
    }
}

#[test]
fn an_instruction_that_blocks_or_has_a_breakpoint_is_seen_once() {
    on_both_engines(|options| {
        let mut rig = Rig::new(options, "nop; rdch $5, $ch29; nop");
        rig.spe.observe(Box::new(Tracer { breakpoint: Some(4), ..Tracer::default() }));
        assert!(matches!(rig.spe.run(), Stop::Observer));
        assert_eq!(rig.spe.next_pc(), 4);
        rig.finish_beside(|spe, _| {
            await_block(spe, 29);
            assert!(spe.write_inbound(0));
        });
        assert_eq!(rig.spe.observer_mut::<Tracer>().unwrap().addresses, [0, 4, 8, 12]);
    });
}

#[test]
fn the_decrementer_and_dma_follow_an_observers_clock() {
    on_both_engines(|options| {
        let source = "dma GET, 0x4000, 16; set $ch7, 5000; peek 0x4000; wait; show $ch8";
        let mut rig = Rig::new(options, source);
        rig.spe.observe(Box::new(Tracer::default()));
        // The transfer takes 1000 ticks. The decrementer starts 3 instructions after it, and is read 1 later.
        assert_eq!(rig.finish(), [0, 5000 - (1000 - 30 + 10)]);
    });
}

#[test]
fn a_breakpoint_in_a_hot_loop_stops_each_pass_and_leaves_local_store_alone() {
    on_both_engines(|options| {
        let source = "il $5, 0; ila $6, 200000; top: ai $5, $5, 1; ceq $7, $5, $6; brz $7, top; stop 1";
        let mut rig = Rig::new(options, source);
        let (top, word) = (8, rig.ls_word(12));
        rig.spe.set_breakpoints(&[]);
        rig.spe.set_budget(Some(300_002));
        assert!(matches!(rig.spe.run(), Stop::BudgetSpent));
        rig.spe.set_budget(None);
        rig.spe.set_breakpoints(&[top + 4]);
        for pass in 100_001..102_000 {
            assert!(matches!(rig.spe.run(), Stop::Observer));
            assert_eq!((rig.spe.next_pc(), rig.spe.view().registers()[5].preferred()), (top + 4, pass));
        }
        assert_eq!(rig.ls_word(12), word);
        rig.spe.set_breakpoints(&[]);
        rig.pause();
    });
}

#[test]
fn under_a_clock_an_spe_that_polls_its_local_store_sees_a_put_soon() {
    on_both_engines(|options| {
        let system = System::new(options);
        let poller = started(&system, "1: lqa $5, 0x4000; brz $5, 1b", [Ea(0); 2]);
        let source =
            "ila $6, 50000\n1: ai $6, $6, -1; brnz $6, 1b; stqa $3, 0x4000; dma PUT, 0x4000, 0x4000; wait";
        let mut spes = [started(&system, source, [poller.handle().ls_ea(); 2]), poller];
        for spe in &mut spes {
            spe.observe(Box::new(Tracer::default()));
            spe.enlist();
        }
        std::thread::scope(|scope| spes.iter_mut().for_each(|spe| _ = scope.spawn(|| exits(spe.run()))));
        let [sent, seen] = spes.map(|mut spe| spe.take_observer::<Tracer>().unwrap().cycle);
        assert!((sent - 1000..sent + sent / 25).contains(&seen), "sent at {sent}, seen at {seen}");
    });
}

#[test]
fn under_a_clock_a_wait_for_a_signal_does_not_last_until_unrelated_dma_ends() {
    on_both_engines(|options| {
        let system = System::new(options);
        let buffer = system.allocate(128).unwrap();
        // The get is due 40,000 cycles after it is issued.
        let mut waiter =
            started(&system, "dma GET, 0x4000, 0; rdch $5, $SPU_RdSigNotify1; stop 1", [buffer.ea(); 2]);
        // Its own get ends the sender's turn, by when it is ahead of the waiter.
        let mut sender =
            started(&system, ".rept 10; nop; .endr; dma GET, 0x4000, 0; out $5", [buffer.ea(); 2]);
        let (handle, signalled_at) = (waiter.handle(), Arc::new(AtomicU64::new(0)));
        assert!(sender.handle().listen(move |_, _| handle.signal(Signal::One, 1)));
        waiter.observe(Box::new(Tracer { unblocked_at: signalled_at.clone(), ..Tracer::default() }));
        sender.observe(Box::new(Tracer::default()));
        waiter.enlist();
        sender.enlist();
        let runs = [waiter, sender].map(spawn).map(|run| run.join().unwrap());
        assert!(matches!(runs, [Stop::Signal(1), Stop::Exit(0)]), "{runs:?}");
        // The sender's 27th instruction comes at 10,800 cycles.
        let cycle = signalled_at.load(Ordering::Relaxed);
        assert!((10_000..15_000).contains(&cycle), "the wait ended at cycle {cycle}");
    });
}
