//! The opcodes of RDNA3.

use super::*;

pub static GFX11: Opcodes = Opcodes {
    base: Some(&SINCE_GFX11),
    compare,
    scalar: table! { ScalarOp;
        0x000 s_add_u32 s_sub_u32 s_add_i32 s_sub_i32 s_addc_u32 s_subb_u32;
        0x303 s_cmpk_eq_i32 s_cmpk_lg_i32 s_cmpk_gt_i32 s_cmpk_ge_i32 s_cmpk_lt_i32 s_cmpk_le_i32;
        0x309 s_cmpk_eq_u32 s_cmpk_lg_u32 s_cmpk_gt_u32 s_cmpk_ge_u32 s_cmpk_lt_u32 s_cmpk_le_u32;
        0x30f s_addk_i32;
        0x318 s_waitcnt_vscnt s_waitcnt_vmcnt s_waitcnt_expcnt s_waitcnt_lgkmcnt;
        0x404 s_set_inst_prefetch_distance;
        0x408 s_waitcnt_depctr;
        0x43d s_barrier;
    },
    vector: table! { VectorOp;
        0x102 v_dot2acc_f32_f16;
        0x106 v_fmac_dx9_zero_f32;
        0x10f v_min_f32 v_max_f32;
        0x139 v_max_f16 v_min_f16;
        0x219 v_min3_f32;
        0x21c v_max3_f32;
        0x21f v_med3_f32;
        0x249 v_min3_f16;
        0x24c v_max3_f16;
        0x24f v_med3_f16;
        0x25e v_maxmin_f32 v_minmax_f32 v_maxmin_f16 v_minmax_f16;
        0x2fe v_mad_u64_u32 v_mad_i64_i32;
        0x327 v_add_f64 v_mul_f64 v_min_f64 v_max_f64;
        0x33c v_lshlrev_b64;
        0x411 v_pk_min_f16 v_pk_max_f16;
        0x440 v_wmma_f32_16x16x16_f16 v_wmma_f32_16x16x16_bf16 v_wmma_f16_16x16x16_f16;
        0x443 v_wmma_bf16_16x16x16_bf16 v_wmma_i32_16x16x16_iu8 v_wmma_i32_16x16x16_iu4;
    },
    dual: table! { VectorOp;
        10 v_max_f32 v_min_f32;
    },
    scalar_load: table! { access;
        8 s_buffer_load_b32=load_b32 s_buffer_load_b64=load_b64 s_buffer_load_b128=load_b128;
        11 s_buffer_load_b256=load_b256 s_buffer_load_b512=load_b512;
    },
    ds: table! { ds;
        17 cmpstore_f32 min_f32 max_f32;
        49 cmpstore_rtn_f32 min_rtn_f32 max_rtn_f32 wrap_rtn_b32;
        81 cmpstore_f64 min_f64 max_f64;
        113 cmpstore_rtn_f64 min_rtn_f64 max_rtn_f64;
    },
    access: table! { access;
        55 atomic_csub_u32;
        80 atomic_cmpswap_f32 atomic_min_f32 atomic_max_f32;
    },
    image: table! { image;
        12 atomic_add atomic_sub atomic_smin atomic_umin atomic_smax atomic_umax;
        21 atomic_inc atomic_dec;
    },
    cache: table! { Cache;
        0x02b buffer_gl0_inv=Vector0 buffer_gl1_inv=Vector1;
        0x120 s_gl1_inv=Scalar1;
    },
    ..Opcodes::NONE
};

/// What RDNA4 has kept.
pub static SINCE_GFX11: Opcodes = Opcodes {
    scalar: table! { ScalarOp;
        0x006 s_absdiff_i32;
        0x008 s_lshl_b32 s_lshl_b64 s_lshr_b32 s_lshr_b64 s_ashr_i32 s_ashr_i64 s_lshl1_add_u32;
        0x00f s_lshl2_add_u32 s_lshl3_add_u32 s_lshl4_add_u32 s_min_i32 s_min_u32 s_max_i32;
        0x015 s_max_u32 s_and_b32 s_and_b64 s_or_b32 s_or_b64 s_xor_b32 s_xor_b64 s_nand_b32;
        0x01d s_nand_b64 s_nor_b32 s_nor_b64 s_xnor_b32 s_xnor_b64 s_and_not1_b32 s_and_not1_b64;
        0x024 s_or_not1_b32 s_or_not1_b64 s_bfe_u32 s_bfe_i32 s_bfe_u64 s_bfe_i64 s_bfm_b32;
        0x02b s_bfm_b64 s_mul_i32 s_mul_hi_u32 s_mul_hi_i32;
        0x030 s_cselect_b32 s_cselect_b64 s_pack_ll_b32_b16 s_pack_lh_b32_b16 s_pack_hh_b32_b16;
        0x035 s_pack_hl_b32_b16;
        0x100 s_mov_b32 s_mov_b64 s_cmov_b32 s_cmov_b64 s_brev_b32 s_brev_b64;
        0x108 s_ctz_i32_b32 s_ctz_i32_b64 s_clz_i32_u32 s_clz_i32_u64 s_cls_i32 s_cls_i32_i64;
        0x10e s_sext_i32_i8 s_sext_i32_i16 s_bitset0_b32 s_bitset0_b64 s_bitset1_b32 s_bitset1_b64;
        0x114 s_bitreplicate_b64_b32 s_abs_i32 s_bcnt0_i32_b32 s_bcnt0_i32_b64 s_bcnt1_i32_b32;
        0x119 s_bcnt1_i32_b64 s_quadmask_b32 s_quadmask_b64 s_wqm_b32 s_wqm_b64 s_not_b32 s_not_b64;
        0x120 s_and_saveexec_b32 s_and_saveexec_b64 s_or_saveexec_b32 s_or_saveexec_b64;
        0x124 s_xor_saveexec_b32 s_xor_saveexec_b64 s_nand_saveexec_b32 s_nand_saveexec_b64;
        0x128 s_nor_saveexec_b32 s_nor_saveexec_b64 s_xnor_saveexec_b32 s_xnor_saveexec_b64;
        0x12c s_and_not0_saveexec_b32 s_and_not0_saveexec_b64 s_or_not0_saveexec_b32;
        0x12f s_or_not0_saveexec_b64 s_and_not1_saveexec_b32 s_and_not1_saveexec_b64;
        0x132 s_or_not1_saveexec_b32 s_or_not1_saveexec_b64 s_and_not0_wrexec_b32;
        0x135 s_and_not0_wrexec_b64 s_and_not1_wrexec_b32 s_and_not1_wrexec_b64;
        0x140 s_movrels_b32 s_movrels_b64 s_movreld_b32 s_movreld_b64 s_movrelsd_2_b32;
        0x147 s_getpc_b64 s_setpc_b64 s_swappc_b64;
        0x14c s_sendmsg_rtn_b32 s_sendmsg_rtn_b64;
        0x200 s_cmp_eq_i32 s_cmp_lg_i32 s_cmp_gt_i32 s_cmp_ge_i32 s_cmp_lt_i32 s_cmp_le_i32;
        0x206 s_cmp_eq_u32 s_cmp_lg_u32 s_cmp_gt_u32 s_cmp_ge_u32 s_cmp_lt_u32 s_cmp_le_u32;
        0x20c s_bitcmp0_b32 s_bitcmp1_b32 s_bitcmp0_b64 s_bitcmp1_b64 s_cmp_eq_u64 s_cmp_lg_u64;
        0x300 s_movk_i32 s_version s_cmovk_i32;
        0x310 s_mulk_i32 s_getreg_b32 s_setreg_b32 s_setreg_imm32_b32 s_call_b64;
        0x400 s_nop;
        0x403 s_sleep;
        0x405 s_clause;
        0x407 s_delay_alu;
        0x409 s_waitcnt s_wait_idle;
        0x410 s_trap s_round_mode s_denorm_mode;
        0x41f s_code_end s_branch s_cbranch_scc0 s_cbranch_scc1 s_cbranch_vccz s_cbranch_vccnz;
        0x425 s_cbranch_execz s_cbranch_execnz;
        0x430 s_endpgm;
        0x434 s_wakeup s_setprio s_sendmsg;
        0x438 s_incperflevel s_decperflevel;
        0x43c s_icache_inv;
    },
    vector: table! { VectorOp;
        0x101 v_cndmask_b32;
        0x103 v_add_f32 v_sub_f32 v_subrev_f32;
        0x107 v_mul_dx9_zero_f32 v_mul_f32 v_mul_i32_i24 v_mul_hi_i32_i24 v_mul_u32_u24;
        0x10c v_mul_hi_u32_u24;
        0x111 v_min_i32 v_max_i32 v_min_u32 v_max_u32;
        0x118 v_lshlrev_b32 v_lshrrev_b32 v_ashrrev_i32 v_and_b32 v_or_b32 v_xor_b32 v_xnor_b32;
        0x120 v_add_co_ci_u32 v_sub_co_ci_u32 v_subrev_co_ci_u32;
        0x125 v_add_nc_u32 v_sub_nc_u32 v_subrev_nc_u32;
        0x12b v_fmac_f32 v_fmamk_f32 v_fmaak_f32;
        0x12f v_cvt_pk_rtz_f16_f32;
        0x132 v_add_f16 v_sub_f16 v_subrev_f16 v_mul_f16 v_fmac_f16 v_fmamk_f16 v_fmaak_f16;
        0x13b v_ldexp_f16 v_pk_fmac_f16;
        0x180 v_nop v_mov_b32 v_readfirstlane_b32 v_cvt_i32_f64 v_cvt_f64_i32 v_cvt_f32_i32;
        0x186 v_cvt_f32_u32 v_cvt_u32_f32 v_cvt_i32_f32;
        0x18a v_cvt_f16_f32 v_cvt_f32_f16 v_cvt_nearest_i32_f32 v_cvt_floor_i32_f32;
        0x18e v_cvt_off_f32_i4 v_cvt_f32_f64 v_cvt_f64_f32 v_cvt_f32_ubyte0 v_cvt_f32_ubyte1;
        0x193 v_cvt_f32_ubyte2 v_cvt_f32_ubyte3 v_cvt_u32_f64 v_cvt_f64_u32 v_trunc_f64 v_ceil_f64;
        0x199 v_rndne_f64 v_floor_f64 v_pipeflush v_mov_b16;
        0x1a0 v_fract_f32 v_trunc_f32 v_ceil_f32 v_rndne_f32 v_floor_f32 v_exp_f32;
        0x1a7 v_log_f32;
        0x1aa v_rcp_f32 v_rcp_iflag_f32;
        0x1ae v_rsq_f32 v_rcp_f64;
        0x1b1 v_rsq_f64;
        0x1b3 v_sqrt_f32 v_sqrt_f64 v_sin_f32 v_cos_f32 v_not_b32 v_bfrev_b32 v_clz_i32_u32;
        0x1ba v_ctz_i32_b32 v_cls_i32 v_frexp_exp_i32_f64 v_frexp_mant_f64 v_fract_f64;
        0x1bf v_frexp_exp_i32_f32 v_frexp_mant_f32;
        0x1c2 v_movreld_b32 v_movrels_b32 v_movrelsd_b32;
        0x1c8 v_movrelsd_2_b32;
        0x1d0 v_cvt_f16_u16 v_cvt_f16_i16 v_cvt_u16_f16 v_cvt_i16_f16 v_rcp_f16 v_sqrt_f16;
        0x1d6 v_rsq_f16 v_log_f16 v_exp_f16 v_frexp_mant_f16 v_frexp_exp_i16_f16 v_floor_f16;
        0x1dc v_ceil_f16 v_trunc_f16 v_rndne_f16 v_fract_f16 v_sin_f16 v_cos_f16 v_sat_pk_u8_i16;
        0x1e3 v_cvt_norm_i16_f16 v_cvt_norm_u16_f16 v_swap_b32 v_swap_b16 v_permlane64_b32;
        0x1e8 v_swaprel_b32 v_not_b16 v_cvt_i32_i16 v_cvt_u32_u16;
        0x209 v_fma_dx9_zero_f32 v_mad_i32_i24 v_mad_u32_u24 v_cubeid_f32 v_cubesc_f32 v_cubetc_f32;
        0x20f v_cubema_f32 v_bfe_u32 v_bfe_i32 v_bfi_b32 v_fma_f32 v_fma_f64 v_lerp_u8;
        0x216 v_alignbit_b32 v_alignbyte_b32 v_mullit_f32;
        0x21a v_min3_i32 v_min3_u32;
        0x21d v_max3_i32 v_max3_u32;
        0x220 v_med3_i32 v_med3_u32 v_sad_u8 v_sad_hi_u8 v_sad_u16 v_sad_u32 v_cvt_pk_u8_f32;
        0x227 v_div_fixup_f32 v_div_fixup_f64;
        0x237 v_div_fmas_f32 v_div_fmas_f64 v_msad_u8 v_qsad_pk_u16_u8 v_mqsad_pk_u16_u8;
        0x23d v_mqsad_u32_u8;
        0x240 v_xor3_b32 v_mad_u16;
        0x244 v_perm_b32 v_xad_u32 v_lshl_add_u32 v_add_lshl_u32 v_fma_f16;
        0x24a v_min3_i16 v_min3_u16;
        0x24d v_max3_i16 v_max3_u16;
        0x250 v_med3_i16 v_med3_u16;
        0x253 v_mad_i16 v_div_fixup_f16 v_add3_u32 v_lshl_or_b32 v_and_or_b32 v_or3_b32;
        0x259 v_mad_u32_u16 v_mad_i32_i16 v_permlane16_b32 v_permlanex16_b32 v_cndmask_b16;
        0x262 v_maxmin_u32 v_minmax_u32 v_maxmin_i32 v_minmax_i32 v_dot2_f16_f16 v_dot2_bf16_bf16;
        0x2fc v_div_scale_f32 v_div_scale_f64;
        0x300 v_add_co_u32 v_sub_co_u32 v_subrev_co_u32 v_add_nc_u16 v_sub_nc_u16 v_mul_lo_u16;
        0x306 v_cvt_pk_i16_f32 v_cvt_pk_u16_f32;
        0x309 v_max_u16 v_max_i16 v_min_u16 v_min_i16 v_add_nc_i16 v_sub_nc_i16;
        0x311 v_pack_b32_f16 v_cvt_pk_norm_i16_f16 v_cvt_pk_norm_u16_f16;
        0x31c v_ldexp_f32 v_bfm_b32 v_bcnt_u32_b32 v_mbcnt_lo_u32_b32 v_mbcnt_hi_u32_b32;
        0x321 v_cvt_pk_norm_i16_f32 v_cvt_pk_norm_u16_f32 v_cvt_pk_u16_u32 v_cvt_pk_i16_i32;
        0x325 v_sub_nc_i32 v_add_nc_i32;
        0x32b v_ldexp_f64 v_mul_lo_u32 v_mul_hi_u32 v_mul_hi_i32 v_trig_preop_f64;
        0x338 v_lshlrev_b16 v_lshrrev_b16 v_ashrrev_i16;
        0x33d v_lshrrev_b64 v_ashrrev_i64;
        0x360 v_readlane_b32 v_writelane_b32 v_and_b16 v_or_b16 v_xor_b16;
        0x400 v_pk_mad_i16 v_pk_mul_lo_u16 v_pk_add_i16 v_pk_sub_i16 v_pk_lshlrev_b16;
        0x405 v_pk_lshrrev_b16 v_pk_ashrrev_i16 v_pk_max_i16 v_pk_min_i16 v_pk_mad_u16 v_pk_add_u16;
        0x40b v_pk_sub_u16 v_pk_max_u16 v_pk_min_u16 v_pk_fma_f16 v_pk_add_f16 v_pk_mul_f16;
        0x413 v_dot2_f32_f16;
        0x416 v_dot4_i32_iu8 v_dot4_u32_u8 v_dot8_i32_iu4 v_dot8_u32_u4 v_dot2_f32_bf16;
        0x420 v_fma_mix_f32 v_fma_mixlo_f16 v_fma_mixhi_f16;
    },
    dual: table! { VectorOp;
        0 v_fmac_f32 v_fmaak_f32 v_fmamk_f32 v_mul_f32 v_add_f32 v_sub_f32 v_subrev_f32;
        7 v_mul_dx9_zero_f32 v_mov_b32 v_cndmask_b32;
        12 v_dot2acc_f32_f16 v_dot2acc_f32_bf16;
        16 v_add_nc_u32 v_lshlrev_b32 v_and_b32;
    },
    scalar_load: table! { access;
        0 s_load_b32=load_b32 s_load_b64=load_b64 s_load_b128=load_b128 s_load_b256=load_b256;
        4 s_load_b512=load_b512;
    },
    ds: table! { ds;
        0 add_u32 sub_u32 rsub_u32 inc_u32 dec_u32 min_i32 max_i32 min_u32 max_u32 and_b32 or_b32;
        11 xor_b32 mskor_b32 store_b32 store_2addr_b32 store_2addr_stride64_b32 cmpstore_b32;
        20 nop add_f32;
        30 store_b8 store_b16 add_rtn_u32 sub_rtn_u32 rsub_rtn_u32 inc_rtn_u32 dec_rtn_u32;
        37 min_rtn_i32 max_rtn_i32 min_rtn_u32 max_rtn_u32 and_rtn_b32 or_rtn_b32 xor_rtn_b32;
        44 mskor_rtn_b32 storexchg_rtn_b32 storexchg_2addr_rtn_b32 storexchg_2addr_stride64_rtn_b32;
        48 cmpstore_rtn_b32;
        53 swizzle_b32 load_b32 load_2addr_b32 load_2addr_stride64_b32 load_i8 load_u8 load_i16;
        60 load_u16 consume append;
        64 add_u64 sub_u64 rsub_u64 inc_u64 dec_u64 min_i64 max_i64 min_u64 max_u64 and_b64 or_b64;
        75 xor_b64 mskor_b64 store_b64 store_2addr_b64 store_2addr_stride64_b64 cmpstore_b64;
        96 add_rtn_u64 sub_rtn_u64 rsub_rtn_u64 inc_rtn_u64 dec_rtn_u64 min_rtn_i64 max_rtn_i64;
        103 min_rtn_u64 max_rtn_u64 and_rtn_b64 or_rtn_b64 xor_rtn_b64 mskor_rtn_b64;
        109 storexchg_rtn_b64 storexchg_2addr_rtn_b64 storexchg_2addr_stride64_rtn_b64;
        112 cmpstore_rtn_b64;
        118 load_b64 load_2addr_b64 load_2addr_stride64_b64 add_rtn_f32;
        160 store_b8_d16_hi store_b16_d16_hi load_u8_d16 load_u8_d16_hi load_i8_d16 load_i8_d16_hi;
        166 load_u16_d16 load_u16_d16_hi;
        176 store_addtid_b32 load_addtid_b32 permute_b32 bpermute_b32;
        222 store_b96 store_b128;
        254 load_b96 load_b128;
    },
    access: table! { access;
        16 load_u8 load_i8 load_u16 load_i16 load_b32 load_b64 load_b96 load_b128 store_b8;
        25 store_b16 store_b32 store_b64 store_b96 store_b128 load_d16_u8 load_d16_i8 load_d16_b16;
        33 load_d16_hi_u8 load_d16_hi_i8 load_d16_hi_b16 store_d16_hi_b8 store_d16_hi_b16;
        51 atomic_swap_b32 atomic_cmpswap_b32 atomic_add_u32 atomic_sub_u32;
        56 atomic_min_i32 atomic_min_u32 atomic_max_i32 atomic_max_u32 atomic_and_b32 atomic_or_b32;
        62 atomic_xor_b32 atomic_inc_u32 atomic_dec_u32 atomic_swap_b64 atomic_cmpswap_b64;
        67 atomic_add_u64 atomic_sub_u64 atomic_min_i64 atomic_min_u64 atomic_max_i64;
        72 atomic_max_u64 atomic_and_b64 atomic_or_b64 atomic_xor_b64 atomic_inc_u64 atomic_dec_u64;
        86 atomic_add_f32;
    },
    format: table! { format;
        0 load_format_x load_format_xy load_format_xyz load_format_xyzw store_format_x;
        5 store_format_xy store_format_xyz store_format_xyzw load_d16_format_x load_d16_format_xy;
        10 load_d16_format_xyz load_d16_format_xyzw store_d16_format_x store_d16_format_xy;
        14 store_d16_format_xyz store_d16_format_xyzw;
    },
    image: table! { image;
        0 load load_mip;
        6 store store_mip;
        10 atomic_swap atomic_cmpswap;
        18 atomic_and atomic_or atomic_xor;
        23 get_resinfo;
        27 sample sample_d sample_l;
        31 sample_lz;
        47 gather4 gather4_l;
        50 gather4_lz;
        57 sample_d_g16=sample_d;
    },
    cache: table! { Cache;
        0x121 s_dcache_inv=Scalar;
    },
    ..Opcodes::NONE
};

pub fn compare(code: u32) -> Option<Compare> {
    let float = |ty| (Test::Relation(code as u8 & 15), ty, false);
    let integer = |ty| (Test::Relation(code as u8 & 7), ty, code & 8 == 0);
    let (test, ty, signed) = match code & !0x80 {
        0x00..=0x0f => float(Type::F16),
        0x10..=0x1f => float(Type::F32),
        0x20..=0x2f => float(Type::F64),
        0x31..=0x36 | 0x39..=0x3e => integer(Type::B16),
        0x40..=0x4f => integer(Type::B32),
        0x50..=0x57 => integer(Type::I64),
        0x58..=0x5f => integer(Type::B64),
        0x7d => (Test::Class, Type::F16, false),
        0x7e => (Test::Class, Type::F32, false),
        0x7f => (Test::Class, Type::F64, false),
        _ => return None,
    };
    Some(Compare { test, ty, signed, writes_exec: code & 0x80 != 0 })
}
