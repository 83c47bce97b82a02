//! An ordered map whose clones share their nodes.
//!
//! Every commit, and every call that can be undone, keeps the state before it. With the standard maps, each change
//! would copy all entries. Operations name tile sets by position, so this one also counts.

use std::borrow::Borrow;
use std::sync::Arc;

/// The most entries, or children, of a node.
const WIDTH: usize = 32;

/// A B-tree. Removal drops empty nodes and merges none.
#[derive(Clone)]
pub(super) struct SharedMap<K, V> {
    len: usize,
    node: Arc<Node<K, V>>,
}

#[derive(Clone)]
enum Node<K, V> {
    Leaf(Vec<(K, V)>),
    /// No key of a child is below the key beside it, except in the first.
    Branch(Vec<(K, SharedMap<K, V>)>),
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self { len: 0, node: Arc::new(Node::Leaf(Vec::new())) }
    }
}

fn search<K: Borrow<Q>, Q: Ord + ?Sized, T>(entries: &[(K, T)], key: &Q) -> Result<usize, usize> {
    entries.binary_search_by(|(other, _)| other.borrow().cmp(key))
}

fn child_for<K: Borrow<Q>, Q: Ord + ?Sized, T>(children: &[(K, T)], key: &Q) -> usize {
    children[1..].partition_point(|(least, _)| least.borrow() <= key)
}

impl<K: Ord + Clone, V: Clone> SharedMap<K, V> {
    pub(super) fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match &*self.node {
            Node::Leaf(entries) => search(entries, key).ok().map(|at| &entries[at].1),
            Node::Branch(children) => children[child_for(children, key)].1.get(key),
        }
    }

    pub(super) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match Arc::make_mut(&mut self.node) {
            Node::Leaf(entries) => search(entries, key).ok().map(|at| &mut entries[at].1),
            Node::Branch(children) => {
                let at = child_for(children, key);
                children[at].1.get_mut(key)
            }
        }
    }

    /// How many keys are below this one.
    pub(super) fn position(&self, key: &K) -> usize {
        match &*self.node {
            Node::Leaf(entries) => search(entries, key).unwrap_or_else(|at| at),
            Node::Branch(children) => {
                let at = child_for(children, key);
                children[..at].iter().map(|(_, child)| child.len).sum::<usize>() + children[at].1.position(key)
            }
        }
    }

    pub(super) fn nth(&self, mut position: usize) -> Option<&(K, V)> {
        let children = match &*self.node {
            Node::Leaf(entries) => return entries.get(position),
            Node::Branch(children) => children,
        };
        for (_, child) in children {
            match position.checked_sub(child.len) {
                Some(later) => position = later,
                None => return child.nth(position),
            }
        }
        None
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        let mut ahead = vec![self];
        let next_leaf = move || loop {
            match &*ahead.pop()?.node {
                Node::Leaf(entries) => return Some(entries),
                Node::Branch(children) => ahead.extend(children.iter().rev().map(|(_, child)| child)),
            }
        };
        std::iter::from_fn(next_leaf).flatten()
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        if let Some(upper) = self.insert_and_split(key, value) {
            let lower = (upper.0.clone(), std::mem::take(self));
            *self = Self { len: lower.1.len + upper.1.len, node: Arc::new(Node::Branch(vec![lower, upper])) };
        }
    }

    /// Returns the upper half of this node, with its least key, if it has grown too wide.
    fn insert_and_split(&mut self, key: K, value: V) -> Option<(K, Self)> {
        let (least, len, node) = match Arc::make_mut(&mut self.node) {
            Node::Leaf(entries) => {
                match search(entries, &key) {
                    Ok(at) => entries[at].1 = value,
                    Err(at) => entries.insert(at, (key, value)),
                }
                self.len = entries.len();
                let upper = (entries.len() > WIDTH).then(|| entries.split_off(WIDTH / 2))?;
                (upper[0].0.clone(), upper.len(), Node::Leaf(upper))
            }
            Node::Branch(children) => {
                let at = child_for(children, &key);
                let before = children[at].1.len;
                let split = children[at].1.insert_and_split(key, value);
                self.len += children[at].1.len + split.as_ref().map_or(0, |(_, upper)| upper.len) - before;
                children.insert(at + 1, split?);
                let upper = (children.len() > WIDTH).then(|| children.split_off(WIDTH / 2))?;
                (upper[0].0.clone(), upper.iter().map(|(_, child)| child.len).sum(), Node::Branch(upper))
            }
        };
        self.len -= len;
        Some((least, Self { len, node: Arc::new(node) }))
    }

    pub(super) fn remove(&mut self, key: &K) -> Option<V> {
        let value = match Arc::make_mut(&mut self.node) {
            Node::Leaf(entries) => entries.remove(search(entries, key).ok()?).1,
            Node::Branch(children) => {
                let at = child_for(children, key);
                let value = children[at].1.remove(key)?;
                if children[at].1.len == 0 && children.len() > 1 {
                    children.remove(at);
                }
                value
            }
        };
        self.len -= 1;
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_the_standard_map_and_leaves_its_clones_alone() {
        let (mut map, mut model, mut earlier) = (SharedMap::default(), BTreeMap::new(), Vec::new());
        // It fills three levels, thins out, empties, and fills again.
        for step in 0..40_000u64 {
            let key = step * step % 7919 * step % 3001;
            match step / 10_000 {
                2 => assert_eq!(map.remove(&(step % 3001)), model.remove(&(step % 3001))),
                phase if step % 5 <= phase % 3 * 2 => assert_eq!(map.remove(&key), model.remove(&key)),
                _ => {
                    map.insert(key, step);
                    model.insert(key, step);
                }
            }
            assert_eq!((map.get(&key), map.len), (model.get(&key), model.len()));
            map.get_mut(&key).into_iter().chain(model.get_mut(&key)).for_each(|value| *value += 1);
            if step % 1000 == 0 {
                earlier.push((map.clone(), model.clone()));
            }
        }
        for (map, model) in earlier {
            assert!(map.iter().copied().eq(model.clone()));
            assert_eq!(map.nth(model.len()), None);
            for (position, entry) in model.into_iter().enumerate() {
                assert_eq!((map.nth(position), map.position(&entry.0)), (Some(&entry), position));
            }
        }
    }
}
