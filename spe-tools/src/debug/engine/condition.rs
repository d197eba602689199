//! The conditions of breakpoints and watchpoints.

use super::{Error, Point, SpeState};

/// Refuses a condition that can never be evaluated.
pub(super) fn check(point: &Point) -> Result<(), Error> {
    match point.options.condition {
        Some(_) => Err(Error::Expression("Conditions are not supported.".into())),
        None => Ok(()),
    }
}

pub(super) fn holds(point: &Point, _state: &SpeState) -> Result<bool, String> {
    Ok(point.options.condition.is_none())
}
