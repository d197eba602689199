//! Tells the build scripts of dependent packages where `spe_offload.h` is, as `DEP_SPE_RT_INCLUDE`.

fn main() {
    let package = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    println!("cargo::metadata=include={package}/spu");
    println!("cargo::rerun-if-changed=build.rs");
}
