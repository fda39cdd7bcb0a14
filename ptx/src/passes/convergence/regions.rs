//! Chooses the blocks to schedule.
//!
//! A *region* starts where the whole warp is together. It ends where lanes end, and at *walls*: syncs
//! of the whole warp that pair with nothing else in or around the region. A lane that waits at a
//! wall for the others to leave the region would wait there on NVIDIA too. Where two warps
//! share a wave, all this must hold for the pair.

use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashSet;

use super::anchors::Anchors;
use super::hazards::Lockstep;
use super::{Callees, Survey, Sync};
use crate::ir::{BlockId, BlockShape, Cfg, ENTRY, Function, Group, Op, Warp};

/// Regions that have not settled after growing this often become the whole kernel.
const MOST_ROUNDS: usize = 6;

define_index_type! {
    pub struct RegionId = u32;
}

pub struct Plan {
    pub region_of: IndexVec<BlockId, Option<RegionId>>,
    /// For each loop's header, how the scheduler treats the loop.
    pub back_edges: IndexVec<BlockId, BackEdge>,
    pub anchors: Anchors,
    /// The lanes that take turns with each other.
    pub wave: Group,
    pub multiplies_apart: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BackEdge {
    /// The loop runs to its end within one turn.
    Stays,
    /// The loop may be waiting, so it ends the lane's turn every few rounds.
    YieldsAtTimes,
    /// A turn can start inside the loop. If it stayed a loop, it would have two entries.
    Yields,
}

/// Makes each sync start a block, and gives each branch a block of its own, so that regions can
/// begin and end at them.
pub fn split_blocks(kernel: &mut Function) {
    kernel.split_block(ENTRY, 0);
    for block in kernel.block_ids() {
        if kernel[block].terminator.edges.len() > 1 {
            kernel.split_block(block, kernel[block].insts.len());
        }
        // Lanes that one aligned instruction has gathered are still together at the next.
        let (mut starts, mut is_aligned) = (Vec::new(), false);
        let mut insts = Vec::new();
        for value in std::mem::take(&mut kernel[block].insts) {
            let op = kernel[value].op;
            if op.is_sync() {
                let aligns = op == Op::Warp(Warp::Align);
                if std::mem::replace(&mut is_aligned, aligns) && aligns {
                    continue;
                }
                starts.push(insts.len());
            }
            insts.push(value);
        }
        kernel[block].insts = insts;
        starts.into_iter().rev().for_each(|position| _ = kernel.split_block(block, position));
    }
}

pub fn plan(
    kernel: &Function,
    cfg: &Cfg,
    shape: BlockShape,
    wave: Group,
    callees: &Callees,
) -> Plan {
    let whole = |region_of, back_edges| Plan {
        region_of,
        back_edges,
        anchors: Anchors::default(),
        wave,
        multiplies_apart: true,
    };
    let Some(survey) = Survey::new(kernel, cfg, callees) else {
        return whole(whole_kernel(kernel, cfg), kernel.per_block(BackEdge::Yields));
    };
    let mut inside = kernel.per_block(false);
    for _ in 0..MOST_ROUNDS {
        // Scheduling makes more values differ between lanes, which can make more hazards.
        let lockstep = Lockstep::new(&survey, shape, wave, &inside);
        let mut grown = inside.clone();
        grow(
            &mut grown,
            &survey,
            &lockstep,
            lockstep.hazards.iter().flat_map(|hazard| extent(&survey, hazard)).copied().collect(),
        );
        let region_of = number(kernel, cfg, &grown);
        grow(&mut grown, &survey, &lockstep, false_walls(&survey, wave, &region_of));
        if grown == inside {
            let back_edges = back_edges(&survey, &region_of);
            let (anchors, multiplies_apart) =
                (lockstep.anchors(), lockstep.multiplies_apart(&inside));
            return Plan { region_of, back_edges, anchors, wave, multiplies_apart };
        }
        inside = grown;
    }
    let region_of = whole_kernel(kernel, cfg);
    let back_edges = back_edges(&survey, &region_of);
    whole(region_of, back_edges)
}

fn whole_kernel(kernel: &Function, cfg: &Cfg) -> IndexVec<BlockId, Option<RegionId>> {
    let is_inside = |block: BlockId| {
        block != ENTRY && cfg.is_reachable(block) && !kernel[block].terminator.edges.is_empty()
    };
    kernel.block_ids().map(|block| is_inside(block).then_some(RegionId::new(0))).collect()
}

/// The blocks of the waiter that starts at `block`.
fn extent<'s>(survey: &'s Survey, block: &'s BlockId) -> &'s [BlockId] {
    let waiting_loop = survey.loops.headed_by(*block).filter(|&id| survey.is_waiting[id]);
    waiting_loop.map_or(std::slice::from_ref(block), |id| survey.loops.blocks(id))
}

/// The sync of the whole wave that the block starts with.
fn wall(survey: &Survey, wave: Group, block: BlockId) -> Option<Sync> {
    survey.syncs(block).next().filter(|sync| sync.gathers(wave))
}

/// Adds `seeds`, and then blocks until lanes enter only together, and leave only for walls and ends.
fn grow(
    inside: &mut IndexVec<BlockId, bool>,
    survey: &Survey,
    lockstep: &Lockstep,
    seeds: Vec<BlockId>,
) {
    let is_divergent = &lockstep.is_divergent;
    let mut pending = seeds;
    pending.extend(inside.indices().filter(|&block| inside[block]));
    inside.raw.fill(false);
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut inside[block], true) {
            continue;
        }
        let earlier = survey.cfg.predecessors(block).filter(|&from| from != ENTRY);
        pending.extend(earlier.filter(|&from| is_divergent[block] || is_divergent[from]));
        let stops = |to: BlockId| {
            survey.ends[to] || !is_divergent[to] && wall(survey, lockstep.group, to).is_some()
        };
        pending.extend(survey.kernel[block].terminator.targets().filter(|&to| !stops(to)));
    }
}

/// Blocks that an edge joins are in the same region.
fn number(
    kernel: &Function,
    cfg: &Cfg,
    inside: &IndexVec<BlockId, bool>,
) -> IndexVec<BlockId, Option<RegionId>> {
    let (mut region_of, mut next) = (kernel.per_block(None), RegionId::new(0));
    for &seed in &cfg.order {
        if inside[seed] && region_of[seed].is_none() {
            let mut pending = vec![seed];
            while let Some(block) = pending.pop() {
                if inside[block] && region_of[block].replace(next).is_none() {
                    pending
                        .extend(kernel[block].terminator.targets().chain(cfg.predecessors(block)));
                }
            }
            next += 1;
        }
    }
    region_of
}

/// The walls at which a lane could pair with one that is in the region, or at another of its walls.
fn false_walls(
    survey: &Survey,
    wave: Group,
    region_of: &IndexVec<BlockId, Option<RegionId>>,
) -> Vec<BlockId> {
    let (mut kinds, mut walls) = (FxHashSet::default(), Vec::new());
    for (block, &region) in region_of.iter_enumerated() {
        let Some(region) = region else { continue };
        let may_pair =
            survey.syncs(block).filter(|it| it.gathers(Group::Warp) || it.members.is_none());
        kinds.extend(may_pair.map(|sync| (region, sync.kind())));
        let exits = survey.kernel[block].terminator.targets().filter(|&to| region_of[to].is_none());
        walls.extend(exits.map(|to| (region, to)));
    }
    walls.sort_unstable();
    walls.dedup();
    let is_false = |&(region, block): &(RegionId, BlockId)| {
        wall(survey, wave, block).is_some_and(|sync| !kinds.insert((region, sync.kind())))
    };
    walls.into_iter().filter(is_false).map(|(_, block)| block).collect()
}

fn back_edges(
    survey: &Survey,
    region_of: &IndexVec<BlockId, Option<RegionId>>,
) -> IndexVec<BlockId, BackEdge> {
    let Survey { kernel, loops, is_waiting, .. } = survey;
    let mut yields =
        loops.any_block(|block| region_of[block].is_none() || survey.syncs(block).next().is_some());
    let mut back_edges = kernel.per_block(BackEdge::Stays);
    for (id, this) in loops.all.iter_enumerated() {
        back_edges[this.header] = match (yields[id], is_waiting[id]) {
            (true, _) => BackEdge::Yields,
            (false, true) => BackEdge::YieldsAtTimes,
            (false, false) => continue,
        };
        this.parent.into_iter().for_each(|parent| yields[parent] = true);
    }
    back_edges
}
