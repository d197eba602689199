//! What an editor sends. The first byte chooses the program, whatever a `launch` names, and whether it is
//! already stopped in `main`. Each line is a command, a space and its arguments.

#![no_main]

use spe_debug::internal::DapServer;
use spe_fuzz::debugged::{Discard, debugger, framed_lines, program};
use spe_fuzz::{begin_input, word};

const TO_MAIN: &[u8] = br#"initialize {}
launch {"program": "program"}
setFunctionBreakpoints {"breakpoints": [{"name": "main"}]}
configurationDone {}
"#;

fn frame(line: &[u8]) -> Vec<u8> {
    let line = String::from_utf8_lossy(line);
    let (command, arguments) = line.split_once(' ').unwrap_or((&line, "{}"));
    let body = format!(r#"{{"seq":1,"type":"request","command":"{command}","arguments":{arguments}}}"#);
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    begin_input();
    if let Some((&choice, requests)) = input.split_first() {
        let (image, spes) = program(choice);
        let requests = [if choice < 0x80 { TO_MAIN } else { &[] }, requests].concat();
        let server = DapServer::launching(|_| Ok(debugger(image, spes)));
        server.serve(framed_lines(&requests, frame), Discard).unwrap_or_else(word);
    }
});
