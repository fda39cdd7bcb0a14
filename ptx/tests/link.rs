//! Linking modules, and the interface that comes of it.

mod common;

use common::{HEADER, source, translate};
use ptx::interface::{Hidden, ReferenceId, Relocation, Storage, TextureSource, Variable};
use ptx::{Diagnostic, DiagnosticKind, Program, Target};

fn link(modules: &[&str]) -> Result<Program, Diagnostic> {
    Program::new(modules.iter().map(|text| source("module", format!("{HEADER}{text}"))).collect())
}

fn variables<'p>(program: &'p Program, name: &str) -> Vec<&'p Variable> {
    program.interface().variables.iter().filter(|variable| variable.name == name).collect()
}

#[test]
fn strong_definitions_win_and_internal_ones_stay_apart() {
    let program = link(&[
        ".weak .global .u8 shared = 1; .global .u8 own = 2;",
        ".visible .global .u8 shared = 3; .global .u8 own = 4;",
        ".weak .global .u8 shared = 5;",
    ])
    .unwrap();
    let values =
        |name| variables(&program, name).iter().map(|found| found.bytes[0]).collect::<Vec<_>>();
    assert_eq!((values("shared"), values("own")), (vec![3], vec![2, 4]));
    let twice = link(&[".visible .func f() { ret; }"; 2]).err().unwrap();
    assert_eq!(twice.kind, DiagnosticKind::Link);
}

#[test]
fn initialisers_point_across_modules() {
    let program = link(&[
        ".extern .const .u32 far[]; .extern .func f(); .global .u64 table[2] = {generic(far)+4, f};",
        ".visible .const .u32 far[2]; .visible .func f() { ret; }",
    ])
    .unwrap();
    let table = variables(&program, "table")[0];
    let [Relocation { offset: 0, size: 8, shift: 0, target, addend: 4 }] = table.relocations[..]
    else {
        panic!("{table:?}")
    };
    let far = &program.interface().variables[target.0 as usize];
    assert_eq!((far.name.as_str(), far.storage, far.size), ("far", Storage::Const, 8));
    let function = u64::from_le_bytes(table.bytes[8..].try_into().unwrap());
    assert!(function != 0 && function.is_multiple_of(16));
}

#[test]
fn parameters_are_laid_out_as_in_c() {
    let program = link(&[".entry k(.param .u8 a, .param .u64 .ptr .align 1 b, .param .u16 c, .param .align 16 .b8 d[20]) { ret; }"]).unwrap();
    let kernel = &program.interface().kernels[0];
    let offsets: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.offset).collect();
    assert_eq!((offsets, kernel.parameter_bytes()), (vec![0, 8, 16, 32], 52));
}

#[test]
fn a_kernel_says_where_it_gets_its_textures() {
    let kernel = |name: &str, get: &str| {
        format!(
            ".entry {name}(.param .u64 out, .param .align 8 .b8 pair[16]) {{
                 .reg .b64 to, t; .reg .f32 v<4>; ld.param.u64 to, [out]; {get};
                 tex.level.2d.v4.f32.f32 {{v0, v1, v2, v3}}, [t, {{0.5, 0.5}}], 1.5;
                 st.global.f32 [to], v0; }}"
        )
    };
    let program = link(&[&[
        ".global .texref picture;".to_owned(),
        kernel("field", "ld.param.u64 t, [pair + 8]"),
        kernel("reference", "mov.u64 t, picture"),
        kernel("memory", "ld.global.u64 t, [to]"),
    ]
    .concat()])
    .unwrap();
    let translations = translate(&program, "gfx1100", "").into_iter();
    assert_eq!(
        translations.map(|done| done.unwrap().abi.textures).collect::<Vec<_>>(),
        [
            [TextureSource::Parameter { offset: 16 }],
            [TextureSource::Reference(ReferenceId(0))],
            [TextureSource::Unknown]
        ]
    );
}

#[test]
fn a_kernel_is_charged_only_for_what_it_reaches() {
    let program = link(&[
        ".shared .b32 tile[8]; .global .u32 g; .extern .func (.param .b64 r) malloc(.param .b64 n);
         .entry plain() { ret; }
         .entry busy() { .reg .b64 a; .reg .b32 n; call (a), malloc, (8);
             mov.u32 n, %dynamic_smem_size; st.shared.u32 [tile], n; st.global.u32 [g], n; }",
    ])
    .unwrap();
    let abis: Vec<_> =
        translate(&program, "gfx1100", "").into_iter().map(|done| done.unwrap().abi).collect();
    let symbol = "plain".to_owned();
    assert_eq!(abis[0], ptx::interface::Abi { symbol, is_brief: true, ..Default::default() });
    assert_eq!((abis[1].shared_bytes, abis[1].uses_runtime, abis[1].uses_heap), (32, true, true));
    assert_eq!(abis[1].hidden, [Hidden::DynamicSharedBytes]);
}

#[test]
fn targets_are_known_or_refused_with_a_reason() {
    assert_eq!(Target::parse("gfx1010:xnack-").unwrap().id(), "gfx1010:xnack-");
    assert_eq!(Target::parse("gfx90a:sramecc+:xnack-").unwrap().wave_lanes(), 64);
    assert!(Target::parse("gfx1300").unwrap_err().to_string().contains("the known ones are"));
}

#[test]
fn a_large_function_is_a_part_unless_it_is_marked_inline() {
    let parts = |mark: &str| {
        let steps = "mad.lo.u32 x, x, x, 7; ".repeat(4000);
        let text = format!(
            ".func (.reg .b32 y) f(.reg .b32 x) {mark} {{ {steps} mov.b32 y, x; ret; }}
             .global .u32 g;
             .entry k() {{ .reg .b32 a; ld.global.u32 a, [g]; call (a), f, (a); st.global.u32 [g], a; }}"
        );
        let target = &ptx::Target::parse("gfx1100").unwrap();
        let options = ptx::Options { target, data_layout: "", variant: Default::default() };
        let done =
            link(&[&text]).unwrap().translate_in_parts(ptx::interface::KernelId(0), &options);
        done.unwrap().llvm.functions.len()
    };
    assert_eq!([parts(""), parts(".pragma \"inline\";")], [1, 0]);
}
