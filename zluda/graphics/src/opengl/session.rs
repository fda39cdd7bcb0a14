//! A stretch of our calls in the program's context, after which its state is as it was.

use std::ffi::CStr;

use cuda_types::*;

use super::loader::Current;
use super::names::*;
use crate::{Result, refuse, require};

type Bind = unsafe fn(&Session, u32, u32);
type Undo = Box<dyn FnOnce(&Session)>;

pub struct Session {
    pub current: Current,
    pub is_es: bool,
    /// Such as 43 for 4.3.
    version: u32,
    /// The error that the program has not yet asked for.
    pending: u32,
    undo: Vec<Undo>,
}

impl Session {
    pub fn begin() -> Result<Self> {
        let current = Current::find().ok_or(CUDA_ERROR_INVALID_GRAPHICS_CONTEXT)?;
        let mut gl = Self { current, is_es: false, version: 0, pending: 0, undo: Vec::new() };
        // SAFETY: every context has this, and the result is null or a C string.
        let text = unsafe { gl.GetString(VERSION).as_ref().map(|it| CStr::from_ptr(it)) };
        let text = text.ok_or(CUDA_ERROR_INVALID_GRAPHICS_CONTEXT)?.to_string_lossy();
        let mut digits = text.chars().filter_map(|it| it.to_digit(10));
        gl.version = 10 * digits.next().unwrap_or(0) + digits.next().unwrap_or(0);
        (gl.is_es, gl.pending) = (text.starts_with("OpenGL ES"), gl.take_error());
        if !gl.is_at_least(32, 31) {
            let feature = "sharing with OpenGL before 3.2, or OpenGL ES before 3.1";
            return refuse(feature, CUDA_ERROR_INVALID_GRAPHICS_CONTEXT);
        }
        Ok(gl)
    }

    pub fn is_at_least(&self, desktop: u32, es: u32) -> bool {
        self.version >= if self.is_es { es } else { desktop }
    }

    /// The first error since the last call of this, or 0.
    pub fn take_error(&self) -> u32 {
        // SAFETY: every context has this.
        let errors = std::iter::repeat_with(|| unsafe { self.GetError() });
        // A driver may keep a flag for each of the eight errors, and a lost context never runs out.
        errors.take(8).take_while(|&error| error != 0).reduce(|first, _| first).unwrap_or(0)
    }

    /// Fails if OpenGL has refused one of our calls.
    pub fn check(&self, what: &str) -> Result {
        let error = self.take_error();
        require(error == 0, CUDA_ERROR_MAP_FAILED).inspect_err(|_| {
            host::log::error(format_args!("OpenGL gave error {error:#x} when we {what}"))
        })
    }

    pub fn integer(&self, what: u32) -> u32 {
        let mut value = 0;
        // SAFETY: we ask only about single values.
        unsafe { self.GetIntegerv(what, &mut value) };
        value
    }

    pub fn device_uuid(&self) -> Option<[u8; 16]> {
        let mut uuid = [0; 16];
        // SAFETY: each index has a C string, and the last call is that extension's.
        unsafe {
            let name = |index| CStr::from_ptr(self.GetStringi(EXTENSIONS, index));
            (0..self.integer(NUM_EXTENSIONS))
                .map(name)
                .find(|&it| it == c"GL_EXT_memory_object")?;
            self.GetUnsignedBytei_vEXT(DEVICE_UUID_EXT, 0, &mut uuid);
        }
        Some(uuid)
    }

    /// Sets what `binding` reads back, until the session ends.
    pub fn bind(&mut self, bind: Bind, [target, binding]: [u32; 2], value: u32) {
        let before = self.integer(binding);
        // SAFETY: the functions that set state are in every version that we take, and have no pointers.
        let set = move |gl: &Self, value| unsafe { bind(gl, target, value) };
        if before != value {
            set(self, value);
            self.undo.push(Box::new(move |gl| set(gl, before)));
        }
    }

    /// An object that lasts until the session ends.
    pub fn temporary(
        &mut self,
        make: unsafe fn(&Self, u32, &mut u32),
        delete: unsafe fn(&Self, u32, &u32),
    ) -> u32 {
        let mut name = 0;
        // SAFETY: there is room for one name.
        unsafe { make(self, 1, &mut name) };
        // SAFETY: the object is ours.
        self.undo.push(Box::new(move |gl| unsafe { delete(gl, 1, &name) }));
        name
    }

    /// Makes what shaders have stored visible to our copies.
    pub fn follow_shaders(&self) {
        if self.is_at_least(42, 31) {
            // SAFETY: the version has it.
            unsafe { self.MemoryBarrier(ALL_BARRIER_BITS) };
        }
    }

    /// Makes texels move unchanged, to and from host memory that has no gaps.
    pub fn pack_tightly(&mut self) {
        self.bind(Self::BindBuffer, [PIXEL_PACK_BUFFER, PIXEL_PACK_BUFFER_BINDING], 0);
        self.bind(Self::BindBuffer, [PIXEL_UNPACK_BUFFER, PIXEL_UNPACK_BUFFER_BINDING], 0);
        let mut zeros = vec![PACK_ROW_LENGTH, PACK_SKIP_ROWS, PACK_SKIP_PIXELS];
        zeros.extend([UNPACK_ROW_LENGTH, UNPACK_SKIP_ROWS, UNPACK_SKIP_PIXELS]);
        zeros.extend([UNPACK_IMAGE_HEIGHT, UNPACK_SKIP_IMAGES]);
        if !self.is_es {
            zeros.extend([PACK_IMAGE_HEIGHT, PACK_SKIP_IMAGES, PACK_SWAP_BYTES, UNPACK_SWAP_BYTES]);
        }
        zeros.into_iter().for_each(|what| self.bind(Self::PixelStorei, [what; 2], 0));
        for what in [PACK_ALIGNMENT, UNPACK_ALIGNMENT] {
            self.bind(Self::PixelStorei, [what; 2], 1);
        }
        if self.is_es || self.integer(CONTEXT_PROFILE_MASK) & CONTEXT_CORE_PROFILE_BIT != 0 {
            return;
        }
        let ones = [RED_SCALE, GREEN_SCALE, BLUE_SCALE, ALPHA_SCALE].map(|what| (what, 1.0));
        let zeros =
            [RED_BIAS, GREEN_BIAS, BLUE_BIAS, ALPHA_BIAS, MAP_COLOR].map(|what| (what, 0.0));
        for (what, value) in ones.into_iter().chain(zeros) {
            let mut before = value;
            // SAFETY: this profile has both functions, and each name has one value.
            unsafe {
                self.GetFloatv(what, &mut before);
                if before != value {
                    self.PixelTransferf(what, value);
                    self.undo.push(Box::new(move |gl| gl.PixelTransferf(what, before)));
                }
            }
        }
    }

    /// Reading an error clears it, and the only way to set one is to make a mistake of that kind.
    fn raise(&mut self, error: u32) {
        // SAFETY: each call fails before it does anything.
        unsafe {
            match error {
                INVALID_ENUM => self.BindTexture(0, 0),
                INVALID_VALUE => self.PixelStorei(PACK_ALIGNMENT, 3),
                _ => {
                    self.bind(Self::BindBuffer, [COPY_READ_BUFFER; 2], 0);
                    self.GetBufferParameteri64v(COPY_READ_BUFFER, BUFFER_SIZE, &mut 0);
                }
            }
        }
    }

    fn restore(&mut self) {
        while let Some(undo) = self.undo.pop() {
            undo(self);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.restore();
        self.take_error();
        if self.pending != 0 {
            self.raise(self.pending);
            self.restore();
        }
    }
}
