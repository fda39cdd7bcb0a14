//! Translates basic blocks into steps, and keeps them.

use crate::context::Context;
use crate::fault::{Cause, Outcome, stop};
use crate::float::Mode;
use crate::simd::{Simd, Step};
use crate::wave::{FIRST_TEMPORARY, TEMPORARIES, Wave};
use crate::{Settings, exec, strict};
use std::sync::OnceLock;
use vgpu_isa::{File, Instruction, Segment};

/// A block ends here at the latest, so that a wave can be set aside.
const MAX_INSTRUCTIONS: u64 = 512;
const PAGE_WORDS: usize = 128;

/// Executed wave instructions. A dual-issue pair counts once; buffer and image instructions count
/// as global.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub instructions: u64,
    pub flat: u64,
    pub global: u64,
    pub scratch: u64,
    pub lds: u64,
}

impl std::ops::AddAssign for Counts {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.flat += other.flat;
        self.global += other.global;
        self.scratch += other.scratch;
        self.lds += other.lds;
    }
}

/// The text of a code object, and the blocks translated from it so far.
pub struct Code {
    /// Where the code object is loaded.
    pub base: u64,
    pub start: u64,
    pub words: Vec<u32>,
    /// The block that starts at each word, in pages that are made on first use.
    pages: Vec<OnceLock<Box<[Slot; PAGE_WORDS]>>>,
    pub settings: Settings,
}

type Slot = OnceLock<Box<Block>>;

pub struct Block {
    steps: Vec<Step>,
    /// The address of the instruction behind each step.
    origins: Vec<u64>,
    end: u64,
    counts: Counts,
    /// How many vector registers the block needs, and the instruction that needs the most.
    widest: (usize, u64),
    widest_accumulator: (usize, u64),
    mode: Mode,
    /// The same code in another mode.
    other: Slot,
}

impl Code {
    pub fn new(base: u64, offset: u64, text: &[u8], settings: &Settings) -> Self {
        let words: Vec<u32> =
            text.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
        let pages = words.chunks(PAGE_WORDS).map(|_| OnceLock::new()).collect();
        Self { base, start: base + offset, words, pages, settings: *settings }
    }

    #[inline(always)]
    fn word_index(&self, address: u64) -> Option<usize> {
        // Rotating turns a misaligned address into a huge index.
        Some(address.wrapping_sub(self.start).rotate_right(2) as usize)
            .filter(|&index| index < self.words.len())
    }

    /// Runs one block in waves that are at the same place in the same mode. Taking each step in all
    /// of them lets the host overlap work that in one wave would be a chain. A fault comes with its
    /// wave, whose program counter is at the guilty instruction.
    #[inline(always)]
    pub fn run_block<'a>(
        &self,
        waves: &'a mut [Box<Wave>],
        context: &mut Context,
    ) -> Result<(), (&'a Wave, Box<Cause>)> {
        let (address, mode) = (waves[0].pc, waves[0].mode);
        let Some(index) = self.word_index(address) else {
            return Err((&waves[0], Cause::NoCode.into()));
        };
        let page =
            self.pages[index / PAGE_WORDS].get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        let mut slot = &page[index % PAGE_WORDS];
        let block = loop {
            let block = slot.get_or_init(|| self.translate(address, mode));
            if block.mode == mode {
                break block;
            }
            slot = &block.other;
        };
        for ((needed, address), count) in
            [(block.widest, context.vgprs), (block.widest_accumulator, context.agprs)]
        {
            if needed > count {
                waves[0].pc = address;
                return Err((&waves[0], Cause::RegisterRange(count).into()));
            }
        }
        for wave in waves.iter_mut() {
            context.counts += block.counts;
            wave.pc = block.end;
        }
        for (step, &origin) in block.steps.iter().zip(&block.origins) {
            if let Err((index, cause)) = step.run(waves, context) {
                waves[index].pc = origin;
                return Err((&waves[index], cause));
            }
        }
        Ok(())
    }

    pub fn decode(&self, address: u64) -> Result<(Instruction, usize), Cause> {
        let words = &self.words[self.word_index(address).ok_or(Cause::NoCode)?..];
        Ok(vgpu_isa::decode(words, self.settings.chip.generation)?)
    }

    /// The instruction at `address`, for a message.
    pub fn describe(&self, address: u64) -> String {
        match (self.decode(address), self.word_index(address)) {
            (Ok((instruction, _)), _) => instruction.to_string(),
            (Err(_), Some(index)) => format!(".long {:#010x}", self.words[index]),
            (Err(_), None) => "?".into(),
        }
    }

    #[cold]
    fn translate(&self, start: u64, mode: Mode) -> Box<Block> {
        let block = Block {
            steps: Vec::new(),
            origins: Vec::new(),
            end: start,
            counts: Counts::default(),
            widest: (0, start),
            widest_accumulator: (0, start),
            mode,
            other: OnceLock::new(),
        };
        let mut builder = Builder {
            block,
            settings: self.settings,
            mode,
            text: self.start,
            address: start,
            temporaries: 0,
            in_halves: false,
            ended: false,
        };
        while !builder.ended && builder.block.counts.instructions < MAX_INSTRUCTIONS {
            builder.address = builder.block.end;
            let translated = self
                .decode(builder.address)
                .and_then(|(instruction, words)| builder.add(&instruction, words));
            // The instructions before a bad one still run, and may fault first.
            if let Err(cause) = translated {
                builder.step(move |_, _| stop(cause.clone()));
                break;
            }
        }
        Box::new(builder.block)
    }
}

/// A block under construction.
pub struct Builder {
    block: Block,
    pub settings: Settings,
    /// MODE at the current instruction.
    pub mode: Mode,
    /// Where the code starts, and where the current instruction is.
    text: u64,
    address: u64,
    temporaries: usize,
    /// New steps run in both halves of a wave of 64.
    in_halves: bool,
    ended: bool,
}

impl Builder {
    fn add(&mut self, instruction: &Instruction, words: usize) -> Result<(), Cause> {
        self.temporaries = 0;
        self.block.end += 4 * words as u64;
        let counts = &mut self.block.counts;
        counts.instructions += 1;
        match instruction {
            Instruction::Flat(flat) if flat.segment == Segment::Flat => counts.flat += 1,
            Instruction::Flat(flat) if flat.segment == Segment::Scratch => counts.scratch += 1,
            Instruction::Flat(_) | Instruction::Buffer(_) | Instruction::Image(_) => {
                counts.global += 1
            }
            Instruction::Ds(_) => counts.lds += 1,
            _ => {}
        }
        for registers in instruction.reads().into_iter().chain(instruction.writes()) {
            let widest = match registers.file {
                File::Scalar => continue,
                File::Vector => &mut self.block.widest,
                File::Accumulator => &mut self.block.widest_accumulator,
            };
            if registers.numbers().end > widest.0 {
                *widest = (registers.numbers().end, self.address);
            }
        }
        if self.settings.cycles.is_some() {
            let word = ((self.address - self.text) / 4) as u32;
            self.step(move |wave, context| {
                context.shared.traces[wave.index].execute(word);
                Ok(())
            });
        }
        if self.settings.strict {
            strict::translate(self, instruction);
        }
        exec::translate(self, instruction)
    }

    fn push(&mut self, step: Step) {
        self.block.steps.push(if self.in_halves { step.in_halves() } else { step });
        self.block.origins.push(self.address);
    }

    pub fn step(
        &mut self,
        run: impl Fn(&mut Wave, &mut Context) -> Outcome + Send + Sync + 'static,
    ) {
        self.push(Step::new(run));
    }

    /// A step that touches only the wave, and cannot fail.
    pub fn update(&mut self, run: impl Fn(&mut Wave) + Send + Sync + 'static) {
        self.step(move |wave, _| {
            run(wave);
            Ok(())
        });
    }

    /// See [`Step::wide`].
    pub fn wide_step(
        &mut self,
        run: impl Fn(&mut Wave, &mut Context, Simd) -> Outcome + Send + Sync + 'static,
    ) {
        self.push(Step::wide(self.settings.simd, run));
    }

    pub fn is_wave64(&self) -> bool {
        self.settings.chip.lanes() == 64
    }

    /// The steps that `build` adds run in each half of a wave of 64.
    pub fn in_halves<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.with_halves(true, build)
    }

    /// The steps that `build` adds run once for a wave of any width.
    pub fn across_halves<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.with_halves(false, build)
    }

    fn with_halves<T>(&mut self, in_halves: bool, build: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.in_halves, in_halves);
        let result = build(self);
        self.in_halves = before;
        result
    }

    /// The address of the next instruction.
    pub fn next_address(&self) -> u64 {
        self.block.end
    }

    /// Makes the current instruction the block's last.
    pub fn end(&mut self) {
        self.ended = true;
    }

    /// Vector registers that are free until the end of the current instruction.
    pub fn temporary(&mut self, count: usize) -> usize {
        self.temporaries += count;
        assert!(
            self.temporaries < TEMPORARIES,
            "an instruction needs more temporary registers than there are"
        );
        FIRST_TEMPORARY + self.temporaries - count
    }
}
