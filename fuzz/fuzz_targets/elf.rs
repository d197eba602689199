//! Executables and their debug data: read, described, profiled and debugged.

#![no_main]

use std::hint::black_box;
use std::sync::LazyLock;

use ppu_host::session::{Session, SimulatorArgs};
use spe_abi::image::SymbolKind;
use spe_fuzz::debugged::{converse, debugger};
use spe_fuzz::{begin_input, word};
use spe_sim::{Image, Start, System};
use spe_tools::internal::Format;

const LOOK_AROUND: &str = "backtrace full 5\ninfo frame\nstep\nnext\ninfo locals\ninfo line\nup\ninfo args\n";

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    begin_input();
    match Image::from_bytes(file) {
        Ok(image) => {
            describe(&image);
            // The length chooses, so that one input costs one of the two.
            if file.len() % 4 == 1 { profile(&image) } else { converse(debugger(&image, 1), &script(&image)) }
        }
        Err(error) => word(error),
    }
});

fn describe(image: &Image) {
    black_box(image.convention());
    for section in image.sections().iter().take(64) {
        black_box(image.section_data(&section.name));
    }
    for symbol in image.symbols().iter().take(64) {
        word(image.site(symbol.address.wrapping_add(symbol.size / 2), symbol.overlay));
    }
}

fn profile(image: &Image) {
    static OPTIONS: LazyLock<SimulatorArgs> = LazyLock::new(SimulatorArgs::default);
    let session = Session::profiling(&OPTIONS).unwrap();
    let mut spe = System::new(session.options()).create_spe().unwrap();
    session.attach(&mut spe);
    if let Err(error) = spe.load(image) {
        return word(error);
    }
    spe.start(Start::Argv(&[b"program"])).unwrap();
    spe.set_budget(Some(500));
    word(spe.run().report(&spe.view()));
    for format in [Format::Listing, Format::Json, Format::Html, Format::Folded, Format::Lcov] {
        black_box(session.profile(format));
    }
}

/// Commands that stop in the program's functions and print its variables.
fn script(image: &Image) -> String {
    let names = |kind| {
        let symbols = image.symbols().iter().filter(move |symbol| symbol.kind == kind);
        symbols
            .map(|symbol| &symbol.name)
            .filter(|name| !name.starts_with('_') && !name.contains('\n'))
            .take(5)
    };
    let mut script = String::from("info functions\ninfo variables\ninfo sources\n");
    script.extend(names(SymbolKind::Function).map(|name| format!("tbreak {name}\n")));
    script += &format!("run\n{LOOK_AROUND}list\ncontinue\n{LOOK_AROUND}disassemble /s $pc,+32\n");
    script
        .extend(names(SymbolKind::Object).map(|name| format!("print {name}\nptype {name}\nprint *{name}\n")));
    script + "down\nfinish\n"
}
