//! An analysis of where local store may change, for the passes that move or repeat loads.

use crate::cpu::jit::ir::{Blocks, Function};

/// Versions of local store: two points in the code with the same version see the same contents.
pub(super) struct MemoryVersions {
    /// By instruction.
    pub(super) of: Vec<u32>,
    /// By block.
    pub(super) at_start: Vec<u32>,
}

impl MemoryVersions {
    pub(super) fn new(func: &Function, predecessors: &[Blocks]) -> MemoryVersions {
        let (mut of, mut at_start, mut at_end) = (vec![0; func.insts.len()], Vec::new(), Vec::new());
        let mut newest = 0;
        for (block, before) in func.blocks.iter().zip(predecessors) {
            newest += 1;
            let inherits = !block.is_entry
                && block.preheader.is_none()
                && before.iter().all(|&from| at_end[from] == at_end[before[0]]);
            let mut version = if inherits { at_end[before[0]] } else { newest };
            at_start.push(version);
            for &value in &block.insts {
                of[value.index()] = version;
                if func[value].op.writes_memory() {
                    newest += 1;
                    version = newest;
                }
            }
            at_end.push(version);
        }
        MemoryVersions { of, at_start }
    }
}
