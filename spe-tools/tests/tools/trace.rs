//! The timeline.

use serde_json::Value;

use crate::{looping, run_all};

fn events(options: &str, sources: &[&str]) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    run_all(&format!("--trace '{}' {options}", file.path().display()), sources);
    let mut trace: Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    std::mem::take(trace["traceEvents"].as_array_mut().unwrap())
}

/// The phase and name of each event of an SPE.
fn outline(events: &[Value], spe: u32) -> String {
    let process = &events.iter().find(|event| event["args"]["name"] == format!("SPE {spe}")).unwrap()["pid"];
    let own = events.iter().filter(|event| event["pid"] == *process && event["ph"] != "M");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_string();
    own.map(|event| text(&event["ph"]) + &text(&event["name"])).collect::<Vec<_>>().join(",")
}

#[test]
fn it_shows_spans_transfers_and_mail_for_each_spe() {
    let receiver = "rdch $9, $SPU_RdSigNotify1; wrch $SPU_WrOutMbox, $9";
    let events = events("", &[receiver, "transfer GET, 16384, 5; await 32; signal; await"]);
    assert_eq!(
        outline(&events, 0),
        "Brunning,E,Bwaiting for a signal,E,Brunning,iread signal 1,iwrite mailbox,E,istop"
    );
    assert_eq!(
        outline(&events, 1),
        "Brunning,btag 5,E,Bwaiting for DMA,etag 5,E,Brunning,\
         btag 0,E,Bwaiting for DMA,isend to SPE 0,etag 0,E,Brunning,E,istop"
    );
    let find = |phase: &str, name: &str| {
        events.iter().find(|event| event["ph"] == phase && event["name"] == name).unwrap()
    };
    let (start, end) = (find("b", "tag 5"), find("e", "tag 5"));
    assert_eq!((&start["args"]["command"], &end["args"]["bytes"]), (&"get".into(), &16384.into()));
    let microseconds = end["ts"].as_f64().unwrap() - start["ts"].as_f64().unwrap();
    assert!((microseconds - (280.0 + 128.0 * 18.0) / 3200.0).abs() < 0.002, "{microseconds}");
    assert_eq!(find("i", "send to SPE 0")["ts"], find("i", "read signal 1")["ts"]);
}

#[test]
fn a_transfer_ends_on_time_while_the_spu_computes() {
    let compute = "il $9, 100; 1: ai $9, $9, -1; brnz $9, 1b";
    let events = events("", &[&looping(400, &format!("transfer GET, 256; {compute}; await"))]);
    let times = |phase| {
        events.iter().filter(move |event| event["ph"] == phase).map(|event| event["ts"].as_f64().unwrap())
    };
    let cycles: Vec<_> = times("b").zip(times("e")).map(|(start, end)| (end - start) * 3200.0).collect();
    assert_eq!(cycles.len(), 400);
    assert!(cycles.iter().all(|cycles| (cycles - (280.0 + 2.0 * 18.0)).abs() < 4.0), "{cycles:?}");
}

#[test]
fn at_its_limit_it_ends_early_and_is_still_whole() {
    let events = events("--trace-limit 1", &[&looping(10_000, "transfer GET, 128; await")]);
    assert!((5_000..15_000).contains(&events.len()), "{}", events.len());
}
