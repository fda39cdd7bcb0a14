//! Our code against hiprtc's for the same source, in instructions executed on the virtual GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use comgr::{Comgr, Hiprtc};

use crate::kernels::{KERNELS, chip};
use crate::machine::{Code, Machine};
use crate::report::{Report, geometric_mean};
use crate::statistics::{Dispatch, Log};

impl Dispatch {
    fn cells(&self, listing: &str) -> [String; 9] {
        let waves = chip()
            .waves_per_simd
            .min(chip().vgprs_per_simd / self.vgprs.next_multiple_of(chip().vgpr_granule));
        [
            self.instructions.to_string(),
            self.cycles.to_string(),
            self.limit(),
            (self.global + self.flat).to_string(),
            self.lds.to_string(),
            format!("{:.0}", mean_width(listing)),
            self.vgprs.to_string(),
            waves.to_string(),
            self.scratch_bytes.to_string(),
        ]
    }
}

/// The mean number of bits that a lane moves in the listing's vector loads and stores.
fn mean_width(listing: &str) -> f64 {
    let width = |line: &str| {
        let words: Vec<_> = line.split(' ').next()?.split('_').collect();
        let ["global" | "flat" | "ds" | "scratch", verb, rest @ ..] = &words[..] else {
            return None;
        };
        ["load", "store", "read", "write"].iter().find(|stem| verb.starts_with(*stem))?;
        // GPUs before RDNA 3 name sizes, and later ones count bits.
        let named = [
            ("dwordx2", 64.0),
            ("dwordx3", 96.0),
            ("dwordx4", 128.0),
            ("dword", 32.0),
            ("short", 16.0),
            ("byte", 8.0),
        ];
        let size = |word: &&str| {
            let name = named.iter().find(|(name, _)| word.ends_with(name));
            name.map(|it| it.1).or_else(|| word[1..].parse().ok())
        };
        let (bits, is_pair) =
            (rest.iter().rev().find_map(size)?, rest[0] == "2addr" || verb.contains('2'));
        Some(if is_pair { 2.0 * bits } else { bits })
    };
    let widths: Vec<_> = listing.lines().filter_map(width).collect();
    widths.iter().sum::<f64>() / widths.len() as f64
}

/// Disassembles a code object, and keeps the text at `path` for whoever wants to know why.
fn listing(comgr: &Comgr, object: &[u8], path: &Path) -> Result<String> {
    let functions = comgr.disassemble(object, chip().name)?;
    let instructions = functions.iter().flat_map(|function| &function.instructions);
    let text: String = instructions.map(|it| format!("{}\n", it.text.trim())).collect();
    fs::write(path, &text)?;
    Ok(text)
}

pub fn run(report: &mut Report) -> Result<()> {
    let (folder, statistics) = (harness::target("bench"), Log::for_one_processor()?);
    fs::create_dir_all(&folder)?;
    // SAFETY: a part starts with one thread.
    let machine = unsafe { Machine::start(&statistics.settings()) }?;
    let rocm = host::rocm::Rocm::find()?;
    let hiprtc = Hiprtc::load(rocm.hiprtc.as_ref().context("this ROCm has no hiprtc")?)?;
    let comgr = Comgr::load(&rocm.comgr)?;

    println!("\nEach pair is ours, then native. The listings are in {}.", folder.display());
    report.table(&[
        "Kernel",
        "Ratio",
        "Instructions",
        "Cycles",
        "Busiest",
        "Global",
        "LDS",
        "Bits",
        "Registers",
        "Waves",
        "Scratch",
    ]);
    let (mut ratios, mut tensor_ratios, mut slower_memory) = (Vec::new(), Vec::new(), 0.0);
    for kernel in KERNELS.iter().filter(|kernel| report.wants(kernel.name)) {
        let file = |suffix| folder.join(format!("{}.{suffix}", kernel.name));
        let (ptx, native) = (kernel.ptx(), kernel.native(&hiprtc)?);
        let measure = |code| {
            let outputs = machine.run(kernel, code).context(kernel.name)?;
            anyhow::Ok((outputs, statistics.last()?))
        };
        let text = fs::read(&ptx)?;
        let ((found, ours), (expected, theirs)) =
            (measure(Code::Ptx(&text))?, measure(Code::Native(&native))?);
        let agree = found.iter().zip(&expected).all(|(a, b)| a.0.agree(&a.1, &b.1));
        ensure!(agree, "the two builds of {} give different results", kernel.name);

        let mut compile = Command::new(harness::product("zluda"));
        compile.arg("compile").arg(&ptx).args(["--arch", chip().name, "-o"]).arg(file("co"));
        harness::run(&mut compile).expect_success();
        let our_cells = ours.cells(&listing(&comgr, &fs::read(file("co"))?, &file("ours.s"))?);
        let their_cells = theirs.cells(&listing(&comgr, &native, &file("native.s"))?);

        let ratio = ours.instructions as f64 / theirs.instructions as f64;
        let pairs = our_cells.iter().zip(their_cells).map(|(a, b)| format!("{a} / {b}"));
        report.row(
            &[kernel.name.to_owned(), format!("{ratio:.2}")]
                .into_iter()
                .chain(pairs)
                .collect::<Vec<_>>(),
        );
        ratios.push(ratio);
        tensor_ratios.extend(kernel.name.contains("mma").then_some(ratio));
        let is_new = |ours, theirs| ours > 0 && theirs == 0;
        slower_memory += f64::from(
            is_new(ours.flat, theirs.flat) || is_new(ours.scratch_bytes, theirs.scratch_bytes),
        );
    }
    println!();
    let worst = |ratios: &[f64]| ratios.iter().copied().fold(0.0, f64::max);
    if chip().lanes() == 64 {
        report.target("the geometric mean", geometric_mean(&ratios), ..=1.15);
        return Ok(());
    }
    report.target("the geometric mean", geometric_mean(&ratios), ..=1.05);
    report.target("the worst ratio", worst(&ratios), ..=1.25);
    report.target("the worst tensor-core GEMM", worst(&tensor_ratios), ..=1.5);
    report.target("the number of kernels that add scratch or flat accesses", slower_memory, ..=0.0);
    Ok(())
}
