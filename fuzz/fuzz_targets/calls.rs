//! Sequences of assisted calls. None may reach a file or a byte of memory that the program was not given.

#![no_main]

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use arbitrary::Arbitrary;
use spe_fuzz::caller::{BLOCK, C99, Caller, in_preferred_slot};
use spe_fuzz::guard::canary;
use spe_fuzz::{SCRATCH, begin_input, pick};
use spe_sim::FileAccess;

const SYSTEM_CALL: u16 = 0x2104;
/// The stop code of each class, and one more than its last opcode.
const CLASSES: [(u16, u8); 4] = [(C99, 43), (0x2101, 70), (SYSTEM_CALL, 255), (0x2105, 7)];
const STRINGS: u32 = 0x1000;
/// Paths are made of these, so that a fault in the sandbox leads only to the tree made for it.
const NAMES: [&str; 16] = [
    "own",
    "sub",
    "new",
    "newXXXXXX",
    "up",
    "relative",
    "absolute",
    "dangling",
    "secret",
    "root",
    "..",
    ".",
    "",
    "r+",
    "w",
    "a+",
];
const EDGES: [u32; 12] = [
    0x22,
    0x42,
    0o777,
    0o10666,
    0o200000,
    4096,
    0x1_0000,
    0x3_FFFF,
    0x4_0000,
    i32::MAX as u32,
    1 << 31,
    u32::MAX,
];

#[derive(Arbitrary, Debug)]
struct Input {
    has_directory: bool,
    calls: Vec<Call>,
}

#[derive(Arbitrary, Debug)]
struct Call {
    class: u8,
    opcode: u8,
    arguments: Vec<Argument>,
    wild_block: Option<u32>,
}

#[derive(Arbitrary, Debug)]
enum Argument {
    Small(u8),
    Edge(u8),
    Word(u32),
    Doubleword(u64),
    /// What an earlier call returned.
    Result(u8),
    /// An effective address in or near the buffer.
    Buffer(i16),
    Name(u8),
    Path {
        absolute: bool,
        names: [Option<u8>; 3],
    },
    Data([u8; 16]),
}

/// `secret` beside `root`, in which symbolic links lead to it. All of it is three levels down in a
/// temporary directory, which is as far as a path can climb.
struct Tree {
    top: tempfile::TempDir,
    outer: PathBuf,
}

impl Tree {
    fn new() -> Tree {
        let top = tempfile::tempdir_in(&*SCRATCH).unwrap();
        let outer = top.path().join("a/b");
        let at = |name| outer.join(name);
        fs::create_dir_all(at("root/sub")).unwrap();
        fs::write(at("secret"), canary()).unwrap();
        fs::write(at("root/own"), "12 own words\n").unwrap();
        for (target, link) in [("..", "root/up"), ("../secret", "root/relative"), ("../new", "root/dangling")]
        {
            symlink(target, at(link)).unwrap();
        }
        symlink(at("secret"), at("root/absolute")).unwrap();
        Tree { top, outer }
    }

    /// All that a call could change outside the root.
    fn outside(&self) -> impl PartialEq + std::fmt::Debug + use<> {
        ["", "a", "a/b", "a/b/secret"].map(|name| {
            let path = self.top.path().join(name);
            let (status, entries) = (path.metadata().unwrap(), fs::read_dir(&path).map(Iterator::count).ok());
            (entries, fs::read(path).ok(), status.mode(), status.nlink(), status.ctime(), status.ctime_nsec())
        })
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        /// The program may have taken away the rights that removal needs.
        fn open_up(directory: &Path) {
            fs::set_permissions(directory, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
            let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
            entries
                .filter(|entry| entry.file_type().unwrap().is_dir())
                .for_each(|entry| open_up(&entry.path()));
        }
        open_up(&self.outer.join("root"));
    }
}

impl Argument {
    /// A system call takes plain doublewords, and finds its strings in main storage.
    fn value(&self, caller: &Caller, position: usize, results: &[u64], outer: &Path, system: bool) -> u64 {
        let word = |word: u32| if system { word.into() } else { in_preferred_slot(word) };
        let string = |text: &[u8]| {
            let offset = 256 * position;
            if !system {
                return caller.write_string(STRINGS + offset as u32, text);
            }
            caller.buffer.write(offset, &[text, &[0]].concat()).unwrap();
            caller.buffer.ea().0 + offset as u64
        };
        match *self {
            Argument::Small(small) => word(u32::from(small % 8)),
            Argument::Edge(index) => word(pick(&EDGES, index)),
            Argument::Word(value) => word(value),
            Argument::Doubleword(value) => value,
            Argument::Result(age) => results[results.len() - 1 - usize::from(age) % results.len()],
            Argument::Buffer(offset) => caller.buffer.ea().0.wrapping_add_signed((offset / 4).into()),
            Argument::Name(index) => string(pick(&NAMES, index).as_bytes()),
            Argument::Path { absolute, names } => {
                let names = names.iter().flatten().map(|&index| pick(&NAMES, index));
                let start = if absolute { outer.join("root").display().to_string() } else { ".".into() };
                string(names.fold(start, |path, name| format!("{path}/{name}")).as_bytes())
            }
            Argument::Data(bytes) => string(&bytes.map(|byte| if byte == b'/' { b'_' } else { byte })),
        }
    }
}

fn open_descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    static DESCRIPTORS: LazyLock<usize> = LazyLock::new(open_descriptors);
    begin_input();
    LazyLock::force(&DESCRIPTORS);
    let tree = Tree::new();
    let before = tree.outside();
    let files =
        if input.has_directory { FileAccess::Below(tree.outer.join("root")) } else { FileAccess::None };
    let caller = Caller::new(b"12 0x1p3 word\n-7", files);
    let mut results = vec![0];
    for call in &input.calls {
        let (code, opcodes) = pick(&CLASSES, call.class);
        let system = code == SYSTEM_CALL;
        let arguments = call.arguments.iter().take(7).enumerate();
        let values =
            arguments.map(|(at, argument)| argument.value(&caller, at, &results, &tree.outer, system));
        if system {
            let block = [call.opcode.into()].into_iter().chain(values).flat_map(u64::to_be_bytes);
            caller.spe.write_ls(BLOCK, &block.collect::<Vec<_>>());
        } else {
            caller.write_slots(BLOCK, values);
        }
        results.push(caller.call(code, call.opcode % opcodes, call.wild_block.unwrap_or(BLOCK)));
    }
    caller.finish();
    assert_eq!(tree.outside(), before);
    assert_eq!(open_descriptors(), *DESCRIPTORS, "a descriptor was lost, or one of ours was closed");
});
