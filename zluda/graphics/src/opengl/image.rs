//! Textures and renderbuffers.

use std::borrow::Cow;

use cuda_types::*;

use super::ShareGroup;
use super::format::Transfer;
use super::names::*;
use super::session::Session;
use crate::{Object, Result, Shape, channel_bytes, refuse, require};

/// Each target, the name of its binding, and its layering.
const TARGETS: [(u32, u32, c_uint); 6] = [
    (TEXTURE_2D, TEXTURE_BINDING_2D, 0),
    (TEXTURE_RECTANGLE, TEXTURE_BINDING_RECTANGLE, 0),
    (TEXTURE_3D, TEXTURE_BINDING_3D, 0),
    (TEXTURE_2D_ARRAY, TEXTURE_BINDING_2D_ARRAY, CUDA_ARRAY3D_LAYERED),
    (TEXTURE_CUBE_MAP, TEXTURE_BINDING_CUBE_MAP, CUDA_ARRAY3D_CUBEMAP),
    (RENDERBUFFER, RENDERBUFFER_BINDING, 0),
];

pub struct Image {
    group: ShareGroup,
    name: u32,
    target: u32,
    binding: u32,
    layering: c_uint,
}

/// An image that is bound to its target.
struct Bound {
    gl: Session,
    name: u32,
    target: u32,
    internal: u32,
    transfer: Transfer,
    shape: Shape,
}

/// What functions of one level take in a target's place.
fn faces(target: u32) -> std::ops::Range<u32> {
    match target {
        TEXTURE_CUBE_MAP => TEXTURE_CUBE_MAP_POSITIVE_X..TEXTURE_CUBE_MAP_POSITIVE_X + 6,
        _ => target..target + 1,
    }
}

fn has_depth(target: u32) -> bool {
    matches!(target, TEXTURE_3D | TEXTURE_2D_ARRAY)
}

/// The format and extent of a level of the bound image, if all its faces agree.
fn level_of(gl: &Session, target: u32, level: u32) -> Option<(u32, [usize; 3])> {
    let of_face = |face| {
        let names = match face {
            RENDERBUFFER => [RENDERBUFFER_INTERNAL_FORMAT, RENDERBUFFER_WIDTH, RENDERBUFFER_HEIGHT],
            _ => [TEXTURE_INTERNAL_FORMAT, TEXTURE_WIDTH, TEXTURE_HEIGHT],
        };
        let [internal, width, height] = names.map(|what| parameter(gl, face, level, what));
        let depth = match target {
            TEXTURE_CUBE_MAP => 6,
            _ if has_depth(target) => parameter(gl, face, level, TEXTURE_DEPTH),
            _ => 0,
        };
        (internal, [width, height, depth].map(|size| size as usize))
    };
    let first = of_face(faces(target).start);
    (first.1[0] > 0 && faces(target).skip(1).all(|face| of_face(face) == first)).then_some(first)
}

fn parameter(gl: &Session, face: u32, level: u32, what: u32) -> u32 {
    let mut value = 0;
    // SAFETY: we ask only about single values.
    unsafe {
        match face {
            RENDERBUFFER => gl.GetRenderbufferParameteriv(face, what, &mut value),
            _ => gl.GetTexLevelParameteriv(face, level, what, &mut value),
        }
    }
    value
}

fn bind(gl: &mut Session, target: u32, binding: u32, name: u32) -> Result {
    let is_texture = target != RENDERBUFFER;
    require(name != 0, CUDA_ERROR_INVALID_VALUE)?;
    // SAFETY: any name may be asked about.
    let exists = unsafe { if is_texture { gl.IsTexture(name) } else { gl.IsRenderbuffer(name) } };
    require(exists != 0, CUDA_ERROR_INVALID_HANDLE)?;
    let bind = if is_texture { Session::BindTexture } else { Session::BindRenderbuffer };
    gl.bind(bind, [target, binding], name);
    // That fails if the texture has another target.
    require(gl.take_error() == 0, CUDA_ERROR_INVALID_VALUE)
}

impl Image {
    /// As on NVIDIA, a texture may be given with any texture's target.
    pub fn new(name: u32, given: u32) -> Result<Self> {
        let group = ShareGroup::current()?;
        let Some(first) = TARGETS.iter().find(|row| row.0 == given) else {
            return refuse(format_args!("OpenGL's target {given:#x}"), CUDA_ERROR_INVALID_VALUE);
        };
        let mut gl = group.begin()?;
        let mut found = bind(&mut gl, first.0, first.1, name).map(|()| first);
        if found == Err(CUDA_ERROR_INVALID_VALUE) {
            let mut textures = TARGETS.iter().filter(|row| row.0 != RENDERBUFFER);
            found = textures
                .find(|row| bind(&mut gl, row.0, row.1, name).is_ok())
                .ok_or(CUDA_ERROR_INVALID_VALUE);
        }
        found.map(|&(target, binding, layering)| Self { group, name, target, binding, layering })
    }

    fn open(&self) -> Result<Bound> {
        let (mut gl, &Self { name, target, binding, layering, .. }) = (self.group.begin()?, self);
        let is_texture = target != RENDERBUFFER;
        bind(&mut gl, target, binding, name)?;
        let Some((internal, extent)) = level_of(&gl, target, 0) else {
            return refuse("an OpenGL image without a whole level 0", CUDA_ERROR_INVALID_VALUE);
        };
        let Some(transfer @ Transfer { format, channels, .. }) = Transfer::of(internal) else {
            return refuse(format_args!("OpenGL's format {internal:#x}"), CUDA_ERROR_INVALID_VALUE);
        };
        let red = if is_texture { TEXTURE_RED_SIZE } else { RENDERBUFFER_RED_SIZE };
        let bits = parameter(&gl, faces(target).start, 0, red);
        if transfer.is_unsized && !matches!(bits, 0 | 8) {
            let format = format_args!("OpenGL's format {internal:#x} with {bits} bits of red");
            return refuse(format, CUDA_ERROR_INVALID_VALUE);
        }
        if !is_texture && parameter(&gl, target, 0, RENDERBUFFER_SAMPLES) > 0 {
            return refuse("multisampled renderbuffers", CUDA_ERROR_INVALID_VALUE);
        }
        if !is_texture && !gl.is_at_least(43, 32) {
            return refuse("renderbuffers before OpenGL 4.3 or ES 3.2", CUDA_ERROR_NOT_SUPPORTED);
        }

        let texel_bytes = channel_bytes(format) * channels as usize;
        let mut shape = Shape { extent, texel_bytes, format, channels, layering, levels: 1 };
        if is_texture && target != TEXTURE_RECTANGLE {
            let mut last = 0;
            // SAFETY: there is one value.
            unsafe { gl.GetTexParameteriv(target, TEXTURE_MAX_LEVEL, &mut last) };
            let longest = extent[0].max(extent[1]).max(if layering == 0 { extent[2] } else { 0 });
            let exists =
                |&it: &u32| level_of(&gl, target, it) == Some((internal, shape.extent_of(it)));
            shape.levels += (1..=longest.ilog2().min(last)).take_while(exists).count() as u32;
        }
        Ok(Bound { gl, name, target, internal, transfer, shape })
    }

    fn open_to_copy(&self, level: u32, bytes: usize) -> Result<Bound> {
        let mut bound = self.open()?;
        let suits = level < bound.shape.levels && bound.shape.bytes_of(level) == bytes;
        require(suits, CUDA_ERROR_MAP_FAILED)?;
        bound.gl.follow_shaders();
        bound.gl.pack_tightly();
        Ok(bound)
    }
}

impl Bound {
    fn sizes(&self, level: u32) -> [u32; 3] {
        self.shape.extent_of(level).map(|size| size.max(1) as u32)
    }

    /// The channels of texels that are given to it. OpenGL ES takes only those that the image has.
    fn given_layout(&self) -> u32 {
        match self.transfer.layout {
            layout if !(self.gl.is_es && self.transfer.is_padded) => layout,
            RGBA => RGB,
            _ => RGB_INTEGER,
        }
    }

    /// Puts a new texture of a renderbuffer's format and size in its place, since only textures have
    /// functions that copy texels.
    fn substitute_texture(&mut self) {
        let ([width, height, _], kind) = (self.sizes(0), self.transfer.kind);
        let layout = self.given_layout();
        self.name = self.gl.temporary(Session::GenTextures, Session::DeleteTextures);
        self.target = TEXTURE_2D;
        self.gl.bind(Session::BindTexture, [TEXTURE_2D, TEXTURE_BINDING_2D], self.name);
        let (gl, none) = (&self.gl, std::ptr::null());
        // SAFETY: no texels are given.
        unsafe {
            gl.TexParameteri(TEXTURE_2D, TEXTURE_MIN_FILTER, NEAREST);
            gl.TexParameteri(TEXTURE_2D, TEXTURE_MAG_FILTER, NEAREST);
            gl.TexImage2D(TEXTURE_2D, 0, self.internal, width, height, 0, layout, kind, none);
        }
    }

    /// Each side is a name and a target.
    fn copy(&self, [a, b]: [u32; 2], [c, d]: [u32; 2]) {
        let [width, height, _] = self.sizes(0);
        // SAFETY: `open` has checked the version.
        unsafe { self.gl.CopyImageSubData(a, b, 0, 0, 0, 0, c, d, 0, 0, 0, 0, width, height, 1) };
    }

    /// OpenGL ES reads only what is attached to a framebuffer.
    fn read_through_framebuffer(&mut self, level: u32, bytes: &mut [u8]) {
        let ([width, height, depth], Transfer { layout, kind, .. }) =
            (self.sizes(level), self.transfer);
        let Self { gl, name, target, .. } = self;
        let framebuffer = gl.temporary(Session::GenFramebuffers, Session::DeleteFramebuffers);
        gl.bind(
            Session::BindFramebuffer,
            [READ_FRAMEBUFFER, READ_FRAMEBUFFER_BINDING],
            framebuffer,
        );
        for (z, plane) in (0..).zip(bytes.chunks_exact_mut(bytes.len() / depth as usize)) {
            let (to, at) = (READ_FRAMEBUFFER, COLOR_ATTACHMENT0);
            // SAFETY: the plane has room for its texels.
            unsafe {
                match has_depth(*target) {
                    true => gl.FramebufferTextureLayer(to, at, *name, level, z),
                    false => {
                        gl.FramebufferTexture2D(to, at, faces(*target).start + z, *name, level)
                    }
                }
                gl.ReadPixels(0, 0, width, height, layout, kind, plane.as_mut_ptr());
            }
        }
    }
}

impl Object for Image {
    fn shape(&self) -> Result<Shape> {
        Ok(self.open()?.shape)
    }

    fn unregister(&self) {
        self.group.leave();
    }

    fn read(&self, level: c_uint, bytes: &mut [u8]) -> Result {
        let mut image = self.open_to_copy(level, bytes.len())?;
        if self.target == RENDERBUFFER {
            image.substitute_texture();
            image.copy([self.name, RENDERBUFFER], [image.name, TEXTURE_2D]);
        }
        if image.gl.is_es {
            image.read_through_framebuffer(level, bytes);
        } else {
            let (faces, Transfer { layout, kind, .. }) = (faces(image.target), image.transfer);
            for (texels, face) in bytes.chunks_exact_mut(bytes.len() / faces.len()).zip(faces) {
                // SAFETY: the face has this size.
                unsafe { image.gl.GetTexImage(face, level, layout, kind, texels.as_mut_ptr()) };
            }
        }
        image.gl.check("read an image")
    }

    fn write(&self, level: c_uint, bytes: &[u8]) -> Result {
        let mut image = self.open_to_copy(level, bytes.len())?;
        if self.target == RENDERBUFFER {
            image.substitute_texture();
        }
        let ([w, h, d], kind) = (image.sizes(level), image.transfer.kind);
        let mut bytes = Cow::Borrowed(bytes);
        let layout = image.given_layout();
        if layout != image.transfer.layout {
            let texels = bytes.chunks_exact(image.shape.texel_bytes);
            bytes = texels.flat_map(|it| &it[..it.len() / 4 * 3]).copied().collect();
        }
        let (gl, faces) = (&image.gl, faces(image.target));
        for (texels, face) in bytes.chunks_exact(bytes.len() / faces.len()).zip(faces) {
            let texels = texels.as_ptr();
            // SAFETY: the face has this size.
            unsafe {
                match has_depth(face) {
                    true => gl.TexSubImage3D(face, level, 0, 0, 0, w, h, d, layout, kind, texels),
                    false => gl.TexSubImage2D(face, level, 0, 0, w, h, layout, kind, texels),
                }
            }
        }
        if self.target == RENDERBUFFER {
            image.copy([image.name, TEXTURE_2D], [self.name, RENDERBUFFER]);
        }
        // SAFETY: every context has this.
        unsafe { gl.Flush() };
        gl.check("wrote an image")
    }
}
