//! Compiles IR, runs it on the simulator, and compares the results with the host's.

mod float_operations;
mod integer_operations;
mod operations;
mod programs;
mod random_programs;
mod values;

use spe_codegen::{Input, Output, compile};
use spe_sim::{FileAccess, Image, Options, Spe, StandardHost, StandardStreams, Start, Stop, System};

const ARGP: u64 = 77;

/// A program that has run to its end.
struct Run {
    stop: Stop,
    spe: Spe,
    image: Image,
}

impl Run {
    fn of(ir: &str) -> Run {
        let elf = compile(&[Input::new("test.ll", ir)], Output::Executable)
            .unwrap_or_else(|error| panic!("{error}"));
        let image = Image::from_bytes(&elf).unwrap();
        let mut spe = System::new(Options::default()).create_spe().unwrap();
        let library =
            StandardHost::new(StandardStreams::Capture { stdin: Vec::new() }, FileAccess::None).unwrap();
        spe.set_library_host(Some(library.into()));
        spe.load(&image).unwrap();
        spe.start(Start::Argp { id: 0, argp: ARGP, envp: 0 }).unwrap();
        spe.set_budget(Some(200_000_000));
        Run { stop: spe.run(), spe, image }
    }

    fn status(&self) -> u8 {
        match self.stop {
            Stop::Exit(status) => status,
            ref other => panic!("the program did not exit: {other:?}"),
        }
    }

    fn variable(&self, name: &str, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        self.spe.view().read_ls(self.image.symbol(name).unwrap().address, &mut bytes);
        bytes
    }
}

/// The seeds of `SPE_TEST_SEEDS`, such as `100..200`, or else the usual ones.
fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("SPE_TEST_SEEDS") else { return usual };
    let (start, end) = range.split_once("..").expect("SPE_TEST_SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}
