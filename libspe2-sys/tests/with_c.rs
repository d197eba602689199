//! The bindings against the target's C compiler: layouts, and libraries that work, refuse or are incomplete.
//!
//! `LIBSPE2_INCLUDE_DIR` names a folder with another `libspe2.h` to compare with.

use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libspe2_sys::{
    Libspe2, Obstacle, SPE_COUNT_USABLE_SPES, Unavailable, diagnose, internal, open_at, ps_area, spe_context,
    spe_event_data_t, spe_event_unit_t, spe_gang_context, spe_mfc_command_area_t, spe_mssync_area_t,
    spe_program_handle_t, spe_sig_notify_1_area_t, spe_sig_notify_2_area_t, spe_spu_control_area_t,
    spe_stop_info_t,
};

const COMPILER: &str = if cfg!(target_arch = "powerpc") {
    "powerpc-linux-gnu-gcc"
} else if cfg!(target_arch = "powerpc64") {
    "powerpc64-linux-gnu-gcc"
} else {
    "cc"
};

fn shared_library(folder: &Path, source: &str) -> PathBuf {
    let include = env::var("LIBSPE2_INCLUDE_DIR");
    fs::write(folder.join("library.c"), source).unwrap();
    let status = Command::new(COMPILER)
        .current_dir(folder)
        .args(["-shared", "-fPIC", "-o", "library.so", "library.c", "-I"])
        .arg(include.as_deref().unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/include")))
        .status();
    assert!(status.expect(COMPILER).success());
    folder.join("library.so")
}

/// C assertions that a type has the size, alignment and offsets that it has in Rust.
macro_rules! same_layout {
    ($c:literal, $rust:ty: $($($field:ident).+),*) => {
        format!(
            "SAME(sizeof({0}), {1}) SAME(_Alignof({0}), {2})\n",
            $c, size_of::<$rust>(), align_of::<$rust>()
        ) $(+ &format!(
            "SAME(offsetof({}, {}), {})\n",
            $c, stringify!($($field).+), offset_of!($rust, $($field).+)
        ))*
    };
}

#[test]
fn every_type_has_the_layout_that_c_gives_it() {
    let source = [
        "#include <stddef.h>\n#include <libspe2.h>\n#define SAME(c, rust) _Static_assert(c == rust, #c);\n"
            .into(),
        same_layout!("spe_program_handle_t", spe_program_handle_t: handle_size, elf_image, toe_shadow),
        same_layout!("struct spe_context", spe_context: handle, base_private, event_private),
        same_layout!("struct spe_gang_context", spe_gang_context: base_private, event_private),
        same_layout!("spe_stop_info_t", spe_stop_info_t: stop_reason, result, result.spe_exit_code, spu_status),
        same_layout!("spe_event_unit_t", spe_event_unit_t: events, spe, data),
        same_layout!("spe_event_data_t", spe_event_data_t: ptr),
        same_layout!("enum ps_area", ps_area:),
        same_layout!("spe_mssync_area_t", spe_mssync_area_t: MFC_MSSync),
        same_layout!("spe_mfc_command_area_t", spe_mfc_command_area_t: MFC_LSA, MFC_EAH, MFC_EAL, MFC_Size_Tag,
            MFC_QStatus, Prxy_QueryType, Prxy_QueryMask, Prxy_TagStatus),
        same_layout!("spe_spu_control_area_t", spe_spu_control_area_t: SPU_Out_Mbox, SPU_In_Mbox, SPU_Mbox_Stat,
            SPU_RunCntl, SPU_Status, SPU_NPC),
        same_layout!("spe_sig_notify_1_area_t", spe_sig_notify_1_area_t: SPU_Sig_Notify_1),
        same_layout!("spe_sig_notify_2_area_t", spe_sig_notify_2_area_t: SPU_Sig_Notify_2),
    ];
    shared_library(tempfile::tempdir().unwrap().path(), &source.concat());
}

#[test]
fn sizes_are_those_of_the_libspe2_abi() {
    let sizes =
        [size_of::<spe_program_handle_t>(), size_of::<spe_stop_info_t>(), size_of::<spe_event_unit_t>()];
    assert_eq!(sizes, if cfg!(target_pointer_width = "64") { [24, 24, 24] } else { [12, 24, 16] });
}

/// Opens a library whose functions all return `result`, and which lacks the function `without`.
fn open_stand_in(result: u8, without: &str) -> Result<Libspe2, Unavailable> {
    let declarations = internal::HEADERS[0].1.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let names: Vec<_> =
        declarations.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next()).collect();
    assert_eq!(names.len(), 38);
    let functions = names.iter().filter(|name| **name != without);
    let source: String = functions.map(|name| format!("long {name}() {{ return {result}; }}\n")).collect();
    let folder = tempfile::tempdir().unwrap();
    // SAFETY: the functions ignore their arguments, and return in the register that every caller reads.
    unsafe { open_at(shared_library(folder.path(), &source)) }
}

#[test]
fn a_library_that_creates_contexts_opens_on_any_machine() {
    let library = open_stand_in(6, "").unwrap();
    // SAFETY: the call takes no pointers.
    assert_eq!(unsafe { library.spe_cpu_info_get(SPE_COUNT_USABLE_SPES as i32, -1) }, 6);
}

#[test]
fn a_library_that_creates_no_context_is_explained_with_cures() {
    let error = open_stand_in(0, "").err().unwrap();
    assert!(!error.obstacles().is_empty());
    assert!(error.obstacles().starts_with(&diagnose()));
    assert!(error.obstacles().iter().all(|obstacle| error.to_string().contains(obstacle.cure())));
}

#[test]
fn a_missing_function_is_named() {
    let error = open_stand_in(1, "spe_signal_write").err().unwrap();
    let Some(Obstacle::MissingFunction { reason, .. }) = error.obstacles().last() else { panic!("{error}") };
    assert!(reason.contains("spe_signal_write"), "{reason}");
}

#[test]
fn a_function_that_came_after_libspe2_2_1_may_be_missing() {
    let library = open_stand_in(1, "spe_mssync_status").unwrap();
    let spe = std::ptr::null_mut();
    // SAFETY: the stand-in ignores its arguments.
    assert_eq!(unsafe { (library.spe_mssync_start(spe), library.spe_mssync_status(spe)) }, (1, -1));
    assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::ENOSYS));
}

#[test]
fn a_missing_library_is_named() {
    // SAFETY: there is no such library, so nothing runs.
    let error = unsafe { open_at("/nowhere/libspe2.so.2") }.err().unwrap();
    let Some(Obstacle::NoLibrary { reason, .. }) = error.obstacles().last() else { panic!("{error}") };
    assert!(reason.contains("/nowhere/libspe2.so.2"), "{reason}");
}
