//! Where we are known to differ from NVIDIA. An entry excuses one wrong value for one right one,
//! so the rest of its case stays exact.

pub struct Difference {
    /// By [`Case::summary`](crate::Case::summary).
    pub cases: &'static [&'static str],
    pub reason: &'static str,
    /// Takes NVIDIA's value, then ours.
    pub excuses: fn(u64, u64) -> bool,
}

pub const DIFFERENCES: &[Difference] = &[Difference {
    cases: &[
        "mul.ftz.f32 out0, in0, in1;",
        "mul.ftz.sat.f32 out0, in0, in1;",
        "fma.rn.ftz.f32 out0, in0, in1, in2;",
    ],
    reason: "a product just below 2^-126 rounds up to it before it can be flushed, and ruling that \
             out would make fast-math code several times slower",
    excuses: |nvidias, ours| {
        (nvidias as u32) << 1 == 0 && ours == nvidias | u64::from(f32::MIN_POSITIVE.to_bits())
    },
}];
