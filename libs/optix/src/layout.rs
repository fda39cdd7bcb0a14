//! What the host writes to device memory, and kernels read.
//!
//! An acceleration structure is a [`Header`], then [`Node`]s with the root first, then a record for
//! each primitive. Its parts refer to each other by offset, so a copy of it is as good as itself.

use bytemuck::{Pod, Zeroable};

use crate::abi::{MotionOptions, Records};

/// A traversable handle is an address with one of these in its low bits. The numbers of the
/// transforms and the instance are those that programs get as a transform's type.
pub mod handle {
    pub const MASK: u64 = 15;
    pub const STRUCTURE: u64 = 0;
    pub const STATIC: u64 = 1;
    pub const MATRIX_MOTION: u64 = 2;
    pub const SRT_MOTION: u64 = 3;
    pub const INSTANCE: u64 = 4;
}

/// A *link* is an offset in a structure, with one of these in its low bits.
pub mod link {
    pub const MASK: u32 = 15;
    pub const NODE: u32 = 0;
    /// The tags from 1 to this are for that many triangles, one after another.
    pub const MOST_TRIANGLES: u32 = 4;
    pub const MOVING_TRIANGLE: u32 = 8;
    pub const CUSTOM: u32 = 9;
    pub const CURVE: u32 = 10;
    pub const INSTANCE: u32 = 11;
    pub const NOTHING: u32 = 12;
    /// Only on the traversal's stack, below the links of an instance's child.
    pub const LEAVE: u32 = 13;
    /// Only at the bottom of that stack.
    pub const END: u32 = 14;
}

/// A node's children.
pub const WIDTH: usize = 4;

/// The builder keeps each tree so shallow that traversing it never holds more links than this.
pub const MOST_PENDING: usize = 56;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 4],
    pub motion: MotionOptions,
    pub bounds: [[f32; 3]; 2],
    pub bytes: u64,
    pub nodes: u32,
    pub primitives: u32,
    /// The tag of its leaves' links; 1 for any that are triangles at rest.
    pub tag: u32,
    pub build_flags: u32,
    pub padding: [u32; 16],
}

impl Header {
    /// The last byte is the layout's version.
    pub const MAGIC: [u8; 4] = *b"zAS\x01";
}

/// The children's boxes, by axis and then by child. It fills a cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    pub centres: [[f32; WIDTH]; 3],
    pub half_sizes: [[f32; WIDTH]; 3],
    pub links: [u32; WIDTH],
    pub padding: [u32; WIDTH],
}

pub const ROOT: u32 = size_of::<Header>() as u32;

/// How a primitive is known to programs. A custom primitive's record is only this. A curve's
/// continues with a [`Segment`] for each motion key.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Label {
    pub primitive: u32,
    /// Among the SBT records of the structure's inputs.
    pub sbt_index: u32,
    /// The geometry's flags, [`HAS_CAPS`] and [`CONTINUES`].
    pub flags: u32,
    /// A curve's hit kind.
    pub kind: u32,
}

/// Each end of a curve's segment is closed by a disc, even where the strand goes on.
pub const HAS_CAPS: u32 = 1 << 8;
/// A linear segment starts where the primitive before it ends, and leaves their sphere to that one.
pub const CONTINUES: u32 = 1 << 9;

/// A triangle at one motion key is a row for each axis, so that a ray can load the axes in the order
/// that suits it. A row is the three vertices' coordinates, then a word of the [`Label`].
pub type Triangle = [[u32; 4]; 3];

/// Four Bézier points, each with its radius.
pub type Segment = [[f32; 4]; 4];

/// The first three rows of a matrix.
pub type Matrix = [[f32; 4]; 3];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Instance {
    pub inverse: Matrix,
    pub mask: u32,
    pub flags: u32,
    pub sbt_offset: u32,
    pub id: u32,
    pub child: u64,
    pub index: u32,
    pub padding: u32,
    pub transform: Matrix,
}

/// Hit kinds up to 127 are the program's own.
pub mod hit_kind {
    pub const FIRST_BUILT_IN: u32 = 0x80;
    pub const TRIANGLE_FRONT: u32 = 0xfe;
    pub const TRIANGLE_BACK: u32 = 0xff;

    pub const fn of_curve(primitive_type: u32) -> u32 {
        FIRST_BUILT_IN + 2 * (primitive_type - crate::abi::primitive::CUSTOM)
    }
}

/// The start of an SBT record: the ID of each program of its group, or 0.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct RecordHeader {
    /// The ray generation, miss or closest-hit program, or the direct callable.
    pub main: u64,
    pub any_hit: u64,
    pub intersection: u64,
    pub continuation: u64,
}

/// A launch's threads work in tiles, each of which is a block. A tile is a row or a square.
pub const TILE_THREADS: u32 = 64;

/// The parameter of a pipeline's kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Launch {
    /// The address of the ray generation record.
    pub record: u64,
    pub size: [u32; 3],
    /// The logarithm of a tile's width.
    pub tile_shift: u32,
    /// How many tiles there are along x and y.
    pub tiles: [u32; 2],
}

/// The rest of the SBT. It is a constant of the pipeline's module, so that any function can read it.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Tables {
    pub miss: Records,
    pub hit: Records,
    pub callables: Records,
}

pub const TABLES_SYMBOL: &str = "__zluda_optix_tables";
