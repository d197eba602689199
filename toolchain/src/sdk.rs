//! The stand-ins for the Cell SDK that `spe sdk` lays out. Their sources are in the folder `sdk`.

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../sdk/", $name)))),*] };
}

/// Each file's path in the layout, and its text.
pub const SDK_FILES: &[(&str, &str)] = files![
    "buildutils/make.footer",
    "buildutils/make.header",
    "include/libmisc.h",
    "include/malloc_align.h",
    "include/profile.h",
];

/// The script behind every tool name.
pub const SDK_TOOL: &str = include_str!("../sdk/tool");
