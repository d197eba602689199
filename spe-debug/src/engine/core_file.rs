//! A debugger whose threads come from a core file, and never run.

use std::sync::Arc;

use spe_sim::{Image, System};

use super::inferior::{Mode, RunState, Snapshot, Thread};
use super::state::Focus;
use super::{Debugger, Error, OnDrop, SpeState, ThreadId};
use crate::core_file::{Core, CoreError};

impl Debugger {
    /// Opens a file that `--save-core` wrote.
    pub fn of_core_file(bytes: &[u8]) -> Result<Debugger, CoreError> {
        let core = Core::parse(bytes)?;
        let (mut debugger, system) = (Debugger::new(None, OnDrop::Kill), System::new(Default::default()));
        let images = core.programs.iter().map(|it| Image::from_bytes(&it.0).map_err(CoreError::damaged));
        let (images, storage) = (images.collect::<Result<Vec<_>, _>>()?, Arc::new(core.main_storage));
        let mut shared = debugger.inferior.lock();
        for (saved, number) in core.spes.iter().zip(1..) {
            // A private SPE lends its local store.
            let mut spe = system.create_spe().map_err(CoreError::damaged)?;
            let image = images.get(saved.program).ok_or(CoreError::damaged("an SPE has no program"))?;
            let (index, channels) = (shared.points.add_program(image), saved.restore(&mut spe)?);
            let has_failed = saved.id == core.failure.spe;
            let state = SpeState {
                id: saved.id,
                decrementer: Some((channels.decrementer, channels.decrementer_running)),
                focus: if has_failed && core.failure.is_at_previous_instruction {
                    Focus::Previous
                } else {
                    Focus::Innermost
                },
                saved_storage: Some(storage.clone()),
                ..SpeState::of(&spe, &shared.points.programs[index])
            };
            let snapshot = Some(Snapshot { state, channels, unedited: None });
            let thread =
                Thread { id: saved.id, run_state: RunState::Waiting, snapshot, ..Thread::new(spe.handle()) };
            shared.threads.insert(ThreadId(number), thread);
        }
        let failed =
            shared.threads.iter().find(|(_, thread)| thread.id == core.failure.spe).map(|(&id, _)| id);
        (shared.mode, shared.recording) = (Mode::Stopped, false);
        drop(shared);
        debugger.saved_failure =
            Some((failed.ok_or(CoreError::damaged("the SPE that failed is missing"))?, core.failure.report));
        Ok(debugger)
    }

    /// For a core file, the thread that failed and the report of that.
    pub(crate) fn saved_failure(&self) -> Option<(ThreadId, String)> {
        self.saved_failure.clone()
    }

    pub(crate) fn check_not_core_file(&self) -> Result<(), Error> {
        self.saved_failure.as_ref().map_or(Ok(()), |_| Err(Error::CoreFile))
    }
}
