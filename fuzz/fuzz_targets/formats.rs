//! The formats of `printf` and `scanf`, with their arguments and input.
//!
//! The input is a format, a zero byte, the text to scan, a zero byte, and the arguments' doublewords.

#![no_main]

use spe_fuzz::begin_input;
use spe_fuzz::caller::{BLOCK, C99, Caller, in_preferred_slot};
use spe_sim::FileAccess;

const SCANF: u8 = 38;
const SNPRINTF: u8 = 39;
const SSCANF: u8 = 41;

const ARGUMENTS: u32 = 0x400;
const FORMAT: u32 = 0x1_0000;
const TEXT: u32 = 0x2_0000;
const OUTPUT: u32 = 0x3_0000;
const ROOM: u32 = 100;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    begin_input();
    let mut parts = input.splitn(3, |&byte| byte == 0);
    let [format, text, values] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let caller = Caller::new(text, FileAccess::None);
    let call = |opcode, fixed: &[u64]| {
        caller.write_slots(ARGUMENTS, values.as_chunks().0.iter().map(|&bytes| u64::from_be_bytes(bytes)));
        caller.write_string(FORMAT, format);
        caller.write_string(TEXT, text);
        caller.write_slots(BLOCK, fixed.iter().copied().chain([ARGUMENTS, 0].map(in_preferred_slot)));
        caller.call(C99, opcode, BLOCK);
    };

    call(SNPRINTF, &[OUTPUT, ROOM, FORMAT].map(in_preferred_slot));
    let mut beyond = [0; 16];
    caller.spe.read_ls(OUTPUT + ROOM, &mut beyond);
    // Only `%n` may store anywhere else.
    assert!(beyond == [0; 16] || format.contains(&b'n'), "snprintf overran its buffer");

    call(SSCANF, &[TEXT, FORMAT].map(in_preferred_slot));
    call(SCANF, &[in_preferred_slot(FORMAT)]);
    caller.finish();
});
