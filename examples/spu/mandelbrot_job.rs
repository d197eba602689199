//! What the host asks of an SPE. Both sides compile this file.

use super::{Ea, be, plain};

plain! {
    pub(crate) struct Job {
        /// Room for `width` words in each of `height` rows.
        pub counts: Ea,
        /// A multiple of 4.
        pub width: be::U32,
        pub height: be::U32,
        /// This SPE does that row, and every `row_step`th after it.
        pub first_row: be::U32,
        pub row_step: be::U32,
        /// The most iterations.
        pub limit: be::U32,
        pub left: be::F32,
        pub top: be::F32,
        pub pixel: be::F32,
        pub padding: [u8; 8],
    }
}
