//! Decoded instructions.

use crate::{Half, Mfma, Operand, Registers, ScalarOp, Trait, Type, VectorOp, sgpr};

#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    Scalar(Scalar),
    ScalarLoad(ScalarLoad),
    Vector(Vector),
    /// Two operations that read their sources before either writes.
    Dual(Vector, Vector),
    Ds(Ds),
    Flat(Flat),
    Buffer(Buffer),
    Image(Image),
    Cache(CacheControl),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// The mnemonic in the instruction's generation, as is every `name` here.
    pub name: &'static str,
    pub op: ScalarOp,
    pub result: Option<Operand>,
    pub sources: Vec<Operand>,
    /// `SIMM16` of SOPK and SOPP, or the message of `s_sendmsg_rtn`.
    pub immediate: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScalarLoad {
    pub name: &'static str,
    pub access: Access,
    pub result: Registers,
    /// An address in two registers, or a buffer descriptor in four.
    pub base: Registers,
    pub offset_register: u8,
    pub offset: i32,
    pub policy: Policy,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    /// Of a comparison, only what comes before the test.
    pub name: &'static str,
    pub op: Operation,
    pub encoding: Encoding,
    pub result: Option<Operand>,
    /// The scalar registers that get the comparison, carry or scale flag of each lane.
    pub mask_result: Option<Registers>,
    pub sources: Vec<Operand>,
    /// A 16-bit result clears the upper half of its register.
    pub clears_high: bool,
    pub clamp: bool,
    /// Multiplies the result by 1, 2, 4 or 0.5.
    pub output_modifier: u8,
    pub dpp: Option<Dpp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Alu(VectorOp),
    Compare(Compare),
    Mfma(Mfma),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// VOP1, VOP2 or VOPC.
    Short,
    /// VOP3 or VOP3SD.
    Long { has_short_form: bool },
    /// VOP3P. One bit per source says which half feeds the high result, and whether it is negated.
    Packed { select_high: u8, negate_high: u8 },
    /// VOP3P for an MFMA. Block `abid` of A stands for each group of `1 << cbsz` blocks, and `blgp`
    /// chooses a rearrangement of B's lanes.
    Matrix { cbsz: u8, abid: u8, blgp: u8 },
    /// Half of a VOPD.
    Dual,
    /// A short encoding with a second word.
    Sdwa(Sdwa),
    /// SOP1, SOP2 or SOPC: the scalar unit does the operation once, whatever EXEC is.
    Scalar,
}

/// Sub-dword addressing: the first two sources and the result are parts of their registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sdwa {
    pub sources: [Part; 2],
    pub sign_extend: [bool; 2],
    pub result: Part,
    pub unused: Unused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Byte(u8),
    Word(u8),
    Dword,
}

impl Part {
    /// In the order of their codes.
    pub(crate) const ALL: [Self; 7] = [
        Self::Byte(0),
        Self::Byte(1),
        Self::Byte(2),
        Self::Byte(3),
        Self::Word(0),
        Self::Word(1),
        Self::Dword,
    ];

    /// The lowest bit, and how many there are.
    pub fn bits(self) -> (u32, u32) {
        match self {
            Self::Byte(index) => (8 * u32::from(index), 8),
            Self::Word(index) => (16 * u32::from(index), 16),
            Self::Dword => (0, 32),
        }
    }
}

/// What becomes of the rest of a register whose [`Part`] gets a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unused {
    Pad,
    /// The bits above take the sign, and those below are zero.
    SignExtend,
    Preserve,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compare {
    pub test: Test,
    pub ty: Type,
    pub signed: bool,
    /// `v_cmpx`.
    pub writes_exec: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    /// True for the outcomes whose bits are set: less (1), equal (2), greater (4), unordered (8).
    Relation(u8),
    Class,
}

/// Data-parallel primitives: the first source comes from another lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dpp {
    pub pattern: Pattern,
    /// Reads lanes that EXEC has turned off.
    pub fetch_inactive: bool,
    /// A lane without a source reads zero, where otherwise it would not execute.
    pub bound_control: bool,
    pub row_mask: u8,
    pub bank_mask: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    /// Two bits for each lane of a quad.
    Quad(u8),
    /// Three bits for each of eight lanes (DPP8).
    Eight(u32),
    ShiftLeft(u8),
    ShiftRight(u8),
    RotateRight(u8),
    Mirror,
    HalfMirror,
    Share(u8),
    Xor(u8),
    /// The next three move values by one lane through a whole wave of 64, or from the last lane of a
    /// row or of a half to all of the next. They exist only on gfx9.
    WaveLeft {
        rotates: bool,
    },
    WaveRight {
        rotates: bool,
    },
    Broadcast(u8),
    /// CDNA's name for [`Self::Share`].
    RowBroadcast(u8),
}

/// The cache bits of a memory instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    pub scope: Scope,
    /// The bits as the assembler spells them. Those that are not set are empty.
    pub modifiers: [&'static str; 3],
}

/// The waves with which an access is coherent: it goes past the caches that they do not all share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    #[default]
    ComputeUnit,
    /// A shader engine or a part of one, which is enough for any workgroup.
    Engine,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CacheControl {
    pub name: &'static str,
    pub cache: Cache,
    pub policy: Policy,
}

/// What a [`CacheControl`] invalidates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cache {
    Vector0,
    Vector1,
    /// The vector caches that are not shared throughout the policy's scope.
    Vector,
    Scalar,
    /// The first-level cache, from the scalar unit.
    Scalar1,
    /// Nothing: it makes earlier stores reach the policy's scope.
    WriteBack,
    /// The cache that all of a die's compute units share.
    Level2,
}

/// What each lane of a memory instruction does at its address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub bytes: u8,
    /// The part of the data register.
    pub half: Half,
    pub direction: Direction,
}

impl Access {
    pub fn registers(self) -> u8 {
        self.bytes.div_ceil(4)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Load { signed: bool },
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Atomic {
    Swap,
    CompareSwap,
    Add,
    Sub,
    ReverseSub,
    ClampedSub,
    /// Subtracts unless the result would be negative.
    ConditionalSub,
    Increment,
    Decrement,
    Wrap,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
    MaskOr,
    FloatCompareSwap,
    FloatAdd,
    /// Adds two floats of this 16-bit type.
    PackedAdd(Type),
    FloatMin,
    FloatMax,
}

impl Atomic {
    /// How many values the operation takes from registers.
    pub fn operands(self) -> u8 {
        match self {
            Self::CompareSwap | Self::FloatCompareSwap | Self::MaskOr | Self::Wrap => 2,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DsOp {
    Single(Access),
    /// An atomic that returns the old value.
    Returning(Access),
    /// Two accesses, whose offsets count in this many elements.
    Pair(Access, u8),
    /// Addressed by M0 and the lane's number.
    ByLane(Access),
    Swizzle,
    Permute,
    BackwardPermute,
    Append,
    Consume,
    Nop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ds {
    pub name: &'static str,
    pub op: DsOp,
    pub result: Option<Registers>,
    pub address: Option<Registers>,
    /// A compare-and-swap's new value comes first.
    pub data: [Option<Registers>; 2],
    /// The encoding has `data` the other way round.
    pub reversed: bool,
    /// For a pair, one offset in each byte.
    pub offset: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Segment {
    Flat,
    Scratch,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flat {
    pub name: &'static str,
    pub segment: Segment,
    pub access: Access,
    pub result: Option<Registers>,
    pub data: Option<Registers>,
    pub vector_address: Option<Registers>,
    pub scalar_address: Option<Registers>,
    pub offset: i32,
    pub policy: Policy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BufferOp {
    Untyped(Access),
    /// Converts from or to the format in the descriptor. With `packed`, two components share a
    /// register.
    Formatted {
        store: bool,
        components: u8,
        packed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    pub name: &'static str,
    pub op: BufferOp,
    pub result: Option<Registers>,
    pub data: Option<Registers>,
    pub index: Option<u8>,
    pub vector_offset: Option<u8>,
    pub descriptor: Registers,
    pub scalar_offset: Operand,
    pub offset: u32,
    pub policy: Policy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ImageOp {
    Load,
    Store,
    Atomic(Atomic),
    Size,
    Sample,
    Gather,
}

/// Where an image instruction gets its mip level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Zero,
    /// From the last address register.
    Explicit,
    /// From derivatives, which come before the coordinates.
    Gradients,
    /// From the coordinates of the other lanes of the quad.
    Neighbours,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dimension {
    One,
    Two,
    Three,
    Cube,
    OneArray,
    TwoArray,
}

impl Dimension {
    /// The coordinates that are filtered.
    pub fn axes(self) -> usize {
        match self {
            Self::One | Self::OneArray => 1,
            Self::Two | Self::TwoArray | Self::Cube => 2,
            Self::Three => 3,
        }
    }

    /// The axes, and the layer or face if there is one.
    pub fn coordinates(self) -> usize {
        self.axes() + usize::from(matches!(self, Self::Cube | Self::OneArray | Self::TwoArray))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub name: &'static str,
    pub op: ImageOp,
    pub level: Level,
    pub dimension: Dimension,
    pub result: Option<Registers>,
    pub data: Option<Registers>,
    /// The vector registers of the address.
    pub address: Vec<u8>,
    /// Where in them each derivative, each coordinate and the level is.
    pub parts: Vec<(u8, Half)>,
    /// Coordinates and level have 16 bits (`a16`).
    pub short: bool,
    /// How many of the address registers the encoding names. The rest follow the last of those.
    pub listed: usize,
    /// On gfx9 the descriptor gives the dimension, and with it the length of the address.
    pub deferred: Option<Deferred>,
    pub descriptor: Registers,
    pub sampler: Option<Registers>,
    pub channel_mask: u8,
    pub unnormalized: bool,
    /// Two components share a register (`d16`).
    pub packed: bool,
    pub policy: Policy,
}

/// What an [`Image`] instruction is once its descriptor is known. Until then it has one dimension.
#[derive(Clone, Debug, PartialEq)]
pub struct Deferred {
    /// The address includes a layer (`da`).
    pub layered: bool,
    /// The instruction in each dimension for which it has the registers.
    pub forms: Vec<Image>,
}

impl Vector {
    pub fn special(&self) -> Option<Trait> {
        match self.op {
            Operation::Alu(op) => op.signature().special,
            Operation::Compare(_) => None,
            Operation::Mfma(_) => Some(Trait::Matrix),
        }
    }
}

impl Instruction {
    /// The part of its data register that a memory instruction uses.
    fn data_half(&self) -> Half {
        match self {
            Self::Ds(Ds { op: DsOp::Single(access), .. })
            | Self::Flat(Flat { access, .. })
            | Self::Buffer(Buffer { op: BufferOp::Untyped(access), .. }) => match access {
                Access { bytes: ..4, half: Half::Whole, direction: Direction::Store } => Half::Low,
                _ => access.half,
            },
            _ => Half::Whole,
        }
    }

    /// The operations of a vector ALU instruction; nothing for any other.
    pub fn vector_operations(&self) -> impl Iterator<Item = &Vector> {
        match self {
            Self::Vector(only) => [Some(only), None],
            Self::Dual(x, y) => [Some(x), Some(y)],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    /// The registers that the instruction names as inputs.
    pub fn reads(&self) -> Vec<Registers> {
        let single = |number| Registers::vector(number, 1);
        let data = |registers: Option<Registers>| registers.map(|data| data.only(self.data_half()));
        let registers = match self {
            Self::Scalar(scalar) => scalar.sources.iter().map(Operand::registers).collect(),
            Self::ScalarLoad(load) => {
                vec![Some(load.base), Some(Registers::scalar(load.offset_register, 1))]
            }
            Self::Vector(_) | Self::Dual(..) => self
                .vector_operations()
                .flat_map(|vector| &vector.sources)
                .map(Operand::registers)
                .collect(),
            Self::Ds(ds) => vec![ds.address, data(ds.data[0]), ds.data[1]],
            Self::Flat(flat) => vec![flat.vector_address, flat.scalar_address, data(flat.data)],
            Self::Buffer(buffer) => vec![
                data(buffer.data),
                buffer.index.map(single),
                buffer.vector_offset.map(single),
                Some(buffer.descriptor),
                buffer.scalar_offset.registers(),
            ],
            Self::Image(image) => {
                let address = image.address.iter().map(|&number| Some(single(number)));
                address.chain([image.data, Some(image.descriptor), image.sampler]).collect()
            }
            Self::Cache(_) => Vec::new(),
        };
        real_registers(registers)
    }

    /// The registers that the instruction names as outputs.
    pub fn writes(&self) -> Vec<Registers> {
        real_registers(match self {
            Self::Scalar(scalar) => vec![scalar.result.and_then(|result| result.registers())],
            Self::ScalarLoad(load) => vec![Some(load.result)],
            Self::Vector(_) | Self::Dual(..) => self
                .vector_operations()
                .flat_map(|vector| {
                    [vector.result.and_then(|result| result.registers()), vector.mask_result]
                })
                .collect(),
            Self::Ds(Ds { result, .. })
            | Self::Flat(Flat { result, .. })
            | Self::Buffer(Buffer { result, .. })
            | Self::Image(Image { result, .. }) => {
                vec![result.map(|result| result.only(self.data_half()))]
            }
            Self::Cache(_) => Vec::new(),
        })
    }
}

fn real_registers(registers: Vec<Option<Registers>>) -> Vec<Registers> {
    registers
        .into_iter()
        .flatten()
        .filter(|&registers| registers != Registers::scalar(sgpr::NULL, 1))
        .collect()
}
