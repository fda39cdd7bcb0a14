//! The caches.
//!
//! The first level starts empty. The outer levels hold all that a launch touches, as they do when a
//! benchmark repeats it. A bus in the model would make most small launches alike, and hide their code.

use rustc_hash::FxHashMap;

use crate::cost::Transfer;
use crate::rates::*;
use crate::trace::SCRATCH_LINES;
use crate::{Machine, Server};

const WAYS: usize = 8;

/// A set-associative cache that knows when each of its lines arrives.
#[derive(Clone)]
struct Cache {
    /// Each set has its most recently used line first.
    sets: Vec<Vec<(u64, u64)>>,
}

impl Cache {
    fn new(bytes: u32) -> Self {
        Self { sets: vec![Vec::new(); (u64::from(bytes) / LINE_BYTES) as usize / WAYS] }
    }

    /// When `line` is there. If it is missing, `fetch` says so.
    fn arrival(&mut self, line: u64, fetch: impl FnOnce() -> u64) -> u64 {
        // A hash keeps strides of a power of two from meeting in one set.
        let index = (line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % self.sets.len();
        let set = &mut self.sets[index];
        let found = set.iter().position(|entry| entry.0 == line);
        let entry = found.map_or_else(|| (line, fetch()), |way| set.remove(way));
        set.truncate(WAYS - 1);
        set.insert(0, entry);
        entry.1
    }
}

/// What lies beyond the first-level caches.
struct Outer {
    /// When each line that has been touched is free of atomics.
    lines: FxHashMap<u64, u64>,
    links: Vec<Server>,
}

impl Outer {
    /// When the second-level cache serves a request that a processor makes at `time`.
    fn request(&mut self, processor: usize, line: u64, transfer: Transfer, time: u64) -> u64 {
        let is_atomic = transfer == Transfer::Atomic;
        let sent =
            self.links[processor].reserve(time, if is_atomic { 1 } else { LINK_CYCLES_PER_LINE });
        // Scratch memory is reused from wave to wave, so it stays in the caches.
        if line >= SCRATCH_LINES {
            return sent;
        }
        let present = self.lines.entry(line).or_default();
        let served = sent.max(*present);
        if is_atomic {
            *present = served + ATOMIC_CYCLES;
        }
        served
    }
}

pub struct Memory {
    units_per_processor: usize,
    vector: Vec<Cache>,
    scalar: Vec<Cache>,
    outer: Outer,
}

impl Memory {
    pub fn new(machine: &Machine) -> Self {
        let (processors, units) =
            (machine.processors as usize, machine.units_per_processor as usize);
        Self {
            units_per_processor: units,
            vector: vec![Cache::new(machine.first_level_bytes); processors * units],
            scalar: vec![Cache::new(SCALAR_CACHE_BYTES); processors],
            outer: Outer {
                lines: FxHashMap::default(),
                links: vec![Server::default(); processors],
            },
        }
    }

    /// When an access to `line` finishes that compute unit `unit` starts at `time`.
    pub fn access(&mut self, unit: usize, line: u64, transfer: Transfer, time: u64) -> u64 {
        let processor = unit / self.units_per_processor;
        let mut request =
            || self.outer.request(processor, line, transfer, time) + OUTER_LEVEL_LATENCY;
        match transfer {
            Transfer::Load => {
                self.vector[unit].arrival(line, request).max(time + FIRST_LEVEL_LATENCY)
            }
            Transfer::CoherentLoad | Transfer::Store | Transfer::Atomic => request(),
        }
    }

    pub fn scalar_load(&mut self, unit: usize, line: u64, time: u64) -> u64 {
        let processor = unit / self.units_per_processor;
        let fetch =
            || self.outer.request(processor, line, Transfer::Load, time) + SCALAR_MISS_LATENCY;
        self.scalar[processor].arrival(line, fetch).max(time + SCALAR_HIT_LATENCY)
    }

    pub fn invalidate(&mut self, unit: usize) {
        self.vector[unit].sets.iter_mut().for_each(Vec::clear);
    }

    /// The cycles for which the busiest link has worked.
    pub fn busiest_link(&self) -> u64 {
        self.outer.links.iter().map(|link| link.busy).max().unwrap_or(0)
    }

    /// The size of the distinct lines that have been touched.
    pub fn footprint(&self) -> u64 {
        self.outer.lines.len() as u64 * LINE_BYTES
    }
}
