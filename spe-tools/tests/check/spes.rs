//! Transfers of different SPEs, and what orders them.

use spe_sim::Stop;
use spe_tools::internal::note_start;

use crate::{Machine, assert_one};

const RACE: &str = "transfers of two SPEs overlap in main storage";
const PUT: &str = "dma PUT, a, 0, 512";
const GET: &str = "dma GET, a, 0, 512; wait";
const AWAIT_SIGNAL: &str = "rdch $9, $SPU_RdSigNotify1";

fn signal(fence: &str) -> String {
    format!("dma SNDSIG + {fence}, b + 12, 0x1400c, 4, 0, $5")
}

fn schedules() -> impl Iterator<Item = String> {
    (1..=8).map(|seed| format!("--seed {seed}")).chain([String::new()])
}

#[track_caller]
fn assert_ordered(sources: &[&str]) {
    for options in schedules() {
        assert_eq!(Machine::new(&options, sources).run_together().join("\n"), "", "{options}");
    }
}

#[track_caller]
fn assert_races(sources: &[&str]) {
    schedules().for_each(|options| assert_one(&Machine::new(&options, sources).run_together(), &[RACE]));
}

#[test]
fn spes_that_never_synchronise_may_share_only_what_both_read() {
    let put = &format!("{PUT}; wait");
    assert_races(&[put, put]);
    assert_races(&[put, GET]);
    assert_ordered(&[GET, GET]);
    assert_ordered(&[put, "dma PUT, a, 512, 512; wait"]);
}

#[test]
fn a_signal_orders_what_was_awaited_or_fenced_before_it() {
    let reader = &format!("{AWAIT_SIGNAL}; {GET}");
    assert_ordered(&[&format!("{PUT}; wait; {}; wait", signal("0")), reader]);
    assert_ordered(&[&format!("{PUT}; {}; wait", signal("FENCE")), reader]);
    assert_races(&[&format!("{PUT}; {}; wait", signal("0")), reader]);
}

#[test]
fn happens_before_passes_through_a_third_spe_and_through_a_mailbox() {
    let middle = format!("{AWAIT_SIGNAL}; dma PUT, b + 12, 0x400c, 4, 0, $5; wait");
    let last = format!("rdch $9, $SPU_RdInMbox; {GET}");
    assert_ordered(&[&format!("{PUT}; {}; wait", signal("FENCE")), &middle, &last]);
}

#[test]
fn a_flag_in_main_storage_or_local_store_orders_what_was_fenced_before_it() {
    let writer = |flag: &str| format!("stqa $3, b; {PUT}; dma {flag}; wait");
    let poll = |fetch: &str| format!("1: {fetch}; lqa $9, b; brz $9, 1b; {GET}");
    let by_get = &poll("dma GET, b, 1024, 16; wait");
    assert_ordered(&[&writer("PUT + FENCE, b, 1024, 16"), by_get]);
    assert_races(&[&writer("PUT, b, 1024, 16"), by_get]);
    assert_ordered(&[
        &writer("PUTQLLUC, b, 1024"),
        &poll("dma GETLLAR, b, 1024; rdch $9, $MFC_RdAtomicStat"),
    ]);
    let in_local_store = format!("1: lqa $9, 0x8000; brz $9, 1b; {GET}");
    assert_ordered(&[&writer("PUT + FENCE, b, 0x8000, 16, 0, $4"), &in_local_store]);
}

#[test]
fn a_lock_orders_what_is_awaited_inside_it() {
    let status = "rdch $9, $MFC_RdAtomicStat";
    let acquire = format!(
        "1: dma GETLLAR, b, 1024; {status}; lqa $9, b; brnz $9, 1b; stqa $3, b; dma PUTLLC, b, 1024; {status}; brnz $9, 1b"
    );
    let release = format!("il $9, 0; stqa $9, b; dma PUTLLUC, b, 1024; {status}");
    let right = &format!("{acquire}; {GET}; {PUT}; wait; {release}");
    assert_ordered(&[right, right, right]);
    let early = &format!("{acquire}; {PUT}; {release}; wait");
    assert_races(&[early, early]);
}

#[test]
fn a_reply_retires_the_put_that_it_answers() {
    let receiver = &format!("{AWAIT_SIGNAL}; {}; wait", signal("0"));
    assert_ordered(&[&format!("{PUT}; {}; {AWAIT_SIGNAL}; stqa $3, a", signal("FENCE")), receiver]);
    let unfenced = format!("{PUT}; {}; {AWAIT_SIGNAL}; stqa $3, a; wait", signal("0"));
    assert_one(&Machine::new("", &[&unfenced, receiver]).run_together(), &["a store", "put of 512"]);
}

#[test]
fn a_host_may_order_spes_by_a_start_a_mailbox_or_a_pointer() {
    // The second SPE runs after the first has ended, but may have been started before.
    let run = |first_of_second: &str, started_together: bool, shared: bool| {
        let mut machine = Machine::new("", &[&format!("{PUT}; wait"), &format!("{first_of_second}; {GET}")]);
        if started_together {
            machine.spes.iter_mut().for_each(note_start);
        }
        if shared {
            machine.session.note_shared_local_store(1);
        }
        assert!(machine.spes[1].handle().write_inbound(1));
        assert!(machine.spes.iter_mut().all(|spe| matches!(spe.run(), Stop::Exit(0))));
        machine.findings().len()
    };
    assert_eq!(run("", true, false), 1);
    assert_eq!(run("", false, false), 0);
    assert_eq!(run("", true, true), 0);
    assert_eq!(run("rdch $9, $SPU_RdInMbox", true, false), 0);
    assert_eq!(run("dma GET, b, 1024, 16; wait", true, false), 0);
}
