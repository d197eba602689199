//! Gangs, and the rules of affinity within one. Simulated SPEs have no places, so only the rules remain.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rustix::io::Errno;

use super::context::Context;
use crate::{Result, lock};

#[derive(Default)]
pub(super) struct Gang(Mutex<Affinity>);

/// In terms of SPEs' numbers.
#[derive(Default)]
struct Affinity {
    near_memory: Option<u32>,
    neighbors: Vec<[u32; 2]>,
    /// Linux places a gang once, when it first runs.
    placed: bool,
}

impl Gang {
    /// Adds a member, in a machine that has `spes` to put side by side.
    pub(super) fn admit(
        &self,
        id: u32,
        near_memory: bool,
        neighbor: Option<&Context>,
        spes: u32,
    ) -> Result<()> {
        let mut affinity = lock(&self.0);
        if affinity.placed && (near_memory || neighbor.is_some()) {
            return Err(Errno::BUSY);
        }
        if near_memory && affinity.near_memory.is_some() {
            return Err(Errno::EXIST);
        }
        if let Some(neighbor) = neighbor {
            if !neighbor.gang.as_deref().is_some_and(|gang| std::ptr::eq(gang, self)) {
                return Err(Errno::INVAL);
            }
            let pair = [neighbor.handle.id(), id];
            let sides_taken = affinity.neighbors.iter().filter(|other| other.contains(&pair[0])).count();
            let linked: BTreeSet<_> = affinity.neighbors.as_flattened().iter().chain(&pair).collect();
            if sides_taken == 2 || linked.len() > spes as usize {
                return Err(Errno::EXIST);
            }
            affinity.neighbors.push(pair);
        }
        if near_memory {
            affinity.near_memory = Some(id);
        }
        Ok(())
    }

    pub(super) fn dismiss(&self, id: u32) {
        let mut affinity = lock(&self.0);
        affinity.neighbors.retain(|pair| !pair.contains(&id));
        affinity.near_memory.take_if(|near| *near == id);
    }

    pub(super) fn note_run(&self) {
        let mut affinity = lock(&self.0);
        affinity.placed |= affinity.near_memory.is_some() || !affinity.neighbors.is_empty();
    }
}
