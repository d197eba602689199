//! Assembly text. What assembles must load, and must not depend on how an editor saved it.

#![no_main]

use spe_fuzz::{begin_input, word};
use spe_isa::{AsmOptions, Cpu, assemble_with};
use spe_sim::Image;

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    begin_input();
    let options = AsmOptions::new("input.s", Cpu::Edp);
    let program = match assemble_with(source, &options) {
        Ok(program) => program,
        Err(error) => return word(error),
    };
    match Image::from_bytes(&program.elf()) {
        Ok(image) => word(image.site(image.entry(), None)),
        Err(error) => assert!(program.memory().is_empty(), "{error}"),
    }
    if source.is_ascii() && !source.contains(&b'\r') {
        let from_windows = format!("\u{feff}{}", String::from_utf8_lossy(source).replace('\n', "\r\n"));
        assert!(assemble_with(from_windows.as_bytes(), &options).unwrap().memory() == program.memory());
    }
});
