//! CUDA's functions for Direct3D 11. The Windows driver and the bridge both link this, and so export
//! them. They reach the rest of CUDA through the exports of whichever that is.

#![allow(non_snake_case)]

mod com;
mod resource;

use std::ffi::CStr;

use cuda_types::*;

use self::com::{Com, call};
use self::resource::Resource;
use crate::foreign::{self, Serve};
use crate::{Result, refuse, require};

unsafe extern "C" {
    safe fn cuDeviceGetCount(count: &mut c_int) -> CUresult;
    safe fn cuDeviceGetLuid(
        luid: &mut [u8; 8],
        node_mask: &mut c_uint,
        device: CUdevice,
    ) -> CUresult;
    safe fn cuCtxCreate_v2(context: &mut CUcontext, flags: c_uint, device: CUdevice) -> CUresult;
    fn zludaGraphicsRegister(
        out: &mut CUgraphicsResource,
        serve: Serve,
        object: usize,
        flags: c_uint,
    ) -> CUresult;
}

const DXGI_DEVICE_ID: u128 = 0x54ec77fa_1377_44e6_8c32_88fd5f44c84c;
const FACTORY_ID: u128 = 0x7b7166ec_21c7_44ae_b21a_c9ae321ae369;

// The places of methods: a DXGI device's, an adapter's two, and a factory's.
const GET_ADAPTER: usize = 7;
const GET_PARENT: usize = 6;
const GET_DESC: usize = 8;
const ENUM_ADAPTERS: usize = 7;

/// `cuGetProcAddress` for these functions.
pub fn find(name: &CStr) -> Option<*mut c_void> {
    Some(match name.to_bytes() {
        b"cuD3D11GetDevice" => cuD3D11GetDevice as _,
        b"cuD3D11GetDevices" => cuD3D11GetDevices as _,
        b"cuD3D11CtxCreate" => cuD3D11CtxCreate_v2 as _,
        b"cuD3D11CtxCreateOnDevice" => cuD3D11CtxCreateOnDevice as _,
        b"cuD3D11GetDirect3DDevice" => cuD3D11GetDirect3DDevice as _,
        b"cuGraphicsD3D11RegisterResource" => cuGraphicsD3D11RegisterResource as _,
        _ => return None,
    })
}

fn status(call: impl FnOnce() -> Result) -> CUresult {
    call().err().unwrap_or(CUDA_SUCCESS)
}

fn check(status: CUresult) -> Result {
    require(status == CUDA_SUCCESS, status)
}

fn given<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or(CUDA_ERROR_INVALID_VALUE)
}

/// The device that has an adapter's LUID.
fn device_of(adapter: &Com) -> Result<Option<CUdevice>> {
    // The LUID is the last of the description.
    let (mut description, mut count) = ([0_u64; 38], 0);
    check(cuDeviceGetCount(&mut count))?;
    // SAFETY: that is the method's signature.
    unsafe { call!(adapter, GET_DESC, (&mut description => *mut [u64; 38]) -> i32) };
    Ok((0..count).find(|&device| {
        let mut luid = [0; 8];
        cuDeviceGetLuid(&mut luid, &mut 0, device) == CUDA_SUCCESS
            && luid == description[37].to_ne_bytes()
    }))
}

/// Any device can share by copying, so a Direct3D device on another GPU gets the first.
unsafe fn device_for(direct3d: *mut c_void) -> Result<CUdevice> {
    // SAFETY: the program gives an interface, and those are the methods' signatures.
    let adapter = unsafe {
        given(Com::retain(direct3d))?.get_as(0, DXGI_DEVICE_ID).and_then(|it| it.get(GET_ADAPTER))
    };
    Ok(device_of(&given(adapter)?)?.unwrap_or(0))
}

/// Programs choose their adapter with this. So another GPU's is accepted only if ours have none.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuD3D11GetDevice(
    out: Option<&mut CUdevice>,
    adapter: *mut c_void,
) -> CUresult {
    // SAFETY: the program gives an adapter, and those are the methods' signatures.
    status(|| unsafe {
        let (out, adapter) = (given(out)?, given(Com::retain(adapter))?);
        let (same, factory) =
            (device_of(&adapter)?, given(adapter.get_as(GET_PARENT, FACTORY_ID))?);
        let mut all = (0..).map_while(|index| {
            let mut next = None;
            call!(factory, ENUM_ADAPTERS, (index => u32, &mut next => *mut Option<Com>) -> i32);
            next
        });
        require(same.is_some() || all.all(|it| device_of(&it) == Ok(None)), CUDA_ERROR_NO_DEVICE)?;
        *out = same.unwrap_or(0);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuD3D11GetDevices(
    count: Option<&mut c_uint>,
    out: Option<&mut CUdevice>,
    capacity: c_uint,
    direct3d: *mut c_void,
    list: c_uint,
) -> CUresult {
    status(|| {
        // The lists are of all devices, this frame's and the next frame's.
        require((1..=3).contains(&list), CUDA_ERROR_INVALID_VALUE)?;
        // SAFETY: the program gives a device.
        let device = unsafe { device_for(direct3d) }?;
        if capacity > 0 {
            *given(out)? = device;
        }
        given(count).map(|count| *count = 1)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuD3D11CtxCreateOnDevice(
    out: Option<&mut CUcontext>,
    flags: c_uint,
    direct3d: *mut c_void,
    device: CUdevice,
) -> CUresult {
    status(|| {
        // SAFETY: the program gives a device.
        unsafe { device_for(direct3d) }?;
        check(cuCtxCreate_v2(given(out)?, flags, device))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuD3D11CtxCreate_v2(
    out: Option<&mut CUcontext>,
    device_out: Option<&mut CUdevice>,
    flags: c_uint,
    direct3d: *mut c_void,
) -> CUresult {
    status(|| {
        // SAFETY: the program gives a device.
        let device = unsafe { device_for(direct3d) }?;
        device_out.into_iter().for_each(|out| *out = device);
        check(cuCtxCreate_v2(given(out)?, flags, device))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuD3D11GetDirect3DDevice(_: *mut *mut c_void) -> CUresult {
    let feature = "cuD3D11GetDirect3DDevice, because a context is tied to no such device";
    status(|| refuse(feature, CUDA_ERROR_NOT_SUPPORTED))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphicsD3D11RegisterResource(
    out: Option<&mut CUgraphicsResource>,
    resource: *mut c_void,
    flags: c_uint,
) -> CUresult {
    // SAFETY: the program gives an interface, and the driver takes the box over.
    status(|| unsafe {
        check(cuDeviceGetCount(&mut 0))?;
        let (out, resource) = (given(out)?, Resource::new(&given(Com::retain(resource))?)?);
        let object = Box::into_raw(Box::new(resource)) as usize;
        check(zludaGraphicsRegister(out, foreign::serve::<Resource>, object, flags))
    })
}
