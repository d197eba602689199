//! The time that DMA takes, and SPEs that affect each other.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use ppu_host::session::Session;
use spe_sim::{FileAccess, StandardHost, StandardStreams, Stop, System};
use spe_tools::internal::Format;

use crate::{image, looping, run, run_all};

/// The cycles that `source` takes, and then a wait for `tags`.
fn until_done(source: &str, tags: u32) -> u64 {
    run(&format!("{source}; await {tags}")).cycles()
}

/// The cycles of a list of two elements, with `first` for the size of one and 2048 for the other.
fn list(first: u32, between: &str) -> u64 {
    let fill = "lqr $9, list; fsmbi $8, 0x0f0f; shufb $7, $3, $3, $6; selb $9, $9, $7, $8; stqr $9, list";
    let source = format!(
        "ila $6, 0x10203; {fill}; ila $9, list; transfer GETL, 16, 0, $9; {between}
         .data; .balign 16; list: .long {first:#x}, 0, 2048, 0; .text"
    );
    until_done(&source, 1)
}

#[test]
fn a_transfer_takes_a_fixed_time_and_18_cycles_for_each_line_that_it_touches() {
    let get =
        |offset: u32, size: u32| until_done(&format!("ai $9, $3, {offset}; transfer GET, {size}, 0, $9"), 1);
    assert!((298..320).contains(&get(0, 128)), "{}", get(0, 128));
    assert_eq!(
        [get(0, 16), get(16, 128), get(0, 16384)].map(|cycles| cycles - get(0, 128)),
        [0, 18, 127 * 18]
    );
}

#[test]
fn queued_transfers_overlap_their_fixed_time_unless_they_are_ordered() {
    let one = until_done("transfer GET, 1024", 1);
    assert_eq!(until_done("transfer GET, 1024; transfer PUT, 1024", 1), one + 8 * 18);
    let in_turn = one + 280 + 8 * 18;
    assert_eq!(until_done("transfer GET, 1024; transfer PUTF, 1024", 1), in_turn);
    assert_eq!(until_done("transfer GET, 1024; transfer GETB, 0; transfer PUT, 1024", 1), in_turn);
    for barrier in ["QUEUE_BARRIER", "MFCEIEIO", "MFCSYNC"] {
        let source = format!("transfer GET, 1024; transfer {barrier}, 0, 2; transfer PUT, 1024, 1");
        assert_eq!(until_done(&source, 2), in_turn, "{barrier}");
    }
    assert_eq!(until_done("transfer GET, 1024; transfer PUTF, 1024, 1", 2), one + 8 * 18);
}

#[test]
fn computing_hides_a_transfer() {
    let run = run(&format!("transfer GET, 16384; {}; await", looping(200, "nop")));
    assert_eq!(run.stall("dma"), 0);
}

#[test]
fn a_full_queue_holds_the_spu_back() {
    let stall = |commands| run(&looping(commands, "transfer GET, 16384")).stall("dma");
    assert_eq!(stall(16), 0);
    assert!(stall(20) > 3 * 128 * 18);
}

#[test]
fn a_list_takes_the_time_of_its_elements_and_starts_again_after_a_stall() {
    assert_eq!(list(2048, "") - list(1024, ""), 8 * 18);
    let stalled = list(0x8000_0800, "rdch $9, $MFC_RdListStallStat; channel $MFC_WrListStallAck, 0");
    assert!((290..300).contains(&(stalled - list(2048, ""))), "{stalled}");
}

#[test]
fn atomic_commands_stall_the_read_of_their_status() {
    let status = "rdch $9, $MFC_RdAtomicStat";
    assert_eq!(
        run(&format!("transfer GETLLAR, 128; {status}; transfer PUTLLC, 128; {status}")).stall("atomic"),
        279 + 139
    );
}

#[test]
fn spes_share_memory_fairly_and_the_same_way_every_time() {
    let stream = looping(100, "transfer GET, 16384; await");
    let [first, again, seeded] = ["", "", "--seed 5"].map(|options| run_all(options, &[stream.as_str(); 4]));
    for spe in first.json()["spes"].as_array().unwrap() {
        assert!(spe["cycles"].as_u64().unwrap().abs_diff(4 * 100 * 128 * 18) < 10_000, "{spe}");
    }
    assert_eq!(first.report(Format::Json), again.report(Format::Json));
    assert_eq!(first.report(Format::Json), seeded.report(Format::Json));
}

#[test]
fn a_signal_arrives_when_its_sender_has_got_that_far() {
    let sender = format!("{}; signal; await", looping(5000, "nop"));
    for receiver in ["rdch $9, $SPU_RdSigNotify1", "poll: rchcnt $9, $SPU_RdSigNotify1; brz $9, poll"] {
        let spes = &run_all("", &[receiver, &sender]).json()["spes"];
        let [received, sent] = [0, 1].map(|spe| spes[spe]["cycles"].as_u64().unwrap());
        assert!(sent > 100_000 && received.abs_diff(sent) < 50, "{receiver}: {received} and {sent}");
    }
}

#[test]
fn an_spe_that_starts_later_joins_the_others_time_and_counts_only_its_own() {
    let session = Session::profiling(&Default::default()).unwrap();
    let system = System::new(session.options());
    let counts = [(); 2].map(|()| {
        let mut spe = system.create_spe().unwrap();
        session.attach(&mut spe);
        spe.load(&image(&looping(100, "nop"))).unwrap();
        assert!(matches!(spe.run(), Stop::Exit(0)));
        session.count_cycles(&mut spe).cycles()
    });
    assert_eq!(counts[0], counts[1]);
    assert!(
        session
            .profile(Format::Json)
            .unwrap()
            .contains(&format!(r#""cycles":{},"dma_bytes""#, 2 * counts[0]))
    );
}

#[test]
fn an_spe_that_the_host_starts_during_anothers_run_joins_it() {
    let session = Session::profiling(&Default::default()).unwrap();
    let system = System::new(session.options());
    let [mut endless, mut brief] = ["wrch $SPU_WrOutMbox, $3; again: br again", "nop"].map(|source| {
        let mut spe = system.create_spe().unwrap();
        session.attach(&mut spe);
        spe.load(&image(source)).unwrap();
        spe
    });
    let handle = endless.handle();
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(matches!(endless.run(), Stop::Requested)));
        system.wait_until(None, || handle.read_outbound());
        assert!(matches!(brief.run(), Stop::Exit(0)));
        handle.request_stop();
    });
    assert_eq!(session.count_cycles(&mut brief).cycles(), 1);
}

#[test]
fn a_library_call_that_waits_for_another_spe_does_not_stop_it() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let call = |number: u32, block: &str| format!("stop 0x2101; .long {block} + ({number} << 24)");
    let slots = |words: [&str; 3]| words.map(|word| format!(".long {word}, 0, 0, 0")).join(";");
    let reads = format!(
        "{}; lqr $9, opened; stqr $9, to_read; wrch $SPU_WrOutMbox, $9; {}
         .data; .balign 16; opened: {}; to_read: {}; path: .asciz \"/dev/fd/{}\"; .text",
        call(15, "opened"),
        call(16, "to_read"),
        slots(["path", "0", "0"]),
        slots(["0", "0x8000", "1"]),
        reader.as_raw_fd(),
    );
    let session = Session::new(&"--timing".parse().unwrap()).unwrap();
    let system = System::new(session.options());
    let [mut reading, mut working] = [reads, looping(5000, "nop")].map(|source| {
        let mut spe = system.create_spe().unwrap();
        session.attach(&mut spe);
        spe.load(&image(&source)).unwrap();
        spe.enlist();
        spe
    });
    reading.set_library_host(Some(Arc::new(
        StandardHost::new(StandardStreams::Inherit, FileAccess::Everywhere).unwrap(),
    )));
    let handle = reading.handle();
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(matches!(reading.run(), Stop::Exit(0))));
        assert!(matches!(working.run(), Stop::Exit(0)));
        writer.write_all(b"!").unwrap();
    });
    let mut byte = [0];
    handle.read_ls(0x8000, &mut byte);
    assert_eq!(&byte, b"!");
}

#[test]
fn each_line_takes_two_requests_if_the_addresses_differ_within_their_lines() {
    for command in ["GET", "PUT"] {
        let cycles = |size: u32, ls: u32, ea: u32| {
            until_done(&format!("ai $9, $3, {ea}; transfer {command}, {size}, 0, $9, {}", 0x8000 + ls), 1)
        };
        let aligned = cycles(16384, 0, 0);
        let shifted = [(16, 0), (0, 16), (16, 16), (16, 32), (128, 0)].map(|(ls, ea)| cycles(16384, ls, ea));
        assert_eq!(shifted.map(|cycles| (cycles - aligned) / 18), [128, 128, 1, 129, 0]);
        assert_eq!(cycles(16, 16, 0), cycles(16, 0, 0));
    }
}

#[test]
fn a_short_list_element_shifts_those_after_it_within_their_lines() {
    assert_eq!(list(16, "") - list(128, ""), 16 * 18);
    let resume = "rdch $9, $MFC_RdListStallStat; channel $MFC_WrListStallAck, 0";
    assert_eq!(list(0x8000_0010, resume) - list(0x8000_0080, resume), 16 * 18);
}

#[test]
fn checking_changes_no_cycle_of_an_atomic_update() {
    let update = "1: transfer GETLLAR, 128; rdch $9, $MFC_RdAtomicStat
                     transfer PUTLLC, 128; rdch $9, $MFC_RdAtomicStat; brnz $9, 1b";
    let [plain, checked, seeded] =
        ["", "--check", "--seed 1"].map(|options| run_all(options, &[update; 2]).report(Format::Json));
    assert!(plain == checked && plain == seeded);
}

#[test]
fn many_small_transfers_take_the_same_cycles_on_both_engines_and_when_traced() {
    let work = "il $20, 60; 7: ai $20, $20, -1; brnz $20, 7b";
    let stream = looping(400, &format!("transfer GET, 128; transfer PUTF, 256, 1; {work}; await"));
    let folder = tempfile::tempdir().unwrap();
    let traced = format!("--trace {}", folder.path().join("trace.json").display());
    let [compiled, interpreted, traced] = ["", "--engine interp", &traced]
        .map(|options| run_all(options, &[stream.as_str(); 3]).report(Format::Json));
    assert_eq!(compiled, interpreted);
    assert_eq!(compiled, traced);
}
