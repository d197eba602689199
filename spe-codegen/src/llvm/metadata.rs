//! Reads metadata: debugging information, alias scopes and branch weights.
//!
//! LLVM's C interface has no accessors for most fields of debugging information, so a node is printed and its text
//! is split. There another node appears as its address, which is looked up among the operands.

use std::ptr;

use super::Program;
use super::api::{self, Ref, llvm, owned, value_kind};
use super::constants::small_integer;
use crate::debug::{Node, NodeId, Variable};

/// Fields that lead to much that is never needed.
const SKIPPED: [&str; 8] = [
    "retainedNodes",
    "retainedTypes",
    "enums",
    "globals",
    "imports",
    "macros",
    "templateParams",
    "declaration",
];

/// The operands of a node that is wrapped as a value. Absent ones are null.
pub(super) fn items(node: Ref) -> Vec<Ref> {
    let mut items = vec![ptr::null_mut(); llvm!(GetMDNodeNumOperands(node)) as usize];
    llvm!(GetMDNodeOperands(node, items.as_mut_ptr()));
    items
}

fn is_node(value: Ref) -> bool {
    !value.is_null()
        && llvm!(GetValueKind(value)) == value_kind::METADATA
        && !llvm!(IsAMDNode(value)).is_null()
        && llvm!(IsAValueAsMetadata(value)).is_null()
}

/// Splits `name: value, name: value` at the commas that are outside quotes and brackets.
fn split_fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let (mut is_quoted, mut depth) = (false, 0);
    let is_separator = move |letter| {
        match letter {
            '"' => is_quoted = !is_quoted,
            '(' | '{' if !is_quoted => depth += 1,
            ')' | '}' if !is_quoted => depth -= 1,
            _ => {}
        }
        letter == ',' && !is_quoted && depth == 0
    };
    text.split(is_separator).filter_map(|field| field.trim_start().split_once(": "))
}

/// Undoes LLVM's quoting, which writes a byte as a backslash and two hexadecimal digits.
fn unquote(text: &str) -> String {
    let mut rest = text.trim_matches('"').as_bytes();
    let mut bytes = Vec::new();
    while let [first, tail @ ..] = rest {
        let code = tail.get(..2).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let (byte, length) = match (first, code) {
            (b'\\', Some(code)) => (code, 3),
            (b'\\', None) => (b'\\', 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = rest.get(length..).unwrap_or_default();
    }
    String::from_utf8_lossy(&bytes).replace('\0', " ")
}

impl Program {
    pub(super) fn print(&self, metadata: Ref) -> String {
        owned(llvm!(PrintValueToString(llvm!(MetadataAsValue(self.context.raw, metadata)))))
    }

    /// Copies a node of debugging information, and all that it leads to.
    pub(super) fn node(&mut self, metadata: Ref) -> Option<NodeId> {
        let mut pending = Vec::new();
        let root = self.reserve_node(api::some(metadata)?, &mut pending);
        while let Some((metadata, id)) = pending.pop() {
            self.debug.0[id.0 as usize] = self.read_node(metadata, &mut pending);
        }
        Some(root)
    }

    fn reserve_node(&mut self, metadata: Ref, pending: &mut Vec<(Ref, NodeId)>) -> NodeId {
        *self.nodes.entry(metadata).or_insert_with(|| {
            let id = NodeId(self.debug.0.len() as u32);
            self.debug.0.push(Node::default());
            pending.push((metadata, id));
            id
        })
    }

    fn read_node(&mut self, metadata: Ref, pending: &mut Vec<(Ref, NodeId)>) -> Node {
        let operands = items(llvm!(MetadataAsValue(self.context.raw, metadata)));
        let operands: Vec<_> =
            operands.into_iter().filter(|&it| is_node(it)).map(|it| llvm!(ValueAsMetadata(it))).collect();
        let text = self.print(metadata);
        let mut node = Node::default();
        let named = text.split_once('!').and_then(|(_, text)| text.strip_suffix(')')?.split_once('('));
        let Some((kind, fields)) = named else {
            node.items = operands.into_iter().map(|item| self.reserve_node(item, pending)).collect();
            return node;
        };
        node.kind = kind.into();
        for (name, value) in split_fields(fields).filter(|(name, _)| !SKIPPED.contains(name)) {
            let address = value
                .strip_prefix("<0x")
                .and_then(|it| usize::from_str_radix(it.strip_suffix('>')?, 16).ok());
            // A location is printed whole, and not as its address.
            let location = operands.get(1).filter(|_| name == "inlinedAt");
            match location.or_else(|| operands.iter().find(|operand| Some(operand.addr()) == address)) {
                Some(&operand) => node.links.push((name.into(), self.reserve_node(operand, pending))),
                None => node.texts.push((name.into(), unquote(value))),
            }
        }
        // In the list of a function's types, only a null first item means anything: that it has no result.
        if kind == "DISubroutineType"
            && let Some(&list) = operands.first()
            && items(llvm!(MetadataAsValue(self.context.raw, list))).first().is_some_and(|it| !it.is_null())
        {
            node.texts.push(("hasResult".into(), String::new()));
        }
        node
    }

    fn kind_number(&self, kind: &str) -> u32 {
        llvm!(GetMDKindIDInContext(self.context.raw, kind.as_ptr(), kind.len() as u32))
    }

    /// The items of the list that is attached to an instruction under this name.
    pub(super) fn attached(&self, instruction: Ref, kind: &str) -> Vec<Ref> {
        api::some(llvm!(GetMetadata(instruction, self.kind_number(kind)))).map(items).unwrap_or_default()
    }

    /// How likely the source says that a conditional branch's first edge is.
    pub(super) fn probability(&self, branch: Ref) -> Option<f32> {
        let items = self.attached(branch, "prof");
        let mut weights =
            items.into_iter().filter_map(|item| Some(small_integer(api::some(item)?)? as u32 as f32));
        let (first, second) = weights.next().zip(weights.next())?;
        Some((first + 1.0) / (first + second + 2.0))
    }

    /// The node that is attached to a function or variable under this name.
    pub(super) fn attached_to_global(&self, global: Ref, kind: &str) -> Option<Ref> {
        let mut count = 0;
        let entries = llvm!(GlobalCopyAllMetadata(global, &raw mut count));
        let is_it =
            |&index: &u32| llvm!(ValueMetadataEntriesGetKind(entries, index)) == self.kind_number(kind);
        let found =
            (0..count as u32).find(is_it).map(|it| llvm!(ValueMetadataEntriesGetMetadata(entries, it)));
        llvm!(DisposeValueMetadataEntries(entries));
        found
    }

    /// The variable of the source that a global holds the whole of.
    pub(super) fn global_variable(&mut self, global: Ref) -> Option<Variable> {
        let node = self.node(self.attached_to_global(global, "dbg")?)?;
        self.debug[node].link("var").filter(|_| self.debug[node].text("expr") == Some("!DIExpression()"))
    }
}
