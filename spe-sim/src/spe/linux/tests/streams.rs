//! `FILE`s.

use std::fs;

use rustix::io::Errno;
use spe_abi::calls::FileAccess;
use tempfile::tempdir;

use super::{BUFFER, Spe};

#[test]
fn standard_input_is_shared_by_every_reading_function() {
    let spe = Spe::new("ab\ncd\n12 rest", FileAccess::None);
    assert_eq!(spe.ok("getchar", &[]), 97);
    assert_eq!(spe.ok("ungetc", args![0x78, 1]), 0x78);
    assert_eq!((spe.ok("fgets", args![BUFFER, 99, 1]), spe.text(BUFFER)), (BUFFER as i32, "xb\n".into()));
    assert_eq!((spe.ok("gets", args![BUFFER]), spe.text(BUFFER)), (BUFFER as i32, "cd".into()));
    assert_eq!((spe.ok("scanf", args!["%d", BUFFER + 16]), spe.word(BUFFER + 16)), (1, 12));
    assert_eq!(spe.ok("feof", args![1]), 0);
    assert_eq!((spe.ok("fread", args![BUFFER, 2, 9, 1]), spe.text(BUFFER)), (2, " rest".into()));
    assert_eq!((spe.ok("feof", args![1]), spe.ok("fgets", args![BUFFER, 99, 1])), (1, 0));
    assert_eq!(spe.ok("scanf", args!["%d", BUFFER]), -1);
    spe.ok("clearerr", args![1]);
    assert_eq!(spe.ok("feof", args![1]), 0);
}

#[test]
fn perror_names_the_programs_own_errno() {
    let spe = Spe::sandboxed();
    spe.ok("perror", args!["open", 2]);
    assert_eq!(spe.host.take_stderr(), b"open: No such file or directory\n");
}

#[test]
fn redirected_stdout_is_buffered_and_stays_in_order_with_write_and_stderr() {
    let directory = tempdir().unwrap();
    let contents = || fs::read_to_string(directory.path().join("out")).unwrap();
    let spe = Spe::below(&directory);
    assert_eq!(spe.ok("freopen", args!["out", "w", 2]), 2);
    spe.ok("dup2", args![1, 2]);
    spe.ok("puts", args!["a"]);
    assert_eq!(contents(), "");
    spe.ok("write", args![1, "b", 1]);
    spe.ok("putchar", args![0x63]);
    spe.ok("fputs", args!["d", 3]);
    spe.ok("fwrite", args!["ef", 1, 2, 2]);
    assert_eq!(contents(), "a\nbcd");
    spe.flush().unwrap();
    assert_eq!(contents(), "a\nbcdef");
}

#[test]
fn setvbuf_chooses_when_output_is_written() {
    let directory = tempdir().unwrap();
    let spe = Spe::below(&directory);
    for (mode, expected) in [(0, ""), (1, "a\n"), (2, "a\nb")] {
        let file = spe.ok("fopen", args!["file", "w"]);
        spe.ok("setvbuf", args![file, 0, mode, 0]);
        spe.ok("fputs", args!["a\n", file]);
        spe.ok("fputc", args![0x62, file]);
        assert_eq!(fs::read_to_string(directory.path().join("file")).unwrap(), expected);
        spe.ok("fclose", args![file]);
    }
    assert_eq!(spe.call("setvbuf", args![2, 0, 3, 0]), Err(Errno::INVAL));
}

#[test]
fn positions_account_for_both_buffers() {
    let directory = tempdir().unwrap();
    let spe = Spe::below(&directory);
    let file = spe.ok("tmpfile", &[]);
    spe.ok("fputs", args!["0123456789", file]);
    assert_eq!(spe.ok("ftell", args![file]), 10);
    spe.ok("fseek", args![file, -8, 2]);
    assert_eq!(spe.ok("fgetc", args![file]), 0x32);
    spe.ok("fgetpos", args![file, BUFFER + 64]);
    spe.ok("ungetc", args![0x21, file]);
    assert_eq!(spe.ok("ftell", args![file]), 2);
    spe.ok("fseek", args![file, 3, 1]);
    assert_eq!(spe.ok("getc", args![file]), 0x35);
    spe.ok("fputs", args!["X", file]);
    spe.ok("fsetpos", args![file, BUFFER + 64]);
    spe.ok("fgets", args![BUFFER, 6, file]);
    assert_eq!(spe.text(BUFFER), "345X7");
    spe.ok("rewind", args![file]);
    assert_eq!(spe.ok("ftell", args![file]), 0);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn modes_decide_what_a_stream_may_do() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("file"), "old").unwrap();
    let spe = Spe::below(&directory);
    assert_eq!(spe.call("fopen", args!["file", "wx"]), Err(Errno::EXIST));
    assert_eq!(spe.call("fopen", args!["file", "q"]), Err(Errno::INVAL));
    let file = spe.ok("fopen", args!["file", "ab"]);
    assert_eq!((file, spe.ok("fileno", args![file]), spe.ok("ftell", args![file])), (4, 3, 3));
    assert_eq!((spe.call("fgetc", args![file]), spe.ok("ferror", args![file])), (Err(Errno::BADF), 1));
    spe.ok("fprintf", args![file, "%s", "new"]);
    spe.ok("freopen", args![0, "r", file]);
    assert_eq!((spe.ok("fscanf", args![file, "%s", BUFFER]), spe.text(BUFFER)), (1, "oldnew".into()));
    assert_eq!(spe.call("fputc", args![0, file]), Err(Errno::BADF));
    assert_eq!(spe.call("freopen", args!["missing", "r", file]), Err(Errno::NOENT));
    assert_eq!(spe.call("fclose", args![file]), Err(Errno::BADF));
}

#[test]
fn the_fourteenth_stream_is_refused_before_its_file_is_made() {
    let directory = tempdir().unwrap();
    let spe = Spe::below(&directory);
    assert!((4..=16).all(|number| spe.ok("fopen", args!["file", "w"]) == number));
    assert_eq!(spe.call("fopen", args!["other", "w"]), Err(Errno::MFILE));
    assert!(!directory.path().join("other").exists());
}

#[test]
fn a_full_disk_is_reported_even_if_the_program_ignores_it() {
    let spe = Spe::new("", FileAccess::Everywhere);
    let file = spe.ok("fopen", args!["/dev/full", "r+"]);
    spe.ok("fputs", args!["lost", file]);
    assert_eq!(spe.call("fclose", args![file]), Err(Errno::NOSPC));
    assert_eq!(spe.flush().unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    spe.flush().unwrap();
}
