//! Our decoder against LLVM's.

use crate::harness::*;
use std::collections::BTreeSet;
use vgpu_core::Random;
use vgpu_isa::Generation;

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The mnemonics and numbered registers in a line of assembly.
fn skeleton(text: &str) -> Vec<String> {
    let is_register = |token: &str| {
        token
            .strip_prefix(['v', 's', 'a'])
            .is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit() || next == '['))
    };
    let tokens = text
        .split([' ', ',', '|', '-', '(', ')'])
        .map(|token| token.trim_start_matches('[').trim_end_matches(']'));
    let tokens = tokens.map(|token| {
        ["_dpp", "_sdwa", "_e32", "_e64", ".l", ".h"]
            .iter()
            .fold(token, |token, suffix| token.trim_end_matches(suffix))
    });
    tokens
        .enumerate()
        .filter(|&(index, token)| index == 0 || token.starts_with("v_dual") || is_register(token))
        .map(|(_, token)| token.replace("_tru_", "_t_"))
        .collect()
}

#[test]
fn compiled_code_prints_as_text_that_assembles_to_the_same_words() {
    let functions = COMGR.disassemble(&crate::compiled::OPTIMISED, CHOSEN.name).unwrap();
    let distinct: BTreeSet<_> = functions
        .iter()
        .flat_map(|function| &function.instructions)
        .map(|line| (&line.bytes, &line.text))
        .collect();
    assert!(distinct.len() > 5000, "only {} instructions", distinct.len());
    let mut listing = String::new();
    for (bytes, text) in &distinct {
        let (instruction, length) = vgpu_isa::decode(&words(bytes), CHOSEN.generation)
            .unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!((4 * length, skeleton(&instruction.to_string())), (bytes.len(), skeleton(text)));
        let halves = text.contains(".l") || text.contains(".h");
        listing += &if halves { format!("{instruction:#}\n") } else { format!("{instruction}\n") };
    }
    let code = assemble_for(&CHOSEN, &format!("s_trap 9\n{listing}"));
    let again = COMGR.disassemble(&code, CHOSEN.name).unwrap();
    let again = again[0].instructions.iter().skip_while(|line| line.text != "s_trap 9").skip(1);
    assert_eq!(again.clone().count(), distinct.len() + 1);
    distinct.iter().zip(again).for_each(|((_, text), line)| assert_eq!(**text, line.text));
}

/// Prefixes of what only graphics, debuggers or other chips use, and of the few compute
/// instructions we lack.
#[rustfmt::skip]
const NOT_DECODED: &[&str] = &[
    "buffer_load_d16_hi_format", "buffer_store_d16_hi_format", "buffer_load_lds", "ds_bvh", "ds_condxchg32",
    "global_load_addtid", "global_store_addtid", "image_gather4_", "image_gather4h", "image_sample_", "image_get_lod",
    "image_load_mip_pck", "image_load_pck", "image_store_mip_pck", "image_store_pck", "image_msaa", "s_atc_probe",
    "s_cbranch_cdbg", "s_endpgm_ordered_ps_done", "s_endpgm_saved", "s_rfe", "s_sendmsghalt", "s_sethalt",
    "s_setkill", "s_subvector", "s_ttracedata", "s_wait_event", "v_illegal",
];

/// The fixed bits of an encoding, the position and width of its opcode, and the bits that are set at
/// random.
type Encoding = (u128, u32, u32, u128);

struct Subject {
    chip: &'static str,
    generation: Generation,
    encodings: &'static [&'static [Encoding]],
    /// What it lacks beyond [`NOT_DECODED`], as parts of mnemonics.
    not_decoded: &'static [&'static str],
    /// Fewer than this would mean that the test has gone blind.
    opcodes: usize,
}

/// SOP2, SOP1, SOPC, SOPP, VOP2, VOP1, VOPC, VOP3, VOP3P and DS.
const RDNA: &[Encoding] = &[
    (0x8000_0000, 23, 7, 0x003c_3c3c),
    (0xbe80_0000, 8, 8, 0x003c_003c),
    (0xbf00_0000, 16, 7, 0x3c3c),
    (0xbf80_0000, 16, 7, 0),
    (0, 25, 6, 0x00fe_ff3e),
    (0x7e00_0000, 9, 8, 0x00fe_013e),
    (0x7c00_0000, 17, 8, 0xff3e),
    (0xd400_0000, 16, 10, 0x04f2_793c_0000_003c),
    (0xcc00_0000 | 0x1800_0000_0000_4000, 16, 7, 0x04f2_793c_0000_003c),
    (0xd800_0000, 18, 8, 0x3f3f_3f3f_0000_0000),
];
/// SOP2, SOP1, SOPC, SOPP, VOP2, VOP1 and VOPC; the last three with SDWA and with DPP; VOP3, DS, FLAT,
/// SCRATCH, GLOBAL, MUBUF, MIMG and SMEM.
const GFX9: &[Encoding] = &[
    (0x8000_0000, 23, 7, 0x003c_3c3c),
    (0xbe80_0000, 8, 8, 0x003c_003c),
    (0xbf00_0000, 16, 7, 0x0c3c),
    (0xbf80_0000, 16, 7, 0),
    (0, 25, 6, 0x00fc_fd3e),
    (0x7e00_0000, 9, 8, 0x00fc_013e),
    (0x7c00_0000, 17, 8, 0xfd3e),
    (0xf9, 25, 6, 0x8585_0d3e_00fe_7e00),
    (0x7e00_00f9, 9, 8, 0x0085_0d3e_00fe_0000),
    (0x7c00_00f9, 17, 8, 0x8585_003e_0000_7e00),
    (0x0001_0000_0000_00fa, 25, 6, 0xff08_733e_00fc_7c00),
    (0x0001_0000_7e00_00fa, 9, 8, 0xff08_733e_00fc_0000),
    (0xd000_0000, 16, 10, 0x04f2_793c_0000_003c),
    (0xd380_0000 | 0x1800_0000_0000_4000, 16, 7, 0x04f2_793c_0000_003c),
    (0xd380_0000 | 0x0402_0100_0000_0000, 16, 7, 0x18f0_783c_0000_803c),
    (0xd800_0000, 17, 8, 0x3e3e_3e3e_0200_0000),
    (0xdc00_0000, 18, 7, 0x3e80_3e3e_0001_07ff),
    (0xdc00_4000 | 0x007f_0000_0000_0000, 18, 7, 0x3e80_3e3e_0001_1fff),
    (0xdc00_4000, 18, 7, 0x3e3e_3e00_0001_1fff),
    (0xdc00_8000 | 0x007f_0000_0000_0000, 18, 7, 0x3e80_3e3e_0001_1fff),
    (0xdc00_8000, 18, 7, 0x3e3e_3e3e_0001_1fff),
    (0xe000_0000, 18, 7, 0x3f0f_3e3e_0002_7fff),
    (0xf000_0100, 18, 7, 0x0066_3e3e_0000_7200),
    (0xc000_0000, 18, 8, 0x7e00_003f_0003_4c1e),
];
const VOPD: Encoding = (0xc800_0000, 17, 9, 0x7f7e_ff3f_0000_ff3f);

/// SDWA after VOP2, VOP1 and VOPC; FLAT, SCRATCH and GLOBAL; MUBUF, MIMG and SMEM.
const GFX10: &[Encoding] = &[
    (0xf9, 25, 6, 0x8585_0d3e_00fe_7e00),
    (0x7e00_00f9, 9, 8, 0x0085_0d3e_00fe_0000),
    (0x7c00_00f9, 17, 8, 0x8585_003e_0000_7e00),
    (0xdc00_0000 | 0x007d_0000_0000_0000, 18, 7, 0x3f00_3f3f_0001_07ff),
    (0xdc00_4000 | 0x007d_0000_0000_0000, 18, 7, 0x3f02_3f3f_0001_0fff),
    (0xdc00_4000, 18, 7, 0x3f3e_3f00_0001_0fff),
    (0xdc00_8000 | 0x007d_0000_0000_0000, 18, 7, 0x3f00_3f3f_0001_0fff),
    (0xdc00_8000, 18, 7, 0x3f3e_3f3f_0001_0fff),
    (0xe000_0000, 18, 8, 0x3f4f_3f3f_0000_ffff),
    (0xf000_0100, 18, 7, 0x4066_3f3f_0000_2218),
    (0xf400_0000, 18, 8, 0x7e00_ffff_0001_4c3e),
];
const GFX11: &[Encoding] = &[
    VOPD,
    (0xdc00_0000 | 0x007c_0000_0000_0000, 16, 9, 0x3f80_3f3f_0000_4fff),
    (0xe000_0000, 18, 8, 0x3fcf_3f3f_0000_4fff),
    (0xf000_0100, 18, 8, 0x0006_3f3f_0001_420c),
    (0xf400_0000, 18, 8, 0x7e00_ffff_0000_0c3e),
];
/// VFLAT, VSCRATCH and VGLOBAL; VBUFFER, VIMAGE, VSAMPLE and SMEM.
const GFX12: &[Encoding] = &[
    VOPD,
    (0xec00_007c, 14, 8, 0xffff_ff3f_1f9c_003f_0000_0000),
    (0xed00_0000, 14, 8, 0xffff_ff3f_1f9e_003f_0000_003e),
    (0xee00_007c, 14, 8, 0xffff_ff3f_1f9c_003f_0000_0000),
    (0xee00_0000, 14, 8, 0xffff_ff3f_1f9c_003f_0000_003e),
    (0xc400_0000 | 1 << 55, 14, 7, 0x000f_ff3f_c01c_783f_0000_003f),
    // LLVM 19 loses count of the address registers if the second is v0.
    (0xd040_0000 | 1 << 72, 14, 8, 0x3f3f_3f3f_001c_303f_0080_0043),
    (0xe440_0000, 14, 8, 0x3f3f_3f3f_0e0c_303f_0080_0043),
    (0xf400_0000, 13, 6, 0x7e00_ffff_0060_0c3e),
];

/// LLVM 19 names `buffer_wbinvl1` even for gfx942, which lacks it.
#[rustfmt::skip]
const NOT_ON_GFX9: &[&str] = &[
    "buffer_wbinvl1", "_bf8", "_fork", "_fp8", "_load_lds_", "_src2_", "_xf32", "format_d16_hi", "s_atomic", "s_buffer_atomic",
    "s_buffer_store", "s_cbranch_join", "s_dcache_discard", "s_scratch", "s_setvskip", "s_store", "v_cvt_pkaccum",
    "v_exp_legacy", "v_interp", "v_log_legacy", "v_screen_partition", "v_smfmac",
];
#[rustfmt::skip]
const NOT_ON_GFX10: &[&str] = &[
    "_src2_", "_addtid", "format_d16_hi", "image_atomic_f", "s_atomic", "s_buffer_atomic", "s_buffer_store",
    "s_dcache_discard", "s_dcache_wb", "s_get_waveid", "s_scratch", "s_store", "v_interp",
];
#[rustfmt::skip]
const NOT_ON_GFX12: &[&str] = &[
    "_bf8", "_block", "_flt", "_fp8", "ds_bpermute_fi", "global_atomic_ordered", "global_load_tr", "image_atomic_pk",
    "prefetch_", "s_alloc_vgpr", "s_barrier_init", "s_barrier_join", "s_barrier_leave", "s_barrier_signal_isfirst",
    "s_get_barrier_state", "s_singleuse", "s_wakeup_barrier", "v_swmmac",
];

macro_rules! subjects {
    ($($chip:ident: $generation:ident, $encodings:expr, $not_decoded:expr, $opcodes:literal;)*) => {
        mod every_opcode_that_llvm_knows_is_decoded_or_listed {
            use super::*;
            $(#[test]
            fn $chip() {
                compare_opcodes(&Subject {
                    chip: stringify!($chip),
                    generation: Generation::$generation,
                    encodings: &$encodings,
                    not_decoded: $not_decoded,
                    opcodes: $opcodes,
                });
            })*
        }
    };
}

subjects! {
    gfx906: Gfx9, [GFX9], NOT_ON_GFX9, 800;
    gfx90a: Gfx90a, [GFX9], NOT_ON_GFX9, 800;
    gfx942: Gfx942, [GFX9], NOT_ON_GFX9, 800;
    gfx1010: Gfx10_1, [RDNA, GFX10], NOT_ON_GFX10, 900;
    gfx1030: Gfx10_3, [RDNA, GFX10], NOT_ON_GFX10, 900;
    gfx1100: Gfx11, [RDNA, GFX11], &[], 1000;
    gfx1201: Gfx12, [RDNA, GFX12], NOT_ON_GFX12, 1000;
}

/// Room for an attempt, and for the disassembler to find its step again after a bad one.
const SLOT: usize = 24;

/// Tries each opcode of an encoding with several sets of operands.
fn attempts((fixed, shift, width, free): Encoding, random: &mut Random) -> Vec<u8> {
    const S_NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();
    let mut code = Vec::new();
    for (opcode, attempt) in (0..1u128 << width).flat_map(|op| (0..24).map(move |it| (op, it))) {
        // LLVM wants zeros in the fields that an opcode does not use, so whole fields are left out
        // at random.
        let edges = [0, 8, 16, 32, 40, 50, 56, 64, 72, 80, 88, 96];
        let fields = edges.windows(2).map(|field| (1 << field[1]) - (1 << field[0]));
        let kept: u128 = fields.filter(|_| random.below(3) > 0 && attempt > 0).sum();
        let noise = u128::from(random.bits()) << 64 | u128::from(random.bits());
        let literal = if free >> 64 == 0 { 0x1234 << 64 } else { 0 };
        let bits = fixed | opcode << shift | noise & free & kept | literal;
        code.extend(&bits.to_le_bytes()[..12]);
        code.extend([S_NOP; 3].as_flattened());
    }
    code
}

fn compare_opcodes(subject: &Subject) {
    let (mut random, mut decoded, mut missing) = (Random(1), BTreeSet::new(), BTreeSet::new());
    let mut differences = BTreeSet::new();
    for encoding in subject.encodings.concat() {
        let code = attempts(encoding, &mut random);
        for theirs in COMGR.disassemble_code(&code, subject.chip).unwrap() {
            let (start, text) = (theirs.address as usize, &theirs.text);
            if start % SLOT != 0 || text.starts_with(".long") || text.contains("/*") {
                continue;
            }
            let (words, expected) = (words(&code[start..][..SLOT]), skeleton(text));
            let name = expected[0].clone();
            match vgpu_isa::decode(&words, subject.generation) {
                Ok((ours, length)) => {
                    if (4 * length, skeleton(&ours.to_string())) != (theirs.bytes.len(), expected) {
                        differences.insert(format!("{:x?} is `{text}`, not `{ours}`", &words[..3]));
                    }
                    decoded.insert(name)
                }
                Err(_) => missing.insert(name),
            };
        }
    }
    let some: Vec<_> = differences.iter().step_by(differences.len() / 20 + 1).collect();
    assert!(some.is_empty(), "{} differences, such as {some:#?}", differences.len());
    let unlisted: Vec<_> = missing
        .difference(&decoded)
        .filter(|name| !NOT_DECODED.iter().any(|prefix| name.starts_with(prefix)))
        .filter(|name| !subject.not_decoded.iter().any(|part| name.contains(part)))
        .collect();
    assert!(unlisted.is_empty(), "{unlisted:?}");
    assert!(decoded.len() > subject.opcodes, "only {} opcodes", decoded.len());
}

#[test]
fn random_words_neither_panic_nor_overrun() {
    let mut random = Random(2);
    for generation in Generation::ALL.into_iter().cycle().take(700_000) {
        let words = [0; vgpu_isa::MAX_WORDS].map(|_| random.bits() as u32);
        let words = &words[..=random.below(words.len())];
        if let Ok((instruction, length)) = vgpu_isa::decode(words, generation) {
            assert!(length <= words.len() && !instruction.to_string().is_empty(), "{words:x?}");
        }
    }
}
