//! The opcodes of RDNA1 and RDNA2.

use super::*;

pub static GFX10_1: Opcodes = Opcodes {
    base: Some(&GFX10),
    vector: table! { VectorOp;
        0x106 v_mac_legacy_f32;
        0x11f v_mac_f32 v_madmk_f32 v_madak_f32;
        0x140 v_mad_legacy_f32 v_mad_f32;
        0x16b v_mul_lo_i32=v_mul_lo_u32;
    },
    ..Opcodes::NONE
};

pub static GFX10_3: Opcodes = Opcodes {
    base: Some(&GFX10),
    vector: table! { VectorOp;
        0x102 v_dot2c_f32_f16=v_dot2acc_f32_f16;
        0x106 v_fmac_legacy_f32=v_fmac_dx9_zero_f32;
        0x10d v_dot4c_i32_i8;
        0x140 v_fma_legacy_f32=v_fma_dx9_zero_f32;
        0x413 v_dot2_f32_f16 v_dot2_i32_i16 v_dot2_u32_u16 v_dot4_i32_i8 v_dot4_u32_u8;
        0x418 v_dot8_i32_i4 v_dot8_u32_u4;
    },
    access: table! { access;
        52 atomic_csub=atomic_csub_u32;
    },
    ..Opcodes::NONE
};

static GFX10: Opcodes = Opcodes {
    compare,
    scalar: table! { ScalarOp;
        0x000 s_add_u32 s_sub_u32 s_add_i32 s_sub_i32 s_addc_u32 s_subb_u32 s_min_i32 s_min_u32;
        0x008 s_max_i32 s_max_u32 s_cselect_b32 s_cselect_b64;
        0x00e s_and_b32 s_and_b64 s_or_b32 s_or_b64 s_xor_b32 s_xor_b64 s_andn2_b32=s_and_not1_b32;
        0x015 s_andn2_b64=s_and_not1_b64 s_orn2_b32=s_or_not1_b32 s_orn2_b64=s_or_not1_b64;
        0x018 s_nand_b32 s_nand_b64 s_nor_b32 s_nor_b64 s_xnor_b32 s_xnor_b64 s_lshl_b32 s_lshl_b64;
        0x020 s_lshr_b32 s_lshr_b64 s_ashr_i32 s_ashr_i64 s_bfm_b32 s_bfm_b64 s_mul_i32 s_bfe_u32;
        0x028 s_bfe_i32 s_bfe_u64 s_bfe_i64;
        0x02c s_absdiff_i32;
        0x02e s_lshl1_add_u32 s_lshl2_add_u32 s_lshl3_add_u32 s_lshl4_add_u32 s_pack_ll_b32_b16;
        0x033 s_pack_lh_b32_b16 s_pack_hh_b32_b16 s_mul_hi_u32 s_mul_hi_i32;
        0x103 s_mov_b32 s_mov_b64 s_cmov_b32 s_cmov_b64 s_not_b32 s_not_b64 s_wqm_b32 s_wqm_b64;
        0x10b s_brev_b32 s_brev_b64 s_bcnt0_i32_b32 s_bcnt0_i32_b64 s_bcnt1_i32_b32 s_bcnt1_i32_b64;
        0x111 s_ff0_i32_b32 s_ff0_i32_b64 s_ff1_i32_b32=s_ctz_i32_b32 s_ff1_i32_b64=s_ctz_i32_b64;
        0x115 s_flbit_i32_b32=s_clz_i32_u32 s_flbit_i32_b64=s_clz_i32_u64 s_flbit_i32=s_cls_i32;
        0x118 s_flbit_i32_i64=s_cls_i32_i64 s_sext_i32_i8 s_sext_i32_i16 s_bitset0_b32;
        0x11c s_bitset0_b64 s_bitset1_b32 s_bitset1_b64 s_getpc_b64 s_setpc_b64 s_swappc_b64;
        0x124 s_and_saveexec_b64 s_or_saveexec_b64 s_xor_saveexec_b64;
        0x127 s_andn2_saveexec_b64=s_and_not1_saveexec_b64;
        0x128 s_orn2_saveexec_b64=s_or_not1_saveexec_b64 s_nand_saveexec_b64 s_nor_saveexec_b64;
        0x12b s_xnor_saveexec_b64 s_quadmask_b32 s_quadmask_b64 s_movrels_b32 s_movrels_b64;
        0x130 s_movreld_b32 s_movreld_b64;
        0x134 s_abs_i32;
        0x137 s_andn1_saveexec_b64=s_and_not0_saveexec_b64;
        0x138 s_orn1_saveexec_b64=s_or_not0_saveexec_b64 s_andn1_wrexec_b64=s_and_not0_wrexec_b64;
        0x13a s_andn2_wrexec_b64=s_and_not1_wrexec_b64 s_bitreplicate_b64_b32 s_and_saveexec_b32;
        0x13d s_or_saveexec_b32 s_xor_saveexec_b32 s_andn2_saveexec_b32=s_and_not1_saveexec_b32;
        0x140 s_orn2_saveexec_b32=s_or_not1_saveexec_b32 s_nand_saveexec_b32 s_nor_saveexec_b32;
        0x143 s_xnor_saveexec_b32 s_andn1_saveexec_b32=s_and_not0_saveexec_b32;
        0x145 s_orn1_saveexec_b32=s_or_not0_saveexec_b32 s_andn1_wrexec_b32=s_and_not0_wrexec_b32;
        0x147 s_andn2_wrexec_b32=s_and_not1_wrexec_b32;
        0x149 s_movrelsd_2_b32;
        0x200 s_cmp_eq_i32 s_cmp_lg_i32 s_cmp_gt_i32 s_cmp_ge_i32 s_cmp_lt_i32 s_cmp_le_i32;
        0x206 s_cmp_eq_u32 s_cmp_lg_u32 s_cmp_gt_u32 s_cmp_ge_u32 s_cmp_lt_u32 s_cmp_le_u32;
        0x20c s_bitcmp0_b32 s_bitcmp1_b32 s_bitcmp0_b64 s_bitcmp1_b64;
        0x212 s_cmp_eq_u64 s_cmp_lg_u64;
        0x300 s_movk_i32 s_version s_cmovk_i32 s_cmpk_eq_i32 s_cmpk_lg_i32 s_cmpk_gt_i32;
        0x306 s_cmpk_ge_i32 s_cmpk_lt_i32 s_cmpk_le_i32 s_cmpk_eq_u32 s_cmpk_lg_u32 s_cmpk_gt_u32;
        0x30c s_cmpk_ge_u32 s_cmpk_lt_u32 s_cmpk_le_u32 s_addk_i32 s_mulk_i32;
        0x312 s_getreg_b32 s_setreg_b32;
        0x315 s_setreg_imm32_b32 s_call_b64 s_waitcnt_vscnt s_waitcnt_vmcnt s_waitcnt_expcnt;
        0x31a s_waitcnt_lgkmcnt;
        0x400 s_nop s_endpgm s_branch s_wakeup s_cbranch_scc0 s_cbranch_scc1 s_cbranch_vccz;
        0x407 s_cbranch_vccnz s_cbranch_execz s_cbranch_execnz s_barrier;
        0x40c s_waitcnt;
        0x40e s_sleep s_setprio s_sendmsg;
        0x412 s_trap s_icache_inv s_incperflevel s_decperflevel;
        0x41f s_code_end s_inst_prefetch=s_set_inst_prefetch_distance s_clause s_wait_idle;
        0x423 s_waitcnt_depctr s_round_mode s_denorm_mode;
        0x524 s_memtime s_memrealtime;
    },
    vector: table! { VectorOp;
        0x101 v_cndmask_b32;
        0x103 v_add_f32 v_sub_f32 v_subrev_f32;
        0x107 v_mul_legacy_f32=v_mul_dx9_zero_f32 v_mul_f32 v_mul_i32_i24 v_mul_hi_i32_i24;
        0x10b v_mul_u32_u24 v_mul_hi_u32_u24;
        0x10f v_min_f32 v_max_f32 v_min_i32 v_max_i32 v_min_u32 v_max_u32;
        0x116 v_lshrrev_b32;
        0x118 v_ashrrev_i32;
        0x11a v_lshlrev_b32 v_and_b32 v_or_b32 v_xor_b32 v_xnor_b32;
        0x125 v_add_nc_u32 v_sub_nc_u32 v_subrev_nc_u32 v_add_co_ci_u32 v_sub_co_ci_u32;
        0x12a v_subrev_co_ci_u32 v_fmac_f32 v_fmamk_f32 v_fmaak_f32;
        0x12f v_cvt_pkrtz_f16_f32=v_cvt_pk_rtz_f16_f32;
        0x132 v_add_f16 v_sub_f16 v_subrev_f16 v_mul_f16 v_fmac_f16 v_fmamk_f16 v_fmaak_f16;
        0x139 v_max_f16 v_min_f16 v_ldexp_f16 v_pk_fmac_f16;
        0x142 v_mad_i32_i24 v_mad_u32_u24 v_cubeid_f32 v_cubesc_f32 v_cubetc_f32 v_cubema_f32;
        0x148 v_bfe_u32 v_bfe_i32 v_bfi_b32 v_fma_f32 v_fma_f64 v_lerp_u8 v_alignbit_b32;
        0x14f v_alignbyte_b32 v_mullit_f32 v_min3_f32 v_min3_i32 v_min3_u32 v_max3_f32 v_max3_i32;
        0x156 v_max3_u32 v_med3_f32 v_med3_i32 v_med3_u32 v_sad_u8 v_sad_hi_u8 v_sad_u16 v_sad_u32;
        0x15e v_cvt_pk_u8_f32 v_div_fixup_f32 v_div_fixup_f64;
        0x164 v_add_f64 v_mul_f64 v_min_f64 v_max_f64 v_ldexp_f64 v_mul_lo_u32 v_mul_hi_u32;
        0x16c v_mul_hi_i32 v_div_scale_f32 v_div_scale_f64 v_div_fmas_f32 v_div_fmas_f64 v_msad_u8;
        0x172 v_qsad_pk_u16_u8 v_mqsad_pk_u16_u8 v_trig_preop_f64 v_mqsad_u32_u8 v_mad_u64_u32;
        0x177 v_mad_i64_i32 v_xor3_b32;
        0x180 v_nop v_mov_b32 v_readfirstlane_b32 v_cvt_i32_f64 v_cvt_f64_i32 v_cvt_f32_i32;
        0x186 v_cvt_f32_u32 v_cvt_u32_f32 v_cvt_i32_f32;
        0x18a v_cvt_f16_f32 v_cvt_f32_f16 v_cvt_rpi_i32_f32=v_cvt_nearest_i32_f32;
        0x18d v_cvt_flr_i32_f32=v_cvt_floor_i32_f32 v_cvt_off_f32_i4 v_cvt_f32_f64 v_cvt_f64_f32;
        0x191 v_cvt_f32_ubyte0 v_cvt_f32_ubyte1 v_cvt_f32_ubyte2 v_cvt_f32_ubyte3 v_cvt_u32_f64;
        0x196 v_cvt_f64_u32 v_trunc_f64 v_ceil_f64 v_rndne_f64 v_floor_f64 v_pipeflush;
        0x1a0 v_fract_f32 v_trunc_f32 v_ceil_f32 v_rndne_f32 v_floor_f32 v_exp_f32;
        0x1a7 v_log_f32;
        0x1aa v_rcp_f32 v_rcp_iflag_f32;
        0x1ae v_rsq_f32 v_rcp_f64;
        0x1b1 v_rsq_f64;
        0x1b3 v_sqrt_f32 v_sqrt_f64 v_sin_f32 v_cos_f32 v_not_b32 v_bfrev_b32;
        0x1b9 v_ffbh_u32=v_clz_i32_u32 v_ffbl_b32=v_ctz_i32_b32 v_ffbh_i32=v_cls_i32;
        0x1bc v_frexp_exp_i32_f64 v_frexp_mant_f64 v_fract_f64 v_frexp_exp_i32_f32 v_frexp_mant_f32;
        0x1c1 v_clrexcp=v_nop v_movreld_b32 v_movrels_b32 v_movrelsd_b32;
        0x1c8 v_movrelsd_2_b32;
        0x1d0 v_cvt_f16_u16 v_cvt_f16_i16 v_cvt_u16_f16 v_cvt_i16_f16 v_rcp_f16 v_sqrt_f16;
        0x1d6 v_rsq_f16 v_log_f16 v_exp_f16 v_frexp_mant_f16 v_frexp_exp_i16_f16 v_floor_f16;
        0x1dc v_ceil_f16 v_trunc_f16 v_rndne_f16 v_fract_f16 v_sin_f16 v_cos_f16 v_sat_pk_u8_i16;
        0x1e3 v_cvt_norm_i16_f16 v_cvt_norm_u16_f16 v_swap_b32;
        0x1e8 v_swaprel_b32;
        0x2ff v_lshlrev_b64 v_lshrrev_b64 v_ashrrev_i64;
        0x303 v_add_nc_u16 v_sub_nc_u16 v_mul_lo_u16;
        0x307 v_lshrrev_b16 v_ashrrev_i16 v_max_u16 v_max_i16 v_min_u16 v_min_i16 v_add_nc_i16;
        0x30e v_sub_nc_i16 v_add_co_u32 v_sub_co_u32 v_pack_b32_f16;
        0x312 v_cvt_pknorm_i16_f16=v_cvt_pk_norm_i16_f16 v_cvt_pknorm_u16_f16=v_cvt_pk_norm_u16_f16;
        0x314 v_lshlrev_b16;
        0x319 v_subrev_co_u32;
        0x340 v_mad_u16;
        0x344 v_perm_b32 v_xad_u32 v_lshl_add_u32 v_add_lshl_u32;
        0x34b v_fma_f16;
        0x351 v_min3_f16 v_min3_i16 v_min3_u16 v_max3_f16 v_max3_i16 v_max3_u16 v_med3_f16;
        0x358 v_med3_i16 v_med3_u16;
        0x35e v_mad_i16 v_div_fixup_f16 v_readlane_b32 v_writelane_b32 v_ldexp_f32 v_bfm_b32;
        0x364 v_bcnt_u32_b32 v_mbcnt_lo_u32_b32 v_mbcnt_hi_u32_b32;
        0x368 v_cvt_pknorm_i16_f32=v_cvt_pk_norm_i16_f32 v_cvt_pknorm_u16_f32=v_cvt_pk_norm_u16_f32;
        0x36a v_cvt_pk_u16_u32 v_cvt_pk_i16_i32;
        0x36d v_add3_u32;
        0x36f v_lshl_or_b32;
        0x371 v_and_or_b32 v_or3_b32 v_mad_u32_u16;
        0x375 v_mad_i32_i16 v_sub_nc_i32 v_permlane16_b32 v_permlanex16_b32;
        0x37f v_add_nc_i32;
        0x400 v_pk_mad_i16 v_pk_mul_lo_u16 v_pk_add_i16 v_pk_sub_i16 v_pk_lshlrev_b16;
        0x405 v_pk_lshrrev_b16 v_pk_ashrrev_i16 v_pk_max_i16 v_pk_min_i16 v_pk_mad_u16 v_pk_add_u16;
        0x40b v_pk_sub_u16 v_pk_max_u16 v_pk_min_u16 v_pk_fma_f16 v_pk_add_f16 v_pk_mul_f16;
        0x411 v_pk_min_f16 v_pk_max_f16;
        0x420 v_fma_mix_f32 v_fma_mixlo_f16 v_fma_mixhi_f16;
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
        30 write_b8=store_b8 write_b16=store_b16 add_rtn_u32 sub_rtn_u32 rsub_rtn_u32 inc_rtn_u32;
        36 dec_rtn_u32 min_rtn_i32 max_rtn_i32 min_rtn_u32 max_rtn_u32 and_rtn_b32 or_rtn_b32;
        43 xor_rtn_b32 mskor_rtn_b32 wrxchg_rtn_b32=storexchg_rtn_b32;
        46 wrxchg2_rtn_b32=storexchg_2addr_rtn_b32;
        47 wrxchg2st64_rtn_b32=storexchg_2addr_stride64_rtn_b32 cmpst_rtn_b32=cmpstore_rtn_b32;
        49 cmpst_rtn_f32=cmpstore_rtn_f32 min_rtn_f32 max_rtn_f32 wrap_rtn_b32 swizzle_b32;
        54 read_b32=load_b32 read2_b32=load_2addr_b32 read2st64_b32=load_2addr_stride64_b32;
        57 read_i8=load_i8 read_u8=load_u8 read_i16=load_i16 read_u16=load_u16 consume append;
        64 add_u64 sub_u64 rsub_u64 inc_u64 dec_u64 min_i64 max_i64 min_u64 max_u64 and_b64 or_b64;
        75 xor_b64 mskor_b64 write_b64=store_b64 write2_b64=store_2addr_b64;
        79 write2st64_b64=store_2addr_stride64_b64 cmpst_b64=cmpstore_b64 cmpst_f64=cmpstore_f64;
        82 min_f64 max_f64;
        85 add_rtn_f32;
        96 add_rtn_u64 sub_rtn_u64 rsub_rtn_u64 inc_rtn_u64 dec_rtn_u64 min_rtn_i64 max_rtn_i64;
        103 min_rtn_u64 max_rtn_u64 and_rtn_b64 or_rtn_b64 xor_rtn_b64 mskor_rtn_b64;
        109 wrxchg_rtn_b64=storexchg_rtn_b64 wrxchg2_rtn_b64=storexchg_2addr_rtn_b64;
        111 wrxchg2st64_rtn_b64=storexchg_2addr_stride64_rtn_b64 cmpst_rtn_b64=cmpstore_rtn_b64;
        113 cmpst_rtn_f64=cmpstore_rtn_f64 min_rtn_f64 max_rtn_f64;
        118 read_b64=load_b64 read2_b64=load_2addr_b64 read2st64_b64=load_2addr_stride64_b64;
        160 write_b8_d16_hi=store_b8_d16_hi write_b16_d16_hi=store_b16_d16_hi;
        162 read_u8_d16=load_u8_d16 read_u8_d16_hi=load_u8_d16_hi read_i8_d16=load_i8_d16;
        165 read_i8_d16_hi=load_i8_d16_hi read_u16_d16=load_u16_d16 read_u16_d16_hi=load_u16_d16_hi;
        176 write_addtid_b32=store_addtid_b32 read_addtid_b32=load_addtid_b32 permute_b32;
        179 bpermute_b32;
        222 write_b96=store_b96 write_b128=store_b128;
        254 read_b96=load_b96 read_b128=load_b128;
    },
    access: table! { access;
        8 load_ubyte=load_u8 load_sbyte=load_i8 load_ushort=load_u16 load_sshort=load_i16;
        12 load_dword=load_b32 load_dwordx2=load_b64 load_dwordx4=load_b128 load_dwordx3=load_b96;
        24 store_byte=store_b8 store_byte_d16_hi=store_d16_hi_b8 store_short=store_b16;
        27 store_short_d16_hi=store_d16_hi_b16 store_dword=store_b32 store_dwordx2=store_b64;
        30 store_dwordx4=store_b128 store_dwordx3=store_b96 load_ubyte_d16=load_d16_u8;
        33 load_ubyte_d16_hi=load_d16_hi_u8 load_sbyte_d16=load_d16_i8;
        35 load_sbyte_d16_hi=load_d16_hi_i8 load_short_d16=load_d16_b16;
        37 load_short_d16_hi=load_d16_hi_b16;
        48 atomic_swap=atomic_swap_b32 atomic_cmpswap=atomic_cmpswap_b32 atomic_add=atomic_add_u32;
        51 atomic_sub=atomic_sub_u32;
        53 atomic_smin=atomic_min_i32 atomic_umin=atomic_min_u32 atomic_smax=atomic_max_i32;
        56 atomic_umax=atomic_max_u32 atomic_and=atomic_and_b32 atomic_or=atomic_or_b32;
        59 atomic_xor=atomic_xor_b32 atomic_inc=atomic_inc_u32 atomic_dec=atomic_dec_u32;
        62 atomic_fcmpswap=atomic_cmpswap_f32 atomic_fmin=atomic_min_f32 atomic_fmax=atomic_max_f32;
        80 atomic_swap_x2=atomic_swap_b64 atomic_cmpswap_x2=atomic_cmpswap_b64;
        82 atomic_add_x2=atomic_add_u64 atomic_sub_x2=atomic_sub_u64;
        85 atomic_smin_x2=atomic_min_i64 atomic_umin_x2=atomic_min_u64;
        87 atomic_smax_x2=atomic_max_i64 atomic_umax_x2=atomic_max_u64 atomic_and_x2=atomic_and_b64;
        90 atomic_or_x2=atomic_or_b64 atomic_xor_x2=atomic_xor_b64 atomic_inc_x2=atomic_inc_u64;
        93 atomic_dec_x2=atomic_dec_u64 atomic_fcmpswap_x2=atomic_cmpswap_f64;
        95 atomic_fmin_x2=atomic_min_f64 atomic_fmax_x2=atomic_max_f64;
    },
    format: table! { format;
        0 load_format_x load_format_xy load_format_xyz load_format_xyzw store_format_x;
        5 store_format_xy store_format_xyz store_format_xyzw;
        128 load_format_d16_x=load_d16_format_x load_format_d16_xy=load_d16_format_xy;
        130 load_format_d16_xyz=load_d16_format_xyz load_format_d16_xyzw=load_d16_format_xyzw;
        132 store_format_d16_x=store_d16_format_x store_format_d16_xy=store_d16_format_xy;
        134 store_format_d16_xyz=store_d16_format_xyz store_format_d16_xyzw=store_d16_format_xyzw;
    },
    image: table! { image;
        0 load load_mip;
        8 store store_mip;
        14 get_resinfo atomic_swap atomic_cmpswap atomic_add atomic_sub;
        20 atomic_smin atomic_umin atomic_smax atomic_umax atomic_and atomic_or atomic_xor;
        27 atomic_inc atomic_dec;
        32 sample;
        34 sample_d;
        36 sample_l;
        39 sample_lz;
        64 gather4;
        68 gather4_l;
        71 gather4_lz;
        162 sample_d_g16=sample_d;
    },
    cache: table! { Cache;
        0x071 buffer_gl0_inv=Vector0 buffer_gl1_inv=Vector1;
        0x11f s_gl1_inv=Scalar1 s_dcache_inv=Scalar;
    },
    ..Opcodes::NONE
};

fn compare(code: u32) -> Option<Compare> {
    let float = |outcomes: u32, ty| (Test::Relation(outcomes as u8), ty, false);
    let integer = |ty, signed| (Test::Relation(code as u8 & 7), ty, signed);
    let (test, ty, signed) = match code & !0x10 {
        0x00..=0x0f => float(code & 15, Type::F32),
        0x20..=0x2f => float(code & 15, Type::F64),
        0xc8..=0xcf => float(code & 7, Type::F16),
        0xe8..=0xef => float(code & 15, Type::F16),
        0x89..=0x8e => integer(Type::B16, true),
        0xa9..=0xae => integer(Type::B16, false),
        0x80..=0x87 => integer(Type::B32, true),
        0xc0..=0xc7 => integer(Type::B32, false),
        0xa0..=0xa7 => integer(Type::I64, true),
        0xe0..=0xe7 => integer(Type::B64, false),
        0x8f => (Test::Class, Type::F16, false),
        0x88 => (Test::Class, Type::F32, false),
        0xa8 => (Test::Class, Type::F64, false),
        _ => return None,
    };
    Some(Compare { test, ty, signed, writes_exec: code & 0x10 != 0 })
}
