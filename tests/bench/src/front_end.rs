//! How fast PTX parses and becomes LLVM text on one core, and in how much memory.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use corpus::PackageFile;
use harness::cost::{Counting, HEAP, Heap, thread_time};
use ptx::interface::KernelId;
use ptx::{Options, Program, Source, Target};

use crate::kernels::chip;
use crate::report::Report;

/// In smaller modules, fixed costs such as the device runtime's text outweigh the module.
const LARGE_BYTES: usize = 1 << 20;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Clone, Copy, Default)]
struct Cost {
    bytes: usize,
    parsing: Duration,
    translating: Duration,
    /// The most memory for a large module, its text included, as a multiple of that text.
    memory: f64,
    /// For a large module, the longest LLVM text of one kernel as a multiple of the module's text.
    output: f64,
}

impl Cost {
    /// Both times include indexing the module. Translating includes parsing what each kernel reaches.
    fn of(sources: Vec<Source>) -> Result<Self> {
        let options = Options {
            target: &Target::parse(chip().name)?,
            data_layout: "",
            variant: Default::default(),
        };
        let bytes = sources.iter().map(|source| source.text.len()).sum();
        HEAP.set(Heap { bytes: bytes as isize, ..Heap::default() });
        let (program, indexing) = thread_time(|| Program::new(sources));
        let program = program?;
        let (_, parsing) = thread_time(|| program.check_syntax());
        let kernels = 0..program.interface().kernels.len() as u32;
        let length =
            |id| program.translate(KernelId(id), &options).map_or(0, |done| done.llvm.len());
        let (longest, translating) = thread_time(|| kernels.map(length).max().unwrap_or(0));
        if program.interface().kernels.is_empty() {
            return Ok(Self::default());
        }
        let multiple =
            |size: usize| if bytes < LARGE_BYTES { 0.0 } else { size as f64 / bytes as f64 };
        let (memory, output) = (multiple(HEAP.get().peak as usize), multiple(longest));
        Ok(Self {
            bytes,
            parsing: indexing + parsing,
            translating: indexing + translating,
            memory,
            output,
        })
    }

    fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.parsing += other.parsing;
        self.translating += other.translating;
        self.memory = self.memory.max(other.memory);
        self.output = self.output.max(other.output);
    }

    /// In MB/s.
    fn speeds(self) -> [f64; 2] {
        [self.parsing, self.translating].map(|time| self.bytes as f64 / 1e6 / time.as_secs_f64())
    }

    fn row(self, name: &str) -> [String; 6] {
        let [parsing, translating] = self.speeds().map(|speed| format!("{speed:.0}"));
        let [memory, output] = [self.memory, self.output]
            .map(|it| if it > 0.0 { format!("{it:.1}") } else { String::new() });
        [
            name.to_owned(),
            format!("{:.1}", self.bytes as f64 / 1e6),
            parsing,
            translating,
            memory,
            output,
        ]
    }
}

/// One kernel of `steps` loops, each with a load, arithmetic, a guarded store and a way out.
fn long_kernel(steps: usize) -> Vec<Source> {
    let step = |n| {
        format!(
            "$L__BB0_{n}:\n\tld.global.f32 \t%f{n}, [%rd1+{n}];\n\tfma.rn.f32 \t%sum, %f{n}, %f{n}, %sum;\n\t\
             add.s64 \t%rd1, %rd1, 4;\n\tsetp.gt.f32 \t%p{n}, %sum, 0f3F800000;\n\t\
             @%p{n} st.global.f32 \t[%rd1], %sum;\n\tsetp.lt.f32 \t%q{n}, %f{n}, %sum;\n\t\
             @%q{n} bra \t$L__BB0_{n};\n\t@%p{n} bra \t$L__end;\n"
        )
    };
    let text = format!(
        ".version 8.0\n.target sm_80\n.entry k(.param .u64 p) {{\n.reg .b64 %rd1;\n\
         .reg .f32 %sum, %f<{steps}>;\n.reg .pred %p<{steps}>, %q<{steps}>;\nld.param.u64 %rd1, [p];\n\
         {}$L__end: st.global.f32 [%rd1], %sum;\n}}\n",
        (0..steps).map(step).collect::<String>()
    );
    vec![Source { name: String::new(), text }]
}

/// One run is too short to be steady.
fn quickest(steps: usize) -> Result<Cost> {
    let costs = (0..9).map(|_| Cost::of(long_kernel(steps))).collect::<Result<Vec<_>>>()?;
    costs.into_iter().min_by_key(|cost| cost.translating).context("no runs")
}

pub fn run(report: &mut Report) -> Result<()> {
    let corpus = host::paths::data_dir().context("no home folder")?.join("corpus");
    let packages =
        fs::read_dir(corpus).context("no corpus; `cargo xtask corpus --sample 0` installs it")?;
    let mut packages: Vec<_> = packages.flatten().map(|entry| entry.path()).collect();
    packages.sort();

    report.table(&[
        "Package",
        "MB",
        "Parse, MB/s",
        "To LLVM text, MB/s",
        "Peak memory / text",
        "Longest LLVM text / text",
    ]);
    let mut total = Cost::default();
    for folder in packages.iter().filter(|folder| folder.is_dir()) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let files = if report.wants(&name) { PackageFile::all_in(folder)? } else { Vec::new() };
        let modules = files.iter().map(PackageFile::modules).collect::<Result<Vec<_>>>()?;
        let modules: Vec<_> = modules.into_iter().flatten().collect();
        let mut cost = Cost::default();
        for module in &modules {
            if let Ok(sources) = module.sources(jit::DEFAULT_CAPABILITY) {
                cost.add(Cost::of(sources)?);
            }
        }
        if cost.bytes > 0 {
            report.row(&cost.row(&name));
            total.add(cost);
        }
    }
    report.row(&total.row("All"));
    let [short, long] = [quickest(4_000)?, quickest(40_000)?];
    report.row(&short.row("One kernel of 4,000 loops"));
    report.row(&long.row("One kernel of 40,000 loops"));

    println!();
    report.target("parsing, in MB/s,", total.speeds()[0], 150.0..);
    report.target("translating, in MB/s,", total.speeds()[1], 25.0..);
    report.target("peak memory over text", total.memory, ..=10.0);
    report.target(
        "the time a byte takes in ten times the kernel",
        short.speeds()[1] / long.speeds()[1],
        ..=1.5,
    );
    Ok(())
}
