//! The index of minimal elements: a prefix tree of their keys.

use std::cell::Cell;

use tribunal_ir::view::Bounds;

pub struct Store {
    nodes: Vec<Node>,
    visits: Cell<u64>,
}

#[derive(Default)]
struct Node {
    /// In order of counter.
    edges: Vec<(Bounds, usize)>,
    entries: Vec<usize>,
}

impl Default for Store {
    fn default() -> Store {
        Store { nodes: vec![Node::default()], visits: Cell::new(0) }
    }
}

impl Store {
    pub fn effort(&self) -> u64 {
        self.visits.get() * 4
    }

    pub fn insert(&mut self, key: &[Bounds], entry: usize) {
        let node = self.node(key);
        self.nodes[node].entries.push(entry);
    }

    pub fn remove(&mut self, key: &[Bounds], entry: usize) {
        let node = self.node(key);
        self.nodes[node].entries.retain(|other| *other != entry);
    }

    /// The entries whose keys include this one.
    pub fn including<'a>(&'a self, key: &'a [Bounds]) -> impl Iterator<Item = usize> + 'a {
        let mut pending = Vec::with_capacity(32);
        pending.push((0, key));
        let nodes = std::iter::from_fn(move || {
            let (node, rest): (usize, &[Bounds]) = pending.pop()?;
            self.visits.set(self.visits.get() + 1 + rest.len() as u64);
            let mut edges = &self.nodes[node].edges[..];
            for (position, inner) in rest.iter().enumerate() {
                if edges.is_empty() {
                    break;
                }
                edges = &edges[edges.partition_point(|edge| edge.0.counter < inner.counter)..];
                for (outer, next) in edges.iter().take_while(|edge| edge.0.counter == inner.counter) {
                    if outer.least <= inner.least && inner.most <= outer.most {
                        pending.push((*next, &rest[position + 1..]));
                    }
                }
            }
            Some(&self.nodes[node])
        });
        nodes.flat_map(|node| node.entries.iter().copied())
    }

    fn node(&mut self, key: &[Bounds]) -> usize {
        let order = |bounds: &Bounds| (bounds.counter, bounds.least, bounds.most);
        key.iter().fold(0, |node, bounds| {
            match self.nodes[node].edges.binary_search_by_key(&order(bounds), |edge| order(&edge.0)) {
                Ok(position) => self.nodes[node].edges[position].1,
                Err(position) => {
                    let new = self.nodes.len();
                    self.nodes[node].edges.insert(position, (*bounds, new));
                    self.nodes.push(Node::default());
                    new
                }
            }
        })
    }
}
