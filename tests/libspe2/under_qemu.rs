//! What holds only for PowerPC hosts.

use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::PLATFORM;
use crate::signals::interruptible;
use crate::support::{SPE, c_cases, succeed, text};

c_cases! {
    a_mapping_begins_beyond_4_gib_in_its_file
    a_folder_is_listed_in_full_and_again_from_any_position
    the_root_and_proc_are_those_of_the_machine
    a_putllc_of_several_quadwords_loses_no_update_of_the_host
    dma_reaches_data_in_a_page_that_holds_code
    a_large_aligned_block_has_the_slack_of_64_kib_pages
}

#[test]
fn arguments_environment_and_status_pass_through() {
    let (mut command, folder) = PLATFORM.command("show_surroundings", &[]);
    let path = env::var("PATH").unwrap();
    command
        .args(["--seed", "", "a b"])
        .env_clear()
        .env("A", "1,2")
        .env("PATH", &path)
        .env("TMPDIR", folder.path());
    let output = command.output().unwrap();
    let expected = format!("[--seed][][a b] A=1,2 PATH={path} TMPDIR={}", folder.path().display());
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(42), &*expected));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "a temporary file was left");
}

#[test]
fn signals_pass_through_and_so_does_the_closing_of_a_stream() {
    for (signal, expected) in
        [(libc::SIGUSR1, (Some(libc::SIGUSR1), None)), (libc::SIGTERM, (None, Some(libc::SIGTERM)))]
    {
        let (mut command, _folder) = PLATFORM.command("await_signal", &[]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
        // SAFETY: the process is our child, and has not been waited for.
        unsafe { libc::kill(child.id() as i32, signal) };
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), expected);
    }
}

#[test]
fn ctrl_c_leaves_no_process_or_temporary_file_and_a_whole_report() {
    let (mut command, folder) = PLATFORM.command("await_signal", &["--profile-json", "report"]);
    let temporary = tempfile::tempdir().unwrap();
    let mut child = interruptible(&mut command)
        .env("TMPDIR", temporary.path())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    let group = child.id() as i32;
    // SAFETY: the group is our child's.
    let signal_all = |signal| unsafe { libc::killpg(group, signal) };
    signal_all(libc::SIGINT);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert_eq!(signal_all(0), -1, "a process was left");
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
    serde_json::from_slice::<serde_json::Value>(&fs::read(folder.path().join("report")).unwrap()).unwrap();
}

#[test]
fn a_program_runs_with_sigchld_ignored_and_with_a_symbol_in_latin_1() {
    let (_, folder) = PLATFORM.command("", &[]);
    let mut program = fs::read(PLATFORM.program()).unwrap();
    let name = program.windows(7).rposition(|bytes| bytes == b"runs.c\0").unwrap();
    program[name + 1] = b'\xfc';
    let path = folder.path().join("host");
    fs::copy(PLATFORM.program(), &path).and_then(|_| fs::write(&path, program)).unwrap();
    let ignore_children = || {
        // SAFETY: the action is `SIG_IGN`, not a handler.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        Ok(())
    };
    let mut command = Command::new(SPE);
    // SAFETY: the closure makes only a system call.
    unsafe { command.pre_exec(ignore_children) }.arg("exec").arg(&path).arg("count_spes");
    assert_eq!(text(&succeed(&mut command).stdout), "8\n");
    assert!(text(&succeed(Command::new(SPE).arg("info").arg(&path)).stdout).contains("  jobs\n"));
}

fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(126), "{output:?}");
    text(&output.stderr).into()
}

#[test]
fn a_missing_piece_is_named_with_its_package() {
    let (mut command, _folder) = PLATFORM.command("count_spes", &["--sysroot", "."]);
    let package = if PLATFORM.name == "powerpc" { "libc6-powerpc-cross" } else { "libc6-ppc64-cross" };
    assert!(refusal(&mut command).contains(package));
    assert!(refusal(command.env("PATH", "")).contains("apt-get install qemu-user"));
}

#[test]
fn a_file_that_cannot_run_is_refused_with_the_reason() {
    let (_, folder) = PLATFORM.command("", &[]);
    fs::write(folder.path().join("empty.c"), "int main(void) { return 0; }").unwrap();
    succeed(PLATFORM.compiler().current_dir(&folder).args(["-static", "empty.c", "-o", "static"]));
    let whole = fs::read(PLATFORM.program()).unwrap();
    fs::write(folder.path().join("unmarked"), &whole).unwrap();
    fs::write(folder.path().join("short"), &whole[..3000]).unwrap();
    for (file, reason) in [
        ("static", "spe exec --spufs"),
        ("jobs.elf", "spe run"),
        (SPE, "not PowerPC"),
        ("empty.c", "not an ELF"),
        ("unmarked", "chmod"),
        ("short", "cut short"),
        (".", "not a regular file"),
        ("absent", "No such file"),
    ] {
        let message = refusal(Command::new(SPE).current_dir(&folder).args(["exec", file]));
        assert!(message.contains(reason), "{message}");
    }
}
