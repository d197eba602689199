//! The instructions of the PPU that QEMU lacks or runs differently, and the C library that uses them.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::PLATFORM;
use crate::support::{SOURCES, SPE, c_cases, succeed, text};

c_cases! {
    unaligned_vector_loads_and_stores_work_with_signals_blocked
    doubleword_conversions_round_and_saturate
    doubleword_conversions_set_the_status_bits
    later_forms_of_mffs_only_read_the_status_register
    dcbz_clears_one_line_of_128_bytes
    the_time_base_ticks_at_the_rate_in_cpuinfo
    instructions_are_emulated_in_handlers_and_in_the_threads_of_timers
}

#[test]
fn every_function_of_libm_runs_without_a_trap() {
    let library = succeed(PLATFORM.compiler().arg("-print-file-name=libm.so.6")).stdout;
    let mut nm = Command::new(format!("{}-linux-gnu-nm", PLATFORM.name));
    let symbols =
        succeed(nm.args(["--dynamic", "--defined-only", "--format=sysv", text(&library).trim()])).stdout;
    let functions =
        text(&symbols).lines().filter(|line| line.contains("FUNC|") || line.contains("OS specific"));
    let functions: Vec<_> =
        functions.filter_map(|line| line.split(['|', ' ']).next()?.split_once('@')).collect();
    assert!(functions.len() > 800, "{}", functions.len());
    let (mut command, _folder) = PLATFORM.command("call_functions", &[]);
    succeed(
        command.args(functions.iter().flat_map(|(name, version)| [name, version.trim_start_matches('@')])),
    );
}

#[test]
fn libm_gives_the_values_that_it_gives_on_x86_64_in_every_rounding_mode() {
    let names = "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fdim floor fmax \
                 fmin fmod hypot j0 j1 lgamma log log10 log1p log2 logb nearbyint pow remainder rint round roundeven sin \
                 sinh sqrt tan tanh tgamma trunc y0 y1";
    let [ours, theirs] = [&PLATFORM, &crate::NATIVE].map(|platform| {
        let (mut command, _folder) = platform.command("print_values", &[]);
        String::from_utf8(succeed(command.args(names.split_whitespace())).stdout).unwrap()
    });
    assert_eq!(ours.lines().count(), names.split_whitespace().count() * 40);
    for (ours, theirs) in ours.lines().zip(theirs.lines()) {
        let values = |line: &str| {
            Vec::from_iter(line.rsplitn(3, ' ').take(2).map(|value| value.parse::<f64>().unwrap()))
        };
        let pairs = values(ours).into_iter().zip(values(theirs));
        let agree = pairs.zip([f32::EPSILON.into(), f64::EPSILON]).all(|((a, b), epsilon)| {
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 16.0 * epsilon * b.abs()
        });
        assert!(agree, "{ours}, not {theirs}");
    }
}

#[test]
fn a_shared_library_is_corrected_before_its_constructor_runs_whether_it_is_linked_or_opened() {
    let (mut opening, folder) = PLATFORM.command("open_library", &[]);
    let compile = |arguments: &[&str]| succeed(PLATFORM.compiler().current_dir(&folder).args(arguments));
    compile(&[
        "-shared",
        "-fPIC",
        "-mcpu=cell",
        &format!("{SOURCES}/library_host.c"),
        "-lm",
        "-o",
        "library.so",
    ]);
    assert_eq!(text(&succeed(opening.arg("./library.so")).stdout), "checked\n");
    fs::write(folder.path().join("empty.c"), "int main(void) { return 0; }").unwrap();
    compile(&["empty.c", "-Wl,--no-as-needed", "./library.so", "-o", "linked"]);
    let mut linked = Command::new(SPE);
    assert_eq!(text(&succeed(linked.current_dir(&folder).args(["exec", "./linked"])).stdout), "checked\n");
}

#[test]
fn a_program_without_section_headers_is_warned_about() {
    let (_, folder) = PLATFORM.command("", &[]);
    let (path, mut program) = (folder.path().join("host"), fs::read(PLATFORM.program()).unwrap());
    // `e_shnum` and `e_shstrndx`.
    program[if PLATFORM.name == "powerpc" { 48 } else { 60 }..][..4].fill(0);
    fs::copy(PLATFORM.program(), &path).and_then(|_| fs::write(&path, program)).unwrap();
    let output = succeed(Command::new(SPE).arg("exec").arg(&path).arg("count_spes"));
    assert!(text(&output.stderr).starts_with("warning: the program has no section headers"), "{output:?}");
}

#[test]
fn an_illegal_instruction_is_named_with_its_function() {
    let too_wide = ("mulld", "0x7c0001d2 (mulld)", "compile with -m64");
    let cases = [("zero", "0x00000000", ""), ("modsw", "0x7c000616 (modsw)", "compile with -mcpu=cell")];
    for (argument, instruction, help) in
        cases.into_iter().chain((PLATFORM.name == "powerpc").then_some(too_wide))
    {
        let (mut command, _folder) = PLATFORM.command("run_illegal_instruction", &[]);
        let output = command.arg(argument).output().unwrap();
        assert_eq!((output.status.signal(), text(&output.stdout)), (Some(libc::SIGILL), "before\n"));
        let (errors, expected) =
            (text(&output.stderr), format!("illegal instruction {instruction} at use_instruction+0x"));
        assert!(errors.contains(&expected) && errors.contains(help), "{errors}");
    }
}
