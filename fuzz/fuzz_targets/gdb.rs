//! What a client of GDB's remote protocol sends. The first byte chooses the program; each line is a packet.

#![no_main]

use spe_debug::internal::GdbServer;
use spe_fuzz::begin_input;
use spe_fuzz::debugged::{Discard, debugger, framed_lines, program};

fn frame(packet: &[u8]) -> Vec<u8> {
    let checksum = packet.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte));
    [b"$", packet, format!("#{checksum:02x}").as_bytes()].concat()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    begin_input();
    if let Some((&choice, packets)) = input.split_first() {
        let (image, spes) = program(choice);
        GdbServer::start(debugger(image, spes))
            .unwrap()
            .serve(framed_lines(packets, frame), Discard)
            .unwrap();
    }
});
