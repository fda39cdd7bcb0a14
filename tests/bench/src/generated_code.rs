//! Our code against hiprtc's for the same source, in instructions executed on the virtual GPU and
//! in estimated cycles.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use comgr::{Comgr, Hiprtc};
use kernel_pairs::{Code, Kernel, Machine, SETS};

use crate::kernels::{self, chip};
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

/// Ours over native, for each of [`MEASURES`].
type Ratios = [f64; 3];

const MEASURES: [&str; 3] =
    ["instructions", "estimated cycles", "estimated cycles with data from memory"];

struct Bench {
    machine: Machine,
    statistics: Log,
    hiprtc: Hiprtc,
    comgr: Comgr,
    folder: PathBuf,
}

impl Bench {
    /// Runs our build and the native one, and prints their row.
    fn compare(
        &self,
        kernel: &Kernel,
        native: &[u8],
        report: &Report,
    ) -> Result<(Ratios, [Dispatch; 2])> {
        let file = |suffix| self.folder.join(format!("{}.{suffix}", kernel.name));
        let ptx = fs::read(kernels::ptx(kernel))?;
        fs::write(file("ptx"), &ptx)?;
        let measure = |code| anyhow::Ok((self.machine.run(kernel, code)?, self.statistics.last()?));
        let ((found, ours), (expected, theirs)) =
            (measure(Code::Ptx(&ptx))?, measure(Code::Native(native))?);
        ensure!(found.agree(&expected), "the two builds give different results");

        let mut compile = Command::new(harness::product("zluda"));
        compile.arg("compile").arg(file("ptx")).args(["--arch", chip().name, "-o"]).arg(file("co"));
        harness::run(&mut compile).expect_success();
        let our_cells = ours.cells(&listing(&self.comgr, &fs::read(file("co"))?, &file("ours.s"))?);
        let their_cells = theirs.cells(&listing(&self.comgr, native, &file("native.s"))?);

        let [a, b] =
            [&ours, &theirs].map(|it| [it.instructions, it.cycles, it.cycles.max(it.bus_cycles)]);
        let ratios: Ratios = std::array::from_fn(|measure| a[measure] as f64 / b[measure] as f64);
        let mut cells = vec![kernel.name.to_owned()];
        cells.extend(ratios[..2].iter().map(|ratio| format!("{ratio:.2}")));
        cells.extend(our_cells.iter().zip(their_cells).map(|(a, b)| format!("{a} / {b}")));
        report.row(&cells);
        Ok((ratios, [ours, theirs]))
    }
}

pub fn run(report: &mut Report) -> Result<()> {
    let (folder, statistics) =
        (harness::target("bench").join(chip().name), Log::for_one_processor()?);
    fs::create_dir_all(&folder)?;
    println!(
        "\nCycles are an estimate. Each pair is ours, then native. The listings are in {}.",
        folder.display()
    );
    // SAFETY: a part starts with one thread.
    let machine = unsafe { Machine::start(&statistics.settings()) }?;
    let rocm = host::rocm::Rocm::find()?;
    let hiprtc = Hiprtc::load(rocm.hiprtc.as_ref().context("this ROCm has no hiprtc")?)?;
    let bench = Bench { machine, statistics, hiprtc, comgr: Comgr::load(&rocm.comgr)?, folder };

    let (mut sets, mut slower_memory) = (Vec::new(), 0.0);
    for (set, kernels) in SETS {
        let wanted: Vec<_> =
            kernels.iter().filter(|it| report.wants(it.name) || report.wants(set)).collect();
        if wanted.is_empty() {
            continue;
        }
        let title = format!("Kernel, {set}");
        report.table(&[
            &title,
            "Instruction ratio",
            "Cycle ratio",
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
        let mut all = Vec::new();
        for kernel in wanted {
            let Some(native) = kernel.native(&kernels::sources(), &bench.hiprtc, chip().name)?
            else {
                report.row(&[kernel.name.to_owned(), "No native build".to_owned()]);
                continue;
            };
            let (ratios, [ours, theirs]) =
                bench.compare(kernel, &native, report).context(kernel.name)?;
            all.push(ratios);
            let is_new = |ours, theirs| ours > 0 && theirs == 0;
            slower_memory += f64::from(
                is_new(ours.flat, theirs.flat) || is_new(ours.scratch_bytes, theirs.scratch_bytes),
            );
        }
        sets.push((set, all));
    }
    sets.push(("all", sets.iter().flat_map(|set| set.1.clone()).collect()));
    println!();
    for (set, all) in sets {
        for (index, measure) in MEASURES.into_iter().enumerate() {
            let ratios: Vec<_> = all.iter().map(|ratios| ratios[index]).collect();
            let (mean, worst) =
                (geometric_mean(&ratios), ratios.iter().copied().fold(0.0, f64::max));
            let name = |figure| format!("{set}: the {figure} in {measure}");
            match (index, chip().lanes()) {
                (0, 64) => report.target(&name("geometric mean"), mean, ..=1.15),
                (0 | 1, 32) => {
                    report.target(&name("geometric mean"), mean, ..=0.90);
                    report.target(&name("worst ratio"), worst, ..=1.25);
                }
                _ => println!("{} is {mean:.3}", name("geometric mean")),
            }
        }
    }
    if chip().lanes() == 32 {
        report.target(
            "the number of kernels that add scratch or flat accesses",
            slower_memory,
            ..=0.0,
        );
    }
    Ok(())
}
