//! What one wave executed.

use crate::rates::{LDS_BANKS, LINE_BYTES};

/// Where an access goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Lds,
    Global,
    /// Offsets into each lane's private memory.
    Scratch,
}

/// The first line of the range that stands for scratch memory, above every real address.
pub const SCRATCH_LINES: u64 = 1 << 60;

#[derive(Clone, Copy)]
pub struct Event {
    /// Where the instruction is in the code, in words.
    pub word: u32,
    /// For how many cycles it needs the LDS or the first-level cache.
    pub passes: u16,
    /// How many of the trace's lines are its own.
    pub lines: u16,
}

#[derive(Default)]
pub struct Trace {
    pub(crate) events: Vec<Event>,
    /// The cache lines that the events touch, in order. An atomic has one for each lane.
    pub(crate) lines: Vec<u64>,
}

impl Trace {
    pub fn execute(&mut self, word: u32) {
        self.events.push(Event { word, passes: 0, lines: 0 });
    }

    /// Adds to the latest instruction an access of `bytes` at each active lane's address.
    pub fn access(&mut self, space: Space, addresses: &[u64], bytes: u64, is_atomic: bool) {
        let before = self.lines.len();
        let passes = match space {
            Space::Lds => bank_passes(addresses, bytes, is_atomic),
            Space::Global if is_atomic => {
                self.lines.extend(addresses.iter().map(|address| address / LINE_BYTES));
                addresses.len()
            }
            Space::Global => {
                let ends =
                    addresses.iter().flat_map(|&first| [first, first.wrapping_add(bytes - 1)]);
                self.touch(ends.map(|address| address / LINE_BYTES))
                    .max((addresses.len() as u64 * bytes).div_ceil(LINE_BYTES) as usize)
            }
            // Hardware interleaves the lanes' words, so one word of all lanes is one line.
            Space::Scratch => {
                let words =
                    addresses.iter().flat_map(|&first| first / 4..(first + bytes).div_ceil(4));
                self.touch(words.map(|word| SCRATCH_LINES + word))
            }
        };
        if let Some(event) = self.events.last_mut() {
            event.passes += passes as u16;
            event.lines += (self.lines.len() - before) as u16;
        }
    }

    /// Notes each distinct line, and counts them.
    fn touch(&mut self, lines: impl Iterator<Item = u64>) -> usize {
        let before = self.lines.len();
        for line in lines {
            if !self.lines[before..].iter().rev().any(|&seen| seen == line) {
                self.lines.push(line);
            }
        }
        self.lines.len() - before
    }
}

/// The LDS takes as many lanes at a time as would fill its banks, and each bank serves one word in
/// a cycle. Lanes share a word that they read or write, but not one that they update.
fn bank_passes(addresses: &[u64], bytes: u64, is_atomic: bool) -> usize {
    let width = bytes.div_ceil(4).next_power_of_two();
    let passes = |lanes: &[u64]| {
        let mut uses = [0; LDS_BANKS];
        for (lane, word) in lanes.iter().map(|address| address / 4).enumerate() {
            if is_atomic || lanes[..lane].iter().all(|earlier| earlier / 4 != word) {
                (word..word + width).for_each(|word| uses[word as usize % LDS_BANKS] += 1);
            }
        }
        uses.into_iter().max().unwrap_or(0)
    };
    addresses.chunks(LDS_BANKS / width as usize).map(passes).sum()
}
