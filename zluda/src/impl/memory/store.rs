//! A device's memory, between HIP and those who hand it out. See docs/memory.md.
//!
//! HIP waits for the whole GPU before it frees, which an asynchronous call must not do. So what is
//! given back waits here, first for its last uses and then for a moment when the GPU is idle. Meanwhile
//! it counts as free, and can be given out again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::arena::{Arena, Range, Use};
use crate::r#impl::context::Context;
use crate::r#impl::context::queue::progress::Position;
use crate::r#impl::device::{Device, PerDevice};
use crate::prelude::*;

/// Every size and address is a multiple of this, as on NVIDIA.
pub const ALIGNMENT: usize = 512;

/// A pool's smallest chunk. A few are kept from HIP, since a loop that synchronises would otherwise
/// free and allocate one on each turn.
pub const SMALL_CHUNK: usize = 2 << 20;
const KEPT_CHUNKS: usize = 4;

/// Smaller parts of chunks do not count as free memory. It is what NVIDIA's pools grow by.
pub const LARGE: usize = 32 << 20;

#[derive(Default)]
pub struct Store {
    state: Mutex<State>,
    /// Something waits for a use to end, or to go back to HIP.
    is_untidy: AtomicBool,
}

#[derive(Default)]
struct State {
    /// By address.
    chunks: FxHashMap<u64, hip::Memory>,
    /// The size and address of each chunk that nobody uses.
    unused: BTreeSet<(usize, u64)>,
    /// The unused parts of the others.
    parts: Arena,
    /// By the ID of the queue that they wait for.
    waiting: FxHashMap<u64, Waiting>,
}

struct Waiting {
    latest: Position,
    /// By count and address, each with the positions in other queues that it must wait for next.
    ranges: BTreeMap<(u64, u64), (Range, Vec<Position>)>,
}

static STORES: PerDevice<Store> = PerDevice::new();

pub fn is_idle(device: &Device) -> bool {
    Context::table().all().all(|context| context.device != device || context.queues.are_idle())
}

impl State {
    fn give_back(&mut self, range: Range, mut after: Vec<Position>) {
        after.retain(|position| !position.has_passed());
        if let Some(position) = after.pop() {
            let new = || Waiting { latest: position.clone(), ranges: BTreeMap::new() };
            let waiting = self.waiting.entry(position.queue_id).or_insert_with(new);
            waiting.latest.count = waiting.latest.count.max(position.count);
            waiting.ranges.insert((position.count, range.address), (range, after));
            return;
        }
        let merged = self.parts.insert(range, Use::OVER);
        if merged.is_whole() {
            self.parts.remove(merged.address);
            self.unused.insert((merged.size, merged.address));
        }
    }

    /// Moves on the ranges whose positions are known to have passed.
    fn settle(&mut self) {
        let mut passed = Vec::new();
        self.waiting.retain(|_, Waiting { latest, ranges }| {
            let finished = latest.finished();
            while let Some(first) = ranges.first_entry().filter(|it| it.key().0 <= finished) {
                passed.push(first.remove());
            }
            !ranges.is_empty()
        });
        passed.into_iter().for_each(|(range, after)| self.give_back(range, after));
    }

    /// Splits the smallest unused chunk of `size` to `most` bytes.
    fn take_chunk(&mut self, size: usize, most: usize) -> Option<Range> {
        let found @ (whole, address) = *self.unused.range((size, 0)..=(most, u64::MAX)).next()?;
        self.unused.remove(&found);
        let (range, rest) = Range::whole(address, whole).split(size);
        rest.inspect(|&rest| _ = self.parts.insert(rest, Use::OVER));
        Some(range)
    }

    fn has_surplus(&self) -> bool {
        self.unused.len() > KEPT_CHUNKS || self.unused.iter().any(|&(size, _)| size != SMALL_CHUNK)
    }
}

impl Store {
    pub fn of(device: &Device) -> &'static Self {
        STORES.of(device)
    }

    /// Takes back a range that is in use until all of `after` have passed. It never waits.
    pub fn give_back(&self, range: Range, after: Vec<Position>) {
        let mut state = self.state.lock();
        state.give_back(range, after);
        self.is_untidy.store(true, Release);
    }

    /// Memory that needs no new chunk, or else a new one. It takes nothing back from anyone.
    pub fn take(&self, device: &Device, size: usize) -> Result<Range> {
        self.poll()?;
        if let Some(range) = self.state.lock().take_chunk(size, size + size / 8) {
            return Ok(range);
        }
        self.tidy(device);
        let memory = hip::Memory::device(device.gpu, size)?;
        let range = Range::whole(memory.address, size);
        self.state.lock().chunks.insert(range.address, memory);
        Ok(range)
    }

    /// Up to `wanted` bytes of the smallest part of a chunk whose size is in `sizes`.
    pub fn take_part(&self, sizes: [usize; 2], wanted: usize) -> Option<Range> {
        let parts = &mut self.state.lock().parts;
        let (part, _) = parts.sized(Use::OVER.lane, sizes[0], sizes[1]).next()?;
        Some(parts.take_from(part, part.size.min(wanted)).0)
    }

    /// Any unused range that has room, though the rest of its chunk cannot then go back to HIP.
    pub fn take_any(&self, size: usize) -> Option<Range> {
        let part = self.take_part([size, usize::MAX], size);
        part.or_else(|| self.state.lock().take_chunk(size, usize::MAX))
    }

    fn awaited(&self) -> Vec<Position> {
        self.state.lock().waiting.values().map(|waiting| waiting.latest.clone()).collect()
    }

    /// Asks HIP which uses are over.
    pub fn poll(&self) -> Result {
        if self.is_untidy.load(Acquire) {
            self.awaited().iter().try_for_each(Position::poll)?;
            self.state.lock().settle();
        }
        Ok(())
    }

    /// Waits until nothing that has been given back is in use.
    pub fn wait(&self) -> Result {
        let state = self.state.lock();
        let later = state.waiting.values().flat_map(|it| it.ranges.values()).flat_map(|it| &it.1);
        let later: Vec<_> = later.cloned().collect();
        drop(state);
        self.awaited().iter().chain(&later).try_for_each(Position::wait)?;
        self.state.lock().settle();
        Ok(())
    }

    /// Gives unused chunks back to HIP, if that needs no wait.
    pub fn tidy(&self, device: &Device) {
        if !self.is_untidy.load(Acquire) {
            return;
        }
        let mut state = self.state.lock();
        state.settle();
        let has_surplus = state.has_surplus();
        self.is_untidy.store(has_surplus || !state.waiting.is_empty(), Release);
        drop(state);
        if has_surplus && is_idle(device) {
            self.release(KEPT_CHUNKS);
        }
    }

    /// Gives unused chunks back to HIP, which waits for the GPU, apart from up to `kept` small ones.
    pub fn release(&self, mut kept: usize) {
        let mut state = self.state.lock();
        let State { chunks, unused, .. } = &mut *state;
        let mut freed = Vec::new();
        unused.retain(|&(size, address)| {
            let is_kept = size == SMALL_CHUNK && kept > 0;
            if is_kept {
                kept -= 1
            } else {
                freed.extend(chunks.remove(&address))
            }
            is_kept
        });
        drop(state);
        drop(freed);
    }

    /// All that could go back to HIP after a wait.
    pub fn given_back_bytes(&self) -> usize {
        let state = self.state.lock();
        let parts = state.parts.sized(Use::OVER.lane, 0, usize::MAX).map(|it| it.0.size);
        let waiting = state.waiting.values().flat_map(|it| it.ranges.values()).map(|it| it.0.size);
        state.unused.iter().map(|&(size, _)| size).chain(parts).chain(waiting).sum()
    }

    /// The bytes that HIP counts as used, but that the program can have.
    pub fn unused_bytes(&self) -> usize {
        let state = self.state.lock();
        let parts = state.parts.sized(Use::OVER.lane, LARGE, usize::MAX).map(|it| it.0.size);
        state.unused.iter().map(|&(size, _)| size).chain(parts).sum()
    }
}

/// A range that goes back to the store when it is dropped.
pub struct Lease {
    device: &'static Device,
    pub range: Range,
    last_uses: OnceCell<Vec<Position>>,
}

impl Lease {
    pub fn new(device: &'static Device, range: Range) -> Self {
        Self { device, range, last_uses: OnceCell::new() }
    }

    /// Says where its use ends. Otherwise, dropping it may wait for the GPU.
    pub fn end_at(&self, last_uses: Vec<Position>) {
        self.last_uses.get_or_init(|| last_uses);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let store = Store::of(self.device);
        match self.last_uses.take() {
            None if self.range.is_whole() => {
                let chunk = store.state.lock().chunks.remove(&self.range.address);
                drop(chunk);
            }
            known => store.give_back(self.range, known.unwrap_or_else(Position::of_all_work)),
        }
    }
}
