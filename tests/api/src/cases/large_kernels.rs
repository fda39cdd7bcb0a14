//! Kernels that take long to compile. Our driver compiles their large functions apart, and answers
//! questions about them without compiling.

use crate::fixtures::*;

cases!(large_kernels_run, large_kernels_spare_the_compiler; helpers: ask_launch_and_fault);

const FILLERS: u32 = 6100;
const WORDS: u32 = 32;

fn source() -> String {
    let each = |line: fn(u32) -> String| String::from_iter((0..WORDS).map(line));
    // All the words are in registers at once.
    let loads = each(|i| format!("ld.volatile.global.u32 %w{i}, [%from+{}];\n", 4 * i));
    let stores = each(|i| format!("st.local.u32 [%to+{}], %w{};\n", 4 * i, WORDS - 1 - i));
    let sum = each(|i| format!("ld.local.u32 %t, [%back+{}]; add.u32 %x, %x, %t;\n", 4 * i));
    let filler = "add.u32 %x, %x, 1;\n".repeat(FILLERS as usize);
    let text = include_str!("../ptx/parts.ptx").replace("    FILLER\n", &filler);
    text.replace("    LOADS\n", &loads).replace("    SUM\n", &(stores + &sum)) + "\0"
}

/// With words that count up from 0.
fn outer(x: u32, thread: u32) -> u32 {
    2 * x + 2 * FILLERS + 7 + thread + (0..WORDS).sum::<u32>()
}

fn large_kernels_run() {
    start();
    let (module, words) = (load(&source()), upload(&counting(WORDS)));
    let (plain, together) = (function(module, c"plain"), function(module, c"together"));
    let most = get(|out| cuFuncGetAttribute(out, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, plain));
    let out = upload(&vec![0_u32; most as usize]);
    launch(plain, 1, most as u32, null_mut(), &[at(&out), at(&words)]);
    same(download(out, most as usize), Vec::from_iter((0..most as u32).map(|it| outer(3, it))));

    // A grid of the size that is advised must be resident whole.
    let attribute = |which| get(|out| cuFuncGetAttribute(out, which, together));
    same(attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES), 12000);
    let advice = |limit| {
        let mut threads = 0;
        let ask =
            |out| cuOccupancyMaxPotentialBlockSize(out, &mut threads, together, None, 0, limit);
        (get(ask) as u32, threads as u32)
    };
    for (limit, (blocks, threads)) in [0, 32].map(|limit| (limit, advice(limit))) {
        let out = upload(&[0_u32; 2]);
        let parameters = &mut [at(&out), at(&words)];
        let given = parameters.as_mut_ptr();
        cuLaunchCooperativeKernel(together, blocks, 1, 1, threads, 1, 1, 0, null_mut(), given);
        same(download(out, 2), vec![blocks, blocks * outer(5, 0)]);
        same(advice(limit), (blocks, threads));
    }
}

fn ask_launch_and_fault() {
    start();
    let (module, out) = (load(&source()), upload(&[0_u32; 32]));
    let kernels = [c"plain", c"together"].map(|name| function(module, name));
    for kernel in kernels {
        holds(get(|out| cuOccupancyMaxActiveBlocksPerMultiprocessor(out, kernel, 64, 0)) > 0);
        holds(
            get(|out| cuFuncGetAttribute(out, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel)) >= 4096,
        );
    }
    eprintln!("launching");
    kernels.into_iter().for_each(|it| _ = launch(it, 1, 1, null_mut(), &[at(&out), at(&out)]));
    cuCtxSynchronize();
    eprintln!("faulting");
    launch(kernels[0], 1, 1, null_mut(), &[at(&out), at(&0x1000_u64)]);
    cuCtxSynchronize().is(CUDA_ERROR_ILLEGAL_ADDRESS);
}

fn large_kernels_spare_the_compiler() {
    start();
    on_nvidia_stop_unless(false, "it reads our log");
    let cache = tempfile::tempdir().unwrap();
    let settings = [
        ("ZLUDA_CACHE_DIR", cache.path().to_str().unwrap()),
        ("ZLUDA_LOG", "debug"),
        ("ZLUDA_LOOK_AHEAD", "0"),
    ];
    let (_, log) = run_helper("ask_launch_and_fault", &settings);
    let (asking, rest) = log.split_once("launching\n").unwrap();
    let (launching, faulting) = rest.split_once("faulting\n").unwrap();
    same(["estimated in", "compiled in"].map(|what| asking.matches(what).count()), [2, 0]);
    same(["(in inner.0)", "(in outer.0)"].map(|part| launching.matches(part).count()), [1, 1]);
    let line = 1 + source().lines().position(|line| line.contains("[%from+0]")).unwrap();
    holds(faulting.contains(&format!("PTX line {line} ")));
}
