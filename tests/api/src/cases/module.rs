//! Modules, libraries and linking.

use std::ffi::CStr;

use crate::fixtures::*;

cases!(modules, libraries, linking, linking_binaries, wrapper_in_a_file; helpers: load_linked);

const CALLER: &str = ".version 7.0\n.target sm_80\n.address_size 64
.extern .func (.param .b32 result) answer();
.visible .entry ask(.param .u64 out) {
    .reg .b32 %value;
    .reg .b64 %out;
    .param .b32 result;
    call.uni (result), answer, ();
    ld.param.b32 %value, [result];
    ld.param.u64 %out, [out];
    st.global.u32 [%out], %value;
    ret;
}\n\0";

pub const CALLEE: &str = ".version 7.0\n.target sm_80\n.address_size 64
.visible .func (.param .b32 result) answer() {
    st.param.b32 [result], 42;
    ret;
}
.visible .entry nothing() {
    ret;
}\n\0";

const NOT_PTX: &str = ".version 7.0\n.target sm_80\n.address_size 64\n.nonsense here;\n\0";

fn file_of(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn global(module: CUmodule, name: &CStr) -> u64 {
    get(|out| cuModuleGetGlobal_v2(out, null_mut(), module, name.as_ptr()))
}

/// The options that ask for an error log.
fn logging(log: &mut [c_char; 1000]) -> ([CUjit_option; 3], [*mut c_void; 3]) {
    let names = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_MAX_REGISTERS];
    (names, [log.as_mut_ptr().cast(), log.len() as *mut c_void, 64 as *mut c_void])
}

fn modules() {
    start();
    same(get(|out| cuModuleGetLoadingMode(out)), CU_MODULE_LAZY_LOADING);
    let file = file_of(KERNELS.trim_end_matches('\0').as_bytes());
    let module = get(|out| cuModuleLoad(out, c_path(file.path()).as_ptr()));
    let mut functions = [null_mut(); 7];
    same(get(|out| cuModuleGetFunctionCount(out, module)), 7);
    cuModuleEnumerateFunctions(functions.as_mut_ptr(), 7, module);
    let touch = function(module, c"touch_variables");
    holds(functions.contains(&touch));
    same(get(|out| cuFuncGetModule(out, touch)), module);
    cuModuleGetFunction(sink(), module, c"absent".as_ptr()).is(NOT_FOUND);
    cuModuleGetFunction(sink(), module, c"".as_ptr()).is(INVALID_VALUE);
    cuModuleGetFunction(sink(), module, null()).is(INVALID_VALUE);
    cuModuleGetFunction(sink(), null_mut(), c"append".as_ptr()).is(INVALID_HANDLE);

    same(get(|size| cuModuleGetGlobal_v2(null_mut(), size, module, c"table".as_ptr())), 16);
    cuModuleGetGlobal_v2(sink(), sink(), module, c"absent".as_ptr()).is(NOT_FOUND);
    cuModuleGetGlobal_v2(null_mut(), null_mut(), module, c"table".as_ptr()).is(INVALID_VALUE);
    let [counter, table, total] =
        [c"counter", c"table", c"shared_total"].map(|name| global(module, name));
    same(download(global(module, c"counter_address"), 1), vec![counter]);
    holds(download::<u32>(global(module, c"zeroes"), 50_000).iter().all(|&word| word == 0));
    launch(touch, 1, 1, null_mut(), &[]);
    same([word(counter), peek(total)], [37, 42]);
    cuMemcpyHtoD_v2(table + 8, at(&100_u32), 4);
    launch(touch, 1, 1, null_mut(), &[]);
    same(word(counter), 137);
    cuMemFree_v2(counter).is(INVALID_VALUE);
    // Each module has its own variables.
    same(word(global(load(KERNELS), c"counter")), 7);
    cuModuleUnload(module);
    cuModuleUnload(null_mut()).is(INVALID_HANDLE);

    cuModuleLoad(sink(), c"/no/such/file".as_ptr()).is(CUDA_ERROR_FILE_NOT_FOUND);
    cuModuleLoadData(sink(), null()).is(INVALID_VALUE);
    cuModuleLoadData(sink(), c"neither PTX nor a binary".as_ptr().cast())
        .is(CUDA_ERROR_INVALID_IMAGE);
    let after_comments = format!("// One.\n/* Two. */ {NOT_PTX}");
    cuModuleLoadData(sink(), after_comments.as_ptr().cast()).is(CUDA_ERROR_INVALID_PTX);
    let mut log = [0; 1000];
    let (mut names, mut values) = logging(&mut log);
    cuModuleLoadDataEx(sink(), NOT_PTX.as_ptr().cast(), 3, names.as_mut_ptr(), values.as_mut_ptr())
        .is(CUDA_ERROR_INVALID_PTX);
    holds(text(log.as_ptr()).contains("nonsense") && (1..1000).contains(&values[1].addr()));
    let (mut names, mut values) = logging(&mut log);
    cuModuleLoadDataEx(sink(), CALLEE.as_ptr().cast(), 3, names.as_mut_ptr(), values.as_mut_ptr());
    cuModuleLoadDataEx(sink(), CALLEE.as_ptr().cast(), 1, &mut 999, &mut null_mut())
        .is(INVALID_VALUE);
}

fn libraries() {
    cuInit(0);
    let none = null_mut();
    let library = get(|out| {
        cuLibraryLoadData(
            out,
            KERNELS.as_ptr().cast(),
            null_mut(),
            none,
            0,
            &mut { CU_LIBRARY_BINARY_IS_PRESERVED },
            &mut at(&1),
            1,
        )
    });
    let kernel_named = |name: &CStr| get(|out| cuLibraryGetKernel(out, library, name.as_ptr()));
    let (touch, bounded, through_shared) = (
        kernel_named(c"touch_variables"),
        kernel_named(c"bounded"),
        kernel_named(c"through_shared"),
    );
    let mut kernels = [null_mut(); 7];
    same(get(|out| cuLibraryGetKernelCount(out, library)), 7);
    cuLibraryEnumerateKernels(kernels.as_mut_ptr(), 7, library);
    holds(kernels.contains(&touch));
    same(get(|out| cuKernelGetLibrary(out, touch)), library);
    same(&*text(get(|out| cuKernelGetName(out, bounded))), "bounded");
    cuLibraryGetKernel(sink(), library, c"absent".as_ptr()).is(NOT_FOUND);
    cuLibraryGetModule(sink(), library).is(INVALID_CONTEXT);
    cuKernelGetFunction(sink(), touch).is(INVALID_CONTEXT);
    cuLibraryGetGlobal(sink(), sink(), library, c"counter".as_ptr()).is(INVALID_CONTEXT);
    same(
        get(|out| cuKernelGetAttribute(out, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, bounded, 0)),
        64,
    );
    cuKernelGetAttribute(sink(), CU_FUNC_ATTRIBUTE_NUM_REGS, bounded, NO_DEVICE).is(INVALID_DEVICE);
    cuKernelSetAttribute(
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        50_000,
        through_shared,
        0,
    );
    cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NUM_REGS, 1, through_shared, 0).is(INVALID_VALUE);
    cuKernelSetCacheConfig(touch, CU_FUNC_CACHE_PREFER_L1, 0);

    // Each context has its own device variables, and all share the managed ones.
    start();
    let mut size = 0;
    same((get(|offset| cuKernelGetParamInfo(bounded, 2, offset, &mut size)), size), (16, 4));
    cuKernelGetParamInfo(bounded, 3, sink(), sink()).is(INVALID_VALUE);
    let total = get(|out| cuLibraryGetManaged(out, null_mut(), library, c"shared_total".as_ptr()));
    cuLibraryGetManaged(sink(), sink(), library, c"counter".as_ptr()).is(NOT_FOUND);
    for expected_total in [42, 79] {
        launch(touch.cast(), 1, 1, null_mut(), &[]);
        let counter = get(|out| cuLibraryGetGlobal(out, null_mut(), library, c"counter".as_ptr()));
        same([word(counter), peek(total)], [37, expected_total]);
        let module = get(|out| cuLibraryGetModule(out, library));
        let function_here = get(|out| cuKernelGetFunction(out, through_shared));
        same(function(module, c"through_shared"), function_here);
        same(
            get(|out| {
                cuFuncGetAttribute(
                    out,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    function_here,
                )
            }),
            50_000,
        );
        cuModuleUnload(module).is(CUDA_ERROR_NOT_PERMITTED);
        cuCtxCreate_v2(sink(), 0, 0);
    }

    let file = file_of(CALLEE.as_bytes());
    let from_file = |path: &CStr, out| {
        cuLibraryLoadFromFile(out, path.as_ptr(), null_mut(), none, 0, null_mut(), none, 0)
    };
    cuLibraryUnload(get(|out| from_file(&c_path(file.path()), out)));
    from_file(c"/no/such/file", sink()).is(CUDA_ERROR_FILE_NOT_FOUND);
    cuLibraryUnload(null_mut()).is(INVALID_HANDLE);
    needs_symbol("cuKernelGetParamCount");
    same(get(|out| cuKernelGetParamCount(bounded, out)), 3);
    cuLibraryUnload(library);
}

fn ask(module: CUmodule) -> u32 {
    let out = upload(&[0_u32]);
    launch(function(module, c"ask"), 1, 1, null_mut(), &[at(&out)]);
    word(out)
}

fn load_linked() {
    start();
    let image = std::fs::read(std::env::var("IMAGE").unwrap()).unwrap();
    same(ask(get(|out| cuModuleLoadFatBinary(out, image.as_ptr().cast()))), 42);
}

fn linking() {
    const PTX: CUjitInputType = CU_JIT_INPUT_PTX;
    start();
    let source = |text: &str| text.as_ptr().cast_mut().cast();
    let callee = file_of(CALLEE.as_bytes());
    let callee = c_path(callee.path());

    let linker = get(|out| cuLinkCreate_v2(0, null_mut(), null_mut(), out));
    cuLinkAddData_v2(
        linker,
        PTX,
        source(CALLER),
        CALLER.len(),
        c"caller".as_ptr(),
        0,
        null_mut(),
        null_mut(),
    );
    cuLinkAddFile_v2(linker, PTX, callee.as_ptr(), 0, null_mut(), null_mut());
    let mut size = 0;
    let image = get(|out| cuLinkComplete(linker, out, &mut size));
    // SAFETY: the linker's image has that size, until the linker is destroyed.
    let mut image = unsafe { std::slice::from_raw_parts(image.cast::<u8>(), size) }.to_vec();
    cuLinkDestroy(linker);
    same(ask(get(|out| cuModuleLoadData(out, image.as_ptr().cast()))), 42);
    run_helper("load_linked", &[("IMAGE", file_of(&image).path().to_str().unwrap())]);

    let mut log = [0; 1000];
    let (mut names, mut values) = logging(&mut log);
    let linker = get(|out| cuLinkCreate(3, names.as_mut_ptr(), values.as_mut_ptr(), out));
    cuLinkAddFile(linker, PTX, c"/no/such/file".as_ptr(), 0, null_mut(), null_mut())
        .is(CUDA_ERROR_FILE_NOT_FOUND);
    cuLinkAddData(linker, 99, image.as_mut_ptr().cast(), size, null(), 0, null_mut(), null_mut())
        .is(INVALID_VALUE);
    cuLinkAddData(linker, PTX, source(NOT_PTX), NOT_PTX.len(), null(), 0, null_mut(), null_mut())
        .is(CUDA_ERROR_INVALID_PTX);
    holds(text(log.as_ptr()).contains("nonsense"));
    cuLinkDestroy(linker);
    cuLinkDestroy(null_mut()).is(INVALID_HANDLE);
}

/// API_SUITE_INPUTS is a folder of what nvcc and ar made of answer.cu.
/// A fatbin wrapper holds pointers, which mean nothing in a file and must not be followed.
fn wrapper_in_a_file() {
    const INVALID_IMAGE: CUresult = CUDA_ERROR_INVALID_IMAGE;
    start();
    on_nvidia_stop_unless(false, "NVIDIA's manual does not say what such a file does");
    let (magic, version, unmapped) = (0x4662_43b1_u64, 1, 8);
    let file = file_of([magic | version << 32, unmapped, 0].map(u64::to_le_bytes).as_flattened());
    let (path, none) = (c_path(file.path()), null_mut());
    cuModuleLoad(sink(), path.as_ptr()).is(INVALID_IMAGE);
    cuLibraryLoadFromFile(sink(), path.as_ptr(), null_mut(), none, 0, null_mut(), none, 0)
        .is(INVALID_IMAGE);
    let linker = get(|out| cuLinkCreate_v2(0, null_mut(), none, out));
    for kind in [CU_JIT_INPUT_PTX, CU_JIT_INPUT_FATBINARY, CU_JIT_INPUT_OBJECT] {
        cuLinkAddFile_v2(linker, kind, path.as_ptr(), 0, null_mut(), none).is(INVALID_IMAGE);
    }
}

fn linking_binaries() {
    start();
    let folder = std::path::PathBuf::from(std::env::var("API_SUITE_INPUTS").expect("inputs"));
    for (kind, name) in [
        (CU_JIT_INPUT_FATBINARY, "answer.fatbin"),
        (CU_JIT_INPUT_OBJECT, "answer.o"),
        (CU_JIT_INPUT_LIBRARY, "answer.a"),
    ] {
        let linker = get(|out| cuLinkCreate_v2(0, null_mut(), null_mut(), out));
        let (caller, path) = (CALLER.as_ptr().cast_mut().cast(), c_path(&folder.join(name)));
        cuLinkAddData_v2(
            linker,
            CU_JIT_INPUT_PTX,
            caller,
            CALLER.len(),
            null(),
            0,
            null_mut(),
            null_mut(),
        );
        cuLinkAddFile_v2(linker, kind, path.as_ptr(), 0, null_mut(), null_mut());
        let image = get(|out| cuLinkComplete(linker, out, sink()));
        same((name, ask(get(|out| cuModuleLoadData(out, image)))), (name, 42));
        cuLinkDestroy(linker);
    }
}
