//! An operand's way from global memory, through registers, into shared memory.

use kernel_builder::{Array, Piece, Val, WARP, thread, when, when_all};
use library_common::Type;

use crate::{Access, Index, Operand, Place, WIDEST};

/// Where a panel's elements are in shared memory.
///
/// A *cell* holds the values of k that an engine takes from a line at once. The first cells of all lines
/// come first, and then the second ones. So lanes that read neighbouring lines meet in no bank.
#[derive(Clone, Copy, Hash)]
pub struct Layout {
    pub ty: Type,
    pub lines: usize,
    pub depth: usize,
    /// The elements in a cell.
    pub cell: usize,
}

/// The bytes that the banks of shared memory serve at once.
const BANKS: usize = 128;

impl Layout {
    fn cell_bytes(self) -> usize {
        self.cell * self.ty.bytes()
    }

    /// A matrix unit's cells have a gap after every eight lines, so that lanes which write every
    /// second, fourth or eighth line meet in no bank either.
    fn gap(self) -> usize {
        if self.cell > 1 && self.cell_bytes() == WIDEST { WIDEST } else { 0 }
    }

    /// From one cell of a line to the next. The padding spreads them over the banks.
    pub fn pitch(self) -> usize {
        let cells = self.depth / self.cell;
        let bytes = self.lines * self.cell_bytes() + self.lines / 8 * self.gap();
        bytes.next_multiple_of(BANKS) + (BANKS / cells).max(WIDEST)
    }

    pub fn bytes(self) -> usize {
        self.depth / self.cell * self.pitch()
    }

    /// In bytes. The offsets of two positions add up if their numbers have no bits in common.
    pub fn offset<N>(self, line: N, k: N) -> N
    where
        N: Copy + std::ops::Add<Output = N>,
        N: std::ops::Mul<usize, Output = N>,
        N: std::ops::Div<usize, Output = N> + std::ops::Rem<usize, Output = N>,
    {
        let of_line = line * self.cell_bytes() + line / 8 * self.gap();
        of_line + k / self.cell * self.pitch() + k % self.cell * self.ty.bytes()
    }
}

/// How a block's threads share the loads of a panel. Each takes the same few values of k from several
/// groups of neighbouring lines, so it works out few places in each turn.
#[derive(Clone, Copy, Hash)]
pub struct Share {
    pub layout: Layout,
    along: Index,
    /// The lines in a group, and the values of k.
    patch: [usize; 2],
    /// How many of those values of k have one place.
    run: usize,
    /// A whole panel is within one run of k, so its place is worked out once, by the scalar unit.
    pub is_uniform: bool,
    /// The threads along each index.
    threads: [usize; 2],
}

impl Share {
    pub fn new(access: Access, layout: Layout, threads: usize) -> Self {
        let Layout { lines, depth, cell, .. } = layout;
        let (each, bytes) = (lines * depth / threads, access.ty.bytes());
        let patch = match access.along {
            Index::K => {
                let k = access.width.min(each);
                // The widest stores are free of conflicts only if lanes have neighbouring lines.
                [if k * bytes == WIDEST { 1 } else { access.runs[0].min(each / k).min(8) }, k]
            }
            // A thread turns its patch in registers. It takes whole cells, unless that would leave its
            // loads narrower than a word, and the lanes of a warp share their k.
            Index::Line => {
                let least = access.width.min(4 / bytes).clamp(1, each);
                let whole = cell.max(depth * WARP / threads).min(depth);
                // Where each k has a place of its own, and that is dear, it takes only a word's worth.
                let is_dear = access.runs[1] == 1 && access.coordinates > 0 && access.width >= 4;
                let k = if is_dear { (4 / bytes).clamp(1, cell) } else { whole }.min(each / least);
                [access.width.min(each / k).min(8), k]
            }
        };
        let (run, along_k) = (access.runs[1].min(patch[1]), depth / patch[1]);
        let (is_uniform, threads) = (access.runs[1] >= depth, [threads / along_k, along_k]);
        Self { layout, along: access.along, patch, run, is_uniform, threads }
    }

    pub fn groups(self) -> usize {
        self.layout.lines / (self.threads[0] * self.patch[0])
    }

    /// How many places of k a thread works out in each turn.
    pub fn runs(self) -> usize {
        self.patch[1] / self.run
    }

    /// The elements in one load.
    pub fn width(self) -> usize {
        if self.along == Index::Line { self.patch[0] } else { self.run }
    }

    /// Of one thread, in each turn.
    pub fn loads(self) -> usize {
        self.groups() * self.patch[0] * self.patch[1] / self.width()
    }

    /// The elements in one store to shared memory.
    fn store_width(self) -> usize {
        let ([lines, k], Layout { ty, cell, .. }) = (self.patch, self.layout);
        if k < cell { k } else { (lines * cell).min(WIDEST / ty.bytes()) }
    }

    pub fn stores(self) -> usize {
        self.loads() * self.width() / self.store_width()
    }

    /// The line and k at which each load of a group starts, within one run.
    fn starts(self) -> Vec<[usize; 2]> {
        match self.along {
            Index::Line => (0..self.run).map(|k| [0, k]).collect(),
            Index::K => (0..self.patch[0]).map(|line| [line, 0]).collect(),
        }
    }
}

pub struct Panel<'a, O> {
    operand: &'a O,
    share: Share,
    /// This thread's first k in a panel, and where its first element goes.
    k: Val,
    target: Array,
    groups: Vec<Place>,
    /// The registers of each load, by run and by group.
    held: Vec<Vec<Vec<Vec<Val>>>>,
}

impl<'a, O: Operand> Panel<'a, O> {
    /// The panel has the operand's lines from `first` on, of `lines` in all.
    pub fn new(operand: &'a O, share: Share, shared: Array, first: Val, lines: Val) -> Self {
        let Share { patch, threads, .. } = share;
        let (line, k) = match share.along {
            Index::Line => (thread() % threads[0], thread() / threads[0]),
            Index::K => (thread() / threads[1], thread() % threads[1]),
        };
        let (line, k) = (line * patch[0], k * patch[1]);
        // Lines past the end repeat the last ones, and their sums are dropped.
        let group = |group: usize| {
            let line = first + line + group * threads[0] * patch[0];
            let mut place = operand.place(Index::Line, line.min(lines - patch[0]));
            if share.is_uniform {
                place.offset = place.offset + operand.step(Index::K) * k;
            }
            place
        };
        let load = |_| operand.array().zeros(share.width());
        let loads = |_| share.starts().into_iter().map(load).collect();
        Self {
            operand,
            share,
            k,
            target: shared.at_byte(share.layout.offset(line, k)),
            groups: (0..share.groups()).map(group).collect(),
            held: (0..share.runs()).map(|_| (0..share.groups()).map(loads).collect()).collect(),
        }
    }

    /// Starts to load the panel that begins at `start`. Values of k from `end` on count as 0.
    pub fn fetch(&self, start: Val, end: Val) {
        let Self { operand, share, .. } = *self;
        let steps = [Index::Line, Index::K].map(|index| operand.step(index));
        let limits = operand.limits();
        for (run, held) in self.held.iter().enumerate() {
            // Otherwise the loads are left out only after the last turn.
            if !share.is_uniform || !limits.is_empty() {
                held.iter().flatten().flatten().for_each(|register| register.set(0));
            }
            let k = start + self.k + run * share.run;
            let placed = if share.is_uniform { start } else { k };
            when(placed.lt(end), || {
                let depth = operand.place(Index::K, placed);
                for (group, held) in self.groups.iter().zip(held) {
                    when_all(Place::conditions([group, &depth], &limits), || {
                        for ([line, deeper], held) in share.starts().into_iter().zip(held) {
                            // The first sum is the same in all lanes and turns.
                            let within = (steps[0] * line + steps[1] * deeper).to(Type::I64);
                            let at = operand.array().at_byte(within);
                            let at = at.at_byte(group.offset + depth.offset);
                            let indices = [group.index + line, k + deeper];
                            let loaded = operand.load(at, share.width(), indices);
                            held.iter().zip(loaded).for_each(|(held, new)| held.set(new));
                        }
                    });
                }
            });
        }
    }

    /// Stores what was fetched in shared memory.
    pub fn publish(&self) {
        let (share, ty) = (self.share, self.operand.array().ty);
        let mut pieces = Vec::new();
        for (run, groups) in self.held.iter().enumerate() {
            for (group, loads) in groups.iter().enumerate() {
                for (start, registers) in share.starts().into_iter().zip(loads) {
                    for index in 0..share.width() {
                        let corner = [group * share.threads[0] * share.patch[0], run * share.run];
                        let mut at = [corner[0] + start[0], corner[1] + start[1]];
                        at[share.along as usize] += index;
                        let offset = share.layout.offset(at[0], at[1]);
                        pieces.push((offset, Piece::of(registers, ty, index)));
                    }
                }
            }
        }
        pieces.sort_by_key(|&(offset, _)| offset);
        for store in pieces.chunks(share.store_width()) {
            let pieces: Vec<_> = store.iter().map(|&(_, piece)| piece).collect();
            self.target.at_byte(store[0].0).set_pieces(&pieces);
        }
    }
}
