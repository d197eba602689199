//! Host functions that a program calls by stopping.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use spe_abi::stop::StopCode;

use super::local_store::LocalStore;
use super::{Context, Core};
use crate::{Error, Result, lock};

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Callback = dyn FnMut(Call<'_>) -> Result<(), Failure> + Send;
pub(super) type Callbacks = HashMap<u16, Arc<Mutex<Callback>>>;

/// What a callback is given.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The word after a `stop 0x21nn`, or 0 for another code. `__send_to_ppe` puts its opcode in the top
    /// 8 bits, and the address of its data in the rest.
    pub operand: u32,
    /// The local store of the stopped SPE.
    pub local_store: LocalStore<'a>,
}

impl Context {
    /// Has `callback` answer `stop code`, in place of any earlier one. It is called on the thread of the run,
    /// which then goes on. If it fails or panics, the run ends with [`Error::Callback`].
    ///
    /// `code` is from 1 to 0x1FFF, or from 0x2110 to 0x21FF for a call that has an operand.
    pub fn on_stop(
        &self,
        code: u16,
        callback: impl FnMut(Call<'_>) -> Result<(), Box<dyn std::error::Error + Send + Sync>> + Send + 'static,
    ) -> Result<()> {
        if !matches!(StopCode::decode(code), StopCode::Signal(1..=0x1FFF) | StopCode::Call(0x10..)) {
            return Err(Error::Invalid(format!(
                "the stop code {code:#x} is reserved\n  help: use one from 1 to 0x1fff, or from 0x2110 to 0x21ff"
            )));
        }
        let replaced = lock(&self.core.callbacks).insert(code, Arc::new(Mutex::new(callback)));
        // The old callback is dropped with no lock held, since its destructor may use this context.
        drop(replaced);
        Ok(())
    }
}

impl Core {
    pub(super) fn handle_stop(&self, code: u16, operand: u32) -> Option<Result<()>> {
        let callback = lock(&self.callbacks).get(&code)?.clone();
        let call = Call { operand, local_store: LocalStore(self) };
        let result = catch_unwind(AssertUnwindSafe(|| lock(&callback)(call))).unwrap_or_else(|panic| {
            let text =
                panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
            Err(format!("it panicked: {}", text.unwrap_or("no message")).into())
        });
        Some(result.map_err(|cause| Error::Callback { code, cause: cause.into() }))
    }
}
