//! The virtual GPU's time against that of the same algorithms in scalar C, and on two cores.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kernel_pairs::{Argument, BASIC, Code, Element, Kernel, Machine};

use crate::kernels;
use crate::report::{Report, geometric_mean};

/// The quickest run counts. Passes take turns, since the machine's speed drifts over seconds.
const RUNS: usize = 10;
const PASSES: usize = 5;

/// Set in the children that measure. The virtual GPU counts its cores once.
const CORES: &str = "BENCH_CORES";

pub fn run(report: &mut Report) -> Result<()> {
    let kernels: Vec<_> = BASIC.iter().filter(|kernel| report.wants(kernel.name)).collect();
    if let Ok(cores) = std::env::var(CORES) {
        return measure(&kernels, cores.parse()?);
    }
    let times = |cores: &str| {
        let mut child = Command::new(std::env::current_exe()?);
        child.args(std::env::args_os().skip(1)).env(CORES, cores);
        let lines = harness::run(&mut child).expect_success().stdout;
        anyhow::Ok(lines.lines().flat_map(serde_json::from_str).collect::<Vec<[f64; 2]>>())
    };
    let [mut one, mut two] = [(); 2].map(|()| vec![[f64::INFINITY; 2]; kernels.len()]);
    for _ in 0..PASSES {
        for (least, cores) in [(&mut one, "1"), (&mut two, "2")] {
            let pairs = least.as_flattened_mut().iter_mut().zip(times(cores)?.concat());
            pairs.for_each(|(least, time)| *least = least.min(time));
        }
    }
    report.table(&["Kernel", "C, ms", "One core, ms", "Ratio to C", "Two cores' speed-up"]);
    let (mut ratios, mut speed_ups) = (Vec::new(), Vec::new());
    for (kernel, ([scalar, one], [_, two])) in kernels.iter().zip(one.into_iter().zip(two)) {
        let figures = [1e3 * scalar, 1e3 * one, one / scalar, one / two];
        report.row(
            &[vec![kernel.name.to_owned()], figures.map(|it| format!("{it:.2}")).into()].concat(),
        );
        ratios.push(one / scalar);
        speed_ups.push(one / two);
    }
    println!();
    report.target("the geometric mean of the ratios to C", geometric_mean(&ratios), ..=3.0);
    report.target("the geometric mean of the speed-ups", geometric_mean(&speed_ups), 1.8..);
    Ok(())
}

/// Prints each kernel's seconds in C and on the virtual GPU.
fn measure(kernels: &[&Kernel], cores: usize) -> Result<()> {
    let library = harness::target("bench/scalar.so");
    std::fs::create_dir_all(harness::target("bench"))?;
    let mut compiler = Command::new("cc");
    compiler
        .args("-O2 -fno-tree-vectorize -march=native -shared -fPIC -o".split(' '))
        .arg(&library);
    harness::run(compiler.arg(harness::source("tests/bench/programs/scalar.c")).arg("-lm"))
        .expect_success();
    // SAFETY: this process has one thread, the set of cores is whole, and the library is plain C.
    let (machine, library) = unsafe {
        let (mut allowed, mut chosen): (libc::cpu_set_t, libc::cpu_set_t) = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        let all = (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &allowed));
        all.take(cores).for_each(|core| libc::CPU_SET(core, &mut chosen));
        libc::sched_setaffinity(0, size_of_val(&chosen), &chosen);
        (
            Machine::start(&[("ZLUDA_VGPU_STRICT", "0".as_ref())])?,
            libloading::Library::new(library)?,
        )
    };
    for kernel in kernels {
        let (ptx, (expected, scalar)) =
            (std::fs::read(kernels::ptx(kernel))?, in_c(&library, kernel)?);
        let found = machine.run(kernel, Code::Ptx(&ptx))?;
        let agree = found.0.iter().zip(&expected).all(|((element, a), b)| element.agree(a, b));
        ensure!(agree, "{} gives other results in C", kernel.name);
        let ours = machine.time(kernel, Code::Ptx(&ptx), 1, RUNS)?;
        println!("[{}, {}]", scalar.as_secs_f64(), ours.as_secs_f64());
    }
    Ok(())
}

/// The first run's outputs, and the quickest run's time.
fn in_c(library: &libloading::Library, kernel: &Kernel) -> Result<(Vec<Vec<u8>>, Duration)> {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64);
    let (mut buffers, mut words) = (Vec::new(), [0; 7]);
    words[0] = kernel.grid.iter().chain(&kernel.block).map(|&size| u64::from(size)).product();
    for (seed, (&argument, word)) in kernel.arguments.iter().zip(&mut words[1..]).enumerate() {
        let mut buffer = match argument {
            Argument::In(element, count) => element.random(count, seed),
            Argument::Out(element, count) => vec![0; count * element.bytes()],
            Argument::Image(side) => Element::Float.random(side * side, 0),
            Argument::Work(bytes) => vec![0; bytes],
            Argument::Int(_) => Vec::new(),
        };
        *word = if let Argument::Int(number) = argument {
            number as u64
        } else {
            buffer.as_mut_ptr() as u64
        };
        buffers.push(buffer);
    }
    // SAFETY: scalar.c has this function, which takes some of these integers and pointers.
    let function = unsafe { library.get::<Function>(kernel.name.as_bytes()) }?;
    let run = || {
        let ([a, b, c, d, e, f, g], start) = (words, Instant::now());
        // SAFETY: the buffers have the sizes that the kernel's own have.
        unsafe { function(a, b, c, d, e, f, g) };
        start.elapsed()
    };
    let first = run();
    let outputs =
        kernel.arguments.iter().zip(&buffers).filter(|it| matches!(it.0, Argument::Out(..)));
    let outputs = outputs.map(|(_, buffer)| buffer.clone()).collect();
    Ok((outputs, (1..RUNS).map(|_| run()).fold(first, Duration::min)))
}
