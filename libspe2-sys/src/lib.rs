//! Bindings to libspe2, the library through which Linux programs use the Cell's SPEs.
//!
//! The library is opened at run time, so a program builds and starts on a machine without it. The types
//! have C's layout on x86-64 and on 32- and 64-bit PowerPC.
//!
//! ```no_run
//! // SAFETY: the libspe2.so.2 on this machine's library path is trusted to be libspe2.
//! let library = unsafe { libspe2_sys::open() }?;
//! // SAFETY: the call takes no pointers.
//! let spes = unsafe { library.spe_cpu_info_get(libspe2_sys::SPE_COUNT_USABLE_SPES as i32, -1) };
//! println!("{spes} SPEs");
//! # Ok::<(), libspe2_sys::Unavailable>(())
//! ```
//!
//! Get a [`Libspe2`] from [`open`] or [`open_at`]. Its own constructors are bindgen's; they use the types of the
//! `libloading` crate, whose version may change.
//!
//! The bindings are checked in. The `regenerate` feature runs bindgen instead, on the `libspe2.h` in the
//! folder `LIBSPE2_INCLUDE_DIR`, or else in `/usr/include`, or else on this crate's own.

#[allow(missing_docs, nonstandard_style, clippy::all, clippy::undocumented_unsafe_blocks)]
mod bindings {
    #[cfg(not(feature = "regenerate"))]
    include!("bindings.rs");
    #[cfg(feature = "regenerate")]
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));

    impl Libspe2 {
        pub(crate) fn handle(&self) -> &libloading::Library {
            &self.__library
        }
    }
}
mod diagnosis;
mod library;
mod machine;
mod optional;

pub use bindings::*;
pub use diagnosis::{Obstacle, Unavailable, diagnose};
pub use library::{SONAME, open, open_at};

/// For the other crates of cell-spe alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::diagnosis::explain_refusal;
    pub use crate::machine::{is_ps3, spe_count, spufs_mount};
    pub use crate::optional::{DirectoryOf, directory_function};

    /// The C headers: each one's file name and text.
    pub const HEADERS: [(&str, &str); 3] = [
        ("libspe2.h", include_str!("../include/libspe2.h")),
        ("libspe2-types.h", include_str!("../include/libspe2-types.h")),
        ("cbea_map.h", include_str!("../include/cbea_map.h")),
    ];
}
