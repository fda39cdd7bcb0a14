//! Where a graph's allocations lie. One may reuse addresses whose free node comes before it.
//!
//! Free nodes are put in *lanes*, in each of which every free comes after the one before. A node's
//! *past* is the latest free of each lane that comes before it, and is made from those of its
//! dependencies. It stays true, because a graph with memory nodes cannot lose a node or an edge.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Allocate, Block, Chunk, Free, Place};
use crate::r#impl::command::Work;
use crate::r#impl::device::Device;
use crate::r#impl::memory::arena::{Arena, Use, latest_of_each_lane};
use crate::r#impl::memory::store::{ALIGNMENT, LARGE};
use crate::r#impl::stream::capture::Dependency;
use crate::prelude::*;

/// A past keeps only this many lanes, so that a wide graph's cost stays linear.
const LANES: usize = 256;

#[derive(Default)]
pub struct Layout(Mutex<State>);

pub type Past = Arc<[Use]>;

#[derive(Default)]
struct State {
    /// By node, unless it is empty.
    pasts: FxHashMap<Handle, Past>,
    /// The count of each lane's last free. Lane 1 is the first.
    lanes: Vec<u64>,
    /// By ordinal.
    devices: BTreeMap<CUdevice, Holdings>,
    /// The IDs of the blocks that the graph frees.
    freed: FxHashSet<u64>,
}

#[derive(Default)]
struct Holdings {
    free: Arena,
    /// By address.
    chunks: FxHashMap<u64, Arc<Chunk>>,
    total: usize,
    largest: usize,
}

impl Holdings {
    /// Small blocks share chunks. Addresses cannot move, so where blocks are freed and ever larger ones
    /// follow, a chunk leaves room for the next.
    fn chunk_for(&self, size: usize, follows_a_free: bool) -> usize {
        match follows_a_free && size > self.largest {
            true => size.max(2 * self.largest),
            false => size * (self.total.min(LARGE) / size).max(1),
        }
    }
}

impl State {
    fn past_of(&self, dependencies: &[Dependency]) -> Past {
        let mut pasts = dependencies.iter().filter_map(|it| self.pasts.get(&it.node)).peekable();
        let Some(first) = pasts.next() else { return Past::default() };
        if pasts.peek().is_none() {
            return first.clone();
        }
        let mut all = Vec::from_iter(pasts.chain([first]).flat_map(|past| past.iter().copied()));
        latest_of_each_lane(&mut all);
        all[all.len().saturating_sub(LANES)..].into()
    }

    /// Puts a free at the end of a lane whose last free it comes after, or else in a new one.
    fn add_free(&mut self, past: &[Use]) -> (Use, Past) {
        let is_last = |it: &&Use| self.lanes[it.lane as usize - 1] == it.count;
        let lane = past.iter().find(is_last).map_or(self.lanes.len() + 1, |it| it.lane as usize);
        self.lanes.resize(self.lanes.len().max(lane), 0);
        self.lanes[lane - 1] += 1;
        let free = Use { lane: lane as u64, count: self.lanes[lane - 1] };
        let mut past = [past, &[free]].concat();
        latest_of_each_lane(&mut past);
        (free, past[past.len().saturating_sub(LANES)..].into())
    }

    fn on(&mut self, device: &Device) -> &mut Holdings {
        self.devices.entry(device.ordinal).or_default()
    }
}

impl Layout {
    /// Gives an allocation node its address, unless it has one. It may wait for memory.
    pub fn place(&self, work: &Work, dependencies: &[Dependency]) -> Result {
        let Ok(Allocate(block)) = work.get() else { return Ok(()) };
        block.settle_at(|| self.find_place(block, dependencies))
    }

    fn find_place(&self, block: &Block, dependencies: &[Dependency]) -> Result<Place> {
        let size = block.size.next_multiple_of(ALIGNMENT);
        let mut state = self.0.lock();
        let past = state.past_of(dependencies);
        let holdings = state.on(block.device);
        if let Some(range) = holdings.free.take(size, &past) {
            return Ok(Place { range, chunk: holdings.chunks[&range.chunk.0].clone() });
        }
        let wanted = holdings.chunk_for(size, !past.is_empty());
        drop(state);

        let (chunk, whole) = Chunk::new(block.device, size, wanted)?;
        let (range, rest) = whole.split(size);
        let mut state = self.0.lock();
        let holdings = state.on(block.device);
        rest.inspect(|&rest| _ = holdings.free.insert(rest, Use::OVER));
        holdings.chunks.insert(whole.address, chunk.clone());
        holdings.total += whole.size;
        holdings.largest = holdings.largest.max(whole.size);
        Ok(Place { range, chunk })
    }

    /// Takes note of a node that is about to be added. The result is for [`Self::record`].
    pub fn admit(&self, work: &Work, dependencies: &[Dependency]) -> Result<Past> {
        self.place(work, dependencies)?;
        let mut state = self.0.lock();
        let past = state.past_of(dependencies);
        let Ok(Free(block)) = work.get() else { return Ok(past) };
        ensure(state.freed.insert(block.id))?;
        let range = block.place().range;
        if !state.on(block.device).chunks.contains_key(&range.chunk.0) {
            return Ok(past);
        }
        let (free, past) = state.add_free(&past);
        state.on(block.device).free.insert(range, free);
        Ok(past)
    }

    pub fn record(&self, node: Handle, past: Past) {
        if !past.is_empty() {
            self.0.lock().pasts.insert(node, past);
        }
    }
}
