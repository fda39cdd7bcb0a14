//! What instructions do.

use super::{Effect, FuncId, Intrinsic, Lanes, Matrix, SharedId, Var, Warp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// These bits, in every element.
    Constant(u64),
    Argument(u32),
    /// The address of an element of [`Module::shared`](super::Module::shared).
    Shared(SharedId),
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
    /// A copy that LLVM must keep where it is, and about whose result it may assume nothing.
    Opaque,
    /// A copy that hides its argument from LLVM's analyses, though LLVM may move or remove it.
    Unanalysed,
    /// A convergent copy. It keeps LLVM from sinking the instruction that makes its argument into a
    /// branch, where fewer lanes are active.
    Pinned,
    /// A zero that is the same in all lanes, though LLVM cannot tell that it is zero.
    OpaqueZero,
    /// Like [`Self::OpaqueZero`], for the constant that it takes.
    OpaqueScalar,
    /// Does nothing, but LLVM may neither copy its block nor run that without lanes.
    Anchor,
    /// Does nothing, but LLVM must have computed its argument before any later access to memory.
    Deadline,
    /// `s_waitcnt_vscnt`, for which LLVM has no intrinsic.
    DrainStores,
    /// The address of the hidden argument with this index.
    Hidden(u32),

    Stack(Stack),
    Load(Access),
    /// Takes the address, then the value.
    Store(Access),
    /// Takes the address, then one value or the two of a compare-and-swap. Gives the old value.
    Atomic(Atomic, Access),
    Fence(Ordering, Scope),
    Copies(Copies),

    Intrinsic(Intrinsic),
    Call(FuncId),
    Barrier(Barrier),
    Lanes(Lanes),
    Warp(Warp),
    Matrix(Matrix),
}

/// What an instruction touches besides its arguments and its result.
#[derive(Clone, Copy, PartialEq)]
enum Behaviour {
    Pure,
    ReadsMemory,
    /// It must run as often as it is reached, and in order.
    SideEffect,
}

impl Op {
    /// Whether the value belongs to no block, and so is available everywhere.
    pub fn is_global(self) -> bool {
        matches!(
            self,
            Self::Constant(_)
                | Self::Argument(_)
                | Self::Shared(_)
                | Self::AddressTable
                | Self::Slot { .. }
        )
    }

    fn behaviour(self) -> Behaviour {
        match self {
            Self::Constant(_)
            | Self::Argument(_)
            | Self::Shared(_)
            | Self::AddressTable
            | Self::Slot { .. }
            | Self::Parameter
            | Self::Get(_)
            | Self::Binary(_)
            | Self::Negate
            | Self::Compare(_)
            | Self::Cast(_)
            | Self::Select
            | Self::Extract(_)
            | Self::Insert(_)
            | Self::ExtractAt
            | Self::InsertAt
            | Self::Offset
            | Self::InMode(..)
            | Self::Flush { .. }
            | Self::Opaque
            | Self::Unanalysed
            | Self::Pinned
            | Self::Hidden(_)
            | Self::OpaqueZero
            | Self::OpaqueScalar
            | Self::Lanes(_) => Behaviour::Pure,
            Self::Load(access) if access.is_plain() => Behaviour::ReadsMemory,
            Self::Intrinsic(intrinsic) => match intrinsic.effect() {
                Effect::None | Effect::Lanes => Behaviour::Pure,
                Effect::Image | Effect::Other => Behaviour::SideEffect,
            },
            Self::Matrix(matrix) => match matrix {
                Matrix::Tile { .. } | Matrix::LoadOperand { .. } => Behaviour::ReadsMemory,
                Matrix::Mma(..)
                | Matrix::SecondHalf
                | Matrix::WidenOperand(_)
                | Matrix::WidenAccumulator(_)
                | Matrix::WidenAddress
                | Matrix::NarrowAccumulator(_)
                | Matrix::WideMma(_) => Behaviour::Pure,
            },
            Self::Set(_)
            | Self::Load(_)
            | Self::Store(_)
            | Self::Atomic(..)
            | Self::Fence(..)
            | Self::Copies(_)
            | Self::Call(_)
            | Self::Anchor
            | Self::Deadline
            | Self::DrainStores
            | Self::Stack(_)
            | Self::Barrier(_)
            | Self::Warp(_) => Behaviour::SideEffect,
        }
    }

    /// Whether the result depends on nothing but the arguments, in this lane or in others.
    pub fn is_pure(self) -> bool {
        self.behaviour() == Behaviour::Pure
    }

    /// Whether the instruction must stay even if its result is not used.
    pub fn has_effect(self) -> bool {
        self.behaviour() == Behaviour::SideEffect
    }

    /// Whether it waits for other lanes of the warp.
    pub fn is_sync(self) -> bool {
        matches!(self, Self::Warp(_) | Self::Barrier(_))
    }

    /// Whether LLVM has the operation. Some pass replaces each of the others.
    pub fn is_in_llvm(self) -> bool {
        !matches!(
            self,
            Self::Get(_)
                | Self::Set(_)
                | Self::Flush { .. }
                | Self::Stack(_)
                | Self::Copies(_)
                | Self::Barrier(_)
                | Self::Lanes(_)
                | Self::Warp(_)
                | Self::Matrix(_)
        )
    }
}

/// Declares an enumeration whose variants LLVM spells as given.
macro_rules! spelled {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $spelling:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant,)* }

        impl $name {
            #[allow(dead_code, reason = "the IR's text has other words for some")]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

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
    /// `Lds` is for a fence of the block that orders only shared memory.
    Scope {
        Warp "syncscope(\"wavefront\") ", Block "syncscope(\"workgroup\") ",
        Device "syncscope(\"agent\") ", System "",
        Lds "syncscope(\"workgroup\") ",
    }
}

impl Binary {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv)
    }
}

impl Atomic {
    /// Whether it does nothing over PCIe.
    pub fn needs_device_memory(self) -> bool {
        !matches!(self, Self::Add | Self::Exchange | Self::CompareSwap)
    }
}

impl Ordering {
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease | Self::Sequential)
    }

    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease | Self::Sequential)
    }
}

impl Comparison {
    /// The comparison that is true where this one is false.
    pub fn inverse(self) -> Self {
        use Comparison::*;
        const PAIRS: [[Comparison; 2]; 12] = [
            [Eq, Ne],
            [ULt, UGe],
            [ULe, UGt],
            [SLt, SGe],
            [SLe, SGt],
            [FEq, FNeU],
            [FNe, FEqU],
            [FLt, FGeU],
            [FLe, FGtU],
            [FGt, FLeU],
            [FGe, FLtU],
            [Ordered, Unordered],
        ];
        let pair = PAIRS.iter().find(|pair| pair.contains(&self)).expect("each is in a pair");
        pair[usize::from(pair[0] == self)]
    }

    pub fn is_float(self) -> bool {
        self.spelling().starts_with('f')
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModeOp {
    Add,
    Mul,
    Fma,
    /// From single to double precision.
    Widen,
    /// From double to single precision.
    Narrow,
}

/// An operation on the lane's own stack, which is as it was once the function returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stack {
    /// Takes a size in bytes.
    Allocate {
        align: u32,
    },
    /// Gives the top of the stack, which is just past the latest allocation.
    Save,
    Restore,
}

/// An operation on the thread's groups of [asynchronous](Access::asynchronous) copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Copies {
    Commit,
    /// Completes all but this many of the latest groups.
    Wait(u32),
}

/// A barrier between the warps of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Barrier {
    pub arrival: Arrival,
    /// It may be for only some warps. Its first arguments are then its number, and how many threads
    /// take part, with 0 for all.
    pub is_counted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arrival {
    Wait,
    /// It does not wait for the other warps.
    Arrive,
    /// Takes a predicate last, waits, and gives the number of threads in which that is true.
    Reduce,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// In bytes. 0 stands for the size of the value.
    pub align: u8,
    pub ordering: Ordering,
    pub scope: Scope,
    pub volatile: bool,
    /// The memory does not change while the kernel runs.
    pub invariant: bool,
    /// It is half of a copy, which need not be complete until a [`Copies::Wait`] covers it.
    pub asynchronous: bool,
}

impl Access {
    pub const PLAIN: Self = Self::atomic(Ordering::Weak, Scope::System);
    pub const VOLATILE: Self = Self { volatile: true, ..Self::PLAIN };
    pub const INVARIANT: Self = Self { invariant: true, ..Self::PLAIN };
    pub const ASYNCHRONOUS: Self = Self { asynchronous: true, ..Self::PLAIN };

    pub const fn atomic(ordering: Ordering, scope: Scope) -> Self {
        Self { align: 0, ordering, scope, volatile: false, invariant: false, asynchronous: false }
    }

    /// Whether it is neither atomic nor volatile, so that no other thread's write can be awaited.
    pub fn is_plain(self) -> bool {
        self.ordering == Ordering::Weak && !self.volatile
    }

    pub fn aligned(self, bytes: u32) -> Self {
        Self { align: bytes.min(32) as u8, ..self }
    }
}
