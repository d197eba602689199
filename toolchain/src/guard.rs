//! The script that runs an unrepaired GCC safely, and the files that it needs. They are in the folder `guard`.

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../", $name)))),*] };
}

/// The script's path among [`GUARD_FILES`]. Its arguments are a compiler's command line.
pub(crate) const SCRIPT: &str = "guard/gcc";

/// Each file's relative path, and its text.
pub const GUARD_FILES: &[(&str, &str)] = files![
    "guard/find-ea-aggregate.awk",
    "guard/gcc",
    "guard/init-array.c",
    "repairs/libea-memory.c",
    "repairs/libea-strings.c",
    "repairs/libea.h",
    "repairs/strncat.c",
];
