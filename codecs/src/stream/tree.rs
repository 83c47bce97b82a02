//! A description of how a chunk is encoded.

use std::fmt;

/// A codec, its size and its children. It prints as an indented tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CodecTree {
    pub(super) role: &'static str,
    pub(super) name: String,
    pub(super) byte_len: usize,
    pub(super) is_table: bool,
    pub(super) children: Vec<CodecTree>,
}

impl CodecTree {
    /// The tree of a whole chunk: its first stream of values is the root, and the other `parts` hang below it.
    #[doc(hidden)]
    pub fn of_chunk(mut parts: Vec<CodecTree>, byte_len: usize) -> Self {
        let mut root = match parts.iter().position(|part| !part.is_table) {
            Some(first) => parts.remove(first),
            None => Self { role: "", name: "constant".into(), byte_len, is_table: false, children: Vec::new() },
        };
        root.children.append(&mut parts);
        Self { role: "", byte_len, ..root }
    }

    /// The codec's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What this node holds for its parent, such as `codes` or `values`. Empty at the root.
    pub fn role(&self) -> &str {
        self.role
    }

    /// The bytes of this node and its children.
    pub fn byte_len(&self) -> usize {
        self.byte_len
    }

    /// The nodes that this one handed its outputs to.
    pub fn children(&self) -> &[CodecTree] {
        &self.children
    }

    /// The cascade on one line, such as `dict(runs(bitpack))`, without the side tables.
    pub fn summary(&self) -> String {
        let children: Vec<_> = self.children.iter().filter(|child| !child.is_table).map(Self::summary).collect();
        if children.is_empty() { self.name.clone() } else { format!("{}({})", self.name, children.join(", ")) }
    }

    fn print(&self, depth: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.role.is_empty() { "" } else { ": " };
        write!(f, "{:indent$}{}{separator}{}, {} bytes", "", self.role, self.name, self.byte_len, indent = 2 * depth)?;
        self.children.iter().try_for_each(|child| writeln!(f).and_then(|()| child.print(depth + 1, f)))
    }
}

impl fmt::Display for CodecTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.print(0, f)
    }
}
