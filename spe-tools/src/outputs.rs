//! The reports that one or more sessions contribute to.

use crate::{Error, SimulatorArgs};

pub(crate) struct Outputs {}

impl Outputs {
    pub(crate) fn new(_args: &SimulatorArgs) -> Result<Outputs, Error> {
        Ok(Outputs {})
    }

    pub(crate) fn finish(&self) -> Result<(), Error> {
        Ok(())
    }
}
