//! `spe exec --spufs`, under a C program that makes the kernel's calls itself: dynamic and static, at both widths.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use crate::support::{SOURCES, SPE, succeed, text};

struct Host {
    arch: &'static str,
    linking: &'static str,
    program: OnceLock<PathBuf>,
}

impl Host {
    fn program(&self) -> &Path {
        self.program.get_or_init(|| {
            let folder =
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("spufs-{}{}", self.arch, self.linking));
            fs::create_dir_all(&folder).unwrap();
            let spe = |arguments: &[&str]| succeed(Command::new(SPE).current_dir(&folder).args(arguments));
            spe(&["asm", &format!("{SOURCES}/spufs/programs.s"), "-o", "programs.elf"]);
            spe(&["embed", "--host", self.arch, "programs", "programs.elf", "programs.o"]);
            let mut compiler = Command::new(format!("{}-linux-gnu-gcc", self.arch));
            compiler.current_dir(&folder).args([
                "-O1",
                "-s",
                "-Wall",
                "-Werror",
                self.linking,
                "-o",
                "host",
                "programs.o",
            ]);
            succeed(
                compiler
                    .args(["support", "files", "runs"].map(|name| format!("{SOURCES}/spufs/host/{name}.c"))),
            );
            folder.join("host")
        })
    }

    fn command(&self, case: &str, options: &[&str]) -> Command {
        let mut command = Command::new(SPE);
        command.args(["exec", "--spufs"]).args(options).arg(self.program()).arg(case);
        command
    }

    /// The output of a case that never ends, once its report holds `expected`. A busy machine may need more time.
    fn time_out(&self, case: &str, expected: &str) -> Output {
        let run = |seconds| self.command(case, &["--timeout", seconds]).output().unwrap();
        let output =
            ["0.5", "3", "20"].into_iter().map(run).find(|output| text(&output.stderr).contains(expected));
        output.unwrap_or_else(|| panic!("{case} never says {expected:?}"))
    }
}

macro_rules! passing_cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            succeed(&mut HOST.command(stringify!($name), &[]));
        }
    )*};
}

macro_rules! host {
    ($module:ident, $arch:literal, $linking:literal $(, $extra:ident)?) => {
        mod $module {
            use super::*;

            static HOST: Host = Host { arch: $arch, linking: $linking, program: OnceLock::new() };

            passing_cases! {
                creation_fails_as_on_a_ps3
                closing_a_member_of_a_gang_removes_the_files_of_the_others
                mailboxes_and_signals_work_while_the_context_is_saved
                a_blocked_read_ends_with_a_word_or_a_signal
                proxy_dma_needs_an_spe_and_its_page_faults_need_a_run
                a_signal_stops_the_spu_and_a_run_resumes_it
                more_contexts_than_spes_take_turns
                a_seventh_pinned_context_waits_until_one_is_closed
                a_fault_is_an_event_or_else_a_signal
                an_interrupted_system_call_leaves_the_pc_on_its_operand
                dma_to_the_registers_of_a_saved_context_waits_until_it_is_loaded
                $($extra)?
            }

            #[test]
            fn the_machine_is_a_ps3_with_spufs_mounted() {
                for (options, expected) in [(&[][..], "/spu\n"), (&["--spufs-mount", "/dev/spu/"], "/dev/spu\n")] {
                    let output = succeed(&mut HOST.command("the_machine_is_a_ps3_with_spufs_mounted", options));
                    assert_eq!(text(&output.stdout), expected);
                }
            }

            #[test]
            fn a_breakpoint_kills_the_process_and_is_shown_with_its_line() {
                let output = HOST.command("reach_a_breakpoint", &[]).output().unwrap();
                assert_eq!(output.status.code(), Some(125));
                assert!(text(&output.stderr).contains("programs.s:21"), "{}", text(&output.stderr));
            }

            #[test]
            fn a_time_out_says_which_rule_of_the_kernel_holds_the_program() {
                for (case, expected) in [
                    ("pin_seven", "all 6 SPEs of the machine are held by pinned contexts"),
                    ("wait_for_mail_that_never_comes", "a host thread waits in spu_run\n"),
                    ("write_to_mfc_before_the_first_run", "sleep while their context has no SPE"),
                ] {
                    assert_eq!(HOST.time_out(case, expected).status.code(), Some(124));
                }
            }

            #[test]
            fn the_tools_watch_a_program_that_the_host_has_loaded() {
                let case = "dma_to_the_registers_of_a_saved_context_waits_until_it_is_loaded";
                succeed(&mut HOST.command(case, &["--check", "--seed", "1"]));
            }
        }
    };
}

host!(dynamic_32, "powerpc", "-pie", a_load_from_mapped_registers_sleeps_until_the_context_is_loaded);
host!(dynamic_64, "powerpc64", "-pie", a_load_from_mapped_registers_sleeps_until_the_context_is_loaded);
host!(static_32, "powerpc", "-static");
host!(static_64, "powerpc64", "-static");
