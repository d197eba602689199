//! Input beyond a stated limit is refused by name, within a cap on memory and processor time.

use std::fs::{self, File};

use crate::{Folder, Outcome};

/// With 400 MB of memory and 20 seconds, which an unoptimised build needs a fraction of.
fn capped(folder: &Folder, arguments: &str) -> Outcome {
    folder.shell(&format!("ulimit -d 400000; ulimit -t 20; exec $SPE {arguments}"))
}

#[track_caller]
fn assert_refused(folder: &Folder, arguments: &str, expected_status: i32, cause: &str) {
    let (status, _, message) = capped(folder, arguments);
    assert!(status == expected_status && message.contains(cause), "{arguments}: {status} {message}");
}

/// Writes `start`, and then zeroes that take no room.
fn write_sparse(folder: &Folder, name: &str, start: &[u8], len: u64) {
    let path = folder.0.path().join(name);
    fs::write(&path, start).unwrap();
    File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}

fn executable() -> Vec<u8> {
    spe_isa::assemble("_start: stop 0x2000").unwrap().elf()
}

#[test]
fn a_file_that_is_too_large_is_refused() {
    let folder = Folder::with("stop 0x2000");
    write_sparse(&folder, "huge.elf", &executable(), (1 << 30) + 1);
    write_sparse(&folder, "huge.s", "lnop\n".repeat(1000).as_bytes(), 4 << 30);
    for (arguments, cause) in [
        ("run huge.elf", "larger than 1 GiB"),
        ("run huge.s", "more than 32 MiB of source"),
        ("asm huge.s", "more than 32 MiB of source"),
        ("asm /dev/zero", "more than 32 MiB of source"),
        ("disasm /dev/zero", "64 MiB or more"),
        ("run p.s --argp huge.elf", "at most 1 GiB"),
    ] {
        assert_refused(&folder, arguments, 126, cause);
    }
    assert_refused(&folder, "debug p.s --batch -x huge.s", 1, "larger than 16 MiB");
}

#[test]
fn an_executable_whose_tables_are_too_large_is_refused() {
    let (folder, file) = (Folder::with(""), executable());
    let elf = goblin::elf::Elf::parse(&file).unwrap();
    let size_field = |name| {
        let is_named =
            |section: &goblin::elf::SectionHeader| elf.shdr_strtab.get_at(section.sh_name) == Some(name);
        elf.header.e_shoff as usize + 40 * elf.section_headers.iter().position(is_named).unwrap() + 20
    };
    let huge = &(512u32 << 20).to_be_bytes()[..];
    for (offset, value, cause) in [
        (44, &[0xFF, 0xFE][..], "more than 4096 segments"),
        (size_field(".symtab"), huge, "bytes of symbols"),
        (size_field(".strtab"), huge, "bytes of names"),
    ] {
        let mut damaged = file.clone();
        damaged[offset..][..value.len()].copy_from_slice(value);
        write_sparse(&folder, "p.elf", &damaged, 32 << 20);
        assert_refused(&folder, "info p.elf", 126, cause);
    }
}

#[test]
fn runaway_assembly_is_refused() {
    for (source, cause) in [
        ("a;".repeat(15 << 20), "more than 2000000 statements"),
        (format!(".int {}1", "(".repeat(1 << 20)), "nest more than 100 deep"),
        (".macro m; m; .endm; m".into(), "nest more than 100 deep"),
        (".rept 0xffffffff; .rept 0xffffffff; .endr; .endr".into(), "more than 32 MiB of text"),
        (".rept 0xffffffff; .octa 0; .endr".into(), "too large for local store"),
    ] {
        assert_refused(&Folder::with(&source), "asm p.s", 126, cause);
    }
}

#[test]
fn a_debugger_expression_cannot_nest_without_end() {
    let folder = Folder::with("stop 0x2000");
    for opener in ["(", "-", "(int)", "1?1:", "$a=", "$a["] {
        folder.write("script", &format!("print {}1", opener.repeat(10_000)));
        assert_refused(&folder, "debug p.s --batch -x script", 1, "100");
    }
}

#[test]
fn the_count_of_spes_is_limited() {
    let folder = Folder::with("stop 0x2000");
    assert_eq!(folder.spe("run p.s --spes 256").0, 0);
    assert_refused(&folder, "run p.s --spes 257", 2, "1..=256");
}

#[test]
fn a_program_that_allocates_without_end_is_given_null() {
    for (size, blocks) in [(16, 50_000), (1 << 20, 1024), (1u32 << 31, 0)] {
        let folder = Folder::with(&format!(
            "       il $10, -1
             again: ai $10, $10, 1; lqr $3, size; stqr $3, block
                    stop 0x2105; .int 3 << 24 | block
                    lqr $3, block; rotqbyi $3, $3, 4; brnz $3, again
                    wrch $SPU_WrOutMbox, $10; stop 0x2000
                    .balign 16
             size:  .quad {size}, 0
             block: .quad 0, 0"
        ));
        let (status, _, shown) = folder.shell("ulimit -t 20; exec $SPE run p.s");
        assert!(status == 0 && shown.ends_with(&format!("({blocks})\n")), "{size}: {status} {shown}");
    }
}
