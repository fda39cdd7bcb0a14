//! The nest of natural loops, and an order of the blocks in which each loop is one range.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type, index_vec};

use crate::ir::{BlockId, Cfg, Function};

define_index_type! {
    /// A loop's number is less than that of any loop around it.
    pub struct LoopId = u32;
}

pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// Its part of [`Loops::order`].
    span: Range<usize>,
}

pub struct Loops {
    /// The reachable blocks. Only an edge to a loop's header points backwards.
    pub order: Vec<BlockId>,
    pub all: IndexVec<LoopId, Loop>,
    position: IndexVec<BlockId, usize>,
    innermost: IndexVec<BlockId, Option<LoopId>>,
}

impl Loops {
    /// Gives `None` if the graph is irreducible: if some cycle can be entered at two blocks.
    pub fn new(function: &Function, cfg: &Cfg) -> Option<Self> {
        let mut loops = Self {
            order: cfg.order.clone(),
            all: IndexVec::new(),
            position: function.per_block(usize::MAX),
            innermost: function.per_block(None),
        };
        for &header in cfg.order.iter().rev() {
            if cfg.latches(header).any(|latch| !cfg.dominates(header, latch)) {
                return None;
            }
            if cfg.latches(header).next().is_some() {
                loops.add(header, cfg);
            }
        }
        loops.arrange(cfg);
        Some(loops)
    }

    /// Walks back from the latches, stepping over the inner loops that are already known.
    fn add(&mut self, header: BlockId, cfg: &Cfg) {
        let id = self.all.push(Loop { header, parent: None, span: 0..0 });
        self.innermost[header] = Some(id);
        let mut pending = Vec::from_iter(cfg.latches(header));
        while let Some(block) = pending.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block] = Some(id);
                    pending.extend(cfg.predecessors(block));
                }
                Some(outermost) if outermost != id => {
                    self.all[outermost].parent = Some(id);
                    pending.extend(cfg.predecessors(self.all[outermost].header));
                }
                Some(_) => {}
            }
        }
    }

    fn arrange(&mut self, cfg: &Cfg) {
        let mut sizes: IndexVec<LoopId, usize> = index_vec![0; self.all.len()];
        cfg.order.iter().filter_map(|&block| self.innermost[block]).for_each(|id| sizes[id] += 1);
        for (id, parent) in self.all.iter_enumerated().filter_map(|(id, it)| Some((id, it.parent?)))
        {
            sizes[parent] += sizes[id];
        }
        // Each span grows from its start as its blocks and inner loops come up.
        let mut outside = 0;
        let mut take = |all: &mut IndexVec<LoopId, Loop>, within: Option<LoopId>, size: usize| {
            let end = within.map_or(&mut outside, |id| &mut all[id].span.end);
            std::mem::replace(end, *end + size)
        };
        for &block in &cfg.order {
            if let Some(id) = self.headed_by(block) {
                let parent = self.all[id].parent;
                let start = take(&mut self.all, parent, sizes[id]);
                self.all[id].span = start..start;
            }
            self.position[block] = take(&mut self.all, self.innermost[block], 1);
            self.order[self.position[block]] = block;
        }
    }

    pub fn position(&self, block: BlockId) -> usize {
        self.position[block]
    }

    /// The loops that hold the block, from the innermost out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self.all[id].parent)
    }

    /// The loops that hold `from` and not `to`.
    pub fn left(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = LoopId> {
        self.around(from).take_while(move |&id| !self.contains(id, to))
    }

    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.all[id].header == block)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.all[id].span.contains(&self.position[block])
    }

    pub fn blocks(&self, id: LoopId) -> &[BlockId] {
        &self.order[self.all[id].span.clone()]
    }

    /// The loop's last block. After [`Function::add_latches`] it has the only edge back.
    pub fn latch(&self, id: LoopId) -> BlockId {
        self.order[self.all[id].span.end - 1]
    }

    /// For each loop, whether `test` holds for any of its blocks.
    pub fn any_block(&self, test: impl Fn(BlockId) -> bool) -> IndexVec<LoopId, bool> {
        let mut found = index_vec![false; self.all.len()];
        for &block in &self.order {
            if let Some(id) = self.innermost[block].filter(|&id| !found[id] && test(block)) {
                found[id] = true;
            }
        }
        for id in self.all.indices() {
            if let Some(parent) = self.all[id].parent {
                found[parent] |= found[id];
            }
        }
        found
    }
}
