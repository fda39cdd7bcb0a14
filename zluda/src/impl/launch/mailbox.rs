//! The pinned memory through which kernels send requests to a service thread. The other side is
//! `mailbox.ptx` and `launch.ptx`, in the device library.
//!
//! Kernels take memory from a *region* by adding to its cursor. A region is a row of segments, each
//! twice the size of the one before, which the host adds when the cursor reaches them. A kernel waits
//! for its segment, so it runs out of room only when the host does.
//!
//! Some links carry no atomics. The letters' cursor is then in device memory, a kernel waits until each
//! of its letters has been read, and it asks the host to do its other additions.

use std::sync::atomic::AtomicU64;

use crate::r#impl::context::Context;
use crate::r#impl::context::counter::Counter;
use crate::r#impl::context::pinned::Pinned;
use crate::prelude::*;

/// The words of a mailbox's header. The first counts the handles of streams and events.
const HANDLES: usize = 0;
const TAIL_LIMIT: usize = 1;
/// The address of the table of kernels' limits, and then its length.
const KERNELS: usize = 2;
/// The address of the letters' cursor, if that is in device memory.
const OWN_CURSOR: usize = 4;
/// Each region has its cursor, and then the addresses of its segments.
const LETTERS: usize = 8;
const BUFFERS: usize = LETTERS + 1 + SEGMENTS;
const HEADER_WORDS: usize = BUFFERS + 1 + SEGMENTS;

const SEGMENTS: usize = 15;
const FIRST_SEGMENT: u64 = 64 << 10;
/// In place of a segment's address.
const NO_MEMORY: u64 = 1;

const LETTER_WORDS: usize = 8;
/// Set in a letter's first word once it has been read.
const IS_READ: u64 = 1 << 32;

/// The kind of letter that asks for an addition to a word. Its other operand is the amount.
pub const ADD: u32 = 256;

/// The words of a [`Sender`]. The last counts its tail launches.
const MAILBOX: usize = 0;
const ERRORS: usize = 1;
const TAILS: usize = 2;

/// What a grid, or a launch of a graph, is given so that it can post letters.
pub struct Sender {
    memory: Pinned,
    errors: Option<Pinned>,
}

impl Sender {
    pub fn address(&self) -> u64 {
        self.memory.address
    }

    /// The address of 16 bits for each thread's last error.
    pub fn errors(&mut self, gpu: hip::Gpu, threads: usize) -> Result<u64> {
        let make = || Pinned::zeroed(gpu, threads.saturating_mul(2));
        let errors = self.errors.take().map_or_else(make, Ok)?;
        self.memory.words()[ERRORS].store(errors.address, Release);
        Ok(self.errors.insert(errors).address)
    }
}

/// One request. Its words are these fields in order, and then the answer's status and value.
pub struct Letter {
    pub kind: u32,
    pub sender: u64,
    pub operands: [u64; 3],
    /// The thread's position in its block, and the block's in its grid.
    pub thread: u32,
    pub block: u32,
    position: u64,
}

struct Region {
    /// Where its cursor is in the header.
    start: usize,
    segments: Vec<Option<Pinned>>,
}

/// The segment that holds a position in a region, and the position's word there.
fn locate(position: u64) -> (usize, usize) {
    let segment = (position / FIRST_SEGMENT + 1).ilog2();
    (segment as usize, ((position + FIRST_SEGMENT - (FIRST_SEGMENT << segment)) / 8) as usize)
}

impl Region {
    fn grow(&mut self, header: &Pinned, gpu: hip::Gpu) {
        let words = &header.words()[self.start..];
        let (last, _) = locate(words[0].load(Relaxed));
        for index in self.segments.len()..SEGMENTS.min(last + 1) {
            let make = || Pinned::zeroed(gpu, (FIRST_SEGMENT as usize) << index).ok();
            // Letters are read in order, so there can be no segment after a missing one.
            let segment = self.segments.iter().all(Option::is_some).then(make).flatten();
            words[1 + index].store(segment.as_ref().map_or(NO_MEMORY, |it| it.address), Release);
            self.segments.push(segment);
        }
    }

    fn letter(&self, position: u64) -> Option<&[AtomicU64]> {
        let (segment, word) = locate(position);
        Some(&self.segments.get(segment)?.as_ref()?.words()[word..][..LETTER_WORDS])
    }
}

pub struct Mailbox {
    gpu: hip::Gpu,
    header: Pinned,
    own_cursor: Option<Counter>,
    kernels: Pinned,
    letters: Region,
    /// Launches' configurations and parameters.
    buffers: Region,
    /// The position of the next letter.
    read: u64,
}

impl Mailbox {
    /// `kernels` is the length of the table of kernels' limits, which starts empty.
    pub fn new(context: &Context, kernels: usize, tail_limit: usize) -> Result<Self> {
        let (gpu, has_atomics) = (context.device.gpu, context.device.has_link_atomics());
        let own_cursor = (!has_atomics).then(|| Counter::zeroed(context)).transpose()?;
        let (header, table) =
            (Pinned::zeroed(gpu, 8 * HEADER_WORDS)?, Pinned::zeroed(gpu, 8 * kernels)?);
        let words = header.words();
        words[TAIL_LIMIT].store(tail_limit.min(u32::MAX as usize) as u64, Relaxed);
        words[OWN_CURSOR].store(own_cursor.as_ref().map_or(0, |it| it.address), Relaxed);
        words[KERNELS].store(table.address, Relaxed);
        words[KERNELS + 1].store(kernels as u64, Release);
        let [letters, buffers] =
            [LETTERS, BUFFERS].map(|start| Region { start, segments: Vec::new() });
        Ok(Self { gpu, header, own_cursor, kernels: table, letters, buffers, read: 0 })
    }

    pub fn new_sender(&self) -> Result<Sender> {
        let memory = Pinned::zeroed(self.gpu, 24)?;
        memory.words()[MAILBOX].store(self.header.address, Release);
        Ok(Sender { memory, errors: None })
    }

    pub fn set_kernel_limits(&self, index: usize, limits: u64) {
        self.kernels.words()[index].store(limits, Release);
    }

    /// The next letter, if its writer has finished it.
    pub fn receive(&mut self) -> Option<Letter> {
        self.letters.grow(&self.header, self.gpu);
        self.buffers.grow(&self.header, self.gpu);
        let (position, words) = (self.read, self.letters.letter(self.read)?);
        let kind = Some(words[0].load(Acquire) as u32).filter(|&kind| kind != 0)?;
        let [sender, a, b, c, place] = std::array::from_fn(|index| words[1 + index].load(Relaxed));
        words[0].store(u64::from(kind) | IS_READ, Relaxed);
        self.read += 8 * LETTER_WORDS as u64;
        let (thread, block) = (place as u32, (place >> 32) as u32);
        Some(Letter { kind, sender, operands: [a, b, c], thread, block, position })
    }

    /// How many bytes of letters have been reserved, or read, since the last [`Self::clear`].
    pub fn posted(&self) -> u64 {
        self.header.words()[LETTERS].load(Acquire)
    }

    pub fn received(&self) -> u64 {
        self.read
    }

    /// Whether all the letters that there was room for, of the first `posted` bytes, have been read.
    pub fn has_received(&self, posted: u64) -> bool {
        let (segment, _) = locate(self.read);
        let is_full =
            segment >= SEGMENTS || matches!(self.letters.segments.get(segment), Some(None));
        self.read >= posted || is_full
    }

    pub fn answer(&self, letter: &Letter, status: u32, value: u64) {
        let words = self.letters.letter(letter.position).expect("the letter was read from here");
        words[7].store(value, Relaxed);
        words[6].store(u64::from(status) + 1, Release);
    }

    /// Answers a letter of the kind [`ADD`].
    pub fn add(&self, sender: &Sender, letter: &Letter) -> Result {
        let ([address, amount, _], header) = (letter.operands, self.header.words());
        let counters = [&header[HANDLES], &header[BUFFERS], &sender.memory.words()[TAILS]];
        let word = counters.into_iter().find(|word| word.as_ptr() as u64 == address);
        let old = word.map(|word| word.fetch_add(amount, Relaxed));
        self.answer(letter, old.is_none().into(), old.unwrap_or(0));
        require(old.is_some(), Error::LaunchFailed)
    }

    /// Copies bytes from an aligned address in the buffers, which a kernel may have got wrong.
    pub fn read_buffer(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        let words = self.buffers.segments.iter().flatten().find_map(|segment| {
            let start = address.checked_sub(segment.address)? as usize / 8;
            segment.words().get(start..)?.get(..size.div_ceil(8))
        })?;
        Some(words.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).take(size).collect())
    }

    /// Makes the memory free again. No sender may be running.
    pub fn clear(&mut self, context: &Context) -> Result {
        let has_posted = self.read > 0;
        let positions = (0..std::mem::take(&mut self.read)).step_by(8 * LETTER_WORDS);
        let words = positions.filter_map(|position| self.letters.letter(position)).flatten();
        words.for_each(|word| word.store(0, Relaxed));
        [LETTERS, BUFFERS].iter().for_each(|&cursor| self.header.words()[cursor].store(0, Release));
        self.own_cursor.as_ref().filter(|_| has_posted).map_or(Ok(()), |it| it.zero(context))
    }
}
