//! Our decoder against LLVM's.

use crate::harness::*;
use std::collections::BTreeSet;
use vgpu_core::Random;

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The mnemonics and numbered registers in a line of assembly.
fn skeleton(text: &str) -> Vec<&str> {
    let is_register = |token: &str| {
        token
            .strip_prefix(['v', 's'])
            .is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit() || next == '['))
    };
    let tokens = text
        .split([' ', ',', '|', '-', '(', ')'])
        .map(|token| token.trim_start_matches('[').trim_end_matches(']'));
    let tokens = tokens.map(|token| {
        ["_dpp", "_e32", "_e64", ".l", ".h"]
            .iter()
            .fold(token, |token, suffix| token.trim_end_matches(suffix))
    });
    tokens
        .enumerate()
        .filter(|&(index, token)| index == 0 || token.starts_with("v_dual") || is_register(token))
        .map(|(_, token)| token)
        .collect()
}

#[test]
fn compiled_code_prints_as_text_that_assembles_to_the_same_words() {
    let functions = COMGR.disassemble(&crate::compiled::OPTIMISED, TARGET).unwrap();
    let distinct: BTreeSet<_> = functions
        .iter()
        .flat_map(|function| &function.instructions)
        .map(|line| (&line.bytes, &line.text))
        .collect();
    assert!(distinct.len() > 5000, "only {} instructions", distinct.len());
    let mut listing = String::new();
    for (bytes, text) in &distinct {
        let (instruction, length) =
            vgpu_isa::decode(&words(bytes)).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!((4 * length, skeleton(&instruction.to_string())), (bytes.len(), skeleton(text)));
        let halves = text.contains(".l") || text.contains(".h");
        listing += &if halves { format!("{instruction:#}\n") } else { format!("{instruction}\n") };
    }
    let again = COMGR.disassemble(&assemble(&format!("s_code_end\n{listing}")), TARGET).unwrap();
    let again = again[0].instructions.iter().skip_while(|line| line.text != "s_code_end").skip(1);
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

/// Encodings: the fixed bits, the position and width of the opcode, and the bits that are set at
/// random.
const ENCODINGS: [(u64, u32, u32, u64); 15] = [
    (0x8000_0000, 23, 7, 0x003c_3c3c),
    (0xbe80_0000, 8, 8, 0x003c_003c),
    (0xbf00_0000, 16, 7, 0x3c3c),
    (0xbf80_0000, 16, 7, 0),
    (0, 25, 6, 0x00fe_ff3e),
    (0x7e00_0000, 9, 8, 0x00fe_013e),
    (0x7c00_0000, 17, 8, 0xff3e),
    (0xd400_0000, 16, 10, 0x04f2_793c_0000_003c),
    (0xcc00_0000 | 0x1800_0000_0000_4000, 16, 7, 0x04f2_793c_0000_003c),
    (0xc800_0000, 17, 9, 0x7f7e_ff3f_0000_ff3f),
    (0xd800_0000, 18, 8, 0x3f3f_3f3f_0000_0000),
    (0xdc00_0000 | 0x007c_0000_0000_0000, 16, 9, 0x3f80_3f3f_0000_4fff),
    (0xe000_0000, 18, 8, 0x3fcf_3f3f_0000_4fff),
    (0xf000_0100, 18, 8, 0x0006_3f3f_0001_420c),
    (0xf400_0000, 18, 8, 0x7e00_ffff_0000_0c3e),
];

#[test]
fn every_opcode_that_llvm_knows_is_decoded_or_listed() {
    let (mut random, mut decoded, mut missing) = (Random(1), BTreeSet::new(), BTreeSet::new());
    for (fixed, shift, width, free) in ENCODINGS {
        for (opcode, attempt) in
            (0..1u64 << width).flat_map(|opcode| (0..24).map(move |attempt| (opcode, attempt)))
        {
            // LLVM wants zeros in the fields that an opcode does not use, so whole fields are left
            // out at random.
            let kept = [0xff, 0xff00, 0xffff_0000, 0xff << 32, 0x3ff << 40, 0x3f << 50, 0xff << 56]
                .into_iter();
            let kept: u64 = kept.filter(|_| random.below(3) > 0 && attempt > 0).sum();
            let bits = fixed | opcode << shift | random.bits() & free & kept;
            let bytes = [bits.to_le_bytes(), 0x1234u64.to_le_bytes()].concat();
            let theirs = COMGR.disassemble_code(&bytes[..12], TARGET).unwrap().swap_remove(0);
            if theirs.text.starts_with(".long") || theirs.text.contains("/*") {
                continue;
            }
            let name = skeleton(&theirs.text)[0].to_owned();
            match vgpu_isa::decode(&words(&bytes)) {
                Ok((ours, length)) => {
                    assert_eq!(
                        (4 * length, skeleton(&ours.to_string())),
                        (theirs.bytes.len(), skeleton(&theirs.text)),
                        "{bits:x}"
                    );
                    decoded.insert(name)
                }
                Err(_) => missing.insert(name),
            };
        }
    }
    let unlisted: Vec<_> = missing
        .difference(&decoded)
        .filter(|name| !NOT_DECODED.iter().any(|prefix| name.starts_with(prefix)))
        .collect();
    assert!(unlisted.is_empty(), "{unlisted:?}");
    assert!(decoded.len() > 1000, "only {} opcodes", decoded.len());
}

#[test]
fn random_words_neither_panic_nor_overrun() {
    let mut random = Random(2);
    for _ in 0..300_000 {
        let words = [0; vgpu_isa::MAX_WORDS].map(|_| random.bits() as u32);
        let words = &words[..=random.below(words.len())];
        if let Ok((instruction, length)) = vgpu_isa::decode(words) {
            assert!(length <= words.len() && !instruction.to_string().is_empty(), "{words:x?}");
        }
    }
}
