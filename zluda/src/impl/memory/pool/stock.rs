//! The memory that a pool holds, and who may have each part next. See docs/memory.md.

use rustc_hash::FxHashMap;

use super::{Gauge, Pool};
use crate::r#impl::context::queue::Queue;
use crate::r#impl::context::queue::progress::Position;
use crate::r#impl::memory::arena::{Arena, Range, Use, latest_of_each_lane};
use crate::r#impl::memory::reclaim::{self, Effort};
use crate::r#impl::memory::store::{ALIGNMENT, LARGE, SMALL_CHUNK, Store};
use crate::prelude::*;

pub struct Stock {
    store: &'static Store,
    /// Each queue is a lane.
    free: Arena,
    /// The latest free in each lane that has ranges.
    lanes: FxHashMap<u64, Position>,
    pub reserved: Gauge,
    pub used: Gauge,
}

fn use_at(position: &Position) -> Use {
    Use { lane: position.queue_id, count: position.count }
}

impl Stock {
    pub fn new(store: &'static Store) -> Self {
        let (free, lanes, reserved, used) = Default::default();
        Self { store, free, lanes, reserved, used }
    }

    pub fn take_back(&mut self, range: Range, last_use: Option<Position>) {
        let last_use = last_use.filter(|position| !position.has_passed());
        self.used.remove(range.size);
        self.free.insert(range, last_use.as_ref().map_or(Use::OVER, use_at));
        if let Some(position) = last_use {
            let count = position.count;
            let latest = self.lanes.entry(position.queue_id).or_insert(position);
            latest.count = latest.count.max(count);
        }
    }

    /// Opens to every stream the ranges whose uses are known to be over.
    fn settle(&mut self) {
        self.lanes.retain(|&lane, latest| self.free.finish(Use { lane, count: latest.finished() }));
    }

    pub fn has_pending(&self) -> bool {
        !self.lanes.is_empty()
    }

    pub fn pending(&self) -> Vec<Position> {
        self.lanes.values().cloned().collect()
    }

    fn position_of(&self, last_use: Use) -> Option<Position> {
        let mut position = self.lanes.get(&last_use.lane)?.clone();
        position.count = last_use.count;
        Some(position)
    }

    /// Gives the store the first `size` bytes of a free range.
    fn give_up(&mut self, range: Range, size: usize) {
        let (range, uses) = self.free.take_from(range, size);
        self.reserved.remove(size);
        self.store
            .give_back(range, uses.into_iter().filter_map(|it| self.position_of(it)).collect());
    }

    /// Gives up what nobody uses, while at least `keep` bytes stay reserved.
    pub fn trim(&mut self, keep: u64) {
        self.settle();
        loop {
            let surplus =
                self.reserved.current.saturating_sub(keep) as usize / ALIGNMENT * ALIGNMENT;
            let unused = |least, most| self.free.sized(Use::OVER.lane, least, most);
            // Splitting a range keeps its chunk from HIP, so that comes last.
            let found = unused(0, surplus).next_back().or_else(|| unused(0, usize::MAX).next());
            let Some((range, _)) = found.filter(|_| surplus > 0) else { return };
            self.give_up(range, range.size.min(surplus));
        }
    }

    /// Gives up all that has been freed, though streams may still use it.
    pub fn give_up_all(&mut self) {
        while let Some(range) = self.free.first() {
            self.give_up(range, range.size);
        }
    }

    /// Gives up whole chunks of less than `size` bytes, to make up for a new one of that size. Otherwise
    /// a program whose requests grow would keep a chunk for each.
    fn give_up_smaller(&mut self, mut size: usize, own: Use) {
        const CANDIDATES: usize = 256;
        let of_lane = |lane| self.free.sized(lane, 0, size - 1).rev().take(CANDIDATES);
        let found = [Use::OVER.lane, own.lane].into_iter().flat_map(of_lane).map(|it| it.0);
        for range in Vec::from_iter(found.filter(Range::is_whole)) {
            if range.size <= size {
                size -= range.size;
                self.give_up(range, range.size);
            }
        }
    }

    /// Counts a range from the store as reserved, and takes its first `size` bytes.
    fn grow(&mut self, range: Range, size: usize) -> Range {
        self.reserved.add(range.size);
        let (range, rest) = range.split(size);
        rest.inspect(|&rest| _ = self.free.insert(rest, Use::OVER));
        range
    }

    /// A whole number of requests, which grows with the pool so that a large one has few chunks.
    fn chunk_for(&self, size: usize) -> usize {
        let target = (self.reserved.current as usize).clamp(SMALL_CHUNK, LARGE);
        (size * (target / size).max(1)).next_multiple_of(SMALL_CHUNK)
    }

    /// A small allocation that lives long keeps its chunk from HIP. So rather than split another large
    /// chunk, it goes into one that is split already.
    fn spare_large_chunk(&mut self, size: usize, past: &[Use]) -> Option<Range> {
        let best = self.free.best_fit(size, past).filter(|best| best.size > LARGE.max(2 * size))?;
        let part = self.store.take_part([size.max(LARGE), best.size - 1], size)?;
        Some(self.grow(part, size))
    }
}

impl Drop for Stock {
    fn drop(&mut self) {
        self.give_up_all();
    }
}

impl Pool {
    /// How much more it may reserve.
    fn room(&self, stock: &Stock) -> usize {
        let limit = if self.max_size == 0 { usize::MAX } else { self.max_size };
        limit.saturating_sub(stock.reserved.current as usize)
    }

    /// A free range, for someone who comes after `past`. A tiny allocation must not keep a quarter of
    /// the device from HIP, so it leaves such a range alone while the pool can grow.
    fn reuse(&self, stock: &mut Stock, size: usize, past: &[Use]) -> Option<Range> {
        let huge = self.device.properties.totalGlobalMem / 4;
        let would_split_huge = size < SMALL_CHUNK
            && stock.reserved.current as usize > huge
            && self.room(stock) >= size
            && stock.free.best_fit(size, past).is_some_and(|best| best.size > huge);
        if would_split_huge { None } else { stock.free.take(size, past) }
    }

    /// `size` bytes that work in `queue` may use from now on.
    pub(super) fn take(&self, size: usize, queue: &Arc<Queue>) -> Result<Range> {
        let size = size.next_multiple_of(ALIGNMENT);
        let own = [Use { lane: queue.id(), count: u64::MAX }];
        let mut state = self.state.lock();
        let stock = &mut state.stock;
        let elsewhere = (self.room(stock) >= size).then(|| stock.spare_large_chunk(size, &own));
        if let Some(range) = elsewhere.flatten().or_else(|| self.reuse(stock, size, &own)) {
            stock.used.add(size);
            return Ok(range);
        }
        let policies = state.policies;
        drop(state);
        let range = self.search(size, queue, own[0], policies)?;
        self.state.lock().stock.used.add(size);
        Ok(range)
    }

    /// Tries the other sources of memory, from the cheapest.
    #[cold]
    fn search(
        &self,
        size: usize,
        queue: &Arc<Queue>,
        own: Use,
        policies: [bool; 3],
    ) -> Result<Range> {
        let [follows_events, is_opportunistic, may_hold_up] = policies;
        let mut past = vec![own];
        if follows_events {
            past.extend(queue.followed().iter().map(use_at));
            latest_of_each_lane(&mut past);
        }
        let reuse = || {
            let stock = &mut self.state.lock().stock;
            stock.settle();
            self.reuse(stock, size, &past)
        };
        if let Some(range) = reuse() {
            return Ok(range);
        }
        if is_opportunistic {
            self.poll()?;
            if let Some(range) = reuse() {
                return Ok(range);
            }
        }
        match self.grow(size, own, Effort::Gather) {
            Err(Error::OutOfMemory) => {}
            result => return result,
        }
        // Waiting for another stream costs their overlap, so new memory was better while there was some.
        if may_hold_up && let Some(range) = self.take_from_others(size, queue)? {
            return Ok(range);
        }
        self.state.lock().stock.give_up_all();
        self.grow(size, own, Effort::Wait)
    }

    pub(super) fn poll(&self) -> Result {
        let pending = self.state.lock().stock.pending();
        pending.iter().try_for_each(Position::poll)
    }

    fn grow(&self, size: usize, own: Use, effort: Effort) -> Result<Range> {
        let mut state = self.state.lock();
        let stock = &mut state.stock;
        let room = self.room(stock) / ALIGNMENT * ALIGNMENT;
        require(size <= room, Error::OutOfMemory)?;
        let (store, wanted) = (stock.store, stock.chunk_for(size).min(room));
        if let Some(part) = store.take_part([size, usize::MAX], wanted) {
            return Ok(stock.grow(part, size));
        }
        stock.give_up_smaller(size, own);
        drop(state);
        let range = store.take(self.device, wanted);
        let range = range.or_else(|_| reclaim::take(self.device, size, effort))?;
        Ok(self.state.lock().stock.grow(range, size))
    }

    /// Makes `queue` wait for the streams that freed the memory.
    fn take_from_others(&self, size: usize, queue: &Arc<Queue>) -> Result<Option<Range>> {
        let mut state = self.state.lock();
        let Some((range, mut uses)) = state.stock.free.take_any(size) else { return Ok(None) };
        latest_of_each_lane(&mut uses);
        let others = uses.into_iter().filter(|it| it.lane != queue.id());
        let others: Vec<_> = others.filter_map(|it| state.stock.position_of(it)).collect();
        drop(state);
        others.iter().try_for_each(|position| position.hold_up(queue))?;
        Ok(Some(range))
    }
}
