//! Our convolutions against our own GEMM, and against MIOpen's.

use std::collections::HashMap;

use anyhow::Result;

use crate::library_call::{Caller, rounding};
use crate::report::{Report, geometric_mean};

/// The type and the layout; then the images, the channels in and out, the input's side, the filter's side,
/// the stride and the groups.
type Layer = (&'static str, &'static str, [u64; 7]);

/// Each is about as much work as [`PRODUCT`], or in f32 half of that.
const BESIDE_GEMM: &[Layer] = &[
    ("f16", "nchw", [8, 128, 128, 28, 3, 1, 1]),
    ("f16", "nhwc", [8, 128, 128, 28, 3, 1, 1]),
    ("bf16", "nhwc", [16, 128, 256, 28, 3, 2, 1]),
    ("f16", "nchw", [16, 256, 256, 28, 1, 1, 1]),
    ("f32", "nchw", [12, 64, 64, 32, 3, 1, 1]),
];

/// These are small, since some of MIOpen's kernels take the virtual GPU very long.
const BESIDE_MIOPEN: &[Layer] = &[
    ("f16", "nchw", [2, 128, 128, 28, 3, 1, 1]),
    ("f16", "nchw", [4, 256, 256, 28, 1, 1, 1]),
    ("f32", "nchw", [2, 64, 64, 28, 3, 2, 1]),
    ("f16", "nhwc", [1, 32, 32, 28, 3, 1, 1]),
    ("f16", "nchw", [1, 3, 64, 112, 7, 2, 1]),
    ("f16", "nchw", [2, 64, 64, 28, 3, 1, 64]),
];

/// The product that sets the pace: large enough to fill the GPU, and stored in the best way.
const PRODUCT: [u64; 3] = [1536, 1024, 512];

/// The calls that the user asked for, each with its type and its multiply-adds.
fn calls(report: &Report, layers: &[Layer]) -> Vec<(String, &'static str, u64)> {
    let directions = layers.iter().flat_map(|&(ty, layout, sizes)| {
        let [images, inputs, outputs, side, taps, stride, groups] = sizes;
        let work = images * inputs / groups * outputs * (side.div_ceil(stride) * taps).pow(2);
        let sizes = sizes.map(|size| size.to_string()).join(" ");
        ["forward", "data", "filter"].map(|way| (format!("{ty} {way} {layout} {sizes}"), ty, work))
    });
    directions.filter(|(call, ..)| report.wants(call)).collect()
}

pub fn run(report: &mut Report) -> Result<()> {
    let (caller, mut paces) = (Caller::new(), HashMap::new());
    let (mut worst, mut spills, mut ratios) = (0.0, 0.0, Vec::new());
    println!("\nCycles are an estimate.");
    report.table(&["Convolution", "Cycles for a multiply-add, over our GEMM's", "Cycles"]);
    for (call, ty, work) in calls(report, BESIDE_GEMM) {
        if !paces.contains_key(ty) {
            let [m, n, k] = PRODUCT;
            let cycles = caller.ours(&format!("{ty} gemm TN {m} {n} {k} 1"))?.cycles();
            paces.insert(ty, cycles / (m * n * k) as f64);
        }
        let ours = caller.ours(&call)?;
        let ratio = ours.cycles() / work as f64 / paces[ty];
        report.row(&[call, format!("{ratio:.2}"), ours.cycles().to_string()]);
        (worst, spills) = (ratio.max(worst), spills + f64::from(ours.has_scratch()));
    }

    println!("\nEach pair is ours, then MIOpen's.");
    report.table(&["Convolution", "Ratio", "Cycles", "Instructions", "Launches"]);
    for (call, ty, _) in calls(report, BESIDE_MIOPEN) {
        // MIOpen rounds partial sums, such as those of each image.
        let [ours, theirs] = caller.both(&call, 8.0 * rounding(ty))?;
        let ratio = ours.cycles() / theirs.cycles();
        report.row(&[&[call, format!("{ratio:.2}")][..], &ours.beside(&theirs)].concat());
        ratios.push(ratio);
        spills += f64::from(ours.has_scratch());
    }
    println!("\nThe geometric mean over MIOpen is {:.2}.", geometric_mean(&ratios));
    report.target("the worst cost over our GEMM's", worst, ..=1.5);
    report.target("the number of our convolutions that use scratch", spills, ..=0.0);
    Ok(())
}
