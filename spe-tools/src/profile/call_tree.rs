//! The call tree: cycles by function and chain of callers.

use rustc_hash::FxHashMap;

use super::call_stack::CallStack;

/// Beyond these limits, a function's callers are not recorded.
const MAX_NODES: usize = 100_000;
const MAX_DEPTH: usize = 128;

/// A function, as reached by one chain of callers.
pub(crate) struct Node {
    pub(crate) parent: Option<u32>,
    pub(crate) function: u32,
    /// Whether it stands for all of the function's call chains beyond the limits. It then has no parent.
    pub(crate) is_truncated: bool,
    /// The cycles spent in the function itself, without its callees.
    pub(crate) cycles: u64,
}

#[derive(Default)]
pub(crate) struct CallTree {
    pub(crate) nodes: Vec<Node>,
    children: FxHashMap<(Option<u32>, u32), u32>,
    /// The truncated node of each function that has one.
    truncated: FxHashMap<u32, u32>,
}

impl CallTree {
    /// Finds or adds the node of `function`, as called through `stack`.
    pub(super) fn node(&mut self, stack: &CallStack, function: u32) -> u32 {
        let parent = stack.caller();
        if let Some(&node) = self.children.get(&(parent, function)) {
            return node;
        }
        let is_truncated = parent.is_some() && (self.nodes.len() >= MAX_NODES || stack.depth() >= MAX_DEPTH);
        let new = self.nodes.len() as u32;
        let node = match is_truncated {
            true => *self.truncated.entry(function).or_insert(new),
            false => *self.children.entry((parent, function)).or_insert(new),
        };
        if node == new {
            self.nodes.push(Node {
                parent: parent.filter(|_| !is_truncated),
                function,
                is_truncated,
                cycles: 0,
            });
        }
        node
    }
}
