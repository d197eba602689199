//! Compares a case's observations with the simulator's.

use std::collections::HashMap;
use std::fmt;

use crate::case::{CYCLES, Observation, Standard};

/// One observation on both machines. A side that never made it has `None`.
#[derive(Debug)]
pub(crate) struct Comparison {
    pub(crate) name: String,
    pub(crate) simulated: Option<String>,
    pub(crate) here: Option<String>,
}

impl Comparison {
    /// The simulated and the measured cycles, if this is a timing that both machines finished.
    pub(crate) fn cycles(&self) -> Option<(f64, f64)> {
        let number = |value: &Option<String>| value.as_ref()?.parse().ok();
        if self.name == CYCLES { number(&self.simulated).zip(number(&self.here)) } else { None }
    }

    pub(crate) fn differs(&self, standard: Standard) -> bool {
        match (standard, self.cycles()) {
            (Standard::Timed(tolerance), Some((simulated, here))) => !tolerance.allows(simulated, here),
            _ => self.simulated != self.here,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [simulated, here] =
            [&self.simulated, &self.here].map(|side| side.as_deref().unwrap_or("nothing"));
        write!(f, "{}: simulator {simulated}, here {here}", self.name)
    }
}

/// Pairs observations by name: first the simulator's in their order, and then any that only this machine made.
pub(crate) fn pair(simulated: Vec<Observation>, here: Vec<Observation>) -> Vec<Comparison> {
    let places: HashMap<_, _> = simulated.iter().map(|seen| seen.name.clone()).zip(0..).collect();
    let mut pairs: Vec<_> = simulated
        .into_iter()
        .map(|Observation { name, value }| Comparison { name, simulated: Some(value), here: None })
        .collect();
    for Observation { name, value } in here {
        match places.get(&name).and_then(|&place: &usize| pairs.get_mut(place)) {
            Some(Comparison { here: slot @ None, .. }) => *slot = Some(value),
            _ => pairs.push(Comparison { name, simulated: None, here: Some(value) }),
        }
    }
    pairs
}
