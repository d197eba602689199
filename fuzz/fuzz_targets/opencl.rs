//! Preprocessed OpenCL C, through the pass that turns it into C.

#![no_main]

use spe_build::internal::translate_one;
use spe_fuzz::begin_input;

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    begin_input();
    let _ = std::hint::black_box(translate_one(String::from_utf8_lossy(source).into_owned()));
});
