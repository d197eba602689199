//! The functions of `libspe2.h`. To them, every pointer is an address in the program.

use std::ffi::{c_int, c_uint};

use super::{enter, enter_expecting_faults};

type Pointer = u64;

/// How a function's type shows a failure.
trait Outcome {
    fn from_value(value: u64) -> Self;
}

impl Outcome for c_int {
    fn from_value(value: u64) -> c_int {
        value as c_int
    }
}

impl Outcome for Pointer {
    fn from_value(value: u64) -> Pointer {
        if value == u64::MAX { 0 } else { value }
    }
}

macro_rules! export {
    ($enter:ident; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            <$result>::from_value($enter(stringify!($name), &[$($argument as u64),*]))
        }
    )*};
}

macro_rules! export_proxy_dma {
    ($($name:ident)*) => {
        export! {
            enter_expecting_faults;
            $(fn $name(spe: Pointer, ls: c_uint, ea: Pointer, size: c_uint, tag: c_uint, tid: c_uint, rid: c_uint) -> c_int;)*
        }
    };
}

export! {
    enter;
    fn spe_context_create(flags: c_uint, gang: Pointer) -> Pointer;
    fn spe_context_create_affinity(flags: c_uint, neighbor: Pointer, gang: Pointer) -> Pointer;
    fn spe_context_destroy(spe: Pointer) -> c_int;
    fn spe_context_run(spe: Pointer, entry: Pointer, flags: c_uint, argp: Pointer, envp: Pointer, stop: Pointer) -> c_int;
    fn spe_gang_context_create(flags: c_uint) -> Pointer;
    fn spe_gang_context_destroy(gang: Pointer) -> c_int;
    fn spe_cpu_info_get(question: c_int, node: c_int) -> c_int;
    fn spe_image_close(program: Pointer) -> c_int;
    fn spe_stop_info_read(spe: Pointer, stop: Pointer) -> c_int;
    fn spe_event_handler_create() -> Pointer;
    fn spe_event_handler_destroy(handler: Pointer) -> c_int;
    fn spe_event_handler_register(handler: Pointer, unit: Pointer) -> c_int;
    fn spe_event_handler_deregister(handler: Pointer, unit: Pointer) -> c_int;
    fn spe_event_wait(handler: Pointer, units: Pointer, most: c_int, timeout: c_int) -> c_int;
    fn spe_mfcio_tag_status_read(spe: Pointer, mask: c_uint, behavior: c_uint, status: Pointer) -> c_int;
    fn spe_mssync_start(spe: Pointer) -> c_int;
    fn spe_mssync_status(spe: Pointer) -> c_int;
    fn spe_out_mbox_read(spe: Pointer, words: Pointer, count: c_int) -> c_int;
    fn spe_out_mbox_status(spe: Pointer) -> c_int;
    fn spe_in_mbox_write(spe: Pointer, words: Pointer, count: c_int, behavior: c_uint) -> c_int;
    fn spe_in_mbox_status(spe: Pointer) -> c_int;
    fn spe_out_intr_mbox_read(spe: Pointer, words: Pointer, count: c_int, behavior: c_uint) -> c_int;
    fn spe_out_intr_mbox_status(spe: Pointer) -> c_int;
    fn spe_signal_write(spe: Pointer, register: c_uint, word: c_uint) -> c_int;
    fn spe_ls_area_get(spe: Pointer) -> Pointer;
    fn spe_ls_size_get(spe: Pointer) -> c_int;
    fn spe_callback_handler_register(handler: Pointer, class: c_uint, mode: c_uint) -> c_int;
    fn spe_callback_handler_deregister(class: c_uint) -> c_int;
    fn spe_callback_handler_query(class: c_uint) -> Pointer;
}

export! {
    enter_expecting_faults;
    fn spe_image_open(path: Pointer) -> Pointer;
    fn spe_program_load(spe: Pointer, program: Pointer) -> c_int;
    fn spe_ps_area_get(spe: Pointer, area: c_uint) -> Pointer;
}

export_proxy_dma!(spe_mfcio_put spe_mfcio_putb spe_mfcio_putf spe_mfcio_get spe_mfcio_getb spe_mfcio_getf);

extern "C-unwind" fn default_handler<const CODE: u64>(local_store: Pointer, operand: c_uint) -> c_int {
    enter("default_handler", &[CODE, local_store, operand.into()]) as c_int
}

pub(super) const DEFAULT_HANDLERS: [extern "C-unwind" fn(Pointer, c_uint) -> c_int; 3] =
    [default_handler::<0x2100>, default_handler::<0x2101>, default_handler::<0x2105>];
