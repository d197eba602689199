//! Defers Ctrl-C until a command has removed its temporary files.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::SIGINT;

/// From its creation until the process ends, Ctrl-C takes effect only in [`Self::exit_if_pending`]. The terminal
/// interrupts a running compiler by itself, so the delay is short.
pub struct DeferredInterrupt(Arc<AtomicBool>);

impl DeferredInterrupt {
    /// Takes over the signal.
    pub fn new() -> io::Result<DeferredInterrupt> {
        let pressed = Arc::<AtomicBool>::default();
        signal_hook::flag::register(SIGINT, pressed.clone())?;
        Ok(DeferredInterrupt(pressed))
    }

    /// Ends the process if Ctrl-C has been pressed.
    pub fn exit_if_pending(&self) {
        if self.0.load(Ordering::SeqCst) {
            let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
        }
    }
}
