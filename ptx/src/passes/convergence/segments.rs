//! Cuts regions into *segments*: pieces that are entered only at their first block, and that a lane
//! runs to the end within one turn. It also gives a register to each value that outlives a segment.

use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashSet;

use super::regions::{BackEdge, RegionId};
use crate::analysis::live_variables;
use crate::ir::{BlockId, Cfg, Function, Op, Var};
use crate::passes::Result;

define_index_type! {
    /// Only a back edge leads to a segment whose number is not higher.
    pub struct SegmentId = u32;
}

pub struct Segment {
    pub region: RegionId,
    pub head: BlockId,
    /// The variables that it reads or sets.
    pub uses: FxHashSet<Var>,
    pub sets: FxHashSet<Var>,
}

pub struct Segments {
    pub all: IndexVec<SegmentId, Segment>,
    pub of: IndexVec<BlockId, Option<SegmentId>>,
}

impl Segments {
    /// The kernel's values must be carried by variables. A turn can start where `follows_sync`.
    pub fn new(
        kernel: &Function,
        cfg: &Cfg,
        region_of: &IndexVec<BlockId, Option<RegionId>>,
        back_edge: impl Fn(BlockId) -> BackEdge,
        follows_sync: impl Fn(BlockId) -> bool,
    ) -> Self {
        let (mut all, mut of) = (IndexVec::new(), kernel.per_block(None));
        for &block in &cfg.order {
            let Some(region) = region_of[block] else { continue };
            let yields = cfg.latches(block).next().is_some() && back_edge(block) != BackEdge::Stays;
            let earlier = cfg.predecessors(block).filter(|&from| !cfg.is_back_edge(from, block));
            let common = earlier.map(|from| of[from]).reduce(|a, b| a.filter(|_| a == b)).flatten();
            let id = common.filter(|_| !yields && !follows_sync(block)).unwrap_or_else(|| {
                let [uses, sets] = Default::default();
                all.push(Segment { region, head: block, uses, sets })
            });
            of[block] = Some(id);
            let segment: &mut Segment = &mut all[id];
            for &value in &kernel[block].insts {
                if let op @ (Op::Get(var) | Op::Set(var)) = kernel[value].op {
                    segment.uses.insert(var);
                    segment.sets.extend((op == Op::Set(var)).then_some(var));
                }
            }
        }
        Self { all, of }
    }

    pub fn headed_by(&self, block: BlockId) -> Option<SegmentId> {
        self.of[block].filter(|&id| self.all[id].head == block)
    }
}

/// Where lanes keep their values between segments.
///
/// LLVM cannot tell which segment follows which, so to it a register is live throughout the region.
/// Variables that are never live together therefore share one. That keeps the need for registers to
/// that of the busiest place, not the sum of all.
pub struct Registers {
    /// For each block that starts a segment or follows a region, its live variables, each with its
    /// register. One that no segment sets is left out, since it is the same whenever it is read.
    pub live: IndexVec<BlockId, Vec<(Var, Var)>>,
    pub all: Vec<Var>,
}

impl Registers {
    pub fn assign(kernel: &mut Function, cfg: &Cfg, segments: &Segments) -> Result<Self> {
        let mut is_set = kernel.per_var(false);
        segments.all.iter().flat_map(|it| &it.sets).for_each(|&var| is_set[var] = true);
        let is_exit = |block: BlockId| {
            segments.of[block].is_none()
                && cfg.predecessors(block).any(|it| segments.of[it].is_some())
        };
        let is_asked = |block| segments.headed_by(block).is_some() || is_exit(block);
        let asked: IndexVec<BlockId, _> = kernel.block_ids().map(is_asked).collect();
        let live = live_variables(kernel, cfg, |var| is_set[var], |block| asked[block])?;
        let mut places = kernel.per_var(Vec::new());
        for &block in &cfg.order {
            live[block].iter().for_each(|&var| places[var].push(block));
        }

        let mut registers = Self { live: kernel.per_block(Vec::new()), all: Vec::new() };
        // The first free register is nearly the best choice if variables come in order of their start.
        let mut vars = Vec::from_iter(places.indices().filter(|&var| !places[var].is_empty()));
        vars.sort_by_key(|&var| cfg.position(places[var][0]));
        let mut taken = FxHashSet::default();
        for var in vars {
            let ty = kernel.vars[var];
            let is_free = |&register: &Var| {
                kernel.vars[register] == ty
                    && places[var].iter().all(|&block| !taken.contains(&(register, block)))
            };
            let free = registers.all.iter().copied().find(is_free);
            let register = free.unwrap_or_else(|| *registers.all.push_mut(kernel.add_var(ty)));
            for &block in &places[var] {
                taken.insert((register, block));
                registers.live[block].push((var, register));
            }
        }
        Ok(registers)
    }
}
