//! `spe embed`, and `spe info` on what it makes.

use crate::Folder;

const HOST: &str = "extern char first[], second[]; int main(void) { return first[0] + second[0] == 1; }";

/// Two programs, which exit with 1 and 2, embedded in `host`.
fn linked(flags: &str) -> Folder {
    let folder = Folder::with("stop 0x2001");
    folder.write("q.s", "nop; stop 0x2002");
    folder.write("host.c", HOST);
    let script = format!(
        "$SPE embed first p.s p.o; $SPE embed second q.s q.o; cc {flags} host.c p.o q.o -o host; ./host"
    );
    assert_eq!(folder.shell(&script), (0, String::new(), String::new()));
    folder
}

#[test]
fn embedded_images_are_listed_by_name_and_run_once_extracted() {
    for flags in ["-no-pie", "-fPIE -pie"] {
        let folder = linked(flags);
        let (status, listing, _) = folder.spe("info host --extract out");
        assert!(status == 0 && listing.starts_with("host: 2 embedded SPU executables\n"), "{listing}");
        assert_eq!(["first", "second"].map(|name| folder.spe(&format!("run out/{name}.elf")).0), [1, 2]);
    }
}

#[test]
fn a_stripped_program_and_an_archive_give_back_the_same_bytes() {
    let script = "$SPE info host --extract named; strip host; $SPE info host --extract stripped
                  ar rc both.a p.o q.o; $SPE info both.a --extract archived; test -x stripped/image-1.elf
                  cmp named/second.elf stripped/image-2.elf; cmp named/second.elf archived/image-2.elf";
    assert_eq!(linked("").shell(script).0, 0);
}

#[test]
fn objects_for_powerpc_hold_the_same_image() {
    let script = "for host in x86-64 powerpc powerpc64; do
                    $SPE embed --host $host p p.s $host.o; $SPE info $host.o --extract $host >/dev/null
                    cmp x86-64/image-1.elf $host/image-1.elf; readelf -h $host.o | sed -n 's/ *Machine: *//p'
                  done";
    assert_eq!(
        Folder::with("stop 0x2000").shell(script).1,
        "Advanced Micro Devices X86-64\nPowerPC\nPowerPC64\n"
    );
}

#[test]
fn a_host_program_cut_short_lists_what_is_whole_or_says_there_is_nothing() {
    let folder = linked("");
    let whole = std::fs::read(folder.0.path().join("host")).unwrap();
    let mut statuses = Vec::new();
    for length in (64..whole.len()).step_by(whole.len() / 40) {
        std::fs::write(folder.0.path().join("cut"), &whole[..length]).unwrap();
        statuses.push(folder.spe("info cut").0);
    }
    statuses.dedup();
    assert_eq!(statuses, [126, 0]);
}

#[test]
fn a_damaged_image_in_a_host_is_named_with_its_offset() {
    let folder = linked("");
    let path = folder.0.path().join("host");
    let mut host = std::fs::read(&path).unwrap();
    let images: Vec<_> = (0..host.len()).filter(|&at| host[at..].starts_with(b"\x7fELF\x01\x02")).collect();
    for (offset, expected, start) in [(images[0], 0, "warning: "), (images[1], 126, "error: ")] {
        // The entry point's upper byte.
        host[offset + 24] = 1;
        std::fs::write(&path, &host).unwrap();
        let (status, _, message) = folder.spe("info host");
        let cause = format!("at offset {:#x} is unusable: it is a damaged", images[0]);
        assert!(status == expected && message.starts_with(start) && message.contains(&cause), "{message}");
    }
}

#[test]
fn a_host_program_given_to_the_profiler_is_told_the_way() {
    let (status, _, message) = linked("").spe("profile host");
    assert!(status == 126 && message.contains("--profile FILE"), "{message}");
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let folder = Folder::with("stop 0x2000");
    folder.write("host.c", "#include <stdio.h>");
    for (arguments, status, cause) in [
        ("embed not-a-name p.s p.o", 2, "expected a C identifier"),
        ("embed p host.c p.o", 126, "it is C source"),
        ("embed p p.s ./p.s", 126, "would replace its source"),
        ("embed p p.s absent/p.o", 126, "absent/p.o"),
        ("info p.s --extract p.o", 2, "nothing to extract"),
    ] {
        let outcome = folder.spe(arguments);
        assert!(outcome.0 == status && outcome.2.contains(cause), "{arguments}: {outcome:?}");
        assert!(!folder.0.path().join("p.o").exists());
    }
    assert_eq!(folder.read("p.s"), "stop 0x2000");
}
