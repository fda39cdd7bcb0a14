//! A graph's edges, indexed so that no change or query visits more of them than it concerns.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::r#impl::stream::capture::Dependency;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: Dependency,
    pub to: Handle,
}

/// Edges are numbered, and listed, in the order that they were added.
#[derive(Default)]
pub struct Edges {
    added: u64,
    by_number: BTreeMap<u64, Edge>,
    by_ends: FxHashMap<(Handle, Handle), u64>,
    by_node: FxHashMap<Handle, Incident>,
}

#[derive(Default)]
struct Incident {
    incoming: BTreeSet<u64>,
    outgoing: BTreeSet<u64>,
}

static NONE: Incident = Incident { incoming: BTreeSet::new(), outgoing: BTreeSet::new() };

impl Edges {
    pub fn all(&self) -> impl ExactSizeIterator<Item = &Edge> + Clone {
        self.by_number.values()
    }

    pub fn between(&self, from: Handle, to: Handle) -> Option<&Edge> {
        self.by_ends.get(&(from, to)).map(|number| &self.by_number[number])
    }

    pub fn incoming(&self, node: Handle) -> impl ExactSizeIterator<Item = &Edge> + Clone {
        self.by_node.get(&node).unwrap_or(&NONE).incoming.iter().map(|it| &self.by_number[it])
    }

    pub fn outgoing(&self, node: Handle) -> impl ExactSizeIterator<Item = &Edge> + Clone {
        self.by_node.get(&node).unwrap_or(&NONE).outgoing.iter().map(|it| &self.by_number[it])
    }

    pub fn remove(&mut self, from: Handle, to: Handle) {
        let Some(number) = self.by_ends.remove(&(from, to)) else { return };
        self.by_number.remove(&number);
        self.by_node.entry(from).or_default().outgoing.remove(&number);
        self.by_node.entry(to).or_default().incoming.remove(&number);
    }

    pub fn remove_node(&mut self, node: Handle) {
        let edges: Vec<_> = self.incoming(node).chain(self.outgoing(node)).copied().collect();
        edges.iter().for_each(|edge| self.remove(edge.from.node, edge.to));
        self.by_node.remove(&node);
    }
}

/// No edge may join two nodes that are already joined.
impl Extend<Edge> for Edges {
    fn extend<T: IntoIterator<Item = Edge>>(&mut self, edges: T) {
        for edge in edges {
            let number = self.added;
            self.added += 1;
            self.by_number.insert(number, edge);
            self.by_ends.insert((edge.from.node, edge.to), number);
            self.by_node.entry(edge.from.node).or_default().outgoing.insert(number);
            self.by_node.entry(edge.to).or_default().incoming.insert(number);
        }
    }
}
