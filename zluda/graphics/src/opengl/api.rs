//! The functions of OpenGL that we call. They are looked up at each call, because on Windows their
//! addresses depend on the context.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char};

use super::session::Session;

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        impl Session {$(
            /// # Safety
            /// The context must have the function, and its pointers must be as OpenGL's manual says.
            pub unsafe fn $name(&self, $($parameter: $type),*) $(-> $result)? {
                let name = concat!("gl", stringify!($name), "\0").as_bytes();
                let name = CStr::from_bytes_with_nul(name).expect("a name has one NUL");
                let address = self.current.function(name).expect("the context has the function");
                type Function = unsafe extern "system" fn($($type),*) $(-> $result)?;
                // SAFETY: the caller's promise.
                unsafe { std::mem::transmute::<usize, Function>(address)($($parameter),*) }
            }
        )*}
    };
}

functions! {
    BindBuffer(target: u32, name: u32);
    BindFramebuffer(target: u32, name: u32);
    BindRenderbuffer(target: u32, name: u32);
    BindTexture(target: u32, name: u32);
    BufferData(target: u32, size: usize, data: *const u8, usage: u32);
    CopyBufferSubData(from: u32, to: u32, from_offset: usize, to_offset: usize, size: usize);
    CopyImageSubData(
        from: u32, from_target: u32, from_level: u32, from_x: u32, from_y: u32, from_z: u32,
        to: u32, to_target: u32, to_level: u32, to_x: u32, to_y: u32, to_z: u32,
        width: u32, height: u32, depth: u32
    );
    DeleteBuffers(count: u32, names: &u32);
    DeleteFramebuffers(count: u32, names: &u32);
    DeleteSync(fence: usize);
    DeleteTextures(count: u32, names: &u32);
    FenceSync(condition: u32, flags: u32) -> usize;
    Finish();
    Flush();
    FramebufferTexture2D(target: u32, attachment: u32, face: u32, name: u32, level: u32);
    FramebufferTextureLayer(target: u32, attachment: u32, name: u32, level: u32, layer: u32);
    GenBuffers(count: u32, names: &mut u32);
    GenFramebuffers(count: u32, names: &mut u32);
    GenTextures(count: u32, names: &mut u32);
    GetBufferParameteri64v(target: u32, what: u32, value: &mut u64);
    GetError() -> u32;
    GetFloatv(what: u32, value: &mut f32);
    GetIntegerv(what: u32, value: &mut u32);
    GetRenderbufferParameteriv(target: u32, what: u32, value: &mut u32);
    GetString(what: u32) -> *const c_char;
    GetStringi(what: u32, index: u32) -> *const c_char;
    GetTexImage(face: u32, level: u32, layout: u32, kind: u32, texels: *mut u8);
    GetTexLevelParameteriv(face: u32, level: u32, what: u32, value: &mut u32);
    GetTexParameteriv(target: u32, what: u32, value: &mut u32);
    GetUnsignedBytei_vEXT(what: u32, index: u32, value: &mut [u8; 16]);
    IsBuffer(name: u32) -> u8;
    IsRenderbuffer(name: u32) -> u8;
    IsSync(fence: usize) -> u8;
    IsTexture(name: u32) -> u8;
    MapBufferRange(target: u32, offset: usize, size: usize, access: u32) -> *const u8;
    MemoryBarrier(barriers: u32);
    PixelStorei(what: u32, value: u32);
    PixelTransferf(what: u32, value: f32);
    ReadPixels(x: u32, y: u32, width: u32, height: u32, layout: u32, kind: u32, texels: *mut u8);
    TexImage2D(
        face: u32, level: u32, format: u32, width: u32, height: u32, border: u32,
        layout: u32, kind: u32, texels: *const u8
    );
    TexParameteri(target: u32, what: u32, value: u32);
    TexSubImage2D(
        face: u32, level: u32, x: u32, y: u32, width: u32, height: u32,
        layout: u32, kind: u32, texels: *const u8
    );
    TexSubImage3D(
        target: u32, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        layout: u32, kind: u32, texels: *const u8
    );
}
