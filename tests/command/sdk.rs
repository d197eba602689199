//! The folder that `spe sdk` lays out, as far as this machine's own C compiler can show.

use crate::Folder;

#[test]
fn the_folder_serves_a_native_build_whatever_its_name() {
    let folder = Folder::with("stop 0x2000");
    folder.write("library.c", "int spe_cpu_info_get(int question, int node) { return 4 + question + node; }");
    folder.write(
        "host.c",
        "#include <libspe2.h>\nextern spe_program_handle_t p;
         int main(void) { return p.handle_size == sizeof p ? spe_cpu_info_get(SPE_COUNT_USABLE_SPES, -1) : 1; }",
    );
    let script = r#"cc -shared -fPIC -Wl,-soname,libspe2.so.2 library.c -o library.so
                    $SPE sdk "it's here" --library library.so; . "./it's here/env.sh"
                    embedspu -m64 -fpic p p.s p.o; cc -std=c89 -pedantic-errors host.c p.o -lspe2 -o host; ./host"#;
    let outcome = folder.shell(script);
    assert_eq!(outcome.0, 6, "{outcome:?}");
}

#[test]
fn each_name_of_embedspu_has_its_own_default_host() {
    let script = "$SPE sdk sdk --no-library; cd sdk
        for tool in bin/embedspu 'bin/embedspu -m32' bin/ppu-embedspu 'bin/ppu-embedspu -m32' bin/ppu32-embedspu \\
                    'bin/ppu32-embedspu -m64' powerpc/bin/embedspu powerpc64/bin/embedspu; do
          $tool p ../p.s p.o; readelf -h p.o | sed -n 's/ *Machine:.* //p'
        done | xargs";
    let hosts = "X86-64 PowerPC PowerPC64 PowerPC PowerPC PowerPC64 PowerPC PowerPC64\n";
    assert_eq!(Folder::with("stop 0x2000").shell(script).1, hosts);
}

#[test]
fn a_missing_spu_compiler_is_named_even_among_several_layouts() {
    let script = "$SPE sdk a --no-library; $SPE sdk b --no-library; mkdir basic
                  ln -s $(command -v bash) $(command -v realpath) basic
                  PATH=$PWD/a/bin:$PWD/b/bin:$PWD/basic HOME=$PWD XDG_CACHE_HOME= SPU_CC=$PWD/b/bin/spu-gcc spu-gcc";
    let (status, _, message) = Folder::with("").shell(script);
    assert!(status == 127 && message.contains("spu-gcc: there is no spu-elf-gcc"), "{message}");
}

#[test]
fn a_tool_never_takes_itself_for_the_real_one() {
    let folder = Folder::with("");
    folder.write("spu-elf-gcc", "#!/bin/sh\nexec /usr/bin/spu-gcc \"$@\"");
    let script = r#"$SPE sdk sdk --no-library; chmod +x spu-elf-gcc; export HOME=$PWD XDG_CACHE_HOME= SPU_CC=
                    for path in /usr/bin:/bin "$PWD:/usr/bin:/bin"; do
                      PATH=$path timeout 20 sdk/bin/with-cell-sdk sdk/bin/spu-gcc -c a.c || echo $?
                    done"#;
    let (_, statuses, message) = folder.shell(script);
    assert_eq!(statuses, "127\n127\n", "{message}");
    assert!(
        message.contains("there is no spu-elf-gcc") && message.contains("runs spu-gcc again"),
        "{message}"
    );
}

#[test]
fn an_earlier_layout_is_renewed_and_other_folders_are_left_alone() {
    let folder = Folder::with("");
    let script = "$SPE sdk sdk --no-library; rm sdk/include/libspe2.h; touch sdk/mine
                  $SPE sdk sdk --no-library; test -f sdk/include/libspe2.h; test -f sdk/mine";
    assert_eq!(folder.shell(script).0, 0);
    for (arguments, cause) in
        [("sdk . --no-library", "holds other files"), ("sdk new --library p.s", "soname")]
    {
        let (status, _, message) = folder.spe(arguments);
        assert!(status == 126 && message.contains(cause), "{message}");
    }
    assert_eq!(folder.shell("ls").1, "p.s\nsdk\n");
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
fn an_installed_spe_needs_neither_cargo_nor_its_source() {
    let folder = Folder::with("");
    folder.write("cargo", "#!/bin/sh\nexit 101");
    folder.write(
        "host.c",
        "#include <libspe2.h>\nint main(void) { return spe_cpu_info_get(SPE_COUNT_USABLE_SPES, -1); }",
    );
    let script = "chmod +x cargo; ln $SPE spe 2> /dev/null || cp $SPE spe; PATH=$PWD:$PATH ./spe sdk sdk
                  . sdk/env.sh; cc host.c -lspe2 -lmisc -o host; ./host";
    let (status, _, message) = folder.shell(script);
    assert_eq!((status, message.lines().count()), (8, 1), "{message}");
}

#[test]
fn a_library_that_cannot_be_built_leaves_the_rest_of_the_layout() {
    let folder = Folder::with("stop 0x2000");
    folder.write("cargo", "#!/bin/sh\nexit 101");
    let script = "chmod +x cargo; PATH=$PWD:$PATH $SPE sdk sdk --build-library
                  sdk/bin/ppu-embedspu p p.s p.o; ls p.o sdk/env.sh sdk/powerpc/lib/libspe2.so";
    let (status, files, message) = folder.shell(script);
    assert_eq!((status, files.lines().count()), (0, 3), "{message}");
    assert!(message.contains("warning: cannot build libspe2.so for this machine"), "{message}");
}
