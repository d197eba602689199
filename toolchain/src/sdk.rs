//! The stand-ins for the Cell SDK that `spe sdk` lays out. Their sources are in the folder `sdk`.

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../sdk/", $name)))),*] };
}

/// Each file's path in the layout, and its text.
pub const SDK_FILES: &[(&str, &str)] = files![
    "buildutils/make.footer",
    "buildutils/make.header",
    "c++/bits/std_abs.h",
    "c++/bits/stl_algobase.h",
    "c++/ios",
    "c++/string",
    "c++/tr1/functional",
    "libexec/config.site",
    "libexec/redirect.c",
];

/// The same for the files that are run.
pub const SDK_SCRIPTS: &[(&str, &str)] =
    files!["libexec/build-library", "libexec/spe-sdk-tool", "libexec/with-cell-sdk"];

/// Our versions of the SDK's libraries. Each folder has `include`, a folder `libNAME` with the sources of each
/// archive, and `aliases`, whose lines name a header and then the one-line headers that include it.
pub const LIBRARY_FILES: &[(&str, &str)] = files![
    "misc/aliases",
    "misc/include/clamp.h",
    "misc/include/libmisc.h",
    "misc/include/load_vec_unaligned.h",
    "misc/include/malloc_align.h",
    "misc/include/misc/types.h",
    "misc/include/rand_v.h",
    "misc/include/vec_literal.h",
    "misc/libmisc/copy.c",
    "misc/libmisc/misc.c",
    "sim/aliases",
    "sim/include/libsim.h",
    "sim/include/profile.h",
    "sim/libsim/sim.c",
    "simdmath/aliases",
    "simdmath/include/massv.h",
    "simdmath/include/simdmath.h",
    "simdmath/include/simdmath/doublewords.h",
    "simdmath/include/simdmath/functions.h",
    "simdmath/include/simdmath/generic/all.h",
    "simdmath/include/simdmath/generic/coefficients.h",
    "simdmath/include/simdmath/generic/common.h",
    "simdmath/include/simdmath/generic/compare.h",
    "simdmath/include/simdmath/generic/divide.h",
    "simdmath/include/simdmath/generic/exp.h",
    "simdmath/include/simdmath/generic/inverse_trig.h",
    "simdmath/include/simdmath/generic/log.h",
    "simdmath/include/simdmath/generic/names.h",
    "simdmath/include/simdmath/generic/root.h",
    "simdmath/include/simdmath/generic/round.h",
    "simdmath/include/simdmath/generic/special.h",
    "simdmath/include/simdmath/generic/trig.h",
    "simdmath/include/simdmath/inline.h",
    "simdmath/include/simdmath/lanes/altivec.h",
    "simdmath/include/simdmath/lanes/spu.h",
    "simdmath/include/simdmath/lanes/spu_double.h",
    "simdmath/include/simdmath/lanes/spu_single.h",
    "simdmath/include/simdmath/words.h",
    "simdmath/libmassv/arrays.h",
    "simdmath/libmassv/double.c",
    "simdmath/libmassv/popcount.c",
    "simdmath/libmassv/ppu_double.h",
    "simdmath/libmassv/single.c",
    "simdmath/libsimdmath/define.h",
    "simdmath/libsimdmath/double.c",
    "simdmath/libsimdmath/single.c",
    "sync/aliases",
    "sync/include/atomic.h",
    "sync/include/completion.h",
    "sync/include/cond.h",
    "sync/include/libsync.h",
    "sync/include/mutex.h",
    "sync/include/rwlock.h",
    "sync/include/sync/types.h",
    "sync/include/sync/word.h",
    "sync/include/sync_barrier.h",
    "sync/libsync/sync.c",
];

/// The list of the SDK's libraries and headers that we lack.
pub const SDK_MISSING: &str = include_str!("../sdk/missing");
