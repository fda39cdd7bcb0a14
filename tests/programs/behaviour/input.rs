//! Files as people save them, files past the limits, and names that try to be more than names.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use harness::{on_driver, product, run};

use crate::{data, module_runner, report, zluda};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

#[test]
fn however_ptx_is_saved_it_gives_the_same_result() {
    let clean = fs::read_to_string(data("mixed.ptx")).unwrap();
    let latin_1 = [b"// caf\xe9", clean.strip_prefix("//").unwrap().as_bytes()].concat();
    let forms = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace(' ', "\t"),
        clean.replace(";\n", "; // größer → 大きい\n"),
        clean.trim_end().to_owned(),
        format!("{clean}\0\0\0\0\0"),
        format!("\u{feff}{}// é\0", clean.replace('\n', " \r\n")),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    let results = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        let launched = run(on_driver(module_runner()).arg(file.path()).args(["first", "last"]));
        (launched.stdout, report(zluda("check").arg(file.path()), 1))
    };
    let expected = results(clean.as_bytes());
    assert_eq!(expected.0, "first: 1\nlast: 7\n");
    for form in forms.map(String::into_bytes).into_iter().chain([latin_1]) {
        assert_eq!(results(&form), expected, "{:?}", String::from_utf8_lossy(&form));
    }
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for text in [format!("\u{feff}{clean}"), clean.clone()] {
            fs::write(&file, Vec::from_iter(text.encode_utf16().flat_map(order))).unwrap();
            let launched = run(on_driver(module_runner()).arg(file.path()));
            launched.expect_output(&["CUDA_ERROR_INVALID_IMAGE"]).expect_messages(&["UTF-16"]);
            run(zluda("check").arg(file.path())).expect_exit(2).expect_output(&["UTF-16"]);
        }
    }
}

/// A fatbin of `count` entries, each of which claims to decompress to `size` bytes.
fn bombs(count: u64, size: u64) -> Vec<u8> {
    let entry = |number| [0x40_0101_0001, 8, 8, 80 << 32, 0, 0x8001, 0, size, number];
    let words = [0x10_0001_ba55_ed50, 72 * count].into_iter().chain((0..count).flat_map(entry));
    words.flat_map(u64::to_le_bytes).collect()
}

fn kernel(body: &str) -> Vec<u8> {
    format!("{HEADER}.entry k(.param .u64 p) {{ .reg .b64 a; .reg .pred q; ld.param.u64 a, [p]; {body} }}")
        .into_bytes()
}

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

#[test]
fn past_the_limits_comes_a_quick_refusal_in_little_memory() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let check = |expected: &str| {
        let mut capped = on_driver("sh");
        capped.args(["-c", r#"ulimit -v 2097152; exec "$0" check "$1""#]).arg(product("zluda"));
        // Each thread's stack and heap would count.
        let start = Instant::now();
        let outcome = run(capped.arg(file.path()).env("RAYON_NUM_THREADS", "2"));
        assert!(outcome.status.code().is_some_and(|code| code <= 2), "{outcome}");
        assert!(start.elapsed() < Duration::from_secs(20), "{expected}");
        println!("{expected}: {:.1?}", start.elapsed());
        outcome.expect_output(&[expected]);
    };
    // Every one of 5,000 registers has a different value on each of 5,000 ways to the end.
    let quadratic = format!(
        ".reg .b32 r<5000>; {} end: {}",
        repeated(5000, |n| format!("ld.u32 r{n}, [a]; setp.eq.u32 q, r{n}, 0; @q bra end;")),
        repeated(5000, |n| format!("st.u32 [a], r{n};")),
    );
    let nested = repeated(100_000, |n| format!("L{n}: ld.volatile.u64 a, [a];"))
        + &repeated(100_000, |n| format!("setp.eq.u64 q, a, 0; @q bra L{};", 99_999 - n));
    let products = ".reg .b32 r; .reg .f64 d;".to_owned()
        + &"mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d,d},{d},{d},{d,d};".repeat(500_000);
    let declarations = format!("{HEADER}{}", ".func f;".repeat(2_000_000));
    for (input, expected) in [
        (bombs(1, 1 << 40), "larger than 536870912 bytes"),
        (bombs(1000, 500 << 20), "larger than 536870912 bytes"),
        (bombs(1, 500 << 20), "damaged fatbin"),
        (kernel(&";".repeat(65 << 20)), "more than 67108864 bytes of PTX"),
        (declarations.into_bytes(), "more than 1048576 declarations"),
        (kernel(&("{".repeat(100_000) + &"}".repeat(100_000))), "nested more than 64 deep"),
        (kernel(&format!("mov.b64 a, {}1;", "(".repeat(100_000))), "nested more than 64 deep"),
        (kernel(&nested), "loops are nested more than 100 deep"),
        (kernel(&quadratic), "more than 8388608 values"),
        (kernel(&products), "more than 8388608 values"),
        (kernel(".reg .b64 %r<2000000000>; mov.b64 %r1999999999, a;"), "1 of 1 kernel will"),
        (kernel(".reg .b64 %r<20000000000>;"), "at most 4294967295"),
        (kernel(".local .b8 v<2000000000>;"), "at most"),
        (kernel(".local .b8 v[2000000000];"), "262112 bytes"),
        (kernel(".shared .b8 v[2000000000]; mov.b64 a, v;"), "bytes of shared memory"),
        (kernel(".global .b8 v[2000000000][2000000000];"), "larger than 1099511627776 bytes"),
        (kernel(".global .b8 v[2000000000] = {1}; mov.b64 a, v;"), "1 of 1 kernel will"),
    ] {
        fs::write(&file, input).unwrap();
        check(expected);
    }
    fs::write(&file, HEADER).and_then(|()| file.as_file().set_len(513 << 20)).unwrap();
    check("larger than 536870912 bytes");
}

#[test]
fn names_stay_data() {
    const NAME: &[u8] = b"\x1b]0;x\x07\"\\ $(touch x) \xff\xe2\x80\xae%s.ptx";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(std::ffi::OsStr::from_bytes(NAME));
    // These mean something to LLVM, to its assembler, or in a file name.
    let long = "k".repeat(5000);
    let kernels = ["$k", "%k", "memcpy", "printf", "llvm", "s0", "vcc", "_Z3powff", &long];
    let define = |name: &&str| {
        format!(
            ".entry {name}(.param .u64 p) {{ .reg .b64 a; ld.param.u64 a, [p]; st.u32 [a], 5; }}\n"
        )
    };
    let text = String::from_iter(kernels.iter().map(define));
    fs::write(
        &file,
        format!("{HEADER}{text}.entry bad() {{ wgmma.fence.sync.aligned /*\x1b[2J*/; }}"),
    )
    .unwrap();

    let mut trace = zluda("trace");
    trace.args(["--capture", ".", "-o"]).arg(folder.path().join("out")).arg("--");
    let traced =
        run(trace.arg(module_runner()).arg(&file).args(kernels).args(["bad", "../\x1b[2J"]));
    let launched = String::from_iter(kernels.iter().map(|name| format!("{name}: 5\n")));
    assert!(traced.stdout.starts_with(&launched), "{traced}");
    let replayed = report(zluda("replay").arg(folder.path().join("out")), 0);
    assert_eq!(replayed["captures"], kernels.len(), "{replayed}");

    let shown = file.to_string_lossy();
    assert_eq!(report(zluda("check").arg(&file), 1)["files"][0]["path"], *shown);
    let log = crate::trace::Trace::within(&folder.path().join("out")).0.join("calls.log");
    let mut texts = vec![traced.stderr, fs::read_to_string(log).unwrap()];
    for tool in
        [&["check"][..], &["precompile"], &["compile", "--arch", "gfx1100", "-o", "objects"]]
    {
        for path in [&file, Path::new(&format!("{shown}-absent"))] {
            let outcome = run(zluda(tool[0])
                .args(&tool[1..])
                .arg(path)
                .env("CLICOLOR_FORCE", "1")
                .current_dir(&folder));
            texts.push(outcome.stdout + &outcome.stderr);
        }
    }
    for text in texts {
        assert!(
            ["\x1b]", "\x1b[2J", "\x07", "\u{202e}"].iter().all(|it| !text.contains(it)),
            "{text:?}"
        );
        assert!(text.contains("touch x"), "{text:?}");
    }
}
