//! Block order, predecessors and dominators. Nothing here recurses: kernels can be very deep.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use super::{BlockId, ENTRY, Function};
use crate::limits::{self, LOOP_NESTING, TooLarge};

const UNREACHABLE: u32 = u32::MAX;

pub struct Cfg {
    /// The reachable blocks in reverse postorder: only a loop's edges point backwards.
    pub order: Vec<BlockId>,
    position: IndexVec<BlockId, u32>,
    /// The edges from reachable blocks, as source and index there, grouped by target.
    incoming: Vec<(BlockId, u32)>,
    incoming_start: IndexVec<BlockId, u32>,
    dominator: IndexVec<BlockId, BlockId>,
    /// Each block's number in a preorder walk of the dominator tree, and its subtree's size.
    subtree: IndexVec<BlockId, Subtree>,
}

#[derive(Clone, Copy)]
struct Subtree {
    start: u32,
    size: u32,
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
        let mut position = index_vec![UNREACHABLE; count];
        let mut incoming_start = index_vec![0; count + 1];
        for (&block, index) in order.iter().zip(0..) {
            position[block] = index;
            function[block].terminator.targets().for_each(|to| incoming_start[to] += 1);
        }
        for index in 0..count {
            incoming_start[index + 1] += incoming_start[index];
        }
        // Filling from each group's end leaves the latest predecessor first.
        let mut incoming = vec![(ENTRY, 0); incoming_start[count] as usize];
        for &block in &order {
            for (to, edge) in function[block].terminator.targets().zip(0..) {
                incoming_start[to] -= 1;
                incoming[incoming_start[to] as usize] = (block, edge);
            }
        }
        let (dominator, subtree) = (index_vec![ENTRY; count], IndexVec::new());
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
            changed |= std::mem::replace(&mut self.dominator[block], dominator) != dominator;
        }
        changed
    }

    fn number_subtrees(&mut self) {
        self.subtree = index_vec![Subtree { start: 0, size: 1 }; self.position.len()];
        for &block in self.order[1..].iter().rev() {
            self.subtree[self.dominator[block]].size += self.subtree[block].size;
        }
        let mut next = index_vec![1; self.subtree.len()];
        for &block in &self.order[1..] {
            let parent = self.dominator[block];
            self.subtree[block].start = next[parent];
            next[block] = next[parent] + 1;
            next[parent] += self.subtree[block].size;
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
        self.position[block]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position(block) != UNREACHABLE
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.position(to) <= self.position(from)
    }

    /// The edges into `block`, each as its source and its index in the source's terminator.
    pub fn incoming(&self, block: BlockId) -> &[(BlockId, u32)] {
        let [start, end] = [0, 1].map(|side| self.incoming_start[block.index() + side] as usize);
        &self.incoming[start..end]
    }

    pub fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.incoming(block).iter().map(|edge| edge.0)
    }

    /// The immediate dominator. The entry is its own.
    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.dominator[block]
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let Subtree { start, size } = self.subtree[above];
        (start..start + size).contains(&self.subtree[below].start)
    }

    /// Also marks each block that a marked one dominates.
    pub fn dominated_by(&self, mut marked: IndexVec<BlockId, bool>) -> IndexVec<BlockId, bool> {
        for &block in &self.order {
            marked[block] |= marked[self.dominator(block)];
        }
        marked
    }

    /// Each block's dominance frontier.
    pub fn frontiers(&self) -> Result<IndexVec<BlockId, Vec<BlockId>>, TooLarge> {
        let (mut frontiers, mut size) = (index_vec![Vec::new(); self.position.len()], 0);
        for &join in &self.order {
            for mut block in self.predecessors(join) {
                while block != self.dominator(join) && frontiers[block].last() != Some(&join) {
                    frontiers[block].push(join);
                    block = self.dominator(block);
                    size += 1;
                }
            }
            limits::check_size(size)?;
        }
        Ok(frontiers)
    }

    /// For each block, the least position of those that it leads to, itself included.
    pub fn earliest_reachable(&self) -> IndexVec<BlockId, u32> {
        let (mut earliest, mut pending) =
            (index_vec![UNREACHABLE; self.position.len()], Vec::new());
        for (&start, position) in self.order.iter().zip(0..) {
            pending.push(start);
            while let Some(block) = pending.pop() {
                if earliest[block] == UNREACHABLE {
                    earliest[block] = position;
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
    pub fn loop_depths(&self) -> Result<IndexVec<BlockId, u32>, TooLarge> {
        let mut depths = index_vec![0; self.position.len()];
        for block in self.order.iter().flat_map(|&header| self.loop_blocks(header)) {
            depths[block] += 1;
            if depths[block] > LOOP_NESTING {
                return Err(TooLarge::LoopNesting);
            }
        }
        Ok(depths)
    }

    /// Fails if the loops are nested too deeply.
    pub fn check_nesting(function: &Function) -> Result<(), TooLarge> {
        if function.blocks.len() > LOOP_NESTING as usize {
            let cfg = Self::without_dominators(function);
            let headers = cfg.order.iter().filter(|&&block| cfg.latches(block).next().is_some());
            if headers.count() > LOOP_NESTING as usize {
                cfg.loop_depths()?;
            }
        }
        Ok(())
    }

    /// The reachable blocks in a preorder walk of the dominator tree.
    pub fn dominator_preorder(&self) -> Vec<BlockId> {
        let mut blocks = self.order.clone();
        for &block in &self.order {
            blocks[self.subtree[block].start as usize] = block;
        }
        blocks
    }
}

/// [`Cfg::order`] alone.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = function.per_block(false);
    let mut order = Vec::with_capacity(seen.len());
    let mut stack = vec![(ENTRY, 0)];
    while let Some((block, next)) = stack.last_mut() {
        match function[*block].terminator.edges.get(*next) {
            Some(edge) => {
                *next += 1;
                if !std::mem::replace(&mut seen[edge.to], true) {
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
