//! `cargo xtask fuzz kernels`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use kernel_fuzz::{Kernel, Mode, failures, reduce, write_program};

/// How many kernels one program holds.
const BATCH: usize = 10;

/// Runs generated kernels, built with -O3 and with -G, and compares them with a model on the host
#[derive(Parser)]
struct Arguments {
    /// The first kernel's seed; the others follow it [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// Report wrong kernels as they are
    #[arg(long)]
    no_reduce: bool,
    /// Only write the programs' sources to this folder, to be built and run elsewhere
    #[arg(long)]
    write: Option<PathBuf>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let first = arguments.seed.unwrap_or_else(|| fastrand::u64(..1 << 48));
    let seeds: Vec<_> = (first..first + arguments.count).collect();
    let mut wrong = 0;
    for batch in seeds.chunks(BATCH) {
        let kernels: Vec<_> = batch.iter().copied().map(Kernel::generate).collect();
        if let Some(folder) = &arguments.write {
            write_program(&kernels, &folder.join(batch[0].to_string()));
            continue;
        }
        for mode in Mode::ALL {
            for failure in failures(&kernels, mode) {
                let mut kernel = kernels[failure.index].clone();
                println!("seed {} is wrong when {mode:?}: {}", kernel.seed, failure.messages);
                if !arguments.no_reduce {
                    kernel = reduce(kernel, |smaller| Some(failures(smaller, mode).next()?.index));
                }
                let folder = harness::target(format!("fuzz/kernels/{}-{mode:?}", kernel.seed));
                println!("It is in {}", write_program(&[kernel], &folder).display());
                wrong += 1;
            }
        }
        println!("seeds {first} to {}: {wrong} wrong runs", batch[batch.len() - 1]);
    }
    ExitCode::from(u8::from(wrong > 0))
}
