//! The functions that a front end can ask libspe2 or spufs to carry out.

macro_rules! functions {
    ($($(#[$attribute:meta])* $variant:ident = $name:literal,)*) => {
        /// A function of `libspe2.h`, a system call, or one of the front ends' own. The order is that of
        /// `EACH_FUNCTION` in `guest/shim.h`, since a call passes its function as a number.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Function {
            $($(#[$attribute])* $variant,)*
        }

        impl Function {
            const ALL: &[Function] = &[$(Function::$variant,)*];

            /// Its name in C.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Function::$variant => $name,)*
                }
            }
        }
    };
}

functions! {
    CallbackHandlerDeregister = "spe_callback_handler_deregister",
    CallbackHandlerQuery = "spe_callback_handler_query",
    CallbackHandlerRegister = "spe_callback_handler_register",
    ContextCreate = "spe_context_create",
    ContextCreateAffinity = "spe_context_create_affinity",
    ContextDestroy = "spe_context_destroy",
    ContextRun = "spe_context_run",
    CpuInfoGet = "spe_cpu_info_get",
    EventHandlerCreate = "spe_event_handler_create",
    EventHandlerDeregister = "spe_event_handler_deregister",
    EventHandlerDestroy = "spe_event_handler_destroy",
    EventHandlerRegister = "spe_event_handler_register",
    EventWait = "spe_event_wait",
    GangContextCreate = "spe_gang_context_create",
    GangContextDestroy = "spe_gang_context_destroy",
    ImageClose = "spe_image_close",
    ImageOpen = "spe_image_open",
    InMboxStatus = "spe_in_mbox_status",
    InMboxWrite = "spe_in_mbox_write",
    LsAreaGet = "spe_ls_area_get",
    LsSizeGet = "spe_ls_size_get",
    MfcioGet = "spe_mfcio_get",
    MfcioGetb = "spe_mfcio_getb",
    MfcioGetf = "spe_mfcio_getf",
    MfcioPut = "spe_mfcio_put",
    MfcioPutb = "spe_mfcio_putb",
    MfcioPutf = "spe_mfcio_putf",
    MfcioTagStatusRead = "spe_mfcio_tag_status_read",
    MssyncStart = "spe_mssync_start",
    MssyncStatus = "spe_mssync_status",
    OutIntrMboxRead = "spe_out_intr_mbox_read",
    OutIntrMboxStatus = "spe_out_intr_mbox_status",
    OutMboxRead = "spe_out_mbox_read",
    OutMboxStatus = "spe_out_mbox_status",
    ProgramLoad = "spe_program_load",
    PsAreaGet = "spe_ps_area_get",
    SignalWrite = "spe_signal_write",
    StopInfoRead = "spe_stop_info_read",
    /// The program has called one of the callback handlers that the library starts with.
    DefaultHandler = "default_handler",
    /// The program has faulted on a load from a mapped problem-state register.
    LoadRegister = "load_register",
    /// The program has faulted on a store to a mapped problem-state register.
    StoreRegister = "store_register",
    /// A 32-bit program has mapped a file at an offset that QEMU truncates.
    CorrectMapping = "correct_mapping",
    /// The system calls of the simulated spufs. The first argument of each is the id of the calling thread.
    SpuCreate = "spu_create",
    SpuRun = "spu_run",
    OpenAt = "openat",
    Read = "read",
    Write = "write",
    Fsync = "fsync",
}

impl Function {
    /// The inverse of `as u64`.
    pub(crate) fn from_number(number: u64) -> Option<Function> {
        Function::ALL.get(number as usize).copied()
    }

    /// Whether libspe2 sets `errno` to 0 when the function succeeds.
    pub(crate) fn clears_errno(self) -> bool {
        use Function::{
            CallbackHandlerDeregister, CallbackHandlerQuery, CallbackHandlerRegister, CpuInfoGet,
        };
        matches!(
            self,
            CallbackHandlerRegister | CallbackHandlerDeregister | CallbackHandlerQuery | CpuInfoGet
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Function;

    #[test]
    fn the_powerpc_library_numbers_the_functions_in_the_same_order() {
        let entries = include_str!("../../guest/shim.h").split(" X(").skip(1);
        let in_c: Vec<_> = entries.filter_map(|entry| entry.split(')').next()).collect();
        assert_eq!(in_c, Function::ALL.iter().map(|function| function.name()).collect::<Vec<_>>());
    }
}
