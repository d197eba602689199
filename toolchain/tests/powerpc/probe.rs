//! A program that the tests cross-build. With the argument `library`, it tries the standard library.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, hint, panic, thread};

fn main() {
    match env::args().nth(1).as_deref() {
        Some("library") => use_the_library(),
        _ => println!("{} bits, flagged: {}", usize::BITS, cfg!(flagged)),
    }
}

/// Uses the parts of the standard library that rest on the C library, the unwinder and the kernel.
fn use_the_library() {
    let (start, date) = (Instant::now(), SystemTime::now());
    let pause = Duration::from_millis(5);
    thread::sleep(pause);
    let (sender, receiver) = mpsc::channel();
    assert!(receiver.recv_timeout(pause).is_err());
    assert!(start.elapsed() >= 2 * pause);
    assert!(date > SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30));

    let worker = thread::Builder::new().name("worker".into()).spawn(move || {
        sender.send(HashSet::from([1, 2, 2]).len()).unwrap();
        panic::resume_unwind(Box::new(7));
    });
    assert_eq!(receiver.recv(), Ok(2));
    assert_eq!(worker.unwrap().join().unwrap_err().downcast_ref(), Some(&7));
    thread::available_parallelism().unwrap();

    // The C library's memset clears whole cache lines.
    let mut bytes = hint::black_box(vec![1u8; 5000]);
    bytes[1..].fill(0);
    assert_eq!(hint::black_box(&bytes).iter().filter(|&&byte| byte != 0).count(), 1);

    fs::create_dir("folder").unwrap();
    fs::write("folder/first", &bytes).unwrap();
    fs::copy("folder/first", "folder/second").unwrap();
    fs::rename("folder/second", "folder/third").unwrap();
    assert_eq!(fs::read("folder/third").unwrap(), bytes);
    fs::File::open("folder/third").unwrap().set_modified(date).unwrap();
    assert!(fs::metadata("folder/third").unwrap().modified().unwrap() > date - Duration::from_secs(2));
    assert_eq!(fs::read_dir("folder").unwrap().count(), 2);

    let listener = UnixListener::bind("folder/socket").unwrap();
    // As files, since QEMU 7.2 crashes when it traces a `sendto` that goes through `socketcall`.
    let as_file = |stream: UnixStream| fs::File::from(OwnedFd::from(stream));
    as_file(UnixStream::connect("folder/socket").unwrap()).write_all(b"word").unwrap();
    let mut word = String::new();
    as_file(listener.accept().unwrap().0).read_to_string(&mut word).unwrap();
    assert_eq!(word, "word");
    fs::remove_dir_all("folder").unwrap();
    println!("all is well");
}

#[test]
fn a_file_of_the_package_opens_by_its_relative_path() {
    assert!(fs::read_to_string("Cargo.toml").unwrap().contains("probe"));
}
