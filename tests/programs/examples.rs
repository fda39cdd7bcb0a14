//! A test for each way of building each example, and for each program in tests/programs/cases.

use std::fs;
use std::path::Path;

use harness::{Build, Cudart, Toolkit, files, on_driver, run, stem};
use libtest_mimic::{Arguments, Trial};

/// The cases that are also built with -G, which keeps every call and puts variables in memory.
const DEBUG_CASES: [&str; 4] = ["lanes_meet", "lanes_publish", "lanes_wait", "pointer_origins"];

/// The cases that are also run on a link without atomics. Their own atomics are all on device memory.
const LINK_CASES: [&str; 6] = [
    "device_graphs",
    "device_malloc",
    "divergent_trap",
    "dynamic_parallelism",
    "failed_assert",
    "printf_edges",
];

/// The cases that are also run with each mapping of warps to waves of 64.
const MAPPING_CASES: [&str; 4] =
    ["lanes_meet", "lanes_wait", "product_before_branch", "warps_apart"];

fn main() {
    let mut trials = Vec::new();
    for (toolkit, cudart) in
        Toolkit::ALL.into_iter().flat_map(|toolkit| Cudart::ALL.map(|cudart| (toolkit, cudart)))
    {
        for source in files("examples", "cu") {
            let name = format!("example::{}::{}::{cudart:?}", stem(&source), toolkit.name());
            trials.push(trial(name, move || example(&source, toolkit, cudart)));
        }
    }
    for source in files("tests/programs/cases", "cu") {
        let name = format!("case::{}", stem(&source));
        if DEBUG_CASES.iter().any(|&case| stem(&source) == case) {
            let source = source.clone();
            trials.push(trial(format!("{name}::debug"), move || case(&source, &["-G"], &[])));
        }
        if LINK_CASES.contains(&stem(&source)) {
            let (source, link) = (source.clone(), [("ZLUDA_VGPU_LINK_ATOMICS", "0")]);
            trials
                .push(trial(format!("{name}::no_link_atomics"), move || case(&source, &[], &link)));
        }
        for mapping in
            ["fast", "safe"].into_iter().filter(|_| MAPPING_CASES.contains(&stem(&source)))
        {
            let source = source.clone();
            let settings = [
                ("ZLUDA_DEVICE", "virtual"),
                ("ZLUDA_VGPU_ARCH", "gfx90a"),
                ("ZLUDA_WAVE_MAPPING", mapping),
            ];
            trials.push(trial(format!("{name}::{mapping}"), move || case(&source, &[], &settings)));
        }
        trials.push(trial(name, move || case(&source, &[], &[])));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn example(source: &Path, toolkit: Toolkit, cudart: Cudart) {
    let folder = tempfile::tempdir().unwrap();
    let program = Build::new(source, toolkit).program(cudart, &[]);
    let outcome = run(on_driver(program).current_dir(&folder)).expect_success();
    assert!(outcome.stdout.contains(&format!("{}: passed on ", stem(source))), "{outcome}");
    assert!(outcome.stderr.lines().all(|line| line.contains("virtual")), "{outcome}");
    if stem(source) == "mandelbrot" {
        check_picture(&folder.path().join("mandelbrot.png"));
    }
}

fn check_picture(path: &Path) {
    let mut decoder = png::Decoder::new(std::io::Cursor::new(fs::read(path).unwrap()));
    decoder.ignore_checksums(false);
    let mut reader = decoder.read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height), (640, 480));
    // The set's area is 1.507, and the picture's 3.2 by 2.4.
    let inside = pixels.chunks(3).filter(|pixel| pixel == &[0; 3]).count();
    let area = inside as f64 / (640.0 * 480.0) * 3.2 * 2.4;
    assert!((1.49..1.55).contains(&area), "{area}");
}

/// NAME.expected is what NAME.cu printed on an NVIDIA GPU.
fn case(source: &Path, flags: &[&str], settings: &[(&str, &str)]) {
    let mut command = on_driver(harness::case_program_with(source, flags));
    let outcome = run(command.envs(settings.iter().copied())).expect_success();
    let mut expected = fs::read_to_string(source.with_extension("expected")).unwrap();
    if outcome.stderr.contains("block-compressed textures on a GPU that has no texture units") {
        expected = expected.split_inclusive('\n').filter(|it| !it.starts_with("blocks,")).collect();
    }
    assert!(outcome.stdout == expected, "{outcome}--- expected\n{expected}");
}
