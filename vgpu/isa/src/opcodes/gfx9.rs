//! The opcodes of GCN5, CDNA2 and CDNA3.

use super::*;

pub static GFX906: Opcodes = Opcodes {
    base: Some(&GFX9),
    vector: table! { VectorOp;
        0x104 v_mul_legacy_f32=v_mul_dx9_zero_f32;
        0x116 v_mac_f32 v_madmk_f32 v_madak_f32;
        0x1c0 v_mad_legacy_f32 v_mad_f32;
    },
    image: table! { image;
        0 load load_mip;
        8 store store_mip;
        14 get_resinfo;
        16 atomic_swap atomic_cmpswap atomic_add atomic_sub atomic_smin atomic_umin atomic_smax;
        23 atomic_umax atomic_and atomic_or atomic_xor atomic_inc atomic_dec;
        32 sample;
        34 sample_d;
        36 sample_l;
        39 sample_lz;
        64 gather4;
        68 gather4_l;
        71 gather4_lz;
    },
    cache: table! { Cache;
        62 buffer_wbinvl1=Vector buffer_wbinvl1_vol=Vector;
    },
    ..Opcodes::NONE
};

pub static GFX90A: Opcodes = Opcodes {
    base: Some(&CDNA),
    vector: table! { VectorOp;
        0x116 v_mac_f32 v_madmk_f32 v_madak_f32;
        0x1c0 v_mad_legacy_f32 v_mad_f32;
    },
    matrix: table! { matrix;
        64 v_mfma_f32_32x32x1f32=f32_32x1_2b v_mfma_f32_16x16x1f32=f32_16x1_4b;
        66 v_mfma_f32_4x4x1f32=f32_4x1_16b;
        68 v_mfma_f32_32x32x2f32=f32_32x2 v_mfma_f32_16x16x4f32=f32_16x4;
        72 v_mfma_f32_32x32x4f16=f16_32x4_2b v_mfma_f32_16x16x4f16=f16_16x4_4b;
        74 v_mfma_f32_4x4x4f16=f16_4x4_16b;
        76 v_mfma_f32_32x32x8f16=f16_32x8 v_mfma_f32_16x16x16f16=f16_16x16;
        80 v_mfma_i32_32x32x4i8=i8_32x4_2b v_mfma_i32_16x16x4i8=i8_16x4_4b;
        82 v_mfma_i32_4x4x4i8=i8_4x4_16b;
        84 v_mfma_i32_32x32x8i8=i8_32x8 v_mfma_i32_16x16x16i8=i8_16x16;
        99 v_mfma_f32_32x32x4bf16_1k=bf16_32x4_2b v_mfma_f32_16x16x4bf16_1k=bf16_16x4_4b;
        101 v_mfma_f32_4x4x4bf16_1k=bf16_4x4_16b v_mfma_f32_32x32x8bf16_1k=bf16_32x8;
        103 v_mfma_f32_16x16x16bf16_1k=bf16_16x16 v_mfma_f32_32x32x2bf16=bf16_32x2_2b;
        105 v_mfma_f32_16x16x2bf16=bf16_16x2_4b;
        107 v_mfma_f32_4x4x2bf16=bf16_4x2_16b v_mfma_f32_32x32x4bf16=bf16_32x4;
        109 v_mfma_f32_16x16x8bf16=bf16_16x8 v_mfma_f64_16x16x4f64=f64_16x4;
        111 v_mfma_f64_4x4x4f64=f64_4x4_4b;
    },
    image: table! { image;
        0 load load_mip;
        8 store store_mip;
        14 get_resinfo;
        16 atomic_swap atomic_cmpswap atomic_add atomic_sub atomic_smin atomic_umin atomic_smax;
        23 atomic_umax atomic_and atomic_or atomic_xor atomic_inc atomic_dec;
        32 sample;
    },
    cache: table! { Cache;
        40 buffer_wbl2=WriteBack buffer_invl2=Level2;
        62 buffer_wbinvl1=Vector buffer_wbinvl1_vol=Vector;
    },
    ..Opcodes::NONE
};

pub static GFX942: Opcodes = Opcodes {
    base: Some(&CDNA),
    vector: table! { VectorOp;
        0x117 v_fmamk_f32 v_fmaak_f32;
        0x178 v_mov_b64;
        0x208 v_lshl_add_u64;
    },
    matrix: table! { matrix;
        64 v_mfma_f32_32x32x1_2b_f32=f32_32x1_2b v_mfma_f32_16x16x1_4b_f32=f32_16x1_4b;
        66 v_mfma_f32_4x4x1_16b_f32=f32_4x1_16b;
        68 v_mfma_f32_32x32x2_f32=f32_32x2 v_mfma_f32_16x16x4_f32=f32_16x4;
        72 v_mfma_f32_32x32x4_2b_f16=f16_32x4_2b v_mfma_f32_16x16x4_4b_f16=f16_16x4_4b;
        74 v_mfma_f32_4x4x4_16b_f16=f16_4x4_16b;
        76 v_mfma_f32_32x32x8_f16=f16_32x8 v_mfma_f32_16x16x16_f16=f16_16x16;
        80 v_mfma_i32_32x32x4_2b_i8=i8_32x4_2b v_mfma_i32_16x16x4_4b_i8=i8_16x4_4b;
        82 v_mfma_i32_4x4x4_16b_i8=i8_4x4_16b;
        86 v_mfma_i32_32x32x16_i8=i8_32x16 v_mfma_i32_16x16x32_i8=i8_16x32;
        93 v_mfma_f32_32x32x4_2b_bf16=bf16_32x4_2b v_mfma_f32_16x16x4_4b_bf16=bf16_16x4_4b;
        95 v_mfma_f32_4x4x4_16b_bf16=bf16_4x4_16b v_mfma_f32_32x32x8_bf16=bf16_32x8;
        97 v_mfma_f32_16x16x16_bf16=bf16_16x16;
        110 v_mfma_f64_16x16x4_f64=f64_16x4 v_mfma_f64_4x4x4_4b_f64=f64_4x4_4b;
    },
    ds: table! { ds;
        23 pk_add_f16 pk_add_bf16;
        183 pk_add_rtn_f16 pk_add_rtn_bf16;
    },
    access: table! { access;
        82 atomic_pk_add_bf16;
    },
    cache: table! { Cache;
        40 buffer_wbl2=WriteBack buffer_inv=Vector;
    },
    ..Opcodes::NONE
};

static CDNA: Opcodes = Opcodes {
    base: Some(&GFX9),
    vector: table! { VectorOp;
        0x104 v_fmac_f64;
        0x137 v_dot2c_f32_f16=v_dot2acc_f32_f16 v_dot2c_i32_i16 v_dot4c_i32_i8 v_dot8c_i32_i4;
        0x13c v_pk_fmac_f16;
        0x192 v_accvgpr_mov_b32;
        0x2a1 v_mul_legacy_f32=v_mul_dx9_zero_f32;
        0x430 v_pk_fma_f32 v_pk_mul_f32 v_pk_add_f32 v_pk_mov_b32;
        0x458 v_accvgpr_read_b32 v_accvgpr_write_b32;
    },
    ds: table! { ds;
        92 add_f64;
        124 add_rtn_f64;
    },
    access: table! { access;
        77 atomic_add_f32 atomic_pk_add_f16 atomic_add_f64 atomic_min_f64 atomic_max_f64;
    },
    ..Opcodes::NONE
};

static GFX9: Opcodes = Opcodes {
    compare,
    scalar: table! { ScalarOp;
        0x000 s_add_u32 s_sub_u32 s_add_i32 s_sub_i32 s_addc_u32 s_subb_u32 s_min_i32 s_min_u32;
        0x008 s_max_i32 s_max_u32 s_cselect_b32 s_cselect_b64 s_and_b32 s_and_b64 s_or_b32 s_or_b64;
        0x010 s_xor_b32 s_xor_b64 s_andn2_b32=s_and_not1_b32 s_andn2_b64=s_and_not1_b64;
        0x014 s_orn2_b32=s_or_not1_b32 s_orn2_b64=s_or_not1_b64 s_nand_b32 s_nand_b64 s_nor_b32;
        0x019 s_nor_b64 s_xnor_b32 s_xnor_b64 s_lshl_b32 s_lshl_b64 s_lshr_b32 s_lshr_b64;
        0x020 s_ashr_i32 s_ashr_i64 s_bfm_b32 s_bfm_b64 s_mul_i32 s_bfe_u32 s_bfe_i32 s_bfe_u64;
        0x028 s_bfe_i64;
        0x02a s_absdiff_i32;
        0x02c s_mul_hi_u32 s_mul_hi_i32 s_lshl1_add_u32 s_lshl2_add_u32 s_lshl3_add_u32;
        0x031 s_lshl4_add_u32 s_pack_ll_b32_b16 s_pack_lh_b32_b16 s_pack_hh_b32_b16;
        0x100 s_mov_b32 s_mov_b64 s_cmov_b32 s_cmov_b64 s_not_b32 s_not_b64 s_wqm_b32 s_wqm_b64;
        0x108 s_brev_b32 s_brev_b64 s_bcnt0_i32_b32 s_bcnt0_i32_b64 s_bcnt1_i32_b32 s_bcnt1_i32_b64;
        0x10e s_ff0_i32_b32 s_ff0_i32_b64 s_ff1_i32_b32=s_ctz_i32_b32 s_ff1_i32_b64=s_ctz_i32_b64;
        0x112 s_flbit_i32_b32=s_clz_i32_u32 s_flbit_i32_b64=s_clz_i32_u64 s_flbit_i32=s_cls_i32;
        0x115 s_flbit_i32_i64=s_cls_i32_i64 s_sext_i32_i8 s_sext_i32_i16 s_bitset0_b32;
        0x119 s_bitset0_b64 s_bitset1_b32 s_bitset1_b64 s_getpc_b64 s_setpc_b64 s_swappc_b64;
        0x120 s_and_saveexec_b64 s_or_saveexec_b64 s_xor_saveexec_b64;
        0x123 s_andn2_saveexec_b64=s_and_not1_saveexec_b64;
        0x124 s_orn2_saveexec_b64=s_or_not1_saveexec_b64 s_nand_saveexec_b64 s_nor_saveexec_b64;
        0x127 s_xnor_saveexec_b64 s_quadmask_b32 s_quadmask_b64 s_movrels_b32 s_movrels_b64;
        0x12c s_movreld_b32 s_movreld_b64;
        0x130 s_abs_i32;
        0x132 s_set_gpr_idx_idx s_andn1_saveexec_b64=s_and_not0_saveexec_b64;
        0x134 s_orn1_saveexec_b64=s_or_not0_saveexec_b64 s_andn1_wrexec_b64=s_and_not0_wrexec_b64;
        0x136 s_andn2_wrexec_b64=s_and_not1_wrexec_b64 s_bitreplicate_b64_b32;
        0x200 s_cmp_eq_i32 s_cmp_lg_i32 s_cmp_gt_i32 s_cmp_ge_i32 s_cmp_lt_i32 s_cmp_le_i32;
        0x206 s_cmp_eq_u32 s_cmp_lg_u32 s_cmp_gt_u32 s_cmp_ge_u32 s_cmp_lt_u32 s_cmp_le_u32;
        0x20c s_bitcmp0_b32 s_bitcmp1_b32 s_bitcmp0_b64 s_bitcmp1_b64;
        0x211 s_set_gpr_idx_on s_cmp_eq_u64 s_cmp_lg_u64;
        0x300 s_movk_i32 s_cmovk_i32 s_cmpk_eq_i32 s_cmpk_lg_i32 s_cmpk_gt_i32 s_cmpk_ge_i32;
        0x306 s_cmpk_lt_i32 s_cmpk_le_i32 s_cmpk_eq_u32 s_cmpk_lg_u32 s_cmpk_gt_u32 s_cmpk_ge_u32;
        0x30c s_cmpk_lt_u32 s_cmpk_le_u32 s_addk_i32 s_mulk_i32;
        0x311 s_getreg_b32 s_setreg_b32;
        0x314 s_setreg_imm32_b32 s_call_b64;
        0x400 s_nop s_endpgm s_branch s_wakeup s_cbranch_scc0 s_cbranch_scc1 s_cbranch_vccz;
        0x407 s_cbranch_vccnz s_cbranch_execz s_cbranch_execnz s_barrier;
        0x40c s_waitcnt;
        0x40e s_sleep s_setprio s_sendmsg;
        0x412 s_trap s_icache_inv s_incperflevel s_decperflevel;
        0x41c s_set_gpr_idx_off s_set_gpr_idx_mode;
        0x524 s_memtime s_memrealtime;
    },
    vector: table! { VectorOp;
        0x100 v_cndmask_b32 v_add_f32 v_sub_f32 v_subrev_f32;
        0x105 v_mul_f32 v_mul_i32_i24 v_mul_hi_i32_i24 v_mul_u32_u24 v_mul_hi_u32_u24 v_min_f32;
        0x10b v_max_f32 v_min_i32 v_max_i32 v_min_u32 v_max_u32 v_lshrrev_b32 v_ashrrev_i32;
        0x112 v_lshlrev_b32 v_and_b32 v_or_b32 v_xor_b32;
        0x119 v_add_co_u32 v_sub_co_u32 v_subrev_co_u32 v_addc_co_u32=v_add_co_ci_u32;
        0x11d v_subb_co_u32=v_sub_co_ci_u32 v_subbrev_co_u32=v_subrev_co_ci_u32 v_add_f16 v_sub_f16;
        0x121 v_subrev_f16 v_mul_f16 v_mac_f16 v_madmk_f16 v_madak_f16 v_add_u16=v_add_nc_u16;
        0x127 v_sub_u16=v_sub_nc_u16 v_subrev_u16 v_mul_lo_u16 v_lshlrev_b16 v_lshrrev_b16;
        0x12c v_ashrrev_i16 v_max_f16 v_min_f16 v_max_u16 v_max_i16 v_min_u16 v_min_i16 v_ldexp_f16;
        0x134 v_add_u32=v_add_nc_u32 v_sub_u32=v_sub_nc_u32 v_subrev_u32=v_subrev_nc_u32;
        0x13b v_fmac_f32;
        0x13d v_xnor_b32;
        0x140 v_nop v_mov_b32 v_readfirstlane_b32 v_cvt_i32_f64 v_cvt_f64_i32 v_cvt_f32_i32;
        0x146 v_cvt_f32_u32 v_cvt_u32_f32 v_cvt_i32_f32;
        0x14a v_cvt_f16_f32 v_cvt_f32_f16 v_cvt_rpi_i32_f32=v_cvt_nearest_i32_f32;
        0x14d v_cvt_flr_i32_f32=v_cvt_floor_i32_f32 v_cvt_off_f32_i4 v_cvt_f32_f64 v_cvt_f64_f32;
        0x151 v_cvt_f32_ubyte0 v_cvt_f32_ubyte1 v_cvt_f32_ubyte2 v_cvt_f32_ubyte3 v_cvt_u32_f64;
        0x156 v_cvt_f64_u32 v_trunc_f64 v_ceil_f64 v_rndne_f64 v_floor_f64 v_fract_f32 v_trunc_f32;
        0x15d v_ceil_f32 v_rndne_f32 v_floor_f32 v_exp_f32 v_log_f32 v_rcp_f32 v_rcp_iflag_f32;
        0x164 v_rsq_f32 v_rcp_f64 v_rsq_f64 v_sqrt_f32 v_sqrt_f64 v_sin_f32 v_cos_f32 v_not_b32;
        0x16c v_bfrev_b32 v_ffbh_u32=v_clz_i32_u32 v_ffbl_b32=v_ctz_i32_b32 v_ffbh_i32=v_cls_i32;
        0x170 v_frexp_exp_i32_f64 v_frexp_mant_f64 v_fract_f64 v_frexp_exp_i32_f32 v_frexp_mant_f32;
        0x175 v_clrexcp=v_nop;
        0x179 v_cvt_f16_u16 v_cvt_f16_i16 v_cvt_u16_f16 v_cvt_i16_f16 v_rcp_f16 v_sqrt_f16;
        0x17f v_rsq_f16 v_log_f16 v_exp_f16 v_frexp_mant_f16 v_frexp_exp_i16_f16 v_floor_f16;
        0x185 v_ceil_f16 v_trunc_f16 v_rndne_f16 v_fract_f16 v_sin_f16 v_cos_f16;
        0x18d v_cvt_norm_i16_f16 v_cvt_norm_u16_f16 v_sat_pk_u8_i16;
        0x191 v_swap_b32;
        0x1c2 v_mad_i32_i24 v_mad_u32_u24 v_cubeid_f32 v_cubesc_f32 v_cubetc_f32 v_cubema_f32;
        0x1c8 v_bfe_u32 v_bfe_i32 v_bfi_b32 v_fma_f32 v_fma_f64 v_lerp_u8 v_alignbit_b32;
        0x1cf v_alignbyte_b32 v_min3_f32 v_min3_i32 v_min3_u32 v_max3_f32 v_max3_i32 v_max3_u32;
        0x1d6 v_med3_f32 v_med3_i32 v_med3_u32 v_sad_u8 v_sad_hi_u8 v_sad_u16 v_sad_u32;
        0x1dd v_cvt_pk_u8_f32 v_div_fixup_f32 v_div_fixup_f64 v_div_scale_f32 v_div_scale_f64;
        0x1e2 v_div_fmas_f32 v_div_fmas_f64 v_msad_u8 v_qsad_pk_u16_u8 v_mqsad_pk_u16_u8;
        0x1e7 v_mqsad_u32_u8 v_mad_u64_u32 v_mad_i64_i32 v_mad_legacy_f16=v_mad_f16;
        0x1eb v_mad_legacy_u16=v_mad_u16 v_mad_legacy_i16=v_mad_i16 v_perm_b32;
        0x1ee v_fma_legacy_f16=v_fma_f16 v_div_fixup_legacy_f16=v_div_fixup_f16;
        0x1f1 v_mad_u32_u16 v_mad_i32_i16 v_xad_u32 v_min3_f16 v_min3_i16 v_min3_u16 v_max3_f16;
        0x1f8 v_max3_i16 v_max3_u16 v_med3_f16 v_med3_i16 v_med3_u16 v_lshl_add_u32 v_add_lshl_u32;
        0x1ff v_add3_u32 v_lshl_or_b32 v_and_or_b32 v_or3_b32 v_mad_f16 v_mad_u16 v_mad_i16;
        0x206 v_fma_f16 v_div_fixup_f16;
        0x280 v_add_f64 v_mul_f64 v_min_f64 v_max_f64 v_ldexp_f64 v_mul_lo_u32 v_mul_hi_u32;
        0x287 v_mul_hi_i32 v_ldexp_f32 v_readlane_b32 v_writelane_b32 v_bcnt_u32_b32;
        0x28c v_mbcnt_lo_u32_b32 v_mbcnt_hi_u32_b32;
        0x28f v_lshlrev_b64 v_lshrrev_b64 v_ashrrev_i64 v_trig_preop_f64 v_bfm_b32;
        0x294 v_cvt_pknorm_i16_f32=v_cvt_pk_norm_i16_f32 v_cvt_pknorm_u16_f32=v_cvt_pk_norm_u16_f32;
        0x296 v_cvt_pkrtz_f16_f32=v_cvt_pk_rtz_f16_f32 v_cvt_pk_u16_u32 v_cvt_pk_i16_i32;
        0x299 v_cvt_pknorm_i16_f16=v_cvt_pk_norm_i16_f16 v_cvt_pknorm_u16_f16=v_cvt_pk_norm_u16_f16;
        0x29c v_add_i32=v_add_nc_i32 v_sub_i32=v_sub_nc_i32 v_add_i16=v_add_nc_i16;
        0x29f v_sub_i16=v_sub_nc_i16 v_pack_b32_f16;
        0x400 v_pk_mad_i16 v_pk_mul_lo_u16 v_pk_add_i16 v_pk_sub_i16 v_pk_lshlrev_b16;
        0x405 v_pk_lshrrev_b16 v_pk_ashrrev_i16 v_pk_max_i16 v_pk_min_i16 v_pk_mad_u16 v_pk_add_u16;
        0x40b v_pk_sub_u16 v_pk_max_u16 v_pk_min_u16 v_pk_fma_f16 v_pk_add_f16 v_pk_mul_f16;
        0x411 v_pk_min_f16 v_pk_max_f16;
        0x420 v_fma_mix_f32 v_fma_mixlo_f16 v_fma_mixhi_f16 v_dot2_f32_f16;
        0x426 v_dot2_i32_i16 v_dot2_u32_u16 v_dot4_i32_i8 v_dot4_u32_u8 v_dot8_i32_i4 v_dot8_u32_u4;
    },
    scalar_load: table! { access;
        0 s_load_dword=load_b32 s_load_dwordx2=load_b64 s_load_dwordx4=load_b128;
        3 s_load_dwordx8=load_b256 s_load_dwordx16=load_b512;
        8 s_buffer_load_dword=load_b32 s_buffer_load_dwordx2=load_b64;
        10 s_buffer_load_dwordx4=load_b128 s_buffer_load_dwordx8=load_b256;
        12 s_buffer_load_dwordx16=load_b512;
    },
    ds: table! { ds;
        0 add_u32 sub_u32 rsub_u32 inc_u32 dec_u32 min_i32 max_i32 min_u32 max_u32 and_b32 or_b32;
        11 xor_b32 mskor_b32 write_b32=store_b32 write2_b32=store_2addr_b32;
        15 write2st64_b32=store_2addr_stride64_b32 cmpst_b32=cmpstore_b32 cmpst_f32=cmpstore_f32;
        18 min_f32 max_f32 nop add_f32;
        29 write_addtid_b32=store_addtid_b32 write_b8=store_b8 write_b16=store_b16 add_rtn_u32;
        33 sub_rtn_u32 rsub_rtn_u32 inc_rtn_u32 dec_rtn_u32 min_rtn_i32 max_rtn_i32 min_rtn_u32;
        40 max_rtn_u32 and_rtn_b32 or_rtn_b32 xor_rtn_b32 mskor_rtn_b32;
        45 wrxchg_rtn_b32=storexchg_rtn_b32 wrxchg2_rtn_b32=storexchg_2addr_rtn_b32;
        47 wrxchg2st64_rtn_b32=storexchg_2addr_stride64_rtn_b32 cmpst_rtn_b32=cmpstore_rtn_b32;
        49 cmpst_rtn_f32=cmpstore_rtn_f32 min_rtn_f32 max_rtn_f32 wrap_rtn_b32 add_rtn_f32;
        54 read_b32=load_b32 read2_b32=load_2addr_b32 read2st64_b32=load_2addr_stride64_b32;
        57 read_i8=load_i8 read_u8=load_u8 read_i16=load_i16 read_u16=load_u16 swizzle_b32;
        62 permute_b32 bpermute_b32 add_u64 sub_u64 rsub_u64 inc_u64 dec_u64 min_i64 max_i64;
        71 min_u64 max_u64 and_b64 or_b64 xor_b64 mskor_b64 write_b64=store_b64;
        78 write2_b64=store_2addr_b64 write2st64_b64=store_2addr_stride64_b64;
        80 cmpst_b64=cmpstore_b64 cmpst_f64=cmpstore_f64 min_f64 max_f64;
        84 write_b8_d16_hi=store_b8_d16_hi write_b16_d16_hi=store_b16_d16_hi;
        86 read_u8_d16=load_u8_d16 read_u8_d16_hi=load_u8_d16_hi read_i8_d16=load_i8_d16;
        89 read_i8_d16_hi=load_i8_d16_hi read_u16_d16=load_u16_d16 read_u16_d16_hi=load_u16_d16_hi;
        96 add_rtn_u64 sub_rtn_u64 rsub_rtn_u64 inc_rtn_u64 dec_rtn_u64 min_rtn_i64 max_rtn_i64;
        103 min_rtn_u64 max_rtn_u64 and_rtn_b64 or_rtn_b64 xor_rtn_b64 mskor_rtn_b64;
        109 wrxchg_rtn_b64=storexchg_rtn_b64 wrxchg2_rtn_b64=storexchg_2addr_rtn_b64;
        111 wrxchg2st64_rtn_b64=storexchg_2addr_stride64_rtn_b64 cmpst_rtn_b64=cmpstore_rtn_b64;
        113 cmpst_rtn_f64=cmpstore_rtn_f64 min_rtn_f64 max_rtn_f64;
        118 read_b64=load_b64 read2_b64=load_2addr_b64 read2st64_b64=load_2addr_stride64_b64;
        182 read_addtid_b32=load_addtid_b32;
        189 consume append;
        222 write_b96=store_b96 write_b128=store_b128;
        254 read_b96=load_b96 read_b128=load_b128;
    },
    access: table! { access;
        16 load_ubyte=load_u8 load_sbyte=load_i8 load_ushort=load_u16 load_sshort=load_i16;
        20 load_dword=load_b32 load_dwordx2=load_b64 load_dwordx3=load_b96 load_dwordx4=load_b128;
        24 store_byte=store_b8 store_byte_d16_hi=store_d16_hi_b8 store_short=store_b16;
        27 store_short_d16_hi=store_d16_hi_b16 store_dword=store_b32 store_dwordx2=store_b64;
        30 store_dwordx3=store_b96 store_dwordx4=store_b128 load_ubyte_d16=load_d16_u8;
        33 load_ubyte_d16_hi=load_d16_hi_u8 load_sbyte_d16=load_d16_i8;
        35 load_sbyte_d16_hi=load_d16_hi_i8 load_short_d16=load_d16_b16;
        37 load_short_d16_hi=load_d16_hi_b16;
        64 atomic_swap=atomic_swap_b32 atomic_cmpswap=atomic_cmpswap_b32 atomic_add=atomic_add_u32;
        67 atomic_sub=atomic_sub_u32 atomic_smin=atomic_min_i32 atomic_umin=atomic_min_u32;
        70 atomic_smax=atomic_max_i32 atomic_umax=atomic_max_u32 atomic_and=atomic_and_b32;
        73 atomic_or=atomic_or_b32 atomic_xor=atomic_xor_b32 atomic_inc=atomic_inc_u32;
        76 atomic_dec=atomic_dec_u32;
        96 atomic_swap_x2=atomic_swap_b64 atomic_cmpswap_x2=atomic_cmpswap_b64;
        98 atomic_add_x2=atomic_add_u64 atomic_sub_x2=atomic_sub_u64 atomic_smin_x2=atomic_min_i64;
        101 atomic_umin_x2=atomic_min_u64 atomic_smax_x2=atomic_max_i64;
        103 atomic_umax_x2=atomic_max_u64 atomic_and_x2=atomic_and_b64 atomic_or_x2=atomic_or_b64;
        106 atomic_xor_x2=atomic_xor_b64 atomic_inc_x2=atomic_inc_u64 atomic_dec_x2=atomic_dec_u64;
    },
    format: table! { format;
        0 load_format_x load_format_xy load_format_xyz load_format_xyzw store_format_x;
        5 store_format_xy store_format_xyz store_format_xyzw load_format_d16_x=load_d16_format_x;
        9 load_format_d16_xy=load_d16_format_xy load_format_d16_xyz=load_d16_format_xyz;
        11 load_format_d16_xyzw=load_d16_format_xyzw store_format_d16_x=store_d16_format_x;
        13 store_format_d16_xy=store_d16_format_xy store_format_d16_xyz=store_d16_format_xyz;
        15 store_format_d16_xyzw=store_d16_format_xyzw;
    },
    cache: table! { Cache;
        0x120 s_dcache_inv=Scalar s_dcache_wb=WriteBack s_dcache_inv_vol=Scalar;
        0x123 s_dcache_wb_vol=WriteBack;
    },
    ..Opcodes::NONE
};

fn compare(code: u32) -> Option<Compare> {
    let class = |ty| (Test::Class, ty, false);
    let float = |ty| (Test::Relation(code as u8 & 15), ty, false);
    let integer = |ty| (Test::Relation(code as u8 & 7), ty, code & 8 == 0);
    let (test, ty, signed) = match code {
        0x10 | 0x11 => class(Type::F32),
        0x12 | 0x13 => class(Type::F64),
        0x14 | 0x15 => class(Type::F16),
        0x20..=0x3f => float(Type::F16),
        0x40..=0x5f => float(Type::F32),
        0x60..=0x7f => float(Type::F64),
        0xa0..=0xbf => integer(Type::B16),
        0xc0..=0xdf => integer(Type::B32),
        0xe0..=0xff => integer(if code & 8 == 0 { Type::I64 } else { Type::B64 }),
        _ => return None,
    };
    let exec_bit = if test == Test::Class { 1 } else { 0x10 };
    Some(Compare { test, ty, signed, writes_exec: code & exec_bit != 0 })
}
