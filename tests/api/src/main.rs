//! The driver API's test suite. It opens `libcuda.so.1` and uses only its C interface, so the same
//! executable runs on NVIDIA's driver, whose answers are the expected ones, and on zluda.
//!
//! Each case runs in a process of its own. A wrong answer is printed and the case goes on, so one
//! run shows them all. A case that used a function with a per-thread form runs again with those.

mod cases;
mod check;
mod cuda;
mod fixtures;
mod misuse;

use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_void};
use std::process::{Command, ExitCode};
use std::sync::{Mutex, RwLock};

use cases::Case;
use clap::Parser;

#[derive(Parser)]
struct Arguments {
    /// Run only the cases whose names contain one of these. The misuse trials are `misuse`.
    filters: Vec<String>,
    /// Fail unless the cases call, and misuse.txt lists, every implemented symbol.
    #[arg(long)]
    cover: bool,
    /// Also run the cases that take minutes on the virtual GPU.
    #[arg(long)]
    slow: bool,
    /// Print misuse.txt. Only NVIDIA's driver may be recorded.
    #[arg(long)]
    record: bool,
    /// Run a range of the misuse trials in this process.
    #[arg(long, hide = true, num_args = 2)]
    trials: Vec<usize>,
    /// Run one case in this process.
    #[arg(long, hide = true)]
    case: Option<String>,
    #[arg(long, hide = true)]
    per_thread: bool,
}

/// The line of a case's output that lists the symbols it called.
const CALLED: &str = "called:";

fn own_command() -> Command {
    Command::new(std::env::current_exe().expect("the suite's own path"))
}

/// Beyond a few processes, a GPU's driver only makes them queue.
fn parallelism() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(8)
}

pub fn child(case: &str) -> Command {
    let mut command = own_command();
    command.args(["--case", case]).args(cuda::is_per_thread().then_some("--per-thread"));
    command
}

pub fn print_calls() {
    println!("{CALLED} {}", cuda::called().join(" "));
}

#[derive(Default)]
struct Results {
    called: BTreeSet<String>,
    runs: usize,
    failures: usize,
}

/// Returns the symbols called.
fn run(case: &Case, per_thread: bool, results: &Mutex<Results>) -> Vec<String> {
    let mut command = child(case.name);
    let output =
        command.args(per_thread.then_some("--per-thread")).output().expect("a child process");
    let stdout = String::from_utf8_lossy(&output.stdout);
    let (lists, lines): (Vec<_>, Vec<_>) =
        stdout.lines().partition(|line| line.starts_with(CALLED));
    let called: Vec<_> =
        lists.iter().flat_map(|list| list.split(' ').skip(1)).map(str::to_owned).collect();

    let mut results = results.lock().unwrap();
    // Another thread may crash while the first is exiting.
    let passed = output.status.success() && !stdout.contains(check::CRASHED);
    let form = if per_thread { " (per-thread)" } else { "" };
    println!("{} {}{form}", if passed { "ok" } else { "FAILED" }, case.name);
    lines.iter().for_each(|line| println!("    {line}"));
    if !passed {
        eprint!(
            "{}{form}: {}\n{}",
            case.name,
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
    }
    results.runs += 1;
    results.failures += usize::from(!passed);
    results.called.extend(called.iter().cloned());
    called
}

/// The symbols that our driver does not refuse, less those that need a graphics API.
fn implemented() -> BTreeSet<&'static str> {
    type Refusal = extern "C" fn(*const c_char) -> *const c_char;
    let refusal = cuda::address("zludaRefusal").expect("--cover needs zluda's driver");
    // SAFETY: that is the function's type.
    let refusal = unsafe { std::mem::transmute::<*mut c_void, Refusal>(refusal) };
    let symbols = cuda_base::ENTRY_POINTS.iter().map(|entry| entry.symbol);
    symbols
        .filter(|symbol| {
            !["cuGL", "cuGraphics", "MappedMipmap"].iter().any(|it| symbol.contains(it))
        })
        .filter(|&symbol| refusal(CString::new(symbol).unwrap().as_ptr()).is_null())
        .collect()
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    cuda::load(arguments.per_thread);
    if let [first, end] = arguments.trials[..] {
        check::report_crashes();
        misuse::work(first..end);
        return ExitCode::SUCCESS;
    }
    if arguments.record {
        cuda::cuInit(0);
        assert!(fixtures::on_nvidia(), "this is not NVIDIA's driver");
        print!("{}", misuse::record());
        return ExitCode::SUCCESS;
    }
    if let Some(name) = &arguments.case {
        check::report_crashes();
        (cases::all()
            .chain(cases::helpers())
            .find(|case| case.name == name)
            .expect("a known case")
            .run)();
        check::finish();
    }

    let wanted = |name: &str| {
        (arguments.slow || !name.starts_with("slow_"))
            && (arguments.filters.is_empty()
                || arguments.filters.iter().any(|it| name.contains(it)))
    };
    let pending = Mutex::new(cases::all().filter(|case| wanted(case.name)));
    let results = Mutex::new(Results::default());
    let gpu = RwLock::new(());
    let next = || pending.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..parallelism() {
            scope.spawn(|| {
                while let Some(case) = next() {
                    let is_alone = cases::ALONE.contains(&case.name);
                    let _turn = (is_alone.then(|| gpu.write()), (!is_alone).then(|| gpu.read()));
                    if run(case, false, &results)
                        .iter()
                        .any(|symbol| cuda::per_thread_form(symbol).is_some())
                    {
                        run(case, true, &results);
                    }
                }
            });
        }
    });

    let Results { called, runs, mut failures } = results.into_inner().unwrap();
    if arguments.cover {
        let implemented = implemented();
        let uncalled = implemented.iter().filter(|&&symbol| !called.contains(symbol));
        let unlisted = implemented.iter().filter(|symbol| !misuse::covers(symbol));
        for (fault, symbols) in [
            ("no case calls", Vec::from_iter(uncalled.copied())),
            ("misuse.txt needs a line for", Vec::from_iter(unlisted.copied())),
        ] {
            if !symbols.is_empty() {
                println!("FAILED: {fault} {}", symbols.join(" "));
                failures += 1;
            }
        }
    }
    println!("{runs} runs, {failures} failed, {} symbols called", called.len());
    let (trials, wrong) = if wanted("misuse") { misuse::check() } else { (0, 0) };
    ExitCode::from(u8::from(failures + wrong > 0 || runs + trials == 0))
}
