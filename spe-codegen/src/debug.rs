//! What the front end said about the source: its lines, scopes, variables and types.

use std::ops::Index;

use crate::Site;

/// A node of LLVM's debugging information.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(pub u32);

/// A `DILocation`, or none.
pub(crate) type Location = Option<NodeId>;
/// A `DISubprogram` or a block within one.
pub(crate) type Scope = NodeId;
/// A `DILocalVariable` or `DIGlobalVariable`.
pub(crate) type Variable = NodeId;

/// A node, with its fields under the names that LLVM's language reference gives them.
#[derive(Default)]
pub(crate) struct Node {
    /// Such as `DILocation`. A list has no kind.
    pub kind: String,
    pub texts: Vec<(String, String)>,
    pub links: Vec<(String, NodeId)>,
    /// The items of a list.
    pub items: Vec<NodeId>,
}

impl Node {
    pub(crate) fn text(&self, field: &str) -> Option<&str> {
        self.texts.iter().find(|(name, _)| name == field).map(|(_, text)| text.as_str())
    }

    /// The field as a number, which may follow its type, as in `i64 3`.
    pub(crate) fn number(&self, field: &str) -> Option<i128> {
        self.text(field)?.rsplit(' ').next()?.parse().ok()
    }

    pub(crate) fn link(&self, field: &str) -> Option<NodeId> {
        self.links.iter().find(|(name, _)| name == field).map(|&(_, node)| node)
    }

    pub(crate) fn line(&self) -> u32 {
        self.number("line").unwrap_or(0) as u32
    }
}

#[derive(Default)]
pub(crate) struct DebugInfo(pub Vec<Node>);

impl Index<NodeId> for DebugInfo {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.0[node.0 as usize]
    }
}

impl DebugInfo {
    /// The `DIFile` of a location, scope or variable.
    pub(crate) fn file(&self, node: NodeId) -> Option<NodeId> {
        self[node].link("file").or_else(|| self[self[node].link("scope")?].link("file"))
    }

    pub(crate) fn site(&self, symbol: &str, location: Location) -> Site {
        let line = location.and_then(|node| {
            let file = self[self.file(node)?].text("filename")?;
            Some((file.to_owned(), self[node].line()))
        });
        Site { symbol: format!("{:#}", rustc_demangle::demangle(symbol)), line }
    }
}
