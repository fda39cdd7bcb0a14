//! The programs of tests/optix, built for Windows.

use harness::{Toolkit, optix, run};

use crate::scene::{Driver, Folder, cudart, windows_path};

fn check(program: &str, first_arguments: &[&str], parts: &[&str]) {
    let folder = Folder::with(&[&cudart("12")]);
    let source = format!("tests/optix/programs/{program}.cpp");
    folder.build(&source, &[Toolkit::Cuda12.folder("include")], &[&cudart("12")]);
    for part in parts {
        let outcome = run(folder.program(Driver::Windows).args(first_arguments).arg(part));
        optix::compare(part, &outcome.expect_success());
    }
}

#[test]
#[ignore = "needs Wine"]
fn programs_are_told_what_nvidia_tells_them() {
    let parts = ["inputs", "custom", "graphs", "curves", "changes", "calls"];
    check("behaviour", &[&windows_path(&optix::probe())], &parts);
}

#[test]
#[ignore = "needs Wine"]
fn mistakes_give_nvidias_errors() {
    check("misuse", &[], &["mistakes"]);
}
