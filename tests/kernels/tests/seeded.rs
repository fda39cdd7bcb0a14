//! The slice that every test run has.

use kernel_fuzz::{Kernel, Mode, failures, reduce};

fn expect_right(mode: Mode) {
    // LLVM 22 compiles the last one wrongly with -G, unless the scheduler's joins are pinned.
    let kernels: Vec<_> = (0..8).chain([15, 10735]).map(Kernel::generate).collect();
    let describe =
        |it: kernel_fuzz::Failure| format!("seed {}: {}", kernels[it.index].seed, it.messages);
    let wrong: Vec<_> = failures(&kernels, mode).map(describe).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn optimised_kernels_agree_with_the_model() {
    expect_right(Mode::Optimised);
}

#[test]
fn debug_kernels_agree_with_the_model() {
    expect_right(Mode::Debug);
}

#[test]
fn a_kernel_that_differs_from_the_model_is_found() {
    let mut kernels = [1, 2, 3].map(Kernel::generate);
    for (kernel, text) in kernels.iter_mut().zip(["v6++;", "v6 += EITHER(1, 2);", "v6--;"]) {
        kernel.functions.drain(..kernel.functions.len() - 1);
        kernel.functions[0].body.truncate(1);
        kernel.functions[0].body[0].text = text.to_owned();
    }
    assert_eq!(Vec::from_iter(failures(&kernels, Mode::Optimised).map(|it| it.index)), [1]);
}

#[test]
fn reducing_leaves_only_the_statements_that_matter() {
    let is_wrong = |kernel: &Kernel| kernel.to_string().contains("add_alone");
    let kernel =
        (0..).map(Kernel::generate).find(|it| is_wrong(it) && it.statements() > 15).unwrap();
    let reduced = reduce(kernel, |kernels| kernels.iter().position(is_wrong));
    assert!(is_wrong(&reduced));
    assert!((0..reduced.statements()).all(|index| !is_wrong(&reduced.without(index))));
}
