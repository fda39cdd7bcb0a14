//! The usual misuse of every implemented function, one fault at a time.
//!
//! Each function is called with plausible arguments; before `cuInit`; with no context; and with each
//! pointer, handle, flag, enumeration and device made bad in turn. The answers must be those in
//! `misuse.txt`, which NVIDIA's driver gave. [`Basis`] lists the trials for which it has none.
//!
//! That file also says which functions are tried. To add one, add a line with its symbol, and record.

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

/// Each symbol's answers, by their trials' labels.
fn recording() -> BTreeMap<&'static str, BTreeMap<&'static str, &'static str>> {
    let lines = RECORDING.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' '));
    lines
        .map(|mut words| (words.next().unwrap(), words.flat_map(|it| it.split_once('=')).collect()))
        .collect()
}

/// A per-thread form is covered by its plain symbol.
pub fn covers(symbol: &str) -> bool {
    let plain = symbol.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    RECORDING.lines().any(|line| line.split(' ').next() == Some(plain))
}

/// Those before `cuInit` come first.
fn trials() -> Vec<Trial> {
    let recording = recording();
    let functions = || SIGNATURES.iter().filter(|it| recording.contains_key(it.symbol));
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

/// What an answer is judged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Basis {
    /// It must be NVIDIA's. Only these count as compared.
    Recorded,
    /// `differences` lists it, so it must not be NVIDIA's.
    KnownDifference,
    /// A handle is stale or made up, and NVIDIA's driver would follow it. It must be an error,
    /// except in [`DESTROY_ANYTHING`].
    DanglingHandle,
    /// The call fails on NVIDIA's driver even without the fault, so the recording does not show which
    /// error the fault gives. It must be an error if NVIDIA's was.
    NoGoodCall,
    /// NVIDIA's driver crashed, or is too old to have the function. Ours must not crash.
    NoAnswer,
}

/// These succeed on NVIDIA's driver for a stale handle, as the case `destroyed_textures` shows.
const DESTROY_ANYTHING: [&str; 2] = ["cuSurfObjectDestroy", "cuTexObjectDestroy"];

impl Trial {
    /// Whether the answer is right, and by what. `recorded` has the answers for this function.
    fn judge(&self, answer: &str, recorded: &BTreeMap<&str, &str>, ours: bool) -> (Basis, bool) {
        const SUCCESS: &str = "0";
        const NOT_INITIALIZED: &str = "3";
        let label = self.label();
        let is_error = ![CRASH, SUCCESS].contains(&answer);
        let has_good_call = recorded.get("plain") == Some(&SUCCESS);
        match (self.fault, recorded.get(&*label).copied()) {
            (Fault::Stale(_), _) if DESTROY_ANYTHING.contains(&self.function.symbol) => {
                (Basis::DanglingHandle, answer == SUCCESS)
            }
            (Fault::Stale(_), _) => (Basis::DanglingHandle, is_error),
            (Fault::BeforeInit, _) if self.has_dangling_handle() => {
                (Basis::DanglingHandle, answer == NOT_INITIALIZED)
            }
            (_, Some(CRASH)) => (Basis::NoAnswer, answer != CRASH || !ours),
            (Fault::BeforeInit, None) => {
                (Basis::NoAnswer, recorded.is_empty() && answer == NOT_INITIALIZED)
            }
            (_, None) => (Basis::NoAnswer, recorded.is_empty() && answer != CRASH),
            (_, Some(expected)) if ours && differences::covers(self.function.symbol, &label) => {
                (Basis::KnownDifference, answer != CRASH && answer != expected)
            }
            // Before `cuInit` the arguments are placeholders, which NVIDIA's driver may refuse first.
            (Fault::BeforeInit, Some(expected))
                if ![SUCCESS, NOT_INITIALIZED].contains(&expected) =>
            {
                (Basis::NoGoodCall, answer == NOT_INITIALIZED || answer == expected)
            }
            (Fault::NoContext | Fault::Bad(_), Some(expected))
                if expected != SUCCESS && !has_good_call =>
            {
                (Basis::NoGoodCall, is_error)
            }
            (_, Some(expected)) => (Basis::Recorded, answer == expected),
        }
    }
}

/// Prints each wrong answer and the counts, and returns how many trials there were and went wrong.
pub fn check() -> (usize, usize) {
    let (recording, trials) = (recording(), trials());
    let (mut counts, mut failures) = (BTreeMap::<_, usize>::new(), 0);
    cuInit(0);
    let ours = !on_nvidia();
    for (trial, answer) in trials.iter().zip(answers(trials.len(), ours)) {
        if answer == ABSENT && !ours {
            continue;
        }
        let (symbol, label) = (trial.function.symbol, trial.label());
        let (basis, is_right) = trial.judge(&answer, &recording[symbol], ours);
        *counts.entry(basis).or_default() += 1;
        if !is_right || answer == ABSENT {
            let expected = recording[symbol].get(&*label).unwrap_or(&"this");
            println!("FAILED {symbol} {label}: got {answer}, not {expected}");
            failures += 1;
        }
    }
    println!("misuse trials: {counts:?}, {failures} failed");
    (trials.len(), failures)
}
