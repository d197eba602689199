//! Profiles of compiled C, and the web page in Chromium.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

struct Profiled {
    folder: TempDir,
    json: Value,
}

impl Profiled {
    /// `files` are in the folder of tests called `tests`.
    fn new(tests: &str, files: &[&str], flags: &[&str], options: &str) -> Profiled {
        let mut build = spe_build::Build::new("program.elf");
        let sources = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests").join(tests);
        build.folder(&sources).flag("-g");
        files.iter().for_each(|file| _ = build.file(file));
        flags.iter().for_each(|flag| _ = build.flag(flag));
        let folder = TempDir::new().unwrap();
        build.compile().unwrap().write(&folder).unwrap();
        // The image holds no build path, so its sources are looked for where it runs.
        files.iter().for_each(|file| _ = fs::copy(sources.join(file), folder.path().join(file)).unwrap());
        File::create(folder.path().join("buffer")).unwrap().set_len(1 << 20).unwrap();
        let arguments =
            format!("profile program.elf --json --html page.html --folded folded --lcov lcov {options}");
        let mut spe = Command::new(env!("CARGO_BIN_EXE_spe"));
        let output = spe.current_dir(&folder).args(arguments.split_whitespace()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Profiled { json: serde_json::from_slice(&output.stdout).unwrap(), folder }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// The value of a JavaScript expression in which `page` is the report's document, once laid out.
    fn ask_browser(&self, expression: &str) -> Value {
        let path = self.folder.path();
        let answer = format!(
            "const page = this.contentDocument; document.body.textContent = JSON.stringify({expression})"
        );
        fs::write(
            path.join("frame.html"),
            format!(r#"<iframe src="page.html" width="1200" onload="{answer}"></iframe>"#),
        )
        .unwrap();
        let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        chromium.args(
            "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
             --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
                .split(' '),
        );
        // SAFETY: `geteuid` has no preconditions.
        if unsafe { libc::geteuid() } == 0 {
            chromium.arg("--no-sandbox");
        }
        chromium
            .arg(format!("--user-data-dir={}", path.join("browser").display()))
            .arg(path.join("frame.html"));
        let output = chromium.output().expect("chromium must be on PATH, or named by CHROMIUM");
        let dom = String::from_utf8_lossy(&output.stdout);
        let body = dom.split("<body>").nth(1).and_then(|rest| rest.split("</body>").next());
        let body = body.unwrap_or_else(|| panic!("{output:?}"));
        serde_json::from_str(&body.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
            .expect(body)
    }
}

fn filter() -> Profiled {
    Profiled::new("profile", &["filter.c"], &[], "--spes 3 --argp buffer")
}

#[test]
fn cycles_and_advice_go_to_lines_of_the_program_and_not_of_the_compilers_headers() {
    let json = filter().json;
    assert_eq!(
        (&json["functions"][0]["name"], &json["functions"][0]["calls"]),
        (&"scale".into(), &18.into())
    );
    assert_eq!((&json["lines"][0]["file"], &json["lines"][0]["line"]), (&"filter.c".into(), &18.into()));
    assert_eq!(json["flops"], 3 * 6 * 1024 * 8);
    let waits = json["advice"].as_array().unwrap().iter().filter(|advice| advice["kind"] == "dma_wait");
    assert_eq!(
        waits.map(|advice| advice["place"].as_str().unwrap().split(' ').next().unwrap()).collect::<Vec<_>>(),
        ["filter.c:11"; 2]
    );
}

#[test]
fn coverage_has_functions_inlined_calls_and_lines_that_never_ran() {
    let lcov = filter().read("lcov");
    for line in ["FNDA:18,scale", "FNDA:3,main", "DA:26,18", "DA:32,0"] {
        assert!(lcov.lines().any(|found| found == line), "{line} is not in {lcov}");
    }
    assert!(!lcov.contains("spu_"), "{lcov}");
}

#[test]
fn overlays_at_one_address_are_told_apart() {
    let profiled = Profiled::new("compiled", &["overlays.c", "overlays.ld"], &["-mstdmain"], "");
    let folded = profiled.read("folded");
    for name in ["first", "second"] {
        let stacks: Vec<_> = folded.lines().filter(|line| line.contains(&format!(";{name} "))).collect();
        assert!(stacks.len() == 1 && stacks[0].starts_with(&format!("_start;main;{name} ")), "{folded}");
        assert!(profiled.read("lcov").contains(&format!("FNDA:2,{name}\n")));
    }
}

#[test]
fn the_page_draws_a_timeline_for_each_spe_and_a_bar_for_each_cause() {
    let profiled = filter();
    let all =
        |selector: &str, then: &str| format!("[...page.querySelectorAll('{selector}')].map(e => {then})");
    let answer = profiled.ask_browser(&format!(
        "[{}, {}, {}, {}]",
        all("#timeline path.dma", "e.getBoundingClientRect().width"),
        all("#stalls .bar", "e.getBoundingClientRect().width / e.parentNode.clientWidth"),
        all("#functions a", "page.querySelector(e.hash).parentNode.querySelector('code').textContent"),
        all("[src], link, script", "e.tagName"),
    ));
    let numbers =
        |index: usize| answer[index].as_array().unwrap().iter().map(|number| number.as_f64().unwrap());
    assert_eq!(numbers(0).filter(|&width| width > 900.0).count(), 3, "{answer}");
    assert!((0.9..1.05).contains(&numbers(1).sum::<f64>()), "{answer}");
    assert_eq!((&answer[2][0], &answer[2][1]), (&"scale".into(), &"main".into()));
    assert_eq!(answer[3], Value::Array(vec![]));
}

#[test]
fn names_and_source_stay_text_on_the_page() {
    let answer = Profiled::new("profile", &["markup.c"], &[], "").ask_browser(
        "[page.querySelectorAll('#symbol, #source').length, page.querySelector('#functions a').textContent,
          page.querySelector('.source').textContent]",
    );
    assert_eq!((&answer[0], &answer[1]), (&0.into(), &"<b id=symbol>&amp;".into()));
    assert!(
        answer[2].as_str().unwrap().contains(r#"</table><script id="source">alert('&lt;')</script>"#),
        "{answer}"
    );
}
