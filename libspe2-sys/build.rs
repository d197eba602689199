//! Runs bindgen when the `regenerate` feature is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "regenerate")]
    regenerate::all();
}

#[cfg(feature = "regenerate")]
mod regenerate {
    use std::env;
    use std::path::{Path, PathBuf};

    pub(crate) fn all() {
        println!("cargo::rerun-if-env-changed=LIBSPE2_INCLUDE_DIR");
        let ours = Path::new("include/libspe2.h");
        let installed = match env::var_os("LIBSPE2_INCLUDE_DIR") {
            Some(folder) => Some(Path::new(&folder).join("libspe2.h")),
            None => Some(PathBuf::from("/usr/include/libspe2.h")).filter(|header| header.is_file()),
        };
        generate(installed.as_deref().unwrap_or(ours), "bindings.rs");
        // What the checked-in file has to equal, whichever header is installed.
        generate(ours, "bundled.rs");
    }

    fn generate(header: &Path, name: &str) {
        let output = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(name);
        bindgen::builder()
            .header(header.to_string_lossy())
            .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
            .allowlist_item("spe_.*|SPE_.*|ps_area")
            // libspe2 2.1 lacks these, so `optional.rs` looks them up when they are called.
            .blocklist_function("spe_mssync_.*")
            .prepend_enum_name(false)
            .derive_default(true)
            .use_core()
            // Layout tests hold one target's numbers, and this file serves every target.
            .layout_tests(false)
            .dynamic_library_name("Libspe2")
            .dynamic_link_require_all(true)
            .wrap_unsafe_ops(true)
            .generate()
            .unwrap_or_else(|error| panic!("bindgen cannot read {}: {error}", header.display()))
            .write_to_file(&output)
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", output.display()));
    }
}
