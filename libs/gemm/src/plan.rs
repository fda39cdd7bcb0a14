//! Choosing how a product is shared among blocks and threads.

use kernel_builder::{WARP, constant_parameter};
use library_common::{Gpu, Type};

use crate::matrix_unit::{self, FRAGMENT};
use crate::panel::{Layout, Share};
use crate::{Access, Shape, Split, WIDEST, count};

/// All that a kernel's main loop is specialised for.
#[derive(Clone, Copy, Hash)]
pub struct Tiling {
    pub uses_matrix_unit: bool,
    /// The type of the sums.
    pub ty: Type,
    /// The warps, or without a matrix unit the threads, along the rows and along the columns.
    pub parts: [usize; 2],
    pub shares: [Share; 2],
}
constant_parameter!(Tiling);

/// A tile, its parts, and the cells of a line in a panel.
type Choice = ([usize; 2], [usize; 2], usize);

const FOR_MATRIX_UNITS: &[Choice] = &[
    ([128, 128], [2, 2], 4),
    ([256, 64], [4, 1], 4),
    ([64, 256], [1, 4], 4),
    ([128, 128], [2, 4], 4),
    ([128, 64], [2, 2], 4),
    ([64, 128], [2, 2], 4),
    ([64, 64], [2, 2], 4),
    ([128, 32], [4, 1], 8),
    ([32, 128], [1, 4], 8),
    ([32, 32], [2, 2], 8),
    ([64, 16], [4, 1], 8),
    ([16, 64], [1, 4], 8),
    ([32, 32], [2, 2], 4),
];

const FOR_LANES: &[Choice] = &[
    ([128, 128], [16, 16], 16),
    ([128, 64], [16, 8], 16),
    ([64, 128], [8, 16], 16),
    ([128, 64], [16, 16], 16),
    ([64, 128], [16, 16], 16),
    ([64, 64], [16, 16], 16),
    ([128, 32], [32, 8], 16),
    ([32, 128], [8, 32], 16),
    ([128, 16], [32, 4], 16),
    ([16, 128], [4, 32], 16),
    ([32, 32], [16, 16], 16),
    ([16, 16], [16, 16], 16),
];

impl Tiling {
    fn new(gpu: Gpu, ty: Type, accesses: [Access; 2]) -> impl Iterator<Item = Self> {
        let given = Some(accesses[0].ty).filter(|&first| first == accesses[1].ty);
        let given = given.filter(|given| given.wide() == ty).unwrap_or(ty);
        let uses_matrix_unit = gpu.has_matrix_unit_for(given);
        let (choices, shared, cell) = match given {
            _ if uses_matrix_unit => (FOR_MATRIX_UNITS, given, WIDEST / given.bytes()),
            Type::F16 | Type::I8 => (FOR_LANES, given, 4 / given.bytes()),
            _ => (FOR_LANES, ty, 1),
        };
        choices.iter().map(move |&(tile, parts, cells)| {
            let threads = parts[0] * parts[1] * if uses_matrix_unit { WARP } else { 1 };
            let shares = [0, 1].map(|side| {
                let layout = Layout { ty: shared, lines: tile[side], depth: cells * cell, cell };
                Share::new(accesses[side], layout, threads)
            });
            Self { uses_matrix_unit, ty, parts, shares }
        })
    }

    pub fn tile(self) -> [usize; 2] {
        self.shares.map(|share| share.layout.lines)
    }

    /// The rows and columns of one warp or thread.
    pub fn part(self) -> [usize; 2] {
        [0, 1].map(|side| self.tile()[side] / self.parts[side])
    }

    pub fn depth(self) -> usize {
        self.shares[0].layout.depth
    }

    pub fn threads(self) -> usize {
        self.parts[0] * self.parts[1] * if self.uses_matrix_unit { WARP } else { 1 }
    }

    pub fn tiles(self, shape: Shape) -> [i64; 2] {
        [0, 1].map(|side| count(shape.size[side], self.tile()[side]))
    }

    pub fn shared_bytes(self) -> usize {
        let staging = if self.uses_matrix_unit { matrix_unit::staging_bytes(self) } else { 0 };
        staging.max(self.shares.iter().map(|share| share.layout.bytes()).sum())
    }

    /// Of one thread, in words.
    fn sums(self) -> usize {
        self.tile()[0] * self.tile()[1] / self.threads() * self.ty.bytes() / 4
    }

    /// Roughly how many vector registers the main loop needs.
    fn registers(self, accesses: [Access; 2]) -> usize {
        let [rows, columns] = self.part();
        let factors = match self.uses_matrix_unit {
            true => 8 * (rows / FRAGMENT + 2),
            false => 2 * (rows + columns) * self.ty.bytes() / 4,
        };
        let of_panel = |(share, access): (&Share, Access)| {
            share.loads() * (share.width() * access.ty.bytes()).div_ceil(4)
                + share.groups() * (1 + access.coordinates)
        };
        20 + self.sums() + factors + self.shares.iter().zip(accesses).map(of_panel).sum::<usize>()
    }

    /// Roughly how many cycles of its SIMD a warp takes for one turn.
    fn turn(self, accesses: [Access; 2]) -> usize {
        let ([rows, columns], depth) = (self.part(), self.depth());
        let arithmetic = if self.uses_matrix_unit {
            let [rows, columns, steps] = [rows, columns, depth].map(|size| size / FRAGMENT);
            steps * (32 * rows * columns + 6 * (rows + columns))
        } else {
            // In eighths of a cycle. Multiply-adds in f32 mostly issue in pairs.
            let Layout { ty, cell, .. } = self.shares[0].layout;
            let each = match ty {
                Type::F64 => 128,
                Type::C64 => 512,
                Type::C32 => 24,
                Type::F32 => 5,
                _ => 8,
            };
            // Two SIMDs share a port of shared memory, which moves a word for each lane in a cycle.
            let reading = 2 * (rows + columns) * self.ty.bytes() / 4;
            depth / cell * ((each * rows * columns / 8).max(reading) + reading / 4)
        };
        let of_panel = |(share, access): (&Share, Access)| {
            let place = if share.is_uniform { 0 } else { 2 + 16 * access.coordinates };
            let places = share.runs() * (place + 3 * access.coordinates * share.groups());
            3 * share.loads() + 2 * share.stores() + places
        };
        30 + arithmetic + self.shares.iter().zip(accesses).map(of_panel).sum::<usize>()
    }
}

/// A thread's most registers, and those of a SIMD's lane.
const REGISTERS: [usize; 2] = [248, 1536];

/// The shared memory of a processor.
const SHARED_BYTES: usize = 128 << 10;

/// The bytes that a processor gets from the last caches in a cycle.
const BANDWIDTH: f64 = 32.0;

/// The cycles for a load to arrive, for a turn's exchange through shared memory, and for a launch.
const LATENCIES: [f64; 3] = [400.0, 150.0, 2500.0];

/// The tiling and the number of slices that seem quickest. The figures are RDNA 3's, and only rank them.
pub fn choose(gpu: Gpu, shape: Shape, accesses: [Access; 2]) -> (Tiling, i64) {
    let [load, exchange, launch] = LATENCIES;
    let Shape { size: [m, n, k], batches, ty, .. } = shape;
    let processors = gpu.processors as f64;
    let sum_bytes = m as f64 * n as f64 * batches as f64 * ty.bytes() as f64;
    let options = |tiling: Tiling| {
        let ([down, across], registers) = (tiling.tiles(shape), tiling.registers(accesses));
        let (tiles, turns) =
            (down as f64 * across as f64 * batches as f64, count(k, tiling.depth()));
        let warps = tiling.threads() / WARP / 4;
        let resident = (REGISTERS[1] / registers / warps).min(SHARED_BYTES / tiling.shared_bytes());
        let turn = (warps * tiling.turn(accesses)) as f64;
        let bytes = (tiling.tile()[0] + tiling.tile()[1]) * tiling.depth() * accesses[0].ty.bytes();
        let ends = (warps * (150 + 8 * tiling.sums())) as f64;
        let cycles = move |slices: i64| {
            let turns = count(turns, slices as usize) as f64;
            let blocks = (tiles * slices as f64 / processors).ceil();
            // Blocks of uneven length leave some processor with about one more.
            let busy = (blocks + f64::from(shape.is_uneven))
                * (turns * turn.max(bytes as f64 / BANDWIDTH / 2.0) + ends);
            let alone = turns * (turn.max(load) + exchange) + ends + 2.0 * load;
            let adding = launch + 2.0 * slices as f64 * sum_bytes / processors / BANDWIDTH;
            let waiting = (blocks / resident.max(1) as f64).ceil() * alone;
            busy.max(waiting) + 0.1 * waiting + if slices > 1 { adding } else { 0.0 }
        };
        // More slices are tried only to give each processor this many blocks.
        let most = Split::most(shape).min(turns);
        let slices = [0.0, 0.5, 1.0, 2.0, 3.0, 4.0].map(|each| {
            let slices = ((each * processors / tiles) as i64).clamp(1, most);
            count(turns, count(turns, slices as usize) as usize)
        });
        slices.map(|slices| (cycles(slices), tiling, slices))
    };
    let fits = |tiling: &Tiling| {
        // Deep panels take many more registers than the estimate, so flat tiles are kept for flat results.
        let is_needlessly_flat = match tiling.tile() {
            [32, 128] => tiling.uses_matrix_unit && m >= 128,
            [128, 32] => tiling.uses_matrix_unit && n >= 128,
            _ => false,
        };
        tiling.registers(accesses) <= REGISTERS[0]
            && tiling.shared_bytes() <= 48 << 10
            && !is_needlessly_flat
    };
    let options = Tiling::new(gpu, ty, accesses).filter(fits).flat_map(options);
    let best = options.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the last choices always fit");
    (best.1, best.2)
}
