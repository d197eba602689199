//! The macro for structs that the host and an SPU share.

/// Declares a struct that is [`Plain`](crate::Plain), `Clone` and `Copy`, with the layout of the same struct in the SPU's C.
///
/// Where C would pad, the struct needs a field for the padding, or it does not compile.
///
/// The struct gets a function `c_declaration`, whose text `spe_build::Build::header` makes into a header. That
/// declares it and every struct within it, with static assertions of the host's sizes, alignments and offsets. A
/// name that is a keyword of C or C++ gets an underscore after it.
///
/// ```
/// use ppu_host::{Ea, be};
///
/// ppu_host::plain! {
///     #[derive(Debug, Default)]
///     pub struct Job {
///         pub data: Ea,
///         pub count: be::U32,
///         pub scale: be::F32,
///     }
/// }
/// assert_eq!(size_of::<Job>(), 16);
/// assert!(Job::c_declaration().contains("unsigned int count;"));
/// ```
#[macro_export]
macro_rules! plain {
    ($($structs:tt)*) => {
        $crate::internal::spe_plain::plain!(@as "ppu_host::internal::zerocopy" $($structs)*);
    };
}
