//! The assembler and disassembler agree with GNU as, ld and objdump.

mod common;

use std::fs;
use std::process::Command;

use common::{assemble_for_edp, every_instruction};
use proptest::prelude::Rng;
use spe_isa::{Cpu, Instruction, Op, disassemble};
use tempfile::TempDir;

/// A directory in which to run the GNU tools.
struct Tools(TempDir);

impl Tools {
    fn with_file(name: &str, contents: impl AsRef<[u8]>) -> Tools {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join(name), contents).unwrap();
        Tools(directory)
    }

    /// Runs `spu-elf-` followed by `line`, and gives its output.
    fn run(&self, line: &str) -> String {
        let mut words = line.split(' ');
        let tool = format!("spu-elf-{}", words.next().unwrap());
        let output = Command::new(&tool).args(words).current_dir(&self.0).output();
        let output = output.unwrap_or_else(|error| panic!("{tool} must be on PATH: {error}"));
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn image(&self, executable: &str) -> Vec<u8> {
        self.run(&format!("objcopy -O binary {executable} image"));
        fs::read(self.0.path().join("image")).unwrap()
    }
}

fn assert_same_image(source: &str) {
    let gnu = Tools::with_file("test.s", source);
    gnu.run("as --no-warn test.s -o test.o");
    gnu.run("ld test.o -o linked");
    let (theirs, ours) =
        (gnu.image("linked"), Tools::with_file("ours", assemble_for_edp(source).elf()).image("ours"));
    let difference = theirs.iter().zip(&ours).position(|(a, b)| a != b);
    assert_eq!((difference, ours.len()), (None, theirs.len()), "the first difference, and the size");
}

#[test]
fn every_instruction_assembles_as_gnu_as_has_it() {
    let line = |(_, word)| format!("{:#}\n", disassemble(word, 0, Cpu::Edp));
    // GNU as takes only six of the seven bits of these counts.
    let accepted = |&(op, word): &(Op, u32)| {
        !matches!(op, Op::Rothmi | Op::Rotmahi | Op::Rotqmbyi)
            || (-32..32).contains(&Instruction::decode(word, Cpu::Cell).unwrap().i7())
    };
    assert_same_image(&every_instruction(40).into_iter().filter(accepted).map(line).collect::<String>());
}

#[test]
fn directives_and_macros_give_the_same_image() {
    assert_same_image(include_str!("programs/syntax.s"));
}

#[test]
fn compiler_output_gives_the_same_image() {
    let gcc = Tools::with_file("compiled.c", include_str!("programs/compiled.c"));
    for options in ["-O0", "-O2 -g", "-Os -fpic", "-O3 -ffunction-sections -fdata-sections -march=celledp"] {
        // Without a `_start`, the assembler would add one that calls `main`.
        assert_same_image(&(gcc.run(&format!("gcc -S {options} compiled.c -o -")) + "_start = main\n"));
    }
}

#[test]
fn subsections_and_named_zeros_lie_where_gnu_as_puts_them() {
    assert_same_image(
        ".text 2; sync; .balign 16; dsync; .text 1; .bss a,5,16; lnop; .balign 8; .text; .bss b,3,32; nop
         .data 1; c: .byte 1; .org 8; .balign 16; d: .int a, b, c, d; .data; .byte 2\n",
    );
}

#[test]
fn the_macros_given_to_the_hosts_preprocessor_are_those_of_the_spus() {
    let defined = Tools::with_file("empty.S", "").run("gcc -E -dM empty.S");
    for (name, value) in spe_isa::internal::SPU_MACROS {
        assert!(defined.contains(&format!("#define {name} {value}\n")), "{name}");
    }
}

#[test]
fn every_opcode_with_random_operands_reads_as_in_objdump() {
    let mut random = common::random();
    let words: Vec<u32> =
        (0..2048 * 16).map(|index| (index % 2048) << 21 | random.next_u32() >> 11).collect();
    let gnu =
        Tools::with_file("words", words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<u8>>());
    let listing = gnu.run("objdump -D -z -b binary -m spu:256K -EB words");
    let theirs: Vec<&str> = listing.lines().filter_map(|line| line.splitn(3, '\t').nth(2)).collect();
    assert_eq!(theirs.len(), words.len());
    for ((&word, theirs), address) in words.iter().zip(theirs).zip((0..).step_by(4)) {
        assert_eq!(disassemble(word, address, Cpu::Edp).to_string(), theirs, "{word:#010x} at {address:#x}");
    }
}

#[test]
fn gnu_tools_find_the_name_symbols_and_lines_of_an_executable() {
    let source = ".macro two\nlnop\nlnop\n.endm\n.global f\nf: nop\ntwo\n.file 1 \"f.c\"\n.loc 1 70\nstop\n.size f,.-f";
    let gnu = Tools::with_file("ours", assemble_for_edp(source).elf());
    assert_eq!(gnu.run("addr2line -s -e ours 0 8 c"), "test.s:6\ntest.s:7\nf.c:70\n");
    assert_eq!(gnu.run("nm -S ours"), "00000000 00000010 T f\n");
    assert!(gnu.run("readelf -n ours").contains("SPUNAME"));
}
