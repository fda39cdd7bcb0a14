//! OptiX, as `libnvoptix.so.1` and `nvoptix.dll`. docs/optix.md says what programs can expect.
//!
//! It uses the driver as any program does. A pipeline is PTX that the driver links, compiles and
//! caches, and a launch is a kernel.
//!
//! | Module | Job |
//! | --- | --- |
//! | `context`, `module`, `group`, `pipeline`, `launch` | The interface's objects and calls |
//! | `link` | Turns programs into functions, and passes them what OptiX keeps for a thread |
//! | `device` | Prints the traversal, and the functions that programs call |
//! | `accel` | Builds acceleration structures on the host |
//! | `layout` | What those two agree on |
//! | `denoiser` | The denoiser, over Open Image Denoise |

mod abi;
mod accel;
mod context;
mod denoiser;
mod device;
mod error;
mod group;
mod launch;
mod layout;
mod link;
mod memory;
mod module;
mod pipeline;

use std::ffi::{CStr, c_char};

use error::{CODES, Code, OutList, boundary, require, unsupported};

/// The ABIs of OptiX 8.0 and 9.0.
const OLD_ABI: i32 = 87;
const NEW_ABI: i32 = 105;

/// Lists the table's functions in order. `new` marks those that only [`NEW_ABI`] has.
macro_rules! table {
    (@function refuse $name:ident $feature:literal) => {{
        // Each takes a context first. In C the caller removes the other arguments.
        extern "C" fn refuse(context: ffi::Handle) -> Code {
            boundary(stringify!($name), || context::Context::look_up(context).and(unsupported($feature)))
        }
        refuse as *const ()
    }};
    (@function $function:path) => { $function as *const () };
    (@since) => { OLD_ABI };
    (@since new) => { NEW_ABI };
    ($([$($what:tt)*] $($new:ident)?,)*) => {
        [$((table!(@function $($what)*), table!(@since $($new)?))),*]
    };
}

fn functions(abi: i32) -> Vec<*const ()> {
    let all = table![
        [error_name],
        [error_string],
        [context::create],
        [context::destroy],
        [context::property],
        [context::set_log_callback],
        [context::set_cache_enabled],
        [context::set_cache_location],
        [context::set_cache_sizes],
        [context::cache_enabled],
        [context::cache_location],
        [context::cache_sizes],
        [module::create],
        [module::create_with_tasks],
        [module::compilation_state],
        [module::destroy],
        [module::built_in],
        [module::execute_task],
        [group::create],
        [group::destroy],
        [group::stack_size],
        [pipeline::create],
        [pipeline::destroy],
        [pipeline::set_stack_size],
        [accel::memory_usage],
        [accel::build],
        [refuse optixAccelGetRelocationInfo "relocation"],
        [refuse optixCheckRelocationCompatibility "relocation"],
        [refuse optixAccelRelocate "relocation"],
        [accel::compact],
        [accel::emit_property],
        [accel::handle_of_transform],
        [refuse optixOpacityMicromapArrayComputeMemoryUsage "opacity micromaps"],
        [refuse optixOpacityMicromapArrayBuild "opacity micromaps"],
        [refuse optixOpacityMicromapArrayGetRelocationInfo "opacity micromaps"],
        [refuse optixOpacityMicromapArrayRelocate "opacity micromaps"],
        [refuse optixDisplacementMicromapArrayComputeMemoryUsage "displacement micromaps"],
        [refuse optixDisplacementMicromapArrayBuild "displacement micromaps"],
        [refuse optixClusterAccelComputeMemoryUsage "clusters"] new,
        [refuse optixClusterAccelBuild "clusters"] new,
        [group::pack_header],
        [launch::launch],
        [refuse optixCoopVecMatrixConvert "cooperative vectors"] new,
        [refuse optixCoopVecMatrixComputeSize "cooperative vectors"] new,
        [denoiser::create],
        [denoiser::destroy],
        [denoiser::memory_resources],
        [denoiser::set_up],
        [denoiser::invoke],
        [denoiser::intensity],
        [denoiser::average_colour],
        [refuse optixDenoiserCreateWithUserModel "a denoiser's own model"],
    ];
    all.into_iter().filter(|&(_, since)| since <= abi).map(|(function, _)| function).collect()
}

fn describe(code: i32) -> (i32, &'static CStr, &'static CStr) {
    const UNKNOWN: &CStr = c"Unknown OptixResult code";
    CODES.iter().copied().find(|row| row.0 == code).unwrap_or((code, UNKNOWN, UNKNOWN))
}

extern "C" fn error_name(code: i32) -> *const c_char {
    describe(code).1.as_ptr()
}

extern "C" fn error_string(code: i32) -> *const c_char {
    describe(code).2.as_ptr()
}

/// The only export. Dr.Jit would not load the library if it found `optixLaunch` in the process.
///
/// # Safety
/// `table` must have room for `bytes` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn optixQueryFunctionTable(
    abi: i32,
    option_count: u32,
    _keys: usize,
    _values: usize,
    table: OutList<*const ()>,
    bytes: usize,
) -> Code {
    boundary("optixQueryFunctionTable", || {
        require([OLD_ABI, NEW_ABI].contains(&abi), || {
            let ours = format_args!("{OLD_ABI} (OptiX 8.0) and {NEW_ABI} (OptiX 9.0)");
            Code::UnsupportedAbi.because(format_args!("not supported: ABI {abi}. There are {ours}"))
        })?;
        require(option_count == 0, || Code::EntryOptions.because("there are no options"))?;
        let functions = functions(abi);
        let expected = size_of_val(&functions[..]);
        require(bytes == expected, || {
            Code::TableSize.because(format_args!("the table of ABI {abi} has {expected} bytes"))
        })?;
        // SAFETY: the caller's promise.
        unsafe { table.fill(functions.len(), functions) }
    })
}
