//! Both engines give the same findings.

use std::process::Command;

use fastrand::Rng;

use crate::Machine;

/// A statement that may race, overflow the stack, send what nothing wrote or patch code.
fn statement(random: &mut Rng, function: usize) -> String {
    let (buffer, tag) = (["a", "b"][random.usize(..2)], random.u32(..2));
    let (offset, size) = (16 * random.u32(..16), [4, 16, 128, 256][random.usize(..4)]);
    let (value, label) = (random.u32(8..12), random.u32(..));
    match random.u32(..16) {
        0 => format!("dma GET, {buffer} + {offset}, {}, {size}, {tag}", 256 * random.u32(..8)),
        1 => format!("dma PUT, {buffer} + {offset}, {}, {size}, {tag}", 256 * random.u32(..8)),
        2 | 3 => format!("wait {}", random.u32(1..4)),
        4 => format!("lqa ${value}, {buffer} + {offset}"),
        5 => format!("stqr ${value}, {buffer} + {offset}"),
        6 => format!("rotqbyi ${value}, ${}, {}", random.u32(8..12), random.u32(..16)),
        7 => format!("fa ${value}, ${value}, $8; ai $9, $9, 1"),
        8 | 9 if function < 3 => format!("brsl $0, f{}", random.usize(function + 1..4)),
        10 => format!("stqd ${value}, {}($1)", 32 + 16 * random.u32(..2)),
        11 => "ai $70, $1, 32; wrch $MFC_LSA, $70; wrch $MFC_EAL, $3; set $MFC_Size, 32; set $MFC_Cmd, PUT"
            .into(),
        12 => format!("lqr $12, l{label}; stqr $12, l{label}; .balign 16; l{label}: nop; lnop; nop; lnop"),
        _ => {
            let access = ["lqd $8, 0($13); fa $10, $10, $8", "lqd $8, 16($13)", "stqd $10, 0($13)"];
            let body: Vec<_> = (0..random.u32(1..5)).map(|_| access[random.usize(..3)]).collect();
            format!(
                "ila $13, {buffer}; il $14, {}; l{label}: {}; ai $13, $13, 16; ai $14, $14, -1; brnz $14, l{label}",
                random.u32(1..32),
                body.join("; ")
            )
        }
    }
}

fn program(random: &mut Rng) -> String {
    let stack = [0x3F000, 0x3F000, 0x1000 + 256 * random.u32(..8)][random.usize(..3)];
    let mut lines = vec![format!("ila $1, {stack}; il $20, 12; again: brsl $0, f0; ai $20, $20, -1")];
    lines.push("brnz $20, again; br end".into());
    for function in 0..4 {
        let frame = 64 + 16 * random.u32(..24);
        lines.push(format!("f{function}: stqd $0, 16($1); stqd $1, -{frame}($1); ai $1, $1, -{frame}"));
        lines.extend((0..random.u32(2..10)).map(|_| statement(random, function)));
        lines.push(format!("ai $1, $1, {frame}; lqd $0, 16($1); bi $0"));
    }
    lines.join("\n") + "\nend:"
}

#[test]
fn random_programs_give_the_same_findings_after_the_same_instructions() {
    let mut findings = 0;
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let programs = [program(&mut random), program(&mut random)];
        // Without a seed or a clock, only one SPE is reproducible.
        let (options, spes) = [("", 1), ("--seed 5", 2), ("--timing", 2)][seed as usize % 3];
        let [expected, actual] = ["interp", "jit"].map(|engine| {
            let sources = programs.each_ref().map(String::as_str);
            let mut machine = Machine::new(&format!("--engine {engine} {options}"), &sources[..spes]);
            (machine.run_together(), machine.spes.iter().map(|spe| spe.stats()).collect::<Vec<_>>())
        });
        assert_eq!(actual, expected, "seed {seed}:\n{}", programs.join("\n"));
        findings += expected.0.len();
    }
    assert!(findings > 100, "only {findings} findings");
}

/// These tests' programs are too short to become hot. The JIT reads its settings once, so this runs them again
/// in a process of their own.
#[test]
fn every_other_test_passes_when_all_code_is_compiled() {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    let output = tests.args(["--skip", "every_other_test"]).env("SPE_JIT", "eager").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("random_programs_give"), "{report}");
}
