//! Buffers. Copies go through a temporary one, because the program's may be immutable or mapped.

use cuda_types::*;

use super::names::*;
use super::session::Session;
use super::{ShareGroup, loader};
use crate::{Exported, Object, Result, Shape, require};

pub struct Buffer {
    group: ShareGroup,
    name: u32,
}

impl Buffer {
    pub fn new(name: u32) -> Result<Self> {
        require(name != 0, CUDA_ERROR_INVALID_VALUE)?;
        Ok(Self { group: ShareGroup::current()?, name })
    }

    /// Binds the buffer to `COPY_READ_BUFFER`, and gives its size.
    fn open(&self) -> Result<(Session, usize)> {
        let (mut gl, mut size) = (self.group.begin()?, 0);
        // SAFETY: any name may be asked about.
        require(unsafe { gl.IsBuffer(self.name) } != 0, CUDA_ERROR_INVALID_HANDLE)?;
        gl.bind(Session::BindBuffer, [COPY_READ_BUFFER; 2], self.name);
        // SAFETY: there is one value.
        unsafe { gl.GetBufferParameteri64v(COPY_READ_BUFFER, BUFFER_SIZE, &mut size) };
        require(size > 0, CUDA_ERROR_OUT_OF_MEMORY).map(|()| (gl, size as usize))
    }

    /// Also binds a new buffer to `COPY_WRITE_BUFFER`.
    fn open_with_temporary(&self, expected: usize) -> Result<Session> {
        let (mut gl, size) = self.open()?;
        require(size == expected, CUDA_ERROR_MAP_FAILED)?;
        let temporary = gl.temporary(Session::GenBuffers, Session::DeleteBuffers);
        gl.bind(Session::BindBuffer, [COPY_WRITE_BUFFER; 2], temporary);
        gl.follow_shaders();
        Ok(gl)
    }
}

/// Version 1 of `mesa_glinterop_export_in`.
#[repr(C)]
#[derive(Default)]
struct ExportRequest {
    version: u32,
    target: u32,
    name: u32,
    /// The level, the access and the room for a driver's data. Zero access is any.
    options: [u32; 3],
    driver_data: usize,
}

/// Version 1 of `mesa_glinterop_export_out`.
#[repr(C)]
#[derive(Default)]
struct ExportAnswer {
    version: u32,
    descriptor: c_int,
    format: u32,
    offset: u64,
    size: u64,
    view: [u32; 4],
    driver_data_bytes: u32,
}

impl Object for Buffer {
    fn shape(&self) -> Result<Shape> {
        Ok(Shape::buffer(self.open()?.1))
    }

    fn unregister(&self) {
        self.group.leave();
    }

    fn read(&self, _: c_uint, bytes: &mut [u8]) -> Result {
        let (gl, size) = (self.open_with_temporary(bytes.len())?, bytes.len());
        // SAFETY: a mapping has the size that was asked for, and ends when its buffer is deleted.
        unsafe {
            gl.BufferData(COPY_WRITE_BUFFER, size, std::ptr::null(), STREAM_READ);
            gl.CopyBufferSubData(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 0, size);
            let mapped = gl.MapBufferRange(COPY_WRITE_BUFFER, 0, size, MAP_READ_BIT);
            gl.check("read a buffer")?;
            require(!mapped.is_null(), CUDA_ERROR_MAP_FAILED)?;
            bytes.copy_from_slice(std::slice::from_raw_parts(mapped, size));
        }
        Ok(())
    }

    fn write(&self, _: c_uint, bytes: &[u8]) -> Result {
        let gl = self.open_with_temporary(bytes.len())?;
        // SAFETY: the size is that of the bytes.
        unsafe {
            gl.BufferData(COPY_WRITE_BUFFER, bytes.len(), bytes.as_ptr(), STREAM_DRAW);
            gl.CopyBufferSubData(COPY_WRITE_BUFFER, COPY_READ_BUFFER, 0, 0, bytes.len());
            gl.Flush();
        }
        gl.check("wrote a buffer")
    }

    /// HIP's own OpenGL calls use this function of Mesa's too, but crash on a driver that lacks it.
    fn export(&self, uuid: &[u8; 16]) -> Option<Exported> {
        type Export =
            unsafe extern "C" fn(usize, usize, &ExportRequest, &mut ExportAnswer) -> c_int;
        let gl = self.group.begin().ok().filter(|gl| gl.device_uuid() == Some(*uuid))?;
        let (current, (extension, symbol, library)) = (&gl.current, gl.current.system.export?);
        let exported = loader::loaded(library).and_then(|it| loader::symbol(&it, symbol));
        let function = exported.or_else(|| current.function(extension))?;
        let (version, target, name) = (1, ARRAY_BUFFER, self.name);
        let request = ExportRequest { version, target, name, ..Default::default() };
        let mut answer = ExportAnswer { version, descriptor: -1, ..Default::default() };
        let (display, context) = (current.handle(current.system.display), current.context());
        // SAFETY: that is its signature. The stub for an unknown name leaves the answer alone.
        let status = unsafe {
            let export = std::mem::transmute::<usize, Export>(function);
            let status = export(display, context, &request, &mut answer);
            // The first export may move the buffer, so the wait comes after it.
            gl.Finish();
            status
        };
        let ExportAnswer { descriptor, offset, .. } = answer;
        (status == 0 && descriptor >= 0).then_some(Exported { descriptor, offset })
    }
}
