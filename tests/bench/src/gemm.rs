//! Our GEMM against rocBLAS's, both through our cuBLAS.

use anyhow::Result;

use crate::library_call::{Caller, rounding};
use crate::report::{Report, geometric_mean};

/// The type, the transposes, m, n, k and the size of the batch.
const PRODUCTS: &[&str] = &[
    "f16 TN 1536 1024 512 1",
    "f16 NN 1536 1024 512 1",
    "f16 NT 1536 1024 512 1",
    "f16 TT 1536 1024 512 1",
    "bf16 TN 1536 1024 512 1",
    "bf16 NT 1536 1024 512 1",
    "i8 TN 1024 1024 512 1",
    "i8 NN 1024 1024 512 1",
    "f16 TN 512 512 512 1",
    "f16 TN 256 256 64 32",
    "f16 NN 1001 999 503 1",
    "f16 TN 1001 999 503 1",
    "f16 TN 2048 128 2048 1",
    "f16 TN 4096 16 2048 1",
    "f16 TN 4096 1 2048 1",
    "f16 NN 4096 1 2048 1",
    "f16 NT 64 64 16384 1",
    "f32 NT 64 64 16384 1",
    "f32 NN 1024 768 256 1",
];

pub fn run(report: &mut Report) -> Result<()> {
    let (caller, mut ratios, mut spills) = (Caller::new(), Vec::new(), 0.0);
    println!("\nEach pair is ours, then rocBLAS's. Cycles are an estimate.");
    report.table(&["Product", "Ratio", "Cycles", "Instructions", "Launches"]);
    for &product in PRODUCTS.iter().filter(|product| report.wants(product)) {
        let [ours, theirs] = caller.both(&product.replacen(' ', " gemm ", 1), rounding(product))?;
        let ratio = ours.cycles() / theirs.cycles();
        report.row(&[&[product.into(), format!("{ratio:.2}")][..], &ours.beside(&theirs)].concat());
        ratios.push(ratio);
        spills += f64::from(ours.has_scratch());
    }
    println!("\nThe geometric mean is {:.2}.", geometric_mean(&ratios));
    report.target("the worst ratio of cycles", ratios.into_iter().fold(0.0, f64::max), ..=1.2);
    report.target("the number of our products that use scratch", spills, ..=0.0);
    Ok(())
}
