//! Block order, predecessors and dominators. Nothing here recurses: kernels can be very deep.

use rustc_hash::FxHashSet;

use super::{BlockId, ENTRY, Function};
use crate::limits::{self, LOOP_NESTING};

const UNREACHABLE: u32 = u32::MAX;

pub struct Cfg {
    /// The reachable blocks in reverse postorder: only a loop's edges point backwards.
    pub order: Vec<BlockId>,
    position: Vec<u32>,
    /// The edges from reachable blocks, as source and index there, grouped by target.
    incoming: Vec<(BlockId, u32)>,
    incoming_start: Vec<u32>,
    dominator: Vec<BlockId>,
    /// Each block's number in a preorder walk of the dominator tree, and its subtree's size.
    subtree: Vec<(u32, u32)>,
}

impl Cfg {
    /// Dominators come from the iteration of Cooper, Harvey and Kennedy. Its first round is right
    /// if each loop has one way in.
    pub fn new(function: &Function) -> Self {
        let mut cfg = Self::without_dominators(function);
        cfg.improve_dominators(false);
        cfg.number_subtrees();
        let is_one_way =
            |&header: &BlockId| cfg.latches(header).all(|it| cfg.dominates(header, it));
        if !cfg.order.iter().all(is_one_way) {
            while cfg.improve_dominators(true) {}
            cfg.number_subtrees();
        }
        cfg
    }

    fn without_dominators(function: &Function) -> Self {
        let count = function.blocks.len();
        let order = reverse_postorder(function);
        let mut position = vec![UNREACHABLE; count];
        let mut incoming_start = vec![0; count + 1];
        for (&block, index) in order.iter().zip(0..) {
            position[block.index()] = index;
            function[block].exit.targets().for_each(|to| incoming_start[to.index()] += 1);
        }
        for index in 0..count {
            incoming_start[index + 1] += incoming_start[index];
        }
        // Filling from each group's end leaves the latest predecessor first.
        let mut incoming = vec![(ENTRY, 0); incoming_start[count] as usize];
        for &block in &order {
            for (to, edge) in function[block].exit.targets().zip(0..) {
                incoming_start[to.index()] -= 1;
                incoming[incoming_start[to.index()] as usize] = (block, edge);
            }
        }
        let (dominator, subtree) = (vec![ENTRY; count], Vec::new());
        Self { order, position, incoming, incoming_start, dominator, subtree }
    }

    /// Says whether any changed.
    fn improve_dominators(&mut self, by_back_edges: bool) -> bool {
        let mut changed = false;
        for index in 1..self.order.len() {
            let block = self.order[index];
            let dominator = self
                .predecessors(block)
                .filter(|&from| by_back_edges || !self.is_back_edge(from, block))
                .reduce(|a, b| self.common_dominator(a, b))
                .unwrap_or(ENTRY);
            changed |=
                std::mem::replace(&mut self.dominator[block.index()], dominator) != dominator;
        }
        changed
    }

    fn number_subtrees(&mut self) {
        self.subtree = vec![(0, 1); self.position.len()];
        for block in self.order[1..].iter().rev() {
            self.subtree[self.dominator[block.index()].index()].1 += self.subtree[block.index()].1;
        }
        let mut next = vec![1; self.subtree.len()];
        for block in &self.order[1..] {
            let parent = self.dominator[block.index()].index();
            self.subtree[block.index()].0 = next[parent];
            next[block.index()] = next[parent] + 1;
            next[parent] += self.subtree[block.index()].1;
        }
    }

    pub fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
            *later = self.dominator(*later);
        }
        a
    }

    pub fn position(&self, block: BlockId) -> u32 {
        self.position[block.index()]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position(block) != UNREACHABLE
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.position(to) <= self.position(from)
    }

    /// The edges into `block`, each as its source and its index in the source's exit.
    pub fn incoming(&self, block: BlockId) -> &[(BlockId, u32)] {
        let [start, end] = [0, 1].map(|side| self.incoming_start[block.index() + side] as usize);
        &self.incoming[start..end]
    }

    pub fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.incoming(block).iter().map(|edge| edge.0)
    }

    /// The immediate dominator. The entry is its own.
    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.dominator[block.index()]
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (start, size) = self.subtree[above.index()];
        (start..start + size).contains(&self.subtree[below.index()].0)
    }

    /// Also marks each block that a marked one dominates.
    pub fn dominated_by(&self, mut marked: Vec<bool>) -> Vec<bool> {
        for &block in &self.order {
            marked[block.index()] |= marked[self.dominator(block).index()];
        }
        marked
    }

    /// Each block's dominance frontier.
    pub fn frontiers(&self) -> Vec<Vec<BlockId>> {
        let (mut frontiers, mut size) = (vec![Vec::new(); self.position.len()], 0);
        for &join in &self.order {
            for mut block in self.predecessors(join) {
                while block != self.dominator(join)
                    && frontiers[block.index()].last() != Some(&join)
                {
                    frontiers[block.index()].push(join);
                    block = self.dominator(block);
                    size += 1;
                }
            }
            limits::check_size(size);
        }
        frontiers
    }

    /// For each block, the least position of those that it leads to, itself included.
    pub fn earliest_reachable(&self) -> Vec<u32> {
        let (mut earliest, mut pending) = (vec![UNREACHABLE; self.position.len()], Vec::new());
        for (&start, position) in self.order.iter().zip(0..) {
            pending.push(start);
            while let Some(block) = pending.pop() {
                if earliest[block.index()] == UNREACHABLE {
                    earliest[block.index()] = position;
                    pending.extend(self.predecessors(block));
                }
            }
        }
        earliest
    }

    /// The blocks whose edges lead back to `header`.
    pub fn latches(&self, header: BlockId) -> impl Iterator<Item = BlockId> {
        self.predecessors(header).filter(move |&from| self.is_back_edge(from, header))
    }

    /// The blocks of the loop that `header` heads, in order. There are none if it heads no loop.
    pub fn loop_blocks(&self, header: BlockId) -> Vec<BlockId> {
        let (mut blocks, mut pending) =
            (FxHashSet::default(), Vec::from_iter(self.latches(header)));
        blocks.extend(pending.first().map(|_| header));
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                pending.extend(
                    self.predecessors(block).filter(|&from| self.is_back_edge(from, header)),
                );
            }
        }
        let mut blocks = Vec::from_iter(blocks);
        blocks.sort_unstable_by_key(|&block| self.position(block));
        blocks
    }

    /// How many loops each block is in.
    pub fn loop_depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.position.len()];
        for block in self.order.iter().flat_map(|&header| self.loop_blocks(header)) {
            depths[block.index()] += 1;
            if depths[block.index()] > LOOP_NESTING {
                limits::exceeded(format!("its loops are nested more than {LOOP_NESTING} deep"));
            }
        }
        depths
    }

    /// Gives up on the kernel if its loops are nested too deeply.
    pub fn check_nesting(function: &Function) {
        if function.blocks.len() > LOOP_NESTING as usize {
            let cfg = Self::without_dominators(function);
            let headers = cfg.order.iter().filter(|&&block| cfg.latches(block).next().is_some());
            if headers.count() > LOOP_NESTING as usize {
                cfg.loop_depths();
            }
        }
    }

    /// The reachable blocks in a preorder walk of the dominator tree.
    pub fn dominator_preorder(&self) -> Vec<BlockId> {
        let mut blocks = self.order.clone();
        for &block in &self.order {
            blocks[self.subtree[block.index()].0 as usize] = block;
        }
        blocks
    }
}

/// [`Cfg::order`] alone.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut stack = vec![(ENTRY, 0)];
    while let Some((block, next)) = stack.last_mut() {
        match function[*block].exit.edges.get(*next) {
            Some(edge) => {
                *next += 1;
                if !std::mem::replace(&mut seen[edge.to.index()], true) {
                    stack.push((edge.to, 0));
                }
            }
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
