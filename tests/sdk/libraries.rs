//! Our libsync, libmisc and libsim, and `profile.h`.

fn succeeds(script: &str) -> String {
    super::succeeds("libraries", script)
}

#[test]
fn libsync_is_shared_between_spes_and_every_host() {
    let script = "spu-gcc -O2 sync.c -lsync -o spu
        for prefix in ppu32- ppu-; do
          ${prefix}embedspu sync_spu spu spu.o; ${prefix}gcc sync_host.c spu.o -lspe2 -lsync -pthread -o host
          $SPE exec --timeout 120 host
        done
        embedspu sync_spu spu spu.o; cc sync_host.c spu.o -lspe2 -lsync -pthread -o host; SPE_SIM='--timeout 120' ./host";
    assert_eq!(succeeds(script), "60 60 60 60 20 2\n".repeat(3));
}

#[test]
fn libmisc_works_everywhere_and_is_built_once_for_links_that_run_at_once() {
    let script = r#"$SPE sdk new; . new/env.sh
        printf 'all: a b\na b:; spu-gcc -O2 -g misc.c -lmisc -l sim -o $@\n' >Makefile; make -s -j2
        $SPE run b; $SPE profile a --folded folded >/dev/null; grep -q 'main;.*calloc_align' folded
        if grep -e rand_v -e copy_to_ls folded; then exit 1; fi
        ppu32-gcc misc.c -L$CELL_TOP/usr/lib64 -lmisc -lsim -lspe2 -o ppu; $SPE exec ppu
        cc misc.c -lmisc -lsim -o native; ./native
        echo 'float clamp(float x) { return x; } int main(void) { return malloc_align(16, 7) & 127; }' >own.c
        spu-gcc -w own.c -lmisc -o own; $SPE run own; spu-nm own | grep -c '_align$\|rand_'
        ppu32-gcc -w own.c -lmisc -o own; $SPE exec own"#;
    assert_eq!(succeeds(script), "ok\nok\nok\n1\n");
}

#[test]
fn the_inline_headers_need_no_library_in_old_c_or_cxx() {
    let script = "for header in mutex_lock cond_wait complete read_lock sync_barrier libsync libmisc free_align clamp_v rand_0_to_1 vec_literal
                  do echo \"#include <$header.h>\"; done >a.c
                  echo 'int main(void) { free_align(malloc_align(1, 4)); return _clamp(3, 0, 1) + _rand_v()[0] + _mutex_trylock(0); }' >>a.c
                  echo 'condition_variable_t condition; __vector signed short threes = VEC_SPLAT_S16(3);' >>a.c
                  for compiler in 'spu-gcc -std=gnu89' spu-g++ ppu32-g++; do $compiler -Wall -Werror a.c; done";
    assert_eq!(succeeds(script), "");
}

#[test]
fn a_prebuilt_host_finds_our_shared_libraries_unless_it_has_its_own() {
    let script = r#"echo 'int atomic_read(void) { return 1; } long malloc_align(void) { return 2; }' >own.c
        printf %s 'int atomic_read(unsigned long long), word = 7; long malloc_align(long, int); int printf(const char *, ...);
              int main(void) { return !printf("%d %ld\n", atomic_read((long)&word), malloc_align(1, 7) & 127); }' >host.c
        mkdir own
        for width in -m32 -m64; do
          for name in misc sync; do ppu-gcc $width -shared -fPIC own.c -Wl,-soname,lib$name.so -o own/lib$name.so; done
          ppu-gcc $width host.c -Lown -lmisc -lsync -o host
          $SPE exec host; $SPE exec --spufs host; LD_LIBRARY_PATH=$PWD/own $SPE exec host
        done"#;
    assert_eq!(succeeds(script), "7 0\n7 0\n1 2\n".repeat(2));
}
