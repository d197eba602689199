//! Core files: opened, and looked at.

#![no_main]

use spe_debug::internal::Debugger;
use spe_fuzz::debugged::converse;
use spe_fuzz::{begin_input, word};

const LOOK_AROUND: &str = "thread apply all -c backtrace full 5\ninfo threads\ninfo registers pc\ninfo spu dma\ninfo spu mailbox
info spu signal\ninfo spu event\nx/40x 0x10000000\nx/2i $pc\ninfo program\nprint work(1, 2, 3)\nnext\nreverse-step\nreturn\n";

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    begin_input();
    match Debugger::of_core_file(file) {
        Ok(debugger) => converse(debugger, LOOK_AROUND),
        Err(error) => word(error),
    }
});
