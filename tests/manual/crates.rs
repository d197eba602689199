//! The pages that lead a reader through a new crate. Cargo's part is played here, so that the libraries need
//! not be built again.

use std::cmp::Reverse;
use std::{env, fs};

use crate::{Desk, ROOT, block};

impl Desk {
    /// Compiles `source` against `library`, and gives what `command` then prints. Of the builds of that library, the
    /// newest whose features suit is taken.
    fn compile(&self, source: &str, library: &str, flags: &str, command: &str) -> String {
        let built = env::current_exe().unwrap().parent().unwrap().to_owned();
        let is_build = |name: &str| name.starts_with(&format!("lib{library}-")) && name.ends_with(".rlib");
        let mut builds: Vec<_> = fs::read_dir(&built).unwrap().map(Result::unwrap).collect();
        builds.retain(|entry| is_build(&entry.file_name().to_string_lossy()));
        builds.sort_by_key(|entry| Reverse(entry.metadata().unwrap().modified().unwrap()));
        let mut failures = builds.iter().map(|build| {
            self.attempt(&format!(
                "rustc --edition 2024 {flags} {source} -o program -L 'dependency={}' --extern '{library}={}' && {command}",
                built.display(),
                build.path().display()
            ))
        });
        let newest = failures.next().unwrap_or_else(|| panic!("{library} has not been built"));
        newest.or_else(|failure| failures.find_map(Result::ok).ok_or(failure)).unwrap()
    }

    fn compile_and_run(&self, source: &str, library: &str, flags: &str) -> String {
        self.compile(source, library, flags, &format!("DEP_SPE_RT_INCLUDE='{ROOT}/spe-rt/spu' ./program"))
    }

    fn run_build_script(&self) {
        assert!(self.compile_and_run("build.rs", "spe_build", "").contains("rerun-if-changed"));
    }
}

#[test]
fn the_readmes_host_gets_the_finding_that_it_shows() {
    let page = |mark| block("../README.md", mark);
    let host = format!(
        "use ppu_host::{{Program, Result, Simulator}};
         fn run() -> Result<()> {{ {} Ok(()) }}
         fn main() {{ println!(\"Error: {{:?}}\", run().unwrap_err()) }}",
        page("Simulator::new")
    );
    let desk = Desk::with(&[("lines.c", &block("guide/races.md", "mfc_get")), ("main.rs", &host)]);
    desk.run("spu-elf-gcc -O2 -g lines.c -o lines.elf");
    let printed = desk.compile_and_run("main.rs", "ppu_host", "");
    assert!(printed.contains(&page("DMA race on")), "{printed}");
}

#[test]
fn a_new_crate_passes_its_test_its_cycle_budget_and_the_ci_job() {
    let page = |mark| block("guide/test.md", mark);
    let library = format!(
        "{}{}
         #[test]
         fn budget() -> Result<()> {{
             use ppu_host::Simulator;
             let program = Program::from_bytes(include_bytes!(\"../scale-spu.elf\"))?;
             {}
             Ok(())
         }}",
        page("pub fn scale"),
        page("for_each_schedule"),
        block("guide/tune.md", "count_cycles()")
    );
    let manifest = format!(
        "[package]\nname = 'scale-spu'\nedition = '2024'\n[dependencies]\nspu-std.path = '{ROOT}/spu-std'"
    );
    let desk = Desk::with(&[
        ("src/job.rs", &page("pub struct Job")),
        ("src/lib.rs", &library),
        ("spu/Cargo.toml", &manifest),
        ("spu/src/main.rs", &page("spu_std::entry")),
        ("spu/scale.c", &page("mfc_get")),
    ]);
    for script in ["compile_crate", "Build::new"] {
        fs::write(desk.0.path().join("build.rs"), page(script)).unwrap();
        desk.run_build_script();
        assert!(desk.compile_and_run("src/lib.rs", "ppu_host", "--test").contains("3 passed"));
    }
    let job = page("runs-on");
    let last_step = job.rsplit("run: |").next().unwrap();
    assert_eq!(desk.run(&format!("cargo() {{ ./program; }}; {last_step}")).matches("3 passed").count(), 4);

    desk.run("sed -i '0,/^    wait_for_dma();/{//d}' spu/scale.c");
    desk.run_build_script();
    desk.compile("src/lib.rs", "ppu_host", "--test", "true");
    let printed = desk.run("./program 2>&1 || true");
    assert!(printed.contains(page("DMA race on").trim()), "{printed}");
}

#[test]
fn a_new_crate_launches_its_kernel() {
    let page = |mark| block("guide/offload.md", mark);
    let desk = Desk::with(&[
        ("spu/scale.cl", &page("__kernel void scale")),
        ("build.rs", &page("Build::new(\"scale.elf")),
        ("main.rs", &page("queue.launch")),
    ]);
    desk.run_build_script();
    desk.compile_and_run("main.rs", "spe_rt", "");
}

#[test]
fn the_other_build_scripts_make_their_images() {
    let offload = format!(
        "fn main() -> Result<(), spe_build::Error> {{ {} Ok(()) }}",
        block("guide/offload.md", "DEP_SPE_RT_INCLUDE")
    );
    let kernel = block("guide/offload.md", "Build::new(\"scale.elf").replace("scale", "sum");
    for (name, source, script, image) in [
        ("spu/saxpy.c", block("guide/offload.md", "SPE_OFFLOAD_LOOP"), offload, "saxpy.elf"),
        ("spu/sum.cl", block("reference/opencl-c.md", "__kernel"), kernel, "sum.elf"),
        ("spu/filter.c", "int main() {}".into(), block("reference/toolchain.md", "filter.elf"), "filter.elf"),
    ] {
        let desk = Desk::with(&[(name, &source), ("build.rs", &script)]);
        desk.run_build_script();
        assert!(desk.run(&format!("spe disasm {image} main")).contains("<main>:"));
    }
}
