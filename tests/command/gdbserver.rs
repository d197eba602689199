//! `spe gdbserver`, under a client that speaks as spu-gdb does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::Folder;

/// Counts to 3 in `$3`, storing each value at 0x100, and exits with status 7.
const COUNTER: &str = "il $3, 0; 1: ai $3, $3, 1; stqa $3, 0x100; ceqi $4, $3, 3; brz $4, 1b; stop 0x2007";

struct Client {
    server: Child,
    input: Box<dyn BufRead>,
    output: Box<dyn Write>,
    /// What the server has sent for GDB's console.
    console: String,
    _folder: Folder,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn framed(body: &[u8]) -> Vec<u8> {
    [b"$", body, b"#", hex(&[body.iter().fold(0, |sum, byte| byte.wrapping_add(sum))]).as_bytes()].concat()
}

impl Client {
    fn new(source: &str, options: &str) -> Client {
        let macros = include_str!("../../spe-sim/tests/machine/macros.s");
        let folder = Folder::with(&format!("{macros}\n_start: {source}"));
        folder.write("data", "0123456789abcdef");
        let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
        command.args(["gdbserver", "p.s"]).args(options.split_whitespace()).current_dir(&folder.0);
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (input, output) = (BufReader::new(server.stdout.take().unwrap()), server.stdin.take().unwrap());
        Client {
            server,
            input: Box::new(input),
            output: Box::new(output),
            console: String::new(),
            _folder: folder,
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.output.write_all(bytes).unwrap();
    }

    fn byte(&mut self) -> u8 {
        let mut byte = [0];
        self.input.read_exact(&mut byte).unwrap();
        byte[0]
    }

    fn send(&mut self, packet: impl AsRef<[u8]>) {
        self.write(&framed(packet.as_ref()));
        assert_eq!(self.byte(), b'+');
    }

    fn receive(&mut self) -> Vec<u8> {
        let mut packet = Vec::new();
        self.input.read_until(b'#', &mut packet).unwrap();
        packet.extend([self.byte(), self.byte()]);
        let body = &packet[1..packet.len() - 3];
        assert_eq!(packet, framed(body));
        match body {
            [b'O', digits @ ..] if digits != b"K" => {
                let byte = |pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap();
                self.console.extend(digits.chunks(2).map(byte).map(char::from));
                self.receive()
            }
            _ => body.into(),
        }
    }

    fn ask(&mut self, packet: &str) -> String {
        self.send(packet);
        self.receive().into_iter().map(char::from).collect()
    }

    /// Each line is a packet, ` -> ` and its reply.
    #[track_caller]
    fn expect(&mut self, exchanges: &str) {
        for line in exchanges.lines() {
            let (packet, reply) = line.trim().split_once(" ->").unwrap();
            assert_eq!(self.ask(packet), reply.trim(), "{packet}");
        }
    }

    /// Hangs up. Gives the server's status and standard error.
    fn leave(self) -> (i32, String) {
        drop(self.output);
        let output = self.server.wait_with_output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }
}

#[test]
fn the_opening_of_gdb_6_8_is_answered() {
    let mut gdb = Client::new(COUNTER, "");
    assert!(gdb.ask("qSupported").contains(";qXfer:spu:read+;qXfer:spu:write+"));
    gdb.expect(
        "? -> T05thread:01;
         Hc-1 -> OK
         qC -> QC1
         qOffsets ->
         Hg0 -> OK
         qSymbol:: ->
         vCont? -> vCont;c;C;s;S
         X8000000000000100,0: -> OK",
    );
    let registers = gdb.ask("g");
    assert_eq!((registers.len(), &registers[32..40]), (2 * 2056, "0003fff0"));
    gdb.expect("vCont;c -> W07");
    assert_eq!(gdb.leave(), (7, String::new()));
}

#[test]
fn a_breakpoint_is_reported_just_past_itself_and_leaves_memory_alone() {
    let mut gdb = Client::new(COUNTER, "");
    let code = gdb.ask("m8,4");
    gdb.expect(&format!(
        "Z0,8,4 -> OK
         c -> T05thread:01;
         p81 -> 0000000c
         m8,4 -> {code}
         P81=00000008 -> OK
         p81 -> 00000008
         z0,8,4 -> OK
         Z0,c,4 -> OK
         vCont;c:1 -> T05thread:01;
         p81 -> 00000010
         m100,4 -> 00000001
         z0,c,4 -> OK
         s -> T05thread:01;
         p81 -> 00000010
         c -> W07"
    ));
}

#[test]
fn a_breakpoint_may_also_be_written_to_memory() {
    let mut gdb = Client::new(COUNTER, "");
    let code = gdb.ask("m8,4");
    gdb.expect(&format!(
        "M8,4:00003fff -> OK
         c -> T05thread:01;
         p81 -> 0000000c
         M8,4:{code} -> OK
         P81=00000008 -> OK
         c -> W07"
    ));
}

#[test]
fn registers_and_memory_can_be_changed_and_addresses_wrap() {
    let mut gdb = Client::new("a $3, $9, $10; lqa $4, 0x100; stop 0x3fff; stop 0x2000", "");
    let mut registers = gdb.ask("g");
    registers.replace_range(9 * 32..9 * 32 + 8, "00000020");
    gdb.expect(&format!(
        "G{registers} -> OK
         Pa=00000003000000000000000000000001 -> OK
         X40100,2:a}}\x03 -> OK
         c -> T05thread:01;
         p3 -> 00000023000000000000000000000001
         p4 -> 61230000000000000000000000000000
         m8000000000040100,2 -> 6123"
    ));
}

#[test]
fn a_watchpoint_stops_at_a_store_and_at_a_get_which_it_names() {
    let source = "rotqbyi $3, $4, 4; stqa $3, 0x1000; dma GET, 0x1000, 0, 16, 3; wait 8; stop 0x2000";
    let mut gdb = Client::new(source, "--argp data");
    gdb.expect("Z2,1000,4 -> OK\nc -> T05thread:01;watch:1000;\np81 -> 00000008");
    assert_eq!(gdb.console, "");
    gdb.expect("c -> T05thread:01;watch:1000;\nm1000,2 -> 3031\nz2,1000,4 -> OK\nc -> W00");
    assert!(gdb.console.contains("get of 16 bytes") && gdb.console.contains("(tag 3), issued at p.s:"));
}

#[test]
fn execution_goes_backward() {
    Client::new(COUNTER, "").expect(
        "Z0,14,4 -> OK
         c -> T05thread:01;
         P81=00000014 -> OK
         bs -> T05thread:01;
         p81 -> 00000010
         Z0,8,4 -> OK
         bc -> T05thread:01;
         p81 -> 00000008
         m100,4 -> 00000002
         z0,8,4 -> OK
         bc -> T05thread:01;replaylog:begin;",
    );
}

#[test]
fn faults_and_findings_are_explained_and_become_signals() {
    for (source, signal, part) in [
        (".long 0x00800000", "04", "invalid instruction"),
        ("heqi $0, 0", "06", "halted"),
        ("dma GET, 0x1008, 0", "0a", "DMA alignment error"),
        ("dma GET, 0x1000, 0; wait", "0b", "DMA to a bad address"),
        ("rdch $3, $SPU_RdInMbox", "11", "deadlock"),
        ("rdch $3, $MFC_LSA; stop 0x2000", "11", "channel misuse"),
    ] {
        let mut gdb = Client::new(source, "--check");
        gdb.expect(&format!("c -> T{signal}thread:01;"));
        assert!(gdb.console.starts_with("error: ") && gdb.console.contains(part), "{}", gdb.console);
    }
    let mut gdb = Client::new("heqi $0, 0", "");
    gdb.expect("c -> T06thread:01;\nC06 -> W7d");
    assert_eq!(gdb.leave().0, 125);
}

#[test]
fn flags_that_the_jit_has_not_kept_are_refused_with_a_warning() {
    let source =
        "ila $3, 200000; fsmbi $4, 0x7777; 1: fm $5, $4, $4; a $6, $6, $5; ai $3, $3, -1; brnz $3, 1b; stopd";
    let read = "qXfer:spu:read:0/fpcr:0,10";
    for engine in ["interp", "jit"] {
        let mut gdb = Client::new(source, &format!("--engine {engine}"));
        gdb.expect("c -> T05thread:01;");
        let is_refused = gdb.ask(read) == "E01";
        let zeroes = "\0".repeat(16);
        assert_eq!(gdb.ask(&format!("qXfer:spu:write:0/fpcr:0:{zeroes}")), "10");
        assert_eq!(gdb.ask(read), format!("l{zeroes}"));
        assert_eq!([is_refused, gdb.leave().1.contains("--engine interp")], [engine == "jit"; 2]);
    }
}

#[test]
fn the_annexes_show_the_channels_and_consume_nothing() {
    let source = "rotqbyi $3, $4, 4; set $SPU_WrEventMask, 0x10; dma GET, 0x1000, 0, 16, 3; 1: br 1b";
    let mut gdb = Client::new(source, "--argp data --mbox 0x23 --dma late");
    (0..24).for_each(|_| gdb.expect("s -> T05thread:01;"));
    let read = |gdb: &mut Client, name: &str| gdb.ask(&format!("qXfer:spu:read:0/{name}:0,1000"));
    gdb.expect("qXfer:spu:write:0/signal2:0:abcd -> 4\nqXfer:spu:write:0/srr0:0:0x120 -> 5");
    for _ in 0..2 {
        let names =
            ["lslr", "srr0", "event_mask", "signal1", "signal2", "signal2_type", "wbox_info", "mbox_info"];
        let expected = ["l0x3ffff\n", "l0x120\n", "l0x10\n", "l", "labcd", "l0x0\n", "l\0\0\0}\x03", "l"];
        assert_eq!(names.map(|name| read(&mut gdb, name)), expected);
    }
    gdb.expect(
        "qXfer:spu:read:0/lslr:2,2 -> m3f\nqXfer:spu:read:1/lslr:0,9 -> E01\nqXfer:spu:read:0/x:0,9 -> E01",
    );
    assert_eq!(read(&mut gdb, "proxydma_info").len(), 1 + 24 + 8 * 32);
    gdb.send("qXfer:spu:read:0/dma_info:28,20");
    let entry = ["0000000803000000", "0000000010000000", "0400008003000000", "0000800000000000"].concat();
    assert_eq!(hex(&gdb.receive()[1..]), entry);
}

#[test]
fn each_spe_is_a_thread() {
    let mut gdb = Client::new("nop; lnop; 1: br 1b", "--spes 2 --seed 1");
    gdb.expect(&format!(
        "qfThreadInfo -> m01,02
         qThreadExtraInfo,2 -> {}
         Hg2 -> OK
         p80 -> 00000001
         M100,1:55 -> OK
         Hg1 -> OK
         m100,1 -> 00
         T2 -> OK
         T3 -> E01
         vCont;s:2;c -> T05thread:02;
         p81 -> 00000004
         m100,1 -> 55",
        hex(b"SPE 1")
    ));
}

#[test]
fn ctrl_c_stops_the_program_and_hanging_up_ends_it() {
    let mut gdb = Client::new("1: br 1b", "");
    gdb.send("c");
    gdb.write(b"\x03");
    assert_eq!(gdb.receive(), b"T02thread:01;");
    gdb.send("c");
    assert_eq!(gdb.leave(), (0, String::new()));
}

#[test]
fn after_detaching_the_program_runs_on_and_its_output_stays_out_of_the_protocol() {
    let source =
        "stop 0x2100; .int 25 << 24 | 16; stop 0x2007; .org 16; .int text, 0, 0, 0; text: .asciz \"hello\"";
    let mut gdb = Client::new(source, "");
    gdb.expect("Z0,8,4 -> OK\nD -> OK");
    assert_eq!(gdb.leave(), (7, "hello\n".into()));
    let mut gdb = Client::new(source, "");
    gdb.send("k");
    assert_eq!(gdb.leave(), (0, String::new()));
}

#[test]
fn a_port_is_on_loopback() {
    let mut gdb = Client::new(COUNTER, "--listen 0");
    let mut line = String::new();
    BufReader::new(gdb.server.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    let port: u16 = line.trim().strip_prefix("Listening on 127.0.0.1:").unwrap().parse().unwrap();
    let (status, _, errors) = Folder::with(COUNTER).spe(&format!("gdbserver p.s --listen {port}"));
    assert!(status == 126 && errors.starts_with("error: cannot listen on 127.0.0.1:"), "{errors}");
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    (gdb.input, gdb.output) = (Box::new(BufReader::new(stream.try_clone().unwrap())), Box::new(stream));
    gdb.expect("c -> W07");
    assert_eq!(gdb.leave().0, 7);
}

#[test]
fn bad_packets_are_refused_and_the_session_goes_on() {
    let mut gdb = Client::new(COUNTER, "");
    for damaged in [b"noise$g#00".to_vec(), framed(&[b'g'; 100_000])] {
        gdb.write(&damaged);
        assert_eq!(gdb.byte(), b'-');
    }
    let refused =
        "m0,ffffffffff mffffffffffffffff,10 m0 G00 Hg-1 P3=00 Z0,2,4 Z2,0,ffffff vCont;t qXfer:spu:read";
    refused.split(' ').for_each(|packet| assert!(gdb.ask(packet).starts_with('E'), "{packet}"));
    gdb.expect("p81 -> 00000000");
    gdb.write(b"-");
    assert_eq!(gdb.receive(), b"00000000");

    // Every shortening of some valid packets, and every change of one byte to a separator or an extreme digit.
    let valid = "m100,10 M100,2:abcd X100,1:a p81 P80=00000000 Z0,8,4 z0,8,4 Z3,100,4 z3,100,4 Hg1 Hc1 T1 \
                 qThreadExtraInfo,1 qXfer:spu:read:0/decr:0,f qXfer:spu:write:0/fpcr:0:}";
    for packet in valid.split(' ').map(str::as_bytes) {
        for place in 1..packet.len() {
            let changed =
                b",:;-}f0\xff".map(|byte| [&packet[..place], &[byte], &packet[place + 1..]].concat());
            for packet in changed.into_iter().chain([packet[..place].into()]) {
                gdb.send(packet);
                gdb.receive();
            }
        }
    }
    gdb.expect("qC -> QC1");
    assert_eq!(gdb.leave(), (0, String::new()));
}

#[test]
fn no_thread_misses_a_breakpoint_while_another_steps_past_it() {
    // In about one run of ten without a seed, a thread's exit is reported during another's step.
    for options in ["--spes 3"; 30].into_iter().chain(["--spes 3 --seed 4"]) {
        let mut gdb = Client::new(COUNTER, options);
        let mut hits = 0;
        gdb.expect("Z0,8,4 -> OK");
        while let Some(thread) = gdb.ask("vCont;c").strip_prefix("T05thread:") {
            let thread = thread.trim_end_matches(';');
            gdb.expect(&format!(
                "p81 -> 0000000c
                 P81=00000008 -> OK
                 z0,8,4 -> OK
                 Z0,c,4 -> OK
                 vCont;c:{thread} -> T05thread:{thread};
                 P81=0000000c -> OK
                 z0,c,4 -> OK
                 Z0,8,4 -> OK"
            ));
            hits += 1;
        }
        assert_eq!((hits, gdb.leave().0), (9, 7));
    }
}

#[test]
fn the_others_stop_when_a_thread_that_runs_alone_exits() {
    Client::new(COUNTER, "--spes 2").expect("vCont;c:1 -> T02thread:02;\np81 -> 00000000\nc -> W07");
}
