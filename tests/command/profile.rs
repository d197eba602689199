//! `spe profile`, and the timing options of `spe run`.

use serde_json::Value;

use crate::Folder;

const LOOP: &str = "\
_start: il    $4, 100
again:  fm    $5, $5, $5
        fa    $6, $5, $5
        ai    $4, $4, -1
        lnop
        brnz  $4, again
        stop  0x2003
";

/// Writes `hi` to standard output.
const SPEAKS: &str = "
        stop 0x2101
        .long call + (27 << 24)
        stop 0x2000
        .data
        .balign 16
call:   .long 1, 0, 0, 0, text, 0, 0, 0, 2, 0, 0, 0
text:   .ascii \"hi\"";

#[test]
fn the_report_is_printed_and_the_programs_status_kept() {
    let (status, report, errors) = Folder::with(LOOP).spe("profile p.s --listing");
    assert_eq!((status, errors.as_str()), (3, ""));
    insta::assert_snapshot!(report);
}

#[test]
fn json_is_alone_on_standard_output() {
    let folder = Folder::with(SPEAKS);
    let (status, json, program_output) = folder.spe("profile p.s --json");
    assert_eq!((status, program_output.as_str()), (0, "hi"));
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!((&json["instructions"], &json["cycles"]), (&2.into(), &20.into()));
    assert!(folder.spe("profile p.s").1.starts_with("hiProfile of 1 SPE"));
}

#[test]
fn run_writes_every_report_and_prints_none() {
    let folder = Folder::with(LOOP);
    let options = "--trace t --profile p --profile-json j --html h --folded f --lcov l";
    assert_eq!(folder.run(options), (3, String::new(), String::new()));
    assert_eq!(folder.read("p"), folder.spe("profile p.s --listing").1);
    assert_eq!(folder.read("j"), folder.spe("profile p.s --json").1);
    assert_eq!(folder.read("f"), "_start 1\nagain 2783\n");
    assert!(folder.read("l").contains("SF:p.s\nFNF:0\nFNH:0\nDA:1,1\nDA:2,100\n"), "{}", folder.read("l"));
    assert!(folder.read("h").starts_with("<!DOCTYPE html>"));
    assert!(serde_json::from_str::<Value>(&folder.read("t")).unwrap()["traceEvents"].is_array());
}

#[test]
fn a_run_that_fails_still_has_its_profile_and_trace() {
    for (source, status) in
        [("again: br again", 124), ("nop; rdch $3, $SPU_RdInMbox", 125), ("nop; heqi $9, 0", 125)]
    {
        let folder = Folder::with(source);
        let (found, json, errors) = folder.spe("profile p.s --json --trace t --timeout 0.3");
        assert_eq!(found, status, "{errors}");
        assert!(serde_json::from_str::<Value>(&json).unwrap()["instructions"].as_u64() >= Some(2));
        assert!(folder.read("t").contains("running"));
    }
}

#[test]
fn a_program_that_cannot_be_loaded_leaves_old_reports_alone() {
    let folder = Folder::with("nonsense");
    folder.write("t", "old");
    let (status, report, _) = folder.spe("profile p.s --trace t");
    assert_eq!((status, report, folder.read("t")), (126, String::new(), "old".into()));
}

#[test]
fn a_full_disk_is_an_error() {
    for option in ["--trace", "--html"] {
        let (status, _, errors) = Folder::with(LOOP).spe(&format!("run p.s {option} /dev/full"));
        assert!(status == 126 && errors.starts_with("error: cannot write /dev/full: No space"), "{errors}");
    }
}

#[test]
fn a_report_that_could_not_be_kept_is_refused_before_the_run() {
    let folder = Folder::with(SPEAKS);
    let long = format!("--html {}", "x".repeat(300));
    for (options, cause) in [
        ("--html absent/page", "No such file or directory"),
        ("--html absent/", "Is a directory"),
        (&long, "File name too long"),
        ("--html both --trace ./both", "two reports"),
        ("--lcov both --check-json both", "two reports"),
    ] {
        let (status, printed, errors) = folder.spe(&format!("run p.s {options}"));
        assert!(status == 126 && printed.is_empty() && errors.contains(cause), "{options}: {errors}");
    }
    assert_eq!(folder.spe("run p.s --html /dev/null --trace /dev/null").0, 0);
}

#[test]
fn only_marked_regions_are_counted_but_coverage_is_whole() {
    let source = "\
_start: il    $4, 5000
again:  dfm   $5, $5, $5
        brsl  $0, work
        ai    $4, $4, -1
        brnz  $4, again
        stop  0x2000
        .balign 8
work:   fa    $7, $7, $7
        lnop
        and   $30, $30, $30
        lnop
        fm    $6, $6, $6
        and   $31, $31, $31
        bi    $0";
    let folder = Folder::with(source);
    let reports = ["interp", "jit"]
        .map(|engine| folder.spe(&format!("profile p.s --engine {engine} --json --lcov l --folded f")).1);
    assert_eq!(reports[0], reports[1]);
    let json: Value = serde_json::from_str(&reports[0]).unwrap();
    let figures = ["instructions", "flops", "cycles", "spe_cycles"].map(|name| json[name].as_u64().unwrap());
    assert_eq!(figures, [15_000, 20_000, 10_000, 10_000]);
    assert_eq!((json["functions"].as_array().unwrap().len(), &json["regions"]), (1, &true.into()));
    assert_eq!(folder.read("f"), "again;work 10000\n");
    assert!(folder.read("l").contains("DA:1,1\nDA:2,5000\n"), "{}", folder.read("l"));
    assert!(folder.spe("profile p.s").1.starts_with("Profile of 1 SPE from prof_start to prof_stop"));
}

#[test]
fn two_profiles_are_compared_and_a_slowdown_beyond_the_tolerance_fails() {
    let folder = Folder::with(LOOP);
    folder.write("old.json", &format!("\u{feff}{}\r\n", folder.spe("profile p.s --json").1));
    folder.write("p.s", &LOOP.replace("100", "110"));
    folder.write("new.json", &folder.spe("profile p.s --json").1);
    let (status, table, errors) = folder.spe("compare old.json new.json");
    assert!(status == 1 && errors.contains("10.06% more cycles"), "{errors}");
    assert!(
        ["%  cycles\n", "%  branch_no_hint\n", "%  again\n"].iter().all(|row| table.contains(row)),
        "{table}"
    );
    for arguments in
        ["old.json new.json --tolerance 11%", "new.json old.json", "old.json old.json --tolerance 0"]
    {
        assert_eq!(folder.spe(&format!("compare {arguments}")).0, 0, "{arguments}");
    }
    let (status, _, errors) = folder.spe("compare old.json p.s");
    assert!(status == 126 && errors.contains("p.s: it is no profile in JSON"), "{errors}");
}

#[test]
fn an_inlined_function_has_a_row_of_its_own() {
    let arguments = concat!("profile --json ", env!("CARGO_MANIFEST_DIR"), "/tests/debug/particles-O2.elf");
    let profile: Value = serde_json::from_str(&Folder::with("").spe(arguments).1).unwrap();
    let rows = profile["functions"].as_array().unwrap();
    let square = rows.iter().find(|row| row["name"] == "square").unwrap();
    assert!(square["inlined_into"] == "weigh" && square["cycles"].as_u64() > Some(0), "{square}");
    assert_eq!(profile["spe_cycles"], rows.iter().map(|row| row["cycles"].as_u64().unwrap()).sum::<u64>());
}
