//! Descriptors, paths and directories, alike with and without confinement.

use std::fs;
use std::path::Path;

use rustix::io::Errno;
use spe_abi::calls::services::open_flags::{CREATE, READ_WRITE};
use tempfile::tempdir;

use super::{BUFFER, STRINGS, Spe};

fn with_each_reach(test: fn(&Spe, &Path)) {
    let [free, confined] = [(); 2].map(|()| tempdir().unwrap());
    test(&Spe::within(&free), &free.path().canonicalize().unwrap());
    test(&Spe::below(&confined), &confined.path().canonicalize().unwrap());
}

#[test]
fn descriptors_read_write_and_seek() {
    with_each_reach(|spe, directory| {
        let fd = spe.ok("open", args!["file", READ_WRITE | CREATE, 0o600]);
        assert_eq!(spe.ok("write", args![fd, "0123456789", 10]), 10);
        spe.ok("pwrite", args![fd, "ab", 2, 1]);
        spe.ok("ftruncate", args![fd, 8]);
        let copy = spe.ok("dup", args![fd]);
        assert_eq!((fd, copy, spe.ok("lseek", args![copy, -9, 1])), (3, 4, 1));
        spe.set_words(BUFFER + 64, &[BUFFER + 4, 2, BUFFER, 4]);
        assert_eq!((spe.ok("readv", args![fd, BUFFER + 64, 2]), spe.text(BUFFER)), (6, "3456ab".into()));
        assert_eq!(spe.ok("writev", args![fd, BUFFER + 64, 1]), 2);
        assert_eq!((spe.ok("pread", args![fd, BUFFER, -1, 0]), spe.text(BUFFER)), (9, "0ab3456ab".into()));
        for name in ["lockf", "fsync", "close"] {
            spe.ok(name, args![fd, 1, 0]);
        }
        assert_eq!(spe.call("read", args![fd, BUFFER, 1]), Err(Errno::BADF));
        assert_eq!(spe.call("write", args![copy, 0x3FFF0, 17]), Err(Errno::FAULT));
        assert_eq!(spe.call("readv", args![copy, BUFFER, 1025]), Err(Errno::INVAL));
        assert_eq!(spe.call("lseek", args![copy, i32::MAX, 2]), Err(Errno::OVERFLOW));
        assert_eq!(fs::read(directory.join("file")).unwrap(), b"0ab3456ab");
    });
}

#[test]
fn the_umask_is_the_processs_until_the_program_replaces_it() {
    with_each_reach(|spe, _| {
        let mode = |path| {
            spe.ok("stat", args![path, BUFFER]);
            spe.word(BUFFER + 8) & 0o777
        };
        spe.ok("creat", args!["before", 0o777]);
        assert_eq!(spe.ok("umask", args![0]) as u32, 0o777 & !mode("before"));
        spe.ok("chmod", args!["before", 0o600]);
        spe.ok("creat", args!["before", 0o666]);
        spe.ok("creat", args!["file", 0o666]);
        spe.ok("mkdir", args!["folder", 0o777]);
        assert_eq!(["before", "file", "folder"].map(mode), [0o600, 0o666, 0o777]);
    });
}

#[test]
fn stat_shows_what_other_calls_changed() {
    with_each_reach(|spe, _| {
        let fields = |call, path| {
            spe.ok(call, args![path, BUFFER]);
            [2, 3, 7, 11].map(|index| spe.word(BUFFER + 4 * index))
        };
        spe.ok("umask", args![0o77]);
        spe.ok("creat", args!["file", 0o666]);
        spe.ok("symlink", args!["file", "soft"]);
        spe.ok("link", args!["file", "hard"]);
        spe.ok("truncate", args!["soft", 5]);
        spe.set_words(BUFFER, &[1000, 2000]);
        spe.ok("utime", args!["soft", BUFFER]);
        assert_eq!(fields("stat", "soft"), [0o100600, 2, 5, 2000]);
        assert_eq!(fields("lstat", "soft")[0], 0o120777);
        spe.ok("chmod", args!["soft", 0o640]);
        spe.ok("chown", args!["soft", -1, -1]);
        spe.ok("rename", args!["hard", "moved"]);
        spe.ok("unlink", args!["file"]);
        spe.set_words(BUFFER, &[1000, 1, 3000, 2]);
        spe.ok("utimes", args!["moved", BUFFER]);
        assert_eq!(fields("stat", "moved"), [0o100640, 1, 5, 3000]);
        assert_eq!(spe.call("access", args!["soft", 0]), Err(Errno::NOENT));
        assert_eq!(
            (spe.ok("readlink", args!["soft", BUFFER + 64, 3]), spe.text(BUFFER + 64)),
            (3, "fil".into())
        );
    });
}

#[test]
fn the_working_directory_is_the_hosts_own() {
    with_each_reach(|spe, directory| {
        let process_directory = std::env::current_dir().unwrap();
        let top = spe.ok("open", args![".", 0]);
        spe.ok("mkdir", args!["sub/", 0o777]);
        spe.ok("chdir", args!["sub"]);
        spe.ok("creat", args!["../file", 0o666]);
        spe.ok("getcwd", args![BUFFER, 4096]);
        assert_eq!(spe.text(BUFFER), directory.join("sub").to_str().unwrap());
        assert_eq!(spe.call("getcwd", args![BUFFER, 2]), Err(Errno::RANGE));
        assert_eq!(spe.call("chdir", args![&*directory.join("file")]), Err(Errno::NOTDIR));
        spe.ok("fchdir", args![top]);
        spe.ok("remove", args!["sub"]);
        spe.ok("remove", args!["file"]);
        assert_eq!(fs::read_dir(directory).unwrap().count(), 0);
        assert_eq!(std::env::current_dir().unwrap(), process_directory);
    });
}

#[test]
fn a_directory_lists_its_entries_and_returns_to_a_told_position() {
    with_each_reach(|spe, directory| {
        fs::write(directory.join("file"), "").unwrap();
        spe.ok("symlink", args![".", "here"]);
        let handle = spe.call_wide("opendir", args!["here"]).unwrap();
        let next = || (spe.ok("readdir", args![handle, BUFFER]) != 0).then(|| spe.text(BUFFER + 4));
        let first = next().unwrap();
        let position = spe.ok("telldir", args![handle]);
        let mut names: Vec<_> = std::iter::from_fn(next).collect();
        spe.ok("seekdir", args![handle, position]);
        assert_eq!(next().unwrap(), names[0]);
        spe.ok("rewinddir", args![handle]);
        assert_eq!(next().unwrap(), first);
        names.push(first);
        names.sort();
        assert_eq!(names, [".", "..", "file", "here"]);
        spe.ok("closedir", args![handle]);
        assert_eq!(spe.call("readdir", args![handle, BUFFER]), Err(Errno::BADF));
    });
}

#[test]
fn temporary_names_fill_in_their_template() {
    with_each_reach(|spe, directory| {
        for (call, created) in [("mkstemp", true), ("mktemp", false)] {
            spe.ok(call, args!["t-XXXXXX"]);
            assert_ne!(spe.text(STRINGS), "t-XXXXXX");
            assert_eq!(directory.join(spe.text(STRINGS)).exists(), created);
            assert_eq!(spe.call(call, args!["t-XXX"]), Err(Errno::INVAL));
        }
    });
}

#[test]
fn descriptors_run_out_at_the_limit() {
    let spe = Spe::sandboxed();
    assert!((3..256).all(|fd| spe.ok("dup", args![1]) == fd));
    assert_eq!(spe.call("dup", args![1]), Err(Errno::MFILE));
    assert_eq!(spe.call("dup2", args![1, i32::MAX]), Err(Errno::BADF));
}

#[test]
fn calls_on_the_process_are_not_supported() {
    let spe = Spe::sandboxed();
    for name in ["system", "kill", "wait", "waitpid", "adjtimex", "shmat", "shmget", "shm_open"] {
        assert_eq!(spe.call(name, args!["true", 0]), Err(Errno::NOSYS), "{name}");
    }
    assert_eq!(spe.system_call(&[1, 0]), -38);
}
