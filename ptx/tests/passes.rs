//! Each pass on its own. A file in tests/passes holds tests that are separated by lines of `=`.
//!
//! A test is IR as text. `; run: PASS...` names the passes, and `; target: GPU` the GPU if it is
//! not gfx1100. Its other comments are directives for Cranelift's `filecheck`, such as `check:`,
//! `nextln:` and `not:`, which say what the IR must then be. `$V` matches any value, and `$B` any
//! block.

mod common;

use std::collections::BTreeSet;

use common::files;
use filecheck::{CheckerBuilder, NO_VARIABLES};
use ptx::Target;

const VARIABLES: &str = "regex: V=v\\d+\nregex: B=b\\d+";

fn directive<'t>(test: &'t str, name: &str) -> Option<&'t str> {
    test.lines()
        .find_map(|line| line.strip_prefix("; ")?.strip_prefix(name)?.strip_prefix(':'))
        .map(str::trim)
}

fn passes(test: &str) -> Vec<&str> {
    directive(test, "run").expect("a test names its passes").split_whitespace().collect()
}

/// An error is output too, so that a test can expect one.
fn check(test: &str) -> Result<(), String> {
    let target = Target::parse(directive(test, "target").unwrap_or("gfx1100")).unwrap();
    let (output, is_error) = match ptx::run_passes(test, &passes(test), &target) {
        Ok(output) => (output, false),
        Err(error) => (format!("error: {error}\n"), true),
    };
    assert!(test.contains("; check: "), "this test expects nothing:\n{test}");
    let checker = CheckerBuilder::new().text(VARIABLES).unwrap().text(test).unwrap().finish();
    let (matches, explanation) = checker.explain(&output, NO_VARIABLES).unwrap();
    match matches && is_error == test.contains("; check: error: ") {
        true => Ok(()),
        false => Err(format!("{}\n{explanation}\n{output}", test.trim().lines().next().unwrap())),
    }
}

#[test]
fn passes_do_what_their_tests_say() {
    let (mut tested, mut failures) = (BTreeSet::new(), Vec::new());
    for file in files("tests/passes", "ir") {
        for test in file.text.split("\n====").map(|test| test.trim_start_matches('=')) {
            tested.extend(passes(test).into_iter().map(str::to_owned));
            failures.extend(check(test).err().map(|failure| format!("{} {failure}", file.name)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    let untested: Vec<_> = ptx::steps().skip(1).filter(|&pass| !tested.contains(pass)).collect();
    assert!(untested.is_empty(), "no test runs {untested:?}");
}
