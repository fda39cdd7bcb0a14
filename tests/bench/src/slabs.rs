//! What a kernel pays when its block has more shared memory than the LDS holds.

use std::fs;

use anyhow::{Result, ensure};
use kernel_pairs::{Code, Machine};

use crate::kernels;
use crate::report::{Report, geometric_mean};
use crate::statistics::Log;

pub fn run(report: &mut Report) -> Result<()> {
    let statistics = Log::for_one_processor()?;
    // SAFETY: a part starts with one thread.
    let machine = unsafe { Machine::start(&statistics.settings()) }?;
    report.table(&["Kernel", "Instructions, with a slab over without", "LDS accesses made flat"]);
    let mut ratios = Vec::new();
    for kernel in kernel_pairs::BASIC.iter().filter(|kernel| report.wants(kernel.name)) {
        let text = fs::read_to_string(kernels::ptx(kernel))?;
        if !text.contains(".shared") {
            continue;
        }
        let measure = |code| anyhow::Ok((machine.run(kernel, code)?, statistics.last()?));
        let (expected, plain) = measure(Code::Ptx(text.as_bytes()))?;
        let (found, slab) = measure(Code::PtxWithSlab(text.as_bytes()))?;
        ensure!(found.agree(&expected), "{} gives other results with a slab", kernel.name);
        let ratio = slab.instructions as f64 / plain.instructions as f64;
        let flat = 100.0 * slab.flat as f64 / (slab.flat + slab.lds) as f64;
        report.row(&[kernel.name.to_owned(), format!("{ratio:.2}"), format!("{flat:.0}%")]);
        ratios.push(ratio);
    }
    println!("\nThe geometric mean is {:.2}.", geometric_mean(&ratios));
    Ok(())
}
