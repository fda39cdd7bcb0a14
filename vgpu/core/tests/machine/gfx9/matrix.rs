//! MFMA against products of small integers, laid out as AMD's matrix instruction calculator has them.

use super::*;
use vgpu_core::Random;

/// An instruction's mnemonic gives its types, size and depth. Beside it are its blocks.
#[rustfmt::skip]
const ON_BOTH: [(&str, usize); 15] = [
    ("f32_32x32x1f32", 2), ("f32_16x16x1f32", 4), ("f32_4x4x1f32", 16), ("f32_32x32x2f32", 1), ("f32_16x16x4f32", 1),
    ("f32_32x32x4f16", 2), ("f32_16x16x4f16", 4), ("f32_4x4x4f16", 16), ("f32_32x32x8f16", 1), ("f32_16x16x16f16", 1),
    ("i32_32x32x4i8", 2), ("i32_16x16x4i8", 4), ("i32_4x4x4i8", 16), ("f64_16x16x4f64", 1), ("f64_4x4x4f64", 4),
];
#[rustfmt::skip]
const ON_GFX90A: [(&str, usize); 12] = [
    ("f32_32x32x4bf16_1k", 2), ("f32_16x16x4bf16_1k", 4), ("f32_4x4x4bf16_1k", 16), ("f32_32x32x8bf16_1k", 1),
    ("f32_16x16x16bf16_1k", 1), ("f32_32x32x2bf16", 2), ("f32_16x16x2bf16", 4), ("f32_4x4x2bf16", 16),
    ("f32_32x32x4bf16", 1), ("f32_16x16x8bf16", 1), ("i32_32x32x8i8", 1), ("i32_16x16x16i8", 1),
];
#[rustfmt::skip]
const ON_GFX942: [(&str, usize); 7] = [
    ("f32_32x32x4_2b_bf16", 2), ("f32_16x16x4_4b_bf16", 4), ("f32_4x4x4_16b_bf16", 16), ("f32_32x32x8_bf16", 1),
    ("f32_16x16x16_bf16", 1), ("i32_32x32x16_i8", 1), ("i32_16x16x32_i8", 1),
];

/// The little-endian bytes of a small integer as an element of this type.
fn element(ty: &str, value: i32) -> Vec<u8> {
    let single = (value as f32).to_bits();
    let half =
        if value == 0 { 0 } else { single >> 16 & 0x8000 | ((single << 1 >> 14) - (112 << 10)) };
    match ty {
        "i8" => vec![value as u8],
        "f16" => half.to_le_bytes()[..2].into(),
        "bf16" => single.to_le_bytes()[2..].into(),
        "i32" => value.to_le_bytes().into(),
        "f32" => single.to_le_bytes().into(),
        _ => f64::from(value).to_le_bytes().into(),
    }
}

/// From each lane's items to the words of one register after the other.
fn registers(ty: &str, lanes: &[Vec<i32>]) -> Vec<u32> {
    let bytes = |items: &Vec<i32>| items.iter().flat_map(|&item| element(ty, item)).collect();
    let lanes: Vec<Vec<u8>> = lanes.iter().map(bytes).collect();
    let word = |index: usize| u32::from_le_bytes(lanes[index % 64].as_chunks().0[index / 64]);
    (0..16 * lanes[0].len()).map(word).collect()
}

/// `a_lane` and `b_lane` say which lane `modifiers` make each lane's factors come from.
fn check(
    chip: &str,
    (name, blocks): (&str, usize),
    modifiers: &str,
    a_lane: fn(usize) -> usize,
    b_lane: fn(usize) -> usize,
) {
    let numbers: Vec<usize> =
        name[4..].split(|it: char| !it.is_ascii_digit()).map_while(|it| it.parse().ok()).collect();
    let (size, depth, sum_type) = (numbers[0], numbers[2], &name[..3]);
    let ty =
        ["bf16", "f16", "i8", "f32", "f64"].into_iter().find(|ty| name[4..].contains(ty)).unwrap();
    let (terms, sums, mut random) =
        (depth * size * blocks / 64, size * size * blocks / 64, Random(7));
    let mut fill = |count| -> Vec<Vec<i32>> {
        (0..64).map(|_| (0..count).map(|_| random.below(17) as i32 - 8).collect()).collect()
    };
    let (a, b, c) = (fill(terms), fill(terms), fill(sums));

    let mut d = c.clone();
    let height = if ty == "f64" { 1 } else { 4 };
    let side_by_side = 64usize.div_ceil(size * size / height);
    for (block, row, column) in
        (0..blocks * size * size).map(|it| (it / size / size, it / size % size, it % size))
    {
        let item = block * (size * size / 64) + row / (height * 64 / size) * height + row % height;
        let lane =
            column + size * (block % side_by_side + row / height % (64 / size) * side_by_side);
        for term in 0..depth {
            let first = size * (block + blocks * (term / terms));
            d[lane][item] +=
                a[a_lane(first + row)][term % terms] * b[b_lane(first + column)][term % terms];
        }
    }

    let inputs = [registers(ty, &a), registers(ty, &b), registers(sum_type, &c)];
    let [factor, _, sum] = inputs.each_ref().map(|words| words.len() / 64);
    let loaded = (0..factor)
        .map(|it| format!("v{}", 2 + it))
        .chain((0..factor).map(|it| format!("v{}", 4 + it)));
    let loaded = loaded.chain((0..sum).map(|it| format!("a{it}")));
    let next = "v_add_u32 v31, 256, v31";
    let loads: String =
        loaded.map(|it| format!("global_load_dword {it}, v31, s[2:3]; {next};")).collect();
    let stores: String =
        (0..sum).map(|it| format!("global_store_dword v31, a{it}, s[2:3]; {next};")).collect();
    let (last, more) = (sum - 1, factor - 1);
    // EXEC makes no difference.
    let body = format!(
        "{loads} s_waitcnt 0; s_mov_b64 exec, 1
        v_mfma_{name} a[0:{last}], v[2:2+{more}], v[4:4+{more}], a[0:{last}] {modifiers}
        s_mov_b64 exec, -1; s_nop 15; s_nop 1; {stores}"
    );
    let (machine, inputs) = (machine(chip, &body), inputs.concat());
    let address = machine.upload(&[inputs.clone(), vec![0; 64 * sum]].concat());
    machine.run("test", 1, 64, &[address]).unwrap();
    let results = machine.download(address + 4 * inputs.len() as u64, 64 * sum);
    assert!(results == registers(sum_type, &d), "{chip}: {name} {modifiers}");
}

#[test]
fn every_dense_shape() {
    for (chip, own) in [("gfx90a", &ON_GFX90A[..]), ("gfx942", &ON_GFX942[..])] {
        for &instruction in ON_BOTH.iter().chain(own) {
            check(chip, instruction, "", |lane| lane, |lane| lane);
        }
    }
}

#[test]
fn broadcasts() {
    let (small, large) = (("f32_4x4x4f16", 16), ("f32_32x32x1f32", 2));
    check("gfx90a", small, "cbsz:2 abid:3", |lane| lane / 16 * 16 + 12 + lane % 4, |lane| lane);
    check("gfx90a", small, "cbsz:4 abid:9 blgp:3", |lane| 36 + lane % 4, |lane| (lane + 16) % 64);
    check("gfx942", large, "cbsz:1 abid:1 blgp:1", |lane| 32 + lane % 32, |lane| lane % 32);
    check("gfx942", large, "blgp:6", |lane| lane, |lane| 32 + lane % 16);
}

#[test]
fn only_gfx90a_flushes_narrow_denormals() {
    let body = "v_mov_b32 v2, 1; v_mov_b32 v3, 0; v_mov_b32 v4, 0x3c00; v_mov_b32 v5, 0; s_nop 1
        v_mfma_f32_4x4x4f16 v[8:11], v[2:3], v[4:5], 0; s_nop 4; v_mov_b32 v1, v8";
    let results = CDNA.map(|chip| f32::from_bits(run(chip, body).unwrap()[0]));
    assert_eq!(results, [0.0, 0.5f32.powi(24)]);
}
