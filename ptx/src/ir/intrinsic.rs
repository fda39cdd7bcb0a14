//! The LLVM intrinsics that we call, with their names and signatures.

use super::{Space, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It reads other lanes, or depends on which are active.
    Lanes,
    /// It reads or writes a surface, which other threads may be using.
    Image,
    Other,
}

/// A type in a signature.
#[derive(Clone, Copy)]
pub enum Pattern {
    Is(Ty),
    /// Any integer, or vector of them.
    Int,
    /// Any floating-point type, or vector of them.
    Float,
    /// The type of the result.
    Same,
}

use Pattern::{Float, Int, Is, Same};
const VOID: Pattern = Is(Ty::VOID);
const I1: Pattern = Is(Ty::I1);
const I16: Pattern = Is(Ty::I16);
const I32: Pattern = Is(Ty::I32);
const I64: Pattern = Is(Ty::I64);
const F32: Pattern = Is(Ty::F32);
const TEXEL: Pattern = Is(Ty::F32.times(4));
const IMAGE: Pattern = Is(Ty::I32.times(8));
/// A sampler's or a buffer's descriptor, or 16 bytes of a matrix.
const I32X4: Pattern = Is(Ty::I32.times(4));
const I32X8: Pattern = Is(Ty::I32.times(8));
const F32X8: Pattern = Is(Ty::F32.times(8));
const F32X4: Pattern = Is(Ty::F32.times(4));
const F16X2: Pattern = Is(Ty::F16.times(2));
const F16X4: Pattern = Is(Ty::F16.times(4));
const I16X4: Pattern = Is(Ty::I16.times(4));
const GENERIC: Pattern = Is(Ty::pointer(Space::Generic));
const CONSTANT: Pattern = Is(Ty::pointer(Space::Constant));

macro_rules! intrinsics {
    ($($effect:ident {
        $($variant:ident $name:literal ($($parameter:ident),*) -> $result:ident,)*
    })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic { $($($variant,)*)* }

        impl Intrinsic {
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// `$r` stands for the result's type, and `$0` or `$1` for that argument's.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            /// The parameters, and the result.
            pub fn signature(self) -> (&'static [Pattern], Pattern) {
                match self { $($(Self::$variant => (&[$($parameter),*], $result),)*)* }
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
        Abs "llvm.abs.$r" (Same, I1) -> Int,
        SMin "llvm.smin.$r" (Same, Same) -> Int,
        SMax "llvm.smax.$r" (Same, Same) -> Int,
        UMin "llvm.umin.$r" (Same, Same) -> Int,
        UMax "llvm.umax.$r" (Same, Same) -> Int,
        SaturatingAdd "llvm.sadd.sat.$r" (Same, Same) -> Int,
        SaturatingSub "llvm.ssub.sat.$r" (Same, Same) -> Int,
        CountOnes "llvm.ctpop.$r" (Same) -> Int,
        LeadingZeros "llvm.ctlz.$r" (Same, I1) -> Int,
        TrailingZeros "llvm.cttz.$r" (Same, I1) -> Int,
        ReverseBits "llvm.bitreverse.$r" (Same) -> Int,
        FunnelLeft "llvm.fshl.$r" (Same, Same, Same) -> Int,
        FunnelRight "llvm.fshr.$r" (Same, Same, Same) -> Int,
        PermuteBytes "llvm.amdgcn.perm" (I32, I32, I32) -> I32,
        UnsignedDot4 "llvm.amdgcn.udot4" (I32, I32, I32, I1) -> I32,
        SignedDot4 "llvm.amdgcn.sdot4" (I32, I32, I32, I1) -> I32,
        MixedDot4 "llvm.amdgcn.sudot4" (I1, I32, I1, I32, I32, I1) -> I32,
        HalfDot2 "llvm.amdgcn.fdot2" (F16X2, F16X2, F32, I1) -> F32,

        FAbs "llvm.fabs.$r" (Same) -> Float,
        CopySign "llvm.copysign.$r" (Same, Same) -> Float,
        IsClass "llvm.is.fpclass.$0" (Float, I32) -> Int,
        Canonicalize "llvm.canonicalize.$r" (Same) -> Float,
        Fma "llvm.fma.$r" (Same, Same, Same) -> Float,
        FMin "llvm.minnum.$r" (Same, Same) -> Float,
        FMax "llvm.maxnum.$r" (Same, Same) -> Float,
        Sqrt "llvm.sqrt.$r" (Same) -> Float,
        RoundEven "llvm.roundeven.$r" (Same) -> Float,
        RoundToZero "llvm.trunc.$r" (Same) -> Float,
        Floor "llvm.floor.$r" (Same) -> Float,
        Ceiling "llvm.ceil.$r" (Same) -> Float,
        ToSigned "llvm.fptosi.sat.$r.$0" (Float) -> Int,
        ToUnsigned "llvm.fptoui.sat.$r.$0" (Float) -> Int,
        Scale "llvm.ldexp.$r.i32" (Same, I32) -> Float,
        Mantissa "llvm.amdgcn.frexp.mant.$r" (Same) -> Float,
        Exponent "llvm.amdgcn.frexp.exp.i32.$0" (Float) -> I32,
        NativeReciprocal "llvm.amdgcn.rcp.$r" (Same) -> Float,
        NativeSqrt "llvm.amdgcn.sqrt.$r" (Same) -> Float,
        NativeRsqrt "llvm.amdgcn.rsq.$r" (Same) -> Float,
        NativeExp2 "llvm.amdgcn.exp2.$r" (Same) -> Float,
        NativeLog2 "llvm.amdgcn.log.$r" (Same) -> Float,
        NativeSin "llvm.amdgcn.sin.$r" (Same) -> Float,
        NativeCos "llvm.amdgcn.cos.$r" (Same) -> Float,

        ThreadX "llvm.amdgcn.workitem.id.x" () -> I32,
        ThreadY "llvm.amdgcn.workitem.id.y" () -> I32,
        ThreadZ "llvm.amdgcn.workitem.id.z" () -> I32,
        BlockX "llvm.amdgcn.workgroup.id.x" () -> I32,
        BlockY "llvm.amdgcn.workgroup.id.y" () -> I32,
        BlockZ "llvm.amdgcn.workgroup.id.z" () -> I32,
        DispatchId "llvm.amdgcn.dispatch.id" () -> I64,
        ImplicitArguments "llvm.amdgcn.implicitarg.ptr" () -> CONSTANT,
        LanesBelow "llvm.amdgcn.mbcnt.lo" (I32, I32) -> I32,
        UpperLanesBelow "llvm.amdgcn.mbcnt.hi" (I32, I32) -> I32,
        IsShared "llvm.amdgcn.is.shared" (GENERIC) -> I1,
        IsPrivate "llvm.amdgcn.is.private" (GENERIC) -> I1,

        Sample1d "llvm.amdgcn.image.sample.lz.1d.v4f32.f32"
            (I32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        Sample2d "llvm.amdgcn.image.sample.lz.2d.v4f32.f32"
            (I32, F32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        Sample3d "llvm.amdgcn.image.sample.lz.3d.v4f32.f32"
            (I32, F32, F32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        Sample1dArray "llvm.amdgcn.image.sample.lz.1darray.v4f32.f32"
            (I32, F32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        Sample2dArray "llvm.amdgcn.image.sample.lz.2darray.v4f32.f32"
            (I32, F32, F32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        PlainSample1d "llvm.amdgcn.image.sample.1d.v4f32.f32"
            (I32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        PlainSample2d "llvm.amdgcn.image.sample.2d.v4f32.f32"
            (I32, F32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        Footprint2d "llvm.amdgcn.image.gather4.lz.2d.v4f32.f32"
            (I32, F32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        Footprint2dArray "llvm.amdgcn.image.gather4.lz.2darray.v4f32.f32"
            (I32, F32, F32, F32, IMAGE, I32X4, I1, I32, I32) -> TEXEL,
        FetchLinear "llvm.amdgcn.struct.buffer.load.format.v4f32"
            (I32X4, I32, I32, I32, I32) -> TEXEL,
    }
    Lanes {
        Ballot "llvm.amdgcn.ballot.$r" (I1) -> Int,
        ReadLane "llvm.amdgcn.readlane" (I32, I32) -> I32,
        ReadFirstLane "llvm.amdgcn.readfirstlane" (I32) -> I32,
        Gather "llvm.amdgcn.ds.bpermute" (I32, I32) -> I32,
        Swizzle "llvm.amdgcn.ds.swizzle" (I32, I32) -> I32,
        Dpp "llvm.amdgcn.update.dpp.i32" (I32, I32, I32, I32, I32, I1) -> I32,
        PermuteRow "llvm.amdgcn.permlane16" (I32, I32, I32, I32, I1, I1) -> I32,
        PermuteOtherRow "llvm.amdgcn.permlanex16" (I32, I32, I32, I32, I1, I1) -> I32,
        WmmaHalf "llvm.amdgcn.wmma.f32.16x16x16.f16.$r.$0" (Float, Float, Same) -> F32X8,
        WmmaBfloat "llvm.amdgcn.wmma.f32.16x16x16.bf16.$r.$0" (Int, Int, Same) -> F32X8,
        WmmaBytes "llvm.amdgcn.wmma.i32.16x16x16.iu8.$r.$1" (I1, Int, I1, Int, Same, I1) -> I32X8,
        MfmaHalf "llvm.amdgcn.mfma.f32.4x4x4f16" (F16X4, F16X4, Same, I32, I32, I32) -> F32X4,
        MfmaBfloat "llvm.amdgcn.mfma.f32.4x4x4bf16.1k" (I16X4, I16X4, Same, I32, I32, I32) -> F32X4,
        MfmaBytes "llvm.amdgcn.mfma.i32.4x4x4i8" (I32, I32, Same, I32, I32, I32) -> I32X4,
    }
    Other {
        Barrier "llvm.amdgcn.s.barrier" () -> VOID,
        WaveBarrier "llvm.amdgcn.wave.barrier" () -> VOID,
        ScheduleBarrier "llvm.amdgcn.sched.barrier" (I32) -> VOID,
        Wait "llvm.amdgcn.s.waitcnt" (I32) -> VOID,
        WaitForLoads "llvm.amdgcn.s.wait.loadcnt" (I16) -> VOID,
        WaitForLds "llvm.amdgcn.s.wait.dscnt" (I16) -> VOID,
        WaitForStores "llvm.amdgcn.s.wait.storecnt" (I16) -> VOID,
        Sleep "llvm.amdgcn.s.sleep" (I32) -> VOID,
        ReadRegister "llvm.amdgcn.s.getreg" (I32) -> I32,
        RealTime "llvm.amdgcn.s.memrealtime" () -> I64,
        Message "llvm.amdgcn.s.sendmsg.rtn.i64" (I32) -> I64,
    }
    Image {
        Read1d "llvm.amdgcn.image.load.1d.v4f32.i32" (I32, I32, IMAGE, I32, I32) -> TEXEL,
        Read2d "llvm.amdgcn.image.load.2d.v4f32.i32" (I32, I32, I32, IMAGE, I32, I32) -> TEXEL,
        Read3d "llvm.amdgcn.image.load.3d.v4f32.i32" (I32, I32, I32, I32, IMAGE, I32, I32) -> TEXEL,
        Read1dArray "llvm.amdgcn.image.load.1darray.v4f32.i32"
            (I32, I32, I32, IMAGE, I32, I32) -> TEXEL,
        Read2dArray "llvm.amdgcn.image.load.2darray.v4f32.i32"
            (I32, I32, I32, I32, IMAGE, I32, I32) -> TEXEL,
        Write1d "llvm.amdgcn.image.store.1d.v4f32.i32" (TEXEL, I32, I32, IMAGE, I32, I32) -> VOID,
        Write2d "llvm.amdgcn.image.store.2d.v4f32.i32"
            (TEXEL, I32, I32, I32, IMAGE, I32, I32) -> VOID,
        Write3d "llvm.amdgcn.image.store.3d.v4f32.i32"
            (TEXEL, I32, I32, I32, I32, IMAGE, I32, I32) -> VOID,
        Write1dArray "llvm.amdgcn.image.store.1darray.v4f32.i32"
            (TEXEL, I32, I32, I32, IMAGE, I32, I32) -> VOID,
        Write2dArray "llvm.amdgcn.image.store.2darray.v4f32.i32"
            (TEXEL, I32, I32, I32, I32, IMAGE, I32, I32) -> VOID,
        Swap1d "llvm.amdgcn.image.atomic.cmpswap.1d.$r.i32"
            (Same, Same, I32, IMAGE, I32, I32) -> Int,
        Swap2d "llvm.amdgcn.image.atomic.cmpswap.2d.$r.i32"
            (Same, Same, I32, I32, IMAGE, I32, I32) -> Int,
        Swap3d "llvm.amdgcn.image.atomic.cmpswap.3d.$r.i32"
            (Same, Same, I32, I32, I32, IMAGE, I32, I32) -> Int,
        Swap1dArray "llvm.amdgcn.image.atomic.cmpswap.1darray.$r.i32"
            (Same, Same, I32, I32, IMAGE, I32, I32) -> Int,
        Swap2dArray "llvm.amdgcn.image.atomic.cmpswap.2darray.$r.i32"
            (Same, Same, I32, I32, I32, IMAGE, I32, I32) -> Int,
    }
}

impl Intrinsic {
    /// Whether it runs even if no lane is active.
    pub fn ignores_exec(self) -> bool {
        use Intrinsic::*;
        matches!(
            self,
            Barrier | WmmaHalf | WmmaBfloat | WmmaBytes | MfmaHalf | MfmaBfloat | MfmaBytes
        )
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
