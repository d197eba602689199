//! Local store, mailboxes and signals through libspe2's functions, for a library that has no spufs behind it.

use std::io;
use std::mem::offset_of;
use std::sync::Arc;
use std::time::Duration;

use libspe2_sys::{
    SPE_CONTROL_AREA, SPE_EVENT_OUT_INTR_MBOX, SPE_MBOX_ANY_NONBLOCKING, SPE_SIG_NOTIFY_1_AREA,
    SPE_SIG_NOTIFY_2_AREA, SPE_SIG_NOTIFY_REG_1, SPE_SIG_NOTIFY_REG_2, spe_event_handler_ptr_t,
    spe_event_unit_t, spe_sig_notify_1_area_t, spe_sig_notify_2_area_t, spe_spu_control_area_t,
};

use super::{Context, non_null};
use crate::backend::{OutboundMailbox, Register};
use crate::hardware::memory::LowMemory;
use crate::hardware::native::{InterruptWaiter, Ports, checked};
use crate::{Ea, LOCAL_STORE_SIZE, Signal};

pub(super) struct LibraryPorts {
    local_store: LowMemory,
    context: Arc<Context>,
}

impl LibraryPorts {
    pub(super) fn new(context: Arc<Context>) -> io::Result<LibraryPorts> {
        // SAFETY: the context is alive.
        let start = non_null(unsafe { context.functions.spe_ls_area_get(context.raw) })?;
        // SAFETY: the context keeps local store mapped, and is kept with it.
        let local_store = unsafe { LowMemory::borrowed(start.cast(), LOCAL_STORE_SIZE as usize) };
        Ok(LibraryPorts { local_store, context })
    }
}

impl Ports for LibraryPorts {
    fn local_store(&self) -> &LowMemory {
        &self.local_store
    }

    fn register_ea(&self, register: Register) -> io::Result<Ea> {
        let Context { functions, raw } = &*self.context;
        let (area, offset) = match register {
            Register::Inbound => (SPE_CONTROL_AREA, offset_of!(spe_spu_control_area_t, SPU_In_Mbox)),
            Register::Signal(Signal::One) => {
                (SPE_SIG_NOTIFY_1_AREA, offset_of!(spe_sig_notify_1_area_t, SPU_Sig_Notify_1))
            }
            Register::Signal(Signal::Two) => {
                (SPE_SIG_NOTIFY_2_AREA, offset_of!(spe_sig_notify_2_area_t, SPU_Sig_Notify_2))
            }
        };
        // SAFETY: the context is alive.
        let start = non_null(unsafe { functions.spe_ps_area_get(*raw, area) })?;
        Ok(Ea::new((start.addr() + offset) as u64))
    }

    fn write_inbound(&self, mut word: u32) -> io::Result<bool> {
        let Context { functions, raw } = &*self.context;
        // SAFETY: the count is that of the one word.
        Ok(checked(unsafe { functions.spe_in_mbox_write(*raw, &mut word, 1, SPE_MBOX_ANY_NONBLOCKING) })?
            == 1)
    }

    fn inbound_free(&self) -> io::Result<usize> {
        // SAFETY: the context is alive.
        checked(unsafe { self.context.functions.spe_in_mbox_status(self.context.raw) })
    }

    fn read_outbound(&self, mailbox: OutboundMailbox) -> io::Result<Option<u32>> {
        let (Context { functions, raw }, mut word) = (&*self.context, 0);
        // SAFETY: the count is that of the one word.
        let read = unsafe {
            match mailbox {
                OutboundMailbox::Plain => functions.spe_out_mbox_read(*raw, &mut word, 1),
                OutboundMailbox::Interrupt => {
                    functions.spe_out_intr_mbox_read(*raw, &mut word, 1, SPE_MBOX_ANY_NONBLOCKING)
                }
            }
        };
        Ok((checked(read)? == 1).then_some(word))
    }

    fn signal(&self, signal: Signal, word: u32) -> io::Result<()> {
        let register = if signal == Signal::One { SPE_SIG_NOTIFY_REG_1 } else { SPE_SIG_NOTIFY_REG_2 };
        // SAFETY: the context is alive.
        checked(unsafe { self.context.functions.spe_signal_write(self.context.raw, register, word) })
            .map(drop)
    }

    fn interrupt_waiter(self: Arc<Self>) -> io::Result<InterruptWaiter> {
        let handler = EventHandler::new(self.context.clone())?;
        Ok(Box::new(move |timeout| handler.wait(timeout)))
    }
}

struct EventHandler {
    context: Arc<Context>,
    raw: spe_event_handler_ptr_t,
}

// SAFETY: libspe2 lets any thread use a handler.
unsafe impl Send for EventHandler {}

impl EventHandler {
    fn new(context: Arc<Context>) -> io::Result<EventHandler> {
        // SAFETY: the call takes no arguments.
        let raw = non_null(unsafe { context.functions.spe_event_handler_create() })?;
        let handler = EventHandler { context, raw };
        // SAFETY: the handler keeps the context alive, and the unit is copied.
        checked(unsafe { handler.context.functions.spe_event_handler_register(raw, &mut handler.unit()) })?;
        Ok(handler)
    }

    fn unit(&self) -> spe_event_unit_t {
        spe_event_unit_t { events: SPE_EVENT_OUT_INTR_MBOX, spe: self.context.raw, ..Default::default() }
    }

    fn wait(&self, timeout: Duration) -> io::Result<()> {
        let timeout = timeout.as_millis() as i32;
        // SAFETY: there is room for the one unit that is asked for.
        checked(unsafe { self.context.functions.spe_event_wait(self.raw, &mut self.unit(), 1, timeout) })
            .map(drop)
    }
}

impl Drop for EventHandler {
    fn drop(&mut self) {
        // SAFETY: nobody waits on the handler any more, and its context still lives.
        unsafe {
            self.context.functions.spe_event_handler_deregister(self.raw, &mut self.unit());
            self.context.functions.spe_event_handler_destroy(self.raw);
        }
    }
}
