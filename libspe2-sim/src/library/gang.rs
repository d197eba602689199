//! Gangs and their affinity rules. Simulated SPEs have no physical position, so the rules are checked but
//! have no effect.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rustix::io::Errno;

use crate::{Result, lock};

#[derive(Default)]
pub(super) struct Gang(Mutex<Placement>);

/// The affinities that the members have asked for. Members are identified by SPE number.
#[derive(Default)]
struct Placement {
    near_memory: Option<u32>,
    neighbors: Vec<[u32; 2]>,
    /// Linux places a gang when it first runs, and accepts no further affinity.
    placed: bool,
}

/// Where a new member asks to be placed.
pub(super) struct Affinity<'a> {
    pub(super) near_memory: bool,
    /// The number of the SPE to place it next to, and that one's gang.
    pub(super) neighbor: Option<(u32, Option<&'a Gang>)>,
}

impl Gang {
    /// Adds a member, if its affinity can be met on a machine with `spes` SPEs.
    pub(super) fn add(
        &self,
        id: u32,
        Affinity { near_memory, neighbor }: Affinity<'_>,
        spes: u32,
    ) -> Result<()> {
        let mut placement = lock(&self.0);
        if placement.placed && (near_memory || neighbor.is_some()) {
            return Err(Errno::BUSY);
        }
        if near_memory && placement.near_memory.is_some() {
            return Err(Errno::EXIST);
        }
        if let Some((neighbor, its_gang)) = neighbor {
            if !its_gang.is_some_and(|gang| std::ptr::eq(gang, self)) {
                return Err(Errno::INVAL);
            }
            let pair = [neighbor, id];
            let sides_taken = placement.neighbors.iter().filter(|other| other.contains(&pair[0])).count();
            let linked: BTreeSet<_> = placement.neighbors.as_flattened().iter().chain(&pair).collect();
            if sides_taken == 2 || linked.len() > spes as usize {
                return Err(Errno::EXIST);
            }
            placement.neighbors.push(pair);
        }
        if near_memory {
            placement.near_memory = Some(id);
        }
        Ok(())
    }

    pub(super) fn remove(&self, id: u32) {
        let mut placement = lock(&self.0);
        placement.neighbors.retain(|pair| !pair.contains(&id));
        placement.near_memory.take_if(|near| *near == id);
    }

    /// Records that a member has run, which fixes the placement of a gang that has any affinity.
    pub(super) fn mark_placed(&self) {
        let mut placement = lock(&self.0);
        placement.placed |= placement.near_memory.is_some() || !placement.neighbors.is_empty();
    }
}
