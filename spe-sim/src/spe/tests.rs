//! When an SPE yields its thread, and when it may sleep.

use spe_isa::Quad;

use crate::{Engine, Image, Options, Start, Stop, System};

/// How often 20,000 rounds of `body` yield the thread, on each engine.
fn yields(body: &str) -> [u32; 2] {
    let macros = include_str!("../../tests/machine/macros.s");
    let source = format!("{macros}\nil $6, 20000\nagain: {body}\nai $6, $6, -1; brnz $6, again; stop 0x2000");
    [Engine::Interp, Engine::Jit].map(|engine| {
        let system = System::new(Options { engine, ..Options::default() });
        let (buffer, mut spe) = (system.allocate(256).unwrap(), system.create_spe().unwrap());
        spe.load(&Image::from_assembly(&source).unwrap()).unwrap();
        spe.start(Start::Registers([Quad::from_preferred(buffer.ea().0 as u32); 3])).unwrap();
        assert!(matches!(spe.run(), Stop::Exit(0)));
        spe.channels.mfc.spin.yields
    })
}

const GETLLAR: &str = "dma GETLLAR, 0x4000, 0; rdch $5, $ch27";
const PUTLLC: &str = "dma PUTLLC, 0x4000, 0; rdch $5, $ch27";

#[test]
fn every_kind_of_spin_yields_the_thread() {
    for body in [
        "rchcnt $5, $SPU_RdInMbox",
        "rdch $5, $SPU_RdDec",
        "rchcnt $5, $SPU_RdInMbox; rdch $5, $SPU_RdDec",
        "dma GET, 0x4000, 0, 16; wait",
        GETLLAR,
        &format!("{GETLLAR}; dma GETLLAR, 0x4000, 128; rdch $5, $ch27"),
        &format!("{GETLLAR}; {PUTLLC}"),
    ] {
        assert!(yields(body).iter().all(|&yields| yields >= 3), "{body}");
    }
}

#[test]
fn a_program_that_works_between_polls_does_not_yield() {
    for body in [
        "rdch $5, $SPU_RdDec; rchcnt $5, $SPU_WrOutMbox; il $7, 200\nwork: ai $7, $7, -1; brnz $7, work",
        "dma GET, 0x4000, 0; wait; dma PUT, 0x4000, 128; wait",
        &format!("{GETLLAR}; stqa $6, 0x4000; {PUTLLC}"),
    ] {
        assert_eq!(yields(body), [0; 2], "{body}");
    }
}

#[test]
fn only_a_loop_that_changes_nothing_is_idle() {
    let is_idle = |body: &str| {
        let macros = include_str!("../../tests/machine/macros.s");
        let system = System::new(Options::default());
        let (buffer, mut spe) = (system.allocate(256).unwrap(), system.create_spe().unwrap());
        spe.load(&Image::from_assembly(&format!("{macros}\nagain: {body}; br again")).unwrap()).unwrap();
        spe.start(Start::Registers([Quad::from_preferred(buffer.ea().0 as u32); 3])).unwrap();
        spe.set_budget(Some(200));
        assert!(matches!(spe.run(), Stop::BudgetSpent));
        super::idle_loop::find(&mut spe.channels, &spe.spu).is_some()
    };
    let count = "rchcnt $5, $SPU_RdInMbox";
    for body in [count, GETLLAR, &format!("{GETLLAR}; lqa $7, 0x4000; {count}")] {
        assert!(is_idle(body), "{body}");
    }
    let others = [
        "ai $7, $7, 1",
        "stqa $5, 0x5000",
        PUTLLC,
        "dma GETLLAR, 0x4000, 128; rdch $5, $ch27",
        "rdch $7, $SPU_RdDec",
    ];
    for body in others
        .map(|other| format!("{GETLLAR}; {other}"))
        .into_iter()
        .chain([format!("{count}; lqa $7, 0x4000")])
    {
        assert!(!is_idle(&body), "{body}");
    }
}
