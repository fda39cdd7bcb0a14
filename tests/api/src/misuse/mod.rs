//! The usual misuse of every implemented function, one fault at a time.
//!
//! Each function is called with plausible arguments; before `cuInit`; with no context; and with each
//! pointer, handle, flag, enumeration and device made bad in turn. The answers must be those in
//! `misuse.txt`, which NVIDIA's driver gave. Stale handles, which that driver follows into freed
//! memory, only have to give an error.

mod arguments;
mod differences;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use arguments::Subjects;

use crate::check;
use crate::cuda::{SIGNATURES, Signature};
use crate::fixtures::*;

const RECORDING: &str = include_str!("../../misuse.txt");
const HEADER: &str = "# Format 1. What NVIDIA's driver answered; written by `api_suite --record`.";
/// Set for the processes that run trials, unless the driver is NVIDIA's.
const OURS: &str = "API_SUITE_OURS";
const CRASH: &str = "crash";
/// The answer for a function that is newer than the driver.
const ABSENT: &str = "absent";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    BeforeInit,
    None,
    NoContext,
    Bad(usize),
    Stale(usize),
}

struct Trial {
    function: &'static Signature,
    fault: Fault,
}

/// Those before `cuInit` come first.
fn trials() -> Vec<Trial> {
    let implemented = crate::implemented();
    let functions = || {
        let plain = |symbol: &str| !symbol.ends_with("_ptsz") && !symbol.ends_with("_ptds");
        SIGNATURES
            .iter()
            .filter(|it| implemented.contains(it.symbol))
            .filter(move |it| plain(it.symbol))
    };
    let early = functions().filter(|function| function.symbol != "cuInit");
    let mut trials: Vec<_> =
        early.map(|function| Trial { function, fault: Fault::BeforeInit }).collect();
    for function in functions() {
        let mut faults = vec![Fault::None, Fault::NoContext];
        for (index, parameter) in function.parameters.iter().enumerate() {
            faults.extend(arguments::bad(parameter).map(|_| Fault::Bad(index)));
            faults.extend(arguments::is_handle(parameter).then_some(Fault::Stale(index)));
        }
        trials.extend(faults.into_iter().map(|fault| Trial { function, fault }));
    }
    trials
}

impl Trial {
    fn label(&self) -> String {
        match self.fault {
            Fault::BeforeInit => "no-init".to_owned(),
            Fault::None => "plain".to_owned(),
            Fault::NoContext => "no-context".to_owned(),
            Fault::Bad(index) => self.function.parameters[index].name.to_owned(),
            Fault::Stale(index) => format!("stale-{}", self.function.parameters[index].name),
        }
    }

    /// Before `cuInit`, no handle can be real.
    fn has_dangling_handle(&self) -> bool {
        match self.fault {
            Fault::BeforeInit => self.function.parameters.iter().any(arguments::is_handle),
            fault => matches!(fault, Fault::Stale(_)),
        }
    }

    fn run(&self, context: &mut Option<CUcontext>) -> String {
        let Signature { symbol, parameters, call } = self.function;
        let Some(address) = address(symbol) else { return ABSENT.to_owned() };
        if self.has_dangling_handle() && std::env::var_os(OURS).is_none() {
            return ABSENT.to_owned();
        }
        if self.fault == Fault::BeforeInit {
            let arguments: Vec<_> = parameters.iter().map(arguments::placeholder).collect();
            return call(address, &arguments).to_string();
        }
        // Not the primary context, which some trials reset.
        let context = *context.get_or_insert_with(|| {
            cuInit(0);
            get(|out| cuCtxCreate_v2(out, 0, 0))
        });
        let clear_stack = || while cuCtxPopCurrent_v2(null_mut()).code() == CUDA_SUCCESS {};
        let mut subjects = Subjects::new(symbol, context);
        let mut arguments: Vec<_> = parameters.iter().map(|it| subjects.good(it)).collect();
        match self.fault {
            Fault::BeforeInit | Fault::None => {}
            Fault::NoContext => clear_stack(),
            Fault::Bad(index) => arguments[index] = arguments::bad(&parameters[index]).unwrap(),
            Fault::Stale(index) => {
                let event = new_event();
                cuEventDestroy_v2(event);
                arguments[index] = event as u64;
            }
        }
        let answer = call(address, &arguments);
        clear_stack();
        cuCtxPushCurrent_v2(context);
        subjects.tidy();
        answer.to_string()
    }
}

/// Runs trials in this process, printing each answer, until one spoils the context.
pub fn work(range: Range<usize>) {
    let mut context = None;
    for trial in &trials()[range] {
        check::restart_clock();
        println!("answer {}", trial.run(&mut context));
        if context.is_some() && cuCtxSynchronize().code() != CUDA_SUCCESS {
            return;
        }
    }
}

/// Every trial's answer. A process that crashes is followed by one that starts at the next trial.
fn answers(count: usize, ours: bool) -> Vec<String> {
    let run = |share: Range<usize>| {
        let mut answers = Vec::new();
        while answers.len() < share.len() {
            let range = [share.start + answers.len(), share.end].map(|index| index.to_string());
            let mut command = crate::own_command();
            command.arg("--trials").args(range).envs(ours.then_some((OURS, "1")));
            let output = command.output().unwrap();
            let stdout = String::from_utf8_lossy(&output.stdout);
            answers
                .extend(stdout.lines().filter_map(|it| Some(it.strip_prefix("answer ")?.into())));
            if !output.status.success() && answers.len() < share.len() {
                answers.push(CRASH.to_owned());
            }
        }
        answers
    };
    let size = count.div_ceil(crate::parallelism());
    std::thread::scope(|scope| {
        let shares = (0..count).step_by(size).map(|start| start..count.min(start + size));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| run(share))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// The text of `misuse.txt`, from the driver under test.
pub fn record() -> String {
    let trials = trials();
    let mut lines = BTreeMap::<_, String>::new();
    for (trial, answer) in trials.iter().zip(answers(trials.len(), false)) {
        let line = lines.entry(trial.function.symbol).or_default();
        if answer != ABSENT {
            write!(line, " {}={answer}", trial.label()).unwrap();
        }
    }
    let lines = lines.iter().map(|(symbol, line)| format!("{symbol}{line}\n"));
    format!("{HEADER}\n{}", lines.collect::<String>())
}

/// Prints each wrong answer, and returns how many trials there were and how many went wrong.
pub fn check() -> (usize, usize) {
    let recorded: BTreeMap<_, BTreeMap<_, _>> = RECORDING
        .lines()
        .map(|line| line.split(' '))
        .map(|mut words| (words.next().unwrap(), words.flat_map(|it| it.split_once('=')).collect()))
        .collect();
    let (trials, mut failures) = (trials(), 0);
    cuInit(0);
    let ours = !on_nvidia();
    for (trial, answer) in trials.iter().zip(answers(trials.len(), ours)) {
        let (symbol, label) = (trial.function.symbol, trial.label());
        let line = recorded.get(symbol).unwrap_or_else(|| panic!("misuse.txt lacks {symbol}"));
        let (expected, plain) = (line.get(&*label).copied(), line.get("plain").copied());
        let is_error = ![CRASH, "0"].contains(&&*answer);
        let right = match (trial.fault, expected) {
            _ if answer == ABSENT => !ours,
            (Fault::Stale(_), _) => is_error,
            (Fault::BeforeInit, _) if trial.has_dangling_handle() => answer == "3",
            (_, Some(CRASH)) => answer != CRASH || !ours,
            // The function is newer than the recording.
            (Fault::BeforeInit, None) if line.is_empty() => answer == "3",
            (_, None) => line.is_empty() && answer != CRASH,
            (_, Some(expected)) if ours && differences::covers(symbol, &label) => {
                answer != CRASH && answer != expected
            }
            (Fault::None, Some(expected)) => answer == expected,
            // If the call is wrong in another way too, either fault may be the one reported.
            (Fault::BeforeInit, Some(expected)) if expected != "0" => {
                answer == "3" || answer == expected
            }
            (_, Some(expected)) if expected != "0" && plain != Some("0") => is_error,
            (_, Some(expected)) => answer == expected,
        };
        if !right {
            println!("FAILED {symbol} {label}: got {answer}, not {}", expected.unwrap_or("this"));
            failures += 1;
        }
    }
    (trials.len(), failures)
}
