//! Free ranges of addresses, which are split to fit and merged again. It knows nothing of the GPU.
//!
//! A range may have been freed before its last use is over. Such uses are numbered along *lanes*,
//! such as streams, and whoever comes after a use also comes after the earlier ones of its lane.

use std::collections::{BTreeMap, BTreeSet};

/// How many of a lane's ranges one search looks at, and how many neighbours it joins to each.
const CANDIDATES: usize = 16;
const NEIGHBOURS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub address: u64,
    pub size: usize,
    /// The address and size of the allocation that it is part of. Only parts of one are merged.
    pub chunk: (u64, usize),
}

impl Range {
    pub fn whole(address: u64, size: usize) -> Self {
        Self { address, size, chunk: (address, size) }
    }

    pub fn is_whole(&self) -> bool {
        self.size == self.chunk.1
    }

    fn end(&self) -> u64 {
        self.address + self.size as u64
    }

    /// Its first `size` bytes, and the rest.
    pub fn split(self, size: usize) -> (Self, Option<Self>) {
        let rest = Self { address: self.address + size as u64, size: self.size - size, ..self };
        (Self { size, ..self }, Some(rest).filter(|rest| rest.size > 0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub lane: u64,
    pub count: u64,
}

impl Use {
    /// That of a range which anyone may have.
    pub const OVER: Self = Self { lane: 0, count: 0 };

    /// Whether it is over for someone who comes after `past`, which is sorted and has one use a lane.
    pub fn is_in(self, past: &[Self]) -> bool {
        let known = past.binary_search_by_key(&self.lane, |it| it.lane);
        self == Self::OVER || known.is_ok_and(|index| past[index].count >= self.count)
    }
}

/// Makes a list of uses fit for [`Use::is_in`].
pub fn latest_of_each_lane(uses: &mut Vec<Use>) {
    uses.sort_unstable_by_key(|it| (it.lane, u64::MAX - it.count));
    uses.dedup_by_key(|it| it.lane);
}

#[derive(Default)]
pub struct Arena {
    by_address: BTreeMap<u64, (Range, Use)>,
    /// Lane, size and address.
    by_size: BTreeSet<(u64, usize, u64)>,
    /// The last use and address of each range whose use is not over.
    by_use: BTreeSet<(Use, u64)>,
}

impl Arena {
    /// Adds a range, and returns what it has become with the neighbours of its lane.
    pub fn insert(&mut self, mut range: Range, mut last_use: Use) -> Range {
        for neighbour in [self.before(range), self.after(range)] {
            if let Some((other, its_use)) = neighbour.filter(|it| it.1.lane == last_use.lane) {
                self.remove(other.address);
                range.address = range.address.min(other.address);
                range.size += other.size;
                last_use = last_use.max(its_use);
            }
        }
        self.by_address.insert(range.address, (range, last_use));
        self.by_size.insert((last_use.lane, range.size, range.address));
        if last_use != Use::OVER {
            self.by_use.insert((last_use, range.address));
        }
        range
    }

    pub fn remove(&mut self, address: u64) -> (Range, Use) {
        let (range, last_use) = self.by_address.remove(&address).expect("the range is free");
        self.by_size.remove(&(last_use.lane, range.size, address));
        self.by_use.remove(&(last_use, address));
        (range, last_use)
    }

    fn before(&self, range: Range) -> Option<(Range, Use)> {
        let (_, &found) = self.by_address.range(..range.address).next_back()?;
        (found.0.end() == range.address && found.0.chunk == range.chunk).then_some(found)
    }

    fn after(&self, range: Range) -> Option<(Range, Use)> {
        self.by_address.get(&range.end()).copied().filter(|found| found.0.chunk == range.chunk)
    }

    /// A lane's ranges with sizes between two bounds, from the smallest.
    pub fn sized(
        &self,
        lane: u64,
        least: usize,
        most: usize,
    ) -> impl DoubleEndedIterator<Item = (Range, Use)> {
        let keys = self.by_size.range((lane, least, 0)..=(lane, most, u64::MAX));
        keys.map(|(_, _, address)| self.by_address[address])
    }

    pub fn first(&self) -> Option<Range> {
        self.by_address.values().next().map(|found| found.0)
    }

    /// Notes that a use is over, and the earlier ones of its lane. Returns whether the lane has more.
    pub fn finish(&mut self, last: Use) -> bool {
        loop {
            let first = self.by_use.range((Use { count: 0, ..last }, 0)..).next();
            match first.copied().filter(|(found, _)| found.lane == last.lane) {
                Some((found, address)) if found <= last => {
                    let (range, _) = self.remove(address);
                    self.insert(range, Use::OVER);
                }
                later => return later.is_some(),
            }
        }
    }

    /// The smallest range with room whose last use is in `past`. Of equals, it prefers one that
    /// fewer could have.
    pub fn best_fit(&self, size: usize, past: &[Use]) -> Option<Range> {
        let best_of = |lane: &Use| {
            self.sized(lane.lane, size, usize::MAX).take(CANDIDATES).find(|it| it.1 <= *lane)
        };
        let found = past.iter().chain([&Use::OVER]).filter_map(best_of);
        found.map(|(range, _)| range).min_by_key(|range| range.size)
    }

    /// Takes `size` bytes whose last uses are in `past`. The search is bounded, and may miss some.
    pub fn take(&mut self, size: usize, past: &[Use]) -> Option<Range> {
        let start = self.best_fit(size, past).or_else(|| self.find_run(size, past))?;
        Some(self.take_from(start, size).0)
    }

    /// The first of several neighbours that have room together.
    fn find_run(&self, size: usize, past: &[Use]) -> Option<Range> {
        let usable =
            |found: Option<(Range, Use)>| found.filter(|it| it.1.is_in(past)).map(|it| it.0);
        let around = |seed: Range| {
            let earlier = std::iter::successors(Some(seed), |&it| usable(self.before(it)));
            let start = earlier.take(NEIGHBOURS).last()?;
            let run = std::iter::successors(Some(start), |&it| usable(self.after(it)));
            let room: usize = run.take(2 * NEIGHBOURS).map(|range| range.size).sum();
            (room >= size).then_some(start)
        };
        let largest = |lane: &Use| self.sized(lane.lane, 0, usize::MAX).rev().take(CANDIDATES);
        past.iter().flat_map(largest).filter_map(|found| usable(Some(found))).find_map(around)
    }

    /// Takes `size` bytes whatever their last uses are, and returns those too. It looks at every range.
    pub fn take_any(&mut self, size: usize) -> Option<(Range, Vec<Use>)> {
        let (mut start, mut end) = (self.first()?, 0);
        self.by_address.values().find(|(range, _)| {
            if range.address != end || range.chunk != start.chunk {
                start = *range;
            }
            end = range.end();
            end - start.address >= size as u64
        })?;
        Some(self.take_from(start, size))
    }

    /// Takes `size` bytes from `start` and the ranges after it, and returns their unfinished uses.
    pub fn take_from(&mut self, start: Range, size: usize) -> (Range, Vec<Use>) {
        let (mut taken, mut uses) = (Range { size: 0, ..start }, Vec::new());
        while taken.size < size {
            let (range, last_use) = self.remove(taken.end());
            let (wanted, rest) = range.split(range.size.min(size - taken.size));
            if let Some(rest) = rest {
                self.insert(rest, last_use);
            }
            taken.size += wanted.size;
            uses.extend((last_use != Use::OVER).then_some(last_use));
        }
        (taken, uses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random frees and allocations, beside a model that keeps the last use of each byte.
    #[test]
    fn no_byte_is_given_out_twice_or_too_early_and_all_merge_again() {
        const CHUNK: usize = 200;
        let mut seed = 1_u64;
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) % limit
        };
        let chunks = [0, CHUNK as u64].map(|address| Range::whole(address, CHUNK));
        let (mut arena, mut bytes) = (Arena::default(), [Some(Use::OVER); 2 * CHUNK]);
        chunks.iter().for_each(|&chunk| _ = arena.insert(chunk, Use::OVER));
        let (mut live, mut given) = (Vec::<Range>::new(), 0);
        for count in 1..20_000 {
            let (lane, size) = (1 + random(3), 1 + random(40) as usize);
            let recent = Use { lane, count: count - random(count.min(10)) };
            let found = match random(8) {
                0..3 if !live.is_empty() => {
                    let range = live.swap_remove(random(live.len() as u64) as usize);
                    bytes[range.address as usize..][..range.size].fill(Some(Use { lane, count }));
                    arena.insert(range, Use { lane, count });
                    None
                }
                3 => {
                    arena.finish(recent);
                    let ended = bytes.iter_mut().flatten().filter(|it| it.is_in(&[recent]));
                    ended.for_each(|it| *it = Use::OVER);
                    None
                }
                4 => arena.take_any(size),
                _ => arena.take(size, &[recent]).map(|range| (range, vec![recent])),
            };
            let Some((range, mut past)) = found else { continue };
            latest_of_each_lane(&mut past);
            assert!(range.size == size && range.end() <= range.chunk.0 + CHUNK as u64);
            for byte in &mut bytes[range.address as usize..][..size] {
                assert!(byte.take().is_some_and(|last_use| last_use.is_in(&past)));
            }
            live.push(range);
            given += 1;
        }
        assert!(given > 5000);
        live.into_iter().for_each(|range| _ = arena.insert(range, Use::OVER));
        assert!((1..=3).all(|lane| !arena.finish(Use { lane, count: u64::MAX })));
        assert_eq!([(); 2].map(|()| arena.take(CHUNK, &[])), chunks.map(Some));
    }

    #[test]
    fn neighbours_of_different_lanes_are_joined() {
        let (first, rest) = Range::whole(0, 30).split(10);
        let (mut arena, own) = (Arena::default(), Use { lane: 1, count: 5 });
        arena.insert(first, Use::OVER);
        arena.insert(rest.unwrap(), own);
        assert_eq!(arena.take(30, &[Use { count: 4, ..own }]), None);
        assert_eq!(arena.take(30, &[own]), Some(Range::whole(0, 30)));
    }
}
