//! Options given as text, and the files that they name.

use std::fs;
use std::time::Duration;

use ppu_host::session::{Session, SimulatorArgs};
use spe_sim::Engine;

use crate::run_all;

#[test]
fn text_gives_the_same_options_as_a_command_line_and_the_last_one_wins() {
    let session =
        Session::new(&"--seed 3  --engine=interp\n--timeout 0.5 --seed 4".parse().unwrap()).unwrap();
    assert_eq!((session.options().seed, session.options().engine), (Some(4), Engine::Interp));
    assert_eq!(session.timeout(), Some(Duration::from_millis(500)));
}

#[test]
fn a_mistake_is_named() {
    let error = |text: &str| text.parse::<SimulatorArgs>().unwrap_err().to_string();
    assert_eq!(
        error("--sead 1"),
        "unexpected argument '--sead' found\n  tip: a similar argument exists: '--seed'"
    );
    assert_eq!(error("--trace 'a b"), "a quotation is not closed");
    assert!(error("--engine fast").contains("possible values: jit, interp"));
    assert!(error("--trace").contains("a value is required for '--trace <FILE>'"));
}

#[test]
fn a_report_that_cannot_be_written_fails_before_the_run() {
    for option in ["--trace", "--profile", "--profile-json", "--html", "--folded", "--lcov"] {
        let error = Session::new(&format!("{option} no/such/folder").parse().unwrap()).unwrap_err();
        assert!(error.to_string().starts_with("cannot write no/such/folder: "), "{error}");
        assert_eq!(error.exit_status(), 126);
    }
}

#[test]
fn files_change_only_when_the_session_finishes() {
    let folder = tempfile::tempdir().unwrap();
    let [trace, page] = ["a trace", "page"].map(|name| folder.path().join(name));
    fs::write(&trace, "old").unwrap();
    let options = format!("--trace '{}' --html '{}'", trace.display(), page.display());
    let session = Session::new(&options.parse().unwrap()).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    drop(session);
    assert_eq!(fs::read_to_string(&trace).unwrap(), "old");

    let run = run_all(&options, &["nop"]);
    assert!(fs::read_to_string(&trace).unwrap().contains("running"));
    fs::remove_file(&page).unwrap();
    run.session.finish().unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
