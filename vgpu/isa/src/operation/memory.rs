//! Memory operations, named without their encoding's prefix.

#![allow(non_upper_case_globals, reason = "the constants are the manual's mnemonics")]

use crate::Atomic::{self, *};
use crate::DsOp::{self, *};
use crate::Half::{self, *};
use crate::{Access, BufferOp, Direction, ImageOp, Level, Type};

const fn load(bytes: u8, half: Half) -> Access {
    Access { bytes, half, direction: Direction::Load { signed: false } }
}

const fn load_signed(bytes: u8, half: Half) -> Access {
    Access { bytes, half, direction: Direction::Load { signed: true } }
}

const fn store(bytes: u8, half: Half) -> Access {
    Access { bytes, half, direction: Direction::Store }
}

const fn atomic(bytes: u8, operation: Atomic) -> Access {
    Access { bytes, half: Whole, direction: Direction::Atomic(operation) }
}

const fn formatted(store: bool, components: u8, packed: bool) -> BufferOp {
    BufferOp::Formatted { store, components, packed }
}

/// SMEM, FLAT, GLOBAL, SCRATCH and untyped MUBUF.
pub mod access {
    use super::*;

    pub const load_u8: Access = load(1, Whole);
    pub const load_i8: Access = load_signed(1, Whole);
    pub const load_u16: Access = load(2, Whole);
    pub const load_i16: Access = load_signed(2, Whole);
    pub const load_b32: Access = load(4, Whole);
    pub const load_b64: Access = load(8, Whole);
    pub const load_b96: Access = load(12, Whole);
    pub const load_b128: Access = load(16, Whole);
    pub const load_b256: Access = load(32, Whole);
    pub const load_b512: Access = load(64, Whole);
    pub const store_b8: Access = store(1, Whole);
    pub const store_b16: Access = store(2, Whole);
    pub const store_b32: Access = store(4, Whole);
    pub const store_b64: Access = store(8, Whole);
    pub const store_b96: Access = store(12, Whole);
    pub const store_b128: Access = store(16, Whole);
    pub const load_d16_u8: Access = load(1, Low);
    pub const load_d16_i8: Access = load_signed(1, Low);
    pub const load_d16_b16: Access = load(2, Low);
    pub const load_d16_hi_u8: Access = load(1, High);
    pub const load_d16_hi_i8: Access = load_signed(1, High);
    pub const load_d16_hi_b16: Access = load(2, High);
    pub const store_d16_hi_b8: Access = store(1, High);
    pub const store_d16_hi_b16: Access = store(2, High);
    pub const atomic_swap_b32: Access = atomic(4, Swap);
    pub const atomic_cmpswap_b32: Access = atomic(4, CompareSwap);
    pub const atomic_add_u32: Access = atomic(4, Add);
    pub const atomic_sub_u32: Access = atomic(4, Sub);
    pub const atomic_csub_u32: Access = atomic(4, ClampedSub);
    pub const atomic_min_i32: Access = atomic(4, SignedMin);
    pub const atomic_min_u32: Access = atomic(4, UnsignedMin);
    pub const atomic_max_i32: Access = atomic(4, SignedMax);
    pub const atomic_max_u32: Access = atomic(4, UnsignedMax);
    pub const atomic_and_b32: Access = atomic(4, And);
    pub const atomic_or_b32: Access = atomic(4, Or);
    pub const atomic_xor_b32: Access = atomic(4, Xor);
    pub const atomic_inc_u32: Access = atomic(4, Increment);
    pub const atomic_dec_u32: Access = atomic(4, Decrement);
    pub const atomic_swap_b64: Access = atomic(8, Swap);
    pub const atomic_cmpswap_b64: Access = atomic(8, CompareSwap);
    pub const atomic_add_u64: Access = atomic(8, Add);
    pub const atomic_sub_u64: Access = atomic(8, Sub);
    pub const atomic_min_i64: Access = atomic(8, SignedMin);
    pub const atomic_min_u64: Access = atomic(8, UnsignedMin);
    pub const atomic_max_i64: Access = atomic(8, SignedMax);
    pub const atomic_max_u64: Access = atomic(8, UnsignedMax);
    pub const atomic_and_b64: Access = atomic(8, And);
    pub const atomic_or_b64: Access = atomic(8, Or);
    pub const atomic_xor_b64: Access = atomic(8, Xor);
    pub const atomic_inc_u64: Access = atomic(8, Increment);
    pub const atomic_dec_u64: Access = atomic(8, Decrement);
    pub const atomic_cmpswap_f32: Access = atomic(4, FloatCompareSwap);
    pub const atomic_min_f32: Access = atomic(4, FloatMin);
    pub const atomic_max_f32: Access = atomic(4, FloatMax);
    pub const atomic_add_f32: Access = atomic(4, FloatAdd);
    pub const atomic_cmpswap_f64: Access = atomic(8, FloatCompareSwap);
    pub const atomic_add_f64: Access = atomic(8, FloatAdd);
    pub const atomic_min_f64: Access = atomic(8, FloatMin);
    pub const atomic_max_f64: Access = atomic(8, FloatMax);
    pub const atomic_cond_sub_u32: Access = atomic(4, ConditionalSub);
    pub const atomic_pk_add_f16: Access = atomic(4, PackedAdd(Type::F16));
    pub const atomic_pk_add_bf16: Access = atomic(4, PackedAdd(Type::BF16));
}

/// MUBUF, with the format that its descriptor gives.
pub mod format {
    use super::*;

    pub const load_format_x: BufferOp = formatted(false, 1, false);
    pub const load_format_xy: BufferOp = formatted(false, 2, false);
    pub const load_format_xyz: BufferOp = formatted(false, 3, false);
    pub const load_format_xyzw: BufferOp = formatted(false, 4, false);
    pub const store_format_x: BufferOp = formatted(true, 1, false);
    pub const store_format_xy: BufferOp = formatted(true, 2, false);
    pub const store_format_xyz: BufferOp = formatted(true, 3, false);
    pub const store_format_xyzw: BufferOp = formatted(true, 4, false);
    pub const load_d16_format_x: BufferOp = formatted(false, 1, true);
    pub const load_d16_format_xy: BufferOp = formatted(false, 2, true);
    pub const load_d16_format_xyz: BufferOp = formatted(false, 3, true);
    pub const load_d16_format_xyzw: BufferOp = formatted(false, 4, true);
    pub const store_d16_format_x: BufferOp = formatted(true, 1, true);
    pub const store_d16_format_xy: BufferOp = formatted(true, 2, true);
    pub const store_d16_format_xyz: BufferOp = formatted(true, 3, true);
    pub const store_d16_format_xyzw: BufferOp = formatted(true, 4, true);
}

/// The local data share.
pub mod ds {
    use super::*;

    pub const add_u32: DsOp = Single(atomic(4, Add));
    pub const sub_u32: DsOp = Single(atomic(4, Sub));
    pub const rsub_u32: DsOp = Single(atomic(4, ReverseSub));
    pub const inc_u32: DsOp = Single(atomic(4, Increment));
    pub const dec_u32: DsOp = Single(atomic(4, Decrement));
    pub const min_i32: DsOp = Single(atomic(4, SignedMin));
    pub const max_i32: DsOp = Single(atomic(4, SignedMax));
    pub const min_u32: DsOp = Single(atomic(4, UnsignedMin));
    pub const max_u32: DsOp = Single(atomic(4, UnsignedMax));
    pub const and_b32: DsOp = Single(atomic(4, And));
    pub const or_b32: DsOp = Single(atomic(4, Or));
    pub const xor_b32: DsOp = Single(atomic(4, Xor));
    pub const mskor_b32: DsOp = Single(atomic(4, MaskOr));
    pub const store_b32: DsOp = Single(store(4, Whole));
    pub const store_2addr_b32: DsOp = Pair(store(4, Whole), 1);
    pub const store_2addr_stride64_b32: DsOp = Pair(store(4, Whole), 64);
    pub const cmpstore_b32: DsOp = Single(atomic(4, CompareSwap));
    pub const cmpstore_f32: DsOp = Single(atomic(4, FloatCompareSwap));
    pub const min_f32: DsOp = Single(atomic(4, FloatMin));
    pub const max_f32: DsOp = Single(atomic(4, FloatMax));
    pub const nop: DsOp = Nop;
    pub const add_f32: DsOp = Single(atomic(4, FloatAdd));
    pub const store_b8: DsOp = Single(store(1, Whole));
    pub const store_b16: DsOp = Single(store(2, Whole));
    pub const add_rtn_u32: DsOp = Returning(atomic(4, Add));
    pub const sub_rtn_u32: DsOp = Returning(atomic(4, Sub));
    pub const rsub_rtn_u32: DsOp = Returning(atomic(4, ReverseSub));
    pub const inc_rtn_u32: DsOp = Returning(atomic(4, Increment));
    pub const dec_rtn_u32: DsOp = Returning(atomic(4, Decrement));
    pub const min_rtn_i32: DsOp = Returning(atomic(4, SignedMin));
    pub const max_rtn_i32: DsOp = Returning(atomic(4, SignedMax));
    pub const min_rtn_u32: DsOp = Returning(atomic(4, UnsignedMin));
    pub const max_rtn_u32: DsOp = Returning(atomic(4, UnsignedMax));
    pub const and_rtn_b32: DsOp = Returning(atomic(4, And));
    pub const or_rtn_b32: DsOp = Returning(atomic(4, Or));
    pub const xor_rtn_b32: DsOp = Returning(atomic(4, Xor));
    pub const mskor_rtn_b32: DsOp = Returning(atomic(4, MaskOr));
    pub const storexchg_rtn_b32: DsOp = Returning(atomic(4, Swap));
    pub const storexchg_2addr_rtn_b32: DsOp = Pair(atomic(4, Swap), 1);
    pub const storexchg_2addr_stride64_rtn_b32: DsOp = Pair(atomic(4, Swap), 64);
    pub const cmpstore_rtn_b32: DsOp = Returning(atomic(4, CompareSwap));
    pub const cmpstore_rtn_f32: DsOp = Returning(atomic(4, FloatCompareSwap));
    pub const min_rtn_f32: DsOp = Returning(atomic(4, FloatMin));
    pub const max_rtn_f32: DsOp = Returning(atomic(4, FloatMax));
    pub const wrap_rtn_b32: DsOp = Returning(atomic(4, Wrap));
    pub const swizzle_b32: DsOp = Swizzle;
    pub const load_b32: DsOp = Single(load(4, Whole));
    pub const load_2addr_b32: DsOp = Pair(load(4, Whole), 1);
    pub const load_2addr_stride64_b32: DsOp = Pair(load(4, Whole), 64);
    pub const load_i8: DsOp = Single(load_signed(1, Whole));
    pub const load_u8: DsOp = Single(load(1, Whole));
    pub const load_i16: DsOp = Single(load_signed(2, Whole));
    pub const load_u16: DsOp = Single(load(2, Whole));
    pub const consume: DsOp = Consume;
    pub const append: DsOp = Append;
    pub const add_u64: DsOp = Single(atomic(8, Add));
    pub const sub_u64: DsOp = Single(atomic(8, Sub));
    pub const rsub_u64: DsOp = Single(atomic(8, ReverseSub));
    pub const inc_u64: DsOp = Single(atomic(8, Increment));
    pub const dec_u64: DsOp = Single(atomic(8, Decrement));
    pub const min_i64: DsOp = Single(atomic(8, SignedMin));
    pub const max_i64: DsOp = Single(atomic(8, SignedMax));
    pub const min_u64: DsOp = Single(atomic(8, UnsignedMin));
    pub const max_u64: DsOp = Single(atomic(8, UnsignedMax));
    pub const and_b64: DsOp = Single(atomic(8, And));
    pub const or_b64: DsOp = Single(atomic(8, Or));
    pub const xor_b64: DsOp = Single(atomic(8, Xor));
    pub const mskor_b64: DsOp = Single(atomic(8, MaskOr));
    pub const store_b64: DsOp = Single(store(8, Whole));
    pub const store_2addr_b64: DsOp = Pair(store(8, Whole), 1);
    pub const store_2addr_stride64_b64: DsOp = Pair(store(8, Whole), 64);
    pub const cmpstore_b64: DsOp = Single(atomic(8, CompareSwap));
    pub const cmpstore_f64: DsOp = Single(atomic(8, FloatCompareSwap));
    pub const add_f64: DsOp = Single(atomic(8, FloatAdd));
    pub const add_rtn_f64: DsOp = Returning(atomic(8, FloatAdd));
    pub const min_f64: DsOp = Single(atomic(8, FloatMin));
    pub const max_f64: DsOp = Single(atomic(8, FloatMax));
    pub const add_rtn_u64: DsOp = Returning(atomic(8, Add));
    pub const sub_rtn_u64: DsOp = Returning(atomic(8, Sub));
    pub const rsub_rtn_u64: DsOp = Returning(atomic(8, ReverseSub));
    pub const inc_rtn_u64: DsOp = Returning(atomic(8, Increment));
    pub const dec_rtn_u64: DsOp = Returning(atomic(8, Decrement));
    pub const min_rtn_i64: DsOp = Returning(atomic(8, SignedMin));
    pub const max_rtn_i64: DsOp = Returning(atomic(8, SignedMax));
    pub const min_rtn_u64: DsOp = Returning(atomic(8, UnsignedMin));
    pub const max_rtn_u64: DsOp = Returning(atomic(8, UnsignedMax));
    pub const and_rtn_b64: DsOp = Returning(atomic(8, And));
    pub const or_rtn_b64: DsOp = Returning(atomic(8, Or));
    pub const xor_rtn_b64: DsOp = Returning(atomic(8, Xor));
    pub const mskor_rtn_b64: DsOp = Returning(atomic(8, MaskOr));
    pub const storexchg_rtn_b64: DsOp = Returning(atomic(8, Swap));
    pub const storexchg_2addr_rtn_b64: DsOp = Pair(atomic(8, Swap), 1);
    pub const storexchg_2addr_stride64_rtn_b64: DsOp = Pair(atomic(8, Swap), 64);
    pub const cmpstore_rtn_b64: DsOp = Returning(atomic(8, CompareSwap));
    pub const cmpstore_rtn_f64: DsOp = Returning(atomic(8, FloatCompareSwap));
    pub const min_rtn_f64: DsOp = Returning(atomic(8, FloatMin));
    pub const max_rtn_f64: DsOp = Returning(atomic(8, FloatMax));
    pub const load_b64: DsOp = Single(load(8, Whole));
    pub const load_2addr_b64: DsOp = Pair(load(8, Whole), 1);
    pub const load_2addr_stride64_b64: DsOp = Pair(load(8, Whole), 64);
    pub const add_rtn_f32: DsOp = Returning(atomic(4, FloatAdd));
    pub const store_b8_d16_hi: DsOp = Single(store(1, High));
    pub const store_b16_d16_hi: DsOp = Single(store(2, High));
    pub const load_u8_d16: DsOp = Single(load(1, Low));
    pub const load_u8_d16_hi: DsOp = Single(load(1, High));
    pub const load_i8_d16: DsOp = Single(load_signed(1, Low));
    pub const load_i8_d16_hi: DsOp = Single(load_signed(1, High));
    pub const load_u16_d16: DsOp = Single(load(2, Low));
    pub const load_u16_d16_hi: DsOp = Single(load(2, High));
    pub const store_addtid_b32: DsOp = ByLane(store(4, Whole));
    pub const load_addtid_b32: DsOp = ByLane(load(4, Whole));
    pub const permute_b32: DsOp = Permute;
    pub const bpermute_b32: DsOp = BackwardPermute;
    pub const store_b96: DsOp = Single(store(12, Whole));
    pub const store_b128: DsOp = Single(store(16, Whole));
    pub const load_b96: DsOp = Single(load(12, Whole));
    pub const load_b128: DsOp = Single(load(16, Whole));
    pub const cond_sub_u32: DsOp = Single(atomic(4, ConditionalSub));
    pub const cond_sub_rtn_u32: DsOp = Returning(atomic(4, ConditionalSub));
    pub const sub_clamp_u32: DsOp = Single(atomic(4, ClampedSub));
    pub const sub_clamp_rtn_u32: DsOp = Returning(atomic(4, ClampedSub));
    pub const pk_add_f16: DsOp = Single(atomic(4, PackedAdd(Type::F16)));
    pub const pk_add_rtn_f16: DsOp = Returning(atomic(4, PackedAdd(Type::F16)));
    pub const pk_add_bf16: DsOp = Single(atomic(4, PackedAdd(Type::BF16)));
    pub const pk_add_rtn_bf16: DsOp = Returning(atomic(4, PackedAdd(Type::BF16)));
}

/// What a compute kernel can use: nothing with depth comparison, multisampling or ray tracing.
pub mod image {
    use super::*;

    pub const load: (ImageOp, Level) = (ImageOp::Load, Level::Zero);
    pub const load_mip: (ImageOp, Level) = (ImageOp::Load, Level::Explicit);
    pub const store: (ImageOp, Level) = (ImageOp::Store, Level::Zero);
    pub const store_mip: (ImageOp, Level) = (ImageOp::Store, Level::Explicit);
    pub const atomic_swap: (ImageOp, Level) = (ImageOp::Atomic(Swap), Level::Zero);
    pub const atomic_cmpswap: (ImageOp, Level) = (ImageOp::Atomic(CompareSwap), Level::Zero);
    pub const atomic_add: (ImageOp, Level) = (ImageOp::Atomic(Add), Level::Zero);
    pub const atomic_sub: (ImageOp, Level) = (ImageOp::Atomic(Sub), Level::Zero);
    pub const atomic_smin: (ImageOp, Level) = (ImageOp::Atomic(SignedMin), Level::Zero);
    pub const atomic_umin: (ImageOp, Level) = (ImageOp::Atomic(UnsignedMin), Level::Zero);
    pub const atomic_smax: (ImageOp, Level) = (ImageOp::Atomic(SignedMax), Level::Zero);
    pub const atomic_umax: (ImageOp, Level) = (ImageOp::Atomic(UnsignedMax), Level::Zero);
    pub const atomic_and: (ImageOp, Level) = (ImageOp::Atomic(And), Level::Zero);
    pub const atomic_or: (ImageOp, Level) = (ImageOp::Atomic(Or), Level::Zero);
    pub const atomic_xor: (ImageOp, Level) = (ImageOp::Atomic(Xor), Level::Zero);
    pub const atomic_inc: (ImageOp, Level) = (ImageOp::Atomic(Increment), Level::Zero);
    pub const atomic_dec: (ImageOp, Level) = (ImageOp::Atomic(Decrement), Level::Zero);
    pub const get_resinfo: (ImageOp, Level) = (ImageOp::Size, Level::Explicit);
    pub const sample: (ImageOp, Level) = (ImageOp::Sample, Level::Neighbours);
    pub const sample_d: (ImageOp, Level) = (ImageOp::Sample, Level::Gradients);
    pub const sample_l: (ImageOp, Level) = (ImageOp::Sample, Level::Explicit);
    pub const sample_lz: (ImageOp, Level) = (ImageOp::Sample, Level::Zero);
    pub const gather4: (ImageOp, Level) = (ImageOp::Gather, Level::Neighbours);
    pub const gather4_l: (ImageOp, Level) = (ImageOp::Gather, Level::Explicit);
    pub const gather4_lz: (ImageOp, Level) = (ImageOp::Gather, Level::Zero);
}
