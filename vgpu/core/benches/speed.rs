//! The interpreter's time against that of the same algorithms in scalar C.
//!
//! Arguments choose kernels by a part of their name, and `--only=NAME` one column. `taskset`
//! chooses the number of cores.

#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/machine/harness.rs"]
mod harness;

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
fn main() {
    use harness::*;
    const SOURCE: &str = include_str!("speed.hip");
    const LENGTH: usize = 1 << 20;

    /// The quickest of several runs, in milliseconds.
    fn time(mut run: impl FnMut()) -> f64 {
        let once = |_| {
            let start = std::time::Instant::now();
            run();
            start.elapsed().as_secs_f64() * 1e3
        };
        (0..20).map(once).fold(f64::MAX, f64::min)
    }

    let filters: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let (code, host) = (
        compile(SOURCE, &["-O3", "-munsafe-fp-atomics"]),
        compile_for_host(SOURCE, &["-O2", "-fno-tree-vectorize"]),
    );
    let mut random = vgpu_core::Random(1);
    let [a, b] = [(); 2].map(|()| {
        (0..LENGTH)
            .map(|_| (random.below(1 << 24) as f32 / (1 << 24) as f32).to_bits())
            .collect::<Vec<_>>()
    });
    let mut settings = vec![("strict".to_owned(), strict())];
    settings.extend(
        vgpu_core::Simd::available()
            .into_iter()
            .rev()
            .take(2)
            .map(|simd| (simd.to_string(), vgpu_core::Settings { simd, ..lenient() })),
    );
    let column =
        std::env::args().find_map(|argument| Some(argument.strip_prefix("--only=")?.to_owned()));
    settings.retain(|(name, _)| column.as_ref().is_none_or(|column| column == name));
    let machines: Vec<_> =
        settings.iter().map(|&(_, settings)| Machine::new(settings, &code)).collect();

    let kernels = machines[0]
        .object
        .symbols
        .iter()
        .filter_map(|symbol| Some(symbol.kernel.as_ref()?.name.as_str()));
    let mut names: Vec<_> = kernels
        .filter(|name| filters.is_empty() || filters.iter().any(|part| name.contains(part)))
        .collect();
    names.sort_unstable();
    println!(
        "{:18}{:>8}{}",
        "time / C's",
        "C, ms",
        settings.iter().map(|(name, _)| format!("{name:>10}")).collect::<String>()
    );
    let mut products = vec![1.0; machines.len()];
    for name in &names {
        // SAFETY: the source defines a function of this type for each kernel.
        let native = unsafe {
            host.get::<extern "C" fn(*const u32, *const u32, *mut f32)>(name.as_bytes()).unwrap()
        };
        let mut expected = vec![0.0; LENGTH];
        let native_time = time(|| native(a.as_ptr(), b.as_ptr(), expected.as_mut_ptr()));
        expected.fill(0.0);
        native(a.as_ptr(), b.as_ptr(), expected.as_mut_ptr());
        print!("{name:18}{native_time:8.2}");
        for (machine, product) in machines.iter().zip(&mut products) {
            let groups = machine
                .download(machine.object.symbol(&format!("{name}_groups")).unwrap().address, 1)[0];
            let buffers = [&a, &b, &vec![0; LENGTH]].map(|words| machine.upload(words));
            let launch = machine.launch(name, groups, 256, &buffers);
            machine.gpu.run(launch.clone()).unwrap();
            let results = machine.download(buffers[2], LENGTH).into_iter().map(f32::from_bits);
            let error: f32 =
                results.zip(&expected).map(|(result, expected)| (result - expected).abs()).sum();
            assert!(
                error < 1e-3 * expected.iter().map(|value| value.abs()).sum::<f32>(),
                "{name} is wrong"
            );
            let ratio = time(|| assert!(machine.gpu.run(launch.clone()).is_ok())) / native_time;
            *product *= ratio;
            print!("{ratio:10.2}");
        }
        println!();
    }
    let means =
        products.iter().map(|product| format!("{:10.2}", product.powf(1.0 / names.len() as f64)));
    println!("{:26}{}", "geometric mean", means.collect::<String>());
}
