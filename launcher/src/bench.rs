//! `zluda bench`: the time of our code beside that of native HIP, on the present GPU.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use comgr::Hiprtc;
use kernel_pairs::{Code, Kernel, Machine, SETS, geometric_mean};
use serde::Serialize;

use crate::installation::{self, DriverChoice};
use crate::output::{self, Format, Report};

/// A launch is made to last this long, so that it fills the GPU and its start does not count.
const LEAST_TIME: Duration = Duration::from_millis(10);
const MOST_COPIES: u32 = 1 << 15;
/// The builds take turns, since a GPU's clock drifts. The quickest run of each counts.
const TURNS: usize = 3;
const RUNS: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "\
Each kernel is one source, built by nvcc for this driver and by your ROCm's hiprtc for HIP. A ratio below 1 means
that this driver's code is quicker. Exits with 1 if two builds give different results.

Examples:
  zluda bench
  zluda bench --json gemm > times.json")]
pub struct Arguments {
    /// Only the kernels whose name holds one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Results {
    device: String,
    target: String,
    kernels: Vec<Timing>,
    /// Their native sides use instructions that this GPU lacks.
    without_native_build: Vec<&'static str>,
    geometric_mean: f64,
}

#[derive(Serialize)]
struct Timing {
    name: &'static str,
    set: &'static str,
    /// How many times a launch does the kernel's work.
    copies: u32,
    ours_ms: f64,
    native_ms: f64,
    ratio: f64,
    results_agree: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { filters, format } = arguments;
    let wanted =
        |kernel: &Kernel| filters.is_empty() || filters.iter().any(|it| kernel.name.contains(it));
    let all =
        SETS.into_iter().flat_map(|(set, kernels)| kernels.iter().map(move |kernel| (set, kernel)));
    let chosen: Vec<_> = all.filter(|it| wanted(it.1)).collect();
    ensure!(!chosen.is_empty(), "no kernel matches");
    let folder = installation::folder()?.join(kernel_pairs::FOLDER);
    ensure!(
        folder.join("common.h").is_file(),
        "{} is missing; `cargo xtask install` and the packages have it",
        folder.display()
    );

    let machine = Machine::new(DriverChoice::default().start().context("see `zluda doctor`")?)?;
    let target =
        installation::targets(&machine.cuda).into_iter().next().context("there is no GPU")?;
    let hiprtc = host::rocm::Rocm::find()?
        .hiprtc
        .context("this ROCm has no hiprtc, which builds the native side")?;
    let (hiprtc, progress) = (Hiprtc::load(&hiprtc)?, output::progress(chosen.len(), "kernels"));
    let (mut kernels, mut without_native_build) = (Vec::new(), Vec::new());
    for (set, kernel) in chosen {
        match kernel.native(&folder, &hiprtc, &target)? {
            Some(native) => {
                kernels.push(time(&machine, set, kernel, &folder, &native).context(kernel.name)?)
            }
            None => without_native_build.push(kernel.name),
        }
        progress.inc(1);
    }
    drop(progress);
    ensure!(
        !kernels.is_empty(),
        "{target} lacks instructions that the native builds of these kernels use"
    );
    let geometric_mean = geometric_mean(&kernels.iter().map(|it| it.ratio).collect::<Vec<_>>());
    let device = machine.cuda.device_name(0)?;
    format.print(&Results { device, target, kernels, without_native_build, geometric_mean })
}

fn time(
    machine: &Machine,
    set: &'static str,
    kernel: &Kernel,
    folder: &Path,
    native: &[u8],
) -> Result<Timing> {
    let path = kernel.source(folder).with_extension("ptx");
    let ptx = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let builds = [Code::Ptx(&ptx), Code::Native(native)];
    let results_agree = machine.run(kernel, builds[0])?.agree(&machine.run(kernel, builds[1])?);
    let mut copies = 1;
    while copies < MOST_COPIES && machine.time(kernel, builds[1], copies, 2)? < LEAST_TIME {
        copies *= 2;
    }
    let mut quickest = [Duration::MAX; 2];
    for _ in 0..TURNS {
        for (least, build) in quickest.iter_mut().zip(builds) {
            *least = machine.time(kernel, build, copies, RUNS)?.min(*least);
        }
    }
    let [ours_ms, native_ms] = quickest.map(|time| 1e3 * time.as_secs_f64());
    Ok(Timing {
        name: kernel.name,
        set,
        copies,
        ours_ms,
        native_ms,
        ratio: ours_ms / native_ms,
        results_agree,
    })
}

impl Report for Results {
    fn exit_code(&self) -> u8 {
        u8::from(self.kernels.iter().any(|kernel| !kernel.results_agree))
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        output::heading(
            out,
            format_args!(
                "{:<20}{:<10}{:>10}{:>12}{:>8}",
                "Kernel", "Set", "Ours, ms", "Native, ms", "Ratio"
            ),
        )?;
        for Timing { name, set, ours_ms, native_ms, ratio, results_agree, .. } in &self.kernels {
            let remark = if *results_agree { "" } else { "  THE RESULTS DIFFER" };
            writeln!(
                out,
                "{name:<20}{set:<10}{ours_ms:>10.2}{native_ms:>12.2}{ratio:>8.2}{remark}"
            )?;
        }
        for name in &self.without_native_build {
            writeln!(out, "{name:<20}has no native build for this GPU")?;
        }
        writeln!(
            out,
            "On {} ({}), the geometric mean is {:.2}",
            self.device, self.target, self.geometric_mean
        )
    }
}
