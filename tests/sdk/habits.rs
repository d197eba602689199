//! What old projects take for granted of the SDK's tools and paths.

fn succeeds(script: &str) -> String {
    super::succeeds("habits", script)
}

#[test]
fn the_sdks_dependency_files_are_ignored_and_its_objects_built_again() {
    let script = r#"rm old.cc; echo 'hello.o: hello.c /usr/lib/gcc/spu/4.1.1/include/stddef.h' >hello.d; echo stale >hello.o
        printf 'PROGRAM_spu := hello\nCFLAGS := -include mine.h\ninclude $(CELL_TOP)/make.footer\n' >Makefile; touch mine.h
        make -s; $SPE run hello; make -n | grep -c gcc || true; make -n -W mine.h | grep -c gcc"#;
    assert_eq!(succeeds(script), "hello\n0\n2\n");
}

#[test]
fn cxx_has_the_old_dialect_unless_another_is_asked_for() {
    let script = "ppu32-g++ old.cc -o old; $SPE exec old; spu-gcc -fsyntax-only old.cc
                  echo 'auto one = [] { return 1; };' >new.cc; spu-g++ -std=c++11 -Werror -c new.cc
                  printf '#include <tr1/functional>\nint one = fabs(usleep(1)) + strlen(0);' >configured.cc
                  ppu32-g++ -std=gnu++11 -fsyntax-only configured.cc";
    assert_eq!(succeeds(script), "7\n");
}

#[test]
fn configure_runs_its_test_programs() {
    let script = r#"autoconf; touch install-sh; echo 'echo x86_64-pc-linux-gnu' >config.guess; echo 'echo $1' >config.sub
        CC=ppu-gcc ./configure --quiet --with-words="it's \$two"
        PATH=$CELL_TOP/powerpc/bin:$PATH ./configure --quiet"#;
    assert_eq!(succeeds(script), "powerpc64 8 big yes it's $two\npowerpc64 4 big yes \n");
}

#[test]
fn makefiles_may_name_the_sdks_usual_paths_and_run_what_they_build() {
    let script = r#"rm old.cc; mkdir spu; cp hello.c spu
        printf 'PROGRAM_spu := hello\nLDFLAGS := -mstdmain\ninclude /opt/ibm/cell-sdk/prototype/make.footer\n' >spu/Makefile
        printf 'CELL_TOP = /opt/cell/sdk\nDIRS := spu\nPROGRAM_ppu := hello\nIMPORTS := /opt/cell/sdk/usr/lib/libmisc.a
include $(CELL_TOP)/buildutils/make.footer
check: all $(wildcard /opt/cell/sdk/usr/include/libm*.h)
\t./hello "from the PPU" 2>&1; spu/hello -spu; echo $(notdir $(filter %%/libmisc.h,$^))
\t/opt/cell/toolchain/bin/ppu-size hello >/dev/null\n\t/usr/bin/spu-size spu/hello >/dev/null\n' >Makefile
        make -s check
        with-cell-sdk sh -ec 'mkdir -p /opt/cell/sdk/made/here; install hello /opt/cell/sdk/made/here; ls $CELL_TOP/made/here
                              rm -r /opt/cell/sdk/made; ! test -e $CELL_TOP/made'"#;
    assert_eq!(succeeds(script), "from the PPU\n-spu\nlibmisc.h\nhello\n");
}

#[test]
fn a_program_can_be_built_step_by_step_under_any_name_of_the_tools() {
    let script =
        "ppu-cpp hello.c -o hello.i; powerpc64-unknown-linux-gnu-gcc -S hello.i; ppu-as hello.s -o hello.o
        with-cell-sdk ppu-ld hello.o /usr/lib64/crt1.o /usr/lib64/crti.o /usr/lib64/crtn.o \\
          -dynamic-linker /lib64/ld64.so.1 -lc -o hello
        ppu-strip hello; $SPE exec hello; powerpc-linux-gnu-gcc hello.c -lspe2 -o hello; $SPE exec hello 32
        $CELL_TOP/powerpc/bin/uname -m";
    assert_eq!(succeeds(script), "hello\n32\nppc64\n");
}

#[test]
fn the_ppus_compilers_know_the_cells_own_instructions() {
    let script = r#"printf %s '#include <altivec.h>
            unsigned char bytes[16] __attribute__((aligned(16))) = {5}; volatile double real = 5;
            int main(void) { __asm__("db16cyc"); return vec_lvlx(0, bytes)[0] - (long long)real; }' >a.c
        for width in -m64 -m32; do ppu-gcc $width -O1 a.c; $SPE exec a.out; ppu-objdump -d a.out | grep -c fctidz || true; done"#;
    assert_eq!(succeeds(script), "1\n0\n");
}

#[test]
fn a_shared_library_brings_its_own_libspe2() {
    let script = "echo 'int spe_cpu_info_get(int, int); int count(void) { return spe_cpu_info_get(3, -1); }' >count.c
                  ppu-gcc -shared -fPIC count.c -lspe2 -o libcount.so; ppu-gcc hello.c ./libcount.so; $SPE exec a.out";
    assert_eq!(succeeds(script), "hello\n");
}

#[test]
fn what_we_lack_is_named_as_such_and_the_users_own_copy_wins() {
    let script = "echo '#include <cache-api.h>' >cache.c
        printf 'PROGRAM_spu := hello\\nOBJS := hello.o\\nIMPORTS = $(SDKLIB)/libgmath.a\\ninclude $(CELL_TOP)/make.footer' >Makefile
        for command in 'spu-gcc -c cache.c' 'ppu-gcc hello.c -lalf' 'make -s'; do
          if $command 2>said; then exit 1; fi; grep -m 1 -o 'spe sdk does not provide: [a-zA-Z ]*' said
        done
        ppu-gcc -static hello.c -lspe2 2>&1 | grep -q 'only as a shared library'
        mkdir own; touch own/cache-api.h; ppu-ar rc own/libalf.a; spu-gcc -Iown -c cache.c; ppu-gcc hello.c -lalf -Lown";
    let parts = ["the software cache", "ALF", "the game maths library"];
    assert_eq!(succeeds(script), parts.map(|part| format!("spe sdk does not provide: {part}\n")).concat());
}

#[test]
fn flags_that_suited_the_old_compilers_still_do() {
    let script = r#"printf '#include <altivec.h>\nint main(void) { vector int unused; unused = vec_splat_s32(1); return 0; }' >a.c
        ppu32-gcc -Wall -Werror -mwarn-cell-microcode -fforce-mem a.c 2>&1 | grep -c 'warning: variable'; $SPE exec a.out
        echo 'int main(void) { int unused; return 0; }' >b.c; ! spu-gcc -combine -Wall -Werror b.c 2>&1"#;
    let said = succeeds(script);
    assert!(said.starts_with("1\n") && said.contains("error: unused variable"), "{said}");
}

#[test]
fn make_footer_builds_versioned_and_embedding_shared_libraries_and_listings() {
    let script = r#"rm old.cc; mkdir spu; cp hello.c spu; footer='include $(CELL_TOP)/buildutils/make.footer'
        printf '%s\n' 'PROGRAM_spu := hello' 'SHARED_LIBRARY_embed := libhello.so' 'IMPORTS = $(SDKLIB_spu)/libc.a' \
          "$footer" >spu/Makefile
        printf '%s\n' 'DIRS := spu' 'SHARED_LIBRARY_VERSION := 3.1' 'SHARED_LIBRARY_SONAME := 3' \
          'SHARED_LIBRARY_ppu := libx.so.3.1' "$footer" >Makefile
        make -s; readlink libx.so libx.so.3; ppu-readelf -d libx.so | grep -o 'libx.*[0-9]'; ppu-nm -Dj spu/libhello.so | grep hello
        make -s hello.s; grep -c '^main:' hello.s; rm hello.s; make -s clean; ls libx* spu/lib* 2>/dev/null || true"#;
    assert_eq!(succeeds(script), "libx.so.3.1\nlibx.so.3.1\nlibx.so.3\nhello\n1\n");
}
