//! OpenGL's buffers, textures and renderbuffers, through the calling thread's current context.

mod api;
mod buffer;
mod format;
mod image;
mod loader;
mod names;
mod session;

use cuda_types::*;

pub use self::buffer::Buffer;
pub use self::image::Image;
use self::session::Session;
use crate::{Result, require};

/// The UUID of the current context's GPU, if its driver gives one.
pub fn device_uuid() -> Result<Option<[u8; 16]>> {
    Ok(Session::begin()?.device_uuid())
}

/// Tells the contexts that share an object from those in which its name means something else. It is a
/// fence, since a fence's name is an address that only those contexts know.
struct ShareGroup(usize);

impl ShareGroup {
    fn current() -> Result<Self> {
        // NVIDIA gives this error for registering without a context.
        let gl = Session::begin().map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
        // SAFETY: this takes no pointer.
        Ok(Self(unsafe { gl.FenceSync(names::SYNC_GPU_COMMANDS_COMPLETE, 0) }))
    }

    fn begin(&self) -> Result<Session> {
        let gl = Session::begin()?;
        // SAFETY: any value may be asked about.
        require(unsafe { gl.IsSync(self.0) } != 0, CUDA_ERROR_INVALID_GRAPHICS_CONTEXT)?;
        Ok(gl)
    }

    fn leave(&self) {
        if let Ok(gl) = self.begin() {
            // SAFETY: the fence is ours.
            unsafe { gl.DeleteSync(self.0) };
        }
    }
}
