//! Damaged and extreme input gives a result or a diagnostic, never a panic or a fault of ours.

mod common;

use common::{HEADER, samples, source, translate};
use ptx::{DiagnosticKind, Program};

/// Whether every kernel translated.
fn survives(text: &str) -> bool {
    let Ok(program) =
        Program::new(vec![source("damaged", text)]).map_err(|error| error.to_string())
    else {
        return false;
    };
    let errors: Vec<_> =
        translate(&program, "gfx1100", "").into_iter().filter_map(Result::err).collect();
    for error in &errors {
        assert_ne!(error.kind, DiagnosticKind::Internal, "{error}\n{text}");
    }
    errors.is_empty()
}

#[test]
fn damaged_modules() {
    let texts: Vec<_> = samples().into_iter().map(|sample| sample.text).collect();
    let pieces = |text| str::split_inclusive(text, [' ', ',', '.', ';', '[', ']', '\n']);
    let all: Vec<&str> = texts
        .iter()
        .flat_map(|text| pieces(text))
        .chain(["é", "\0", "{", "\"", "/*", "-", "_", "4294967296"])
        .collect();
    let mut state = 1u64;
    let mut below = |count: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % count
    };
    let mut accepted = 0;
    for round in 0..20_000 {
        let mut damaged: Vec<_> = pieces(&texts[round % texts.len()]).collect();
        let (position, other) = (below(damaged.len()), below(damaged.len()));
        match below(4) {
            0 => damaged[position] = all[below(all.len())],
            1 => damaged[position] = "",
            2 => damaged.swap(position, other),
            _ => damaged.insert(position, all[below(all.len())]),
        }
        accepted += usize::from(survives(&damaged.concat()));
    }
    assert!((1000..19_000).contains(&accepted), "{accepted} accepted: the damage tests too little");
}

/// Recursion over blocks or values would overflow the test's stack, and quadratic time would show.
#[test]
fn very_long_kernels() {
    const STEPS: usize = 30_000;
    let kernel = |step: &dyn Fn(usize) -> String| {
        let steps: String = (0..STEPS).map(step).collect();
        format!(
            "{HEADER}.entry k(.param .u64 p) {{ .reg .b64 a; .reg .b32 r<{STEPS}>; .reg .pred q;
             ld.param.u64 a, [p]; {steps} done: st.u32 [a], r0; }}"
        )
    };
    assert!(survives(&kernel(&|n| format!("add.u64 a, a, 4; ld.u32 r{n}, [a];"))));
    assert!(survives(&kernel(&|n| format!(
        "ld.u32 r{n}, [a]; setp.eq.u32 q, r{n}, r0; @q bra done; add.u64 a, a, 4;"
    ))));
    assert!(survives(&kernel(&|n| format!(
        "L{n}: ld.u32 r0, [a]; setp.eq.u32 q, r0, {n}; @!q add.u64 a, a, 4; @q bra L{n};"
    ))));
}
