//! Start-up, looking functions up, the environment, fork and exit.

use std::ffi::CStr;

use super::texture::{array_of, new_array, resource_of};
use crate::fixtures::*;

cases!(before_init, proc_addresses, environment, fork_and_exit, exit_from_any_thread, stale_handles, refusals;
    helpers: list_devices, watch_environment, load_eagerly, exit_with_handlers, exit_while_busy, refuse_twice,
    ask_for_too_much, exit_after_starting_elsewhere, exit_in_host_function, exit_beside_busy_threads);

fn before_init() {
    const NOT_INITIALIZED: CUresult = CUDA_ERROR_NOT_INITIALIZED;
    holds(get(|out| cuDriverGetVersion(out)) >= 13000);
    cuDriverGetVersion(null_mut()).is(INVALID_VALUE);
    same(&*text(get(|out| cuGetErrorName(INVALID_VALUE, out))), "CUDA_ERROR_INVALID_VALUE");
    same(&*text(get(|out| cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, out))), "out of memory");
    same(&*text(get(|out| cuGetErrorString(CUDA_SUCCESS, out))), "no error");
    cuGetErrorName(12345, sink()).is(INVALID_VALUE);
    cuGetErrorString(12345, sink()).is(INVALID_VALUE);
    cuDeviceGetCount(sink()).is(NOT_INITIALIZED);
    cuDeviceGet(sink(), 0).is(NOT_INITIALIZED);
    cuCtxGetCurrent(sink()).is(NOT_INITIALIZED);
    cuCtxCreate_v2(sink(), 0, 0).is(NOT_INITIALIZED);
    cuMemAlloc_v2(sink(), 4).is(NOT_INITIALIZED);
    cuMemcpy(8, 16, 4).is(NOT_INITIALIZED);
    cuStreamSynchronize(null_mut()).is(NOT_INITIALIZED);
    cuGraphCreate(sink(), 0).is(NOT_INITIALIZED);
    cuInit(1).is(INVALID_VALUE);
    cuInit(0);
    cuInit(0);

    cuMemAlloc_v2(sink(), 4).is(INVALID_CONTEXT);
    cuMemAllocHost_v2(sink(), 4).is(INVALID_CONTEXT);
    cuMemGetInfo_v2(sink(), sink()).is(INVALID_CONTEXT);
    cuMemcpy(8, 16, 4).is(INVALID_CONTEXT);
    cuStreamCreate(sink(), 0).is(INVALID_CONTEXT);
    cuStreamSynchronize(null_mut()).is(INVALID_CONTEXT);
    cuEventCreate(sink(), 0).is(INVALID_CONTEXT);
    cuModuleLoadData(sink(), KERNELS.as_ptr().cast()).is(INVALID_CONTEXT);
    cuCtxGetDevice(sink()).is(INVALID_CONTEXT);
    cuCtxGetLimit(sink(), CU_LIMIT_STACK_SIZE).is(INVALID_CONTEXT);
    cuGraphDestroy(get(|out| cuGraphCreate(out, 0)));
}

fn proc_addresses() {
    let look_up = |name: &CStr, release, flags| {
        let (mut function, mut status) = (at(&0), 99);
        cuGetProcAddress_v2(name.as_ptr(), &mut function, release, flags, &mut status);
        (function, status)
    };
    let found = |symbol| (address(symbol).unwrap(), CU_GET_PROC_ADDRESS_SUCCESS);
    same(look_up(c"cuMemAlloc", 3010, 0), found("cuMemAlloc"));
    same(look_up(c"cuMemAlloc", 12000, 2), found("cuMemAlloc_v2"));
    same(look_up(c"cuMemcpyHtoD", 12000, 1), found("cuMemcpyHtoD_v2"));
    same(look_up(c"cuMemcpyHtoD", 12000, 2), found("cuMemcpyHtoD_v2_ptds"));
    same(look_up(c"cuCtxCreate", 12050, 0), found("cuCtxCreate_v4"));
    same(look_up(c"cuNothing", 12000, 0), (null_mut(), CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND));
    same(
        look_up(c"cuLibraryUnload", 11080, 0),
        (null_mut(), CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT),
    );
    cuGetProcAddress_v2(c"cuNothing".as_ptr(), sink(), 12000, 0, null_mut());
    cuGetProcAddress_v2(c"cuInit".as_ptr(), sink(), 12000, 8, sink()).is(INVALID_VALUE);
    same(get(|out| cuGetProcAddress(c"cuInit".as_ptr(), out, 11030, 0)), found("cuInit").0);
    cuGetProcAddress(c"cuNothing".as_ptr(), sink(), 11030, 0).is(NOT_FOUND);

    cuInit(0);
    let table = |id: u128| CUuuid { bytes: id.to_be_bytes().map(|byte| byte as c_char) };
    holds(
        !get(|out| cuGetExportTable(out, &table(0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9))).is_null(),
    );
    cuGetExportTable(sink(), &table(1)).is(INVALID_VALUE);
}

fn uuid(device: CUdevice) -> String {
    let hex = to_hex(get(|out| cuDeviceGetUuid_v2(out, device)).bytes.map(|byte| byte as u8));
    format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

fn list_devices() {
    match cuInit(0).code() {
        CUDA_SUCCESS => {
            let capability = get(|out| cuDeviceComputeCapability(out, sink(), 0));
            let uuids: Vec<_> = (0..get(|out| cuDeviceGetCount(out))).map(uuid).collect();
            println!("{}\nmajor {capability}", uuids.join(","));
        }
        error => println!("error {error}"),
    }
}

/// No thread may see another value of the variable while the driver starts.
fn watch_environment() {
    let names = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_MAX_HW_QUEUES", "TMPDIR"];
    let read = || names.map(std::env::var_os);
    let before = read();
    std::thread::scope(|scope| {
        let starting = scope.spawn(|| drop(cuInit(0)));
        while !starting.is_finished() && !crate::check::has_failed() {
            same(&read()[0], &before[0]);
            std::thread::yield_now();
        }
    });
    same(read(), before);
}

fn load_eagerly() {
    start();
    same(get(|out| cuModuleGetLoadingMode(out)), CU_MODULE_EAGER_LOADING);
    let mut first = null_mut();
    cuModuleEnumerateFunctions(&mut first, 1, load(super::module::CALLEE));
    same(get(|out| cuFuncIsLoaded(out, first)), CU_FUNCTION_LOADING_STATE_LOADED);
}

fn environment() {
    cuInit(0);
    let shown = |list: &str| {
        run_helper("list_devices", &[("CUDA_VISIBLE_DEVICES", list)])
            .0
            .lines()
            .next()
            .map(str::to_owned)
    };
    same(shown(""), Some("error 100".into()));
    same(shown("0,-1,1"), Some(uuid(0)));
    same(shown("0,0"), Some("error 101".into()));
    same(shown(&uuid(0)), Some(uuid(0)));
    run_helper("watch_environment", &[("CUDA_VISIBLE_DEVICES", "0"), ("TMPDIR", "/100%")]);
    run_helper("load_eagerly", &[("CUDA_MODULE_LOADING", "EAGER")]);

    on_nvidia_stop_unless(false, "the rest needs two GPUs and zluda's settings");
    same(shown(&format!("{},0", uuid(1))), Some(format!("{},{}", uuid(1), uuid(0))));
    let (stdout, stderr) = run_helper("list_devices", &[("HIP_VISIBLE_DEVICES", "")]);
    holds(stdout.contains("error 100") && stderr.contains("HIP_VISIBLE_DEVICES is \"\""));
    holds(run_helper("list_devices", &[("ZLUDA_COMPUTE_CAPABILITY", "7.5")]).0.contains("major 7"));
    let (stdout, stderr) = run_helper("list_devices", &[("ZLUDA_COMPUTE_CAPABILITY", "fast")]);
    holds(stdout.contains("error 1") && stderr.contains("ZLUDA_COMPUTE_CAPABILITY is \"fast\""));
}

fn exit_with_handlers() {
    extern "C" fn registered_before_init() {
        println!("before: {}", cuMemAlloc_v2(sink(), 4).code());
    }
    extern "C" fn registered_after_init() {
        let digits = Digits::new();
        digits.append(4, null_mut());
        println!("after: {}", digits.take());
    }
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(registered_before_init) };
    start();
    Digits::new().append(1, null_mut());
    // SAFETY: as above.
    unsafe { libc::atexit(registered_after_init) };
}

fn exit_while_busy() {
    start();
    Gate::new().hold(new_stream());
}

fn fork_and_exit() {
    run_helper("exit_while_busy", &[]);
    let (stdout, _) = run_helper("exit_with_handlers", &[]);
    same(stdout.lines().skip(1).collect(), vec!["after: 4", "before: 4"]);

    start();
    let digits = Digits::new();
    // SAFETY: the child makes two calls and exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        cuInit(0).is(CUDA_ERROR_NOT_INITIALIZED);
        cuMemAlloc_v2(sink(), 4).is(CUDA_ERROR_NOT_INITIALIZED);
        // Exit handlers run too.
        std::process::exit(crate::check::has_failed().into());
    }
    let mut status = -1;
    // SAFETY: the status has room.
    unsafe { libc::waitpid(child, &mut status, 0) };
    same(status, 0);
    digits.append(3, null_mut());
    same(digits.take(), 3);
}

/// As a Python module does that starts CUDA in the background.
fn exit_after_starting_elsewhere() {
    extern "C" fn use_the_gpu() {
        let digits = Digits::new();
        digits.append(4, null_mut());
        println!("handler: {}", digits.take());
    }
    elsewhere(|| _ = start());
    start();
    upload(&[0]);
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(use_the_gpu) };
}

fn exit_in_host_function() {
    extern "C" fn release_context() {
        println!("handler: ran");
        // NVIDIA's driver leaves a call from a host function undefined.
        if !on_nvidia() {
            cuDevicePrimaryCtxRelease_v2(0).code();
        }
    }
    extern "C" fn exit(_: *mut c_void) {
        crate::check::finish()
    }
    start();
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(release_context) };
    cuLaunchHostFunc(null_mut(), Some(exit), null_mut());
    cuCtxSynchronize().code();
    loop {
        std::thread::park();
    }
}

fn exit_beside_busy_threads() {
    /// It runs after the driver's and HIP's handlers, and gives the threads time to meet what they left.
    extern "C" fn linger() {
        std::thread::sleep(std::time::Duration::from_millis(100));
        println!("handler: ran");
    }
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(linger) };
    let context = start().addr();
    upload(&[0]);
    for _ in 0..2 {
        std::thread::spawn(move || {
            cuCtxSetCurrent(context as CUcontext).code();
            let mut address = 0;
            while cuMemAlloc_v2(&mut address, 1 << 20).code() == CUDA_SUCCESS {
                cuMemsetD32_v2(address, 0, 1 << 10).code();
                cuMemFree_v2(address).code();
            }
        });
    }
    std::thread::sleep(std::time::Duration::from_millis(50));
}

fn exit_from_any_thread() {
    holds(run_helper("exit_after_starting_elsewhere", &[]).0.contains("handler: 4"));
    holds(run_helper("exit_beside_busy_threads", &[]).0.contains("handler: ran"));
    holds(run_helper("exit_in_host_function", &[]).0.contains("handler: ran"));
}

fn stale_handles() {
    start();
    on_nvidia_stop_unless(false, "NVIDIA's driver follows a stale handle into freed memory");
    let (stream, event, module) = (new_stream(), new_event(), load(KERNELS));
    let (append, graph) = (function(module, c"append"), get(|out| cuGraphCreate(out, 0)));
    let node = get(|out| cuGraphAddEmptyNode(out, graph, null(), 0));
    cuStreamQuery(event.cast()).is(INVALID_HANDLE);
    cuEventQuery(at(&0).cast()).is(INVALID_HANDLE);
    cuStreamDestroy_v2(stream);
    cuEventDestroy_v2(event);
    cuModuleUnload(module);
    cuGraphDestroy(graph);
    // These take the slots of the old ones.
    let _ = (new_stream(), new_event(), function(load(KERNELS), c"append"));
    cuStreamSynchronize(stream).is(INVALID_HANDLE);
    cuStreamDestroy_v2(stream).is(INVALID_HANDLE);
    cuEventRecord(event, null_mut()).is(INVALID_HANDLE);
    cuEventDestroy_v2(event).is(INVALID_HANDLE);
    cuModuleUnload(module).is(INVALID_HANDLE);
    launch(append, 1, 1, null_mut(), &[]).is(INVALID_HANDLE);
    cuGraphDestroy(graph).is(INVALID_VALUE);
    cuGraphNodeGetType(node, sink()).is(INVALID_VALUE);

    let context = get(|out| cuCtxCreate_v2(out, 0, 0));
    let (stream, event, module) = (new_stream(), new_event(), load(KERNELS));
    let foreign = function(module, c"touch_variables");
    cuCtxDestroy_v2(context);
    cuCtxDestroy_v2(context).is(INVALID_CONTEXT);
    cuCtxPushCurrent_v2(context).is(INVALID_CONTEXT);
    cuStreamQuery(stream).is(INVALID_HANDLE);
    cuEventQuery(event).is(INVALID_HANDLE);
    cuModuleGetFunctionCount(sink(), module).is(INVALID_HANDLE);
    launch(foreign, 1, 1, null_mut(), &[]).is(INVALID_HANDLE);
}

fn refuse_twice() {
    start();
    for _ in 0..2 {
        cuMulticastCreate(sink(), &Default::default()).is(NOT_SUPPORTED);
    }
}

/// Asks for three things that HIP cannot give, in calls that must still succeed.
fn ask_for_too_much() {
    start();
    cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 512 << 10);
    holds(get(|out| cuCtxGetLimit(out, CU_LIMIT_STACK_SIZE)) < 256 << 10);

    let resource = resource_of(new_array(array_of([4, 4, 0], 0)));
    let sampling = CUDA_TEXTURE_DESC { maxAnisotropy: 16, ..Default::default() };
    cuTexObjectCreate(sink(), &resource, &sampling, null());

    let mut whole = get(|out| cuDeviceGetDevResource(0, out, CU_DEV_RESOURCE_TYPE_SM));
    let partition = get(|out| cuDevResourceGenerateDesc(out, &mut whole, 1));
    let green = get(|out| cuGreenCtxCreate(out, partition, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    let stream = get(|out| cuGreenCtxStreamCreate(out, green, CU_STREAM_NON_BLOCKING, -1));
    same(get(|out| cuStreamGetPriority(stream, out)), 0);
    cuCtxSetCurrent(get(|out| cuCtxFromGreenCtx(out, green)));
    same(get(|out| cuCtxGetStreamPriorityRange(null_mut(), out)), 0);
}

fn refusals() {
    start();
    on_nvidia_stop_unless(false, "NVIDIA's driver has these features");
    same(attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED), 0);
    same(
        run_helper("refuse_twice", &[])
            .1
            .matches("zluda: not supported: cuMulticastCreate")
            .count(),
        1,
    );
    let messages = run_helper("ask_for_too_much", &[]).1;
    for feature in ["a stack of 524288 bytes", "anisotropic filtering", "stream priorities"] {
        same((feature, messages.contains(&format!("not supported: {feature}"))), (feature, true));
    }
    for entry in cuda_base::ENTRY_POINTS {
        same((entry.symbol, address(entry.symbol).is_some()), (entry.symbol, true));
    }

    // A kernel that cannot be compiled leaves the rest of its module usable.
    let broken = KERNELS.replace("ld.const.u32 %r0, [table+8];", "wgmma.fence.sync.aligned;");
    let module = load(&broken);
    launch(function(module, c"touch_variables"), 1, 1, null_mut(), &[]).is(CUDA_ERROR_INVALID_PTX);
    let digits = Digits { function: function(module, c"append"), address: upload(&[0]) };
    digits.append(8, null_mut());
    same(digits.take(), 8);
}
