//! The opcodes of RDNA4.

use super::gfx11::{self, SINCE_GFX11};
use super::*;

pub static GFX12: Opcodes = Opcodes {
    base: Some(&SINCE_GFX11),
    compare,
    scalar: table! { ScalarOp;
        0x000 s_add_co_u32=s_add_u32 s_sub_co_u32=s_sub_u32 s_add_co_i32=s_add_i32;
        0x003 s_sub_co_i32=s_sub_i32 s_add_co_ci_u32=s_addc_u32 s_sub_co_ci_u32=s_subb_u32;
        0x053 s_add_nc_u64 s_sub_nc_u64 s_mul_u64;
        0x14e s_barrier_signal;
        0x158 s_sleep_var;
        0x30f s_addk_co_i32=s_addk_i32;
        0x408 s_wait_alu=s_waitcnt_depctr;
        0x414 s_barrier_wait;
        0x440 s_wait_loadcnt s_wait_storecnt s_wait_samplecnt s_wait_bvhcnt s_wait_expcnt;
        0x446 s_wait_dscnt s_wait_kmcnt s_wait_loadcnt_dscnt s_wait_storecnt_dscnt;
    },
    scalar_float: table! { VectorOp;
        0x040 s_add_f32=v_add_f32 s_sub_f32=v_sub_f32 s_min_num_f32=v_min_f32;
        0x043 s_max_num_f32=v_max_f32 s_mul_f32=v_mul_f32 s_fmaak_f32=v_fmaak_f32;
        0x046 s_fmamk_f32=v_fmamk_f32 s_fmac_f32=v_fmac_f32;
        0x048 s_cvt_pk_rtz_f16_f32=v_cvt_pk_rtz_f16_f32 s_add_f16=v_add_f16 s_sub_f16=v_sub_f16;
        0x04b s_min_num_f16=v_min_f16 s_max_num_f16=v_max_f16 s_mul_f16=v_mul_f16;
        0x04e s_fmac_f16=v_fmac_f16 s_minimum_f32=v_minimum_f32 s_maximum_f32=v_maximum_f32;
        0x051 s_minimum_f16=v_minimum_f16 s_maximum_f16=v_maximum_f16;
        0x160 s_ceil_f32=v_ceil_f32 s_floor_f32=v_floor_f32 s_trunc_f32=v_trunc_f32;
        0x163 s_rndne_f32=v_rndne_f32 s_cvt_f32_i32=v_cvt_f32_i32 s_cvt_f32_u32=v_cvt_f32_u32;
        0x166 s_cvt_i32_f32=v_cvt_i32_f32 s_cvt_u32_f32=v_cvt_u32_f32 s_cvt_f16_f32=v_cvt_f16_f32;
        0x169 s_cvt_f32_f16=v_cvt_f32_f16 s_cvt_hi_f32_f16=v_cvt_f32_f16 s_ceil_f16=v_ceil_f16;
        0x16c s_floor_f16=v_floor_f16 s_trunc_f16=v_trunc_f16 s_rndne_f16=v_rndne_f16;
    },
    vector: table! { VectorOp;
        0x102 v_add_f64;
        0x106 v_mul_f64;
        0x10d v_min_num_f64=v_min_f64 v_max_num_f64=v_max_f64;
        0x115 v_min_num_f32=v_min_f32 v_max_num_f32=v_max_f32;
        0x11f v_lshlrev_b64;
        0x130 v_min_num_f16=v_min_f16 v_max_num_f16=v_max_f16;
        0x229 v_min3_num_f32=v_min3_f32 v_max3_num_f32=v_max3_f32 v_min3_num_f16=v_min3_f16;
        0x22c v_max3_num_f16=v_max3_f16 v_minimum3_f32 v_maximum3_f32 v_minimum3_f16 v_maximum3_f16;
        0x231 v_med3_num_f32=v_med3_f32 v_med3_num_f16=v_med3_f16;
        0x268 v_minmax_num_f32=v_minmax_f32 v_maxmin_num_f32=v_maxmin_f32;
        0x26a v_minmax_num_f16=v_minmax_f16 v_maxmin_num_f16=v_maxmin_f16 v_minimummaximum_f32;
        0x26d v_maximumminimum_f32 v_minimummaximum_f16 v_maximumminimum_f16;
        0x280 v_s_exp_f32=v_exp_f32 v_s_exp_f16=v_exp_f16 v_s_log_f32=v_log_f32;
        0x283 v_s_log_f16=v_log_f16 v_s_rcp_f32=v_rcp_f32 v_s_rcp_f16=v_rcp_f16;
        0x286 v_s_rsq_f32=v_rsq_f32 v_s_rsq_f16=v_rsq_f16 v_s_sqrt_f32=v_sqrt_f32;
        0x289 v_s_sqrt_f16=v_sqrt_f16;
        0x2fe v_mad_co_u64_u32=v_mad_u64_u32 v_mad_co_i64_i32=v_mad_i64_i32;
        0x30f v_permlane16_var_b32 v_permlanex16_var_b32;
        0x341 v_minimum_f64 v_maximum_f64;
        0x365 v_minimum_f32 v_maximum_f32 v_minimum_f16 v_maximum_f16;
        0x41b v_pk_min_num_f16=v_pk_min_f16 v_pk_max_num_f16=v_pk_max_f16 v_pk_minimum_f16;
        0x41e v_pk_maximum_f16;
        0x440 v_wmma_f32_16x16x16_f16=v_wmma_split_f32_f16;
        0x441 v_wmma_f32_16x16x16_bf16=v_wmma_split_f32_bf16;
        0x442 v_wmma_f16_16x16x16_f16=v_wmma_split_f16_f16;
        0x443 v_wmma_bf16_16x16x16_bf16=v_wmma_split_bf16_bf16;
        0x444 v_wmma_i32_16x16x16_iu8=v_wmma_split_i32_iu8;
        0x445 v_wmma_i32_16x16x16_iu4=v_wmma_split_i32_iu4;
        0x44a v_wmma_i32_16x16x32_iu4;
    },
    dual: table! { VectorOp;
        10 v_max_num_f32=v_max_f32 v_min_num_f32=v_min_f32;
    },
    scalar_load: table! { access;
        5 s_load_b96=load_b96;
        8 s_load_i8=load_i8 s_load_u8=load_u8 s_load_i16=load_i16 s_load_u16=load_u16;
        16 s_buffer_load_b32=load_b32 s_buffer_load_b64=load_b64 s_buffer_load_b128=load_b128;
        19 s_buffer_load_b256=load_b256 s_buffer_load_b512=load_b512 s_buffer_load_b96=load_b96;
        24 s_buffer_load_i8=load_i8 s_buffer_load_u8=load_u8 s_buffer_load_i16=load_i16;
        27 s_buffer_load_u16=load_u16;
    },
    ds: table! { ds;
        18 min_num_f32=min_f32 max_num_f32=max_f32;
        50 min_num_rtn_f32=min_rtn_f32 max_num_rtn_f32=max_rtn_f32;
        82 min_num_f64=min_f64 max_num_f64=max_f64;
        114 min_num_rtn_f64=min_rtn_f64 max_num_rtn_f64=max_rtn_f64;
        152 cond_sub_u32 sub_clamp_u32 pk_add_f16 pk_add_bf16;
        168 cond_sub_rtn_u32 sub_clamp_rtn_u32 pk_add_rtn_f16 pk_add_rtn_bf16;
    },
    access: table! { access;
        55 atomic_sub_clamp_u32=atomic_csub_u32;
        80 atomic_cond_sub_u32 atomic_min_num_f32=atomic_min_f32 atomic_max_num_f32=atomic_max_f32;
        89 atomic_pk_add_f16 atomic_pk_add_bf16;
    },
    image: table! { image;
        12 atomic_add_uint=atomic_add atomic_sub_uint=atomic_sub atomic_min_int=atomic_smin;
        15 atomic_min_uint=atomic_umin atomic_max_int=atomic_smax atomic_max_uint=atomic_umax;
        21 atomic_inc_uint=atomic_inc atomic_dec_uint=atomic_dec;
    },
    cache: table! { Cache;
        0x02b global_inv=Vector global_wb=WriteBack;
        0x04f global_wbinv=Vector;
    },
    ..Opcodes::NONE
};

/// gfx11's, without those that always or never hold.
fn compare(code: u32) -> Option<Compare> {
    gfx11::compare(code).filter(|compare| {
        let always = if code & 0x7f < 0x30 { 15 } else { 7 };
        ![Test::Relation(0), Test::Relation(always)].contains(&compare.test)
    })
}
