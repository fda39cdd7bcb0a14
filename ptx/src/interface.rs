//! What the driver knows about a program and its compiled kernels, without reading PTX.

use serde::{Deserialize, Serialize};

/// Everything a program exposes. Producing it parses no function body.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub references: Vec<Reference>,
}

/// An index into [`Interface::kernels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelId(pub u32);

/// An index into [`Interface::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VariableId(pub u32);

/// An index into [`Interface::references`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReferenceId(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// What PTX takes for its address, by which a kernel launches it. Later kernels have greater ones.
    pub address: u64,
    pub parameters: Vec<Parameter>,
    /// The number in the `.target` of the kernel's module, such as 80.
    pub ptx_target: u32,
    /// `.maxntid`
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
}

impl Kernel {
    /// The size of the parameter block, without tail padding.
    pub fn parameter_bytes(&self) -> u32 {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

/// A parameter's place in the parameter block, laid out as CUDA does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// A variable whose memory the driver owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub storage: Storage,
    pub size: u64,
    pub align: u32,
    /// The first bytes of the initial value. The rest is zero.
    pub bytes: Vec<u8>,
    /// Addresses to write over `bytes`.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    Global,
    Const,
    Managed,
    /// Not allocated per module: its address is the context's device runtime block.
    Runtime,
}

/// Stores `size` bytes of `(address of target + addend) >> shift` at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u64,
    pub size: u8,
    pub shift: u8,
    pub target: VariableId,
    pub addend: i64,
}

/// A module-scope `.texref`, `.surfref` or `.samplerref`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub kind: ReferenceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReferenceKind {
    Texture,
    Surface,
    Sampler,
}

/// The table through which a kernel finds its variables. It has bytes in the code object's file,
/// which the driver fills before loading, and is absent when [`Abi::addresses`] is empty.
pub const ADDRESS_TABLE_SYMBOL: &str = "__zluda_addresses";

/// The shared memory that the hardware can give a block.
pub const LDS_BYTES: u32 = 64 << 10;
/// The part of a slab that comes before its shared memory.
pub const SLAB_HEADER_BYTES: u32 = 256;

/// The largest block whose warps can each have a wave of 64.
pub const MOST_SEPARATE_THREADS: u32 = 512;

/// How to load and launch one compiled kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Abi {
    /// The kernel's symbol in the code object.
    pub symbol: String,
    /// The variable whose address belongs in each 8-byte slot of [`ADDRESS_TABLE_SYMBOL`].
    pub addresses: Vec<VariableId>,
    /// Arguments of 8 bytes each that follow the parameter block, from its 8-aligned end.
    pub hidden: Vec<Hidden>,
    /// The `.shared` bytes that the PTX declares, less dynamic shared memory.
    pub shared_bytes: u32,
    /// Shared memory past [`LDS_BYTES`] is in a slab, and its dynamic part starts at this offset. The
    /// dispatch must ask for all the LDS.
    pub dynamic_shared_start: Option<u32>,
    /// The offsets of the parameters that must point into the device's own memory. A launch in which
    /// one does not needs [`Variant::has_host_atomics`](crate::Variant::has_host_atomics).
    pub atomic_parameters: Vec<u16>,
    /// The code tests no alignment that follows from these. A launch that breaks one needs
    /// [`Variant::checks_alignment`](crate::Variant::checks_alignment).
    pub aligned_parameters: Vec<AlignedParameter>,
    /// The kernel may call the device runtime: print, assert, trap or allocate.
    pub uses_runtime: bool,
    /// The kernel may call `malloc` or `free`, so the context needs its heap.
    pub uses_heap: bool,
    /// The code is right only for blocks whose width is a multiple of 32. Others need
    /// [`Variant::any_block_shape`](crate::Variant::any_block_shape).
    pub needs_rows: bool,
    /// The code has a stack of a fixed size, which follows
    /// [`Variant::stack_limit`](crate::Variant::stack_limit).
    pub uses_stack: bool,
    /// The code recurses on the stack that HIP gives it.
    pub recurses: bool,
    /// Where it gets the textures that it samples. Those that the hardware cannot sample need
    /// [`Variant::samples_in_code`](crate::Variant::samples_in_code).
    pub textures: Vec<TextureSource>,
    /// It loads from a surface, or stores to one.
    pub uses_surfaces: bool,
    /// Some of its lanes take turns, because they could not be proven right in lockstep.
    pub is_scheduled: bool,
    /// Each warp has a wave of 64 to itself, so the dispatch has a row of 64 work-items for each.
    /// A block of more than [`MOST_SEPARATE_THREADS`] needs [`Mapping::Paired`](crate::Mapping).
    pub separates_warps: bool,
    /// It is short and has no loop or call, so a thread soon ends whatever others do.
    pub is_brief: bool,
    /// In a [stand-in](crate::Variant::is_stand_in), the local memory that the real kernel declares.
    pub declared_local_bytes: u32,
}

/// Says that the bits of `mask` are zero in the byte at `offset` of the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlignedParameter {
    pub offset: u16,
    pub mask: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hidden {
    /// With [`Variant::sliced_grid`](crate::Variant::sliced_grid): this slice's first block in x
    /// (low half) and the whole grid's size in x (high half).
    GridSlice,
    /// The address of a cooperative launch's zeroed workspace, or 0 in any other launch.
    GridWorkspace,
    /// The number of the device's multiprocessors.
    Processors,
    /// The bytes of dynamic shared memory.
    DynamicSharedBytes,
    /// The bytes of static and dynamic shared memory.
    TotalSharedBytes,
    /// The address of the pool of slabs. Each starts with a word that is 0 while it is free.
    Slabs,
    /// The number of slabs, which is a power of two (low half), and the bytes of each (high half).
    SlabShape,
    /// The address of the word in which a kernel reports a misaligned access.
    MisalignmentRecord,
    /// What the kernel calls itself there.
    KernelNumber,
    /// The texture or surface object that stands for a reference at this launch.
    Reference(ReferenceId),
    /// The address through which the grid asks for launches of kernels.
    KernelSender,
    /// The address through which the kernels of a graph ask for launches of graphs.
    GraphSender,
    /// The executable graph that the kernel is part of, if kernels may launch it, or 0.
    CurrentGraph,
    /// With [`Abi::separates_warps`]: the block's three sizes, in 16 bits each.
    BlockSizes,
    /// The length of a tick of the real-time counter, in 256ths of 10 nanoseconds.
    TickLength,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextureSource {
    /// An object at this place in the parameter block.
    Parameter {
        offset: u32,
    },
    Reference(ReferenceId),
    Unknown,
}

/// A part of sampling in code that not every texture needs.
#[derive(Clone, Copy)]
pub enum Need {
    /// Reading the texels of a buffer.
    Rows = 1,
    /// Reading those of an image.
    Images = 2,
    Srgb = 4,
    /// Wrapping or mirroring.
    Repeat = 8,
    Filter = 16,
}

/// A bit for each [`Need`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs(pub u8);

impl Needs {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, need: Need) -> bool {
        self.0 & need as u8 != 0
    }
}

/// What a texture or surface object points to. The driver writes one for each mipmap level, in a
/// row, and kernels read them. Users' code objects hold the fields' offsets, so those must not change.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TextureRecord {
    /// The hardware's descriptor of an image, or in the first four words of a buffer.
    pub image: [u32; 8],
    /// The bits of the four channels beyond the border.
    pub border: [u32; 4],
    /// The hardware's descriptor.
    pub sampler: [u32; 4],
    /// With [`TextureFlag::Rows`], the texels from one row to the next.
    pub pitch: u32,
    pub unused: [u32; 3],
    pub levels: u32,
    /// 1 to blend two levels, or 0.
    pub blends_levels: u32,
    pub level_bias: f32,
    pub lowest_level: f32,
    pub highest_level: f32,
    pub width: u32,
    pub height: u32,
    /// Or the number of layers, or of a cubemap's cubes.
    pub depth: u32,
    /// A bit for each [`TextureFlag`].
    pub flags: u32,
    pub texel_bytes: u32,
    pub channels: u32,
    /// A `CUarray_format`.
    pub format: u32,
}

/// The bits of [`TextureRecord::flags`]. The first two are CUDA's `CU_TRSF_` flags.
#[derive(Clone, Copy)]
pub enum TextureFlag {
    ReadsIntegers = 0x1,
    Normalized = 0x2,
    LinearMemory = 0x100,
    Layered = 0x200,
    Surface = 0x400,
    Cube = 0x800,
    /// The hardware cannot sample it. The flags below come only with this one.
    SampledInCode = 0x1000,
    /// It is pitched memory, or an array that is kept as such, described as one buffer.
    Rows = 0x2000,
    Seamless = 0x4000,
    /// Its descriptor leaves out the conversion from sRGB.
    SrgbInCode = 0x8000,
}

/// The generation whose manual gives the fields of [`TextureRecord::image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorLayout {
    Gcn3,
    Gcn5,
    Rdna1,
    Rdna2,
    Rdna3,
    Rdna4,
}

/// How much of a texture look-up a GPU does itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageSupport {
    /// Every texture has [`TextureFlag::Rows`], and a surface is the memory that its buffer describes.
    None,
    /// It samples only images that have neither depth nor layers, and does not gather.
    Planes,
    Sampling,
}
