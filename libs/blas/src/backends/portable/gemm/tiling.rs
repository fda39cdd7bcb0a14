//! How a result is shared among blocks.

use kernel_builder::{Grid, Val, block};

pub fn grid(blocks: i64, batches: i64) -> Grid {
    Grid([blocks, batches.min(65535), 1])
}

pub fn tiles(size: i64, tile: usize) -> i64 {
    (size + tile as i64 - 1) / tile as i64
}

/// The first row and column of this block's tile.
pub fn corner(rows: Val, tile: [usize; 2]) -> [Val; 2] {
    let row_tiles = (rows + (tile[0] - 1)) / tile[0];
    [block(0) % row_tiles * tile[0], block(0) / row_tiles * tile[1]]
}
