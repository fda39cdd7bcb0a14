//! What instructions do.

use super::{Matrix, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// These bits, in every element.
    Constant(u64),
    Argument(u32),
    /// The address of an element of [`Module::shared`](super::Module::shared).
    Shared(u32),
    /// The address of the address table.
    AddressTable,
    /// The address of memory that lasts as long as the call.
    Slot {
        size: u32,
        align: u32,
    },

    /// A parameter of a block.
    Parameter,
    Get(Var),
    Set(Var),

    Binary(Binary),
    Negate,
    Compare(Comparison),
    Cast(Cast),
    Select,
    Extract(u8),
    Insert(u8),
    /// These two take the index last.
    ExtractAt,
    InsertAt,
    /// A pointer plus a number of bytes.
    Offset,
    /// Floating-point arithmetic under a mode of its own, which keeps denormals.
    InMode(ModeOp, Rounding),
    /// Turns a denormal into a zero of the same sign. It is `implied` if the arithmetic beside it
    /// does that anyway in a kernel that flushes.
    Flush {
        implied: bool,
    },
    /// Its argument, about which LLVM may assume nothing.
    Opaque,
    /// The same, but LLVM may move, merge and remove it.
    Unanalysed,
    /// The same, but LLVM may not move it, nor so its argument, to where other lanes are active.
    Pinned,
    /// The address of the hidden argument with this index.
    Hidden(u32),

    /// Takes a size in bytes, and lasts until the call ends or the stack is restored.
    Allocate {
        align: u32,
    },
    Load(Access),
    /// Takes the address, then the value.
    Store(Access),
    /// Takes the address, then one value or the two of a compare-and-swap. Gives the old value.
    Atomic(Atomic, Access),
    Fence(Ordering, Scope),

    Intrinsic(Intrinsic),
    /// Calls an element of [`Module::functions`](super::Module::functions).
    Call(u32),
    /// Takes a member mask, then the operands. The lanes in the mask meet here.
    Warp(Warp),
    Matrix(Matrix),
}

impl Op {
    /// Whether the value belongs to no block, and so is available everywhere.
    pub fn is_placeless(self) -> bool {
        matches!(
            self,
            Self::Constant(_)
                | Self::Argument(_)
                | Self::Shared(_)
                | Self::AddressTable
                | Self::Slot { .. }
        )
    }

    pub fn reads_memory(self) -> bool {
        matches!(
            self,
            Self::Load(_) | Self::Matrix(Matrix::Tile { .. } | Matrix::LoadFactor { .. })
        )
    }

    /// Whether the instruction must stay even if its result is not used.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(access) => access.volatile || access.ordering != Ordering::Weak,
            Self::Intrinsic(intrinsic) => intrinsic.effect() == Effect::Other,
            Self::Set(_)
            | Self::Store(_)
            | Self::Atomic(..)
            | Self::Fence(..)
            | Self::Call(_)
            | Self::Warp(_) => true,
            _ => false,
        }
    }
}

/// Declares an enumeration whose variants LLVM spells as given.
macro_rules! spelled {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $spelling:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub fn spelling(self) -> &'static str {
                match self { $(Self::$variant => $spelling,)* }
            }
        }
    )*};
}

spelled! {
    /// As in LLVM: a shift must be by less than the width, and a division must not overflow.
    Binary {
        Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem",
        And "and", Or "or", Xor "xor", Shl "shl", LShr "lshr", AShr "ashr",
        FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv",
    }
    Comparison {
        Eq "icmp eq", Ne "icmp ne",
        ULt "icmp ult", ULe "icmp ule", UGt "icmp ugt", UGe "icmp uge",
        SLt "icmp slt", SLe "icmp sle", SGt "icmp sgt", SGe "icmp sge",
        FEq "fcmp oeq", FNe "fcmp one", FLt "fcmp olt", FLe "fcmp ole", FGt "fcmp ogt",
        FGe "fcmp oge", FEqU "fcmp ueq", FNeU "fcmp une", FLtU "fcmp ult", FLeU "fcmp ule",
        FGtU "fcmp ugt", FGeU "fcmp uge", Ordered "fcmp ord", Unordered "fcmp uno",
    }
    Cast {
        Truncate "trunc", ZeroExtend "zext", SignExtend "sext", Bits "bitcast",
        FloatNarrow "fptrunc", FloatWiden "fpext", FromUnsigned "uitofp", FromSigned "sitofp",
        ToSigned "fptosi", ToUnsigned "fptoui",
        ToAddress "ptrtoint", ToPointer "inttoptr", ToSpace "addrspacecast",
    }
    Atomic {
        Exchange "xchg", Add "add", Sub "sub", And "and", Or "or", Xor "xor",
        SMin "min", SMax "max", UMin "umin", UMax "umax",
        Increment "uinc_wrap", Decrement "udec_wrap", FAdd "fadd", CompareSwap "cmpxchg",
    }
    Ordering {
        Weak "", Relaxed "monotonic", Acquire "acquire", Release "release",
        AcquireRelease "acq_rel", Sequential "seq_cst",
    }
    Scope {
        Warp "syncscope(\"wavefront\") ", Block "syncscope(\"workgroup\") ",
        Device "syncscope(\"agent\") ", System "",
    }
}

impl Binary {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv)
    }
}

impl Comparison {
    pub fn is_float(self) -> bool {
        self.spelling().starts_with('f')
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModeOp {
    Add,
    Mul,
    Fma,
    /// From single to double precision.
    Widen,
    /// From double to single precision.
    Narrow,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// In bytes. 0 stands for the size of the value.
    pub align: u8,
    pub ordering: Ordering,
    pub scope: Scope,
    pub volatile: bool,
    /// The memory does not change while the kernel runs.
    pub invariant: bool,
}

impl Access {
    pub const PLAIN: Self = Self::atomic(Ordering::Weak, Scope::System);
    pub const VOLATILE: Self = Self { volatile: true, ..Self::PLAIN };
    pub const INVARIANT: Self = Self { invariant: true, ..Self::PLAIN };

    pub const fn atomic(ordering: Ordering, scope: Scope) -> Self {
        Self { align: 0, ordering, scope, volatile: false, invariant: false }
    }

    pub fn aligned(self, bytes: u32) -> Self {
        Self { align: bytes.min(32) as u8, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warp {
    /// Orders the members' memory accesses.
    Sync,
    /// The members whose predicate is true.
    Ballot,
    /// Takes the value, then operands `b` and `c` of `shfl`.
    Shuffle(Shuffle),
    /// The members that hold the same value.
    Match,
    Reduce(Reduction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Add,
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It reads other lanes, or depends on which are active.
    Lanes,
    Other,
}

macro_rules! intrinsics {
    ($($effect:ident { $($variant:ident $name:literal $arity:literal,)* })*) => {
        /// LLVM's intrinsics.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic { $($($variant,)*)* }

        impl Intrinsic {
            /// `$r` stands for the result's type, and `$0` for that argument's.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            pub fn arity(self) -> usize {
                match self { $($(Self::$variant => $arity,)*)* }
            }

            pub fn effect(self) -> Effect {
                match self { $($(Self::$variant)|* => Effect::$effect,)* }
            }
        }
    };
}

// Names that gained a type suffix in LLVM 19 are written without it, which every version reads.
intrinsics! {
    None {
        Abs "llvm.abs.$r" 2,
        SMin "llvm.smin.$r" 2,
        SMax "llvm.smax.$r" 2,
        UMin "llvm.umin.$r" 2,
        UMax "llvm.umax.$r" 2,
        SaturatingAdd "llvm.sadd.sat.$r" 2,
        SaturatingSub "llvm.ssub.sat.$r" 2,
        CountOnes "llvm.ctpop.$r" 1,
        LeadingZeros "llvm.ctlz.$r" 2,
        TrailingZeros "llvm.cttz.$r" 2,
        ReverseBits "llvm.bitreverse.$r" 1,
        FunnelLeft "llvm.fshl.$r" 3,
        FunnelRight "llvm.fshr.$r" 3,
        PermuteBytes "llvm.amdgcn.perm" 3,
        UnsignedDot4 "llvm.amdgcn.udot4" 4,
        SignedDot4 "llvm.amdgcn.sdot4" 4,
        MixedDot4 "llvm.amdgcn.sudot4" 6,

        FAbs "llvm.fabs.$r" 1,
        CopySign "llvm.copysign.$r" 2,
        IsClass "llvm.is.fpclass.$0" 2,
        Canonicalize "llvm.canonicalize.$r" 1,
        Fma "llvm.fma.$r" 3,
        FMin "llvm.minnum.$r" 2,
        FMax "llvm.maxnum.$r" 2,
        Sqrt "llvm.sqrt.$r" 1,
        RoundEven "llvm.roundeven.$r" 1,
        RoundToZero "llvm.trunc.$r" 1,
        Floor "llvm.floor.$r" 1,
        Ceiling "llvm.ceil.$r" 1,
        ToSigned "llvm.fptosi.sat.$r.$0" 1,
        ToUnsigned "llvm.fptoui.sat.$r.$0" 1,
        Scale "llvm.ldexp.$r.i32" 2,
        Mantissa "llvm.amdgcn.frexp.mant.$r" 1,
        Exponent "llvm.amdgcn.frexp.exp.i32.$0" 1,
        NativeReciprocal "llvm.amdgcn.rcp.$r" 1,
        NativeSqrt "llvm.amdgcn.sqrt.$r" 1,
        NativeRsqrt "llvm.amdgcn.rsq.$r" 1,
        NativeExp2 "llvm.amdgcn.exp2.$r" 1,
        NativeLog2 "llvm.amdgcn.log.$r" 1,
        NativeSin "llvm.amdgcn.sin.$r" 1,
        NativeCos "llvm.amdgcn.cos.$r" 1,

        ThreadX "llvm.amdgcn.workitem.id.x" 0,
        ThreadY "llvm.amdgcn.workitem.id.y" 0,
        ThreadZ "llvm.amdgcn.workitem.id.z" 0,
        BlockX "llvm.amdgcn.workgroup.id.x" 0,
        BlockY "llvm.amdgcn.workgroup.id.y" 0,
        BlockZ "llvm.amdgcn.workgroup.id.z" 0,
        DispatchId "llvm.amdgcn.dispatch.id" 0,
        DispatchPacket "llvm.amdgcn.dispatch.ptr" 0,
        ImplicitArguments "llvm.amdgcn.implicitarg.ptr" 0,
        LanesBelow "llvm.amdgcn.mbcnt.lo" 2,
        Sample1d "llvm.amdgcn.image.sample.lz.1d.v4f32.f32" 7,
        Sample2d "llvm.amdgcn.image.sample.lz.2d.v4f32.f32" 8,
        Sample3d "llvm.amdgcn.image.sample.lz.3d.v4f32.f32" 9,
        Sample1dArray "llvm.amdgcn.image.sample.lz.1darray.v4f32.f32" 8,
        Sample2dArray "llvm.amdgcn.image.sample.lz.2darray.v4f32.f32" 9,
        Footprint2d "llvm.amdgcn.image.gather4.lz.2d.v4f32.f32" 8,
        Footprint2dArray "llvm.amdgcn.image.gather4.lz.2darray.v4f32.f32" 9,
        FetchLinear "llvm.amdgcn.struct.buffer.load.format.v4f32" 5,
        IsShared "llvm.amdgcn.is.shared" 1,
        IsPrivate "llvm.amdgcn.is.private" 1,
    }
    Lanes {
        Ballot "llvm.amdgcn.ballot.i32" 1,
        ReadLane "llvm.amdgcn.readlane" 2,
        ReadFirstLane "llvm.amdgcn.readfirstlane" 1,
        Gather "llvm.amdgcn.ds.bpermute" 2,
        Dpp "llvm.amdgcn.update.dpp.i32" 6,
        PermuteRow "llvm.amdgcn.permlane16" 6,
        PermuteOtherRow "llvm.amdgcn.permlanex16" 6,
        HalfProduct "llvm.amdgcn.wmma.f32.16x16x16.f16.$r.$0" 3,
        BfloatProduct "llvm.amdgcn.wmma.f32.16x16x16.bf16.$r.$0" 3,
        ByteProduct "llvm.amdgcn.wmma.i32.16x16x16.iu8.$r.v4i32" 6,
    }
    Other {
        Barrier "llvm.amdgcn.s.barrier" 0,
        WaveBarrier "llvm.amdgcn.wave.barrier" 0,
        Read1d "llvm.amdgcn.image.load.1d.v4f32.i32" 5,
        Read2d "llvm.amdgcn.image.load.2d.v4f32.i32" 6,
        Read3d "llvm.amdgcn.image.load.3d.v4f32.i32" 7,
        Read1dArray "llvm.amdgcn.image.load.1darray.v4f32.i32" 6,
        Read2dArray "llvm.amdgcn.image.load.2darray.v4f32.i32" 7,
        Write1d "llvm.amdgcn.image.store.1d.v4f32.i32" 6,
        Write2d "llvm.amdgcn.image.store.2d.v4f32.i32" 7,
        Write3d "llvm.amdgcn.image.store.3d.v4f32.i32" 8,
        Write1dArray "llvm.amdgcn.image.store.1darray.v4f32.i32" 7,
        Write2dArray "llvm.amdgcn.image.store.2darray.v4f32.i32" 8,
        Swap1d "llvm.amdgcn.image.atomic.cmpswap.1d.$r.i32" 6,
        Swap2d "llvm.amdgcn.image.atomic.cmpswap.2d.$r.i32" 7,
        Swap3d "llvm.amdgcn.image.atomic.cmpswap.3d.$r.i32" 8,
        Swap1dArray "llvm.amdgcn.image.atomic.cmpswap.1darray.$r.i32" 7,
        Swap2dArray "llvm.amdgcn.image.atomic.cmpswap.2darray.$r.i32" 8,
        Sleep "llvm.amdgcn.s.sleep" 1,
        RealTime "llvm.amdgcn.s.memrealtime" 0,
        Message "llvm.amdgcn.s.sendmsg.rtn.i64" 1,
        SaveStack "llvm.stacksave.p5" 0,
        RestoreStack "llvm.stackrestore.p5" 1,
    }
}

/// Masks for [`Intrinsic::IsClass`].
pub mod class {
    pub const NAN: u32 = 0x003;
    pub const INFINITE: u32 = 0x204;
    pub const NORMAL: u32 = 0x108;
    pub const SUBNORMAL: u32 = 0x090;
    pub const ZERO: u32 = 0x060;
    pub const FINITE: u32 = NORMAL | SUBNORMAL | ZERO;
}
