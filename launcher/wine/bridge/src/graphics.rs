//! What a Windows program's graphics mean to the Linux driver.
//!
//! Proton's Vulkan exports memory or a semaphore as a Linux descriptor, and leaves that with a driver
//! of its own. The program's handle is an open file of that driver, and Direct3D's handles are the same.

use std::fs::File;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use cuda_types::*;
use graphics_apis::foreign::Serve;
use linux_calls::Caller;
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleA;

const DRIVER: &str = r"\\.\SharedGpuResource";
/// Ties a file of the driver's to the object that has a global number or a name.
const OPEN: u32 = 0x23_8004;
/// Gives a handle of the object's Linux file.
const GET_UNIX_RESOURCE: u32 = 0x23_400c;

#[link(name = "kernel32", kind = "raw-dylib")]
unsafe extern "system" {
    fn DeviceIoControl(
        file: *mut c_void,
        code: u32,
        input: *const u16,
        input_bytes: u32,
        output: *mut u32,
        output_bytes: u32,
        written: &mut u32,
        overlapped: usize,
    ) -> i32;
}

fn control(file: *mut c_void, code: u32, input: &[u16]) -> Option<u32> {
    let (mut output, bytes) = (0, size_of_val(input) as u32);
    // SAFETY: both buffers have the sizes given.
    let status =
        unsafe { DeviceIoControl(file, code, input.as_ptr(), bytes, &mut output, 4, &mut 0, 0) };
    (status != 0).then_some(output)
}

/// A new descriptor for a shared object.
///
/// # Safety
/// The name must be null or a wide string.
unsafe fn descriptor(handle: *mut c_void, name: *const c_void, is_global: bool) -> Option<c_int> {
    let mut opened = None;
    if is_global || handle.is_null() {
        let (number, name) = (handle as u32, name.cast::<u16>());
        // SAFETY: the caller's promise.
        let letters = (0..).map_while(|index| unsafe { name.as_ref().map(|_| *name.add(index)) });
        let mut request = vec![number as u16, (number >> 16) as u16];
        request.extend(letters.take_while(|&letter| letter != 0).chain([0, 0]));
        let file = opened.insert(File::options().read(true).write(true).open(DRIVER).ok()?);
        control(file.as_raw_handle(), OPEN, &request)?;
    }
    let file = opened.as_ref().map_or(handle, File::as_raw_handle);
    let linux = control(file, GET_UNIX_RESOURCE, &[]).filter(|&handle| handle != 0)?;
    // SAFETY: the driver has opened it for us.
    let linux = unsafe { OwnedHandle::from_raw_handle(linux as usize as _) };
    linux_calls::descriptor(linux.as_raw_handle())
}

fn refuse(what: &str) -> CUresult {
    host::log::error(format_args!(
        "not supported: importing {what} that Proton's SharedGpuResource driver does not know"
    ));
    CUDA_ERROR_NOT_SUPPORTED
}

/// An import's description, in Linux's terms.
pub enum Import {
    Memory(CUDA_EXTERNAL_MEMORY_HANDLE_DESC),
    Semaphore(CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC),
}

impl Import {
    /// `None` for a type that the Linux driver is to judge.
    ///
    /// # Safety
    /// The description must be as CUDA's manual says.
    pub unsafe fn memory(
        mut it: CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    ) -> Result<Option<Self>, CUresult> {
        let is_global = match it.type_ {
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT
            | CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE_KMT => true,
            CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32
                ..=CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE => false,
            _ => return Ok(None),
        };
        // SAFETY: the type says which member is set.
        let found = unsafe { descriptor(it.handle.win32.handle, it.handle.win32.name, is_global) };
        it.handle.fd = found.ok_or_else(|| refuse("memory"))?;
        it.type_ = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
        Ok(Some(Self::Memory(it)))
    }

    /// # Safety
    /// As for [`Self::memory`].
    pub unsafe fn semaphore(
        mut it: CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
    ) -> Result<Option<Self>, CUresult> {
        let is_global = it.type_ == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT;
        it.type_ = match it.type_ {
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32
            | CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT => {
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD
            }
            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE
            | CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_FENCE
            | CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32 => {
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
            }
            _ => return Ok(None),
        };
        // SAFETY: the type said which member is set.
        let found = unsafe { descriptor(it.handle.win32.handle, it.handle.win32.name, is_global) };
        it.handle.fd = found.ok_or_else(|| refuse("a semaphore or fence"))?;
        Ok(Some(Self::Semaphore(it)))
    }

    /// For an import that failed. One that succeeds takes the descriptor over.
    pub fn close(&self) {
        // SAFETY: both were given a descriptor.
        linux_calls::close(unsafe {
            match self {
                Self::Memory(it) => it.handle.fd,
                Self::Semaphore(it) => it.handle.fd,
            }
        });
    }
}

/// The LUID and node mask that Wine has given a device's GPU, which its Vulkan reports.
pub fn luid(device: CUdevice) -> Option<([u8; 8], c_uint)> {
    let mut uuid = CUuuid::default();
    // SAFETY: the name is a C string, and the result has room.
    unsafe {
        // Every cudart asks, and Vulkan would start Wine's desktop for a program that has no windows.
        GetModuleHandleA(c"user32.dll".as_ptr().cast()).as_ref()?;
        crate::cuDeviceGetUuid(&mut uuid, device);
    }
    let uuid = uuid.bytes.map(|byte| byte as u8);
    graphics_apis::vulkan::adapters().iter().find(|adapter| adapter.uuid == uuid)?.luid
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zludaGraphicsRegister(
    out: *mut CUgraphicsResource,
    serve: Serve,
    object: usize,
    flags: c_uint,
) -> CUresult {
    let function = crate::library().and_then(|it| it.symbol("zludaGraphicsRegister"));
    let thunk = linux_calls::for_linux(serve as usize, Caller::Program);
    let Some((function, thunk)) = function.zip(thunk) else {
        host::log::error("not supported: Direct3D's resources, with this Linux driver");
        return CUDA_ERROR_NOT_SUPPORTED;
    };
    // SAFETY: the Linux driver's function has our signature.
    unsafe {
        linux_calls::call!(function, (out => *mut CUgraphicsResource, thunk => usize, object => usize, flags => c_uint) -> CUresult)
    }
}
