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

/// Runs `spe` where the host's `cc` is the only compiler, or where there is none.
fn with_compilers(folder: &Folder, line: &str, has_cc: bool) -> Assert {
    let programs = TempDir::new().unwrap();
    if has_cc {
        let path = std::env::var("PATH").unwrap();
        let script = programs.path().join("script");
        fs::write(&script, format!("#!/bin/sh\nPATH={} exec cc \"$@\"\n", shlex::try_quote(&path).unwrap()))
            .unwrap();
        // A file that this process has written may still be open in a child, and then cannot be executed.
        Command::new("install").arg(script).arg(programs.path().join("cc")).assert().success();
    }
    folder.command(line).env_clear().env("PATH", programs.path()).assert()
}

fn with_files(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with("");
    fs::create_dir(folder.0.path().join("spu")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.0.path().join(name), text).unwrap());
    folder
}

fn said(assert: Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stderr).into()
}

#[test]
fn a_capital_s_file_is_preprocessed_for_the_spu_by_either_compiler() {
    let source = "#include \"status.h\"
# A comment that isn't a directive.
#if defined __x86_64__ || defined __linux__ || defined linux || __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__
        stop 0x2001
#elif defined __SPU_EDP__
        EXIT(9)
#elif defined __SPU__ && defined __ASSEMBLER__
        EXIT(__SIZEOF_POINTER__)
#endif\n";
    let folder = with_files(&[("spu/-p.S", source), ("spu/status.h", "#define EXIT(n) stop 0x2000 + n\n")]);
    with_compilers(&folder, "run spu/-p.S", true).code(4);
    with_compilers(&folder, "run spu/-p.S --cpu edp", true).code(9);
    folder.spe("run spu/-p.S").code(4);
    folder.spe("profile spu/-p.S --cpu edp").code(9);
    folder.spe("debug --batch --return-child-result -ex run spu/-p.S").code(4);
    folder.output("asm spu/-p.S -o out");
    folder.spe("run out").code(4);
    assert!(folder.complaint("asm spu/-p.S -o spu/status.h").contains("would replace its source"));
    assert!(
        said(with_compilers(&folder, "run spu/-p.S", false).code(126)).contains("needs a C preprocessor")
    );
}

#[test]
fn lines_of_a_preprocessed_file_are_the_users() {
    let skipped = format!("#if 0\n{}#endif\n#include \"code.h\"\n", "nop\n".repeat(20));
    let complaint = |header: &str, tail: &str, status: i32| {
        let folder = with_files(&[("spu/p.S", &format!("{skipped}{tail}\n")), ("spu/code.h", header)]);
        said(with_compilers(&folder, "run spu/p.S", true).code(status))
    };
    assert!(complaint("\n\nlnop\n", "frob $3", 126).contains("--> spu/p.S:24  frob $3"));
    assert!(complaint("\n\nfrob $3\n", "", 126).contains("--> spu/code.h:3  frob $3"));
    assert!(complaint("\n\nx: lnop\n", "x: lnop", 126).contains("first definition is at spu/code.h:3"));
    assert!(complaint("\n\nlnop\n", "heq $3, $3", 125).contains("spu/p.S:24"));
    assert!(complaint("\n\nheq $3, $3\n", "", 125).contains("spu/code.h:3"));
    assert!(complaint("", "#error not ready", 126).contains("p.S:24"));
}

#[test]
fn a_main_without_start_code_is_called_and_gives_the_exit_status() {
    let main = "main: stqd $0, 16($sp); stqd $sp, -32($sp); ai $sp, $sp, -32
        il $3, 21; brsl $lr, double; ai $sp, $sp, 32; lqd $0, 16($sp); bi $lr\n";
    let double = "double: a $3, $3, $3; bi $lr\n";
    for source in [
        format!("{main}{double}"),
        format!("{double}.global main\n{main}.end"),
        format!("fail: stop 0x2001\n{main}{double}"),
    ] {
        let folder = Folder::with(&source);
        for line in ["run program.s --check", "run program.s --engine interp", "run program.s --spes 2"] {
            folder.spe(line).code(42).stderr("");
        }
    }
    // Start code needs no label.
    Folder::with(&format!("ila $sp, 0x3ff00; brsl $lr, main; stop 0x2007\n{main}{double}"))
        .spe("run program.s")
        .code(7);
}

#[test]
fn functions_that_nothing_calls_are_no_program() {
    let folder = Folder::with("answer: il $3, 42; bi $lr");
    for line in ["run program.s", "asm program.s"] {
        assert!(folder.complaint(line).contains("no `_start` or `main`"));
    }
}
