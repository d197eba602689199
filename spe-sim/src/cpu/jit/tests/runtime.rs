//! What the runtime compiles, and which units it lets run after their code has been written to.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_isa::{Cpu, Instruction};

use super::{Machine, agree_under, assemble, eager};
use crate::cpu::interp;
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::{Jit, Settings};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Exit, Spu};

/// Where overlays run. Version `n` is kept `n + 1` times this far above it.
const REGION: u32 = 0x400;

/// Loads the overlay whose number is written to any channel.
struct Loader<'a> {
    ls: &'a LocalStore,
    exit_request: AtomicBool,
}

impl Bus for Loader<'_> {
    fn read(&mut self, _: &mut Spu, _: u8) -> Option<u32> {
        None
    }

    fn write(&mut self, _: &mut Spu, _: u8, number: u32) -> bool {
        let mut code = [0; 64];
        self.ls.read(REGION * (number + 2), &mut code);
        self.ls.write(REGION, &code);
        true
    }

    fn try_fast(&mut self, spu: &mut Spu, channel: u8, written: u32) -> Option<u32> {
        (written != 0 && self.write(spu, channel, written)).then_some(0)
    }

    fn count(&mut self, _: &mut Spu, _: u8) -> u32 {
        0
    }

    fn exit_request(&self) -> &AtomicBool {
        &self.exit_request
    }

    fn observe(&mut self, _: &Spu, _: Instruction) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// Calls each of three overlays in turn, 1,000 times. Returns the JIT, which must agree with the interpreter.
fn run_overlays(overlay: impl Fn(u32) -> String, settings: &Settings) -> Jit {
    let versions: String = (0..3).map(|n| format!(".org {}; {};", REGION * (n + 2), overlay(n))).collect();
    let memory = assemble(&format!(
        "il $9,1000; 1: il $10,2; 2: wrch $ch21,$10; sync; brasl $0,{REGION}
         ai $10,$10,-1; cgti $11,$10,-1; brnz $11,2b; ai $9,$9,-1; brnz $9,1b; stop
         .org 0x100; wrch $ch21,$12; bi $0; {versions}"
    ));
    let mut jit = Jit::new(settings);
    let [actual, expected] = [Some(&mut jit), None].map(|jit| {
        let Machine { mut spu, ls, .. } = Machine::new(&memory, &Spu::new(Cpu::Cell));
        let mut bus = Loader { ls: &ls, exit_request: false.into() };
        let exit = match jit {
            Some(jit) => jit.run(&mut spu, &ls, &mut bus, u64::MAX),
            None => interp::run(&mut spu, &ls, &mut bus, u64::MAX),
        };
        (exit, spu.retired, spu.regs)
    });
    assert_eq!(actual, expected);
    jit
}

#[test]
fn overlays_at_one_address_are_each_compiled_once() {
    let jit =
        run_overlays(|n| format!("rotmi $4,$3,-7; a $3,$3,$4; ai $3,$3,{}; bi $0", n + 101), &eager(&[]));
    assert_eq!(jit.selection.history[&REGION].compilations, 3);
}

#[test]
fn an_overlay_that_is_replaced_while_it_runs_or_calls_continues_in_the_new_one() {
    for load in ["wrch $ch21,$12", "brasl $0,0x100"] {
        for settings in [eager(&[]), Settings::default(), Settings { lockstep: true, ..Settings::default() }]
        {
            let overlay = |n| {
                format!(
                    "lr $20,$0; il $12,{}; {load}; roti $3,$3,1; ai $3,$3,{n}; lr $0,$20; bi $0",
                    (n + 1) % 3
                )
            };
            run_overlays(overlay, &settings);
        }
    }
}

#[test]
fn sync_finds_code_that_the_host_wrote_through_its_pointer() {
    let memory = assemble("1: sync; brasl $0,0x100; br 1b; .org 0x100; il $3,1; stqa $3,0x1000; bi $0");
    let (mut machine, mut jit) = (Machine::new(&memory, &Spu::new(Cpu::Cell)), Jit::new(&eager(&[])));
    machine.ls.expose();
    machine.run(Some(&mut jit), 6000);
    // Without a watch, this write is as silent as the host's.
    machine.ls.unwatch_code();
    machine.ls.write(0x100, &assemble("a $3,$3,$3; stqa $3,0x1000; bi $0"));
    machine.run(Some(&mut jit), 6000 + 6 * 20);
    assert_eq!(machine.spu.regs[3].preferred(), 1 << 20);
}

/// Runs `source` to its end as on a host with one core, and returns the addresses from which units were compiled.
fn compiled_entries(source: &str) -> Vec<u32> {
    compiled_under(source, &Settings { passes_off: vec![Pass::Background], ..Settings::default() })
}

fn compiled_under(source: &str, settings: &Settings) -> Vec<u32> {
    let (mut machine, mut jit) = (Machine::new(&assemble(source), &Spu::new(Cpu::Cell)), Jit::new(settings));
    assert_eq!(machine.run(Some(&mut jit), u64::MAX), Exit::Stop { code: 0 });
    let compiled = jit.selection.history.iter().filter(|(_, history)| history.compilations > 0);
    compiled.map(|(&pc, _)| pc).collect()
}

#[test]
fn a_function_with_several_hot_loops_gets_one_unit() {
    let loops: String =
        (0..4).map(|n| format!("il $4,10; 1: ai $3,$3,{}; ai $4,$4,-1; brnz $4,1b;", 300 + n)).collect();
    let mut entries = compiled_entries(&format!(
        "il $9,2000; 2: brasl $0,0x100; ai $9,$9,-1; brnz $9,2b; stop; .org 0x100; {loops} bi $0"
    ));
    entries.retain(|&pc| pc >= 0x100);
    assert_eq!(entries, [0x100]);
}

/// Calls 200 functions 300 times. Those of each `salt` differ, since all tests share the cache of units.
fn large_program(salt: u32) -> String {
    let calls: String = (0..200).map(|n| format!("brsl $0,f{n};")).collect();
    let functions: String =
        (0..200).map(|n| format!("f{n}: .rept 40; ai ${salt},${salt},{n}; .endr; bi $0;")).collect();
    format!("il $9,300; 1: {calls} ai $9,$9,-1; brnz $9,1b; stop; {functions}")
}

#[test]
fn a_large_program_that_ends_soon_is_mostly_interpreted() {
    let entries = compiled_entries(&large_program(3));
    assert!((1..80).contains(&entries.len()), "{} units", entries.len());
}

#[test]
fn another_thread_compiles_more_of_it_and_nothing_twice() {
    let mut entries = compiled_under(&large_program(4), &Settings { lockstep: true, ..Settings::default() });
    // The functions are 164 bytes each, and follow the 204 instructions of the main loop.
    entries.retain(|&pc| pc >= 816);
    assert!(entries.len() > 2 * compiled_entries(&large_program(5)).len(), "{} units", entries.len());
    assert!(entries.iter().all(|pc| (pc - 816).is_multiple_of(164)), "{entries:x?}");
}

#[test]
fn a_large_program_gives_the_same_result_whenever_its_units_arrive() {
    agree_under(&large_program(6), &[Settings::default()]);
}

#[test]
fn a_loop_that_patches_its_first_block_is_compiled_from_its_start() {
    let entries = compiled_entries(
        "il $9,20000; lqa $5,0x20; br 1f; .org 0x10; 1: .rept 8; ai $3,$3,7; .endr
         brz $9,2f; 2: stqa $5,0x20; ai $9,$9,-1; brnz $9,1b; stop",
    );
    assert!(entries.contains(&0x10), "{entries:x?}");
}
