//! Plans over several GPUs, and the descriptors of their data.

use std::ffi::c_void;
use std::sync::Arc;

use library_common::{
    Buffer, Device, Error, List, Object, Out, Result, Shared, ensure, object, require, unsupported,
};
use library_types::cufft::*;

use super::plan::{Plan, is_inverse, types};
use super::status::{INVALID_DEVICE, INVALID_TYPE};
use crate::backends::spread::{self, Array, Gpu, Layout};
use crate::problem::Transform;

pub unsafe fn set_gpus(plan: Shared<Plan>, count: i32, ordinals: List<i32>) -> Result {
    ensure((2..=MAX_CUDA_DESCRIPTOR_GPUS as i32).contains(&count))?;
    let gpu = |&ordinal: &i32| Device::new(ordinal).map(Gpu::new).or(Err(INVALID_DEVICE));
    let gpus = ordinals.slice(count as usize)?.iter().map(gpu).collect::<Result<_>>()?;
    let mut plan = plan.lock();
    require(plan.transform().is_err(), Error::InvalidHandle).map(|()| plan.gpus = gpus)
}

/// Such a plan asks for no work areas, and has memory of its own.
pub fn set_areas(plan: Shared<Plan>, _areas: *mut *mut c_void) -> Result {
    spread_transform(&plan.lock()).map(drop)
}

fn spread_transform(plan: &Plan) -> Result<&Transform> {
    require(!plan.gpus.is_empty(), Error::InvalidHandle).and(plan.transform())
}

/// What the program reads, and may change, through its pointer.
struct Structures(*mut (cudaLibXtDesc, cudaXtDesc));

// SAFETY: the structures hold only numbers and device addresses.
unsafe impl Send for Structures {}
// SAFETY: as above.
unsafe impl Sync for Structures {}

impl Drop for Structures {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the program has given it back.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

/// What `cufftXtMalloc` made. Only `cufftXtFree` looks it up, since a program may fill in its own structures.
#[derive(Clone)]
pub struct Descriptor {
    _structures: Arc<Structures>,
    _memory: Arc<(Vec<Buffer>, Arc<[Gpu]>)>,
}
object!(Descriptor, InvalidValue, *mut cudaLibXtDesc);

fn layout(transform: &Transform, format: cufftXtSubFormat) -> Result<Layout> {
    Ok(match format {
        CUFFT_XT_FORMAT_INPUT => Layout::new(transform, Some(0), false),
        CUFFT_XT_FORMAT_OUTPUT => Layout::new(transform, Some(1), false),
        CUFFT_XT_FORMAT_INPLACE => Layout::new(transform, None, false),
        CUFFT_XT_FORMAT_INPLACE_SHUFFLED | CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED => {
            Layout::new(transform, None, true)
        }
        _ => return unsupported(format_args!("the cufftXtSubFormat {}", format.0)),
    })
}

unsafe fn array(plan: &Plan, descriptor: *mut cudaLibXtDesc) -> Result<Array> {
    let outer = descriptor.as_ref().ok_or(Error::InvalidValue)?;
    let (inner, count) = (outer.descriptor.as_ref().ok_or(Error::InvalidValue)?, plan.gpus.len());
    let layout = layout(spread_transform(plan)?, cufftXtSubFormat(outer.subFormat as _))?;
    let fits = |(at, gpu): (usize, &Gpu)| {
        inner.GPUs[at] == gpu.device.ordinal && inner.size[at] >= layout.bytes(at, count)
    };
    ensure(inner.nGPUs as usize == count && plan.gpus.iter().enumerate().all(fits))?;
    Ok(Array { layout, addresses: inner.data[..count].iter().map(|&at| at as u64).collect() })
}

pub fn allocate(plan: Plan, out: Out<*mut cudaLibXtDesc>, format: cufftXtSubFormat) -> Result {
    let (transform, count, out) = (spread_transform(&plan)?, plan.gpus.len(), out.required()?);
    // A transform in place changes the order.
    let mut layouts = vec![layout(transform, format)?];
    if !matches!(format, CUFFT_XT_FORMAT_INPUT | CUFFT_XT_FORMAT_OUTPUT) {
        layouts.extend([false, true].map(|is_shuffled| Layout::new(transform, None, is_shuffled)));
    }
    let (version, mut buffers) = (CUDA_XT_DESCRIPTOR_VERSION as i32, Vec::new());
    let mut inner = cudaXtDesc { version, nGPUs: count as i32, ..Default::default() };
    for (index, gpu) in plan.gpus.iter().enumerate() {
        let bytes = layouts.iter().fold(0, |most, layout| layout.bytes(index, count).max(most));
        inner.data[index] = buffers.push_mut(gpu.allocate(bytes)?).address as _;
        (inner.GPUs[index], inner.size[index]) = (gpu.device.ordinal, bytes);
    }
    let outer = cudaLibXtDesc {
        version,
        library: LIB_FORMAT_CUFFT,
        subFormat: format.0 as i32,
        ..Default::default()
    };
    let structures = Structures(Box::into_raw(Box::new((outer, inner))));
    // SAFETY: no one else has the pointer yet.
    let outer = unsafe {
        (*structures.0).0.descriptor = &raw mut (*structures.0).1;
        &raw mut (*structures.0).0
    };
    Descriptor { _structures: structures.into(), _memory: (buffers, plan.gpus.clone()).into() }
        .register_as(outer as u64)?;
    out.set(outer)
}

/// The host has its data in natural order, whatever the descriptor's is.
pub unsafe fn copy(plan: Plan, to: *mut c_void, from: *mut c_void, way: cufftXtCopyType) -> Result {
    ensure(!to.is_null() && !from.is_null())?;
    let spread = |pointer: *mut c_void| array(&plan, pointer.cast());
    let on_host = |pointer: *mut c_void, other: &Array| Array {
        layout: other.layout,
        addresses: vec![pointer as u64],
    };
    let (from, to) = match way {
        CUFFT_COPY_HOST_TO_DEVICE => spread(to).map(|to| (on_host(from, &to), to))?,
        CUFFT_COPY_DEVICE_TO_HOST => spread(from).map(|from| (from.clone(), on_host(to, &from)))?,
        CUFFT_COPY_DEVICE_TO_DEVICE => (spread(from)?, spread(to)?),
        _ => return Err(Error::InvalidValue),
    };
    spread::copy(&plan.gpus, &from, &to)
}

pub unsafe fn execute(
    plan: Plan,
    input: *mut cudaLibXtDesc,
    output: *mut cudaLibXtDesc,
    direction: i32,
) -> Result {
    let (transform, arrays) =
        (spread_transform(&plan)?, [array(&plan, input)?, array(&plan, output)?]);
    let is_in_place = arrays[0].addresses == arrays[1].addresses;
    let fits = |side: usize| {
        arrays[side].layout.is_like(Layout::new(transform, (!is_in_place).then_some(side), false))
    };
    ensure(fits(0) && fits(1))?;
    let is_shuffled = spread::execute(
        &plan.gpus,
        transform,
        arrays.each_ref(),
        is_inverse(transform, direction)?,
    )?;
    if transform.sizes[0] == 1 {
        let format =
            if is_shuffled { CUFFT_XT_FORMAT_INPLACE_SHUFFLED } else { CUFFT_XT_FORMAT_INPLACE };
        (*output).subFormat = format.0 as i32;
    }
    Ok(())
}

pub unsafe fn execute_complex(
    code: cufftType,
    plan: Plan,
    input: *mut cudaLibXtDesc,
    output: *mut cudaLibXtDesc,
    direction: i32,
) -> Result {
    require(plan.transform()?.types == types(code)?, INVALID_TYPE)?;
    execute(plan, input, output, direction)
}

pub unsafe fn execute_real(
    code: cufftType,
    plan: Plan,
    input: *mut cudaLibXtDesc,
    output: *mut cudaLibXtDesc,
) -> Result {
    execute_complex(code, plan, input, output, 0)
}
