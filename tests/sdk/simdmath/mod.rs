//! SIMD Math and MASSV against the host's libm: every function's error bound and special cases.

use super::succeeds;

const QEMU_64: &str = "qemu-ppc64 -cpu 970 -L /usr/powerpc64-linux-gnu";

/// Runs a script whose `check` commands each print a line for every function, and gives the number of lines.
fn functions_checked(script: &str) -> usize {
    succeeds("simdmath", script).lines().count()
}

#[test]
fn the_spus_maths_libraries_keep_their_bounds() {
    let script = "./check spu single library 2; ./check spu double library 2
                  for source in arrays.c rounding.c; do spu-gcc -O1 $source -lmassv -lsimdmath -lm; $SPE run a.out; done
                  spu-gcc -std=c89 -Wall -Wextra -Werror headers.c -lmass_simd; $SPE run a.out
                  spu-g++ -O2 -Wall -Wextra -Werror -x c++ headers.c -lsimdmath; $SPE run a.out";
    assert_eq!(functions_checked(script), 120 + 114);
}

#[test]
fn the_ppus_maths_libraries_keep_their_bounds() {
    let script = format!(
        "./check ppu single library 2; ./check ppu double library 2
         ppu-gcc -O1 arrays.c -lmassv_64; {QEMU_64} a.out
         ppu-gcc -maltivec -Wall -Wextra -Werror headers.c -lsimdmath; {QEMU_64} a.out"
    );
    assert_eq!(functions_checked(&script), 118 + 36);
}

#[test]
fn inline_maths_keeps_its_bounds_under_fast_math_and_with_coarse_estimates() {
    let script = "./check ppu32 single inline 2 -ffast-math; ./check spu single inline 2 -ffast-math";
    assert_eq!(functions_checked(script), 84 + 86);
}

#[test]
fn the_algorithms_keep_their_bounds_when_clang_compiles_them() {
    let script = "clang --target=powerpc64-linux-gnu -mcpu=970 -O1 -Wall -Wextra -Werror -c $CELL_TOP/src/libsimdmath/single.c
                  ./check ppu single library 2 single.o";
    assert_eq!(functions_checked(script), 118);
}
