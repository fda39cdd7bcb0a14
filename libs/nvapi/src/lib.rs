//! `nvapi64.dll`: the questions that programs ask about GPUs before they use CUDA.
//!
//! The answers are the driver's. A GPU's handle is its CUDA ordinal plus one, and each logical GPU is
//! one physical GPU.

#![cfg(windows)]

use std::ffi::c_void;
use std::sync::OnceLock;

use cuda_base::loader::{Cuda, get};
use cuda_types::*;

type Status = i32;
type Text = [u8; 64];
type Handles = [usize; 64];

const ERROR: Status = -1;
const INVALID_ARGUMENT: Status = -5;
const DEVICE_NOT_FOUND: Status = -6;
const INCOMPATIBLE_STRUCT_VERSION: Status = -9;
const EXPECTED_PHYSICAL_GPU_HANDLE: Status = -101;

const NAMES: [(Status, &str); 6] = [
    (0, "NVAPI_OK"),
    (ERROR, "NVAPI_ERROR"),
    (INVALID_ARGUMENT, "NVAPI_INVALID_ARGUMENT"),
    (DEVICE_NOT_FOUND, "NVAPI_NVIDIA_DEVICE_NOT_FOUND"),
    (INCOMPATIBLE_STRUCT_VERSION, "NVAPI_INCOMPATIBLE_STRUCT_VERSION"),
    (EXPECTED_PHYSICAL_GPU_HANDLE, "NVAPI_EXPECTED_PHYSICAL_GPU_HANDLE"),
];

/// The one export. A null answer makes NVIDIA's static library return "no implementation".
#[unsafe(no_mangle)]
extern "C" fn nvapi_QueryInterface(id: u32) -> *const c_void {
    match id {
        0x0150e828 => initialize as _,
        0xd22bdd7e => unload as _,
        0x6c2d048c => error_message as _,
        0x01053fa5 => interface_version as _,
        0x2926aaad => driver_version as _,
        0xe5ac921f | 0x48b3ea59 => gpus as _,
        0xaea3fa32 => physical_gpus as _,
        0xceee8e9f => name as _,
        0xc33baeb1 => kind as _,
        0x1be0b8e5 => attribute::<CU_DEVICE_ATTRIBUTE_PCI_BUS_ID> as _,
        0x2a0a350f => attribute::<CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID> as _,
        0x7975c581 => attribute::<CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH> as _,
        0x46fbeb03 | 0x5a04b644 => kilobytes as _,
        0x0ff07fde => luid as _,
        0xd8265d24 => architecture as _,
        _ => {
            host::log::info(format_args!("not supported: NVAPI's function {id:#010x}"));
            std::ptr::null()
        }
    }
}

/// The driver, and how many devices it has.
fn driver() -> Result<&'static (Cuda, usize), Status> {
    static DRIVER: OnceLock<Option<(Cuda, usize)>> = OnceLock::new();
    // SAFETY: the DLL of that name is a driver, and the result has room.
    let start = || unsafe {
        let cuda = Cuda::load("nvcuda.dll").ok()?;
        let count = cuda.cuInit(0).and_then(|()| get(|out| cuda.cuDeviceGetCount(out))).ok()?;
        Some((cuda, count as usize))
    };
    DRIVER.get_or_init(start).as_ref().ok_or(DEVICE_NOT_FOUND)
}

/// Runs the body of a function that the program called.
fn guard(body: impl FnOnce() -> Status) -> Status {
    ffi::guard("a function of NVAPI's", body)
        .inspect_err(|panic| host::log::error(panic))
        .unwrap_or(ERROR)
}

fn store<T>(out: Option<&mut T>, value: Result<T, Status>) -> Status {
    value.and_then(|value| out.map(|out| *out = value).ok_or(INVALID_ARGUMENT)).err().unwrap_or(0)
}

fn ask<T>(
    gpu: usize,
    question: impl FnOnce(&Cuda, CUdevice) -> cuda_base::loader::Result<T>,
) -> Result<T, Status> {
    let (cuda, count) = driver()?;
    let device = gpu.checked_sub(1).filter(|device| device < count);
    question(cuda, device.ok_or(EXPECTED_PHYSICAL_GPU_HANDLE)? as CUdevice).map_err(|_| ERROR)
}

fn text(text: &str) -> Text {
    std::array::from_fn(
        |at| if at < 63 { text.as_bytes().get(at).copied().unwrap_or(0) } else { 0 },
    )
}

extern "C" fn initialize() -> Status {
    guard(|| driver().err().unwrap_or(0))
}

/// The driver stays, since the program may be using it.
extern "C" fn unload() -> Status {
    0
}

extern "C" fn error_message(status: Status, out: Option<&mut Text>) -> Status {
    guard(|| {
        store(
            out,
            NAMES.iter().find(|row| row.0 == status).map(|row| text(row.1)).ok_or(INVALID_ARGUMENT),
        )
    })
}

extern "C" fn interface_version(out: Option<&mut Text>) -> Status {
    guard(|| store(out, Ok(text("zluda NVAPI"))))
}

/// NVIDIA's first driver for CUDA 13.
extern "C" fn driver_version(number: Option<&mut u32>, branch: Option<&mut Text>) -> Status {
    guard(|| store(number, Ok(58000)).min(store(branch, Ok(text("r580_00")))))
}

extern "C" fn gpus(out: Option<&mut Handles>, count: Option<&mut u32>) -> Status {
    guard(|| {
        let found = driver().map(|&(_, count)| count.min(64));
        let handles =
            found.map(|count| std::array::from_fn(|at| if at < count { at + 1 } else { 0 }));
        store(out, handles).min(store(count, found.map(|count| count as u32)))
    })
}

extern "C" fn physical_gpus(
    logical: usize,
    out: Option<&mut usize>,
    count: Option<&mut u32>,
) -> Status {
    guard(|| store(out, ask(logical, |_, _| Ok(logical))).min(store(count, Ok(1))))
}

extern "C" fn name(gpu: usize, out: Option<&mut Text>) -> Status {
    guard(|| store(out, ask(gpu, Cuda::device_name).map(|name| text(&name))))
}

/// 1 is integrated, and 2 discrete.
extern "C" fn kind(gpu: usize, out: Option<&mut c_int>) -> Status {
    guard(|| {
        store(
            out,
            ask(
                gpu,
                |cuda, device| Ok(2 - cuda.attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED)?),
            ),
        )
    })
}

extern "C" fn attribute<const WHICH: CUdevice_attribute>(
    gpu: usize,
    out: Option<&mut c_int>,
) -> Status {
    guard(|| store(out, ask(gpu, |cuda, device| cuda.attribute(device, WHICH))))
}

extern "C" fn kilobytes(gpu: usize, out: Option<&mut u32>) -> Status {
    guard(|| {
        // SAFETY: the result has room.
        let bytes =
            ask(gpu, |cuda, device| unsafe { get(|out| cuda.cuDeviceTotalMem_v2(out, device)) });
        store(out, bytes.map(|bytes| (bytes >> 10) as u32))
    })
}

extern "C" fn luid(gpu: usize, out: Option<&mut [c_char; 8]>) -> Status {
    guard(|| {
        // SAFETY: the results have room.
        let luid = |cuda: &Cuda, device| unsafe {
            get(|out: *mut [c_char; 8]| cuda.cuDeviceGetLuid(out.cast(), &mut 0, device))
        };
        store(out, ask(gpu, luid))
    })
}

/// The fields are the structure's version, the architecture, the chip and its revision.
extern "C" fn architecture(gpu: usize, out: Option<&mut [u32; 4]>) -> Status {
    guard(|| {
        /// The first compute capability of each of NVIDIA's architectures.
        const ARCHITECTURES: [(c_int, u32); 7] = [
            (0, 0x120),
            (60, 0x130),
            (70, 0x140),
            (75, 0x160),
            (80, 0x170),
            (89, 0x190),
            (100, 0x1b0),
        ];
        let Some(&[version, ..]) = out.as_deref() else { return INVALID_ARGUMENT };
        if !matches!(version, 0x1_0010 | 0x2_0010) {
            return INCOMPATIBLE_STRUCT_VERSION;
        }
        let describe = |cuda: &Cuda, device| {
            let capability = 10
                * cuda.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + cuda.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let row = ARCHITECTURES.partition_point(|row| row.0 <= capability) - 1;
            Ok([version, ARCHITECTURES[row].1, 2, u32::MAX])
        };
        store(out, ask(gpu, describe))
    })
}
