//! The exported functions of `libspe2.h`. They pass each pointer on as a plain address.

use std::ffi::{c_int, c_uint};

use spe_abi::calls::CallClass;

use super::{enter, enter_with_fault_recovery};
use crate::call::Function;

type Pointer = u64;

/// Converts the library's result, which is all ones on failure, to a C return type.
trait ReturnType {
    fn from_value(value: u64) -> Self;
}

impl ReturnType for c_int {
    fn from_value(value: u64) -> c_int {
        value as c_int
    }
}

impl ReturnType for Pointer {
    fn from_value(value: u64) -> Pointer {
        if value == u64::MAX { 0 } else { value }
    }
}

macro_rules! export {
    ($enter:ident; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $function:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            <$result>::from_value($enter(Function::$function, &[$($argument as u64),*]))
        }
    )*};
}

macro_rules! export_proxy_dma {
    ($($name:ident = $function:ident;)*) => {
        export! {
            enter_with_fault_recovery;
            $(fn $name(spe: Pointer, ls: c_uint, ea: Pointer, size: c_uint, tag: c_uint, tid: c_uint, rid: c_uint) -> c_int = $function;)*
        }
    };
}

export! {
    enter;
    fn spe_context_create(flags: c_uint, gang: Pointer) -> Pointer = ContextCreate;
    fn spe_context_create_affinity(flags: c_uint, neighbor: Pointer, gang: Pointer) -> Pointer = ContextCreateAffinity;
    fn spe_context_destroy(spe: Pointer) -> c_int = ContextDestroy;
    fn spe_context_run(spe: Pointer, entry: Pointer, flags: c_uint, argp: Pointer, envp: Pointer, stop: Pointer) -> c_int = ContextRun;
    fn spe_gang_context_create(flags: c_uint) -> Pointer = GangContextCreate;
    fn spe_gang_context_destroy(gang: Pointer) -> c_int = GangContextDestroy;
    fn spe_cpu_info_get(query: c_int, node: c_int) -> c_int = CpuInfoGet;
    fn spe_image_close(program: Pointer) -> c_int = ImageClose;
    fn spe_stop_info_read(spe: Pointer, stop: Pointer) -> c_int = StopInfoRead;
    fn spe_event_handler_create() -> Pointer = EventHandlerCreate;
    fn spe_event_handler_destroy(handler: Pointer) -> c_int = EventHandlerDestroy;
    fn spe_event_handler_register(handler: Pointer, unit: Pointer) -> c_int = EventHandlerRegister;
    fn spe_event_handler_deregister(handler: Pointer, unit: Pointer) -> c_int = EventHandlerDeregister;
    fn spe_event_wait(handler: Pointer, units: Pointer, max_events: c_int, timeout: c_int) -> c_int = EventWait;
    fn spe_mfcio_tag_status_read(spe: Pointer, mask: c_uint, behavior: c_uint, status: Pointer) -> c_int = MfcioTagStatusRead;
    fn spe_mssync_start(spe: Pointer) -> c_int = MssyncStart;
    fn spe_mssync_status(spe: Pointer) -> c_int = MssyncStatus;
    fn spe_out_mbox_read(spe: Pointer, words: Pointer, count: c_int) -> c_int = OutMboxRead;
    fn spe_out_mbox_status(spe: Pointer) -> c_int = OutMboxStatus;
    fn spe_in_mbox_write(spe: Pointer, words: Pointer, count: c_int, behavior: c_uint) -> c_int = InMboxWrite;
    fn spe_in_mbox_status(spe: Pointer) -> c_int = InMboxStatus;
    fn spe_out_intr_mbox_read(spe: Pointer, words: Pointer, count: c_int, behavior: c_uint) -> c_int = OutIntrMboxRead;
    fn spe_out_intr_mbox_status(spe: Pointer) -> c_int = OutIntrMboxStatus;
    fn spe_signal_write(spe: Pointer, register: c_uint, word: c_uint) -> c_int = SignalWrite;
    fn spe_ls_area_get(spe: Pointer) -> Pointer = LsAreaGet;
    fn spe_ls_size_get(spe: Pointer) -> c_int = LsSizeGet;
    fn spe_callback_handler_register(handler: Pointer, class: c_uint, mode: c_uint) -> c_int = CallbackHandlerRegister;
    fn spe_callback_handler_deregister(class: c_uint) -> c_int = CallbackHandlerDeregister;
    fn spe_callback_handler_query(class: c_uint) -> Pointer = CallbackHandlerQuery;
}

export! {
    enter_with_fault_recovery;
    fn spe_image_open(path: Pointer) -> Pointer = ImageOpen;
    fn spe_program_load(spe: Pointer, program: Pointer) -> c_int = ProgramLoad;
    fn spe_ps_area_get(spe: Pointer, area: c_uint) -> Pointer = PsAreaGet;
}

export_proxy_dma! {
    spe_mfcio_put = MfcioPut;
    spe_mfcio_putb = MfcioPutb;
    spe_mfcio_putf = MfcioPutf;
    spe_mfcio_get = MfcioGet;
    spe_mfcio_getb = MfcioGetb;
    spe_mfcio_getf = MfcioGetf;
}

extern "C-unwind" fn default_handler<const CODE: u16>(local_store: Pointer, operand: c_uint) -> c_int {
    enter(Function::DefaultHandler, &[CODE.into(), local_store, operand.into()]) as c_int
}

pub(super) const DEFAULT_HANDLERS: [extern "C-unwind" fn(Pointer, c_uint) -> c_int; 3] = [
    default_handler::<{ CallClass::C99.stop_code() }>,
    default_handler::<{ CallClass::Posix.stop_code() }>,
    default_handler::<{ CallClass::Libea.stop_code() }>,
];
