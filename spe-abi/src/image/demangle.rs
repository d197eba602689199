//! Turns the symbols of C++ and Rust back into the names in their source.

use std::borrow::Cow;

use cpp_demangle::DemangleOptions;

use super::Symbol;

/// A short symbol can stand for a name that is exponentially longer.
const MAX_NAME: usize = 4096;

/// Text that fails once it is longer than [`MAX_NAME`].
#[derive(Default)]
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0 += text;
        if self.0.len() > MAX_NAME { Err(std::fmt::Error) } else { Ok(()) }
    }
}

pub(super) fn demangle(symbol: &str) -> Option<String> {
    // cpp_demangle would also take a name such as `f` or `i` for a type.
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return None;
    }
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return Some(format!("{rust:#}"));
    }
    let (mut name, options) = (Bounded::default(), DemangleOptions::new().no_params().no_return_type());
    cpp_demangle::Symbol::new(symbol).ok()?.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

impl Symbol {
    /// Its name as the source has it, such as `dsp::first<int>` for `_ZN3dsp5firstIiEET_y`.
    pub fn demangled(&self) -> Cow<'_, str> {
        demangle(&self.name).map_or(Cow::Borrowed(&self.name), Cow::Owned)
    }
}

#[test]
fn names_of_cpp_and_rust_lose_their_mangling_and_others_stay() {
    let names = [
        ("_ZN3dsp5firstIiEET_y", Some("dsp::first<int>")),
        ("_ZZ4mainE6buffer", Some("main::buffer")),
        ("_ZN5scale4main17h0123456789abcdefE", Some("scale::main")),
        ("_RNvCs15kBYyAo9fc_5scale4main", Some("scale::main")),
        ("i", None),
        ("_Zebra", None),
    ];
    for (symbol, name) in names {
        assert_eq!(demangle(symbol).as_deref(), name, "{symbol}");
    }
}
