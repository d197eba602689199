//! `spe doctor`, with stand-ins for the programs that it asks.

use crate::Folder;

#[test]
fn each_lack_comes_with_its_cure_and_versions_are_judged() {
    let folder = Folder::with("");
    folder.write("qemu-ppc", "#!/bin/sh\necho 'qemu-ppc version 5.2.0 (Debian)'");
    folder.write("qemu-ppc64", "#!/bin/sh\necho 'qemu-ppc64 version 10.0.2 (Debian)'");
    let script = "chmod +x qemu-*; PATH=$PWD HOME=$PWD XDG_CACHE_HOME= SPU_CC= LD_LIBRARY_PATH= $SPE doctor";
    let (status, report, _) = folder.shell(script);
    assert_eq!(status, 0);
    for expected in [
        "qemu-ppc is too old: its version is 5.2.0",
        "ok       QEMU, 64-bit  qemu-ppc64 10.0.2",
        "missing  compiler      no SPU compiler was found",
        "help: apt-get install gcc-powerpc64-linux-gnu libc6-dev-ppc64-cross",
    ] {
        assert!(report.contains(expected), "{report}");
    }
    assert_eq!(report.matches("  missing  ").count(), report.matches("  help: ").count());
}
