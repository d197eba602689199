//! What holds for C hosts on every platform.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::PLATFORM;
use crate::support::{SPE, c_cases, succeed, text};

c_cases! {
    a_run_resumes_after_each_stop_and_gives_the_exit_code
    bad_arguments_set_the_documented_errno
    a_context_waits_while_every_spe_is_pinned
    a_gang_keeps_the_rules_of_affinity
    an_image_opens_only_if_it_is_a_whole_executable
    a_new_local_store_is_zeroed_and_lies_below_4_gib
    the_spu_uses_the_descriptors_and_directory_of_its_host
    the_host_can_read_what_the_spu_allocates
    the_spu_finds_the_time_base_in_cpuinfo
    a_callback_runs_on_the_calling_thread_and_may_use_the_library
    a_replaced_default_callback_can_pass_calls_on
    a_forked_child_leaves_the_spes_of_its_parent_alone
    blocking_mailbox_calls_move_every_word
    events_last_as_long_as_their_causes
    a_handler_that_is_registered_late_still_sees_the_last_stop
    proxy_dma_moves_every_size_and_reports_its_tag
    proxy_dma_to_a_bad_address_fails_even_with_signals_blocked
    an_spe_reaches_the_local_store_and_registers_of_another
    loads_and_stores_reach_mapped_registers
    atomic_updates_by_spes_and_the_host_are_all_kept
    shared_mappings_of_a_file_see_each_other_and_its_writes
    a_growing_block_keeps_its_bytes_and_is_seldom_moved
    the_spu_asks_how_much_waits_in_a_pipe
    system_calls_on_files_use_powerpc_structures_and_wide_offsets
    the_spu_lists_a_directory_with_either_system_call
    the_spu_reads_and_changes_the_settings_of_a_terminal
    the_spu_waits_for_descriptors_and_futexes
    the_spu_connects_sockets_and_passes_a_descriptor
    the_spu_asks_about_its_process_and_sets_timers
    the_spu_signals_and_awaits_processes_and_runs_a_command
    each_timed_wait_lasts_until_the_spus_clock_shows_its_end
    the_calls_that_linux_keeps_from_an_spu_fail
    rounding_modes_and_exception_flags_govern_arithmetic_printf_and_strtod
    a_fault_signals_the_running_thread
    with_events_a_fault_is_only_an_error
    dma_is_tried_again_after_a_handler_has_mapped_its_page
    the_faults_of_the_host_still_reach_its_handler
    a_caught_signal_interrupts_a_run_which_can_resume
    a_signal_with_sa_restart_does_not_interrupt_a_run
    a_signal_interrupts_waits_for_mail_and_timed_waits_for_events
    a_handler_can_jump_out_of_a_run
    a_cancelled_thread_leaves_its_context_usable
    polling_sees_every_word
    a_waiting_spu_has_answered_by_the_next_call
    a_waiting_spu_has_answered_by_the_next_load_of_a_register
    a_proxy_command_is_completed_after_a_sequence_error
}

#[test]
fn the_host_and_the_spu_share_buffered_streams() {
    let (mut command, folder) = PLATFORM.command("print_in_turns", &[]);
    fs::write(folder.path().join("input"), "one\ntwo\nthree\n").unwrap();
    let output = succeed(command.stdin(File::open(folder.path().join("input")).unwrap()));
    assert_eq!(text(&output.stdout), "host read one\nspu read two\nhost, spu 2\nhost read three\n");
    assert_eq!(text(&output.stderr), "");
}

#[test]
fn an_uncaught_fault_is_explained_and_ends_the_program() {
    let output = PLATFORM.run("put_to_null", &[]);
    assert_eq!(text(&output.stdout), "before\n");
    assert!(text(&output.stderr).starts_with("error: DMA to a bad address on SPE 0"), "{output:?}");
    let expected = if PLATFORM.is_native() { (None, Some(libc::SIGSEGV)) } else { (Some(125), None) };
    assert_eq!((output.status.code(), output.status.signal()), expected);
}

#[test]
fn an_abort_is_explained_and_is_still_an_exit() {
    let output = PLATFORM.run("abort_and_exit", &[]);
    let said = text(&output.stderr);
    assert!(output.status.success(), "{said}");
    assert!(said.starts_with("error: SPE 0 aborted") && said.contains(" in main+"), "{said}");
    assert_eq!(said.matches("error:").count(), 1);
}

#[test]
fn a_crash_of_the_host_is_still_a_crash() {
    assert_eq!(PLATFORM.run("crash", &[]).status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_time_out_ends_the_program_and_keeps_its_output() {
    // On a busy machine, the time may be up before the program has printed.
    let mut runs =
        ["1", "4", "16"].into_iter().map(|limit| PLATFORM.run("spin_for_ever", &["--timeout", limit]));
    let output = runs.find(|output| !output.stdout.is_empty()).expect("the output was lost");
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(124), "spu 0\n"));
    assert!(text(&output.stderr).starts_with("error: timed out"), "{output:?}");
}

#[test]
fn the_process_ends_when_its_last_thread_does_and_no_time_out_holds_it() {
    let output = PLATFORM.run("the_process_ends_when_its_last_thread_does", &["--timeout", "30"]);
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn the_tools_report_when_the_program_exits() {
    let options = ["--stats", "--seed", "3", "--trace", "trace.json"];
    let (mut command, folder) =
        PLATFORM.command("an_spe_reaches_the_local_store_and_registers_of_another", &options);
    let output = succeed(&mut command);
    assert_eq!(text(&output.stderr).matches(" DMA commands ").count(), 3, "{output:?}");
    assert!(fs::read_to_string(folder.path().join("trace.json")).unwrap().contains("SPE 2"));
}

#[test]
fn a_report_can_go_to_standard_output() {
    let output =
        PLATFORM.run("an_spe_reaches_the_local_store_and_registers_of_another", &["--folded", "/dev/stdout"]);
    assert!(text(&output.stdout).contains(";main "), "{output:?}");
}

#[test]
fn the_sandbox_refuses_the_spu_files() {
    let output = PLATFORM.run("use_files", &["--sandbox"]);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(1), "spu"));
    assert!(text(&output.stderr).ends_with("(errno 13)\n"), "{output:?}");
}

#[test]
fn the_sandbox_refuses_the_system_calls_that_reach_outside() {
    let output = PLATFORM.run("try_to_leave_the_sandbox", &["--sandbox"]);
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn under_a_seed_the_clocks_of_system_calls_show_simulated_time() {
    let (mut command, _folder) = PLATFORM.command("print_clocks", &["--seed", "1"]);
    let expected = "time 1262304001\nclock 0 1262304001005\nclock 11 1262304001005\nclock 1 1005\nclock 7 1005\n\
                    clock 2 1005\nadjtimex 1262304001\ngettimeofday 1262304001005\nuser 1005\nsystem 0\n\
                    times 100 100\nuptime 1\n";
    assert_eq!(text(&succeed(&mut command).stdout), expected);
    let case = "each_timed_wait_lasts_until_the_spus_clock_shows_its_end";
    let (mut command, _folder) = PLATFORM.command(case, &["--seed", "1"]);
    succeed(&mut command);
}

#[test]
fn a_reservation_is_lost_if_any_dma_has_seen_a_store_that_the_host_undoes() {
    for engine in ["jit", "interp"] {
        let case = "a_reservation_is_lost_if_any_dma_has_seen_a_store_that_the_host_undoes";
        let output = PLATFORM.run(case, &["--engine", engine]);
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn bad_settings_are_refused() {
    assert_eq!(PLATFORM.run("count_spes", &["--no-such-option"]).status.code(), Some(2));
    let (mut command, _folder) = PLATFORM.command("count_spes", &[]);
    let output = command.env("SPE_SIM_SPES", "0").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("SPE_SIM_SPES"));
    assert_eq!(text(&succeed(command.env("SPE_SIM_SPES", "6")).stdout), "6\n");
}

#[test]
fn a_finding_makes_the_status_125_and_only_an_overflow_ends_the_program() {
    for (source, title, printed) in [
        ("rdch $3, $MFC_LSA; stop 0x2000", "error: channel misuse", "after\n"),
        ("1: ai $1, $1, -64; br 1b", "error: stack overflow", ""),
    ] {
        let (mut command, folder) = PLATFORM.command("run_own_image", &["--check-json", "found.json"]);
        fs::write(folder.path().join("own.s"), source).unwrap();
        succeed(Command::new(SPE).args(["asm", "own.s"]).current_dir(&folder));
        let output = command.output().unwrap();
        assert_eq!((output.status.code(), text(&output.stdout)), (Some(125), printed), "{output:?}");
        let errors = text(&output.stderr);
        assert!(errors.starts_with(title) && errors.ends_with("found 1 problem\n"), "{errors}");
        assert!(fs::read_to_string(folder.path().join("found.json")).unwrap().contains("own.s"));
    }
}

#[test]
fn the_checker_passes_spes_that_cooperate() {
    for case in [
        "an_spe_reaches_the_local_store_and_registers_of_another",
        "the_host_can_read_what_the_spu_allocates",
    ] {
        let output = PLATFORM.run(case, &["--check"]);
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
    }
}
