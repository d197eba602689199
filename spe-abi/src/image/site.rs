//! A place in a running program, and how it is named in messages.

use std::fmt;

use super::{Image, Segment};

/// A line of source, in a function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The function, which may have been inlined.
    pub function: Option<String>,
    /// The file, as the compiler was given it.
    pub file: String,
    /// The directory that a relative `file` starts from.
    pub directory: String,
    /// The line, from 1.
    pub line: u32,
}

/// Whether `file` is one of the compiler's own headers, such as those that wrap channel instructions, or is part
/// of Rust's libraries or of `spu-std`.
pub fn is_compilers_header(file: &str) -> bool {
    const HEADERS: [&str; 5] =
        ["spu_intrinsics.h", "spu_internals.h", "spu_mfcio.h", "spu_cache.h", "vmx2spu.h"];
    let crate_folder = file.rsplit_once("/src/").map_or("", |(folder, _)| folder);
    // A package from a registry has its version in the name of its folder.
    let package = crate_folder
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    HEADERS.contains(&file.rsplit('/').next().unwrap_or_default())
        || ["library/core", "library/alloc"].iter().any(|library| crate_folder.ends_with(library))
        || matches!(package, "spu-std" | "spu-std-")
}

/// An instruction of a program. It is cheap to keep: debug data is read only when asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Site {
    /// The local-store address.
    pub address: u32,
    /// The overlay that was there.
    pub overlay: Option<u32>,
    /// The program.
    pub image: Option<Image>,
}

impl Image {
    /// The instruction at `address` while `overlay` is resident.
    #[doc(hidden)]
    pub fn site(&self, address: u32, overlay: Option<u32>) -> Site {
        Site { address, overlay, image: Some(self.clone()) }
    }
}

impl Site {
    /// `address`, in whichever overlay the words that `fetch` reads from local store show to be there.
    #[doc(hidden)]
    pub fn new(image: Option<&Image>, fetch: impl Fn(u32) -> u32, address: u32) -> Site {
        let overlay = image.and_then(|image| resident_overlay(image, fetch, address));
        Site { address, overlay, image: image.cloned() }
    }

    /// The line to blame: the innermost inlined frame outside the compiler's own headers.
    pub fn line(&self) -> Option<SourceLine> {
        let frames = self.image.as_ref()?.source_frames(self.address, self.overlay);
        frames.iter().find(|frame| !is_compilers_header(&frame.file)).or(frames.last()).cloned()
    }
}

/// The overlay at `address`, judged by the words of local store, which needs no symbols and suits any
/// overlay manager. The best match wins, since a debugger may have planted breakpoints.
pub fn resident_overlay(image: &Image, fetch: impl Fn(u32) -> u32, address: u32) -> Option<u32> {
    let similarity = |segment: &&Segment| {
        let (words, _) = image.bytes()[segment.file_range()].as_chunks();
        let addresses = (segment.address..).step_by(4);
        let same = words.iter().zip(addresses).filter(|&(word, at)| fetch(at) == u32::from_be_bytes(*word));
        same.count() as u64 * 0x10_0000 / words.len().max(1) as u64
    };
    let candidates =
        image.segments().iter().filter(|segment| segment.overlay.is_some() && segment.contains(address));
    candidates.max_by_key(similarity)?.overlay
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = self.image.as_ref().and_then(|image| image.function_at(self.address, self.overlay));
        if let Some(SourceLine { function, file, line, .. }) = self.line() {
            write!(f, "{file}:{line}")?;
            let function = function.or(symbol.map(|symbol| symbol.demangled().into()));
            return function.map_or(Ok(()), |function| write!(f, " in {function}"));
        }
        write!(f, "{:#07x}", self.address)?;
        match (symbol, self.overlay) {
            (Some(symbol), _) => write!(f, " in {}+{:#x}", symbol.demangled(), self.address - symbol.address),
            (None, Some(overlay)) => write!(f, " in overlay {overlay}"),
            (None, None) => Ok(()),
        }
    }
}
