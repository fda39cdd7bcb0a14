//! The same C++, built by hiprtc for the virtual GPU and by the host's compiler for the CPU.

use crate::harness::*;
use std::sync::LazyLock;
use vgpu_core::{Cause, Chip, Launch, Settings, Simd, Violation};

const SOURCE: &str = concat!(include_str!("data/case.h"), include_str!("data/functions.hip"));
const ITEMS: usize = 2048;

/// Whether the GPU's result for three operands is acceptable. Also gives the host's own.
type Judge = extern "C" fn(operands: &[u64; 3], result: u64, expected: &mut u64) -> bool;

static HOST: LazyLock<libloading::Library> =
    LazyLock::new(|| compile_for_host(SOURCE, &["-fwrapv", "-ffp-contract=off"]));

pub static OPTIMISED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    compile(&CHOSEN, SOURCE, &["-O3", "-std=c++17", "-fwrapv", "-ffp-contract=off"])
});

fn compare(settings: Settings) {
    let machine = Machine::new(Settings { chip: &CHOSEN, ..settings }, &OPTIMISED);
    let inputs = [16, 32, 64].map(|bits| operands(bits, ITEMS));
    let (buffers, output) = (
        inputs.each_ref().map(|values| machine.upload(&split(values))),
        machine.upload(&[0; 2 * ITEMS]),
    );
    let (mut cases, mut failures) = (0, Vec::new());
    for kernel in machine.object.symbols.iter().filter_map(|symbol| symbol.kernel.as_ref()) {
        let name = &kernel.name;
        let width = ["16", "32", "64"].iter().position(|bits| name.ends_with(bits)).unwrap_or(1);
        let mut launch = machine.launch(name, ITEMS as u32 / 64, 64, &[buffers[width], output]);
        launch.scratch_bytes += if kernel.has_dynamic_stack() { 2048 } else { 0 };
        machine.gpu.run(launch).unwrap_or_else(|fault| panic!("{fault}"));
        // SAFETY: the source defines a function of this type for each kernel.
        let judge = unsafe { HOST.get::<Judge>(name.as_bytes()).unwrap() };
        let results =
            inputs[width].as_chunks().0.iter().zip(join(&machine.download(output, 2 * ITEMS)));
        let wrong = results.filter_map(|(operands, result)| {
            let mut expected = 0;
            (!judge(operands, result, &mut expected))
                .then(|| format!("{name}{operands:x?} is {result:x}, not {expected:x}"))
        });
        failures.extend(wrong.take(2));
        cases += 1;
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(cases > 200, "only {cases} kernels");
}

#[test]
fn functions_agree_with_the_host_at_every_vector_width() {
    Simd::available().into_iter().for_each(|simd| compare(Settings { simd, ..lenient() }));
}

#[test]
fn functions_agree_with_the_host_in_strict_mode() {
    assert!(compiler_suits(&CHOSEN), "{} needs a later ROCm", CHOSEN.name);
    (0..3).for_each(|seed| compare(Settings { seed, ..strict() }));
}

/// A few seconds' worth of what differs between generations: the registers at the start, scratch,
/// calls, barriers, atomics, and parts of registers.
#[test]
fn a_small_program_runs_on_every_chip() {
    const SOURCE: &str = include_str!("data/start.hip");
    const GROUPS: [u32; 3] = [2, 3, 2];
    const GROUP: [u16; 3] = [10, 5, 3];
    let host = compile_for_host(SOURCE, &[]);
    // SAFETY: the source defines it so.
    let expected = unsafe { host.get::<extern "C" fn(u32, u32) -> u32>(b"expected").unwrap() };
    let expected: Vec<_> = (0..12 * 150).map(|at| expected(at / 150, at % 150)).collect();
    for chip in Chip::ALL {
        let code = compile(chip, SOURCE, &["-O3"]);
        let run = |strict| {
            let machine = Machine::new(Settings { chip, strict, ..lenient() }, &code);
            let output = machine.upload(&vec![0; expected.len()]);
            let grid = [0, 1, 2].map(|axis| GROUPS[axis] * u32::from(GROUP[axis]));
            let launch = Launch { grid, group: GROUP, ..machine.launch("mix", 1, 1, &[output]) };
            machine.gpu.run(launch).map(|_| machine.download(output, expected.len()))
        };
        let results = run(compiler_suits(chip)).unwrap_or_else(|it| panic!("{}: {it}", chip.name));
        assert!(results == expected, "{}", chip.name);
        if !compiler_suits(chip) {
            let cause = run(true).unwrap_err().cause;
            assert!(matches!(cause, Cause::Strict(Violation::ScalarForwarding(_))), "{cause}");
        }
    }
}
