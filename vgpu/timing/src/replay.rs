//! Replays the waves' traces in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use vgpu_isa::Instruction;

use crate::cost::{Cost, Kind, Transfer};
use crate::memory::Memory;
use crate::rates::{self, Rates};
use crate::trace::{Event, SCRATCH_LINES};
use crate::wave::Wave;
use crate::{Estimate, Machine, Server, Trace, Unit};

const SIMDS_PER_PROCESSOR: usize = 4;

/// Estimates a launch whose workgroups, in the order of their start, have these waves. `decode`
/// gives the instruction at a word of the code, and its length in words.
pub fn estimate(
    machine: &Machine,
    groups: &[Vec<Trace>],
    decode: impl Fn(u32) -> (Instruction, usize),
) -> Estimate {
    let mut costs = FxHashMap::default();
    for event in groups.iter().flatten().flat_map(|trace| &trace.events) {
        costs.entry(event.word).or_insert_with(|| {
            let (instruction, words) = decode(event.word);
            Cost::new(&instruction, words, machine.generation)
        });
    }
    let processors = machine.processors as usize;
    let mut replay = Replay {
        machine,
        costs: &costs,
        waiting: groups.iter(),
        slots: Vec::new(),
        ready: BinaryHeap::new(),
        next_simd: vec![0; processors],
        servers: std::array::from_fn(|_| vec![Server::default(); processors * SIMDS_PER_PROCESSOR]),
        memory: Memory::new(machine),
        end: 0,
    };
    // Workgroups go round the processors until these are full.
    for slot in 0..groups.len().min(processors * machine.groups_per_processor as usize) {
        replay.slots.push(Vec::new());
        replay.start_group(slot, 0);
    }
    while let Some(Reverse((time, slot, wave))) = replay.ready.pop() {
        replay.advance(slot, wave, time);
    }
    let busiest = |servers: &Vec<Server>| servers.iter().map(|it| it.busy).max().unwrap_or(0);
    let busy: Vec<_> =
        replay.servers.iter().map(busiest).chain([replay.memory.busiest_link()]).collect();
    let bus_cycles = (replay.memory.footprint() as f64 / machine.memory_bytes_per_cycle) as u64;
    Estimate { cycles: replay.end, busy: std::array::from_fn(|unit| busy[unit]), bus_cycles }
}

struct Replay<'a> {
    machine: &'a Machine,
    costs: &'a FxHashMap<u32, Cost>,
    /// The workgroups that have not started.
    waiting: std::slice::Iter<'a, Vec<Trace>>,
    /// The waves of each resident workgroup. Slot `n` is on processor `n` modulo their number.
    slots: Vec<Vec<Wave<'a>>>,
    /// When each wave that can go on does so, with its slot and its place there.
    ready: BinaryHeap<Reverse<(u64, usize, usize)>>,
    next_simd: Vec<usize>,
    /// For each [`Unit`] up to the first-level cache, those of all SIMDs or compute units.
    servers: [Vec<Server>; Unit::Link as usize],
    memory: Memory,
    end: u64,
}

impl Replay<'_> {
    fn start_group(&mut self, slot: usize, time: u64) {
        let processor = slot % self.next_simd.len();
        self.slots[slot].clear();
        for (index, trace) in self.waiting.next().into_iter().flatten().enumerate() {
            let simd = self.next_simd[processor];
            self.next_simd[processor] = (simd + 1) % SIMDS_PER_PROCESSOR;
            self.slots[slot].push(Wave::new(trace, processor * SIMDS_PER_PROCESSOR + simd));
            self.ready.push(Reverse((time, slot, index)));
        }
    }

    /// Runs a wave until it ends, reaches a barrier, or is no longer the earliest.
    fn advance(&mut self, slot: usize, index: usize, mut time: u64) {
        let (costs, others) = (self.costs, self.ready.peek().map_or(u64::MAX, |next| next.0.0));
        while let [event, rest @ ..] = self.slots[slot][index].events {
            let cost = &costs[&event.word];
            time = time.max(self.slots[slot][index].operands_ready(cost));
            if time > others {
                return self.ready.push(Reverse((time, slot, index)));
            }
            self.slots[slot][index].events = rest;
            time = self.issue(slot, index, event, cost, time);
            if rest.first().is_some_and(|next| next.word != event.word + cost.words) {
                time += rates::TAKEN_BRANCH;
            }
            if let Kind::Barrier = cost.kind {
                self.slots[slot][index].at_barrier = true;
                break;
            }
        }
        self.end = self.end.max(time);
        let waves = &mut self.slots[slot];
        if waves.iter().all(|wave| wave.events.is_empty()) {
            self.start_group(slot, time);
        } else if waves.iter().all(|wave| wave.at_barrier || wave.events.is_empty()) {
            for (index, wave) in waves.iter_mut().enumerate() {
                if std::mem::take(&mut wave.at_barrier) {
                    self.ready.push(Reverse((time, slot, index)));
                }
            }
        }
    }

    /// Issues an instruction no sooner than `time`, and returns when its wave can issue the next.
    fn issue(&mut self, slot: usize, index: usize, event: &Event, cost: &Cost, time: u64) -> u64 {
        let (machine, wave) = (self.machine, &mut self.slots[slot][index]);
        let (cadence, lanes) = (Rates::of(machine.generation).cadence, machine.generation.lanes());
        let unit = wave.simd * machine.units_per_processor as usize / SIMDS_PER_PROCESSOR;
        let (lines, rest) = wave.lines.split_at(event.lines.into());
        wave.lines = rest;
        let mut queue = |kind: Unit, passes: usize| {
            let start = self.servers[kind as usize][unit].reserve(time, passes as u64);
            (start, start + passes as u64)
        };
        let passes = usize::from(event.passes);
        let (start, finish) = match cost.kind {
            Kind::Alu(kind, rate) => {
                let start = self.servers[kind as usize][wave.simd].reserve(time, rate.issue);
                wave.compute(cost, start + rate.latency);
                return start + cadence;
            }
            Kind::Idle(cycles) => return time + cycles,
            Kind::Drain | Kind::Barrier => return time + cadence,
            Kind::Invalidate => {
                self.memory.invalidate(unit);
                queue(Unit::Cache, 1)
            }
            Kind::ScalarLoad => {
                let arrivals = lines.iter().map(|&line| self.memory.scalar_load(unit, line, time));
                (time, arrivals.fold(time, u64::max))
            }
            Kind::Image => {
                let (start, end) = queue(Unit::Cache, lanes / rates::IMAGE_LANES_PER_CYCLE);
                (start, end + rates::OUTER_LEVEL_LATENCY)
            }
            Kind::Memory(transfer) if !lines.is_empty() || passes == 0 => {
                let (start, end) = queue(Unit::Cache, passes.max(1));
                // Each resident wave has scratch memory of its own.
                let block = ((slot * 64 + index) as u64) << 20;
                let own = lines
                    .iter()
                    .map(|&line| if line >= SCRATCH_LINES { line + block } else { line });
                let finish = own
                    .map(|line| self.memory.access(unit, line, transfer, end))
                    .fold(end, u64::max);
                // A kernel is not done before its stores are.
                if matches!(transfer, Transfer::Store | Transfer::Atomic) {
                    self.end = self.end.max(finish);
                }
                (start, finish)
            }
            // A flat access that touches no line goes to the LDS.
            Kind::Lds | Kind::Memory(_) => {
                let (start, end) = queue(Unit::Lds, passes.max(lanes / rates::LDS_BANKS));
                (start, end + rates::LDS_LATENCY)
            }
        };
        wave.count(cost.effect, finish);
        (time + cadence).max(start.saturating_sub(rates::QUEUE_DEPTH))
    }
}
