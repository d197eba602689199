//! What a program cannot reach.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use rustix::io::Errno;
use spe_abi::calls::{FileAccess, StandardHost, StandardStreams};
use tempfile::{TempDir, tempdir};

use super::{Argument, BUFFER, Spe};

/// `secret` beside `root`, in which symbolic links lead to it.
pub(super) fn tempting_tree() -> TempDir {
    let outer = tempdir().unwrap();
    let at = |name| outer.path().join(name);
    fs::create_dir_all(at("root/sub")).unwrap();
    fs::write(at("secret"), "secret").unwrap();
    fs::write(at("root/own"), "own").unwrap();
    symlink("..", at("root/up")).unwrap();
    symlink("../secret", at("root/relative")).unwrap();
    symlink(at("secret"), at("root/absolute")).unwrap();
    symlink("../new", at("root/dangling")).unwrap();
    outer
}

/// All that a call could change outside the root.
pub(super) fn outside(outer: &TempDir) -> impl PartialEq + std::fmt::Debug + use<> {
    let secret = outer.path().join("secret");
    let status = secret.metadata().unwrap();
    let entries = (fs::read_dir(outer).unwrap().count(), outer.path().metadata().unwrap().mode());
    (entries, fs::read(secret).unwrap(), status.mode(), status.nlink(), status.ctime(), status.ctime_nsec())
}

fn assert_refused(spe: &Spe, name: &str, arguments: &[Argument]) {
    assert_eq!(spe.call(name, arguments), Err(Errno::ACCESS), "{name} {arguments:?}");
}

fn assert_cannot_follow(spe: &Spe, path: &str) {
    for name in ["open", "creat", "stat", "access", "chmod", "truncate", "utime", "chdir", "opendir", "ftok"]
    {
        assert_refused(spe, name, args![path, 0, 0]);
    }
    assert_refused(spe, "chown", args![path, -1, -1]);
    assert_refused(spe, "fopen", args![path, "w"]);
}

fn assert_cannot_name(spe: &Spe, path: &str) {
    for name in ["lstat", "unlink", "remove", "rmdir", "mkdir", "mknod", "readlink"] {
        assert_refused(spe, name, args![path, 0, 99]);
    }
    assert_refused(spe, "lchown", args![path, -1, -1]);
    assert_refused(spe, "symlink", args!["own", path]);
    for name in ["link", "rename"] {
        assert_refused(spe, name, args![path, "taken"]);
        assert_refused(spe, name, args!["own", path]);
    }
}

#[test]
fn no_path_leaves_the_named_directory() {
    let outer = tempting_tree();
    let before = outside(&outer);
    let spe = Spe::below(outer.path().join("root"));
    let absolute =
        ["secret", "root/../secret", "rootless"].map(|name| format!("{}/{name}", outer.path().display()));
    let relative = ["..", "../secret", "../new", "sub/../../secret", "up/secret", "up/new", "sub/../.."];
    for path in relative.into_iter().chain(absolute.iter().map(String::as_str)) {
        assert_cannot_follow(&spe, path);
        assert_cannot_name(&spe, path);
    }
    for path in ["up", "up/", "up/.", "relative", "absolute", "dangling"] {
        assert_cannot_follow(&spe, path);
    }
    spe.ok("lstat", args!["up/", BUFFER]);
    assert_eq!(spe.word(BUFFER + 8), 0o120777);
    assert_eq!(outside(&outer), before);
}

#[test]
fn a_confined_program_leaves_no_trap_for_its_host() {
    let directory = tempdir().unwrap();
    let spe = Spe::below(&directory);
    assert_refused(&spe, "symlink", args!["../outside", "link"]);
    assert_refused(&spe, "symlink", args![directory.path(), "link"]);
    assert_eq!(spe.call("mknod", args!["device", 0o20600, 0]), Err(Errno::PERM));
    spe.ok("creat", args!["file", 0o4700]);
    spe.ok("chmod", args!["file", 0o6700]);
    assert_eq!(directory.path().join("file").metadata().unwrap().mode(), 0o100700);
    assert!(spe.call("rmdir", args![directory.path()]).is_err());
}

#[test]
fn the_sandbox_leaves_only_the_standard_streams() {
    let outer = tempting_tree();
    let spe = Spe::sandboxed();
    let path = outer.path().join("secret");
    assert_cannot_follow(&spe, path.to_str().unwrap());
    assert_cannot_name(&spe, path.to_str().unwrap());
    for name in ["tmpfile", "getcwd"] {
        assert_refused(&spe, name, args![BUFFER, 4096]);
    }
    for name in ["fchmod", "ftruncate", "fchown", "fchdir", "lockf"] {
        assert_refused(&spe, name, args![1, 0, 0]);
    }
    spe.ok("puts", args!["still here"]);
    assert_eq!(spe.stdout(), "still here\n");
}

#[test]
fn the_simulators_memory_is_no_file_even_with_full_access() {
    assert_refused(&Spe::new("", FileAccess::Everywhere), "open", args!["/proc/self/mem", 0]);
}

#[test]
fn closing_an_inherited_stream_leaves_the_processs_own_open() {
    let spe = Spe::on(StandardHost::new(StandardStreams::Inherit, FileAccess::None).unwrap().into());
    spe.ok("close", args![2]);
    assert_eq!(spe.call("fputs", args!["x", 3]), Err(Errno::BADF));
    drop(spe);
    rustix::fs::fstat(std::io::stderr()).unwrap();
}
