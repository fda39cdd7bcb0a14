//! The kernel's DRM synchronisation objects, which are what AMD's Vulkan and OpenGL drivers export
//! as semaphores. The requests are those of Linux's `drm.h`.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use host::descriptor::Kept;
use once_cell::sync::OnceCell;

use crate::error::{Error, Result};

const CREATE: u8 = 0xbf;
const DESTROY: u8 = 0xc0;
const FD_TO_HANDLE: u8 = 0xc2;
const RESET: u8 = 0xc4;
const TIMELINE_WAIT: u8 = 0xca;
const TRANSFER: u8 = 0xcc;
const TIMELINE_SIGNAL: u8 = 0xcd;

/// Point 0 stands for a binary semaphore's one state.
pub struct SyncObject {
    node: &'static Kept,
    handle: u32,
}

/// Every structure is whole 64-bit words, and a pair of 32-bit fields is one word.
fn request<const WORDS: usize>(
    node: &Kept,
    number: u8,
    words: &mut [u64; WORDS],
) -> io::Result<()> {
    const READ_WRITE: u32 = 3 << 30;
    let code = READ_WRITE | (size_of_val(words) as u32) << 16 | u32::from(b'd') << 8;
    // SAFETY: the request carries the structure's size, and the addresses in it are live.
    while unsafe {
        libc::ioctl(node.get()?.as_raw_fd(), (code | u32::from(number)).into(), words.as_mut_ptr())
    } != 0
    {
        let error = io::Error::last_os_error();
        if !matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) {
            return Err(error);
        }
    }
    Ok(())
}

/// The objects belong to no GPU, so any render node serves.
fn render_node() -> Result<Kept> {
    let open =
        |minor| File::options().read(true).write(true).open(format!("/dev/dri/renderD{minor}"));
    (128..192).find_map(|minor| open(minor).and_then(Kept::new).ok()).ok_or_else(|| {
        host::log::error("external semaphores need a render node in /dev/dri, and none opens");
        Error::NotSupported
    })
}

impl SyncObject {
    pub fn import(descriptor: c_int) -> Result<Self> {
        static NODE: OnceCell<Kept> = OnceCell::new();
        let (node, mut words) = (NODE.get_or_try_init(render_node)?, [0, descriptor as u32 as u64]);
        request(node, FD_TO_HANDLE, &mut words).map_err(|_| Error::InvalidValue)?;
        Ok(Self { node, handle: words[0] as u32 })
    }

    /// Moves a binary semaphore's signal, given or promised, to a new object. It fails if there is none.
    pub fn take(&self) -> io::Result<Self> {
        let mut words = [0];
        request(self.node, CREATE, &mut words)?;
        let taken = Self { node: self.node, handle: words[0] as u32 };
        let handles = u64::from(self.handle) | u64::from(taken.handle) << 32;
        request(self.node, TRANSFER, &mut [handles, 0, 0, 0])?;
        self.reset().map(|()| taken)
    }

    pub fn signal(&self, point: u64) -> io::Result<()> {
        let mut words = [&raw const self.handle as u64, &raw const point as u64, 1];
        request(self.node, TIMELINE_SIGNAL, &mut words)
    }

    /// Blocks until the point is signalled, even if nothing has promised to signal it yet.
    pub fn wait(&self, point: u64) -> io::Result<()> {
        const FOR_SUBMIT: u64 = 2;
        let (handle, point) = (&raw const self.handle as u64, &raw const point as u64);
        request(
            self.node,
            TIMELINE_WAIT,
            &mut [handle, point, i64::MAX as u64, 1 | FOR_SUBMIT << 32, 0],
        )
    }

    pub fn reset(&self) -> io::Result<()> {
        request(self.node, RESET, &mut [&raw const self.handle as u64, 1])
    }
}

impl Drop for SyncObject {
    fn drop(&mut self) {
        let _ = request(self.node, DESTROY, &mut [self.handle.into()]);
    }
}
