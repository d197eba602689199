//! Gives the shared library the name that programs linked against libspe2 ask for.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // It has threads and a signal handler, so `dlclose` must leave it in place.
        println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libspe2.so.2,-z,nodelete");
    }
}
