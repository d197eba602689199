//! Dominator trees, for graphs of guest blocks and of IR blocks.

use super::Blocks;

/// The dominator tree of a graph whose nodes are numbered in reverse postorder.
pub(crate) struct Dominators(Vec<usize>);

impl Dominators {
    pub(crate) fn new(predecessors: &[Blocks]) -> Dominators {
        let mut tree = Dominators(vec![usize::MAX; predecessors.len()]);
        tree.0[0] = 0;
        let mut changed = true;
        while changed {
            changed = false;
            for (node, before) in predecessors.iter().enumerate().skip(1) {
                let reached = before.iter().copied().filter(|&other| tree.0[other] != usize::MAX);
                let common = reached.reduce(|a, b| tree.common(a, b)).unwrap_or(0);
                changed |= std::mem::replace(&mut tree.0[node], common) != common;
            }
        }
        tree
    }

    /// The nearest common dominator.
    pub(crate) fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            (a, b) = (self.0[a.max(b)], a.min(b));
        }
        a
    }

    /// `node` and those that dominate it, nearest first.
    pub(crate) fn above(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| (node != 0).then(|| self.0[node]))
    }

    pub(crate) fn dominates(&self, above: usize, below: usize) -> bool {
        self.above(below).find(|&node| node <= above) == Some(above)
    }
}
