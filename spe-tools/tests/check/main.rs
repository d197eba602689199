//! The checker, on programs in assembly text.

mod accesses;
mod allow;
mod engines;
mod lists;
mod mistakes;
mod order;
mod reports;
mod spes;
mod updates;
mod values;
mod variables;

use ppu_host::session::Session;
use spe_isa::Quad;
use spe_sim::{Image, Spe, Start, Stop, System};
use spe_tools::internal::{Delivery, deliver_findings, take_findings};

/// The findings for one SPE must not depend on when its transfers really finish.
const TIMINGS: [&str; 5] = ["", "--dma immediate", "--dma late", "--seed 1", "--timing"];

/// Every program may use these macros, and exits at its end. `a` and `b` are adjacent buffers of 512 bytes.
fn image(source: &str) -> Image {
    let macros = include_str!("../../../spe-sim/tests/machine/macros.s").replace('\n', ";");
    // The macros go on one line, without their opening comment, so that the source keeps its line numbers.
    let macros = &macros[macros.find(".set").unwrap()..];
    let data = ".data; .balign 128; a: .space 512; b: .space 512";
    Image::from_assembly(&format!("{macros}; _start: {source}\n.text; stop 0x2000; {data}")).unwrap()
}

struct Machine {
    session: Session,
    spes: Vec<Spe>,
    _memory: spe_sim::Buffer,
}

impl Machine {
    /// An SPE for each source, not yet running. `$3` holds the address of 64 KiB of main storage, and `$4` and
    /// `$5` those of the local store and the problem state of the next SPE.
    fn new(options: &str, sources: &[&str]) -> Machine {
        let session = Session::new(&format!("--check {options}").parse().unwrap()).unwrap();
        let system = System::new(session.options());
        let memory = system.allocate(1 << 16).unwrap();
        let mut spes: Vec<Spe> = sources.iter().map(|_| system.create_spe().unwrap()).collect();
        let handles: Vec<_> = spes.iter().map(Spe::handle).collect();
        for (index, (spe, source)) in spes.iter_mut().zip(sources).enumerate() {
            let next = &handles[(index + 1) % handles.len()];
            let addresses = [memory.ea(), next.ls_ea(), next.problem_state_ea().unwrap()];
            session.attach(spe);
            deliver_findings(spe, Delivery::Hold);
            spe.load(&image(source)).unwrap();
            spe.start(Start::Registers(addresses.map(|ea| Quad::from_preferred(ea.0 as u32)))).unwrap();
        }
        Machine { session, spes, _memory: memory }
    }

    fn run_together(&mut self) -> Vec<String> {
        self.session.assume_passive_host();
        self.spes.iter_mut().for_each(Spe::enlist);
        std::thread::scope(|scope| {
            for spe in &mut self.spes {
                scope.spawn(move || match spe.run() {
                    Stop::Exit(0) | Stop::Observer => {}
                    stop => panic!("{}", stop.report(&spe.view())),
                });
            }
        });
        self.findings()
    }

    fn findings(&mut self) -> Vec<String> {
        self.spes.iter_mut().flat_map(take_findings).map(|report| report.to_string()).collect()
    }
}

fn findings(options: &str, source: &str) -> Vec<String> {
    Machine::new(options, &[source]).run_together()
}

#[track_caller]
fn assert_clean(source: &str) {
    for timing in TIMINGS {
        let found = findings(timing, source);
        assert!(found.is_empty(), "{source}\n{timing}: {}", found.join("\n"));
    }
}

#[track_caller]
fn assert_one(found: &[String], parts: &[&str]) {
    assert!(
        found.len() == 1 && parts.iter().all(|part| found[0].contains(part)),
        "{parts:?}\n{}",
        found.join("\n")
    );
}

/// Checks for exactly one finding, which has all these parts.
#[track_caller]
fn assert_finds(source: &str, parts: &[&str]) {
    TIMINGS.iter().for_each(|timing| assert_one(&findings(timing, source), parts));
}
