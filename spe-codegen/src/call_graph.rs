//! Decides which functions check the stack, and how much of it each check must find.
//!
//! Without recursion, pointers to functions or a heap, the linker can bound the whole program's stack, and no
//! function checks. Otherwise one function in each cycle does, and each that may be called from elsewhere.

use rustc_hash::{FxHashMap, FxHashSet};
use spe_isa::Op;

use crate::allocate::StackCheck;
use crate::ir::Symbol;
use crate::machine::{Function, Label};

pub(crate) struct CallGraph {
    callees: FxHashMap<Symbol, Vec<Symbol>>,
    /// Each function comes after its callees, but for those that are recursive.
    postorder: Vec<Symbol>,
    recursive: FxHashSet<Symbol>,
    checking: FxHashSet<Symbol>,
}

impl CallGraph {
    /// `exposed` are the functions that data points to, or that other files can call.
    pub(crate) fn new(functions: &[(Symbol, Function)], exposed: impl Iterator<Item = Symbol>) -> CallGraph {
        let mut graph = CallGraph {
            callees: FxHashMap::default(),
            postorder: Vec::new(),
            recursive: FxHashSet::default(),
            checking: exposed.collect(),
        };
        let has_heap = functions.iter().any(|(_, function)| function.uses_heap);
        for (symbol, function) in functions {
            let callees = graph.callees.entry(*symbol).or_default();
            for inst in function.instructions() {
                match (inst.kind.op(), inst.kind.label()) {
                    (Some(Op::Brsl | Op::Br), Some(Label::Symbol(callee))) => callees.push(callee),
                    (_, Some(Label::Symbol(taken))) => _ = graph.checking.insert(taken),
                    _ => {}
                }
            }
            graph.checking.extend((has_heap || function.has_dynamic_stack).then_some(*symbol));
        }
        graph.search(functions.iter().map(|(symbol, _)| *symbol));
        graph.checking.extend(&graph.recursive);
        graph
    }

    fn search(&mut self, roots: impl Iterator<Item = Symbol>) {
        let (mut seen, mut on_path) = (FxHashSet::default(), FxHashSet::default());
        let mut path = vec![(None, roots.collect::<Vec<_>>())];
        path[0].1.reverse();
        while let Some((caller, rest)) = path.last_mut() {
            match rest.pop().map(|callee| (callee, self.callees.get(&callee))) {
                Some((callee, Some(callees))) if seen.insert(callee) => {
                    on_path.insert(callee);
                    path.push((Some(callee), callees.clone()));
                }
                Some((callee, _)) => self.recursive.extend(on_path.get(&callee)),
                None => {
                    self.postorder.extend(caller.inspect(|caller| _ = on_path.remove(caller)));
                    path.pop();
                }
            }
        }
    }

    pub(crate) fn is_recursive(&self, function: Symbol) -> bool {
        self.recursive.contains(&function)
    }

    pub(crate) fn stack_check(&self, function: Symbol) -> StackCheck {
        if self.checking.contains(&function) { StackCheck::Own } else { StackCheck::ByCaller }
    }

    /// For each function, the most stack that its callees use before one of them checks.
    pub(crate) fn callee_stacks(&self, frame_size: impl Fn(Symbol) -> u32) -> FxHashMap<Symbol, u32> {
        let mut stacks: FxHashMap<Symbol, u32> = FxHashMap::default();
        for &function in &self.postorder {
            let unchecked = self.callees[&function].iter().filter(|callee| !self.checking.contains(callee));
            let deepest = unchecked
                .filter_map(|callee| Some(stacks.get(callee)?.saturating_add(frame_size(*callee))))
                .max();
            stacks.insert(function, deepest.unwrap_or(0));
        }
        stacks
    }
}
