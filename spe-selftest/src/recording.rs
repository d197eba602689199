//! What the simulator observed in each case. A test writes the file, and fails when it is out of date.

use std::collections::HashMap;

use crate::case::{Case, Observation};

pub(crate) const TEXT: &str = include_str!("snapshots/simulator.snap");

pub(crate) struct Recording(HashMap<String, Vec<Observation>>);

impl Recording {
    pub(crate) fn built_in() -> Recording {
        Recording::parse(TEXT)
    }

    /// Each `[case]` is followed by its lines of `name = value`.
    pub(crate) fn parse(text: &str) -> Recording {
        let sections = text.split("\n[").filter_map(|section| section.split_once("]\n"));
        let observations = |lines: &str| {
            let pairs = lines.lines().filter_map(|line| line.split_once(" = "));
            pairs.map(|(name, value)| Observation::new(name, value)).collect()
        };
        Recording(sections.map(|(case, lines)| (case.into(), observations(lines))).collect())
    }

    pub(crate) fn expected(&self, case: &Case) -> Vec<Observation> {
        match &case.expect {
            Some(expect) => expect(),
            None => self.0.get(&case.name).cloned().unwrap_or_default(),
        }
    }
}
