//! The PTX parser and compiler, which must give valid IR after every pass, or blame the input.

use ptx::interface::KernelId;
use ptx::{DiagnosticKind, Options, Program, Source, Target};
use selftest::{Side, Suite};

/// One of each generation.
const GPUS: [&str; 4] = ["gfx1100", "gfx1030", "gfx1201", "gfx1010"];

pub fn read(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).into_owned();
    let program = Program::new(vec![Source { name: "input".to_owned(), text }]);
    let Ok(program) = program.map_err(|error| error.to_string()) else { return false };
    let options = Options {
        target: &Target::parse(GPUS[bytes.len() % GPUS.len()]).unwrap(),
        data_layout: "",
        variant: ptx::Variant {
            sliced_grid: bytes.len().is_multiple_of(3),
            any_block_shape: bytes.len().is_multiple_of(5),
            ..Default::default()
        },
    };
    let kernels = (0..program.interface().kernels.len() as u32).map(KernelId);
    let errors = kernels
        .filter_map(|kernel| program.translate_observed(kernel, &options, &mut |_, _| ()).err());
    let errors: Vec<_> = errors.chain(program.check_syntax()).collect();
    for error in &errors {
        let message = error.to_string();
        assert!(error.kind != DiagnosticKind::Internal, "{message}");
    }
    errors.is_empty()
}

/// Every instruction is in the conformance cases.
pub fn seeds() -> Vec<Vec<u8>> {
    let cases = Suite::built_in().unwrap().into_iter().flat_map(|suite| suite.cases);
    let cases = cases.map(|case| case.ptx(Side::Check).replace("    ", "").into_bytes());
    cases.chain(crate::read_files("ptx/tests/snapshots", "ptx")).collect()
}
