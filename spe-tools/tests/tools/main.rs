//! The timing model and its reports, on programs in assembly text.

mod dma;
mod engines;
mod options;
mod pipeline;
mod published;
mod reports;
mod trace;

use ppu_host::session::Session;
use serde_json::Value;
use spe_isa::Quad;
use spe_sim::{Image, Spe, SpeHandle, Start, Stop, System};
use spe_tools::internal::Format;

/// What some SPEs did.
struct Run {
    session: Session,
    handles: Vec<SpeHandle>,
}

/// Every program may use these macros, and exits at its end.
fn image(source: &str) -> Image {
    Image::from_assembly(&format!("{}\n_start:\n{source}\nstop 0x2000", include_str!("macros.s"))).unwrap()
}

fn run(source: &str) -> Run {
    run_all("", &[source])
}

/// Runs each source on an SPE of its own. `$3` holds the address of 1 MiB of main storage, and `$4` and `$5`
/// those of the local store and the problem state of SPE 0; for SPE 0 itself, those of the last.
fn run_all(options: &str, sources: &[&str]) -> Run {
    let session = Session::profiling(&options.parse().unwrap()).unwrap();
    let system = System::new(session.options());
    let memory = system.allocate(1 << 20).unwrap();
    let mut spes: Vec<Spe> = sources.iter().map(|_| system.create_spe().unwrap()).collect();
    let handles: Vec<_> = spes.iter().map(Spe::handle).collect();
    for (index, (spe, source)) in spes.iter_mut().zip(sources).enumerate() {
        let other = &handles[if index == 0 { handles.len() - 1 } else { 0 }];
        let addresses = [memory.ea(), other.ls_ea(), other.problem_state_ea().unwrap()];
        session.attach(spe);
        spe.load(&image(source)).unwrap();
        spe.start(Start::Registers(addresses.map(|ea| Quad::from_preferred(ea.0 as u32)))).unwrap();
        spe.enlist();
    }
    std::thread::scope(|scope| {
        for spe in &mut spes {
            scope.spawn(move || match spe.run() {
                Stop::Exit(0) => {}
                stop => panic!("{}", stop.report(&spe.view())),
            });
        }
    });
    session.finish().unwrap();
    Run { session, handles }
}

impl Run {
    fn report(&self, format: Format) -> String {
        self.session.profile(format).unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.report(Format::Json)).unwrap()
    }

    fn cycles(&self) -> u64 {
        self.json()["cycles"].as_u64().unwrap()
    }

    fn stall(&self, cause: &str) -> u64 {
        self.json()["stalls"][cause].as_u64().unwrap()
    }
}

/// A loop that starts at a multiple of 128, counts in `$100` and ends with an unhinted branch.
fn looping(passes: u32, body: &str) -> String {
    format!("ila $100, {passes}\n.balign 128\nagain: {body}\nai $100, $100, -1\nbrnz $100, again")
}

/// The cycles that each further pass adds to the program which `program` makes for a number of passes.
fn per_pass(program: impl Fn(u32) -> String) -> u64 {
    (run(&program(30)).cycles() - run(&program(20)).cycles()) / 10
}
