//! Rounding and denormal modes, against LLVM's soft float.

use crate::harness::*;
use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

const ITEMS: usize = 4096;
/// In the order of the MODE register's field.
const ROUNDINGS: [Round; 4] =
    [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero];

/// Runs `instruction`, from `v[2:3]`, `v[4:5]` and `v[6:7]` to `v[8:9]`, in each rounding mode and
/// denormal mode.
fn check<In: Float, Out: Float>(
    instruction: &str,
    reference: impl Fn([In; 3], [u64; 3], Round) -> Out,
) {
    let inputs = operands(In::BITS as u32, ITEMS);
    let code = assemble(&format!(
        "v_lshl_add_u32 v0, s6, 6, v0; v_mul_u32_u24 v1, 24, v0; v_lshlrev_b32 v0, 3, v0
        global_load_b128 v[2:5], v1, s[2:3]; global_load_b64 v[6:7], v1, s[2:3] offset:16
        s_load_b32 s7, s[0:1], 16; v_mov_b32 v8, 0; v_mov_b32 v9, 0; s_waitcnt 0
        s_setreg_b32 hwreg(HW_REG_MODE, 0, 8), s7; {instruction}; global_store_b64 v0, v[8:9], s[4:5]"
    ));
    let machine = Machine::new(strict(), &code);
    let (input, output) = (machine.upload(&split(&inputs)), machine.upload(&[0; 2 * ITEMS]));
    fn flushed<T: Float>(value: T, keep: bool) -> T {
        if value.is_denormal() && !keep { T::ZERO.copy_sign(value) } else { value }
    }
    for (rounding, denormals) in
        (0..4).flat_map(|rounding| (0..4).map(move |denormals| (rounding, denormals)))
    {
        // Multiplying by five repeats the two bits for the other formats.
        machine
            .run("test", ITEMS as u32 / 64, 64, &[input, output, 5 * (rounding | denormals << 4)])
            .unwrap();
        for (&bits, result) in
            inputs.as_chunks().0.iter().zip(join(&machine.download(output, 2 * ITEMS)))
        {
            let values = bits.map(|bits| flushed(In::from_bits(bits.into()), denormals & 1 != 0));
            let expected =
                flushed(reference(values, bits, ROUNDINGS[rounding as usize]), denormals & 2 != 0);
            let same = expected.to_bits() == result.into()
                || expected.is_nan() && Out::from_bits(result.into()).is_nan();
            assert!(
                same,
                "{instruction} {bits:x?} in modes {rounding}, {denormals}: {result:x}, not {:x}",
                expected.to_bits()
            );
        }
    }
}

fn arithmetic<T: Float>(suffix: &str, [d, a, b, c]: [&str; 4]) {
    check::<T, T>(&format!("v_add_{suffix} {d}, {a}, -{b}"), |[a, b, _], _, round| {
        a.sub_r(b, round).value
    });
    check::<T, T>(&format!("v_mul_{suffix} {d}, {a}, |{b}|"), |[a, b, _], _, round| {
        a.mul_r(b.abs(), round).value
    });
    check::<T, T>(&format!("v_fma_{suffix} {d}, {a}, {b}, {c}"), |[a, b, c], _, round| {
        a.mul_add_r(b, c, round).value
    });
}

#[test]
fn arithmetic_honours_every_mode() {
    arithmetic::<Half>("f16", ["v8", "v2", "v4", "v6"]);
    arithmetic::<Single>("f32", ["v8", "v2", "v4", "v6"]);
    arithmetic::<Double>("f64", ["v[8:9]", "v[2:3]", "v[4:5]", "v[6:7]"]);
}

#[test]
fn conversions_honour_every_mode() {
    check::<Single, Half>("v_cvt_f16_f32 v8, v2", |[a, ..], _, round| {
        a.convert_r(round, &mut false).value
    });
    check::<Double, Single>("v_cvt_f32_f64 v8, v[2:3]", |[a, ..], _, round| {
        a.convert_r(round, &mut false).value
    });
    check::<Half, Single>("v_cvt_f32_f16 v8, v2", |[a, ..], _, _| a.convert(&mut false).value);
    check::<Single, Half>("v_cvt_pk_rtz_f16_f32 v8, v2, 0", |[a, ..], _, _| {
        a.convert_r(Round::TowardZero, &mut false).value
    });
    check::<Single, _>("v_cvt_f32_i32 v8, v2", |_, [a, ..], round| {
        Single::from_i128_r((a as i32).into(), round).value
    });
    check::<Single, _>("v_cvt_f32_u32 v8, v2", |_, [a, ..], round| {
        Single::from_u128_r(a.into(), round).value
    });
    check::<Half, _>("v_cvt_f16_u16 v8, v2", |_, [a, ..], round| {
        Half::from_u128_r(a.into(), round).value
    });
    check::<Single, _>(
        "v_bfe_i32 v4, v4, 0, 9; v_ldexp_f32 v8, v2, v4",
        |[a, ..], [_, b, _], round| a.scalbn_r((b as i32) << 23 >> 23, round),
    );
}
