//! What `spu-std` offers.

use ppu_host::{Buffer, Error, FaultKind, Signal, Simulator, Stop, be, wait_all};
use sha2::{Digest, Sha256};
use spe_isa::{Class, Cpu, Op};
use spe_rt::{Float, Workers};

use crate::{assert_in_order, build, compile, folder, marked_line, printed, program, simulator, source};

#[test]
fn hello_world_is_under_4_kib() {
    let image = compile(&build("hello")).unwrap();
    assert!(spe_sim::Image::from_bytes(image.bytes()).unwrap().end() < 4096);
    let cell = simulator();
    assert_eq!(cell.load(&program("hello")).unwrap().run(()).unwrap(), Stop::Exit(0));
    assert_eq!(printed(&cell), "Hello from the SPU\n");
}

#[test]
fn vectors_compute_what_their_lanes_would() {
    simulator().load(&program("vectors")).unwrap().run(()).unwrap().success().unwrap();
}

#[test]
fn every_instruction_but_loads_stores_and_branches_has_an_intrinsic() {
    let text = std::fs::read_to_string(folder().join("../../spu-std/src/intrinsics.rs")).unwrap();
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let words: Vec<_> = code.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric())).collect();
    for spec in Op::ALL.iter().map(|op| op.spec()).filter(|spec| spec.exists_on(Cpu::Cell)) {
        let is_control = ["stop", "stopd", "sync", "dsync"].contains(&spec.mnemonic);
        let is_the_compilers = matches!(
            spec.class,
            Class::LoadStore | Class::Branch | Class::Hint | Class::EvenNop | Class::OddNop
        );
        assert_eq!(words.contains(&spec.mnemonic), is_control || !is_the_compilers, "{}", spec.mnemonic);
    }
}

#[test]
fn failures_reach_the_host_with_their_lines() {
    let (program, line) = (program("failures"), |mark| marked_line("failures", mark));
    let run = |choice: u64| {
        let cell = simulator();
        let outcome = cell.load(&program).unwrap().run((choice, &cell.buffer::<u8>(64).unwrap()));
        (outcome, printed(&cell), String::from_utf8(cell.take_stderr()).unwrap())
    };
    let fault = |choice| match run(choice) {
        (Err(Error::Fault { kind, report, .. }), stdout, stderr) => (kind, report, stdout, stderr),
        other => panic!("{other:?}"),
    };

    let (kind, report, _, stderr) = fault(0);
    let message = "index out of bounds: the len is 3 but the index is 7";
    assert_eq!((kind, stderr), (FaultKind::Abort, format!("panicked at {}:5:\n{message}\n", line("index"))));
    assert_in_order(
        &report,
        &["SPE 0 panicked at ", message, "--> ", &line("index"), "element", "called from", &line("call")],
    );
    assert_in_order(&fault(1).1, &["1.5 and Some(\"text\")"]);
    for choice in [2, 3] {
        let cell = Simulator::builder().capture_output().unchecked().build().unwrap();
        let error = cell.load(&program).unwrap().run(choice).unwrap_err().to_string();
        assert!(error.contains("stack") && printed(&cell).ends_with(" blocks\n") == (choice == 3), "{error}");
        assert_in_order(&run(choice).0.unwrap_err().to_string(), &["stack overflow", "in recurse"]);
    }
    assert_in_order(&fault(4).1, &["alignment", "--> ", &line("misaligned")]);
    assert_in_order(&fault(5).1, &[&line("list"), "do not fit the buffer"]);
    let (outcome, _, stderr) = run(6);
    assert_eq!((outcome.unwrap(), stderr.as_str()), (Stop::Exit(1), "Error: \"no such choice\"\n"));
}

#[test]
fn transfers_move_exactly_their_bytes_and_never_race() {
    let program = program("transfers");
    let run = |choice: u64, count: usize, length: usize| {
        let cell = simulator();
        let words: Buffer<be::U32> =
            cell.buffer_from(&Vec::from_iter((0..length as u32).map(be::U32::new))).unwrap();
        let spe = cell.load(&program).unwrap();
        spe.inbound().send(count as u32).unwrap();
        spe.run((choice, &words)).unwrap().success().unwrap();
        Vec::from_iter(words.to_vec().into_iter().map(u32::from))
    };
    for count in [0, 1, 7, 5000, 5001, 23_003] {
        let expected =
            (0..count as u32 + 9).map(|index| if index < count as u32 { 4 * index } else { index });
        assert!(run(0, count, count + 9).into_iter().eq(expected), "{count}");
    }
    let sum = (0..50).sum::<u32>() as u8;
    let filled = run(1, 203, 60);
    assert_eq!(filled[49..52], [u32::from_be_bytes([sum; 4]), u32::from_be_bytes([sum, sum, sum, 50]), 51]);
    assert_eq!(run(2, 0, 33)[24..], [4, 5, 6, 7, 0, 1, 2, 3, 32]);
    assert_eq!(run(3, 0, 20)[..13], [16, 17, 18, 19, 0, 1, 2, 3, 8, 9, 10, 11, 12]);

    let cell = simulator();
    let words = cell.buffer::<be::U32>(32).unwrap();
    let spes = [(); 4].map(|()| cell.load(&program).unwrap());
    for spe in &spes {
        spe.inbound().send(400).unwrap();
        spe.start((4, &words)).unwrap();
    }
    wait_all(&spes, None).unwrap().into_iter().try_for_each(Stop::success).unwrap();
    assert_eq!(words.to_vec()[4..7], [0, 400, 0]);

    let [first, second] = [(); 2].map(|()| cell.context().map_registers().load(&program).unwrap());
    for (spe, peer) in [(&first, &second), (&second, &first)] {
        spe.inbound().send(77).unwrap();
        spe.start((
            5,
            spe.connect(peer)
                .unwrap()
                .signal(if spe.id() == first.id() { Signal::One } else { Signal::Two })
                .unwrap(),
        ))
        .unwrap();
    }
    first.signal(Signal::One, 10).unwrap();
    assert!(matches!([&first, &second].map(|spe| spe.outbound().recv().unwrap()), [12 | 77, 77]));
    wait_all([&first, &second], None).unwrap();
}

#[test]
fn a_transfer_that_could_race_does_not_compile() {
    for name in ["misuse", "misuse_of_sizes"] {
        let text = source(name);
        let mut expected: Vec<_> = text
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((number, line.split_once(" // ")?.1)))
            .collect();
        let report = compile(build(name).cargo_flag("--features=misuse")).unwrap_err().to_string();
        let errors: Vec<_> = report.split("\nerror").collect();
        assert!(expected.len() >= 3);
        expected.retain(|(number, message)| {
            // An error in a constant points only to the library.
            let place = if name == "misuse" { format!("{name}.rs:{number}:") } else { String::new() };
            !errors.iter().any(|error| error.contains(message) && error.contains(&place))
        });
        assert!(expected.is_empty(), "{expected:?} are not in {report}");
    }
}

#[test]
fn workers_run_functions_and_loops_by_name() {
    let cell = simulator();
    let mut workers = Workers::new(&cell, &program("offloaded"), 3).unwrap();
    for length in [1, 1001, 50_003] {
        let x = cell.buffer_from(&Vec::from_iter((0..length).map(|index| Float::new(index as f32)))).unwrap();
        let y = cell.buffer_from(&vec![Float::new(1.0); length]).unwrap();
        workers.run_loop("saxpy", &Float::new(2.0), (&x, &y)).unwrap();
        assert!(y.to_vec().into_iter().eq((0..length).map(|index| 2.0 * index as f32 + 1.0)));

        let (bytes, numbers) =
            (cell.buffer_from(&vec![9u8; length]).unwrap(), cell.buffer::<be::U32>(length).unwrap());
        workers.run_loop("number", &(), (&bytes, &numbers)).unwrap();
        assert!(numbers.to_vec().into_iter().eq((0..length as u32).map(|index| 256 * index + 9)));
    }
    let counter = workers.share(&cell.buffer::<be::U32>(32).unwrap()).unwrap();
    workers.run("count", &counter).unwrap();
    assert_eq!(printed(&cell), "3 of 3\n");
    assert_in_order(
        &workers.run("fail", &()).unwrap_err().to_string(),
        &["offloaded.rs", "the second fails", "in worker 1"],
    );
}

#[test]
fn a_hash_a_compressor_and_a_parser_from_the_registry_agree_with_the_host() {
    let image = compile(build("registry").cargo_flag("--features=registry")).unwrap();
    let row = |index: i64| {
        format!(
            r#"{{"id": {}, "name": "é\n{index}", "ok": [true, null, {}]}}"#,
            -index << 40,
            index as f64 / 7.0
        )
    };
    let text = format!("[{}]", Vec::from_iter((0..30).map(row)).join(", "));
    let cell = simulator();
    let deflated = cell.buffer_from(&miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 9)).unwrap();
    let spe = cell.load(&ppu_host::Program::from_bytes(image.bytes()).unwrap()).unwrap();
    spe.run((&deflated, deflated.len() as u64)).unwrap().success().unwrap();
    let parsed: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(printed(&cell), format!("{:x}\n{parsed}\n", Sha256::digest(&text)));
}
