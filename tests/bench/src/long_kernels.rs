//! How the time to compile a kernel without branches grows with its length, LLVM's share included.

use std::process::Command;

use anyhow::Result;

use crate::kernels::chip;
use crate::processor_time;
use crate::report::Report;

const LENGTHS: [usize; 3] = [2500, 5000, 20_000];

/// A name, and the PTX of the step with a given number.
type Form = (&'static str, fn(usize) -> String);

const FORMS: [Form; 8] = [
    ("floats", |i| {
        format!("fma.rn.f32 %x, %x, 0.{i}1, %y; mul.f32 %z, %x, 0.25; sub.f32 %y, %y, %z;")
    }),
    ("selections", |i| {
        format!(
            "setp.lt.f32 %p, %x, {i}.5; add.f32 %z, %x, %y; selp.f32 %x, %z, %y, %p; add.f32 %y, %y, %x;"
        )
    }),
    ("32-bit hash", |i| {
        let (factor, shift) = (2 * i + 3, i % 29 + 1);
        format!("mad.lo.u32 %a, %a, {factor}, %b; shr.u32 %c, %a, {shift}; xor.b32 %b, %b, %c;")
    }),
    ("64-bit hash", |i| {
        let (factor, shift) = (2 * i + 3, i % 59 + 1);
        format!("mad.lo.u64 %w, %w, {factor}, %in; shr.u64 %v, %w, {shift}; xor.b64 %w, %w, %v;")
    }),
    ("shuffles", |i| {
        let (lanes, factor) = (1 << (i % 5), 2 * i + 3);
        format!("shfl.sync.bfly.b32 %c, %a, {lanes}, 31, -1; mad.lo.u32 %a, %a, {factor}, %c;")
    }),
    ("loads", |i| format!("ld.global.f32 %z, [%in+{}]; fma.rn.f32 %x, %x, %z, %y;", 128 * i)),
    ("loads and stores", |i| {
        let at = 128 * i;
        format!(
            "ld.global.f32 %z, [%in+{at}]; fma.rn.f32 %x, %x, %z, %y; st.global.f32 [%out+{at}], %x;"
        )
    }),
    ("look-ups", |i| {
        let look_up = "and.b32 %c, %a, 1023; mad.wide.u32 %v, %c, 4, %in; ld.global.u32 %c, [%v];";
        format!("{look_up} mad.lo.u32 %a, %a, {}, %c;", 2 * i + 3)
    }),
];

fn kernel(steps: &str) -> String {
    format!(
        ".version 8.0 .target sm_80 .address_size 64
.entry straight(.param .u64 in, .param .u64 out) {{
    .reg .b32 %a, %b, %c; .reg .f32 %x, %y, %z; .reg .b64 %in, %out, %v, %w; .reg .pred %p;
    ld.param.u64 %in, [in]; ld.param.u64 %out, [out];
    mov.u32 %a, %tid.x; mad.wide.u32 %in, %a, 32, %in; mad.wide.u32 %out, %a, 32, %out;
    ld.global.v2.f32 {{%x, %y}}, [%in]; ld.global.u32 %b, [%in+8]; ld.global.u64 %w, [%in+16];
    {steps}
    st.global.v4.b32 [%out], {{%a, %b, %x, %y}}; st.global.u64 [%out+16], %w;
    ret;
}}"
    )
}

pub fn run(report: &mut Report) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (source, mut worst) = (folder.path().join("straight.ptx"), 0_f64);
    let lengths = LENGTHS.map(|steps| format!("{steps} steps, s"));
    report.table(&["Step", &lengths[0], &lengths[1], &lengths[2], "Growth of a step's cost"]);
    for (name, step) in FORMS.into_iter().filter(|(name, _)| report.wants(name)) {
        let time = |steps: usize| -> Result<f64> {
            std::fs::write(&source, kernel(&Vec::from_iter((0..steps).map(step)).join("\n")))?;
            let mut compile = Command::new(harness::product("zluda"));
            compile.arg("compile").arg(&source).args(["--arch", chip().name, "-o"]);
            compile.arg(folder.path().join("straight.co")).env("ZLUDA_CACHE_SIZE", "0");
            Ok(processor_time::of(&mut compile)?.0)
        };
        let start_up = time(0)?;
        let times = LENGTHS.into_iter().map(|steps| Ok(time(steps)? - start_up));
        let times = times.collect::<Result<Vec<_>>>()?;
        let growth = times[2] / times[0] * LENGTHS[0] as f64 / LENGTHS[2] as f64;
        let figures = times.iter().chain([&growth]).map(|figure| format!("{figure:.2}"));
        report.row(&Vec::from_iter([name.to_owned()].into_iter().chain(figures)));
        worst = worst.max(growth);
    }
    println!();
    report.target("the most that a step's cost grows", worst, ..=2.0);
    Ok(())
}
