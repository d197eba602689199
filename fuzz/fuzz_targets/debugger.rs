//! The debugger's commands and expressions. The first byte chooses the program, and the rest is typed.

#![no_main]

use spe_fuzz::begin_input;
use spe_fuzz::debugged::{converse, debugger, program};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    begin_input();
    if let Some((&choice, script)) = input.split_first() {
        let (image, spes) = program(choice);
        converse(debugger(image, spes), &String::from_utf8_lossy(script));
    }
});
