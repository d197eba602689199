//! The tree of calls, and one SPE's place in it.

use rustc_hash::FxHashMap;

/// Beyond these, a function's callers are not kept.
const MAX_NODES: usize = 100_000;
const MAX_DEPTH: usize = 128;
/// No more frames fit in local store.
const MAX_FRAMES: usize = 8192;

/// A function, as reached by one chain of callers.
pub(crate) struct Node {
    pub(crate) parent: Option<u32>,
    pub(crate) function: u32,
    /// Whether it stands for all the function's chains that are beyond the limits. It then has no parent.
    pub(crate) is_truncated: bool,
    /// Those spent in the function itself.
    pub(crate) cycles: u64,
}

#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) nodes: Vec<Node>,
    children: FxHashMap<(Option<u32>, u32), u32>,
    /// By function.
    truncated: FxHashMap<u32, u32>,
}

struct Frame {
    caller: u32,
    return_address: u32,
    stack_pointer: u32,
}

/// Follows calls and returns as they happen, so it needs no frame layout and suits assembly code.
#[derive(Default)]
pub(crate) struct Stack(Vec<Frame>);

impl Stack {
    pub(crate) fn call(&mut self, caller: u32, return_address: u32, stack_pointer: u32) {
        if self.0.len() < MAX_FRAMES {
            self.0.push(Frame { caller, return_address, stack_pointer });
        }
    }

    /// Takes an indirect branch, and says whether it left any frame.
    pub(crate) fn branch(&mut self, to: u32, stack_pointer: u32) -> bool {
        let depth = self.0.len();
        // `longjmp` and exceptions leave frames without returning from them.
        while self.0.pop_if(|frame| frame.stack_pointer < stack_pointer).is_some() {}
        // An overlay manager is called, and jumps on instead of returning.
        let mut nearest = self.0.iter().enumerate().rev().take(4);
        if let Some((index, _)) = nearest.find(|(_, frame)| frame.return_address == to) {
            self.0.truncate(index);
        }
        self.0.len() != depth
    }

    /// Innermost first.
    pub(crate) fn return_addresses(&self) -> impl Iterator<Item = u32> {
        self.0.iter().rev().map(|frame| frame.return_address)
    }

    /// The node of `function` if it is running now.
    pub(super) fn node(&self, tree: &mut Tree, function: u32) -> u32 {
        let parent = self.0.last().map(|frame| frame.caller);
        if let Some(&node) = tree.children.get(&(parent, function)) {
            return node;
        }
        let is_truncated = parent.is_some() && (tree.nodes.len() >= MAX_NODES || self.0.len() >= MAX_DEPTH);
        let new = tree.nodes.len() as u32;
        let node = match is_truncated {
            true => *tree.truncated.entry(function).or_insert(new),
            false => *tree.children.entry((parent, function)).or_insert(new),
        };
        if node == new {
            tree.nodes.push(Node {
                parent: parent.filter(|_| !is_truncated),
                function,
                is_truncated,
                cycles: 0,
            });
        }
        node
    }
}
