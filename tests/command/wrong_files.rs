//! Files that are given by mistake, and assembly as editors save it.

use std::fs;

use crate::Folder;

const PROGRAM: &str = "_start: il $3, 0x15 # Größe\n  wrch $SPU_WrOutMbox, $3 /* é */\n  stop 0x2007\n";

/// An ELF file that claims this type and machine.
fn elf(kind: u8, machine: u8) -> Vec<u8> {
    let mut file = spe_isa::assemble(PROGRAM).unwrap().elf();
    (file[17], file[19]) = (kind, machine);
    file
}

#[test]
fn every_subcommand_names_a_wrong_file_and_the_next_step() {
    let folder = Folder::with("");
    for (name, contents, what) in [
        ("host", elf(2, 20), "a PowerPC program"),
        ("host.o", elf(1, 21), "an object file for a host"),
        ("spu.o", elf(1, 23), "an SPU object file"),
        ("lib.a", b"!<arch>\n".into(), "a library archive"),
        ("EBOOT.BIN", b"SCE\0\0\0\0\x02".into(), "a signed PS3 file"),
        ("f.c", b"int f(int x) { return x; }\n".into(), "C source"),
    ] {
        fs::write(folder.0.path().join(name), contents).unwrap();
        let mut commands =
            vec!["run _", "profile _", "gdbserver _", "asm _", "disasm _", "info _", "embed x _ x.o"];
        // These two run a PowerPC program.
        if name != "host" {
            commands.push("debug _");
            commands.extend(cfg!(target_arch = "x86_64").then_some("exec _"));
        }
        for command in commands {
            let (status, _, message) = folder.spe(&command.replace('_', name));
            let is_named =
                message.contains(&format!("{name}: it is {what}")) && message.contains("\n  help: ");
            assert!(status == 126 && is_named, "{command}: {status} {message}");
        }
    }
}

#[test]
fn assembly_means_the_same_however_it_was_saved() {
    let folder = Folder::with(PROGRAM);
    let expected = folder.spe("run p.s");
    assert_eq!(expected.0, 7);
    fs::create_dir(folder.0.path().join("Übung")).unwrap();
    for contents in [
        format!("\u{feff}{}", PROGRAM.replace('\n', "\r\n")).into_bytes(),
        PROGRAM.replace('\n', "\r").into(),
        PROGRAM.replace(' ', "\t").trim_end().into(),
        PROGRAM.to_uppercase().into(),
        PROGRAM.chars().map(|latin_1| latin_1 as u8).collect(),
    ] {
        fs::write(folder.0.path().join("Übung/É.S"), contents).unwrap();
        assert_eq!(folder.spe("run Übung/É.S"), expected);
        assert_eq!(folder.shell("$SPE asm Übung/É.S; exec $SPE run Übung/É.elf"), expected);
    }
}

#[test]
fn assembly_in_utf_16_is_named() {
    let folder = Folder::with("");
    let text: Vec<u8> = format!("\u{feff}{PROGRAM}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.0.path().join("p.s"), text).unwrap();
    for arguments in ["run p.s", "asm p.s"] {
        let (status, _, message) = folder.spe(arguments);
        assert!(status == 126 && message.contains("UTF-16 (save it as UTF-8)"), "{message}");
    }
}

#[test]
fn a_name_in_latin_1_does_not_make_an_executable_unusable() {
    let mut file = spe_isa::assemble("_start: stop 0x2007; cafe: nop; later: nop").unwrap().elf();
    let name = file.windows(4).rposition(|bytes| bytes == b"cafe").unwrap();
    file[name + 3] = 0xE9;
    let folder = Folder::with("");
    std::fs::write(folder.0.path().join("p"), &file).unwrap();
    assert_eq!(folder.spe("run p").0, 7);
    assert_eq!(folder.spe("embed p p p.o").0, 0);
    assert!(folder.spe("disasm p").1.contains("<caf?>"));
    let program = ppu_host::Program::from_bytes(&file).unwrap();
    assert_eq!(program.symbol("later").unwrap().address, program.symbol("_start").unwrap().address + 8);
}
