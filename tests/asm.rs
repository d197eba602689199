//! `spe asm` and `spe disasm`, as a user runs them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use assert_cmd::assert::{Assert, OutputAssertExt};
use tempfile::TempDir;

const PROGRAM: &str = "
_start: brsl  $lr, double
        stop  0x2000
        .type double, @function
double: a     $3, $3, $3
        brz   $3, double + 8
        bi    $lr
        .size double, . - double
        .space 16
        .byte 7
";

/// A directory with `program.s` in it.
struct Folder(TempDir);

impl Folder {
    fn with(source: &str) -> Folder {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("program.s"), source).unwrap();
        Folder(directory)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    fn spe(&self, line: &str) -> Assert {
        self.command(line).assert()
    }

    fn output(&self, line: &str) -> String {
        String::from_utf8(self.spe(line).success().stderr("").get_output().stdout.clone()).unwrap()
    }

    fn complaint(&self, line: &str) -> String {
        String::from_utf8(self.spe(line).code(126).stdout("").get_output().stderr.clone()).unwrap()
    }
}

#[test]
fn an_assembled_program_is_executable_and_lists_with_its_symbols() {
    let folder = Folder::with(PROGRAM);
    assert_eq!(folder.output("asm program.s"), "");
    assert_ne!(fs::metadata(folder.0.path().join("program.elf")).unwrap().permissions().mode() & 0o100, 0);
    assert_eq!(
        folder.output("disasm program.elf"),
        "
program.elf:     file format elf32-spu


Disassembly of section .text:

00000000 <_start>:
   0:\t33 00 01 00 \tbrsl\t$0,8 <double>
   4:\t00 00 20 00 \tstop

00000008 <double>:
   8:\t18 00 c1 83 \ta\t$3,$3,$3
   c:\t20 00 00 83 \tbrz\t$3,10 <double+0x8>
  10:\t35 00 00 00 \tbi\t$0
\t...
  24:\t07 00 00 00 \t.long 0x7000000
"
    );
}

#[test]
fn one_function_can_be_listed() {
    let folder = Folder::with(PROGRAM);
    let listing = folder.output("disasm program.s double");
    assert!(listing.ends_with("bi\t$0\n") && !listing.contains("_start"), "{listing}");
    assert!(folder.complaint("disasm program.s triple").contains("no function `triple`"));
}

#[test]
fn a_file_without_section_headers_is_listed_by_segment() {
    let folder = Folder::with(PROGRAM);
    let mut file = spe_isa::assemble(PROGRAM).unwrap().elf();
    let (table_offset, count_and_names) = (32..36, 48..52);
    file[table_offset].fill(0);
    file[count_and_names].fill(0);
    fs::write(folder.0.path().join("bare"), file).unwrap();
    assert!(folder.output("disasm bare").contains("<segment0>:\n   0:\t33 00 01 00 \tbrsl\t$0,0x8\n"));
    assert!(folder.complaint("disasm bare double").contains("has no symbols"));
}

#[test]
fn optional_instructions_need_their_chip() {
    let folder = Folder::with("dfceq $1, $2, $3");
    assert!(folder.complaint("asm program.s").contains("--cpu edp"));
    folder.output("asm program.s --cpu edp -o out");
    assert!(folder.output("disasm out --cpu edp").contains("dfceq\t$1,$2,$3"));
    assert!(folder.output("disasm out").contains(".long"));
}

#[test]
fn a_failure_leaves_every_file_as_it_was() {
    let folder = Folder::with("lnop\nbr nowhere");
    fs::write(folder.0.path().join("out"), "old").unwrap();
    assert!(folder.complaint("asm program.s -o out").contains("program.s:2  br nowhere"));
    assert_eq!(fs::read(folder.0.path().join("out")).unwrap(), b"old");

    let folder = Folder::with(PROGRAM);
    assert!(folder.complaint("asm program.s -o ./program.s").contains("would replace its source"));
    assert!(folder.complaint("asm program.s -o missing/out").contains("cannot write missing/out"));
    assert!(folder.complaint("asm missing.s").contains("cannot use missing.s"));
    assert_eq!(fs::read_to_string(folder.0.path().join("program.s")).unwrap(), PROGRAM);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn a_source_with_nothing_in_it_is_refused() {
    assert!(Folder::with("# to do").complaint("asm program.s").contains("no instructions or data"));
}

#[test]
fn a_closed_pipe_ends_the_listing_quietly() {
    let folder = Folder::with(".rept 20000; lnop; .endr");
    let mut child =
        folder.command("disasm program.s").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    child.wait_with_output().unwrap().assert().code(141).stderr("");
}
